//! `capabilities`, and the schemas and manual page that come from the same Rust types.

use std::collections::BTreeMap;

use model::{
    Batch, Expectation, Refusal, Result, Scope, advice,
    change::Declaration,
    input,
    operation::{CATALOGUE, Listed, MAX_FACES},
    policy::Config,
    report::Report,
    step, wording,
};
use plans::steps::Definition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Call, Reply,
    project::templates,
    registry::Verb,
    reply,
    verbs::project::{init::Brief, register::Settings},
};

type Schema = fn() -> Value;

/// The schemas of payloads other than operations.
const TOPICS: &[(&str, Schema)] = &[
    ("expect", input::schema::<Expectation>),
    ("change", input::schema::<Declaration>),
    ("scope", input::schema::<Scope>),
    ("report", input::schema::<Report>),
    ("settings", input::schema::<Settings>),
    ("brief", input::schema::<Brief>),
    ("steps", input::schema::<Definition>),
    ("config", input::schema::<Config>),
];

#[derive(Clone, Debug, Serialize)]
pub struct Capabilities {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<Described>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub schemas: BTreeMap<&'static str, Value>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub limits: Value,
}

#[derive(Clone, Debug, Serialize)]
pub struct Described {
    pub name: &'static str,
    pub group: &'static str,
    pub summary: String,
    pub fields: Vec<Field>,
    pub example: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Field {
    pub name: String,
    pub required: bool,
    pub takes: String,
    pub description: String,
}

pub fn fields(schema: &Value) -> Vec<Field> {
    let properties =
        schema["properties"].as_object().into_iter().flatten().filter(|(_, field)| field.get("const").is_none());
    let field = |(name, field): (&String, &Value)| Field {
        name: name.clone(),
        required: schema["required"].as_array().is_some_and(|required| required.iter().any(|known| known == name)),
        takes: takes(field),
        description: field["description"].as_str().unwrap_or_default().into(),
    };
    properties.map(field).collect()
}

/// What a field takes, with the fields of an inner object spelled out.
fn takes(schema: &Value) -> String {
    let inner = |schema| {
        fields(schema)
            .iter()
            .map(|field| format!("{}{}", field.name, if field.required { "" } else { "?" }))
            .collect::<Vec<_>>()
            .join(", ")
    };
    match (schema.get("properties"), schema["items"].get("properties")) {
        (Some(_), _) => format!("{{{}}}", inner(schema)),
        (_, Some(_)) => format!("a list of {{{}}}", inner(&schema["items"])),
        _ => input::expected(schema),
    }
}

fn describe(entry: &Listed, with_schema: bool) -> Described {
    let schema = entry.schema();
    let example =
        serde_json::from_str(&format!("{{\"operation\": {:?}, {}}}", entry.name, entry.example)).unwrap_or_default();
    let fields = fields(&schema).into_iter().filter(|field| field.name != "scene" || field.required).collect();
    let summary = schema["description"].as_str().unwrap_or_default().into();
    Described { name: entry.name, group: entry.group, summary, fields, example, schema: with_schema.then_some(schema) }
}

fn limits() -> Value {
    json!({"operations_per_batch": model::batch::MAX_OPERATIONS, "scenes_per_change": model::scope::MAX_SCENES, "new_faces_per_batch": MAX_FACES, "payload_bytes": input::MAX_BYTES})
}

/// The generated files of the source tree, by their paths in it.
pub fn generated() -> Result<Vec<(String, String)>> {
    let schemas = TOPICS.iter().map(|(name, schema)| (*name, schema())).chain([("batch", Batch::schema())]).map(
        |(name, mut schema)| {
            schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
            (format!("manifests/schemas/{name}.json"), format!("{schema:#}\n"))
        },
    );
    let operations: Vec<_> = CATALOGUE.iter().map(|entry| describe(entry, false)).collect();
    let checks = input::schema::<Expectation>()["oneOf"].as_array().cloned().unwrap_or_default();
    let checks: Vec<_> = checks.iter().map(|check| json!({"name": check["properties"]["check"]["const"], "summary": check["description"], "fields": fields(check)})).collect();
    let page =
        templates::render("operations.md", &json!({"operations": operations, "checks": checks, "limits": limits()}))?;
    Ok(schemas.chain([("docs/operations.md".into(), page)]).collect())
}

/// List the operations and limits, or describe some
#[derive(Deserialize, JsonSchema)]
pub struct ListCapabilities {
    /// Operations, or: expect, change, scope, report, settings, brief, steps, config
    #[schemars(extend("terminal" = "operand"))]
    #[serde(default)]
    names: Vec<String>,
}

impl Verb for ListCapabilities {
    type Data = Capabilities;

    fn run(self, _: &Call) -> Result<Reply<Capabilities>> {
        let Self { names } = self;
        let topics = || TOPICS.iter().map(|(name, _)| *name);
        if names.is_empty() {
            let operations = CATALOGUE.iter().map(|entry| describe(entry, false)).collect();
            let next = advice![
                step("capabilities").operand("names", ["NAME"]),
                format!(
                    " gives the fields and an example of an operation, or of: {}",
                    topics().collect::<Vec<_>>().join(", ")
                )
            ];
            return reply(Capabilities { operations, schemas: BTreeMap::new(), limits: limits() }, next);
        }
        let mut found = Capabilities { operations: Vec::new(), schemas: BTreeMap::new(), limits: Value::Null };
        for name in &names {
            match (Listed::named(name), TOPICS.iter().find(|(topic, _)| topic == name)) {
                (Some(entry), _) => found.operations.push(describe(entry, true)),
                (_, Some((topic, schema))) => _ = found.schemas.insert(topic, schema()),
                _ => {
                    let hint = wording::suggestion(name, CATALOGUE.iter().map(|entry| entry.name).chain(topics()));
                    return Err(Refusal::invalid(
                        format!("there is no operation {name:?}{hint}"),
                        advice![step("capabilities"), " lists them"],
                    ));
                }
            }
        }
        reply(found, "")
    }
}
