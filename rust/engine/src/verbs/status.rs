//! `status`. It never waits for Blender or for another call, and reads no history.

use std::{collections::BTreeMap, path::PathBuf};

use link::Station;
use model::{
    BlockName, Difference, Hash, Next, ProjectPath, Result, Series, Stage, State,
    change::Change,
    policy::{CONFIG_FILE, Policy, REQUIREMENTS_FILE},
    report::Verdict,
    role::Act,
    round::{Standing, Tracked},
};
use serde::Serialize;

use crate::{Call, Reply, blender, project::Project, reply, scene::OnDisk};

#[derive(Clone, Debug, Serialize)]
pub struct Status {
    pub root: PathBuf,
    pub scene: ProjectPath,
    pub blender: Series,
    pub stage: Stage,
    pub entry: u64,
    pub policy: Policy,
    /// Edited since they were registered, to no effect yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unregistered: Vec<ProjectPath>,
    pub change: Option<Change>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub work_in_progress: BTreeMap<u32, String>,
    pub round: Option<RoundStatus>,
    pub outside: Option<Outside>,
    /// What another call, or a Blender, is doing now.
    pub busy: Option<String>,
    /// A render or a script is running beside the writer.
    pub rendering: bool,
    pub writer: Option<Writer>,
    pub build: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct Writer {
    pub station: Station,
    pub pid: u32,
    pub version: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Outside {
    /// Saved to the scene file.
    pub changes: Vec<Difference>,
    /// An early warning from the open window; only the next diff is sure.
    pub flagged: Vec<BlockName>,
    pub message: String,
    #[serde(skip)]
    next: Option<String>,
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
        Ok(on_disk) if on_disk.id.blender != on_disk.accepted.blender => {
            return Some(Outside {
                message: format!("{} was saved by Blender {}", on_disk.path, on_disk.id.blender),
                ..Outside::default()
            });
        }
        Ok(on_disk) => {
            let (cache, key) = (project.local("outside.json"), (on_disk.id.sha256, on_disk.accepted.sha256));
            let known = crate::disk::read_cache::<((Hash, Hash), Option<model::Refusal>)>(&cache)
                .filter(|(known, _)| *known == key);
            let found = known.unwrap_or_else(|| (key, on_disk.demand_accepted(call, project).err()));
            crate::disk::write_cache(&cache, &found);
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

pub fn status(call: &Call) -> Result<Reply<Status>> {
    let project = call.project(Act::Observe)?;
    let (activity, mut state) = (project.activity(), project.state()?);
    crate::review::mark_outdated(&project, &mut state);
    let greeted = |station| Some((station, blender::greet(&project.root, station)?));
    let writer = greeted(Station::Window).or_else(|| greeted(Station::Background));
    let mut outside = if activity.is_some() { None } else { saved_outside(call, &project, &state) };
    if let Some((_, window)) = writer.as_ref().filter(|(_, writer)| !writer.flagged.is_empty()) {
        let unsaved =
            || Outside { message: "the open Blender window has edits that no batch made".into(), ..Outside::default() };
        outside.get_or_insert_with(unsaved).flagged.clone_from(&window.flagged);
    }
    let running = crate::job::running(&project);
    let in_blender = writer.iter().cloned().chain(greeted(Station::Reader)).find_map(|(_, greeting)| greeting.busy);
    let Next { stage, instruction } = match &outside {
        Some(Outside { next, .. }) => {
            Next { stage: Stage::OutsideChange, instruction: next.as_deref().unwrap_or(crate::outside::NEXT).into() }
        }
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
        unregistered: unregistered(&project, &state),
        round: round_status(&project, &state),
        outside,
        rendering: running.is_some(),
        build: link::BUILD,
        busy: activity.or(running).or(in_blender),
        writer: writer.map(|(station, greeting)| Writer { station, pid: greeting.pid, version: greeting.version }),
        root: project.root,
        change: state.change,
        work_in_progress: state.unfinished,
    };
    reply(status, instruction)
}
