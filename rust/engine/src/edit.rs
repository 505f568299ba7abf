//! The steps that every edit of the scene passes, whether a batch or a script made it: authorise, judge, accept.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use link::message::{Edited, Inspection};
use model::{
    Code, Difference, Effect, Entry, Event, Hash, Refusal, Result, SceneId, Scope,
    change::{self, Declaration, Ticket},
    event::Key,
    expectation, gate,
    problem::Shift,
};
use serde::Serialize;

use crate::{
    candidate::Candidate,
    disk,
    files::assets,
    scene::{OnDisk, Saved},
    threads,
    transaction::Transaction,
};

#[derive(Clone, Debug, Serialize)]
pub struct Receipt {
    pub outcome: String,
    pub entry: u64,
    pub commit: Option<String>,
    pub fingerprint: Option<Hash>,
    pub changes: Vec<Difference>,
    pub problems: Shift,
    /// This is the receipt of an earlier call with the same key; nothing was done now.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
}

impl Receipt {
    pub(crate) fn of(entry: &Entry, commit: Option<String>) -> Self {
        let problems = match &entry.event {
            Event::Applied { problems, .. } => problems.clone(),
            _ => Shift::default(),
        };
        let (outcome, fingerprint) =
            (entry.event.summary().unwrap_or_default(), entry.event.scene().map(|scene| scene.fingerprint));
        Self {
            outcome,
            entry: entry.seq,
            commit,
            fingerprint,
            changes: entry.event.changes().into(),
            problems,
            replayed: false,
        }
    }
}

pub(crate) struct Baseline {
    saved: Saved,
    is_file: bool,
    /// For the edited scene. Touching new memory takes longer than reading into it, so that is done while Blender works.
    room: Vec<u8>,
}

/// The scene before an edit, as the editing Blender has it. `snapshot` is where Blender saved that, if it may differ
/// from the file.
pub(crate) fn baseline(on_disk: &OnDisk, snapshot: Option<&PathBuf>) -> Result<Baseline> {
    let saved = snapshot.map_or_else(|| on_disk.read(), |path| Saved::read(path))?;
    // Zeros would be left untouched.
    let room = vec![1; saved.bytes.len() + saved.bytes.len() / 16];
    Ok(Baseline { saved, is_file: snapshot.is_none(), room })
}

/// What the gate made of an edit.
pub(crate) struct Judged {
    pub candidate: Candidate,
    pub scene: SceneId,
    pub changes: Vec<Difference>,
}

impl Transaction<'_> {
    /// Makes sure that a change is open for work on `named`. A change that a payload opened grows to take it in.
    pub(crate) fn imply_change(&mut self, outcome: &str, named: Scope) -> Result<()> {
        match &self.state.change {
            None => {
                let change = Declaration { outcome: outcome.into(), scope: named, ..Declaration::default() };
                self.record(Event::Began { change, implied: true }).map(drop)
            }
            Some(change) if change.implied && !named.is_empty() => {
                self.record(Event::Extended { scope: named }).map(drop)
            }
            Some(_) => Ok(()),
        }
    }

    /// Closes a change that a payload opened, unless policy wants it reviewed.
    pub(crate) fn close_implied(&mut self) -> Result<()> {
        match &self.state.change {
            Some(change) if change.implied && !self.state.change_needs_seal() && self.state.tickets.is_empty() => {
                self.record(Event::Committed { change: change.number, implied: true }).map(drop)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn issue(&mut self, payload: Hash) -> Result<(String, Ticket)> {
        let (token, fingerprint) = (disk::token()?, self.state.accepted()?.1.fingerprint);
        let ticket = Ticket {
            id: Hash::of(&token),
            payload,
            fingerprint,
            expires: change::expiry(self.now, self.state.policy().ticket_minutes),
        };
        self.record(Event::Ticketed { ticket: ticket.clone() })?;
        Ok((token, ticket))
    }

    /// The ticket that a piece of work is to spend: the given one or, where roles are shared, a new one.
    pub(crate) fn authorise(
        &mut self,
        token: Option<&str>,
        payload: Hash,
        outcome: &str,
        named: Scope,
    ) -> Result<Hash> {
        match token {
            Some(token) => self.state.may_spend(Hash::of(token), payload, self.now).map(|()| Hash::of(token)),
            None if self.state.policy().separate_roles => {
                let next = "get a token with `blendgate ticket`, and hand it to a worker with the payload";
                Err(Refusal::new(
                    Code::Forbidden,
                    "roles are separate in this project, so every edit needs a ticket",
                    next,
                ))
            }
            None => self.imply_change(outcome, named).and_then(|()| self.issue(payload)).map(|(_, ticket)| ticket.id),
        }
    }

    /// The diff is the gate. The candidate is made beside it, as most batches pass.
    pub(crate) fn judge(
        &mut self,
        on_disk: &OnDisk,
        mut baseline: Baseline,
        staged: PathBuf,
        edited: &Edited,
    ) -> Result<Judged> {
        let named = edited.reached.iter().chain(&edited.brought).cloned().collect();
        self.imply_change("", named)?;
        let change = self.state.open_change()?.clone();
        let bytes = std::sync::Arc::new(disk::read_into(std::mem::take(&mut baseline.room), &staged)?);
        let make = self.candidate_maker(&on_disk.path, Some(staged))?;
        let withheld = self.state.withheld.clone();
        let gate = |before: &Saved| {
            let after = Saved::new(bytes.clone(), "the saved copy")?;
            let (changes, mut scope) = (blend::diff(&before.content, &after.content), change.declaration.scope.clone());
            let brought: BTreeSet<_> = edited.brought.iter().collect();
            let added = changes.iter().filter(|found| found.change == Effect::Added).map(Difference::block);
            added.filter(|block| brought.contains(block)).for_each(|block| scope.add(block));
            gate::check(&scope, &changes, &before.content, &after.content, !change.implied)?;
            assets::demand_distributable(&after.content, &withheld)?;
            Ok((changes, after.content.fingerprint(), after.content.series()))
        };
        let (accepted, is_on_disk) = (on_disk.accepted.sha256, on_disk.id.sha256 == on_disk.accepted.sha256);
        let ((changes, fingerprint, blender), candidate) = if baseline.is_file && is_on_disk {
            let (candidate, verdict) =
                threads::both(|| make(&bytes, Some((accepted, &baseline.saved.bytes))), || gate(&baseline.saved));
            threads::let_go(baseline);
            (verdict?, candidate?)
        } else {
            // One after the other, so that no more than two scenes are ever in memory.
            let verdict = gate(&baseline.saved)?;
            drop(baseline);
            let previous = if is_on_disk {
                disk::read(&on_disk.source.path)
            } else {
                self.repository()?.scene(&on_disk.path, accepted).map(|version| version.bytes)
            };
            (verdict, make(&bytes, previous.as_deref().ok().map(|previous| (accepted, previous)))?)
        };
        threads::let_go(bytes);
        Ok(Judged { scene: SceneId { sha256: candidate.sha256, fingerprint, blender }, candidate, changes })
    }

    /// Records and commits an edit that has passed, with what `also` adds. Gives the receipt and the scene file's new version.
    #[allow(clippy::too_many_arguments)]
    pub(crate) fn accept(
        &mut self,
        on_disk: &OnDisk,
        judged: Judged,
        ticket: Hash,
        outcome: String,
        found: Inspection,
        key: Option<Key>,
        also: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<(Receipt, String)> {
        expectation::demand(&found.outcomes, "change the batch so that these hold, and send it again")?;
        let Judged { candidate, scene, changes } = judged;
        let renamed: BTreeMap<_, _> =
            changes.iter().filter_map(|found| Some((found.was.as_deref()?, found.name.as_str()))).collect();
        let problems = Shift::between(found.before, found.problems, &renamed);
        self.put_scene(&on_disk.path, candidate, Some(on_disk.source.version.clone()))?;
        let receipt =
            Receipt::of(self.record_once(Event::Applied { ticket, outcome, scene, changes, problems }, key)?, None);
        also(self)?;
        self.close_implied()?;
        let (commit, version) = self.commit_scene()?;
        Ok((Receipt { commit: Some(commit), ..receipt }, version))
    }

    pub(crate) fn waivers(&self) -> Vec<model::problem::Waiver> {
        self.state.registration.as_ref().map(|registration| registration.config.waivers.clone()).unwrap_or_default()
    }
}
