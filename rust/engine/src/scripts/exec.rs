//! `exec`: a script that defines `run(ctx)`, in a confined Blender of its own.

use std::{path::PathBuf, time::Duration};

use link::message::{Edited, Inspection};
use model::{
    Code, Hash, ProjectPath, Refusal, Result, Scope,
    asset::Run,
    input,
    operation::IfcLook,
    role::{Act, Role},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    confine::{self, Access},
    outputs::Outputs,
    source,
};
use crate::{
    Call, Reply,
    blender::{self, find},
    disk::{self, At},
    edit::{self, Receipt},
    files::kinds,
    job::{self, Job, Watched},
    project::Project,
    reply, resend,
    scene::{self},
    transaction::Transaction,
    trust,
};

pub const DEFAULT_SECONDS: f64 = 1800.0;
const SCRIPTS: &str = ".blendgate/scripts";

macro_rules! recipes {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../../../examples/recipes/", $name, ".py")))),*] };
}

pub const RECIPES: &[(&str, &str)] = recipes!["construction", "fly-through", "sun-study", "exploded", "changes"];

#[derive(Clone, Debug, Default)]
pub struct Execution {
    pub source: String,
    pub blend: Option<PathBuf>,
    pub ifc: Option<PathBuf>,
    /// Further files that the script may read, as `ctx.inputs`.
    pub inputs: Vec<PathBuf>,
    /// Edits the project's scene, under the open change.
    pub apply: bool,
    pub args: Value,
    pub look: Option<IfcLook>,
    pub output_dir: Option<PathBuf>,
    pub timeout: Option<f64>,
    pub dry_run: bool,
    pub key: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Executed {
    pub result: Value,
    pub receipt: Run,
    pub output_dir: Option<PathBuf>,
    pub commit: Option<String>,
    /// What `apply` did to the scene.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied: Option<Receipt>,
    /// Tallies of an imported IFC, and what was left out of it.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub ifc: Value,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

/// A recipe that ships, or a script that the project has run, by at least eight digits of its hash.
pub fn known_source(call: &Call, name: &str) -> Result<String> {
    if let Some((_, source)) = RECIPES.iter().find(|(recipe, _)| *recipe == name) {
        return Ok((*source).into());
    }
    let stored = Project::find(&call.folder)
        .and_then(|project| disk::files_below(&project.root.join(SCRIPTS)))
        .unwrap_or_default();
    let sources = stored.iter().filter(|file| {
        name.len() >= 8 && file.file_name().is_some_and(|file| file.to_string_lossy().starts_with(name))
    });
    let found = sources
        .filter_map(|file| std::fs::read_to_string(file).ok())
        .find(|source| Hash::of(source).to_string().starts_with(name));
    let recipes = model::wording::list(RECIPES.iter().map(|(recipe, _)| recipe));
    found.ok_or_else(|| {
        Refusal::invalid(
            format!("{name:?} is no file, no recipe and no hash of a script that was run here"),
            format!("the recipes are {recipes}"),
        )
    })
}

fn authorise(call: &Call, project: Option<&Project>, execution: &Execution) -> Result<()> {
    call.role.permit(if execution.apply { Act::Edit } else { Act::Direct })?;
    let is_recipe = RECIPES.iter().any(|(_, recipe)| *recipe == execution.source);
    if let Some(project) = project.filter(|_| !is_recipe)
        && !project.state()?.policy().allow_scripts
    {
        let next = "use operations, or have the user allow scripts: `blendgate register --allow-scripts`";
        return Err(Refusal::new(Code::Forbidden, "the user has not allowed scripts in this project", next));
    }
    if is_recipe || execution.dry_run || (confine::is_available() && (project.is_some() || call.role == Role::User)) {
        return Ok(());
    }
    let (hash, how) = (
        Hash::of(&execution.source),
        if confine::is_available() { "in a folder that is no project" } else { "unconfined, with all your rights" },
    );
    let question = format!("Run script {hash} {how}?\n{}", execution.source);
    trust::demand_once(call, hash, &question, "exec SCRIPT")
}

struct Prepared {
    receipt: Run,
    arguments: Value,
    access: Access,
    limit: Duration,
    series: Option<model::Series>,
}

fn prepare(call: &Call, project: Option<&Project>, execution: &Execution, scene: Option<PathBuf>) -> Result<Prepared> {
    let given = |file: &PathBuf| dunce::canonicalize(call.folder.join(file)).at(file);
    let (blend, ifc) = (
        scene.map(Ok).or(execution.blend.as_ref().map(given)).transpose()?,
        execution.ifc.as_ref().map(given).transpose()?,
    );
    let inputs: Vec<_> = execution.inputs.iter().map(given).collect::<Result<_>>()?;
    ifc.iter().try_for_each(|ifc| {
        kinds::examine(ifc, "model.ifc").map(drop).map_err(|cause| {
            Refusal::new(Code::InvalidFile, format!("{} {cause}", ifc.display()), "give a whole IFC file")
        })
    })?;
    let mut reads =
        blend.as_ref().map(|blend| super::inputs::readable(blend, project)).transpose()?.unwrap_or_default();
    reads.extend(ifc.iter().chain(&inputs).cloned());
    let seconds = Some(execution.timeout.unwrap_or(DEFAULT_SECONDS)).filter(|seconds| *seconds > 0.0);
    let limit = seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| Refusal::invalid("the timeout is no length of time", "give seconds, above 0"))?;
    let args = if execution.args.is_null() { json!({}) } else { execution.args.clone() };
    let receipt = Run {
        format: model::FORMAT,
        source: Some(Hash::of(&execution.source)),
        args: args.clone(),
        inputs: super::inputs::hashes(&reads, project),
        confined: confine::is_available(),
        ..Run::default()
    };
    let arguments = json!({"source": execution.source, "args": args, "blend": blend, "ifc": ifc, "inputs": inputs, "look": execution.look});
    Ok(Prepared {
        receipt,
        arguments,
        access: Access { reads: reads.into_iter().collect(), writes: Vec::new() },
        limit,
        series: blend.as_deref().map(scene::series_at).transpose()?,
    })
}

/// Where the script writes, which it is told of and given access to.
fn outputs(call: &Call, project: Option<&Project>, execution: &Execution, prepared: &mut Prepared) -> Result<Outputs> {
    let usual = project.map_or_else(|| call.folder.join("output"), |project| project.root.join("renders"));
    let outputs = Outputs::to(execution.output_dir.as_ref().map_or(usual, |folder| call.folder.join(folder)), project)?;
    outputs.demand_deliverable(call, project, "output")?;
    prepared.access.writes.push(outputs.staged.path().into());
    prepared.arguments["output_dir"] = json!(outputs.staged.path());
    prepared.arguments["delivered_to"] = json!(outputs.folder);
    Ok(outputs)
}

impl Transaction<'_> {
    fn store_script(&mut self, source: &str) -> Result<()> {
        self.write(&ProjectPath::fixed(format!("{SCRIPTS}/{}.py", Hash::of(source))), source)
    }
}

/// The script works on a copy in its own Blender. What it saves goes through the same gate as a batch.
fn edit(
    transaction: &mut Transaction,
    execution: &Execution,
    key: Option<model::event::Key>,
    executed: &mut Executed,
) -> Result<Receipt> {
    let (call, project, hash) = (transaction.call, transaction.project.clone(), Hash::of(&execution.source));
    if transaction.state.change.as_ref().is_none_or(|change| change.implied) {
        return Err(Refusal::wrong_state(
            "a script names no scope of its own, so it needs a declared change",
            "`blendgate begin` one that declares what the script edits",
        ));
    }
    let outcome = format!("Script {}", hash.short());
    let ticket = transaction.authorise(None, hash, &outcome, Scope::default())?;
    transaction.demand_unpaused()?;
    let on_disk = transaction.unedited_scene()?;
    transaction.demand_committable()?;
    let mut prepared = prepare(call, Some(&project), execution, Some(on_disk.source.path.clone()))?;
    let outputs = outputs(call, Some(&project), execution, &mut prepared)?;
    let Prepared { receipt, mut arguments, access, limit, series } = prepared;
    let job = Job::new(call, find::choose(call, series)?)?;
    blender::demand_series(job.install.series, on_disk.accepted.blender)?;
    arguments["waivers"] = json!(transaction.waivers());

    // The baseline is read before the script may start, so that the script cannot touch it.
    let mut before = None;
    let ended = job.run("edit", arguments, Some(access), limit, || {
        if before.is_none() && job.file("ready").exists() {
            before = Some(edit::baseline(&on_disk, Some(&job.file("before.blend"))));
            _ = disk::write(&job.file("go"), "");
        }
    })?;
    let (staged, before) = (
        transaction.scratch("blend"),
        before.unwrap_or_else(|| Err(Refusal::internal("the script's Blender saved no baseline")))?,
    );
    job::demand_plain(&job.file("after.blend"))?;
    std::fs::copy(job.file("after.blend"), &staged).at(&staged)?;
    let judged = transaction.judge(&on_disk, before, staged, &Edited::default())?;
    blender::demand_series(judged.scene.blender, on_disk.accepted.blender)?;

    // A script may run for long, and the artist may have gone on working.
    transaction.demand_unpaused()?;
    transaction.unedited_scene()?;
    executed.receipt = Run { blender: ended["blender"].as_str().unwrap_or_default().into(), ..receipt };
    executed.result = ended["result"].clone();
    transaction.store_script(&execution.source)?;
    outputs.record(call, Some(transaction), &mut executed.receipt)?;
    executed.output_dir = (!executed.receipt.outputs.is_empty()).then(|| outputs.folder.clone());
    let found: Inspection = serde_json::from_value(ended["inspection"].clone()).unwrap_or_default();
    let (receipt, _) = transaction.accept(&on_disk, judged, ticket, outcome, found, key, |_| Ok(()))?;
    transaction.refresh_writer();
    outputs.release().map(|()| receipt)
}

pub fn exec(call: &Call, execution: &Execution) -> Result<Reply<Executed>> {
    if [execution.blend.is_some(), execution.ifc.is_some(), execution.apply].into_iter().filter(|given| *given).count()
        > 1
    {
        return Err(Refusal::invalid(
            "a script starts from a .blend, an IFC or the project's scene, not from several",
            "give one of them",
        ));
    }
    let project = Project::find(&call.folder);
    let project = if execution.apply { Some(project?) } else { project.ok() };
    let execution = &Execution {
        source: input::text(execution.source.as_bytes(), "the script")?.replace("\r\n", "\n"),
        ..execution.clone()
    };
    source::check(&execution.source, |_| false)?;
    authorise(call, project.as_ref(), execution)?;
    let call = &Watched::call(call, project.as_ref())?;
    if let Some(project) = project.as_ref().filter(|_| execution.apply && !execution.dry_run) {
        let (mut transaction, mut executed) = (Transaction::open(call, project.clone(), "exec")?, Executed::default());
        let key = resend::key(execution.key.as_deref(), Hash::of_json(&(&execution.source, &execution.args)));
        let Reply { data, instruction } =
            transaction.once(key, None, |transaction, key| edit(transaction, execution, key, &mut executed))?;
        return reply(Executed { commit: data.commit.clone(), applied: Some(data), ..executed }, instruction);
    }

    let mut prepared = prepare(call, project.as_ref(), execution, None)?;
    let outputs = outputs(call, project.as_ref(), execution, &mut prepared)?;
    let Prepared { mut receipt, arguments, access, limit, series } = prepared;
    let series = series.or_else(|| project.as_ref().and_then(|project| Some(project.state().ok()?.scene?.blender)));
    let job = Job::new(call, find::choose(call, series)?)?;
    if execution.dry_run {
        source::demand_entry(&execution.source)?;
        receipt.blender = job.install.series.to_string();
        return reply(
            Executed { receipt, output_dir: Some(outputs.folder), dry_run: true, ..Executed::default() },
            "run it without the dry run",
        );
    }
    let ended = job.run("execute", arguments, Some(access), limit, || {})?;
    receipt.blender = ended["blender"].as_str().unwrap_or_default().into();
    let folder = outputs.folder.clone();
    let commit = outputs
        .deliver(call, project.as_ref(), &mut receipt, |transaction| transaction.store_script(&execution.source))?;
    let output_dir = (!receipt.outputs.is_empty()).then_some(folder);
    reply(
        Executed {
            result: ended["result"].clone(),
            ifc: ended["ifc"].clone(),
            receipt,
            output_dir,
            commit,
            ..Executed::default()
        },
        "",
    )
}
