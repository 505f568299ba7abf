//! `render`: stills, turntables and animations from a saved file. Finished frames are kept, so a render resumes.

use std::{path::PathBuf, time::Duration};

use model::{
    Code, Flaw, Hash, Refusal, Result, asset::JobReceipt, problem::Waiver, role::Role, step, wording, wording::count,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{disk, disk::At, open};

use crate::{
    Call, Reply,
    blender::{
        find, inputs,
        job::{Job, Watched},
        sandbox,
        trusted::{self, Trusted},
    },
    pipeline,
    pipeline::transaction::Transaction,
    project::{paths, scene::Saved, state_of, trust},
    registry::Verb,
    reply,
    review::picture,
    text::{Text, committed},
    verbs::{jobs::outputs::Outputs, seeing::subject::Subject},
};

const PREVIEW_SIDE: u32 = 1024;
const KINDS: &str = "png jpg jpeg exr tif tiff webp tga bmp hdr dpx cin jp2 mp4 mov mkv webm avi";
const NO_LIMIT: Duration = Duration::MAX;

#[derive(Clone, Debug, Serialize)]
pub struct Rendered {
    pub path: PathBuf,
    pub frames: u64,
    /// Frames that an earlier render had left.
    pub reused: u64,
    pub device: String,
    /// Of the frames, such as "OpenEXR, 32-bit RGBA".
    pub format: String,
    /// Where the result is not what the scene is set to, or what the call may have expected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,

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

/// What takes the place of the scene's own settings.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Shot {
    /// The camera; by default the scene's, and its markers'
    camera: Option<String>,
    /// Only this view layer
    view_layer: Option<String>,
    /// For a folder: png, exr, tif and so on; by default the scene's
    #[schemars(extend("terminal" = "only"))]
    format: Option<String>,
    /// Bits a channel: 8, 16 or 32; by default the scene's
    depth: Option<u8>,
    /// Such as depth, normal or cryptomatte, in a multilayer EXR
    #[schemars(extend("terminal" = "commas"))]
    #[serde(default)]
    passes: Vec<String>,
}

/// The project's, and those that the user gives for this render.
fn waivers(call: &Call, codes: &[Flaw], output: &std::path::Path) -> Result<Vec<Waiver>> {
    if !codes.is_empty() {
        let again = step("render").option("output", output).option("waive", codes);
        call.consent
            .demand(&format!("Render in spite of {}?", wording::list(codes.iter().map(wording::tag))), again)?;
    }
    let given = codes.iter().map(|code| Waiver { code: *code, object: "*".into(), reason: "for one render".into() });
    let standing = call.project().and_then(|project| state_of(&project)).map(|state| state.waivers());
    Ok(standing.unwrap_or_default().into_iter().chain(given).collect())
}

/// Render a still, a turntable or an animation. A render that was stopped goes on where it was
#[derive(Deserialize, JsonSchema)]
pub struct Render {
    /// Any .blend; by default the project's scene
    #[schemars(extend("terminal" = "operand path only"))]
    file: Option<PathBuf>,
    /// A picture such as a .png or an .exr, a video such as an .mp4, or a folder for frames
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
    #[serde(flatten)]
    shot: Shot,
    /// Have the user let it go ahead with these problems, such as missing-file
    #[schemars(extend("terminal" = "commas only"))]
    #[serde(default)]
    waive: Vec<Flaw>,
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
            Some(extension) if KINDS.split(' ').any(|kind| kind == extension) => {
                (target.parent().unwrap_or(&target), target.file_name().unwrap_or_default().to_string_lossy())
            }
            _ if extension.is_none() || target.is_dir() => (&*target, "".into()),
            _ => {
                return Err(Refusal::invalid(
                    format!("{} is of no kind that can be rendered", output.display()),
                    format!("give a folder for frames, or a name that ends in one of: {KINDS}"),
                ));
            }
        };
        let (frames, outputs) =
            (self.frames.as_deref().map(frame_range).transpose()?, Outputs::to(folder.into(), project)?);
        outputs.demand_deliverable(call, project, Some(if name.is_empty() { "0001.png" } else { &name }))?;
        let waivers = waivers(call, &self.waive, output)?;
        let call = &Watched::call(call, project)?;

        let blend = &subject.source.path;
        let (id, mut files) = (Saved::read(blend)?.id(), inputs::readable(blend, project)?);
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
            "store": frame_store()?, "key": key, "shot": self.shot, "waivers": waivers, "output": outputs.waiting.path().join(&*name),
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
        let ended = job.run("render", arguments.clone(), None, NO_LIMIT, || {}).or_else(|refusal| {
            let scripts = trusted::lacking(&refusal).ok_or(refusal)?;
            // Its scripts can write in the store, so they get one of their own.
            let store = frame_store()?.join(scripts.to_string());
            disk::make_folder(&store)?;
            (arguments["store"], arguments["trusted"]) = (json!(store), json!(scripts));
            let access = Trusted { project, blend, writes: vec![store, outputs.waiting.path().into()] }.access()?;
            job.run("render", arguments, Some(access), NO_LIMIT, || {})
        })?;
        let strings = |name: &str| serde_json::from_value::<Vec<String>>(ended[name].clone()).unwrap_or_default();
        files.extend(strings("caches").into_iter().map(PathBuf::from));

        let (text, number) = (
            |name: &str| ended[name].as_str().unwrap_or_default().to_owned(),
            |name: &str| ended[name].as_u64().unwrap_or_default(),
        );
        let args: Value = json!({"scene": ended["scene"], "frames": ended["range"], "turntable": self.turntable, "draft": self.draft, "shot": self.shot, "waived": self.waive, "fingerprint": id.fingerprint});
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
        let shown = ended["preview"].as_str().map(PathBuf::from).filter(|_| call.role != Role::User);
        let preview =
            shown.and_then(|file| picture::fitted(crate::blender::job::read_own(&file).ok()?, PREVIEW_SIDE).ok());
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
                format: text("format"),
                notes: strings("notes"),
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
        let head = format!(
            "{}: {} ({}) on {}{draft}{reused}{}",
            self.path.display(),
            count(self.frames as usize, "frame"),
            self.format,
            self.device,
            committed(self.commit.as_deref())
        );
        [head].into_iter().chain(crate::text::indented(self.notes.iter().cloned())).collect()
    }

    fn pictures(&self) -> Vec<&[u8]> {
        self.preview.as_deref().into_iter().collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"rendered": self.lines()}))
    }
}
