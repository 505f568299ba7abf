//! Files that an exporter, a script or a render made, on their way into the project.

use std::path::Path;

use model::{Code, Hash, ProjectPath, Refusal, Result};

use super::paths;
use crate::{
    disk::{self, At},
    git::Blob,
    landing::Placing,
    transaction::Transaction,
};

impl Transaction<'_> {
    /// Takes a file from the project's own disk. One that is not `is_free` to be passed on stays out of git.
    pub(crate) fn put_made(&mut self, made: &Path, path: &ProjectPath, is_free: bool) -> Result<Hash> {
        paths::demand_writable(self.call, &self.project, &self.state, path)?;
        paths::demand_no_asset(&self.project, path)?;
        if !is_free {
            if self.repository()?.tracks(path)? {
                let message =
                    format!("git holds {path}, which could now contain an asset that may not be redistributed");
                return Err(Refusal::new(Code::Forbidden, message, "choose another output path"));
            }
            self.keep_from_git(path)?;
        }
        self.keep_aside(path)?;
        let (staged, blob) = (self.scratch("out"), if is_free { Blob::UnlessIgnored } else { Blob::Withheld });
        std::fs::rename(made, &staged).at(&self.project.path(path))?;
        let hash = disk::hash(&staged)?;
        self.put(path, Placing::new(&self.project, path, Some(staged), blob), Some(hash));
        Ok(hash)
    }

    /// Names a file in its folder's `.gitignore`, so that the user's own `git add` leaves it out too.
    pub(crate) fn keep_from_git(&mut self, path: &ProjectPath) -> Result<()> {
        let escaped =
            path.file_name().chars().flat_map(|c| "\\*?[]!# ".contains(c).then_some('\\').into_iter().chain([c]));
        let rules = ProjectPath::fixed(self.project.relative(&self.project.path(path).with_file_name(".gitignore")));
        self.add_line(&rules, &format!("/{}", escaped.collect::<String>()))
    }
}
