//! Reads what callers send. A value is held against its type's schema, so that all of its faults come at once.

use std::fmt;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{BlockName, ProjectPath, Refusal, Result, wording};

pub const MAX_BYTES: usize = 64 << 20;
/// Blender stores numbers in 32 bits, and nothing that it can show is this large.
const MAX_NUMBER: f64 = 1e9;
const MAX_FAULTS: usize = 1000;

/// UTF-8, or what a byte-order mark announces.
pub fn text(bytes: &[u8], what: &str) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Refusal::invalid(format!("{what} is not UTF-8 text"), "save it as UTF-8")),
    }
}

pub fn json(bytes: &[u8], what: &str) -> Result<Value> {
    if bytes.len() > MAX_BYTES {
        let message = format!("{what} is over the limit of {} MiB", MAX_BYTES >> 20);
        return Err(Refusal::invalid(message, "send it in smaller parts"));
    }
    let text = text(bytes, what)?;
    if text.trim().is_empty() {
        return Err(Refusal::invalid(format!("{what} is empty"), "send a JSON object"));
    }
    serde_json::from_str(&text).map_err(|error| {
        let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default().as_bytes();
        let start = error.column().saturating_sub(1).min(line.len());
        let near = String::from_utf8_lossy(&line[start..line.len().min(start + 24)]);
        let cause = if near.starts_with("NaN") || near.starts_with("Inf") { "; numbers must be finite" } else { "" };
        Refusal::invalid(format!("{what} is not valid JSON: {error}, at {near:?}{cause}"), "correct it there")
    })
}

/// A type's JSON Schema, whole in one piece. An object takes no field that it does not list.
pub fn schema<T: JsonSchema>() -> Value {
    without_hints(hinted_schema::<T>())
}

/// The key under which a field says how a terminal takes it. See `engine::registry::Hints`.
pub const HINTS: &str = "terminal";

pub fn without_hints(schema: Value) -> Value {
    use schemars::transform::{RecursiveTransform, Transform};
    let Ok(mut schema) = schemars::Schema::try_from(schema) else { return Value::Null };
    RecursiveTransform(|schema: &mut schemars::Schema| _ = schema.remove(HINTS)).transform(&mut schema);
    schema.to_value()
}

/// The same, with each field's hints for the terminal.
pub fn hinted_schema<T: JsonSchema>() -> Value {
    fn tidy(schema: &mut schemars::Schema) {
        if schema.get("properties").is_some() && schema.get("additionalProperties").is_none() {
            schema.insert("additionalProperties".into(), false.into());
        }
        // Null means the same as leaving a field out, so schemas need not say it.
        for key in ["type", "enum", "anyOf"] {
            if let Some(Value::Array(options)) = schema.get_mut(key) {
                options.retain(|option| !option.is_null() && option != "null" && option["type"] != "null");
                if let ([only], "type") = (options.as_slice(), key) {
                    let only = only.clone();
                    schema.insert(key.into(), only);
                }
            }
        }
        if let Some([Value::Object(only)]) = schema.get("anyOf").and_then(Value::as_array).map(Vec::as_slice) {
            let only = only.clone();
            schema.remove("anyOf");
            only.into_iter().for_each(|(key, value)| _ = schema.ensure_object().entry(key).or_insert(value));
            tidy(schema);
        }
        if schema.get("type").is_some_and(|kind| kind == "number" || kind == "integer") {
            schema.remove("format");
        }
        if schema.get("default") == Some(&Value::Null) {
            schema.remove("default");
        }
        if let Some(Value::String(description)) = schema.get_mut("description") {
            *description = description.replace('\n', " ");
        }
        schema.remove("title");
        schema.remove("uniqueItems");
    }
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let settings = settings.with_transform(schemars::transform::RecursiveTransform(tidy));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub at: String,
    pub message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.at.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.at, self.message) }
    }
}

/// Collects the faults of one input, each with its place.
pub struct Faults {
    found: Vec<Fault>,
    total: usize,
    place: Vec<Step>,
    pub name_limit: usize,
}

enum Step {
    Field(String),
    Index(usize),
}

impl Default for Faults {
    fn default() -> Self {
        Self { found: Vec::new(), total: 0, place: Vec::new(), name_limit: 255 }
    }
}

impl Faults {
    pub fn total(&self) -> usize {
        self.total
    }

    pub fn add(&mut self, message: impl Into<String>) {
        self.total += 1;
        if self.found.len() < MAX_FAULTS {
            let at = self.place.iter().fold(String::new(), |at, step| match step {
                Step::Field(name) if at.is_empty() => name.clone(),
                Step::Field(name) => format!("{at}.{name}"),
                Step::Index(index) => format!("{at}[{index}]"),
            });
            self.found.push(Fault { at, message: message.into() });
        }
    }

    pub fn add_at(&mut self, field: &str, message: impl Into<String>) {
        self.in_field(field, |faults| faults.add(message));
    }

    pub fn in_field<T>(&mut self, name: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        self.inside(Step::Field(name.into()), work)
    }

    pub fn in_item<T>(&mut self, index: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        self.inside(Step::Index(index), work)
    }

    fn inside<T>(&mut self, step: Step, work: impl FnOnce(&mut Self) -> T) -> T {
        self.place.push(step);
        let result = work(self);
        self.place.pop();
        result
    }

    pub fn finish(self, what: &str, instruction: impl Into<crate::Advice>) -> Result<()> {
        if self.total == 0 {
            return Ok(());
        }
        let message = format!("{what} has {}", wording::count(self.total, "fault"));
        Err(Refusal::invalid(message, instruction).notes(&self.found).with("faults", &self.found))
    }

    /// The value as a `T`, if it has no fault against `schema`.
    pub fn read<T: DeserializeOwned>(&mut self, mut value: Value, schema: &Value) -> Option<T> {
        let before = self.total;
        self.hold(&mut value, schema);
        if self.total > before {
            return None;
        }
        serde_json::from_value(value).map_err(|error| self.add(error.to_string())).ok()
    }

    /// Checks the value, and puts right what has one meaning only: the case of a choice, `3.0` for `3`, null.
    fn hold(&mut self, value: &mut Value, schema: &Value) {
        if let Some(options) = schema.get("anyOf").or(schema.get("oneOf")).and_then(Value::as_array) {
            return self.hold_to_one(value, options);
        }
        if let Some(choices) = schema.get("enum").and_then(Value::as_array) {
            return self.hold_choice(value, &choices.iter().filter_map(Value::as_str).collect::<Vec<_>>());
        }
        match (schema.get("type").and_then(Value::as_str), &mut *value) {
            (None, _) | (Some("boolean"), Value::Bool(_)) => {}
            (Some(kind @ ("number" | "integer")), Value::Number(_)) => self.hold_number(value, schema, kind),
            (Some("string"), Value::String(text)) => self.hold_text(text, schema),
            (Some("array"), Value::Array(items)) => self.hold_items(items, schema),
            (Some("object"), Value::Object(fields)) => self.hold_fields(fields, schema),
            (Some(_), _) => self.add(format!("expected {}, found {}", expected(schema), found(value))),
        }
    }

    fn hold_to_one(&mut self, value: &mut Value, options: &[Value]) {
        let constants: Option<Vec<_>> = options.iter().map(|option| option["const"].as_str()).collect();
        if let Some(choices) = constants {
            return self.hold_choice(value, &choices);
        }
        if let (Some(tag), Some(fields)) = (options.first().and_then(tag_of), value.as_object_mut()) {
            let choices: Vec<_> =
                options.iter().filter_map(|option| option["properties"][tag]["const"].as_str()).collect();
            if let Some(chosen) = self.choose(fields, tag, &choices) {
                self.hold(value, &options[chosen]);
            }
            return;
        }
        let fits = |option: &&Value| match option["type"].as_str() {
            Some("number" | "integer") => value.is_number(),
            Some("string") => value.is_string(),
            Some("boolean") => value.is_boolean(),
            Some("array") => value.is_array(),
            Some("object") => value.is_object(),
            _ => true,
        };
        match options.iter().find(fits) {
            Some(option) => self.hold(value, option),
            None => {
                let wanted: Vec<_> = options.iter().map(expected).collect();
                self.add(format!("expected {}, found {}", wanted.join(" or "), found(value)));
            }
        }
    }

    /// Which of `choices` the field `tag` names.
    pub fn choose(&mut self, fields: &mut Map<String, Value>, tag: &str, choices: &[&str]) -> Option<usize> {
        let Some(given) = fields.get_mut(tag) else {
            self.add_at(tag, format!("is missing; expected one of {}", choices.join(", ")));
            return None;
        };
        self.in_field(tag, |faults| faults.hold_choice(given, choices));
        choices.iter().position(|choice| given == choice)
    }

    fn hold_choice(&mut self, value: &mut Value, choices: &[&str]) {
        let given = value.as_str().unwrap_or_default().trim();
        match choices.iter().find(|choice| choice.eq_ignore_ascii_case(given)) {
            Some(choice) => *value = (*choice).into(),
            None => {
                let hint = wording::suggestion(given, choices.iter().copied());
                let known = if choices.len() > 16 && !hint.is_empty() {
                    "known".into()
                } else {
                    format!("one of {}", choices.join(", "))
                };
                self.add(format!("{} is not {known}{hint}", found(value)));
            }
        }
    }

    fn hold_number(&mut self, value: &mut Value, schema: &Value, kind: &str) {
        let number = value.as_f64().unwrap_or(f64::MAX);
        let bound = |key: &str| schema.get(key).and_then(Value::as_f64);
        let (least, most) = (bound("minimum").unwrap_or(-MAX_NUMBER), bound("maximum").unwrap_or(MAX_NUMBER));
        if let Some(floor) = bound("exclusiveMinimum").filter(|floor| number <= *floor) {
            self.add(format!("must be above {floor}, found {value}"));
        } else if number < least {
            self.add(format!("must be at least {least}, found {value}"));
        } else if number > most {
            self.add(format!("must be at most {most}, found {value}"));
        } else if kind == "integer" && number.fract() != 0.0 {
            self.add(format!("expected a whole number, found {value}"));
        } else if kind == "integer" {
            *value = (number as i64).into();
        }
    }

    fn hold_text(&mut self, text: &str, schema: &Value) {
        let fault = match schema.get("format").and_then(Value::as_str) {
            _ if text.contains('\0') => Some("has a NUL character in it".into()),
            Some("name") => self.name_fault(text),
            Some("project-path" | crate::operation::InputFile::FORMAT) => ProjectPath::new(text).err(),
            Some("kind:name") => text.parse::<BlockName>().err(),
            _ => schema["minLength"]
                .as_u64()
                .filter(|least| (text.trim().chars().count() as u64) < *least)
                .map(|least| if least == 1 { "is empty".into() } else { format!("needs at least {least} characters") }),
        };
        fault.into_iter().for_each(|fault| self.add(fault));
    }

    pub fn name_fault(&self, name: &str) -> Option<String> {
        if name.trim().is_empty() {
            Some("the name is empty".into())
        } else if name.chars().any(char::is_control) {
            Some("the name has a control character in it".into())
        } else if name.len() > self.name_limit {
            Some(format!("the name is {} bytes long, and Blender would cut it at {}", name.len(), self.name_limit))
        } else {
            None
        }
    }

    fn hold_items(&mut self, items: &mut [Value], schema: &Value) {
        let bound = |key: &str| schema.get(key).and_then(Value::as_u64).map(|bound| bound as usize);
        let (least, most) = (bound("minItems").unwrap_or(0), bound("maxItems").unwrap_or(usize::MAX));
        if !(least..=most).contains(&items.len()) {
            let wanted = match (least == most, items.len() < least) {
                (true, _) => wording::count(least, "value"),
                (_, true) => format!("at least {}", wording::count(least, "value")),
                _ => format!("at most {}", wording::count(most, "value")),
            };
            return self.add(format!("expected {wanted}, found {}", items.len()));
        }
        for (index, item) in items.iter_mut().enumerate() {
            self.in_item(index, |faults| faults.hold(item, &schema["items"]));
        }
    }

    fn hold_fields(&mut self, fields: &mut Map<String, Value>, schema: &Value) {
        let known = schema.get("properties").and_then(Value::as_object);
        if known.is_some() {
            fields.retain(|_, value| !value.is_null());
        }
        for required in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if !fields.contains_key(required) {
                self.add_at(required, format!("is missing; expected {}", expected(&schema["properties"][required])));
            }
        }
        for (name, value) in fields {
            match (known.and_then(|known| known.get(name)), &schema["additionalProperties"]) {
                (None, Value::Bool(false)) => {
                    let names = known.into_iter().flat_map(Map::keys).map(String::as_str);
                    self.add_at(name, format!("is not a field here{}", wording::suggestion(name, names)));
                }
                (Some(field), _) | (None, field) => self.in_field(name, |faults| faults.hold(value, field)),
            }
        }
    }
}

/// The field that tells the variants of an enum apart.
fn tag_of(variant: &Value) -> Option<&str> {
    variant["properties"]
        .as_object()?
        .iter()
        .find(|(_, field)| field.get("const").is_some())
        .map(|(name, _)| name.as_str())
}

/// The texts that a schema allows, if it allows only some.
pub fn choices(schema: &Value) -> Option<Vec<&str>> {
    match (schema["enum"].as_array(), schema["oneOf"].as_array()) {
        (Some(listed), _) => listed.iter().map(Value::as_str).collect(),
        (_, Some(options)) => Some(
            options
                .iter()
                .map(|option| option["const"].as_str().map(|one| vec![one]).or_else(|| choices(option)))
                .collect::<Option<Vec<_>>>()?
                .concat(),
        ),
        _ => None,
    }
}

/// What a schema asks for, in words.
pub fn expected(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        return format!("one of {}", choices.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "));
    }
    if let Some(options) = schema.get("anyOf").or(schema.get("oneOf")).and_then(Value::as_array) {
        return options.iter().map(expected).collect::<Vec<_>>().join(" or ");
    }
    if let Some(constant) = schema["const"].as_str() {
        return constant.into();
    }
    match (schema["type"].as_str(), schema["minItems"].as_u64(), schema["maxItems"].as_u64()) {
        (Some("array"), Some(least), Some(most)) if least == most => format!("a list of {least} numbers"),
        (Some("array"), ..) => "a list".into(),
        (Some("string"), ..) => "text".into(),
        (Some("number"), ..) => "a number".into(),
        (Some("integer"), ..) => "a whole number".into(),
        (Some("boolean"), ..) => "true or false".into(),
        (Some("object"), ..) => "an object".into(),
        _ => "any value".into(),
    }
}

fn found(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
        Value::String(text) if text.len() > 80 => "a long text".into(),
        _ => value.to_string(),
    }
}

/// Reads a whole input of one type. A refusal carries the schema that it missed.
pub fn read<T: DeserializeOwned + JsonSchema>(value: Value, what: &str) -> Result<T> {
    let (mut faults, schema) = (Faults::default(), schema::<T>());
    let read = faults.read(value, &schema);
    faults.finish(what, "correct these and send it again").map_err(|refusal| refusal.with("schema", schema))?;
    read.ok_or_else(|| Refusal::internal("an input was dropped with no fault"))
}
