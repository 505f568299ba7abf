//! `undo`: takes one old edit back by merging its reverse, so that all that came later stays.

use model::{
    Entry, Event, Refusal, Result, SceneId, advice,
    change::Change,
    diff,
    merge::{
        Choices, Conflict, {self},
    },
    step, wording,
};
use schemars::JsonSchema;
use serde::Deserialize;
use store::journal::Wanted;

use super::revert;
use crate::{
    Call, Reply,
    pipeline::{
        Authority, Candidate, hand_edits,
        receipt::Receipt,
        scene::{
            NewScene,
            merged::{Merge, Purpose},
        },
        transaction::Transaction,
        {self},
    },
    project::scene::{
        OnDisk, Saved, {self},
    },
    registry::Verb,
    reply,
};

/// Undo one edit, and keep all that came later
#[derive(Deserialize, JsonSchema)]
pub struct Undo {
    /// The entry of its receipt, or of the log
    #[schemars(extend("terminal" = "operand"))]
    entry: u64,
}

/// The entries from this one on that put a scene in place, each with the scene that it replaced.
fn edits_from(transaction: &Transaction, first: u64) -> Result<Vec<(SceneId, Entry)>> {
    let mut entries = Vec::new();
    transaction.journal.search(&transaction.project, Wanted::Scenes, 0, |entry| {
        let goes_on = entry.seq >= first || entry.event.scene().is_none();
        entries.extend(entry.event.scene().copied().map(|scene| (scene, entry)));
        goes_on
    })?;
    Ok(entries.windows(2).rev().map(|pair| (pair[1].0, pair[0].1.clone())).collect())
}

fn clash(entry: &Entry, later: &[(SceneId, Entry)], conflicts: &[Conflict]) -> Refusal {
    let is_about = |change: &model::Difference, conflict: &Conflict| {
        let shares_a_field =
            change.fields.iter().any(|field| conflict.fields.iter().any(|clash| clash.field == field.field));
        match [change.block(), change.block_before()].contains(&conflict.block()) {
            true => shares_a_field || change.fields.is_empty(),
            false => change.fields.iter().any(|field| field.after == conflict.name.as_str()),
        }
    };
    let clashes = |later: &&Entry| {
        later.seq > entry.seq
            && later.event.changes().iter().any(|change| conflicts.iter().any(|conflict| is_about(change, conflict)))
    };
    let culprits: Vec<_> = later.iter().map(|(_, entry)| entry).filter(clashes).collect();
    let named =
        culprits.iter().map(|later| format!("entry {} ({})", later.seq, later.event.summary().unwrap_or_default()));
    let (what, next) = match culprits.last() {
        Some(last) => (
            wording::list(named),
            advice![step("undo").operand("entry", last.seq), " first, or make the change by a new edit"],
        ),
        None => ("later edits".into(), "make the change by a new edit".into()),
    };
    let message =
        format!("undoing entry {} clashes with {what}. Ours is the scene now, and theirs the undo", entry.seq);
    merge::refusal(message, conflicts, next).with("entries", culprits.iter().map(|later| later.seq).collect::<Vec<_>>())
}

/// Undoes the edits from the entry `first` on that `is_meant` picks, newest first.
fn undo(
    transaction: &mut Transaction,
    first: u64,
    is_meant: impl Fn(&Entry) -> bool,
    then: Option<Event>,
) -> Result<Receipt> {
    let make = |transaction: &mut Transaction, on_disk: OnDisk| {
        let (edits, current, mut undone) = (edits_from(transaction, first)?, on_disk.read()?, None);
        let meant: Vec<_> = edits.iter().filter(|(_, entry)| is_meant(entry)).collect();
        for (before, entry) in meant.iter().rev() {
            if matches!(entry.event, Event::Adopted { .. } | Event::Merged { .. }) {
                let question = format!(
                    "Undo work that was done by hand? It stays in the history.\n{}",
                    wording::list(diff::lines(entry.event.changes()))
                );
                transaction.call.consent.demand(&question, step("undo").operand("entry", entry.seq))?;
            }
            let mut read = |id: &SceneId| {
                Saved::new(transaction.repository()?.scene(&on_disk.path, id.sha256)?.bytes, &on_disk.path)
            };
            let (after, before) = (read(entry.event.scene().unwrap_or(before))?, read(before)?);
            let files = [&after, undone.as_ref().unwrap_or(&current), &before];
            let merged =
                scene::merge(transaction.call, Some(&transaction.project), files, &Choices::default(), |conflicts| {
                    clash(entry, &edits, conflicts)
                })?;
            undone = Some(Saved { content: merged.content });
        }
        let none = || {
            Refusal::invalid(
                format!("entry {first} is no edit of the scene"),
                advice![step("log"), " shows the entries"],
            )
        };
        let purpose = Purpose::Undo { entries: meant.iter().map(|(_, entry)| entry.seq).collect(), then };
        let merge = Merge { content: undone.ok_or_else(none)?.content, current, purpose };
        Ok(Candidate { result: (), scene: Some(NewScene::Merged(merge)), outputs: Vec::new() })
    };
    Ok(pipeline::edit(transaction, Authority::Verb, None, make)?.receipt)
}

/// Undoes a change's own edits, and records `then` in the same commit.
pub(crate) fn undo_change(transaction: &mut Transaction, change: &Change, then: Event) -> Result<Receipt> {
    hand_edits::demand_unpaused(transaction).and_then(|()| hand_edits::settled_scene(transaction))?;
    let is_own =
        |entry: &Entry| matches!(entry.event, Event::Applied { .. } | Event::Reverted { .. } | Event::Undone { .. });
    let edits = edits_from(transaction, change.start_entry + 1)?;
    if edits.iter().all(|(_, entry)| is_own(entry) || entry.event.changes().is_empty()) {
        return revert::restore(transaction, change.start_entry, Some(then));
    }
    if edits.iter().any(|(_, entry)| is_own(entry)) {
        return undo(transaction, change.start_entry + 1, is_own, Some(then));
    }
    let receipt = Receipt::of(transaction.record(then)?);
    Ok(Receipt { commit: Some(transaction.commit()?), ..receipt })
}

impl Verb for Undo {
    type Data = Receipt;

    fn run(self, call: &Call) -> Result<Reply<Receipt>> {
        let (project, wanted) = (call.project()?, |entry: &Entry| entry.seq == self.entry);
        // An entry names its file, so the caller need not.
        let journal = store::open::journal(&project)?;
        let entry = journal
            .state
            .has_several_files()
            .then(|| journal.newest(&project, Wanted::All, wanted))
            .transpose()?
            .flatten();
        let file = entry.and_then(|entry| journal.state.file_at(entry.file.as_ref())?.scene_path.clone());
        let project = file.map_or(project.clone(), |file| project.on(&journal.state, &file));
        let mut transaction = Transaction::open(call, project, "undo")?;
        let is_meant = |entry: &Entry| entry.seq == self.entry && !entry.event.changes().is_empty();
        let receipt = undo(&mut transaction, self.entry, is_meant, None)?;
        let next = advice![step("undo").operand("entry", receipt.entry), " brings it back"];
        reply(receipt, next)
    }
}
