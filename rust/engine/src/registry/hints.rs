//! How a terminal takes one field of a request. A field says so with `#[schemars(extend("terminal" = "WORDS"))]`.

use model::input;
use serde_json::{Value, json};

/// Without any, a field is an option under its own name, for terminals and agents alike.
///
/// | Word | Meaning |
/// |---|---|
/// | `operand` | By position |
/// | `--name`, `-n`, `alias:name` | Another long name, a short one, a further one |
/// | `list`, `commas` | Several values behind one option: as words, or joined by commas |
/// | `not`, `off:name` | The switch means false; a further switch that does |
/// | `required` | A terminal must give it |
/// | `json`, `payload`, `text` | It is JSON itself; a JSON file; a text file. `-` is standard input |
/// | `script:field` | If it names a file, that file's text goes to this other field |
/// | `stdin`, `stdin-as-base64`, `unless:field` | Left out, it is standard input, unless that field is given |
/// | `path`, `output` | A file to read, or to write. An agent's must be inside the project, unless `anywhere` |
/// | `object`, `objects` | To an agent, its type is an object, or a list of them |
/// | `only`, `never`, `required-of-agents` | Not for agents; not for terminals; an agent must give it |
#[derive(Clone, Copy)]
pub struct Hints<'a>(&'a str);

impl<'a> Hints<'a> {
    pub fn of(field: &'a Value) -> Self {
        Self(field[input::HINTS].as_str().unwrap_or_default())
    }

    pub fn has(self, word: &str) -> bool {
        self.0.split(' ').any(|own| own == word)
    }

    /// What follows a prefix such as `alias:` or `--`.
    pub fn after(self, prefix: &str) -> Option<&'a str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(prefix))
    }

    pub fn short(self) -> Option<char> {
        self.0.split(' ').filter(|word| word.len() == 2).find_map(|word| word.strip_prefix('-')?.chars().next())
    }
}

/// A request's schema as an agent may use it.
pub fn for_agents(mut schema: Value) -> Value {
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    if let Some(fields) = schema["properties"].as_object_mut() {
        fields.retain(|_, field| !Hints::of(field).has("only"));
        for (name, field) in fields {
            let has = |word| Hints::of(field).has(word);
            required.extend(has("required-of-agents").then(|| json!(name)));
            let (is_local, is_object) = ((has("path") || has("output")) && !has("anywhere"), has("object"));
            if is_object {
                field["type"] = "object".into();
            } else if is_local {
                (if field["type"] == "array" { &mut field["items"] } else { field })["format"] = "project-path".into();
            }
        }
    }
    schema["required"] = required.into();
    schema
}
