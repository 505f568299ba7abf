//! `blendgate stop`

use model::Result;

use crate::console::Console;

/// End the background Blender
#[derive(clap::Args)]
pub struct Args {}

pub fn run(console: &mut Console, _: Args) -> Result<()> {
    console.run(engine::verbs::stop::stop)
}
