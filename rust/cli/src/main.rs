//! The `blendgate` command. Its verbs come from the engine's registry.

mod console;
mod http;
mod mcp;
mod programs;
mod terminal;
mod verbs;

use std::{path::PathBuf, process::ExitCode};

use clap::FromArgMatches;
use model::role::Role;

use crate::console::Console;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// The scene file to work on; by default the project's first
    #[arg(long = "file", global = true, value_name = "PATH")]
    scene_file: Option<PathBuf>,
    /// Print exactly one JSON object
    #[arg(long, global = true)]
    json: bool,
    /// A Blender executable, or a Python that has the bpy module
    #[arg(long, global = true, env = "BLENDGATE_BLENDER", value_name = "PATH")]
    blender: Option<std::ffi::OsString>,
    /// Act within a role: agent, orchestrator, worker or grader
    #[arg(long, global = true, env = "BLENDGATE_ROLE", value_parser = role)]
    role: Option<Role>,
    /// The user's answer, given ahead, to whatever only they may decide
    #[arg(long, short, global = true)]
    yes: bool,
}

fn role(text: &str) -> Result<Role, String> {
    serde_json::from_value(text.to_lowercase().into()).map_err(|error| error.to_string())
}

/// The whole command or, which is quicker to build, only the verbs that some word on the command line names.
fn command(words: Option<&[String]>) -> clap::Command {
    use clap::{Args, Subcommand};
    let root = clap::Command::new("blendgate")
        .version(link::BUILD)
        .max_term_width(110)
        .subcommand_required(true)
        .arg_required_else_help(true);
    let root = programs::Program::augment_subcommands(Globals::augment_args(root).next_help_heading(None::<&str>));
    let root = verbs::add_to(root, words).about("Guarded, all-or-nothing edits to a Blender scene.");
    if words.is_some() { root } else { verbs::with_grouped_help(root) }
}

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    // Help and suggestions need every verb.
    let parsed = command(Some(&words)).try_get_matches().or_else(|_| command(None).try_get_matches());
    let (globals, matches) = match parsed.and_then(|matches| Ok((Globals::from_arg_matches(&matches)?, matches))) {
        Ok(parsed) => parsed,
        Err(error) if error.use_stderr() && words.iter().any(|word| word == "--json") => {
            let refusal = model::Refusal::invalid(error.to_string().trim(), "`blendgate --help` lists the verbs");
            console::print(&console::refusal_json(&refusal, refusal.instruction.to_string()).to_string());
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let mut console = Console::new(&globals);
    let run = || match programs::Program::from_arg_matches(&matches) {
        Ok(program) => program.run(&mut console, || command(None)),
        Err(_) => verbs::run(&mut console, &matches),
    };
    match console::guarded(run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(refusal) => {
            console.refuse(&refusal);
            ExitCode::FAILURE
        }
    }
}
