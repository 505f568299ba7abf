//! Brings a window up to the project's scene, data-block by data-block, and has the diff confirm it.

use std::path::Path;

use link::{Absent, Arrival, Delivered, Request};
use model::{Code, Entry, Refusal, Result, SceneId, diff, merge::Side, wording};
use serde::Serialize;
use serde_json::{Value, json};
use store::{
    Project,
    disk::{self, At},
};

use super::{
    Capture, Taking,
    joining::{self, Work},
};
use crate::{
    blender::window::{self, Window},
    pipeline::transaction::Transaction,
    project::scene::{self, OnDisk, Saved},
};

/// Blender resolves a file's relative paths from where it lies, so what is delivered lies beside the scene for a moment.
const BESIDE: &str = ".blendgate-delivery-";

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Synced {
    /// The window lacked nothing.
    Current,
    Delivered,
    Reloaded,
    /// The artist is in the middle of something.
    NotNow,
    /// The delivery was undone, as the diff did not confirm it.
    Unconfirmed,
}

pub fn arrival(entry: &Entry, scenes: [SceneId; 2]) -> Arrival {
    Arrival { entry: entry.seq, outcome: entry.event.purpose(), scenes: scenes.map(|scene| scene.sha256) }
}

/// By a rename, as the window may have a second name for the old one.
pub(super) fn set_base(project: &Project, scratch: &Path) -> Result<()> {
    disk::rename(scratch, &project.own(window::BASE))
}

fn current(transaction: &Transaction, window: &Window, stamp: u64, is_whole: bool) -> Result<Synced> {
    window::clear_waiting(&transaction.project);
    window.try_ask::<()>(&Request::Taken { stamp, is_current: true, is_whole }).map(|_| Synced::Current)
}

/// The window's edits must be in the project, or be meant to go.
pub fn reload(transaction: &Transaction, window: &Window) -> Result<Synced> {
    window.ask::<()>(&Request::Reload { source: OnDisk::of(&transaction.project, &transaction.state)?.source })?;
    window::clear_waiting(&transaction.project);
    Ok(Synced::Reloaded)
}

/// `is_taken` says that the capture's own edits are in the project. Otherwise they stay the window's alone.
fn deliver(
    transaction: &mut Transaction,
    window: &Window,
    Capture { stamp, work, .. }: Capture,
    is_taken: bool,
) -> Result<Synced> {
    let (project, on_disk) = (transaction.project.clone(), OnDisk::of(&transaction.project, &transaction.state)?);
    let arrivals = [work.absent.clone(), window::waiting(&project)].concat();
    if is_taken && work.edited.content.fingerprint() == on_disk.id.fingerprint {
        return current(transaction, window, stamp, is_taken);
    }
    let wanted = match is_taken {
        true => on_disk.read()?,
        false => match work.joined(transaction, &on_disk)?.content {
            Some(joined) => joined,
            None => return current(transaction, window, stamp, is_taken),
        },
    };
    let [wanted] = match wanted.content.version() == work.edited.content.version() {
        true => [wanted],
        false => scene::in_one_version(transaction.call, Some(&project), [&wanted])?,
    };
    let items = blend::parcel(&work.edited.content, &wanted.content);
    if items.is_empty() {
        return current(transaction, window, stamp, is_taken);
    }
    // Git has put another scene there, which is no step that the artist could undo.
    if arrivals.is_empty() && is_taken {
        return reload(transaction, window);
    }
    let folder = on_disk.source.path.with_file_name("");
    disk::remove_abandoned(&folder, BESIDE, std::time::Duration::from_secs(600));
    let file = items.iter().any(|item| item.needs_file()).then(|| {
        let file = tempfile::Builder::new().prefix(BESIDE).tempfile_in(&folder).at(&folder)?.into_temp_path();
        disk::write(&file, &*wanted.content.storage().plain).map(|()| file)
    });
    let (file, copy_to, blocks) =
        (file.transpose()?, transaction.scratch("blend"), items.iter().map(|item| json!(item)).collect());
    let request = Request::Deliver {
        stamp,
        file: file.as_deref().map(Path::to_owned).unwrap_or_default(),
        arrivals,
        blocks,
        copy_to: copy_to.clone(),
    };
    match window.try_ask(&request) {
        Ok(Some(Delivered::Done)) => {}
        Ok(_) => return Ok(Synced::NotNow),
        Err(refusal) if refusal.code == Code::OperationFailed => return Ok(Synced::Unconfirmed),
        Err(refusal) => return Err(refusal),
    }
    let left = Saved::read(&copy_to).map(|shown| blend::diff(&shown.content, &wanted.content));
    let fault = left.map_or_else(
        |refusal| Some(refusal.message),
        |left| (!left.is_empty()).then(|| wording::list(diff::lines(&left))),
    );
    if fault.is_none() {
        (!is_taken).then(|| disk::copy(&on_disk.source.path, &copy_to)).transpose()?;
        set_base(&project, &copy_to)?;
        window::clear_waiting(&project);
    }
    let synced = if fault.is_none() { Synced::Delivered } else { Synced::Unconfirmed };
    window.try_ask::<()>(&Request::Confirm { fault, is_whole: is_taken }).map(|_| synced)
}

/// Takes in the window's edits as policy allows, and gives it what it lacks.
pub fn sync(transaction: &mut Transaction, window: &Window) -> Result<Synced> {
    crate::blender::demand_series(window.series, transaction.state.accepted()?.1.blender)?;
    let taking = Taking::by_policy(transaction);
    let capture = match taking {
        Taking::Refuse => {
            super::take(transaction, None, &taking, true).and_then(|_| super::capture(transaction, window, true))?
        }
        _ => super::take(transaction, Some(window), &taking, true)?.capture,
    };
    let Some(capture) = capture else { return Ok(Synced::NotNow) };
    let is_taken = taking != Taking::Refuse || capture.work.changes.is_empty();
    transaction.let_others_commit();
    deliver(transaction, window, capture, is_taken)
}

/// Commits a scene as the artist's although their window lacks it, so that it is delivered like an agent's edit.
fn commit_for_window(transaction: &mut Transaction, on_disk: &OnDisk, content: &Saved, note: &str) -> Result<()> {
    let receipt = super::commit(transaction, on_disk, Some(content), Some(note.into()))?;
    let scenes = [on_disk.accepted.sha256, transaction.state.accepted()?.1.sha256];
    window::announce(&transaction.project, &Arrival { entry: receipt.entry, outcome: note.into(), scenes });
    Ok(())
}

/// Brings back what a window had not saved when it crashed.
pub fn recover(transaction: &mut Transaction) -> Result<()> {
    let (on_disk, [edited, base]) =
        (super::settled_scene(transaction)?, window::RECOVERED.map(|name| transaction.project.own(name)));
    let work = Work::of(transaction, &base, &edited, Absent::default())?;
    let joined = work.joined(transaction, &on_disk)?;
    commit_for_window(
        transaction,
        &on_disk,
        joined.content.as_ref().unwrap_or(&work.edited),
        "recovered after a crash",
    )?;
    joined.note_clash(transaction);
    [edited, base].iter().try_for_each(|file| std::fs::remove_file(file).at(file))
}

/// Settles the last clash for the agent after all.
pub fn take_theirs(transaction: &mut Transaction) -> Result<()> {
    let (on_disk, files) = (
        super::settled_scene(transaction)?,
        [window::CLASH_NOTE, window::CLASH_THEIRS].map(|name| transaction.project.own(name)),
    );
    let note: Value = serde_json::from_slice(&disk::read(&files[0])?).map_err(Refusal::internal)?;
    let mine =
        joining::from_history(transaction, serde_json::from_value(note["mine"].clone()).map_err(Refusal::internal)?)?;
    let content =
        joining::prefer(transaction, [&mine, &on_disk.read()?, &Saved::read(&files[1])?], Side::Theirs)?.content;
    commit_for_window(transaction, &on_disk, &Saved { content }, "the agent's side of a clash")?;
    files.iter().try_for_each(|file| std::fs::remove_file(file).at(file))
}
