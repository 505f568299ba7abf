//! Tells an artist's own edits from what their window merely lacks, and merges them with the project's.

use std::path::{Path, PathBuf};

use link::{Absent, Arrival};
use model::{
    Difference, Entry, Event, Result, SceneId,
    merge::{self, Choices, Conflict, Side},
};
use serde::Deserialize;
use store::{Project, disk, journal::Wanted, threads};

use crate::{
    blender::{self, window},
    pipeline::transaction::Transaction,
    project::scene::{self, OnDisk, Saved},
};

/// The scene file is one that a window saved, and may lack edits that had not reached that window.
#[derive(Deserialize)]
pub struct SavedByWindow {
    #[serde(skip)]
    pub base: PathBuf,
    pub absent: Absent,
    is_written: bool,
}

impl SavedByWindow {
    pub fn find(project: &Project) -> Option<Self> {
        let note = serde_json::from_slice(&std::fs::read(project.own(window::SAVED_NOTE)).ok()?).ok()?;
        Some(Self { base: project.own(window::SAVED_FROM), ..note }).filter(|saved| saved.base.is_file())
    }
}

/// Unless `is_taken`, the note of a save that is still under way stays.
pub fn forget_save(project: &Project, is_taken: bool) {
    let is_over =
        |saved: SavedByWindow| saved.is_written || blender::greet(project, link::BlenderKind::Window).is_none();
    if SavedByWindow::find(project).is_some_and(|saved| is_taken || is_over(saved)) {
        _ = [window::SAVED_NOTE, window::SAVED_FROM].map(|name| std::fs::remove_file(project.own(name)));
    }
}

pub(super) fn prefer(transaction: &Transaction, files: [&Saved; 3], side: Side) -> Result<blend::Merged> {
    let refuse = |conflicts: &[Conflict]| {
        merge::refusal(
            "the window's edits cannot be joined with the project's",
            conflicts,
            "ask the artist to use File > Save Copy, and then File > Revert",
        )
    };
    scene::merge(
        transaction.call,
        Some(&transaction.project),
        files,
        &Choices { named: Vec::new(), otherwise: Some(side) },
        refuse,
    )
}

pub(super) fn from_history(transaction: &Transaction, hash: model::Hash) -> Result<Saved> {
    let path = transaction.state.accepted()?.0;
    Saved::new(store::Repository::open(&transaction.project)?.scene(path, hash)?.bytes, path)
}

/// The edits that were not made by hand, from this time on.
fn arrivals_since(transaction: &Transaction, seconds: f64) -> Result<Vec<Arrival>> {
    let mut entries = Vec::<(SceneId, Entry)>::new();
    transaction.journal.search(&transaction.project, Wanted::Scenes, 0, |entry| {
        let is_later = entry.time.as_millisecond() as f64 > seconds * 1e3;
        entries.extend(entry.event.scene().copied().map(|scene| (scene, entry)));
        is_later
    })?;
    let pairs = entries.windows(2).rev().filter(|pair| !matches!(pair[0].1.event, Event::Adopted { .. }));
    Ok(pairs.map(|pair| super::delivery::arrival(&pair[0].1, [pair[1].0, pair[0].0])).collect())
}

/// What a window holds or has saved, and what it began from.
pub struct Work {
    base: Saved,
    pub edited: Saved,
    /// The artist's own.
    pub changes: Vec<Difference>,
    /// What it had been given and has lost.
    pub absent: Vec<Arrival>,
}

pub(super) struct Joined {
    /// None if the project had nothing to add.
    pub content: Option<Saved>,
    /// What the artist won, and the scene if they had not.
    clash: Option<(Vec<Conflict>, Saved)>,
}

impl Work {
    pub fn of(transaction: &Transaction, base: &Path, edited: &Path, lost: Absent) -> Result<Self> {
        let (base, edited) = threads::both(|| Saved::read(base), || Saved::read(edited));
        let (mut base, edited) = (base?, edited?);
        let absent = lost.since.map_or(Ok(lost.arrivals), |time| arrivals_since(transaction, time))?;
        // Edits that follow one another are taken out in one go.
        for run in absent.chunk_by(|earlier, later| earlier.scenes[1] == later.scenes[0]).rev() {
            let (before, after) = (
                from_history(transaction, run[0].scenes[0])?,
                from_history(transaction, run[run.len() - 1].scenes[1])?,
            );
            base = Saved { content: prefer(transaction, [&after, &base, &before], Side::Theirs)?.content };
        }
        let changes = scene::compare(transaction.call, Some(&transaction.project), &base, &edited)?;
        Ok(Self { base, edited, changes, absent })
    }

    pub fn demand_none(&self, place: &dyn std::fmt::Display) -> Result<()> {
        if self.changes.is_empty() { Ok(()) } else { Err(super::outside_change(place, &self.changes)) }
    }

    /// Where both changed one property, the artist wins.
    pub(super) fn joined(&self, transaction: &Transaction, on_disk: &OnDisk) -> Result<Joined> {
        let is_behind = self.base.content.fingerprint() != on_disk.accepted.fingerprint;
        let accepted = is_behind.then(|| on_disk.read_as_accepted(&transaction.project)).transpose()?;
        let Some(accepted) = accepted.filter(|accepted| !blend::diff(&self.base.content, &accepted.content).is_empty())
        else {
            return Ok(Joined { content: None, clash: None });
        };
        let files = [&self.base, &self.edited, &accepted];
        let blend::Merged { content, settled, .. } = prefer(transaction, files, Side::Ours)?;
        let theirs = (!settled.is_empty()).then(|| prefer(transaction, files, Side::Theirs).ok()).flatten();
        Ok(Joined {
            content: Some(Saved { content }),
            clash: theirs.map(|theirs| (settled, Saved { content: theirs.content })),
        })
    }
}

impl Joined {
    /// Call once it is committed. The panel then offers the agent's side.
    pub fn note_clash(&self, transaction: &Transaction) {
        if let Some((conflicts, theirs)) = &self.clash {
            let note =
                serde_json::json!({"conflicts": conflicts, "mine": transaction.state.scene.map(|scene| scene.sha256)});
            _ = disk::write(&transaction.project.own(window::CLASH_THEIRS), theirs.bytes())
                .and_then(|()| disk::write(&transaction.project.own(window::CLASH_NOTE), note.to_string()));
        }
    }
}
