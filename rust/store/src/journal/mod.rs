//! The journal on disk.
//!
//! Entries that change no file, such as a refusal or a ticket, wait in an uncommitted tail and go in with the next commit.

mod files;
mod graph;
mod index;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Seek, SeekFrom, Write},
};

use model::{Code, Entry, Hash, ProjectPath, Refusal, Result, State};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::{files::FileName, index::Row};
pub use self::{
    graph::{Graph, Node},
    index::Wanted,
};
use crate::{
    Project, Repository,
    disk::{self, At},
};

const TAIL: &str = "tail.jsonl";
const CACHE: &str = "state.json";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Journal {
    pub state: State,
    /// The parents of merged entries that are not in the journal.
    pub absent: Vec<Hash>,
    /// How many entries are committed, the last of them, and its file.
    committed: usize,
    last: Hash,
    last_file: Option<ProjectPath>,
    /// The segment that tells release 0.2.0 to update, while a project of format 1 still lacks it.
    notice_due: Option<u32>,
    /// How much of the tail continues the chain. The rest was torn by a kill, or belongs to another branch.
    tail_bytes: usize,
    /// Of the folder, the last file and the tail, when all this was true.
    versions: (Hash, Option<String>, Option<String>),
}

/// The files that a commit is to add to the journal.
pub struct Addition {
    pub files: Vec<(ProjectPath, Vec<u8>)>,
    rows: Vec<Row>,
}

impl Journal {
    /// With the project's chosen scene file in view.
    pub fn open(project: &Project) -> Result<Self> {
        let mut journal = Self::read(project)?;
        let file = project.file.as_ref().map(|file| journal.state.file_named(file)).transpose()?;
        journal.state.turn_to(file.as_ref());
        Ok(journal)
    }

    /// Whether nothing has been added since it was read.
    pub fn is_current(&self, project: &Project) -> bool {
        self.versions == self.versions_now(project)
    }

    fn read(project: &Project) -> Result<Self> {
        let cached = match disk::read_cache::<Self>(&project.local(CACHE)) {
            Some(journal) if journal.is_current(project) => return Ok(journal),
            outdated => outdated,
        };
        // Git's conflict markers are no alteration.
        let in_conflict = || Repository::open(project).ok()?.demand_at_rest().err();
        let known = cached.and_then(|journal| journal.own_head());
        let (journal, rows) =
            Self::replay_from(project, known, &mut |_, _| {}).map_err(|refusal| in_conflict().unwrap_or(refusal))?;
        index::replace(project, &rows);
        disk::write_cache(&project.local(CACHE), &journal);
        Ok(journal)
    }

    /// This branch's last committed entry.
    fn own_head(&self) -> Option<Hash> {
        if self.state.is_merging() && self.tail_bytes == 0 {
            self.state.heads.first().copied()
        } else {
            Some(self.last)
        }
    }

    fn versions_now(&self, project: &Project) -> (Hash, Option<String>, Option<String>) {
        let last = self.last_file.as_ref().and_then(|path| link::version_of(&project.path(path)).ok());
        (files::version(project), last, link::version_of(&project.local(TAIL)).ok())
    }

    /// Reads and checks every entry. `visit` sees each, in the journal's order, with the state before it.
    pub fn replay(project: &Project, visit: &mut dyn FnMut(&State, &Node)) -> Result<Self> {
        let known = disk::read_cache::<Self>(&project.local(CACHE)).and_then(|journal| journal.own_head());
        Ok(Self::replay_from(project, known, visit)?.0)
    }

    fn replay_from(
        project: &Project,
        known: Option<Hash>,
        visit: &mut dyn FnMut(&State, &Node),
    ) -> Result<(Self, Vec<Row>)> {
        let (mut journal, mut rows) = (Self::default(), Vec::new());
        let (folder_version, _, tail_version) = journal.versions_now(project);
        let tail = disk::read_if_there(&project.local(TAIL))?.unwrap_or_default();
        let tail: Vec<_> = files::lines(&tail)
            .take_while(|line| line.ends_with(b"\n"))
            .map_while(|line| Some((Entry::read(line).ok()?, line.len())))
            .collect();
        let merge_in_tail = tail.first().map(|((entry, _), _)| &entry.parents).filter(|parents| parents.len() > 1);
        let nodes = Graph::read(project)?.into_order(merge_in_tail.map(|parents| parents[0]).or(known));
        let present: FxHashSet<_> = nodes.iter().map(|node| node.hash).collect();
        for node in &nodes {
            visit(&journal.state, node);
            if node.is_merged {
                journal.state.advance_by_merged(&node.entry, node.hash);
                journal.absent.extend(node.entry.parents.iter().filter(|parent| !present.contains(parent)));
            } else {
                journal.state.advance(&node.entry, node.hash);
                journal.absent.clear();
            }
            rows.extend(node.file.map(|file| {
                Row::new(&journal.state, &node.entry, node.hash, (file, node.line), journal.state.seq, node.is_merged)
            }));
        }
        journal.note_committed(&rows);
        journal.notice_due = rows.last().and_then(|row| Some(row.file.segment_number()? + 1));
        for ((entry, hash), length) in tail {
            if entry.parents != journal.state.heads || entry.seq != journal.state.seq + 1 {
                break;
            }
            let node = Node { entry, hash, file: None, line: 0, is_merged: false };
            visit(&journal.state, &node);
            journal.state.advance(&node.entry, hash);
            journal.tail_bytes += length;
        }
        journal.versions = (folder_version, journal.versions_now(project).1, tail_version);
        Ok((journal, rows))
    }

    fn note_committed(&mut self, rows: &[Row]) {
        self.committed += rows.len();
        if let Some(row) = rows.last() {
            (self.last, self.last_file) = (row.hash.into(), Some(row.file.path()));
        }
    }

    /// The rows of at least the entries after this number.
    fn rows_after(&self, project: &Project, number: u64) -> Result<Vec<Row>> {
        let newer = self.state.seq.saturating_sub(number) as usize + 1;
        match index::read(project, self.committed.saturating_sub(newer), self.committed, self.last) {
            Some(rows) => Ok(rows),
            None if self.committed == 0 => Ok(Vec::new()),
            None => {
                let (_, rows) = Self::replay_from(project, self.own_head(), &mut |_, _| {})?;
                index::replace(project, &rows);
                Ok(rows)
            }
        }
    }

    fn tail(&self, project: &Project) -> Result<Vec<u8>> {
        let mut tail = disk::read_if_there(&project.local(TAIL))?.unwrap_or_default();
        tail.truncate(self.tail_bytes);
        Ok(tail)
    }

    /// Without the lock, a call on another scene file may have committed these meanwhile, and begun a new tail.
    pub fn uncommitted(&self, project: &Project) -> Result<Vec<Entry>> {
        let tail = self.tail(project)?;
        let entries = files::lines(&tail).map_while(|line| Some(Entry::read(line).ok()?.0));
        Ok(entries.take_while(|entry| entry.seq <= self.state.seq).collect())
    }

    /// Shows the wanted entries after the number `after`, newest first, until `visit` returns false. An entry that was
    /// merged in is shown under its number on this branch.
    pub fn search(
        &self,
        project: &Project,
        wanted: Wanted,
        after: u64,
        mut visit: impl FnMut(Entry) -> bool,
    ) -> Result<()> {
        let is_wanted = |entry: &Entry| {
            Row::new(&self.state, entry, Hash::default(), (FileName::segment(0), 0), 0, false).is(wanted, &self.state)
        };
        let mut waiting =
            self.uncommitted(project)?.into_iter().rev().filter(|entry| entry.seq > after && is_wanted(entry));
        if !waiting.all(&mut visit) {
            return Ok(());
        }
        let mut open = None::<(FileName, Vec<(Entry, Hash)>)>;
        for row in self
            .rows_after(project, after)?
            .iter()
            .rev()
            .filter(|row| u64::from(row.number) > after && row.is(wanted, &self.state))
        {
            let (_, entries) = match open.take().filter(|(file, _)| *file == row.file) {
                Some(same) => open.insert(same),
                None => open.insert((row.file, row.file.read(project)?)),
            };
            let Some((mut entry, _)) = entries.drain((row.line as usize).min(entries.len())..).next() else { continue };
            entry.seq = row.number.into();
            if !visit(entry) {
                break;
            }
        }
        Ok(())
    }

    /// The wanted entries after this number, oldest first.
    pub fn since(&self, project: &Project, wanted: Wanted, after: u64) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.search(project, wanted, after, |entry| {
            entries.push(entry);
            true
        })?;
        entries.reverse();
        Ok(entries)
    }

    pub fn newest(&self, project: &Project, wanted: Wanted, accepts: impl Fn(&Entry) -> bool) -> Result<Option<Entry>> {
        let mut found = None;
        self.search(project, wanted, 0, |entry| {
            found = Some(entry).filter(&accepts);
            found.is_none()
        })?;
        Ok(found)
    }

    /// The entries since an earlier number and its heads, if this branch has only gone straight on from there.
    pub fn continuing(&self, project: &Project, seq: u64, heads: &[Hash]) -> Result<Option<Vec<Entry>>> {
        if heads.is_empty() {
            return Ok(None);
        }
        let entries = self.since(project, Wanted::All, seq)?;
        let is_straight = entries.iter().all(|entry| entry.parents.len() == 1) && self.state.heads.len() == 1;
        let continues = *entries.first().map_or(&self.state.heads, |entry| &entry.parents) == heads;
        Ok((is_straight && continues).then_some(entries))
    }

    /// The commit of each committed entry from this number on.
    pub fn commits_from(
        &self,
        project: &Project,
        repository: &Repository,
        first: u64,
    ) -> Result<BTreeMap<u64, String>> {
        let mut rows = self.rows_after(project, first.saturating_sub(1))?;
        rows.retain(|row| u64::from(row.number) >= first);
        let (wanted, has_merged) =
            (rows.iter().map(|row| row.hash).collect::<FxHashSet<_>>(), rows.iter().any(Row::is_merged));
        let commits =
            repository.journal_commits()?.take_while(|commit| has_merged || wanted.contains(&commit.head.bytes()));
        let by_last_entry: FxHashMap<_, _> =
            commits.map(|commit| (commit.head.bytes(), commit.id.to_string())).collect();
        let mut holder = None;
        let held = rows.iter().rev().filter_map(|row| {
            holder = by_last_entry.get(&row.hash).or(holder);
            Some((row.number.into(), holder?.clone()))
        });
        Ok(held.collect())
    }

    pub fn append_to_tail(&mut self, project: &Project, entries: &[Entry], state: State) -> Result<()> {
        let lines: String = entries.iter().map(|entry| entry.line().0).collect();
        let (path, start) = (project.local(TAIL), self.tail_bytes as u64);
        let mut file = File::options().create(true).write(true).truncate(false).open(&path).at(&path)?;
        let written = file
            .set_len(start)
            .and_then(|()| file.seek(SeekFrom::Start(start)))
            .and_then(|_| file.write_all(lines.as_bytes()));
        written.and_then(|()| file.sync_data()).inspect_err(|_| _ = file.set_len(start)).at(&path)?;
        self.tail_bytes += lines.len();
        self.remember(project, state);
        Ok(())
    }

    /// After `git reset`, the scene that the next commit would replace may be in no commit at all.
    pub fn demand_committed(&self, project: &Project, repository: &Repository) -> Result<()> {
        let Some(last) = &self.last_file else { return Ok(()) };
        if repository.has_committed(last, &disk::read(&project.path(last))?)? {
            return Ok(());
        }
        let next = "keep that work with `git add .` and `git commit` in the project's folder, or set it aside, with all else that is uncommitted there, by `git stash push --include-untracked -- .`";
        Err(Refusal::new(Code::Git, "the project holds work that git's HEAD does not, as after `git reset`", next))
    }

    /// The tail and these entries, as the next commit is to have them.
    pub fn addition(&self, project: &Project, entries: &[Entry], state: &State) -> Result<Addition> {
        let mut bytes = self.tail(project)?;
        let waiting = files::lines(&bytes).map(Entry::read).collect::<Result<Vec<_>>>()?;
        let mut all: Vec<_> = waiting.iter().map(|(entry, hash)| (entry, *hash)).collect();
        for entry in entries {
            let (line, hash) = entry.line();
            bytes.extend(line.as_bytes());
            all.push((entry, hash));
        }
        let name = FileName::of(all.first().map_or(0, |(entry, _)| entry.seq), &bytes);
        let rows = all
            .iter()
            .zip(0..)
            .map(|((entry, hash), line)| Row::new(state, entry, *hash, (name, line), entry.seq, false))
            .collect();
        let notice = self.notice_due.map(|number| (FileName::segment(number).path(), Entry::format_notice().into()));
        Ok(Addition { files: [(name.path(), bytes)].into_iter().chain(notice).collect(), rows })
    }

    /// Call once the addition is committed.
    pub fn added(&mut self, project: &Project, addition: &Addition, state: State) {
        // A tail that stays behind no longer continues the chain, and so is ignored.
        _ = std::fs::remove_file(project.local(TAIL));
        if self.committed == 0 {
            index::replace(project, &addition.rows)
        } else {
            index::append(project, self.committed, &addition.rows)
        }
        self.note_committed(&addition.rows);
        (self.tail_bytes, self.notice_due) = (0, None);
        self.remember(project, state);
    }

    fn remember(&mut self, project: &Project, state: State) {
        (self.state, self.versions) = (state, self.versions_now(project));
        disk::write_cache(&project.local(CACHE), self);
    }
}
