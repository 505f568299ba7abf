//! The files that a .blend refers to, and those that it holds.

use model::{BlockName, Kind};

use crate::{
    Content,
    format::view::{Heap, View},
};

pub struct Reference {
    /// As stored: `//` stands for the .blend's own folder.
    pub path: String,
    /// A sequence or a set of tiles, whose other files differ from this name in their numbers.
    pub is_numbered: bool,
}

fn reference(path: &[u8], is_numbered: bool) -> Option<Reference> {
    (!path.is_empty()).then(|| Reference { path: String::from_utf8_lossy(path).replace('\\', "/"), is_numbered })
}

fn is_numbered(kind: Kind, root: View) -> bool {
    const IMAGE_SEQUENCE: u64 = 2;
    const IMAGE_TILES: u64 = 6;
    const CLIP_SEQUENCE: u64 = 1;
    match kind {
        Kind::Image => [IMAGE_SEQUENCE, IMAGE_TILES].contains(&root.number("source")),
        Kind::MovieClip => root.number("source") == CLIP_SEQUENCE,
        _ => root.number("is_sequence") != 0,
    }
}

/// A strip keeps a folder, and the name of each of its files.
fn of_strips(heap: &Heap) -> Vec<Reference> {
    let strips =
        heap.blocks.iter().filter_map(|block| heap.file.view(block)).filter(|view| view.type_name() == "Strip");
    let files = strips.flat_map(|strip| heap.array(strip.number("stripdata")).map(move |file| (strip, file)));
    files.filter_map(|(strip, file)| reference(&[strip.text("dir"), file.text("name")].concat(), false)).collect()
}

impl Content {
    pub fn referenced_files(&self) -> Vec<Reference> {
        let kinds =
            [Kind::Image, Kind::Library, Kind::Sound, Kind::Font, Kind::MovieClip, Kind::CacheFile, Kind::Volume];
        let of_id = |id: u32| match self.name(id).kind {
            Kind::Scene => of_strips(&Heap::of(&self.file, id)),
            kind if kinds.contains(&kind) => {
                let root = Heap::of(&self.file, id).root().filter(|root| root.type_name() != "ID");
                let paths = |root| {
                    ["name", "filepath"].map(|field| reference(View::text(&root, field), is_numbered(kind, root)))
                };
                root.into_iter().flat_map(paths).flatten().collect()
            }
            _ => Vec::new(),
        };
        self.used().flat_map(of_id).collect()
    }

    /// The files that are packed inside it, in use or not, each with its data-block.
    pub fn packed_files(&self) -> Vec<(&BlockName, &[u8])> {
        let of_id = |id: u32| {
            let (heap, mut found) = (Heap::of(&self.file, id), Vec::new());
            for packed in heap
                .blocks
                .iter()
                .filter_map(|block| self.file.view(block))
                .filter(|view| view.type_name() == "PackedFile")
            {
                found.extend(
                    heap.bytes(packed.number("data"))
                        .get(..packed.number("size") as usize)
                        .map(|bytes| (self.name(id), bytes)),
                );
            }
            found
        };
        (0..self.digests.len() as u32)
            .filter(|id| !self.name(*id).kind.stands_alone() && self.name(*id).kind != Kind::Mesh)
            .flat_map(of_id)
            .collect()
    }
}
