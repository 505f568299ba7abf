//! `upgrade`: moving the scene to a newer Blender series.

use link::Request;
use model::{Code, Event, ProjectPath, Refusal, Result, Series, role::Act};

use crate::{
    Call, Done, Reply,
    blender::{Blender, find},
    reply,
    scene::{OnDisk, Saved},
    transaction::Transaction,
};

pub(super) fn question(scene: &ProjectPath, from: Series, to: Series) -> String {
    format!(
        "Move {scene} from Blender {from} to {to}? Blender {from} may not open it afterwards. The original stays in git."
    )
}

pub(super) fn resave(transaction: &mut Transaction, series: Series) -> Result<String> {
    let (on_disk, to) = (OnDisk::of(&transaction.project, &transaction.state)?, transaction.scratch("blend"));
    let blender = Blender::writer(transaction.call, &transaction.project.root, Some(series))?;
    crate::blender::demand_series(blender.series, series)?;
    blender.ask::<()>(&Request::Resave { source: Some(on_disk.source.clone()), to: to.clone() })?;
    // Some of versioning shows only in the second save, and would later pass for an edit.
    let (once, twice) = (link::Source::at(to)?, transaction.scratch("blend"));
    let saved = if blender.station == link::Station::Window {
        once.path
    } else {
        blender.ask::<()>(&Request::Resave { source: Some(once), to: twice.clone() }).map(|()| twice)?
    };
    let scene = transaction.replace_scene(
        &on_disk.path,
        &Saved::read(&saved)?,
        Some(saved),
        Some(on_disk.source.version),
        None,
    )?;
    transaction.record(Event::Upgraded { scene })?;
    let (commit, version) = transaction.commit_scene()?;
    _ = blender.ask::<()>(&Request::Accept { version });
    Ok(commit)
}

pub fn upgrade(call: &Call) -> Result<Reply<Done>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "upgrade")?;
    let on_disk = OnDisk::of(&transaction.project, &transaction.state)?;
    on_disk.demand_accepted(call, &transaction.project)?;
    let from = on_disk.accepted.blender;
    let window = crate::blender::greet(&transaction.project.root, link::Station::Window)
        .and_then(|window| window.version.parse().ok());
    let to =
        window.map_or_else(|| find::choose(call, Some(Series(from.0, from.1 + 1))).map(|install| install.series), Ok);
    let to = to.ok().filter(|to| *to > from).ok_or_else(|| {
        Refusal::new(Code::NoBlender, format!("no Blender newer than {from} was found"), "name one with --blender")
    })?;
    call.consent.demand(&question(&on_disk.path, from, to), "upgrade")?;
    let commit = Some(resave(&mut transaction, to)?);
    reply(Done { summary: format!("Save the scene with Blender {to}"), commit }, transaction.state.next().instruction)
}
