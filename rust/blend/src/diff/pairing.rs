//! Which data-block of one file is which of another: by name, and for the rest by what else they share.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::Content;

pub struct Pairing {
    /// For each data-block of the first file, its counterpart in the second.
    pub forward: Vec<Option<u32>>,
    pub backward: Vec<Option<u32>>,
}

impl Pairing {
    pub fn of(before: &Content, after: &Content) -> Self {
        let named = before.used().filter_map(|old| Some((old, *after.by_name.get(before.name(old))?)));
        let mut pairing = Self::given([before, after], named);
        let sides = [before, after];
        // Session ids mean something only if both files came from one session, which the named pairs then show.
        let uid = |side: usize, id: u32| Some(sides[side].file.ids[id as usize].session_uid).filter(|uid| *uid != 0);
        let named = before.used().filter_map(|old| Some((old, pairing.forward[old as usize]?)));
        if named.filter(|(old, new)| uid(0, *old) != uid(1, *new)).count() == 0 {
            pairing.join_by(sides, |_, side, id| uid(side, id));
        }
        // A pair found in one round is evidence in the next: a renamed mesh, then its renamed object.
        for _ in 0..3 {
            pairing.join_by(sides, |pairing, side, id| {
                let digest = &sides[side].digests[id as usize];
                Some((digest.hash, digest.references.iter().map(|to| pairing.common(side, *to)).collect::<Vec<_>>()))
            });
            pairing.join_by(sides, |pairing, side, id| {
                let content = sides[side];
                let own = |to: &&u32| !content.name(**to).kind.stands_alone() && content.users_of(**to) == [id];
                let data = content.digests[id as usize].references.iter().find(own);
                pairing.common(side, *data.filter(|_| content.name(id).kind.stands_alone())?)
            });
            pairing.join_by(sides, |pairing, side, id| {
                let content = sides[side];
                let user = content.users_of(id).iter().filter_map(|user| pairing.common(side, *user)).min()?;
                Some((user, content.digests[id as usize].hash))
            });
        }
        // An object that was renamed and edited, and has no data of its own: the same thing in the very same pose.
        pairing.join_by(sides, |pairing, side, id| {
            let file = &sides[side].file;
            let object = file.view(&file.blocks_of(id)[0]).filter(|view| view.type_name() == "Object")?;
            let shown = ["data", "dup_group"].into_iter().find_map(|field| file.id_at(object.number(field)))?;
            Some((
                pairing.common(side, shown)?,
                ["loc", "rot", "size"].map(|field| object.bytes_from(field, 12).to_vec()),
            ))
        });
        pairing
    }

    /// For a caller that knows which is which.
    pub fn given([before, after]: [&Content; 2], pairs: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let mut pairing = Self { forward: vec![None; before.digests.len()], backward: vec![None; after.digests.len()] };
        pairs.into_iter().for_each(|(old, new)| pairing.join(old, new));
        pairing
    }

    fn join(&mut self, old: u32, new: u32) {
        self.forward[old as usize] = Some(new);
        self.backward[new as usize] = Some(old);
    }

    /// A paired data-block's number in the second file.
    fn common(&self, side: usize, id: u32) -> Option<u32> {
        if side == 0 { self.forward[id as usize] } else { self.backward[id as usize].map(|_| id) }
    }

    /// Pairs the leftovers of one kind whose key is theirs alone on both sides.
    fn join_by<K: Hash + Eq>(&mut self, sides: [&Content; 2], key: impl Fn(&Self, usize, u32) -> Option<K>) {
        let left =
            [0, 1].map(|side| sides[side].used().filter(|id| self.common(side, *id).is_none()).collect::<Vec<_>>());
        if left.iter().any(Vec::is_empty) {
            return;
        }
        let mut groups = FxHashMap::<_, [Vec<u32>; 2]>::default();
        for (side, ids) in left.into_iter().enumerate() {
            for id in ids.into_iter().filter(|id| !sides[side].file.ids[*id as usize].placeholder) {
                if let Some(key) = key(self, side, id) {
                    groups.entry((sides[side].name(id).kind, key)).or_default()[side].push(id);
                }
            }
        }
        for [old, new] in groups.into_values() {
            if let ([old], [new]) = (old.as_slice(), new.as_slice()) {
                self.join(*old, *new);
            }
        }
    }
}
