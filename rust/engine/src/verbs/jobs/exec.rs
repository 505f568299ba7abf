//! `exec`: a script that defines `run(ctx)`, in a confined Blender of its own.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use model::{
    Code, Hash, ProjectPath, Refusal, Result, Scope, Series, advice,
    asset::JobReceipt,
    operation::IfcLook,
    role::{Act, Role},
    step, wording,
    wording::list,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Project, disk, disk::At};

use crate::{
    Call, Reply,
    assets::{kinds, source},
    blender::{
        find, inputs,
        job::{Job, Watched},
        sandbox,
        sandbox::Access,
    },
    pipeline,
    pipeline::{
        Authority, Candidate, Outcome, receipt::Receipt, resend, resend::Key, scene::NewScene, transaction::Transaction,
    },
    project::{paths, scene, scene::OnDisk, state_of, trust},
    registry::Verb,
    reply,
    text::{Text, committed, indented},
    verbs::jobs::{outputs::Outputs, scripts, scripts::SceneScript},
};

pub const DEFAULT_SECONDS: f64 = 1800.0;

macro_rules! recipes {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../../../../examples/recipes/", $name, ".py")))),*] };
}

pub const RECIPES: &[(&str, &str)] = recipes!["construction", "fly-through", "sun-study", "exploded", "changes"];

/// Run a script that defines run(ctx), in a confined Blender of its own
#[derive(Deserialize, JsonSchema)]
pub struct Exec {
    /// A Python file, - for standard input, a recipe's name, or the hash of a script that was run here
    #[schemars(extend("terminal" = "operand script:source required"))]
    recipe: Option<PathBuf>,
    #[schemars(extend("terminal" = "never"))]
    source: Option<String>,
    /// Start from this .blend
    #[schemars(extend("terminal" = "path"))]
    blend: Option<PathBuf>,
    /// Start from this IFC
    #[schemars(extend("terminal" = "path"))]
    ifc: Option<PathBuf>,
    /// A further file that the script may read, as ctx.inputs
    #[schemars(extend("terminal" = "--input path"))]
    #[serde(default)]
    inputs: Vec<PathBuf>,
    /// Edit the project's scene, within the open change
    #[serde(default)]
    apply: bool,
    /// JSON, given to the script as ctx.args
    #[schemars(extend("terminal" = "json object"))]
    args: Option<Value>,
    /// Materials and light for the model
    look: Option<IfcLook>,
    /// By default the project's renders/, or else output/
    #[schemars(extend("terminal" = "-o output"))]
    output_dir: Option<PathBuf>,
    /// In seconds; by default 1800
    timeout: Option<f64>,
    /// Check the script and its inputs, and run nothing
    #[serde(default)]
    dry_run: bool,
    /// The same key again returns the first result
    key: Option<String>,
}

impl Verb for Exec {
    type Data = Executed;

    fn run(self, call: &Call) -> Result<Reply<Executed>> {
        run(call, &self)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Executed {
    pub result: Value,
    pub receipt: JobReceipt,
    pub output_dir: Option<PathBuf>,
    pub commit: Option<String>,
    /// What `apply` did to the scene.
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub applied: Option<Receipt>,
    /// Tallies of an imported IFC, and what was left out of it.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub ifc: Value,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// The script changed its scene, which is not the project's and was not kept.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub changes_discarded: bool,
}

/// The script as given or, by its name, a recipe that ships, a file, or a script that the project has run.
fn source_of(call: &Call, project: Option<&Project>, exec: &Exec) -> Result<String> {
    let name = exec.recipe.clone().unwrap_or_default().to_string_lossy().into_owned();
    let recipe = || RECIPES.iter().find(|(recipe, _)| *recipe == name).map(|(_, source)| source.as_bytes().to_vec());
    let file = || {
        let folder = project.cloned().or_else(|| Project::at(&call.folder).ok())?;
        std::fs::read(folder.path(&paths::inside(&folder, &ProjectPath::new(&name).ok()?).ok()?)).ok()
    };
    let found = exec
        .source
        .clone()
        .map(Vec::from)
        .or_else(recipe)
        .or_else(file)
        .or_else(|| Some(scripts::find(project?, &name)?.into()));
    let bytes = found.ok_or_else(|| {
        let recipes = wording::list(RECIPES.iter().map(|(recipe, _)| recipe));
        Refusal::invalid(
            format!("{name:?} is no file, no recipe and no hash of a script that was run here"),
            format!("the recipes are {recipes}"),
        )
    })?;
    scripts::normalised(&bytes)
}

fn authorise(call: &Call, project: Option<&Project>, exec: &Exec, source: &str) -> Result<()> {
    call.role.permit(if exec.apply { Act::Edit } else { Act::Direct })?;
    let is_recipe = RECIPES.iter().any(|(_, recipe)| *recipe == source);
    let again = step("exec").operand("recipe", "SCRIPT");
    match project {
        _ if is_recipe => return Ok(()),
        Some(project) if exec.dry_run && state_of(project)?.policy().allow_scripts => return Ok(()),
        Some(project) => return scripts::authorise(call, project, again),
        None if exec.dry_run || (sandbox::is_available() && call.role == Role::User) => return Ok(()),
        None => {}
    }
    let how =
        if sandbox::is_available() { "in a folder that is no project" } else { "unconfined, with all your rights" };
    let question = format!("Run script {} {how}?\n{source}", Hash::of(source));
    trust::demand_once(call, Hash::of(source), &question, again)
}

struct Prepared {
    receipt: JobReceipt,
    arguments: Value,
    access: Access,
    limit: Duration,
    series: Option<Series>,
    outputs: Outputs,
    /// The hash of all that the caller gave, for its key.
    given: Hash,
}

fn prepare(call: &Call, project: Option<&Project>, exec: &Exec, source: &str) -> Result<Prepared> {
    let given = |file: &PathBuf| dunce::canonicalize(call.folder.join(file)).at(file);
    let (blend, ifc) = (exec.blend.as_ref().map(given).transpose()?, exec.ifc.as_ref().map(given).transpose()?);
    let inputs: Vec<_> = exec.inputs.iter().map(given).collect::<Result<_>>()?;
    if let Some(ifc) = &ifc {
        let unsound =
            |cause| Refusal::new(Code::InvalidFile, format!("{} {cause}", ifc.display()), "give a whole IFC file");
        kinds::examine(ifc, "model.ifc").map_err(unsound)?;
    }
    let mut reads = blend.as_ref().map(|blend| inputs::readable(blend, project)).transpose()?.unwrap_or_default();
    reads.extend(ifc.iter().chain(&inputs).cloned());
    let limit = scripts::time_limit(exec.timeout.unwrap_or(DEFAULT_SECONDS))?;
    let usual = project.map_or_else(|| call.folder.join("output"), |project| project.root.join("renders"));
    let outputs = Outputs::to(exec.output_dir.as_ref().map_or(usual, |folder| call.folder.join(folder)), project)?;
    outputs.demand_deliverable(call, project, None)?;
    let args = exec.args.clone().unwrap_or_else(|| json!({}));
    let mut arguments = json!({"source": source, "args": args, "blend": blend, "ifc": ifc, "inputs": inputs, "look": exec.look, "delivered_to": outputs.folder});
    let (source, inputs, confined) = (Some(Hash::of(source)), inputs::hashes(&reads, project), sandbox::is_available());
    let given = Hash::of_json(&(&arguments, &inputs, exec.apply));
    arguments["output_dir"] = json!(outputs.waiting.path());
    Ok(Prepared {
        receipt: JobReceipt { format: model::FORMAT, source, args, inputs, confined, ..JobReceipt::default() },
        access: Access {
            reads: reads.into_iter().collect(),
            writes: vec![outputs.waiting.path().into()],
            is_server: false,
        },
        series: blend.as_deref().map(scene::series_at).transpose()?,
        arguments,
        limit,
        outputs,
        given,
    })
}

impl Prepared {
    /// What the script's Blender answered, with the files that it made.
    fn executed(&self, call: &Call, ended: &Value) -> Result<Executed> {
        let mut receipt =
            JobReceipt { blender: ended["blender"].as_str().unwrap_or_default().into(), ..self.receipt.clone() };
        self.outputs.list_in(call, &mut receipt)?;
        let output_dir = (!receipt.outputs.is_empty()).then(|| self.outputs.folder.clone());
        Ok(Executed {
            result: ended["result"].clone(),
            ifc: ended["ifc"].clone(),
            receipt,
            output_dir,
            changes_discarded: ended["changed"] == true,
            ..Executed::default()
        })
    }
}

/// The script works in the project's worker, and what that saves goes through the same gate as a batch.
fn edit<'a>(
    transaction: &mut Transaction<'a>,
    current: OnDisk,
    prepared: &Prepared,
    source: &str,
) -> Result<Candidate<'a, Executed>> {
    // The worker reads only the project, so it gets its own copy of each input.
    let mut inputs = Vec::new();
    for file in prepared.arguments["inputs"].as_array().into_iter().flatten().filter_map(Value::as_str).map(Path::new) {
        disk::copy(
            file,
            inputs.push_mut(transaction.scratch_for_blender("in").join(file.file_name().unwrap_or_default())),
        )?;
    }
    let (scene, project) = (current.source.path.clone(), transaction.project.clone());
    let context = Some(json!({"args": prepared.receipt.args, "inputs": inputs, "look": prepared.arguments["look"]}));
    let (editing, edited, ran, _) =
        SceneScript { code: source, limit: prepared.limit, outputs: &prepared.outputs, context }
            .run(transaction, current)?;
    let mut executed =
        prepared.executed(transaction.call, &json!({"result": ran.result, "blender": editing.blender.version()}))?;
    executed.receipt.inputs.extend(inputs::hashes(&inputs::readable(&scene, Some(&project))?, Some(&project)));
    let outputs = vec![prepared.outputs.output(executed.receipt.clone(), Some(source.into()))?];
    Ok(Candidate {
        result: executed,
        scene: Some(NewScene::Edited { editing, edited, expect: Vec::new(), hold: None }),
        outputs,
    })
}

fn apply(
    call: &Call,
    project: Project,
    prepared: &Prepared,
    source: &str,
    key: Option<Key>,
) -> Result<Reply<Executed>> {
    let (mut transaction, payload) = (Transaction::open(call, project, "exec")?, Hash::of(source));
    let is_declared = transaction.state.change.as_ref().is_some_and(|change| !change.implied);
    let authority = Authority::Ticket {
        token: None,
        payload,
        outcome: format!("Script {}", payload.short()),
        scope: Scope::default(),
    };
    let Outcome { result, receipt, .. } = pipeline::edit(&mut transaction, authority, key, |transaction, current| {
        let next = advice![
            step("begin"),
            " one that declares what the script edits, or use ",
            step("python"),
            ", which needs none"
        ];
        let undeclared =
            Refusal::wrong_state("a script names no scope of its own, so it needs a declared change", next);
        if is_declared { edit(transaction, current, prepared, source) } else { Err(undeclared) }
    })?;
    let next = receipt.advice(&transaction)?;
    reply(Executed { commit: receipt.commit.clone(), applied: Some(receipt), ..result.unwrap_or_default() }, next)
}

/// In a Blender of its own, whose scene is thrown away.
fn execute(
    call: &Call,
    project: Option<&Project>,
    prepared: &Prepared,
    job: &Job,
    source: &str,
    key: Option<Key>,
) -> Result<Reply<Executed>> {
    let open = || project.map(|project| Transaction::open(call, project.clone(), "exec")).transpose();
    let earlier =
        key.as_ref().map(|key| open()?.map_or(Ok(None), |mut transaction| resend::replay(&mut transaction, key)));
    let outcome = match earlier.transpose()?.flatten() {
        Some(earlier) => earlier,
        None => {
            let mut arguments = prepared.arguments.clone();
            arguments["tells_changes"] =
                (project.is_some() && !RECIPES.iter().any(|(_, recipe)| *recipe == source)).into();
            let executed = prepared.executed(
                call,
                &job.run("execute", arguments, Some(prepared.access.clone()), prepared.limit, || {})?,
            )?;
            let Some(mut transaction) = open()? else {
                return prepared.outputs.deliver_alone().and_then(|()| reply(executed, ""));
            };
            let output = prepared.outputs.output(executed.receipt.clone(), Some(source.into()))?;
            pipeline::write(&mut transaction, key, |_| Ok((executed, vec![output])))?
        }
    };
    let executed: Executed = outcome.result.unwrap_or_default();
    let next = executed.changes_discarded.then(|| advice!["to edit the project's scene, use ", step("python")]);
    reply(Executed { commit: outcome.receipt.commit, ..executed }, next.unwrap_or_default())
}

fn run(call: &Call, exec: &Exec) -> Result<Reply<Executed>> {
    if [exec.blend.is_some(), exec.ifc.is_some(), exec.apply].into_iter().filter(|given| *given).count() > 1 {
        return Err(Refusal::invalid(
            "a script starts from a .blend, an IFC or the project's scene, not from several",
            "give one of them",
        ));
    }
    let project = if exec.apply { Some(call.project()?) } else { call.project().ok() };
    let source = source_of(call, project.as_ref(), exec)?;
    authorise(call, project.as_ref(), exec, &source)?;
    let call = &Watched::call(call, project.as_ref())?;
    let prepared = prepare(call, project.as_ref(), exec, &source)?;
    let key = Key::new(exec.key.as_deref(), prepared.given);
    if let Some(project) = project.clone().filter(|_| exec.apply && !exec.dry_run) {
        return apply(call, project, &prepared, &source, key).map_err(|refusal| {
            match refusal.details.contains_key("commit") {
                true => prepared.outputs.kept_after(refusal),
                false => refusal,
            }
        });
    }
    let series = prepared.series.or_else(|| Some(state_of(project.as_ref()?).ok()?.scene?.blender));
    let job = Job::new(call, find::choose(call, series)?)?;
    if exec.dry_run {
        source::demand_entry(&source)?;
        let receipt = JobReceipt { blender: job.install.series.to_string(), ..prepared.receipt };
        return reply(
            Executed { receipt, output_dir: Some(prepared.outputs.folder), dry_run: true, ..Executed::default() },
            "run it without the dry run",
        );
    }
    execute(call, project.as_ref(), &prepared, &job, &source, key).map_err(|refusal| match job.has_succeeded() {
        true => prepared.outputs.kept_after(refusal),
        false => refusal,
    })
}

impl Text for Executed {
    fn lines(&self) -> Vec<String> {
        let source = self.receipt.source.map(|hash| hash.to_string()[..12].to_owned()).unwrap_or_default();
        let verb = if self.dry_run { "would run" } else { "ran" };
        let mut lines = vec![format!(
            "Script {source} {verb} in Blender {}{}",
            self.receipt.blender,
            committed(self.commit.as_deref())
        )];
        lines.extend(self.applied.iter().flat_map(|receipt| receipt.lines().split_off(1)));
        lines.extend(
            self.output_dir
                .iter()
                .map(|folder| format!("  in {}: {}", folder.display(), list(self.receipt.outputs.keys()))),
        );
        lines.extend(indented(self.ifc.lines()));
        lines.extend(self.changes_discarded.then(|| "  its changes to the scene were thrown away".into()));
        lines.extend((!self.dry_run).then(|| format!("result: {}", self.result)));
        lines
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"result": self.result, "source": self.receipt.source, "done": self.lines()}))
    }
}
