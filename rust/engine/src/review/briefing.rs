//! What a grader is given: its prompt, and its own copy of the evidence.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use model::{
    Hash, Result, State, advice,
    policy::{Grader, SELF},
    role::Act,
    round::Standing,
    step,
};
use serde::Serialize;
use serde_json::{Value, json};
use store::{Project, disk};

use crate::{
    Call, Reply,
    project::{state_of, templates},
    reply,
    review::picture,
    text::Text,
};

const DEFAULT_STEPS: u32 = 20;

/// Models see no more detail than this in a picture.
const PICTURE_SIDE: u32 = 1568;

#[derive(Clone, Debug, Serialize)]
pub struct Briefing {
    pub prompt: String,
    /// This grader's own copy of the evidence.
    pub folder: PathBuf,
    /// Each scene's summary and picture.
    #[serde(skip)]
    pub scenes: Vec<(String, Vec<u8>)>,
}

pub fn described(state: &State, name: &str) -> Grader {
    let registered = state
        .registration
        .iter()
        .flat_map(|registration| &registration.config.graders)
        .find(|grader| grader.name == name);
    let focus = "Your own work, against each requirement. It goes on record as a self-review.";
    let own = || Grader {
        name: name.into(),
        focus: focus.into(),
        command: Vec::new(),
        backup: Vec::new(),
        minutes: None,
        steps: None,
    };
    registered.cloned().unwrap_or_else(own)
}

/// Copies the evidence, and no report, into `folder`. Gives the prompt.
pub fn prepare(project: &Project, state: &State, name: &str, folder: &Path) -> Result<String> {
    let (round, grader) = (state.unsettled_round()?, described(state, name));
    let manifest = &round.manifest;
    for path in manifest.evidence.keys().map(|path| path.as_str()).chain(["manifest.json"]) {
        disk::write(&folder.join(path), disk::read(&project.path(&manifest.folder.join(path)))?)?;
    }
    let requirements =
        state.registered()?.requirements.iter().filter(|requirement| manifest.requirements.contains(&requirement.id));
    let earlier = state.findings.iter().filter(|tracked| tracked.grader == name && tracked.status != Standing::Fixed);
    let values = json!({
        "grader": grader, "manifest": manifest, "name": manifest.name(), "evidence_key": manifest.evidence_key(),
        "goal": state.registered()?.config.goal, "requirements": requirements.collect::<Vec<_>>(),
        "expires": round.assignments.get(name).map(|assignment| format!("{:.0}", assignment.expires)),
        "minutes": grader.minutes.unwrap_or(state.policy().ticket_minutes), "steps": grader.steps.unwrap_or(DEFAULT_STEPS),
        "earlier_report": state.earlier_reports.get(name), "earlier_findings": earlier.collect::<Vec<_>>(),
    });
    let prompt = templates::render("prompt.txt", &values)?;
    disk::write(&folder.join("prompt.txt"), &prompt).map(|()| prompt)
}

/// An agent may hold the token of its own self-review, and of no other grader.
pub fn permit(call: &Call, state: &State, token: &str) -> Result<()> {
    let own = state
        .round
        .as_ref()
        .and_then(|round| round.assignments.get(SELF))
        .is_some_and(|assignment| assignment.ticket == Hash::of(token));
    call.role.permit(if own && call.role.may(Act::Direct) { Act::Direct } else { Act::Grade })
}

pub fn own_folder(project: &Project, token: &str) -> Result<PathBuf> {
    Ok(crate::blender::address(project, link::BlenderKind::Reader)?.file(&Hash::of(token).short()))
}

pub fn scenes_of(project: &Project, manifest: &model::round::Manifest) -> Result<Vec<(String, Vec<u8>)>> {
    let scene = |png: model::ProjectPath| {
        let summary =
            String::from_utf8_lossy(&disk::read(&project.path(&png).with_file_name("scene.txt"))?).into_owned();
        Ok((summary, picture::fitted(disk::read(&project.path(&png))?, PICTURE_SIDE)?))
    };
    manifest.pictures().map(scene).collect()
}

pub fn briefing(call: &Call, token: &str) -> Result<Reply<Briefing>> {
    let project = super::project_for(call, token)?;
    let state = state_of(&project)?;
    permit(call, &state, token)?;
    let (grader, folder) = (state.grader_with(Hash::of(token), Timestamp::now())?, own_folder(&project, token)?);
    let prompt = prepare(&project, &state, grader, &folder)?;
    let scenes = scenes_of(&project, &state.unsettled_round()?.manifest)?;
    reply(
        Briefing { prompt, folder, scenes },
        advice![
            "judge the evidence, then send the report: ",
            step("grade").option("token", "TOKEN").option("report", "REPORT")
        ],
    )
}

impl Text for Briefing {
    fn lines(&self) -> Vec<String> {
        vec![self.prompt.clone(), format!("The evidence is in {}", self.folder.display())]
    }

    fn text_for_agent(&self) -> String {
        self.scenes.iter().fold(self.prompt.clone(), |text, (summary, _)| format!("{text}\n{summary}"))
    }

    fn pictures(&self) -> Vec<&[u8]> {
        self.scenes.iter().map(|(_, png)| png.as_slice()).collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(
            json!({"prompt": self.prompt, "scenes": self.scenes.iter().map(|(summary, _)| summary).collect::<Vec<_>>()}),
        )
    }
}
