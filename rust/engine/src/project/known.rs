//! What this user has on this machine: their projects, and the Blenders from which they have used the extension.

use std::path::{Path, PathBuf};

use link::BlenderKind;
use store::{Project, disk, open};

use crate::{blender, project::trust};

const MOST: usize = 200;

#[derive(Clone, Copy)]
pub struct List(&'static str);

pub const PROJECTS: List = List("projects-v1.json");
pub const BLENDERS: List = List("blenders-v1.json");

impl List {
    /// Those that are still there, the latest first.
    pub fn read(self) -> Vec<PathBuf> {
        let listed = trust::home().ok().and_then(|home| disk::read_cache::<Vec<PathBuf>>(&home.join(self.0)));
        listed.into_iter().flatten().filter(|path| path.exists()).collect()
    }

    pub fn remember(self, path: &Path) {
        let known = self.read();
        if let Ok(home) = trust::home()
            && known.first().is_none_or(|first| first != path)
            && disk::make_folder(&home).is_ok()
        {
            let others = known.iter().map(PathBuf::as_path).filter(|other| *other != path);
            disk::write_cache(&home.join(self.0), &[path].into_iter().chain(others).take(MOST).collect::<Vec<_>>());
        }
    }
}

pub fn projects() -> impl Iterator<Item = Project> {
    PROJECTS.read().into_iter().filter_map(|root| open::find(&root).ok().filter(|project| project.root == root))
}

/// The one that was last at work, of those that a window has open.
pub fn open_in_blender() -> Option<Project> {
    projects().find(|project| blender::greet(project, BlenderKind::Window).is_some())
}
