//! `apply` and `ticket`: a batch of operations, run by the writing Blender.

use link::{
    Request, Station,
    message::{Edited, Inspection, Snapshot},
};
use model::{Batch, Result, event::Key, role::Act};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Call, Reply,
    blender::Blender,
    edit::{Receipt, baseline},
    files::assets,
    reply, resend,
    scene::OnDisk,
    threads,
    transaction::Transaction,
};

#[derive(Clone, Debug, Serialize)]
pub struct Issued {
    pub token: String,
    pub expires: jiff::Timestamp,
    pub change: u32,
}

fn edit(transaction: &mut Transaction, batch: &Batch, token: Option<&str>, key: Option<Key>) -> Result<Receipt> {
    let (call, project, outcome) = (transaction.call, transaction.project.clone(), batch.outcome());
    let ticket = transaction.authorise(token, batch.hash(), &outcome, batch.scope())?;
    transaction.demand_unpaused()?;
    let on_disk = OnDisk::of(&project, &transaction.state)?;
    on_disk.demand_accepted(call, &project)?;
    transaction.demand_usable(batch)?;
    let blender = Blender::writer(call, &project.root, Some(on_disk.accepted.blender))?;
    crate::blender::demand_series(blender.series, on_disk.accepted.blender)?;

    let (snapshot, staged) = (transaction.scratch("blend"), transaction.scratch("blend"));
    let taken: Snapshot = blender.ask(&Request::Snapshot { source: on_disk.source.clone(), to: snapshot.clone() })?;
    let snapshot = taken.saved.then_some(&snapshot);
    if let Some(snapshot) = snapshot.filter(|_| blender.station == Station::Window) {
        blender.demand_unedited(&on_disk, snapshot)?;
    }
    let scope = transaction.state.open_change()?.declaration.scope.clone();
    call.report("edit", 0, 1, &outcome);
    let edit = Request::Edit {
        root: project.root.clone(),
        operations: batch.operations(),
        label: outcome.clone(),
        scope,
        to: staged.clone(),
    };
    // Opening the repository is a tenth of a small apply, so it too is done while Blender works.
    let prepare = || transaction.demand_committable().and_then(|()| baseline(&on_disk, snapshot));
    let (edited, baseline) = threads::both(|| blender.ask::<Edited>(&edit), prepare);
    let (edited, inspect) = (edited?, Request::Inspect { terms: (batch.terms.expect.clone(), transaction.waivers()) });
    let (found, judged) = threads::both(
        || blender.ask::<Inspection>(&inspect),
        || transaction.judge(&on_disk, baseline?, staged, &edited),
    );
    let after_edit = |transaction: &mut Transaction| {
        batch
            .asset_check()
            .map(|strict| transaction.check_assets(&assets::uses(&project, &blender, None)?, strict))
            .transpose()?;
        batch
            .exports()
            .into_iter()
            .try_for_each(|(format, path, scene)| transaction.export(&blender, None, format, path, scene).map(drop))
    };
    let (receipt, version) = transaction.accept(&on_disk, judged?, ticket, outcome, found?, key, after_edit)?;
    // The work is committed. A Blender that does not hear of it loads the file afresh next time.
    _ = blender.ask::<()>(&Request::Accept { version });
    Ok(receipt)
}

pub fn apply(call: &Call, payload: Value, key: Option<&str>, token: Option<&str>) -> Result<Reply<Receipt>> {
    let project = call.project(if token.is_some() { Act::Spend } else { Act::Edit })?;
    let mut transaction = Transaction::open(call, project, "apply")?;
    let batch = Batch::read(payload, transaction.state.accepted()?.1.blender)?;
    transaction.once(resend::key(key, batch.hash()), token, |transaction, key| edit(transaction, &batch, token, key))
}

pub fn ticket(call: &Call, payload: Value) -> Result<Reply<Issued>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "ticket")?;
    let batch = Batch::read(payload, transaction.state.accepted()?.1.blender)?;
    OnDisk::of(&transaction.project, &transaction.state)?.demand_accepted(call, &transaction.project)?;
    transaction.imply_change(&batch.outcome(), batch.scope())?;
    let (token, ticket) = transaction.issue(batch.hash())?;
    transaction.note()?;
    let change = transaction.state.open_change()?.number;
    reply(
        Issued { token, expires: ticket.expires, change },
        "hand the token and the same payload to a worker, for `blendgate apply --ticket TOKEN`",
    )
}
