//! The files that a job reads, and their hashes for its receipt.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use model::{Hash, Result};

use crate::{
    disk::{self},
    files::{kinds, paths},
    project::Project,
    scene::Saved,
};

/// A .blend and what it refers to. Outside its own folder and the project, that is only media.
pub(super) fn readable(blend: &Path, project: Option<&Project>) -> Result<BTreeSet<PathBuf>> {
    let (mut found, mut open) = (BTreeSet::from([blend.to_owned()]), vec![(blend.to_owned(), Saved::read(blend)?)]);
    while let Some((file, saved)) = open.pop() {
        let folder = file.parent().unwrap_or(&file);
        for stored in saved.content.referenced_files() {
            let path = paths::resolved(&folder.join(stored.strip_prefix("//").unwrap_or(&stored)));
            // Tiles and sequences differ from the stored name only in their numbers.
            let stem = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .split(|c: char| c.is_ascii_digit() || c == '<')
                .next()
                .unwrap_or_default()
                .to_owned();
            let siblings = path
                .parent()
                .and_then(|parent| parent.read_dir().ok())
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            let is_frame = |other: &PathBuf| {
                other.extension() == path.extension()
                    && other.file_name().is_some_and(|name| {
                        name.to_string_lossy()
                            .strip_prefix(&stem)
                            .is_some_and(|rest| rest.trim_start_matches('u').starts_with(|c: char| c.is_ascii_digit()))
                    })
            };
            for path in siblings.filter(is_frame).chain([path.clone()]).collect::<Vec<_>>() {
                let is_near = project.is_some_and(|project| path.starts_with(project.root.join("assets")));
                if path.is_file()
                    && (is_near || kinds::is_media(&path))
                    && found.insert(path.clone())
                    && path.extension().is_some_and(|kind| kind == "blend")
                {
                    open.extend(Saved::read(&path).ok().map(|saved| (path, saved)));
                }
            }
        }
    }
    Ok(found)
}

pub(super) fn hashes<'a>(
    files: impl IntoIterator<Item = &'a PathBuf>,
    project: Option<&Project>,
) -> BTreeMap<String, Hash> {
    let name = |file: &Path| {
        project.filter(|project| file.starts_with(&project.root)).map_or_else(
            || file.file_name().unwrap_or_default().to_string_lossy().into(),
            |project| project.relative(file),
        )
    };
    files.into_iter().filter_map(|file| Some((name(file), disk::hash(file).ok()?))).collect()
}
