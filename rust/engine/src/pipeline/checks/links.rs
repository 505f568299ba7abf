//! Holds a change to one scene file to what the project's other files take from it.

use std::collections::{BTreeMap, BTreeSet};

use blend::Content;
use model::{
    BlockName, Code, Effect, ProjectPath, Refusal, Result, Scope, State, advice, gate::Usage, step,
    structure::BlockDiff, wording,
};
use store::Project;

use crate::project::links::{Graph, Needs};

/// What an edit means to the files that link from its file.
#[derive(Clone, Default)]
pub(in crate::pipeline) struct Reach {
    /// What changed, with all that uses or holds it.
    changed: BTreeSet<BlockName>,
    /// The names that are gone, each with its new name if it was renamed.
    lost: BTreeMap<BlockName, Option<String>>,
    /// What the edited file needs in turn.
    pub needs: Needs,
}

impl Reach {
    /// None in a project of one file.
    pub fn of(project: &Project, state: &State, edits: &[BlockDiff], sides: [&Content; 2]) -> Option<Self> {
        let path = state.scene_path.as_ref().filter(|_| state.has_several_files())?;
        let (mut changed, mut open) = (BTreeSet::new(), Vec::new());
        open.extend(edits.iter().flat_map(|edit| [edit.block_before(), edit.block.clone()]));
        while let Some(block) = open.pop() {
            if changed.insert(block.clone()) {
                open.extend(sides.iter().flat_map(|side| [side.users(&block), side.holders(&block)]).flatten());
            }
        }
        // Links go by name, so they would follow another data-block that takes the name over.
        let gone = edits.iter().filter(|edit| edit.effect == Effect::Renamed || !sides[1].has(&edit.block_before()));
        let lost = gone.map(|edit| (edit.block_before(), edit.renamed_from.as_ref().map(|_| edit.block.name.clone())));
        Some(Self { changed, lost: lost.collect(), needs: Needs::of(project, &project.path(path), sides[1].links()) })
    }

    /// For a file whose data-blocks stay as they are.
    pub fn needing(needs: Needs) -> Self {
        Self { needs, ..Self::default() }
    }

    pub fn loses_names(&self) -> bool {
        !self.lost.is_empty()
    }

    /// The files that would look different.
    pub fn affected(&self, graph: &Graph, library: &ProjectPath) -> BTreeSet<ProjectPath> {
        let direct = graph.users_of(library.as_str()).filter(|(_, linked)| !linked.is_disjoint(&self.changed));
        graph.with_users(direct.map(|(user, _)| user.clone()).collect())
    }

    pub fn new_name(&self, block: &BlockName) -> Option<String> {
        self.lost.get(block)?.clone()
    }

    /// The files whose links are to follow a rename. Refuses if a link would break in any other.
    pub fn followers(&self, graph: &Graph, library: &ProjectPath, scope: &Scope) -> Result<Vec<ProjectPath>> {
        let (mut followers, mut broken, mut lines, mut is_removal) = (Vec::new(), BTreeSet::new(), Vec::new(), false);
        for (user, linked) in graph.users_of(library.as_str()) {
            let lost: Vec<_> = linked.iter().filter_map(|block| self.lost.get_key_value(block)).collect();
            if !lost.is_empty() && lost.iter().all(|(_, new)| new.is_some()) && scope.covers_path(user) {
                followers.push(user.clone());
                continue;
            }
            for (block, new) in lost {
                let fate = new.as_ref().map_or("removed".into(), |new| format!("renamed to {new:?}"));
                lines.push(format!("{user} uses {}, which would be {fate}", block.spoken()));
                is_removal |= new.is_none();
                broken.insert(user.clone());
            }
        }
        if broken.is_empty() {
            return Ok(followers);
        }
        let (message, missing) = (
            format!("this would break links in {}", wording::list(&broken)),
            Scope { paths: broken, ..Scope::default() },
        );
        let next = match is_removal {
            true => advice![
                "take it out of those files first or, with ",
                step("apply"),
                " and \"files\", in the same batch"
            ],
            false => {
                format!("add {} to the scope, and their links follow the new name", serde_json::json!(missing)).into()
            }
        };
        Err(Refusal::new(Code::OutOfScope, message, next)
            .notes(lines)
            .with("files", &missing.paths)
            .with("missing", missing))
    }
}

/// Refuses to remove a file that others link from.
pub(in crate::pipeline) fn demand_unlinked(graph: &Graph, library: &ProjectPath) -> Result<()> {
    let users: Vec<_> =
        graph.users_of(library.as_str()).map(|(user, _)| user).filter(|user| *user != library).collect();
    let refusal = || {
        let next = "take what they link out of them first, or point them to another file with the relink operation";
        Refusal::new(Code::OutOfScope, format!("{library} is linked by {}", wording::list(&users)), next)
            .with("files", &users)
    };
    if users.is_empty() { Ok(()) } else { Err(refusal()) }
}
