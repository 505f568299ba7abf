//! Compares two files of one Blender series: first as structure, then in words.

pub(crate) mod fields;
mod listing;
pub(crate) mod pairing;
mod parcel;
mod rounding;
mod values;
mod wording;

use model::{
    Difference, Effect, Kind,
    structure::{BlockDiff, Placement},
};
use rayon::prelude::*;

use self::pairing::Pairing;
pub(crate) use self::wording::shown;
pub use self::{listing::listing, parcel::parcel, wording::describe};
use crate::{Content, content::relations::Relation};

pub(crate) struct Comparison<'a> {
    pub sides: [&'a Content; 2],
    pub pairing: Pairing,
}

/// The structural diff, sorted by kind and name. It holds what only rounding changed too; see `BlockDiff::is_edit`.
pub fn compare(before: &Content, after: &Content) -> Vec<BlockDiff> {
    Comparison { sides: [before, after], pairing: Pairing::of(before, after) }.all()
}

/// The edits between two files, in words.
pub fn diff(before: &Content, after: &Content) -> Vec<Difference> {
    let edits = compare(before, after).into_par_iter().filter(BlockDiff::is_edit);
    edits.map(|edit| describe(before, after, &edit)).collect()
}

impl Comparison<'_> {
    pub fn all(&self) -> Vec<BlockDiff> {
        let removed = self.sides[0].used().filter(|old| self.pairing.forward[*old as usize].is_none());
        let mut found: Vec<_> = removed.map(|old| self.lone(0, old)).collect();
        let present: Vec<_> = self.sides[1].used().collect();
        found.par_extend(present.into_par_iter().filter_map(|new| match self.pairing.backward[new as usize] {
            Some(old) => self.paired([old, new]),
            None => Some(self.lone(1, new)),
        }));
        found.sort_by(|a, b| a.block.cmp(&b.block));
        found
    }

    fn counterpart(&self, side: usize, id: u32) -> Option<u32> {
        [&self.pairing.forward, &self.pairing.backward][side][id as usize]
    }

    fn lone(&self, side: usize, id: u32) -> BlockDiff {
        let (content, effect) = (self.sides[side], [Effect::Removed, Effect::Added][side]);
        let (block, users) = (content.name(id).clone(), content.users_of(id));
        let follows_users = !block.kind.stands_alone()
            && !users.is_empty()
            && users.iter().all(|user| self.counterpart(side, *user).is_none());
        BlockDiff { effect, block, renamed_from: None, values: Vec::new(), placements: None, follows_users }
    }

    fn same_content(&self, [old, new]: [u32; 2]) -> bool {
        let (old, new) = (&self.sides[0].digests[old as usize], &self.sides[1].digests[new as usize]);
        old.hash == new.hash
            && old.references.iter().map(|to| self.counterpart(0, *to)).eq(new.references.iter().map(|to| Some(*to)))
    }

    fn paired(&self, ids: [u32; 2]) -> Option<BlockDiff> {
        let (placements, values) =
            (self.placements(ids), if self.same_content(ids) { Vec::new() } else { self.values(ids) });
        let (old, new) = (self.sides[0].name(ids[0]), self.sides[1].name(ids[1]));
        let (effect, renamed_from) =
            if old == new { (Effect::Modified, None) } else { (Effect::Renamed, Some(old.name.clone())) };
        (renamed_from.is_some() || placements.is_some() || !values.is_empty()).then(|| BlockDiff {
            effect,
            block: new.clone(),
            renamed_from,
            values,
            placements,
            follows_users: false,
        })
    }

    /// A holder that came or went is a difference of its own, not one of each member.
    fn placements(&self, ids: [u32; 2]) -> Option<[Vec<Placement>; 2]> {
        let stored = |side: usize| &self.sides[side].digests[ids[side] as usize].relations;
        let lasting = |side: usize| {
            let common = |holder: u32| self.counterpart(side, holder).map(|other| [other, holder][side]);
            let mut found: Vec<_> =
                stored(side).iter().filter_map(|(holder, how)| Some((common(*holder)?, how))).collect();
            found.sort_unstable();
            found
        };
        // Entering a new collection, or losing one, does move the member. A new scene that shares it does not.
        let moved = |side: usize| {
            let in_lone_collection = |(holder, _): &(u32, Relation)| {
                self.counterpart(side, *holder).is_none() && self.sides[side].name(*holder).kind == Kind::Collection
            };
            stored(side).iter().any(in_lone_collection)
        };
        if lasting(0) == lasting(1) && !moved(0) && !moved(1) {
            return None;
        }
        Some([0, 1].map(|side| {
            let placement = |(holder, how): &(u32, Relation)| match (self.sides[side].name(*holder).name.clone(), how) {
                (holder, Relation::Member(lighting)) => Placement::In { holder, is_light_excluded: *lighting != 0 },
                (scene, Relation::Shown(state, layer)) => Placement::Shown { state, scene, layer: layer.clone() },
            };
            let mut placements: Vec<_> = stored(side).iter().map(placement).collect();
            placements.sort();
            placements
        }))
    }
}
