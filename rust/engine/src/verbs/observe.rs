//! `facts` and `check`, on the project's scene or on any file.

use std::path::Path;

use link::{Request, Source, message::Inspection};
use model::{
    Code, Expectation, Problem, Refusal, Result, Severity, State,
    expectation::{self, Outcome},
    facts::{Facts, Query},
    role::Act,
    wording,
};
use serde::Serialize;

use crate::{Call, Reply, blender::Blender, disk::At, project::Project, reply, scene};

/// A saved file to look at, and its project if it is that project's scene.
pub(crate) struct Subject {
    pub source: Source,
    pub project: Option<(Project, State)>,
}

impl Subject {
    pub fn of(call: &Call, file: Option<&Path>) -> Result<Self> {
        call.role.permit(Act::Observe)?;
        let project = Project::find(&call.folder).and_then(|project| Ok((project.state()?, project)));
        let own = project.clone().and_then(|(state, project)| Ok(project.path(state.accepted()?.0)));
        let path = file.map_or_else(|| own.clone(), |file| dunce::canonicalize(call.folder.join(file)).at(file))?;
        let project = project.ok().filter(|_| own.as_ref() == Ok(&path)).map(|(state, project)| (project, state));
        Ok(Self { source: Source::at(path)?, project })
    }

    pub fn reader<'a>(&self, call: &'a Call) -> Result<Blender<'a>> {
        let root = self.project.as_ref().map(|(project, _)| &*project.root);
        Blender::reader(call, root, Some(scene::series_at(&self.source.path)?))
    }

    /// Asks the Blender that most likely has the file already. A batch may land while it waits for its turn.
    fn ask<T: serde::de::DeserializeOwned>(&self, call: &Call, request: impl FnOnce(Source) -> Request) -> Result<T> {
        let blender = match &self.project {
            Some((project, _)) => Blender::writer(call, &project.root, Some(scene::series_at(&self.source.path)?))?,
            None => self.reader(call)?,
        };
        self.explain(blender.ask(&request(Source::at(self.source.path.clone())?)))
    }

    /// Blender's words for a damaged file say less than ours.
    pub fn explain<T>(&self, answer: Result<T>) -> Result<T> {
        answer.map_err(|refusal| match refusal.code {
            Code::InvalidFile | Code::BlenderCrashed => scene::Saved::read(&self.source.path).err().unwrap_or(refusal),
            _ => refusal,
        })
    }

    pub fn inspect(&self, call: &Call, scene: Option<String>, expect: Vec<Expectation>) -> Result<Inspection> {
        let registration = self.project.as_ref().and_then(|(_, state)| state.registration.as_ref());
        let waivers = registration.map(|registration| registration.config.waivers.clone()).unwrap_or_default();
        self.ask(call, |source| Request::Check {
            source,
            scenes: scene.into_iter().collect(),
            terms: (expect, waivers),
        })
    }
}

pub fn facts(call: &Call, file: Option<&Path>, query: Query) -> Result<Reply<Facts>> {
    let query = query.checked()?;
    let facts: Facts = Subject::of(call, file)?.ask(call, |source| Request::Facts { source, query })?;
    let next = facts.next_offset.map(|offset| format!("more objects follow: `blendgate facts --offset {offset}`"));
    reply(facts, next.unwrap_or_default())
}

#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    pub problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expectations: Vec<Outcome>,
}

/// Refuses if an expectation fails, or if a problem is at least as bad as `fail_on`.
pub fn check(
    call: &Call,
    file: Option<&Path>,
    scene: Option<String>,
    expect: Vec<Expectation>,
    fail_on: Option<Severity>,
) -> Result<Reply<Checked>> {
    let Inspection { mut problems, outcomes, .. } = Subject::of(call, file)?.inspect(call, scene, expect)?;
    // Scenes that share an object share its problems.
    let mut seen = std::collections::BTreeSet::new();
    problems.sort_by_key(|problem| std::cmp::Reverse(problem.severity));
    problems.retain(|problem| seen.insert(problem.id()));
    expectation::demand(&outcomes, "change the scene so that these hold")
        .map_err(|refusal| refusal.with("problems", &problems))?;
    let failing: Vec<_> = problems
        .iter()
        .filter(|problem| fail_on.is_some_and(|least| problem.counts(least)))
        .map(|problem| &problem.message)
        .collect();
    if !failing.is_empty() {
        let message = format!("the scene has {}", wording::count(failing.len(), "problem"));
        return Err(Refusal::new(Code::CheckFailed, message, "fix them, or have the user waive them")
            .notes(failing)
            .with("problems", &problems));
    }
    let serious = problems.iter().any(|problem| problem.counts(Severity::Warning));
    let next = if serious {
        "fix these; `blendgate look --mark` shows them. The user can accept one with `blendgate waive`"
    } else {
        ""
    };
    reply(Checked { problems, expectations: outcomes }, next)
}
