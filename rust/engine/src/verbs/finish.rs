//! `checkpoint` and `complete`.

use model::{Event, Refusal, Result, role::Act};

use super::verify;
use crate::{Call, Done, Reply, transaction::Transaction};

fn finish(call: &Call, event: Event) -> Result<Reply<Done>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, &event.kind())?;
    transaction.state.may_finish()?;
    let scene = transaction.settled_scene()?;
    if transaction.state.needs_final_pass() {
        transaction.demand_round_stands()?;
    }
    if event == Event::Completed {
        transaction.demand_exports_current()?;
    }
    let repository = transaction.repository()?;
    let is_committed =
        repository.head()?.is_some_and(|head| repository.is_known_at(head, &scene.path, scene.id.sha256));
    let mut dirty = repository.uncommitted("", is_committed.then_some(&scene.path))?;
    // Blender's own backups are nobody's work.
    dirty.retain(|path| {
        !path.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(".blend") || path.ends_with(".blend")
    });
    dirty.retain(|path| !crate::files::paths::is_hosts(path));
    if !dirty.is_empty() {
        let refusal = Refusal::wrong_state(
            "the project has files that are not committed",
            "commit each with `blendgate file write` or `blendgate intake`, or have the user commit, ignore or remove them",
        );
        return Err(refusal.notes(&dirty).with("paths", &dirty));
    }
    verify::audit(&transaction.project)?;
    transaction.conclude(event)
}

pub fn checkpoint(call: &Call, label: Option<String>) -> Result<Reply<Done>> {
    finish(call, Event::Checkpointed { label: label.unwrap_or_else(|| "the project is clean and accepted".into()) })
}

pub fn complete(call: &Call) -> Result<Reply<Done>> {
    finish(call, Event::Completed)
}
