//! Why a call did nothing, and what to do next.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Advice;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    InvalidInput,
    InvalidFile,
    OutOfScope,
    OutsideChange,
    Conflict,
    Protected,
    OperationFailed,
    ExpectationFailed,
    CheckFailed,
    ValidationFailed,
    DownloadFailed,
    ExecError,
    SyntaxError,
    Timeout,
    Busy,
    Cancelled,
    NoProject,
    WrongState,
    InvalidTicket,
    Forbidden,
    NeedsUser,
    NoBlender,
    BlenderMismatch,
    BlenderCrashed,
    Altered,
    Git,
    DiskFull,
    Io,
    Internal,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::wording::tag(self))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub code: Code,
    /// The cause on its first line, then one line for each particular.
    pub message: String,
    pub instruction: Advice,
    #[serde(default)]
    pub details: Box<Map<String, Value>>,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>, instruction: impl Into<Advice>) -> Self {
        Self { code, message: message.into(), instruction: instruction.into(), details: Box::default() }
    }

    pub fn invalid(message: impl Into<String>, instruction: impl Into<Advice>) -> Self {
        Self::new(Code::InvalidInput, message, instruction)
    }

    pub fn wrong_state(message: impl Into<String>, instruction: impl Into<Advice>) -> Self {
        Self::new(Code::WrongState, message, instruction)
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(Code::Internal, format!("Blendgate hit a fault of its own: {cause}"), "try again, and report it")
    }

    pub fn cancelled() -> Self {
        Self::new(Code::Cancelled, "the work was cancelled", "run it again when it is wanted")
    }

    pub fn timeout(limit: std::time::Duration) -> Self {
        let message =
            format!("it ran past its limit of {} s, and was ended", crate::wording::rounded(limit.as_secs_f64()));
        Self::new(Code::Timeout, message, "allow it more time, or give it less to do")
    }

    /// A failed read or write of `place`, with the step that suits its cause.
    pub fn io(place: impl fmt::Display, error: &std::io::Error) -> Self {
        use std::io::ErrorKind::*;
        let (code, next) = match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => (Code::DiskFull, "free some disk space, then try again"),
            NotFound => (Code::InvalidInput, "check the path"),
            PermissionDenied | ReadOnlyFilesystem => (Code::Io, "give this user access to it, then try again"),
            _ => (Code::Io, "fix the cause, then try again"),
        };
        Self::new(code, format!("{place}: {error}"), next)
    }

    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.details.insert(key.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    /// Says which scene file it is about, also in its next step.
    pub fn in_file(self, file: &crate::ProjectPath) -> Self {
        let (message, instruction) = (format!("{file}: {}", self.message), self.instruction.for_file(file.as_str()));
        Self { message, instruction, ..self }.with("file", file)
    }

    pub fn note(mut self, line: impl fmt::Display) -> Self {
        self.message = format!("{}\n{line}", self.message);
        self
    }

    /// Adds a line for each particular. A long list ends with its count; `details` holds all of it.
    pub fn notes<T: fmt::Display>(self, lines: impl IntoIterator<Item = T>) -> Self {
        const SHOWN: usize = 20;
        let mut lines = lines.into_iter();
        let refusal = lines.by_ref().take(SHOWN).fold(self, Self::note);
        match lines.count() {
            0 => refusal,
            more => refusal.note(format!("and {more} more, listed in the details")),
        }
    }
}

impl Refusal {
    /// With its next step already worded.
    pub fn text(&self, instruction: &str) -> String {
        format!("error[{}]: {}\nnext: {instruction}", self.code, self.message.replace('\n', "\n  "))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(&self.instruction.to_string()))
    }
}

impl std::error::Error for Refusal {}
