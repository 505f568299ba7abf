//! Reads the merged file back, and holds it to both sides: it may differ from each only by what the other did.

use std::collections::BTreeSet;

use model::{
    Effect, Kind,
    merge::Side,
    structure::{BlockDiff, Stored, ValueDiff},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Identity,
    changes::{Changes, is_bookkeeping},
    fates::Fates,
    versions::{BASE, OURS, THEIRS, Versions},
};
use crate::{
    Content,
    diff::{Comparison, pairing::Pairing},
    format::view::Heap,
};

const UNPROVEN: &str = "the changes of both sides cannot be shown to fit together";

/// Data-blocks that cannot be merged as they are, and why.
pub type Fault = (Vec<Identity>, &'static str);

pub struct Proof<'a> {
    versions: &'a Versions<'a>,
    fates: &'a Fates,
    /// Those of which a conflict has dropped something.
    settled: &'a FxHashSet<Identity>,
    merged: &'a Content,
    ids: Vec<Option<u32>>,
    identities: FxHashMap<u32, Identity>,
}

/// The arrays that a path passes by position.
fn arrays_on(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('[')
        .filter(|(at, _)| path[at + 1..].starts_with(|c: char| c.is_ascii_digit()))
        .map(|(at, _)| &path[..at])
}

impl<'a> Proof<'a> {
    pub fn new(
        versions: &'a Versions<'a>,
        fates: &'a Fates,
        settled: &'a FxHashSet<Identity>,
        merged: &'a Content,
        addresses: &[u64],
    ) -> Self {
        let in_use = |address: &u64| merged.file.id_at(*address).filter(|id| merged.digests[*id as usize].in_use);
        let ids: Vec<_> = addresses.iter().map(in_use).collect();
        let identities = ids.iter().zip(0..).filter_map(|(id, identity)| Some(((*id)?, identity))).collect();
        Self { versions, fates, settled, merged, ids, identities }
    }

    /// Also gives the edits from ours to the result.
    pub fn faults(&self) -> (Vec<Fault>, Vec<BlockDiff>) {
        let ((ours, edits), (theirs, _)) =
            rayon::join(|| self.unexplained(Side::Ours), || self.unexplained(Side::Theirs));
        let misplaced = self.versions.all().filter(|identity| self.is_misplaced(*identity));
        let unproven: BTreeSet<_> = ours
            .into_iter()
            .chain(theirs)
            .chain(misplaced)
            .filter(|identity| !self.settled.contains(identity))
            .collect();
        let cycles = self.cycles().into_iter().map(|cycle| (cycle, "together the two sides make it part of itself"));
        let misfits = self
            .misfit_shape_keys()
            .into_iter()
            .map(|pair| (pair, "its shape keys are for another number of vertices"));
        (cycles.chain(misfits).chain(unproven.into_iter().map(|identity| (vec![identity], UNPROVEN))).collect(), edits)
    }

    /// The data-blocks that differ from one side in a way that the other side does not account for, and
    /// all edits from that side to the result.
    fn unexplained(&self, side: Side) -> (Vec<Identity>, Vec<BlockDiff>) {
        let (versions, sides) = (self.versions, [self.versions.files[side.index()], self.merged]);
        let in_use = |id: &u32| sides[0].digests[*id as usize].in_use;
        let pairs = versions
            .all()
            .filter_map(|identity| versions.id(side.index(), identity).filter(in_use).zip(self.ids[identity as usize]));
        let unexplained = |diff: &BlockDiff| {
            let identity = match diff.effect {
                Effect::Removed => versions.named(side.index(), &diff.block),
                _ => self.identities.get(self.merged.by_name.get(&diff.block)?).copied(),
            }?;
            let by_other = versions.edit(side.other(), identity).map(|edit| edit.effect);
            let is_explained = match diff.effect {
                Effect::Added => by_other == Some(Effect::Added) || self.fates.restored.contains(&identity),
                // Each side may have taken away some of its users.
                Effect::Removed => {
                    by_other == Some(Effect::Removed) || !diff.block.kind.stands_alone() || !self.settled.is_empty()
                }
                _ => {
                    let [own, other] = [side, side.other()].map(|side| self.changes(side, identity));
                    diff.edits().all(|value| self.is_explained(side, value, &own, &other))
                }
            };
            (!is_explained).then_some(identity)
        };
        let mut edits = Comparison { sides, pairing: Pairing::given(sides, pairs) }.all();
        edits.retain(BlockDiff::is_edit);
        (edits.iter().filter_map(unexplained).collect(), edits)
    }

    fn changes(&self, side: Side, identity: Identity) -> Changes {
        let is_added = self.versions.edit(side, identity).is_some_and(|edit| edit.effect == Effect::Added);
        if is_added { Changes::everything() } else { Changes::of(self.versions.values(side, identity)) }
    }

    fn is_explained(&self, side: Side, value: &ValueDiff, own: &Changes, other: &Changes) -> bool {
        let lost_a_conflict = |stored: &Option<Stored>| matches!(stored, Some(Stored::Block(block)) if self.versions.named(side.index(), block).is_some_and(|target| self.settled.contains(&target)));
        other.at(&value.path)
            || is_bookkeeping(&value.path)
            // Items that both sides added to one array cannot all keep their positions.
            || arrays_on(&value.path).any(|array| own.at(array) && other.at(array))
            || (value.holder == "Object" && value.path == "mat")
            || lost_a_conflict(&value.before)
    }

    fn is_misplaced(&self, identity: Identity) -> bool {
        let Some(id) = self.ids[identity as usize].filter(|_| !self.fates.restored.contains(&identity)) else {
            return false;
        };
        let [base, ours, theirs] = [BASE, OURS, THEIRS].map(|file| self.versions.placements(file, identity));
        let is_judged = |(holder, _): &(Identity, _)| {
            self.ids[*holder as usize].is_some()
                && !self.settled.contains(holder)
                && !self.fates.restored.contains(holder)
        };
        let stays =
            |placement: &&_| !base.contains(*placement) || (ours.contains(*placement) && theirs.contains(*placement));
        let expected: BTreeSet<_> = ours.union(&theirs).filter(stays).copied().filter(is_judged).collect();
        let found = self.merged.digests[id as usize]
            .relations
            .iter()
            .filter_map(|(holder, how)| Some((*self.identities.get(holder)?, how)));
        expected != found.filter(is_judged).collect()
    }

    /// What a data-block lies within: an object's parent, a collection's holders, the groups that use a node group.
    fn above(&self, id: u32) -> Vec<u32> {
        let (file, kind) = (&self.merged.file, self.merged.name(id).kind);
        let all = match kind {
            Kind::Object => file
                .view(&file.blocks_of(id)[0])
                .and_then(|object| file.id_at(object.number("parent")))
                .into_iter()
                .collect(),
            Kind::Collection => self.merged.digests[id as usize].relations.iter().map(|(holder, _)| *holder).collect(),
            Kind::NodeGroup => self.merged.users_of(id).to_vec(),
            _ => Vec::new(),
        };
        all.into_iter().filter(|other| self.merged.name(*other).kind == kind).collect()
    }

    /// Cycles that neither side had: each side must have changed some member.
    fn cycles(&self) -> Vec<Vec<Identity>> {
        let (mut done, mut found) = (FxHashSet::default(), Vec::new());
        let is_edited = |side: Side, identity: &Identity| self.versions.edit(side, *identity).is_some();
        for start in self
            .versions
            .all()
            .filter(|identity| is_edited(Side::Theirs, identity))
            .filter_map(|identity| self.ids[identity as usize])
        {
            let mut path = Vec::from_iter(done.insert(start).then(|| (start, self.above(start))));
            while let Some((_, open)) = path.last_mut() {
                let Some(next) = open.pop() else {
                    path.pop();
                    continue;
                };
                if done.insert(next) {
                    path.push((next, self.above(next)));
                } else if let Some(first) = path.iter().position(|(id, _)| *id == next) {
                    found.push(
                        path[first..].iter().filter_map(|(id, _)| self.identities.get(id).copied()).collect::<Vec<_>>(),
                    );
                }
            }
        }
        found.retain(|cycle| Side::BOTH.iter().all(|side| cycle.iter().any(|identity| is_edited(*side, identity))));
        found
    }

    fn misfit_shape_keys(&self) -> Vec<Vec<Identity>> {
        let file = &self.merged.file;
        let misfit = |mesh: Identity| {
            let root = file.view(&file.blocks_of(self.ids[mesh as usize]?)[0])?;
            let keys = file.id_at(root.number("key"))?;
            let heap = Heap::of(file, keys);
            let is_misfit =
                heap.list(heap.root()?, "block").iter().any(|key| key.number("totelem") != root.number("totvert"));
            is_misfit.then(|| Some(vec![mesh, *self.identities.get(&keys)?]))?
        };
        let is_reshaped = |mesh: &Identity| {
            Side::BOTH.iter().any(|side| self.versions.values(*side, *mesh).any(|value| value.path == "totvert"))
        };
        self.versions.all().filter(is_reshaped).filter_map(misfit).collect()
    }
}
