//! `begin`, `extend`, `commit` and `abandon`: declaring a change, and closing it.

use model::{
    Event, Refusal, Result, Scope,
    change::{Change, Declaration},
    requirement,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Call, Done, Reply, pipeline::transaction::Transaction, project::pages, registry::Verb, reply, review};

/// Declare a change: its outcome and its scope
#[derive(Deserialize, JsonSchema)]
pub struct Begin {
    #[serde(flatten)]
    change: Declaration,
}

impl Verb for Begin {
    type Data = Change;

    fn run(self, call: &Call) -> Result<Reply<Change>> {
        let mut change = self.change;
        change.requirements.iter_mut().for_each(|id| *id = requirement::split_id(id).map_or(id.clone(), |(id, _)| id));
        let mut transaction = Transaction::open(call, call.project()?, "begin")?;
        transaction.record(Event::Began { change, implied: false })?;
        if pages::are_kept(&transaction.project) { transaction.commit().map(drop) } else { transaction.note() }?;
        reply(transaction.state.open_change()?.clone(), transaction.state.next().instruction)
    }
}

/// Widen the open change's scope
#[derive(Deserialize, JsonSchema)]
pub struct Extend {
    /// A scope as a JSON file, or - for standard input
    #[schemars(extend("terminal" = "operand payload only"))]
    payload: Option<Scope>,
    #[serde(flatten)]
    scope: Scope,
}

impl Verb for Extend {
    type Data = Change;

    fn run(self, call: &Call) -> Result<Reply<Change>> {
        let Self { payload, mut scope } = self;
        payload.iter().for_each(|more| scope.merge(more));
        if scope.is_empty() {
            return Err(Refusal::invalid(
                "there is nothing to add",
                "give objects, collections, data, scenes or paths",
            ));
        }
        let mut transaction = Transaction::open(call, call.project()?, "extend")?;
        transaction.record(Event::Extended { scope })?;
        transaction.note()?;
        reply(transaction.state.open_change()?.clone(), transaction.state.next().instruction)
    }
}

/// Accept the open change and close it
#[derive(Deserialize, JsonSchema)]
pub struct CommitChange {}

impl Verb for CommitChange {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let mut transaction = Transaction::open(call, call.project()?, "commit")?;
        let change = transaction.state.open_change()?.number;
        if transaction.state.change_needs_seal() {
            review::demand_round_stands(&mut transaction)?;
        }
        transaction.conclude(Event::Committed { change, implied: false })
    }
}

/// Close the open change without accepting it
#[derive(Deserialize, JsonSchema)]
pub struct Abandon {
    /// Undo its batches, in a new commit
    #[serde(default)]
    pub revert: bool,
    /// Keep it as work in progress: an open task
    #[serde(default)]
    pub keep: bool,
}

impl Verb for Abandon {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let Self { revert, keep } = self;
        if revert && keep {
            return Err(Refusal::invalid("a change is either undone or kept", "give one of revert and keep"));
        }
        let mut transaction = Transaction::open(call, call.project()?, "abandon")?;
        let change = transaction.state.open_change()?.clone();
        // Undoing a change that took up earlier work leaves that work in the scene, and as unfinished as it was.
        let is_resumed = change.needs_review && transaction.state.policy().governed();
        let kept = keep || (revert && is_resumed);
        let event = Event::Abandoned { change: change.number, kept };
        if revert && transaction.state.fingerprint() != Some(change.start.fingerprint) {
            let summary = format!("Abandon change {}, and undo its edits", change.number);
            let receipt = crate::verbs::history::undo::undo_change(&mut transaction, &change, event)?;
            return reply(Done { summary, commit: receipt.commit }, transaction.state.next().instruction);
        }
        if change.batches > 0 || pages::are_kept(&transaction.project) {
            return transaction.conclude(event);
        }
        let summary = event.summary().unwrap_or_default();
        transaction.record(event)?;
        transaction.note()?;
        reply(Done { summary, commit: None }, transaction.state.next().instruction)
    }
}
