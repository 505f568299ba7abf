//! What `python` and `exec` share: who may run code, running it on the scene, and finding it again.

use std::{path::PathBuf, time::Duration};

use link::{
    Request,
    message::{Edited, Ran},
};
use model::{Code, Hash, Refusal, Result, advice, advice::NextStep, input, step};
use serde_json::Value;
use store::{Project, disk};

use crate::{
    Call,
    assets::source,
    blender::{Blender, job, sandbox, window::Window},
    pipeline::{
        scene::editing::Editing,
        transaction::{SCRIPTS_FOLDER, Transaction},
    },
    project::{scene::OnDisk, state_of, trust},
    verbs::jobs::outputs::Outputs,
};

/// Fewer digits would soon be ambiguous.
const SHORTEST_NAME: usize = 8;

/// By the first digits of its hash.
pub fn find(project: &Project, name: &str) -> Option<String> {
    let is_named = |file: &&PathBuf| {
        name.len() >= SHORTEST_NAME && file.file_name().is_some_and(|file| file.to_string_lossy().starts_with(name))
    };
    let files = disk::files_below(&project.root.join(SCRIPTS_FOLDER)).unwrap_or_default();
    files
        .iter()
        .filter(is_named)
        .filter_map(|file| std::fs::read_to_string(file).ok())
        .find(|source| Hash::of(source).to_string().starts_with(name))
}

/// Refuses unless the project takes Python, and it is confined or the user has agreed to do without.
pub fn authorise(call: &Call, project: &Project, again: NextStep) -> Result<()> {
    if !state_of(project)?.policy().allow_scripts {
        let next =
            advice!["use operations, or have the user allow Python: ", step("register").option("allow_scripts", true)];
        return Err(Refusal::new(Code::Forbidden, "the user has not allowed scripts in this project", next));
    }
    if sandbox::is_available() {
        return Ok(());
    }
    let root = project.root.to_string_lossy();
    let question = format!(
        "This system has no sandbox. Let Python run unconfined, with all your rights, in the project {root} from now on?"
    );
    trust::demand_once(call, Hash::of_json(&("unconfined", &root)), &question, again)
}

/// As it is run and kept, whatever its encoding and line ends were.
pub fn normalised(bytes: &[u8]) -> Result<String> {
    let source = input::text(bytes, "the script")?.replace("\r\n", "\n");
    source::check(&source).map(|()| source)
}

pub fn time_limit(seconds: f64) -> Result<Duration> {
    let limit = Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero());
    limit.ok_or_else(|| Refusal::invalid("the timeout is no length of time", "give seconds, above 0"))
}

/// Code to run on the project's scene, in its worker.
pub struct SceneScript<'a> {
    pub code: &'a str,
    pub limit: Duration,
    /// Its files wait here until the commit.
    pub outputs: &'a Outputs,
    /// For a script that defines `run(ctx)`: what that is given.
    pub context: Option<Value>,
}

impl SceneScript<'_> {
    /// Gives the edit, what the code said, and the folder in which the worker has its files.
    pub fn run<'a>(
        self,
        transaction: &mut Transaction<'a>,
        current: OnDisk,
    ) -> Result<(Editing<'a>, Edited, Ran, PathBuf)> {
        let window = Window::find(transaction.call, &transaction.project)?;
        let selection =
            window.map(|window| window.try_ask(&Request::Selection { source: None })).transpose()?.flatten();
        let (output_dir, root) = (transaction.scratch_for_blender("out"), transaction.project.root.clone());
        disk::make_folder(&output_dir)?;
        let (code, delivered_to, seconds) = (self.code.into(), self.outputs.folder.clone(), self.limit.as_secs_f64());
        let request = Request::Python {
            code,
            root,
            output_dir: output_dir.clone(),
            delivered_to,
            seconds,
            context: self.context,
            selection,
        };
        let edit =
            |blender: &Blender, to| Ok((blender.ask::<Ran>(&request)?, blender.ask::<Edited>(&Request::Save { to })?));
        let (editing, (ran, edited)) = Editing::in_worker(transaction, &current, true, edit)?;
        job::copy_own_files(&output_dir, self.outputs.waiting.path())?;
        // Only the engine says what an edit may reach.
        Ok((editing, Edited { lines: edited.lines, ..Edited::default() }, ran, output_dir))
    }
}
