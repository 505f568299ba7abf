//! Files that an exporter, a script or a render made, on their way into the project.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use model::{Code, Hash, ProjectPath, Refusal, Result};

use super::paths;
use crate::{
    disk::{self, At},
    git::Blob,
    landing::Placing,
    transaction::Transaction,
};

impl Transaction<'_> {
    /// Takes files from the project's own disk, and gives their hashes. If they are not `free` to be passed on, they
    /// stay out of git.
    pub(crate) fn put_made(&mut self, files: &[(PathBuf, ProjectPath)], free: bool) -> Result<Vec<Hash>> {
        // All refusals come before the first file is moved.
        for (_, path) in files {
            paths::demand_writable(self.call, &self.project, &self.state, path)?;
            paths::demand_no_asset(&self.project, path)?;
            if !free && self.repository()?.tracks(path)? {
                let message =
                    format!("git holds {path}, which could now contain an asset that may not be redistributed");
                return Err(Refusal::new(Code::Forbidden, message, "choose another output path"));
            }
        }
        let mut hashes = Vec::new();
        for (made, path) in files {
            self.keep_aside(path)?;
            let (staged, blob) = (self.scratch("out"), if free { Blob::UnlessIgnored } else { Blob::Withheld });
            std::fs::rename(made, &staged).at(&self.project.path(path))?;
            let hash = *hashes.push_mut(disk::hash(&staged)?);
            self.put(path, Placing::new(&self.project, path, Some(staged), blob), Some(hash));
        }
        self.keep_from_git(files.iter().map(|(_, path)| path).filter(|_| !free)).map(|()| hashes)
    }

    /// Names each file in its folder's `.gitignore`, so that the user's own `git add` leaves it out too.
    pub(crate) fn keep_from_git<'a>(&mut self, paths: impl IntoIterator<Item = &'a ProjectPath>) -> Result<()> {
        let mut wanted = BTreeMap::<_, BTreeSet<String>>::new();
        for path in paths {
            let escaped = |c| "\\*?[]!# ".contains(c).then_some('\\').into_iter().chain([c]);
            let rules = self.project.relative(&self.project.path(path).with_file_name(".gitignore"));
            let line = ['/'].into_iter().chain(path.file_name().chars().flat_map(escaped)).collect();
            wanted.entry(ProjectPath::fixed(rules)).or_default().insert(line);
        }
        for (rules, mut lines) in wanted {
            let mut text = disk::read_if_there(&self.project.path(&rules))?.unwrap_or_default();
            String::from_utf8_lossy(&text).lines().for_each(|known| _ = lines.remove(known));
            text.extend(text.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
            text.extend(lines.iter().flat_map(|line| line.bytes().chain([b'\n'])));
            self.write_unlisted(&rules, text)?;
        }
        Ok(())
    }
}
