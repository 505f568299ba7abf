//! `stop`: ends the Blenders that the engine started.

use link::BlenderKind;
use model::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use store::open;

use crate::{Call, Done, Reply, blender, registry::Verb, reply};

/// End the background Blender
#[derive(Deserialize, JsonSchema)]
pub struct Stop {}

impl Verb for Stop {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let stopped = match open::find(&call.folder) {
            Ok(project) => vec![
                blender::dismiss(&project.root, BlenderKind::Background)?,
                blender::dismiss(&project.root, BlenderKind::Reader)?,
            ],
            Err(_) => vec![blender::dismiss(&blender::nowhere(), BlenderKind::Reader)?],
        };
        let summary = if stopped.contains(&true) {
            "Stopped the background Blender"
        } else {
            "No background Blender was running"
        };
        reply(Done { summary: summary.into(), commit: None }, "")
    }
}
