//! Who calls, from where, and what they get back. The CLI, MCP, HTTP and the panel all go through these.

use std::{path::PathBuf, sync::Arc};

use link::{Progress, Record};
use model::{
    Advice, ProjectPath, Refusal, Result,
    role::{Consent, Role},
};
use serde::Serialize;
use store::{Project, open, project::blend_files};

#[derive(Clone)]
pub struct Call {
    /// Absolute. The project is this folder or one above it.
    pub folder: PathBuf,
    /// The scene file to work on, as the caller names it. By default the project's first.
    pub file: Option<PathBuf>,
    /// A Blender executable, or a Python that has the `bpy` module.
    pub blender: Option<PathBuf>,
    pub role: Role,
    /// As the journal is to name the caller.
    pub author: String,
    pub consent: Consent,
    pub progress: Arc<dyn Progress>,
}

#[derive(Clone, Debug)]
pub struct Reply<T> {
    pub data: T,
    pub instruction: Advice,
}

pub fn reply<T>(data: T, instruction: impl Into<Advice>) -> Result<Reply<T>> {
    Ok(Reply { data, instruction: instruction.into() })
}

/// What a step that only moves the project on has to say.
#[derive(Clone, Debug, Serialize)]
pub struct Done {
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

impl Call {
    /// Goes on in the only project just below a folder that is none, as `new` leaves it.
    #[must_use]
    pub fn entering_sole_project(self) -> Self {
        if open::find(&self.folder).is_ok() {
            return self;
        }
        let below = self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        match &below.filter(|folder| folder.join(model::policy::CONFIG_FILE).is_file()).collect::<Vec<_>>()[..] {
            [only] => Self { folder: only.clone(), ..self },
            _ => self,
        }
    }

    /// For a server that has no folder of its own: goes on in the project that is open in Blender.
    #[must_use]
    pub fn following_window(self) -> Self {
        let open = open::find(&self.folder).is_err().then(crate::project::known::open_in_blender).flatten();
        Self { folder: open.map_or(self.folder, |project| project.root), ..self }
    }

    pub(crate) fn is_from_panel(&self) -> bool {
        self.author == "panel"
    }

    pub(crate) fn project(&self) -> Result<Project> {
        let project = open::find(&self.folder).map_err(|refusal| match blend_files(&self.folder) {
            Some(files) => refusal.note(format!("to work on {files}, give init that file")),
            None => refusal,
        })?;
        let Some(given) = &self.file else { return Ok(project) };
        let (state, here) = (open::journal(&project)?.state, crate::project::paths::resolved(&self.folder.join(given)));
        let is_there = given.is_absolute() || here.exists();
        let named = ProjectPath::new(&if is_there { project.relative(&here) } else { given.to_string_lossy().into() });
        let named = named.map_err(|cause| Refusal::invalid(cause, "give a scene file of the project"))?;
        Ok(project.on(&state, &state.file_named(&named)?))
    }

    /// The same caller, on one scene file of a project.
    pub(crate) fn on(&self, project: &Project, file: Option<&ProjectPath>) -> Self {
        Self { file: file.map(|file| project.path(file)), ..self.clone() }
    }

    pub(crate) fn report(&self, phase: &str, done: usize, total: usize, message: impl Into<String>) {
        self.progress.report(&Record::new(phase, done as u64, total as u64, message));
    }

    pub(crate) fn proceed(&self) -> Result<()> {
        if self.progress.is_cancelled() { Err(Refusal::cancelled()) } else { Ok(()) }
    }
}
