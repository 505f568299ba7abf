//! Rounds and their record as people read them.

use engine::{
    review::{
        briefing::Briefing,
        grade::Graded,
        seal::{Finalized, Sealed},
        verdict::Reviewed,
    },
    verbs::{report::Written, verify::Verified},
};
use model::wording::{count, list, tag};

use super::{Text, committed, finding, indented, problems};

impl Text for Verified {
    fn lines(&self) -> Vec<String> {
        let head = format!(
            "The record holds: {} journal entries, {}, {}, {}",
            self.entries,
            count(self.commits, "commit"),
            count(self.rounds, "round"),
            count(self.files, "file")
        );
        [head]
            .into_iter()
            .chain(indented(self.edited_outside.iter().map(|path| format!("{path} was last edited outside Blendgate"))))
            .collect()
    }
}

impl Text for Finalized {
    fn lines(&self) -> Vec<String> {
        [format!("Finalized, with {}", count(self.problems.len(), "problem"))]
            .into_iter()
            .chain(indented(problems(&self.problems)))
            .collect()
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

impl Text for Graded {
    fn lines(&self) -> Vec<String> {
        let said = |attempt: &engine::review::grade::Attempt| {
            let token = attempt.token.as_ref().map(|token| format!("token {token}"));
            let outcome = attempt.verdict.map(|verdict| verdict.to_string()).or(token).or(attempt.failure.clone());
            format!("{}: {}", attempt.grader, outcome.unwrap_or_default())
        };
        self.graders.iter().map(said).collect()
    }
}

impl Text for Briefing {
    fn lines(&self) -> Vec<String> {
        vec![self.prompt.clone(), format!("The evidence is in {}", self.folder.display())]
    }
}

impl Text for Reviewed {
    fn lines(&self) -> Vec<String> {
        let overruled =
            self.overruled.map(|verdict| format!(", overruled by the user to {verdict}")).unwrap_or_default();
        let head = format!(
            "round {}: {}{}{overruled}",
            self.round,
            self.decision.verdict,
            if self.self_review { " (self-review)" } else { "" }
        );
        let requirements =
            self.decision.requirements.iter().map(|(id, result)| format!("{id}: {}", tag(result).replace('_', " ")));
        let body = self
            .decision
            .blockers
            .iter()
            .cloned()
            .chain(requirements)
            .chain(self.decision.findings.iter().map(finding));
        [head].into_iter().chain(indented(body)).collect()
    }
}

impl Text for Written {
    fn lines(&self) -> Vec<String> {
        vec![self.path.display().to_string()]
    }
}
