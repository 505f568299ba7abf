//! `begin`, `extend`, `commit` and `abandon`: declaring a change, and closing it.

use model::{
    Event, Refusal, Result, Scope,
    change::{Change, Declaration},
    input, requirement,
    role::Act,
};
use serde_json::Value;

use super::revert;
use crate::{Call, Done, Reply, documents, reply, transaction::Transaction};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ending {
    /// Its batches stay.
    #[default]
    Close,
    Revert,
    /// Its batches stay, and it remains an open task.
    Keep,
}

impl Ending {
    pub fn of(revert: bool, keep: bool) -> Self {
        match (revert, keep) {
            (true, _) => Self::Revert,
            (_, true) => Self::Keep,
            _ => Self::Close,
        }
    }
}

pub fn begin(call: &Call, payload: Value) -> Result<Reply<Change>> {
    let mut change: Declaration = input::read(payload, "the change")?;
    change.requirements.iter_mut().for_each(|id| *id = requirement::split_id(id).map_or(id.clone(), |(id, _)| id));
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "begin")?;
    transaction.record(Event::Began { change, implied: false })?;
    if documents::are_kept(&transaction.project) { transaction.commit().map(drop) } else { transaction.note() }?;
    reply(transaction.state.open_change()?.clone(), transaction.state.next().instruction)
}

pub fn extend(call: &Call, scope: Scope) -> Result<Reply<Change>> {
    if scope.is_empty() {
        return Err(Refusal::invalid("there is nothing to add", "give objects, collections, data, scenes or paths"));
    }
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "extend")?;
    transaction.record(Event::Extended { scope })?;
    transaction.note()?;
    reply(transaction.state.open_change()?.clone(), transaction.state.next().instruction)
}

pub fn commit(call: &Call) -> Result<Reply<Done>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "commit")?;
    let change = transaction.state.open_change()?.number;
    if transaction.state.change_needs_seal() {
        transaction.demand_round_stands()?;
    }
    transaction.conclude(Event::Committed { change, implied: false })
}

pub fn abandon(call: &Call, ending: Ending) -> Result<Reply<Done>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "abandon")?;
    let change = transaction.state.open_change()?.clone();
    // Undoing a change that took up earlier work leaves that work in the scene, and as unfinished as it was.
    let is_resumed = change.needs_review && transaction.state.policy().governed();
    let kept = ending == Ending::Keep || (ending == Ending::Revert && is_resumed);
    let event = Event::Abandoned { change: change.number, kept };
    if ending == Ending::Revert && transaction.state.fingerprint() != Some(change.start.fingerprint) {
        let summary = format!("Abandon change {}, and undo its edits", change.number);
        let receipt = revert::restore(&mut transaction, change.start_entry, Some(event))?;
        return reply(Done { summary, commit: receipt.commit }, transaction.state.next().instruction);
    }
    if change.batches > 0 || documents::are_kept(&transaction.project) {
        return transaction.conclude(event);
    }
    let summary = event.summary().unwrap_or_default();
    transaction.record(event)?;
    transaction.note()?;
    reply(Done { summary, commit: None }, transaction.state.next().instruction)
}
