//! What a merge of two scenes could not decide, and how the caller decides it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Advice, BlockName, Code, Kind, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Ours,
    Theirs,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Ours, Self::Theirs];

    #[must_use]
    pub fn other(self) -> Self {
        if self == Self::Ours { Self::Theirs } else { Self::Ours }
    }

    /// Its place among base, ours and theirs.
    pub fn index(self) -> usize {
        self as usize + 1
    }
}

/// Values are null where they have no short form, such as vertex positions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clash {
    pub field: String,
    pub base: Value,
    pub ours: Value,
    pub theirs: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub kind: Kind,
    pub name: String,
    pub fields: Vec<Clash>,
    pub text: String,
    /// The side that the caller chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settled: Option<Side>,
}

impl Conflict {
    pub fn block(&self) -> BlockName {
        BlockName::new(self.kind, &self.name)
    }
}

/// Each choice is `kind:name`, or `kind:name#field` for one field of it. The narrowest that fits decides.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub named: Vec<(String, Side)>,
    pub otherwise: Option<Side>,
}

impl Choices {
    pub fn side_for(&self, block: &BlockName, fields: &[Clash]) -> Option<Side> {
        let names = fields.iter().map(|clash| format!("{block}#{}", clash.field)).chain([block.to_string()]);
        let mut chosen = names.filter_map(|name| self.named.iter().find(|(own, _)| *own == name));
        chosen.next().map(|(_, side)| *side).or(self.otherwise)
    }
}

pub fn refusal(message: impl Into<String>, conflicts: &[Conflict], next: impl Into<Advice>) -> Refusal {
    Refusal::new(Code::Conflict, message, next)
        .notes(conflicts.iter().map(|conflict| conflict.text.clone()))
        .with("conflicts", conflicts)
}
