//! Finds the project round a folder, and finishes what a killed call left in it.

use std::path::Path;

use model::{Code, Refusal, Result, advice, policy::CONFIG_FILE, step};

use crate::{Journal, Project, atomic_commit, disk, project::OWN_FOLDER};

/// The project that this folder is, or lies in.
pub fn find(from: &Path) -> Result<Project> {
    let start = Project::at(from)?.root;
    let is_project = |project: &Project| {
        // A kill during `init` may have left the first commit to be finished.
        recover_if_idle(project).is_err()
            || (project.root.join(CONFIG_FILE).is_file() && project.root.join(OWN_FOLDER).is_dir())
    };
    start.ancestors().map(Project::of).find(is_project).ok_or_else(|| {
        let next =
            advice![step("init"), " adopts a .blend or starts an empty scene; ", step("new"), " starts a full project"];
        Refusal::new(Code::NoProject, format!("{} is not in a Blendgate project", start.display()), next)
    })
}

fn recover_if_idle(project: &Project) -> Result<()> {
    if atomic_commit::is_pending(project)
        && let Some(_lock) = disk::try_lock(&project.local(atomic_commit::LOCK))?
    {
        atomic_commit::recover(project)?;
    }
    Ok(())
}

/// For reading. It does not wait for a call that is at work.
pub fn journal(project: &Project) -> Result<Journal> {
    recover_if_idle(project).and_then(|()| Journal::open(project))
}
