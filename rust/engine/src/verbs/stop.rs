//! `stop`: ends the Blenders that the engine started.

use link::Station;
use model::{Result, role::Act};

use crate::{Call, Done, Reply, blender, project::Project, reply};

/// The artist's window is never one of them.
pub fn stop(call: &Call) -> Result<Reply<Done>> {
    call.role.permit(Act::Direct)?;
    let stopped = match Project::find(&call.folder) {
        Ok(project) => vec![
            blender::dismiss(&project.root, Station::Background)?,
            blender::dismiss(&project.root, Station::Reader)?,
        ],
        Err(_) => vec![blender::dismiss(&blender::nowhere(), Station::Reader)?],
    };
    let summary =
        if stopped.contains(&true) { "Stopped the background Blender" } else { "No background Blender was running" };
    reply(Done { summary: summary.into(), commit: None }, "")
}
