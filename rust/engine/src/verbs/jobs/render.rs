//! `render`: stills, turntables and animations from a saved file. Finished frames are kept, so a render resumes.

use std::{path::PathBuf, time::Duration};

use model::{Code, Hash, Refusal, Result, asset::JobReceipt, role::Role, wording::count};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{disk, disk::At, open};

use crate::{
    Call, Reply,
    assets::kinds,
    blender::{
        find, inputs,
        job::{Job, Watched},
        sandbox,
    },
    pipeline,
    pipeline::transaction::Transaction,
    project::{paths, scene::Saved, trust},
    registry::Verb,
    reply,
    review::picture,
    text::{Text, committed},
    verbs::{jobs::outputs::Outputs, seeing::subject::Subject},
};

const PREVIEW_SIDE: u32 = 1024;
const NO_LIMIT: Duration = Duration::MAX;

#[derive(Clone, Debug, Serialize)]
pub struct Rendered {
    pub path: PathBuf,
    pub frames: u64,
    /// Frames that an earlier render had left.
    pub reused: u64,
    pub device: String,
    pub receipt: JobReceipt,
    pub commit: Option<String>,
    /// The picture or, of several, the first.
    #[serde(skip)]
    preview: Option<Vec<u8>>,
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
    let store = trust::home()?.join("frames-v1");
    disk::make_folder(&store)?;
    disk::remove_abandoned(&store, "", disk::WEEK);
    Ok(store)
}

/// Render a still, a turntable or an animation. A render that was stopped goes on where it was
#[derive(Deserialize, JsonSchema)]
pub struct Render {
    /// Any .blend; by default the project's scene
    #[schemars(extend("terminal" = "operand path only"))]
    file: Option<PathBuf>,
    /// A .png, .jpg or .mp4, or a folder for frames
    #[schemars(extend("terminal" = "-o output"))]
    output: PathBuf,
    /// The scene; by default the current one
    scene: Option<String>,
    /// 7, 1-48 or 1-48:2. By default the current frame for a picture, and else the scene's range
    frames: Option<String>,
    /// Circle the scene once, over its frames
    #[serde(default)]
    turntable: bool,
    /// Half the size, and few samples
    #[serde(default)]
    draft: bool,
    /// Spread the frames over the Dask cluster at this address
    #[schemars(extend("terminal" = "only"))]
    scheduler: Option<String>,
    /// Take the frames from these folders, and render none
    #[schemars(extend("terminal" = "list only"))]
    #[serde(default)]
    assemble: Vec<PathBuf>,
}

impl Verb for Render {
    type Data = Rendered;

    fn run(self, call: &Call) -> Result<Reply<Rendered>> {
        let (file, output) = (self.file.as_deref(), &self.output);
        if self.scheduler.is_some() && !self.assemble.is_empty() {
            return Err(Refusal::invalid(
                "frames are either rendered on a cluster or assembled",
                "give one of the two",
            ));
        }
        let (subject, target) = (Subject::of(call, file)?, call.folder.join(output));
        // Any file's render that lands in the caller's project is that project's business.
        let around =
            open::find(&call.folder).ok().filter(|project| paths::resolved(&target).starts_with(&project.root));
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
            (self.frames.as_deref().map(frame_range).transpose()?, Outputs::to(folder.into(), project)?);
        outputs.demand_deliverable(call, project, Some(if name.is_empty() { "0001.png" } else { &name }))?;
        let call = &Watched::call(call, project)?;

        let blend = &subject.source.path;
        let (id, files) = (Saved::read(blend)?.id(), inputs::readable(blend, project)?);
        let job = Job::new(call, find::choose(call, Some(id.blender))?)?;
        // The job adds what only Blender knows to this key: its version, the scene's name and the files that it uses.
        let key = Hash::of_json(&(id.fingerprint, self.turntable, self.draft));
        let assemble: Vec<_> = self
            .assemble
            .iter()
            .map(|folder| dunce::canonicalize(call.folder.join(folder)).at(folder))
            .collect::<Result<_>>()?;
        let mut arguments = json!({
            "source": subject.source, "scene": self.scene, "frames": frames, "turntable": self.turntable, "draft": self.draft,
            "store": frame_store()?, "key": key, "output": outputs.waiting.path().join(&*name),
        });
        if let Some(scheduler) = &self.scheduler {
            let mut plan = job.run("plan_render", arguments.clone(), None, NO_LIMIT, || {})?;
            plan["scheduler"] = json!(scheduler);
            disk::write(&job.file("farm.json"), plan.to_string())?;
            let python = find::pythons().next().ok_or_else(|| {
                Refusal::new(Code::NoBlender, "there is no Python to run Dask in", "install Blendgate with pip")
            })?;
            let mut client = std::process::Command::new(python);
            client.args(["-P", "-m", "blendgate.rendering.farm"]).arg(job.scratch.path());
            job.watch(sandbox::wrap(&client, None, job.scratch.path())?, NO_LIMIT, || {})?;
        }
        (arguments["assemble"], arguments["from_farm"]) = (json!(assemble), self.scheduler.is_some().into());
        let ended = job.run("render", arguments, None, NO_LIMIT, || {})?;

        let (text, number) = (
            |name: &str| ended[name].as_str().unwrap_or_default().to_owned(),
            |name: &str| ended[name].as_u64().unwrap_or_default(),
        );
        let args: Value = json!({"scene": ended["scene"], "frames": ended["range"], "turntable": self.turntable, "draft": self.draft, "fingerprint": id.fingerprint});
        let mut receipt = JobReceipt {
            format: model::FORMAT,
            args,
            inputs: inputs::hashes(&files, project),
            blender: text("blender"),
            ..JobReceipt::default()
        };
        // Several pictures get their frames' numbers added to the name.
        let path = if outputs.waiting.path().join(&*name).exists() {
            outputs.folder.join(&*name)
        } else {
            outputs.folder.clone()
        };
        let first = disk::files_below(outputs.waiting.path())?
            .into_iter()
            .find(|file| kinds::folder_of(&file.to_string_lossy()) == "images");
        let shown =
            first.or_else(|| ended["first_frame"].as_str().map(PathBuf::from)).filter(|_| call.role != Role::User);
        let preview = shown.and_then(|file| picture::fitted(disk::read(&file).ok()?, PREVIEW_SIDE).ok());
        let delivered = outputs.list_in(call, &mut receipt).and_then(|()| match project {
            Some(project) => {
                let mut transaction = Transaction::open(call, project.clone(), "deliver")?;
                Ok(pipeline::write(&mut transaction, None, |_| Ok(((), vec![outputs.output(receipt.clone(), None)?])))?
                    .receipt
                    .commit)
            }
            None => outputs.deliver_alone().map(|()| None),
        });
        let commit = delivered.map_err(|refusal| outputs.kept_after(refusal))?;
        reply(
            Rendered {
                path,
                frames: number("frames"),
                reused: number("reused"),
                device: text("device"),
                receipt,
                commit,
                preview,
            },
            "",
        )
    }
}

impl Text for Rendered {
    fn lines(&self) -> Vec<String> {
        let reused =
            if self.reused > 0 { format!(", {} of them rendered earlier", self.reused) } else { String::new() };
        let draft = if self.receipt.args["draft"] == true { ", as a draft at half the size" } else { "" };
        vec![format!(
            "{}: {} on {}{draft}{reused}{}",
            self.path.display(),
            count(self.frames as usize, "frame"),
            self.device,
            committed(self.commit.as_deref())
        )]
    }

    fn pictures(&self) -> Vec<&[u8]> {
        self.preview.as_deref().into_iter().collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"rendered": self.lines()}))
    }
}
