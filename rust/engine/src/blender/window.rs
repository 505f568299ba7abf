//! The artist's window, as the engine reaches it: by requests that never wait long, and by notes that it reads when it can.
//!
//! Both sides keep their files for it among the scene file's own. `window/notes.py` in the add-on has the same names.

use std::{io::Write, path::PathBuf, time::Duration};

use link::{Arrival, BlenderKind, Client, Greeting, Request};
use model::{Code, Refusal, Result, Scope, Series};
use serde::de::DeserializeOwned;
use serde_json::json;
use store::{Project, disk};

use crate::Call;

/// The last state that window and project had in common. Each side's edits are told from it.
pub const BASE: &str = "window-base.blend";
/// From when the window saves over the scene file until that is taken in: the base of what it saved, and a note.
pub const SAVED_FROM: &str = "window-saved-from.blend";
pub const SAVED_NOTE: &str = "window-saved.json";
/// The window holds this while it saves, and the engine while it must not.
pub const SAVING: &str = "window-saving";
/// What a window that crashed had not saved, and its base.
pub const RECOVERED: [&str; 2] = ["window-recovered.blend", "window-recovered-base.blend"];
/// The last clash that the artist won: its lines with the hash of the scene that came of it, and the scene if the agent had.
pub const CLASH_NOTE: &str = "window-clash.json";
pub const CLASH_THEIRS: &str = "window-clash.blend";
const WAITING: &str = "window-waiting.jsonl";
const WORKING: &str = "window-working.json";
/// A window that has not taken a request up by then is in some long work of the artist's.
const PATIENCE: Duration = Duration::from_millis(1500);

pub struct Window<'a> {
    call: &'a Call,
    project: Project,
    pub greeting: Greeting,
    pub series: Series,
}

impl<'a> Window<'a> {
    /// None unless a window has the scene file open.
    pub fn find(call: &'a Call, project: &Project) -> Result<Option<Self>> {
        let Some(greeting) = super::greet(project, BlenderKind::Window) else { return Ok(None) };
        super::demand_build(&greeting, BlenderKind::Window)?;
        let series = greeting.version.parse().map_err(Refusal::internal)?;
        Ok(Some(Self { call, project: project.clone(), greeting, series }))
    }

    pub fn demand(call: &'a Call, project: &Project) -> Result<Self> {
        let none = || {
            Refusal::wrong_state(
                "no Blender window has the scene open",
                "ask the artist to open it, with the extension on",
            )
        };
        Self::find(call, project)?.ok_or_else(none)
    }

    pub fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let gone = || Refusal::new(Code::Busy, "the artist has closed the scene", "try again");
        let client = Client::connect(&super::address(&self.project, BlenderKind::Window)?).ok_or_else(gone)?;
        client.ask_within(request, &*self.call.progress, Some(PATIENCE))
    }

    /// None if the window is busy, or has gone.
    pub fn try_ask<T: DeserializeOwned>(&self, request: &Request) -> Result<Option<T>> {
        match self.ask(request) {
            Err(refusal) if [Code::Busy, Code::BlenderCrashed].contains(&refusal.code) => Ok(None),
            answer => answer.map(Some),
        }
    }
}

fn is_open(project: &Project) -> bool {
    project.own(BASE).exists() && super::greet(project, BlenderKind::Window).is_some()
}

/// Lets a window know that this waits for it. It fetches its deliveries itself, when the artist pauses.
pub fn announce(project: &Project, arrival: &Arrival) {
    if is_open(project) {
        let file = std::fs::File::options().create(true).append(true).open(project.own(WAITING));
        _ = file.and_then(|mut file| file.write_all(format!("{}\n", json!(arrival)).as_bytes()));
    }
}

pub fn waiting(project: &Project) -> Vec<Arrival> {
    let text = std::fs::read_to_string(project.own(WAITING)).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

pub fn clear_waiting(project: &Project) {
    _ = std::fs::remove_file(project.own(WAITING));
}

/// Shows the artist what an agent is at, for as long as this is held.
pub struct Working(PathBuf);

impl Working {
    pub fn show(project: &Project, outcome: &str, scope: &Scope) -> Option<Self> {
        let note = project.own(WORKING);
        let written =
            is_open(project).then(|| disk::write(&note, json!({"outcome": outcome, "scope": scope}).to_string()))?;
        written.ok().map(|()| Self(note))
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.0);
    }
}

/// Shows the artist that an agent is connected, for as long as the file stays open.
pub fn attend(call: &Call) -> Option<std::fs::File> {
    let project = store::open::find(&call.folder).ok().filter(|project| project.prepare_local().is_ok())?;
    let mark = std::fs::File::options().create(true).write(true).truncate(false).open(project.local("agent")).ok()?;
    mark.lock_shared().ok().map(|()| mark)
}
