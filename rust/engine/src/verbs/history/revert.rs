//! `revert`: an earlier scene comes back, byte for byte, in a new commit.

use model::{Entry, Event, Refusal, Result, advice, step, wording};
use schemars::JsonSchema;
use serde::Deserialize;
use store::journal::Wanted;

use crate::{
    Call, Reply, pipeline,
    pipeline::{Authority, Candidate, receipt::Receipt, scene::NewScene, transaction::Transaction},
    project::scene::OnDisk,
    registry::Verb,
    reply,
};

/// The entry whose scene the last edit replaced. Reverts are passed over, so each further one goes further back.
fn before_last_edit(transaction: &Transaction) -> Result<u64> {
    let (mut below, mut undone, mut found) = (u64::MAX, false, None);
    transaction.journal.search(&transaction.project, Wanted::Scenes, 0, |entry| {
        match &entry.event {
            event if entry.seq > below || event.scene().is_none() => {}
            _ if undone => found = Some(entry.seq),
            Event::Reverted { restored, .. } => below = *restored,
            Event::Created { .. } | Event::Upgraded { .. } => return false,
            Event::Adopted { changes, .. } | Event::Applied { changes, .. } | Event::Merged { changes, .. }
                if changes.is_empty() => {}
            _ => undone = true,
        }
        found.is_none()
    })?;
    found.ok_or_else(|| {
        Refusal::wrong_state(
            "there is no earlier scene",
            advice![
                step("revert").option("to", "ENTRY"),
                " goes to any entry that ",
                step("log"),
                " shows, also a later one"
            ],
        )
    })
}

/// Goes back to the scene of an entry, and records `then` in the same commit.
pub(crate) fn restore(transaction: &mut Transaction, seq: u64, then: Option<Event>) -> Result<Receipt> {
    let (mut target, mut by_hand, mut relinked) = (None::<Entry>, Vec::new(), None);
    transaction.journal.search(&transaction.project, Wanted::Scenes, 0, |entry| {
        if entry.seq <= seq {
            target = Some(entry).filter(|entry| entry.event.scene().is_some());
        } else if matches!(entry.event, Event::Moved { .. } | Event::Relinked { .. })
            && !entry.event.changes().is_empty()
        {
            relinked = Some(entry.seq);
        } else if matches!(entry.event, Event::Adopted { .. }) {
            by_hand.extend(model::diff::lines(entry.event.changes()));
        }
        target.is_none()
    })?;
    let (restored, scene) = target.and_then(|entry| Some((entry.seq, *entry.event.scene()?))).ok_or_else(|| {
        Refusal::invalid(format!("there was no scene at entry {seq}"), advice![step("log"), " shows the entries"])
    })?;
    if let Some(relinked) = relinked {
        let message = format!(
            "entry {relinked} had this file follow something that moved, so the scene of entry {restored} would not find it"
        );
        return Err(Refusal::wrong_state(
            message,
            advice![step("undo").operand("entry", "ENTRY"), " takes one edit back, and keeps the paths"],
        ));
    }
    let make = |transaction: &mut Transaction, current: OnDisk| {
        let series = current.accepted.blender;
        if scene.blender != series {
            let next = advice!["check that version out with git, then ", step("adopt"), " it"];
            return Err(Refusal::wrong_state(
                format!("entry {restored} is from before the move to Blender {series}"),
                next,
            ));
        }
        if !by_hand.is_empty() {
            let question =
                format!("Undo work that was done by hand? It stays in the history.\n{}", wording::list(by_hand));
            let again = if then.is_some() {
                step("abandon").option("revert", true)
            } else {
                step("revert").option("to", restored.to_string())
            };
            transaction.call.consent.demand(&question, again)?;
        }
        Ok(Candidate {
            result: (),
            scene: Some(NewScene::Earlier { entry: restored, scene, then }),
            outputs: Vec::new(),
        })
    };
    Ok(pipeline::edit(transaction, Authority::Verb, None, make)?.receipt)
}

/// The entry that a number or a commit stands for.
pub fn entry_named(transaction: &mut Transaction, name: &str) -> Result<u64> {
    if let Some(seq) = name.parse().ok().filter(|seq| *seq <= transaction.state.seq) {
        return Ok(seq);
    }
    let (journal, project) = (transaction.journal.clone(), transaction.project.clone());
    let repository = transaction.repository()?;
    let commit = repository.resolve(name).map(|commit| commit.to_string());
    let found = journal
        .commits_from(&project, repository, 0)?
        .into_iter()
        .rfind(|(_, held_by)| Some(held_by) == commit.as_ref());
    let unknown = || {
        Refusal::invalid(format!("{name:?} is no entry or commit of this project"), advice![step("log"), " shows them"])
    };
    Ok(found.ok_or_else(unknown)?.0)
}

/// Undo the last edit of the scene, in a new commit; each further revert goes further back
#[derive(Deserialize, JsonSchema)]
pub struct Revert {
    /// Go back to the scene as it was at this journal entry or commit
    to: Option<String>,
}

impl Verb for Revert {
    type Data = Receipt;

    fn run(self, call: &Call) -> Result<Reply<Receipt>> {
        let Self { to } = self;
        let mut transaction = Transaction::open(call, call.project()?, "revert")?;
        let seq = match to {
            Some(name) => entry_named(&mut transaction, &name)?,
            None => before_last_edit(&transaction)?,
        };
        if let Some(change) = transaction.state.change.as_ref().filter(|change| seq < change.start_entry) {
            let message = format!("that would undo work from before change {}, which is open", change.number);
            return Err(Refusal::wrong_state(
                message,
                advice!["close it first, with ", step("commit"), " or ", step("abandon")],
            ));
        }
        let undone = transaction.state.scene_entry;
        let receipt = restore(&mut transaction, seq, None)?;
        reply(
            receipt,
            advice![
                format!("{}; ", transaction.state.next().instruction),
                step("revert").option("to", undone.to_string()),
                " brings back what was undone"
            ],
        )
    }
}
