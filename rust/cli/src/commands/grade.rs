//! `blendgate grade`

use std::path::PathBuf;

use engine::review::{briefing, grade};
use model::Result;

use crate::console::Console;

/// Start the round's graders or, with a token, act as one
#[derive(clap::Args)]
pub struct Args {
    /// Only these graders
    #[arg(conflicts_with = "token")]
    graders: Vec<String>,
    /// A grader's token. Alone, it gives the prompt and the evidence
    #[arg(long, alias = "ticket")]
    token: Option<String>,
    /// The report as a JSON file, or - for standard input
    #[arg(long, requires = "token", value_name = "PAYLOAD")]
    report: Option<PathBuf>,
}

pub fn run(console: &mut Console, args: Args) -> Result<()> {
    match (&args.token, &args.report) {
        (Some(token), Some(report)) => {
            let bytes = console.bytes(report, model::input::MAX_BYTES)?;
            console.run(|call| grade::submit(call, token, model::input::json(&bytes, "the report")))
        }
        (Some(token), None) => console.run(|call| briefing::briefing(call, token)),
        (None, _) => console.run(|call| grade::grade(call, &args.graders)),
    }
}
