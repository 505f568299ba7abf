//! `sync`: brings the artist's window and the project together. The extension calls it by itself.

use model::{Code, Refusal, Result, wording};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Call, Reply,
    blender::window::Window,
    pipeline::{
        hand_edits::{
            self, Taking,
            delivery::{self, Synced},
        },
        transaction::Transaction,
    },
    registry::Verb,
    reply,
    text::Text,
};

/// Deliver the project's edits to the open window now, and take in the artist's
#[derive(Deserialize, JsonSchema)]
pub struct SyncWindow {
    /// Commit the window's edits, then have it open the scene anew
    #[serde(default)]
    reload: bool,
    /// First bring back what a window had not saved when it crashed
    #[serde(default)]
    recover: bool,
    /// First settle the last clash for the agent
    #[serde(default)]
    theirs: bool,
}

#[derive(Serialize)]
pub struct Outcome {
    window: Synced,
}

impl Verb for SyncWindow {
    type Data = Outcome;

    fn run(self, call: &Call) -> Result<Reply<Outcome>> {
        let mut transaction = Transaction::open(call, call.project()?, "sync")?;
        let window = Window::demand(call, &transaction.project)?;
        hand_edits::demand_unpaused(&transaction)?;
        if self.reload || self.recover || self.theirs {
            call.consent.demand("Change the scene and the open window for the artist?", model::step("sync"))?;
        }
        self.recover.then(|| delivery::recover(&mut transaction)).transpose()?;
        self.theirs.then(|| delivery::take_theirs(&mut transaction)).transpose()?;
        if !self.reload {
            return reply(Outcome { window: delivery::sync(&mut transaction, &window)? }, "");
        }
        let busy = || Refusal::new(Code::Busy, "the artist is in the middle of something", "try again");
        hand_edits::take(&mut transaction, Some(&window), &Taking::Unasked, true)?.capture.ok_or_else(busy)?;
        reply(Outcome { window: delivery::reload(&transaction, &window)? }, "")
    }
}

impl Text for Outcome {
    fn lines(&self) -> Vec<String> {
        vec![format!("window: {}", wording::tag(&self.window).replace('_', " "))]
    }
}
