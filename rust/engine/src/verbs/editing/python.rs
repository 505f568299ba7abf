//! `python`: ordinary Python on the project's scene, guarded, in one call.

use std::path::PathBuf;

use link::message::{Inspection, Ran};
use model::{
    Advice, Code, Event, Hash, Refusal, Result, Scope, Stage, asset::JobReceipt, expectation, role::Act, step, wording,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Project, disk};

use crate::{
    Call, Reply,
    blender::{job, sandbox},
    pipeline,
    pipeline::{
        Authority, Candidate, Outcome,
        receipt::Receipt,
        resend::Key,
        scene::{NewScene, held::Held},
        transaction::Transaction,
    },
    project::scene::OnDisk,
    registry::Verb,
    reply,
    text::Text,
    verbs::{
        jobs::{outputs::Outputs, scripts, scripts::SceneScript},
        seeing::look::{Look, Looked, View},
    },
};

const DEFAULT_SECONDS: f64 = 600.0;
/// Marks that code has left variables in some worker.
const HAS_VARIABLES: &str = "python-variables";
/// The worker's first note on its first call.
const FRESH: &str = "fresh";
const LOST: &str = "Blender has been started anew, so the variables, functions and imports of earlier calls are gone";

/// Run Python on the scene: checked and committed, or rolled back. Variables last from call to call
#[derive(Deserialize, JsonSchema)]
pub struct Python {
    /// A Python file, or - for standard input, which is the default
    #[schemars(extend("terminal" = "operand text stdin unless:held"))]
    code: Option<String>,
    /// What a person made that it may change, as JSON: {"objects": ["Chair"]}
    #[schemars(extend("terminal" = "json"))]
    scope: Option<Scope>,
    /// Expectations as JSON. If one fails, all is rolled back
    #[schemars(extend("terminal" = "json objects"))]
    expect: Option<Value>,
    /// Also give a picture of the result
    #[serde(default)]
    look: bool,
    /// How to take that picture, as JSON with the arguments of look: {"views": ["front"], "frame": 12, "size": 900}
    #[schemars(extend("terminal" = "json"))]
    view: Option<Framing>,
    /// Accept a result that was refused for its scope, without running it again
    held: Option<String>,
    /// What it is for. It becomes the commit's subject; by default the code's first comment
    outcome: Option<String>,
    /// In seconds; by default 600
    timeout: Option<f64>,
    /// The same key again returns the first result
    key: Option<String>,
    /// The token of a ticket that was issued for this code
    ticket: Option<String>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Framing {
    views: Vec<View>,
    objects: Vec<String>,
    #[schemars(range(min = 16, max = 4096))]
    size: Option<u32>,
    frame: Option<i32>,
}

#[derive(Serialize)]
pub struct Evaluated {
    #[serde(flatten)]
    ran: Ran,
    #[serde(flatten)]
    receipt: Receipt,
    /// The files that it wrote, as they are in the project now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    look: Option<Looked>,
}

/// What a replay gives again.
type Said = (Ran, Vec<PathBuf>);

impl Python {
    fn source(&self) -> Result<String> {
        let none = || Refusal::invalid("there is no code to run", "give code, or the id of a held result");
        scripts::normalised(self.code.as_ref().ok_or_else(none)?.as_bytes())
    }

    /// The hash that a ticket for it is bound to, its outcome and its scope.
    pub fn identify(&self) -> Result<(Hash, String, Scope)> {
        let (source, scope) = (self.source()?, self.scope.clone().unwrap_or_default());
        let comment = source.lines().find(|line| !line.trim().is_empty()).and_then(|line| line.strip_prefix("# "));
        let outcome = self
            .outcome
            .as_deref()
            .or(comment)
            .map_or_else(|| format!("Python {}", Hash::of(&source).short()), wording::one_line);
        Ok((Hash::of_json(&(&source, &scope, &self.expect)), outcome, scope))
    }

    fn candidate<'a>(
        &self,
        transaction: &mut Transaction<'a>,
        current: OnDisk,
        outputs: &Outputs,
        outcome: String,
    ) -> Result<Candidate<'a, Said>> {
        let (code, base) = (self.source()?, current.id.sha256);
        let expect = self.expect.clone().map(expectation::read).transpose()?.unwrap_or_default();
        let limit = scripts::time_limit(self.timeout.unwrap_or(DEFAULT_SECONDS))?;
        let ended = SceneScript { code: &code, limit, outputs, context: None }.run(transaction, current);
        let (editing, edited, ran, output_dir) = with_lost_variables(&transaction.project, ended)?;
        let (id, delivered_to) = (disk::token()?[..6].to_owned(), outputs.folder.clone());
        let held = Held {
            id,
            base,
            outcome,
            code: code.clone(),
            ran: ran.clone(),
            inspection: Inspection::default(),
            delivered_to,
            output_dir,
        };
        with_outputs(transaction, NewScene::Edited { editing, edited, expect, hold: Some(held) }, ran, code, outputs)
    }
}

/// Only the engine can know that an earlier worker had variables.
fn with_lost_variables<A, B, C>(project: &Project, mut ended: Result<(A, B, Ran, C)>) -> Result<(A, B, Ran, C)> {
    let mark = project.own(HAS_VARIABLES);
    let notes = match &mut ended {
        Ok((_, _, ran, _)) => std::mem::take(&mut ran.notes),
        Err(refusal) => refusal
            .details
            .shift_remove("notes")
            .and_then(|notes| serde_json::from_value(notes).ok())
            .unwrap_or_default(),
    };
    let is_fresh = notes.first().is_some_and(|note| note == FRESH);
    let lost = (is_fresh && mark.exists()).then(|| LOST.to_owned());
    let notes: Vec<_> = lost.into_iter().chain(notes.into_iter().skip(is_fresh.into())).collect();
    is_fresh.then(|| disk::write(&mark, "")).transpose()?;
    match ended {
        Ok((a, b, ran, c)) => Ok((a, b, Ran { notes, ..ran }, c)),
        Err(refusal) if refusal.code == Code::BlenderCrashed => {
            Err(refusal.note("its variables, functions and imports are gone"))
        }
        Err(refusal) => Err(refusal.notes(notes)),
    }
}

fn with_outputs<'a>(
    transaction: &Transaction,
    scene: NewScene<'a>,
    ran: Ran,
    code: String,
    outputs: &Outputs,
) -> Result<Candidate<'a, Said>> {
    let (source, confined) = (Some(Hash::of(&code)), sandbox::is_available());
    let blender = transaction.state.accepted()?.1.blender.to_string();
    let mut receipt =
        JobReceipt { format: model::FORMAT, source, args: json!({}), blender, confined, ..JobReceipt::default() };
    outputs.list_in(transaction.call, &mut receipt)?;
    let files: Vec<_> = receipt.outputs.keys().map(|name| outputs.folder.join(name)).collect();
    let output = (!files.is_empty()).then(|| outputs.output(receipt, Some(code.clone()))).transpose()?;
    Ok(Candidate { result: (ran, files), scene: Some(scene), outputs: output.into_iter().collect() })
}

impl Verb for Python {
    type Data = Evaluated;

    fn run(self, call: &Call) -> Result<Reply<Evaluated>> {
        call.role.permit(if self.ticket.is_some() { Act::Spend } else { Act::Edit })?;
        let project = call.project()?;
        scripts::authorise(call, &project, step("python").operand("code", "SCRIPT"))?;
        let (mut transaction, scope) =
            (Transaction::open(call, project.clone(), "python")?, self.scope.clone().unwrap_or_default());
        let held = self.held.as_ref().map(|id| Held::find(&project, id));
        let (payload, outcome) = match &held {
            Some(held) => (
                Hash::of_json(&(&self.held, &scope)),
                held.as_ref().map(|held| held.outcome.clone()).unwrap_or_default(),
            ),
            None => self.identify().map(|(payload, outcome, _)| (payload, outcome))?,
        };
        let outputs = Outputs::to(project.root.join("renders"), Some(&project))?;
        let authority = Authority::Ticket {
            token: self.ticket.as_deref(),
            payload,
            outcome: outcome.clone(),
            scope: scope.clone(),
        };
        let make = |transaction: &mut _, current| {
            widen_declared_change(transaction, scope, self.ticket.is_some())?;
            let Some(held) = held.transpose()? else { return self.candidate(transaction, current, &outputs, outcome) };
            job::copy_own_files(&held.outputs(&project), outputs.waiting.path())?;
            let (ran, code) = (held.ran.clone(), held.code.clone());
            with_outputs(transaction, NewScene::Held(held), ran, code, &outputs)
        };
        let Outcome { result, receipt, .. } =
            pipeline::edit(&mut transaction, authority, Key::new(self.key.as_deref(), payload), make)?;
        self.held.iter().for_each(|id| Held::discard(&project, id));
        let unknown = || {
            (
                Ran {
                    notes: vec!["what the first call printed and gave is not kept on this machine".into()],
                    ..Ran::default()
                },
                Vec::new(),
            )
        };
        let ((mut ran, files), mut next) = (result.unwrap_or_else(unknown), receipt.advice(&transaction)?);
        // With nothing under way, there is no step worth an agent's reading on every call.
        if transaction.state.next().stage == Stage::Ready && !transaction.state.needs_final_pass() && !receipt.replayed
        {
            next = Advice::default();
        }
        drop(transaction);
        let looked = ((self.look || self.view.is_some()) && call.role.may(Act::Observe))
            .then(|| {
                let Framing { views, objects, size, frame } = self.view.unwrap_or_default();
                Look { views, objects, size, frame, ..Look::default() }.run(call)
            })
            .transpose();
        let look = looked.unwrap_or_else(|refusal| {
            ran.notes.push(format!("no picture could be made: {}", refusal.message));
            None
        });
        next = look.as_ref().and_then(|look| look.data.remedy()).unwrap_or(next);
        reply(Evaluated { ran, receipt, files, look: look.map(|look| look.data) }, next)
    }
}

/// Whoever may run code without a ticket may `extend` too, so the scope that comes with it does that.
fn widen_declared_change(transaction: &mut Transaction, scope: Scope, has_ticket: bool) -> Result<()> {
    let is_declared = transaction.state.change.as_ref().is_some_and(|change| !change.implied);
    (is_declared && !has_ticket && !scope.is_empty())
        .then(|| transaction.record(Event::Extended { scope }))
        .transpose()
        .map(drop)
}

impl Text for Evaluated {
    fn lines(&self) -> Vec<String> {
        let Self { ran, receipt, files, look } = self;
        let result = (!ran.result.is_null()).then(|| format!("result: {}", ran.result));
        let changes = if receipt.commit.is_some() {
            receipt.lines()
        } else {
            [vec!["no change to the scene".into()], receipt.hand_lines()].concat()
        };
        let written =
            (!files.is_empty()).then(|| format!("wrote {}", wording::list(files.iter().map(|file| file.display()))));
        let said = ran.stdout.lines().map(String::from).chain(result).chain(changes).chain(written);
        said.chain(ran.notes.iter().map(|note| format!("note: {note}")))
            .chain(look.iter().flat_map(Text::lines))
            .collect()
    }

    fn for_agent(&self) -> Option<Value> {
        let mut data = self.receipt.for_agent()?;
        (data["stdout"], data["result"]) = (json!(self.ran.stdout), self.ran.result.clone());
        (data["notes"], data["files"]) = (json!(self.ran.notes), json!(self.files));
        Some(data)
    }

    fn pictures(&self) -> Vec<&[u8]> {
        self.look.iter().flat_map(Text::pictures).collect()
    }
}
