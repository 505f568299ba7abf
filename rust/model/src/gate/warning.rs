//! The early warning: each depsgraph update is held against the open ticket. The diff remains the gate.

use std::collections::BTreeSet;

use crate::{BlockName, Kind, Scope, scope::Lookup};

#[derive(Default)]
pub struct EarlyWarning {
    /// The scope of the change, while a ticket is being spent under it.
    ticket: Option<Lookup>,
    flagged: BTreeSet<BlockName>,
}

impl EarlyWarning {
    pub fn open(&mut self, scope: Scope) {
        self.ticket = Some(Lookup::new(&scope));
    }

    /// What a diff has found replaces all that was only suspected.
    pub fn settle(&mut self, edited: impl IntoIterator<Item = BlockName>) {
        (self.ticket, self.flagged) = (None, edited.into_iter().collect());
    }

    /// Says whether anything new was flagged.
    pub fn note(&mut self, updated: impl IntoIterator<Item = BlockName>) -> bool {
        // Blender reports a scene or collection whenever anything in it stirs, selection included. Under a ticket,
        // whose data a block is can only be told from the file.
        let suspect = |block: &BlockName| match &self.ticket {
            Some(scope) => block.kind == Kind::Object && !scope.has_collections && !scope.names(block),
            None => ![Kind::Scene, Kind::Collection, Kind::Other].contains(&block.kind),
        };
        let before = self.flagged.len();
        self.flagged.extend(updated.into_iter().filter(suspect).collect::<Vec<_>>());
        self.flagged.len() > before
    }

    pub fn flagged(&self) -> Vec<BlockName> {
        self.flagged.iter().cloned().collect()
    }
}
