//! A data-block's content as named values, for telling which of them differ.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{
    content::walk::{self, Place, Sink, Value},
    format::{file::File, view::Heap},
};

/// What lies deeper is compared whole. Naming every link of a chain would cost the square of its length.
const LONGEST_PATH: usize = 1024;

pub struct Outline<'a> {
    pub entries: Vec<Leaf<'a>>,
    /// Where each block of structs begins, unless it is part of bulk data.
    pub blocks: FxHashMap<u32, Place>,
    places: Vec<Spot<'a>>,
    taken: FxHashMap<String, usize>,
    lists_points: bool,
}

pub struct Leaf<'a> {
    /// As stored, such as `modifiers["Bevel"].value`.
    pub path: String,
    /// The type of the struct that holds the value or, for a node's own values, the node's type.
    pub holder: &'a str,
    /// The position of the innermost list item on the path.
    pub position: usize,
    pub value: Value<'a>,
}

#[derive(Clone, Default)]
struct Spot<'a> {
    path: String,
    position: usize,
    /// The type of the struct here, or else of the nearest one above.
    holder: &'a str,
    /// The entry that sums up all that lies here.
    bulk: Option<usize>,
}

/// An item of a list, by its name.
pub fn named_item(list: &str, name: &str) -> String {
    format!("{list}[\"{}\"]", name.replace('\\', "\\\\").replace('"', "\\\""))
}

pub fn joined(path: &str, name: &str) -> String {
    if path.is_empty() || name.is_empty() { [path, name].concat() } else { [path, name].join(".") }
}

impl<'a> Outline<'a> {
    /// With `lists_points`, the points of a curve or lattice are told apart however many there are.
    pub fn of(file: &'a File, id: u32, lists_points: bool) -> Self {
        let (entries, blocks, taken) = Default::default();
        let mut outline = Self { entries, blocks, places: vec![Spot::default()], taken, lists_points };
        if !file.ids[id as usize].placeholder {
            walk::walk(&Heap::of(file, id), &mut outline);
        }
        outline
    }

    pub fn path(&self, place: Place) -> &str {
        &self.places[place as usize].path
    }

    fn below(&mut self, at: Place, path: impl FnOnce(&mut Self, &str) -> String, position: Option<usize>) -> Place {
        let above = self.places[at as usize].clone();
        if above.bulk.is_some() {
            return at;
        }
        let path = path(self, &above.path);
        let is_deep = path.len() > LONGEST_PATH;
        self.places.push(Spot { path, position: position.unwrap_or(above.position), ..above });
        let place = self.places.len() as Place - 1;
        if is_deep { self.bulk(place) } else { place }
    }

    fn push(&mut self, at: Place, name: &str, value: Value<'a>) {
        let spot = &self.places[at as usize];
        self.entries.push(Leaf { path: joined(&spot.path, name), holder: spot.holder, position: spot.position, value });
    }
}

impl<'a> Sink<'a> for Outline<'a> {
    fn field(&mut self, at: Place, name: &str) -> Place {
        self.below(at, |_, path| joined(path, name), None)
    }

    fn item(&mut self, at: Place, index: usize, name: &dyn Fn() -> Option<String>) -> Place {
        let path = |outline: &mut Self, path: &str| {
            let Some(name) = name() else { return format!("{path}[{index}]") };
            // A node may have several sockets of one name.
            let uses = outline.taken.entry(format!("{path}[{name}")).and_modify(|uses| *uses += 1).or_insert(1);
            if *uses == 1 { named_item(path, &name) } else { named_item(path, &format!("{name} #{uses}")) }
        };
        self.below(at, path, Some(index))
    }

    fn block(&mut self, at: Place, index: u32) {
        if self.places[at as usize].bulk.is_none() {
            self.blocks.insert(index, at);
        }
    }

    fn lists_points(&self) -> bool {
        self.lists_points
    }

    fn bulk(&mut self, at: Place) -> Place {
        if self.places[at as usize].bulk.is_none() {
            self.places[at as usize].bulk = Some(self.entries.len());
            self.push(at, "", Value::Digest(0));
        }
        at
    }

    fn value(&mut self, at: Place, name: &str, value: Value<'a>) {
        let Some(index) = self.places[at as usize].bulk else {
            if let Value::Struct(holder) = value {
                self.places[at as usize].holder = holder;
            }
            return self.push(at, name, value);
        };
        let part = match value {
            Value::Id(_) => {
                let number = self.taken.entry(self.entries[index].path.clone()).and_modify(|n| *n += 1).or_insert(0);
                let name = format!("reference[{number}]");
                return self.push(at, &name, value);
            }
            Value::Numbers(_, bytes) | Value::Text(bytes) | Value::Bytes(bytes) => xxh3_64(bytes),
            Value::Bits(bits) | Value::Digest(bits) => bits,
            Value::Null | Value::Struct(_) | Value::Again(_) => 0,
        };
        if let Value::Digest(sum) = &mut self.entries[index].value {
            *sum = xxh3_64_with_seed(&part.to_le_bytes(), *sum);
        }
    }
}
