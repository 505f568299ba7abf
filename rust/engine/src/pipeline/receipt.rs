//! What an edit did.

use std::collections::BTreeSet;

use model::{
    Advice, Difference, Entry, Event, Hash, ProjectPath, Result, Severity, problem::ProblemChanges, role::Act, wording,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    pipeline::{resend, transaction::Transaction},
    text,
    text::{Text, indented},
};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Receipt {
    /// Only where one commit edits several scene files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<ProjectPath>,
    pub outcome: String,
    pub entry: u64,
    /// None if nothing changed.
    pub commit: Option<String>,
    pub fingerprint: Option<Hash>,
    pub changes: Vec<Difference>,
    pub problems: ProblemChanges,
    /// What people changed by hand since the last edit. It is committed apart, as theirs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_hand: Vec<Difference>,
    /// The scene files that link what it changed, themselves or through a library.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub affects: BTreeSet<ProjectPath>,
    /// Those of the further scene files that the same commit edits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Receipt>,
    /// This is the receipt of an earlier call with the same key; nothing was done now.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
}

impl Receipt {
    pub fn of(entry: &Entry) -> Self {
        let (outcome, problems) = match &entry.event {
            Event::Applied { problems, outcome, .. } => (outcome.clone(), problems.clone()),
            Event::Unchanged { outcome, .. } => (outcome.clone(), ProblemChanges::default()),
            event => (event.summary().unwrap_or_default(), ProblemChanges::default()),
        };
        let (fingerprint, changes) = (entry.event.scene().map(|scene| scene.fingerprint), entry.event.changes().into());
        Self {
            outcome: wording::one_line(&outcome),
            entry: entry.seq,
            fingerprint,
            changes,
            problems,
            ..Self::default()
        }
    }

    /// The next step after it.
    pub fn advice(&self, transaction: &Transaction) -> Result<Advice> {
        Ok(if self.replayed && resend::was_undone(transaction, self.entry)? {
            "that edit has been undone since; to make it again, send it with a new key".into()
        } else if transaction.call.role.may(Act::Observe) {
            transaction.state.next().instruction
        } else {
            "report this receipt to the orchestrator".into()
        })
    }
}

/// An agent reads every reply, so each part of one is kept to about this many bytes.
const PART_BYTES: usize = 330;

impl Receipt {
    fn change_lines(&self) -> Vec<String> {
        let rest = |more| format!("and {more} more; a diff from {} to {} has them all", self.entry - 1, self.entry);
        text::within(PART_BYTES, text::changes(&self.changes), rest)
    }

    pub fn hand_lines(&self) -> Vec<String> {
        let lines = if self.by_hand.is_empty() { Vec::new() } else { text::changes(&self.by_hand) };
        text::within(PART_BYTES, lines, |more| format!("and {more} more, in the log"))
            .iter()
            .map(|line| format!("by hand, before this: {line}"))
            .collect()
    }

    fn problem_lines(&self) -> Vec<String> {
        text::within(PART_BYTES, text::grouped_problems(&self.problems.caused), |more| {
            format!("and {more} more; check lists every problem")
        })
    }

    fn cured_lines(&self) -> Vec<String> {
        let cured = self.problems.cured.iter().filter(|problem| problem.severity > Severity::Note);
        text::within(PART_BYTES / 4, cured.map(|problem| problem.message.clone()).collect(), |more| {
            format!("{more} more")
        })
    }
}

impl Text for Receipt {
    fn lines(&self) -> Vec<String> {
        let again = if self.replayed { " (done earlier under this key; nothing was done now)" } else { "" };
        let place =
            self.commit.as_ref().map(|commit| format!(" [entry {}, {}]", self.entry, &commit[..7])).unwrap_or_default();
        let cured = self.cured_lines().into_iter().map(|line| format!("cured: {line}"));
        let body = self.change_lines().into_iter().chain(self.problem_lines()).chain(cured).chain(self.hand_lines());
        let affects = (!self.affects.is_empty()).then(|| format!("affects {}", wording::list(&self.affects)));
        let file = self.file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default();
        let own = [format!("{file}{}{place}{again}", self.outcome)].into_iter().chain(indented(body.chain(affects)));
        own.chain(self.others.iter().flat_map(Text::lines)).collect()
    }

    fn for_agent(&self) -> Option<Value> {
        let changes = if self.changes.is_empty() { Vec::new() } else { self.change_lines() };
        Some(json!({
            "entry": self.entry, "commit": self.commit.as_ref().map(|commit| &commit[..7]), "replayed": self.replayed.then_some(true),
            "changes": changes, "problems": self.problem_lines(), "cured": self.cured_lines(), "by_hand": self.hand_lines(),
            "affects": (!self.affects.is_empty()).then(|| wording::list(&self.affects)), "file": self.file,
            "others": self.others.iter().map(Text::for_agent).collect::<Vec<_>>(),
        }))
    }
}
