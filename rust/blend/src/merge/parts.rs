//! One data-block as a tree of its parts, in which no address is left. Parts of different files can then be combined.

use std::{
    borrow::Cow,
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Identity;
use crate::{
    Error,
    content::{
        outline::Outline,
        plan::{Plans, Step, Target, What},
        walk::item_name,
    },
    format::{
        container::little_endian,
        dna::Dna,
        file::File,
        view::{Heap, until_nul},
    },
};

/// Bones within bones nest deepest, to a few hundred.
const MAX_DEPTH: usize = 2000;
/// Arrays may be shared, but not so much that a copy for each user is many times the data-block.
const MAX_COPIES: usize = 64;
/// The structs that say where an object or collection is, each with the field that names it.
pub const MEMBERS: [(&str, &str); 4] = [
    ("CollectionObject", "ob"),
    ("CollectionChild", "collection"),
    ("Base", "object"),
    ("LayerCollection", "collection"),
];

/// Stands for a part's place in its data-block, and is the same in every version of that.
pub type Key = u64;

#[derive(Clone)]
pub struct Part<'a> {
    pub key: Key,
    /// As the diff names it. None for what is no content, or lies within bulk data.
    pub path: Option<Rc<str>>,
    /// An item whose key comes from its name, and not from its position.
    pub is_named: bool,
    /// 0 for plain bytes.
    pub structure: u32,
    pub bytes: Cow<'a, [u8]>,
    /// Its pointers that are not null, by offset.
    pub links: BTreeMap<usize, Link<'a>>,
    /// The address that it is to keep.
    pub address: Option<u64>,
}

#[derive(Clone)]
pub enum Link<'a> {
    /// To nothing that was saved. In an array, a null pointer.
    Nothing,
    Block(Identity),
    /// To a part that another pointer owns.
    Again(Key),
    Own(Box<Part<'a>>),
    List(Vec<Link<'a>>),
    Array(Vec<Link<'a>>),
}

impl<'a> Link<'a> {
    pub fn part(&self) -> Option<&Part<'a>> {
        if let Self::Own(part) = self { Some(part) } else { None }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) | Self::Array(items) = self { items } else { &[] }
    }

    pub fn key(&self) -> Option<Key> {
        if let Self::Again(key) = self { Some(*key) } else { self.part().map(|part| part.key) }
    }

    pub fn block(&self) -> Option<Identity> {
        if let Self::Block(identity) = self { Some(*identity) } else { None }
    }

    pub fn each_part(&mut self, visit: &mut dyn FnMut(&mut Part<'a>)) {
        match self {
            Self::Own(part) => part.each_part(visit),
            Self::List(items) | Self::Array(items) => items.iter_mut().for_each(|item| item.each_part(visit)),
            _ => {}
        }
    }
}

impl<'a> Part<'a> {
    /// Itself, and then all that it owns.
    pub fn each_part(&mut self, visit: &mut dyn FnMut(&mut Self)) {
        visit(self);
        self.links.values_mut().for_each(|link| link.each_part(visit));
    }

    pub fn field(&self, step: &Step) -> &[u8] {
        self.bytes.get(step.offset..step.offset + step.size).unwrap_or_default()
    }

    pub fn set_field(&mut self, step: &Step, value: &[u8]) {
        if self.field(step) != value && self.field(step).len() == value.len() {
            self.bytes.to_mut()[step.offset..][..step.size].copy_from_slice(value);
        }
    }

    pub fn set_number(&mut self, step: &Step, value: u64) {
        self.set_field(step, &value.to_le_bytes()[..step.size.min(8)]);
    }

    pub fn set_link(&mut self, offset: usize, link: Option<Link<'a>>) {
        match link {
            Some(link) => self.links.insert(offset, link),
            None => self.links.remove(&offset),
        };
    }
}

/// Every field of every struct, for files that share one table of structs.
pub struct Layouts<'a> {
    pub dna: &'a Dna,
    plans: Plans,
}

impl<'a> Layouts<'a> {
    pub fn new(dna: &'a Dna) -> Self {
        Self { dna, plans: Plans::whole(dna) }
    }

    pub fn steps(&self, structure: u32) -> &[Step] {
        if structure == 0 { &[] } else { &self.plans.of(self.dna, structure).steps }
    }

    pub fn type_of(&self, part: &Part) -> &'a str {
        if part.structure == 0 { "" } else { &self.dna.structure(part.structure).name }
    }

    pub fn size(&self, structure: u32) -> usize {
        self.dna.structure(structure).size.max(1)
    }

    /// How many structs it holds.
    pub fn count(&self, part: &Part) -> usize {
        if part.structure == 0 { 0 } else { part.bytes.len() / self.size(part.structure) }
    }

    pub fn step(&self, part: &Part, name: &str) -> Option<&Step> {
        self.steps(part.structure).iter().find(|step| step.name == name)
    }

    pub fn number(&self, part: &Part, name: &str) -> u64 {
        self.step(part, name).map_or(0, |step| little_endian(part.field(step)))
    }

    pub fn set_number(&self, part: &mut Part, name: &str, value: u64) {
        self.step(part, name).inspect(|step| part.set_number(step, value));
    }

    pub fn link<'p, 'b>(&self, part: &'p Part<'b>, name: &str) -> Option<&'p Link<'b>> {
        part.links.get(&self.step(part, name)?.offset)
    }

    pub fn items<'p, 'b>(&self, part: &'p Part<'b>, name: &str) -> &'p [Link<'b>] {
        self.link(part, name).map_or(&[], Link::items)
    }

    pub fn items_mut<'p, 'b>(&self, part: &'p mut Part<'b>, name: &str) -> Option<&'p mut Vec<Link<'b>>> {
        match part.links.get_mut(&self.step(part, name)?.offset)? {
            Link::List(items) | Link::Array(items) => Some(items),
            _ => None,
        }
    }

    /// Held in the struct, or behind a pointer.
    pub fn text(&self, part: &Part, name: &str) -> String {
        let pointed = self.link(part, name).and_then(Link::part).map(|text| &*text.bytes);
        let inline = || self.step(part, name).filter(|step| step.what == What::Text).map(|step| part.field(step));
        String::from_utf8_lossy(until_nul(pointed.or_else(inline).unwrap_or_default())).into()
    }

    /// The object or collection that a part places, if it is of that sort.
    pub fn member(&self, part: &Part) -> Option<&'static str> {
        MEMBERS.iter().find(|(name, _)| *name == self.type_of(part)).map(|(_, field)| *field)
    }
}

/// A pointer, by the block that holds it and its offset there.
type Pointer = (u32, usize);

#[derive(Clone, Copy)]
struct Ownership {
    by: Pointer,
    key: Key,
    is_named: bool,
}

/// Reads the data-blocks of one file.
pub struct Reader<'a, 'r> {
    pub file: &'a File,
    pub layouts: &'r Layouts<'a>,
    pub identities: &'r [Option<Identity>],
    /// The merged file is built on this one, so its addresses can stay.
    pub keeps_addresses: bool,
}

struct Tree<'a, 'r> {
    reader: &'r Reader<'a, 'r>,
    heap: Heap<'a>,
    outline: Option<Outline<'a>>,
    owners: Vec<Option<Ownership>>,
    budget: usize,
}

impl<'a> Reader<'a, '_> {
    /// `with_paths` is for a data-block that is to be merged field by field.
    pub fn read(&self, id: u32, with_paths: bool) -> Result<Part<'a>, Error> {
        let (heap, outline) = (Heap::of(self.file, id), with_paths.then(|| Outline::of(self.file, id, false)));
        let budget = MAX_COPIES * heap.blocks.iter().map(|block| block.body.len() + 32).sum::<usize>();
        let mut tree = Tree { reader: self, owners: vec![None; heap.blocks.len()], heap, outline, budget };
        tree.find_owners();
        let root = tree.part(0, 0).ok_or(Error::Damaged("its pointers are too tangled to merge"))?;
        Ok(Part { path: with_paths.then(|| "".into()), ..root })
    }
}

impl<'a, 'r> Tree<'a, 'r> {
    fn body(&self, index: u32) -> &'a [u8] {
        self.heap.file.body(&self.heap.blocks[index as usize])
    }

    /// The pointers and lists of each struct in a block, with their offsets in it and the addresses there.
    fn pointers(&self, index: u32) -> Vec<(usize, &'r Step, u64)> {
        let (layouts, body, structure) =
            (self.reader.layouts, self.body(index), self.heap.blocks[index as usize].structure);
        let is_pointer = |step: &&Step| matches!(step.what, What::Pointer(_) | What::List);
        let (steps, size): (Vec<_>, _) =
            (layouts.steps(structure).iter().filter(is_pointer).collect(), layouts.size(structure));
        let starts = (0..if steps.is_empty() { 0 } else { body.len() / size }).map(|element| element * size);
        let places = starts.flat_map(|start| steps.iter().map(move |step| (start + step.offset, *step)));
        places.map(|(at, step)| (at, step, self.address_at(index, at))).filter(|(.., address)| *address != 0).collect()
    }

    fn address_at(&self, index: u32, offset: usize) -> u64 {
        self.body(index).get(offset..offset + self.heap.file.dna.pointer_size).map_or(0, little_endian)
    }

    fn is_array_of_pointers(&self, holder: u32, step: &Step) -> bool {
        const ARRAY: u64 = 5;
        const OF_GROUPS: u64 = 6;
        let view =
            self.heap.file.view(&self.heap.blocks[holder as usize]).filter(|view| view.type_name() == "IDProperty");
        step.what == What::Pointer(Target::Pointers)
            || (step.name == "data.pointer"
                && view.is_some_and(|view| (view.number("type"), view.number("subtype")) == (ARRAY, OF_GROUPS)))
    }

    fn addresses_in(&self, array: u32) -> impl Iterator<Item = u64> + use<'a> {
        self.body(array).chunks_exact(self.heap.file.dna.pointer_size).map(little_endian)
    }

    fn name_of(&self, index: u32) -> Option<String> {
        let view = self.heap.file.view(&self.heap.blocks[index as usize])?;
        let Some((_, field)) = MEMBERS.iter().find(|(name, _)| *name == view.type_name()) else {
            return item_name(&self.heap, view);
        };
        Some(format!("{:?}", self.block_at(view.number(field))))
    }

    fn block_at(&self, address: u64) -> Option<Identity> {
        self.reader.identities[self.heap.file.id_at(address)? as usize]
    }

    /// In the order of the walk over content, lists before pointers, and then likewise for what is no content.
    fn find_owners(&mut self) {
        self.owners[0] = Some(Ownership { by: (0, usize::MAX), key: 0, is_named: false });
        let (mut waiting, mut fresh): ([VecDeque<_>; 4], _) = (Default::default(), vec![(0, true)]);
        loop {
            for (holder, is_content) in fresh.drain(..) {
                for (offset, step, address) in self.pointers(holder) {
                    let is_content = is_content && step.is_content;
                    let rank = 2 * usize::from(!is_content) + usize::from(step.what != What::List);
                    waiting[rank]
                        .extend(self.heap.index(address).map(|target| ((holder, offset), step, target, is_content)));
                }
            }
            let Some((by, step, target, is_content)) = waiting.iter_mut().find_map(VecDeque::pop_front) else { return };
            if self.owners[target as usize].is_some() {
                continue;
            }
            let key = xxh3_64_with_seed(&by.1.to_le_bytes(), self.owners[by.0 as usize].map_or(0, |owner| owner.key));
            let items: Vec<_> = if step.what == What::List {
                self.heap.chain(self.heap.blocks[target as usize].address).into_iter().map(Some).collect()
            } else {
                self.owners[target as usize] = Some(Ownership { by, key, is_named: false });
                if !self.is_array_of_pointers(by.0, step) {
                    fresh.push((target, is_content));
                    continue;
                }
                self.addresses_in(target).map(|address| self.heap.index(address)).collect()
            };
            let mut uses = FxHashMap::default();
            for (position, item) in items.into_iter().enumerate() {
                let Some(item) = item.filter(|item| self.owners[*item as usize].is_none()) else { continue };
                let name = self.name_of(item);
                let number =
                    name.clone().map_or(position, |name| *uses.entry(name).and_modify(|uses| *uses += 1).or_insert(0));
                let key = xxh3_64_with_seed(format!("{name:?}{number}").as_bytes(), key);
                self.owners[item as usize] = Some(Ownership { by, key, is_named: name.is_some() });
                fresh.push((item, is_content));
            }
        }
    }

    fn is_owned_by(&self, index: u32, pointer: Pointer) -> bool {
        self.owners[index as usize].is_some_and(|owner| owner.by == pointer)
    }

    fn link(&mut self, pointer: Pointer, address: u64, depth: usize) -> Option<Link<'a>> {
        let Some(target) = self.heap.index(address) else {
            return Some(self.block_at(address).map_or(Link::Nothing, Link::Block));
        };
        let structure = self.heap.blocks[target as usize].structure;
        Some(match self.owners[target as usize] {
            Some(owner) if owner.by == pointer => Link::Own(self.part(target, depth)?.into()),
            // Numbers that are shared to save memory must not change together.
            _ if structure == 0 || self.heap.file.plan(structure).plain => {
                Link::Own(Part { address: None, ..self.part(target, depth)? }.into())
            }
            owner => owner.map_or(Link::Nothing, |owner| Link::Again(owner.key)),
        })
    }

    fn part(&mut self, index: u32, depth: usize) -> Option<Part<'a>> {
        let (block, owner, size) =
            (&self.heap.blocks[index as usize], self.owners[index as usize]?, self.heap.file.dna.pointer_size);
        self.budget = self.budget.checked_sub(block.body.len() + 32).filter(|_| depth < MAX_DEPTH)?;
        let mut links = BTreeMap::new();
        for (offset, step, address) in self.pointers(index) {
            let (pointer, target) = ((index, offset), self.heap.index(address));
            let link = match target {
                Some(first) if step.what == What::List && self.is_owned_by(first, pointer) => {
                    let items: Vec<_> =
                        self.heap.chain(address).into_iter().filter(|item| self.is_owned_by(*item, pointer)).collect();
                    Link::List(
                        items
                            .into_iter()
                            .map(|item| Some(Link::Own(self.part(item, depth + 1)?.into())))
                            .collect::<Option<_>>()?,
                    )
                }
                Some(array) if self.is_array_of_pointers(index, step) => {
                    self.budget = self.budget.checked_sub(self.body(array).len())?;
                    Link::Array(
                        self.addresses_in(array)
                            .map(|address| self.link(pointer, address, depth + 1))
                            .collect::<Option<_>>()?,
                    )
                }
                _ if step.what == What::List => {
                    // A stretch of another list, such as the curves of one group.
                    links.insert(
                        offset + size,
                        self.link((index, offset + size), self.address_at(index, offset + size), depth + 1)?,
                    );
                    self.link(pointer, address, depth + 1)?
                }
                _ => self.link(pointer, address, depth + 1)?,
            };
            links.insert(offset, link);
        }
        let path = self.outline.as_ref().and_then(|outline| Some(outline.path(*outline.blocks.get(&index)?).into()));
        let address = self.reader.keeps_addresses.then_some(block.address);
        Some(Part {
            key: owner.key,
            path,
            is_named: owner.is_named,
            structure: block.structure,
            bytes: self.body(index).into(),
            links,
            address,
        })
    }
}
