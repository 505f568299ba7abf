//! What a job made goes to its place only once the job has succeeded, with a receipt.

use std::path::PathBuf;

use model::{Event, Hash, ProjectPath, Refusal, Result, asset::JobReceipt};
use store::{
    Project,
    atomic_commit::{Delivery, WAITING_OUTPUTS},
    disk,
    disk::At,
};

use crate::{
    Call,
    blender::job,
    pipeline::{
        files,
        files::{NewContent, NewFile, Output},
        transaction::Transaction,
    },
    project::{paths, state_of},
};

pub struct Outputs {
    /// Where they are to end up.
    pub folder: PathBuf,
    /// Where the job writes. It is on the same disk, so that delivering is renaming.
    pub waiting: tempfile::TempDir,
    /// The project that the folder is in.
    home: Option<Project>,
}

impl Outputs {
    pub fn to(folder: PathBuf, project: Option<&Project>) -> Result<Self> {
        let folder = paths::resolved(&folder);
        let home = project.filter(|project| folder.starts_with(&project.root)).cloned();
        let nearest = || folder.ancestors().find(|above| above.is_dir()).unwrap_or(&folder).into();
        let beside = home.as_ref().map_or_else(nearest, |project| project.local(""));
        disk::remove_abandoned(&beside, WAITING_OUTPUTS, disk::WEEK);
        let waiting = tempfile::Builder::new().prefix(WAITING_OUTPUTS).tempdir_in(&beside).at(&folder)?;
        Ok(Self { folder, waiting, home })
    }

    fn path_in(&self, project: &Project, name: &str) -> Result<ProjectPath> {
        ProjectPath::new(&project.relative(&self.folder.join(name)))
            .map_err(|cause| Refusal::invalid(cause, "choose another output path"))
    }

    /// Refuses before the work what could not be delivered after it. The job is to be recorded in `project`. With no
    /// `name`, the job chooses its files' names, so only the folder can be checked.
    pub fn demand_deliverable(&self, call: &Call, project: Option<&Project>, name: Option<&str>) -> Result<()> {
        if let Some(idle) = project.filter(|project| project.activity().is_none()) {
            Transaction::open(call, idle.clone(), "deliver")?.demand_committable()?;
        }
        let likely = name.unwrap_or("output");
        let Some(home) = &self.home else { return paths::loose_output(call, &self.folder.join(likely)).map(drop) };
        let (path, state) = (self.path_in(home, likely)?, state_of(home)?);
        paths::demand_writable(call, home, &state, &path).and_then(|()| paths::demand_no_asset(home, &path))?;
        name.map_or(Ok(()), |_| files::demand_allowed(call, home, &state, &[path]))
    }

    /// Puts the name and hash of each file that the job made into its receipt.
    pub fn list_in(&self, call: &Call, receipt: &mut JobReceipt) -> Result<()> {
        for file in disk::files_below(self.waiting.path())? {
            job::demand_plain(&file)?;
            let name = file.strip_prefix(self.waiting.path()).unwrap_or(&file).to_string_lossy().replace('\\', "/");
            self.home.is_none().then(|| paths::loose_output(call, &self.folder.join(&name))).transpose()?;
            receipt.outputs.insert(name, disk::hash(&file)?);
        }
        Ok(())
    }

    fn delivery(&self) -> Delivery {
        Delivery { from: self.waiting.path().into(), to: self.folder.clone() }
    }

    /// The listed files for the pipeline, with the event that records the job and keeps its script.
    pub fn output<'a>(&self, receipt: JobReceipt, script: Option<String>) -> Result<Output<'a>> {
        // A render only shows its textures, while a script may have copied what it read.
        let made_of: Vec<_> = receipt.inputs.values().copied().filter(|_| script.is_some()).collect();
        let file = |(home, (name, hash)): (&Project, (&String, &Hash))| {
            let file = NewFile::new(self.path_in(home, name)?, NewContent::From(self.waiting.path().join(name)));
            Ok(NewFile { hash: Some(*hash), made_of: made_of.clone(), ..file })
        };
        let files = self.home.iter().cycle().zip(&receipt.outputs).map(file).collect::<Result<_>>()?;
        let output = Output::new("Outputs", files, |transaction, _| {
            script.map(|source| transaction.keep_script(&source)).transpose()?;
            Ok(Event::Ran { run: receipt.into() })
        });
        Ok(Output { delivery: self.home.is_none().then(|| self.delivery()), ..output })
    }

    /// For a job that no project records.
    pub fn deliver_alone(&self) -> Result<()> {
        self.delivery().prepare().and_then(|()| self.delivery().deliver())
    }

    /// What a job made outlasts a refusal of its delivery, which says where it is.
    pub fn kept_after(self, refusal: Refusal) -> Refusal {
        match disk::files_below(self.waiting.path()) {
            Ok(files) if !files.is_empty() => {
                refusal.note(format!("what was made stays for a week in {}", self.waiting.keep().display()))
            }
            _ => refusal,
        }
    }
}
