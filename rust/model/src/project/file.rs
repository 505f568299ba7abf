//! Actions on a project's other files, and the edits that they make to a text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ProjectPath, Refusal, Result};

/// Do the action that a payload describes
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// Write a whole file
    Write {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
        /// By default, standard input.
        #[schemars(extend("terminal" = "stdin"))]
        content: String,
    },
    /// Replace text that occurs exactly once
    Edit {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
        old: String,
        new: String,
    },
    /// Delete a file
    Delete {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
    },
    /// Move a file, never over another
    Move {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
        #[schemars(extend("terminal" = "operand"))]
        to: ProjectPath,
    },
    /// Copy a file, never over another
    Copy {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
        #[schemars(extend("terminal" = "operand"))]
        to: ProjectPath,
    },
    /// Insert after a line; 0 prepends
    InsertLines {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
        #[schemars(extend("terminal" = "operand"))]
        after: usize,
        /// By default, standard input.
        #[schemars(extend("terminal" = "stdin"))]
        content: String,
    },
    /// Delete lines, counted from 1, both ends included
    DeleteLines {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
        #[schemars(extend("terminal" = "operand"))]
        first: usize,
        #[schemars(extend("terminal" = "operand"))]
        last: usize,
    },
    /// Replace lines, counted from 1, both ends included
    ReplaceLines {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
        #[schemars(extend("terminal" = "operand"))]
        first: usize,
        #[schemars(extend("terminal" = "operand"))]
        last: usize,
        /// By default, standard input.
        #[schemars(extend("terminal" = "stdin"))]
        content: String,
    },
    /// Make a folder that survives git
    MakeDirectory {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
    },
    /// Remove a folder
    RemoveDirectory {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
        recursive: Option<bool>,
    },
    /// Make a file executable
    SetExecutable {
        #[schemars(extend("terminal" = "operand"))]
        path: ProjectPath,
        /// Takes the permission away.
        #[schemars(extend("terminal" = "--off not"))]
        executable: Option<bool>,
    },
    /// Content that is not text, from the command line.
    #[serde(rename = "write", skip_deserializing)]
    #[schemars(skip)]
    WriteBytes {
        path: ProjectPath,
        #[serde(with = "hex")]
        bytes: Vec<u8>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Validity {
    Passed,
    Failed,
    NotRun,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    pub validator: String,
    pub path: ProjectPath,
    pub result: Validity,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

impl Action {
    pub fn name(&self) -> String {
        match self {
            Self::Write { .. } | Self::WriteBytes { .. } => "write".into(),
            _ => serde_json::json!(self)["action"].as_str().unwrap_or_default().into(),
        }
    }

    /// The path that it is about, and then where it goes.
    pub fn paths(&self) -> Vec<ProjectPath> {
        use Action::*;
        match self {
            Move { path, to } | Copy { path, to } => vec![path.clone(), to.clone()],
            Write { path, .. }
            | WriteBytes { path, .. }
            | Edit { path, .. }
            | Delete { path }
            | InsertLines { path, .. }
            | DeleteLines { path, .. }
            | ReplaceLines { path, .. }
            | MakeDirectory { path }
            | RemoveDirectory { path, .. }
            | SetExecutable { path, .. } => vec![path.clone()],
        }
    }

    /// The file after an action on its text. All that the action does not touch keeps its bytes.
    pub fn edited(&self, stored: &[u8]) -> Result<Vec<u8>> {
        let (encoding, mark) = encoding_rs::Encoding::for_bom(stored).unwrap_or((encoding_rs::UTF_8, 0));
        let (mark, body) = stored.split_at(mark);
        if encoding == encoding_rs::UTF_8 {
            return Ok([mark, &self.edit(body)?].concat());
        }
        let edited = self.edit(crate::input::text(stored, "the file")?.as_bytes())?;
        let unit = if encoding == encoding_rs::UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        Ok(mark.iter().copied().chain(String::from_utf8_lossy(&edited).encode_utf16().flat_map(unit)).collect())
    }

    fn edit(&self, body: &[u8]) -> Result<Vec<u8>> {
        let only_cr = !body.contains(&b'\n') && body.contains(&b'\r');
        let lines: Vec<_> = body.split_inclusive(|byte| *byte == if only_cr { b'\r' } else { b'\n' }).collect();
        let mostly_crlf = lines.iter().filter(|line| line.ends_with(b"\r\n")).count() * 2
            > lines.iter().filter(|line| line.ends_with(b"\n")).count();
        let end = if only_cr {
            "\r"
        } else if mostly_crlf {
            "\r\n"
        } else {
            "\n"
        };
        let native = |text: &str| match str::from_utf8(body) {
            Err(_) if !text.is_ascii() => Err(Refusal::invalid(
                "the file is not UTF-8, so it is not known how to write that text into it",
                "write the whole file anew",
            )),
            _ => Ok(text.replace("\r\n", "\n").replace('\n', end).into_bytes()),
        };
        let (first, last, content) = match self {
            Self::Edit { old, new, .. } => {
                return replace_once(body, &[native(old)?, old.clone().into_bytes()], &native(new)?);
            }
            Self::InsertLines { after, content, .. } if *after <= lines.len() => (after + 1, *after, content.as_str()),
            Self::DeleteLines { first, last, .. } if (1..=*last).contains(first) && *last <= lines.len() => {
                (*first, *last, "")
            }
            Self::ReplaceLines { first, last, content, .. } if (1..=*last).contains(first) && *last <= lines.len() => {
                (*first, *last, content.as_str())
            }
            _ => {
                return Err(Refusal::invalid(
                    format!("those lines are not in the file, which has {}", lines.len()),
                    "count from 1, and give the first before the last",
                ));
            }
        };
        let (mut above, mut new, below) = (lines[..first - 1].concat(), native(content)?, lines[last..].concat());
        let is_closed = |part: &[u8]| part.is_empty() || part.ends_with(b"\n") || part.ends_with(b"\r");
        if !new.is_empty() && !is_closed(&above) {
            above.extend(end.bytes());
        }
        if !is_closed(&new) && (!below.is_empty() || is_closed(body)) {
            new.extend(end.bytes());
        }
        Ok([above, new, below].concat())
    }
}

fn replace_once(body: &[u8], spellings: &[Vec<u8>], new: &[u8]) -> Result<Vec<u8>> {
    let places = |old: &'_ Vec<u8>| {
        body.windows(old.len().max(1))
            .enumerate()
            .filter(|(_, part)| part == old)
            .map(|(at, _)| at..at + old.len())
            .collect::<Vec<_>>()
    };
    match spellings.iter().map(places).find(|places| !places.is_empty()).unwrap_or_default().as_slice() {
        [only] => Ok([&body[..only.start], new, &body[only.end..]].concat()),
        [] => Err(Refusal::invalid("the old text is not in the file", "read the file, and give the text exactly")),
        many => Err(Refusal::invalid(
            format!("the old text is in the file {} times", many.len()),
            "give more of it, so that it occurs once",
        )),
    }
}
