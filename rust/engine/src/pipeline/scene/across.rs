//! The pipeline's steps that reach across scene files: adding, moving and removing them, and keeping their links whole.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use blend::Relinking;
use link::BlenderKind;
use model::{
    Code, Event, Hash, ProjectPath, Refusal, Result, SceneId, gate, policy::CONFIG_FILE, project::path::membership_mark,
};
use store::{atomic_commit::Placing, disk, git::Blob};

use super::scene_file;
use crate::{
    blender,
    pipeline::{
        checks::links::{self, Reach},
        files, hand_edits,
        transaction::Transaction,
    },
    project::{
        links::{Graph, Needs},
        paths,
        scene::{OnDisk, Saved},
    },
};

pub enum Rearrangement {
    /// The .blend that lies at this path joins the project.
    Add(ProjectPath),
    /// A new scene file, from one whose relative paths start where that lies.
    Make {
        path: ProjectPath,
        from: PathBuf,
        is_empty: bool,
    },
    Move {
        from: ProjectPath,
        to: ProjectPath,
    },
    Remove(ProjectPath),
    /// Calls are to work on this one by default.
    MakeFirst(ProjectPath),
    /// Other files have new places. The old paths are from the project's folder.
    Follow(BTreeMap<String, ProjectPath>),
}

/// Takes the locks of further scene files, and commits their edits by hand. Call before anything is recorded.
pub fn settle(transaction: &mut Transaction, files: &[ProjectPath]) -> Result<()> {
    let settled = |transaction: &mut Transaction| {
        hand_edits::demand_unpaused(transaction).and_then(|()| hand_edits::settled_scene(transaction))
    };
    files.iter().try_for_each(|file| transaction.in_file(file, settled).map(drop))
}

/// The same for the files that store a path to one of these.
pub fn settle_referring(transaction: &mut Transaction, is_meant: impl Fn(&str) -> bool) -> Result<()> {
    let referring = Graph::read(&transaction.project, &transaction.state, BTreeMap::new()).referring_to(is_meant);
    settle(transaction, &referring)
}

fn pending_needs(transaction: &Transaction) -> BTreeMap<ProjectPath, Needs> {
    transaction.reaches().iter().map(|(path, reach)| (path.clone(), reach.needs.clone())).collect()
}

/// Stages the file in view with its paths rewritten, for the place `to`. None if nothing about it changes.
fn rewrite(
    transaction: &mut Transaction,
    to: &ProjectPath,
    moved: &dyn Fn(&Path) -> Option<PathBuf>,
    renamed: &dyn Fn(&Path, &model::BlockName) -> Option<String>,
) -> Result<Option<(SceneId, Vec<model::Difference>)>> {
    let (project, on_disk) =
        (transaction.project.clone(), OnDisk::of(&transaction.project, &transaction.journal.state)?);
    let staged = transaction.placed(&on_disk.path).map(Path::to_owned);
    if on_disk.id.sha256 != on_disk.accepted.sha256 {
        return Err(Refusal::new(
            Code::OutsideChange,
            format!("{} has edits that are not committed", on_disk.path),
            hand_edits::adopt_or_discard(),
        ));
    }
    let before = staged.map_or_else(|| on_disk.read(), |staged| Saved::read(&staged))?;
    let relinked =
        Relinking { from: &on_disk.source.path, to: &project.path(to), moved, renamed }.apply(&before.content)?;
    if relinked.is_none() && *to == on_disk.path {
        return Ok(None);
    }
    let changes = relinked.as_ref().map(|after| blend::diff(&before.content, after)).unwrap_or_default();
    let after = relinked.as_ref().unwrap_or(&before.content);
    let scene =
        scene_file::put_content(transaction, to, after, Some(&before), Some(&on_disk).filter(|old| old.path == *to))?;
    transaction.note_reach(to, Some(Reach::needing(Needs::of(&project, &project.path(to), after.links()))));
    Ok(Some((scene, changes)))
}

fn relink(
    transaction: &mut Transaction,
    file: &ProjectPath,
    moved: &dyn Fn(&Path) -> Option<PathBuf>,
    renamed: &dyn Fn(&Path, &model::BlockName) -> Option<String>,
) -> Result<()> {
    transaction.in_file(file, |transaction| match rewrite(transaction, file, moved, renamed)? {
        Some((scene, changes)) => transaction.record(Event::Relinked { scene, changes }).map(drop),
        None => Ok(()),
    })
}

fn follow(transaction: &mut Transaction, moves: &BTreeMap<String, ProjectPath>) -> Result<()> {
    let project = transaction.project.clone();
    let referring = Graph::read(&project, &transaction.state, pending_needs(transaction))
        .referring_to(|path| moves.contains_key(path));
    let moved = |path: &Path| moves.get(&project.relative(&paths::resolved(path))).map(|to| project.path(to));
    referring.iter().try_for_each(|file| relink(transaction, file, &moved, &|_, _| None))?;
    // A set of tiles or a sequence is stored as one path, which cannot follow one of its files.
    let left = transaction.reaches().iter().find(|(_, reach)| reach.needs.paths().any(|path| moves.contains_key(path)));
    match left.map(|(file, _)| file).or(referring.iter().find(|file| !transaction.reaches().contains_key(*file))) {
        Some(file) => Err(Refusal::invalid(
            format!("{file} uses that as one of a numbered set"),
            "copy the whole set, and use the relink operation",
        )),
        None => Ok(()),
    }
}

fn mark(transaction: &mut Transaction, file: &ProjectPath) -> Result<()> {
    transaction.extend_file(&membership_mark(file), "")
}

fn make_first(transaction: &mut Transaction, file: &ProjectPath) -> Result<()> {
    crate::review::demand_frozen(transaction)?;
    let (config, mut registration) = (ProjectPath::fixed(CONFIG_FILE), transaction.state.registered()?.clone());
    let text = model::input::text(&disk::read(&transaction.project.path(&config))?, CONFIG_FILE)?;
    let mut document: toml_edit::DocumentMut = text.parse().map_err(Refusal::internal)?;
    (document["scene"], registration.config.scene) = (toml_edit::value(file.as_str()), file.clone());
    registration.documents.insert(config.clone(), Hash::of(document.to_string()));
    transaction.write_record(&config, document.to_string())?;
    mark_former_first(transaction, file)?;
    transaction.record(Event::Registered { registration: registration.into() }).map(drop)
}

/// The first file is known by `blendgate.toml`, and needs a mark once another takes its place there.
pub fn mark_former_first(transaction: &mut Transaction, next: &ProjectPath) -> Result<()> {
    let former = transaction.state.first.clone().filter(|first| first != next && transaction.state.has_file(next));
    former.map_or(Ok(()), |former| mark(transaction, &former))
}

/// Removes the file in view from the disk. Git holds it, as it has been settled.
fn take_away(transaction: &mut Transaction, file: &ProjectPath) -> Result<()> {
    let project = transaction.project.clone();
    if blender::greet(&project, BlenderKind::Window).is_some() {
        return Err(Refusal::new(Code::Busy, format!("{file} is open in Blender"), "ask the artist to close it first"));
    }
    [BlenderKind::Background, BlenderKind::Reader]
        .into_iter()
        .try_for_each(|kind| blender::dismiss(&project, kind).map(drop))?;
    for path in [file.clone(), membership_mark(file)].iter().filter(|path| project.path(path).exists()) {
        transaction.place_unlisted(path, Placing::new(&project, path, None, Blob::Removed), false);
    }
    Ok(())
}

fn demand_vacant(transaction: &Transaction, path: &ProjectPath) -> Result<()> {
    let is_taken =
        transaction.state.scene_paths().any(|known| known.as_str().to_lowercase() == path.as_str().to_lowercase());
    if is_taken || transaction.project.path(path).exists() {
        return Err(Refusal::invalid(
            format!("{path} exists already"),
            "choose another path, or delete that file first",
        ));
    }
    demand_addable(transaction, path)
}

fn demand_addable(transaction: &Transaction, path: &ProjectPath) -> Result<()> {
    if !path.is_blend() {
        return Err(Refusal::invalid(format!("{path} cannot be a scene file"), "give a path that ends in .blend"));
    }
    let Transaction { call, project, state, .. } = transaction;
    files::demand_allowed(call, project, state, std::slice::from_ref(path))
        .and_then(|()| paths::demand_no_asset(project, path))
}

fn remove(transaction: &mut Transaction, file: &ProjectPath) -> Result<()> {
    if !transaction.state.protected.is_empty() {
        return Err(gate::protection::refusal(&transaction.state.protected, vec![format!("{file} would be deleted")]));
    }
    if let Some(requirement) = transaction.state.requirements().find(|requirement| !requirement.files.is_empty()) {
        let message = format!("{} is a requirement of {file}", requirement.id);
        return Err(Refusal::new(Code::Forbidden, message, "have the user change the requirements first"));
    }
    take_away(transaction, file).and_then(|()| transaction.record(Event::Removed).map(drop))
}

fn shift(transaction: &mut Transaction, from: &ProjectPath, to: &ProjectPath) -> Result<()> {
    let is_first = transaction.state.first.as_ref() == Some(from);
    let (scene, changes) =
        rewrite(transaction, to, &|_| None, &|_, _| None)?.ok_or_else(|| Refusal::internal("nothing moved"))?;
    take_away(transaction, from)?;
    transaction.record_for(to, Event::Moved { from: from.clone(), scene, changes })?;
    if is_first { make_first(transaction, to) } else { mark(transaction, to) }
}

pub fn rearrange(transaction: &mut Transaction, change: Rearrangement) -> Result<()> {
    let project = transaction.project.clone();
    let is_declared =
        |transaction: &Transaction, path| files::demand_declared(&transaction.state, std::slice::from_ref(path));
    let (path, scene, empty) = match change {
        Rearrangement::Add(path) => {
            demand_addable(transaction, &path)?;
            let (found, saved) =
                (link::version_of(&project.path(&path)).ok(), Saved::new(disk::read(&project.path(&path))?, &path)?);
            (path.clone(), scene_file::put_first(transaction, &path, &saved, None, found)?, false)
        }
        Rearrangement::Make { path, from, is_empty } => {
            demand_vacant(transaction, &path)?;
            let model = blender::job::read_own(&from).and_then(|bytes| Saved::new(bytes, &path))?;
            let rebased = Relinking { from: &from, to: &project.path(&path), moved: &|_| None, renamed: &|_, _| None }
                .apply(&model.content)?;
            let content = rebased.as_ref().unwrap_or(&model.content);
            transaction
                .note_reach(&path, Some(Reach::needing(Needs::of(&project, &project.path(&path), content.links()))));
            (path.clone(), scene_file::put_content(transaction, &path, content, Some(&model), None)?, is_empty)
        }
        Rearrangement::Move { from, to } => {
            demand_vacant(transaction, &to).and_then(|()| is_declared(transaction, &from))?;
            transaction.in_file(&from, |transaction| shift(transaction, &from, &to))?;
            return follow(transaction, &BTreeMap::from([(from.to_string(), to)]));
        }
        Rearrangement::Remove(file) => {
            return is_declared(transaction, &file)
                .and_then(|()| transaction.in_file(&file, |transaction| remove(transaction, &file)));
        }
        Rearrangement::MakeFirst(file) => return make_first(transaction, &file),
        Rearrangement::Follow(moves) => return follow(transaction, &moves),
    };
    mark(transaction, &path).and_then(|()| transaction.record(Event::Created { path, scene, empty }).map(drop))
}

/// Refuses what would break another file's links, or has those follow. Gives the files that the commit affects.
/// `scopes` has the scope of each edited file.
pub(in crate::pipeline) fn keep_links(
    transaction: &mut Transaction,
    scopes: &BTreeMap<ProjectPath, model::Scope>,
) -> Result<BTreeSet<ProjectPath>> {
    let removed: Vec<_> = transaction.removed().filter(|path| path.is_blend()).cloned().collect();
    if transaction.reaches().is_empty() && removed.is_empty() {
        return Ok(BTreeSet::new());
    }
    let project = transaction.project.clone();
    let graph = Graph::read(&project, &transaction.state, pending_needs(transaction));
    removed.iter().try_for_each(|library| links::demand_unlinked(&graph, library))?;
    let mut affected = BTreeSet::new();
    for (library, reach) in transaction.reaches().clone() {
        affected.extend(reach.affected(&graph, &library));
        let renamed =
            |path: &Path, block: &_| reach.new_name(block).filter(|_| paths::resolved(path) == project.path(&library));
        for follower in reach.followers(&graph, &library, &scopes.get(&library).cloned().unwrap_or_default())? {
            relink(transaction, &follower, &|_| None, &renamed)?;
        }
    }
    Ok(affected)
}

/// The other files that a refused edit would have changed the look of.
pub(in crate::pipeline) fn also_affected(transaction: &Transaction, reach: &Reach) -> BTreeSet<ProjectPath> {
    let graph = Graph::read(&transaction.project, &transaction.state, BTreeMap::new());
    transaction.state.scene_path.iter().flat_map(|library| reach.affected(&graph, library)).collect()
}

/// Refuses a rename or a removal that would break a link, while the edit can still be held.
pub(in crate::pipeline) fn demand_whole(transaction: &Transaction, reach: &Reach) -> Result<()> {
    let (Some(library), Some(change)) = (&transaction.state.scene_path, &transaction.state.change) else {
        return Ok(());
    };
    let graph = || Graph::read(&transaction.project, &transaction.state, BTreeMap::new());
    if reach.loses_names() { reach.followers(&graph(), library, &change.declaration.scope).map(drop) } else { Ok(()) }
}
