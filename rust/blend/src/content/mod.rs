//! What a file holds, with all that is not content left out: a hash for each data-block, and how they hang together.

pub(crate) mod animation;
mod attributes;
mod masks;
pub(crate) mod outline;
pub(crate) mod plan;
pub(crate) mod relations;
pub(crate) mod walk;

use std::sync::{Arc, OnceLock};

use model::{BlockName, Hash, Kind, Series, gate::Usage};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use self::{
    animation::{Derived, Masked},
    outline::Outline,
    relations::Relation,
    walk::{Place, Sink, Value},
};
use crate::{
    Error, Storage,
    format::{container::little_endian, file::File, view::Heap},
};

pub struct Content {
    pub(crate) file: File,
    pub(crate) digests: Vec<Digest>,
    /// The data-blocks in use. Blender drops the others, one link of a chain with each save.
    pub(crate) by_name: FxHashMap<BlockName, u32>,
    users: OnceLock<Vec<Vec<u32>>>,
}

#[derive(Default)]
pub(crate) struct Digest {
    /// Of all but its name and references, so that a rename changes no hash.
    pub hash: u128,
    pub references: Vec<u32>,
    /// The collections and scenes that it is in.
    pub relations: Vec<(u32, Relation)>,
    pub members: Vec<(u32, Relation)>,
    pub in_use: bool,
}

#[derive(Default)]
struct Hasher {
    stream: Vec<u8>,
    references: Vec<u32>,
    places: Place,
}

impl Hasher {
    fn bytes(&mut self, bytes: &[u8]) {
        if bytes.len() > 256 {
            self.stream.extend(xxh3_128(bytes).to_le_bytes());
        } else {
            self.stream.extend_from_slice(bytes);
        }
    }
}

impl Sink<'_> for Hasher {
    fn field(&mut self, at: Place, name: &str) -> Place {
        self.stream.extend_from_slice(name.as_bytes());
        self.item(at, 0, &|| None)
    }

    fn item(&mut self, at: Place, _: usize, _: &dyn Fn() -> Option<String>) -> Place {
        self.stream.extend(at.to_le_bytes());
        self.places += 1;
        self.places
    }

    fn bulk(&mut self, at: Place) -> Place {
        at
    }

    fn value(&mut self, _: Place, _: &str, value: Value) {
        match value {
            Value::Null => self.stream.push(0),
            Value::Numbers(_, bytes) => self.bytes(bytes),
            Value::Text(bytes) | Value::Bytes(bytes) => {
                self.stream.extend((bytes.len() as u32).to_le_bytes());
                self.bytes(bytes);
            }
            Value::Struct(name) => self.bytes(name.as_bytes()),
            Value::Bits(number) | Value::Digest(number) => self.stream.extend(number.to_le_bytes()),
            Value::Again(place) => self.stream.extend(place.to_le_bytes()),
            Value::Id(id) => {
                self.stream.push(1);
                self.references.push(id);
            }
        }
    }
}

fn digest(file: &File, index: u32, hasher: &mut Hasher) -> Result<Digest, Error> {
    let id = &file.ids[index as usize];
    hasher.stream.clear();
    hasher.places = 0;
    let mut members = Vec::new();
    if !id.interface && !id.placeholder {
        let heap = Heap::of(file, index);
        if !walk::walk(&heap, hasher) {
            return Err(Error::Damaged("its pointers run in circles"));
        }
        members = relations::of(&heap, id.name.kind);
        // Derived values are known by their names, which only the slower outline has.
        let derived = Derived::of(&heap);
        if !derived.is_empty() {
            hasher.stream.clear();
            hasher.references.clear();
            for entry in &Outline::of(file, index, derived.reaches_points()).entries {
                hasher.bytes(entry.path.as_bytes());
                match derived.mask(entry) {
                    Masked::Whole(value) => hasher.value(0, "", value),
                    Masked::Part(bytes) => hasher.bytes(&bytes),
                }
            }
        }
    }
    let mut references = std::mem::take(&mut hasher.references);
    references.extend(id.library);
    Ok(Digest { hash: xxh3_128(&hasher.stream), references, members, ..Digest::default() })
}

impl Content {
    /// Takes the file as stored: plain, gzip or zstd.
    pub fn read(stored: impl Into<Arc<Vec<u8>>>) -> Result<Self, Error> {
        Self::of(Storage::read(stored)?)
    }

    pub fn of(storage: Storage) -> Result<Self, Error> {
        let file = File::read(storage)?;
        let ids = (0..file.ids.len() as u32).into_par_iter();
        let digests =
            ids.map_init(Hasher::default, |hasher, id| digest(&file, id, hasher)).collect::<Result<_, _>>()?;
        if file.plans.are_too_large() {
            return Err(Error::Damaged("its table of structs (SDNA) is out of all proportion"));
        }
        let mut content = Self { file, digests, by_name: FxHashMap::default(), users: OnceLock::new() };
        content.mark_used();
        Ok(content)
    }

    fn mark_used(&mut self) {
        let kept = |id: &crate::format::file::Id| id.fake_user || [Kind::Scene, Kind::Text].contains(&id.name.kind);
        let mut open: Vec<_> =
            self.file.ids.iter().zip(0..).filter(|(id, _)| kept(id)).map(|(_, index)| index).collect();
        open.extend(self.held_by_interface());
        while let Some(index) = open.pop() {
            let (id, digest) = (&self.file.ids[index as usize], &mut self.digests[index as usize]);
            if id.interface || std::mem::replace(&mut digest.in_use, true) {
                continue;
            }
            self.by_name.insert(id.name.clone(), index);
            open.extend(&digest.references);
            for (member, relation) in std::mem::take(&mut digest.members) {
                self.digests[member as usize].relations.push((index, relation));
                open.push(member);
            }
        }
    }

    /// An image, clip or mask stays in the file for as long as an editor shows it, or a tool paints on it.
    fn held_by_interface(&self) -> Vec<u32> {
        let file = &self.file;
        let holds = |id: &u32| file.ids[*id as usize].interface || self.name(*id).kind == Kind::Scene;
        let holders = (0..file.ids.len() as u32).filter(holds).flat_map(|id| file.blocks_of(id)).filter(|block| {
            ["SpaceImage", "SpaceClip", "ToolSettings"].contains(&file.dna.structure(block.structure).name.as_str())
        });
        let words = holders.flat_map(|block| file.body(block).chunks_exact(file.dna.pointer_size));
        words.filter_map(|word| file.id_at(little_endian(word))).collect()
    }

    pub fn storage(&self) -> &Storage {
        &self.file.storage
    }

    pub fn blocks(&self) -> Vec<BlockName> {
        self.used().map(|id| self.name(id).clone()).collect()
    }

    pub fn has(&self, block: &BlockName) -> bool {
        self.by_name.contains_key(block)
    }

    pub fn is_override(&self, block: &BlockName) -> bool {
        self.by_name.get(block).is_some_and(|id| self.file.ids[*id as usize].is_override)
    }

    pub fn series(&self) -> Series {
        self.file.series
    }

    /// Opening a file of an earlier version changes it, and an alpha or a patch release may count as one.
    pub fn version(&self) -> (Series, u64) {
        (self.file.series, self.file.subversion())
    }

    pub(crate) fn name(&self, id: u32) -> &BlockName {
        &self.file.ids[id as usize].name
    }

    pub(crate) fn used(&self) -> impl Iterator<Item = u32> {
        (0..self.digests.len() as u32).filter(|id| self.digests[*id as usize].in_use)
    }

    pub fn names(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.used().map(|id| self.name(id)).filter(move |block| block.kind == kind).map(|block| block.name.as_str())
    }

    /// The scene that the file opens on.
    pub fn current_scene(&self) -> Option<&str> {
        self.file.current_scene().map(|id| self.name(id).name.as_str()).or_else(|| self.names(Kind::Scene).next())
    }

    /// The scene that the file opens on, and each scene's frame. They are no content, though an edit may be about them.
    pub fn opens_on(&self) -> (Option<&str>, Vec<u64>) {
        let scenes = self.used().filter(|id| self.name(*id).kind == Kind::Scene);
        let frames = scenes.filter_map(|id| Some(Heap::of(&self.file, id).root()?.inner("r")?.number("cfra")));
        (self.current_scene(), frames.collect())
    }

    /// The scenes that have a camera or strips.
    pub fn scenes_with_a_picture(&self) -> Vec<&str> {
        let shows = |id: &u32| {
            let heap = Heap::of(&self.file, *id);
            let has_strips =
                |scene| heap.follow(scene, "ed").is_some_and(|editor| !heap.list(editor, "seqbase").is_empty());
            heap.root().is_some_and(|scene| self.file.id_at(scene.number("camera")).is_some() || has_strips(scene))
        };
        self.used()
            .filter(|id| self.name(*id).kind == Kind::Scene)
            .filter(shows)
            .map(|id| self.name(id).name.as_str())
            .collect()
    }

    /// Identifies the content. Saving again, and any state of the interface or its tools, leave it as it is.
    pub fn fingerprint(&self) -> Hash {
        self.fingerprint_of(|_| true)
    }

    pub(crate) fn fingerprint_of(&self, counts: impl Fn(u32) -> bool) -> Hash {
        let names: Vec<_> = self.file.ids.iter().map(|id| xxh3_128(id.name.to_string().as_bytes())).collect();
        let sum = |id: u32| {
            let digest = &self.digests[id as usize];
            let relation = |(to, how): &(u32, Relation)| names[*to as usize] ^ how.hash();
            let mut relations: Vec<_> =
                digest.relations.iter().filter(|(holder, _)| counts(*holder)).map(relation).collect();
            relations.sort_unstable();
            let references = digest.references.iter().map(|to| names[*to as usize]);
            let parts = [names[id as usize], digest.hash].into_iter().chain(references).chain(relations);
            xxh3_128(&parts.flat_map(u128::to_le_bytes).collect::<Vec<_>>()).to_le_bytes()
        };
        let mut sums: Vec<_> = self.used().filter(|id| counts(*id)).map(sum).collect();
        sums.sort_unstable();
        Hash::of(sums.as_flattened())
    }

    pub(crate) fn users_of(&self, id: u32) -> &[u32] {
        let users = self.users.get_or_init(|| {
            let mut users = vec![Vec::new(); self.digests.len()];
            for user in self.used() {
                for used in self.digests[user as usize].references.iter().filter(|used| **used != user) {
                    if users[*used as usize].last() != Some(&user) {
                        users[*used as usize].push(user);
                    }
                }
            }
            users
        });
        &users[id as usize]
    }
}

impl Usage for Content {
    fn users(&self, block: &BlockName) -> Vec<BlockName> {
        let users = self.by_name.get(block).into_iter().flat_map(|id| self.users_of(*id));
        users.map(|user| self.name(*user).clone()).collect()
    }

    fn holders(&self, block: &BlockName) -> Vec<BlockName> {
        let relations = self.by_name.get(block).into_iter().flat_map(|id| &self.digests[*id as usize].relations);
        relations
            .map(|(holder, _)| self.name(*holder))
            .filter(|holder| holder.kind == Kind::Collection)
            .cloned()
            .collect()
    }
}
