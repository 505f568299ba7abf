//! Merges the attributes of a mesh, a point cloud or curves, and the lists that their values count into.

use model::merge::Side;

use crate::{
    content::{
        outline::{joined, named_item},
        plan::Step,
    },
    merge::{
        parts::{Layouts, Link, Part},
        structs::{Inseparable, Merger, Parts, is_count},
    },
};

const TOPOLOGY: [&str; 3] = [".edge_verts", ".corner_vert", ".corner_edge"];
const WEIGHTS: &str = "layer 2";

/// For the array of layers in a `CustomData` or an `AttributeStorage`: the path of that.
fn store_of(step: &Step) -> Option<&str> {
    let store =
        step.name.strip_suffix("layers").filter(|store| store.ends_with("data.") || store.ends_with("data_legacy."));
    store.or(step.name.strip_suffix("dna_attributes"))
}

fn elements<'a>(layouts: &Layouts, array: Option<&Link<'a>>) -> Vec<Part<'a>> {
    let Some(array) = array.and_then(Link::part) else { return Vec::new() };
    let size = layouts.size(array.structure);
    let element = |start: usize| Part {
        bytes: array.bytes[start..start + size].to_vec().into(),
        links: array.links.range(start..start + size).map(|(offset, link)| (offset - start, link.clone())).collect(),
        path: None,
        ..*array
    };
    (0..layouts.count(array)).map(|index| element(index * size)).collect()
}

fn array_of(elements: Vec<Part>) -> Option<Link> {
    let joined = elements.into_iter().reduce(|mut array, element| {
        let start = array.bytes.len();
        array.links.extend(element.links.into_iter().map(|(offset, link)| (start + offset, link)));
        array.bytes.to_mut().extend_from_slice(&element.bytes);
        array
    });
    joined.map(|array| Link::Own(array.into()))
}

/// A material, and whether the object holds it and not its data.
pub type Slot = (Option<u32>, u8);

pub fn slots(layouts: &Layouts, part: &Part) -> Vec<Slot> {
    let owners = layouts.link(part, "matbits").and_then(Link::part).map_or(&[][..], |bits| &bits.bytes);
    let materials = layouts.items(part, "mat").iter().take(layouts.number(part, "totcol") as usize).enumerate();
    materials.map(|(index, material)| (material.block(), owners.get(index).copied().unwrap_or(0))).collect()
}

pub fn set_slots(layouts: &Layouts, part: &mut Part, slots: &[Slot]) {
    let materials = slots.iter().map(|(material, _)| material.map_or(Link::Nothing, Link::Block)).collect();
    let mut owners: Vec<_> = slots.iter().map(|(_, owner)| *owner).collect();
    owners.resize(slots.len().next_multiple_of(4), 0);
    let owners = Part {
        key: !part.key,
        path: None,
        is_named: false,
        structure: 0,
        bytes: owners.into(),
        links: [].into(),
        address: None,
    };
    for (field, link) in [("mat", Link::Array(materials)), ("matbits", Link::Own(owners.into()))] {
        layouts.step(part, field).inspect(|step| part.set_link(step.offset, Some(link).filter(|_| !slots.is_empty())));
    }
    layouts.set_number(part, "totcol", slots.len() as u64);
}

impl<'a> Merger<'_> {
    /// Does nothing for a struct that has no attributes.
    pub fn geometry(
        &mut self,
        parts: Parts<'_, 'a>,
        merged: &mut Part<'a>,
        steps: &mut Vec<&Step>,
    ) -> Result<(), Inseparable> {
        let stores: Vec<_> = steps.iter().filter_map(|step| Some((*step, store_of(step)?))).collect();
        let Some(own) = parts.ours.path.as_deref().filter(|_| !stores.is_empty()) else { return Ok(()) };
        let is_stored = |step: &Step| stores.iter().any(|(_, store)| step.name.starts_with(store));
        let is_shape = |step: &Step| {
            (is_count(step) && !step.name.contains("size[")) || step.name.contains("offset") || step.name == "mselect"
        };
        let fields: Vec<_> = steps
            .extract_if(.., |step| is_stored(step) || (is_shape(step) && !step.name.contains("material")))
            .collect();
        let attributes = joined(own, "attributes");
        let shape = fields.iter().filter(|step| !is_stored(step)).map(|step| joined(own, &step.name));
        let shape: Vec<_> = shape.chain(TOPOLOGY.map(|name| named_item(&attributes, name))).collect();
        let reshaped = |side: Side| shape.iter().any(|path| self.changed(side, path) && self.between.at(path));
        // A new shape key is a copy of the positions as they were.
        let positions = named_item(&attributes, "position");
        if Side::BOTH.iter().any(|side| {
            self.changed(*side, "key") && self.changed(side.other(), &positions) && self.between.at(&positions)
        }) {
            return Err(Inseparable(vec!["key".into(), positions]));
        }
        let Some(reshaper) = Side::BOTH.into_iter().find(|side| reshaped(*side)) else {
            stores.into_iter().for_each(|(step, store)| self.layers(parts, merged, step, store, &attributes));
            return Ok(());
        };
        let is_clash = reshaped(reshaper.other()) || self.changed(reshaper.other(), &attributes);
        let chosen = parts.of(if is_clash { (self.on_clash)(&[shape, vec![attributes]].concat()) } else { reshaper });
        for step in fields {
            merged.set_field(step, chosen.field(step));
            merged.set_link(step.offset, chosen.links.get(&step.offset).cloned());
        }
        Ok(())
    }

    fn layers(&mut self, parts: Parts<'_, 'a>, merged: &mut Part<'a>, step: &Step, store: &str, attributes: &str) {
        let layouts = self.layouts;
        let name = |layer: &Part| match layouts.text(layer, "name") {
            name if name.is_empty() => format!("layer {}", layouts.number(layer, "type")),
            name => name,
        };
        let sides = Side::BOTH.map(|side| elements(layouts, parts.of(side).links.get(&step.offset)));
        let (mut names, mut layers) = (Vec::new(), Vec::new());
        for wanted in sides.iter().flatten().map(name) {
            if !names.contains(&wanted) {
                let chosen = &sides[self.choose(&named_item(attributes, &wanted)) as usize];
                layers.extend(chosen.iter().find(|layer| name(layer) == wanted).cloned());
                names.push(wanted);
            }
        }
        // Blender finds the layers of one type by their being side by side.
        layers.sort_by_key(|layer| layouts.number(layer, "type"));
        for count in ["totlayer", "maxlayer", "dna_attributes_num"] {
            layouts.set_number(merged, &format!("{store}{count}"), layers.len() as u64);
        }
        merged.set_link(step.offset, array_of(layers));
    }

    /// The side that changed an attribute which holds positions in a list. Its items must keep those positions.
    fn numbering_side(&self, parts: Parts, attribute: &str) -> Option<Side> {
        let path = named_item(&joined(parts.ours.path.as_deref()?, "attributes"), attribute);
        Side::BOTH.into_iter().find(|side| self.changed(*side, &path))
    }

    pub fn material_slots(
        &mut self,
        parts: Parts<'_, 'a>,
        merged: &mut Part<'a>,
        steps: &mut Vec<&Step>,
    ) -> Result<(), Inseparable> {
        if self.layouts.step(merged, "mat").and(self.layouts.step(merged, "totcol")).is_none() {
            return Ok(());
        }
        steps.retain(|step| !["mat", "matbits", "totcol"].contains(&step.name.as_str()));
        let (base, sides) = (
            parts.base.map(|base| slots(self.layouts, base)).unwrap_or_default(),
            Side::BOTH.map(|side| slots(self.layouts, parts.of(side))),
        );
        let (first, of) = (self.numbering_side(parts, "material_index"), |side: Side| &sides[side as usize]);
        let all = match Side::BOTH.into_iter().find(|side| of(*side).len() < base.len()) {
            _ if sides[0] == sides[1] => sides[0].clone(),
            Some(shorter) if *of(shorter.other()) == base && first != Some(shorter.other()) => of(shorter).clone(),
            Some(_) => return Err(Inseparable(vec!["mat".into(), "totcol".into()])),
            None => {
                let mut slot = |index: usize| match (sides[0][index], sides[1][index]) {
                    (ours, theirs) if ours == base[index] || ours == theirs => theirs,
                    (ours, theirs) if theirs == base[index] => ours,
                    _ => of(self.clash(&format!("mat[{index}]")))[index],
                };
                let first = first.unwrap_or(Side::Ours);
                let (early, late) = (&of(first)[base.len()..], &of(first.other())[base.len()..]);
                (0..base.len())
                    .map(&mut slot)
                    .chain(early.iter().chain(late.iter().filter(|_| early != late)).copied())
                    .collect()
            }
        };
        set_slots(self.layouts, merged, &all);
        Ok(())
    }

    pub fn vertex_groups(
        &mut self,
        parts: Parts<'_, 'a>,
        merged: &mut Part<'a>,
        steps: &mut Vec<&Step>,
    ) -> Result<(), Inseparable> {
        let Some(step) = steps.extract_if(.., |step| step.name == "vertex_group_names").next() else { return Ok(()) };
        let (groups, weigher) =
            (parts.map(|part| self.layouts.items(part, &step.name)), self.numbering_side(parts, WEIGHTS));
        let clash = || Inseparable(vec![step.name.clone(), named_item("attributes", WEIGHTS)]);
        let all = self.sequence(&step.name, groups, weigher.unwrap_or(Side::Ours)).ok_or_else(clash)?;
        // A group that the other side renamed keeps its place.
        let keeps_places = |side: Side| {
            let own = groups.of(side);
            let is_elsewhere = |(place, group): (usize, &Link)| {
                all.iter().position(|each| each.key() == group.key()).is_some_and(|now| now != place)
            };
            all.len() >= own.len() && !own.iter().enumerate().any(is_elsewhere)
        };
        if !weigher.is_none_or(keeps_places) {
            return Err(clash());
        }
        merged.set_link(step.offset, (!all.is_empty()).then_some(Link::List(all)));
        Ok(())
    }
}
