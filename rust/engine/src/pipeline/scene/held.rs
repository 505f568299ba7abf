//! The result of Python that was refused for its scope. It is kept, so that a wider scope needs no second run.

use std::path::PathBuf;

use link::message::{Inspection, Ran};
use model::{Hash, Refusal, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{Project, disk};

use crate::{blender::job, project::paths};

/// Older ones are cleared away.
const KEPT: usize = 4;
const NOTE: &str = "held.json";

/// All that is needed to accept it later, beside the saved scene.
#[derive(Serialize, Deserialize)]
pub struct Held {
    pub id: String,
    /// The scene file that the code ran on.
    pub base: Hash,
    pub outcome: String,
    pub code: String,
    pub ran: Ran,
    pub inspection: Inspection,
    /// Where the files that it wrote are to go.
    pub delivered_to: PathBuf,
    /// Where the worker has them for now.
    #[serde(skip)]
    pub output_dir: PathBuf,
}

fn folder(project: &Project, id: &str) -> PathBuf {
    project.own("held").join(paths::portable(id))
}

impl Held {
    pub fn scene(&self, project: &Project) -> PathBuf {
        folder(project, &self.id).join("after.blend")
    }

    /// Only there if Blender's own copy of the scene before differed from the file.
    pub fn baseline(&self, project: &Project) -> PathBuf {
        folder(project, &self.id).join("before.blend")
    }

    pub fn outputs(&self, project: &Project) -> PathBuf {
        folder(project, &self.id).join("outputs")
    }

    pub(in crate::pipeline) fn keep(&self, project: &Project, scene: &[u8], baseline: Option<&[u8]>) -> Result<()> {
        let entries = project.own("held").read_dir().into_iter().flatten().flatten();
        let mut earlier: Vec<_> =
            entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
        earlier.sort();
        earlier.iter().rev().skip(KEPT - 1).for_each(|(_, old)| _ = std::fs::remove_dir_all(old));
        disk::write(&self.scene(project), scene)?;
        baseline.map(|bytes| disk::write(&self.baseline(project), bytes)).transpose()?;
        job::copy_own_files(&self.output_dir, &self.outputs(project))?;
        disk::write(&folder(project, &self.id).join(NOTE), json!(self).to_string())
    }

    pub fn find(project: &Project, id: &str) -> Result<Self> {
        let note =
            disk::read_if_there(&folder(project, id).join(NOTE))?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        note.ok_or_else(|| {
            Refusal::invalid(
                format!("no result is held as {id:?}; only the last {KEPT} are kept"),
                "run the code again, with the scope",
            )
        })
    }

    pub fn discard(project: &Project, id: &str) {
        _ = std::fs::remove_dir_all(folder(project, id));
    }
}
