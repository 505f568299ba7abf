//! Keeps the index in step with our commits. A stale one would have the user's next commit undo them.

use std::{collections::BTreeSet, io::Write, path::PathBuf, time::Duration};

use gix::index::entry::{Flags, Stat};
use model::{Code, ProjectPath, Refusal, Result, advice, step};

use super::{OrGit, Repository, Tracked};
use crate::disk::At;

const LOCK_PATIENCE: Duration = Duration::from_secs(3);

/// The new index, written and locked, and not yet in force.
pub struct NewIndex(gix::lock::File);

impl NewIndex {
    pub fn path(&self) -> PathBuf {
        self.0.lock_path().into()
    }

    pub fn commit(self) -> Result<()> {
        let path = self.path();
        self.0.commit().map(drop).map_err(|failure| failure.error).at(&path)
    }
}

impl Repository {
    pub fn lock_index(&self, tracked: &[Tracked]) -> Result<NewIndex> {
        let patience = gix::lock::acquire::Fail::AfterDurationWithBackoff(LOCK_PATIENCE);
        let path = self.inner.index_path();
        let mut lock = gix::lock::File::acquire_to_update_resource(&path, patience, None, Default::default())
            .or_git("lock its index")?;
        let mut index = gix::index::File::at_or_default(&path, self.inner.object_hash(), false, Default::default())
            .or_git("read its index")?;
        let ours: BTreeSet<&[u8]> = tracked.iter().map(|entry| entry.path.as_slice()).collect();
        index.remove_entries(|_, path, _| ours.contains(&**path));
        for Tracked { path, object, file } in tracked {
            let Some((id, kind)) = object else { continue };
            // Without a match on these, git compares the content, which is slower and just as right.
            let stat =
                gix::index::fs::Metadata::from_path_no_follow(file).ok().and_then(|found| Stat::from_fs(&found).ok());
            index.dangerously_push_entry(
                stat.unwrap_or_default(),
                *id,
                Flags::empty(),
                gix::objs::tree::EntryMode::from(*kind).into(),
                path.as_ref(),
            );
        }
        index.sort_entries();
        index.remove_tree();
        let mut bytes = Vec::new();
        index.write_to(&mut bytes, Default::default()).or_git("write its index")?;
        lock.write_all(&bytes).at(&path)?;
        Ok(NewIndex(lock))
    }

    /// As `git stash pop` can leave one. A commit would settle it for whichever side lies there.
    pub(super) fn demand_no_conflict(&self) -> Result<()> {
        let index = self.inner.index_or_empty().or_git("read its index")?;
        let unmerged = index.entries().iter().filter(|entry| entry.stage_raw() != 0).map(|entry| entry.path(&index));
        let Some(path) = unmerged.into_iter().find(|path| path.starts_with(self.prefix.as_bytes())) else {
            return Ok(());
        };
        let next = advice![
            "choose a side with `git checkout --ours` or `--theirs`, and `git add` it; ",
            step("adopt"),
            " then takes in a scene that differs"
        ];
        Err(Refusal::new(Code::Git, format!("git has an unresolved conflict in {path}"), next))
    }

    /// Whether HEAD has these very bytes at a path that no filter applies to.
    pub fn has_committed(&self, path: &ProjectPath, bytes: &[u8]) -> Result<bool> {
        let id =
            gix::objs::compute_hash(self.inner.object_hash(), gix::objs::Kind::Blob, bytes).or_git("hash a file")?;
        Ok(self.as_committed(path)?.object.is_some_and(|(committed, _)| committed == id))
    }

    pub fn tracks(&self, path: &ProjectPath) -> Result<bool> {
        Ok(self.as_committed(path)?.object.is_some())
    }

    /// Whether HEAD has just what this file holds.
    pub fn holds(&self, path: &ProjectPath, file: &std::path::Path) -> Result<bool> {
        let Some((committed, _)) = self.as_committed(path)?.object else { return Ok(false) };
        let now = self.writer()?.store(path, file, super::Blob::OfFile)?.and_then(|tracked| tracked.object);
        Ok(now.is_some_and(|(id, _)| id == committed))
    }

    /// A path as HEAD has it.
    pub fn as_committed(&self, path: &ProjectPath) -> Result<Tracked> {
        let object = self.head()?.map(|head| self.entry(head, path)).transpose()?.flatten();
        Ok(Tracked { path: self.in_tree(path), object, file: PathBuf::new() })
    }

    /// The paths in a folder of the project that differ from HEAD, or that git does not know. `known` is not read.
    pub fn uncommitted(&self, folder: &str, known: Option<&ProjectPath>) -> Result<Vec<String>> {
        let status = self.inner.status(gix::progress::Discard).or_git("read its status")?;
        let within = Some(format!("{}{folder}", self.prefix)).filter(|within| !within.is_empty());
        let patterns = (within.map(|within| format!(":(top,literal){within}").into()).into_iter())
            .chain(known.map(|path| format!(":(top,literal,exclude){}", self.in_tree(path)).into()))
            .collect::<Vec<_>>();
        let items =
            status.untracked_files(gix::status::UntrackedFiles::Files).into_iter(patterns).or_git("read its status")?;
        let mut paths = BTreeSet::new();
        for item in items {
            paths.extend(
                item.or_git("read its status")?.location().to_string().strip_prefix(&self.prefix).map(String::from),
            );
        }
        Ok(paths.into_iter().collect())
    }
}
