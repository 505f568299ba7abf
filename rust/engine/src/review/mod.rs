//! Deciding "done": finalize, seal, grade, review, and the user's word on the result.

pub mod briefing;
pub mod grade;
pub mod seal;
pub mod verdict;

use model::{ProjectPath, Refusal, Result, State};

use crate::{project::Project, transaction::Transaction};

/// A texture may be changed with no entry in the journal, and the round is stale all the same.
pub(crate) fn mark_outdated(project: &Project, state: &mut State) {
    let Some(round) = &mut state.round else { return };
    let now = project.hashes(round.manifest.uses.keys().map(String::as_str));
    if let Some((path, _)) = round.manifest.uses.iter().find(|(path, hash)| now[*path] != **hash) {
        round.outdated_by = Some(ProjectPath::fixed(path));
        state.completed = false;
    }
}

impl Transaction<'_> {
    /// Refuses unless all that the last round judged is still so on disk, and its evidence is as it was sealed.
    pub(crate) fn demand_round_stands(&mut self) -> Result<()> {
        let mut state = self.state.clone();
        mark_outdated(&self.project, &mut state);
        let manifest = &state.fresh_round()?.manifest;
        self.unedited_scene()?;
        self.demand_frozen()?;
        let sealed = manifest.evidence.iter().map(|(path, hash)| (manifest.folder.join(path.as_str()), *hash));
        match sealed.into_iter().find(|(path, hash)| !self.project.holds(path, *hash)) {
            Some((path, _)) => Err(Refusal::new(
                model::Code::Altered,
                format!("{path} is not as it was sealed"),
                "restore it from git",
            )),
            None => Ok(()),
        }
    }
}
