//! Builds the merged file: ours as it lies, with each data-block that theirs changed replaced or merged.

use model::{Kind, merge::Side};
use rustc_hash::FxHashMap;

use super::{
    Identity,
    changes::Changes,
    conflicts::{Clashing, Conflicts},
    fates::Fates,
    parts::{Layouts, Link, Part, Reader},
    structs::{
        Merger, Three,
        geometry::{set_slots, slots},
    },
    versions::{BASE, OURS, THEIRS, Versions},
    writing::{Addresses, Piece, Writer, assemble},
};
use crate::{Error, format::view::View};

pub struct Builder<'a, 'b> {
    pub versions: &'a Versions<'a>,
    pub layouts: &'a Layouts<'a>,
    pub fates: &'b Fates,
    pub forced: &'b FxHashMap<Identity, Side>,
    pub conflicts: &'b mut Conflicts<'a>,
}

impl<'a> Builder<'a, '_> {
    fn read(&self, file: usize, identity: Identity, with_paths: bool) -> Result<Option<Part<'a>>, Error> {
        let (content, identities) = (self.versions.files[file], &self.versions.identities[file]);
        let reader = Reader { file: &content.file, layouts: self.layouts, identities, keeps_addresses: file == OURS };
        self.versions.id(file, identity).map(|id| reader.read(id, with_paths)).transpose()
    }

    fn root(&self, file: usize, identity: Identity) -> Option<View<'a>> {
        let content = self.versions.files[file];
        content.file.view(&content.file.blocks_of(self.versions.id(file, identity)?)[0])
    }

    fn is_changed(&self, side: Side, identity: Identity) -> bool {
        self.versions.values(side, identity).next().is_some()
            || self.versions.members(BASE, identity) != self.versions.members(side.index(), identity)
    }

    /// None for a data-block that stays as ours has it.
    fn content(&mut self, identity: Identity) -> Result<Option<Part<'a>>, Error> {
        let (versions, kind) = (self.versions, self.versions.name(identity).kind);
        let is_holder = [Kind::Scene, Kind::Collection].contains(&kind);
        let is_new = versions.id(BASE, identity).is_none();
        let whole = match (self.forced.get(&identity), versions.id(OURS, identity), versions.id(THEIRS, identity)) {
            (Some(side), ..) => Some(*side),
            (_, None, _) => Some(Side::Theirs),
            (.., None) => Some(Side::Ours),
            (_, Some(id), _) if versions.files[OURS].file.ids[id as usize].placeholder => Some(Side::Ours),
            _ if is_holder && (!self.fates.restored.is_empty() || self.is_changed(Side::Theirs, identity)) => None,
            _ if is_new => (kind != Kind::Action).then_some(Side::Ours),
            _ if !self.is_changed(Side::Theirs, identity) => Some(Side::Ours),
            _ => (!self.is_changed(Side::Ours, identity)).then_some(Side::Theirs),
        };
        match whole {
            Some(Side::Ours) if !is_holder || self.conflicts.found.is_empty() => Ok(None),
            Some(side) => self.read(side.index(), identity, false),
            None => self.merged(identity),
        }
    }

    fn merged(&mut self, identity: Identity) -> Result<Option<Part<'a>>, Error> {
        let [base, ours, theirs] = [BASE, OURS, THEIRS].map(|file| self.read(file, identity, true));
        let (base, Some((ours, theirs))) = (base?, ours?.zip(theirs?)) else { return Ok(None) };
        let parts = Three { base: base.as_ref(), ours: &ours, theirs: &theirs };
        let (versions, layouts) = (self.versions, self.layouts);
        if parts.all().any(|part| (part.structure, layouts.count(part)) != (ours.structure, 1)) {
            return Err(Error::Damaged("one data-block is of different structs"));
        }
        let changes = Side::BOTH.map(|side| {
            if base.is_some() { Changes::of(versions.values(side, identity)) } else { Changes::everything() }
        });
        let on_clash =
            &mut |paths: &[String]| self.conflicts.record(identity, Clashing::Values(paths), "both sides changed it");
        let between = Changes::of(&versions.values_between(identity));
        let mut merger =
            Merger { layouts, changes, between, on_clash, restored: &self.fates.restored, kept: Default::default() };
        Ok(Some(merger.structure(parts)))
    }

    /// Drops the members that are gone, or that have gone elsewhere.
    fn prune(&self, holder: Identity, root: &mut Part) {
        let stays = |item: &Link| {
            let Some((part, field)) = item.part().and_then(|part| Some((part, self.layouts.member(part)?))) else {
                return true;
            };
            let is_placed =
                |member| self.fates.names.contains_key(&member) && !self.fates.displaced.contains(&(holder, member));
            self.layouts
                .link(part, field)
                .and_then(Link::block)
                .is_none_or(|member| is_placed(member) || self.layouts.type_of(part) == "Base")
        };
        root.each_part(&mut |part| {
            for link in part.links.values_mut() {
                if let Link::List(items) = link {
                    items.retain(stays);
                }
            }
        });
    }

    /// An object has as many material slots as its data, which the other side may have given more.
    fn fit_slots(&self, rebuilt: &mut FxHashMap<Identity, Part<'a>>) -> Result<(), Error> {
        let (versions, layouts) = (self.versions, self.layouts);
        let count = |identity: Identity, rebuilt: &FxHashMap<Identity, Part>| match rebuilt.get(&identity) {
            Some(part) => Some(layouts.number(part, "totcol")),
            None => self.root(OURS, identity).map(|root| root.number("totcol")),
        };
        let edited = versions.all().filter(|data| {
            Side::BOTH.iter().any(|side| versions.values(*side, *data).any(|value| value.path == "totcol"))
        });
        for data in edited.filter(|data| versions.name(*data).kind != Kind::Object) {
            let users = [OURS, THEIRS].into_iter().flat_map(|file| versions.users(file, data));
            for object in
                users.filter(|user| versions.name(*user).kind == Kind::Object && self.fates.names.contains_key(user))
            {
                let Some(wanted) = count(data, rebuilt).filter(|wanted| Some(*wanted) != count(object, rebuilt)) else {
                    continue;
                };
                let Some(mut part) =
                    rebuilt.remove(&object).map_or_else(|| self.read(OURS, object, false), |part| Ok(Some(part)))?
                else {
                    continue;
                };
                if layouts.link(&part, "data").and_then(Link::block) == Some(data) {
                    let mut all = slots(layouts, &part);
                    all.resize(wanted.min(u16::MAX.into()) as usize, (None, 0));
                    set_slots(layouts, &mut part, &all);
                }
                rebuilt.insert(object, part);
            }
        }
        Ok(())
    }

    fn rebuilt(&mut self, staying: &[Identity]) -> Result<FxHashMap<Identity, Part<'a>>, Error> {
        let mut rebuilt = FxHashMap::default();
        for identity in staying {
            let (name, ours) = (&self.fates.names[identity], &self.versions.files[OURS].file);
            let is_renamed = |id: u32| {
                !ours
                    .body(&ours.blocks_of(id)[0])
                    .windows(name.len() + 1)
                    .take(64)
                    .any(|stored| stored.strip_suffix(&[0]) == Some(name))
            };
            let part = match self.content(*identity)? {
                None if self.versions.id(OURS, *identity).is_some_and(is_renamed) => {
                    self.read(OURS, *identity, false)?
                }
                part => part,
            };
            let Some(mut part) = part else { continue };
            if let Some(step) = self.layouts.step(&part, "id.name").or(self.layouts.step(&part, "name")) {
                part.set_field(
                    step,
                    &name.iter().copied().chain(std::iter::repeat(0)).take(step.size).collect::<Vec<_>>(),
                );
            }
            self.prune(*identity, &mut part);
            rebuilt.insert(*identity, part);
        }
        self.fit_slots(&mut rebuilt).map(|()| rebuilt)
    }

    /// Gives the file, and the address of each identity in it, or 0.
    pub fn build(mut self) -> Result<(Vec<u8>, Vec<u64>), Error> {
        let (versions, file) = (self.versions, &self.versions.files[OURS].file);
        // In the order of our file, so that the kinds keep theirs.
        let mut staying: Vec<_> = self.fates.names.keys().copied().collect();
        staying.sort_unstable_by_key(|identity| (versions.id(OURS, *identity).unwrap_or(u32::MAX), *identity));
        let mut rebuilt = self.rebuilt(&staying)?;
        let (mut addresses, mut blocks) = (Addresses::beside(file), vec![0; versions.ids.len()]);
        for identity in &staying {
            blocks[*identity as usize] =
                versions.id(OURS, *identity).map_or_else(|| addresses.fresh(), |id| file.blocks_of(id)[0].address);
        }
        let mut writer = Writer { file, layouts: self.layouts, blocks: &blocks, addresses: &mut addresses };
        let piece = |identity: Identity| {
            let (side, id) = [OURS, THEIRS].into_iter().find_map(|side| Some((side, versions.id(side, identity)?)))?;
            let source = &versions.files[side].file;
            let library =
                source.ids[id as usize].library.and_then(|library| versions.identities[side][library as usize]);
            let library = if versions.name(identity).kind == Kind::Library { Some(identity) } else { library };
            let written = rebuilt
                .remove(&identity)
                .map(|root| writer.write(root, source.blocks_of(id)[0].code, blocks[identity as usize]));
            let has_library = library.is_none_or(|library| blocks[library as usize] != 0);
            has_library.then(|| Piece {
                identity,
                blocks: written.map_or(Ok(id), Err),
                library,
                name: self.fates.names[&identity].clone(),
            })
        };
        let pieces = staying.iter().copied().filter_map(piece).collect();
        Ok((assemble(file, pieces), blocks))
    }
}
