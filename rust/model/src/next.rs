//! The one next step.

use serde::{Deserialize, Serialize};

use crate::{State, policy::Autonomy, report::Verdict, round::Round, wording};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Unregistered,
    OutsideChange,
    Paused,
    Ready,
    Editing,
    LookDue,
    Finalized,
    Grading,
    Graded,
    Blocked,
    ChangesRequired,
    AwaitingApproval,
    Passed,
    Checkpointed,
    Complete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Next {
    pub stage: Stage,
    pub instruction: String,
}

fn next(stage: Stage, instruction: impl Into<String>) -> Next {
    Next { stage, instruction: instruction.into() }
}

pub const HOW_TO_CHECK: &str = "put a fenced block marked expect under each, with one JSON check on a line (`blendgate capabilities expect`), or add a grader; then `blendgate register`";

impl State {
    pub fn next(&self) -> Next {
        let policy = self.policy();
        let edit = if policy.separate_roles {
            "`blendgate ticket` for each batch, handed to a worker"
        } else {
            "`blendgate apply`"
        };
        let this_work =
            |round: &&Round| self.change.as_ref().is_none_or(|change| round.manifest.change == Some(change.number));
        if self.registration.is_none() {
            return next(
                Stage::Unregistered,
                "write the requirements, then have the user confirm them: `blendgate register`",
            );
        }
        if self.completed {
            return next(Stage::Complete, "nothing is left to do; `blendgate report` writes the record");
        }
        if self.look_is_due() {
            return next(Stage::LookDue, "`blendgate look`");
        }
        if let Some(step) = self.fresh_round().ok().filter(this_work).and_then(|round| self.next_in_round(round, edit))
        {
            return step;
        }
        let reviewable =
            self.change_needs_seal() || (self.change.is_none() && self.changes_begun > 0 && self.needs_final_pass());
        match (&self.change, self.unfinished.first_key_value()) {
            (None, Some((number, _))) => {
                next(Stage::Ready, format!("take up change {number}: `blendgate begin` with \"resume\": {number}"))
            }
            _ if self.finalized == self.fingerprint() && self.may_seal().is_ok() => {
                next(Stage::Finalized, "`blendgate seal`")
            }
            _ if self.finalized == self.fingerprint() => next(Stage::LookDue, "`blendgate look`"),
            (Some(_), _)
                if reviewable
                    || policy.governed()
                        && self.change.as_ref().is_some_and(|change| !change.declaration.scope.objects.is_empty()) =>
            {
                next(Stage::Editing, format!("edit with {edit}; when the change is done, `blendgate finalize`"))
            }
            (Some(change), _) if change.is_plan_step() => {
                next(Stage::Editing, format!("edit with {edit}; when the step is done, `blendgate plan submit`"))
            }
            (Some(_), _) => {
                next(Stage::Editing, format!("edit with {edit}; when the change is done, `blendgate commit`"))
            }
            (None, _) if reviewable => {
                next(Stage::Ready, "`blendgate begin` the next change; when all is done, `blendgate finalize`")
            }
            (None, _) if policy.governed() => next(Stage::Ready, "declare the first change: `blendgate begin`"),
            (None, _) => next(Stage::Ready, format!("edit with {edit}; `blendgate look` shows the result")),
        }
    }

    fn next_in_round(&self, round: &Round, edit: &str) -> Option<Next> {
        let awaited = round.awaited();
        Some(match round.verdict() {
            None | Some(Verdict::Blocked) if !awaited.is_empty() => {
                let stage = if round.verdict().is_some() { Stage::Blocked } else { Stage::Grading };
                if awaited.iter().all(|grader| round.assignments.contains_key(*grader)) {
                    next(
                        stage,
                        format!(
                            "wait for the report of {}, then `blendgate review`; `blendgate grade` gives fresh tokens",
                            wording::list(awaited)
                        ),
                    )
                } else {
                    next(stage, "`blendgate grade`")
                }
            }
            None => next(Stage::Graded, "`blendgate review`"),
            Some(Verdict::Blocked) => {
                let ids = wording::list(round.unassessed());
                next(Stage::Blocked, format!("nobody assessed {ids}: {HOW_TO_CHECK}"))
            }
            Some(Verdict::ChangesRequired) => next(Stage::ChangesRequired, format!("fix the findings with {edit}")),
            Some(Verdict::Pass) if self.policy().autonomy == Autonomy::Partial && !round.approved => {
                next(Stage::AwaitingApproval, "have the user approve the sealed picture: `blendgate approve`")
            }
            Some(Verdict::Pass) if self.change.is_some() => next(Stage::Passed, "`blendgate commit`"),
            Some(Verdict::Pass) if self.may_finish().is_err() => {
                return self.unfinished.is_empty().then(|| {
                    next(
                        Stage::Ready,
                        "`blendgate begin` the next change; when all is done, `blendgate seal` the full spec",
                    )
                });
            }
            Some(Verdict::Pass) if self.checkpointed == self.fingerprint() => {
                next(Stage::Checkpointed, "`blendgate complete`")
            }
            Some(Verdict::Pass) => next(Stage::Passed, "`blendgate checkpoint`"),
        })
    }
}
