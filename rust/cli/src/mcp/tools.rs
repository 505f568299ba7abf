//! The registry's verbs as tools: the list that a client sees, the verb that a call means, and a step in a tool's words.

use engine::registry::{
    Hints, Registered, {self},
};
use model::{Advice, Refusal, Result, advice::NextStep, input, role::Role, wording};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub const POLL: &str = "job";

/// With `true` for a tool that changes nothing.
const TOOLS: [(&str, bool, &str); 13] = [
    (
        "python",
        false,
        "Run ordinary bpy Python on the scene; do all modelling and reading here. Returns what it prints, its last expression, what changed, and new problems (floating, intersecting). A change is saved and committed; an error undoes the whole call. Variables and functions last between calls; bpy, bmesh, math and Vector are imported. look: true adds the picture, and view {views: [camera, iso, front, left, top], frame, size, objects} chooses it, so no other call is needed to see the result. New data and your own need no scope. To change what a person made, name it: scope {objects, collections, scenes, data: [\"material:Wood\"]}; * is allowed.",
    ),
    ("look", true, "A quick picture. mark colours changed and faulty objects. viewport shows the artist's screen."),
    (
        "inspect",
        true,
        "Read the scene without code. describe gives one KIND:NAME in full. check finds what floats, intersects or is broken. selection is what the artist means by this and here. where: [\"defects>0\"].",
    ),
    (
        "status",
        true,
        "Where the project stands, and the next step. In a project of several .blend files, every tool takes file.",
    ),
    (
        "apply",
        false,
        "Typed edits, all or nothing. Each is {\"operation\":\"create_mesh\",...}; see capabilities. Metres, radians, Z up.",
    ),
    (
        "capabilities",
        true,
        "The operations of apply; with names, their fields and examples. Other names: expect, scope, report, settings, steps.",
    ),
    (
        "change",
        false,
        "Undo one entry or revert the last, merge .blend files, protect data, declare a change, or take in edits made by hand. point selects in the artist's window, if they ask.",
    ),
    (
        "run",
        false,
        "Full renders (output: .png, .mp4 or a folder), and scripts that define run(ctx) in a Blender of their own.",
    ),
    (
        "file",
        false,
        "Project files, also further .blend files, outside assets and exports/. pack collects a .blend with all that it needs.",
    ),
    (
        "project",
        false,
        "Start, register and finish a project. init adopts a .blend or starts an empty scene; new adds documents and review. requirements is Markdown: under each ## REQ-01 heading, an ```expect block of JSON checks, one a line.",
    ),
    ("review", false, "Decide done, in order: look, finalize, seal, grade, review. assess only if grade asks you to."),
    ("plan", false, "A large build as steps that the engine checks."),
    ("grade", false, "With your token: your prompt, the pictures and the facts. Then call it again with your report."),
];

#[derive(Deserialize, JsonSchema)]
pub struct Poll {
    pub job: Option<u64>,
    pub page: Option<usize>,
    #[serde(default)]
    pub cancel: bool,
    pub key: Option<String>,
}

/// Each verb of a tool, with its action.
fn of_tool(tool: &str) -> impl Iterator<Item = (&'static str, &'static Registered)> {
    registry::all().filter_map(move |verb| verb.tool.filter(|(own, _)| *own == tool).map(|(_, action)| (action, verb)))
}

pub fn schema(verb: &Registered) -> Value {
    registry::for_agents((verb.schema)())
}

/// Every tool takes `file`, the scene file to work on. Only `init` means something of its own by it.
pub fn take_file(verb: &Registered, arguments: &mut Value) -> Result<Option<std::path::PathBuf>> {
    let given =
        arguments.as_object_mut().filter(|_| verb.name != "init").and_then(|fields| fields.shift_remove("file"));
    let given = given
        .filter(|given| !given.is_null() && given != "")
        .map(|given| input::read::<model::ProjectPath>(given, "file"));
    Ok(given.transpose()?.map(|path| path.as_str().into()))
}

/// A field's type, and its choices. `capabilities` and refusals give the rest when it is wanted.
fn outline(field: &Value) -> Value {
    let is_list = field["type"] == "array" || Hints::of(field).has("objects");
    match (input::choices(field), field["type"].as_str()) {
        (Some(choices), _) => json!({"type": "string", "enum": choices}),
        _ if is_list => json!({"type": "array", "items": outline(&field["items"])}),
        (_, kind) => json!({"type": kind.unwrap_or("object")}),
    }
}

/// Actions may give one name different types.
fn either(known: Option<&Value>, new: Value) -> Value {
    let mut options =
        known.map_or_else(Vec::new, |known| known["anyOf"].as_array().cloned().unwrap_or_else(|| vec![known.clone()]));
    options.extend((!options.contains(&new)).then_some(new));
    match options.iter().all(|option| option["type"] == options[0]["type"] && option.get("items").is_none()) {
        _ if options.len() == 1 => options.swap_remove(0),
        true => json!({"type": options[0]["type"]}),
        false => json!({"anyOf": options}),
    }
}

/// Some hosts forbid any argument that is not listed, so every one is.
fn listed(name: &str, read_only: bool, description: &str, forms: &[(&str, Value)]) -> Value {
    let (mut properties, mut description) = (Map::new(), description.to_owned());
    let fields = |schema: &Value| schema["properties"].as_object().cloned().unwrap_or_default();
    let required = match forms {
        [("", only)] => only["required"].as_array().cloned().unwrap_or_default(),
        _ => {
            properties.insert(
                "action".into(),
                json!({"type": "string", "enum": forms.iter().map(|(action, _)| action).collect::<Vec<_>>()}),
            );
            let signature = |(action, schema): &(&str, Value)| {
                let names: Vec<_> = fields(schema).into_iter().map(|(name, _)| name).collect();
                (!names.is_empty()).then(|| format!("{action}({})", names.join(",")))
            };
            description += &format!(" {}", forms.iter().filter_map(signature).collect::<Vec<_>>().join(" "));
            vec!["action".into()]
        }
    };
    for (field, schema) in forms.iter().flat_map(|(_, schema)| fields(schema)) {
        let joined = either(properties.get(&field), outline(&schema));
        properties.insert(field, joined);
    }
    if name != POLL {
        properties.entry("file").or_insert(json!({"type": "string"}));
    }
    let mut tool =
        json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}});
    if !required.is_empty() {
        tool["inputSchema"]["required"] = required.into();
    }
    if read_only {
        tool["annotations"] = json!({"readOnlyHint": true});
    }
    tool
}

pub fn list(role: Role) -> Value {
    let tools = TOOLS.iter().filter_map(|(name, read_only, description)| {
        let forms: Vec<_> = of_tool(name)
            .filter(|(_, verb)| verb.is_open_to(role))
            .map(|(action, verb)| (action, schema(verb)))
            .collect();
        let is_listed = of_tool(name).any(|(_, verb)| verb.is_open_to(role) && !verb.acts.is_empty());
        is_listed.then(|| listed(name, *read_only, description, &forms))
    });
    let about =
        "Wait for or cancel a running job, get a long answer's next page, or fetch an edit's outcome by its key.";
    tools.chain([listed(POLL, false, about, &[("", input::schema::<Poll>())])]).collect()
}

/// The verb that a call means, with `action` taken out of its arguments. None if there is no such tool.
pub fn choose(tool: &str, arguments: &mut Value, role: Role) -> Option<Result<&'static Registered>> {
    let named =
        if of_tool(tool).next()?.0.is_empty() { None } else { arguments.as_object_mut()?.shift_remove("action") };
    let name = named.as_ref().and_then(Value::as_str).unwrap_or_default();
    let unknown = || {
        let known: Vec<_> = of_tool(tool).filter(|(_, verb)| verb.is_open_to(role)).map(|(action, _)| action).collect();
        let elsewhere =
            registry::named(name).and_then(|verb| verb.tool).map(|(tool, _)| format!("; it is in the {tool} tool"));
        let hint = elsewhere.unwrap_or_else(|| wording::suggestion(name, known.iter().copied()));
        Refusal::invalid(format!("{tool} has no action {name:?}{hint}"), format!("give one of {}", known.join(", ")))
    };
    Some(of_tool(tool).find(|(action, _)| action.eq_ignore_ascii_case(name)).map(|(_, verb)| verb).ok_or_else(unknown))
}

/// The arguments with an agent's defaults, once they hold nothing that only a terminal may give.
pub fn request(verb: &Registered, mut arguments: Value) -> Result<Value> {
    let defaults: Map<_, _> = serde_json::from_str(verb.agents_defaults).map_err(Refusal::internal)?;
    for (name, value) in defaults {
        if arguments[&name].is_null() {
            arguments[name] = value;
        }
    }
    // A payload is checked by its verb, in that verb's own words.
    if verb.form == registry::Form::Payload {
        return Ok(arguments);
    }
    let (schema, mut faults) = (input::without_hints(schema(verb)), input::Faults::default());
    let checked = faults.read(arguments, &schema);
    faults.finish("the call", "correct these and send it again").map_err(|refusal| refusal.with("schema", schema))?;
    Ok(checked.unwrap_or_default())
}

/// None for a step that no tool can take, which stays a command for the user.
fn as_call(step: &NextStep) -> Option<String> {
    let given = || step.operands.iter().chain(&step.options);
    let takes_all = |verb: &&Registered| {
        given().next().is_none() || {
            let schema = schema(verb);
            given().all(|(field, _)| field == "file" || schema["properties"].get(field).is_some())
        }
    };
    let (tool, action) =
        registry::all().filter(|verb| verb.name == step.verb).filter(takes_all).find_map(|verb| verb.tool)?;
    let action = (!action.is_empty()).then(|| ("action".to_owned(), action.into()));
    let call: Map<_, _> =
        action.into_iter().chain(given().map(|(field, value)| (field.clone(), value.clone()))).collect();
    Some(if call.is_empty() { format!("`{tool}`") } else { format!("`{tool} {}`", Value::from(call)) })
}

pub fn in_tool_words(advice: &Advice) -> String {
    advice.worded(|step| as_call(step).unwrap_or_else(|| step.to_string()))
}
