//! A grader's report, and the two graders that need no model.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, Severity, expectation::Outcome, requirement, round::Manifest, wording};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Pass,
    ChangesRequired,
    Blocked,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&wording::tag(self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    Note,
    Minor,
    Major,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Assessment {
    Pass,
    Fail,
    NotAssessed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Keep the id of an earlier finding that still stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub severity: Weight,
    #[schemars(length(min = 1))]
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requirement: Option<String>,
}

impl Finding {
    /// All of it that is no wording.
    pub fn data(&self) -> (String, Weight, Option<String>, Option<String>) {
        (self.id(), self.severity, self.object.clone(), self.requirement.clone())
    }

    pub fn id(&self) -> String {
        self.id.clone().unwrap_or_else(|| crate::Hash::of(self.text.trim().to_lowercase()).short())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequirementResult {
    pub id: String,
    pub result: Assessment,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub verdict: Verdict,
    pub scene_hash: String,
    pub evidence_key: String,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub requirements: Vec<RequirementResult>,
}

impl Report {
    pub fn result(&self, id: &str) -> Option<&RequirementResult> {
        self.requirements.iter().find(|result| requirement::split_id(&result.id).is_some_and(|(own, _)| own == id))
    }

    /// Why this report cannot count for the round, if it cannot.
    pub fn fault(&self, manifest: &Manifest) -> Option<String> {
        let same = |given: &str, hash: crate::Hash| given.trim().parse() == Ok(hash);
        let failed = self.requirements.iter().find(|result| result.result == Assessment::Fail);
        let mut seen = BTreeSet::new();
        let stray = self.requirements.iter().find(|result| {
            requirement::split_id(&result.id)
                .is_none_or(|(id, _)| !manifest.requirements.contains(&id) || !seen.insert(id))
        });
        Some(match self.verdict {
            _ if !same(&self.scene_hash, manifest.scene.sha256) => "its scene_hash is not this round's".into(),
            _ if !same(&self.evidence_key, manifest.evidence_key()) => "its evidence_key is not this round's".into(),
            _ if let Some(stray) = stray => {
                format!("{:?} is given twice, or is no requirement of this round", stray.id)
            }
            Verdict::Pass if self.findings.iter().any(|finding| finding.severity == Weight::Major) => {
                "it is a PASS with a major finding".into()
            }
            Verdict::Pass if let Some(failed) = failed => format!("it is a PASS in which {} fails", failed.id),
            Verdict::ChangesRequired if self.findings.is_empty() && failed.is_none() => {
                "it requires changes but names none".into()
            }
            Verdict::Blocked => format!("the grader could not judge: {}", wording::one_line(&self.summary)),
            _ => return None,
        })
    }

    /// Whether two reports are the same but for their wording, which a later release may change.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let data = |report: &Self| {
            let results: Vec<_> = report.requirements.iter().map(|each| (each.id.clone(), each.result)).collect();
            (
                report.verdict,
                report.evidence_key.clone(),
                results,
                report.findings.iter().map(Finding::data).collect::<Vec<_>>(),
            )
        };
        data(self) == data(other)
    }

    fn built_in(
        manifest: &Manifest,
        summary: String,
        findings: Vec<Finding>,
        requirements: Vec<RequirementResult>,
    ) -> Self {
        let major = findings.iter().any(|finding| finding.severity == Weight::Major);
        Self {
            verdict: if major { Verdict::ChangesRequired } else { Verdict::Pass },
            scene_hash: manifest.scene.sha256.to_string(),
            evidence_key: manifest.evidence_key().to_string(),
            summary,
            findings,
            requirements,
        }
    }

    /// Errors are major and warnings minor. Notes stay in the evidence.
    pub fn technical(manifest: &Manifest, checks: &Checks) -> Self {
        let mut seen = BTreeSet::new();
        let counted =
            checks.problems.iter().filter(|problem| problem.counts(Severity::Warning) && seen.insert(problem.id()));
        let findings: Vec<_> = counted
            .map(|problem| Finding {
                id: Some(problem.id()),
                severity: if problem.severity == Severity::Error { Weight::Major } else { Weight::Minor },
                text: problem.message.clone(),
                object: Some(problem.object.clone()),
                requirement: None,
            })
            .collect();
        let waived = checks.problems.iter().filter(|problem| problem.waived.is_some()).count();
        let summary = format!("The checks found {}; {waived} waived.", wording::count(findings.len(), "problem"));
        Self::built_in(manifest, summary, findings, Vec::new())
    }

    /// A requirement with no expectation is not assessed, never passed.
    pub fn spec(manifest: &Manifest, checks: &Checks) -> Self {
        let (mut findings, mut results) = (Vec::new(), Vec::new());
        for id in &manifest.requirements {
            let outcomes = checks.requirements.get(id).map_or(&[][..], Vec::as_slice);
            let failed: Vec<_> = outcomes.iter().zip(1..).filter(|(outcome, _)| !outcome.passed).collect();
            let (result, note) = match (outcomes.len(), failed.len()) {
                (0, _) => (Assessment::NotAssessed, "it has no expectations".into()),
                (all, failed) => {
                    let result = if failed == 0 { Assessment::Pass } else { Assessment::Fail };
                    (result, format!("{} of {all} expectations hold", all - failed))
                }
            };
            results.push(RequirementResult { id: id.clone(), result, note });
            findings.extend(failed.into_iter().map(|(outcome, number)| Finding {
                id: Some(format!("{id}#{number}")),
                severity: Weight::Major,
                text: outcome.to_string(),
                object: None,
                requirement: Some(id.clone()),
            }));
        }
        Self::built_in(
            manifest,
            format!("{} failed.", wording::count(findings.len(), "expectation")),
            findings,
            results,
        )
    }
}

/// What the engine measured at the seal. The built-in graders report from this alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    pub problems: Vec<Problem>,
    pub requirements: BTreeMap<String, Vec<Outcome>>,
}
