//! The one pipeline under every write:
//!
//! authorise -> take in edits by hand -> make a candidate -> diff -> scope, licences, expectations -> commit
//!
//! A verb supplies the candidate and nothing else. It cannot skip a check, because it does not call them.

mod checks;
pub mod files;
pub mod hand_edits;
pub mod receipt;
pub mod resend;
pub mod scene;
pub mod transaction;

use std::path::PathBuf;

use model::{Code, Difference, Event, Hash, ProjectPath, Refusal, Result, Scope, advice, diff, file::Validation, step};
use serde::{Serialize, de::DeserializeOwned};

use self::scene::across;
use crate::{
    blender::window::Working,
    pipeline::{
        files::Output,
        receipt::Receipt,
        resend::Key,
        scene::{Accepted, NewScene},
        transaction::Transaction,
    },
    project::scene::OnDisk,
};

/// On what right the scene is to change.
pub enum Authority<'a> {
    /// A ticket for this payload: the one behind `token` or, where roles are shared, a new one for `scope`.
    Ticket { token: Option<&'a str>, payload: Hash, outcome: String, scope: Scope },
    /// The verb's own nature, as a revert's: it declares no scope.
    Verb,
    /// None is needed, as the scene is only read. The artist's pause does not hold this.
    Reading,
}

/// What a verb wants the project to become.
pub struct Candidate<'a, T> {
    /// What the verb has to say besides. A replay gives it again.
    pub result: T,
    pub scene: Option<NewScene<'a>>,
    pub outputs: Vec<Output<'a>>,
}

pub struct Outcome<T> {
    /// None only in a replay on another machine, or of a call that an earlier release answered.
    pub result: Option<T>,
    pub receipt: Receipt,
    pub validations: Vec<Validation>,
    /// Copies of what was replaced and that git did not hold.
    pub kept: Vec<PathBuf>,
}

impl<'a, T> Candidate<'a, T> {
    pub fn of_files(result: T, outputs: Vec<Output<'a>>) -> Self {
        Self { result, scene: None, outputs }
    }
}

/// One scene file's part of a commit.
struct Part<'a> {
    file: Option<ProjectPath>,
    /// Its scope, while its change was still open.
    scope: Scope,
    accepted: Option<Accepted<'a>>,
    receipt: Option<Receipt>,
    validations: Vec<Validation>,
    is_recorded: bool,
}

impl<'a> Part<'a> {
    fn of(
        transaction: &mut Transaction,
        accepted: Option<Accepted<'a>>,
        outputs: Vec<Output>,
        key: Option<&Key>,
    ) -> Result<Self> {
        let (mut validations, mut receipt) = (Vec::new(), accepted.as_ref().map(|accepted| accepted.receipt.clone()));
        let is_recorded = !outputs.is_empty() || accepted.as_ref().is_some_and(|accepted| accepted.is_recorded);
        for output in outputs {
            let unused_key = key.filter(|_| receipt.is_none()).map(|key| key.recorded.clone());
            let (entry, passed) = files::accept(transaction, output, unused_key)?;
            validations.extend(passed);
            receipt.get_or_insert(entry);
        }
        let scope =
            transaction.state.change.as_ref().map(|change| change.declaration.scope.clone()).unwrap_or_default();
        transaction.close_implied()?;
        Ok(Self { file: transaction.state.scene_path.clone(), scope, accepted, receipt, validations, is_recorded })
    }
}

/// For work that reads or changes the scene. `make` is given the scene once no edit by hand is unaccounted for.
pub fn edit<'a, T: Serialize + DeserializeOwned>(
    transaction: &mut Transaction<'a>,
    authority: Authority,
    key: Option<Key>,
    make: impl FnOnce(&mut Transaction<'a>, OnDisk) -> Result<Candidate<'a, T>>,
) -> Result<Outcome<T>> {
    let token = if let Authority::Ticket { token, .. } = &authority { token.map(Hash::of) } else { None };
    once(transaction, key, token, |transaction, key| {
        authorise(transaction, &authority)?;
        across::settle(transaction, &further_files(transaction, &authority))?;
        let (result, part) = edit_file(transaction, authority, key.as_ref(), true, make)?;
        commit(transaction, result, vec![part], key)
    })
}

/// For edits of several scene files that go into one commit. `make` is given each one's place in the list.
pub fn edit_files<'a>(
    transaction: &mut Transaction<'a>,
    authorities: Vec<(ProjectPath, Authority)>,
    key: Option<Key>,
    mut make: impl FnMut(&mut Transaction<'a>, OnDisk, usize) -> Result<Candidate<'a, ()>>,
) -> Result<Outcome<()>> {
    once(transaction, key, None, |transaction, key| {
        for (file, authority) in &authorities {
            transaction.in_file(file, |transaction| {
                authorise(transaction, authority)?;
                across::settle(transaction, &[further_files(transaction, authority), vec![file.clone()]].concat())
            })?;
        }
        let mut parts = Vec::new();
        for (place, (file, authority)) in authorities.into_iter().enumerate() {
            let (key, make) =
                (key.as_ref().filter(|_| place == 0), |transaction: &mut _, current| make(transaction, current, place));
            parts
                .push(transaction.in_file(&file, |transaction| edit_file(transaction, authority, key, false, make))?.1);
        }
        commit(transaction, (), parts, key)
    })
}

/// The other scene files that the scope names, whose links may have to follow the edit.
fn further_files(transaction: &Transaction, authority: &Authority) -> Vec<ProjectPath> {
    let (Authority::Ticket { scope, .. }, state) = (authority, &transaction.state) else { return Vec::new() };
    let scopes: Vec<_> = state.change.iter().map(|change| &change.declaration.scope).chain([scope]).collect();
    state.scene_paths().skip(1).filter(|file| scopes.iter().any(|scope| scope.covers_path(file))).cloned().collect()
}

/// With `is_alone`, nothing else waits to be committed, so edits by hand that arrive meanwhile can go first.
fn edit_file<'a, T>(
    transaction: &mut Transaction<'a>,
    authority: Authority,
    key: Option<&Key>,
    is_alone: bool,
    make: impl FnOnce(&mut Transaction<'a>, OnDisk) -> Result<Candidate<'a, T>>,
) -> Result<(T, Part<'a>)> {
    let is_ticket_issued = matches!(authority, Authority::Ticket { token: Some(_), .. });
    let current = if is_alone {
        hand_edits::settled_scene(transaction)
    } else {
        OnDisk::of(&transaction.project, &transaction.state)
    }?;
    let (mut found, mut ticket) = (current.clone(), ticket_for(transaction, &authority)?);
    let mut by_hand = if ticket.is_some() { hand_edits::telling::unseen(transaction)? } else { Vec::new() };
    let tell = |refusal: Refusal, by_hand: &[Difference]| {
        refusal.notes(diff::lines(by_hand).iter().map(|line| format!("by hand, before this: {line}")))
    };
    transaction.let_others_commit();
    let _shown = match (&authority, &transaction.state.change) {
        (Authority::Ticket { outcome, .. }, Some(change)) => Working::show(
            &transaction.project,
            if model::event::is_automatic(outcome) { "" } else { outcome },
            &change.declaration.scope,
        ),
        (Authority::Reading, _) => {
            transaction.let_windows_save();
            None
        }
        _ => None,
    };
    let Candidate { result, mut scene, outputs } =
        make(transaction, current).map_err(|refusal| tell(refusal, &by_hand))?;
    // A ticket that was issued is for one exact scene.
    let may_merge = is_alone && !is_ticket_issued && !transaction.state.policy().hand_edits.stops();
    if let Some(edit) =
        scene.take_if(|scene| may_merge && scene.is_from_worker() && hand_edits::have_arrived(transaction, &found))
    {
        let (apart, scope) = (
            self::scene::merged::Apart::of(transaction, edit)?,
            transaction.state.open_change()?.declaration.scope.clone(),
        );
        transaction.forget();
        found = hand_edits::settled_scene(transaction)?;
        (ticket, by_hand) = (ticket_for(transaction, &authority)?, hand_edits::telling::unseen(transaction)?);
        transaction.record(Event::Extended { scope })?;
        scene = Some(apart.onto(transaction, &found)?);
    }
    // The artist may have paused the agent while it worked.
    scene.as_ref().map(|_| hand_edits::demand_unpaused(transaction)).transpose()?;
    let outcome = if let Authority::Ticket { outcome, .. } = authority { outcome } else { String::new() };
    let context = self::scene::Context { found: &found, ticket, is_ticket_issued, outcome, key: key.cloned(), by_hand };
    let accepted = scene.map(|scene| self::scene::accept(transaction, scene, context)).transpose()?;
    Ok((result, Part::of(transaction, accepted, outputs, key)?))
}

/// For work on the project's other files alone.
pub fn write<'a, T: Serialize + DeserializeOwned>(
    transaction: &mut Transaction<'a>,
    key: Option<Key>,
    make: impl FnOnce(&mut Transaction<'a>) -> Result<(T, Vec<Output<'a>>)>,
) -> Result<Outcome<T>> {
    once(transaction, key, None, |transaction, key| {
        let (result, outputs) = make(transaction)?;
        let part = Part::of(transaction, None, outputs, key.as_ref())?;
        commit(transaction, result, vec![part], key)
    })
}

/// Runs `work` once for its key, and journals a refusal.
fn once<'a, T: DeserializeOwned>(
    transaction: &mut Transaction<'a>,
    key: Option<Key>,
    ticket: Option<Hash>,
    work: impl FnOnce(&mut Transaction<'a>, Option<Key>) -> Result<Outcome<T>>,
) -> Result<Outcome<T>> {
    if let Some(earlier) = key.as_ref().map(|key| resend::replay(transaction, key)).transpose()?.flatten() {
        return Ok(earlier);
    }
    work(transaction, key).map_err(|refusal| {
        // A ticket is spent by an attempt that reached the scene, and by nothing less.
        let reached =
            [Code::OutOfScope, Code::Protected, Code::OperationFailed, Code::ExpectationFailed, Code::ExecError];
        let spent = ticket.filter(|_| reached.contains(&refusal.code));
        if refusal.code == Code::NeedsUser { refusal } else { transaction.refuse(refusal, spent) }
    })
}

fn authorise(transaction: &Transaction, authority: &Authority) -> Result<()> {
    match authority {
        Authority::Ticket { token: Some(token), payload, .. } => {
            transaction.state.may_spend(Hash::of(token), *payload, transaction.now)
        }
        Authority::Ticket { .. } if transaction.state.policy().separate_roles => {
            let next = advice!["get a token with ", step("ticket"), ", and hand it to a worker with the payload"];
            Err(Refusal::new(Code::Forbidden, "roles are separate in this project, so every edit needs a ticket", next))
        }
        Authority::Ticket { .. } => transaction.state.registered().map(drop),
        Authority::Verb => Ok(()),
        Authority::Reading => return Ok(()),
    }?;
    hand_edits::demand_unpaused(transaction)
}

/// A ticket is for one exact scene, so it is issued, or held to the scene again, after edits by hand are in.
fn ticket_for(transaction: &mut Transaction, authority: &Authority) -> Result<Option<Hash>> {
    match authority {
        Authority::Ticket { token: Some(token), .. } => {
            authorise(transaction, authority).map(|()| Some(Hash::of(token)))
        }
        Authority::Ticket { payload, outcome, scope, .. } => {
            transaction.imply_change(outcome, scope.clone())?;
            Ok(Some(transaction.issue_ticket(*payload)?.1.id))
        }
        Authority::Verb | Authority::Reading => Ok(None),
    }
}

fn commit<T: Serialize>(
    transaction: &mut Transaction,
    result: T,
    mut parts: Vec<Part>,
    key: Option<Key>,
) -> Result<Outcome<T>> {
    let is_named = parts.len() > 1;
    let mut receipts = parts.iter_mut().map(|part| Receipt {
        file: part.file.clone().filter(|_| is_named),
        ..part.receipt.take().unwrap_or_default()
    });
    let mut receipt = receipts.next().unwrap_or_default();
    receipt.others.extend(receipts);
    if parts.iter().any(|part| part.is_recorded) {
        let scopes = parts.iter().filter_map(|part| Some((part.file.clone()?, part.scope.clone()))).collect();
        receipt.affects = across::keep_links(transaction, &scopes)?;
        key.map(|key| resend::keep_result(&transaction.project, &key, &result)).transpose()?;
        receipt.commit = transaction.commit_or_note()?;
    } else {
        transaction.forget();
        receipt.entry = transaction.state.seq;
    }
    let mut validations = Vec::new();
    for Part { file, accepted, validations: passed, .. } in parts {
        validations.extend(passed);
        if let Some((file, accepted)) = file.zip(accepted) {
            transaction.in_file(&file, |transaction| {
                accepted.tell_blender(transaction);
                Ok(())
            })?;
        }
    }
    Ok(Outcome { result: Some(result), receipt, validations, kept: std::mem::take(&mut transaction.kept) })
}
