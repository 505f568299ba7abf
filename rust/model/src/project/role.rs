//! Who is calling, and what each role may do.

use serde::{Deserialize, Serialize};

use crate::{Code, Refusal, Result, advice, advice::NextStep, step, wording};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Whoever is at the terminal or the panel.
    #[default]
    User,
    /// An agent that plans and edits alone.
    Agent,
    Orchestrator,
    Worker,
    Grader,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Observe,
    /// Declare, ticket, seal and close work, and keep the project's other files.
    Direct,
    /// Edit with no ticket.
    Edit,
    Spend,
    Grade,
}

impl Role {
    pub fn may(self, act: Act) -> bool {
        match self {
            Self::User => true,
            Self::Agent => matches!(act, Act::Observe | Act::Direct | Act::Edit),
            Self::Orchestrator => matches!(act, Act::Observe | Act::Direct),
            Self::Worker => act == Act::Spend,
            Self::Grader => act == Act::Grade,
        }
    }

    pub fn permit(self, act: Act) -> Result<()> {
        let (what, next) = match (self, act) {
            _ if self.may(act) => return Ok(()),
            (Self::Worker, _) => {
                ("do anything but spend a ticket", "ask the orchestrator for a ticket and its payload".into())
            }
            (Self::Grader, _) => {
                ("do anything but read its evidence and report", "use the token that you were given".into())
            }
            (_, Act::Grade) => ("grade", "hand the token to a grader".into()),
            _ => (
                "spend a ticket or edit in this way",
                advice!["get a token with ", step("ticket"), ", and hand it to a worker with the payload"],
            ),
        };
        Err(Refusal::new(Code::Forbidden, format!("the {} role cannot {what}", wording::tag(&self)), next))
    }
}

/// The user's answer, as far as a call carries one.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Consent {
    #[default]
    None,
    /// `--yes`: given ahead, to whatever is asked.
    Ahead,
    /// Given to these very questions.
    To(Vec<String>),
}

impl Consent {
    /// Passes if the user agreed. Otherwise the refusal carries the question, for an adapter to put to them.
    pub fn demand(&self, question: &str, answer_with: NextStep) -> Result<()> {
        let command = answer_with.command();
        match self {
            Self::Ahead => Ok(()),
            Self::To(agreed) if agreed.iter().any(|agreed| agreed == question) => Ok(()),
            _ => {
                let next = format!("ask the user to run this in a terminal, where it asks them: blendgate {command}");
                let refusal = Refusal::new(Code::NeedsUser, "only the user can decide this:", next);
                Err(refusal.note(question).with("question", question))
            }
        }
    }

    pub fn agree_to(&mut self, question: &str) {
        match self {
            Self::To(agreed) => agreed.push(question.into()),
            _ => *self = Self::To(vec![question.into()]),
        }
    }
}
