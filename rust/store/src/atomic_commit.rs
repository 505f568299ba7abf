//! Puts a commit and its files in place so that a kill at any moment leaves the old state or the new one.
//!
//! All new content is staged and flushed, and an intent lists the renames. Moving the branch is the point of no
//! return: whoever finds an intent finishes it if the branch has the commit, and drops it if not.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use gix::ObjectId;
use model::{Code, ProjectPath, Refusal, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Project, Repository,
    disk::{self, At},
    git::{Blob, Tracked},
};

const INTENT: &str = "intent.json";
/// Whoever writes the journal or git holds this.
pub const LOCK: &str = "commit-lock";
/// The name of a folder in which a job's outputs wait begins with this.
pub const WAITING_OUTPUTS: &str = ".blendgate-outputs-";

/// The version of each file right after it was put in place.
pub type Versions = BTreeMap<ProjectPath, String>;

/// The steps of a commit and of its recovery. A watcher is asked before each, so that a test can stop it there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    StoreFile,
    WriteCommit,
    WriteIntent,
    LockIndex,
    Flush,
    PublishPacks,
    MoveBranch,
    PlaceFile,
    DeliverOutputs,
    CommitIndex,
    ReleasePacks,
    RemoveIntent,
    RetirePacks,
}

pub type Watcher<'a> = &'a dyn Fn(Step) -> Result<()>;

/// What is to become of one path.
pub struct Placing {
    /// The new content. With none, the file stays as it lies, unless its blob is `Removed`.
    pub staged: Option<PathBuf>,
    pub blob: Blob,
    /// The version that the transaction saw. Anything else there is somebody's newer work.
    pub found: Option<String>,
}

impl Placing {
    pub fn new(project: &Project, path: &ProjectPath, staged: Option<PathBuf>, blob: Blob) -> Self {
        Self { staged, blob, found: link::version_of(&project.path(path)).ok() }
    }

    pub fn replaces_content(&self) -> bool {
        self.staged.is_some() || matches!(self.blob, Blob::Removed)
    }
}

/// Outputs that belong in no project: all files of the folder `from` go to the folder `to`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Delivery {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Delivery {
    fn moves(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let target = |file: PathBuf| (file.clone(), self.to.join(file.strip_prefix(&self.from).unwrap_or(&file)));
        Ok(disk::files_below(&self.from)?.into_iter().map(target).collect())
    }

    /// Refuses now what could only fail later, and flushes the files.
    pub fn prepare(&self) -> Result<()> {
        let (files, targets): (Vec<_>, Vec<_>) = self.moves()?.into_iter().unzip();
        targets.iter().try_for_each(|target| demand_replaceable(target)).and_then(|()| disk::flush(&files))
    }

    /// What cannot be moved stays where it is, and the refusal says where.
    pub fn deliver(&self) -> Result<()> {
        let moved = self.moves().and_then(|moves| {
            moves.into_iter().try_for_each(|(file, target)| {
                target.parent().map(disk::make_folder).transpose()?;
                disk::rename(&file, &target)
            })
        });
        disk::remove_empty_folders(&self.from);
        moved.map_err(|refusal| {
            // Under this name it is never cleared away.
            let lasting =
                self.from.with_file_name(format!("blendgate-undelivered-{}", disk::token().unwrap_or_default()));
            let place = if fs::rename(&self.from, &lasting).is_ok() { &lasting } else { &self.from };
            refusal.note(format!("the outputs that are not in place yet are in {}", place.display()))
        })
    }

    /// An intent may have come with a downloaded folder, and must not be a way to put its files elsewhere.
    fn is_ours(&self, project: &Project) -> bool {
        let is_named = self.from.file_name().is_some_and(|name| name.to_string_lossy().starts_with(WAITING_OUTPUTS));
        let is_outside =
            dunce::canonicalize(&self.from).is_ok_and(|real| real == self.from && !real.starts_with(&project.root));
        let stays_below = self.to.components().all(|part| part != std::path::Component::ParentDir);
        is_named && is_outside && stays_below && self.from.parent().is_some_and(|beside| self.to.starts_with(beside))
    }
}

/// All that one commit changes.
pub struct Commit {
    pub message: String,
    pub placings: BTreeMap<ProjectPath, Placing>,
    pub deliveries: Vec<Delivery>,
}

#[derive(Serialize, Deserialize)]
struct Intent {
    format: u32,
    commit: String,
    moves: Vec<Move>,
    #[serde(default)]
    packs: Vec<String>,
    #[serde(default)]
    deliveries: Vec<Delivery>,
}

#[derive(Serialize, Deserialize)]
struct Move {
    path: ProjectPath,
    /// A name in the staging folder.
    staged: Option<ProjectPath>,
    removed: bool,
    found: Option<String>,
    in_git: bool,
}

pub fn staging(project: &Project) -> PathBuf {
    project.local("staging")
}

pub fn is_pending(project: &Project) -> bool {
    project.local(INTENT).exists()
}

/// Only what was staged for the scene file that is being worked on, whose key begins its names.
pub fn clear_staging(project: &Project) {
    let is_own = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        if project.file.is_none() { !name.starts_with('f') } else { name.starts_with(&project.file_key()) }
    };
    let staged = fs::read_dir(staging(project)).into_iter().flatten().flatten();
    for entry in staged.filter(|entry| is_own(entry) && !is_pending(project)) {
        _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
    }
}

fn demand_as_found(project: &Project, path: &ProjectPath, found: Option<&String>) -> Result<()> {
    if link::version_of(&project.path(path)).ok().as_ref() == found {
        return Ok(());
    }
    Err(Refusal::new(
        Code::OutsideChange,
        format!("{path} was changed by something else during this call"),
        "try again",
    )
    .with("moved", path))
}

/// Refuses now what could only fail after the point of no return.
fn demand_replaceable(target: &Path) -> Result<()> {
    if let Ok(found) = fs::metadata(target)
        && (found.is_dir() || found.permissions().readonly())
    {
        let cause = if found.is_dir() { "is a folder" } else { "is read-only" };
        let next = "make it a file that may be written, then try again";
        return Err(Refusal::new(Code::Io, format!("{} {cause}", target.display()), next));
    }
    let folder = target.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(target);
    if !folder.is_dir() {
        return Err(Refusal::invalid(format!("{} is a file, not a folder", folder.display()), "choose another path"));
    }
    #[cfg(unix)]
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).map_err(std::io::Error::from).at(folder)?;
    Ok(())
}

impl Commit {
    /// Gives the commit's id. A refusal from after the point of no return has that id as the detail `commit`.
    pub fn make(self, project: &Project, repository: &Repository, watch: Watcher) -> Result<(String, Versions)> {
        for (path, placing) in &self.placings {
            demand_as_found(project, path, placing.found.as_ref())?;
            placing.replaces_content().then(|| demand_replaceable(&project.path(path))).transpose()?;
        }
        self.deliveries.iter().try_for_each(Delivery::prepare)?;
        let mut writer = repository.writer()?;
        let (mut moves, mut tracked) = (Vec::new(), Vec::new());
        let mut unflushed = vec![project.local(INTENT), project.local(""), staging(project)];
        for (path, Placing { staged, blob, found }) in self.placings {
            watch(Step::StoreFile)?;
            let (file, removed) =
                (staged.clone().unwrap_or_else(|| project.path(&path)), matches!(blob, Blob::Removed));
            let entry = writer.store(&path, &file, blob)?;
            let name = staged
                .as_ref()
                .and_then(|staged| staged.file_name())
                .map(|name| ProjectPath::fixed(name.to_string_lossy()));
            moves.push(Move { path, staged: name, removed, found, in_git: entry.is_some() });
            tracked.extend(entry);
            unflushed.extend(staged);
        }
        watch(Step::WriteCommit)?;
        let (commit, parent) = writer.commit(&tracked, &self.message)?;
        let intent = Intent {
            format: model::FORMAT,
            commit: commit.to_string(),
            moves,
            packs: writer.pack_names(),
            deliveries: self.deliveries,
        };

        let prepared = (|| {
            watch(Step::WriteIntent)?;
            disk::write(&project.local(INTENT), serde_json::json!(intent).to_string())?;
            watch(Step::LockIndex)?;
            let index = repository.lock_index(&tracked)?;
            watch(Step::Flush)?;
            unflushed.extend([writer.unflushed(), vec![index.path()]].concat());
            disk::flush(&unflushed)?;
            intent.moves.iter().try_for_each(|step| demand_as_found(project, &step.path, step.found.as_ref()))?;
            watch(Step::PublishPacks)?;
            writer.publish()?;
            watch(Step::MoveBranch)?;
            Ok((index, repository.advance(commit, parent, &self.message)?))
        })();
        let (index, reference) = prepared.inspect_err(|_| {
            repository.release_packs(&intent.packs);
            _ = fs::remove_file(project.local(INTENT));
        })?;

        let finished = (|| {
            let (mut folders, versions) = place(project, &intent, watch)?;
            watch(Step::DeliverOutputs)?;
            let delivered = intent.deliveries.iter().try_for_each(Delivery::deliver);
            watch(Step::CommitIndex)?;
            index.commit()?;
            folders.extend(reference.parent().map(Path::to_owned).into_iter().chain([reference]));
            disk::flush(&folders)?;
            close(project, repository, &intent.packs, watch)?;
            watch(Step::RetirePacks)?;
            Ok(delivered.map(|()| versions))
        })();
        let versions = finished
            .map_err(|refusal: Refusal| refusal.note("the next call puts its files in place"))
            .flatten()
            .map_err(|refusal| refusal.note("the work is committed").with("commit", &intent.commit))?;
        writer.retire();
        Ok((intent.commit, versions))
    }
}

fn close(project: &Project, repository: &Repository, packs: &[String], watch: Watcher) -> Result<()> {
    watch(Step::ReleasePacks)?;
    repository.release_packs(packs);
    watch(Step::RemoveIntent)?;
    fs::remove_file(project.local(INTENT)).at(&project.local(INTENT))
}

/// Does the renames that are still to do, and gives the folders that changed.
fn place(project: &Project, intent: &Intent, watch: Watcher) -> Result<(Vec<PathBuf>, Versions)> {
    let (mut folders, mut versions) = (BTreeSet::new(), Versions::new());
    for step in &intent.moves {
        watch(Step::PlaceFile)?;
        let target = project.path(&step.path);
        let folder = target.parent().unwrap_or(&project.root);
        // A newer file stays, and shows as an outside change; ours is safe in git.
        if link::version_of(&target).ok() != step.found {
            continue;
        }
        if let Some(staged) =
            step.staged.as_ref().map(|name| name.under(&staging(project))).filter(|staged| staged.exists())
        {
            // A new folder lasts only once the one above it is flushed too.
            folders.extend(
                folder.ancestors().take_while(|new| !new.exists()).filter_map(Path::parent).map(Path::to_owned),
            );
            disk::make_folder(folder)?;
            disk::rename(&staged, &target)?;
        } else if step.removed && step.found.is_some() {
            fs::remove_file(&target).at(&target)?;
            folder
                .ancestors()
                .take_while(|folder| *folder != project.root && fs::remove_dir(folder).is_ok())
                .for_each(drop);
        }
        folders.insert(folder.to_owned());
        versions.extend(link::version_of(&target).map(|version| (step.path.clone(), version)));
    }
    Ok((folders.into_iter().collect(), versions))
}

/// Call with `LOCK` held.
pub fn recover(project: &Project) -> Result<()> {
    recover_watched(project, &|_| Ok(()))
}

pub fn recover_watched(project: &Project, watch: Watcher) -> Result<()> {
    let path = project.local(INTENT);
    let Some(bytes) = disk::read_if_there(&path)? else { return Ok(()) };
    let repository = Repository::open(project)?;
    repository.break_locks_since(fs::metadata(&path).and_then(|found| found.modified()).at(&path)?);
    // A torn intent was never flushed, so the branch cannot have moved.
    let Ok(intent) = serde_json::from_slice::<Intent>(&bytes) else { return close(project, &repository, &[], watch) };
    if intent.commit.parse::<ObjectId>().is_ok_and(|commit| repository.has_reached(commit)) {
        model::check_format(intent.format.into(), INTENT)?;
        disk::flush(&place(project, &intent, watch)?.0)?;
        watch(Step::DeliverOutputs)?;
        // Outputs that still cannot be moved stay beside their place, and must not hold up the project.
        intent
            .deliveries
            .iter()
            .filter(|delivery| delivery.is_ours(project))
            .for_each(|delivery| _ = delivery.deliver());
        watch(Step::CommitIndex)?;
        let paths = intent.moves.iter().filter(|step| step.in_git).map(|step| &step.path);
        let tracked: Vec<Tracked> = paths.map(|path| repository.as_committed(path)).collect::<Result<_>>()?;
        repository.lock_index(&tracked)?.commit()?;
    }
    close(project, &repository, &intent.packs, watch)
}
