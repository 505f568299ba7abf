//! The one walk over a data-block's content. It feeds the hash and the outline alike, so that they cannot disagree.
//!
//! Addresses never reach the sink. A pointer becomes the data-block that it names, the content that it leads to, or
//! the place where that content was first met. Lists go before other pointers, so that place is the owner's.

use std::collections::VecDeque;

use crate::{
    content::{
        attributes::{self, Values},
        plan::{Number, Step, Target, What},
    },
    format::{
        container::little_endian,
        view::{Heap, View, until_nul},
    },
};

/// Longer arrays are bulk data: compared whole, and not described element by element.
const LONGEST_LISTED: usize = 16;
/// Blocks may be shared, but not so much that the walk is many times longer than the data-block.
const MAX_REPEATS: usize = 64;
const MAX_PROPERTY_DEPTH: usize = 64;

/// A place within the data-block, as numbered by the sink. The data-block itself is 0.
pub type Place = u32;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Null,
    Numbers(Number, &'a [u8]),
    Bits(u64),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Id(u32),
    /// A struct of this type begins here.
    Struct(&'a str),
    /// The same struct as at an earlier place.
    Again(Place),
    /// Stands for bulk data in an outline.
    Digest(u64),
}

pub trait Sink<'a> {
    fn field(&mut self, at: Place, name: &str) -> Place;
    fn item(&mut self, at: Place, index: usize, name: &dyn Fn() -> Option<String>) -> Place;
    fn lists_points(&self) -> bool {
        false
    }
    /// The block with this number in the data-block begins here.
    fn block(&mut self, _: Place, _index: u32) {}
    /// A place whose parts are not told apart.
    fn bulk(&mut self, at: Place) -> Place;
    fn value(&mut self, at: Place, name: &str, value: Value<'a>);
}

enum Job {
    List(u64),
    Pointer(u64, Target),
}

struct Walk<'a, 'w, S> {
    heap: &'w Heap<'a>,
    sink: &'w mut S,
    met: Vec<Option<Place>>,
    lists: VecDeque<(Place, Job)>,
    pointers: VecDeque<(Place, Job)>,
    budget: usize,
}

/// False if the data-block's pointers are too tangled to be real.
pub fn walk<'a>(heap: &Heap<'a>, sink: &mut impl Sink<'a>) -> bool {
    let size: usize = heap.blocks.iter().map(|block| block.body.len() + 32).sum();
    let (lists, pointers) = Default::default();
    let mut walk = Walk { heap, sink, met: vec![None; heap.blocks.len()], lists, pointers, budget: size * MAX_REPEATS };
    if let Some(root) = heap.root() {
        walk.structure(0, root);
    }
    while let Some((at, job)) = walk.lists.pop_front().or_else(|| walk.pointers.pop_front()) {
        match job {
            _ if walk.budget == 0 => return false,
            Job::List(first) => walk.list(at, first),
            Job::Pointer(address, target) => walk.pointed(at, address, target),
        }
    }
    walk.budget > 0
}

impl<'a, S: Sink<'a>> Walk<'a, '_, S> {
    fn spend(&mut self, bytes: usize) -> bool {
        self.budget = self.budget.saturating_sub(bytes);
        self.budget > 0
    }

    fn structure(&mut self, at: Place, view: View<'a>) {
        // What a node's `custom1` and the like mean depends on its type.
        let node_type = (view.type_name() == "bNode").then(|| str::from_utf8(view.text("idname")).ok()).flatten();
        self.sink.value(at, "", Value::Struct(node_type.unwrap_or(view.type_name())));
        if view.type_name() == "IDProperty" {
            return self.property(at, view);
        }
        for step in self.heap.file.plan(view.structure).steps.iter().filter(|step| step.applies(view.bytes)) {
            self.step(at, step, view);
        }
    }

    fn step(&mut self, at: Place, step: &Step, owner: View<'a>) {
        let bytes = &owner.bytes[step.offset..step.offset + step.size];
        match step.what {
            What::Numbers(number) => self.sink.value(at, &step.name, Value::Numbers(number, bytes)),
            What::Bits(mask) => self.sink.value(at, &step.name, Value::Bits(little_endian(bytes) & mask)),
            What::Text => self.sink.value(at, &step.name, Value::Text(until_nul(bytes))),
            What::Pointer(target) => self.pointer(at, &step.name, little_endian(bytes), target),
            What::List => {
                let first = little_endian(&bytes[..self.heap.file.dna.pointer_size]);
                if first != 0 {
                    self.lists.push_back((self.sink.field(at, &step.name), Job::List(first)));
                }
            }
            What::Attributes(structure) => {
                if let Some(store) = View::new(self.heap.file, structure, bytes) {
                    self.attributes(at, store, element_count(owner, &step.name));
                }
            }
        }
    }

    fn pointer(&mut self, at: Place, name: &str, address: u64, target: Target) {
        if address == 0 {
            self.sink.value(at, name, Value::Null);
        } else if self.heap.block(address).is_some() && !self.heap.view(address).is_some_and(|v| self.is_vacant(v, 0)) {
            self.pointers.push_back((self.sink.field(at, name), Job::Pointer(address, target)));
        } else {
            // What was not saved is run-time data, and Blender clears such pointers on reading.
            let file = self.heap.file;
            let id = file.id_at(address).filter(|id| !file.ids[*id as usize].interface);
            self.sink.value(at, name, id.map_or(Value::Null, Value::Id));
        }
    }

    fn pointed(&mut self, at: Place, address: u64, target: Target) {
        let Some(index) = self.heap.index(address) else { return };
        let (file, block) = (self.heap.file, &self.heap.blocks[index as usize]);
        let (bytes, size) = (file.body(block), file.dna.structure(block.structure).size);
        if let Some(earlier) = self.met[index as usize] {
            return self.sink.value(at, "", Value::Again(earlier));
        }
        if !self.spend(bytes.len()) {
            return;
        }
        match target {
            Target::Pointers => {
                for (slot, pointer) in bytes.chunks_exact(file.dna.pointer_size).enumerate() {
                    let (heap, address) = (self.heap, little_endian(pointer));
                    let item = self.sink.item(at, slot, &|| item_name(heap, heap.view(address)?));
                    self.pointer(item, "", address, Target::Data);
                }
            }
            // Text may be padded to four bytes. Anything longer behind its end means that it is no text.
            Target::Text if bytes.len() - until_nul(bytes).len() <= 4 => {
                self.sink.value(at, "", Value::Text(until_nul(bytes)))
            }
            Target::Numbers(number) if block.structure == 0 => self.sink.value(at, "", Value::Numbers(number, bytes)),
            _ if block.structure == 0 || (bytes.len() > size && file.plan(block.structure).plain) => {
                self.sink.value(at, "", Value::Bytes(bytes));
            }
            _ => {
                // Arrays of numbers may be shared or not as memory allows; only structs that link have an identity.
                if !file.plan(block.structure).plain {
                    self.met[index as usize] = Some(at);
                }
                self.sink.block(at, index);
                self.structures(at, address, bytes.len() / size.max(1));
            }
        }
    }

    fn structures(&mut self, at: Place, address: u64, count: usize) {
        let is_points =
            || self.heap.view(address).is_some_and(|view| ["BezTriple", "BPoint"].contains(&view.type_name()));
        let is_listed = count <= LONGEST_LISTED || (self.sink.lists_points() && is_points());
        let at = if is_listed { at } else { self.sink.bulk(at) };
        for (index, view) in self.heap.array(address).enumerate() {
            let item = if count > 1 { self.sink.item(at, index, &|| None) } else { at };
            self.structure(item, view);
        }
    }

    fn list(&mut self, at: Place, first: u64) {
        let heap = self.heap;
        let view = |index: u32| heap.file.view(&heap.blocks[index as usize]).map(|view| (index, view));
        let mut items: Vec<_> = heap.chain(first).into_iter().filter_map(view).collect();
        self.spend(items.len() * 32);
        items.retain(|(_, view)| !self.is_vacant(*view, 0));
        // These lists are in an order that follows clicks and memory, not content.
        if items
            .first()
            .is_some_and(|(_, view)| ["IDProperty", "bNode", "bNodeLink", "FCurve"].contains(&view.type_name()))
        {
            items.sort_by_cached_key(|(_, view)| item_name(heap, *view));
        }
        let is_bake = items.first().is_some_and(|(_, view)| view.type_name() == "PTCacheMem");
        let at = if is_bake { self.sink.bulk(at) } else { at };
        for (position, (index, view)) in items.into_iter().enumerate() {
            let item = self.sink.item(at, position, &|| item_name(heap, view));
            match self.met[index as usize] {
                Some(earlier) => self.sink.value(item, "", Value::Again(earlier)),
                None => {
                    self.met[index as usize] = Some(item);
                    self.sink.block(item, index);
                    self.structure(item, view);
                }
            }
        }
    }

    fn attributes(&mut self, at: Place, store: View<'a>, count: Option<u64>) {
        let all = self.sink.field(at, "attributes");
        for (index, attribute) in attributes::read(self.heap, store, count).into_iter().enumerate() {
            let item = self.sink.item(all, index, &|| Some(attribute.name.clone()));
            let item = self.sink.bulk(item);
            self.sink.value(
                item,
                "",
                Value::Bits(xxhash_rust::xxh3::xxh3_64(attribute.name.as_bytes()) ^ attribute.form),
            );
            match attribute.values {
                Values::Bytes(bytes) if self.spend(bytes.len()) => self.sink.value(item, "", Value::Bytes(bytes)),
                Values::Bytes(_) => return,
                Values::Structs(address) => self.pointer(item, "", address, Target::Data),
            }
        }
    }

    /// Merely reading an add-on's settings makes empty groups for them, which are no content.
    fn is_vacant(&mut self, view: View<'a>, depth: usize) -> bool {
        const GROUP: u64 = 6;
        const COLLECTION: u64 = 9;
        const MADE_BY_ADDON: u64 = 1 << 4;
        if view.type_name() != "IDProperty" || depth > MAX_PROPERTY_DEPTH || !self.spend(1) {
            return false;
        }
        let unnamed = matches!(view.text("name"), b"" | b"user_properties" | b"system_properties");
        match (view.number("type"), view.inner("data")) {
            (GROUP, Some(data)) if unnamed || view.number("flag") & MADE_BY_ADDON != 0 => {
                let members = self.heap.list(data, "group");
                self.spend(members.len()) && members.into_iter().all(|member| self.is_vacant(member, depth + 1))
            }
            (COLLECTION, _) => view.number("len") == 0,
            _ => false,
        }
    }

    /// A custom property is a tagged union, of which only the tagged part holds anything.
    fn property(&mut self, at: Place, view: View<'a>) {
        let Some(data) = view.inner("data") else { return };
        let number = |tag| match tag {
            2 => Number::Float,
            8 => Number::Double,
            10 => Number::Signed(1),
            _ => Number::Signed(4),
        };
        let (tag, length, pointer) = (view.number("type"), view.number("len") as usize, data.number("pointer"));
        self.sink.value(at, "name", Value::Text(view.text("name")));
        self.sink.value(at, "type", Value::Bits(tag | (view.number("flag") & 1) << 8));
        self.pointer(at, "ui_data", view.number("ui_data"), Target::Data);
        let stored = self.heap.bytes(pointer);
        let first = |size: usize| &stored[..stored.len().min(length.saturating_mul(size))];
        match (tag, number(view.number("subtype"))) {
            _ if !self.spend(stored.len()) => {}
            (0, _) => self.sink.value(at, "value", Value::Text(first(1).strip_suffix(&[0]).unwrap_or(first(1)))),
            (5, _) if view.number("subtype") == 6 => self.pointer(at, "value", pointer, Target::Pointers),
            (5, number) => self.sink.value(at, "value", Value::Numbers(number, first(number.size()))),
            (6, _) => self.lists.push_back((at, Job::List(data.inner("group").map_or(0, |list| list.number("first"))))),
            (7 | 9, _) => self.pointer(at, "value", pointer, Target::Data),
            (tag, _) => {
                let number = number(tag);
                self.sink.value(at, "value", Value::Numbers(number, data.bytes_from("val", number.size())));
            }
        }
    }
}

/// How many elements the layers of a mesh's `CustomData` have.
fn element_count(owner: View, store: &str) -> Option<u64> {
    let counts = [("vdata", "totvert"), ("edata", "totedge"), ("pdata", "totpoly"), ("ldata", "totloop")];
    counts.iter().find(|(name, _)| *name == store).map(|(_, count)| owner.number(count))
}

/// What people call an item of a list.
pub fn item_name(heap: &Heap, view: View) -> Option<String> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let name = match view.type_name() {
        "bNodeLink" => {
            let name = |field| text(heap.follow(view, field).map_or(&[], |end| end.text("name")));
            format!("{}.{} -> {}.{}", name("fromnode"), name("fromsock"), name("tonode"), name("tosock"))
        }
        "FCurve" => format!("{}[{}]", text(heap.string(view, "rna_path")), view.number("array_index")),
        "Sequence" => text(view.text("name").get(2..)?),
        "ActionChannelBag" | "ActionChannelbag" => format!("slot {}", view.number("slot_handle")),
        "bNodeTreeInterfaceSocket" => text(heap.string(view, "identifier")),
        "BoneCollectionMember" => text(heap.follow(view, "bone")?.text("name")),
        _ => {
            let named = view.inner("modifier").or(view.inner("base")).unwrap_or(view);
            text(if named.is_pointer("name") { heap.string(named, "name") } else { named.text("name") })
        }
    };
    Some(name).filter(|name| !name.is_empty())
}
