//! `checkpoint` and `complete`.

use model::{Event, Refusal, Result, advice, step};
use schemars::JsonSchema;
use serde::Deserialize;
use store::git::Extent;

use crate::{
    Call, Done, Reply,
    pipeline::{hand_edits, transaction::Transaction},
    project::{paths, scene::OnDisk},
    registry::Verb,
    review,
    verbs::{files::export, review::verify},
};

fn finish(call: &Call, event: Event) -> Result<Reply<Done>> {
    let mut transaction = Transaction::open(call, call.project()?, &event.kind().to_string())?;
    let is_end = event == Event::Completed;
    if is_end { transaction.state.may_complete() } else { transaction.state.may_finish() }?;
    let files: Vec<_> = transaction.state.scene_paths().take(if is_end { usize::MAX } else { 1 }).cloned().collect();
    for file in &files {
        transaction.in_file(file, |transaction| {
            hand_edits::settled_scene(transaction)?;
            if transaction.state.needs_final_pass() { review::demand_round_stands(transaction) } else { Ok(()) }
        })?;
    }
    let scene = OnDisk::of(&transaction.project, &transaction.state)?;
    if is_end {
        export::demand_exports_current(&transaction)?;
    }
    let repository = transaction.repository()?;
    let is_committed =
        repository.head()?.is_some_and(|head| repository.is_known_at(head, &scene.path, scene.id.sha256));
    let mut dirty = repository.uncommitted("", is_committed.then_some(&scene.path))?;
    // Blender's own backups are nobody's work.
    dirty.retain(|path| {
        !path.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(".blend") || path.ends_with(".blend")
    });
    dirty.retain(|path| !paths::is_hosts(path));
    if !dirty.is_empty() {
        let refusal = Refusal::wrong_state(
            "the project has files that are not committed",
            advice![
                "commit each with ",
                step("file write"),
                " or ",
                step("intake"),
                ", or have the user commit, ignore or remove them"
            ],
        );
        return Err(refusal.notes(&dirty).with("paths", &dirty));
    }
    verify::audit(&transaction.project, Extent::Head)?;
    transaction.conclude(event)
}

/// Record that the project is clean, consistent and accepted
#[derive(Deserialize, JsonSchema)]
pub struct Checkpoint {
    /// A name for it
    #[schemars(extend("terminal" = "operand"))]
    label: Option<String>,
}

impl Verb for Checkpoint {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let Self { label } = self;
        finish(call, Event::Checkpointed { label: label.unwrap_or_else(|| "the project is clean and accepted".into()) })
    }
}

/// Declare the project done
#[derive(Deserialize, JsonSchema)]
pub struct Complete {}

impl Verb for Complete {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        finish(call, Event::Completed)
    }
}
