//! An edit under way in a Blender, which rolls it back unless it hears that it was accepted.

use std::path::{Path, PathBuf};

use link::{Request, Source, message::Snapshot};
use model::{Code, Refusal, Result, structure::BlockDiff};
use store::threads;

use crate::{
    blender,
    blender::{Blender, job},
    pipeline::transaction::Transaction,
    project::scene::{OnDisk, Saved},
};

/// The scene before an edit, as the editing Blender has it.
pub struct Baseline {
    pub saved: Saved,
    /// It is the scene file itself, and not a copy that Blender saved after opening that.
    pub is_file: bool,
    /// For the edited scene. Touching new memory takes longer than reading into it, so that is done while Blender works.
    pub room: Vec<u8>,
}

impl Baseline {
    pub fn read(on_disk: &OnDisk, snapshot: Option<&Path>) -> Result<Self> {
        let saved = snapshot.map_or_else(|| on_disk.read(), Saved::read)?;
        let size = saved.content.storage().plain.len();
        // Fill with 1: the kernel maps zeroed memory lazily, and we want the page faults now.
        Ok(Self { saved, is_file: snapshot.is_none(), room: vec![1; size + size / 16] })
    }
}

pub struct Editing<'a> {
    pub blender: Blender<'a>,
    pub(in crate::pipeline) baseline: Baseline,
    /// Where Blender saved the edited scene.
    pub(in crate::pipeline) saved_to: PathBuf,
}

impl<'a> Editing<'a> {
    /// `edit` is given the path that Blender is to save to.
    pub fn in_worker<T: Send>(
        transaction: &mut Transaction<'a>,
        on_disk: &OnDisk,
        for_code: bool,
        edit: impl FnOnce(&Blender, PathBuf) -> Result<T> + Send,
    ) -> Result<(Self, T)> {
        let blender =
            Blender::worker(transaction.call, &transaction.project, Some(on_disk.accepted.blender), for_code)?;
        blender::demand_series(blender.series, on_disk.accepted.blender)?;
        let to = transaction.scratch_for_blender("blend");
        let taken: Snapshot = blender.ask(&Request::Snapshot { source: on_disk.source.clone(), to: to.clone() })?;
        if !taken.saved || !blender.as_worker().is_some_and(|worker| worker.has_run_code) {
            return Self::run(transaction, on_disk, blender, taken.saved.then_some(to), edit);
        }
        // Code could have forged that copy, so it counts only where a Blender that has run none agrees.
        let (shown, own) =
            (job::read_own(&to).and_then(|bytes| Saved::new(bytes, "the saved copy"))?, transaction.scratch("blend"));
        let is_like_file = shown.content.fingerprint() == on_disk.id.fingerprint
            || blend::diff(&on_disk.read()?.content, &shown.content).is_empty();
        if !is_like_file {
            let reader = Blender::reader(transaction.call, Some(&transaction.project), Some(blender.series))?;
            reader.ask::<()>(&Request::Resave { source: Some(on_disk.source.clone()), to: own.clone() })?;
        }
        Self::run(transaction, on_disk, blender, (!is_like_file).then_some(own), edit)
    }

    fn run<T: Send>(
        transaction: &mut Transaction<'a>,
        on_disk: &OnDisk,
        blender: Blender<'a>,
        snapshot: Option<PathBuf>,
        edit: impl FnOnce(&Blender, PathBuf) -> Result<T> + Send,
    ) -> Result<(Self, T)> {
        let saved_to = transaction.scratch_for_blender("blend");
        // Opening the repository is a tenth of a small apply, so it too is done while Blender works.
        let prepare = || {
            let baseline = transaction.demand_committable().and_then(|()| Baseline::read(on_disk, snapshot.as_deref()));
            transaction.let_windows_save();
            baseline
        };
        let (answer, baseline) = threads::both(|| edit(&blender, saved_to.clone()), prepare);
        let answer = answer?;
        Ok((Self { blender, baseline: baseline?, saved_to }, answer))
    }
}

/// Refuses an edit of library overrides that would not outlast reopening the file, which only Blender can tell: it
/// builds an override anew from its library, and keeps only the properties that may be overridden.
pub(in crate::pipeline) fn demand_lasting(
    transaction: &mut Transaction,
    editor: &Blender,
    edits: &[BlockDiff],
) -> Result<()> {
    let (edited, reopened) = (transaction.scratch_for_blender("blend"), transaction.scratch("blend"));
    editor.ask::<()>(&Request::SaveElsewhere { to: edited.clone() })?;
    let reader = Blender::reader(transaction.call, Some(&transaction.project), Some(editor.series))?;
    reader.ask::<()>(&Request::Resave { source: Some(Source::at(edited.clone())?), to: reopened.clone() })?;
    let (edited, reopened) = (Saved::read(&edited)?.content, Saved::read(&reopened)?.content);
    let mut lost = blend::compare(&edited, &reopened);
    lost.retain_mut(|undone| {
        let Some(edit) = edits.iter().find(|edit| edit.block == undone.block) else { return false };
        let overlaps = |a: &str, b: &str| a.starts_with(b) || b.starts_with(a);
        undone.values.retain(|value| edit.edits().any(|own| overlaps(&own.path, &value.path)));
        undone.placements = undone.placements.take().filter(|_| edit.placements.is_some());
        undone.is_edit()
    });
    let Some(first) = lost.first() else { return Ok(()) };
    let message =
        format!("{} is a library override, and on reopening the file Blender would undo this:", first.block.spoken());
    let next = "make that edit in the library's file, or there mark the property as overridable; or edit a local copy";
    let undone = lost.iter().map(|undone| blend::describe(&edited, &reopened, undone).text);
    Err(Refusal::new(Code::OperationFailed, message, next).notes(undone))
}
