//! `blendgate capabilities`

use engine::verbs::capabilities;
use model::Result;

use crate::console::Console;

/// List the operations and limits, or describe some
#[derive(clap::Args)]
pub struct Args {
    /// Operations, or: expect, change, scope, report, settings, brief, steps, config
    names: Vec<String>,
}

pub fn run(console: &mut Console, args: Args) -> Result<()> {
    console.run(|_| capabilities::capabilities(&args.names))
}
