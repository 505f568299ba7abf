//! `check`: what is wrong with a scene.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use link::message::Inspection;
use model::{
    Advice, Code, Expectation, Flaw, Problem, Refusal, Result, Severity, advice, expectation, step, wording,
    wording::count,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Call, Reply, registry::Verb, reply, text, text::Text, verbs::seeing::subject::Subject};

#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    pub problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expectations: Vec<expectation::Outcome>,
    /// What mends each kind of problem that was found.
    pub remedies: BTreeMap<Flaw, &'static str>,
    /// How many problems there are, on all pages.
    pub matched: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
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
        advice![
            "fix these; ",
            step("look").option("mark", true),
            " shows them. The user can accept one with ",
            step("waive")
        ]
    } else {
        Advice::default()
    };
    let remedies = problems.iter().map(|problem| (problem.code, problem.code.remedy())).collect();
    reply(Checked { matched: problems.len(), problems, expectations: outcomes, remedies, next_offset: None }, next)
}

/// Find what floats, intersects, flickers, is out of frame, broken or missing
#[derive(Deserialize, JsonSchema)]
pub struct Check {
    /// Any .blend; by default the project's scene
    #[schemars(extend("terminal" = "operand path only"))]
    file: Option<PathBuf>,
    /// By default all scenes
    scene: Option<String>,
    /// Expectations as a JSON file, or -; exits 1 if one fails
    #[schemars(extend("terminal" = "payload objects"))]
    expect: Option<Value>,
    /// Exit 1 on a problem at least this bad
    #[schemars(extend("terminal" = "only"))]
    fail_on: Option<Severity>,
    /// How many problems to pass over
    #[serde(default)]
    offset: usize,
    /// How many problems to list
    limit: Option<usize>,
}

impl Verb for Check {
    type Data = Checked;

    fn run(self, call: &Call) -> Result<Reply<Checked>> {
        let Self { file, scene, expect, fail_on, offset, limit } = self;
        let mut expect = expect.map(expectation::read).transpose()?.unwrap_or_default();
        let registered = Subject::of(call, file.as_deref())?.project.and_then(|(_, state)| state.registration.clone());
        expect.extend(registered.into_iter().flat_map(|registration| registration.config.rules));
        let mut checked = check(call, file.as_deref(), scene.clone(), expect, fail_on)?;
        let end = offset.saturating_add(limit.unwrap_or(usize::MAX));
        checked.data.problems = checked.data.problems.into_iter().take(end).skip(offset).collect();
        if end >= checked.data.matched {
            return Ok(checked);
        }
        let page = step("check").options(json!({"scene": scene, "offset": end, "limit": limit}));
        let page = file.into_iter().fold(page, |page, file| page.operand("file", file));
        reply(Checked { next_offset: Some(end), ..checked.data }, advice!["more problems follow: ", page])
    }
}

impl Text for Checked {
    fn lines(&self) -> Vec<String> {
        let mut found = if self.matched == 0 { vec!["no problems".into()] } else { text::problems(&self.problems) };
        let is_serious =
            |code: &Flaw| self.problems.iter().any(|each| each.code == *code && each.counts(Severity::Warning));
        let remedies = self.remedies.iter().filter(|(code, _)| is_serious(code));
        found.extend(remedies.map(|(code, remedy)| format!("{} is mended by {remedy}", wording::tag(code))));
        found
            .into_iter()
            .chain(
                (!self.expectations.is_empty())
                    .then(|| format!("{} met", count(self.expectations.len(), "expectation"))),
            )
            .collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"problems": self.lines()}))
    }
}
