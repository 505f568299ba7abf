//! Which paths an action may touch.

use std::path::{Path, PathBuf};

use model::{
    Code, ProjectPath, Refusal, Result, State, advice, asset::SIDECAR, policy::CONFIG_FILE, project::path::normalised,
    role::Role, round::REVIEWS_FOLDER, step,
};
use store::{Project, open, project::OWN_FOLDER};

use crate::{
    Call,
    project::{pages, state_of},
};

const HOST_FILES: &str = ".claude .codex .cursor .kilo .agents .vscode .gemini .opencode .mcp.json kilo.json kilo.jsonc opencode.json opencode.jsonc";
const GIT_FILES: &str = ".github .gitattributes .gitmodules .lfsconfig";

fn is_among(names: &str, path: &str) -> bool {
    names.split(' ').any(|name| path.split('/').any(|part| part.eq_ignore_ascii_case(name)))
}

/// Whether this is a setting of an agent's host, such as `setup` writes. Those are the user's, to commit or not.
pub fn is_hosts(path: &str) -> bool {
    is_among(HOST_FILES, path)
}

/// With links followed as far as the path exists.
pub fn resolved(path: &Path) -> PathBuf {
    let real =
        path.ancestors().find_map(|above| Some((dunce::canonicalize(above).ok()?, path.strip_prefix(above).ok()?)));
    normalised(&real.map_or_else(|| path.into(), |(above, rest)| above.join(rest)))
}

/// The path as it is once links are followed, if that is still inside the project.
pub fn inside(project: &Project, path: &ProjectPath) -> Result<ProjectPath> {
    let (given, next) = (project.path(path), "give a path inside the project");
    let is_dangling = given.ancestors().any(|above| above.is_symlink() && !above.exists());
    let real = Some(resolved(&given)).filter(|real| real.starts_with(&project.root) && !is_dangling);
    let real = real.ok_or_else(|| Refusal::invalid(format!("{path} leads out of the project through a link"), next))?;
    ProjectPath::new(&project.relative(&real)).map_err(|cause| Refusal::invalid(cause, next))
}

/// Why only Blendgate itself may write this path, or anything that it holds.
pub fn protection(project: &Project, state: &State, path: &ProjectPath) -> Option<String> {
    let meets = |other: &str| path.is_within(other) || ProjectPath::fixed(other).is_within(path.as_str());
    let frozen = state.registration.iter().flat_map(|registration| registration.documents.keys());
    let what = match () {
        () if path
            .as_str()
            .split('/')
            .any(|part| part.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(OWN_FOLDER)) =>
        {
            "Blendgate's own record"
        }
        () if state.scene_paths().any(|scene| meets(scene.as_str())) => "the scene file, which only a batch changes",
        () if meets(REVIEWS_FOLDER) => "sealed evidence",
        () if frozen.map(ProjectPath::as_str).chain([CONFIG_FILE]).any(meets) => {
            "frozen; changing it takes a new registration"
        }
        () if path.as_str().to_lowercase().ends_with(SIDECAR) => "an asset's record, which only intake writes",
        () if pages::are_kept(project) && pages::is_view(path) => "generated from the journal",
        () => return None,
    };
    Some(format!("{path} is, or holds, {what}"))
}

pub fn demand_writable(call: &Call, project: &Project, state: &State, path: &ProjectPath) -> Result<()> {
    let real = inside(project, path)?;
    // Writing these would let an agent change its own role, or have git or its host run a command.
    let hosts = (call.role != Role::User && (is_hosts(real.as_str()) || is_among(GIT_FILES, real.as_str())))
        .then(|| format!("{path} configures git or the agent's host, which is the user's business"));
    match protection(project, state, path).or_else(|| protection(project, state, &real)).or(hosts) {
        Some(cause) => Err(Refusal::new(Code::Forbidden, cause, "choose another path")),
        None => Ok(()),
    }
}

pub fn has_record(project: &Project, path: &ProjectPath) -> bool {
    project.path(&ProjectPath::fixed(format!("{path}{SIDECAR}"))).exists()
}

pub fn demand_no_asset(project: &Project, path: &ProjectPath) -> Result<()> {
    if !has_record(project, path) {
        return Ok(());
    }
    let message = format!("{path} is an asset with a licence on record, which would not follow it");
    Err(Refusal::new(
        Code::Forbidden,
        message,
        advice!["choose another path; a new asset comes in with ", step("intake")],
    ))
}

/// Where a picture or a page that is no part of the record is to go. It may not replace one that is.
pub fn loose_output(call: &Call, given: &Path) -> Result<PathBuf> {
    let path = resolved(&call.folder.join(given));
    let Some(Ok(project)) = path.ancestors().find(|above| above.is_dir()).map(open::find) else { return Ok(path) };
    let (state, inside) = (state_of(&project)?, ProjectPath::fixed(project.relative(&path)));
    match protection(&project, &state, &inside).filter(|_| !path.starts_with(project.local(""))) {
        Some(cause) => Err(Refusal::new(Code::Forbidden, cause, "choose another output path")),
        None => demand_no_asset(&project, &inside).map(|()| path),
    }
}

/// A name that every system can hold.
pub(crate) fn portable(name: &str) -> String {
    let safe: String =
        name.chars().map(|c| if c.is_control() || "/\\<>:\"|?*".contains(c) { '_' } else { c }).collect();
    Some(safe.trim_matches(['.', ' '])).filter(|safe| !safe.is_empty()).unwrap_or("asset").into()
}
