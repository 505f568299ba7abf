//! Edits that no ticket made, in the scene file or in the artist's window: finding them, and taking them in.

use std::path::{Path, PathBuf};

use link::{Request, Source, Station, message::Snapshot};
use model::{Code, Difference, Event, Refusal, Result};

use crate::{
    Call,
    blender::{self, Blender},
    edit::Receipt,
    git::Repository,
    project::Project,
    scene::{self, OnDisk, Saved},
    transaction::Transaction,
};

pub const NEXT: &str = "`blendgate adopt` keeps that work; `blendgate discard` needs the user, and drops it";

fn outside_change(place: &dyn std::fmt::Display, changes: &[Difference]) -> Refusal {
    let refusal = Refusal::new(Code::OutsideChange, format!("{place} has edits that no batch made"), NEXT);
    refusal.notes(model::diff::lines(changes)).with("changes", changes)
}

impl Blender<'_> {
    /// Refuses if the artist's window, as saved to `snapshot`, holds edits that the scene file does not.
    pub(crate) fn demand_unedited(&self, on_disk: &OnDisk, snapshot: &Path) -> Result<()> {
        // What another series does to a file on opening it cannot be told from edits.
        blender::demand_series(self.series, on_disk.id.blender)?;
        let shown = Saved::read(snapshot)?;
        let changes = if shown.content.fingerprint() == on_disk.id.fingerprint {
            Vec::new()
        } else {
            blend::diff(&on_disk.read()?.content, &shown.content)
        };
        if changes.is_empty() {
            return Ok(());
        }
        // Its own early warning misses some edits, and the panel must offer to adopt those too.
        let blocks = changes.iter().filter(|found| !found.text.is_empty()).map(Difference::block).collect();
        _ = self.ask::<()>(&Request::Flag { blocks });
        Err(outside_change(&"the open Blender window", &changes))
    }
}

impl OnDisk {
    /// Refuses, with the diff, if the file holds anything but the accepted scene.
    pub fn demand_accepted(&self, call: &Call, project: &Project) -> Result<()> {
        if self.looks_accepted() {
            return Ok(());
        }
        let (now, accepted) = crate::threads::both(|| self.read(), || self.read_accepted(&Repository::open(project)?));
        match scene::compare(call, Some(project), accepted?, now?) {
            Ok(changes) if changes.is_empty() && self.id.blender == self.accepted.blender => Ok(()),
            Err(refusal) if self.id.blender == self.accepted.blender => Err(refusal),
            found => {
                let refusal = outside_change(&self.path, &found.unwrap_or_default());
                Err(if self.id.blender == self.accepted.blender {
                    refusal
                } else {
                    refusal.note(format!("it was saved by Blender {}", self.id.blender))
                })
            }
        }
    }
}

impl<'a> Transaction<'a> {
    /// While the artist has paused the agent, only their own panel changes the scene.
    pub(crate) fn demand_unpaused(&self) -> Result<()> {
        match blender::greet(&self.project.root, Station::Window) {
            Some(window) if window.paused && self.call.author != "panel" => {
                Err(Refusal::new(Code::Busy, "the artist has paused the agent", "wait until they resume it"))
            }
            _ => Ok(()),
        }
    }

    /// The artist's window with a copy of what it holds, if a window has the scene.
    pub(crate) fn window_copy(&mut self, source: &Source) -> Result<Option<(Blender<'a>, PathBuf)>> {
        if blender::greet(&self.project.root, Station::Window).is_none() {
            return Ok(None);
        }
        let (window, copy) = (Blender::writer(self.call, &self.project.root, None)?, self.scratch("blend"));
        let taken: Snapshot = window.ask(&Request::Snapshot { source: source.clone(), to: copy.clone() })?;
        Ok((taken.saved && window.station == Station::Window).then_some((window, copy)))
    }

    /// The scene file, once neither it nor the artist's window holds an outside change.
    pub(crate) fn unedited_scene(&mut self) -> Result<OnDisk> {
        let on_disk = OnDisk::of(&self.project, &self.state)?;
        on_disk.demand_accepted(self.call, &self.project)?;
        self.window_copy(&on_disk.source)?.map(|(window, copy)| window.demand_unedited(&on_disk, &copy)).transpose()?;
        Ok(on_disk)
    }

    /// Like `unedited_scene`, and commits a file that was only saved again, so that its hash is on record.
    pub(crate) fn settled_scene(&mut self) -> Result<OnDisk> {
        let on_disk = self.unedited_scene()?;
        if on_disk.id.sha256 == on_disk.accepted.sha256 {
            return Ok(on_disk);
        }
        self.take_in(&on_disk, None, Some("saved again with no edit".into()))?;
        OnDisk::of(&self.project, &self.state)
    }

    /// Has the writing Blender take up the scene file that was just put in place.
    pub(crate) fn refresh_writer(&mut self) {
        match blender::greet(&self.project.root, Station::Window) {
            Some(_) => self.reload(),
            None => self.refresh_background(),
        }
    }

    /// It loads the file while the caller thinks, and not when the next edit is waiting.
    pub(crate) fn refresh_background(&mut self) {
        let is_idle =
            blender::greet(&self.project.root, Station::Background).is_some_and(|writer| writer.busy.is_none());
        if is_idle && blender::greet(&self.project.root, Station::Window).is_none() {
            self.reload();
        }
    }

    fn reload(&self) {
        _ = OnDisk::of(&self.project, &self.state).and_then(|on_disk| {
            Blender::writer(self.call, &self.project.root, Some(on_disk.id.blender))?
                .ask::<()>(&Request::Reload { source: on_disk.source })
        });
    }

    pub(crate) fn take_in(
        &mut self,
        on_disk: &OnDisk,
        staged: Option<PathBuf>,
        note: Option<String>,
    ) -> Result<(Receipt, String)> {
        let read = || staged.as_ref().map_or_else(|| on_disk.read(), |copy| Saved::read(copy));
        let (edited, accepted) = crate::threads::both(read, || on_disk.read_accepted(self.repository()?));
        let (edited, accepted) = (edited?, accepted?);
        crate::files::assets::demand_distributable(&edited.content, &self.state.withheld)?;
        let (found, previous) =
            (Some(on_disk.source.version.clone()), Some((on_disk.accepted.sha256, accepted.bytes.as_slice())));
        let mut scene = self.replace_scene(&on_disk.path, &edited, staged, found, previous)?;
        let same_series = scene.blender == on_disk.accepted.blender;
        let changes = match scene::compare(self.call, Some(&self.project), accepted, edited) {
            // No Blender here can read it, and still the work must be kept.
            Err(refusal) if [Code::NoBlender, Code::BlenderMismatch].contains(&refusal.code) => Vec::new(),
            compared => compared?,
        };
        if changes.is_empty() && same_series {
            scene.fingerprint = on_disk.accepted.fingerprint;
        }
        let receipt = Receipt::of(self.record(Event::Adopted { scene, changes, note })?, None);
        let (commit, version) = self.commit_scene()?;
        Ok((Receipt { commit: Some(commit), ..receipt }, version))
    }
}
