//! The socket, as Python sees it.

use std::{path::PathBuf, time::Duration};

use link::{Address, Greeting, message::Answer};
use model::{BlockName, Refusal, gate::warning::EarlyWarning};
use pyo3::prelude::*;
use serde_json::value::RawValue;

use crate::{parse, refused, text};

#[pyclass(module = "blendgate._core")]
pub struct Server(Option<link::Server>, EarlyWarning);

#[pyclass(module = "blendgate._core")]
pub struct Conversation(Option<link::Conversation>);

fn blocks(names: &[String]) -> impl Iterator<Item = BlockName> {
    names.iter().filter_map(|name| name.parse().ok())
}

impl Server {
    fn announce(&self, change: impl FnOnce(&mut Greeting)) {
        self.0.as_ref().inspect(|server| server.announce(change));
    }
}

#[pymethods]
impl Server {
    /// None if another Blender is at this kind already.
    #[staticmethod]
    #[pyo3(signature = (project, kind, version, program, file=None))]
    fn start(
        project: PathBuf,
        kind: &str,
        version: String,
        program: String,
        file: Option<String>,
    ) -> PyResult<Option<Self>> {
        let file = file.map(model::ProjectPath::fixed);
        let (kind, greeting) = (parse(&format!("{kind:?}"))?, Greeting { version, program, ..Greeting::default() });
        let started =
            Address::of(&project, file.as_ref(), kind).and_then(|address| link::Server::start(address, greeting));
        Ok(started
            .map_err(|error| refused(Refusal::io("the local socket", &error)))?
            .map(|server| Self(Some(server), EarlyWarning::default())))
    }

    fn next(&self, py: Python, seconds: f64) -> Option<Conversation> {
        py.detach(|| self.0.as_ref()?.next(Duration::from_secs_f64(seconds))).map(|caller| Conversation(Some(caller)))
    }

    fn set_busy(&self, activity: Option<String>) {
        self.announce(|greeting| greeting.busy = activity);
    }

    fn set_paused(&self, paused: bool) {
        self.announce(|greeting| greeting.paused = paused);
    }

    fn set_stirred(&self, is_stirred: bool) {
        self.announce(|greeting| greeting.is_stirred = is_stirred);
    }

    /// Takes the edited data-blocks as `kind:name`.
    fn set_flagged(&self, edited: Vec<String>) {
        self.announce(|greeting| greeting.flagged = blocks(&edited).collect());
    }

    fn watch(&mut self, scope: &str) -> PyResult<()> {
        parse(scope).map(|scope| self.1.watch(&scope))
    }

    /// Takes the updated data-blocks as `kind:name`. Says whether one that is watched is newly among them.
    fn note(&mut self, updated: Vec<String>) -> bool {
        self.1.note(blocks(&updated))
    }

    fn touched(&self) -> Vec<String> {
        self.1.touched().map(|block| block.name.clone()).collect()
    }

    fn close(&mut self, py: Python) {
        py.detach(|| self.0 = None);
    }
}

impl Conversation {
    fn answer(&self, py: Python, answer: Answer) {
        py.detach(|| self.0.iter().for_each(|caller| caller.answer(&answer)));
    }
}

#[pymethods]
impl Conversation {
    fn next(&self, py: Python, seconds: f64) -> PyResult<Option<String>> {
        py.detach(|| self.0.as_ref()?.next(Duration::from_secs_f64(seconds))).as_ref().map(text).transpose()
    }

    fn is_abandoned(&self) -> bool {
        self.0.as_ref().is_none_or(link::Conversation::is_abandoned)
    }

    fn done(&self, py: Python, answer: String) -> PyResult<()> {
        self.answer(
            py,
            Answer::Done(RawValue::from_string(answer).map_err(|error| refused(Refusal::internal(error)))?),
        );
        Ok(())
    }

    fn fail(&self, py: Python, refusal: &str) -> PyResult<()> {
        self.answer(py, Answer::Failed(parse(refusal)?));
        Ok(())
    }

    fn progress(&self, py: Python, record: &str) -> PyResult<()> {
        self.answer(py, Answer::Progress(parse(record)?));
        Ok(())
    }

    fn close(&mut self) {
        self.0 = None;
    }
}
