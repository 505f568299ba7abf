//! What a verb looks at: the project's scene, or any file.

use std::path::Path;

use link::{
    Request, Source,
    message::{Inspection, Scripts},
};
use model::{Code, Expectation, Flaw, Result, State};
use store::{Project, disk::At};

use crate::{
    Call,
    blender::{
        Blender,
        trusted::{self, Trusted},
    },
    project::{scene, state_of, trust},
};

/// A saved file to look at, and its project if it is that project's scene.
pub struct Subject {
    pub source: Source,
    pub project: Option<(Project, State)>,
    /// The answer decides something, so it must come from a Blender that has run no agent's code.
    pub is_evidence: bool,
}

impl Subject {
    pub fn of(call: &Call, file: Option<&Path>) -> Result<Self> {
        let project = call.project().and_then(|project| Ok((state_of(&project)?, project)));
        let own = || {
            project.as_ref().map_err(Clone::clone).and_then(|(state, project)| Ok(project.path(state.accepted()?.0)))
        };
        let path = file.map_or_else(own, |file| dunce::canonicalize(call.folder.join(file)).at(file))?;
        let project = project.ok().and_then(|(mut state, project)| {
            let file = Some(model::ProjectPath::fixed(project.relative(&path))).filter(|file| state.has_file(file))?;
            state.turn_to(Some(&file));
            Some((project.on(&state, &file), state))
        });
        project.iter().try_for_each(|(project, state)| crate::pipeline::hand_edits::refresh(call, project, state))?;
        Ok(Self { source: Source::at(path)?, project, is_evidence: false })
    }

    pub fn reader<'a>(&self, call: &'a Call) -> Result<Blender<'a>> {
        Blender::reader(
            call,
            self.project.as_ref().map(|(project, _)| project),
            Some(scene::series_at(&self.source.path)?),
        )
    }

    /// The scene as an entry left it, in a file of its own whose relative paths lead where the scene's do.
    pub fn at_entry(call: &Call, entry: u64) -> Result<Self> {
        let (project, earlier) = (call.project()?, super::diff::side(call, Some(&entry.to_string()))?);
        let (from, to) =
            (project.path(state_of(&project)?.accepted()?.0), project.own("earlier").join(format!("{entry}.blend")));
        let moved = blend::Relinking { from: &from, to: &to, moved: &|_| None, renamed: &|_, _| None }
            .apply(&earlier.content)?;
        store::disk::remove_abandoned(&project.own("earlier"), "", std::time::Duration::from_secs(60));
        store::disk::write(&to, &*moved.as_ref().unwrap_or(&earlier.content).storage().stored)?;
        Ok(Self { source: Source::at(to)?, project: None, is_evidence: false })
    }

    /// Asks the Blender that most likely has the file already. A batch may land while it waits for its turn.
    pub fn ask<T: serde::de::DeserializeOwned>(&self, call: &Call, request: impl Fn(Source) -> Request) -> Result<T> {
        let blender = match &self.project {
            Some((project, _)) => Blender::worker(call, project, Some(scene::series_at(&self.source.path)?), false)?,
            None => self.reader(call)?,
        };
        let is_tainted = self.is_evidence && blender.as_worker().is_some_and(|worker| worker.has_run_code);
        let blender = if is_tainted { self.reader(call)? } else { blender };
        self.ask_of(&blender, request).map(|(answer, _)| answer)
    }

    /// Gives the version that was read too. An artist may save the file while Blender opens it.
    pub fn ask_of<T: serde::de::DeserializeOwned>(
        &self,
        blender: &Blender,
        request: impl Fn(Source) -> Request,
    ) -> Result<(T, Source)> {
        let attempt = || {
            Source::at(self.source.path.clone()).and_then(|source| Ok((blender.ask(&request(source.clone()))?, source)))
        };
        let again = |refusal: model::Refusal| match refusal.code {
            Code::Busy | Code::InvalidFile => attempt(),
            _ if !self.source.path.exists() => attempt(),
            _ => Err(refusal),
        };
        self.explain(attempt().or_else(again).or_else(again))
    }

    /// Blender's words for a damaged file say less than ours.
    pub fn explain<T>(&self, answer: Result<T>) -> Result<T> {
        answer.map_err(|refusal| match refusal.code {
            Code::InvalidFile | Code::BlenderCrashed => scene::Saved::read(&self.source.path).err().unwrap_or(refusal),
            _ => refusal,
        })
    }

    /// Where the user trusts the file's drivers, the answer is that of a Blender in which they run.
    pub fn inspect(&self, call: &Call, scene: Option<String>, expect: Vec<Expectation>) -> Result<Inspection> {
        let waivers = self.project.as_ref().map(|(_, state)| state.waivers()).unwrap_or_default();
        let (scenes, criteria) = (Vec::from_iter(scene), (expect, waivers));
        let request = |source| Request::Check { source, scenes: scenes.clone(), criteria: criteria.clone() };
        let found: Inspection = self.ask(call, request)?;
        if found.problems.iter().all(|problem| problem.code != Flaw::BlockedDriver) {
            return Ok(found);
        }
        let (scripts, source): (Scripts, _) = self.ask_of(&self.reader(call)?, |source| Request::Scripts { source })?;
        let project = self.project.as_ref().map(|(project, _)| project);
        match trust::is_confirmed(trusted::key(scripts.hash)) {
            true => Trusted { project, blend: &self.source.path, writes: Vec::new() }.ask(
                call,
                scripts.hash,
                &request(source),
            ),
            false => Ok(found),
        }
    }
}
