//! The one way in which anything is written to a project: under its lock, by the rules, all or nothing.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::PathBuf,
};

use jiff::Timestamp;
use model::{Code, Entry, Event, Hash, ProjectPath, Refusal, Result, State, event::Key, wording};

use crate::{
    Call, Done, Reply,
    disk::{self, At},
    documents,
    git::{self, Blob, Repository},
    journal::{self, Journal},
    landing::{self, Placing},
    project::Project,
    reply,
};

/// About 800 entries, and 15 MB of loose objects.
const SEGMENTS_BETWEEN_TIDYING: u32 = 8;

pub struct Transaction<'a> {
    pub call: &'a Call,
    pub project: Project,
    /// With the entries recorded so far.
    pub state: State,
    pub journal: Journal,
    pub now: Timestamp,
    entries: Vec<Entry>,
    lines: String,
    placings: BTreeMap<ProjectPath, Placing>,
    /// The files that the next entry is to list.
    unlisted: BTreeMap<ProjectPath, Option<Hash>>,
    repository: Option<Repository>,
    staged: usize,
    _lock: File,
}

impl<'a> Transaction<'a> {
    pub fn open(call: &'a Call, project: Project, activity: &str) -> Result<Self> {
        project.prepare_local()?;
        let lock = disk::lock(&project.local("lock"), call)?;
        disk::write_cache(&project.local("activity"), &activity);
        landing::recover(&project)?;
        landing::clear_staging(&project);
        disk::make_folder(&landing::staging(&project))?;
        let journal = Journal::open(&project)?;
        let (entries, lines, placings, unlisted) = Default::default();
        let state = journal.state.clone();
        Ok(Self {
            call,
            project,
            state,
            journal,
            now: Timestamp::now(),
            entries,
            lines,
            placings,
            unlisted,
            repository: None,
            staged: 0,
            _lock: lock,
        })
    }

    pub fn repository(&mut self) -> Result<&Repository> {
        let repository = self.repository.take().map_or_else(|| Repository::open(&self.project), Ok)?;
        Ok(self.repository.insert(repository))
    }

    /// A free path, on the project's own disk, that is cleared away when the transaction ends.
    pub fn scratch(&mut self, extension: &str) -> PathBuf {
        self.staged += 1;
        landing::staging(&self.project).join(format!("{}-{}.{extension}", std::process::id(), self.staged))
    }

    pub fn write(&mut self, path: &ProjectPath, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.unlisted.insert(path.clone(), Some(Hash::of(&bytes)));
        self.write_unlisted(path, bytes)
    }

    /// For a file that no entry vouches for: one that people may edit too, or that follows from the journal.
    pub fn write_unlisted(&mut self, path: &ProjectPath, bytes: impl AsRef<[u8]>) -> Result<()> {
        let staged = self.scratch("new");
        fs::write(&staged, bytes).at(&self.project.path(path))?;
        self.put_unlisted(path, Placing::new(&self.project, path, Some(staged), Blob::OfFile));
        Ok(())
    }

    /// Commits a file as it lies.
    pub fn keep(&mut self, path: &ProjectPath, hash: Hash) {
        self.put(path, Placing::new(&self.project, path, None, Blob::OfFile), Some(hash));
    }

    pub fn put(&mut self, path: &ProjectPath, placing: Placing, hash: Option<Hash>) {
        self.unlisted.insert(path.clone(), hash);
        self.put_unlisted(path, placing);
    }

    pub fn places(&self, path: &ProjectPath) -> bool {
        self.placings.contains_key(path)
    }

    pub fn put_unlisted(&mut self, path: &ProjectPath, placing: Placing) {
        self.placings.insert(path.clone(), placing);
    }

    pub fn record(&mut self, event: Event) -> Result<&Entry> {
        self.record_once(event, None)
    }

    /// Adds an entry, if the rules allow it. Nothing is on disk until `commit` or `note`.
    pub fn record_once(&mut self, event: Event, resend: Option<Key>) -> Result<&Entry> {
        let entry = Entry {
            format: model::FORMAT,
            seq: self.state.seq + 1,
            time: Timestamp::from_millisecond(self.now.as_millisecond()).unwrap_or(self.now),
            author: self.call.author.clone(),
            event,
            resend,
            files: std::mem::take(&mut self.unlisted),
            prev: self.state.head,
        };
        self.state.admit(&entry)?;
        let (line, hash) = entry.line();
        self.state.advance(&entry, hash);
        self.lines += &line;
        Ok(self.entries.push_mut(entry))
    }

    /// Journals the entries without a commit. They must have changed no file.
    pub fn note(&mut self) -> Result<()> {
        self.journal.append_to_tail(&self.project, &std::mem::take(&mut self.lines), self.state.clone())?;
        self.entries.clear();
        Ok(())
    }

    /// Drops all that was recorded, and journals why.
    pub fn refuse(&mut self, refusal: Refusal, ticket: Option<Hash>) -> Refusal {
        (self.entries, self.lines, self.placings, self.unlisted) = Default::default();
        self.state = self.journal.state.clone();
        landing::clear_staging(&self.project);
        if landing::is_pending(&self.project) {
            return refusal;
        }
        let message = if [Code::NoBlender, Code::BlenderCrashed].contains(&refusal.code) {
            "Blender did not run to the end".into()
        } else {
            self.project.for_the_record(&refusal.message)
        };
        // On a full disk this fails too, and the first cause is the one to report.
        _ = self.record(Event::Refused { ticket, code: refusal.code, message }).map(drop).and_then(|()| self.note());
        refusal.note("nothing was changed")
    }

    /// Refuses if git is in no state to take a commit. Long work asks before it begins.
    pub fn demand_committable(&mut self) -> Result<()> {
        let (journal, project) = (self.journal.clone(), self.project.clone());
        self.repository().and_then(|git| git.demand_at_rest().and_then(|()| journal.demand_committed(&project, git)))
    }

    pub fn commit(&mut self) -> Result<String> {
        Ok(self.land()?.0)
    }

    pub(crate) fn land(&mut self) -> Result<(String, landing::Versions)> {
        self.call.proceed()?;
        self.demand_committable()?;
        let project = self.project.clone();
        for (path, text) in documents::changed_views(&self.project, &self.journal, &self.entries)? {
            self.write_unlisted(&path, text)?;
        }
        let (number, bytes) = self.journal.next_segment(&self.project, &self.lines)?;
        let is_untidy =
            number.is_multiple_of(SEGMENTS_BETWEEN_TIDYING) && !self.project.path(&journal::segment(number)).exists();
        self.write_unlisted(&journal::segment(number), bytes)?;

        let (message, placings) = (self.message(), std::mem::take(&mut self.placings));
        let landed = landing::land(&project, self.repository()?, placings, &message)?;
        if is_untidy {
            self.repository()?.tidy();
        }
        self.journal.landed(&self.project, number, self.state.clone());
        (self.entries, self.lines) = Default::default();
        Ok(landed)
    }

    /// Records one event, commits it, and says so.
    pub fn conclude(&mut self, event: Event) -> Result<Reply<Done>> {
        let summary = event.summary().unwrap_or_default();
        self.record(event)?;
        let commit = Some(self.commit()?);
        reply(Done { summary, commit }, self.state.next().instruction)
    }

    fn message(&self) -> String {
        const LINES: usize = 50;
        let main = self
            .entries
            .iter()
            .find(|entry| entry.event.scene().is_some() || !entry.files.is_empty())
            .or(self.entries.last());
        let mut subject = main.and_then(|entry| entry.event.summary()).unwrap_or_else(|| "Update the journal".into());
        if let Some((cut, _)) = subject.char_indices().nth(100) {
            subject.replace_range(cut.., "…");
        }
        let changes: Vec<_> = self.entries.iter().flat_map(|entry| model::diff::lines(entry.event.changes())).collect();
        let mut body: String =
            changes.iter().take(LINES).map(|line| format!("- {}\n", wording::one_line(line))).collect();
        if changes.len() > LINES {
            body += &format!("- and {} more, listed in the journal\n", changes.len() - LINES);
        }
        let scene = self.entries.iter().rev().find_map(|entry| entry.event.scene()).map(|scene| scene.sha256);
        let gap = if body.is_empty() { "" } else { "\n" };
        format!("{subject}\n\n{body}{gap}{}", git::trailers(self.state.seq, self.state.head, scene))
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        landing::clear_staging(&self.project);
    }
}
