//! What the engine knows of a project besides its journal: its scene file, its pages, its paths and its user's trust.

pub mod authorship;
pub mod known;
pub mod links;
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
    for file in merges::awaiting(&state) {
        let scene = merges::merged_scene(&project.on(&state, &file), &state.of(Some(&file)))?;
        let event = Event::Merged { scene, changes: Vec::new(), absent: Vec::new() };
        let mut entry = Entry::new(state.seq + 1, Timestamp::now(), String::new(), event, state.heads.clone());
        entry.file = Some(file);
        state.advance(&entry, Hash::default());
    }
    Ok(state)
}
