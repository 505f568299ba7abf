//! A project's folder, and where things are in it.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use model::{Hash, ProjectPath, Result};
use rayon::prelude::*;

use crate::disk::{self, At};

pub const OWN_FOLDER: &str = ".blendgate";
pub const JOURNAL_FOLDER: &str = ".blendgate/journal";

#[derive(Clone, Debug)]
pub struct Project {
    /// Canonical.
    pub root: PathBuf,
}

/// The .blend files that lie in a folder, as a list for a message.
pub fn blend_files(folder: &Path) -> Option<String> {
    let names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    let names: std::collections::BTreeSet<_> = names.filter(|name| name.to_lowercase().ends_with(".blend")).collect();
    (!names.is_empty()).then(|| model::wording::list(names))
}

impl Project {
    pub fn at(folder: &Path) -> Result<Self> {
        Ok(Self { root: dunce::canonicalize(folder).at(folder)? })
    }

    pub fn path(&self, path: &ProjectPath) -> PathBuf {
        path.under(&self.root)
    }

    /// Something in the part of `.blendgate` that is never committed.
    pub fn local(&self, name: &str) -> PathBuf {
        self.root.join(OWN_FOLDER).join("local").join(name)
    }

    pub fn prepare_local(&self) -> Result<()> {
        let ignore = self.local(".gitignore");
        if ignore.exists() { Ok(()) } else { disk::write(&ignore, "*\n") }
    }

    /// An absolute path as seen from the project, with `..` if it lies outside.
    pub fn relative(&self, path: &Path) -> String {
        let shared = self.root.components().zip(path.components()).take_while(|(a, b)| a == b).count();
        let up = self.root.components().skip(shared).map(|_| Component::ParentDir);
        up.chain(path.components().skip(shared))
            .map(|part| part.as_os_str().to_string_lossy())
            .collect::<Vec<_>>()
            .join("/")
    }

    /// A message as the journal may hold it. That is committed, so a path of this machine keeps only its last name.
    pub fn for_the_record(&self, message: &str) -> String {
        let message = message.replace(&*self.root.to_string_lossy(), ".");
        let (mut kept, mut rest) = (String::new(), message.as_str());
        while let Some(next) = rest.chars().next() {
            let begins_word =
                kept.chars().next_back().is_none_or(|last| last.is_whitespace() || "\"'`([=".contains(last));
            let ends = rest.match_indices(std::path::is_separator).map(|(at, _)| at + 1);
            let is_folder = |end: &usize| Path::new(&rest[..*end]).is_dir();
            let folder =
                (begins_word && Path::new(rest).is_absolute()).then(|| ends.take_while(is_folder).skip(1).last());
            let dropped = folder.flatten();
            kept.extend(dropped.is_none().then_some(next));
            rest = &rest[dropped.unwrap_or(next.len_utf8())..];
        }
        kept
    }

    /// The hashes of files given relative to the project. A file is read again only once it has been written.
    pub fn hashes<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, Option<Hash>> {
        let paths: Vec<_> = paths.into_iter().collect();
        let cache = (!paths.is_empty()).then(|| disk::read_cache(&self.local("hashes.json"))).flatten();
        let mut known: BTreeMap<String, (String, Hash)> = cache.unwrap_or_default();
        let current = |path: &&str| {
            let version = link::version_of(&self.root.join(path)).ok()?;
            let same = known.get(*path).filter(|(was, _)| *was == version).map(|(_, hash)| *hash);
            Some((version, same.or_else(|| disk::hash(&self.root.join(path)).ok())?, same.is_none()))
        };
        let found: Vec<_> = paths.par_iter().map(current).collect();
        if found.iter().flatten().any(|(.., is_new)| *is_new) {
            known.extend(paths.iter().zip(&found).filter_map(|(path, found)| {
                Some((path.to_string(), found.clone().map(|(version, hash, _)| (version, hash))?))
            }));
            disk::write_cache(&self.local("hashes.json"), &known);
        }
        paths.into_iter().zip(found).map(|(path, found)| (path.into(), found.map(|(_, hash, _)| hash))).collect()
    }

    /// Whether a file is as it was recorded. Git may have changed the line ends of a text on checkout.
    pub fn holds(&self, path: &ProjectPath, recorded: Hash) -> bool {
        let file = self.path(path);
        let as_text = || {
            let text = std::fs::metadata(&file)
                .is_ok_and(|found| found.len() < 64 << 20)
                .then(|| std::fs::read_to_string(&file).ok())??;
            let unix = text.replace("\r\n", "\n");
            Some(Hash::of(&unix) == recorded || Hash::of(unix.replace('\n', "\r\n")) == recorded)
        };
        disk::hash(&file) == Ok(recorded) || as_text().unwrap_or(false)
    }

    /// What the call that holds the project's lock is doing, if one does.
    pub fn activity(&self) -> Option<String> {
        let held = matches!(disk::try_lock(&self.local("lock")), Ok(None));
        held.then(|| disk::read_cache(&self.local("activity")).unwrap_or_else(|| "a call".into()))
    }
}
