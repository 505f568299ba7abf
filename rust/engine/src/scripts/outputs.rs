//! What a job made goes to its place only once the job has succeeded, with a receipt.

use std::path::{Path, PathBuf};

use model::{Event, ProjectPath, Refusal, Result, asset::Run};

use crate::{
    Call,
    disk::{self, At},
    files::paths,
    job,
    project::Project,
    transaction::Transaction,
};

const STAGED: &str = ".blendgate-outputs-";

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
        disk::remove_abandoned(&beside, STAGED, disk::WEEK);
        let staged = tempfile::Builder::new().prefix(STAGED).tempdir_in(&beside).at(&folder)?;
        Ok(Self { folder, staged, home })
    }

    fn path_in(&self, project: &Project, name: &str) -> Result<ProjectPath> {
        ProjectPath::new(&project.relative(&self.folder.join(name)))
            .map_err(|cause| Refusal::invalid(cause, "choose another output path"))
    }

    /// Refuses before the work what could not be delivered after it. The run is to be recorded in `project`.
    pub fn demand_deliverable(&self, call: &Call, project: Option<&Project>, name: &str) -> Result<()> {
        if let Some(idle) = project.filter(|project| project.activity().is_none()) {
            Transaction::open(call, idle.clone(), "deliver")?.demand_committable()?;
        }
        let Some(home) = &self.home else { return paths::loose_output(call, &self.folder.join(name)).map(drop) };
        let path = self.path_in(home, name)?;
        paths::demand_writable(call, home, &home.state()?, &path).and_then(|()| paths::demand_no_asset(home, &path))
    }

    /// The name of each file that is still staged.
    fn names(&self) -> Result<Vec<String>> {
        let name = |file: &PathBuf| {
            job::demand_plain(file)?;
            Ok(file.strip_prefix(self.staged.path()).unwrap_or(Path::new("")).to_string_lossy().replace('\\', "/"))
        };
        disk::files_below(self.staged.path())?.iter().map(name).collect()
    }

    /// Fills in the run's outputs, and records it. Those that belong in the project join the transaction.
    pub fn record(&self, call: &Call, mut transaction: Option<&mut Transaction>, run: &mut Run) -> Result<()> {
        let (names, file) = (self.names()?, |name: &String| self.staged.path().join(name));
        let hashes: Vec<_> = match transaction.as_deref_mut().zip(self.home.as_ref()) {
            Some((transaction, home)) => {
                // A render only shows its textures, while a script may have copied what it read.
                let is_withheld = |hash| run.source.is_some() && transaction.state.withheld.contains(hash);
                let free = !run.inputs.values().any(is_withheld);
                let files = names.iter().map(|name| Ok((file(name), self.path_in(home, name)?)));
                transaction.put_made(&files.collect::<Result<Vec<_>>>()?, free)?
            }
            None => {
                let hash =
                    |name| paths::loose_output(call, &self.folder.join(name)).and_then(|_| disk::hash(&file(name)));
                names.iter().map(hash).collect::<Result<_>>()?
            }
        };
        run.outputs = names.into_iter().zip(hashes).collect();
        transaction.map_or(Ok(()), |transaction| transaction.record(Event::Ran { run: run.clone().into() }).map(drop))
    }

    /// Moves those that belong in no project to their folder. Call it last, as it cannot be taken back.
    pub fn release(&self) -> Result<()> {
        let names = self.names()?;
        disk::flush(&names.iter().map(|name| self.staged.path().join(name)).collect::<Vec<_>>())?;
        for name in names {
            let target = self.folder.join(&name);
            target.parent().map(disk::make_folder).transpose()?;
            std::fs::rename(self.staged.path().join(name), &target).at(&target)?;
        }
        Ok(())
    }

    /// In a project, commits the run with its outputs; `first` adds to that commit.
    pub fn deliver(
        self,
        call: &Call,
        project: Option<&Project>,
        run: &mut Run,
        first: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<Option<String>> {
        let mut transaction = project.map(|project| Transaction::open(call, project.clone(), "deliver")).transpose()?;
        // The user may have begun a rebase while the job ran, and its files' names are only known now.
        let admitted = transaction.as_mut().map_or(Ok(()), |open| open.demand_committable().and_then(|()| first(open)));
        if let Err(refusal) = admitted.and_then(|()| self.record(call, transaction.as_mut(), run)) {
            return Err(refusal.note(format!("what was made stays for a week in {}", self.staged.keep().display())));
        }
        let commit = transaction.as_mut().map(Transaction::commit).transpose()?;
        self.release().map(|()| commit)
    }
}
