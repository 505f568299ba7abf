//! The one next step.

use serde::{Deserialize, Serialize};

use crate::{Advice, State, advice, policy::Autonomy, report::Verdict, round::Round, step, wording};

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
    pub instruction: Advice,
}

fn next(stage: Stage, instruction: impl Into<Advice>) -> Next {
    Next { stage, instruction: instruction.into() }
}

pub fn how_to_check() -> Advice {
    let fields = step("capabilities").operand("names", ["expect"]);
    advice![
        "put a fenced block marked expect under each, with one JSON check on a line (",
        fields,
        "), or add a grader; then ",
        step("register")
    ]
}

impl State {
    pub fn next(&self) -> Next {
        let policy = self.policy();
        let edit = if policy.separate_roles {
            advice![step("ticket"), " for each batch, handed to a worker"]
        } else if policy.allow_scripts {
            advice![step("python"), " or ", step("apply")]
        } else {
            advice![step("apply")]
        };
        let this_work =
            |round: &&Round| self.change.as_ref().is_none_or(|change| round.manifest.change == Some(change.number));
        if self.registration.is_none() {
            return next(
                Stage::Unregistered,
                advice!["write the requirements, then have the user confirm them: ", step("register")],
            );
        }
        if self.completed {
            return next(Stage::Complete, advice!["nothing is left to do; ", step("report"), " writes the record"]);
        }
        if self.look_is_due() {
            return next(Stage::LookDue, advice![step("look")]);
        }
        if let Some(step) = self.fresh_round().ok().filter(this_work).and_then(|round| self.next_in_round(round, &edit))
        {
            return step;
        }
        let reviewable =
            self.change_needs_seal() || (self.change.is_none() && self.changes_begun > 0 && self.needs_final_pass());
        match (&self.change, self.unfinished.first_key_value()) {
            (None, Some((number, _))) => next(
                Stage::Ready,
                advice![format!("take up change {number}: "), step("begin"), format!(" with \"resume\": {number}")],
            ),
            _ if self.finalized == self.fingerprint() && self.may_seal().is_ok() => {
                next(Stage::Finalized, advice![step("seal")])
            }
            _ if self.finalized == self.fingerprint() => next(Stage::LookDue, advice![step("look")]),
            (Some(_), _)
                if reviewable
                    || policy.governed()
                        && self.change.as_ref().is_some_and(|change| !change.declaration.scope.objects.is_empty()) =>
            {
                next(Stage::Editing, advice!["edit with ", edit, "; when the change is done, ", step("finalize")])
            }
            (Some(change), _) if change.is_plan_step() => {
                next(Stage::Editing, advice!["edit with ", edit, "; when the step is done, ", step("plan submit")])
            }
            (Some(_), _) => {
                next(Stage::Editing, advice!["edit with ", edit, "; when the change is done, ", step("commit")])
            }
            (None, _) if reviewable => {
                next(Stage::Ready, advice![step("begin"), " the next change; when all is done, ", step("finalize")])
            }
            (None, _) if policy.governed() => next(Stage::Ready, advice!["declare the first change: ", step("begin")]),
            (None, _) => next(Stage::Ready, advice!["edit with ", edit, "; ", step("look"), " shows the result"]),
        }
    }

    fn next_in_round(&self, round: &Round, edit: &Advice) -> Option<Next> {
        let awaited = round.awaited();
        Some(match round.verdict() {
            None | Some(Verdict::Blocked) if !awaited.is_empty() => {
                let stage = if round.verdict().is_some() { Stage::Blocked } else { Stage::Grading };
                if awaited.iter().all(|grader| round.assignments.contains_key(*grader)) {
                    next(
                        stage,
                        advice![
                            format!("wait for the report of {}, then ", wording::list(awaited)),
                            step("review"),
                            "; ",
                            step("grade"),
                            " gives fresh tokens"
                        ],
                    )
                } else {
                    next(stage, advice![step("grade")])
                }
            }
            None => next(Stage::Graded, advice![step("review")]),
            Some(Verdict::Blocked) => {
                let ids = wording::list(round.unassessed());
                next(Stage::Blocked, advice![format!("nobody assessed {ids}: "), how_to_check()])
            }
            Some(Verdict::ChangesRequired) => {
                next(Stage::ChangesRequired, advice!["fix the findings with ", edit.clone()])
            }
            Some(Verdict::Pass) if self.policy().autonomy == Autonomy::Partial && !round.approved => {
                next(Stage::AwaitingApproval, advice!["have the user approve the sealed picture: ", step("approve")])
            }
            Some(Verdict::Pass) if self.change.is_some() => next(Stage::Passed, advice![step("commit")]),
            Some(Verdict::Pass) if self.may_finish().is_err() => {
                return self.unfinished.is_empty().then(|| {
                    next(
                        Stage::Ready,
                        advice![step("begin"), " the next change; when all is done, ", step("seal"), " the full spec"],
                    )
                });
            }
            Some(Verdict::Pass) if self.checkpointed == self.fingerprint() => {
                next(Stage::Checkpointed, advice![step("complete")])
            }
            Some(Verdict::Pass) => next(Stage::Passed, advice![step("checkpoint")]),
        })
    }
}
