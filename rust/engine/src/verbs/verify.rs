//! `verify`: recomputes the chain, the hashes, the keys and the verdicts from what a clone holds. It needs no Blender.

use std::collections::BTreeMap;

use model::{
    Code, Entry, Event, Hash, ProjectPath, Refusal, Result, State,
    policy::{SPEC, TECHNICAL},
    report::{Checks, Report},
    role::Act,
    round::{CHECKS_FILE, REVIEWS_FOLDER},
    wording,
};
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    Call, Reply, disk, documents,
    git::{Commits, Repository},
    journal::{self, Journal},
    ledger::Ledger,
    project::Project,
    reply,
    scene::Saved,
    transaction::Transaction,
};

#[derive(Clone, Debug, Serialize)]
pub struct Alteration {
    pub path: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Verified {
    pub entries: u64,
    pub commits: usize,
    pub rounds: u32,
    pub files: usize,
    /// Documents that people may edit, and that were last changed by hand.
    pub edited_outside: Vec<ProjectPath>,
}

struct Audit<'a> {
    project: &'a Project,
    commits: Commits,
    altered: Vec<Alteration>,
    /// Each file's last recorded hash, and whether it is a record rather than a working document.
    files: BTreeMap<ProjectPath, (Option<Hash>, bool)>,
    ledger: Ledger,
    committed: u64,
}

impl Audit<'_> {
    fn flag(&mut self, path: impl ToString, message: impl Into<String>) {
        self.altered.push(Alteration { path: path.to_string(), message: message.into() });
    }

    fn entry(&mut self, before: &State, entry: &Entry, hash: Hash, committed: bool) {
        if let Err(refusal) = before.admit(entry) {
            self.flag(journal::FOLDER, format!("entry {} breaks the rules: {}", entry.seq, refusal.message));
        }
        if let Some(landmark) = self.commits.0.get(&entry.seq).filter(|landmark| landmark.head != hash).copied() {
            self.flag(
                journal::FOLDER,
                format!(
                    "entry {} is not the one that commit {} recorded",
                    entry.seq,
                    landmark.commit.to_hex_with_len(7)
                ),
            );
        }
        if let (Event::Graded { grader, report, .. }, Some(round)) = (&entry.event, &before.round) {
            let path = round.manifest.folder.join(CHECKS_FILE);
            let checks: Option<Checks> =
                disk::read(&self.project.path(&path)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            let recompute = [(TECHNICAL, Report::technical as fn(&_, &_) -> _), (SPEC, Report::spec)]
                .into_iter()
                .find(|(name, _)| name == grader);
            if recompute.zip(checks).is_some_and(|((_, grade), checks)| grade(&round.manifest, &checks) != *report) {
                self.flag(path, format!("does not lead to the {grader} report of entry {}", entry.seq));
            }
        }
        self.files.extend(entry.files.iter().map(|(path, hash)| (path.clone(), (*hash, entry.event.writes_records()))));
        if committed {
            self.committed = entry.seq;
            self.ledger.take(before, entry);
        }
    }

    fn history(&mut self) -> Result<()> {
        match self.commits.0.last_key_value().map(|(seq, _)| *seq) {
            Some(last) if last > self.committed => {
                self.flag(journal::FOLDER, format!("ends at entry {}, but git recorded {last}", self.committed))
            }
            _ => {}
        }
        // Entries added by hand would be chained and lawful, but not in any commit of ours.
        for path in Repository::open(self.project)?.uncommitted(journal::FOLDER, None)? {
            self.flag(path, "differs from what git holds");
        }
        Ok(())
    }

    fn scene(&mut self, state: &State) -> Result<()> {
        let (path, accepted) = state.accepted()?;
        if disk::hash(&self.project.path(path)) == Ok(accepted.sha256) {
            return Ok(());
        }
        let edits = Saved::new(disk::read(&self.project.path(path)).unwrap_or_default(), "it").and_then(|saved| {
            let original = Saved::new(Repository::open(self.project)?.scene(path, accepted.sha256)?.bytes, path)?;
            let same_series = saved.content.series() == accepted.blender;
            Ok(if same_series {
                model::diff::lines(&blend::diff(&original.content, &saved.content))
            } else {
                vec!["saved by another Blender".into()]
            })
        });
        match edits {
            Ok(edits) if edits.is_empty() => {}
            Ok(edits) => self.flag(path, format!("is not the accepted scene: {}", wording::list(edits))),
            Err(refusal) => self.flag(path, format!("is not the accepted scene: {}", refusal.message)),
        }
        Ok(())
    }

    /// Gives the working documents that differ; a record that differs is flagged.
    fn files(&mut self, state: &State) -> Result<Vec<ProjectPath>> {
        let (project, mut edited) = (self.project, Vec::new());
        let differs = |(path, (hash, _)): &(&ProjectPath, &(Option<Hash>, bool))| {
            hash.map_or_else(|| false, |hash| !project.holds(path, hash))
        };
        for (path, (_, is_record)) in self.files.clone().par_iter().filter(differs).collect::<Vec<_>>() {
            let frozen =
                state.registration.as_ref().is_some_and(|registration| registration.documents.contains_key(path));
            match project.path(path).exists() {
                // What was kept out of git, by its licence or by the user's ignore rules, is not in a clone.
                false
                    if Repository::open(project)?
                        .writer()
                        .and_then(|mut writer| writer.is_ignored(path))
                        .unwrap_or(false) => {}
                _ if !frozen && !is_record => edited.push(path.clone()),
                false => self.flag(path, "is missing"),
                true => self.flag(
                    path,
                    if frozen { "has changed since it was registered" } else { "does not match its recorded hash" },
                ),
            }
        }
        let reviews = project.path(&ProjectPath::fixed(REVIEWS_FOLDER));
        for path in disk::files_below(&reviews).unwrap_or_default().iter().map(|file| project.relative(file)) {
            if !self.files.contains_key(&ProjectPath::fixed(&path)) && !path.ends_with(".DS_Store") {
                self.flag(path, "is among the sealed evidence, but no seal wrote it");
            }
        }
        for (path, _) in documents::stale_views(project, &self.ledger, |_| true)? {
            self.flag(path, "does not say what the journal says");
        }
        Ok(edited)
    }
}

pub(crate) fn audit(project: &Project) -> Result<Verified> {
    let commits = Repository::open(project)?.commits_since(0)?;
    let mut audit = Audit {
        project,
        commits,
        altered: Vec::new(),
        files: BTreeMap::new(),
        ledger: Ledger::default(),
        committed: 0,
    };
    let mut verified = Verified::default();
    match Journal::replay(project, &mut |before, entry, hash, committed| audit.entry(before, entry, hash, committed)) {
        Err(refusal) if refusal.code == Code::Altered => {
            let (path, message) = refusal.message.split_once(": ").unwrap_or((journal::FOLDER, &refusal.message));
            audit.flag(path, message);
        }
        replayed => {
            let state = replayed?.state;
            audit.history()?;
            if state.seq > 0 {
                audit.scene(&state)?;
            }
            let (edited_outside, rounds) =
                (audit.files(&state)?, state.round.as_ref().map_or(0, |round| round.manifest.round));
            verified = Verified {
                entries: state.seq,
                commits: audit.commits.0.len(),
                rounds,
                files: audit.files.len(),
                edited_outside,
            };
        }
    }
    if audit.altered.is_empty() {
        return Ok(verified);
    }
    let lines = audit.altered.iter().map(|found| format!("{} {}", found.path, found.message));
    let next = "restore these from git; an edit to the scene can be taken in with `blendgate adopt`";
    Err(Refusal::new(Code::Altered, "the record does not hold", next)
        .notes(lines)
        .with("altered", &audit.altered)
        .with("edited_outside", verified.edited_outside))
}

pub fn verify(call: &Call) -> Result<Reply<Verified>> {
    let project = call.project(Act::Observe)?;
    // The lock only keeps a commit from landing halfway through; a read-only clone is verified without it.
    let _quiet = Transaction::open(call, project.clone(), "verify");
    reply(audit(&project)?, "")
}
