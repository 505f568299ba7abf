//! `describe`: one data-block in full.

use std::path::PathBuf;

use link::Request;
use model::{BlockName, Kind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Call, Reply,
    registry::Verb,
    reply,
    text::{Text, indented},
    verbs::seeing::subject::Subject,
};

#[derive(Serialize)]
pub struct Description(Value);

/// Give one data-block in full: its settings, bones, keys, nodes, modifiers and users
#[derive(Deserialize, JsonSchema)]
pub struct Describe {
    /// KIND:NAME, such as object:Rig, material:Wood, action:Walk or scene:Scene. A bare name is an object's
    #[schemars(extend("terminal" = "operand"))]
    name: String,
    /// Any .blend; by default the project's scene
    #[schemars(extend("terminal" = "operand path only"))]
    file: Option<PathBuf>,
}

impl Verb for Describe {
    type Data = Description;

    fn run(self, call: &Call) -> Result<Reply<Description>> {
        let block = match self.name.parse() {
            Ok(block) => block,
            // An object's own name may have a colon, as a bone's often does.
            Err(_) => BlockName::new(Kind::Object, self.name),
        };
        reply(
            Description(
                Subject::of(call, self.file.as_deref())?
                    .ask(call, |source| Request::Describe { source, block: block.clone() })?,
            ),
            "",
        )
    }
}

/// Without the quotes and commas of JSON.
fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("({})", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            format!(
                "{{{}}}",
                fields.iter().map(|(name, value)| format!("{name}={}", inline(value))).collect::<Vec<_>>().join(" ")
            )
        }
        other => other.to_string(),
    }
}

/// What fits takes one line, and the rest a line for each part.
fn outline(label: &str, value: &Value) -> Vec<String> {
    const WIDTH: usize = 240;
    let whole = inline(value);
    let parts: Vec<_> = match value {
        Value::Object(fields) if whole.len() > WIDTH => {
            fields.iter().flat_map(|(name, part)| outline(&format!("{name}: "), part)).collect()
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().flat_map(|item| outline("- ", item)).collect()
        }
        _ => return vec![format!("{label}{whole}")],
    };
    [label.trim_end().to_owned()].into_iter().chain(indented(parts)).collect()
}

impl Text for Description {
    fn lines(&self) -> Vec<String> {
        self.0.as_object().into_iter().flatten().flat_map(|(name, part)| outline(&format!("{name}: "), part)).collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"described": self.lines()}))
    }
}
