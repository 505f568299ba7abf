//! `diff`: two scenes, each a file or a commit.

use model::{Difference, Refusal, Result, advice, diff, step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Repository, journal::Wanted, open, threads};

use crate::{
    Call, Reply,
    project::{
        scene,
        scene::{OnDisk, Saved},
        state_of,
    },
    registry::Verb,
    reply, text,
    text::Text,
};

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    pub changes: Vec<Difference>,
}

/// None stands for the project's scene file.
pub(super) fn side(call: &Call, name: Option<&str>) -> Result<Saved> {
    if let Some(file) = name.map(|name| call.folder.join(name)).filter(|file| file.is_file()) {
        return Saved::read(&file);
    }
    let neither = || {
        Refusal::invalid(
            format!("{:?} is no file, and no commit or entry of a project", name.unwrap_or_default()),
            advice![step("log"), " shows the commits"],
        )
    };
    let project = call.project().map_err(|refusal| {
        if name.is_some() && refusal.code == model::Code::NoProject { neither() } else { refusal }
    })?;
    let state = state_of(&project)?;
    let path = state.accepted()?.0;
    let Some(name) = name else { return Saved::read(&project.path(path)) };
    let repository = Repository::open(&project)?;
    if let Some(number) = name.parse().ok().filter(|number| (1..=state.seq).contains(number)) {
        let then = open::journal(&project)?.newest(&project, Wanted::Scenes, |entry| entry.seq <= number)?;
        let scene = then.and_then(|entry| entry.event.scene().copied()).ok_or_else(neither)?;
        return Saved::new(repository.scene(path, scene.sha256)?.bytes, format!("{path} at entry {number}"));
    }
    let commit = repository.resolve(name).ok_or_else(neither)?;
    if let Ok(on_disk) = OnDisk::of(&project, &state)
        && repository.is_known_at(commit, path, on_disk.id.sha256)
    {
        return on_disk.read();
    }
    let path = &repository.scene_path_at(commit, path);
    let lacking = || Refusal::invalid(format!("{name} has no {path}"), advice![step("log"), " shows the commits"]);
    Saved::new(repository.file_at(commit, path)?.ok_or_else(lacking)?.bytes, format!("{path} at {name}"))
}

/// Say how two scenes differ; each is a file, a commit or an entry of the log
#[derive(Deserialize, JsonSchema)]
pub struct Compare {
    /// By default HEAD
    #[schemars(extend("terminal" = "operand path"))]
    from: Option<String>,
    /// By default the scene file
    #[schemars(extend("terminal" = "operand path"))]
    to: Option<String>,
}

impl Verb for Compare {
    type Data = Diff;

    fn run(self, call: &Call) -> Result<Reply<Diff>> {
        let (before, after) =
            threads::both(|| side(call, self.from.as_deref().or(Some("HEAD"))), || side(call, self.to.as_deref()));
        let changes = scene::compare(call, open::find(&call.folder).ok().as_ref(), &before?, &after?)?;
        reply(Diff { changes }, "")
    }
}

impl Text for Diff {
    fn lines(&self) -> Vec<String> {
        let lines = diff::lines(&self.changes);
        if lines.is_empty() { text::changes(&[]) } else { lines }
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"changes": self.lines()}))
    }
}
