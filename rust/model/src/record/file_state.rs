//! Where one scene file of a project stands: its accepted scene, its open change and its review.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    BlockName, Effect, Entry, Event, Hash, ProjectPath, Refusal, Result, SceneId, advice,
    asset::AssetReceipt,
    change::{Change, Ticket},
    report::{Report, Verdict},
    round::{Round, Tracked},
    scope::Lookup,
    step,
};

/// The author of edits by hand that were committed unasked.
pub const USER: &str = "user";
/// The authors that are a person at Blender, and no agent.
const PEOPLE: [&str; 2] = [USER, "panel"];

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Every call reads this for every file, so what is at its default is not stored.
macro_rules! sparse {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $access:vis $field:ident: $kind:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $($(#[$doc])* #[serde(skip_serializing_if = "is_default")] $access $field: $kind,)*
        }
    };
}

sparse! {
    FileState {
        /// Tells its entries from those of other files, also after it has moved.
        pub number: u32,
        pub scene_path: Option<ProjectPath>,
        /// Another branch may still know it by one of these.
        pub(super) former_paths: Vec<ProjectPath>,
        /// The last accepted scene, and the entry that made it.
        pub scene: Option<SceneId>,
        pub scene_entry: u64,
        pub change: Option<Change>,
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
        pub asset_receipt: Option<AssetReceipt>,
        /// What the user has put beyond any agent.
        pub protected: BTreeSet<BlockName>,
        /// The last entry before edits by hand that no agent's edit has been told of.
        pub unseen_after: Option<u64>,
        /// While another branch's entries are being taken in: what was this branch's own.
        pub(super) before_merge: Option<BeforeMerge>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BeforeMerge {
    pub(super) change: Option<Change>,
    pub(super) scene: Option<SceneId>,
}

impl FileState {
    pub fn accepted(&self) -> Result<(&ProjectPath, &SceneId)> {
        let none = || Refusal::wrong_state("the project has no scene yet", advice![step("init")]);
        self.scene_path.as_ref().zip(self.scene.as_ref()).ok_or_else(none)
    }

    pub fn fingerprint(&self) -> Option<Hash> {
        self.scene.map(|scene| scene.fingerprint)
    }

    /// This branch's own scene, if git has merged another branch's work on the file and no entry says so yet.
    pub fn scene_before_merge(&self) -> Option<SceneId> {
        self.before_merge.as_ref()?.scene
    }

    pub fn awaits_merge(&self) -> bool {
        self.before_merge.is_some()
    }

    /// Work that the other branch had left open was never accepted. No round has seen the merged scene.
    pub(super) fn finish_merge(&mut self, is_governed: bool) {
        let Some(BeforeMerge { change: own_change, .. }) = self.before_merge.take() else { return };
        let left_open = std::mem::replace(&mut self.change, own_change).filter(|change| change.batches > 0);
        if let Some(change) = left_open.filter(|_| is_governed) {
            self.unfinished.insert(change.number, change.declaration.outcome);
        }
        self.tickets.clear();
        self.round.iter_mut().for_each(|round| round.outdated_by.clone_from(&self.scene_path));
        (self.looked, self.finalized, self.checkpointed) = Default::default();
    }

    /// A file that the round's scene uses, and that the entry changes.
    pub(super) fn outdating<'a>(&self, entry: &'a Entry) -> Option<&'a ProjectPath> {
        let uses = &self.round.as_ref()?.manifest.uses;
        let changed = entry.files.iter().find(|(path, hash)| uses.get(path.as_str()).is_some_and(|was| was != *hash));
        changed.map(|(path, _)| path)
    }

    /// `seq` is the entry's number on this branch, and `changes_begun` counts those of all files.
    pub(super) fn take(&mut self, entry: &Entry, seq: u64, changes_begun: u32) {
        let renamed =
            entry.event.changes().iter().filter(|change| change.was.is_some() && entry.event.scene().is_some());
        let followed: Vec<_> = renamed.filter(|change| self.protected.remove(&change.block_before())).collect();
        self.protected.extend(followed.into_iter().map(crate::Difference::block));
        self.tickets.retain(|ticket| ticket.expires.as_second() + 3600 > entry.time.as_second());
        if let Some(scene) = entry.event.scene() {
            (self.scene, self.scene_entry) = (Some(*scene), seq);
        }
        match &entry.event {
            Event::Adopted { changes, .. } if !changes.is_empty() && PEOPLE.contains(&entry.author.as_str()) => {
                self.unseen_after.get_or_insert(seq.saturating_sub(1));
            }
            Event::Applied { .. }
            | Event::Unchanged { .. }
            | Event::Reverted { .. }
            | Event::Undone { .. }
            | Event::Refused { code: crate::Code::Conflict, .. } => self.unseen_after = None,
            _ => {}
        }
        self.advance_work(&entry.event, seq, changes_begun);
        self.advance_review(&entry.event);
    }

    fn advance_work(&mut self, event: &Event, seq: u64, changes_begun: u32) {
        match (event, &mut self.change) {
            (Event::Began { change, implied }, _) => {
                self.change = self.scene.map(|start| Change {
                    number: changes_begun,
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
                if matches!(event, Event::Abandoned { kept: true, .. }) {
                    self.unfinished.insert(change.number, change.declaration.outcome.clone());
                }
                self.change = None;
                self.tickets.clear();
            }
            (Event::Looked { fingerprint }, _) => (self.looked, self.applies_since_look) = (Some(*fingerprint), 0),
            (Event::Finalized { fingerprint, .. }, _) => self.finalized = Some(*fingerprint),
            (Event::Checkpointed { .. }, _) => self.checkpointed = self.fingerprint(),
            (Event::AssetsChecked { fingerprint, used }, _) => {
                self.asset_receipt = Some(AssetReceipt { entry: seq, fingerprint: *fingerprint, files: *used })
            }
            (Event::Protected { blocks }, _) => self.protected.extend(blocks.iter().cloned()),
            (Event::Unprotected { blocks }, _) => self.protected.retain(|block| !blocks.contains(block)),

            _ => {}
        }
    }

    fn advance_review(&mut self, event: &Event) {
        match (event, &mut self.round) {
            (Event::Sealed { manifest, .. }, _) => {
                let earlier = self.round.replace(Round::new((**manifest).clone()));
                self.earlier_reports.extend(earlier.into_iter().flat_map(|round| round.reports));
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
            }
            (Event::Approved { .. }, Some(round)) => round.approved = true,
            _ => {}
        }
    }
}
