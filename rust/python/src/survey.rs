//! The checks, as Python sees them: it hands over geometry, and gets problems and outcomes.

use geometry::{Body, Layout, Placement};
use link::message::Inspection;
use model::{
    Expectation, Problem,
    expectation::{Observed, Outcome},
    facts::SceneFacts,
    input,
    problem::Waiver,
    wording,
};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use crate::{
    buffers::{self, Buffers},
    parse, refused, text,
};

type Row = (f32, f32, f32, f32);

#[pyclass(module = "blendgate._core")]
#[derive(Default)]
pub struct Surveyor {
    inner: geometry::Surveyor,
    scenes: Vec<(Layout, Vec<Problem>)>,
    /// The problems as they were when an edit began.
    marked: Vec<Problem>,
}

impl Surveyor {
    fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.scenes.iter().flat_map(|(_, problems)| problems)
    }

    fn outcome(&self, expectation: &Expectation, facts: &[SceneFacts], current: &str, waivers: &[Waiver]) -> Outcome {
        let name = expectation.scene.as_deref().unwrap_or(current);
        let surveyed = self.scenes.iter().find(|(layout, _)| layout.setting.name == name);
        match surveyed.zip(facts.iter().find(|facts| facts.name == name)) {
            Some(((space, problems), facts)) => {
                let mut problems = problems.clone();
                model::problem::waive(&mut problems, waivers);
                expectation.assertion.evaluate(&Observed { facts, problems: &problems, space })
            }
            None => {
                let known = self.scenes.iter().map(|(layout, _)| layout.setting.name.as_str());
                let found = format!("no scene {name:?}{}", wording::suggestion(name, known));
                Outcome { passed: false, wanted: expectation.assertion.wanted(), found }
            }
        }
    }
}

#[pymethods]
impl Surveyor {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn learn(&mut self, py: Python, meshes: Vec<Buffers>) -> Vec<u64> {
        buffers::borrowing(py, &meshes, |meshes| self.inner.learn(meshes))
    }

    fn lay_out(
        &mut self,
        py: Python,
        setting: &str,
        bodies: Vec<(String, Option<String>, u32)>,
        placements: Vec<(usize, u64, Row, Row, Row)>,
    ) -> PyResult<()> {
        let setting = parse(setting)?;
        py.detach(|| {
            let bodies = bodies.into_iter().map(|(name, parent, traits)| Body { name, parent, traits }).collect();
            let placement = |(body, shape, x, y, z): (_, _, Row, Row, Row)| Placement {
                body,
                shape,
                rows: [x, y, z].map(Into::into),
            };
            let layout =
                self.inner.lay_out(setting, bodies, &placements.into_iter().map(placement).collect::<Vec<_>>());
            let problems = layout.problems();
            self.scenes.retain(|(known, _)| known.setting.name != layout.setting.name);
            self.scenes.push((layout, problems));
        });
        Ok(())
    }

    fn keep_only(&mut self, scenes: Vec<String>, shapes: Vec<u64>) {
        self.scenes.retain(|(layout, _)| scenes.contains(&layout.setting.name));
        self.inner.keep_only(&shapes.into_iter().collect());
    }

    fn mark(&mut self) {
        self.marked = self.problems().cloned().collect();
    }

    /// An `Inspection`: of the named scenes or, with none named, of what has changed since `mark`.
    fn inspect(
        &self,
        py: Python,
        scenes: Option<Vec<String>>,
        criteria: &str,
        facts: &str,
        current: &str,
    ) -> PyResult<String> {
        let (expect, waivers): (serde_json::Value, Vec<Waiver>) = parse(criteria)?;
        let expect: Vec<Expectation> = match expect.as_array() {
            Some(list) if list.is_empty() => Vec::new(),
            _ => input::read(expect, "the list of expectations").map_err(refused)?,
        };
        let facts: Vec<SceneFacts> = parse(facts)?;
        py.detach(|| {
            let outcomes =
                expect.iter().map(|expectation| self.outcome(expectation, &facts, current, &waivers)).collect();
            let (mut before, mut problems): (Vec<_>, Vec<_>) = match &scenes {
                Some(scenes) => {
                    (Vec::new(), self.problems().filter(|problem| scenes.contains(&problem.scene)).cloned().collect())
                }
                None => (lacking(&self.marked, self.problems()), lacking(self.problems(), &self.marked)),
            };
            [&mut before, &mut problems].into_iter().for_each(|problems| model::problem::waive(problems, &waivers));
            text(&Inspection { before, problems, outcomes })
        })
    }
}

/// The problems that `other` does not have, at that severity, in any scene.
fn lacking<'a>(
    problems: impl IntoIterator<Item = &'a Problem>,
    other: impl IntoIterator<Item = &'a Problem>,
) -> Vec<Problem> {
    let known: FxHashMap<_, _> = other.into_iter().map(|problem| (problem.identity(), problem.severity)).collect();
    problems.into_iter().filter(|problem| known.get(&problem.identity()) != Some(&problem.severity)).cloned().collect()
}

/// The bits of a body's traits, which the add-on sets and the checks read.
#[pyclass(module = "blendgate._core")]
pub struct Traits;

#[pymethods]
impl Traits {
    #[classattr]
    const HAS_MATERIAL: u32 = Body::HAS_MATERIAL;
    #[classattr]
    const EMPTY_SLOT: u32 = Body::EMPTY_SLOT;
    #[classattr]
    const LACKS_UV: u32 = Body::LACKS_UV;
    #[classattr]
    const MOVES: u32 = Body::MOVES;
    #[classattr]
    const GLOWS: u32 = Body::GLOWS;
    #[classattr]
    const INTANGIBLE: u32 = Body::INTANGIBLE;
    #[classattr]
    const GENERATED: u32 = Body::GENERATED;
}
