//! `assets`: the strict check, on the scene as it is.

use model::{Result, wording};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Call, Done, Reply,
    assets::usage,
    blender::Blender,
    pipeline::{hand_edits, transaction::Transaction},
    registry::Verb,
    reply,
};

/// Compare every file that the scene uses with its record
#[derive(Deserialize, JsonSchema)]
pub struct CheckAssets {}

impl Verb for CheckAssets {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let mut transaction = Transaction::open(call, call.project()?, "assets")?;
        let (on_disk, project) = (hand_edits::settled_scene(&mut transaction)?, transaction.project.clone());
        transaction.let_others_commit();
        let reader = Blender::reader(call, Some(&project), Some(on_disk.accepted.blender))?;
        let uses = usage::uses(&project, &transaction.state, &reader, Some(on_disk.source))?;
        transaction.record(usage::check(&transaction, &uses, true)?)?;
        transaction.note()?;
        let summary = format!("The scene uses {}, each as on record", wording::count(uses.len(), "file"));
        reply(Done { summary, commit: None }, transaction.state.next().instruction)
    }
}
