//! The shell policy: what an agent's command line may do without asking, and what it may not do at all.
//!
//! It refuses the ordinary ways round Blendgate. It is no sandbox: what it cannot see through, it asks about.

mod commands;
mod powershell;
mod syntax;

use std::path::Path;

use model::ProjectPath;

/// The worst part of a command line decides.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    Pass,
    Ask(String),
    Deny(String),
}

/// What the policy needs to know of the project.
pub trait Ground {
    fn root(&self) -> &Path;
    fn scenes(&self) -> Vec<&ProjectPath>;
    /// Why nothing but Blendgate may write this path, if so.
    fn protects(&self, path: &ProjectPath) -> Option<String>;
    /// Why this path may not be read now, if so.
    fn hides(&self, path: &ProjectPath) -> Option<String>;
    /// Whether the user has confirmed this very command.
    fn trusts(&self, words: &[String]) -> bool;
}

#[derive(Debug)]
pub struct Judged {
    pub ruling: Ruling,
    /// It is known to change something.
    pub writes: bool,
}

pub fn judge(line: &str, folder: &Path, ground: &dyn Ground) -> Judged {
    let mut judge = commands::Judge { ground, folder: folder.into(), ruling: Ruling::Pass, writes: false, depth: 0 };
    judge.script(line);
    Judged { ruling: judge.ruling, writes: judge.writes }
}

pub fn judge_powershell(line: &str, folder: &Path, ground: &dyn Ground) -> Judged {
    judge(&powershell::as_posix(line), folder, ground)
}
