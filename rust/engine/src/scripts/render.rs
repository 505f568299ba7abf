//! `render`: stills, turntables and animations from a saved file. Finished frames are kept, so a render resumes.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use model::{Code, Hash, Refusal, Result, asset::Run, role::Act};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{confine, inputs, outputs::Outputs};
use crate::{
    Call, Reply,
    blender::find,
    disk::{self, At},
    files::paths,
    job::{Job, Watched},
    project::Project,
    reply,
    scene::Saved,
    trust,
    verbs::observe::Subject,
};

const NO_LIMIT: Duration = Duration::MAX;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rendering {
    pub scene: Option<String>,
    /// `7`, `1-48` or `1-48:2`. By default the current frame for a picture, and else the scene's range.
    pub frames: Option<String>,
    /// Circles the scene once, over its frames.
    pub turntable: bool,
    /// Half the size, and few samples.
    pub draft: bool,
}

/// Where frames come from besides this machine's Blender.
#[derive(Clone, Debug, Default)]
pub struct Farm {
    /// The address of a Dask scheduler.
    pub scheduler: Option<String>,
    /// Folders of frames that another farm rendered.
    pub assemble: Vec<PathBuf>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Rendered {
    pub path: PathBuf,
    pub frames: u64,
    /// Frames that an earlier render had left.
    pub reused: u64,
    pub device: String,
    pub receipt: Run,
    pub commit: Option<String>,
}

fn frame_range(text: &str) -> Result<[i32; 3]> {
    let (span, step) = text.split_once(':').unwrap_or((text, "1"));
    let (first, last) = span
        .replace("..", "-")
        .split_once('-')
        .map_or((span.into(), span.into()), |(first, last)| (first.to_owned(), last.to_owned()));
    match [&first, &last, step].map(|number| number.trim().parse::<i32>().ok()) {
        [Some(first), Some(last), Some(step)] if first <= last && step > 0 && last <= 1_048_574 => {
            Ok([first, last, step])
        }
        _ => Err(Refusal::invalid(format!("{text:?} is no range of frames"), "give 7, 1-48 or 1-48:2")),
    }
}

fn frame_store() -> Result<PathBuf> {
    let store = trust::home()?.join(format!("frames-v{}", model::FORMAT));
    disk::make_folder(&store)?;
    disk::remove_abandoned(&store, "", disk::WEEK);
    Ok(store)
}

pub fn render(
    call: &Call,
    file: Option<&Path>,
    output: &Path,
    rendering: &Rendering,
    farm: &Farm,
) -> Result<Reply<Rendered>> {
    call.role.permit(Act::Direct)?;
    let (subject, target) = (Subject::of(call, file)?, call.folder.join(output));
    // Any file's render that lands in the caller's project is that project's business.
    let around = Project::find(&call.folder).ok().filter(|project| paths::resolved(&target).starts_with(&project.root));
    let project = subject.project.as_ref().map(|(project, _)| project).or(around.as_ref());
    let extension = target.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let (folder, name) = match extension.as_deref() {
        Some("png" | "jpg" | "jpeg" | "mp4") => {
            (target.parent().unwrap_or(&target), target.file_name().unwrap_or_default().to_string_lossy())
        }
        _ if extension.is_none() || target.is_dir() => (&*target, "".into()),
        _ => {
            return Err(Refusal::invalid(
                format!("{} is of no kind that can be rendered", output.display()),
                "give a .png, .jpg or .mp4, or a folder for frames",
            ));
        }
    };
    let (frames, outputs) =
        (rendering.frames.as_deref().map(frame_range).transpose()?, Outputs::to(folder.into(), project)?);
    outputs.demand_deliverable(call, project, if name.is_empty() { "0001.png" } else { &name })?;
    let call = &Watched::call(call, project)?;

    let blend = &subject.source.path;
    let (id, files) = (Saved::read(blend)?.id(), inputs::readable(blend, project)?);
    let job = Job::new(call, find::choose(call, Some(id.blender))?)?;
    // The job adds what only Blender knows to this key: its version, the scene's name and the files that it uses.
    let key = Hash::of_json(&(id.fingerprint, rendering.turntable, rendering.draft));
    let assemble: Vec<_> = farm
        .assemble
        .iter()
        .map(|folder| dunce::canonicalize(call.folder.join(folder)).at(folder))
        .collect::<Result<_>>()?;
    let mut arguments = json!({
        "source": subject.source, "scene": rendering.scene, "frames": frames, "turntable": rendering.turntable, "draft": rendering.draft,
        "store": frame_store()?, "key": key, "output": outputs.staged.path().join(&*name),
    });
    if let Some(scheduler) = &farm.scheduler {
        let mut plan = job.run("plan_render", arguments.clone(), None, NO_LIMIT, || {})?;
        plan["scheduler"] = json!(scheduler);
        disk::write(&job.file("farm.json"), plan.to_string())?;
        let python = find::pythons().next().ok_or_else(|| {
            Refusal::new(Code::NoBlender, "there is no Python to run Dask in", "install Blendgate with pip")
        })?;
        let mut client = std::process::Command::new(python);
        client.args(["-P", "-m", "blendgate.farm"]).arg(job.scratch.path());
        job.watch(confine::wrap(&client, None, job.scratch.path())?, NO_LIMIT, || {})?;
    }
    (arguments["assemble"], arguments["from_farm"]) = (json!(assemble), farm.scheduler.is_some().into());
    let ended = job.run("render", arguments, None, NO_LIMIT, || {})?;

    let (text, number) = (
        |name: &str| ended[name].as_str().unwrap_or_default().to_owned(),
        |name: &str| ended[name].as_u64().unwrap_or_default(),
    );
    let args: Value = json!({"scene": ended["scene"], "frames": ended["range"], "turntable": rendering.turntable, "draft": rendering.draft, "fingerprint": id.fingerprint});
    let mut receipt = Run {
        format: model::FORMAT,
        args,
        inputs: inputs::hashes(&files, project),
        blender: text("blender"),
        ..Run::default()
    };
    // Several pictures get their frames' numbers added to the name.
    let path =
        if outputs.staged.path().join(&*name).exists() { outputs.folder.join(&*name) } else { outputs.folder.clone() };
    let commit = outputs.deliver(call, project, &mut receipt, |_| Ok(()))?;
    reply(
        Rendered { path, frames: number("frames"), reused: number("reused"), device: text("device"), receipt, commit },
        "",
    )
}
