//! `export`: the scene in another format, read back by the engine before it gets a receipt.

use std::{io::Read, path::PathBuf};

use link::{Request, Source};
use model::{
    Code, Event, EventKind, ProjectPath, Refusal, Result, SceneId, advice,
    operation::{self, ExportChoice, ExportFormat},
    step, wording,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{disk, disk::At, journal::Wanted};

use crate::{
    Call, Reply,
    assets::{kinds, usage},
    blender::{Blender, job, trusted::Trusted},
    pipeline,
    pipeline::{
        Authority, Candidate, files,
        files::{NewContent, NewFile, Output},
        transaction::Transaction,
    },
    project::scene::OnDisk,
    registry::Verb,
    reply,
    text::{Text, committed},
};

#[derive(Clone, Debug, Serialize)]
pub struct Exported {
    #[serde(flatten)]
    pub receipt: model::asset::Export,
    pub commit: String,
}

/// `reader` holds no edit.
pub fn output<'a>(
    transaction: &mut Transaction,
    reader: &Blender,
    source: Source,
    wanted: &operation::ExportScene,
    scene: Option<String>,
) -> Result<Output<'a>> {
    let (project, folder, path) = (transaction.project.clone(), transaction.scratch("d"), &wanted.path);
    files::demand_allowed(transaction.call, &project, &transaction.state, std::slice::from_ref(path))?;
    let (file, format) = (folder.join(path.file_name()), wording::tag(&wanted.format));
    disk::make_folder(&folder)?;
    let uses = usage::uses(&project, &transaction.state, reader, Some(source.clone()))?;
    let trusted = Trusted { project: Some(&project), blend: &source.path.clone(), writes: vec![folder.clone()] };
    let (choice, waivers) = (wanted.choice.clone(), transaction.state.waivers());
    let request = Request::Export { source, scene, format: format.clone(), choice, waivers, to: file.clone() };
    let (scene, holds): (String, _) = trusted.ask_if_needed(transaction.call, reader, &request)?;
    disk::files_below(&folder)?.iter().try_for_each(|made| job::demand_plain(made))?;
    let unsound = |cause| {
        Refusal::new(
            Code::OperationFailed,
            format!("the exported file {cause}"),
            "see that the scene has something to export",
        )
    };
    kinds::examine(&file, path.file_name()).map_err(unsound)?;
    let mut signature = Vec::new();
    std::fs::File::open(&file).and_then(|file| file.take(8).read_to_end(&mut signature)).at(&file)?;
    let (bytes, sha256) = (std::fs::metadata(&file).at(&file)?.len(), disk::hash(&file)?);

    let beside = |made: PathBuf| {
        let target = project.path(path).with_file_name("").join(made.strip_prefix(&folder).unwrap_or(&made));
        // An export holds its textures.
        let made_of = uses.values().flatten().copied().collect();
        NewFile { made_of, ..NewFile::new(ProjectPath::fixed(project.relative(&target)), NewContent::From(made)) }
    };
    let (files, path) = (disk::files_below(&folder)?.into_iter().map(beside).collect(), path.clone());
    Ok(Output::new("Export", files, move |transaction, _| {
        let (SceneId { sha256: scene_sha256, fingerprint, .. }, signature) =
            (*transaction.state.accepted()?.1, hex::encode(signature));
        let export = model::asset::Export {
            format,
            path,
            bytes,
            sha256,
            signature,
            scene,
            scene_sha256,
            fingerprint,
            uses,
            holds,
        };
        Ok(Event::Exported { export: export.into() })
    }))
}

/// Refuses if an export that was not deleted since is missing, altered, or of an earlier scene.
pub fn demand_exports_current(transaction: &Transaction) -> Result<()> {
    let (mut seen, mut faults) = (std::collections::BTreeSet::new(), Vec::new());
    transaction.journal.search(&transaction.project, Wanted::Files, 0, |entry| {
        if let Event::Exported { export } = &entry.event
            && seen.insert(export.path.clone())
        {
            let state = transaction.state.of(entry.file.as_ref());
            let project = state
                .scene_path
                .as_ref()
                .map_or(transaction.project.clone(), |file| transaction.project.on(&state, file));
            let cause = match () {
                _ if !transaction.project.path(&export.path).is_file() => Some("is missing"),
                _ if !transaction.project.holds(&export.path, export.sha256) => Some("has been altered"),
                _ if Some(export.fingerprint) != state.fingerprint() => Some("is stale: the scene has changed since"),
                _ if usage::hashed(&project, &state, export.uses.keys()) != export.uses => {
                    Some("is stale: a file that the scene uses has changed since")
                }
                _ => None,
            };
            faults.extend(cause.map(|cause| format!("{} {cause}", export.path)));
        }
        seen.extend(entry.files.into_iter().filter(|(_, hash)| hash.is_none()).map(|(path, _)| path));
        true
    })?;
    let refusal = Refusal::wrong_state(
        "an export does not match the final scene",
        advice![step("export"), " it again, or ", step("file delete"), " it"],
    );
    if faults.is_empty() { Ok(()) } else { Err(refusal.notes(faults)) }
}

/// Export what the scene renders under exports/, read it back, and compare it with the scene
#[derive(Deserialize, JsonSchema)]
pub struct ExportScene {
    /// Such as exports/room.glb; by default a GLB named after the scene file
    #[schemars(extend("terminal" = "operand"))]
    path: Option<ProjectPath>,
    /// By default as the path ends
    format: Option<ExportFormat>,
    /// The scene; by default the current one
    scene: Option<String>,
    #[serde(flatten)]
    choice: ExportChoice,
}

impl Verb for ExportScene {
    type Data = Exported;

    fn run(self, call: &Call) -> Result<Reply<Exported>> {
        let Self { path, format, scene, choice } = self;
        let mut transaction = Transaction::open(call, call.project()?, "export")?;
        let scene_path = transaction.state.accepted()?.0.clone();
        let by_name = path.as_ref().and_then(|path| {
            serde_json::from_value(
                kinds::extension(path.file_name())
                    .chars()
                    .take(if path.as_str().contains(".usd") { 3 } else { 4 })
                    .collect::<String>()
                    .into(),
            )
            .ok()
        });
        let format = format.or(by_name).or(choice.preset.map(|preset| preset.format())).unwrap_or(ExportFormat::Glb);
        let path = path
            .map(|path| if path.as_str().contains('/') { path } else { ProjectPath::fixed(format!("exports/{path}")) });
        let path = path.unwrap_or_else(|| {
            ProjectPath::fixed(format!(
                "exports/{}.{}",
                scene_path.file_name().trim_end_matches(".blend"),
                wording::tag(&format)
            ))
        });
        format
            .fault(&path)
            .or(choice.fault(format))
            .map_or(Ok(()), |fault| Err(Refusal::invalid(format!("{path} {fault}"), "give such a path")))?;
        let make = |transaction: &mut Transaction, on_disk: OnDisk| {
            let blender = Blender::reader(call, Some(&transaction.project), Some(on_disk.accepted.blender))?;
            Ok(Candidate::of_files(
                (),
                vec![output(
                    transaction,
                    &blender,
                    on_disk.source,
                    &operation::ExportScene { format, path, choice },
                    scene,
                )?],
            ))
        };
        let commit =
            pipeline::edit(&mut transaction, Authority::Reading, None, make)?.receipt.commit.unwrap_or_default();
        match transaction
            .journal
            .newest(&transaction.project, Wanted::Kind(EventKind::Exported), |_| true)?
            .map(|entry| entry.event)
        {
            Some(Event::Exported { export }) => {
                reply(Exported { receipt: *export, commit }, transaction.state.next().instruction)
            }
            _ => Err(Refusal::internal("the export is not in the journal")),
        }
    }
}

impl Text for Exported {
    fn lines(&self) -> Vec<String> {
        let model::asset::Export { path, bytes, scene, holds, .. } = &self.receipt;
        let head = format!("{path}: {bytes} bytes, from scene {scene}{}", committed(Some(&self.commit)));
        let Some(holds) = holds else { return vec![head] };
        let [low, high] = holds.bounds;
        let size = [0, 1, 2].map(|axis| wording::rounded(high[axis] - low[axis]).to_string()).join(" x ");
        let lists = [
            ("materials", &holds.materials),
            ("textures", &holds.textures),
            ("shape keys", &holds.shape_keys),
            ("animations", &holds.animations),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let body = [format!("{}, {size} m", wording::count(holds.triangles, "triangle"))]
            .into_iter()
            .chain(lists.map(|(kind, names)| format!("{kind}: {}", wording::list(names))))
            .chain((holds.skins > 0).then(|| wording::count(holds.skins, "skin")))
            .chain(holds.notes.iter().map(|note| wording::one_line(note)));
        [head].into_iter().chain(crate::text::indented(body)).collect()
    }
}
