//! What the engine knows of a project's worker. The worker runs agents' code, so none of this is taken from its word.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use link::Address;
use serde::{Deserialize, Serialize};
use store::{Journal, Project, disk};

use crate::blender::{find::Install, inputs, sandbox, sandbox::Access};

/// Each file outside the project that the scene refers to, with its version. The sandbox knows files, not names, so a
/// file that has been replaced is a new one to it.
type Outside = BTreeMap<PathBuf, Option<String>>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Worker {
    pid: u32,
    /// None if it is not confined.
    may_read: Option<Outside>,
    /// The version of the scene file that is known to need no more than that.
    scene_version: String,
    pub has_run_code: bool,
}

/// The one folder of the project that a worker can write. What it saves there is moved out before it counts.
pub fn exchange_folder(project: &Project) -> PathBuf {
    project.own("worker")
}

/// A killed call may have left files there.
pub fn clear_exchange_folder(project: &Project) -> model::Result<()> {
    disk::remove_abandoned(&exchange_folder(project), "", std::time::Duration::ZERO);
    disk::make_folder(&exchange_folder(project))
}

fn outside_files(project: &Project, scene: &Path) -> Outside {
    let files = inputs::referenced(scene, Some(project))
        .unwrap_or_default()
        .into_iter()
        .filter(|file| !file.starts_with(&project.root));
    files.map(|file| (file.clone(), link::version_of(&file).ok())).collect()
}

/// The scene file, and whether the worker is to be confined. Only a project that takes no Python goes without.
fn needs(project: &Project) -> (PathBuf, bool) {
    let state = Journal::open(project).map(|journal| journal.state).unwrap_or_default();
    let scene = state.scene_path.as_ref().map(|path| project.path(path)).unwrap_or_default();
    (scene, sandbox::is_available() && state.registration.as_ref().is_none_or(|_| state.policy().allow_scripts))
}

impl Worker {
    /// One that somebody else started, as a test does, is unknown.
    pub fn known(address: &Address, pid: u32) -> Option<Self> {
        disk::read_cache(&address.file("worker")).filter(|worker: &Self| worker.pid == pid)
    }

    fn save(&self, address: &Address) {
        disk::write_cache(&address.file("worker"), self);
    }

    /// A worker for the project as it is now, and the rules to start it under.
    pub fn plan(project: &Project, address: &Address, install: &Install) -> (Self, Option<Access>) {
        let (scene, is_confined) = needs(project);
        let scene_version = link::version_of(&scene).unwrap_or_default();
        let may_read = is_confined.then(|| outside_files(project, &scene));
        _ = project.prepare_local().and_then(|()| disk::make_folder(&exchange_folder(project)));
        let access = may_read.as_ref().map(|outside| {
            let reads = outside.keys().cloned().chain([project.root.clone()]).collect();
            let writes = address.own_folder().into_iter().chain([exchange_folder(project)]).collect();
            Access { reads, writes, is_server: true }.with_blender(install)
        });
        (Self { pid: 0, may_read, scene_version, has_run_code: false }, access)
    }

    pub fn started(self, address: &Address, pid: u32) {
        Self { pid, ..self }.save(address);
    }

    pub fn is_confined(&self) -> bool {
        self.may_read.is_some()
    }

    /// Whether it can still read all that the scene needs, and write its folder.
    pub fn still_fits(self, project: &Project, address: &Address) -> bool {
        let Some(may_read) = &self.may_read else { return true };
        let (scene, _) = needs(project);
        let scene_version = link::version_of(&scene).unwrap_or_default();
        let is_checked = scene_version == self.scene_version;
        let fits = exchange_folder(project).is_dir()
            && may_read.iter().all(|(file, version)| link::version_of(file).ok() == *version)
            && (is_checked || outside_files(project, &scene).keys().all(|file| may_read.contains_key(file)));
        if fits && !is_checked {
            Self { scene_version, ..self }.save(address);
        }
        fits
    }

    /// A scene that the worker saved itself gives it no right to read more.
    pub fn saved_scene(self, address: &Address, scene_version: String) {
        Self { scene_version, ..self }.save(address);
    }

    pub fn runs_code(self, address: &Address) {
        Self { has_run_code: true, ..self }.save(address);
    }
}
