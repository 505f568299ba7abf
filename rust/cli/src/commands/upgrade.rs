//! `blendgate upgrade`

use model::Result;

use crate::console::Console;

/// Have the user move the scene to a newer Blender series
#[derive(clap::Args)]
pub struct Args {}

pub fn run(console: &mut Console, _: Args) -> Result<()> {
    console.run(engine::verbs::upgrade::upgrade)
}
