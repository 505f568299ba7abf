//! `links`: which scene file uses what from which.

use std::collections::BTreeMap;

use model::{
    BlockName, ProjectPath, Result, State,
    wording::{count, list},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::Project;

use crate::{
    Call, Reply,
    project::{
        links::{Graph, Needs},
        state_of,
    },
    registry::Verb,
    reply,
    text::{Text, indented},
};

#[derive(Clone, Debug, Serialize)]
pub struct LinkMap {
    pub file_count: usize,
    pub files: BTreeMap<ProjectPath, Needs>,
    pub broken: Vec<String>,
    /// Files that link from each other, at any remove.
    pub circular: Vec<ProjectPath>,
}

impl LinkMap {
    /// Lists at most so many files: the one in view, and those that link from it. What is broken is always whole.
    pub fn read(project: &Project, state: &State, most: Option<usize>) -> Self {
        let mut graph = Graph::read(project, state, BTreeMap::new());
        let (broken, file_count) = (graph.broken(), state.scene_paths().count());
        let is_own = |path: &ProjectPath| state.scene_path.as_ref() == Some(path);
        let is_user =
            |needs: &Needs| state.scene_path.as_ref().is_some_and(|own| needs.libraries.contains_key(own.as_str()));
        let related = graph
            .needs()
            .filter(|(path, needs)| !is_own(path) && (most.is_none_or(|most| file_count <= most) || is_user(needs)));
        let shown = graph.needs().filter(|(path, _)| is_own(path)).chain(related).take(most.unwrap_or(usize::MAX));
        let files = shown.map(|(path, needs)| (path.clone(), needs.clone())).collect();
        Self { file_count, files, broken, circular: graph.circular() }
    }
}

/// Show which scene file uses what from which, and the links that are broken
#[derive(Deserialize, JsonSchema)]
pub struct ShowLinks {}

impl Verb for ShowLinks {
    type Data = LinkMap;

    fn run(self, call: &Call) -> Result<Reply<LinkMap>> {
        let project = call.project()?;
        let map = LinkMap::read(&project, &state_of(&project)?, None);
        let next = if map.broken.is_empty() {
            ""
        } else {
            "restore what is missing, or point a link elsewhere with the relink operation"
        };
        reply(map, next)
    }
}

impl Text for LinkMap {
    fn lines(&self) -> Vec<String> {
        let file = |(path, needs): (&ProjectPath, &Needs)| {
            let library = |(library, blocks): (_, &std::collections::BTreeSet<_>)| {
                format!("from {library}: {}", list(blocks.iter().map(BlockName::spoken)))
            };
            let files = (!needs.files.is_empty()).then(|| format!("files: {}", list(&needs.files)));
            [path.to_string()]
                .into_iter()
                .chain(indented(needs.libraries.iter().map(library).chain(files)))
                .collect::<Vec<_>>()
        };
        let more =
            (self.files.len() < self.file_count).then(|| format!("and {} more", self.file_count - self.files.len()));
        let circular =
            (!self.circular.is_empty()).then(|| format!("circular: {} link from each other", list(&self.circular)));
        let broken = self.broken.iter().map(|fault| format!("broken: {fault}"));
        let files = indented(self.files.iter().flat_map(file).chain(more));
        [format!("{}:", count(self.file_count, "scene file"))]
            .into_iter()
            .chain(files)
            .chain(broken)
            .chain(circular)
            .collect()
    }

    fn for_agent(&self) -> Option<serde_json::Value> {
        Some(serde_json::json!({"links": self.lines()}))
    }
}
