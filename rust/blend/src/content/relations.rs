//! Where objects and collections sit, and how view layers show them.
//!
//! Blender stores this in the collection or scene. It is read as belonging to the member, so that adding or hiding an
//! object is a change of that object alone.

use model::Kind;

use crate::format::view::{Heap, View};

const HIDDEN_BASE: u64 = 1 << 8;
const LAYER_FLAGS: [(u64, &str); 4] =
    [(1 << 4, "excluded"), (1 << 5, "holdout"), (1 << 6, "indirect only"), (1 << 7, "hidden")];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// A member, with its light-linking state.
    Member(u64),
    /// A state in the named view layer.
    Shown(&'static str, String),
}

/// The members of a collection or scene, each with its relation to it.
pub fn of(heap: &Heap, kind: Kind) -> Vec<(u32, Relation)> {
    let mut found = Vec::new();
    let Some(root) = heap.root() else { return found };
    let mut add =
        |from: View, field, relation| found.extend(heap.file.id_at(from.number(field)).map(|id| (id, relation)));
    let collection = match kind {
        Kind::Collection => Some(root),
        Kind::Scene => heap.follow(root, "master_collection"),
        _ => None,
    };
    for (list, field) in [("gobject", "ob"), ("children", "collection")] {
        for link in collection.iter().flat_map(|collection| heap.list(*collection, list)) {
            let lighting = link.inner("light_linking").map_or(0, |linking| linking.number("link_state"));
            add(link, field, Relation::Member(lighting));
        }
    }
    let mut budget = heap.blocks.len();
    for layer in if kind == Kind::Scene { heap.list(root, "view_layers") } else { Vec::new() } {
        let shown = |state| Relation::Shown(state, String::from_utf8_lossy(layer.text("name")).into_owned());
        for base in heap.list(layer, "object_bases").into_iter().filter(|base| base.number("flag") & HIDDEN_BASE != 0) {
            add(base, "object", shown("hidden"));
        }
        let mut open = heap.list(layer, "layer_collections");
        while let Some(entry) = open.pop().filter(|_| budget > 0) {
            budget -= 1;
            for (_, state) in LAYER_FLAGS.iter().filter(|(bit, _)| entry.number("flag") & bit != 0) {
                add(entry, "collection", shown(state));
            }
            open.extend(heap.list(entry, "layer_collections"));
        }
    }
    found
}

impl Relation {
    pub fn hash(&self) -> u128 {
        match self {
            Self::Member(lighting) => u128::from(*lighting),
            Self::Shown(state, layer) => xxhash_rust::xxh3::xxh3_128([state, layer.as_str()].join("\0").as_bytes()),
        }
    }
}
