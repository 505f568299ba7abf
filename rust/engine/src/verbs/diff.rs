//! `diff`: two scenes, each a file or a commit.

use model::{Difference, Refusal, Result, role::Act};
use serde::Serialize;

use crate::{
    Call, Reply,
    git::Repository,
    project::Project,
    reply,
    scene::{self, OnDisk, Saved},
    threads,
};

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    pub changes: Vec<Difference>,
}

/// None stands for the project's scene file.
fn side(call: &Call, name: Option<&str>) -> Result<Saved> {
    if let Some(file) = name.map(|name| call.folder.join(name)).filter(|file| file.is_file()) {
        return Saved::read(&file);
    }
    let neither = || {
        Refusal::invalid(
            format!("{:?} is neither a file nor a commit of a project", name.unwrap_or_default()),
            "`blendgate log` shows the commits",
        )
    };
    let project = Project::find(&call.folder).map_err(|refusal| if name.is_some() { neither() } else { refusal })?;
    let state = project.state()?;
    let path = state.accepted()?.0;
    let Some(name) = name else { return Saved::read(&project.path(path)) };
    let repository = Repository::open(&project)?;
    let commit = repository.resolve(name).ok_or_else(neither)?;
    if let Ok(on_disk) = OnDisk::of(&project, &state)
        && repository.is_known_at(commit, path, on_disk.id.sha256)
    {
        return on_disk.read();
    }
    let path = &repository.scene_path_at(commit, path);
    let lacking = || Refusal::invalid(format!("{name} has no {path}"), "`blendgate log` shows the commits");
    Saved::new(repository.file_at(commit, path)?.ok_or_else(lacking)?.bytes, format!("{path} at {name}"))
}

/// By default, HEAD and the scene file.
pub fn diff(call: &Call, before: Option<&str>, after: Option<&str>) -> Result<Reply<Diff>> {
    call.role.permit(Act::Observe)?;
    let (before, after) = threads::both(|| side(call, before.or(Some("HEAD"))), || side(call, after));
    let changes = scene::compare(call, Project::find(&call.folder).ok().as_ref(), before?, after?)?;
    reply(Diff { changes }, "")
}
