//! What the engine knows of a project besides its journal: its scene file, its pages, its paths and its user's trust.

pub mod authorship;
pub mod merges;
pub mod overview;
pub mod pages;
pub mod paths;
pub mod scene;
pub mod templates;
pub mod trust;

use jiff::Timestamp;
use model::{Entry, Event, Hash, Result, State};
use store::{Project, open};

/// For reading. It does not wait for a call that is at work.
pub fn state_of(project: &Project) -> Result<State> {
    let mut state = open::journal(project)?.state;
    if state.scene_before_merge().is_some() {
        let event =
            Event::Merged { scene: merges::merged_scene(project, &state)?, changes: Vec::new(), absent: Vec::new() };
        let entry = Entry::new(state.seq + 1, Timestamp::now(), String::new(), event, state.heads.clone());
        state.advance(&entry, Hash::default());
    }
    Ok(state)
}
