//! Each action: its tool, the command that it equals, who may call it, its fields, and the engine function.

use std::path::PathBuf;

use engine::{
    Call, Reply,
    edit::Receipt,
    files::{actions, assets, download, export, intake, listing},
    plans, resend,
    review::{briefing, grade, seal, verdict},
    scripts::{exec, render},
    verbs::{
        apply, capabilities, change, diff, doctor, finish,
        init::{self, Brief},
        log, look, observe, outside,
        register::{self, Settings},
        report, revert, status, upgrade, verify,
    },
};
use model::{
    Expectation, ProjectPath, Result, Scope,
    change::Declaration,
    facts::Query,
    file::Action as Filing,
    input,
    operation::{ExportFormat, IfcLook},
    policy::{Autonomy, Review},
    report::Verdict,
    role::Act::{self, Direct, Edit, Grade, Observe, Spend},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::answer::Answer;
use crate::text::{self, Text};

/// Objects, or log entries, in one reply unless the agent asks for more.
const PAGE: usize = 60;

pub struct Action {
    pub tool: &'static str,
    /// Empty for a tool that does one thing.
    pub name: &'static str,
    pub verb: &'static str,
    /// Any one of these lets a role call it.
    pub acts: &'static [Act],
    pub takes_key: bool,
    pub schema: fn() -> Value,
    pub run: fn(&mut Call, Value) -> Result<Answer>,
}

/// `{ field: Type }` declares the action's own fields; `(name: Type)` takes a type of the engine's whole.
macro_rules! action {
    ($tool:literal $name:literal $verb:literal $acts:tt $($keyed:literal)? |$call:ident| ($whole:ident: $kind:ty) $body:expr) => {
        Action {
            tool: $tool, name: $name, verb: $verb, acts: &$acts, takes_key: false $(|| $keyed)?,
            schema: input::schema::<$kind>,
            run: |$call, arguments| {
                let $whole: $kind = input::read(arguments, "the call")?;
                $body
            },
        }
    };
    ($tool:literal $name:literal $verb:literal $acts:tt $($keyed:literal)? |$call:ident| { $($(#[$meta:meta])* $field:ident: $kind:ty),* } $body:expr) => {{
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct Fields { $($(#[$meta])* $field: $kind),* }
        action!($tool $name $verb $acts $($keyed)? |$call| (fields: Fields) {
            let Fields { $($field),* } = fields;
            $body
        })
    }};
}

/// One of the engine's file actions, with the fields that its type has.
macro_rules! filing {
    ($name:literal $verb:literal) => {
        Action {
            tool: "file",
            name: $name,
            verb: $verb,
            acts: &[Edit],
            takes_key: false,
            schema: || {
                let all = input::schema::<Filing>();
                let mut own = all["oneOf"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .find(|own| own["properties"]["action"]["const"] == $name)
                    .cloned()
                    .unwrap_or_default();
                own["properties"].as_object_mut().map(|fields| fields.shift_remove("action"));
                own
            },
            run: |call, mut arguments| {
                arguments["action"] = json!($name);
                Answer::of(actions::file(call, &input::read(arguments, "the call")?))
            },
        }
    };
}

macro_rules! planning {
    ($name:literal $act:ident) => {
        Action {
            tool: "plan",
            name: $name,
            verb: concat!("plan ", $name),
            acts: &[$act],
            takes_key: false,
            schema: || plans::schema($name),
            run: |call, arguments| Answer::of(plans::plan(call, $name, arguments, true)),
        }
    };
}

type Object = Map<String, Value>;

/// An agent names only files inside the folder that the server was started for.
fn local(path: Option<ProjectPath>) -> Option<PathBuf> {
    path.map(|path| path.as_str().into())
}

fn receipt(reply: Result<Reply<Receipt>>) -> Result<Answer> {
    Answer::shaped(reply, |receipt| {
        let cured = receipt.problems.cured.iter().filter(|problem| problem.severity > model::Severity::Note);
        json!({
            "commit": receipt.commit.as_ref().map(|commit| &commit[..7]), "replayed": receipt.replayed.then_some(true),
            "changes": text::changes(&receipt.changes), "problems": text::problems(&receipt.problems.caused),
            "cured": cured.map(|problem| &problem.message).collect::<Vec<_>>(),
        })
    })
}

fn briefing(reply: Result<Reply<briefing::Briefing>>) -> Result<Answer> {
    let Reply { data, instruction } = reply?;
    let summaries: Vec<_> = data.scenes.iter().map(|(summary, _)| summary.as_str()).collect();
    let text = format!("{}\n{}", data.prompt, summaries.join("\n"));
    Ok(Answer::data(json!({"prompt": data.prompt, "scenes": summaries}), text, &instruction)
        .showing(data.scenes.iter().map(|(_, png)| png)))
}

fn assess(call: &Call, token: &str, report: Option<Object>) -> Result<Answer> {
    match report {
        Some(report) => Answer::of(grade::submit(call, token, Ok(report.into()))),
        None => briefing(
            briefing::briefing(call, token)
                .map(|reply| Reply { instruction: "judge this, then call again with your report".into(), ..reply }),
        ),
    }
}

/// The server goes on in the project that it has just made.
fn started(call: &mut Call, reply: Result<Reply<init::Started>>) -> Result<Answer> {
    let mut reply = reply?;
    call.folder.clone_from(&reply.data.root);
    if !reply.data.registered {
        reply.instruction =
            "have the user confirm the requirements, given as Markdown in `requirements`: `blendgate register`".into();
    }
    Answer::shaped(
        Ok(reply),
        |started| json!({"root": started.root, "scene": started.scene, "registered": started.registered}),
    )
}

fn catalogue(names: &[String]) -> Result<Answer> {
    let reply = capabilities::capabilities(names)?;
    if !names.is_empty() {
        return Answer::lines(Ok(reply), "described");
    }
    let lines = text::catalogue(&reply.data);
    Ok(Answer::data(json!({"operations": lines, "limits": reply.data.limits}), lines.join("\n"), &reply.instruction))
}

#[derive(Deserialize, JsonSchema)]
struct Batch {
    operations: Vec<Object>,
    outcome: Option<String>,
    expect: Option<Vec<Object>>,
    scope: Option<Object>,
}

impl Batch {
    fn payload(self) -> Value {
        json!({"operations": self.operations, "outcome": self.outcome, "expect": self.expect, "scope": self.scope})
    }
}

#[derive(Deserialize, JsonSchema)]
struct Applying {
    #[serde(flatten)]
    batch: Batch,
    key: Option<String>,
    ticket: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Scripting {
    source: Option<String>,
    recipe: Option<String>,
    blend: Option<ProjectPath>,
    ifc: Option<ProjectPath>,
    #[serde(default)]
    inputs: Vec<ProjectPath>,
    #[serde(default)]
    apply: bool,
    args: Option<Object>,
    look: Option<IfcLook>,
    output_dir: Option<ProjectPath>,
    timeout: Option<f64>,
    #[serde(default)]
    dry_run: bool,
    key: Option<String>,
}

fn script(call: &Call, given: Scripting) -> Result<Answer> {
    let Scripting { source, recipe, blend, ifc, inputs, apply, args, look, output_dir, timeout, dry_run, key } = given;
    let source = source.map_or_else(|| exec::known_source(call, &recipe.unwrap_or_default()), Ok)?;
    let inputs = inputs.into_iter().filter_map(|path| local(Some(path))).collect();
    let execution = exec::Execution {
        source,
        blend: local(blend),
        ifc: local(ifc),
        inputs,
        apply,
        args: json!(args),
        look,
        output_dir: local(output_dir),
        timeout,
        dry_run,
        key,
    };
    Answer::shaped(
        exec::exec(call, &execution),
        |executed| json!({"result": executed.result, "source": executed.receipt.source, "done": executed.lines()}),
    )
}

#[derive(Deserialize, JsonSchema)]
struct Bringing {
    path: String,
    #[serde(flatten)]
    terms: intake::Terms,
}

pub static RECEIPT: Action = action!("job" "" "" [Observe] |call| { key: String } receipt(resend::receipt(call, &key)));

#[rustfmt::skip]
pub static ACTIONS: &[Action] = &[
    action!("status" "" "status" [Observe] |call| {} match status::status(call) {
        // An agent is told to start here, so an empty folder is no fault of its own.
        Err(none) if none.code == model::Code::NoProject => Ok(Answer::data(json!({"stage": "no-project"}), none.message, &none.instruction)),
        reply => Answer::shaped(reply, |status| json!({"stage": status.stage, "busy": status.busy, "state": status.lines()})),
    }),
    action!("capabilities" "" "capabilities" [Observe] |_call| { #[serde(default)] names: Vec<String> } catalogue(&names)),

    action!("project" "init" "init" [Direct] |call| { file: Option<ProjectPath>, review: Option<Review>, autonomy: Option<Autonomy>, allow_scripts: Option<bool> } {
        let reply = init::init(call, local(file).as_deref(), &Settings { review, autonomy, allow_scripts, ..Settings::default() });
        started(call, reply)
    }),
    action!("project" "new" "new" [Direct] |call| { name: Option<String>, content: Option<String>, style: Option<String>, deliverables: Option<String> } {
        let reply = init::new(call, name.as_deref(), &Brief { content, style, deliverables, ..Brief::default() });
        started(call, reply)
    }),
    action!("project" "register" "register" [Direct] |call| { requirements: Option<String>, #[serde(default)] settings: Settings }
        Answer::of(register::register(call, &settings, requirements.as_deref()))),
    action!("project" "checkpoint" "checkpoint" [Direct] |call| { label: Option<String> } Answer::of(finish::checkpoint(call, label))),
    action!("project" "complete" "complete" [Direct] |call| {} Answer::of(finish::complete(call))),
    action!("project" "report" "report" [Observe] |call| {} Answer::of(report::report(call, None))),
    action!("project" "verify" "verify" [Observe] |call| {} Answer::of(verify::verify(call))),
    action!("project" "upgrade" "upgrade" [Direct] |call| {} Answer::of(upgrade::upgrade(call))),
    action!("project" "doctor" "doctor" [Observe] |call| {} Answer::lines(doctor::doctor(call), "checks")),

    action!("apply" "" "apply" [Edit, Spend] true |call| (given: Applying)
        receipt(apply::apply(call, given.batch.payload(), given.key.as_deref(), given.ticket.as_deref()))),
    action!("look" "" "look" [Observe] |call| (viewing: look::Viewing) {
        let reply = look::look(call, None, viewing, None)?;
        let png = reply.data.png.clone();
        Ok(Answer::of(Ok(reply))?.showing([&png]))
    }),

    action!("inspect" "facts" "facts" [Observe] |call| (query: Query)
        Answer::lines(observe::facts(call, None, Query { limit: query.limit.or(Some(PAGE)), ..query }), "facts")),
    action!("inspect" "check" "check" [Observe] |call| { scene: Option<String>, #[serde(default)] expect: Vec<Expectation> }
        Answer::lines(observe::check(call, None, scene, expect, None), "problems")),
    action!("inspect" "diff" "diff" [Observe] |call| { from: Option<ProjectPath>, to: Option<ProjectPath> }
        Answer::lines(diff::diff(call, from.as_ref().map(ProjectPath::as_str), to.as_ref().map(ProjectPath::as_str)), "changes")),
    action!("inspect" "log" "log" [Observe] |call| { before: Option<u64>, limit: Option<usize>, path: Option<String> }
        Answer::lines(log::log(call, &log::Filter { before, path, limit: limit.or(Some(PAGE / 4)), ..log::Filter::default() }), "log")),

    action!("change" "begin" "begin" [Direct] |call| (declared: Declaration) Answer::lines(change::begin(call, json!(declared)), "change")),
    action!("change" "extend" "extend" [Direct] |call| (scope: Scope) Answer::lines(change::extend(call, scope), "change")),
    action!("change" "ticket" "ticket" [Direct] |call| (batch: Batch) Answer::of(apply::ticket(call, batch.payload()))),
    action!("change" "commit" "commit" [Direct] |call| {} Answer::of(change::commit(call))),
    action!("change" "abandon" "abandon" [Direct] |call| { #[serde(default)] revert: bool, #[serde(default)] keep: bool }
        Answer::of(change::abandon(call, change::Ending::of(revert, keep)))),
    action!("change" "revert" "revert" [Direct] |call| { to: Option<String> } receipt(revert::revert(call, to.as_deref()))),
    action!("change" "adopt" "adopt" [Direct] |call| { message: Option<String> } receipt(outside::adopt(call, message))),
    action!("change" "discard" "discard" [Direct] |call| {} Answer::lines(outside::discard(call), "discarded")),

    action!("review" "finalize" "finalize" [Direct] |call| { message: Option<String> } Answer::lines(seal::finalize(call, message), "finalized")),
    action!("review" "seal" "seal" [Direct] |call| { #[serde(default)] full: bool } Answer::of(seal::seal(call, full))),
    action!("review" "grade" "grade" [Direct] |call| {} Answer::of(grade::grade(call, &[]))),
    action!("review" "assess" "grade --token" [Direct] |call| { token: String, report: Option<Object> } assess(call, &token, report)),
    action!("review" "review" "review" [Direct] |call| {} Answer::of(verdict::review(call))),
    action!("review" "evidence" "evidence" [Observe] |call| {} briefing(briefing::evidence(call))),
    action!("review" "approve" "approve" [Direct] |call| {} Answer::of(verdict::approve(call, None))),
    action!("review" "overrule" "overrule" [Direct] |call| { reason: String, verdict: Option<Verdict> }
        Answer::of(verdict::overrule(call, verdict.unwrap_or(Verdict::Pass), &reason))),

    action!("run" "exec" "exec" [Direct, Edit] true |call| (given: Scripting) script(call, given)),
    action!("run" "render" "render" [Direct] |call| { output: ProjectPath, scene: Option<String>, frames: Option<String>, #[serde(default)] turntable: bool, #[serde(default)] draft: bool }
        Answer::lines(render::render(call, None, output.as_str().as_ref(), &render::Rendering { scene, frames, turntable, draft }, &render::Farm::default()), "rendered")),

    action!("file" "read" "file read" [Observe] |call| { path: ProjectPath } Answer::of(listing::read(call, &path))),
    action!("file" "list" "file list" [Observe] |call| { kind: Option<String> } Answer::of(listing::list(call, kind.as_deref()))),
    action!("file" "layout" "file layout" [Observe] |call| {} Answer::of(listing::layout(call))),
    filing!("write" "file write"), filing!("edit" "file edit"), filing!("delete" "file delete"), filing!("move" "file move"), filing!("copy" "file copy"),
    filing!("insert_lines" "file insert-lines"), filing!("delete_lines" "file delete-lines"), filing!("replace_lines" "file replace-lines"),
    filing!("make_directory" "file make-directory"), filing!("remove_directory" "file remove-directory"), filing!("set_executable" "file set-executable"),
    action!("file" "intake" "intake" [Direct] |call| (given: Bringing) Answer::lines(intake::intake(call, given.path.as_ref(), &given.terms), "assets")),
    action!("file" "download" "download" [Direct] |call| { url: String } Answer::of(download::download(call, &url))),
    action!("file" "assets" "assets" [Direct] |call| {} Answer::of(assets::check(call))),
    action!("file" "export" "export" [Direct] |call| { path: Option<ProjectPath>, format: Option<ExportFormat>, scene: Option<String> }
        Answer::of(export::export(call, path, format, scene))),

    planning!("start" Direct), planning!("resume" Observe), planning!("add" Direct), planning!("unit" Direct), planning!("step" Direct),
    planning!("submit" Direct), planning!("verify" Direct), planning!("replan" Direct), planning!("amend" Direct), planning!("status" Observe),
    planning!("confirm" Direct), planning!("finalize" Direct), planning!("abandon" Direct),

    action!("grade" "" "grader" [Grade] |call| { token: String, report: Option<Object> } assess(call, &token, report)),
];
