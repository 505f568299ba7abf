//! The operations as people and agents read them.

use serde_json::{Value, json};

use super::capabilities::Field;
use crate::{
    text::{Text, indented},
    verbs::machine::capabilities::{Capabilities, Described},
};

/// Every operation on a line, with the fields that many share said once.
fn catalogue(capabilities: &Capabilities) -> Vec<String> {
    const SHARED: [(&str, &[&str]); 2] = [
        ("NEW", &["name", "location", "rotation", "scale", "parent", "collection"]),
        ("SURFACE", &["color", "roughness", "metallic", "emission", "transmission", "ior", "alpha", "coat", "sheen"]),
    ];
    let spell = |field: &Field| {
        let inner = field
            .takes
            .strip_prefix("one of ")
            .map(|choices| format!("={}", choices.replace(", ", "|")))
            .filter(|choices| choices.len() < 70);
        let inner = inner.or_else(|| {
            Some(field.takes.replace("a list of {", "[{").replace(' ', ""))
                .filter(|form| form.contains('{'))
                .map(|form| format!("={form}{}", if form.starts_with('[') { "]" } else { "" }))
        });
        format!("{}{}{}", field.name, if field.required { "*" } else { "" }, inner.unwrap_or_default())
    };
    let mut legend = std::collections::BTreeMap::new();
    let mut line = |operation: &Described| {
        let (mut fields, mut parts): (Vec<_>, Vec<_>) = (operation.fields.iter().collect(), Vec::new());
        for (group, names) in SHARED
            .iter()
            .filter(|(_, names)| names.iter().all(|name| operation.fields.iter().any(|field| field.name == *name)))
        {
            legend.insert(
                *group,
                fields
                    .extract_if(.., |field| names.contains(&field.name.as_str()))
                    .map(spell)
                    .collect::<Vec<_>>()
                    .join(", "),
            );
            parts.push(group.to_string());
        }
        parts.extend(fields.into_iter().map(spell));
        format!("{}({}) {}", operation.name, parts.join(", "), operation.summary)
    };
    let lines: Vec<_> = capabilities.operations.iter().map(&mut line).collect();
    let head = "* is required. All take scene. Vectors are [x,y,z], colours linear [r,g,b]. target is an object's name or a point, but kind:name (object:Lamp) in set_property and keyframes.";
    [head.into()]
        .into_iter()
        .chain(legend.iter().map(|(group, fields)| format!("{group} = {fields}")))
        .chain(lines)
        .collect()
}

fn field_lines(operation: &Described) -> Vec<String> {
    let line = |field: &Field| {
        format!(
            "{}{}: {}. {}",
            field.name,
            if field.required { " (required)" } else { "" },
            field.takes,
            field.description
        )
        .trim_end()
        .into()
    };
    operation.fields.iter().map(line).collect()
}

impl Text for Capabilities {
    fn lines(&self) -> Vec<String> {
        let described = |operation: &Described| match operation.schema {
            None => vec![format!("{:18} {}", operation.name, operation.summary)],
            Some(_) => {
                let body = field_lines(operation).into_iter().chain([format!("example: {}", operation.example)]);
                [format!("{}: {}", operation.name, operation.summary)].into_iter().chain(indented(body)).collect()
            }
        };
        let limits = self
            .limits
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, limit)| format!("limit: {limit} {}", name.replace('_', " ")));
        self.operations
            .iter()
            .flat_map(described)
            .chain(self.schemas.values().map(|schema| schema.to_string()))
            .chain(limits)
            .collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(if self.limits.is_null() {
            json!({"described": self.lines()})
        } else {
            json!({"operations": catalogue(self), "limits": self.limits})
        })
    }

    fn text_for_agent(&self) -> String {
        if self.limits.is_null() { self.text() } else { catalogue(self).join("\n") }
    }
}
