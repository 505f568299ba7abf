//! `adopt` and `discard`: what becomes of edits that no ticket made.

use std::path::PathBuf;

use link::{Request, Source};
use model::{Difference, Event, ProjectPath, Refusal, Result, role::Act, wording};
use serde::Serialize;

use crate::{
    Call, Reply, disk,
    edit::Receipt,
    reply,
    scene::{self, OnDisk, Saved},
    threads,
    transaction::Transaction,
};

#[derive(Clone, Debug, Serialize)]
pub struct Discarded {
    /// A copy of the scene with the edits in it.
    pub kept: PathBuf,
    pub changes: Vec<Difference>,
}

fn nothing_outside(transaction: &Transaction) -> Refusal {
    Refusal::wrong_state("there is no outside change", transaction.state.next().instruction)
}

pub fn adopt(call: &Call, note: Option<String>) -> Result<Reply<Receipt>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "adopt")?;
    transaction.demand_unpaused()?;
    let on_disk = OnDisk::of(&transaction.project, &transaction.state)?;
    let window = transaction.window_copy(&on_disk.source)?;
    let window = window.filter(|(window, copy)| window.demand_unedited(&on_disk, copy).is_err());
    if let Some((window, _)) = window.as_ref().filter(|(window, _)| window.series != on_disk.id.blender) {
        call.consent.demand(&super::upgrade::question(&on_disk.path, on_disk.id.blender, window.series), "adopt")?;
    }
    if window.is_none() && on_disk.id.sha256 == on_disk.accepted.sha256 {
        return Err(nothing_outside(&transaction));
    }
    let (receipt, version) = transaction.take_in(&on_disk, window.as_ref().map(|(_, copy)| copy.clone()), note)?;
    match window {
        Some((window, _)) => _ = window.ask::<()>(&Request::Accept { version }),
        None => transaction.refresh_background(),
    }
    reply(receipt, transaction.state.next().instruction)
}

pub fn discard(call: &Call) -> Result<Reply<Discarded>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "discard")?;
    let (path, accepted) = transaction.state.accepted().map(|(path, id)| (path.clone(), *id))?;
    let file = transaction.project.path(&path);
    let source = Source::at(file.clone()).ok();
    let gone = Source { path: file.clone(), version: String::new() };
    transaction.demand_unpaused()?;
    let window = transaction.window_copy(source.as_ref().unwrap_or(&gone))?.map(|(_, copy)| copy);
    // The file may be missing or damaged, and is restored all the same.
    let (edited, found) = (window.as_ref().unwrap_or(&file), source.map(|source| source.version));
    let (after, good) = threads::both(|| Saved::read(edited), || transaction.bring_back(&path, accepted.sha256, found));
    let good = good?;
    let changes = after.and_then(|after| scene::compare(call, Some(&transaction.project), good, after));
    if changes.as_ref().is_ok_and(Vec::is_empty) && disk::hash(&file) == Ok(accepted.sha256) {
        return Err(nothing_outside(&transaction));
    }
    let changes = changes.unwrap_or_default();
    let question = format!(
        "Discard the outside edits to {path}? A copy is kept.\n{}",
        wording::list(model::diff::lines(&changes))
    );
    call.consent.demand(question.trim_end(), "discard")?;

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
    transaction.commit_scene()?;
    transaction.refresh_writer();
    reply(Discarded { kept: copy, changes }, transaction.state.next().instruction)
}
