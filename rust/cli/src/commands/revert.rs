//! `blendgate revert`

use engine::verbs::revert;
use model::Result;

use crate::console::Console;

/// Undo the last edit of the scene, in a new commit; each further revert goes further back
#[derive(clap::Args)]
pub struct Args {
    /// Go back to the scene as it was at this journal entry or commit
    #[arg(long)]
    to: Option<String>,
}

pub fn run(console: &mut Console, args: Args) -> Result<()> {
    console.run(|call| revert::revert(call, args.to.as_deref()))
}
