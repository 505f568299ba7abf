//! `apply` and `ticket`: a batch of operations, run by the writing Blender.

use jiff::Timestamp;
use link::{Request, Source};
use model::{
    Batch, Hash, ProjectPath, Result, Scope, State, advice, file::Validation, input, operation::CACHES_FOLDER,
    role::Act, step,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use store::disk;

use crate::{
    Call, Reply,
    assets::usage,
    blender::Blender,
    pipeline,
    pipeline::{
        Authority, Candidate,
        files::{NewContent, NewFile, Output},
        hand_edits,
        receipt::Receipt,
        resend,
        resend::Key,
        scene::{NewScene, across::Rearrangement, editing::Editing},
        transaction::Transaction,
    },
    project::scene::OnDisk,
    registry::Verb,
    reply,
    text::Text,
    verbs::{editing::python::Python, files::export},
};

/// A terminal gives the payload whole, and an agent its fields.
#[derive(Default, Deserialize, JsonSchema)]
struct Payload {
    /// A JSON file, or - for standard input
    #[schemars(extend("terminal" = "operand payload only required"))]
    payload: Option<Value>,
    #[schemars(extend("terminal" = "never"))]
    operations: Option<Vec<Map<String, Value>>>,
    #[schemars(extend("terminal" = "never"))]
    outcome: Option<String>,
    #[schemars(extend("terminal" = "never"))]
    expect: Option<Vec<Map<String, Value>>>,
    #[schemars(extend("terminal" = "never"))]
    scope: Option<Map<String, Value>>,
    #[schemars(extend("terminal" = "never"))]
    files: Option<Map<String, Value>>,
}

impl Payload {
    fn whole(self) -> Value {
        let Self { payload, operations, outcome, expect, scope, files } = self;
        let several = files.map(|files| json!({"files": files, "outcome": outcome}));
        payload
            .or(several)
            .unwrap_or_else(|| json!({"operations": operations, "outcome": outcome, "expect": expect, "scope": scope}))
    }

    /// The hash, outcome and scope of a batch, or of Python.
    fn identify(self, state: &State, code: Option<String>) -> Result<(Hash, String, Scope)> {
        let mut payload = self.whole();
        if let Some(fields) = payload.as_object_mut().filter(|fields| code.is_some() || fields.contains_key("code")) {
            fields.extend(code.map(|code| ("code".into(), code.into())));
            return input::read::<Python>(payload, "the payload")?.identify();
        }
        Batch::read(payload, state.accepted()?.1.blender).map(|batch| (batch.hash(), batch.outcome(), batch.scope()))
    }
}

/// The check of assets and the exports that a batch asks for are of the scene as the batch leaves it.
fn outputs<'a>(transaction: &mut Transaction, blender: &Blender, batch: &Batch) -> Result<Vec<Output<'a>>> {
    let mut outputs = Vec::new();
    if let Some(strict) = batch.asset_check() {
        let uses = usage::uses(&transaction.project, &transaction.state, blender, None)?;
        usage::check(transaction, &uses, strict)?;
        let event = move |transaction: &mut Transaction, _: &[Validation]| usage::check(transaction, &uses, true);
        outputs.extend(strict.then(|| Output::new("Check the assets", Vec::new(), event)));
    }
    let exports = batch.exports();
    if !exports.is_empty() {
        let to = transaction.scratch_for_blender("blend");
        blender.ask::<()>(&Request::SaveElsewhere { to: to.clone() })?;
        let reader = Blender::reader(transaction.call, Some(&transaction.project), Some(blender.series))?;
        for (wanted, scene) in exports {
            outputs.push(export::output(transaction, &reader, Source::at(to.clone())?, wanted, scene)?);
        }
    }
    Ok(outputs)
}

/// Runs a batch in the worker. Gives also the folder in which it has put the files that it made.
pub fn run_batch<'a>(
    transaction: &mut Transaction<'a>,
    current: &OnDisk,
    batch: &Batch,
) -> Result<(Editing<'a>, link::message::Edited, std::path::PathBuf)> {
    usage::demand_usable(&transaction.project, &transaction.state, batch)?;
    transaction.call.report("edit", 0, 1, batch.outcome());
    let (root, operations) = (transaction.project.root.clone(), batch.operations());
    let sets_keys = operations.iter().any(|operation| operation["operation"] == "keyframes");
    let authorship =
        sets_keys.then(|| crate::project::authorship::read(&transaction.project, &transaction.journal)).transpose()?;
    let agents_actions = authorship.unwrap_or_default().names(model::Kind::Action);
    let made = transaction.scratch_for_blender("d");
    let libraries_to = made.clone();
    let edit =
        |blender: &Blender, to| blender.ask(&Request::Edit { root, operations, agents_actions, libraries_to, to });
    Editing::in_worker(transaction, current, false, edit).map(|(editing, edited)| (editing, edited, made))
}

/// The files that `bake` has left in a folder.
fn caches<'a>(transaction: &mut Transaction, made: &std::path::Path) -> Result<Option<Output<'a>>> {
    if !made.join(CACHES_FOLDER).is_dir() {
        return Ok(None);
    }
    let own = transaction.scratch("d");
    crate::blender::job::copy_own_files(&made.join(CACHES_FOLDER), &own.join(CACHES_FOLDER))?;
    let (mut files, mut run) = (Vec::new(), model::asset::JobReceipt { format: model::FORMAT, ..Default::default() });
    for file in disk::files_below(&own)? {
        let name = file.strip_prefix(&own).unwrap_or(&file).to_string_lossy().replace('\\', "/");
        run.outputs.insert(name.clone(), disk::hash(&file)?);
        let path = ProjectPath::new(&name).map_err(|cause| model::Refusal::invalid(cause, "rename the object"))?;
        files.push(NewFile::new(path, NewContent::From(file)));
    }
    Ok(Some(Output::new("Caches", files, |_, _| Ok(model::Event::Ran { run: run.into() }))))
}

fn candidate<'a>(transaction: &mut Transaction<'a>, current: OnDisk, batch: &Batch) -> Result<Candidate<'a, ()>> {
    let (editing, edited, libraries) = run_batch(transaction, &current, batch)?;
    let mut outputs = outputs(transaction, &editing.blender, batch)?;
    outputs.extend(caches(transaction, &libraries)?);
    for path in batch.new_libraries() {
        let made = Rearrangement::Make { path: path.clone(), from: path.under(&libraries), is_empty: false };
        outputs.push(Output::rearranging("extract", vec![path.clone()], vec![made]));
    }
    Ok(Candidate {
        result: (),
        scene: Some(NewScene::Edited { editing, edited, expect: batch.options.expect.clone(), hold: None }),
        outputs,
    })
}

/// Run a batch of operations: checked, saved and committed, or refused with nothing changed
#[derive(Deserialize, JsonSchema)]
pub struct Apply {
    #[serde(flatten)]
    payload: Payload,
    /// The same key again returns the first receipt
    key: Option<String>,
    /// The token of a ticket that was issued for this payload
    ticket: Option<String>,
}

impl Apply {
    pub fn of(payload: Value) -> Self {
        Self { payload: Payload { payload: Some(payload), ..Payload::default() }, key: None, ticket: None }
    }
}

/// The hash of a batch and of the files that it reads.
fn inputs_hash(transaction: &Transaction, batch: &Batch) -> Hash {
    let files = transaction.project.hashes(batch.inputs.iter().map(|(path, _)| path.as_str()));
    if files.is_empty() { batch.hash() } else { Hash::of_json(&(batch.hash(), files)) }
}

/// A payload for each of several scene files.
#[derive(Deserialize, JsonSchema)]
struct Several {
    #[schemars(extend("minProperties" = 1))]
    files: Map<String, Value>,
    outcome: Option<String>,
}

fn apply_to_files(
    call: &Call,
    Several { files, outcome }: Several,
    key: Option<&str>,
    has_ticket: bool,
) -> Result<Reply<Receipt>> {
    let Some(first) = files.keys().next().filter(|_| !has_ticket) else {
        return Err(model::Refusal::invalid(
            "\"files\" needs a payload for at least one file, and a ticket is for one file alone",
            "send each file's payload by itself",
        ));
    };
    let call = &Call { file: Some(first.into()), ..call.clone() };
    let (mut transaction, mut batches) =
        (Transaction::open(call, call.project()?, "apply")?, Vec::<(ProjectPath, Batch)>::new());
    for (name, payload) in files {
        let file = transaction.state.file_named(&input::read(name.into(), "files")?)?;
        if batches.iter().any(|(known, _)| *known == file) {
            return Err(model::Refusal::invalid(format!("{file} is named twice"), "give it one payload"));
        }
        let series = transaction.state.of(Some(&file)).accepted()?.1.blender;
        let mut batch = Batch::read(payload, series).map_err(|refusal| refusal.in_file(&file))?;
        batch.options.outcome = batch.options.outcome.or(outcome.clone());
        batches.push((file, batch));
    }
    let inputs: Vec<_> = batches
        .iter()
        .filter(|_| key.is_some())
        .map(|(file, batch)| (file, inputs_hash(&transaction, batch)))
        .collect();
    let authority = |batch: &Batch| Authority::Ticket {
        token: None,
        payload: batch.hash(),
        outcome: batch.outcome(),
        scope: batch.scope(),
    };
    let authorities = batches.iter().map(|(file, batch)| (file.clone(), authority(batch))).collect();
    let make = |transaction: &mut _, current, place: usize| candidate(transaction, current, &batches[place].1);
    let receipt =
        pipeline::edit_files(&mut transaction, authorities, Key::new(key, Hash::of_json(&inputs)), make)?.receipt;
    receipt.advice(&transaction).and_then(|next| reply(receipt, next))
}

impl Verb for Apply {
    type Data = Receipt;

    fn run(self, call: &Call) -> Result<Reply<Receipt>> {
        call.role.permit(if self.ticket.is_some() { Act::Spend } else { Act::Edit })?;
        let payload = self.payload.whole();
        if payload.get("files").is_some() {
            return apply_to_files(
                call,
                input::read(payload, "the payload")?,
                self.key.as_deref(),
                self.ticket.is_some(),
            );
        }
        let mut transaction = Transaction::open(call, call.project()?, "apply")?;
        let batch = Batch::read(payload, transaction.state.accepted()?.1.blender)?;
        let inputs = self.key.as_ref().map_or(batch.hash(), |_| inputs_hash(&transaction, &batch));
        let authority = Authority::Ticket {
            token: self.ticket.as_deref(),
            payload: batch.hash(),
            outcome: batch.outcome(),
            scope: batch.scope(),
        };
        let key = Key::new(self.key.as_deref(), inputs);
        let receipt = pipeline::edit(&mut transaction, authority, key, |transaction, current| {
            candidate(transaction, current, &batch)
        })?
        .receipt;
        receipt.advice(&transaction).and_then(|next| reply(receipt, next))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Issued {
    pub token: String,
    pub expires: Timestamp,
    pub change: u32,
}

/// Issue the single-use right to apply one exact batch, or to run one exact `code`
#[derive(Deserialize, JsonSchema)]
pub struct IssueTicket {
    #[schemars(extend("terminal" = "never"))]
    code: Option<String>,
    #[serde(flatten)]
    payload: Payload,
}

impl Verb for IssueTicket {
    type Data = Issued;

    fn run(self, call: &Call) -> Result<Reply<Issued>> {
        let mut transaction = Transaction::open(call, call.project()?, "ticket")?;
        let (payload, outcome, scope) = self.payload.identify(&transaction.state, self.code)?;
        hand_edits::settled_scene(&mut transaction)?;
        transaction.imply_change(&outcome, scope)?;
        let (token, ticket) = transaction.issue_ticket(payload)?;
        transaction.note()?;
        let issued = Issued { token, expires: ticket.expires, change: transaction.state.open_change()?.number };
        reply(
            issued,
            advice!["hand the token and the same payload to a worker, for ", step("apply").option("ticket", "TOKEN")],
        )
    }
}

impl Text for Issued {
    fn lines(&self) -> Vec<String> {
        vec![format!("ticket {} for change {}, good until {:.0}", self.token, self.change, self.expires)]
    }
}

/// Give the receipt of the work that was sent with a key
#[derive(Deserialize, JsonSchema)]
pub struct FetchReceipt {
    key: String,
}

impl Verb for FetchReceipt {
    type Data = Receipt;

    fn run(self, call: &Call) -> Result<Reply<Receipt>> {
        reply(resend::receipt(&mut Transaction::open(call, call.project()?, "receipt")?, &self.key)?, "")
    }
}
