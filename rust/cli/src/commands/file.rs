//! `blendgate file`

use std::path::PathBuf;

use engine::files::{actions, listing};
use model::Result;
use model::{ProjectPath, Refusal, file::Action, input};

use crate::console::Console;

/// Write, edit, move or read project files. Each change is validated, then committed or rolled back
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Write a whole file, from --content or standard input
    Write {
        file: String,
        #[arg(long, allow_hyphen_values = true)]
        content: Option<String>,
    },
    /// Replace text that occurs exactly once
    Edit {
        file: String,
        #[arg(long, allow_hyphen_values = true)]
        old: String,
        #[arg(long, allow_hyphen_values = true)]
        new: String,
    },
    /// Delete a file
    Delete { file: String },
    /// Move a file, never over another
    Move { file: String, to: String },
    /// Copy a file, never over another
    Copy { file: String, to: String },
    /// Insert after a line; 0 prepends
    InsertLines {
        file: String,
        after: usize,
        #[arg(long, allow_hyphen_values = true)]
        content: Option<String>,
    },
    /// Delete lines, counted from 1, both ends included
    DeleteLines { file: String, first: usize, last: usize },
    /// Replace lines, counted from 1, both ends included
    ReplaceLines {
        file: String,
        first: usize,
        last: usize,
        #[arg(long, allow_hyphen_values = true)]
        content: Option<String>,
    },
    /// Make a folder that survives git
    MakeDirectory { directory: String },
    /// Remove a folder
    RemoveDirectory {
        directory: String,
        #[arg(long)]
        recursive: bool,
    },
    /// Make a file executable
    SetExecutable {
        file: String,
        #[arg(long)]
        off: bool,
    },
    /// Do the action in a JSON file, or - for standard input
    Run { payload: PathBuf },
    /// Print a text file
    Read { file: String },
    /// List the files by kind
    List { kind: Option<String> },
    /// Count the files in each folder
    Layout,
}

fn too_large() -> Refusal {
    Refusal::invalid(
        format!("the content is over {} MiB", input::MAX_BYTES >> 20),
        "bring it in with `blendgate intake`",
    )
}

pub fn run(console: &mut Console, args: Args) -> Result<()> {
    let path = |text: String| {
        ProjectPath::new(&text)
            .map_err(|cause| Refusal::invalid(format!("{text:?} {cause}"), "give a path inside the project"))
    };
    let read = || {
        let bytes = console.bytes("-".as_ref(), input::MAX_BYTES)?;
        if bytes.len() > input::MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
    };
    let text = |given: Option<String>| {
        given.map_or_else(|| Ok(input::text(&read()?, "standard input")?.to_string()), Ok::<_, Refusal>)
    };
    let action = match args.verb {
        Verb::Write { file, content: Some(content) } => Action::Write { path: path(file)?, content },
        Verb::Write { file, content: None } => Action::WriteBytes {
            path: path(file)?,
            bytes: read()?,
        },
        Verb::Edit { file, old, new } => Action::Edit { path: path(file)?, old, new },
        Verb::Delete { file } => Action::Delete { path: path(file)? },
        Verb::Move { file, to } => Action::Move { path: path(file)?, to: path(to)? },
        Verb::Copy { file, to } => Action::Copy { path: path(file)?, to: path(to)? },
        Verb::InsertLines { file, after, content } => {
            Action::InsertLines { path: path(file)?, after, content: text(content)? }
        }
        Verb::DeleteLines { file, first, last } => Action::DeleteLines { path: path(file)?, first, last },
        Verb::ReplaceLines { file, first, last, content } => {
            Action::ReplaceLines { path: path(file)?, first, last, content: text(content)? }
        }
        Verb::MakeDirectory { directory } => Action::MakeDirectory { path: path(directory)? },
        Verb::RemoveDirectory { directory, recursive } => {
            Action::RemoveDirectory { path: path(directory)?, recursive: Some(recursive) }
        }
        Verb::SetExecutable { file, off } => Action::SetExecutable { path: path(file)?, executable: Some(!off) },
        Verb::Run { payload } => input::read(console.payload(&payload)?, "the action")?,
        Verb::Read { file } => return path(file).and_then(|file| console.run(|call| listing::read(call, &file))),
        Verb::List { kind } => return console.run(|call| listing::list(call, kind.as_deref())),
        Verb::Layout => return console.run(listing::layout),
    };
    console.run(|call| actions::file(call, &action))
}
