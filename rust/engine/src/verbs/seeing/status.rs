//! `status`. It never waits for Blender or for another call, and reads no history.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use link::BlenderKind;
use model::{
    Advice, BlockName, Difference, Hash, Next, ProjectPath, Result, Series, Stage, State,
    change::Change,
    diff,
    policy::{CONFIG_FILE, Policy, REQUIREMENTS_FILE},
    report::Verdict,
    round::{Standing, Tracked},
    wording,
    wording::{list, tag},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Project, disk};

use crate::{
    Call, Reply, blender,
    blender::job,
    pipeline::hand_edits,
    project::{scene::OnDisk, state_of},
    registry::Verb,
    reply, review, text,
    text::{Text, indented},
};

/// `links` lists them all.
const LISTED_FILES: usize = 12;

#[derive(Clone, Debug, Serialize)]
pub struct Status {
    pub root: PathBuf,
    pub scene: ProjectPath,
    pub blender: Series,
    pub stage: Stage,
    pub entry: u64,
    pub policy: Policy,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<model::problem::Waiver>,
    /// Edited since they were registered, to no effect yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unregistered: Vec<ProjectPath>,
    pub change: Option<Change>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub work_in_progress: BTreeMap<u32, String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub protected: BTreeSet<BlockName>,
    pub round: Option<RoundStatus>,
    pub outside: Option<Outside>,
    /// Only in a project of several scene files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub links: Option<super::links::LinkMap>,
    /// What another call, or a Blender, is doing now.
    pub busy: Option<String>,
    /// A render or a script is running beside the writer.
    pub rendering: bool,
    /// The artist's window if one has the scene open, and else the worker.
    pub writer: Option<Writer>,
    /// Edits that have not reached that window yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undelivered: Vec<u64>,
    pub build: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct Writer {
    #[serde(rename = "station")]
    pub kind: BlenderKind,
    pub pid: u32,
    pub version: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Outside {
    /// Saved to the scene file.
    pub changes: Vec<Difference>,
    /// Unsaved in the open window, when that last looked.
    pub flagged: Vec<BlockName>,
    pub message: String,
    #[serde(skip)]
    next: Option<Advice>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RoundStatus {
    pub name: String,
    pub folder: ProjectPath,
    pub evidence_key: Hash,
    pub pictures: Vec<PathBuf>,
    pub verdict: Option<Verdict>,
    pub approved: bool,
    pub stale: bool,
    pub awaited: Vec<String>,
    pub findings: Vec<Tracked>,
}

fn round_status(project: &Project, state: &State) -> Option<RoundStatus> {
    let round = state.round.as_ref()?;
    let findings = round
        .decision
        .iter()
        .flat_map(|decision| &decision.findings)
        .filter(|tracked| tracked.status != Standing::Fixed);
    Some(RoundStatus {
        name: round.manifest.name(),
        folder: round.manifest.folder.clone(),
        evidence_key: round.manifest.evidence_key(),
        pictures: round.manifest.pictures().map(|path| project.path(&path)).collect(),
        verdict: round.verdict(),
        approved: round.approved,
        stale: state.fresh_round().is_err(),
        awaited: round.awaited().into_iter().map(String::from).collect(),
        findings: findings.cloned().collect(),
    })
}

fn unregistered(project: &Project, state: &State) -> Vec<ProjectPath> {
    let frozen = state.registration.iter().flat_map(|registration| &registration.documents);
    let own = frozen.filter(|(path, _)| [CONFIG_FILE, REQUIREMENTS_FILE].contains(&path.as_str()));
    own.filter(|(path, hash)| !project.holds(path, **hash)).map(|(path, _)| path.clone()).collect()
}

/// The diff is worked out once for each version of the file.
fn saved_outside(call: &Call, project: &Project, state: &State) -> Option<Outside> {
    let refusal = match OnDisk::of(project, state) {
        Ok(on_disk) if on_disk.looks_accepted() => return None,
        // Until it is taken in, what the window merely lacked would pass for the artist's deletions.
        Ok(on_disk)
            if hand_edits::SavedByWindow::find(project).is_some() && !blender::window::waiting(project).is_empty() =>
        {
            return Some(Outside { message: format!("the artist has saved {}", on_disk.path), ..Outside::default() });
        }
        Ok(on_disk) if on_disk.id.blender != on_disk.accepted.blender => {
            return Some(Outside {
                message: format!("{} was saved by Blender {}", on_disk.path, on_disk.id.blender),
                ..Outside::default()
            });
        }
        Ok(on_disk) => {
            let (cache, key) = (project.own("outside.json"), (on_disk.id.sha256, on_disk.accepted.sha256));
            let known =
                disk::read_cache::<((Hash, Hash), Option<model::Refusal>)>(&cache).filter(|(known, _)| *known == key);
            let found = known.unwrap_or_else(|| (key, hand_edits::demand_accepted(call, project, &on_disk).err()));
            disk::write_cache(&cache, &found);
            found.1?
        }
        Err(refusal) => refusal,
    };
    let changes = refusal
        .details
        .get("changes")
        .and_then(|changes| serde_json::from_value(changes.clone()).ok())
        .unwrap_or_default();
    let message = refusal.message.lines().next().unwrap_or_default().into();
    Some(Outside { changes, flagged: Vec::new(), message, next: Some(refusal.instruction) })
}

/// Show where the project stands, and the one next step
#[derive(Deserialize, JsonSchema)]
pub struct ShowStatus {}

impl Verb for ShowStatus {
    type Data = Status;

    fn run(self, call: &Call) -> Result<Reply<Status>> {
        let project = call.project()?;
        if call.is_from_panel() {
            crate::project::known::PROJECTS.remember(&project.root);
        }
        let (activity, mut state) = (project.activity(), state_of(&project)?);
        review::mark_outdated(&project, &mut state);
        let greeted = |kind| Some((kind, blender::greet(&project, kind)?));
        let writer = greeted(BlenderKind::Window).or_else(|| greeted(BlenderKind::Background));
        let has_window = writer.as_ref().is_some_and(|(kind, _)| *kind == BlenderKind::Window);
        let mut outside = if activity.is_some() { None } else { saved_outside(call, &project, &state) };
        if let Some((_, window)) = writer.as_ref().filter(|(_, writer)| !writer.flagged.is_empty()) {
            let unsaved = || Outside {
                message: "the open Blender window has edits that no batch made".into(),
                ..Outside::default()
            };
            outside.get_or_insert_with(unsaved).flagged.clone_from(&window.flagged);
        }
        let running = job::running(&project);
        let in_blender =
            writer.iter().cloned().chain(greeted(BlenderKind::Reader)).find_map(|(_, greeting)| greeting.busy);
        let Next { stage, instruction } = match &outside {
            Some(Outside { next, .. }) => Next {
                stage: Stage::OutsideChange,
                instruction: next.clone().unwrap_or_else(|| match state.policy().hand_edits.stops() {
                    true => hand_edits::adopt_or_discard(),
                    false => model::advice![
                        "go on: the next edit commits that work as the user's. ",
                        hand_edits::adopt_or_discard()
                    ],
                }),
            },
            None if writer.as_ref().is_some_and(|(_, writer)| writer.paused) => {
                Next { stage: Stage::Paused, instruction: "wait: the artist has paused the agent".into() }
            }
            None => state.next(),
        };
        let (scene, id) = state.accepted()?;
        let status = Status {
            scene: scene.clone(),
            blender: id.blender,
            stage,
            entry: state.seq,
            policy: state.policy(),
            waivers: state.waivers(),
            unregistered: unregistered(&project, &state),
            round: round_status(&project, &state),
            outside,
            rendering: running.is_some(),
            undelivered: blender::window::waiting(&project)
                .iter()
                .filter(|_| has_window)
                .map(|arrival| arrival.entry)
                .collect(),
            build: link::BUILD,
            busy: activity.or(running).or(in_blender),
            writer: writer.map(|(kind, greeting)| Writer { kind, pid: greeting.pid, version: greeting.version }),
            links: state.has_several_files().then(|| super::links::LinkMap::read(&project, &state, Some(LISTED_FILES))),
            root: project.root,
            protected: state.file.protected,
            change: state.file.change,
            work_in_progress: state.file.unfinished,
        };
        reply(status, instruction)
    }
}

impl Text for Status {
    fn lines(&self) -> Vec<String> {
        let policy = format!("review {}, autonomy {}", tag(&self.policy.review), tag(&self.policy.autonomy));
        let mut lines = vec![format!(
            "{}: {} (Blender {}, {policy})",
            self.scene,
            tag(&self.stage).replace('-', " "),
            self.blender
        )];
        let edited = |path| format!("{path} has been edited, which counts once the user runs `blendgate register`");
        lines.extend(self.unregistered.iter().map(edited));
        lines.extend(self.busy.iter().map(|activity| format!("busy: {activity}")));
        lines.extend(
            self.writer.iter().map(|writer| {
                format!("writer: {} Blender {}, process {}", tag(&writer.kind), writer.version, writer.pid)
            }),
        );
        lines.extend(
            (!self.undelivered.is_empty()).then(|| format!("not in the window yet: entry {}", list(&self.undelivered))),
        );
        lines.extend((!self.protected.is_empty()).then(|| format!("protected: {}", wording::list(&self.protected))));
        lines.extend(self.change.iter().flat_map(Text::lines));
        lines.extend(
            self.work_in_progress
                .iter()
                .map(|(number, outcome)| format!("work in progress: change {number}, {outcome}")),
        );
        if let Some(round) = &self.round {
            let verdict = round.verdict.map_or("no verdict yet".into(), |verdict| verdict.to_string());
            lines.push(format!(
                "round {}: {verdict}{}{}",
                round.name,
                if round.approved { ", approved" } else { "" },
                if round.stale { ", stale" } else { "" }
            ));
            lines.extend(indented(round.findings.iter().map(text::finding)));
        }
        if let Some(outside) = &self.outside {
            lines.push(outside.message.clone());
            lines.extend(indented(
                diff::lines(&outside.changes)
                    .into_iter()
                    .chain((!outside.flagged.is_empty()).then(|| list(&outside.flagged))),
            ));
        }
        lines.extend(self.links.iter().flat_map(Text::lines));
        lines
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"stage": self.stage, "busy": self.busy, "state": self.lines()}))
    }
}
