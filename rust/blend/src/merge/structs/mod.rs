//! Merges two versions of one struct, field by field. The diffs against the base say who changed what.

pub mod geometry;
mod invariants;
mod sequences;

use model::merge::Side;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    content::{
        outline::joined,
        plan::{Number, Step, Target, What},
    },
    format::container::little_endian,
    merge::{
        Identity,
        changes::{Changes, is_bookkeeping},
        parts::{Key, Layouts, Link, Part},
    },
    names,
};

/// These hold what the diff gives to other data-blocks or takes as derived, so they may differ where it shows nothing.
const ALWAYS_ENTERED: [&str; 3] = ["Collection", "ViewLayer", "Bone"];
/// Containers that Blender makes for their first item. Where both sides made one, it holds the items of both.
const CONTAINERS: [&str; 9] = [
    "AnimData",
    "Editing",
    "IDProperty",
    "ActionLayer",
    "ActionStrip",
    "ActionStripKeyframeData",
    "ActionChannelBag",
    "ActionChannelbag",
    "bActionGroup",
];
const PROPERTY_GROUP: u64 = 6;

/// A thing in the base, if it is there, and on both sides.
#[derive(Clone, Copy)]
pub struct Three<T> {
    pub base: Option<T>,
    pub ours: T,
    pub theirs: T,
}

impl<T: Copy> Three<T> {
    pub fn of(self, side: Side) -> T {
        if side == Side::Ours { self.ours } else { self.theirs }
    }

    pub fn map<U>(self, change: impl Fn(T) -> U) -> Three<U> {
        Three { base: self.base.map(&change), ours: change(self.ours), theirs: change(self.theirs) }
    }

    pub fn all(self) -> impl Iterator<Item = T> {
        self.base.into_iter().chain([self.ours, self.theirs])
    }

    fn differ(self) -> bool
    where
        T: PartialEq,
    {
        self.all().any(|each| each != self.ours)
    }
}

pub type Parts<'p, 'a> = Three<&'p Part<'a>>;
pub type Links<'p, 'a> = Three<Option<&'p Link<'a>>>;

/// Both sides changed something at these paths that can only be settled for the whole struct.
pub struct Inseparable(pub Vec<String>);

/// Merges the parts of one data-block.
pub struct Merger<'m> {
    pub layouts: &'m Layouts<'m>,
    /// From the base to ours, and to theirs.
    pub changes: [Changes; 2],
    /// From ours to theirs.
    pub between: Changes,
    /// Records a clash at these paths, and gives the side to go on with.
    pub on_clash: &'m mut dyn FnMut(&[String]) -> Side,
    /// Data-blocks that stay although one side deleted them.
    pub restored: &'m FxHashSet<Identity>,
    /// Parts that stay although one side deleted them.
    pub kept: FxHashSet<Key>,
}

/// Whether a field's name says that it may be the length of something.
pub fn is_count(step: &Step) -> bool {
    let name = step.name.rsplit('.').next().unwrap_or_default();
    matches!(step.what, What::Numbers(Number::Signed(size) | Number::Unsigned(size)) if size == step.size)
        && ["tot", "num", "len", "count", "size", "maxlayer"].iter().any(|word| name.contains(word))
}

impl<'a> Merger<'_> {
    pub fn changed(&self, side: Side, path: &str) -> bool {
        self.changes[side as usize].at(path)
    }

    /// The side whose version holds all that either did at a path, if there is one.
    pub fn sufficient(&self, path: &str) -> Option<Side> {
        match () {
            () if !self.changed(Side::Theirs, path) => Some(Side::Ours),
            () if !self.changed(Side::Ours, path) => Some(Side::Theirs),
            () => (!self.between.at(path)).then_some(Side::Ours),
        }
    }

    pub fn clash(&mut self, path: &str) -> Side {
        (self.on_clash)(&[path.into()])
    }

    pub fn choose(&mut self, path: &str) -> Side {
        self.sufficient(path).unwrap_or_else(|| self.clash(path))
    }

    fn is_always_entered(&self, part: &Part) -> bool {
        ALWAYS_ENTERED.contains(&self.layouts.type_of(part)) || self.layouts.member(part).is_some()
    }

    /// One struct of the same kind on all sides, whose fields mean the same.
    fn is_divisible(&self, parts: Parts) -> bool {
        let (layouts, name) = (self.layouts, self.layouts.type_of(parts.ours));
        let kind = |part: &Part| (part.structure, layouts.count(part), layouts.text(part, "idname"));
        parts.all().all(|part| kind(part) == (parts.ours.structure, 1, kind(parts.ours).2))
            && (name != "IDProperty" || parts.all().all(|part| layouts.number(part, "type") == PROPERTY_GROUP))
            && (parts.base.is_some() || CONTAINERS.contains(&name) || layouts.member(parts.ours).is_some())
    }

    /// A part that both sides have. None if they clash.
    pub fn part(&mut self, parts: Parts<'_, 'a>) -> Option<Part<'a>> {
        let path = parts.ours.path.as_ref().or(parts.theirs.path.as_ref());
        let (side, is_divisible) =
            (path.map_or(Some(Side::Ours), |path| self.sufficient(path)), self.is_divisible(parts));
        match side {
            Some(side) if !(is_divisible && self.is_always_entered(parts.ours)) => Some(parts.of(side).clone()),
            _ => is_divisible.then(|| self.structure(parts)),
        }
    }

    pub fn structure(&mut self, parts: Parts<'_, 'a>) -> Part<'a> {
        self.fields(parts).unwrap_or_else(|Inseparable(paths)| parts.of((self.on_clash)(&paths)).clone())
    }

    fn path_of(&self, parts: Parts, step: &Step) -> Option<String> {
        let own = parts.ours.path.as_ref().or(parts.theirs.path.as_ref()).filter(|_| step.is_content)?;
        Some(if self.layouts.type_of(parts.ours) == "IDProperty" && step.what == What::List {
            own.to_string()
        } else {
            joined(own, &step.name)
        })
    }

    fn fields(&mut self, parts: Parts<'_, 'a>) -> Result<Part<'a>, Inseparable> {
        let (layouts, mut merged) = (self.layouts, parts.ours.clone());
        let mut steps: Vec<_> = layouts.steps(merged.structure).iter().collect();
        self.special_fields(parts, &mut merged, &mut steps)?;
        // Lists own what arrays of pointers may refer to, so they are decided first.
        steps.sort_by_key(|step| step.what != What::List);
        let (pointers, values): (Vec<_>, Vec<_>) =
            steps.into_iter().partition(|step| matches!(step.what, What::List | What::Pointer(_)));
        let (mut counts, mut arrays) = (FxHashMap::default(), Vec::new());
        // A count that is named after its array, as `fcurve_array_num` is, counts no other.
        let is_anothers = |count: &Step, own: &Step| {
            count
                .name
                .strip_suffix("_num")
                .is_some_and(|array| array != own.name && pointers.iter().any(|step| step.name == array))
        };
        for step in pointers.iter().copied() {
            let (links, path) = (parts.map(|part| part.links.get(&step.offset)), self.path_of(parts, step));
            let lengths = links.map(|link| self.length(step, link));
            let holds_length = |count: &&&Step| {
                is_count(count) && parts.all().map(|part| little_endian(part.field(count)) as usize).eq(lengths.all())
            };
            let counted: Vec<_> =
                values.iter().filter(holds_length).filter(|count| !is_anothers(count, step)).collect();
            let is_uncounted = lengths.differ() && counted.is_empty();
            let link = match (self.link(step, path.as_deref(), links), &path) {
                (Some(link), _) => link,
                (None, Some(path)) if is_uncounted && self.is_array(links) => {
                    return Err(Inseparable(vec![path.clone()]));
                }
                (None, path) => links.of(path.as_ref().map_or(Side::Ours, |path| self.clash(path))).cloned(),
            };
            // Lists of one length on all sides may have another once they are merged.
            let is_resized = lengths.differ() || self.length(step, link.as_ref()) != lengths.ours;
            for count in counted.into_iter().filter(|_| is_resized) {
                if counts
                    .insert(count.offset, self.length(step, link.as_ref()))
                    .is_some_and(|other| other != self.length(step, link.as_ref()))
                {
                    return Err(Inseparable(arrays.into_iter().map(|(path, _)| path).chain(path).collect()));
                }
            }
            arrays.extend(
                path.filter(|_| self.is_array(links) && step.what != What::Pointer(Target::Text))
                    .map(|path| (path, is_uncounted)),
            );
            merged.set_link(step.offset, link);
        }
        self.demand_arrays_fit(&arrays)?;
        for step in values {
            match counts.get(&step.offset) {
                Some(length) => merged.set_number(step, *length as u64),
                None => merged.set_field(step, &self.value(parts, step)),
            }
        }
        self.mend(parts, &mut merged);
        Ok(merged)
    }

    /// Where an array has another length and no field says so, the others may have to match it.
    fn demand_arrays_fit(&self, arrays: &[(String, bool)]) -> Result<(), Inseparable> {
        let by = |side: Side| arrays.iter().filter(move |(path, _)| self.changed(side, path) && self.between.at(path));
        let is_misfit = Side::BOTH
            .into_iter()
            .any(|side| by(side).any(|(_, is_uncounted)| *is_uncounted) && by(side.other()).next().is_some());
        if is_misfit { Err(Inseparable(arrays.iter().map(|(path, _)| path.clone()).collect())) } else { Ok(()) }
    }

    fn is_array(&self, links: Links) -> bool {
        links.all().flatten().filter_map(Link::part).any(|part| self.layouts.count(part) != 1)
    }

    fn length(&self, step: &Step, link: Option<&Link>) -> usize {
        match (link, step.what) {
            (Some(Link::Own(part)), _) if part.structure != 0 => self.layouts.count(part),
            (Some(Link::Own(part)), What::Pointer(Target::Numbers(number))) => part.bytes.len() / number.size(),
            (Some(Link::Own(part)), _) => part.bytes.len(),
            (link, _) => link.map_or(0, |link| link.items().len()),
        }
    }

    /// What a pointer is to lead to. None if the sides clash.
    fn link(&mut self, step: &Step, path: Option<&str>, links: Links<'_, 'a>) -> Option<Option<Link<'a>>> {
        let first_parts = links.all().flatten().filter_map(|link| link.items().first().unwrap_or(link).part());
        let is_entered = first_parts.into_iter().any(|part| self.is_always_entered(part));
        let is_sequence = links.all().flatten().all(|link| matches!(link, Link::List(_) | Link::Array(_)));
        // Such as the name of the active layer, where theirs added the first.
        let is_first_name = step.what == What::Pointer(Target::Text) && links.ours.or(links.base.flatten()).is_none();
        let side =
            path.map_or(Some(if is_first_name { Side::Theirs } else { Side::Ours }), |path| self.sufficient(path));
        let owned = links.map(|link| link.and_then(Link::part));
        match (side, owned.ours.zip(owned.theirs)) {
            (Some(side), _) if !is_entered => Some(links.of(side).cloned()),
            _ if is_sequence => {
                let items = self.sequence(
                    path.unwrap_or_default(),
                    links.map(|link| link.map_or(&[][..], Link::items)),
                    Side::Ours,
                )?;
                Some(
                    (!items.is_empty())
                        .then(|| if step.what == What::List { Link::List(items) } else { Link::Array(items) }),
                )
            }
            (_, Some((ours, theirs))) => {
                Some(Some(Link::Own(self.part(Three { base: owned.base.flatten(), ours, theirs })?.into())))
            }
            (Some(side), None) => Some(links.of(side).cloned()),
            _ if links.base.is_none() && links.ours.and(links.theirs).is_none() => {
                Some(links.ours.or(links.theirs).cloned())
            }
            _ => None,
        }
    }

    fn value(&mut self, parts: Parts, step: &Step) -> Vec<u8> {
        let (zeros, bytes) = (vec![0; step.size], parts.map(|part| part.field(step)));
        let base = bytes.base.unwrap_or(&zeros);
        let with_their_bits = |bits: u64| {
            let (ours, theirs) = (little_endian(bytes.ours), little_endian(bytes.theirs));
            let taken = (little_endian(base) ^ theirs) & bits;
            (ours & !taken | theirs & taken).to_le_bytes()[..step.size.min(8)].to_vec()
        };
        let Some(path) = self.path_of(parts, step).filter(|path| !is_bookkeeping(path)) else {
            return match step.what {
                _ if self.layouts.member(parts.ours).is_some() && step.size <= 8 => with_their_bits(!0),
                // Derived numbers, such as a bone's matrix, go with the edit that they were derived from.
                What::Numbers(Number::Float)
                    if bytes.ours == base && parts.ours.structure != 0 && !step.name.starts_with("cursor") =>
                {
                    bytes.theirs.into()
                }
                _ => bytes.ours.into(),
            };
        };
        let untouched = Side::BOTH.into_iter().find(|side| bytes.of(*side) == base).map(Side::other);
        let (side, holder) = (self.sufficient(&path).or(untouched), self.layouts.type_of(parts.ours));
        match (side, step.what) {
            (Some(Side::Theirs), What::Bits(bits)) => return with_their_bits(bits),
            (Some(side), _) => return bytes.of(side).into(),
            _ => {}
        }
        let named = names::stored_at(&path, holder, 0);
        let flipped = |side: Side| little_endian(base) ^ little_endian(bytes.of(side));
        // The bits of one choice do not mix.
        let mixes_a_choice = |bits: u64| {
            Side::BOTH.iter().all(|side| flipped(*side) & bits != 0)
                && (flipped(Side::Ours) ^ flipped(Side::Theirs)) & bits != 0
        };
        let has_switches = step.name.contains("flag") || named.iter().any(|property| property.bits != 0);
        let merged = match step.what {
            _ if named.iter().any(|property| mixes_a_choice(property.bits)) => None,
            What::Bits(bits) => Some(with_their_bits(bits)),
            What::Numbers(Number::Signed(size) | Number::Unsigned(size)) if size == step.size && has_switches => {
                Some(with_their_bits(!0))
            }
            What::Numbers(number) => by_stretches(&named, number.size(), base, bytes),
            _ => None,
        };
        merged.unwrap_or_else(|| bytes.of(self.clash(&path)).into())
    }
}

/// For an array that holds several properties, of which each side changed others.
fn by_stretches(named: &[names::Property], size: usize, base: &[u8], bytes: Three<&[u8]>) -> Option<Vec<u8>> {
    let (mut merged, mut explained) = (bytes.ours.to_vec(), base.to_vec());
    for span in
        named.iter().filter_map(names::Property::span).map(|(start, length)| start * size..(start + length) * size)
    {
        let (old, ours, theirs) =
            (base.get(span.clone())?, bytes.ours.get(span.clone())?, bytes.theirs.get(span.clone())?);
        if theirs != old {
            (ours == old || ours == theirs).then_some(())?;
            merged[span.clone()].copy_from_slice(theirs);
            explained[span].copy_from_slice(theirs);
        }
    }
    (explained == bytes.theirs).then_some(merged)
}
