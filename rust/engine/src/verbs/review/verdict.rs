//! `review`, `approve` and `overrule`.

use model::{
    Event, Hash, Refusal, Result, advice,
    report::Verdict,
    round::{Decision, Manifest},
    step,
    wording::tag,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Call, Done, Reply,
    pipeline::transaction::Transaction,
    project::templates,
    registry::Verb,
    reply, review, text,
    text::{Text, indented},
};

#[derive(Clone, Debug, Serialize)]
pub struct Reviewed {
    pub round: String,
    #[serde(flatten)]
    pub decision: Decision,
    /// No grader but the agent itself and the built-in ones took part.
    pub self_review: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overruled: Option<Verdict>,
}

fn shown(transaction: &Transaction, manifest: &Manifest) -> String {
    let pictures: String =
        manifest.pictures().map(|path| format!("\npicture: {}", transaction.project.path(&path).display())).collect();
    format!("{pictures}\nevidence key: {}", manifest.evidence_key())
}

/// Give the round's verdict: PASS, CHANGES_REQUIRED or BLOCKED
#[derive(Deserialize, JsonSchema)]
pub struct Decide {}

impl Verb for Decide {
    type Data = Reviewed;

    fn run(self, call: &Call) -> Result<Reply<Reviewed>> {
        let mut transaction = Transaction::open(call, call.project()?, "review")?;
        review::demand_round_stands(&mut transaction)?;
        let round = transaction.state.fresh_round()?.clone();
        let decision = round
            .decision
            .clone()
            .filter(|_| round.is_settled())
            .unwrap_or_else(|| round.decide(&transaction.state.findings));
        if round.decision.as_ref() != Some(&decision) {
            for (grader, report) in &round.reports {
                let page = templates::render(
                    "grader-report.md",
                    &json!({"grader": grader, "name": round.manifest.name(), "report": report}),
                )?;
                transaction.write_record(&round.manifest.folder.join(grader).join("REPORT.md"), page)?;
            }
            transaction.conclude(Event::Reviewed { round: round.manifest.round, decision: decision.clone() })?;
        }
        let reviewed = Reviewed {
            round: round.manifest.name(),
            decision,
            self_review: round.manifest.self_review,
            overruled: round.overruled,
        };
        reply(reviewed, transaction.state.next().instruction)
    }
}

/// Have the user approve the round that passed
#[derive(Deserialize, JsonSchema)]
pub struct Approve {
    /// Approve only if this is the round's evidence key
    #[schemars(extend("terminal" = "only"))]
    evidence_key: Option<String>,
}

impl Verb for Approve {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let Self { evidence_key } = self;
        let unfit = |_| Refusal::invalid("that is no evidence key", advice![step("status"), " shows it"]);
        let seen: Option<Hash> = evidence_key.map(|key| key.parse().map_err(unfit)).transpose()?;
        let mut transaction = Transaction::open(call, call.project()?, "approve")?;
        review::demand_round_stands(&mut transaction)?;
        let manifest = &transaction.state.passed_round()?.manifest;
        let evidence_key = seen.unwrap_or(manifest.evidence_key());
        call.consent
            .demand(&format!("Approve round {}?{}", manifest.name(), shown(&transaction, manifest)), step("approve"))?;
        transaction.conclude(Event::Approved { evidence_key })
    }
}

/// Have the user put their own verdict in place of the graders', on record
#[derive(Deserialize, JsonSchema)]
pub struct Overrule {
    /// Why the graders are wrong
    reason: String,
    /// By default PASS
    verdict: Option<Verdict>,
}

impl Verb for Overrule {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let Self { reason, verdict } = self;
        let (verdict, reason) = (verdict.unwrap_or(Verdict::Pass), reason.as_str());
        if reason.trim().is_empty() {
            return Err(Refusal::invalid("an overruling needs its reason on record", "give a reason"));
        }
        let mut transaction = Transaction::open(call, call.project()?, "overrule")?;
        review::demand_round_stands(&mut transaction)?;
        let manifest = &transaction.state.fresh_round()?.manifest;
        let question = format!(
            "Overrule the graders of round {} to {verdict}, because: {}?{}",
            manifest.name(),
            model::wording::one_line(reason),
            shown(&transaction, manifest)
        );
        call.consent.demand(&question, step("overrule").option("verdict", verdict).option("reason", reason))?;
        transaction.conclude(Event::Overruled { evidence_key: manifest.evidence_key(), verdict, reason: reason.into() })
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
            .chain(self.decision.findings.iter().map(text::finding));
        [head].into_iter().chain(indented(body)).collect()
    }
}
