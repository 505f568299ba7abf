//! A real repository to commit to, with git itself as the judge.

use std::{collections::BTreeMap, fs, process::Command};

use blendgate_store::{
    Project, Repository,
    atomic_commit::{self, Commit, Placing},
    git::Blob,
};
use model::{Hash, ProjectPath};

pub const SCENE: &str = "scene.blend";

pub struct Folder {
    pub project: Project,
    _folder: tempfile::TempDir,
}

impl Folder {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let made = Self { project: Project::at(folder.path()).unwrap(), _folder: folder };
        made.git(&["init", "--quiet"]);
        made.git(&["config", "user.name", "Tester"]);
        made.git(&["config", "user.email", "tester@example.org"]);
        made.project.prepare_local().unwrap();
        made
    }

    pub fn git(&self, arguments: &[&str]) -> Vec<u8> {
        let done = Command::new("git").arg("-C").arg(&self.project.root).args(arguments).output().unwrap();
        assert!(done.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&done.stderr));
        done.stdout
    }

    pub fn repository(&self) -> Repository {
        Repository::open(&self.project).unwrap()
    }

    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        fs::read(self.project.root.join(path)).ok()
    }

    /// A new scene, packed as the engine does it, with other files that are written or, with no content, removed.
    pub fn prepare(&self, scene: &[u8], others: &[(&str, Option<&[u8]>)]) -> Commit {
        let packer = self.repository().packer(&ProjectPath::fixed(SCENE));
        let pack =
            packer.scene(scene, self.read(SCENE).as_deref(), || Ok((packer.blob_id(scene)?, Hash::of(scene)))).unwrap();
        let others = others
            .iter()
            .map(|(path, content)| (*path, *content, if content.is_some() { Blob::OfFile } else { Blob::Removed }));
        let (mut placings, staging) = (BTreeMap::new(), atomic_commit::staging(&self.project));
        fs::create_dir_all(&staging).unwrap();
        for (number, (path, content, blob)) in
            others.chain([(SCENE, Some(scene), Blob::Packed(Box::new(pack)))]).enumerate()
        {
            let (path, staged) = (ProjectPath::fixed(path), staging.join(number.to_string()));
            let staged = content.map(|content| fs::write(&staged, content).map(|()| staged).unwrap());
            placings.insert(path.clone(), Placing::new(&self.project, &path, staged, blob));
        }
        Commit { message: "Edit".into(), placings, deliveries: Vec::new() }
    }

    pub fn commit(&self, scene: &[u8], others: &[(&str, Option<&[u8]>)]) -> String {
        self.prepare(scene, others).make(&self.project, &self.repository(), &|_| Ok(())).unwrap().0
    }

    pub fn assert_clean(&self) {
        self.git(&["fsck", "--strict", "--no-dangling"]);
        assert_eq!(String::from_utf8_lossy(&self.git(&["status", "--porcelain"])), "");
    }
}
