//! Plans: steps with dependencies and acceptance criteria, done one at a time by agents that remember nothing.
//!
//! Each call touches only the records of the steps that it concerns, so step 400 costs what step 4 does.

mod editing;
mod running;

pub use editing::{Adding, Amending, Replanning};
use model::{Expectation, Hash, ProjectPath, Refusal, Result, Scope, advice};
pub use running::{Machine, Submission};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

pub const SHORTEST_SPEC: usize = 100;
pub const ATTEMPTS: u32 = 3;
pub const REPLANS: u32 = 2;

/// Keys in order, each with JSON. All that one call writes lands together or not at all.
pub trait Store {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>>;
    fn set(&mut self, key: &str, value: Option<Vec<u8>>) -> Result<()>;
    /// The first few keys that start so.
    fn keys(&self, prefix: &str, most: usize) -> Result<Vec<String>>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Environment {
    #[default]
    Cli,
    Chat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Advance {
    /// A failed step holds the run until it passes or is blocked.
    PauseOnFailure,
    /// A failed step waits behind the others that are ready.
    PauseAtEnd,
    /// The user confirms each pass. It is also what a missing or unknown stored value means.
    #[default]
    #[serde(other)]
    PauseEach,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Start {
    #[schemars(length(min = 1))]
    pub objective: String,
    #[serde(default)]
    pub environment: Environment,
    pub advance: Option<Advance>,
    /// What the user is to look at before the run ends.
    #[serde(default)]
    pub checklist: Vec<String>,
    /// Runs every step's checks once more at the end. On by default.
    pub final_check: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Texts {
    One(String),
    Several(Vec<String>),
}

impl Texts {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Several(texts) => texts,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Definition {
    #[schemars(range(min = 1))]
    pub seq: u32,
    #[schemars(length(min = 1))]
    pub title: String,
    /// All that an agent with no memory needs, in 100 characters or more.
    pub spec: String,
    pub acceptance: Texts,
    #[serde(default)]
    pub depends_on: Vec<u32>,
    /// The names of the outputs that later steps get.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub produces: Option<Texts>,
    /// The scene file that its scope and expectations are about; by default the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<ProjectPath>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<Expectation>,
    /// A program and its arguments, which passes by exiting 0. The user must confirm it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Texts>,
    /// Files that only this step may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<ProjectPath>,
}

impl Definition {
    /// No shell ever reads it.
    pub fn command(&self) -> Option<Vec<String>> {
        match self.check.as_ref()? {
            Texts::One(line) => shlex::split(line),
            Texts::Several(words) => Some(words.clone()),
        }
        .filter(|words| !words.is_empty())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    NotStarted,
    Read,
    Written,
    Failed,
    Passed,
    Confirmed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub definition: Definition,
    pub phase: Phase,
    pub blocked: bool,
    pub failures: u32,
    pub replans: u32,
    pub submitted: bool,
    pub reason: Option<String>,
    pub output: Value,
    /// Whether the engine decided its pass, rather than the agent's word.
    pub machine_checked: bool,
    /// The evidence that `verify` was shown.
    pub verified: Option<Hash>,
    /// Dependencies that have not passed.
    pub waiting: usize,
    pub unit: Vec<u32>,
}

impl Step {
    pub fn has_passed(&self) -> bool {
        matches!(self.phase, Phase::Passed | Phase::Confirmed)
    }

    pub fn awaits_replan(&self) -> bool {
        self.failures >= ATTEMPTS && !self.blocked
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub steps: u32,
    pub passed: u32,
    pub blocked: u32,
    pub machine_checked: u32,
    pub on_the_agents_word: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanRun {
    pub format: u32,
    pub run_id: String,
    pub objective: String,
    pub environment: Environment,
    #[serde(default)]
    pub advance: Advance,
    pub checklist: Vec<String>,
    pub final_check: bool,
    pub counts: Counts,
    /// The steps that are handed out: one, or a unit's.
    pub current: Vec<u32>,
    /// Passed, and awaiting the user.
    pub unconfirmed: Vec<u32>,
    pub checklist_confirmed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Planning,
    Running,
    /// For the user to confirm a pass.
    Paused,
    Blocked,
    Checklist,
    Finalizing,
}

/// A step as an agent gets it: its own text, and the named outputs of its dependencies.
#[derive(Clone, Debug, Serialize)]
pub struct Handed {
    #[serde(flatten)]
    pub definition: Definition,
    pub inputs: Map<String, Value>,
    pub phase: Phase,
    pub attempts_left: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<String>,
}

/// The unfinished run, over its store.
pub struct Plan<'a> {
    pub run: PlanRun,
    store: &'a mut dyn Store,
}

const RUN: &str = "run";

pub fn read<T: DeserializeOwned>(store: &dyn Store, key: &str) -> Result<Option<T>> {
    let damaged = |error| {
        Refusal::new(
            model::Code::InvalidFile,
            format!("the plan's record {key:?} cannot be read: {error}"),
            advice![model::step("plan abandon")],
        )
    };
    store.get(key)?.map(|bytes| serde_json::from_slice(&bytes).map_err(damaged)).transpose()
}

pub fn write(store: &mut dyn Store, key: &str, value: &impl Serialize) -> Result<()> {
    store.set(key, Some(serde_json::to_vec(value).map_err(Refusal::internal)?))
}

/// Frees the slot, whatever state its run is in.
pub fn close(store: &mut dyn Store) -> Result<()> {
    store.set(RUN, None)
}

impl<'a> Plan<'a> {
    pub fn unfinished(store: &'a mut dyn Store) -> Result<Option<Self>> {
        let format = read::<Value>(store, RUN)?.and_then(|run| run["format"].as_u64());
        format.map(|format| model::check_format(format, "the plan")).transpose()?;
        Ok(read(store, RUN)?.map(|run| Self { run, store }))
    }

    pub fn resume(store: &'a mut dyn Store) -> Result<Self> {
        Self::unfinished(store)?
            .ok_or_else(|| Refusal::wrong_state("there is no unfinished run", advice![model::step("plan start")]))
    }

    pub fn start(store: &'a mut dyn Store, run_id: String, start: Start) -> Result<Self> {
        if let Some(run) = read::<PlanRun>(store, RUN)? {
            let message = format!("run {} is unfinished: {}", run.run_id, model::wording::one_line(&run.objective));
            return Err(Refusal::wrong_state(
                message,
                advice![
                    model::step("plan resume"),
                    " goes on with it; ",
                    model::step("plan abandon"),
                    " frees the slot"
                ],
            )
            .with("run_id", run.run_id));
        }
        let Start { objective, environment, advance, checklist, final_check } = start;
        let (counts, current, unconfirmed, advance) =
            (Counts::default(), Vec::new(), Vec::new(), advance.unwrap_or(Advance::PauseOnFailure));
        let run = PlanRun {
            format: model::FORMAT,
            run_id,
            objective,
            environment,
            advance,
            checklist,
            final_check: final_check.unwrap_or(true),
            counts,
            current,
            unconfirmed,
            checklist_confirmed: false,
        };
        Ok(Self { run, store })
    }

    pub fn save(&mut self) -> Result<()> {
        write(self.store, RUN, &self.run)
    }

    fn key(&self, kind: &str, seq: u32) -> String {
        format!("{}/{kind}/{seq:010}", self.run.run_id)
    }

    /// The numbers filed under a kind, in order.
    fn listed(&self, kind: &str, most: usize) -> Result<Vec<u32>> {
        let keys = self.store.keys(&format!("{}/{kind}/", self.run.run_id), most)?;
        Ok(keys.iter().filter_map(|key| key.rsplit('/').next()?.parse().ok()).collect())
    }

    fn file(&mut self, kind: &str, seq: u32, present: bool) -> Result<()> {
        self.store.set(&self.key(kind, seq), present.then(Vec::new))
    }

    fn find(&self, seq: u32) -> Result<Option<Step>> {
        read(self.store, &self.key("step", seq))
    }

    pub fn step(&self, seq: u32) -> Result<Step> {
        self.find(seq)?
            .ok_or_else(|| Refusal::invalid(format!("there is no step {seq}"), advice![model::step("plan status")]))
    }

    pub fn all(&self) -> Result<Vec<Step>> {
        self.listed("step", usize::MAX)?.into_iter().map(|seq| self.step(seq)).collect()
    }

    pub fn blocked(&self, most: usize) -> Result<Vec<u32>> {
        self.listed("blocked", most)
    }

    /// The steps that list a file as their reference.
    pub fn readers_of(&self, path: &ProjectPath) -> Result<Vec<u32>> {
        self.listed(&reference_kind(path), usize::MAX)
    }

    fn dependents(&self, seq: u32) -> Result<Vec<u32>> {
        self.listed(&format!("after-{seq}"), usize::MAX)
    }

    /// Stores a step, and files it where the next call will look for it.
    fn put(&mut self, step: &Step) -> Result<()> {
        let (seq, ready) = (step.definition.seq, step.waiting == 0 && !step.blocked && !step.has_passed());
        let put_off = self.run.advance == Advance::PauseAtEnd && step.failures > 0;
        self.file("ready", seq, ready && !put_off)?;
        self.file("put-off", seq, ready && put_off)?;
        self.file("blocked", seq, step.blocked)?;
        let key = self.key("step", seq);
        write(self.store, &key, step)
    }

    pub fn stage(&self) -> Result<Stage> {
        let Counts { steps, passed, blocked, .. } = self.run.counts;
        Ok(match () {
            () if steps == 0 => Stage::Planning,
            () if !self.run.unconfirmed.is_empty() => Stage::Paused,
            () if passed == steps && self.run.checklist_confirmed => Stage::Finalizing,
            () if passed == steps => Stage::Checklist,
            () if passed + blocked == steps => Stage::Blocked,
            () => Stage::Running,
        })
    }

    pub fn instruction(&self) -> Result<model::Advice> {
        let current = self.run.current.first().map(|seq| self.step(*seq)).transpose()?;
        Ok(match (self.stage()?, current) {
            (Stage::Planning, _) => advice![model::step("plan add"), " the steps"],
            (Stage::Paused, _) => advice!["have the user confirm the pass: ", model::step("plan confirm")],
            (Stage::Blocked, _) => {
                "stop, and tell the user: all that is left is blocked until they run: blendgate plan confirm".into()
            }
            (Stage::Checklist, _) => {
                advice!["every step has passed; have the user go through the checklist: ", model::step("plan confirm")]
            }
            (Stage::Finalizing, _) => advice![model::step("plan finalize")],
            (Stage::Running, Some(step)) if step.awaits_replan() => {
                advice![
                    format!("step {} has failed {ATTEMPTS} times: ", step.definition.seq),
                    model::step("plan replan"),
                    " with a better spec, or with \"escalate\": true"
                ]
            }
            (Stage::Running, Some(step)) => {
                advice![format!("do step {}, then ", step.definition.seq), model::step("plan submit")]
            }
            (Stage::Running, None) => advice![model::step("plan step")],
        })
    }
}

fn reference_kind(path: &ProjectPath) -> String {
    format!("reads-{}", Hash::of(path.as_str().to_lowercase()).short())
}
