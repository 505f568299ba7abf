//! Where a project stands: what its journal adds up to. Its size does not grow with the journal.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Effect, Entry, Event, Hash, ProjectPath, Refusal, Result, SceneId,
    asset::AssetReceipt,
    change::{Change, Ticket},
    policy::{Policy, Registration},
    report::{Report, Verdict},
    round::{Round, Tracked},
    scope::Lookup,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub seq: u64,
    pub head: Hash,
    pub scene_path: Option<ProjectPath>,
    /// The last accepted scene, and the entry that made it.
    pub scene: Option<SceneId>,
    pub scene_entry: u64,
    pub registration: Option<Registration>,
    pub registrations: u32,
    pub change: Option<Change>,
    pub changes_begun: u32,
    /// Changes kept as work in progress, with their outcomes.
    pub unfinished: BTreeMap<u32, String>,
    pub tickets: Vec<Ticket>,
    pub applies_since_look: u32,
    /// The fingerprints at the last look, finalize and checkpoint.
    pub looked: Option<Hash>,
    pub finalized: Option<Hash>,
    pub checkpointed: Option<Hash>,
    pub round: Option<Round>,
    /// As the last settled round left them.
    pub findings: Vec<Tracked>,
    /// Each grader's last report from before this round.
    pub earlier_reports: BTreeMap<String, Report>,
    pub completed: bool,
    pub asset_receipt: Option<AssetReceipt>,
    /// The hashes of the assets that may not be redistributed.
    pub withheld: BTreeSet<Hash>,
}

impl State {
    pub fn policy(&self) -> Policy {
        self.registration.as_ref().map(|registration| registration.config.policy.clone()).unwrap_or_default()
    }

    pub fn registered(&self) -> Result<&Registration> {
        let next = "have the user confirm the requirements and policy: `blendgate register`";
        self.registration.as_ref().ok_or_else(|| Refusal::wrong_state("the project is not registered yet", next))
    }

    pub fn accepted(&self) -> Result<(&ProjectPath, &SceneId)> {
        let none = || Refusal::wrong_state("the project has no scene yet", "`blendgate init`");
        self.scene_path.as_ref().zip(self.scene.as_ref()).ok_or_else(none)
    }

    pub fn fingerprint(&self) -> Option<Hash> {
        self.scene.map(|scene| scene.fingerprint)
    }

    /// Takes in the next entry. Whether the rules allow it is for `admit` to say.
    pub fn advance(&mut self, entry: &Entry, hash: Hash) {
        (self.seq, self.head) = (entry.seq, hash);
        self.tickets.retain(|ticket| ticket.expires.as_second() + 3600 > entry.time.as_second());
        if let Some(scene) = entry.event.scene() {
            self.completed &= self.fingerprint() == Some(scene.fingerprint);
            (self.scene, self.scene_entry) = (Some(*scene), entry.seq);
        }
        if let Some(round) = &mut self.round {
            let changed = entry
                .files
                .iter()
                .find(|(path, hash)| round.manifest.uses.get(path.as_str()).is_some_and(|was| was != *hash));
            if let Some((path, _)) = changed {
                round.outdated_by = Some(path.clone());
                self.completed = false;
            }
        }
        self.advance_work(entry);
        self.advance_review(&entry.event);
    }

    fn advance_work(&mut self, entry: &Entry) {
        match (&entry.event, &mut self.change) {
            (Event::Created { path, .. }, _) => self.scene_path = Some(path.clone()),
            (Event::Registered { registration }, _) => {
                self.scene_path = Some(registration.config.scene.clone());
                self.registration = Some((**registration).clone());
                self.registrations += 1;
                self.completed = false;
            }
            (Event::Began { change, implied }, _) => {
                self.changes_begun += 1;
                self.completed = false;
                self.change = self.scene.map(|start| Change {
                    number: self.changes_begun,
                    declaration: change.clone(),
                    implied: *implied,
                    start,
                    start_entry: self.scene_entry,
                    batches: 0,
                    needs_review: change.resume.is_some_and(|number| self.unfinished.remove(&number).is_some()),
                });
            }
            (Event::Extended { scope }, Some(change)) => change.declaration.scope.merge(scope),
            (Event::Ticketed { ticket }, _) => self.tickets.push(ticket.clone()),
            (Event::Applied { ticket, changes, .. }, Some(change)) => {
                self.tickets.retain(|held| held.id != *ticket);
                self.applies_since_look += 1;
                change.batches += 1;
                let declared = std::cell::OnceCell::new();
                for renamed in changes.iter().filter(|difference| difference.change == Effect::Renamed) {
                    if declared.get_or_init(|| Lookup::new(&change.declaration.scope)).names(&renamed.block_before()) {
                        change.declaration.scope.add(renamed.block());
                    }
                }
            }
            (Event::Refused { ticket, .. }, _) => self.tickets.retain(|held| Some(held.id) != *ticket),
            (Event::Abandoned { .. } | Event::Committed { .. }, Some(change)) => {
                if matches!(entry.event, Event::Abandoned { kept: true, .. }) {
                    self.unfinished.insert(change.number, change.declaration.outcome.clone());
                }
                self.change = None;
                self.tickets.clear();
            }
            (Event::Looked { fingerprint }, _) => (self.looked, self.applies_since_look) = (Some(*fingerprint), 0),
            (Event::Finalized { fingerprint, .. }, _) => self.finalized = Some(*fingerprint),
            (Event::Checkpointed { .. }, _) => self.checkpointed = self.fingerprint(),
            (Event::TakenIn { assets }, _) => self
                .withheld
                .extend(assets.iter().filter(|asset| !asset.rights.redistributable).map(|asset| asset.sha256)),
            (Event::AssetsChecked { fingerprint, used }, _) => {
                self.asset_receipt = Some(AssetReceipt { entry: entry.seq, fingerprint: *fingerprint, files: *used })
            }
            (Event::Completed, _) => self.completed = true,
            _ => {}
        }
    }

    fn advance_review(&mut self, event: &Event) {
        match (event, &mut self.round) {
            (Event::Sealed { manifest, .. }, _) => {
                let earlier = self.round.replace(Round::new((**manifest).clone()));
                self.earlier_reports.extend(earlier.into_iter().flat_map(|round| round.reports));
                self.completed = false;
            }
            (Event::Assigned { grader, assignment }, Some(round)) => {
                _ = round.assignments.insert(grader.clone(), assignment.clone())
            }
            (Event::Graded { grader, report, .. }, Some(round)) => {
                round.assignments.remove(grader);
                round.failures.remove(grader);
                round.reports.insert(grader.clone(), report.clone());
                round.decision = None;
            }
            (Event::GradeFailed { grader, reason }, Some(round)) => {
                round.assignments.remove(grader);
                round.failures.insert(grader.clone(), reason.clone());
            }
            (Event::Reviewed { decision, .. }, Some(round)) => {
                if decision.verdict != Verdict::Blocked {
                    self.findings = decision.findings.clone();
                }
                round.decision = Some(decision.clone());
            }
            (Event::Overruled { verdict, .. }, Some(round)) => {
                (round.overruled, round.approved) = (Some(*verdict), *verdict == Verdict::Pass);
                self.completed = false;
            }
            (Event::Approved { .. }, Some(round)) => round.approved = true,
            _ => {}
        }
    }
}
