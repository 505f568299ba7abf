//! Edits that no ticket made, in the scene file or in the artist's window: finding them, and taking them in.

use std::path::PathBuf;

use link::{BlenderKind, Request, Source, message::Snapshot};
use model::{
    Advice, Code, Difference, Effect, Event, Refusal, Result, advice, diff,
    merge::{
        Clash, Conflict, {self},
    },
    step,
};
use store::{Project, Repository, threads};

use crate::{
    Call, blender,
    blender::Blender,
    pipeline::{receipt::Receipt, scene::scene_file, transaction::Transaction},
    project::{
        scene,
        scene::{OnDisk, Saved},
    },
};

pub fn adopt_or_discard() -> Advice {
    advice![step("adopt"), " keeps that work; ", step("discard"), " needs the user, and drops it"]
}

/// The scene as an edit finds it.
pub struct Current<'a> {
    pub on_disk: OnDisk,
    /// The artist's window, if one has the scene. It stands still for as long as this is held.
    pub window: Option<Window<'a>>,
}

pub struct Window<'a> {
    pub blender: Blender<'a>,
    /// What it holds, saved.
    pub copy: PathBuf,
}

fn outside_change(place: &dyn std::fmt::Display, changes: &[Difference]) -> Refusal {
    let refusal =
        Refusal::new(Code::OutsideChange, format!("{place} has edits that no batch made"), adopt_or_discard());
    refusal.notes(diff::lines(changes)).with("changes", changes)
}

impl<'a> Window<'a> {
    pub fn find(transaction: &mut Transaction<'a>, source: &Source) -> Result<Option<Self>> {
        if blender::greet(&transaction.project, BlenderKind::Window).is_none() {
            return Ok(None);
        }
        let (blender, copy) =
            (Blender::writer(transaction.call, &transaction.project, None)?, transaction.scratch_for_blender("blend"));
        let taken: Snapshot = blender.ask(&Request::Snapshot { source: source.clone(), to: copy.clone() })?;
        Ok((taken.saved && blender.kind == BlenderKind::Window).then_some(Self { blender, copy }))
    }

    /// Refuses if it holds edits that the scene file does not.
    pub fn demand_unedited(&self, on_disk: &OnDisk) -> Result<()> {
        // What another series does to a file on opening it cannot be told from edits.
        blender::demand_series(self.blender.series, on_disk.id.blender)?;
        let shown = Saved::read(&self.copy)?;
        if shown.content.fingerprint() == on_disk.id.fingerprint {
            return Ok(());
        }
        let changes = blend::diff(&on_disk.read()?.content, &shown.content);
        if changes.is_empty() {
            return Ok(());
        }
        // Its own early warning misses some edits, and the panel must offer to adopt those too.
        let blocks = changes.iter().filter(|found| !found.text.is_empty()).map(Difference::block).collect();
        _ = self.blender.ask::<()>(&Request::Flag { blocks });
        Err(outside_change(&"the open Blender window", &changes))
    }
}

/// Refuses, with the diff, if the file holds anything but the accepted scene.
pub fn demand_accepted(call: &Call, project: &Project, on_disk: &OnDisk) -> Result<()> {
    if on_disk.looks_accepted() {
        return Ok(());
    }
    let (now, accepted) = threads::both(|| on_disk.read(), || on_disk.read_accepted(&Repository::open(project)?));
    let is_same_series = on_disk.id.blender == on_disk.accepted.blender;
    match scene::compare(call, Some(project), accepted?, now?) {
        Ok(changes) if is_same_series && changes.is_empty() => Ok(()),
        compared if is_same_series => Err(outside_change(&on_disk.path, &compared?)),
        compared => Err(outside_change(&on_disk.path, &compared.unwrap_or_default())
            .note(format!("it was saved by Blender {}", on_disk.id.blender))),
    }
}

/// While the artist has paused the agent, only their own panel changes the scene.
pub fn demand_unpaused(transaction: &Transaction) -> Result<()> {
    match blender::greet(&transaction.project, BlenderKind::Window) {
        Some(window) if window.paused && transaction.call.author != "panel" => {
            Err(Refusal::new(Code::Busy, "the artist has paused the agent", "wait until they resume it"))
        }
        _ => Ok(()),
    }
}

pub(super) fn unedited<'a>(transaction: &mut Transaction<'a>) -> Result<Current<'a>> {
    let on_disk = OnDisk::of(&transaction.project, &transaction.state)?;
    demand_accepted(transaction.call, &transaction.project, &on_disk)?;
    let window = Window::find(transaction, &on_disk.source)?;
    window.iter().try_for_each(|window| window.demand_unedited(&on_disk))?;
    Ok(Current { on_disk, window })
}

/// The scene file, once neither it nor the artist's window holds an outside change.
pub fn unedited_scene(transaction: &mut Transaction) -> Result<OnDisk> {
    Ok(unedited(transaction)?.on_disk)
}

/// Commits what a person has saved or, in a window, only edited. A file of another series is left to `adopt`.
fn commit_for_user(transaction: &mut Transaction) -> Result<()> {
    let on_disk = OnDisk::of(&transaction.project, &transaction.state)?;
    let window = Window::find(transaction, &on_disk.source)?;
    let window = window
        .filter(|window| window.blender.series == on_disk.id.blender && window.demand_unedited(&on_disk).is_err());
    if on_disk.id.blender == on_disk.accepted.blender && (window.is_some() || !on_disk.looks_accepted()) {
        transaction.is_for_user = true;
        commit(transaction, &on_disk, window.as_ref(), None)?;
    }
    Ok(())
}

/// The pipeline's step. A file that was only saved again is committed too. The diff may see nothing in it, and still it
/// can hold the artist's workspaces and tools.
pub(super) fn take_in<'a>(transaction: &mut Transaction<'a>) -> Result<Current<'a>> {
    let Current { on_disk, window } = match unedited(transaction) {
        Err(refusal) if refusal.code == Code::OutsideChange && !transaction.state.policy().hand_edits.stops() => {
            commit_for_user(transaction).and_then(|()| unedited(transaction))
        }
        found => found,
    }?;
    if on_disk.id.sha256 == on_disk.accepted.sha256 {
        return Ok(Current { on_disk, window });
    }
    commit(transaction, &on_disk, None, Some("saved again with no edit".into()))?;
    Ok(Current { on_disk: OnDisk::of(&transaction.project, &transaction.state)?, window })
}

/// Whether a person has saved the scene, or edited it in a window, since an edit elsewhere began from `found`.
pub(super) fn have_arrived(transaction: &mut Transaction, found: &OnDisk) -> bool {
    let is_saved = link::version_of(&found.source.path).is_ok_and(|version| version != found.source.version);
    let mut is_in_window = || {
        Window::find(transaction, &found.source)
            .ok()
            .flatten()
            .is_some_and(|window| window.demand_unedited(found).is_err())
    };
    is_saved || is_in_window()
}

/// What people have changed that no edit's reply has told yet.
pub(super) fn unseen(transaction: &Transaction) -> Result<Vec<Difference>> {
    let Some(after) = transaction.state.unseen_after.filter(|_| !transaction.state.policy().hand_edits.stops()) else {
        return Ok(Vec::new());
    };
    let entries = transaction.journal.since(&transaction.project, store::journal::Wanted::Scenes, after)?;
    Ok(entries
        .iter()
        .filter(|entry| matches!(entry.event, Event::Adopted { .. }))
        .flat_map(|entry| entry.event.changes().to_vec())
        .collect())
}

/// Refuses an edit of what a person has just changed, since the agent cannot have known the new value.
pub(super) fn demand_unopposed(by_hand: &[Difference], edit: &[Difference]) -> Result<()> {
    let conflict = |theirs: &Difference| {
        let ours = edit.iter().find(|ours| ours.block_before() == theirs.block())?;
        let clash = |field: &model::Field| {
            let own = ours.fields.iter().find(|own| own.field == field.field).map(|own| own.after.clone());
            let own = own.or((ours.change == Effect::Removed).then_some(serde_json::Value::Null))?;
            Some(Clash {
                field: field.field.clone(),
                base: field.before.clone(),
                ours: own,
                theirs: field.after.clone(),
            })
        };
        let fields: Vec<_> = theirs.fields.iter().filter_map(clash).collect();
        let text = format!("by hand: {}; this edit: {}", theirs.text, ours.text);
        (!fields.is_empty()).then(|| Conflict {
            kind: theirs.kind,
            name: theirs.name.clone(),
            fields,
            text,
            settled: None,
        })
    };
    let conflicts: Vec<_> = by_hand.iter().filter_map(conflict).collect();
    let next = "leave that as the user has it or, if it is still to change, send the edit again";
    if conflicts.is_empty() {
        Ok(())
    } else {
        Err(merge::refusal("the user has just changed what this edit changes", &conflicts, next))
    }
}

/// Like `unedited_scene`, and the file's very bytes are then on record.
pub fn settled_scene(transaction: &mut Transaction) -> Result<OnDisk> {
    Ok(take_in(transaction)?.on_disk)
}

/// Commits the scene file as outside work or, in its place, what a window holds.
pub fn commit(
    transaction: &mut Transaction,
    on_disk: &OnDisk,
    window: Option<&Window>,
    note: Option<String>,
) -> Result<Receipt> {
    let copy = window.map(|window| window.copy.clone());
    let read = || copy.as_ref().map_or_else(|| on_disk.read(), |copy| Saved::read(copy));
    let (edited, accepted) = threads::both(read, || on_disk.read_accepted(transaction.repository()?));
    let (edited, accepted) = (edited?, accepted?);
    let mut scene = scene_file::put(transaction, on_disk, &edited, copy, Some(accepted.content.storage()))?;
    let is_same_series = scene.blender == on_disk.accepted.blender;
    let changes = match scene::compare(transaction.call, Some(&transaction.project), accepted, edited) {
        // No Blender here can read it, and still the work must be kept.
        Err(refusal) if [Code::NoBlender, Code::BlenderMismatch].contains(&refusal.code) => Vec::new(),
        compared => compared?,
    };
    if changes.is_empty() && is_same_series {
        scene.fingerprint = on_disk.accepted.fingerprint;
    }
    let receipt = Receipt::of(transaction.record(Event::Adopted { scene, changes, note })?);
    let commit = Some(transaction.commit()?);
    window.inspect(|window| window.blender.accept(transaction.scene_version(), true));
    Ok(Receipt { commit, ..receipt })
}

/// Has the writing Blender take up the scene file that was just put in place. A background Blender loads it while the
/// caller thinks, and not when the next edit is waiting.
pub fn refresh_writer(transaction: &Transaction) {
    let greet = |kind| blender::greet(&transaction.project, kind);
    if greet(BlenderKind::Window).is_some()
        || greet(BlenderKind::Background).is_some_and(|writer| writer.busy.is_none())
    {
        _ = OnDisk::of(&transaction.project, &transaction.state).and_then(|on_disk| {
            Blender::writer(transaction.call, &transaction.project, Some(on_disk.id.blender))?
                .ask::<()>(&Request::Reload { source: on_disk.source })
        });
    }
}
