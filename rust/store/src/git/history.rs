//! Reads the past: which commit holds which journal entry, and the files of a commit.

use std::{collections::HashSet, io::Read};

use gix::{ObjectId, bstr::ByteSlice, filter::plumbing::pipeline::convert::to_worktree, object::tree::EntryKind};
use model::{
    Code, Hash, ProjectPath, Refusal, Result,
    policy::{CONFIG_FILE, Config},
};

use super::{OrGit, Repository};

const JOURNAL_TRAILER: &str = "Blendgate-Journal: ";
const SCENE_TRAILER: &str = "Blendgate-Scene: ";

/// A commit names the journal's last entry, so that the journal cannot be rewritten without the history.
pub fn trailers<'a>(seq: u64, head: Hash, scenes: impl IntoIterator<Item = (&'a ProjectPath, Hash)>) -> String {
    let scenes = scenes.into_iter().map(|(path, hash)| format!("{SCENE_TRAILER}{hash} {path}\n"));
    scenes.fold(format!("{JOURNAL_TRAILER}{seq} {head}\n"), |all, line| all + &line)
}

/// A commit that Blendgate made.
#[derive(Clone)]
pub struct JournalCommit {
    pub id: ObjectId,
    /// The last entry that it holds, and that entry's number on its own branch.
    pub head: Hash,
    pub seq: u64,
    /// The scene files that it put in place. Format 1 names no path.
    pub scenes: Vec<(Hash, Option<ProjectPath>)>,
}

/// A commit, and the tree of the journal in it.
type Journalled = (ObjectId, ObjectId);

/// A file as a checkout would give it.
pub struct Version {
    pub bytes: Vec<u8>,
    /// None if a filter such as LFS stands between the file and its blob.
    pub blob: Option<ObjectId>,
}

impl Repository {
    fn with_journal(&self, commit: ObjectId) -> Option<Journalled> {
        Some((commit, self.entry(commit, &ProjectPath::fixed(crate::project::JOURNAL_FOLDER)).ok()??.0))
    }

    fn parents(&self, commit: &gix::Commit) -> Vec<Journalled> {
        commit.parent_ids().filter_map(|parent| self.with_journal(parent.detach())).collect()
    }

    /// The commits that added to this project's journal, each before its parents on any one branch. What a merge or
    /// `git revert` dropped is left out.
    pub fn journal_commits(&self) -> Result<impl Iterator<Item = JournalCommit>> {
        let mut open: Vec<_> = self.head()?.and_then(|head| self.with_journal(head)).into_iter().collect();
        let (mut seen, mut reverted) = (HashSet::new(), HashSet::new());
        let commits = std::iter::from_fn(move || {
            let (id, own) = open.pop()?;
            let Some(commit) = self.inner.find_commit(id).ok().filter(|_| seen.insert(id)) else { return Some(None) };
            let (parents, is_same) = (self.parents(&commit), |(_, journal): &Journalled| *journal == own);
            let named = commit.message_raw_sloppy().split_once_str("\nThis reverts commit ");
            reverted.extend(named.and_then(|(_, rest)| ObjectId::from_hex(rest.get(..id.kind().len_in_hex())?).ok()));
            let further =
                |(commit, _): &Journalled| self.parents(&self.inner.find_commit(*commit).ok()?).first().copied();
            let restored =
                || std::iter::successors(parents.first().copied().filter(|_| named.is_some()), further).find(is_same);
            let unchanged = parents.iter().copied().find(is_same).or_else(restored);
            open.extend(unchanged.map_or_else(|| parents.iter().rev().copied().collect(), |same| vec![same]));
            Some((unchanged.is_none() && !reverted.contains(&id)).then_some(commit))
        });
        Ok(commits.flatten().filter_map(|commit| {
            let message = commit.message_raw_sloppy().to_string();
            // Trailers are the last paragraph, which no text of a user's can reach.
            let trailers = |key| {
                message
                    .trim_end()
                    .rsplit("\n\n")
                    .take(1)
                    .flat_map(str::lines)
                    .filter_map(move |line| line.strip_prefix(key))
            };
            let (seq, head) = trailers(JOURNAL_TRAILER).next()?.split_once(' ')?;
            let scene = |line: &str| {
                let (hash, path) = line.split_once(' ').unwrap_or((line, ""));
                Some((hash.parse().ok()?, ProjectPath::new(path).ok()))
            };
            let scenes = trailers(SCENE_TRAILER).filter_map(scene).collect();
            Some(JournalCommit { id: commit.id, head: head.parse().ok()?, seq: seq.parse().ok()?, scenes })
        }))
    }

    /// A file as the newest of Blendgate's commits that changed it left it.
    pub fn as_last_written(&self, path: &ProjectPath) -> Result<Option<Version>> {
        let blob = |commit| self.entry(commit, path).ok().flatten();
        let parent = |id| self.inner.find_commit(id).ok()?.parent_ids().next().map(gix::Id::detach);
        let writer = self.journal_commits()?.find(|commit| blob(commit.id) != parent(commit.id).and_then(blob));
        writer.map_or(Ok(None), |commit| self.file_at(commit.id, path))
    }

    pub(super) fn entry(&self, commit: ObjectId, path: &ProjectPath) -> Result<Option<(ObjectId, EntryKind)>> {
        let tree = self.inner.find_commit(commit).and_then(|commit| commit.tree()).or_git("read a commit")?;
        let entry = tree.lookup_entry(self.in_tree(path).split(|byte| *byte == b'/')).or_git("read a tree")?;
        Ok(entry.map(|entry| (entry.object_id(), entry.mode().kind())))
    }

    pub fn resolve(&self, revision: &str) -> Option<ObjectId> {
        Some(self.inner.rev_parse_single(revision).ok()?.object().ok()?.peel_to_commit().ok()?.id)
    }

    /// Whether a commit is known to hold the scene file with this hash, which costs no read of either.
    pub fn is_known_at(&self, commit: ObjectId, path: &ProjectPath, file: Hash) -> bool {
        let held = self.entry(commit, path).ok().flatten();
        held.is_some_and(|(id, _)| self.packer(path).blob_of(file) == Some(id))
    }

    pub fn file_at(&self, commit: ObjectId, path: &ProjectPath) -> Result<Option<Version>> {
        let Some((id, _)) = self.entry(commit, path)? else { return Ok(None) };
        let stored = self.inner.find_blob(id).or_git(&format!("read {path}"))?.take_data();
        if blend::series_of(&stored).is_ok() {
            return Ok(Some(Version { bytes: stored, blob: Some(id) }));
        }
        let (mut filters, _) = self.inner.filter_pipeline(None).or_git("set up its filters")?;
        let options = to_worktree::Options {
            can_delay: gix::filter::plumbing::driver::apply::Delay::Forbid,
            ..Default::default()
        };
        let mut bytes = Vec::new();
        let mut converted = filters
            .convert_to_worktree(&stored, self.in_tree(path).as_ref(), options)
            .or_git(&format!("filter {path}"))?;
        converted.read_to_end(&mut bytes).or_git(&format!("filter {path}"))?;
        Ok(Some(Version { bytes, blob: None }))
    }

    /// Where a commit has the scene, which may have been renamed to `path` since.
    pub fn scene_path_at(&self, commit: ObjectId, path: &ProjectPath) -> ProjectPath {
        let then = || {
            let (config, _) = self.entry(commit, &ProjectPath::fixed(CONFIG_FILE)).ok()??;
            Some(Config::read(&self.inner.find_blob(config).ok()?.data).ok()?.scene)
        };
        matches!(self.entry(commit, path), Ok(None)).then(then).flatten().unwrap_or_else(|| path.clone())
    }

    /// The scene file with this hash. Where history was squashed, any version of the file may be it, or one that
    /// only the reflog still leads to.
    pub fn scene(&self, path: &ProjectPath, hash: Hash) -> Result<Version> {
        let holds =
            |commit: JournalCommit| Some((commit.id, commit.scenes.into_iter().find(|(held, _)| *held == hash)?.1));
        let named = self.journal_commits()?.filter_map(holds);
        let any = self
            .inner
            .rev_walk(self.head()?)
            .all()
            .or_git("read its history")?
            .map_while(|info| info.ok().map(|info| info.id));
        let head = self.inner.head().or_git("read HEAD")?;
        let left_behind = std::iter::once_with(|| {
            let mut log = head.log_iter();
            let lines = log.all().ok().flatten().into_iter().flatten().flatten();
            lines.map(|line| line.new_oid()).collect::<Vec<_>>().into_iter().rev()
        });
        let mut tried = HashSet::new();
        let others = any.chain(left_behind.flatten().filter(|commit| self.inner.has_object(commit)));
        for (commit, then) in named.take(1).chain(others.map(|commit| (commit, None))) {
            let path = &then.unwrap_or_else(|| self.scene_path_at(commit, path));
            if self.entry(commit, path)?.is_some_and(|(id, _)| tried.insert(id))
                && let Some(version) = self.file_at(commit, path)?.filter(|version| Hash::of(&version.bytes) == hash)
            {
                return Ok(version);
            }
        }
        let message = format!("the version {} of {path} is not in this repository's history", hash.short());
        Err(Refusal::new(
            Code::Git,
            message,
            "if this is a partial clone, fetch its full history and LFS objects; if history was squashed, choose a version that was kept",
        ))
    }
}
