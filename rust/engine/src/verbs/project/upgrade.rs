//! `upgrade`: moving the scene to a newer Blender series.

use blend::Storage;
use link::Request;
use model::{Code, Event, ProjectPath, Refusal, Result, Series, step};
use schemars::JsonSchema;
use serde::Deserialize;
use store::disk;

use crate::{
    Call, Done, Reply, blender,
    blender::{Blender, find, window::Window},
    pipeline::{hand_edits, scene::scene_file, transaction::Transaction},
    project::scene::{OnDisk, Saved},
    registry::Verb,
    reply,
};

pub fn question(scene: &ProjectPath, from: Series, to: Series) -> String {
    format!(
        "Move {scene} from Blender {from} to {to}? Blender {from} may not open it afterwards. The original stays in git."
    )
}

pub fn resave(transaction: &mut Transaction, series: Series) -> Result<String> {
    let (on_disk, to) =
        (OnDisk::of(&transaction.project, &transaction.state)?, transaction.scratch_for_blender("blend"));
    let blender = Blender::worker(transaction.call, &transaction.project, Some(series), false)?;
    blender::demand_series(blender.series, series)?;
    blender.ask::<()>(&Request::Resave { source: Some(on_disk.source.clone()), to: to.clone() })?;
    // Some of versioning shows only in the second save, and would later pass for an edit.
    let (once, saved) = (link::Source::at(to)?, transaction.scratch_for_blender("blend"));
    blender.ask::<()>(&Request::Resave { source: Some(once), to: saved.clone() })?;
    let previous = Storage::read(disk::read(&on_disk.source.path)?).ok();
    let scene = scene_file::put(transaction, &on_disk, &Saved::read(&saved)?, Some(saved), previous.as_ref())?;
    transaction.record(Event::Upgraded { scene })?;
    let commit = transaction.commit()?;
    blender.accept(transaction.scene_version(), false);
    Ok(commit)
}

/// Have the user move the scene to a newer Blender series
#[derive(Deserialize, JsonSchema)]
pub struct Upgrade {}

impl Verb for Upgrade {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let mut transaction = Transaction::open(call, call.project()?, "upgrade")?;
        let on_disk = OnDisk::of(&transaction.project, &transaction.state)?;
        hand_edits::demand_accepted(call, &transaction.project, &on_disk)?;
        let from = on_disk.accepted.blender;
        let window = Window::find(call, &transaction.project)?;
        if window.as_ref().is_some_and(|window| !window.greeting.flagged.is_empty()) {
            let next = model::advice![
                step("adopt"),
                " keeps them and moves the file on; or ask the artist to use File > Revert"
            ];
            return Err(Refusal::new(Code::OutsideChange, "the open window may have unsaved edits", next));
        }
        let newer = || find::choose(call, Some(Series(from.0, from.1 + 1))).map(|install| install.series);
        let to = window.as_ref().map_or_else(newer, |window| Ok(window.series));
        let to = to.ok().filter(|to| *to > from).ok_or_else(|| {
            Refusal::new(Code::NoBlender, format!("no Blender newer than {from} was found"), "name one with --blender")
        })?;
        call.consent.demand(&question(&on_disk.path, from, to), step("upgrade"))?;
        if on_disk.id.sha256 != on_disk.accepted.sha256 {
            hand_edits::commit(&mut transaction, &on_disk, None, Some("saved again with no edit".into()))?;
        }
        let commit = Some(resave(&mut transaction, to)?);
        reply(
            Done { summary: format!("Save the scene with Blender {to}"), commit },
            transaction.state.next().instruction,
        )
    }
}
