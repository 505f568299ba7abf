//! What the verbs of a review share: whether a round still stands, what a grader is given, and pictures.

pub mod briefing;
pub mod picture;

use model::{ProjectPath, Refusal, Result, State, advice, step};
use store::Project;

use crate::pipeline::{hand_edits, transaction::Transaction};

/// A texture may be changed with no entry in the journal, and the round is stale all the same.
pub(crate) fn mark_outdated(project: &Project, state: &mut State) {
    let Some(uses) = state.round.as_ref().map(|round| &round.manifest.uses) else { return };
    let now = crate::assets::usage::hashed(project, state, uses.keys());
    if let Some(path) = uses.iter().find(|(path, hash)| now[*path] != **hash).map(|(path, _)| ProjectPath::fixed(path))
    {
        state.file.round.iter_mut().for_each(|round| round.outdated_by = Some(path.clone()));
        state.completed = false;
    }
}

/// The project, on the scene file whose round a grader's token is for.
pub fn project_for(call: &crate::Call, token: &str) -> Result<Project> {
    let (project, ticket) = (call.project()?, model::Hash::of(token));
    let state = crate::project::state_of(&project)?;
    let holds = |round: &model::round::Round| round.assignments.values().any(|assignment| assignment.ticket == ticket);
    let file =
        state.files().find(|file| file.round.as_ref().is_some_and(holds)).and_then(|file| file.scene_path.as_ref());
    Ok(file.map_or(project.clone(), |file| project.on(&state, file)))
}

/// Refuses unless all that the last round judged is still so on disk, and its evidence is as it was sealed.
pub fn demand_round_stands(transaction: &mut Transaction) -> Result<()> {
    let mut state = transaction.state.clone();
    mark_outdated(&transaction.project, &mut state);
    let manifest = &state.fresh_round()?.manifest;
    hand_edits::unedited_scene(transaction)?;
    demand_frozen(transaction)?;
    let sealed = manifest.evidence.iter().map(|(path, hash)| (manifest.folder.join(path.as_str()), *hash));
    match sealed.into_iter().find(|(path, hash)| !transaction.project.holds(path, *hash)) {
        Some((path, _)) => {
            Err(Refusal::new(model::Code::Altered, format!("{path} is not as it was sealed"), "restore it from git"))
        }
        None => Ok(()),
    }
}

/// Refuses if a frozen document has been edited since.
pub fn demand_frozen(transaction: &Transaction) -> Result<()> {
    match transaction.state.registered()?.documents.iter().find(|(path, hash)| !transaction.project.holds(path, **hash))
    {
        Some((path, _)) => Err(Refusal::wrong_state(
            format!("{path} has changed since it was registered"),
            advice!["have the user confirm the change with ", step("register"), ", or restore the file from git"],
        )),
        None => Ok(()),
    }
}
