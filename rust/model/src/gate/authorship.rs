//! Which data-blocks are the agents' own: made by an edit, and touched by no person since. Python may change those unasked.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{BlockName, Difference, Effect, Entry, Event, Kind};

/// The scene of a project that Blendgate started empty.
const FIRST_SCENE: &str = "Scene";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Authorship(BTreeSet<BlockName>);

impl Authorship {
    /// From the entries that put a scene in place, oldest first. Those that a revert undid do not count.
    pub fn of(entries: &[Entry]) -> Self {
        let (mut standing, mut below) = (Vec::new(), u64::MAX);
        for entry in entries.iter().rev() {
            match entry.event {
                _ if entry.seq > below => {}
                Event::Reverted { restored, .. } => below = restored,
                _ => standing.push(entry),
            }
        }
        let mut authorship = Self::default();
        standing.into_iter().rev().for_each(|entry| authorship.take(&entry.event));
        authorship
    }

    /// Takes in any event but a revert.
    pub fn take(&mut self, event: &Event) {
        match event {
            Event::Created { empty: true, .. } => _ = self.0.insert(BlockName::new(Kind::Scene, FIRST_SCENE)),
            Event::Applied { changes, .. } => {
                let mut leaves =
                    |change: &Difference| change.change != Effect::Modified && self.0.remove(&change.block_before());
                let was_own: Vec<_> =
                    changes.iter().map(|change| change.change == Effect::Added || leaves(change)).collect();
                let staying = changes
                    .iter()
                    .zip(was_own)
                    .filter(|(change, was_own)| *was_own && change.change != Effect::Removed);
                self.0.extend(staying.map(|(change, _)| change.block()));
            }
            // What comes back may have been a person's.
            Event::Undone { changes, .. } => {
                changes
                    .iter()
                    .filter(|change| change.change != Effect::Modified)
                    .for_each(|change| _ = self.0.remove(&change.block_before()));
            }
            Event::Moved { .. } | Event::Relinked { .. } => {}
            // Whose work a merge brought is not known here, so it counts as a person's.
            event if event.scene().is_some() => {
                let touched = event.changes().iter().flat_map(|change| [change.block_before(), change.block()]);
                touched.for_each(|block| _ = self.0.remove(&block));
            }
            _ => {}
        }
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        self.0.iter().filter(|block| block.kind == kind).map(|block| block.name.clone()).collect()
    }

    pub fn is_agents(&self, block: &BlockName) -> bool {
        self.0.contains(block)
    }
}
