//! `report`: the project's whole record as one HTML page that needs no other file.

use std::path::PathBuf;

use base64::{Engine, prelude::BASE64_STANDARD};
use model::{
    Refusal, Result,
    report::Checks,
    round::{CHECKS_FILE, Manifest},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Journal, Project, disk, git::Extent};

use crate::{
    Call, Reply,
    pipeline::files,
    project::{overview::Overview, state_of, templates},
    registry::Verb,
    reply, review,
    review::picture,
    text::Text,
    verbs::{review::verify, seeing::log},
};

const PICTURE_SIDE: u32 = 960;

#[derive(Clone, Debug, Serialize)]
pub struct Written {
    pub path: PathBuf,
}

fn evidence(project: &Project, manifest: &Manifest) -> Value {
    let embedded = |path: model::ProjectPath| {
        let png = disk::read(&project.path(&path)).and_then(|png| picture::fitted(png, PICTURE_SIDE)).ok()?;
        Some(json!({"scene": path.as_str().rsplit('/').nth(1), "data": BASE64_STANDARD.encode(png)}))
    };
    let checks = disk::read(&project.path(&manifest.folder.join(CHECKS_FILE)))
        .ok()
        .and_then(|bytes| serde_json::from_slice::<Checks>(&bytes).ok());
    let pictures: Vec<_> = manifest.pictures().filter_map(embedded).collect();
    json!({"key": manifest.evidence_key(), "pictures": pictures, "checks": checks.unwrap_or_default()})
}

/// Write the project's record as one HTML page
#[derive(Deserialize, JsonSchema)]
pub struct WriteReport {
    /// An .html file to write
    #[schemars(extend("terminal" = "-o only"))]
    output: Option<PathBuf>,
}

impl Verb for WriteReport {
    type Data = Written;

    fn run(self, call: &Call) -> Result<Reply<Written>> {
        let Self { output } = self;
        let project = call.project()?;
        let is_page = |path: &PathBuf| {
            path.extension().is_some_and(|kind| ["html", "htm"].iter().any(|known| kind.eq_ignore_ascii_case(known)))
        };
        if !output.iter().all(is_page) {
            return Err(Refusal::invalid("the report is an HTML page", "give an output path that ends in .html"));
        }
        let path =
            output.map_or_else(|| Ok(project.local("report.html")), |output| files::loose_file(call, &output))?;
        let (mut state, mut overview) =
            (state_of(&project)?, Overview::read(&project, &Journal::open(&project)?, &[])?);
        review::mark_outdated(&project, &mut state);
        let is_shown = |file: &model::ProjectPath| {
            call.file.is_none() || state.file_at(Some(file)).is_some_and(|own| own.number == state.number)
        };
        overview.rounds.retain(|round| is_shown(&round.manifest.scene_path));
        let standing = |file: &model::ProjectPath| {
            let mut own = state.of(Some(file)).into_owned();
            review::mark_outdated(&project.on(&state, file), &mut own);
            let (round, stale) = (own.round.as_ref(), own.round.is_some() && own.fresh_round().is_err());
            json!({"path": file, "stage": own.next().stage, "stale": stale, "round": round.map(|round| round.manifest.name()), "verdict": round.and_then(|round| round.verdict())})
        };
        let files: Vec<_> =
            state.scene_paths().filter(|file| state.has_several_files() && is_shown(file)).map(standing).collect();
        let evidence: Vec<_> = overview.rounds.iter().map(|round| evidence(&project, &round.manifest)).collect();
        let values = json!({
            "title": project.root.file_name().map(|name| name.to_string_lossy()), "stage": state.next().stage,
            "scene": state.scene_path, "blender": state.scene.map(|scene| scene.blender), "registration": state.registration,
            "stale": state.round.is_some() && state.fresh_round().is_err(), "altered": verify::audit(&project, Extent::Head).err().map(|refusal| refusal.message),
            "files": files, "overview": overview, "evidence": evidence, "history": log::whole(&project)?,
        });
        disk::write(&path, templates::render("report.html", &values)?)?;
        reply(Written { path }, "open it in a browser")
    }
}

impl Text for Written {
    fn lines(&self) -> Vec<String> {
        vec![self.path.display().to_string()]
    }
}
