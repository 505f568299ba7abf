//! Keys, which make it harmless to send the same work again.

use std::path::PathBuf;

use model::{Entry, Event, EventKind, Hash, Refusal, ResendKey, Result};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use store::{Project, disk, journal::Wanted, open};

use crate::{
    Call,
    pipeline::{Outcome, receipt::Receipt, transaction::Transaction},
};

/// A key that the caller did not choose begins with this.
const AUTOMATIC: &str = "automatic:";

#[derive(Clone)]
pub struct Key {
    pub recorded: ResendKey,
    /// It only guards against a dropped connection, so work that changed nothing need not be recorded under it.
    pub is_automatic: bool,
}

impl Key {
    /// `inputs` is the hash of all that decides what the call does.
    pub fn new(key: Option<&str>, inputs: Hash) -> Option<Self> {
        key.map(|key| Self {
            recorded: ResendKey { key: key_hash(key), payload: inputs },
            is_automatic: key.starts_with(AUTOMATIC),
        })
    }
}

fn key_hash(key: &str) -> Hash {
    Hash::of(format!("key:{key}"))
}

/// A result may be large, and may name this machine's paths, so it stays out of the journal.
fn result_file(project: &Project, key: Hash) -> PathBuf {
    project.local(&format!("results/{key}.json"))
}

pub(super) fn keep_result<T: Serialize>(project: &Project, key: &Key, result: &T) -> Result<()> {
    let file = result_file(project, key.recorded.key);
    if size_of::<T>() == 0 {
        Ok(())
    } else {
        disk::write(&file, json!(result).to_string()).and_then(|()| disk::flush(&[file]))
    }
}

/// The entry that an earlier call with this key made, and its receipt.
fn done_under(transaction: &mut Transaction, key: Hash) -> Result<Option<(Entry, Receipt)>> {
    let has_key = |entry: &Entry| entry.resend.as_ref().is_some_and(|earlier| earlier.key == key);
    let (journal, project) = (transaction.journal.clone(), transaction.project.clone());
    let Some(entry) = journal.newest(&project, Wanted::Key(key), has_key)? else { return Ok(None) };
    let commit = journal.commits_from(&project, transaction.repository()?, entry.seq)?.remove(&entry.seq);
    let commit = commit.filter(|_| entry.event.kind() != EventKind::Unchanged);
    let receipt = Receipt { commit, replayed: true, ..Receipt::of(&entry) };
    Ok(Some((entry, receipt)))
}

/// What the first call with this key gave. Refuses a key that was used for something else.
pub fn replay<T: DeserializeOwned>(transaction: &mut Transaction, key: &Key) -> Result<Option<Outcome<T>>> {
    let Some((entry, receipt)) = done_under(transaction, key.recorded.key)? else { return Ok(None) };
    let is_same_file =
        transaction.state.file_at(entry.file.as_ref()).is_some_and(|file| transaction.state.number == file.number);
    if entry.resend.as_ref() != Some(&key.recorded) || !is_same_file {
        let message = format!("that key was used for another payload or other input files, in entry {}", entry.seq);
        return Err(Refusal::invalid(message, "use a new key for new work"));
    }
    let result = disk::read_if_there(&result_file(&transaction.project, key.recorded.key))?;
    let result = result.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    Ok(Some(Outcome { result, receipt, validations: Vec::new(), kept: Vec::new() }))
}

pub(super) fn was_undone(transaction: &Transaction, seq: u64) -> Result<bool> {
    let mut at = u64::MAX;
    for entry in transaction.journal.since(&transaction.project, Wanted::Scenes, seq)?.iter().rev() {
        match entry.event {
            Event::Reverted { restored, .. } if entry.seq <= at => at = restored,
            _ => {}
        }
    }
    Ok(at < seq)
}

/// The receipt of the work that was sent with this key.
pub fn receipt(transaction: &mut Transaction, key: &str) -> Result<Receipt> {
    let none = || Refusal::wrong_state("nothing was done under that key", "send the work again, with the same key");
    Ok(done_under(transaction, key_hash(key))?.ok_or_else(none)?.1)
}

/// Stands in for a key that a caller did not give. It lasts until the caller has had its answer, so that the same
/// request sent again after a dropped connection is not done twice, while one sent again on purpose is.
pub struct Unanswered {
    pub key: String,
    files: [PathBuf; 2],
}

impl Unanswered {
    /// None outside a project, where nothing is edited.
    pub fn of(call: &Call, request: &Value) -> Result<Option<Self>> {
        let Ok(project) = open::find(&call.folder) else { return Ok(None) };
        let file = project.local(&format!("unanswered-{}", Hash::of_json(&(&call.file, request)).short()));
        let is_recent = std::fs::metadata(&file)
            .and_then(|found| found.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() < 3600));
        let new = || disk::token().map(|token| format!("{AUTOMATIC}{token}"));
        let key: String = disk::read_cache(&file).filter(|_| is_recent).map_or_else(new, Ok)?;
        disk::write_cache(&file, &key);
        Ok(Some(Self { files: [file, result_file(&project, key_hash(&key))], key }))
    }

    pub fn answered(&self) {
        self.files.iter().for_each(|file| _ = std::fs::remove_file(file));
    }
}
