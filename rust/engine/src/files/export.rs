//! `export`: the scene in another format, read back by the engine before it gets a receipt.

use std::{io::Read, path::PathBuf};

use link::{Request, Source};
use model::{Code, Event, ProjectPath, Refusal, Result, asset::Export, operation::ExportFormat, role::Act, wording};
use serde::Serialize;

use super::{assets, kinds};
use crate::{
    Call, Reply,
    blender::Blender,
    disk::{self, At},
    reply,
    transaction::Transaction,
};

#[derive(Clone, Debug, Serialize)]
pub struct Exported {
    #[serde(flatten)]
    pub receipt: Export,
    pub commit: String,
}

impl Transaction<'_> {
    /// Exports the scene that the transaction now has: the file `source`, or the edit that the Blender has under way.
    pub(crate) fn export(
        &mut self,
        blender: &Blender,
        source: Option<Source>,
        format: ExportFormat,
        path: &ProjectPath,
        scene: Option<String>,
    ) -> Result<Export> {
        self.claim("Export", std::slice::from_ref(path))?;
        let (project, folder, id) = (self.project.clone(), self.scratch("d"), *self.state.accepted()?.1);
        let (file, format) = (folder.join(path.file_name()), wording::tag(&format));
        disk::make_folder(&folder)?;
        let uses = assets::uses(&project, blender, source.clone())?;
        let scene: String =
            blender.ask(&Request::Export { source, scene, format: format.clone(), to: file.clone() })?;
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

        // An export holds its textures, so it may be passed on no further than they may.
        let is_free = !uses.values().flatten().any(|hash| self.state.withheld.contains(hash));
        let beside = |made: PathBuf| {
            let target = project.path(path).with_file_name("").join(made.strip_prefix(&folder).unwrap_or(&made));
            (made, ProjectPath::fixed(project.relative(&target)))
        };
        self.put_made(&disk::files_below(&folder)?.into_iter().map(beside).collect::<Vec<_>>(), is_free)?;
        let export = Export {
            format,
            path: path.clone(),
            bytes,
            sha256,
            signature: hex::encode(signature),
            scene,
            scene_sha256: id.sha256,
            fingerprint: id.fingerprint,
            uses,
        };
        self.record(Event::Exported { export: export.clone().into() }).map(|_| export)
    }

    /// Refuses if an export that was not deleted since is missing, altered, or of an earlier scene.
    pub(crate) fn demand_exports_current(&self) -> Result<()> {
        let (mut seen, mut faults) = (std::collections::BTreeSet::new(), Vec::new());
        self.journal.search(&self.project, "\"exports/", |entry| {
            if let Event::Exported { export } = &entry.event
                && seen.insert(export.path.clone())
            {
                let cause = match () {
                    _ if !self.project.path(&export.path).is_file() => Some("is missing"),
                    _ if !self.project.holds(&export.path, export.sha256) => Some("has been altered"),
                    _ if Some(export.fingerprint) != self.state.fingerprint() => {
                        Some("is stale: the scene has changed since")
                    }
                    _ if self.project.hashes(export.uses.keys().map(String::as_str)) != export.uses => {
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
            "`blendgate export` it again, or `blendgate file delete` it",
        );
        if faults.is_empty() { Ok(()) } else { Err(refusal.notes(faults)) }
    }
}

/// By default a GLB named after the scene file. The format follows from the path if only that is given.
pub fn export(
    call: &Call,
    path: Option<ProjectPath>,
    format: Option<ExportFormat>,
    scene: Option<String>,
) -> Result<Reply<Exported>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "export")?;
    let (on_disk, root) = (transaction.settled_scene()?, transaction.project.root.clone());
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
    let format = format.or(by_name).unwrap_or(ExportFormat::Glb);
    let path =
        path.map(|path| if path.as_str().contains('/') { path } else { ProjectPath::fixed(format!("exports/{path}")) });
    let path = path.unwrap_or_else(|| {
        ProjectPath::fixed(format!(
            "exports/{}.{}",
            on_disk.path.file_name().trim_end_matches(".blend"),
            wording::tag(&format)
        ))
    });
    format.fault(&path).map_or(Ok(()), |fault| Err(Refusal::invalid(format!("{path} {fault}"), "give such a path")))?;
    let blender = Blender::reader(call, Some(&root), Some(on_disk.accepted.blender))?;
    let receipt = transaction
        .export(&blender, Some(on_disk.source), format, &path, scene)
        .map_err(|refusal| transaction.refuse(refusal, None))?;
    transaction.close_implied()?;
    reply(Exported { receipt, commit: transaction.commit()? }, transaction.state.next().instruction)
}
