//! `adopt` and `discard`: what becomes of edits that no ticket made.

use std::path::PathBuf;

use link::Source;
use model::{Difference, Event, ProjectPath, Refusal, Result, diff, step, wording};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{disk, threads};

use crate::{
    Call, Reply,
    blender::window::Window,
    pipeline::{hand_edits, receipt::Receipt, scene::scene_file, transaction::Transaction},
    project::{
        scene,
        scene::{OnDisk, Saved},
    },
    registry::Verb,
    reply,
    text::{Text, indented},
    verbs::project::upgrade,
};

#[derive(Clone, Debug, Serialize)]
pub struct Discarded {
    /// A copy of the scene with the edits in it.
    pub kept: PathBuf,
    pub changes: Vec<Difference>,
}

fn artist_is_busy() -> Refusal {
    Refusal::new(model::Code::Busy, "the artist is in the middle of something", "wait a little, then send it again")
}

fn nothing_outside(transaction: &Transaction) -> Refusal {
    Refusal::wrong_state("there is no outside change", transaction.state.next().instruction)
}

/// Commit edits that were made by hand, marked as outside work
#[derive(Deserialize, JsonSchema)]
pub struct Adopt {
    /// What the edits were
    #[schemars(extend("terminal" = "-m"))]
    message: Option<String>,
}

impl Verb for Adopt {
    type Data = Receipt;

    fn run(self, call: &Call) -> Result<Reply<Receipt>> {
        let Self { message } = self;
        let mut transaction = Transaction::open(call, call.project()?, "adopt")?;
        hand_edits::demand_unpaused(&transaction)?;
        let (on_disk, window) =
            (OnDisk::of(&transaction.project, &transaction.state)?, Window::find(call, &transaction.project)?);
        let series = window.as_ref().map(|window| window.series).filter(|series| *series != on_disk.id.blender);
        series
            .map(|series| {
                call.consent.demand(&upgrade::question(&on_disk.path, on_disk.id.blender, series), step("adopt"))
            })
            .transpose()?;
        let taken = hand_edits::take(&mut transaction, window.as_ref(), &hand_edits::Taking::Adopt(message), true)?;
        let receipt = match taken.receipt {
            Some(receipt) => receipt,
            None if window.is_some() && taken.capture.is_none() => return Err(artist_is_busy()),
            None => return Err(nothing_outside(&transaction)),
        };
        hand_edits::refresh_worker(&transaction);
        reply(receipt, transaction.state.next().instruction)
    }
}

/// Have the user drop edits that were made by hand; a copy is kept
#[derive(Deserialize, JsonSchema)]
pub struct Discard {}

impl Verb for Discard {
    type Data = Discarded;

    fn run(self, call: &Call) -> Result<Reply<Discarded>> {
        let mut transaction = Transaction::open(call, call.project()?, "discard")?;
        let (path, accepted) = transaction.state.accepted().map(|(path, id)| (path.clone(), *id))?;
        let file = transaction.project.path(&path);
        let source = Source::at(file.clone()).ok();

        hand_edits::demand_unpaused(&transaction)?;
        let open = Window::find(call, &transaction.project)?;
        let capture = open
            .as_ref()
            .map(|open| hand_edits::capture(&mut transaction, open, true)?.ok_or_else(artist_is_busy))
            .transpose()?;
        let (window, unsaved) = capture.map(|capture| (capture.copy, capture.work.changes)).unzip();
        // The file may be missing or damaged, and is restored all the same.
        let (edited, found) = (window.as_ref().unwrap_or(&file), source.map(|source| source.version));
        let (after, good) =
            threads::both(|| Saved::read(edited), || scene_file::restore_accepted(&mut transaction, found));
        let good = good?;
        let unsaved = unsaved.filter(|_| disk::hash(&file) == Ok(accepted.sha256));
        let changes = unsaved.map_or_else(
            || after.and_then(|after| scene::compare(call, Some(&transaction.project), &good, &after)),
            Ok,
        );
        if changes.as_ref().is_ok_and(Vec::is_empty) && disk::hash(&file) == Ok(accepted.sha256) {
            return Err(nothing_outside(&transaction));
        }
        let changes = changes.unwrap_or_default();
        let question = format!(
            "Discard the outside edits to {path}? A copy is kept.\n{}",
            wording::list(model::diff::lines(&changes))
        );
        call.consent.demand(question.trim_end(), step("discard"))?;

        let kept = ProjectPath::fixed(format!(
            ".blendgate/local/discarded/{}-{}-{}",
            transaction.now.strftime("%Y%m%dT%H%M%SZ"),
            transaction.state.seq,
            path.file_name()
        ));
        let copy = transaction.project.path(&kept);
        let also_on_disk = window.is_some() && disk::hash(&file) != Ok(accepted.sha256);
        for (from, to) in [(edited.as_path(), copy.clone())]
            .into_iter()
            .chain(also_on_disk.then(|| (&*file, copy.with_extension("saved.blend"))))
        {
            if from.exists() {
                disk::copy(from, &to).and_then(|()| disk::flush(&[to]))?;
            }
        }
        transaction.record(Event::Discarded { kept, changes: changes.clone() })?;
        transaction.commit()?;
        hand_edits::forget_save(&transaction.project, true);
        hand_edits::refresh_worker(&transaction);
        open.map(|open| hand_edits::delivery::reload(&transaction, &open)).transpose()?;
        reply(Discarded { kept: copy, changes }, transaction.state.next().instruction)
    }
}

impl Text for Discarded {
    fn lines(&self) -> Vec<String> {
        [format!("Discarded; a copy is at {}", self.kept.display())]
            .into_iter()
            .chain(indented(diff::lines(&self.changes)))
            .collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"discarded": self.lines()}))
    }
}
