//! A round: one seal, its graders' reports, and the verdict that follows from them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Hash, ProjectPath, SceneId,
    report::{Assessment, Finding, Report, Verdict},
};

pub const REVIEWS_FOLDER: &str = "Documents/Reviews";
/// Within a round's folder.
pub const CHECKS_FILE: &str = "_evidence/checks.json";

/// What was sealed. The evidence key is the SHA-256 of this, as compact JSON with sorted keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub round: u32,
    pub folder: ProjectPath,
    pub scene_path: ProjectPath,
    pub scene: SceneId,
    pub blender_version: String,
    pub base_commit: String,
    pub registration: Hash,
    pub specs: BTreeMap<ProjectPath, Hash>,
    /// The change under review, if one is open.
    pub change: Option<u32>,
    pub milestone: String,
    pub tasks: Vec<String>,
    pub requirements: Vec<String>,
    /// It covers every requirement.
    pub full_spec: bool,
    pub scenes: Vec<String>,
    pub graders: Vec<String>,
    pub self_review: bool,
    /// By their paths within the round's folder.
    pub evidence: BTreeMap<ProjectPath, Hash>,
    /// The files that the scene uses, relative to the project. None for one that is missing.
    pub uses: BTreeMap<String, Option<Hash>>,
    /// The journal entry of the strict asset check, if the scene uses assets.
    pub asset_receipt: Option<u64>,
}

impl Manifest {
    pub fn evidence_key(&self) -> Hash {
        Hash::of_json(self)
    }

    pub fn pictures(&self) -> impl Iterator<Item = ProjectPath> {
        self.evidence.keys().filter(|path| path.file_name() == "camera.png").map(|path| self.folder.join(path.as_str()))
    }

    pub fn name(&self) -> String {
        format!("R{:02}", self.round)
    }
}

/// A grader's ticket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub ticket: Hash,
    pub expires: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    New,
    Open,
    Fixed,
    Regressed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tracked {
    pub grader: String,
    pub status: Standing,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub verdict: Verdict,
    /// Faults of the tooling, not of the design.
    pub blockers: Vec<String>,
    pub requirements: BTreeMap<String, Assessment>,
    pub findings: Vec<Tracked>,
}

impl Decision {
    /// Whether two decisions are the same but for their wording, which a later release may change.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let data = |decision: &Self| {
            let finding = |tracked: &Tracked| (tracked.grader.clone(), tracked.status, tracked.finding.data());
            let findings: Vec<_> = decision.findings.iter().map(finding).collect();
            (decision.verdict, decision.blockers.len(), decision.requirements.clone(), findings)
        };
        data(self) == data(other)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub manifest: Manifest,
    pub assignments: BTreeMap<String, Assignment>,
    pub reports: BTreeMap<String, Report>,
    /// Why a grader's last attempt did not count.
    pub failures: BTreeMap<String, String>,
    pub decision: Option<Decision>,
    /// The user's verdict in place of the graders'.
    pub overruled: Option<Verdict>,
    pub approved: bool,
    /// A file that the scene uses has changed since.
    pub outdated_by: Option<ProjectPath>,
}

impl Round {
    pub fn new(manifest: Manifest) -> Self {
        let (assignments, reports, failures) = Default::default();
        Self {
            manifest,
            assignments,
            reports,
            failures,
            decision: None,
            overruled: None,
            approved: false,
            outdated_by: None,
        }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.overruled.or(self.decision.as_ref().map(|decision| decision.verdict))
    }

    pub fn is_settled(&self) -> bool {
        self.verdict().is_some_and(|verdict| verdict != Verdict::Blocked)
    }

    /// The graders with no valid report yet.
    pub fn awaited(&self) -> Vec<&str> {
        self.manifest.graders.iter().filter(|grader| !self.reports.contains_key(*grader)).map(String::as_str).collect()
    }

    /// The requirements that no report has passed or failed.
    pub fn unassessed(&self) -> Vec<&str> {
        self.manifest
            .requirements
            .iter()
            .filter(|id| self.assessment(id) == Assessment::NotAssessed)
            .map(String::as_str)
            .collect()
    }

    fn assessment(&self, id: &str) -> Assessment {
        let results: Vec<_> = self.reports.values().filter_map(|report| Some(report.result(id)?.result)).collect();
        [Assessment::Fail, Assessment::Pass]
            .into_iter()
            .find(|result| results.contains(result))
            .unwrap_or(Assessment::NotAssessed)
    }

    /// `earlier` are the findings as the last settled round left them.
    pub fn decide(&self, earlier: &[Tracked]) -> Decision {
        let missing = self.awaited().into_iter().map(|grader| match self.failures.get(grader) {
            Some(reason) => format!("{grader} gave no valid report: {reason}"),
            None => format!("{grader} has not reported"),
        });
        let blockers: Vec<_> =
            missing.chain(self.unassessed().into_iter().map(|id| format!("nobody assessed {id}"))).collect();
        let verdict = match self.reports.values().all(|report| report.verdict == Verdict::Pass) {
            _ if !blockers.is_empty() => Verdict::Blocked,
            true => Verdict::Pass,
            false => Verdict::ChangesRequired,
        };
        let requirements = self.manifest.requirements.iter().map(|id| (id.clone(), self.assessment(id))).collect();
        Decision { verdict, blockers, requirements, findings: self.track(earlier) }
    }

    fn track(&self, earlier: &[Tracked]) -> Vec<Tracked> {
        let mut earlier: BTreeMap<_, _> =
            earlier.iter().map(|old| ((old.grader.clone(), old.finding.id()), old)).collect();
        let mut tracked = Vec::new();
        for (grader, report) in &self.reports {
            for finding in &report.findings {
                let status = match earlier.remove(&(grader.clone(), finding.id())).map(|old| old.status) {
                    None => Standing::New,
                    Some(Standing::Fixed) => Standing::Regressed,
                    Some(_) => Standing::Open,
                };
                tracked.push(Tracked {
                    grader: grader.clone(),
                    status,
                    finding: Finding { id: Some(finding.id()), ..finding.clone() },
                });
            }
        }
        // A finding is fixed only if its grader looked again, and at its requirement.
        let looked = |old: &Tracked| {
            let covered = old.finding.requirement.as_ref().is_none_or(|id| self.manifest.requirements.contains(id));
            covered && self.reports.contains_key(&old.grader)
        };
        let status =
            |old: &Tracked| if looked(old) || old.status == Standing::Fixed { Standing::Fixed } else { Standing::Open };
        tracked.extend(earlier.into_values().map(|old| Tracked { status: status(old), ..old.clone() }));
        tracked
    }
}
