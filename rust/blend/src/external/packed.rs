//! The files that a .blend holds inside it.

use model::{BlockName, Kind};

use crate::{Content, format::view::Heap};

impl Content {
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
