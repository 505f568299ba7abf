//! What the engine asks of Blender, and what comes back. Each request is one function of the add-on.

use std::{
    io,
    path::{Path, PathBuf},
};

use model::{
    BlockName, Expectation, Problem, Refusal,
    expectation::Outcome,
    facts::{Query, SceneFacts},
    problem::Waiver,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::Record;

/// Sent to whoever connects, by a thread that never waits for Blender.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Greeting {
    pub build: String,
    pub pid: u32,
    pub version: String,
    /// The executable, or the Python that has the module.
    pub program: String,
    /// What it is doing, if anything.
    pub busy: Option<String>,
    /// The artist has paused the agent.
    pub paused: bool,
    /// The data-blocks that a window has found edited, and that are neither saved nor committed.
    pub flagged: Vec<BlockName>,
    /// Something has happened in a window since its edits were last taken in.
    pub is_stirred: bool,
}

/// A saved file. Blender loads it unless it already holds that very version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub version: String,
}

/// Differs whenever a file has been written or replaced, and costs no read.
pub fn version_of(path: &Path) -> io::Result<String> {
    let found = std::fs::metadata(path)?;
    let modified = found.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_nanos();
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        format!("-{}-{}.{}", found.ino(), found.ctime(), found.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = "";
    Ok(format!("{}-{modified}{identity}", found.len()))
}

impl Source {
    pub fn at(path: PathBuf) -> model::Result<Self> {
        let version = version_of(&path).map_err(|error| Refusal::io(path.display(), &error))?;
        Ok(Self { path, version })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// Saves the scene as it is before an edit, unless it is known to equal its file. Answers `Snapshot`.
    Snapshot {
        source: Source,
        to: PathBuf,
    },
    /// Answers `Edited`. The edit is rolled back unless `Accept` follows in the same conversation.
    Edit {
        root: PathBuf,
        operations: Vec<Value>,

        /// The actions that no person has made or edited, which keys may go into unasked.
        agents_actions: Vec<String>,
        /// Where it may write the libraries and caches that it makes, each under its path in the project.
        libraries_to: PathBuf,
        to: PathBuf,
    },
    /// Runs an agent's code. Answers `Ran`. `Save` must follow, and then `Accept`, or all is rolled back.
    Python {
        code: String,
        root: PathBuf,
        /// Where it may write files, and where those will be once the edit is accepted.
        output_dir: PathBuf,
        delivered_to: PathBuf,
        seconds: f64,
        /// For a script that defines `run(ctx)`: what that is given.
        context: Option<Value>,
        /// What the artist has selected, which the code is to find selected too.
        selection: Option<Value>,
    },
    /// Saves the edit under way. Answers `Edited`.
    Save {
        to: PathBuf,
    },
    /// Answers one data-block in full.
    Describe {
        source: Source,
        block: BlockName,
    },
    /// Checks the scene after an edit. Answers `Inspection`.
    Inspect {
        criteria: Criteria,
    },
    /// The scene file, in this version, now holds what Blender does. `is_as_saved` says that it would save the same.
    Accept {
        version: String,
        is_as_saved: bool,
    },
    /// Saves the edit under way with its paths adjusted, so that the copy opens where it lies.
    SaveElsewhere {
        to: PathBuf,
    },
    /// Loads a scene file that was put in place without this Blender. Only a window answers after that, not before.
    Reload {
        source: Source,
    },
    /// Loads a file, or an empty scene, and saves it in this Blender's own format.
    Resave {
        source: Option<Source>,
        to: PathBuf,
    },
    /// Answers `model::facts::Facts`.
    Facts {
        source: Source,
        query: Query,
    },
    /// Answers `Inspection`.
    Check {
        source: Source,
        scenes: Vec<String>,
        criteria: Criteria,
    },
    /// Answers a list of `Picture`. With no source, of the edit under way.
    Look {
        source: Option<Source>,
        /// Written into each picture.
        label: Option<String>,
        scene: Option<String>,
        views: Vec<String>,
        objects: Vec<String>,
        marks: Marks,
        size: u32,
        frame: Option<i32>,
        folder: PathBuf,
    },
    /// Renders each scene with its own settings. Answers `Evidence`.
    Evidence {
        source: Source,
        scenes: Vec<String>,
        criteria: Criteria,
        folder: PathBuf,
        /// A library has no camera or light of its own, and is shown in a studio.
        may_lack_camera: bool,
    },
    /// Answers the absolute paths of the files that the scene uses. With no source, of the edit under way.
    Uses {
        source: Option<Source>,
    },
    /// Answers the scene's name and the file's `Contents`. The Blender must hold no edit, as it alters the scene for it.
    Export {
        source: Source,
        scene: Option<String>,
        format: String,
        choice: model::operation::ExportChoice,
        waivers: Vec<Waiver>,
        to: PathBuf,
    },
    /// Answers `Scripts`.
    Scripts {
        source: Source,
    },
    /// Answers what is selected, as `selection` gives it. A window takes no source.
    Selection {
        source: Option<Source>,
    },
    /// Has a window save a copy of what it holds, unless the artist is in the middle of something. Answers `Captured`.
    Capture {
        to: PathBuf,
        is_urgent: bool,
    },
    /// What became of the copy with this stamp. With `is_current`, the window lacks nothing of the project's, and with
    /// `is_whole`, the project nothing of the window's.
    Taken {
        stamp: u64,
        is_current: bool,
        is_whole: bool,
    },
    /// Has a window take these data-blocks from `file`, as one undo step, and then save a copy. Answers `Delivered`.
    Deliver {
        stamp: u64,
        file: PathBuf,
        arrivals: Vec<Arrival>,
        blocks: Vec<Value>,
        copy_to: PathBuf,
    },
    /// What the diff made of the last delivery. If it has a fault, the window undoes it.
    Confirm {
        fault: Option<String>,
        is_whole: bool,
    },
    /// Has a window save the pixels of the artist's viewport. Answers their width and height.
    Viewport {
        to: PathBuf,
    },
    /// Has a window select these objects, and with `frame` turn its view to them.
    Point {
        objects: Vec<String>,
        frame: bool,
    },
    Stop,
}

/// One commit's change to the scene, on its way to a window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    pub entry: u64,
    pub outcome: String,
    /// The hashes of the scene file before and after.
    pub scenes: [model::Hash; 2],
}

/// What a window has lost of the edits that were delivered to it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Absent {
    /// Undo has taken these away, oldest first.
    pub arrivals: Vec<Arrival>,
    /// It holds an automatic save, and so lacks all that came after this time, in seconds since 1970.
    pub since: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct Captured {
    /// Differs once anything has happened in the window.
    pub stamp: u64,
    pub absent: Absent,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivered {
    Done,
    /// The artist has gone on meanwhile.
    NotNow,
}

impl Request {
    /// How long it may take.
    pub fn limit(&self) -> Option<std::time::Duration> {
        let Self::Python { seconds, .. } = self else { return None };
        std::time::Duration::try_from_secs_f64(*seconds).ok()
    }
}

/// What a check holds the scene to.
pub type Criteria = (Vec<Expectation>, Vec<Waiver>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Marks {
    pub changed: Vec<String>,
    pub faulty: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Progress(Record),
    Done(Box<RawValue>),
    Failed(Refusal),
}

#[derive(Debug, Deserialize)]
pub struct Snapshot {
    pub saved: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ran {
    pub stdout: String,
    /// The last expression's value.
    pub result: Value,
    /// What the agent should know besides, such as that a variable has gone stale.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Edited {
    /// For Python: the line that first touched each data-block, where that was seen.
    pub lines: std::collections::BTreeMap<String, u32>,
    /// What the operations changed by their nature, though the payload cannot name it: the current scene, say.
    pub reached: Vec<BlockName>,
    /// What came into being under a named data-block, such as the objects of a copied scene.
    pub brought: Vec<BlockName>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    /// After an edit: the problems that were there before it and are gone or altered. Otherwise empty.
    pub before: Vec<Problem>,
    /// After an edit: the problems that are new or altered. Otherwise all.
    pub problems: Vec<Problem>,
    pub outcomes: Vec<Outcome>,
}

#[derive(Debug, Deserialize)]
pub struct Picture {
    pub view: String,
    pub path: PathBuf,
}

#[derive(Debug, Deserialize)]
pub struct Evidence {
    pub version: String,
    pub inspection: Inspection,
    pub scenes: Vec<(SceneFacts, PathBuf)>,
}

/// The Python in a file, which Blender runs only for a user who trusts it.
#[derive(Debug, Deserialize)]
pub struct Scripts {
    pub hash: model::Hash,
    /// Each text and driver, for the user to read.
    pub listed: Vec<String>,
}
