//! From a request's schema to a command's arguments, and from what was typed back to the request.

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use clap::{Arg, ArgAction, ArgMatches, Command, builder::PossibleValuesParser};
use engine::registry::{Form, Hints, Registered};
use model::{Refusal, Result, input};
use serde_json::{Map, Value, json};

use crate::console::Console;

const PAYLOAD: &str = "payload";

fn fields(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten().filter(|(_, field)| !Hints::of(field).has("never"))
}

/// The schema of each value that is typed for a field.
fn element(field: &Value) -> &Value {
    if field["type"] == "array" { &field["items"] } else { field }
}

fn argument(name: &str, field: &Value, is_required: bool) -> Arg {
    let (hints, is_list) = (Hints::of(field), field["type"] == "array");
    let help = field["description"].as_str().unwrap_or_default().trim_end_matches('.').replace('`', "");
    let is_required = hints.has("required") || (is_required && !hints.has("stdin"));
    let mut argument = Arg::new(name.to_owned()).help(help).required(is_required);
    if !hints.has("operand") {
        let long = hints.after("--").map_or_else(|| name.replace('_', "-"), String::from);
        argument = argument.long(long).short(hints.short()).aliases(hints.after("alias:").map(String::from));
    }
    if field["type"] == "boolean" {
        return argument.action(ArgAction::SetTrue);
    }
    let shown = [("json", "JSON"), ("payload", "PAYLOAD")].into_iter().find(|(hint, _)| hints.has(hint));
    argument = argument.value_name(shown.map_or_else(|| name.to_uppercase(), |(_, shown)| shown.into()));
    if let Some(choices) = input::choices(element(field)) {
        argument =
            argument.ignore_case(true).value_parser(PossibleValuesParser::new(choices.into_iter().map(String::from)));
    }
    match () {
        () if !is_list => argument.allow_hyphen_values(!hints.has("operand")),
        () if hints.has("commas") => argument.action(ArgAction::Append).value_delimiter(','),
        () if hints.has("list") || hints.has("operand") => argument.action(ArgAction::Append).num_args(1..),
        () => argument.action(ArgAction::Append),
    }
}

pub fn command(name: &'static str, verb: &Registered) -> Command {
    let schema = (verb.schema)();
    let command = Command::new(name).about(verb.summary().replace('`', ""));
    let is_required =
        |name: &String| schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
    if verb.form == Form::Payload {
        let is_required = fields(&schema).any(|(name, _)| is_required(name)) || schema.get("oneOf").is_some();
        return command.arg(
            Arg::new(PAYLOAD)
                .value_name("PAYLOAD")
                .required(is_required)
                .help("JSON itself, a JSON file, or - for standard input"),
        );
    }
    fields(&schema).filter(|(_, field)| !Hints::of(field).has("stdin-as-base64")).fold(
        command,
        |command, (name, field)| {
            let opposite = Hints::of(field).after("off:").map(|off| {
                let help = format!("The opposite of --{}", name.replace('_', "-"));
                Arg::new(off.to_owned())
                    .long(off.to_owned())
                    .action(ArgAction::SetTrue)
                    .conflicts_with(name.clone())
                    .help(help)
            });
            command.arg(argument(name, field, is_required(name))).args(opposite)
        },
    )
}

fn bytes_of(console: &Console, path: &str) -> Result<Vec<u8>> {
    let bytes = console.bytes(path.as_ref(), input::MAX_BYTES)?;
    let too_large = || {
        Refusal::invalid(
            format!("the content is over {} MiB", input::MAX_BYTES >> 20),
            model::advice!["bring it in with ", model::step("intake")],
        )
    };
    Some(bytes).filter(|bytes| bytes.len() <= input::MAX_BYTES).ok_or_else(too_large)
}

fn text_of(console: &Console, path: &str) -> Result<Value> {
    Ok(input::text(&bytes_of(console, path)?, if path == "-" { "standard input" } else { path })?.into())
}

/// JSON itself, or a file of it.
fn json_of(console: &Console, typed: &str, what: &str) -> Result<Value> {
    let is_file = typed == "-" || console.input(typed.as_ref()).is_file();
    if is_file || !typed.trim_start().starts_with(['{', '[']) {
        console.payload(typed.as_ref())
    } else {
        input::json(typed.as_bytes(), what)
    }
}

/// Text that is no number stays text, so that the request's own check names the field.
fn value(console: &Console, name: &str, field: &Value, typed: &str) -> Result<Value> {
    let hints = Hints::of(field);
    Ok(match element(field)["type"].as_str() {
        _ if hints.has("object") => input::json(typed.as_bytes(), &format!("--{name}"))?,
        _ if hints.has("json") || hints.has("payload") => json_of(console, typed, &format!("--{name}"))?,
        _ if hints.has("text") => text_of(console, typed)?,
        _ if hints.has("path") && console.input(typed.as_ref()).exists() => {
            console.input(typed.as_ref()).to_string_lossy().into()
        }
        Some("integer" | "number") => serde_json::from_str(typed).unwrap_or_else(|_| typed.into()),
        _ => typed.into(),
    })
}

pub fn request(console: &Console, verb: &Registered, matches: &ArgMatches) -> Result<Value> {
    let typed = |name: &str| matches.try_get_many::<String>(name).ok().flatten().into_iter().flatten();
    if verb.form == Form::Payload {
        return typed(PAYLOAD).next().map_or(Ok(json!({})), |payload| json_of(console, payload, "the payload"));
    }
    let (schema, mut request) = ((verb.schema)(), Map::new());
    for (name, field) in fields(&schema) {
        let (hints, first) = (Hints::of(field), typed(name).next().map(String::as_str));
        let is_wanted = first.is_none() && hints.after("unless:").is_none_or(|other| typed(other).next().is_none());
        let script =
            first.filter(|path| *path == "-" || console.input(Path::new(path)).is_file()).zip(hints.after("script:"));
        let (name, given) = match field["type"].as_str() {
            Some("boolean") if hints.after("off:").is_some_and(|off| matches.get_flag(off)) => {
                (&**name, Some(false.into()))
            }
            Some("boolean") => (&**name, matches.get_flag(name).then(|| (!hints.has("not")).into())),
            _ if let Some((path, other)) = script => (other, Some(text_of(console, path)?)),
            _ if is_wanted && hints.has("stdin") => (&**name, Some(text_of(console, "-")?)),
            _ if is_wanted && hints.has("stdin-as-base64") => {
                (&**name, Some(BASE64_STANDARD.encode(bytes_of(console, "-")?).into()))
            }
            Some("array") => (
                &**name,
                first.map(|_| typed(name).map(|typed| value(console, name, field, typed)).collect()).transpose()?,
            ),
            _ => (&**name, first.map(|typed| value(console, name, field, typed)).transpose()?),
        };
        request.extend(given.map(|given| (name.to_owned(), given)));
    }
    Ok(request.into())
}
