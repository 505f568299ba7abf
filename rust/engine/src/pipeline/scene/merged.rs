//! The pipeline's steps for a scene that a merge has made: for `merge`, for `undo`, and for an edit that a save overtook.

use blend::Content;
use link::{
    Request,
    message::{Edited, Inspection},
};
use model::{
    Event, Refusal, Result, SceneId,
    merge::{
        Choices, {self},
    },
};
use store::disk;

use crate::{
    blender::{
        job, {self},
    },
    pipeline::{
        checks::{
            gate::{
                Gate, {self},
            },
            licences,
        },
        receipt::Receipt,
        scene::{
            Accepted, Context, NewScene,
            editing::Editing,
            scene_file::{
                Prepared, Preparer, {self},
            },
            {self as new_scene},
        },
        transaction::Transaction,
    },
    project::scene::{
        OnDisk, Saved, {self},
    },
};

pub struct Merge {
    pub content: Content,
    /// The project's scene, into which it was merged.
    pub current: Saved,
    pub purpose: Purpose,
}

pub enum Purpose {
    /// It is held to the scope like any edit. `code` is the Python that made it.
    Edit { edited: Edited, inspection: Inspection, code: Option<String> },
    /// `then` is recorded in the same commit.
    Undo { entries: Vec<u64>, then: Option<Event> },
}

/// An edit that is no longer on top of the project's scene.
pub(in crate::pipeline) struct Apart {
    before: Saved,
    after: Saved,
    purpose: Purpose,
}

impl Apart {
    /// Takes it out of its Blender, which then rolls back.
    pub fn of(transaction: &Transaction, edit: NewScene) -> Result<Self> {
        let NewScene::Edited { editing: Editing { blender, baseline, saved_to }, edited, expect, hold } = edit else {
            return Err(Refusal::internal("only an edit can be overtaken"));
        };
        // The save may have come before the baseline was read.
        let before = match baseline.is_file {
            true => Saved::new(
                store::Repository::open(&transaction.project)?
                    .scene(transaction.state.accepted()?.0, transaction.state.accepted()?.1.sha256)?
                    .bytes,
                "the scene",
            )?,
            false => baseline.saved,
        };
        let inspection = blender.ask(&Request::Inspect { criteria: (expect, transaction.state.waivers()) })?;
        let after = Saved::new(job::read_own(&saved_to)?, "the saved copy")?;
        Ok(Self { before, after, purpose: Purpose::Edit { edited, inspection, code: hold.map(|held| held.code) } })
    }

    pub fn onto<'a>(self, transaction: &Transaction, found: &OnDisk) -> Result<NewScene<'a>> {
        let (current, message) =
            (found.read()?, "while this edit ran, the user changed the same thing. Ours is the user's");
        let refuse = |conflicts: &[_]| {
            merge::refusal(
                message,
                conflicts,
                "leave that as the user has it or, if it is still to change, send the edit again",
            )
        };
        let merged = scene::merge(
            transaction.call,
            Some(&transaction.project),
            [&self.before, &current, &self.after],
            &Choices::default(),
            refuse,
        )?;
        Ok(NewScene::Merged(Merge { content: merged.content, current, purpose: self.purpose }))
    }
}

fn prepare(transaction: &mut Transaction, found: &OnDisk, content: &Content, current: &Saved) -> Result<Prepared> {
    let saved = transaction.scratch("blend");
    disk::write(&saved, &*content.storage().plain)?;
    Preparer::new(transaction, &found.path)?.prepare(content.storage(), Some(saved), Some(current.content.storage()))
}

pub(in crate::pipeline) fn accept<'a>(
    transaction: &mut Transaction,
    Merge { content, current, purpose }: Merge,
    context: Context,
) -> Result<Accepted<'a>> {
    blender::demand_series(content.series(), context.found.accepted.blender)?;
    let prepared = prepare(transaction, context.found, &content, &current)?;
    // What a later build does to a file on opening it is no edit.
    let [current] = match current.content.version() == content.version() {
        true => [current],
        false => scene::in_one_version(transaction.call, Some(&transaction.project), [&current])?,
    };
    match purpose {
        Purpose::Edit { edited, inspection, code } => {
            transaction.imply_change("", edited.reached.iter().chain(&edited.brought).cloned().collect())?;
            let Transaction { project, journal, state, .. } = &*transaction;
            let gate = Gate { project, journal, state, edited: &edited, held_as: None, frees_own_work: code.is_some() };
            let judged = gate.judge(&current.content, &content)?;
            new_scene::record(transaction, context, judged, prepared, inspection, code)
        }
        Purpose::Undo { entries, then } => {
            let edits = gate::judge_going_back(transaction, &current.content, &content)?;
            licences::demand_distributable(&content, &transaction.state.withheld)?;
            if edits.is_empty() && then.is_none() {
                return Err(Refusal::wrong_state(
                    "nothing of that edit is left in the scene",
                    transaction.state.next().instruction,
                ));
            }
            let changes = edits.iter().map(|edit| blend::describe(&current.content, &content, edit)).collect();
            let scene =
                SceneId { sha256: prepared.sha256, fingerprint: content.fingerprint(), blender: content.series() };
            scene_file::place(transaction, &context.found.path, prepared, Some(context.found))?;
            let receipt = Receipt::of(transaction.record(Event::Undone { entries, scene, changes })?);
            then.map(|event| transaction.record(event).map(drop)).transpose()?;
            Ok(Accepted::from_elsewhere(receipt))
        }
    }
}
