//! Handing out steps, and deciding whether they passed.

use model::{Hash, Refusal, Result, advice, wording};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ATTEMPTS, Advance, Environment, Handed, Phase, Plan, REPLANS, Stage, Step};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Submission {
    pub seq: u32,
    #[serde(default)]
    pub summary: String,
    /// What the step produces, by name.
    #[serde(default)]
    pub output: Value,
    /// `type` is exit_code (with `value`), diff or assertion (with `content`), or file (with `path`).
    pub evidence: Option<Map<String, Value>>,
    /// For diff or file evidence that `verify` has seen: pass or fail.
    pub verdict: Option<Value>,
    pub idempotency_key: Option<String>,
}

/// What the engine's own checks found: nothing, or why the step fails.
pub type Machine = std::result::Result<(), String>;

impl Plan<'_> {
    /// The steps to work on now. Reading them is what lets work on them begin.
    pub fn hand_out(&mut self) -> Result<Vec<Handed>> {
        if self.stage()? != Stage::Running {
            return Ok(Vec::new());
        }
        if self.run.current.is_empty() {
            let first = [self.listed("ready", 1)?, self.listed("put-off", 1)?]
                .concat()
                .first()
                .map(|seq| self.step(*seq))
                .transpose()?;
            self.run.current = first.map(|first| self.round_of(&first)).transpose()?.unwrap_or_default();
        }
        self.run.current.clone().into_iter().map(|seq| self.read_step(seq)).collect()
    }

    /// A ready step, with the steps of its unit that wait for nothing outside it.
    fn round_of(&self, first: &Step) -> Result<Vec<u32>> {
        let mut round = vec![first.definition.seq];
        let mut others = first.unit.iter().map(|seq| self.step(*seq)).collect::<Result<Vec<_>>>()?;
        others.retain(|step| !step.blocked && !step.has_passed() && step.definition.seq != first.definition.seq);
        let is_served = |step: &Step, round: &[u32]| {
            step.definition.depends_on.iter().filter(|need| round.contains(need)).count() == step.waiting
        };
        while let Some(index) = others.iter().position(|step| is_served(step, &round)) {
            round.push(others.remove(index).definition.seq);
        }
        Ok(round)
    }

    fn read_step(&mut self, seq: u32) -> Result<Handed> {
        let (mut step, mut inputs) = (self.step(seq)?, Map::new());
        if step.phase == Phase::NotStarted {
            step.phase = Phase::Read;
            self.put(&step)?;
        }
        for need in &step.definition.depends_on {
            let needed = self.step(*need)?;
            let names = needed.definition.produces.as_ref().map_or(&[][..], super::Texts::all);
            for name in names.iter().filter(|_| needed.has_passed()) {
                let value = needed.output.get(name).or((names.len() == 1).then_some(&needed.output));
                let name = if inputs.contains_key(name) { format!("{need}.{name}") } else { name.clone() };
                inputs.insert(name, value.cloned().unwrap_or_default());
            }
        }
        Ok(Handed {
            inputs,
            phase: step.phase,
            attempts_left: ATTEMPTS.saturating_sub(step.failures),
            last_failure: step.reason,
            definition: step.definition,
        })
    }

    /// Notes that work on the steps that are handed out has begun. Says whether that is news.
    pub fn mark_written(&mut self) -> Result<bool> {
        let mut steps = self.run.current.iter().map(|seq| self.step(*seq)).collect::<Result<Vec<_>>>()?;
        steps.retain(|step| step.phase == Phase::Read);
        steps.iter().try_for_each(|step| self.put(&Step { phase: Phase::Written, ..step.clone() }))?;
        Ok(!steps.is_empty())
    }

    /// A step that may be submitted now.
    pub fn open_step(&self, seq: u32) -> Result<Step> {
        let step = self.step(seq)?;
        let cause = match () {
            () if step.has_passed() => "has passed already",
            () if step.blocked => "is blocked for a person",
            () if step.awaits_replan() => "has used up its attempts",
            () if step.waiting > 0 => "waits for a step that has not passed",
            () if step.phase == Phase::NotStarted => "has not been read",
            () => return Ok(step),
        };
        Err(Refusal::wrong_state(format!("step {seq} {cause}"), self.instruction()?))
    }

    pub fn verify(&mut self, seq: u32, evidence: Hash) -> Result<Step> {
        let step = Step { verified: Some(evidence), ..self.open_step(seq)? };
        self.put(&step).map(|()| step)
    }

    /// The outcome on the agent's own evidence. A refusal here costs no attempt.
    fn claimed(&self, step: &Step, submission: &Submission, evidence_hash: Hash) -> Result<Machine> {
        let kinds = "give evidence whose type is exit_code, diff, file or assertion; this cost no attempt";
        let evidence = submission.evidence.as_ref().ok_or_else(|| Refusal::invalid("there is no evidence", kinds))?;
        match evidence.get("type").and_then(Value::as_str).unwrap_or_default() {
            "exit_code" => {
                let given = ["value", "exit_code", "code", "content"].iter().find_map(|name| evidence.get(*name));
                let code = given.and_then(|code| code.as_i64().or_else(|| code.as_str()?.trim().parse().ok()));
                let code =
                    code.ok_or_else(|| Refusal::invalid("exit_code evidence needs the code as its \"value\"", kinds))?;
                Ok(if code == 0 { Ok(()) } else { Err(format!("the exit code was {code}")) })
            }
            "diff" | "file" if step.verified != Some(evidence_hash) => {
                let cause = if step.verified.is_some() {
                    "this is not the evidence that was verified"
                } else {
                    "this evidence has not been verified"
                };
                Err(Refusal::wrong_state(
                    cause,
                    advice![
                        model::step("plan verify"),
                        " it, then submit the same bytes with a verdict; this cost no attempt"
                    ],
                ))
            }
            "diff" | "file" => match submission
                .verdict
                .as_ref()
                .map(|verdict| verdict.as_str().map_or(verdict.to_string(), str::to_lowercase))
                .as_deref()
            {
                Some("pass" | "true") => Ok(Ok(())),
                Some("fail" | "false") => Ok(Err("the verdict on the evidence was fail".into())),
                _ => Err(Refusal::invalid(
                    "verified evidence needs a verdict",
                    "give \"verdict\": \"pass\" or \"fail\"; this cost no attempt",
                )),
            },
            "assertion" if self.run.environment == Environment::Chat => Ok(Ok(())),
            "assertion" => Ok(Err("an assertion is no evidence where commands can be run".into())),
            other => Err(Refusal::invalid(format!("{other:?} is no type of evidence"), kinds)),
        }
    }

    /// What the engine found itself outranks any claim. Gives the step as it then stands.
    pub fn submit(&mut self, submission: &Submission, machine: Option<Machine>, evidence_hash: Hash) -> Result<Step> {
        let (seq, mut step) = (submission.seq, self.open_step(submission.seq)?);
        step.machine_checked = machine.is_some();
        let outcome = machine.map_or_else(|| self.claimed(&step, submission, evidence_hash), Ok)?;
        (step.submitted, step.verified) = (true, None);
        match outcome {
            Ok(()) => self.pass(Step { output: submission.output.clone(), reason: None, ..step })?,
            Err(reason) => self.fail(step, reason)?,
        }
        self.step(seq)
    }

    fn tally(&mut self, step: &Step, by: i32) {
        let counts = &mut self.run.counts;
        for count in [
            &mut counts.passed,
            if step.machine_checked { &mut counts.machine_checked } else { &mut counts.on_the_agents_word },
        ] {
            *count = count.saturating_add_signed(by);
        }
    }

    fn release(&mut self, seq: u32, by: isize) -> Result<()> {
        for dependent in self.dependents(seq)? {
            let step = self.step(dependent)?;
            self.put(&Step { waiting: step.waiting.saturating_add_signed(-by), ..step })?;
        }
        Ok(())
    }

    fn pass(&mut self, mut step: Step) -> Result<()> {
        let seq = step.definition.seq;
        step.phase = if self.run.advance == Advance::PauseOnFailure { Phase::Confirmed } else { Phase::Passed };
        self.tally(&step, 1);
        self.run.current.retain(|current| *current != seq);
        self.run.unconfirmed.extend((self.run.advance == Advance::PauseEach).then_some(seq));
        self.put(&step).and_then(|()| self.release(seq, 1))
    }

    fn fail(&mut self, mut step: Step, reason: String) -> Result<()> {
        let seq = step.definition.seq;
        (step.phase, step.failures, step.reason) = (Phase::Failed, step.failures + 1, Some(reason));
        self.put(&step)?;
        if self.run.advance == Advance::PauseAtEnd {
            self.run.current.clear();
        }
        if step.failures >= ATTEMPTS && step.replans >= REPLANS { self.block(seq) } else { Ok(()) }
    }

    /// A passed step whose checks no longer hold at the end comes back.
    pub fn reopen(&mut self, seq: u32, reason: String) -> Result<()> {
        let step = self.step(seq)?;
        self.tally(&step, -1);
        self.run.checklist_confirmed = false;
        self.release(seq, -1).and_then(|()| self.fail(Step { failures: 0, ..step }, reason))
    }

    /// What the user is asked, if the run waits for them.
    pub fn question(&self) -> Result<Option<String>> {
        let (run, counts) = (&self.run, &self.run.counts);
        let titled = |seqs: &[u32]| {
            let line = |step: Step| {
                format!(
                    "\n{} {}{}",
                    step.definition.seq,
                    step.definition.title,
                    step.reason.map(|reason| format!(": {reason}")).unwrap_or_default()
                )
            };
            seqs.iter().map(|seq| self.step(*seq).map(line)).collect::<Result<String>>()
        };
        Ok(match self.stage()? {
            Stage::Paused => Some(format!("Confirm that this has passed?{}", titled(&run.unconfirmed)?)),
            Stage::Checklist => {
                let (steps, items) = (
                    wording::count(counts.steps, "step"),
                    run.checklist.iter().map(|item| format!("\n- {item}")).collect::<String>(),
                );
                Some(format!(
                    "Is this done: {}? {steps} passed, {} on the agent's word.{items}",
                    run.objective, counts.on_the_agents_word
                ))
            }
            _ if counts.blocked > 0 => Some(format!(
                "Give {} fresh attempts?{}",
                wording::count(counts.blocked, "blocked step"),
                titled(&self.blocked(10)?)?
            )),
            _ => None,
        })
    }

    /// The user has said yes to `question`.
    pub fn confirm(&mut self) -> Result<()> {
        let stage = self.stage()?;
        self.run.checklist_confirmed = stage == Stage::Checklist;
        let steps = match stage {
            Stage::Paused => std::mem::take(&mut self.run.unconfirmed),
            Stage::Checklist => self.listed("step", usize::MAX)?,
            _ => self.blocked(usize::MAX)?,
        };
        for mut step in steps.into_iter().map(|seq| self.step(seq)).collect::<Result<Vec<_>>>()? {
            match step.phase {
                Phase::Confirmed => continue,
                Phase::Passed => step.phase = Phase::Confirmed,
                _ => {
                    (step.blocked, step.failures, step.replans, self.run.counts.blocked) =
                        (false, 0, 0, self.run.counts.blocked - 1)
                }
            }
            self.put(&step)?;
        }
        Ok(())
    }
}
