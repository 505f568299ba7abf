//! `trust`: the user lets a file's drivers and scripts run.

use std::path::PathBuf;

use link::{Request, message::Scripts};
use model::{Result, step, wording};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Call, Done, Reply,
    blender::{sandbox, trusted},
    project::trust,
    registry::Verb,
    reply,
    verbs::seeing::subject::Subject,
};

/// Have the user let a file's Python drivers and scripts run, confined, in checks, renders, exports and seals
#[derive(Deserialize, JsonSchema)]
pub struct Trust {
    /// Any .blend; by default the project's scene
    #[schemars(extend("terminal" = "operand path only"))]
    file: Option<PathBuf>,
    /// In place of that, let agents' Python run in this project on a system that has no sandbox
    #[serde(default)]
    agents: bool,
}

impl Verb for Trust {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        if self.agents {
            super::scripts::authorise(call, &call.project()?, step("trust").option("agents", true))?;
            return reply(Done { summary: "Agents' Python may run in this project".into(), commit: None }, "");
        }
        let subject = Subject::of(call, self.file.as_deref())?;
        let (scripts, _): (Scripts, _) =
            subject.ask_of(&subject.reader(call)?, |source| Request::Scripts { source })?;
        if scripts.listed.is_empty() {
            return reply(Done { summary: "The file has no Python to trust".into(), commit: None }, "");
        }
        let rights = if sandbox::is_available() { "confined" } else { "with all your rights" };
        let listed: Vec<_> = scripts.listed.iter().map(|line| wording::one_line(line)).collect();
        let question = format!("Let this Python of the file run, {rights}, until it changes?\n{}", listed.join("\n"));
        let again = self.file.into_iter().fold(step("trust"), |again, file| again.operand("file", file));
        trust::demand_once(call, trusted::key(scripts.hash), &question, again)?;
        reply(Done { summary: "The file's drivers and scripts are trusted on this machine".into(), commit: None }, "")
    }
}
