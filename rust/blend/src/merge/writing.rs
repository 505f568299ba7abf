//! Trees of parts as blocks again, and the blocks as a file.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Identity,
    parts::{Key, Layouts, Link, Part},
};
use crate::{
    content::plan::What,
    format::{container::Block, file::File},
};

/// Hands out addresses that the file which is built on has nowhere.
pub struct Addresses {
    taken: FxHashSet<u64>,
    last: u64,
}

impl Addresses {
    pub fn beside(file: &File) -> Self {
        // No allocator returns an odd address. Blender 5 numbers its blocks freely, so those are passed over.
        Self {
            taken: file.blocks.iter().map(|block| block.address).filter(|address| address % 2 == 1).collect(),
            last: 0x7000_0001,
        }
    }

    pub fn fresh(&mut self) -> u64 {
        loop {
            self.last += 16;
            if !self.taken.contains(&self.last) {
                return self.last;
            }
        }
    }
}

/// Writes one data-block.
pub struct Writer<'w> {
    pub file: &'w File,
    pub layouts: &'w Layouts<'w>,
    /// The address of each data-block in the merged file, or 0.
    pub blocks: &'w [u64],
    pub addresses: &'w mut Addresses,
}

struct Output {
    parts: FxHashMap<Key, u64>,
    /// For a pointer to what was never saved. Blender looks only at whether some of those are null.
    nowhere: u64,
    bytes: Vec<u8>,
}

impl Writer<'_> {
    pub fn write(&mut self, mut root: Part, code: [u8; 4], address: u64) -> Vec<u8> {
        let mut output = Output { parts: FxHashMap::default(), nowhere: self.addresses.fresh(), bytes: Vec::new() };
        let mut used = FxHashSet::default();
        root.address = Some(address);
        root.each_part(&mut |part| {
            let address =
                part.address.filter(|address| used.insert(*address)).unwrap_or_else(|| self.addresses.fresh());
            output.parts.entry(part.key).or_insert(address);
            part.address = Some(address);
        });
        self.part(&root, code, None, &mut output);
        output.bytes
    }

    fn put(&self, bytes: &mut [u8], offset: usize, address: u64) {
        let size = self.file.dna.pointer_size;
        bytes
            .get_mut(offset..offset + size)
            .into_iter()
            .for_each(|place| place.copy_from_slice(&address.to_le_bytes()[..size]));
    }

    fn address_of(&self, link: &Link, output: &Output) -> u64 {
        match link {
            Link::Block(identity) => self.blocks[*identity as usize],
            Link::Again(key) => output.parts.get(key).copied().unwrap_or(0),
            Link::Own(part) => part.address.unwrap_or(0),
            _ => 0,
        }
    }

    /// `neighbours` are the next and the previous item, for a part of a list.
    fn part(&mut self, part: &Part, code: [u8; 4], neighbours: Option<[u64; 2]>, output: &mut Output) {
        let (size, count) = (self.file.dna.pointer_size, self.layouts.count(part));
        output.bytes.extend(self.file.header.block_header(
            &code,
            part.structure,
            part.address.unwrap_or(0),
            count.max(1) as u64,
            part.bytes.len(),
        ));
        let start = output.bytes.len();
        output.bytes.extend_from_slice(&part.bytes);
        let end = output.bytes.len();
        let pointers =
            self.layouts.steps(part.structure).iter().filter(|step| matches!(step.what, What::Pointer(_) | What::List));
        for step in pointers {
            (0..count).for_each(|element| {
                output.bytes[start + element * self.layouts.size(part.structure) + step.offset..][..step.size].fill(0)
            });
        }
        for (offset, link) in &part.links {
            let address = match link {
                Link::Nothing => output.nowhere,
                Link::List(items) => {
                    let all: Vec<_> = items.iter().map(|item| self.address_of(item, output)).collect();
                    let at = |position: usize| all.get(position).copied().unwrap_or(0);
                    for (position, item) in
                        items.iter().enumerate().filter_map(|(position, item)| Some((position, item.part()?)))
                    {
                        self.part(item, *b"DATA", Some([at(position + 1), at(position.wrapping_sub(1))]), output);
                    }
                    self.put(&mut output.bytes[start..end], offset + size, at(all.len().wrapping_sub(1)));
                    at(0)
                }
                Link::Array(items) => self.array(items, output),
                link => {
                    link.part().inspect(|owned| self.part(owned, *b"DATA", None, output));
                    self.address_of(link, output)
                }
            };
            self.put(&mut output.bytes[start..end], *offset, address);
        }
        for (place, address) in neighbours.into_iter().flatten().enumerate() {
            self.put(&mut output.bytes[start..end], place * size, address);
        }
    }

    fn array(&mut self, items: &[Link], output: &mut Output) -> u64 {
        if items.is_empty() {
            return 0;
        }
        let (address, size) = (self.addresses.fresh(), self.file.dna.pointer_size);
        let body: Vec<_> =
            items.iter().flat_map(|item| self.address_of(item, output).to_le_bytes().into_iter().take(size)).collect();
        output.bytes.extend(self.file.header.block_header(b"DATA", 0, address, 1, body.len()).into_iter().chain(body));
        items.iter().filter_map(Link::part).for_each(|item| self.part(item, *b"DATA", None, output));
        address
    }
}

/// A data-block of the merged file.
pub struct Piece {
    pub identity: Identity,
    /// Its number in the file that is built on, if it stays as it is there. Otherwise its blocks.
    pub blocks: Result<u32, Vec<u8>>,
    /// The library that it is, or is linked from.
    pub library: Option<Identity>,
    /// As stored, with the two letters of its kind.
    pub name: Vec<u8>,
}

/// Local data-blocks come first, and then each library with what is linked from it.
pub fn assemble(file: &File, mut pieces: Vec<Piece>) -> Vec<u8> {
    let plain = &file.storage.plain;
    let stretch = |blocks: &[Block]| {
        let ends = blocks.first().zip(blocks.last());
        ends.map_or(&[][..], |(first, last)| &plain[first.body.start - file.header.block_header_size()..last.body.end])
    };
    let mut kinds = FxHashMap::default();
    pieces.sort_by_cached_key(|piece| {
        let next = kinds.len();
        let kind = *kinds.entry(piece.name.get(..2).map(<[u8]>::to_vec)).or_insert(next);
        (piece.library, piece.library != Some(piece.identity), kind, piece.name.to_ascii_lowercase())
    });
    let (first, last) =
        (file.ids.first().map_or(0, |id| id.blocks.start), file.ids.last().map_or(0, |id| id.blocks.end));
    let bodies =
        pieces.iter().map(|piece| piece.blocks.as_ref().map_or_else(Vec::as_slice, |id| stretch(file.blocks_of(*id))));
    let (opening, end) =
        ([&plain[..file.header.length], stretch(&file.blocks[..first])], file.header.block_header(b"ENDB", 0, 0, 0, 0));
    joined(opening.into_iter().chain(bodies).chain([stretch(&file.blocks[last..]), &end]).collect())
}

/// On all cores, since touching new memory takes longer than copying.
fn joined(stretches: Vec<&[u8]>) -> Vec<u8> {
    let mut bytes = vec![0; stretches.iter().map(|stretch| stretch.len()).sum()];
    let mut rest = bytes.as_mut_slice();
    let places: Vec<_> = stretches.iter().filter_map(|stretch| rest.split_off_mut(..stretch.len())).collect();
    places.into_par_iter().zip(stretches).for_each(|(place, stretch)| place.copy_from_slice(stretch));
    bytes
}
