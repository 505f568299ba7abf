//! Blendgate's rules. Nothing here reads or writes anything.

pub mod advice;
pub mod gate;
mod hash;
pub mod input;
pub mod operation;
pub mod project;
pub mod record;
mod refusal;
pub mod review;
pub mod scene;
pub mod wording;

pub use advice::{Advice, step};
pub use gate::scope::{self, Scope};
pub use hash::Hash;
pub use operation::batch::{self, Batch};
pub use project::{asset, file, path::ProjectPath, policy, role};
pub use record::{
    change,
    entry::{Entry, ResendKey},
    event::{self, Event, EventKind, SceneId},
    next::{self, Next, Stage},
    state::State,
};
pub use refusal::{Code, Refusal, Result};
pub use review::{report, requirement, round};
pub use scene::{
    animation,
    diff::{self, BlockName, Difference, Effect, Field, Kind},
    expectation::{self, Expectation},
    facts, merge,
    problem::{self, Flaw, Problem, Severity},
    series::Series,
    structure,
};

/// The version that is written into every stored format: journal, `blendgate.toml`, manifests, receipts and sidecars.
pub const FORMAT: u32 = 2;

/// Every earlier format is read too.
pub fn check_format(found: u64, what: &str) -> Result<()> {
    if (1..=u64::from(FORMAT)).contains(&found) {
        return Ok(());
    }
    let message = format!("{what} has format {found}, and this Blendgate reads formats up to {FORMAT}");
    Err(Refusal::new(Code::InvalidFile, message, "update Blendgate"))
}
pub use record::file_state::{FileState, USER};
