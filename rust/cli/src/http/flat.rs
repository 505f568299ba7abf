//! A query string as the payload that a POST would have sent.

use std::collections::BTreeMap;

use model::{Refusal, Result, input};
use plans::steps::Definition;
use serde_json::{Map, Value, json};

/// Text stays text, unless the field is of another type.
fn typed(text: &str, field: &Value) -> Value {
    let parsed = || serde_json::from_str(text).unwrap_or_else(|_| json!(text));
    match field["type"].as_str() {
        Some("array") if !text.starts_with('[') => text
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(|item| typed(item, &field["items"]))
            .collect(),
        Some("integer" | "boolean" | "object" | "array") => parsed(),
        None if text.starts_with(['{', '[']) => parsed(),
        _ => json!(text),
    }
}

fn field_name(name: &str) -> &str {
    if name == "deps" { "depends_on" } else { name }
}

pub fn read(query: &str, schema: &Value) -> Result<Value> {
    let (mut payload, mut steps, step_schema) =
        (Map::new(), BTreeMap::<u32, Value>::new(), input::schema::<Definition>());
    for (name, text) in url::form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name != "format") {
        let numbered = name
            .strip_prefix('s')
            .and_then(|rest| rest.split_once('_'))
            .and_then(|(seq, field)| Some((seq.parse().ok()?, field_name(field))));
        let nested = name.split_once('_').filter(|(owner, _)| ["evidence", "output"].contains(owner));
        if let Some((seq, field)) = numbered {
            steps.entry(seq).or_insert_with(|| json!({"seq": seq}))[field] =
                typed(&text, &step_schema["properties"][field]);
        } else if let Some((owner, field)) = nested {
            let fields = payload.entry(owner).or_insert_with(|| json!({})).as_object_mut();
            let fields = fields
                .ok_or_else(|| Refusal::invalid(format!("both {owner} and {name} are given"), "give one of them"))?;
            let is_number = owner == "evidence" && ["code", "exit_code", "value"].contains(&field);
            fields.insert(field.into(), typed(&text, &json!({"type": if is_number { "integer" } else { "string" }})));
        } else {
            payload.insert(field_name(&name).into(), typed(&text, &schema["properties"][field_name(&name)]));
        }
    }
    payload.extend((!steps.is_empty()).then(|| ("steps".into(), steps.into_values().collect())));
    Ok(payload.into())
}
