//! What a .blend takes from other files: data-blocks of libraries, and textures, sounds and caches.

mod packed;
mod part;
mod references;
mod relinking;

use std::collections::BTreeMap;

use model::{BlockName, Kind, Series};
use serde::{Deserialize, Serialize};

pub use self::{references::Reference, relinking::Relinking};
use crate::{
    Content, Error, Storage,
    format::{file::File, view::View},
};

/// Blender links such a data-block only because a view layer lists it, and drops it without a word once it is gone.
const WEAK_LINK: u64 = 1 << 11;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Links {
    pub series: Series,
    /// The data-blocks that it links, by the stored path of their library.
    pub libraries: BTreeMap<String, Vec<BlockName>>,
    /// The other files that it needs.
    pub files: Vec<Reference>,
}

/// A linked data-block: the stored path of its library, its name there, and its header.
fn linked(file: &File, id: u32) -> Option<(String, BlockName, View<'_>)> {
    let own = Some(&file.ids[id as usize]).filter(|own| own.placeholder && !own.interface)?;
    let header = View::new(file, file.dna.find("ID")?, file.body(&file.blocks_of(id)[0]))?;
    let library = references::of(file, own.library?).into_iter().find(Reference::is_needed)?;
    let name = String::from_utf8_lossy(header.text("name").get(2..)?);
    Some((library.path, BlockName::new(own.name.kind, name), header))
}

fn links(file: &File, ids: impl Iterator<Item = u32>) -> Links {
    let mut links = Links { series: file.series, libraries: BTreeMap::new(), files: Vec::new() };
    for id in ids {
        if let Some((library, block, header)) = linked(file, id) {
            links
                .libraries
                .entry(library)
                .or_default()
                .extend((header.number("flag") & WEAK_LINK == 0).then_some(block));
        } else if file.ids[id as usize].name.kind != Kind::Library {
            links.files.extend(references::of(file, id).into_iter().filter(Reference::is_needed));
        }
    }
    links
}

/// A file that is read only as far as its names and references.
pub struct Skeleton(File);

impl Skeleton {
    pub fn read(file: std::fs::File) -> std::io::Result<Result<Self, Error>> {
        Ok(Storage::read(crate::format::skeleton::read(file)?).and_then(File::read).map(Self))
    }

    pub fn links(&self) -> Links {
        links(&self.0, 0..self.0.ids.len() as u32)
    }

    /// What another file can link from it.
    pub fn own_blocks(&self) -> impl Iterator<Item = &BlockName> {
        self.0.ids.iter().filter(|id| !id.placeholder).map(|id| &id.name)
    }

    /// Where a field lies within a struct, in the memory of the Blender that saved the file.
    pub fn offset(&self, structure: &str, field: &str) -> Option<usize> {
        Some(self.0.dna.fields(self.0.dna.find(structure)?).iter().find(|own| own.name == field)?.offset)
    }
}

impl Content {
    /// Whether a library, or a data-block of one, is in the file only because others refer to it.
    pub fn is_mere_link(&self, block: &BlockName) -> bool {
        let is_unplaced = |id: usize| self.file.ids[id].placeholder && self.digests[id].relations.is_empty();
        self.by_name.get(block).is_some_and(|id| block.kind == Kind::Library || is_unplaced(*id as usize))
    }

    pub fn links(&self) -> Links {
        links(&self.file, self.used())
    }
}

impl Links {
    /// Every file that it needs, libraries too.
    pub fn references(&self) -> impl Iterator<Item = Reference> {
        self.libraries.keys().map(|path| Reference::to(path)).chain(self.files.iter().cloned())
    }
}
