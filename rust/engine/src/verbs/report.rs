//! `report`: the project's whole record as one HTML page that needs no other file.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use model::{
    Refusal, Result,
    report::Checks,
    role::Act,
    round::{CHECKS_FILE, Manifest},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{log, verify};
use crate::{Call, Reply, disk, ledger::Ledger, picture, project::Project, reply, templates};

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

pub fn report(call: &Call, output: Option<&Path>) -> Result<Reply<Written>> {
    let project = call.project(Act::Observe)?;
    let path = output
        .map_or_else(|| Ok(project.local("report.html")), |output| crate::files::paths::loose_file(call, output))?;
    if path
        .extension()
        .is_none_or(|extension| !["html", "htm"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
    {
        return Err(Refusal::invalid("the report is an HTML page", "give an output path that ends in .html"));
    }
    let (mut state, ledger) =
        (project.state()?, Ledger::read(&project, &crate::journal::Journal::open(&project)?, &[])?);
    crate::review::mark_outdated(&project, &mut state);
    let evidence: Vec<_> = ledger.rounds.iter().map(|round| evidence(&project, &round.manifest)).collect();
    let values = json!({
        "title": project.root.file_name().map(|name| name.to_string_lossy()), "stage": state.next().stage,
        "scene": state.scene_path, "blender": state.scene.map(|scene| scene.blender), "registration": state.registration,
        "stale": state.round.is_some() && state.fresh_round().is_err(), "altered": verify::audit(&project).err().map(|refusal| refusal.message),
        "ledger": ledger, "evidence": evidence, "history": log::log(call, &log::Filter::default())?.data.entries,
    });
    disk::write(&path, templates::render("report.html", &values)?)?;
    reply(Written { path }, "open it in a browser")
}
