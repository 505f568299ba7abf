//! The journal on disk.
//!
//! It is committed in numbered segments, so that a commit rewrites only the last. Entries that change no file, such
//! as a refusal or a ticket, wait in an uncommitted tail and go in with the next commit.

use std::{
    fs::File,
    io::{Seek, SeekFrom, Write},
};

use model::{Code, Entry, Hash, ProjectPath, Refusal, Result, State};
use serde::{Deserialize, Serialize};

use crate::{
    disk::{self, At},
    git::Repository,
    project::Project,
};

pub const FOLDER: &str = ".blendgate/journal";
const SEGMENT_BYTES: usize = 64 << 10;
const TAIL: &str = "tail.jsonl";
const CACHE: &str = "state.json";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Journal {
    pub state: State,
    segments: u32,
    /// How much of the tail continues the chain. The rest was torn by a kill, or belongs to another branch.
    tail_bytes: usize,
    /// Of the last segment, the one after it and the tail, when all this was true.
    versions: [Option<String>; 3],
}

pub fn segment(number: u32) -> ProjectPath {
    ProjectPath::fixed(format!("{FOLDER}/{number:06}.jsonl"))
}

fn lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

/// An entry, its hash, and whether it is committed.
pub type Visit<'a> = dyn FnMut(&State, &Entry, Hash, bool) + 'a;

impl Journal {
    pub fn open(project: &Project) -> Result<Self> {
        let cached = disk::read_cache::<Self>(&project.local(CACHE));
        if let Some(journal) = cached.filter(|journal| journal.versions == Self::versions(project, journal.segments)) {
            return Ok(journal);
        }
        // Git's conflict markers are no alteration.
        let in_conflict = || Repository::open(project).ok()?.demand_at_rest().err();
        let journal =
            Self::replay(project, &mut |_, _, _, _| {}).map_err(|refusal| in_conflict().unwrap_or(refusal))?;
        disk::write_cache(&project.local(CACHE), &journal);
        Ok(journal)
    }

    fn versions(project: &Project, segments: u32) -> [Option<String>; 3] {
        let paths = [project.path(&segment(segments)), project.path(&segment(segments + 1)), project.local(TAIL)];
        paths.map(|path| link::version_of(&path).ok())
    }

    /// Reads every entry and checks the chain. `visit` sees each with the state before it.
    pub fn replay(project: &Project, visit: &mut Visit) -> Result<Self> {
        let mut journal = Self::default();
        while project.path(&segment(journal.segments + 1)).exists() {
            journal.segments += 1;
        }
        journal.versions = Self::versions(project, journal.segments);
        let mut take = |state: &mut State, line: &[u8], committed| {
            let (entry, hash) = Entry::read(line)?;
            if entry.prev != state.head || entry.seq != state.seq + 1 {
                return Err(Refusal::new(
                    Code::Altered,
                    "does not follow the entry before it",
                    "restore the journal from git",
                ));
            }
            visit(state, &entry, hash, committed);
            state.advance(&entry, hash);
            Ok(())
        };
        for path in (1..=journal.segments).map(segment) {
            for (line, number) in lines(&disk::read(&project.path(&path))?).zip(1..) {
                take(&mut journal.state, line, true).map_err(|refusal| {
                    Refusal { message: format!("{path}: line {number} {}", refusal.message), ..refusal }
                        .with("path", &path)
                })?;
            }
        }
        let tail = disk::read_if_there(&project.local(TAIL))?.unwrap_or_default();
        let chained =
            lines(&tail).take_while(|line| line.ends_with(b"\n") && take(&mut journal.state, line, false).is_ok());
        journal.tail_bytes = chained.map(<[u8]>::len).sum();
        Ok(journal)
    }

    fn tail(&self, project: &Project) -> Result<Vec<u8>> {
        let mut tail = disk::read_if_there(&project.local(TAIL))?.unwrap_or_default();
        tail.truncate(self.tail_bytes);
        Ok(tail)
    }

    pub fn uncommitted(&self, project: &Project) -> Result<Vec<Entry>> {
        lines(&self.tail(project)?).map(|line| Ok(Entry::read(line)?.0)).collect()
    }

    /// Shows the entries whose line contains `needle`, newest first, until `visit` returns false.
    pub fn search(&self, project: &Project, needle: &str, mut visit: impl FnMut(Entry) -> bool) -> Result<()> {
        let segments = (1..=self.segments).rev().map(|number| disk::read(&project.path(&segment(number))));
        for bytes in [self.tail(project)].into_iter().chain(segments) {
            let text = model::input::text(&bytes?, "the journal")?;
            for line in text
                .contains(needle)
                .then(|| text.lines().rev())
                .into_iter()
                .flatten()
                .filter(|line| line.contains(needle))
            {
                if !visit(Entry::read(line.as_bytes())?.0) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The entries after this one, oldest first.
    pub fn since(&self, project: &Project, seq: u64) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.search(project, "", |entry| entry.seq > seq && entries.push_mut(entry).seq > seq + 1)?;
        entries.reverse();
        Ok(entries)
    }

    pub fn newest(&self, project: &Project, needle: &str, accepts: impl Fn(&Entry) -> bool) -> Result<Option<Entry>> {
        let mut found = None;
        self.search(project, needle, |entry| {
            found = Some(entry).filter(&accepts);
            found.is_none()
        })?;
        Ok(found)
    }

    pub fn append_to_tail(&mut self, project: &Project, new_lines: &str, state: State) -> Result<()> {
        let (path, start) = (project.local(TAIL), self.tail_bytes as u64);
        let mut file = File::options().create(true).write(true).truncate(false).open(&path).at(&path)?;
        let written = file
            .set_len(start)
            .and_then(|()| file.seek(SeekFrom::Start(start)))
            .and_then(|_| file.write_all(new_lines.as_bytes()));
        written.and_then(|()| file.sync_data()).inspect_err(|_| _ = file.set_len(start)).at(&path)?;
        self.tail_bytes += new_lines.len();
        self.settle(project, state);
        Ok(())
    }

    /// After `git reset`, the scene that the next commit would replace may be in no commit at all.
    pub fn demand_committed(&self, project: &Project, repository: &Repository) -> Result<()> {
        let last = segment(self.segments);
        if self.segments == 0 || repository.has_committed(&last, &disk::read(&project.path(&last))?)? {
            return Ok(());
        }
        let next = "keep that work with `git add .` and `git commit` in the project's folder, or set it aside, with all else that is uncommitted there, by `git stash push --include-untracked -- .`";
        Err(Refusal::new(Code::Git, "the project holds work that git's HEAD does not, as after `git reset`", next))
    }

    /// The last segment as the next commit is to have it.
    pub fn next_segment(&self, project: &Project, new_lines: &str) -> Result<(u32, Vec<u8>)> {
        let last =
            disk::read_if_there(&project.path(&segment(self.segments)))?.filter(|last| last.len() < SEGMENT_BYTES);
        let number = self.segments + u32::from(last.is_none());
        Ok((number, [last.unwrap_or_default(), self.tail(project)?, new_lines.into()].concat()))
    }

    pub fn landed(&mut self, project: &Project, segments: u32, state: State) {
        // A tail that stays behind no longer continues the chain, and so is ignored.
        _ = std::fs::remove_file(project.local(TAIL));
        (self.segments, self.tail_bytes) = (segments, 0);
        self.settle(project, state);
    }

    fn settle(&mut self, project: &Project, state: State) {
        (self.state, self.versions) = (state, Self::versions(project, self.segments));
        disk::write_cache(&project.local(CACHE), self);
    }
}
