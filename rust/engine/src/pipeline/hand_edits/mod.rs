//! Edits that no ticket made, in the scene file or in the artist's window: finding them, and taking them in.

pub mod delivery;
mod joining;
pub(super) mod telling;

use link::{BlenderKind, Captured, Request};
use model::{Advice, Code, Difference, Event, Refusal, Result, advice, diff, step};
use store::{Project, Repository, threads};

use self::joining::Work;
pub use self::joining::{SavedByWindow, forget_save};
use super::{receipt::Receipt, scene::scene_file, transaction::Transaction};
use crate::{
    Call,
    blender::{
        self,
        window::{self, Window},
    },
    project::scene::{self, OnDisk, Saved},
};

pub fn adopt_or_discard() -> Advice {
    advice![step("adopt"), " keeps that work; ", step("discard"), " needs the user, and drops it"]
}

fn outside_change(place: &dyn std::fmt::Display, changes: &[Difference]) -> Refusal {
    let refusal =
        Refusal::new(Code::OutsideChange, format!("{place} has edits that no batch made"), adopt_or_discard());
    refusal.notes(diff::lines(changes)).with("changes", changes)
}

/// Refuses, with the diff, if the file holds anything but the accepted scene.
pub fn demand_accepted(call: &Call, project: &Project, on_disk: &OnDisk) -> Result<()> {
    if on_disk.looks_accepted() {
        return Ok(());
    }
    let (now, accepted) = threads::both(|| on_disk.read(), || on_disk.read_accepted(&Repository::open(project)?));
    let is_same_series = on_disk.id.blender == on_disk.accepted.blender;
    match scene::compare(call, Some(project), &accepted?, &now?) {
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

/// What is to become of a person's edits.
#[derive(Clone, PartialEq)]
pub enum Taking {
    Refuse,
    /// They are committed as the user's.
    Unasked,
    /// They are committed as the caller's, with this note.
    Adopt(Option<String>),
}

impl Taking {
    pub fn by_policy(transaction: &Transaction) -> Self {
        if transaction.state.policy().hand_edits.stops() { Self::Refuse } else { Self::Unasked }
    }

    /// `content` is None for the scene file as it lies.
    fn commit(&self, transaction: &mut Transaction, on_disk: &OnDisk, content: Option<&Saved>) -> Result<Receipt> {
        transaction.is_for_user = *self == Self::Unasked;
        commit(transaction, on_disk, content, if let Self::Adopt(note) = self { note.clone() } else { None })
    }
}

/// A copy of what a window holds.
pub struct Capture {
    pub stamp: u64,
    pub copy: std::path::PathBuf,
    pub work: Work,
}

/// None while the artist is in the middle of something.
pub fn capture(transaction: &mut Transaction, window: &Window, is_urgent: bool) -> Result<Option<Capture>> {
    let copy = transaction.scratch("blend");
    let Some(Captured { stamp, absent }) = window.try_ask(&Request::Capture { to: copy.clone(), is_urgent })? else {
        return Ok(None);
    };
    let work = Work::of(transaction, &transaction.project.own(window::BASE), &copy, absent)?;
    Ok(Some(Capture { stamp, copy, work }))
}

/// The scene file, unless it is as it was accepted. A file that was only saved again is committed too: the diff may
/// see nothing in it, and still it can hold the artist's workspaces and tools.
fn take_file(transaction: &mut Transaction, taking: &Taking) -> Result<Option<Receipt>> {
    let (project, on_disk) = (transaction.project.clone(), OnDisk::of(&transaction.project, &transaction.state)?);
    if on_disk.id.sha256 == on_disk.accepted.sha256 {
        forget_save(&project, false);
        return Ok(None);
    }
    let saved = SavedByWindow::find(&project)
        .map(|saved| Work::of(transaction, &saved.base, &on_disk.source.path, saved.absent))
        .transpose()?;
    let found = match &saved {
        Some(work) if on_disk.id.blender == on_disk.accepted.blender => work.demand_none(&on_disk.path),
        _ => demand_accepted(transaction.call, &project, &on_disk),
    };
    let taking = match (found, taking) {
        (Ok(()), Taking::Refuse | Taking::Unasked) => &Taking::Adopt(Some("saved again with no edit".into())),
        (Err(refusal), Taking::Refuse) => return Err(refusal),
        // Moving to another series is the user's decision.
        (Err(refusal), Taking::Unasked) if on_disk.id.blender != on_disk.accepted.blender => return Err(refusal),
        _ => taking,
    };
    let Some(work) = saved else { return taking.commit(transaction, &on_disk, None).map(Some) };
    let (joined, kept) = (work.joined(transaction, &on_disk)?, transaction.scratch("blend"));
    store::disk::write(&kept, work.edited.bytes())?;
    let receipt = taking.commit(transaction, &on_disk, joined.content.as_ref())?;
    joined.note_clash(transaction);
    delivery::set_base(&project, &kept)?;
    forget_save(&project, true);
    Ok(Some(receipt))
}

/// Commits the edits in a capture, if it has any, and makes it the window's base.
fn take_capture(
    transaction: &mut Transaction,
    window: &Window,
    Capture { stamp, copy, work }: &Capture,
    taking: &Taking,
) -> Result<Option<Receipt>> {
    let (mut receipt, mut is_current) = (None, false);
    if *taking == Taking::Refuse {
        work.demand_none(&"the open Blender window")?;
    } else if !work.changes.is_empty() {
        let on_disk = OnDisk::of(&transaction.project, &transaction.state)?;
        let joined = work.joined(transaction, &on_disk)?;
        receipt = Some(taking.commit(transaction, &on_disk, Some(joined.content.as_ref().unwrap_or(&work.edited)))?);
        joined.note_clash(transaction);
        is_current = joined.content.is_none();
    }
    delivery::set_base(&transaction.project, copy)?;
    window.try_ask::<()>(&Request::Taken { stamp: *stamp, is_current, is_whole: true }).map(|_| receipt)
}

/// What `take` found.
#[derive(Default)]
pub struct Taken {
    pub receipt: Option<Receipt>,
    pub capture: Option<Capture>,
}

/// Takes in what was saved, and then what a window holds. From here on the window's saves wait for the transaction.
pub fn take(transaction: &mut Transaction, window: Option<&Window>, taking: &Taking, is_urgent: bool) -> Result<Taken> {
    transaction.hold_saves()?;
    let mut taken = Taken { receipt: take_file(transaction, taking)?, capture: None };
    if let Some(window) = window
        && let Some(capture) = capture(transaction, window, is_urgent)?
    {
        taken.receipt = take_capture(transaction, window, &capture, taking)?.or(taken.receipt);
        taken.capture = Some(capture);
    }
    Ok(taken)
}

/// The pipeline's step. Afterwards the scene file's very bytes are on record.
pub fn settled_scene(transaction: &mut Transaction) -> Result<OnDisk> {
    let (window, taking) = (Window::find(transaction.call, &transaction.project)?, Taking::by_policy(transaction));
    // What another series does to a file on opening it cannot be told from edits.
    window
        .as_ref()
        .map(|window| blender::demand_series(window.series, transaction.state.accepted()?.1.blender))
        .transpose()?;
    // An edit that stirred nothing is found before the next delivery, and wins then.
    let window = window.filter(|window| window.greeting.is_stirred || taking == Taking::Refuse);
    take(transaction, window.as_ref(), &taking, false)?;
    OnDisk::of(&transaction.project, &transaction.state)
}

/// The scene file, once neither it nor the artist's window holds an outside change. Nothing is committed.
pub fn unedited_scene(transaction: &mut Transaction) -> Result<OnDisk> {
    let on_disk = OnDisk::of(&transaction.project, &transaction.state)?;
    demand_accepted(transaction.call, &transaction.project, &on_disk)?;
    if let Some(window) = Window::find(transaction.call, &transaction.project)? {
        blender::demand_series(window.series, on_disk.id.blender)?;
        capture(transaction, &window, true)?
            .map(|capture| capture.work.demand_none(&"the open Blender window"))
            .transpose()?;
    }
    Ok(on_disk)
}

/// So that a verb which only reads sees what the artist sees, where policy lets their edits be committed.
pub fn refresh(call: &Call, project: &Project, state: &model::State) -> Result<()> {
    let is_stirred =
        || blender::greet(project, BlenderKind::Window).is_some_and(|window| window.is_stirred && !window.paused);
    if !state.policy().hand_edits.stops()
        && project.activity().is_none()
        && (SavedByWindow::find(project).is_some() || is_stirred())
    {
        // What cannot be committed now is named by the next edit.
        _ = settled_scene(&mut Transaction::open(call, project.clone(), "read")?);
    }
    Ok(())
}

/// Whether a person has saved the scene since an edit began from `found`. None can from here on.
pub(super) fn have_arrived(transaction: &mut Transaction, found: &OnDisk) -> bool {
    transaction.hold_saves().is_ok()
        && link::version_of(&found.source.path).is_ok_and(|version| version != found.source.version)
}

/// Commits the scene file as outside work or, in its place, `content`.
pub fn commit(
    transaction: &mut Transaction,
    on_disk: &OnDisk,
    content: Option<&Saved>,
    note: Option<String>,
) -> Result<Receipt> {
    let (lying, accepted) = threads::both(
        || content.is_none().then(|| on_disk.read()).transpose(),
        || on_disk.read_as_accepted(&transaction.project),
    );
    let (lying, accepted) = (lying?, accepted?);
    let edited = content.or(lying.as_ref()).ok_or_else(|| Refusal::internal("there is nothing to commit"))?;
    let mut scene = match content {
        Some(content) => {
            scene_file::put_content(transaction, &on_disk.path, &content.content, Some(&accepted), Some(on_disk))?
        }
        None => scene_file::put(transaction, on_disk, edited, None, Some(accepted.content.storage()))?,
    };
    let is_same_series = scene.blender == on_disk.accepted.blender;
    let changes = match scene::compare(transaction.call, Some(&transaction.project), &accepted, edited) {
        // No Blender here can read it, and still the work must be kept.
        Err(refusal) if [Code::NoBlender, Code::BlenderMismatch].contains(&refusal.code) => Vec::new(),
        compared => compared?,
    };
    if changes.is_empty() && is_same_series {
        scene.fingerprint = on_disk.accepted.fingerprint;
    }
    let receipt = Receipt::of(transaction.record(Event::Adopted { scene, changes, note })?);
    Ok(Receipt { commit: Some(transaction.commit()?), ..receipt })
}

/// Has the worker load the scene file that was just put in place while the caller thinks, and not when the next edit is
/// waiting.
pub fn refresh_worker(transaction: &Transaction) {
    if blender::greet(&transaction.project, BlenderKind::Background).is_some_and(|worker| worker.busy.is_none()) {
        _ = OnDisk::of(&transaction.project, &transaction.state).and_then(|on_disk| {
            blender::Blender::worker(transaction.call, &transaction.project, Some(on_disk.id.blender), false)?
                .ask::<()>(&Request::Reload { source: on_disk.source })
        });
    }
}
