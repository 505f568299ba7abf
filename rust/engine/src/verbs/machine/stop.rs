//! `stop`: ends the Blenders that the engine started.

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
        let stopped = blender::dismiss_all(&open::find(&call.folder).unwrap_or_else(|_| blender::nowhere()))?;
        let summary = if stopped { "Stopped the background Blender" } else { "No background Blender was running" };
        reply(Done { summary: summary.into(), commit: None }, "")
    }
}
