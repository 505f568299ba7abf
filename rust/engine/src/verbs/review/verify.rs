//! `verify`: recomputes the chain, the hashes, the keys and the verdicts from what a clone holds, and reads the history
//! back. It compares data, never wording, and needs no Blender.

use std::collections::{BTreeMap, BTreeSet};

use model::{
    Code, Entry, Event, Hash, ProjectPath, Refusal, Result, State, advice,
    policy::{SPEC, TECHNICAL},
    report::{Checks, Report},
    round::{CHECKS_FILE, REVIEWS_FOLDER},
    step, wording,
    wording::count,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{
    Journal, Project, Repository, disk,
    git::Extent,
    journal::{Graph, Node},
    project::JOURNAL_FOLDER,
};

use crate::{
    Call, Reply,
    pipeline::transaction::Transaction,
    project::{overview::Overview, pages, scene::Saved, state_of},
    registry::Verb,
    reply,
    text::{Text, indented},
};

const HISTORY: &str = ".git";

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
    repository: Repository,
    altered: Vec<Alteration>,
    /// Each file's last recorded hash, and whether it is a record rather than a working document.
    files: BTreeMap<ProjectPath, (Option<Hash>, bool)>,
    /// What another branch recorded for a file before it was merged. Git may have taken either side.
    other_versions: BTreeSet<(ProjectPath, Hash)>,
    /// The generated part of each page, as it was last written.
    pages: BTreeMap<ProjectPath, Hash>,
    overview: Overview,
    committed: BTreeSet<Hash>,
}

impl Audit<'_> {
    fn flag(&mut self, path: impl ToString, message: impl Into<String>) {
        self.altered.push(Alteration { path: path.to_string(), message: message.into() });
    }

    /// Holds an entry to the rules, on the branch that wrote it.
    fn judge(&mut self, before: &State, entry: &Entry) {
        if let Err(refusal) = before.admit(entry) {
            self.flag(JOURNAL_FOLDER, format!("entry {} breaks the rules: {}", entry.seq, refusal.message));
        }
        if let (Event::Graded { grader, report, .. }, Some(round)) =
            (&entry.event, before.file_at(entry.file.as_ref()).and_then(|file| file.round.as_ref()))
        {
            let path = round.manifest.folder.join(CHECKS_FILE);
            let checks: Option<Checks> =
                disk::read(&self.project.path(&path)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            let recompute = [(TECHNICAL, Report::technical as fn(&_, &_) -> _), (SPEC, Report::spec)]
                .into_iter()
                .find(|(name, _)| name == grader);
            if recompute
                .zip(checks)
                .is_some_and(|((_, grade), checks)| !grade(&round.manifest, &checks).agrees_with(report))
            {
                self.flag(path, format!("does not lead to the {grader} report of entry {}", entry.seq));
            }
        }
    }

    fn take(&mut self, before: &State, Node { entry, hash, file, is_merged, .. }: &Node) {
        if file.is_none() {
            return self.judge(before, entry);
        }
        for (path, hash) in &entry.files {
            let earlier = self.files.insert(path.clone(), (*hash, entry.event.writes_records()));
            self.other_versions
                .extend(earlier.and_then(|(hash, _)| hash).filter(|_| *is_merged).map(|hash| (path.clone(), hash)));
        }
        self.pages.extend(entry.pages.clone());
        self.committed.insert(*hash);
        self.overview.take(before, entry);
    }

    /// Gives the number of Blendgate's commits.
    fn history(&mut self, extent: Extent) -> Result<usize> {
        let commits: Vec<_> = self.repository.journal_commits()?.collect();
        for commit in commits.iter().filter(|commit| !self.committed.contains(&commit.head)).take(1).collect::<Vec<_>>()
        {
            self.flag(
                JOURNAL_FOLDER,
                format!("lacks entry {} as commit {} recorded it", commit.seq, commit.id.to_hex_with_len(7)),
            );
        }
        self.repository
            .damage(extent)?
            .lines()
            .into_iter()
            .for_each(|line| self.flag(HISTORY, format!("is damaged: {line}")));
        // Entries added by hand would be chained and lawful, but not in any commit of ours.
        for path in self.repository.uncommitted(JOURNAL_FOLDER, None)? {
            self.flag(path, "differs from what git holds");
        }
        Ok(commits.len())
    }

    fn scene(&mut self, state: &model::FileState) -> Result<()> {
        let (path, accepted) = state.accepted()?;
        if disk::hash(&self.project.path(path)) == Ok(accepted.sha256) {
            return Ok(());
        }
        let edits = Saved::new(disk::read(&self.project.path(path)).unwrap_or_default(), "it").and_then(|saved| {
            let original = Saved::new(self.repository.scene(path, accepted.sha256)?.bytes, path)?;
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
        let (project, other_versions, mut edited) = (self.project, self.other_versions.clone(), Vec::new());
        let differs = |(path, (hash, _)): &(&ProjectPath, &(Option<Hash>, bool))| {
            let others = other_versions.iter().filter(|(other, _)| other == *path).map(|(_, hash)| *hash);
            hash.is_some() && !hash.iter().copied().chain(others).any(|hash| project.holds(path, hash))
        };
        for (path, (_, is_record)) in self.files.clone().par_iter().filter(differs).collect::<Vec<_>>() {
            let frozen =
                state.registration.as_ref().is_some_and(|registration| registration.documents.contains_key(path));
            match project.path(path).exists() {
                // What was kept out of git, by its licence or by the user's ignore rules, is not in a clone.
                false if self.repository.writer().and_then(|mut writer| writer.is_ignored(path)).unwrap_or(false) => {}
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
        Ok(edited)
    }

    /// A page may be worded otherwise than this release would word it, but it must be as Blendgate last wrote it.
    fn pages(&mut self) -> Result<()> {
        for (path, _) in pages::stale_views(self.project, &self.overview, |_| true)? {
            let in_history = || {
                self.repository
                    .as_last_written(&path)
                    .ok()
                    .flatten()
                    .and_then(|page| pages::generated_hash(&page.bytes))
            };
            let written = self.pages.get(&path).copied().or_else(in_history);
            let found = disk::read_if_there(&self.project.path(&path))?.and_then(|page| pages::generated_hash(&page));
            if found.is_none() || found != written {
                self.flag(path, "does not say what the journal says");
            }
        }
        Ok(())
    }

    fn run(&mut self, extent: Extent) -> Result<Verified> {
        let project = self.project;
        let is_merging = Journal::replay(project, &mut |before, node| self.take(before, node))?.state.is_merging();
        Graph::read(project)?.each_on_its_branch(|before, entry| self.judge(before, entry));
        let (commits, state) = (self.history(extent)?, state_of(project)?);
        state.files().try_for_each(|file| self.scene(file))?;
        // The commit that joins two branches makes the pages anew.
        if !is_merging {
            self.pages()?;
        }
        let (edited_outside, rounds) = (self.files(&state)?, state.rounds_sealed);
        Ok(Verified { entries: state.seq, commits, rounds, files: self.files.len(), edited_outside })
    }
}

pub fn audit(project: &Project, extent: Extent) -> Result<Verified> {
    let (altered, files, other_versions, pages, overview, committed) = Default::default();
    let mut audit = Audit {
        project,
        repository: Repository::open(project)?,
        altered,
        files,
        other_versions,
        pages,
        overview,
        committed,
    };
    let verified = match audit.run(extent) {
        Err(refusal) if refusal.code == Code::Altered => {
            let (path, message) = refusal.message.split_once(": ").unwrap_or((JOURNAL_FOLDER, &refusal.message));
            audit.flag(path, message);
            Verified::default()
        }
        // What git could not read has been named already.
        Err(refusal) if refusal.code == Code::Git && !audit.altered.is_empty() => Verified::default(),
        verified => verified?,
    };
    if audit.altered.is_empty() {
        return Ok(verified);
    }
    let lines = audit.altered.iter().map(|found| format!("{} {}", found.path, found.message));
    let next = match audit.altered.iter().any(|found| found.path == HISTORY) {
        true => advice![step("doctor"), " mends the history from a good copy"],
        false => advice!["restore these from git; an edit to the scene can be taken in with ", step("adopt")],
    };
    Err(Refusal::new(Code::Altered, "the record does not hold", next)
        .notes(lines)
        .with("altered", &audit.altered)
        .with("edited_outside", verified.edited_outside))
}

/// Recompute the journal, hashes and verdicts, read the history back, and name what was altered
#[derive(Deserialize, JsonSchema)]
pub struct Verify {}

impl Verb for Verify {
    type Data = Verified;

    fn run(self, call: &Call) -> Result<Reply<Verified>> {
        let project = call.project()?;
        // The lock only keeps a commit from being made halfway through; a read-only clone is verified without it.
        let _quiet = Transaction::lock(call, project.clone(), "verify");
        reply(audit(&project, Extent::History)?, "")
    }
}

impl Text for Verified {
    fn lines(&self) -> Vec<String> {
        let head = format!(
            "The record holds: {} journal entries, {}, {}, {}",
            self.entries,
            count(self.commits, "commit"),
            count(self.rounds, "round"),
            count(self.files, "file")
        );
        [head]
            .into_iter()
            .chain(indented(self.edited_outside.iter().map(|path| format!("{path} was last edited outside Blendgate"))))
            .collect()
    }
}
