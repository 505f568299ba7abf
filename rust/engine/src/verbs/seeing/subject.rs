//! What a verb looks at: the project's scene, or any file.

use std::path::Path;

use link::{Request, Source, message::Inspection};
use model::{Code, Expectation, Result, State};
use store::{Project, disk::At};

use crate::{
    Call,
    blender::Blender,
    project::{scene, state_of},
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
        Ok(Self { source: Source::at(path)?, project, is_evidence: false })
    }

    pub fn reader<'a>(&self, call: &'a Call) -> Result<Blender<'a>> {
        Blender::reader(
            call,
            self.project.as_ref().map(|(project, _)| project),
            Some(scene::series_at(&self.source.path)?),
        )
    }

    /// Asks the Blender that most likely has the file already. A batch may land while it waits for its turn.
    pub fn ask<T: serde::de::DeserializeOwned>(
        &self,
        call: &Call,
        request: impl FnOnce(Source) -> Request,
    ) -> Result<T> {
        let blender = match &self.project {
            Some((project, _)) => Blender::writer(call, project, Some(scene::series_at(&self.source.path)?))?,
            None => self.reader(call)?,
        };
        let is_tainted = self.is_evidence && blender.as_worker().is_some_and(|worker| worker.has_run_code);
        let blender = if is_tainted { self.reader(call)? } else { blender };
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
        let waivers = self.project.as_ref().map(|(_, state)| state.waivers()).unwrap_or_default();
        self.ask(call, |source| Request::Check {
            source,
            scenes: scene.into_iter().collect(),
            criteria: (expect, waivers),
        })
    }
}
