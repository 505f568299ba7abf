//! What Blender takes for granted of some structs, and a merge of their fields alone would break.

use model::merge::Side;
use rustc_hash::FxHashMap;

use crate::{
    content::{outline::joined, plan::Step},
    merge::{
        parts::{Key, Layouts, Link, Part},
        structs::{Inseparable, Merger, Parts},
    },
};

const MULTI_INPUT: u64 = 1 << 11;
/// More than a trip through Edit Mode changes a bone's matrix.
const BONE_NOISE: f32 = 1e-4;

impl<'a> Merger<'_> {
    /// Merges the fields that need rules of their own, and takes them out of `steps`.
    pub fn special_fields(
        &mut self,
        parts: Parts<'_, 'a>,
        merged: &mut Part<'a>,
        steps: &mut Vec<&Step>,
    ) -> Result<(), Inseparable> {
        if self.layouts.type_of(merged) == "Bone" {
            self.demand_moved_once(parts)?;
        }
        self.material_slots(parts, merged, steps)?;
        self.vertex_groups(parts, merged, steps)?;
        self.geometry(parts, merged, steps)
    }

    pub fn mend(&mut self, parts: Parts<'_, 'a>, merged: &mut Part<'a>) {
        match self.layouts.type_of(merged) {
            "bNodeTree" => self.one_link_for_each_input(parts, merged),
            "Object" => number_apart(self.layouts, merged, "modifiers", "modifier.persistent_uid"),
            "Key" => {
                number_apart(self.layouts, merged, "block", "uid");
                let keys = self.layouts.items(merged, "block").iter().filter_map(Link::part);
                let next = keys
                    .map(|key| self.layouts.number(key, "uid") + 1)
                    .fold(self.layouts.number(merged, "uidgen"), u64::max);
                self.layouts.set_number(merged, "uidgen", next);
            }
            "bAction" => regroup_curves(self.layouts, merged),
            _ => {}
        }
    }

    /// A bone is stored relative to its parent, and its place in the armature is not worked out again on loading.
    fn demand_moved_once(&self, parts: Parts) -> Result<(), Inseparable> {
        let (layouts, Some(base)) = (self.layouts, parts.base) else { return Ok(()) };
        let floats = |part: &Part| -> Vec<_> {
            let fields = ["arm_mat", "arm_tail"].into_iter().filter_map(|name| layouts.step(part, name));
            fields
                .flat_map(|step| part.field(step).as_chunks::<4>().0.iter().copied().map(f32::from_le_bytes))
                .collect()
        };
        let are_apart =
            |a: &Part, b: &Part| floats(a).into_iter().zip(floats(b)).any(|(a, b)| (a - b).abs() > BONE_NOISE);
        let had = |child: &Link| layouts.items(base, "childbase").iter().any(|old| old.key() == child.key());
        let builds_on = |part: &Part| are_apart(base, part) || !layouts.items(part, "childbase").iter().all(had);
        let is_clash = are_apart(parts.ours, parts.theirs) && builds_on(parts.ours) && builds_on(parts.theirs);
        if is_clash { Err(Inseparable(parts.ours.path.iter().map(ToString::to_string).collect())) } else { Ok(()) }
    }

    fn one_link_for_each_input(&mut self, parts: Parts<'_, 'a>, merged: &mut Part<'a>) {
        let layouts = self.layouts;
        let nodes = layouts.items(merged, "nodes").iter().filter_map(Link::part);
        let inputs = nodes.flat_map(|node| layouts.items(node, "inputs")).filter_map(Link::part);
        let single: Vec<_> =
            inputs.filter(|input| layouts.number(input, "flag") & MULTI_INPUT == 0).map(|input| input.key).collect();
        let (mut into, mut losers) = (FxHashMap::<Key, &Part>::default(), Vec::new());
        for link in layouts.items(merged, "links").iter().filter_map(Link::part) {
            let input = layouts.link(link, "tosock").and_then(Link::key).filter(|input| single.contains(input));
            if let Some(rival) = input.and_then(|input| into.insert(input, link)) {
                let paths =
                    [rival, link].map(|link| link.path.as_deref().map_or_else(|| joined("", "links"), String::from));
                let has = |side: Side, link: &Part| {
                    layouts.items(parts.of(side), "links").iter().any(|own| own.key() == Some(link.key))
                };
                if !Side::BOTH.iter().any(|side| has(*side, rival) && has(*side, link)) {
                    let winner = (self.on_clash)(&paths);
                    losers.push(if has(winner, link) { rival.key } else { link.key });
                }
            }
        }
        layouts
            .items_mut(merged, "links")
            .into_iter()
            .for_each(|links| links.retain(|link| !link.key().is_some_and(|key| losers.contains(&key))));
    }
}

/// Both sides may have given a new item the same number, by which Blender tells the items apart.
fn number_apart(layouts: &Layouts, owner: &mut Part, list: &str, field: &str) {
    let all: Vec<_> =
        layouts.items(owner, list).iter().filter_map(Link::part).map(|item| layouts.number(item, field)).collect();
    let mut taken = Vec::new();
    for item in layouts.items_mut(owner, list).into_iter().flatten() {
        let Link::Own(item) = item else { continue };
        let own = layouts.number(item, field);
        let free =
            (own..).find(|number| !taken.contains(number) && (*number == own || !all.contains(number))).unwrap_or(own);
        layouts.set_number(item, field, free);
        taken.push(free);
    }
}

/// The curves of a group must lie side by side, in the order of the groups, and before those that have none.
fn regroup_curves(layouts: &Layouts, action: &mut Part) {
    let mut group_of = FxHashMap::default();
    action.each_part(&mut |part| {
        group_of.extend(layouts.link(part, "grp").and_then(Link::key).map(|group| (part.key, group)))
    });
    // The number of a group's first curve, and the keys of its curves.
    let mut stretches = FxHashMap::<Key, (usize, Vec<Key>)>::default();
    action.each_part(&mut |part| {
        for (curves, groups) in [("curves", "groups"), ("fcurve_array", "group_array")] {
            let groups: Vec<_> = layouts.items(part, groups).iter().filter_map(Link::key).collect();
            let Some(curves) = layouts.items_mut(part, curves) else { continue };
            let place = |curve: &Link| {
                groups.iter().position(|group| Some(group) == curve.key().and_then(|key| group_of.get(&key)))
            };
            curves.sort_by_cached_key(|curve| place(curve).unwrap_or(usize::MAX));
            let mut start = 0;
            for (number, group) in groups.iter().enumerate() {
                let own: Vec<_> = curves[start..]
                    .iter()
                    .take_while(|curve| place(curve) == Some(number))
                    .filter_map(Link::key)
                    .collect();
                start += own.len();
                stretches.insert(*group, (start - own.len(), own));
            }
        }
    });
    action.each_part(&mut |group| {
        let Some((start, curves)) = stretches.get(&group.key) else { return };
        layouts.set_number(group, "fcurve_range_start", *start as u64);
        layouts.set_number(group, "fcurve_range_length", curves.len() as u64);
        if let Some(channels) = layouts.step(group, "channels") {
            group.set_link(channels.offset, curves.first().copied().map(Link::Again));
            group.set_link(channels.offset + layouts.dna.pointer_size, curves.last().copied().map(Link::Again));
        }
    });
}
