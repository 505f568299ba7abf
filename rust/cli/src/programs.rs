//! Commands that are no verbs: servers, hooks and tools of the build.

use std::{ffi::OsString, net::SocketAddr, path::PathBuf};

use engine::verbs::{history::git, machine::capabilities, plans::hook};
use model::{Refusal, Result};
use plans::shell::Ruling;
use serde_json::json;

use crate::console::{
    Console, {self},
};

#[derive(clap::Subcommand)]
pub enum Program {
    /// Serve the workflow to an agent, over standard input and output
    Mcp {
        /// Outside a project, work in the one that is open in Blender
        #[arg(long)]
        follow: bool,
    },
    /// Offer this folder's plan over HTTP, for agents that can only fetch a URL
    Serve {
        /// Plain HTTP: put TLS in front of anything but loopback
        #[arg(long, default_value = "127.0.0.1:7878")]
        address: SocketAddr,
    },
    /// Answer an agent host's hook, whose event is on standard input
    Hook {
        #[arg(value_parser = ["pre-tool-use", "stop"])]
        event: String,
    },
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the schemas and the reference pages into a source tree
    #[command(hide = true)]
    Generate { tree: PathBuf },
    /// What git runs once `setup git` has told it to
    #[command(hide = true, subcommand)]
    Git(ForGit),
    /// Become a program, under the rules that the environment gives
    #[command(hide = true)]
    Confine {
        #[arg(last = true, required = true)]
        program: Vec<OsString>,
    },
}

#[derive(clap::Subcommand)]
pub enum ForGit {
    MergeScene {
        base: PathBuf,
        ours: PathBuf,
        theirs: PathBuf,
        #[arg(allow_hyphen_values = true)]
        name: String,
    },
    MergePage {
        base: PathBuf,
        ours: PathBuf,
        theirs: PathBuf,
    },
    Show {
        file: PathBuf,
    },
}

impl ForGit {
    fn run(self, call: &engine::Call) -> Result<()> {
        match self {
            Self::MergeScene { base, ours, theirs, name } => git::merge_scene(call, [&base, &ours, &theirs], &name)
                .map(|lines| lines.iter().for_each(|line| eprintln!("{line}"))),
            Self::MergePage { base, ours, theirs } => git::merge_page(call, [&base, &ours, &theirs]),
            Self::Show { file } => git::show(call, &file).map(|text| _ = console::print(text.trim_end())),
        }
    }
}

impl Program {
    pub fn run(self, console: &mut Console, whole_command: impl FnOnce() -> clap::Command) -> Result<()> {
        match self {
            Self::Mcp { follow: true } => crate::mcp::serve(console.call.clone(), true),
            Self::Mcp { .. } => crate::mcp::serve(console.call.clone().entering_sole_project(), false),
            Self::Serve { address } => crate::http::serve(console.call.clone(), address, console.json),
            Self::Hook { event } => answer_hook(console, &event),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut whole_command(), "blendgate", &mut script);
                console::print(&String::from_utf8_lossy(&script));
                Ok(())
            }
            Self::Generate { tree } => {
                let reference = ("docs/commands.md".into(), crate::verbs::reference_page(whole_command()));
                capabilities::generated()?.into_iter().chain([reference]).try_for_each(|(name, text)| {
                    let path = console.call.folder.join(&tree).join(name);
                    let written = path
                        .parent()
                        .map_or(Ok(()), std::fs::create_dir_all)
                        .and_then(|()| std::fs::write(&path, text));
                    written.map_err(|error| Refusal::io(path.display(), &error))
                })
            }
            Self::Git(program) => program.run(&console.call),
            Self::Confine { program } => Err(engine::sandbox::enter(&program)),
        }
    }
}

/// Only this exit status stops the tool: the host goes on after any other.
fn block(reason: &str) -> ! {
    _ = std::io::Write::write_all(&mut std::io::stderr(), format!("Blendgate: {reason}\n").as_bytes());
    std::process::exit(2)
}

fn answer_hook(console: &Console, event: &str) -> Result<()> {
    let ruling = console::guarded(|| hook::hook(&console.call, event == "stop", &console.payload("-".as_ref())?));
    let (decision, reason) = match ruling {
        Ok(None | Some(Ruling::Pass)) => return Ok(()),
        Ok(Some(Ruling::Ask(reason))) => ("ask", reason),
        Ok(Some(Ruling::Deny(reason))) => block(&reason),
        Err(refusal) => block(&refusal.to_string()),
    };
    let answer =
        json!({"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason});
    console::print(&json!({"hookSpecificOutput": answer}).to_string());
    Ok(())
}
