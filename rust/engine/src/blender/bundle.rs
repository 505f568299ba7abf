//! The extension brings the command along. Agents' apps get a copy of it, at a path that outlasts every update.

use std::path::{Path, PathBuf};

use model::{Hash, Result};
use store::{disk, disk::At};

use crate::{blender::places, project::trust};

const PACKAGES: &str = "package-";

fn extension_around(command: &Path) -> Option<&Path> {
    command.parent()?.parent().filter(|folder| folder.join("blender_manifest.toml").is_file())
}

fn package_beside(command: &Path) -> PathBuf {
    command.with_file_name(format!("{PACKAGES}{}", Hash::of(link::BUILD).short()))
}

/// The Python package that came with this command, if it came with the extension.
pub fn package() -> Option<PathBuf> {
    let own = places::own_command()?;
    extension_around(&own).map(Path::to_owned).or(Some(package_beside(&own)).filter(|folder| folder.is_dir()))
}

/// Gives the path by which other programs are to call this command.
pub fn lasting_command() -> Result<PathBuf> {
    let own = std::env::current_exe().and_then(dunce::canonicalize).at(Path::new("this command"))?;
    let Some(extension) = extension_around(&own) else { return Ok(own) };
    let folder = trust::home()?.join("bin");
    disk::make_folder(&folder)?;
    let (command, staging) =
        (folder.join(own.file_name().unwrap_or_default()), tempfile::tempdir_in(&folder).at(&folder)?);
    disk::remove_abandoned(&folder, ".", disk::WEEK);
    if !package_beside(&command).is_dir() {
        for file in disk::files_below(extension)?.into_iter().filter(|file| *file != own) {
            disk::copy(&file, &staging.path().join("package").join(file.strip_prefix(extension).unwrap_or(&file)))?;
        }
        // A server that is still running may need an earlier one.
        disk::remove_abandoned(&folder, PACKAGES, disk::WEEK);
        disk::rename(&staging.path().join("package"), &package_beside(&command))?;
    }
    if disk::hash(&command).ok() != Some(disk::hash(&own)?) {
        disk::copy(&own, &staging.path().join("new"))?;
        // Windows lets a running program be moved, though not replaced.
        _ = cfg!(windows).then(|| std::fs::rename(&command, staging.path().join("old")));
        disk::rename(&staging.path().join("new"), &command)?;
    }
    Ok(command)
}
