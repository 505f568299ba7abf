//! The structural diff: which stored values differ between two files. The gate, the wording and the merge read it.

use serde::Serialize;

use crate::{BlockName, Effect};

/// A stored value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    /// A pointer to nothing.
    Nothing,
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    /// The bits of a flag word that are content.
    Flags(u64),
    Text(String),
    Block(BlockName),
    /// A part of the data-block, such as a modifier, by the name of its struct.
    Part(String),
    /// A pointer to the part at this path.
    PartAt(String),
    /// An array too long to list, by its hash.
    Bulk(u64),
    /// The paths of a list's items, in order.
    Order(Vec<String>),
}

/// One value that differs. A side that lacks the part which holds it has none.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ValueDiff {
    /// As stored, such as `modifiers["Bevel"].value`.
    pub path: String,
    /// The struct that holds the value or, for a node's own values, the node's type.
    pub holder: String,
    /// The position of the innermost list item on the path.
    pub position: usize,
    pub before: Option<Stored>,
    pub after: Option<Stored>,
    /// It differs by no more than Blender's own arithmetic on matrices makes it.
    pub is_rounding: bool,
}

/// Where an object or collection is, or how a view layer shows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    In { holder: String, is_light_excluded: bool },
    Shown { state: &'static str, scene: String, layer: String },
}

/// One data-block that differs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BlockDiff {
    pub effect: Effect,
    /// Its name afterwards or, if it was removed, before.
    pub block: BlockName,
    pub renamed_from: Option<String>,
    pub values: Vec<ValueDiff>,
    /// Before and after, if they differ.
    pub placements: Option<[Vec<Placement>; 2]>,
    /// It came or went only because all its users did.
    pub follows_users: bool,
}

impl BlockDiff {
    pub fn block_before(&self) -> BlockName {
        BlockName::new(self.block.kind, self.renamed_from.as_ref().unwrap_or(&self.block.name))
    }

    /// The values that differ by more than rounding.
    pub fn edits(&self) -> impl Iterator<Item = &ValueDiff> {
        self.values.iter().filter(|value| !value.is_rounding)
    }

    pub fn is_edit(&self) -> bool {
        self.effect != Effect::Modified || self.placements.is_some() || self.edits().next().is_some()
    }
}
