//! What the engine checks of a step itself: its expectations and its command.

use std::time::Duration;

use model::{Code, Refusal, Result};
use plans::steps::{Definition, Machine, Plan, Stage};
use serde_json::{Map, Value};

use crate::{
    blender::process,
    project::trust,
    verbs::{plans::plan::Planner, seeing::subject::Subject},
};

const CHECK_LIMIT: Duration = Duration::from_secs(600);

/// The steps whose checks an action is going to ask for.
pub fn due(plan: &mut Plan, action: &str, payload: &Map<String, Value>) -> Result<Vec<Definition>> {
    let seq = payload.get("seq").and_then(Value::as_u64).and_then(|seq| seq.try_into().ok());
    let steps = match (action, seq) {
        ("submit", Some(seq)) => vec![plan.open_step(seq)?],
        ("finalize", _) if plan.run.final_check && plan.stage()? == Stage::Finalizing => plan.all()?,
        _ => Vec::new(),
    };
    Ok(steps.into_iter().map(|step| step.definition).collect())
}

impl Planner<'_> {
    /// None if the step has nothing that the engine can check.
    pub(super) fn machine(&self, step: &Definition) -> Result<Option<Machine>> {
        if let Some(found) = self.checked.get(&model::Hash::of_json(step)) {
            return Ok(found.clone());
        }
        let (mut failures, command) = (Vec::new(), step.command());
        if let Some(words) = &command {
            if !self.may_run_commands {
                return Err(Refusal::new(
                    Code::Forbidden,
                    format!("step {} has a check command, which is never run for a caller over HTTP", step.seq),
                    "have it submitted on the machine itself",
                ));
            }
            trust::demand(self.call, &self.home, [&words[..]], model::step("plan confirm"))?;
        }
        if !step.expect.is_empty() {
            let subject =
                Subject { is_evidence: true, ..Subject::of(&self.call.on(&self.home, step.file.as_ref()), None)? };
            let outcomes = subject.inspect(self.call, None, step.expect.clone())?.outcomes;
            failures.extend(outcomes.iter().filter(|outcome| !outcome.passed).map(ToString::to_string));
        }
        if let Some(words) = &command {
            match process::run(self.call, process::configured(&self.home, words, &[]), CHECK_LIMIT, || {}) {
                Ok(finished) if finished.status.success() => {}
                Ok(finished) => {
                    failures.push(format!("the check command failed ({}): {}", finished.status, finished.last_words()))
                }
                Err(refusal) if refusal.code == Code::Cancelled => return Err(refusal),
                Err(refusal) => failures.push(format!("the check command: {}", refusal.message)),
            }
        }
        Ok((command.is_some() || !step.expect.is_empty())
            .then(|| if failures.is_empty() { Ok(()) } else { Err(failures.join("\n")) }))
    }
}
