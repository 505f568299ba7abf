//! What a change declares that it will touch.

use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::{BlockName, Kind, ProjectPath, Refusal, Result, wording};

pub const MAX_SCENES: usize = 32;

/// Names may hold `*` (any run of characters) and `?` (any one).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Scope {
    /// Objects, each with the data that only it uses.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(extend("terminal" = "list alias:object"))]
    pub objects: BTreeSet<String>,
    /// Collections, with all that is in them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(extend("terminal" = "list alias:collection"))]
    pub collections: BTreeSet<String>,
    /// Shared data, such as `material:Wood`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(extend("terminal" = "list"))]
    pub data: BTreeSet<BlockName>,
    /// Scenes: their settings, world and strips, not their objects.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(extend("terminal" = "list alias:scene"))]
    pub scenes: BTreeSet<String>,
    /// Files and folders of the project.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(extend("terminal" = "list alias:path"))]
    pub paths: BTreeSet<ProjectPath>,
}

fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

pub fn matches(pattern: &str, name: &str) -> bool {
    pattern == name || (is_pattern(pattern) && WildMatch::new(pattern).matches(name))
}

impl Scope {
    pub fn add(&mut self, block: BlockName) {
        match block.kind {
            Kind::Object => self.objects.insert(block.name),
            Kind::Collection => self.collections.insert(block.name),
            Kind::Scene => self.scenes.insert(block.name),
            _ => self.data.insert(block),
        };
    }

    pub fn merge(&mut self, more: &Self) {
        self.objects.extend(more.objects.iter().cloned());
        self.collections.extend(more.collections.iter().cloned());
        self.scenes.extend(more.scenes.iter().cloned());
        self.paths.extend(more.paths.iter().cloned());
        more.data.iter().cloned().for_each(|block| self.add(block));
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn covers_path(&self, path: &ProjectPath) -> bool {
        self.paths.contains(path)
            || self
                .paths
                .iter()
                .any(|declared| path.is_within(declared.as_str()) || matches(declared.as_str(), path.as_str()))
    }

    pub fn within_limits(&self) -> Result<()> {
        match self.scenes.len() {
            ..=MAX_SCENES => Ok(()),
            scenes => Err(Refusal::invalid(
                format!("a change may declare {MAX_SCENES} scenes, and this one would have {scenes}"),
                "split the work into several changes",
            )),
        }
    }

    /// "objects Desk, Lamp; scenes Scene".
    pub fn spoken(&self) -> String {
        let parts = [
            ("objects", wording::list(&self.objects)),
            ("collections", wording::list(&self.collections)),
            ("data", wording::list(&self.data)),
            ("scenes", wording::list(&self.scenes)),
            ("paths", wording::list(&self.paths)),
        ];
        let filled = parts.iter().filter(|(_, names)| !names.is_empty());
        filled.map(|(kind, names)| format!("{kind} {names}")).collect::<Vec<_>>().join("; ")
    }
}

/// Tells whether a scope names a data-block, in a time that does not grow with its plain names.
#[derive(Clone, Default)]
pub struct Lookup {
    plain: HashSet<BlockName>,
    patterns: Vec<(Kind, WildMatch)>,
    pub has_collections: bool,
}

impl Lookup {
    pub fn new(scope: &Scope) -> Self {
        let named =
            [(Kind::Object, &scope.objects), (Kind::Collection, &scope.collections), (Kind::Scene, &scope.scenes)];
        let blocks =
            named.into_iter().flat_map(|(kind, names)| names.iter().map(move |name| BlockName::new(kind, name)));
        let plain: HashSet<_> = blocks.chain(scope.data.iter().cloned()).collect();
        let patterns =
            plain.iter().filter(|block| is_pattern(&block.name)).map(|block| (block.kind, WildMatch::new(&block.name)));
        Self { patterns: patterns.collect(), plain, has_collections: !scope.collections.is_empty() }
    }

    /// Its name is taken as it is, never as a pattern.
    pub fn add(&mut self, block: BlockName) {
        self.has_collections |= block.kind == Kind::Collection;
        self.plain.insert(block);
    }

    pub fn names(&self, block: &BlockName) -> bool {
        self.plain.contains(block)
            || self.patterns.iter().any(|(kind, pattern)| *kind == block.kind && pattern.matches(&block.name))
    }
}

impl FromIterator<BlockName> for Scope {
    fn from_iter<T: IntoIterator<Item = BlockName>>(blocks: T) -> Self {
        let mut scope = Self::default();
        blocks.into_iter().for_each(|block| scope.add(block));
        scope
    }
}
