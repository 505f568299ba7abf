//! A project's folder, and where things are in it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use model::{Hash, ProjectPath, Result, project::path};
use rayon::prelude::*;

use crate::disk::{self, At};

pub const OWN_FOLDER: &str = ".blendgate";
pub const JOURNAL_FOLDER: &str = ".blendgate/journal";

#[derive(Clone, Debug)]
pub struct Project {
    /// Canonical.
    pub root: PathBuf,
    /// The scene file that is being worked on. None stands for the first.
    pub file: Option<ProjectPath>,
}

/// The .blend files that lie in a folder, as a list for a message.
pub fn blend_files(folder: &Path) -> Option<String> {
    let names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    let names: std::collections::BTreeSet<_> = names.filter(|name| name.to_lowercase().ends_with(".blend")).collect();
    (!names.is_empty()).then(|| model::wording::list(names))
}

impl Project {
    pub fn at(folder: &Path) -> Result<Self> {
        Ok(Self::of(&dunce::canonicalize(folder).at(folder)?))
    }

    /// `root` is canonical already.
    pub fn of(root: &Path) -> Self {
        Self { root: root.into(), file: None }
    }

    /// With another of its scene files being worked on.
    #[must_use]
    pub fn on(&self, state: &model::State, file: &ProjectPath) -> Self {
        Self { root: self.root.clone(), file: Some(file.clone()).filter(|file| state.first.as_ref() != Some(file)) }
    }

    pub fn file_key(&self) -> String {
        path::file_key(self.file.as_ref())
    }

    /// Like `local`, for what each scene file has of its own.
    pub fn own(&self, name: &str) -> PathBuf {
        if self.file.is_none() { self.local(name) } else { self.local("files").join(self.file_key()).join(name) }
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
        self.file.as_ref().map(|_| disk::make_folder(&self.own(""))).transpose()?;
        if ignore.exists() { Ok(()) } else { disk::write(&ignore, "*\n") }
    }

    /// An absolute path as seen from the project, with `..` if it lies outside.
    pub fn relative(&self, path: &Path) -> String {
        path::relative(&self.root, path).unwrap_or_else(|| path.to_string_lossy().into())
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

    /// What the call that holds the scene file's lock is doing, if one does.
    pub fn activity(&self) -> Option<String> {
        let held = matches!(disk::try_lock(&self.own("lock")), Ok(None));
        held.then(|| disk::read_cache(&self.own("activity")).unwrap_or_else(|| "a call".into()))
    }
}
