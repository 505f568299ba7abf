//! The files that a job reads, and their hashes for its receipt.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use model::{Hash, Result};
use store::{Project, disk};

use crate::{
    assets::kinds,
    project::{links, paths},
};

/// A .blend and what it refers to. Outside its own folder and the project, that is only media.
pub fn readable(blend: &Path, project: Option<&Project>) -> Result<BTreeSet<PathBuf>> {
    Ok(referenced(blend, project)?.into_iter().filter(|path| path.is_file()).collect())
}

/// The same, with those that are missing.
pub fn referenced(blend: &Path, project: Option<&Project>) -> Result<BTreeSet<PathBuf>> {
    let (mut found, mut open) = (
        BTreeSet::from([blend.to_owned()]),
        vec![(blend.to_owned(), links::skeleton(blend, &blend.to_string_lossy())?)],
    );
    while let Some((file, skeleton)) = open.pop() {
        for stored in skeleton.links().references() {
            let path = paths::resolved(&stored.from(&file));
            let others = if stored.is_numbered { link::numbered::files_like(&path) } else { Vec::new() };
            for path in others.into_iter().chain([path]) {
                let is_near = project.is_some_and(|project| path.starts_with(project.root.join("assets")));
                if !path.is_dir()
                    && (is_near || kinds::is_media(&path))
                    && found.insert(path.clone())
                    && path.extension().is_some_and(|kind| kind == "blend")
                {
                    open.extend(links::skeleton(&path, "").ok().map(|skeleton| (path, skeleton)));
                }
            }
        }
    }
    Ok(found)
}

/// The folders in which a .blend may keep baked simulations.
pub fn caches(blend: &Path) -> Result<Vec<PathBuf>> {
    let skeleton = links::skeleton(blend, &blend.to_string_lossy())?;
    let links = skeleton.links();
    let named = links.references().filter(|stored| stored.is_cache).map(|stored| stored.from(blend));
    let own = blend.with_file_name(format!("blendcache_{}", blend.file_stem().unwrap_or_default().display()));
    Ok(named.chain([own]).filter(|folder| folder.is_dir() && kinds::is_cache(&folder.to_string_lossy())).collect())
}

pub fn hashes<'a>(files: impl IntoIterator<Item = &'a PathBuf>, project: Option<&Project>) -> BTreeMap<String, Hash> {
    let name = |file: &Path| {
        project.filter(|project| file.starts_with(&project.root)).map_or_else(
            || file.file_name().unwrap_or_default().to_string_lossy().into(),
            |project| project.relative(file),
        )
    };
    let (mut hashes, mut uses) = (BTreeMap::new(), BTreeMap::new());
    for (name, hash) in files.into_iter().filter_map(|file| Some((name(file), disk::hash(file).ok()?))) {
        // Files of two folders may have one name.
        let number = *uses.entry(name.clone()).and_modify(|number| *number += 1).or_insert(1);
        hashes.insert(if number == 1 { name } else { format!("{name} ({number})") }, hash);
    }
    hashes
}
