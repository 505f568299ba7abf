//! Which paths an action may touch.

use std::path::{Path, PathBuf};

use model::{
    Code, ProjectPath, Refusal, Result, Scope, State, asset::SIDECAR, policy::CONFIG_FILE, role::Role,
    round::REVIEWS_FOLDER, shell,
};

use crate::{
    Call, documents,
    project::{OWN_FOLDER, Project},
    transaction::Transaction,
};

const HOST_FILES: &str = ".claude .codex .cursor .kilo .agents .vscode .mcp.json kilo.json kilo.jsonc";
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
    shell::normalised(&real.map_or_else(|| path.into(), |(above, rest)| above.join(rest)))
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
        () if state.scene_path.as_ref().is_some_and(|scene| meets(scene.as_str())) => {
            "the scene file, which only a batch changes"
        }
        () if meets(REVIEWS_FOLDER) => "sealed evidence",
        () if frozen.map(ProjectPath::as_str).chain([CONFIG_FILE]).any(meets) => {
            "frozen; changing it takes a new registration"
        }
        () if path.as_str().to_lowercase().ends_with(SIDECAR) => "an asset's record, which only intake writes",
        () if documents::are_kept(project) && documents::is_view(path) => "generated from the journal",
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
    Err(Refusal::new(Code::Forbidden, message, "choose another path; a new asset comes in with `blendgate intake`"))
}

/// Where a picture or a page that is no part of the record is to go. It may not replace one that is.
pub fn loose_output(call: &Call, given: &Path) -> Result<PathBuf> {
    let path = resolved(&call.folder.join(given));
    let Some(Ok(project)) = path.ancestors().find(|above| above.is_dir()).map(Project::find) else { return Ok(path) };
    let (state, inside) = (project.state()?, ProjectPath::fixed(project.relative(&path)));
    match protection(&project, &state, &inside).filter(|_| !path.starts_with(project.local(""))) {
        Some(cause) => Err(Refusal::new(Code::Forbidden, cause, "choose another output path")),
        None => demand_no_asset(&project, &inside).map(|()| path),
    }
}

/// Like `loose_output`, for a file that is written at once. A project keeps a copy of what only lay there.
pub fn loose_file(call: &Call, given: &Path) -> Result<PathBuf> {
    let path = loose_output(call, given)?;
    let project = path.parent().filter(|_| path.is_file()).and_then(|folder| Project::find(folder).ok());
    if let Some(project) = project.filter(|project| !path.starts_with(project.local(""))) {
        let inside = ProjectPath::fixed(project.relative(&path));
        Transaction::open(call, project, "keep")?.keep_aside(&inside)?;
    }
    Ok(path)
}

impl Transaction<'_> {
    /// Opens a change for these paths if none is open, and refuses those that a declared one leaves out.
    pub(crate) fn claim(&mut self, outcome: &str, paths: &[ProjectPath]) -> Result<()> {
        paths.iter().try_for_each(|path| demand_writable(self.call, &self.project, &self.state, path))?;
        // Before registration there are no changes yet, and the requirements must still be written.
        if self.state.registration.is_none() {
            return Ok(());
        }
        self.imply_change(outcome, Scope { paths: paths.iter().cloned().collect(), ..Scope::default() })?;
        model::gate::check_paths(&self.state.open_change()?.declaration.scope, paths)
    }

    /// Before a file is replaced or removed: if git does not hold what is in it now, keeps a copy and says where.
    pub(crate) fn keep_aside(&mut self, path: &ProjectPath) -> Result<Option<PathBuf>> {
        let file = self.project.path(path);
        if !file.is_file() || self.repository()?.holds(path, &file)? {
            return Ok(None);
        }
        let copy = path.under(&self.project.local(&format!(
            "discarded/{}-{}",
            self.now.strftime("%Y%m%dT%H%M%SZ"),
            self.state.seq
        )));
        crate::disk::copy(&file, &copy)
            .and_then(|()| crate::disk::flush(std::slice::from_ref(&copy)))
            .map(|()| Some(copy))
    }
}

/// A name that every system can hold.
pub(crate) fn portable(name: &str) -> String {
    let safe: String =
        name.chars().map(|c| if c.is_control() || "/\\<>:\"|?*".contains(c) { '_' } else { c }).collect();
    Some(safe.trim_matches(['.', ' '])).filter(|safe| !safe.is_empty()).unwrap_or("asset").into()
}
