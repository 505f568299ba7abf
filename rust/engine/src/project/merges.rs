//! What a project holds after git has merged two of its branches, before any entry says so.

use model::{Code, Event, Refusal, Result, SceneId, State};
use store::{Project, Repository, disk, project::JOURNAL_FOLDER, threads};

use crate::project::scene::Saved;

const CACHE: &str = "merged.json";

/// The scene that git committed with the merge.
pub fn merged_scene(project: &Project, state: &State) -> Result<SceneId> {
    let (repository, (path, theirs)) = (Repository::open(project)?, state.accepted()?);
    repository.demand_at_rest()?;
    // A file of the journal that was removed by hand leaves loose ends too.
    if let Some(changed) = repository.uncommitted(JOURNAL_FOLDER, None)?.first() {
        let message = format!("{changed}: differs from what git holds");
        return Err(Refusal::new(Code::Altered, message, "restore the journal from git").with("path", changed));
    }
    let head = repository.head()?.ok_or_else(|| Refusal::internal("a merge has no commit"))?;
    if let Some((_, id)) =
        disk::read_cache::<(String, SceneId)>(&project.own(CACHE)).filter(|(known, _)| known.parse().ok() == Some(head))
    {
        return Ok(id);
    }
    let lacking = || {
        Refusal::new(
            Code::Git,
            format!("the merge left {path} out"),
            "restore it from one of the branches, and commit it",
        )
    };
    let id = Saved::new(repository.file_at(head, path)?.ok_or_else(lacking)?.bytes, path)?.id();
    let id =
        state.scene_before_merge().into_iter().chain([*theirs]).find(|side| side.sha256 == id.sha256).unwrap_or(id);
    disk::write_cache(&project.own(CACHE), &(head.to_string(), id));
    Ok(id)
}

/// The scene files that the other branch has worked on.
pub fn awaiting(state: &State) -> Vec<model::ProjectPath> {
    state.files().filter(|file| file.awaits_merge()).filter_map(|file| file.scene_path.clone()).collect()
}

/// The event that joins the branches for the file in view. It lists what the merge changed for this branch.
pub fn joining(project: &Project, state: &State, absent: Vec<model::Hash>) -> Result<Event> {
    let (scene, path) = (merged_scene(project, state)?, state.accepted()?.0);
    let own = state.scene_before_merge().unwrap_or(scene);
    let read = |id: SceneId| Saved::new(Repository::open(project).ok()?.scene(path, id.sha256).ok()?.bytes, path).ok();
    // A rebase rewrites the commits that held this branch's scene, which may then be gone.
    let sides = (own.sha256 != scene.sha256).then(|| threads::both(|| read(own), || read(scene)));
    let sides =
        sides.and_then(|(before, after)| before.zip(after)).filter(|(a, b)| a.content.version() == b.content.version());
    let changes = sides.map(|(before, after)| blend::diff(&before.content, &after.content)).unwrap_or_default();
    Ok(Event::Merged { scene, changes, absent })
}
