//! `grade`: each grader gets a ticket, and gives one report.

use std::{fs::File, time::Duration};

use jiff::Timestamp;
use model::{
    Event, Hash, ProjectPath, Refusal, Result, advice, change, input,
    policy::{Grader, SELF, SPEC, TECHNICAL},
    report::{Checks, Report, Verdict},
    role::Act,
    round::{Assignment, CHECKS_FILE},
    step, wording,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use store::{Project, disk, disk::At, threads::joined};

use crate::{
    Call, Reply,
    blender::process,
    pipeline::transaction::Transaction,
    project::{state_of, trust},
    registry::{Answer, Verb},
    reply, review,
    review::{briefing, briefing::Briefing},
    text::Text,
};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Attempt {
    pub grader: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// Why it gave no valid report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// For an outside grader.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Graded {
    pub graders: Vec<Attempt>,
}

/// A fresh ticket, which replaces any that the grader had.
fn assign(transaction: &mut Transaction, grader: &str) -> Result<String> {
    let (token, minutes) = (
        disk::token()?,
        briefing::described(&transaction.state, grader).minutes.unwrap_or(transaction.state.policy().ticket_minutes),
    );
    let assignment = Assignment { ticket: Hash::of(&token), expires: change::expiry(transaction.now, minutes) };
    transaction.record(Event::Assigned { grader: grader.into(), assignment }).map(|_| token)
}

/// Spends a ticket on a report. One that cannot count is journalled as a failure, and refused.
fn hand_in(transaction: &mut Transaction, token: &str, report: Result<Value>, at: Timestamp) -> Result<Verdict> {
    let (ticket, mut grader) = (Hash::of(token), None);
    let checked = transaction
        .state
        .grader_with(ticket, at)
        .inspect_err(|late| grader = late.details.get("grader").and_then(Value::as_str).map(String::from));
    let checked = checked.map(String::from).and_then(|name| {
        grader = Some(name.clone());
        let report: Report = input::read(report?, "the report")?;
        match report.fault(&transaction.state.unsettled_round()?.manifest) {
            Some(fault) => Err(Refusal::invalid(format!("the report cannot count: {fault}"), "")),
            None => Ok((name, report)),
        }
    });
    transaction.now = at;
    let outcome = match (checked, grader) {
        (Ok((grader, report)), _) => {
            transaction.record(Event::Graded { grader, ticket, report: report.clone() }).map(|_| report.verdict)
        }
        (Err(refusal), None) => return Err(refusal),
        (Err(refusal), Some(grader)) => {
            let reason = transaction.project.for_the_record(&wording::one_line(&refusal.message));
            transaction.record(Event::GradeFailed { grader, reason })?;
            Err(Refusal { instruction: "this token is spent: ask the orchestrator for a fresh one".into(), ..refusal })
        }
    };
    transaction.note().and(outcome)
}

/// The last JSON object with a verdict, wherever an agent put it among its words.
fn report_in(text: &str) -> Option<Value> {
    let objects =
        text.rmatch_indices('{').take(100_000).filter(|(start, _)| text[start + 1..].trim_start().starts_with('"'));
    let mut values = objects
        .filter_map(|(start, _)| serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>().next()?.ok());
    values.find(|value| value.get("verdict").is_some())
}

fn run_command(call: &Call, project: &Project, grader: &Grader, words: &[String]) -> Result<Verdict> {
    let mut transaction = Transaction::open(call, project.clone(), "grade")?;
    let (token, folder) = (assign(&mut transaction, &grader.name)?, tempfile::tempdir().at(&std::env::temp_dir())?);
    transaction.note()?;
    briefing::prepare(project, &transaction.state, &grader.name, folder.path())?;
    let limit = Duration::from_secs_f64(grader.minutes.unwrap_or(transaction.state.policy().ticket_minutes) * 60.0);
    let manifest = transaction.state.unsettled_round()?.manifest.clone();
    drop(transaction);

    let (prompt, written) = (folder.path().join("prompt.txt"), folder.path().join("report.json"));
    // It runs in a folder of its own, and must still find the project's scripts.
    let scripts = trust::files_of(project, [words]);
    let is_script = |word: &str| ProjectPath::new(word).is_ok_and(|path| scripts.contains_key(&path));
    let anchored = |(at, word): (usize, &String)| {
        if at > 0 && is_script(word) { format!("{{project}}/{word}") } else { word.clone() }
    };
    let mut command = process::configured(
        project,
        &words.iter().enumerate().map(anchored).collect::<Vec<_>>(),
        &[("{prompt}", &prompt.to_string_lossy()), ("{report}", &written.to_string_lossy())],
    );
    command.current_dir(folder.path()).stdin(File::open(&prompt).at(&prompt)?);
    command
        .env("BLENDGATE_EVIDENCE_KEY", manifest.evidence_key().to_string())
        .env("BLENDGATE_SCENE_HASH", manifest.scene.sha256.to_string());
    // It ran with the user's environment, so what it printed is for the caller and not for the journal.
    let mut said = String::new();
    let report = process::run(call, command, limit, || {}).and_then(|finished| {
        let text = std::fs::read_to_string(&written).unwrap_or_else(|_| finished.output.clone());
        let cause = if finished.status.success() {
            "printed no JSON report".into()
        } else {
            format!("failed ({})", finished.status)
        };
        said = finished.last_words();
        let failure = || Refusal::invalid(format!("its command {cause}"), "");
        report_in(&text).filter(|_| finished.status.success()).ok_or_else(failure)
    });
    let ended = Timestamp::now();
    call.proceed()?;
    let said = said.lines().filter(|_| report.is_err()).collect::<Vec<_>>();
    hand_in(&mut Transaction::open(call, project.clone(), "grade")?, &token, report, ended)
        .map_err(|refusal| refusal.notes(said))
}

fn attempt(grader: &str, result: Result<Verdict>) -> Attempt {
    Attempt {
        grader: grader.into(),
        verdict: result.as_ref().ok().copied(),
        failure: result.err().map(|refusal| refusal.message),
        token: None,
    }
}

/// Starts every grader that has not reported, or those named.
fn start_graders(call: &Call, only: &[String]) -> Result<Reply<Graded>> {
    let project = call.project()?;
    let mut transaction = Transaction::open(call, project.clone(), "grade")?;
    let round = transaction.state.unsettled_round()?.clone();
    review::demand_round_stands(&mut transaction)?;
    let awaited = round.awaited();
    if let Some(unknown) = only.iter().find(|name| !awaited.contains(&name.as_str())) {
        return Err(Refusal::invalid(
            format!("round {} awaits no report from {unknown:?}", round.manifest.name()),
            transaction.state.next().instruction,
        ));
    }
    let graders = awaited.into_iter().filter(|name| only.is_empty() || only.iter().any(|wanted| wanted == name));
    let (commands, others): (Vec<_>, Vec<_>) = graders
        .map(|name| briefing::described(&transaction.state, name))
        .partition(|grader| !grader.command.is_empty());
    trust::demand(
        call,
        &project,
        commands.iter().flat_map(|grader| [&grader.command[..], &grader.backup]),
        step("grade"),
    )?;

    let checks: Checks = serde_json::from_slice(&disk::read(&project.path(&round.manifest.folder.join(CHECKS_FILE)))?)
        .map_err(Refusal::internal)?;
    let mut attempts = Vec::new();
    for Grader { name, .. } in others {
        let (token, now) = (assign(&mut transaction, &name)?, transaction.now);
        attempts.push(match name.as_str() {
            TECHNICAL => attempt(
                &name,
                hand_in(&mut transaction, &token, Ok(json!(Report::technical(&round.manifest, &checks))), now),
            ),
            SPEC => attempt(
                &name,
                hand_in(&mut transaction, &token, Ok(json!(Report::spec(&round.manifest, &checks))), now),
            ),
            _ => Attempt { grader: name, token: Some(token), ..Attempt::default() },
        });
    }
    transaction.note()?;
    let workers = transaction.state.policy().max_parallel.min(commands.len() as u32);
    drop(transaction);

    let (queue, finished) = (parking_lot::Mutex::new(commands.iter()), parking_lot::Mutex::new(&mut attempts));
    let work = || {
        for grader in std::iter::from_fn(|| queue.lock().next()) {
            call.report("grade", commands.len() - queue.lock().len() - 1, commands.len(), &grader.name);
            let backup = |refusal| {
                if grader.backup.is_empty() {
                    Err(refusal)
                } else {
                    run_command(call, &project, grader, &grader.backup)
                }
            };
            let result = run_command(call, &project, grader, &grader.command).or_else(backup);
            finished.lock().push(attempt(&grader.name, result));
        }
    };
    std::thread::scope(|threads| {
        (0..workers).map(|_| threads.spawn(work)).collect::<Vec<_>>().into_iter().for_each(joined)
    });
    call.proceed()?;
    let next = match attempts.iter().find(|attempt| attempt.token.is_some()) {
        Some(attempt) if attempt.grader == SELF => advice![
            "review your own work: ",
            step("grade").option("token", "TOKEN"),
            " gives the prompt. Then ",
            step("review")
        ],
        Some(_) => advice![
            "hand each token to a grader who did not build this: an agent in the grader role, or a person with ",
            step("grade").option("token", "TOKEN"),
            ". When they have reported, ",
            step("review")
        ],
        None => state_of(&project)?.next().instruction,
    };
    reply(Graded { graders: attempts }, next)
}

fn submit(call: &Call, token: &str, report: Result<Value>) -> Result<Reply<Graded>> {
    let (project, arrived) = (crate::review::project_for(call, token)?, Timestamp::now());
    let mut transaction = Transaction::open(call, project, "grade")?;
    briefing::permit(call, &transaction.state, token)?;
    let grader = transaction.state.grader_with(Hash::of(token), arrived).map(String::from).unwrap_or_default();
    let verdict = hand_in(&mut transaction, token, report, arrived);
    _ = std::fs::remove_dir_all(briefing::own_folder(&transaction.project, token)?);
    let next = if call.role.may(Act::Direct) {
        transaction.state.next().instruction
    } else {
        "you are done; tell the orchestrator that you have reported".into()
    };
    reply(Graded { graders: vec![attempt(&grader, Ok(verdict?))] }, next)
}

impl Text for Graded {
    fn lines(&self) -> Vec<String> {
        let said = |attempt: &Attempt| {
            let token = attempt.token.as_ref().map(|token| format!("token {token}"));
            let outcome = attempt.verdict.map(|verdict| verdict.to_string()).or(token).or(attempt.failure.clone());
            format!("{}: {}", attempt.grader, outcome.unwrap_or_default())
        };
        self.graders.iter().map(said).collect()
    }
}

/// The briefing or, with a report, what became of that.
fn assess(call: &Call, token: &str, report: Option<Result<Value>>) -> Result<Reply<Answer>> {
    match report {
        Some(report) => submit(call, token, report).map(Answer::wrap),
        None => briefing::briefing(call, token).map(Answer::wrap),
    }
}

/// Start the round's graders or, with a token, act as one
#[derive(Deserialize, JsonSchema)]
pub struct Grade {
    /// Only these graders
    #[schemars(extend("terminal" = "operand"))]
    #[serde(default)]
    graders: Vec<String>,
    /// A grader's token. Alone, it gives the prompt and the evidence
    #[schemars(extend("terminal" = "alias:ticket"))]
    token: Option<String>,
    /// The report as a JSON file, or - for standard input
    #[schemars(extend("terminal" = "text"))]
    report: Option<String>,
}

impl Verb for Grade {
    type Data = Answer;

    fn run(self, call: &Call) -> Result<Reply<Answer>> {
        match (self.token, self.report) {
            (Some(token), report) => {
                assess(call, &token, report.map(|report| input::json(report.as_bytes(), "the report")))
            }
            (None, None) => {
                call.role.permit(Act::Direct).and_then(|()| start_graders(call, &self.graders)).map(Answer::wrap)
            }
            (None, Some(_)) => Err(Refusal::invalid("a report needs its grader's token", "give the token too")),
        }
    }
}

/// With a grader's token, get the evidence; then send the report
#[derive(Deserialize, JsonSchema)]
pub struct Assess {
    token: String,
    report: Option<Map<String, Value>>,
}

impl Verb for Assess {
    type Data = Answer;

    fn run(self, call: &Call) -> Result<Reply<Answer>> {
        assess(call, &self.token, self.report.map(|report| Ok(report.into())))
    }
}

/// Show the last round's summaries and pictures
#[derive(Deserialize, JsonSchema)]
pub struct ShowEvidence {}

impl Verb for ShowEvidence {
    type Data = Briefing;

    fn run(self, call: &Call) -> Result<Reply<Briefing>> {
        let project = call.project()?;
        let state = state_of(&project)?;
        let manifest = &state
            .round
            .as_ref()
            .ok_or_else(|| Refusal::wrong_state("no round has been sealed", state.next().instruction))?
            .manifest;
        let prompt = format!("Round {}, evidence key {}", manifest.name(), manifest.evidence_key());
        reply(
            Briefing {
                prompt,
                folder: project.path(&manifest.folder),
                scenes: briefing::scenes_of(&project, manifest)?,
            },
            state.next().instruction,
        )
    }
}

/// Start the round's graders
#[derive(Deserialize, JsonSchema)]
pub struct StartGraders {}

impl Verb for StartGraders {
    type Data = Graded;

    fn run(self, call: &Call) -> Result<Reply<Graded>> {
        start_graders(call, &[])
    }
}
