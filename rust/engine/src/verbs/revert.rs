//! `revert`: an earlier scene comes back, byte for byte, in a new commit.

use model::{Entry, Event, Refusal, Result, role::Act};

use crate::{Call, Reply, edit::Receipt, reply, threads, transaction::Transaction};

/// The entry whose scene the last edit replaced. Reverts are passed over, so each further one goes further back.
fn before_last_edit(transaction: &Transaction) -> Result<u64> {
    let (mut below, mut undone, mut found) = (u64::MAX, false, None);
    transaction.journal.search(&transaction.project, "\"sha256\"", |entry| {
        match &entry.event {
            event if entry.seq > below || event.scene().is_none() => {}
            _ if undone => found = Some(entry.seq),
            Event::Reverted { restored, .. } => below = *restored,
            Event::Created { .. } | Event::Upgraded { .. } => return false,
            Event::Adopted { changes, .. } | Event::Applied { changes, .. } if changes.is_empty() => {}
            _ => undone = true,
        }
        found.is_none()
    })?;
    found.ok_or_else(|| {
        Refusal::wrong_state(
            "there is no earlier scene",
            "`blendgate revert --to ENTRY` goes to any entry that `blendgate log` shows, also a later one",
        )
    })
}

/// Goes back to the scene of an entry, and records `then` in the same commit.
pub(crate) fn restore(transaction: &mut Transaction, seq: u64, then: Option<Event>) -> Result<Receipt> {
    let (mut target, mut by_hand) = (None::<Entry>, Vec::new());
    transaction.journal.search(&transaction.project, "\"sha256\"", |entry| {
        if entry.seq <= seq {
            target = Some(entry).filter(|entry| entry.event.scene().is_some());
        } else if matches!(entry.event, Event::Adopted { .. }) {
            by_hand.extend(model::diff::lines(entry.event.changes()));
        }
        target.is_none()
    })?;
    let (restored, scene) = target.and_then(|entry| Some((entry.seq, *entry.event.scene()?))).ok_or_else(|| {
        Refusal::invalid(format!("there was no scene at entry {seq}"), "`blendgate log` shows the entries")
    })?;
    transaction.demand_unpaused()?;
    let on_disk = transaction.unedited_scene()?;
    if scene.blender != on_disk.accepted.blender {
        let next = "check that version out with git, then `blendgate adopt` it";
        return Err(Refusal::wrong_state(
            format!("entry {restored} is from before the move to Blender {}", on_disk.accepted.blender),
            next,
        ));
    }
    if !by_hand.is_empty() {
        let question =
            format!("Undo work that was done by hand? It stays in the history.\n{}", model::wording::list(by_hand));
        let verb = if then.is_some() { "abandon --revert".into() } else { format!("revert --to {restored}") };
        transaction.call.consent.demand(&question, &verb)?;
    }
    let bring_back = || transaction.bring_back(&on_disk.path, scene.sha256, Some(on_disk.source.version.clone()));
    let (current, earlier) = threads::both(|| on_disk.read(), bring_back);
    let changes = crate::scene::compare(transaction.call, Some(&transaction.project), current?, earlier?)?;
    let receipt = Receipt::of(transaction.record(Event::Reverted { scene, restored, changes })?, None);
    then.map(|event| transaction.record(event).map(drop)).transpose()?;
    let commit = Some(transaction.commit_scene()?.0);
    transaction.refresh_writer();
    Ok(Receipt { commit, ..receipt })
}

/// `to` is a journal entry's number, or a commit.
pub fn revert(call: &Call, to: Option<&str>) -> Result<Reply<Receipt>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "revert")?;
    let seq = match to.map(|to| (to, to.parse::<u64>())) {
        None => before_last_edit(&transaction)?,
        Some((_, Ok(seq))) if seq <= transaction.state.seq => seq,
        Some((revision, _)) => {
            let repository = transaction.repository()?;
            let (commit, commits) = (repository.resolve(revision), repository.commits_since(0)?);
            let found = commits.0.iter().find(|(_, landmark)| Some(landmark.commit) == commit).map(|(seq, _)| *seq);
            found.ok_or_else(|| {
                Refusal::invalid(
                    format!("{revision:?} is no entry or commit of this project"),
                    "`blendgate log` shows them",
                )
            })?
        }
    };
    if let Some(change) = transaction.state.change.as_ref().filter(|change| seq < change.start_entry) {
        let message = format!("that would undo work from before change {}, which is open", change.number);
        return Err(Refusal::wrong_state(message, "close it first, with `blendgate commit` or `blendgate abandon`"));
    }
    let undone = transaction.state.scene_entry;
    let receipt = restore(&mut transaction, seq, None)?;
    reply(
        receipt,
        format!(
            "{}; `blendgate revert --to {undone}` brings back what was undone",
            transaction.state.next().instruction
        ),
    )
}
