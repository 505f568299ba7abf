//! Where a project stands: what its journal adds up to. Its size does not grow with the journal.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    BlockName, Effect, Entry, Event, Hash, ProjectPath, Refusal, Result, SceneId, advice,
    asset::AssetReceipt,
    change::{Change, Ticket},
    policy::{Policy, Registration},
    report::{Report, Verdict},
    round::{Round, Tracked},
    scope::Lookup,
    step,
};

/// The author of edits by hand that were committed unasked.
pub const USER: &str = "user";
/// The authors that are a person at Blender, and no agent.
const PEOPLE: [&str; 2] = [USER, "panel"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub seq: u64,
    /// The entries that the next one follows. After git has merged branches there are several, until `Merged` joins them.
    pub heads: Vec<Hash>,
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
    /// The hashes of the assets that may not be redistributed, and of the files that hold them.
    pub withheld: BTreeSet<Hash>,
    /// What the user has put beyond any agent.
    pub protected: BTreeSet<BlockName>,
    /// The last entry before edits by hand that no agent's edit has been told of.
    pub unseen_after: Option<u64>,
    /// While another branch's entries are being taken in: what was this branch's own.
    before_merge: Option<BeforeMerge>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct BeforeMerge {
    change: Option<Change>,
    scene: Option<SceneId>,
}

impl State {
    /// This branch's own scene, if git has merged another branch and no entry says so yet.
    pub fn scene_before_merge(&self) -> Option<SceneId> {
        self.before_merge.as_ref()?.scene
    }

    pub fn policy(&self) -> Policy {
        self.registration.as_ref().map(|registration| registration.config.policy.clone()).unwrap_or_default()
    }

    pub fn waivers(&self) -> Vec<crate::problem::Waiver> {
        self.registration.as_ref().map(|registration| registration.config.waivers.clone()).unwrap_or_default()
    }

    pub fn registered(&self) -> Result<&Registration> {
        let next = advice!["have the user confirm the requirements and policy: ", step("register")];
        self.registration.as_ref().ok_or_else(|| Refusal::wrong_state("the project is not registered yet", next))
    }

    pub fn accepted(&self) -> Result<(&ProjectPath, &SceneId)> {
        let none = || Refusal::wrong_state("the project has no scene yet", advice![step("init")]);
        self.scene_path.as_ref().zip(self.scene.as_ref()).ok_or_else(none)
    }

    pub fn fingerprint(&self) -> Option<Hash> {
        self.scene.map(|scene| scene.fingerprint)
    }

    /// Takes in the next entry. Whether the rules allow it is for `admit` to say.
    pub fn advance(&mut self, entry: &Entry, hash: Hash) {
        (self.seq, self.heads) = (entry.seq, vec![hash]);
        self.take(entry);
    }

    /// Takes in an entry that came from another branch, under the next free number.
    pub fn advance_by_merged(&mut self, entry: &Entry, hash: Hash) {
        if self.before_merge.is_none() {
            self.before_merge = Some(BeforeMerge { change: self.change.take(), scene: self.scene });
        }
        self.seq += 1;
        let joined = self.heads.split_off(1.min(self.heads.len()));
        self.heads.extend(joined.into_iter().filter(|head| !entry.parents.contains(head)));
        self.heads.push(hash);
        if !matches!(entry.event, Event::Merged { .. }) {
            self.take(entry);
        }
    }

    /// Work that the other branch had left open was never accepted. No round has seen the merged scene.
    fn finish_merge(&mut self) {
        let Some(BeforeMerge { change: own_change, .. }) = self.before_merge.take() else { return };
        let left_open = std::mem::replace(&mut self.change, own_change).filter(|change| change.batches > 0);
        if let Some(change) = left_open.filter(|_| self.policy().governed()) {
            self.unfinished.insert(change.number, change.declaration.outcome);
        }
        self.tickets.clear();
        self.round.iter_mut().for_each(|round| round.outdated_by.clone_from(&self.scene_path));
        (self.completed, self.looked, self.finalized, self.checkpointed) = Default::default();
    }

    /// Format 1 did not list what it withheld, but it followed from what each output was made of.
    fn withhold(&mut self, entry: &Entry) {
        let is_derived = entry.format == 1
            && match &entry.event {
                Event::Exported { export } => export.uses.values().flatten().any(|hash| self.withheld.contains(hash)),
                Event::Ran { run } => {
                    run.source.is_some() && run.inputs.values().any(|hash| self.withheld.contains(hash))
                }
                _ => false,
            };
        let outputs = entry.files.iter().filter(|(path, _)| is_derived && !path.is_within(".blendgate"));
        self.withheld.extend(outputs.filter_map(|(_, hash)| *hash).filter(|hash| *hash != Hash::of("")));
        self.withheld.extend(&entry.withheld);
    }

    fn take(&mut self, entry: &Entry) {
        self.withhold(entry);
        let renamed =
            entry.event.changes().iter().filter(|change| change.was.is_some() && entry.event.scene().is_some());
        let followed: Vec<_> = renamed.filter(|change| self.protected.remove(&change.block_before())).collect();
        self.protected.extend(followed.into_iter().map(crate::Difference::block));
        self.tickets.retain(|ticket| ticket.expires.as_second() + 3600 > entry.time.as_second());
        if let Some(scene) = entry.event.scene() {
            self.completed &= self.fingerprint() == Some(scene.fingerprint);
            (self.scene, self.scene_entry) = (Some(*scene), self.seq);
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
        match &entry.event {
            Event::Adopted { changes, .. } if !changes.is_empty() && PEOPLE.contains(&entry.author.as_str()) => {
                self.unseen_after.get_or_insert(self.seq.saturating_sub(1));
            }
            Event::Applied { .. }
            | Event::Unchanged { .. }
            | Event::Reverted { .. }
            | Event::Undone { .. }
            | Event::Refused { code: crate::Code::Conflict, .. } => self.unseen_after = None,
            _ => {}
        }
        self.advance_work(entry);
        self.advance_review(&entry.event);
        if matches!(entry.event, Event::Merged { .. }) {
            self.finish_merge();
        }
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
            (Event::Refused { ticket, .. } | Event::Unchanged { ticket, .. }, _) => {
                self.tickets.retain(|held| Some(held.id) != *ticket)
            }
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
                self.asset_receipt = Some(AssetReceipt { entry: self.seq, fingerprint: *fingerprint, files: *used })
            }
            (Event::Protected { blocks }, _) => self.protected.extend(blocks.iter().cloned()),
            (Event::Unprotected { blocks }, _) => self.protected.retain(|block| !blocks.contains(block)),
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
