//! Reads the fields of one struct by name, and follows pointers within one data-block.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::format::{
    container::{Block, little_endian},
    dna::Field,
    file::File,
};

pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|byte| *byte == 0).unwrap_or(bytes.len())]
}

/// A field that this Blender version lacks reads as zero or as empty.
#[derive(Clone, Copy)]
pub struct View<'a> {
    file: &'a File,
    pub structure: u32,
    pub bytes: &'a [u8],
}

impl<'a> View<'a> {
    pub fn new(file: &'a File, structure: u32, bytes: &'a [u8]) -> Option<Self> {
        let size = Some(file.dna.structure(structure).size).filter(|size| *size > 0)?;
        Some(Self { file, structure, bytes: bytes.get(..size)? })
    }

    pub fn type_name(&self) -> &'a str {
        &self.file.dna.structure(self.structure).name
    }

    fn field(&self, name: &str) -> Option<(&'a Field, &'a [u8])> {
        let field = self.file.dna.fields(self.structure).iter().find(|field| field.name == name)?;
        Some((field, &self.bytes[field.offset..][..field.size * field.count]))
    }

    /// An integer or a pointer, without sign.
    pub fn number(&self, name: &str) -> u64 {
        self.field(name).map_or(0, |(field, bytes)| little_endian(&bytes[..field.size.min(8)]))
    }

    pub fn is_pointer(&self, name: &str) -> bool {
        self.field(name).is_some_and(|(field, _)| field.stars > 0)
    }

    pub fn text(&self, name: &str) -> &'a [u8] {
        self.field(name).map_or(&[], |(_, bytes)| until_nul(bytes))
    }

    /// Where a field lies in the unpacked file.
    pub fn place(&self, name: &str) -> Option<std::ops::Range<usize>> {
        let (_, bytes) = self.field(name).filter(|(field, _)| field.stars == 0)?;
        let start = bytes.as_ptr().addr() - self.file.storage.plain.as_ptr().addr();
        Some(start..start + bytes.len())
    }

    /// Bytes that begin at a field and may run on into the next.
    pub fn bytes_from(&self, name: &str, length: usize) -> &'a [u8] {
        self.field(name).and_then(|(field, _)| self.bytes.get(field.offset..field.offset + length)).unwrap_or_default()
    }

    pub fn inner(&self, name: &str) -> Option<Self> {
        let (field, bytes) = self.field(name).filter(|(field, _)| field.stars == 0)?;
        Self::new(self.file, field.structure?, bytes)
    }
}

/// The blocks of one data-block. Addresses are unique only within it.
pub struct Heap<'a> {
    pub file: &'a File,
    pub blocks: &'a [Block],
    at: FxHashMap<u64, u32>,
}

impl<'a> Heap<'a> {
    pub fn of(file: &'a File, id: u32) -> Self {
        let blocks = file.blocks_of(id);
        let at = blocks.iter().zip(0..).skip(1).map(|(block, index)| (block.address, index)).collect();
        Self { file, blocks, at }
    }

    pub fn root(&self) -> Option<View<'a>> {
        self.file.view(&self.blocks[0])
    }

    pub fn index(&self, address: u64) -> Option<u32> {
        self.at.get(&address).copied().filter(|_| address != 0)
    }

    pub fn block(&self, address: u64) -> Option<&'a Block> {
        self.index(address).map(|index| &self.blocks[index as usize])
    }

    pub fn bytes(&self, address: u64) -> &'a [u8] {
        self.block(address).map_or(&[], |block| self.file.body(block))
    }

    pub fn view(&self, address: u64) -> Option<View<'a>> {
        self.file.view(self.block(address)?)
    }

    pub fn follow(&self, from: View, field: &str) -> Option<View<'a>> {
        self.view(from.number(field))
    }

    pub fn string(&self, from: View, field: &str) -> &'a [u8] {
        until_nul(self.bytes(from.number(field)))
    }

    /// The structs of an array.
    pub fn array(&self, address: u64) -> impl Iterator<Item = View<'a>> + use<'a> {
        let file = self.file;
        self.block(address).into_iter().flat_map(move |block| {
            let size = file.dna.structure(block.structure).size.max(1);
            file.body(block).chunks_exact(size).filter_map(move |bytes| View::new(file, block.structure, bytes))
        })
    }

    /// The structs that an array of pointers leads to.
    pub fn pointed(&self, from: View, field: &str) -> Vec<View<'a>> {
        let pointers = self.bytes(from.number(field)).chunks_exact(self.file.dna.pointer_size);
        pointers.filter_map(|pointer| self.view(little_endian(pointer))).collect()
    }

    /// The blocks of a linked list. Each opens with the pointer to the next.
    pub fn chain(&self, first: u64) -> Vec<u32> {
        let next = |index: &u32| {
            let body = self.file.body(&self.blocks[*index as usize]);
            self.index(little_endian(body.get(..self.file.dna.pointer_size)?))
        };
        let mut seen = FxHashSet::default();
        std::iter::successors(self.index(first), next).take_while(|index| seen.insert(*index)).collect()
    }

    pub fn list(&self, from: View, field: &str) -> Vec<View<'a>> {
        let first = from.inner(field).map_or(0, |list| list.number("first"));
        self.chain(first).into_iter().filter_map(|index| self.file.view(&self.blocks[index as usize])).collect()
    }
}
