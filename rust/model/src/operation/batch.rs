//! The payload of an apply: operations that succeed or fail together.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    Expectation, Hash, ProjectPath, Refusal, Result, Scope, Series, advice,
    input::{self, Faults},
    operation::{CATALOGUE, ExportScene, InputFile, Listed, MAX_FACES, Operation},
    step, wording,
};

pub const MAX_OPERATIONS: usize = 1000;

/// What a payload may say beside its operations.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct BatchOptions {
    /// What the batch is for. It becomes the commit's subject and the undo step's name.
    pub outcome: Option<String>,
    /// What must hold afterwards, or the batch is rolled back.
    #[schemars(length(max = 1000))]
    pub expect: Vec<Expectation>,
    /// What it may change beyond what its operations name. Under a declared change, use `extend` instead.
    pub scope: Scope,
}

/// An operation, and the scene that it works in.
type Step = (Operation, Option<String>);

#[derive(Clone, Debug)]
pub struct Batch {
    steps: Vec<Step>,
    pub options: BatchOptions,
    /// The files that it reads, each with whether its content becomes part of the scene file.
    pub inputs: Vec<(ProjectPath, bool)>,
}

impl Batch {
    /// Takes one operation, a list of them, or `{"operations": [...]}`.
    pub fn read(payload: Value, blender: Series) -> Result<Self> {
        let mut fields = match payload {
            Value::Object(fields) => fields,
            list @ Value::Array(_) => Map::from_iter([("operations".into(), list)]),
            _ => return Err(Refusal::invalid("the payload is not a JSON object", "send {\"operations\": [...]}")),
        };
        let (mut reader, mut faults) = (Reader::default(), Faults::default());
        faults.name_limit = blender.name_limit();
        let listed = fields.shift_remove("operations");
        let steps = match listed {
            None if fields.contains_key("operation") => {
                let options = ["outcome", "expect", "scope"].map(|key| fields.shift_remove_entry(key));
                let operation = std::mem::replace(&mut fields, options.into_iter().flatten().collect());
                reader.step(operation.into(), &mut faults).into_iter().collect()
            }
            listed => faults.in_field("operations", |faults| reader.steps(listed, faults)),
        };
        let options =
            if fields.is_empty() { None } else { faults.read(fields.into(), &input::schema::<BatchOptions>()) };
        let batch = Self { steps, options: options.unwrap_or_default(), inputs: reader.inputs };
        batch.check_whole(&mut faults);

        let missed: Map<_, _> =
            reader.missed.iter().map(|name| (name.to_string(), reader.schemas[name].clone())).collect();
        let next = advice![
            "correct these and send it again; ",
            step("capabilities").operand("names", ["OPERATION"]),
            " lists the fields"
        ];
        faults.finish("the payload", next).map_err(|refusal| refusal.with("schemas", missed))?;
        Ok(batch)
    }

    fn check_whole(&self, faults: &mut Faults) {
        let faces = self.steps.iter().fold(0u64, |sum, (operation, _)| sum.saturating_add(operation.faces()));
        if faces > MAX_FACES {
            faults.add(format!("it asks for {faces} faces, and the limit for a batch is {MAX_FACES}"));
        }
    }

    /// What the operations name, and what the payload declares besides.
    pub fn scope(&self) -> Scope {
        let mut scope = self.options.scope.clone();
        self.steps.iter().for_each(|(operation, _)| operation.declare(&mut scope));
        scope
    }

    /// The operations as the add-on takes them: with only the fields that were given.
    pub fn operations(&self) -> Vec<Value> {
        fn prune(value: &mut Value) {
            match value {
                Value::Array(items) => items.iter_mut().for_each(prune),
                Value::Object(fields) => {
                    fields.retain(|_, field| !field.is_null());
                    let typed =
                        fields.iter_mut().filter(|(name, _)| !["settings", "inputs", "value"].contains(&name.as_str()));
                    typed.for_each(|(_, field)| prune(field));
                }
                _ => {}
            }
        }
        let step = |(operation, scene): &Step| {
            let mut step = json!(operation);
            step["scene"] = json!(scene);
            prune(&mut step);
            step
        };
        self.steps.iter().map(step).collect()
    }

    /// Whether it asks for the assets to be checked, and whether strictly. The engine does that, after the edit.
    pub fn asset_check(&self) -> Option<bool> {
        self.steps
            .iter()
            .filter_map(|step| {
                if let Operation::CheckAssets(check) = &step.0 { Some(check.strict == Some(true)) } else { None }
            })
            .max()
    }

    /// The scene files that it makes.
    pub fn new_libraries(&self) -> Vec<&ProjectPath> {
        let made = self.steps.iter().filter_map(|(operation, _)| match operation {
            Operation::ExtractLibrary(extract) => Some(&extract.path),
            _ => None,
        });
        made.collect()
    }

    /// The engine makes these too, after the edit.
    pub fn exports(&self) -> Vec<(&ExportScene, Option<String>)> {
        let exports = self.steps.iter().filter_map(|(operation, scene)| match operation {
            Operation::ExportScene(wanted) => Some((&**wanted, scene.clone())),
            _ => None,
        });
        exports.collect()
    }

    /// The same for payloads that differ only in layout or in how numbers are spelled.
    pub fn hash(&self) -> Hash {
        Hash::of_json(&json!([self.operations(), self.options]))
    }

    pub fn outcome(&self) -> String {
        self.options.outcome.as_deref().map(wording::one_line).unwrap_or_else(|| {
            let mut seen = BTreeSet::new();
            wording::list(self.steps.iter().map(|(operation, _)| operation.name()).filter(|name| seen.insert(*name)))
        })
    }

    pub fn schema() -> Value {
        let operation = json!({"oneOf": CATALOGUE.iter().map(Listed::schema).collect::<Vec<_>>()});
        let mut schema = input::schema::<BatchOptions>();
        schema["description"] = "The payload of an apply. One operation alone, or a list of them, is taken too.".into();
        schema["properties"]["operations"] =
            json!({"type": "array", "items": operation, "minItems": 1, "maxItems": MAX_OPERATIONS});
        schema["properties"]["files"] = json!({
            "description": "In place of operations: a payload for each scene file, by its path. All go into one commit.",
            "type": "object", "additionalProperties": {"type": "object"},
        });
        schema["anyOf"] = json!([{"required": ["operations"]}, {"required": ["files"]}]);
        schema
    }
}

#[derive(Default)]
struct Reader {
    schemas: BTreeMap<&'static str, Value>,
    /// The operations whose schema some input missed.
    missed: BTreeSet<&'static str>,
    inputs: Vec<(ProjectPath, bool)>,
}

/// Every `InputFile` in a value, at any depth.
fn input_files(value: &Value, schema: &Value) -> Vec<ProjectPath> {
    let options = ["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    let within: Vec<_> = match value {
        Value::String(path) if schema["format"] == InputFile::FORMAT => ProjectPath::new(path).into_iter().collect(),
        Value::Array(items) if schema["items"].is_object() && items.first().is_some_and(|item| !item.is_number()) => {
            items.iter().flat_map(|item| input_files(item, &schema["items"])).collect()
        }
        Value::Object(fields) => {
            let of = |name: &str| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            fields.iter().flat_map(|(name, field)| input_files(field, of(name))).collect()
        }
        _ => Vec::new(),
    };
    within.into_iter().chain(options.flat_map(|option| input_files(value, option))).collect()
}

impl Reader {
    fn steps(&mut self, listed: Option<Value>, faults: &mut Faults) -> Vec<Step> {
        let fault = match listed {
            Some(Value::Array(items)) if (1..=MAX_OPERATIONS).contains(&items.len()) => {
                let step = |(index, item)| faults.in_item(index, |faults| self.step(item, faults));
                return items.into_iter().enumerate().filter_map(step).collect();
            }
            Some(Value::Array(items)) => format!("a batch takes 1 to {MAX_OPERATIONS}, found {}", items.len()),
            Some(_) => "expected a list".into(),
            None => "is missing; a payload is one operation, or {\"operations\": [...]}".into(),
        };
        faults.add(fault);
        Vec::new()
    }

    fn step(&mut self, mut value: Value, faults: &mut Faults) -> Option<Step> {
        let Some(fields) = value.as_object_mut() else {
            faults.add("expected an object with an \"operation\"");
            return None;
        };
        let names: Vec<_> = CATALOGUE.iter().map(|entry| entry.name).collect();
        let entry = &CATALOGUE[faults.choose(fields, "operation", &names)?];
        let scene = value["scene"].as_str().map(String::from);
        let schema = self.schemas.entry(entry.name).or_insert_with(|| entry.schema());
        let inputs = input_files(&value, schema);
        let operation: Option<Operation> = faults.read(value, schema);
        match &operation {
            Some(operation) => {
                operation.check(faults);
                self.inputs.extend(inputs.into_iter().map(|path| (path, operation.copies_inputs_in())));
            }
            None => _ = self.missed.insert(entry.name),
        }
        Some((operation?, scene))
    }
}
