//! What to do next: sentences with steps in them. Each interface words the steps in its own way.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::wording;

/// A call of one verb.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextStep {
    /// As the registry names it, such as `plan submit`.
    pub verb: String,
    /// The fields that a terminal takes by position.
    #[serde(default)]
    pub operands: Map<String, Value>,
    #[serde(default)]
    pub options: Map<String, Value>,
}

pub fn step(verb: &str) -> NextStep {
    NextStep { verb: verb.into(), operands: Map::new(), options: Map::new() }
}

impl NextStep {
    #[must_use]
    pub fn operand(mut self, field: &str, value: impl Serialize) -> Self {
        self.operands.insert(field.into(), serde_json::json!(value));
        self
    }

    /// A value that is null, false or an empty list is left out.
    #[must_use]
    pub fn option(mut self, field: &str, value: impl Serialize) -> Self {
        let value = serde_json::json!(value);
        if !value.is_null() && value != false && value != serde_json::json!([]) {
            self.options.insert(field.into(), value);
        }
        self
    }

    /// Each field of a struct as an option.
    #[must_use]
    pub fn options(self, fields: impl Serialize) -> Self {
        let fields = serde_json::json!(fields).as_object().cloned().unwrap_or_default();
        fields.into_iter().fold(self, |step, (field, value)| step.option(&field, value))
    }

    /// As it is typed, without the program's name.
    pub fn command(&self) -> String {
        let each = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
        let word = |value: Value| wording::word(&value.as_str().map_or_else(|| value.to_string(), String::from));
        let options = self.options.iter().flat_map(|(field, value)| {
            let flag = format!("--{}", field.replace('_', "-"));
            each(value)
                .into_iter()
                .map(move |value| if value == true { flag.clone() } else { format!("{flag} {}", word(value)) })
        });
        let operands = self.operands.values().flat_map(each).map(word);
        [self.verb.clone()].into_iter().chain(operands).chain(options).collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for NextStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`blendgate {}`", self.command())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Part {
    Text(String),
    NextStep(NextStep),
}

/// Written with `advice![...]`. It is displayed for a terminal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Advice(Vec<Part>);

/// Joins texts, steps and other advice.
#[macro_export]
macro_rules! advice {
    ($($part:expr),* $(,)?) => { $crate::Advice::default()$(.then($part))* };
}

impl Advice {
    #[must_use]
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    /// With each step that names no scene file meant for this one.
    #[must_use]
    pub fn for_file(mut self, file: &str) -> Self {
        for part in &mut self.0 {
            if let Part::NextStep(step) = part
                && !step.operands.contains_key("file")
                && !step.verb.starts_with("file ")
                && !["init", "setup", "capabilities", "register"].contains(&step.verb.as_str())
            {
                step.options.entry("file").or_insert(file.into());
            }
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn worded(&self, word: impl Fn(&NextStep) -> String) -> String {
        let part = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::NextStep(step) => word(step),
        };
        self.0.iter().map(part).collect()
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(ToString::to_string))
    }
}

impl From<String> for Advice {
    fn from(text: String) -> Self {
        Self((!text.is_empty()).then_some(Part::Text(text)).into_iter().collect())
    }
}

impl From<&str> for Advice {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<NextStep> for Advice {
    fn from(step: NextStep) -> Self {
        Self(vec![Part::NextStep(step)])
    }
}
