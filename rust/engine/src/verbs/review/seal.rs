//! `finalize` and `seal`: the scene is declared done, rendered from its saved file, and frozen as evidence.

use std::{collections::BTreeMap, path::PathBuf};

use link::{Request, message::Evidence};
use model::{
    Event, Hash, Kind, Problem, ProjectPath, Refusal, Result, Severity, State, advice,
    report::Checks,
    round::{CHECKS_FILE, Manifest, REVIEWS_FOLDER},
    scope, step, wording,
    wording::{count, list},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{disk, disk::At};

use crate::{
    Call, Reply,
    assets::usage,
    blender::{Blender, trusted::Trusted},
    pipeline::{hand_edits, transaction::Transaction},
    project::{paths, scene::OnDisk, templates},
    registry::Verb,
    reply, review,
    review::{picture, picture::Statistics},
    text,
    text::{Text, committed, indented},
    verbs::seeing::check,
};

#[derive(Clone, Debug, Serialize)]
pub struct Finalized {
    pub fingerprint: Hash,
    /// What the built-in technical grader is going to find.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Sealed {
    /// The round's folder.
    pub round: PathBuf,
    pub name: String,
    pub evidence_key: Hash,
    pub graders: Vec<String>,
    pub pictures: Vec<PathBuf>,
    pub commit: String,
}

/// The scenes that the change declares, and those that the requirements speak of. For the whole project, all that
/// have something to show.
fn scenes_to_seal(state: &State, on_disk: &OnDisk) -> Result<Vec<String>> {
    let content = on_disk.read()?.content;
    let (current, showing) = (content.current_scene().unwrap_or_default(), content.scenes_with_a_picture());
    let declared: Vec<_> = state.change.iter().flat_map(|change| &change.declaration.scope.scenes).collect();
    let chosen = |name: &&str| match declared.is_empty() {
        true => showing.contains(name),
        false => declared.iter().any(|pattern| scope::matches(pattern, name)),
    };
    let mut scenes: Vec<_> = content.names(Kind::Scene).filter(chosen).map(String::from).collect();
    scenes.sort_by_key(|name| name != current);
    Ok(if scenes.is_empty() { vec![current.into()] } else { scenes })
}

/// A scene's name as a folder that every system can hold, and that no other scene of the round has.
fn folder_name(scene: &str, taken: &mut Vec<String>) -> String {
    let safe = paths::portable(&scene.chars().take(60).collect::<String>());
    let name = (1..)
        .map(|number| if number == 1 { safe.to_owned() } else { format!("{safe}-{number}") })
        .find(|name| !taken.contains(&name.to_lowercase()));
    taken.extend(name.iter().map(|name| name.to_lowercase()));
    name.unwrap_or_default()
}

fn pretty(value: &impl Serialize) -> Vec<u8> {
    format!("{:#}\n", json!(value)).into_bytes()
}

fn evidence_files(evidence: &Evidence, checks: &Checks) -> Result<BTreeMap<ProjectPath, Vec<u8>>> {
    let (mut files, mut taken) = (BTreeMap::from([(ProjectPath::fixed(CHECKS_FILE), pretty(checks))]), Vec::new());
    for (facts, path) in &evidence.scenes {
        let png = disk::read(path)?;
        let statistics = Statistics::of(&picture::decode(&png)?);
        if statistics.is_blank() {
            let message = format!(
                "scene {} renders blank ({})",
                facts.name,
                wording::list(statistics.flags.iter().map(wording::tag))
            );
            return Err(Refusal::wrong_state(
                message,
                advice!["light it and aim its camera; ", step("look"), " shows it. No round was made"],
            ));
        }
        let problems: Vec<_> = checks.problems.iter().filter(|problem| problem.scene == facts.name).collect();
        let summary =
            templates::render("scene.txt", &json!({"scene": facts, "problems": problems, "picture": statistics}))?;
        let folder = ProjectPath::fixed("_evidence/scenes").join(&folder_name(&facts.name, &mut taken));
        files.extend(
            [("camera.png", png), ("scene-facts.json", pretty(facts)), ("scene.txt", summary.into())]
                .map(|(name, bytes)| (folder.join(name), bytes)),
        );
    }
    Ok(files)
}

/// Declare the scene as it is ready to be sealed
#[derive(Deserialize, JsonSchema)]
pub struct Finalize {
    /// What was done, for the record
    #[schemars(extend("terminal" = "-m"))]
    message: Option<String>,
}

impl Verb for Finalize {
    type Data = Finalized;

    fn run(self, call: &Call) -> Result<Reply<Finalized>> {
        let Self { message } = self;
        let mut transaction = Transaction::open(call, call.project()?, "finalize")?;
        transaction.state.registered()?;
        let fingerprint = hand_edits::settled_scene(&mut transaction)?.accepted.fingerprint;
        transaction.let_others_commit();
        let mut problems = check::check(call, None, None, Vec::new(), None)?.data.problems;
        problems.retain(|problem| problem.counts(Severity::Warning));
        transaction.record(Event::Finalized { fingerprint, summary: message.unwrap_or_default() })?;
        transaction.note()?;
        reply(Finalized { fingerprint, problems }, transaction.state.next().instruction)
    }
}

/// Render the saved scene and freeze the evidence of a round
#[derive(Deserialize, JsonSchema)]
pub struct Seal {
    /// Cover every requirement, whichever the open change serves
    #[serde(default)]
    full: bool,
}

impl Verb for Seal {
    type Data = Sealed;

    fn run(self, call: &Call) -> Result<Reply<Sealed>> {
        let Self { full } = self;
        let project = call.project()?;
        let mut transaction = Transaction::open(call, project.clone(), "seal")?;
        let on_disk = hand_edits::settled_scene(&mut transaction)?;
        transaction.state.may_seal()?;
        review::demand_frozen(&transaction)?;
        let state = transaction.state.clone();
        // The render may take long, and other calls need not wait for it. What they change refuses the seal at its end.
        drop(transaction);

        let (registration, ids) = (state.registered()?, state.requirements_to_seal(full));
        let requirements: Vec<_> =
            registration.requirements.iter().filter(|requirement| ids.contains(&requirement.id)).collect();
        let criteria = (
            requirements.iter().flat_map(|requirement| requirement.expect.clone()).collect(),
            registration.config.waivers.clone(),
        );
        let (scenes, folder) = (scenes_to_seal(&state, &on_disk)?, tempfile::tempdir().at(&std::env::temp_dir())?);
        let blender = Blender::reader(call, Some(&project), Some(on_disk.accepted.blender))?;
        let uses = usage::uses(&project, &state, &blender, Some(on_disk.source.clone()))?;
        let asset_receipt = state.asset_receipt_for(&uses)?;
        let trusted = Trusted {
            project: Some(&project),
            blend: &on_disk.source.path.clone(),
            writes: vec![folder.path().into()],
        };
        let evidence: Evidence = trusted.ask_if_needed(
            call,
            &blender,
            &Request::Evidence {
                source: on_disk.source,
                scenes: scenes.clone(),
                criteria,
                folder: folder.path().into(),
                may_lack_camera: state.scene_path != state.first,
            },
        )?;
        drop(blender);
        let mut outcomes = evidence.inspection.outcomes.iter().cloned();
        let by_requirement = requirements
            .iter()
            .map(|requirement| (requirement.id.clone(), outcomes.by_ref().take(requirement.expect.len()).collect()));
        let checks = Checks { problems: evidence.inspection.problems.clone(), requirements: by_requirement.collect() };
        let files = evidence_files(&evidence, &checks)?;

        let mut transaction = Transaction::open(call, project.clone(), "seal")?;
        let (round, change) = (transaction.state.rounds_sealed + 1, state.change.as_ref());
        let manifest = Manifest {
            format: model::FORMAT,
            round,
            folder: ProjectPath::fixed(format!(
                "{REVIEWS_FOLDER}/R{round:02}-{}",
                transaction.now.strftime("%Y%m%dT%H%M%SZ")
            )),
            scene_path: on_disk.path,
            scene: on_disk.accepted,
            blender_version: evidence.version.clone(),
            base_commit: transaction.repository()?.head()?.map(|head| head.to_string()).unwrap_or_default(),
            registration: registration.hash(),
            specs: registration.documents.clone(),
            change: change.map(|change| change.number),
            milestone: change.and_then(|change| change.declaration.milestone.clone()).unwrap_or_else(|| "final".into()),
            tasks: change
                .iter()
                .map(|change| format!("C{:03}: {}", change.number, change.declaration.outcome))
                .collect(),
            full_spec: ids.len() == state.requirements().count(),
            graders: state.roster(&ids),
            requirements: ids,
            scenes,
            self_review: !registration.config.policy.reviewed(),
            evidence: files.iter().map(|(path, bytes)| (path.clone(), Hash::of(bytes))).collect(),
            uses: usage::hashed(&project, &state, uses.keys()),
            asset_receipt,
        };
        let evidence_key = manifest.evidence_key();
        let mut sealed = json!(manifest);
        sealed["evidence_key"] = json!(evidence_key);
        let page = templates::render(
            "round.md",
            &json!({"manifest": sealed, "name": manifest.name(), "requirements": requirements}),
        )?;
        let own = [
            ("manifest.json", pretty(&sealed)),
            ("REVIEW.md", page.into()),
            (".gitattributes", "*.json -text\n*.txt -text\n*.md -text\n".into()),
        ];
        for (path, bytes) in files.into_iter().chain(own.map(|(name, bytes)| (ProjectPath::fixed(name), bytes))) {
            transaction.write_record(&manifest.folder.join(path.as_str()), bytes)?;
        }
        transaction.record(Event::Sealed { manifest: manifest.clone().into(), evidence_key })?;
        let (commit, pictures) = (transaction.commit()?, manifest.pictures().map(|path| project.path(&path)).collect());
        let sealed = Sealed {
            round: project.path(&manifest.folder),
            name: manifest.name(),
            evidence_key,
            graders: manifest.graders,
            pictures,
            commit,
        };
        reply(sealed, transaction.state.next().instruction)
    }
}

impl Text for Finalized {
    fn lines(&self) -> Vec<String> {
        [format!("Finalized, with {}", count(self.problems.len(), "problem"))]
            .into_iter()
            .chain(indented(text::problems(&self.problems)))
            .collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"finalized": self.lines()}))
    }
}

impl Text for Sealed {
    fn lines(&self) -> Vec<String> {
        let body = [
            self.round.display().to_string(),
            format!("evidence key {}", self.evidence_key),
            format!("graders: {}", list(&self.graders)),
        ];
        [format!("Sealed round {}{}", self.name, committed(Some(&self.commit)))]
            .into_iter()
            .chain(indented(body))
            .collect()
    }
}
