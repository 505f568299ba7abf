//! Which data-blocks the merged file has, where, and under which names.

use model::{BlockName, Kind, merge::Side, structure::Stored};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Identity,
    changes::is_bookkeeping,
    conflicts::{Clashing, Conflicts},
    versions::{BASE, OURS, THEIRS, Versions},
};
use crate::{content::relations::Relation, format::view::View};

#[derive(Default)]
pub struct Fates {
    /// For each data-block that stays, its name as stored: the two letters of its kind, and then the name.
    pub names: FxHashMap<Identity, Vec<u8>>,
    /// Those that stay although one side deleted them.
    pub restored: FxHashSet<Identity>,
    /// Moves that lost a conflict, as the holder and the member.
    pub displaced: FxHashSet<(Identity, Identity)>,
    /// Those whose name the other side had taken, each with its new one.
    pub renamed: Vec<(BlockName, String)>,
}

/// The side that still has what the other deleted.
fn keeper(versions: &Versions, identity: Identity) -> Option<Side> {
    match versions.ids[identity as usize] {
        [Some(_), Some(_), None] => Some(Side::Ours),
        [Some(_), None, Some(_)] => Some(Side::Theirs),
        _ => None,
    }
}

/// Losing a pointer to what the side deleted itself is no edit, and nor is following a mesh's number of slots.
fn is_edited(versions: &Versions, side: Side, identity: Identity) -> bool {
    let is_deleted = |block: &BlockName| {
        versions.named(BASE, block).is_some_and(|target| versions.id(side.index(), target).is_none())
    };
    let is_consequence = |value: &model::structure::ValueDiff| match (&value.before, &value.after) {
        (Some(Stored::Block(target)), Some(Stored::Nothing) | None) => is_deleted(target),
        _ => is_bookkeeping(&value.path) || (value.path == "mat" && versions.name(identity).kind == Kind::Object),
    };
    versions.edit(side, identity).is_some_and(|edit| {
        edit.renamed_from.is_some() || edit.placements.is_some() || !edit.edits().all(is_consequence)
    }) || versions.has_new_members(side, identity)
}

fn is_newly_used(versions: &Versions, side: Side, identity: Identity) -> bool {
    let earlier: FxHashSet<_> = versions.users(BASE, identity).into_iter().collect();
    versions
        .users(side.index(), identity)
        .iter()
        .any(|user| !earlier.contains(user) && keeper(versions, *user).is_none())
}

impl Fates {
    /// `forced` are to be as one side has them, or absent if it has not.
    pub fn decide(conflicts: &mut Conflicts, forced: &FxHashMap<Identity, Side>) -> Self {
        let (versions, mut fates) = (conflicts.versions, Self::default());
        let deleted: Vec<_> =
            versions.all().filter_map(|identity| Some((identity, keeper(versions, identity)?))).collect();
        // Data that went only because nothing used it any more stays if the other side has found a use for it.
        let is_needed = |(identity, side): &&(Identity, Side)| {
            !versions.name(*identity).kind.stands_alone() && is_newly_used(versions, *side, *identity)
        };
        deleted.iter().filter(is_needed).for_each(|(identity, side)| fates.restore(versions, *side, *identity, false));
        for (identity, side) in deleted {
            let cause = match () {
                () if forced.contains_key(&identity) || fates.restored.contains(&identity) => None,
                () if is_edited(versions, side, identity) => Some("one side edited what the other deleted"),
                () => is_newly_used(versions, side, identity).then_some("one side uses what the other deleted"),
            };
            if cause.map(|cause| conflicts.record(identity, Clashing::Whole, cause)).or(forced.get(&identity).copied())
                == Some(side)
            {
                fates.restore(versions, side, identity, true);
            }
        }
        for (identity, side) in forced {
            let needed = versions
                .references(side.index(), *identity)
                .into_iter()
                .filter(|used| keeper(versions, *used) == Some(*side));
            needed.for_each(|used| fates.restore(versions, *side, used, false));
        }
        let stays = |identity: &Identity| match versions.ids[*identity as usize] {
            ids if forced.contains_key(identity) => ids[forced[identity].index()].is_some(),
            [Some(_), ours, theirs] => ours.and(theirs).is_some() || fates.restored.contains(identity),
            _ => true,
        };
        let staying: Vec<_> = versions.all().filter(stays).collect();
        staying.iter().for_each(|identity| fates.settle_moves(conflicts, *identity));
        fates.give_names(conflicts, staying);
        fates
    }

    /// With what it refers to and, `with_owners`, what held it, as far as the other side deleted those too.
    fn restore(&mut self, versions: &Versions, side: Side, identity: Identity, with_owners: bool) {
        let mut open = vec![(identity, with_owners)];
        while let Some((next, with_owners)) = open.pop() {
            if keeper(versions, next) != Some(side) || !self.restored.insert(next) {
                continue;
            }
            let stands_alone = versions.name(next).kind.stands_alone();
            let holders = versions.placements(side.index(), next).into_iter().map(|(holder, _)| holder);
            let users = versions.users(side.index(), next).into_iter().filter(|_| with_owners && !stands_alone);
            open.extend(holders.chain(users).map(|owner| (owner, true)));
            open.extend(versions.references(side.index(), next).into_iter().map(|used| (used, false)));
        }
    }

    /// Both sides moved it out of one collection, and into different ones.
    fn settle_moves(&mut self, conflicts: &mut Conflicts, identity: Identity) {
        let versions = conflicts.versions;
        if !Side::BOTH.iter().all(|side| versions.edit(*side, identity).is_some_and(|edit| edit.placements.is_some())) {
            return;
        }
        let holders = [BASE, OURS, THEIRS].map(|file| {
            let placements =
                versions.placements(file, identity).into_iter().filter(|(_, how)| matches!(how, Relation::Member(_)));
            placements.map(|(holder, _)| holder).collect::<FxHashSet<_>>()
        });
        let entered = Side::BOTH.map(|side| &holders[side.index()] - &holders[BASE]);
        let has_left = |side: Side| !holders[BASE].is_subset(&holders[side.index()]);
        if Side::BOTH.into_iter().all(has_left) && entered[0] != entered[1] {
            let winner = conflicts.record(identity, Clashing::Placement, "both sides moved it");
            self.displaced.extend(
                (&entered[winner.other() as usize] - &entered[winner as usize])
                    .into_iter()
                    .map(|holder| (holder, identity)),
            );
        }
    }

    fn give_names(&mut self, conflicts: &mut Conflicts, staying: Vec<Identity>) {
        let versions = conflicts.versions;
        let header = |file: usize, id: u32| {
            let file = &versions.files[file].file;
            View::new(file, file.dna.find("ID")?, file.body(&file.blocks_of(id)[0]))
        };
        let mut wanted = Vec::new();
        for identity in staying {
            let [base, ours, theirs] =
                [BASE, OURS, THEIRS].map(|file| Some(header(file, versions.id(file, identity)?)?.text("name")));
            let side = match (ours, theirs) {
                (None, _) => Side::Theirs,
                _ if theirs.is_none() || theirs == base || theirs == ours => Side::Ours,
                _ if ours == base => Side::Theirs,
                _ => conflicts.record(identity, Clashing::Name, "both sides renamed it"),
            };
            let (content, id) = (versions.files[side.index()], versions.id(side.index(), identity).unwrap_or_default());
            let library = content.file.ids[id as usize]
                .library
                .and_then(|library| versions.identities[side.index()][library as usize]);
            // Such a library shares its name with others.
            let library = if content.file.ids[id as usize].is_archive { Some(identity) } else { library };
            let is_leftover = !content.digests[id as usize].in_use;
            wanted.push((
                is_leftover,
                side.index(),
                identity,
                library,
                [ours, theirs][side as usize].unwrap_or_default(),
            ));
        }
        // A name goes to ours before theirs, and to what is in use before what is not.
        wanted.sort_unstable();
        let all: FxHashSet<_> = wanted.iter().map(|(.., library, name)| (*library, name.to_vec())).collect();
        let dna = &versions.files[OURS].file.dna;
        let room = dna
            .find("ID")
            .and_then(|id| dna.fields(id).iter().find(|field| field.name == "name"))
            .map_or(0, |field| field.count);
        let mut taken = FxHashSet::default();
        for (is_leftover, _, identity, library, name) in wanted {
            if taken.insert((library, name.to_vec())) {
                self.names.insert(identity, name.into());
            } else if !is_leftover {
                let is_free =
                    |name: &Vec<u8>| !all.contains(&(library, name.clone())) && taken.insert((library, name.clone()));
                let free = (1..).map(|number| numbered(name, number, room)).find(is_free).unwrap_or_default();
                let text = |name: &[u8]| String::from_utf8_lossy(name.get(2..).unwrap_or_default()).into_owned();
                self.renamed.push((BlockName::new(versions.name(identity).kind, text(name)), text(&free)));
                self.names.insert(identity, free);
            }
        }
    }
}

/// As Blender numbers a name: `Chair.001` for `Chair`, and for `Chair.004` too.
fn numbered(name: &[u8], number: u32, room: usize) -> Vec<u8> {
    let (name, suffix) = (String::from_utf8_lossy(name), format!(".{number:03}"));
    let stem =
        name.rsplit_once('.').filter(|(_, digits)| digits.parse::<u32>().is_ok()).map_or(&*name, |(stem, _)| stem);
    [&stem[..stem.floor_char_boundary(room.saturating_sub(suffix.len() + 1))], &suffix].concat().into()
}
