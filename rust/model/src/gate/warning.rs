//! The early warning: each depsgraph update in a window is held against the open ticket. The diff remains the gate.

use std::collections::BTreeSet;

use crate::{BlockName, Kind, Scope, scope::Lookup};

#[derive(Default)]
pub struct EarlyWarning {
    /// What an agent is working on.
    ticket: Lookup,
    touched: BTreeSet<BlockName>,
}

impl EarlyWarning {
    pub fn watch(&mut self, scope: &Scope) {
        self.ticket = Lookup::new(scope);
        self.touched.retain(|block| self.ticket.names(block));
    }

    /// Says whether the artist has newly touched something that the agent is working on.
    pub fn note(&mut self, updated: impl IntoIterator<Item = BlockName>) -> bool {
        // Blender reports a scene or collection whenever anything in it stirs, selection included.
        let is_agents =
            |block: &BlockName| ![Kind::Scene, Kind::Collection].contains(&block.kind) && self.ticket.names(block);
        let before = self.touched.len();
        self.touched.extend(updated.into_iter().filter(is_agents));
        self.touched.len() > before
    }

    pub fn touched(&self) -> impl Iterator<Item = &BlockName> {
        self.touched.iter()
    }
}
