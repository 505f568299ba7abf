//! The whole history at a glance, sorted into tasks, rounds and decisions, for the registers and the report.

use std::collections::BTreeMap;

use jiff::Timestamp;
use model::{
    Entry, Event, Hash, ProjectPath, Result, State,
    asset::Asset,
    change::Declaration,
    policy::Registration,
    report::Verdict,
    round::{Decision, Manifest},
};
use serde::{Deserialize, Serialize};
use store::{Journal, Project, disk};

const CACHE: &str = "overview.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Overview {
    /// The project keeps its registers as pages.
    pub documented: bool,
    pub registrations: Vec<Registration>,
    pub tasks: Vec<Task>,
    pub rounds: Vec<Sealed>,
    pub decisions: Vec<Decided>,
    pub assets: BTreeMap<ProjectPath, Asset>,
    pub has_taken_in: bool,
    /// Each intake and download.
    pub arrivals: Vec<Decided>,
    /// The edits of each scene file's open task. They go on its record when it closes, so that a batch need not rewrite any page.
    edits: BTreeMap<u32, Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub number: u32,
    pub change: Declaration,
    pub scope: String,
    pub status: String,
    pub began: Timestamp,
    pub edits: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sealed {
    pub name: String,
    pub time: Timestamp,
    pub manifest: Manifest,
    pub decision: Option<Decision>,
    pub overruled: Option<Verdict>,
    pub approved: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decided {
    pub time: Timestamp,
    pub author: String,
    pub text: String,
}

impl Overview {
    /// The journal as it stands, and then `more`.
    pub fn read(project: &Project, journal: &Journal, more: &[Entry]) -> Result<Self> {
        let mut overview = Self::of(project, journal)?;
        disk::write_cache(&project.local(CACHE), &(&overview, &journal.state));
        overview.take_all(journal.state.clone(), more);
        Ok(overview)
    }

    /// Reads only the entries since the last time, if the journal still continues from there.
    fn of(project: &Project, journal: &Journal) -> Result<Self> {
        if let Some((mut overview, state)) = disk::read_cache::<(Self, State)>(&project.local(CACHE))
            && let Some(since) = journal.continuing(project, state.seq, &state.heads)?
        {
            overview.take_all(state, &since);
            return Ok(overview);
        }
        let mut overview = Self::default();
        Journal::replay(project, &mut |before, node| overview.take(before, &node.entry)).map(|_| overview)
    }

    fn take_all(&mut self, mut state: State, entries: &[Entry]) {
        for entry in entries {
            self.take(&state, entry);
            state.advance(entry, Hash::default());
        }
    }

    /// Whether an entry can change any page. A change that one call opens and closes is no task.
    pub fn heeds(before: &State, entry: &Entry) -> bool {
        let before = before.of(entry.file_before());
        let is_task = |implied: bool| !implied || before.policy().governed();
        match &entry.event {
            Event::Began { implied, .. } => is_task(*implied),
            Event::Committed { .. } | Event::Abandoned { .. } => {
                before.change.as_ref().is_some_and(|change| is_task(change.implied))
            }
            Event::Applied { .. }
            | Event::Refused { .. }
            | Event::Adopted { .. }
            | Event::Reverted { .. }
            | Event::Undone { .. }
            | Event::Finalized { .. } => false,
            Event::Filed { .. } => entry.files.keys().any(|path| path.as_str().ends_with(model::asset::SIDECAR)),
            Event::Ran { .. } | Event::Exported { .. } => false,
            event => event.summary().is_some(),
        }
    }

    pub fn take(&mut self, before: &State, entry: &Entry) {
        let before = &*before.of(entry.file_before());
        if before.change.is_some() {
            self.edits.entry(before.number).or_default().extend(model::diff::lines(entry.event.changes()));
        }
        if matches!(entry.event, Event::Began { .. }) {
            self.edits.remove(&before.number);
        }
        if !Self::heeds(before, entry) {
            return;
        }
        self.has_taken_in |= matches!(entry.event, Event::TakenIn { .. });
        let open = before
            .change
            .as_ref()
            .and_then(|change| Some((self.tasks.iter_mut().rfind(|task| task.number == change.number)?, change)));
        let is_open = |sealed: &&mut Sealed| {
            before.round.as_ref().is_some_and(|round| round.manifest.folder == sealed.manifest.folder)
        };
        match (&entry.event, open, self.rounds.iter_mut().rfind(is_open)) {
            (Event::TakenIn { assets }, ..) => {
                self.assets.extend(assets.iter().map(|asset| (asset.path.clone(), asset.clone())))
            }
            (Event::Filed { .. }, ..) => self.assets.retain(|path, _| entry.files.get(path) != Some(&None)),
            (Event::Documented, ..) => self.documented = true,
            (Event::Registered { registration }, ..) => self.registrations.push((**registration).clone()),
            (Event::Began { change, .. }, ..) => {
                self.tasks
                    .iter_mut()
                    .filter(|task| Some(task.number) == change.resume)
                    .for_each(|task| task.status = "taken up again".into());
                let (number, scope) = (before.changes_begun + 1, change.scope.spoken());
                self.tasks.push(Task {
                    number,
                    change: change.clone(),
                    scope,
                    status: "open".into(),
                    began: entry.time,
                    edits: Vec::new(),
                });
            }
            (event @ (Event::Committed { .. } | Event::Abandoned { .. }), Some((task, change)), _) => {
                (task.scope, task.edits) =
                    (change.declaration.scope.spoken(), self.edits.remove(&before.number).unwrap_or_default());
                task.status = match event {
                    Event::Abandoned { kept: true, .. } => "work in progress",
                    Event::Abandoned { .. } => "abandoned",
                    _ => "done",
                }
                .into();
            }
            (Event::Sealed { manifest, .. }, ..) => {
                let (name, manifest) = (manifest.name(), (**manifest).clone());
                self.rounds.push(Sealed {
                    name,
                    time: entry.time,
                    manifest,
                    decision: None,
                    overruled: None,
                    approved: false,
                });
            }
            (Event::Reviewed { decision, .. }, _, Some(round)) => round.decision = Some(decision.clone()),
            (Event::Overruled { verdict, .. }, _, Some(round)) => round.overruled = Some(*verdict),
            (Event::Approved { .. }, _, Some(round)) => round.approved = true,
            _ => {}
        }
        use Event::{Approved, Checkpointed, Completed, Discarded, Overruled, Registered, Upgraded};
        let list = match entry.event {
            Registered { .. }
            | Upgraded { .. }
            | Discarded { .. }
            | Overruled { .. }
            | Approved { .. }
            | Checkpointed { .. }
            | Completed => &mut self.decisions,
            Event::TakenIn { .. } | Event::Downloaded { .. } => &mut self.arrivals,
            _ => return,
        };
        list.push(Decided {
            time: entry.time,
            author: entry.author.clone(),
            text: entry.event.summary().unwrap_or_default(),
        });
    }
}
