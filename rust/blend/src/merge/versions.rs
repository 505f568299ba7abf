//! Which data-block of the three files is which, and what each side did to it.

use std::collections::BTreeSet;

use model::{
    BlockName, Effect, Kind,
    merge::Side,
    structure::{BlockDiff, ValueDiff},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Identity;
use crate::{
    Content,
    content::relations::{self, Relation},
    diff::{Comparison, pairing::Pairing},
    format::view::Heap,
};

pub const BASE: usize = 0;
pub const OURS: usize = 1;
pub const THEIRS: usize = 2;

pub struct Versions<'a> {
    /// Base, ours and theirs.
    pub files: [&'a Content; 3],
    /// For each identity, its number in each file that has it.
    pub ids: Vec<[Option<u32>; 3]>,
    /// For each file, the identity of each of its data-blocks.
    pub identities: [Vec<Option<Identity>>; 3],
    /// Each side's edits.
    edits: [FxHashMap<Identity, BlockDiff>; 2],
    /// Pairs ours with theirs.
    between: Comparison<'a>,
}

impl<'a> Versions<'a> {
    pub fn of(files: [&'a Content; 3]) -> Self {
        let compared = |side: usize| {
            let comparison =
                Comparison { sides: [files[BASE], files[side]], pairing: Pairing::of(files[BASE], files[side]) };
            (comparison.all(), comparison.pairing.forward)
        };
        let ((our_diffs, to_ours), (their_diffs, to_theirs)) = rayon::join(|| compared(OURS), || compared(THEIRS));
        let (sides, identities) = ([files[OURS], files[THEIRS]], files.map(|file| vec![None; file.digests.len()]));
        let between = Comparison { sides, pairing: Pairing::given(sides, []) };
        let mut versions = Self { files, ids: Vec::new(), identities, edits: Default::default(), between };
        files[BASE].used().for_each(|id| versions.add([Some(id), to_ours[id as usize], to_theirs[id as usize]]));
        versions.add_the_rest();
        let pairs = versions.ids.iter().filter_map(|ids| ids[OURS].zip(ids[THEIRS]));
        versions.between.pairing = Pairing::given(sides, pairs);
        for (side, diffs) in Side::BOTH.into_iter().zip([our_diffs, their_diffs]) {
            let file = |diff: &BlockDiff| if diff.effect == Effect::Removed { BASE } else { side.index() };
            let edits = diffs.into_iter().filter(BlockDiff::is_edit);
            versions.edits[side as usize] =
                edits.filter_map(|diff| Some((versions.named(file(&diff), &diff.block)?, diff))).collect();
        }
        versions
    }

    fn add(&mut self, ids: [Option<u32>; 3]) {
        for (identities, id) in self.identities.iter_mut().zip(ids) {
            id.inspect(|id| identities[*id as usize] = Some(self.ids.len() as Identity));
        }
        self.ids.push(ids);
    }

    /// What is new, and what is no content, such as the interface. That is taken from ours alone.
    fn add_the_rest(&mut self) {
        let twins = self.twins();
        for id in 0..self.identities[OURS].len() as u32 {
            if self.identities[OURS][id as usize].is_none() {
                self.add([None, Some(id), twins.get(&id).copied()]);
            }
        }
        let ours = self.files[OURS].file.ids.iter().zip(&self.identities[OURS]);
        let by_name: FxHashMap<_, _> = ours.map(|(id, identity)| (&id.name, *identity)).collect();
        for id in 0..self.identities[THEIRS].len() {
            match self.identities[THEIRS][id] {
                Some(_) => {}
                None if self.files[THEIRS].digests[id].in_use => self.add([None, None, Some(id as u32)]),
                None => {
                    self.identities[THEIRS][id] = by_name.get(self.files[THEIRS].name(id as u32)).copied().flatten()
                }
            }
        }
    }

    /// New data-blocks of ours that theirs made too: of one name, the same in all, and put to the same use. Two new
    /// actions for one data-block count although their curves differ, since it can play only one.
    fn twins(&self) -> FxHashMap<u32, u32> {
        let [_, ours, theirs] = self.files;
        let is_new = |file: usize, id: &u32| self.identities[file][*id as usize].is_none();
        let namesake = |id: u32| theirs.by_name.get(ours.name(id)).copied().filter(|other| is_new(THEIRS, other));
        let mut twins: FxHashMap<_, _> =
            ours.used().filter(|id| is_new(OURS, id)).filter_map(|id| Some((id, namesake(id)?))).collect();
        loop {
            let in_theirs = |id: &u32| {
                twins.get(id).copied().or_else(|| self.ids[self.identities[OURS][*id as usize]? as usize][THEIRS])
            };
            let are_alike = |our: u32, their: u32| {
                let (a, b, kind) = (&ours.digests[our as usize], &theirs.digests[their as usize], ours.name(our).kind);
                let holders: BTreeSet<_> = a.relations.iter().map(|(holder, how)| (in_theirs(holder), how)).collect();
                let users: BTreeSet<_> = ours.users_of(our).iter().map(in_theirs).collect();
                let is_linked = kind == Kind::Library || ours.file.ids[our as usize].library.is_some();
                (a.hash == b.hash || kind == Kind::Action)
                    && a.references.iter().map(in_theirs).eq(b.references.iter().copied().map(Some))
                    && (is_linked
                        || (holders == b.relations.iter().map(|(holder, how)| (Some(*holder), how)).collect()
                            && users == theirs.users_of(their).iter().copied().map(Some).collect()
                            && (a.hash == b.hash || !users.is_empty())))
            };
            let unlike: Vec<_> =
                twins.iter().filter(|(our, their)| !are_alike(**our, **their)).map(|(our, _)| *our).collect();
            if unlike.is_empty() {
                return twins;
            }
            unlike.iter().for_each(|our| _ = twins.remove(our));
        }
    }

    pub fn all(&self) -> impl Iterator<Item = Identity> + use<> {
        0..self.ids.len() as Identity
    }

    pub fn id(&self, file: usize, identity: Identity) -> Option<u32> {
        self.ids[identity as usize][file]
    }

    pub fn named(&self, file: usize, block: &BlockName) -> Option<Identity> {
        self.identities[file][*self.files[file].by_name.get(block)? as usize]
    }

    /// As the base names it, or else as the side that made it does.
    pub fn name(&self, identity: Identity) -> &'a BlockName {
        let (file, id) = (0..3).find_map(|file| Some((file, self.id(file, identity)?))).unwrap_or_default();
        self.files[file].name(id)
    }

    pub fn edit(&self, side: Side, identity: Identity) -> Option<&BlockDiff> {
        self.edits[side as usize].get(&identity)
    }

    pub fn values(&self, side: Side, identity: Identity) -> impl Iterator<Item = &ValueDiff> {
        self.edit(side, identity).into_iter().flat_map(BlockDiff::edits)
    }

    pub fn values_between(&self, identity: Identity) -> Vec<ValueDiff> {
        self.id(OURS, identity)
            .zip(self.id(THEIRS, identity))
            .map(|ids| self.between.values(ids.into()))
            .unwrap_or_default()
    }

    fn identified(&self, file: usize, ids: impl IntoIterator<Item = u32>) -> Vec<Identity> {
        ids.into_iter().filter_map(|id| self.identities[file][id as usize]).collect()
    }

    pub fn references(&self, file: usize, identity: Identity) -> Vec<Identity> {
        self.identified(
            file,
            self.id(file, identity).into_iter().flat_map(|id| self.files[file].digests[id as usize].references.clone()),
        )
    }

    pub fn users(&self, file: usize, identity: Identity) -> Vec<Identity> {
        self.identified(file, self.id(file, identity).into_iter().flat_map(|id| self.files[file].users_of(id).to_vec()))
    }

    /// The collections and scenes that it is in, and how their view layers show it.
    pub fn placements(&self, file: usize, identity: Identity) -> BTreeSet<(Identity, &'a Relation)> {
        let relations =
            self.id(file, identity).into_iter().flat_map(|id| &self.files[file].digests[id as usize].relations);
        relations.filter_map(|(holder, how)| Some((self.identities[file][*holder as usize]?, how))).collect()
    }

    /// What a collection or scene holds, in order.
    pub fn members(&self, file: usize, identity: Identity) -> Vec<(Option<Identity>, Relation)> {
        let kind = self.name(identity).kind;
        let Some(id) = self.id(file, identity).filter(|_| [Kind::Scene, Kind::Collection].contains(&kind)) else {
            return Vec::new();
        };
        let members = relations::of(&Heap::of(&self.files[file].file, id), kind).into_iter();
        members.map(|(member, how)| (self.identities[file][member as usize], how)).collect()
    }

    pub fn has_new_members(&self, side: Side, identity: Identity) -> bool {
        let before: FxHashSet<_> = self.members(BASE, identity).into_iter().map(|(member, _)| member).collect();
        self.members(side.index(), identity).iter().any(|(member, _)| !before.contains(member))
    }
}
