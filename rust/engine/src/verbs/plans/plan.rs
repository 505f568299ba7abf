//! `plan`: the actions on a plan.

use std::collections::BTreeMap;

use model::{
    Advice, Code, Event, Hash, ProjectPath, Refusal, Result, Scope, advice,
    change::{Change, Declaration},
    input, step,
};
use plans::{
    database, steps,
    steps::{Adding, Advance, Counts, Definition, Handed, Machine, Plan, Replanning, Stage, Start, Store, Submission},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use store::{Project, disk};

use crate::{
    Call, Reply,
    pipeline::transaction::Transaction,
    project::{paths, state_of, trust},
    registry::Verb,
    reply,
    verbs::{
        editing::change::{Abandon, CommitChange},
        plans::checks,
    },
};

const ACTIONS: [(&str, &str); 13] = [
    ("start", "Begin a run with an objective"),
    ("resume", "Show the unfinished run"),
    ("add", "Add steps"),
    ("unit", "Have several steps done in one round"),
    ("step", "Hand out the next step"),
    ("submit", "Hand in a step with its evidence"),
    ("verify", "Get the criteria to judge a diff or a file by"),
    ("replan", "Give a failed step a better spec, or hand it to the user"),
    ("amend", "Change a step that has no submission"),
    ("status", "Count the steps by their state"),
    ("confirm", "Have the user confirm commands, a pause or the checklist"),
    ("finalize", "Check every step again, and end the run"),
    ("abandon", "End the run unfinished"),
];

#[derive(Deserialize, JsonSchema)]
pub struct Verifying {
    pub seq: u32,
    pub evidence: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Grouping {
    #[schemars(length(min = 2, max = 50))]
    pub seqs: Vec<u32>,
}

/// The fields of an action, besides `run_id` and `idempotency_key`, which all take.
pub fn schema(action: &str) -> Value {
    let mut schema = match action {
        "start" => input::schema::<Start>(),
        "add" => input::schema::<Adding>(),
        "unit" => input::schema::<Grouping>(),
        "submit" => input::schema::<Submission>(),
        "verify" => input::schema::<Verifying>(),
        "replan" => input::schema::<Replanning>(),
        "amend" => {
            json!({"type": "object", "properties": input::schema::<Definition>()["properties"], "required": ["seq"]})
        }
        _ => json!({"type": "object", "properties": {}}),
    };
    schema["description"] = ACTIONS.iter().find(|(name, _)| *name == action).map_or("", |(_, summary)| summary).into();
    schema
}

#[derive(Clone, Debug, Serialize)]
struct PlanStatus {
    run_id: String,
    objective: String,
    stage: Stage,
    advance: Advance,
    #[serde(flatten)]
    counts: Counts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blocked_steps: Vec<u32>,
}

/// Release 0.2.0 kept the next step of a reply as text.
#[derive(Deserialize)]
#[serde(untagged)]
enum Kept {
    Advice(Advice),
    Text(String),
}

pub struct Planner<'a> {
    pub call: &'a Call,
    /// The project, or a plain folder that only holds the plan.
    pub home: Project,
    is_project: bool,
    pub may_run_commands: bool,
    /// What the checks found, by the hash of the step.
    pub checked: BTreeMap<Hash, Option<Machine>>,
}

fn standing(plan: &Plan) -> Result<Value> {
    let run = plan.run.clone();
    Ok(json!(PlanStatus {
        stage: plan.stage()?,
        blocked_steps: plan.blocked(20)?,
        run_id: run.run_id,
        objective: run.objective,
        advance: run.advance,
        counts: run.counts
    }))
}

impl Planner<'_> {
    /// The scene files on which a step has opened a change.
    fn step_changes(&self) -> Result<Vec<(ProjectPath, bool)>> {
        let state = if self.is_project { state_of(&self.home)? } else { return Ok(Vec::new()) };
        let open = state.files().filter(|file| file.change.as_ref().is_some_and(Change::is_plan_step));
        Ok(open
            .filter_map(|file| file.scene_path.clone())
            .map(|file| (file.clone(), state.of(Some(&file)).change_needs_seal()))
            .collect())
    }

    /// Closes those on all files but this one. Their batches stay.
    fn drop_step_changes(&self, except: Option<&ProjectPath>) -> Result<()> {
        let mut others = self.step_changes()?.into_iter().filter(|(file, _)| Some(file) != except);
        others.try_for_each(|(file, keep)| {
            Abandon { revert: false, keep }.run(&self.call.on(&self.home, Some(&file))).map(drop)
        })
    }

    /// Has the open change be the one that these steps declare. One that an earlier step left is closed.
    fn declare(&self, plan: &Plan, steps: &[Handed]) -> Result<()> {
        let Some(Handed { definition: first, .. }) = steps.first().filter(|_| self.is_project) else { return Ok(()) };
        let mut scope = Scope::default();
        steps.iter().flat_map(|step| &step.definition.scope).for_each(|own| scope.merge(own));
        if let Some(other) =
            steps.iter().find(|step| step.definition.file != first.file && step.definition.scope.is_some())
        {
            let message = format!("steps {} and {} are on different scene files", first.seq, other.definition.seq);
            return Err(Refusal::invalid(message, advice!["give them one file with ", step("plan amend")]));
        }
        let project = self.call.on(&self.home, first.file.as_ref()).project()?;
        let state = state_of(&project)?;
        self.drop_step_changes(state.scene_path.as_ref())?;
        if scope.is_empty() && state.change.as_ref().is_none_or(|open| !open.is_plan_step()) {
            return Ok(());
        }
        let (label, round) = (|seq| format!("Step {seq}: "), [plan.step(first.seq)?.unit, vec![first.seq]].concat());
        let mut transaction = Transaction::open(self.call, project, "plan")?;
        if let Some(open) = transaction.state.change.clone().filter(Change::is_plan_step) {
            if round.iter().any(|seq| open.declaration.outcome.starts_with(&label(*seq))) {
                // The step may have been amended.
                let mut whole = open.declaration.scope.clone();
                whole.merge(&scope);
                if whole == open.declaration.scope {
                    return Ok(());
                }
                return transaction.record(Event::Extended { scope }).map(drop).and_then(|()| transaction.note());
            }
            transaction
                .record(Event::Abandoned { change: open.number, kept: transaction.state.change_needs_seal() })?;
        }
        if !scope.is_empty() {
            let (outcome, milestone) = (label(first.seq) + &first.title, Some(model::change::PLAN_STEP.into()));
            let change = Declaration { outcome, scope, milestone, ..Declaration::default() };
            transaction.record(Event::Began { change, implied: false })?;
        }
        transaction.note()
    }

    fn hand_out(&self, plan: &mut Plan) -> Result<Value> {
        let steps = plan.hand_out()?;
        self.declare(plan, &steps)?;
        let unit = (steps.len() > 1).then(|| json!(steps[1..]));
        Ok(json!({"run_id": plan.run.run_id, "stage": plan.stage()?, "step": steps.first(), "unit": unit}))
    }

    /// Of the evidence as given and, for a file, of what the file holds now.
    fn evidence_hash(&self, evidence: Option<&Map<String, Value>>) -> Result<Hash> {
        let named = evidence
            .filter(|evidence| evidence.get("type").is_some_and(|kind| kind == "file"))
            .and_then(|evidence| evidence.get("path")?.as_str());
        let content = named.map(|name| {
            let path = paths::inside(
                &self.home,
                &ProjectPath::new(name).map_err(|cause| Refusal::invalid(cause, "give a path inside the project"))?,
            )?;
            disk::hash(&self.home.path(&path))
                .map_err(|_| Refusal::invalid(format!("there is no file {path}"), "give the file that is the evidence"))
        });
        Ok(Hash::of_json(&(evidence, content.transpose()?)))
    }

    fn submit(&self, plan: &mut Plan, submission: &Submission) -> Result<Value> {
        let definition = plan.open_step(submission.seq)?.definition;
        let step =
            plan.submit(submission, self.machine(&definition)?, self.evidence_hash(submission.evidence.as_ref())?)?;
        if step.has_passed() && plan.run.current.is_empty() && self.is_project {
            for (file, _) in self.step_changes()? {
                CommitChange {}.run(&self.call.on(&self.home, Some(&file)))?;
            }
        }
        let mut answer = self.hand_out(plan)?;
        let fields = [
            ("seq", json!(submission.seq)),
            (
                "result",
                json!(if step.has_passed() {
                    "passed"
                } else if step.blocked {
                    "blocked"
                } else {
                    "failed"
                }),
            ),
            ("reason", json!(step.reason)),
            ("machine_checked", json!(step.machine_checked)),
            (
                "flagged",
                json!(
                    step.has_passed()
                        && !step.machine_checked
                        && submission.evidence.as_ref().is_some_and(|evidence| evidence["type"] == "assertion")
                ),
            ),
        ];
        let next = answer.as_object_mut().map(std::mem::take).unwrap_or_default();
        Ok(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(next).collect())
    }

    fn confirm(&self, plan: &mut Plan) -> Result<Value> {
        let commands: Vec<_> = plan.all()?.iter().filter_map(|step| step.definition.command()).collect();
        trust::demand(self.call, &self.home, commands.iter().map(Vec::as_slice), step("plan confirm"))?;
        if let Some(question) = plan.question()? {
            self.call.consent.demand(&question, step("plan confirm"))?;
            plan.confirm()?;
        }
        standing(plan)
    }

    /// Says whether the run is over. A step that fails its last check comes back instead.
    fn finalize(&self, plan: &mut Plan) -> Result<bool> {
        if plan.stage()? != Stage::Finalizing {
            return Err(Refusal::wrong_state("the run is not ready to be finalized", plan.instruction()?));
        }
        for step in if plan.run.final_check { plan.all()? } else { Vec::new() } {
            if let Some(Err(reason)) = self.machine(&step.definition)? {
                plan.reopen(step.definition.seq, format!("it no longer holds at the end: {reason}"))?;
            }
        }
        Ok(plan.stage()? == Stage::Finalizing)
    }

    fn act(
        &self,
        store: &mut dyn Store,
        action: &str,
        payload: Map<String, Value>,
        run_id: Option<Value>,
    ) -> Result<Reply<Value>> {
        let names_check = |step: &Value| !step["check"].is_null();
        let (payload, what) = (Value::from(payload), "the payload");
        if !self.may_run_commands
            && (names_check(&payload) || payload["steps"].as_array().is_some_and(|steps| steps.iter().any(names_check)))
        {
            return Err(Refusal::new(
                Code::Forbidden,
                "a check command cannot be given over HTTP",
                "use expectations, or leave it out",
            ));
        }
        let mut plan = match action {
            "start" => {
                Plan::start(store, format!("run-{}", &disk::token()?[..12]), input::read(payload.clone(), what)?)?
            }
            _ => Plan::resume(store)?,
        };
        if let Some(other) = run_id.filter(|given| *given != plan.run.run_id && !given.is_null()) {
            return Err(Refusal::wrong_state(
                format!("{other} is not the unfinished run, which is {}", plan.run.run_id),
                advice![step("plan resume")],
            ));
        }
        let data = match action {
            "add" => plan.add(input::read(payload, what)?).and_then(|()| standing(&plan)),
            "unit" => plan.unit(input::read::<Grouping>(payload, what)?.seqs).and_then(|()| standing(&plan)),
            "amend" => plan.amend(payload.as_object().cloned().unwrap_or_default()).and_then(|()| standing(&plan)),
            "replan" => plan
                .replan(input::read(payload, "the replan, which may change only the spec,")?)
                .and_then(|()| self.hand_out(&mut plan)),
            "step" => self.hand_out(&mut plan),
            "submit" => self.submit(&mut plan, &input::read(payload, what)?),
            "confirm" => self.confirm(&mut plan),
            "verify" => {
                let Verifying { seq, evidence } = input::read(payload, what)?;
                let hash = self.evidence_hash(Some(&evidence))?;
                let data = json!({"seq": seq, "evidence_sha256": hash, "acceptance": plan.verify(seq, hash)?.definition.acceptance});
                return reply(
                    data,
                    advice![
                        "judge the evidence by the acceptance criteria, then ",
                        step("plan submit"),
                        " the same evidence with \"verdict\": \"pass\" or \"fail\""
                    ],
                );
            }
            "abandon" | "finalize" if action == "abandon" || self.finalize(&mut plan)? => {
                let mut data = standing(&plan)?;
                self.drop_step_changes(None)?;
                data["stage"] = json!(if action == "abandon" { "abandoned" } else { "finished" });
                return steps::close(store)
                    .and_then(|()| reply(data, advice!["the slot is free for ", step("plan start")]));
            }
            _ => standing(&plan),
        }?;
        plan.save()?;
        reply(data, plan.instruction()?)
    }
}

/// The nearest folder with a project or a plan in it, or else the caller's own.
pub fn home(call: &Call) -> Result<(Project, bool)> {
    let here = Project::at(&call.folder)?;
    let found =
        here.root.ancestors().find(|folder| folder.join(".blendgate").is_dir()).map_or(here.clone(), Project::of);
    let is_project = found.root.join(model::policy::CONFIG_FILE).is_file();
    Ok((found, is_project))
}

/// `may_run_commands` is false for a caller who is not on this machine.
pub fn plan(call: &Call, action: &str, payload: Value, may_run_commands: bool) -> Result<Reply<Value>> {
    let mut payload = match payload {
        Value::Object(fields) => fields,
        steps @ Value::Array(_) if action == "add" => Map::from_iter([("steps".into(), steps)]),
        _ => return Err(Refusal::invalid("the payload is not a JSON object", "send one")),
    };
    let (run_id, key) =
        (payload.shift_remove("run_id"), payload.shift_remove("idempotency_key").filter(|key| !key.is_null()));
    let ((home, is_project), asked) = (home(call)?, Hash::of_json(&payload));
    if action != "start" && !database::exists(&home) {
        return Err(Refusal::wrong_state("there is no unfinished run", advice![step("plan start")]));
    }
    let mut planner = Planner { call, home: home.clone(), is_project, may_run_commands, checked: BTreeMap::new() };
    // A key lasts as long as its run, so the same start begins a new run once that one is over.
    let slot = |store: &mut dyn Store| -> Result<_> {
        let plan = Plan::unfinished(store)?.filter(|_| key.is_some());
        Ok(plan.map(|plan| format!("{}/replay/{}", plan.run.run_id, Hash::of_json(&(action, &key)))))
    };
    let earlier = |store: &mut dyn Store| -> Result<Option<(Hash, Value, Kept)>> {
        slot(store)?.map_or(Ok(None), |slot| steps::read(store, &slot))
    };
    // A check may run for minutes, and every hook waits for the store. So checks run before it is opened for writing.
    if ["submit", "finalize"].contains(&action) {
        let due = database::read(&*call.progress, &home, |store| match earlier(store)? {
            Some(_) => Ok(Vec::new()),
            None => checks::due(&mut Plan::resume(store)?, action, &payload),
        });
        for step in due.unwrap_or_default() {
            let found = planner.machine(&step)?;
            planner.checked.insert(Hash::of_json(&step), found);
        }
    }
    database::write(&*call.progress, &home, |store| {
        match earlier(store)? {
            Some((first, data, Kept::Advice(next))) if first == asked => return reply(data, next),
            Some((first, data, Kept::Text(next))) if first == asked => return reply(data, next),
            Some(_) => {
                return Err(Refusal::invalid(
                    "that idempotency_key was used for another payload",
                    "use a new key for new work",
                ));
            }
            None => {}
        }
        let answer = planner.act(store, action, payload, run_id)?;
        if let Some(slot) = slot(store)? {
            steps::write(store, &slot, &(asked, &answer.data, &answer.instruction))?;
        }
        Ok(answer)
    })
}
