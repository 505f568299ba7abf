//! `projects`: the user's own projects, of which a server can go on in one.

use std::path::{Path, PathBuf};

use model::{Refusal, Result, wording};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Call, Reply, project::known, registry::Verb, reply, text::Text};

/// List the projects that the user has set up or opened on this machine
#[derive(Deserialize, JsonSchema)]
pub struct ListProjects {
    /// One of them, for this server to go on in
    #[schemars(extend("terminal" = "never"))]
    name: Option<String>,
}

#[derive(Serialize)]
pub struct Listed {
    projects: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    opened: Option<PathBuf>,
}

impl Verb for ListProjects {
    type Data = Listed;

    fn run(self, _: &Call) -> Result<Reply<Listed>> {
        let projects: Vec<_> = known::projects().map(|project| project.root).collect();
        let find = |name: String| match &projects.iter().filter(|root| root.ends_with(&name)).collect::<Vec<_>>()[..] {
            [only] => Ok((*only).clone()),
            found => Err(Refusal::invalid(
                format!("{} of the user's are named {name:?}", wording::count(found.len(), "project")),
                format!("give the whole path of one of: {}", wording::list(projects.iter().map(|root| root.display()))),
            )),
        };
        reply(Listed { opened: self.name.map(find).transpose()?, projects }, "")
    }
}

impl Text for Listed {
    fn lines(&self) -> Vec<String> {
        match &self.opened {
            Some(root) => vec![format!("now in {}", root.display())],
            None if self.projects.is_empty() => vec!["no project yet".into()],
            None => self.projects.iter().map(|root| root.display().to_string()).collect(),
        }
    }

    fn new_project(&self) -> Option<&Path> {
        self.opened.as_deref()
    }
}
