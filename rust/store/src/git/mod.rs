//! Git, through gix. Only the project's own paths are ever committed, and only their index entries are touched.

pub mod delta;
mod history;
mod index;
mod integrity;
mod pack;
mod repair;
mod writer;

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

pub use gix::ObjectId;
use gix::{bstr::BString, refs::transaction::PreviousValue, state::InProgress};
pub use history::{JournalCommit, Version, trailers};
pub use integrity::{Damage, Extent};
use model::{Code, ProjectPath, Refusal, Result, advice, step};
pub use pack::{Pack, Packer};
pub use writer::{Blob, Tracked};

use crate::project::Project;

pub struct Repository {
    inner: gix::Repository,
    /// The project's folder within the work tree: empty, or ending in a slash.
    prefix: String,
}

trait OrGit<T> {
    fn or_git(self, doing: &str) -> Result<T>;
}

impl<T, E: std::error::Error + 'static> OrGit<T> for std::result::Result<T, E> {
    fn or_git(self, doing: &str) -> Result<T> {
        self.map_err(|error| {
            let causes = || std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            let mut texts: Vec<_> = causes().map(ToString::to_string).collect();
            texts.dedup();
            let text = texts.join(": ");
            let (code, next) = match () {
                () if text.contains("No space left") || text.contains("quota") => {
                    (Code::DiskFull, "free some disk space, then try again".into())
                }
                () if text.contains("lock") => {
                    (Code::Busy, "let the other git command finish; if none is running, remove its .lock file".into())
                }
                () => (Code::Git, advice!["fix the cause; ", step("doctor"), " may name it"]),
            };
            Refusal::new(code, format!("git could not {doing}: {text}"), next)
        })
    }
}

impl Repository {
    pub fn open(project: &Project) -> Result<Self> {
        if !Self::surrounds(&project.root) {
            let message = format!("{} is not inside a git repository", project.root.display());
            return Err(Refusal::new(
                Code::Git,
                message,
                "use a clone of the project, or run `git init` and commit it",
            ));
        }
        let mut inner = gix::discover(&project.root).or_git("open the repository");
        let git_folder = inner.as_ref().map(|inner| inner.common_dir().to_owned()).ok();
        let nearest = || project.root.ancestors().map(|folder| folder.join(".git")).find(|folder| folder.exists());
        if git_folder.or_else(nearest).is_some_and(|folder| folder.join("reftable").is_dir()) {
            let next = "convert it with `git refs migrate --ref-format=files`, which needs git 2.48, or clone it with `git clone --ref-format=files`";
            inner = Err(Refusal::new(
                Code::Git,
                "the repository keeps its branches in a reftable, which Blendgate cannot write",
                next,
            ));
        }
        let mut inner = inner?;
        // A machine with no git identity must still be able to commit.
        let lacks = [inner.author().is_none(), inner.committer().is_none()];
        if lacks.contains(&true) {
            let mut config = inner.config_snapshot_mut();
            for role in ["author", "committer"].into_iter().zip(lacks).filter(|(_, lacks)| *lacks).map(|(role, _)| role)
            {
                for (key, value) in [("name", "Blendgate"), ("email", "blendgate@localhost")] {
                    config
                        .set_raw_value(format!("gitoxide.{role}.{key}Fallback").as_str(), value)
                        .or_git("name the author")?;
                }
            }
        }
        let top = inner.workdir().and_then(|top| dunce::canonicalize(top).ok());
        let within = top.and_then(|top| project.root.strip_prefix(top).ok().map(Path::to_owned));
        let within = within.ok_or_else(|| {
            Refusal::new(Code::Git, "the project is not in its repository's work tree", "move it there")
        })?;
        let prefix = within.iter().map(|part| format!("{}/", part.to_string_lossy())).collect();
        Ok(Self { inner, prefix })
    }

    pub fn surrounds(folder: &Path) -> bool {
        folder.ancestors().any(|folder| folder.join(".git").is_file() || folder.join(".git/HEAD").exists())
    }

    pub fn create(folder: &Path) -> Result<()> {
        gix::init(folder).map(drop).or_git("make a repository")
    }

    fn in_tree(&self, path: &ProjectPath) -> BString {
        format!("{}{path}", self.prefix).into()
    }

    pub fn head(&self) -> Result<Option<ObjectId>> {
        Ok(self.inner.head().or_git("read HEAD")?.id().map(gix::Id::detach))
    }

    pub fn has_reached(&self, commit: ObjectId) -> bool {
        let head = self.head().ok().flatten();
        head.is_some_and(|head| head == commit || self.inner.is_ancestor(commit, head).unwrap_or(false))
    }

    /// A commit in the middle of a merge or rebase would become part of it.
    pub fn demand_at_rest(&self) -> Result<()> {
        let Some(state) = self.inner.state() else { return self.demand_no_conflict() };
        let work = match state {
            InProgress::Merge => "merge",
            InProgress::Bisect => "bisect",
            InProgress::CherryPick | InProgress::CherryPickSequence => "cherry-pick",
            InProgress::Revert | InProgress::RevertSequence => "revert",
            _ => "rebase",
        };
        let next = advice![
            "finish or abort it in git. If a scene is in conflict, ",
            step("setup").operand("host", "git"),
            " and then `git checkout --merge FILE` merge it, and name what still clashes; `git add` and `git commit` finish"
        ];
        Err(Refusal::new(Code::Git, format!("git has a {work} in progress"), next))
    }

    /// Moves the branch, if it is still at `parent`. Gives the file that now holds it.
    pub fn advance(&self, commit: ObjectId, parent: Option<ObjectId>, message: &str) -> Result<PathBuf> {
        let expected =
            parent.map_or(PreviousValue::MustNotExist, |parent| PreviousValue::MustExistAndMatch(parent.into()));
        let (head, log) = (
            "HEAD".try_into().or_git("name HEAD")?,
            format!("blendgate: {}", message.lines().next().unwrap_or_default()),
        );
        let edit = gix::refs::transaction::RefEdit::update(head, commit, expected, log).with_deref(true);
        self.inner.edit_reference(edit).or_git("move the branch")?;
        Ok(self.branch_file())
    }

    fn branch_file(&self) -> PathBuf {
        let branch = self.inner.head_name().ok().flatten();
        branch.map_or_else(
            || self.inner.git_dir().join("HEAD"),
            |name| self.inner.common_dir().join(name.as_bstr().to_string()),
        )
    }

    /// Has git pack the loose objects in the background, as its own commands would now and then. Each tree and each
    /// version of a page is one, and most of what they hold is the same. Without git they stay as they are.
    pub fn tidy(&self) {
        let config = self.inner.config_snapshot();
        if config.integer("gc.auto") == Some(0) || config.boolean("maintenance.auto") == Some(false) {
            return;
        }
        let mut git = Command::new("git");
        git.args(["-c", "core.fsmonitor=false", "-c", "pack.threads=1", "--git-dir"]).arg(self.inner.git_dir());
        git.args(["repack", "-d", "-l", "-n", "-q", "--no-write-bitmap-index"]);
        crate::threads::detach(git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
        if let Ok(mut child) = git.spawn() {
            #[cfg(unix)]
            let _ = rustix::process::setpriority_pgrp(Some(rustix::process::Pid::from_child(&child)), 19);
            std::thread::spawn(move || child.wait());
        }
    }

    /// Removes the locks that a call left when it was killed, known by having been taken right after its intent.
    pub fn break_locks_since(&self, intent: std::time::SystemTime) {
        for resource in [self.inner.index_path(), self.inner.git_dir().join("HEAD"), self.branch_file()] {
            let lock = resource.with_added_extension("lock");
            let taken = std::fs::metadata(&lock).and_then(|found| found.modified());
            if taken.is_ok_and(|taken| taken.duration_since(intent).is_ok_and(|later| later.as_secs() < 30)) {
                _ = std::fs::remove_file(lock);
            }
        }
    }
}
