//! `check`: what is wrong with a scene.

use std::path::{Path, PathBuf};

use link::message::Inspection;
use model::{
    Advice, Code, Expectation, Problem, Refusal, Result, Severity, advice, expectation, step, wording, wording::count,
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
    reply(Checked { problems, expectations: outcomes }, next)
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
}

impl Verb for Check {
    type Data = Checked;

    fn run(self, call: &Call) -> Result<Reply<Checked>> {
        let expect = self.expect.map(expectation::read).transpose()?.unwrap_or_default();
        check(call, self.file.as_deref(), self.scene, expect, self.fail_on)
    }
}

impl Text for Checked {
    fn lines(&self) -> Vec<String> {
        let found = if self.problems.is_empty() { vec!["no problems".into()] } else { text::problems(&self.problems) };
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
