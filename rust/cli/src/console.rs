//! A command's two ends: the payloads that it reads, and the reply that it prints.

use std::{
    io::{Read, Write},
    panic::AssertUnwindSafe,
    path::Path,
    sync::Arc,
};

use engine::{Call, text::harmless};
use model::{
    Code, Refusal, Result, input,
    role::{Consent, Role},
    wording,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Globals, terminal::Terminal};

pub struct Console {
    pub call: Call,
    pub json: bool,
    pub terminal: Arc<Terminal>,
}

/// A reader that has gone, as `head` does, is no error.
pub fn print(text: &str) -> bool {
    writeln!(std::io::stdout().lock(), "{text}").is_ok()
}

pub fn reply_json(data: &impl Serialize, instruction: &str) -> Value {
    json!({"ok": true, "data": data, "instruction": instruction})
}

pub fn reply_text(text: String, instruction: &str) -> String {
    if instruction.is_empty() { text } else { format!("{text}\nnext: {}", harmless(instruction)) }
}

pub fn refusal_json(refusal: &Refusal, instruction: String) -> Value {
    json!({"ok": false, "code": refusal.code, "message": refusal.message, "instruction": instruction, "details": refusal.details})
}

/// Turns a panic into a refusal. The transaction that it unwinds through leaves nothing half done.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Refusal::internal(cause.unwrap_or("a panic")))
    })
}

/// The question in a refusal that only awaits the user's answer.
pub fn question(refusal: &Refusal) -> Option<&str> {
    refusal.details.get("question").filter(|_| refusal.code == Code::NeedsUser)?.as_str()
}

impl Console {
    pub fn new(globals: &Globals) -> Self {
        let (role, terminal) = (globals.role.unwrap_or_default(), Arc::new(Terminal::new()));
        let folder =
            std::env::current_dir().unwrap_or_default().join(globals.folder.as_deref().unwrap_or(Path::new("")));
        let call = Call {
            folder,
            file: globals.scene_file.clone(),
            blender: globals.blender.clone().filter(|name| !name.is_empty()).map(Into::into),
            role,
            author: std::env::var("BLENDGATE_AUTHOR")
                .unwrap_or_else(|_| if role == Role::User { "terminal".into() } else { wording::tag(&role) }),
            // No role speaks for the user.
            consent: if globals.yes && role == Role::User { Consent::Ahead } else { Consent::None },
            progress: terminal.clone(),
        };
        Self { call, json: globals.json, terminal }
    }

    /// A file's bytes, or standard input's for `-`. One byte past the limit is enough to refuse it.
    pub fn bytes(&self, path: &Path, limit: usize) -> Result<Vec<u8>> {
        let (mut bytes, limit) = (Vec::new(), limit as u64 + 1);
        let read = if path == "-" {
            std::io::stdin().take(limit).read_to_end(&mut bytes)
        } else {
            std::fs::File::open(self.input(path)).and_then(|file| file.take(limit).read_to_end(&mut bytes))
        };
        read.map(|_| bytes).map_err(|error| Refusal::io(path.display(), &error))
    }

    /// As with git, `-C` applies to paths too. One that is only where the command was typed is taken from there.
    pub fn input(&self, path: &Path) -> std::path::PathBuf {
        Some(self.call.folder.join(path))
            .filter(|inside| inside.exists() || !path.exists())
            .unwrap_or_else(|| std::path::absolute(path).unwrap_or_default())
    }

    pub fn payload(&self, path: &Path) -> Result<Value> {
        input::json(&self.bytes(path, input::MAX_BYTES)?, "the payload")
    }

    /// Calls the engine. Where it needs the user and one is at the terminal, asks them, and calls again.
    pub fn ask<T>(&mut self, verb: impl Fn(&Call) -> Result<T>) -> Result<T> {
        self.terminal.catch_interrupts();
        loop {
            let result = verb(&self.call);
            self.terminal.clear();
            match result
                .as_ref()
                .err()
                .and_then(question)
                .filter(|_| self.call.role == Role::User && self.terminal.is_attended())
            {
                Some(question) if self.terminal.confirm(question) => self.call.consent.agree_to(question),
                Some(_) => {
                    return Err(Refusal::new(
                        Code::Cancelled,
                        "the user said no; nothing was changed",
                        "change it, and ask again",
                    ));
                }
                None => return result,
            }
        }
    }

    pub fn refuse(&self, refusal: &Refusal) {
        self.terminal.clear();
        if self.json {
            print(&refusal_json(refusal, refusal.instruction.to_string()).to_string());
        } else {
            _ = writeln!(std::io::stderr(), "{}", harmless(&refusal.to_string()));
        }
    }
}
