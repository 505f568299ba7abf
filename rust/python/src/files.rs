//! Saved files, compared without the engine.

use std::path::{Path, PathBuf};

use blend::Content;
use model::Refusal;
use pyo3::prelude::*;

use crate::{refused, text};

fn read(path: &Path) -> PyResult<Content> {
    let bytes = std::fs::read(path).map_err(|error| refused(Refusal::io(path.display(), &error)))?;
    Content::read(bytes).map_err(|error| refused(error.refusal(path.display())))
}

/// The scene file that a project's `blendgate.toml` names.
#[pyfunction]
pub fn scene_of(config: &[u8]) -> PyResult<String> {
    Ok(model::policy::Config::read(config).map_err(refused)?.scene.into())
}

/// Whether a file is a further scene file of a project.
#[pyfunction]
pub fn is_further_file(root: PathBuf, file: &str) -> bool {
    model::project::path::membership_mark(&model::ProjectPath::fixed(file)).under(&root).is_file()
}

/// The name of the folder with what this machine keeps for a further scene file.
#[pyfunction]
pub fn file_key(file: &str) -> String {
    model::project::path::file_key(Some(&model::ProjectPath::fixed(file)))
}

#[pyfunction]
pub fn version_of(path: PathBuf) -> Option<String> {
    link::version_of(&path).ok()
}

/// The scene that a file opens on.
#[pyfunction]
pub fn current_scene(py: Python, path: PathBuf) -> PyResult<Option<String>> {
    py.detach(|| Ok(read(&path)?.current_scene().map(String::from)))
}

#[pyfunction]
pub fn fingerprint(py: Python, path: PathBuf) -> PyResult<String> {
    py.detach(|| Ok(read(&path)?.fingerprint().to_string()))
}

#[pyfunction]
pub fn compare(py: Python, before: PathBuf, after: PathBuf) -> PyResult<String> {
    py.detach(|| text(&blend::diff(&read(&before)?, &read(&after)?)))
}

/// Each data-block that differs, as structure and in words.
#[pyfunction]
pub fn structural_diff(py: Python, before: PathBuf, after: PathBuf) -> PyResult<String> {
    py.detach(|| {
        let (before, after) = (read(&before)?, read(&after)?);
        let diffs = blend::compare(&before, &after);
        text(&diffs.iter().map(|diff| (diff, blend::describe(&before, &after, diff))).collect::<Vec<_>>())
    })
}

/// What a Blender that holds the first file has to take over to hold the second.
#[pyfunction]
pub fn parcel(py: Python, before: PathBuf, after: PathBuf) -> PyResult<String> {
    py.detach(|| text(&blend::parcel(&read(&before)?, &read(&after)?)))
}

#[pyfunction]
pub fn files_like(path: PathBuf) -> Vec<PathBuf> {
    link::numbered::files_like(&path)
}

/// Where a field lies within a struct, in the memory of the Blender that saved this file. None if it has no such field.
#[pyfunction]
pub fn offsets(path: PathBuf, fields: Vec<(String, String)>) -> PyResult<Vec<Option<usize>>> {
    let read = std::fs::File::open(&path)
        .and_then(blend::Skeleton::read)
        .map_err(|error| refused(Refusal::io(path.display(), &error)))?;
    let skeleton = read.map_err(|error| refused(error.refusal(path.display())))?;
    Ok(fields.iter().map(|(structure, field)| skeleton.offset(structure, field)).collect())
}

/// A lock on a file, of the kind that the engine takes.
#[pyclass(module = "blendgate._core")]
pub struct Lock(Option<std::fs::File>);

#[pymethods]
impl Lock {
    /// None if another process holds it.
    #[staticmethod]
    fn take(path: PathBuf) -> Option<Self> {
        let file = std::fs::File::options().create(true).write(true).truncate(false).open(path).ok()?;
        file.try_lock().ok().map(|()| Self(Some(file)))
    }

    fn release(&mut self) {
        self.0 = None;
    }
}
