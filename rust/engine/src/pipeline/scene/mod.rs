//! The pipeline's steps for a new scene: from what Blender saved to an entry that records it.

pub mod across;
pub mod editing;
pub mod held;
pub mod merged;
pub mod scene_file;

use std::path::PathBuf;

use blend::{Content, Storage};
use link::{
    Request,
    message::{Edited, Inspection},
};
use model::{Event, Expectation, Hash, Refusal, Result, SceneId, expectation, problem::ProblemChanges};
use store::{disk, threads};

use crate::{
    blender,
    blender::{Blender, job},
    pipeline::{
        checks::{
            gate::{
                Gate, Judged, {self},
            },
            licences,
        },
        hand_edits,
        receipt::Receipt,
        resend::Key,
        scene::{
            editing::{Baseline, Editing},
            held::Held,
            scene_file::{Prepared, Preparer},
        },
        transaction::Transaction,
    },
    project::scene::{OnDisk, Saved},
};

pub enum NewScene<'a> {
    /// `hold` is for Python, and is kept if only its scope stops the edit.
    Edited {
        editing: Editing<'a>,
        edited: Edited,
        expect: Vec<Expectation>,
        hold: Option<Held>,
    },
    Held(Held),
    Merged(merged::Merge),
    /// The scene of an earlier entry. `then` is recorded in the same commit.
    Earlier {
        entry: u64,
        scene: SceneId,
        then: Option<Event>,
    },
}

impl NewScene<'_> {
    /// Only then can a person have gone on working while it was made.
    pub(super) fn is_from_worker(&self) -> bool {
        matches!(self, Self::Edited { .. })
    }
}

/// What the pipeline knows of the call that brings a scene.
pub(super) struct Context<'a> {
    pub found: &'a OnDisk,
    pub ticket: Option<Hash>,
    /// The ticket is on record already, so its being spent must be too.
    pub is_ticket_issued: bool,
    pub outcome: String,
    pub key: Option<Key>,
    /// What people have changed that the caller has not been told of.
    pub by_hand: Vec<model::Difference>,
}

pub(super) struct Accepted<'a> {
    pub receipt: Receipt,
    /// False for an edit that changed nothing and need not be remembered.
    pub is_recorded: bool,
    /// The Blender that holds the scene, and whether it would save what the file has.
    editor: Option<(Blender<'a>, bool)>,
    /// The scene file's version, if it stays.
    unchanged: Option<String>,
}

impl Accepted<'_> {
    /// For a scene that no Blender holds yet.
    pub fn from_elsewhere(receipt: Receipt) -> Self {
        Self { receipt, is_recorded: true, editor: None, unchanged: None }
    }

    /// Call once the commit is made, with the edit's file in view.
    pub fn tell_blender(self, transaction: &Transaction) {
        match (self.editor, self.unchanged) {
            (Some((worker, is_as_saved)), unchanged) => {
                worker.accept(unchanged.unwrap_or_else(|| transaction.scene_version()), is_as_saved)
            }
            (None, None) => hand_edits::refresh_worker(transaction),
            (None, Some(_)) => {}
        }
    }
}

/// A saved edit, judged and ready to be committed.
struct Examined {
    judged: Judged,
    prepared: Prepared,
    new: Storage,
    /// Blender's own copy of the scene before, if the edit is to be held and that was not the file.
    baseline: Option<Storage>,
}

/// The file is prepared beside the gate, as most edits pass.
fn examine(
    transaction: &mut Transaction,
    context: &Context,
    mut baseline: Baseline,
    saved: (PathBuf, bool),
    edited: &Edited,
    held_as: Option<&str>,
) -> Result<Examined> {
    transaction.imply_change("", edited.reached.iter().chain(&edited.brought).cloned().collect())?;
    let ((saved_to, distrusts_file), unreadable) = (saved, |error: blend::Error| error.refusal("the saved copy"));
    job::demand_plain(&saved_to)?;
    let new = Storage::read(disk::read_into(std::mem::take(&mut baseline.room), &saved_to)?).map_err(unreadable)?;
    let mut preparer = Preparer::new(transaction, &context.found.path)?;
    preparer.distrusts_file = distrusts_file;
    let Transaction { project, journal, state, .. } = &*transaction;
    let gate = Gate {
        project,
        journal,
        state,
        edited,
        held_as,
        frees_own_work: held_as.is_some() && !context.is_ticket_issued,
    };
    let judge = |before: &Saved| gate.judge(&before.content, &Content::of(new.clone()).map_err(unreadable)?);
    if baseline.is_file {
        let prepare = || preparer.prepare(&new, Some(saved_to), Some(baseline.saved.content.storage()));
        let (prepared, judged) = threads::both(prepare, || judge(&baseline.saved));
        threads::drop_in_background(baseline);
        return Ok(Examined { judged: judged?, prepared: prepared?, new, baseline: None });
    }
    // One after the other, so that no more than two scenes are in memory.
    let judged = judge(&baseline.saved)?;
    let kept = judged.in_scope.is_err().then(|| baseline.saved.content.storage().clone());
    drop(baseline);
    let previous = Storage::read(disk::read(&context.found.source.path)?).ok();
    Ok(Examined { judged, prepared: preparer.prepare(&new, Some(saved_to), previous.as_ref())?, new, baseline: kept })
}

fn accept_edit<'a>(
    transaction: &mut Transaction,
    context: Context,
    editing: Editing<'a>,
    edited: &Edited,
    expect: Vec<Expectation>,
    hold: Option<Held>,
) -> Result<Accepted<'a>> {
    let Editing { blender, baseline, saved_to } = editing;
    let (inspect, was_as_saved) =
        (Request::Inspect { criteria: (expect, transaction.state.waivers()) }, baseline.is_file);
    let saved = (saved_to, blender.as_worker().is_some_and(|worker| worker.has_run_code));
    let held_as = hold.as_ref().map(|held| held.id.as_str());
    let (inspection, examined) = threads::both(
        || blender.ask::<Inspection>(&inspect),
        || examine(transaction, &context, baseline, saved, edited, held_as),
    );
    let (Examined { mut judged, prepared, new, baseline }, inspection) = (examined?, inspection?);
    if !judged.of_overrides.is_empty() {
        editing::demand_lasting(transaction, &blender, &judged.of_overrides)?;
    }
    // Python that only moves the frame to look at something has edited nothing.
    judged.opens_elsewhere &= hold.is_none();
    let code = hold.as_ref().map(|held| held.code.clone());
    if let Some((reach, held)) = judged.reach.as_ref().zip(hold.as_ref()).filter(|_| judged.in_scope.is_ok()) {
        let again =
            model::advice![", as in ", model::step("python").option("held", &held.id), ", which needs no second run"];
        judged.in_scope = across::demand_whole(transaction, reach)
            .map_err(|refusal| Refusal { instruction: refusal.instruction.clone().then(again), ..refusal });
    }
    if let Some(reach) = judged
        .reach
        .as_ref()
        .filter(|_| judged.in_scope.as_ref().is_err_and(|refusal| !refusal.details.contains_key("files")))
    {
        let files = across::also_affected(transaction, reach);
        let used_in = (!files.is_empty()).then(|| format!("also used in: {}", model::wording::list(&files)));
        judged.in_scope = judged.in_scope.map_err(|refusal| refusal.notes(used_in));
    }
    if let (Err(refusal), Some(held)) = (&judged.in_scope, hold) {
        let (id, baseline) = (held.id.clone(), baseline.as_ref().map(|baseline| baseline.stored.as_slice()));
        Held { inspection, ..held }.keep(&transaction.project, &new.stored, baseline)?;
        return Err(refusal.clone().with("held", id));
    }
    threads::drop_in_background(new);
    let is_as_saved = was_as_saved || !judged.changes.is_empty() || judged.fingerprint == context.found.id.fingerprint;
    Ok(Accepted {
        editor: Some((blender, is_as_saved)),
        ..record(transaction, context, judged, prepared, inspection, code)?
    })
}

fn accept_held<'a>(transaction: &mut Transaction, context: Context, held: Held) -> Result<Accepted<'a>> {
    if held.base != context.found.id.sha256 {
        return Err(Refusal::wrong_state(
            "the scene has changed since that result was held",
            "run the code again, with the scope",
        ));
    }
    let (scene, own_baseline) = (held.scene(&transaction.project), held.baseline(&transaction.project));
    let baseline = Baseline::read(context.found, own_baseline.exists().then_some(&own_baseline))?;
    let Examined { judged, prepared, .. } =
        examine(transaction, &context, baseline, (scene, true), &Edited::default(), Some(&held.id))?;
    let judged = Judged { in_scope: judged.in_scope.map_err(|refusal| refusal.with("held", &held.id)), ..judged };
    record(transaction, context, judged, prepared, held.inspection, Some(held.code))
}

pub(super) fn record<'a>(
    transaction: &mut Transaction,
    context: Context,
    judged: Judged,
    prepared: Prepared,
    inspection: Inspection,
    code: Option<String>,
) -> Result<Accepted<'a>> {
    let (
        Context { found, ticket, is_ticket_issued, outcome, key, by_hand },
        Judged { changes, fingerprint, series, .. },
    ) = (context, judged.in_scope.clone().map(|()| &judged)?);
    blender::demand_series(*series, found.accepted.blender)?;
    hand_edits::telling::demand_unopposed(&by_hand, changes)?;
    expectation::demand(&inspection.outcomes, "change the edit so that these hold, and send it again")?;
    let (is_key_chosen, key) = (key.as_ref().is_some_and(|key| !key.is_automatic), key.map(|key| key.recorded));
    if changes.is_empty() && !judged.opens_elsewhere {
        let receipt = Receipt::of(transaction.record_under(Event::Unchanged { ticket, outcome }, key)?);
        let is_recorded = is_key_chosen || is_ticket_issued || !by_hand.is_empty();
        let receipt = Receipt { fingerprint: Some(found.accepted.fingerprint), by_hand, ..receipt };
        return Ok(Accepted { receipt, is_recorded, editor: None, unchanged: Some(found.source.version.clone()) });
    }
    let renamed = changes.iter().filter_map(|found| Some((found.was.as_deref()?, found.name.as_str()))).collect();
    let problems = ProblemChanges::between(inspection.before, inspection.problems, &renamed);
    let fingerprint = if changes.is_empty() { found.accepted.fingerprint } else { *fingerprint };
    let scene = SceneId { sha256: prepared.sha256, fingerprint, blender: *series };
    scene_file::place(transaction, &found.path, prepared, Some(found))?;
    code.map(|code| transaction.keep_script(&code)).transpose()?;
    transaction.note_reach(&found.path, judged.reach);
    let event =
        Event::Applied { ticket: ticket.unwrap_or_default(), outcome, scene, changes: judged.changes, problems };
    Ok(Accepted::from_elsewhere(Receipt { by_hand, ..Receipt::of(transaction.record_under(event, key)?) }))
}

fn accept_earlier<'a>(
    transaction: &mut Transaction,
    found: &OnDisk,
    restored: u64,
    scene: SceneId,
    then: Option<Event>,
) -> Result<Accepted<'a>> {
    let (current, earlier) =
        threads::both(|| found.read(), || scene_file::earlier(transaction, &found.path, scene.sha256));
    let (current, (earlier, prepared)) = (current?, earlier?);
    licences::demand_distributable(&earlier.content, &transaction.state.withheld)?;
    if !transaction.state.protected.is_empty() || transaction.state.has_several_files() {
        gate::judge_going_back(transaction, &current.content, &earlier.content)?;
    }
    let changes = crate::project::scene::compare(transaction.call, Some(&transaction.project), &current, &earlier)?;
    scene_file::place(transaction, &found.path, prepared, Some(found))?;
    let receipt = Receipt::of(transaction.record(Event::Reverted { scene, restored, changes })?);
    then.map(|event| transaction.record(event).map(drop)).transpose()?;
    Ok(Accepted::from_elsewhere(receipt))
}

/// Checks the scene, and records it.
pub(super) fn accept<'a>(transaction: &mut Transaction, new: NewScene<'a>, context: Context) -> Result<Accepted<'a>> {
    match new {
        NewScene::Edited { editing, edited, expect, hold } => {
            accept_edit(transaction, context, editing, &edited, expect, hold)
        }
        NewScene::Merged(merge) => merged::accept(transaction, merge, context),
        NewScene::Held(held) => accept_held(transaction, context, held),
        NewScene::Earlier { entry, scene, then } => accept_earlier(transaction, context.found, entry, scene, then),
    }
}
