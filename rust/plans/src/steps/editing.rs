//! Adding steps, and changing them.

use std::collections::{BTreeMap, BTreeSet};

use model::{
    Refusal, Result, advice,
    input::{self, Faults},
    wording,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Definition, Phase, Plan, REPLANS, SHORTEST_SPEC, Step, reference_kind};

#[derive(Deserialize, JsonSchema)]
pub struct Adding {
    #[schemars(length(min = 1, max = 1000))]
    pub steps: Vec<Map<String, Value>>,
    /// Adds to the steps that are planned already.
    #[serde(default)]
    pub append: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Replanning {
    pub seq: u32,
    pub spec: Option<String>,
    /// Hands the step to a person.
    #[serde(default)]
    pub escalate: bool,
    pub reason: Option<String>,
}

/// `seq`, and any other fields of a step.
pub type Amending = Map<String, Value>;

/// Checks on the raw fields, so that a step with a fault of form still has its other faults told.
fn check_texts(step: &Value, faults: &mut Faults) {
    if let Some(length) =
        step["spec"].as_str().map(|spec| spec.trim().chars().count()).filter(|length| *length < SHORTEST_SPEC)
    {
        faults.add_at(
            "spec",
            format!(
                "has {length} characters, and needs {SHORTEST_SPEC}: say all that an agent with no memory must know"
            ),
        );
    }
    let is_blank = |text: &Value| text.as_str().is_some_and(|text| text.trim().is_empty());
    if is_blank(&step["acceptance"]) || step["acceptance"].as_array().is_some_and(|texts| texts.iter().all(is_blank)) {
        faults.add_at("acceptance", "is empty");
    }
}

/// The steps that lie on a cycle, or wait for one.
fn stuck(graph: &BTreeMap<u32, Vec<u32>>) -> Vec<u32> {
    let (mut waiting, mut dependents) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for (seq, needs) in graph {
        let needs: Vec<_> = needs.iter().filter(|need| graph.contains_key(need)).collect();
        waiting.insert(*seq, needs.len());
        needs.into_iter().for_each(|need| dependents.entry(*need).or_default().push(*seq));
    }
    let mut free: Vec<_> = waiting.iter().filter(|(_, count)| **count == 0).map(|(seq, _)| *seq).collect();
    while let Some(seq) = free.pop() {
        for dependent in dependents.remove(&seq).unwrap_or_default() {
            let count = waiting.entry(dependent).and_modify(|count| *count -= 1).or_default();
            free.extend((*count == 0).then_some(dependent));
        }
    }
    waiting.into_iter().filter(|(_, count)| *count > 0).map(|(seq, _)| seq).collect()
}

impl Plan<'_> {
    pub fn add(&mut self, adding: Adding) -> Result<()> {
        if self.run.counts.steps > 0 && !adding.append {
            return Err(Refusal::wrong_state("the run has its steps already", "send \"append\": true to add more"));
        }
        let number = |value: &Value| value.as_u64().and_then(|seq| u32::try_from(seq).ok());
        let raw: Vec<Value> = adding.steps.into_iter().map(Value::from).collect();
        let needs =
            |step: &Value| step["depends_on"].as_array().into_iter().flatten().filter_map(number).collect::<Vec<_>>();
        let graph: BTreeMap<_, _> = raw.iter().filter_map(|step| Some((number(&step["seq"])?, needs(step)))).collect();
        let (mut faults, schema, mut seen, mut definitions) =
            (Faults::default(), input::schema::<Definition>(), BTreeSet::new(), Vec::new());
        for (index, step) in raw.into_iter().enumerate() {
            let taken = number(&step["seq"])
                .map(|seq| Ok::<_, Refusal>(!seen.insert(seq) || self.find(seq)?.is_some()))
                .transpose()?;
            let mut unknown = Vec::new();
            for need in needs(&step).into_iter().filter(|need| !graph.contains_key(need)) {
                unknown.extend(self.find(need)?.is_none().then_some(need));
            }
            faults.in_field(&format!("steps[{index}]"), |faults| {
                check_texts(&step, faults);
                if taken == Some(true) {
                    faults.add_at("seq", "is used twice");
                }
                unknown.iter().for_each(|need| faults.add_at("depends_on", format!("there is no step {need}")));
                definitions
                    .extend(faults.read::<Definition>(step, &schema).inspect(|step| check_command(step, faults)));
            });
        }
        if let stuck @ [_, ..] = stuck(&graph).as_slice() {
            faults.add_at("steps", format!("there is a cycle among steps {}", wording::list(stuck)));
        }
        faults.finish(
            "the plan",
            advice![
                "correct these and send all the steps again; ",
                model::step("capabilities").operand("names", ["steps"]),
                " gives the fields"
            ],
        )?;
        self.run.counts.steps += definitions.len() as u32;
        self.run.checklist_confirmed = false;
        let seqs: Vec<_> = definitions.iter().map(|definition| definition.seq).collect();
        for definition in definitions {
            let (reason, output, verified, unit) = Default::default();
            let step = Step {
                definition,
                phase: Phase::NotStarted,
                blocked: false,
                failures: 0,
                replans: 0,
                submitted: false,
                reason,
                output,
                machine_checked: false,
                verified,
                waiting: 0,
                unit,
            };
            self.link(step)?;
        }
        self.inherit_blocks(&seqs)
    }

    fn index(&mut self, definition: &Definition, present: bool) -> Result<()> {
        let kinds = definition
            .depends_on
            .iter()
            .map(|need| format!("after-{need}"))
            .chain(definition.references.iter().map(reference_kind));
        kinds.collect::<Vec<_>>().iter().try_for_each(|kind| self.file(kind, definition.seq, present))
    }

    fn link(&mut self, mut step: Step) -> Result<()> {
        step.definition.depends_on.sort_unstable();
        step.definition.depends_on.dedup();
        let needs = step.definition.depends_on.iter().map(|need| self.find(*need)).collect::<Result<Vec<_>>>()?;
        step.waiting = needs.iter().filter(|need| !need.as_ref().is_some_and(Step::has_passed)).count();
        self.index(&step.definition, true).and_then(|()| self.put(&step))
    }

    fn inherit_blocks(&mut self, seqs: &[u32]) -> Result<()> {
        for seq in seqs.iter().filter(|_| self.run.counts.blocked > 0).collect::<Vec<_>>() {
            for need in self.step(*seq)?.definition.depends_on {
                if self.step(need)?.blocked {
                    self.block(*seq)?;
                }
            }
        }
        Ok(())
    }

    /// The step and all that depends on it wait for a person.
    pub(super) fn block(&mut self, seq: u32) -> Result<()> {
        let mut open = vec![seq];
        while let Some(seq) = open.pop() {
            let step = self.step(seq)?;
            if !step.blocked && !step.has_passed() {
                self.put(&Step { blocked: true, ..step })?;
                self.run.counts.blocked += 1;
                self.run.current.retain(|current| *current != seq);
                open.extend(self.dependents(seq)?);
            }
        }
        Ok(())
    }

    pub fn amend(&mut self, changes: Amending) -> Result<()> {
        let seq = changes
            .get("seq")
            .and_then(Value::as_u64)
            .ok_or_else(|| Refusal::invalid("seq is missing", "say which step to amend"))?;
        let mut step = self.step(seq.try_into().unwrap_or_default())?;
        if step.submitted {
            return Err(Refusal::wrong_state(
                format!("step {seq} has been submitted, so it can no longer be amended"),
                advice!["after three failures, ", model::step("plan replan"), " changes its spec"],
            ));
        }
        let (mut merged, mut faults) = (json!(step.definition), Faults::default());
        changes.into_iter().for_each(|(name, value)| merged[name] = value);
        check_texts(&merged, &mut faults);
        let definition: Option<Definition> =
            faults.read(merged, &input::schema::<Definition>()).inspect(|step| check_command(step, &mut faults));
        let added =
            definition.iter().flat_map(|new| &new.depends_on).filter(|need| !step.definition.depends_on.contains(need));
        let (mut open, mut seen): (Vec<_>, _) = (added.copied().collect(), BTreeSet::new());
        while let Some(need) = open.pop() {
            match self.find(need)? {
                _ if !seen.insert(need) => {}
                _ if need == step.definition.seq => faults.add_at("depends_on", "that would make a cycle"),
                None => faults.add_at("depends_on", format!("there is no step {need}")),
                Some(needed) => open.extend(needed.definition.depends_on),
            }
        }
        faults.finish("the amendment", "correct these and send it again")?;
        self.index(&step.definition, false)?;
        (step.definition, step.phase, step.verified) = (definition.unwrap_or(step.definition), Phase::NotStarted, None);
        let seq = step.definition.seq;
        self.run.current.retain(|current| *current != seq);
        self.link(step).and_then(|()| self.inherit_blocks(&[seq]))
    }

    /// It takes no acceptance and no checks: what the step must achieve stays as it was.
    pub fn replan(&mut self, Replanning { seq, spec, escalate, reason }: Replanning) -> Result<()> {
        let mut step = self.step(seq)?;
        if step.has_passed() || step.blocked || !(escalate || step.awaits_replan()) {
            return Err(Refusal::wrong_state(
                format!("step {seq} is not up for replanning, which comes after three failures"),
                self.instruction()?,
            ));
        }
        if escalate {
            step.reason = reason.or(step.reason);
            return self.put(&step).and_then(|()| self.block(seq));
        }
        let mut faults = Faults::default();
        check_texts(&json!({"spec": spec.as_deref().unwrap_or_default()}), &mut faults);
        faults.finish("the replan", "give a fuller spec")?;
        (step.definition.spec, step.failures, step.replans) =
            (spec.unwrap_or_default(), 0, (step.replans + 1).min(REPLANS));
        self.put(&Step { phase: Phase::Read, ..step })
    }

    /// Groups planned steps into one round of read, write and check. Each still needs its own evidence.
    pub fn unit(&mut self, mut seqs: Vec<u32>) -> Result<()> {
        seqs.sort_unstable();
        seqs.dedup();
        for mut step in seqs.iter().map(|seq| self.step(*seq)).collect::<Result<Vec<_>>>()? {
            if step.submitted || !step.unit.is_empty() {
                return Err(Refusal::wrong_state(
                    format!("step {} has been submitted, or is in a unit already", step.definition.seq),
                    "leave it out",
                ));
            }
            step.unit.clone_from(&seqs);
            self.put(&step)?;
        }
        self.run.current.retain(|current| !seqs.contains(current));
        Ok(())
    }
}

fn check_command(step: &Definition, faults: &mut Faults) {
    if step.check.is_some() && step.command().is_none() {
        faults.add_at("check", "is empty, or has a quote that is not closed");
    }
}
