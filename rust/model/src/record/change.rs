//! A change, with its scope, and the tickets that are spent under it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Hash, SceneId, Scope};

/// The milestone of a change that a plan opens for one of its steps.
pub const PLAN_STEP: &str = "plan step";

/// The payload of `begin`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Declaration {
    /// What the change is to achieve.
    #[schemars(length(min = 1))]
    pub outcome: String,
    #[serde(flatten)]
    pub scope: Scope,
    /// The requirements that it serves, such as REQ-01. With none, its review covers them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<String>,
    /// The stage that graders are to judge it at, such as blockout or final.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub milestone: Option<String>,
    /// A label, kept on record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The number of a change that was kept as work in progress, which this one takes up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub number: u32,
    #[serde(flatten)]
    pub declaration: Declaration,
    /// Opened by a payload, not by `begin`. Its scope grows with what each payload names.
    pub implied: bool,
    /// The scene as the change found it, and the journal entry that made it so.
    pub start: SceneId,
    pub start_entry: u64,
    pub batches: u32,
    /// It takes up work that was never accepted.
    pub needs_review: bool,
}

impl Change {
    pub fn is_plan_step(&self) -> bool {
        self.declaration.milestone.as_deref() == Some(PLAN_STEP)
    }
}

/// The right to run one exact payload on one exact scene. Only the hash of its token is ever stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub id: Hash,
    pub payload: Hash,
    pub fingerprint: Hash,
    pub expires: Timestamp,
}

pub fn expiry(now: Timestamp, minutes: f64) -> Timestamp {
    now.checked_add(jiff::SignedDuration::from_secs_f64(minutes * 60.0)).unwrap_or(Timestamp::MAX)
}
