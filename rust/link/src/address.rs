//! Where a project's Blenders listen. It follows from the project's folder, so a copy never reaches the original's.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use interprocess::local_socket::{GenericFilePath, Name, ToFsName};
use model::{Hash, wording};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlenderKind {
    /// The artist's open window. Its edits are taken in, and the agents' are delivered to it.
    Window,
    /// The worker: it makes all edits, and runs agents' Python.
    Background,
    /// Reads saved files, for pictures and for files that are not the project's scene. It never writes the scene.
    Reader,
}

#[derive(Clone, Debug)]
pub struct Address {
    folder: PathBuf,
    name: String,
    kind: BlenderKind,
}

/// A folder that only this user can enter. It ignores the environment, which differs between an agent and a window.
#[cfg(unix)]
fn private_folder() -> io::Result<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/blendgate-{user}"));
    fs::DirBuilder::new().mode(0o700).recursive(true).create(&folder)?;
    match fs::symlink_metadata(&folder)? {
        found if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 => Ok(folder),
        _ => Err(io::Error::other(format!("{} must be a folder that only this user can enter", folder.display()))),
    }
}

#[cfg(not(unix))]
fn private_folder() -> io::Result<PathBuf> {
    let folder = std::env::temp_dir().join("blendgate");
    fs::create_dir_all(&folder).map(|()| folder)
}

impl Address {
    /// `file` is None for the project's first scene file.
    pub fn of(project: &Path, file: Option<&model::ProjectPath>, kind: BlenderKind) -> io::Result<Self> {
        let id = Hash::of(fs::canonicalize(project)?.as_os_str().as_encoded_bytes()).to_string();
        let address = Self {
            folder: private_folder()?,
            name: format!("{}{}-{}", &id[..24], model::project::path::file_key(file), wording::tag(&kind)),
            kind,
        };
        address.own_folder().map(fs::create_dir_all).transpose().map(|_| address)
    }

    /// A worker may be confined, so it listens in a folder of its own, which is all that it can write here.
    pub fn own_folder(&self) -> Option<PathBuf> {
        (self.kind == BlenderKind::Background).then(|| self.file("own"))
    }

    fn listeners_file(&self, name: &str) -> PathBuf {
        self.own_folder().map_or_else(|| self.file(name), |folder| folder.join(name))
    }

    /// A private file or folder that goes with this address.
    pub fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.name))
    }

    pub(crate) fn socket(&self) -> io::Result<Name<'static>> {
        let pipe = || PathBuf::from(format!(r"\\.\pipe\blendgate-{}", self.name));
        (if cfg!(windows) { pipe() } else { self.listeners_file("sock") }).to_fs_name::<GenericFilePath>()
    }

    /// The lock that a listener holds for as long as it lives. None if another holds it.
    pub fn claim(&self) -> io::Result<Option<File>> {
        let lock = File::options().create(true).write(true).truncate(false).open(self.listeners_file("lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}
