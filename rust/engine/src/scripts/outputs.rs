//! What a job made goes to its place only once the job has succeeded, with a receipt.

use std::path::{Path, PathBuf};

use model::{Event, ProjectPath, Refusal, Result, asset::Run};

use crate::{
    Call,
    disk::{self, At},
    files::paths,
    git::Blob,
    job,
    landing::Placing,
    project::Project,
    transaction::Transaction,
};

pub struct Outputs {
    /// Where they are to end up.
    pub folder: PathBuf,
    /// Where the job writes. It is on the same disk, so that delivering is renaming.
    pub staged: tempfile::TempDir,
    /// The project that the folder is in.
    home: Option<Project>,
}

impl Outputs {
    pub fn to(folder: PathBuf, project: Option<&Project>) -> Result<Self> {
        let folder = paths::resolved(&folder);
        let home = project.filter(|project| folder.starts_with(&project.root)).cloned();
        let beside = home.as_ref().map_or_else(
            || folder.ancestors().find(|above| above.is_dir()).unwrap_or(&folder).into(),
            |project| project.local(""),
        );
        let staged = tempfile::Builder::new().prefix(".blendgate-").tempdir_in(&beside).at(&folder)?;
        Ok(Self { folder, staged, home })
    }

    /// Refuses before the work what could not be delivered after it.
    pub fn demand_writable(&self, call: &Call, name: &str) -> Result<()> {
        let Some(project) = &self.home else { return Ok(()) };
        let path = ProjectPath::new(&project.relative(&self.folder.join(name)))
            .map_err(|cause| Refusal::invalid(cause, "choose another output path"))?;
        paths::demand_writable(call, project, &project.state()?, &path)
    }

    /// Fills in the run's outputs. In a project, commits them with the run; `first` adds to that commit.
    pub fn deliver(
        &self,
        call: &Call,
        project: Option<&Project>,
        run: &mut Run,
        first: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<Option<String>> {
        let mut transaction = project.map(|project| Transaction::open(call, project.clone(), "deliver")).transpose()?;
        let mut loose = Vec::new();
        for file in disk::files_below(self.staged.path())? {
            job::demand_plain(&file)?;
            let name =
                file.strip_prefix(self.staged.path()).unwrap_or(Path::new("")).to_string_lossy().replace('\\', "/");
            let (hash, target) = (disk::hash(&file)?, self.folder.join(&name));
            match transaction.as_mut().filter(|_| self.home.is_some()) {
                Some(transaction) => {
                    self.demand_writable(call, &name)?;
                    let (path, staged) =
                        (ProjectPath::fixed(transaction.project.relative(&target)), transaction.scratch("out"));
                    transaction.keep_aside(&path)?;
                    std::fs::rename(&file, &staged).at(&target)?;
                    transaction.put(
                        &path,
                        Placing::new(&transaction.project, &path, Some(staged), Blob::UnlessIgnored),
                        Some(hash),
                    );
                }
                None => loose.push((file, target)),
            }
            run.outputs.insert(name, hash);
        }
        disk::flush(&loose.iter().map(|(file, _)| file.clone()).collect::<Vec<_>>())?;
        for (file, target) in loose {
            target.parent().map(disk::make_folder).transpose()?;
            std::fs::rename(file, &target).at(&target)?;
        }
        let Some(mut transaction) = transaction else { return Ok(None) };
        first(&mut transaction)?;
        transaction.record(Event::Ran { run: run.clone().into() })?;
        transaction.commit().map(Some)
    }
}
