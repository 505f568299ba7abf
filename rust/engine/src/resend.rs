//! Keys, which make it harmless to send the same work again.

use std::path::PathBuf;

use model::{Code, Entry, Event, Hash, Refusal, Result, event::Key, role::Act};
use serde_json::Value;

use crate::{Call, Reply, disk, edit::Receipt, reply, transaction::Transaction};
impl Transaction<'_> {
    /// The entry that an earlier call with this key made, and its commit.
    fn done_under(&mut self, key: Hash) -> Result<Option<(Entry, Option<String>)>> {
        let has_key = |entry: &Entry| entry.resend.as_ref().is_some_and(|earlier| earlier.key == key);
        let Some(entry) = self.journal.newest(&self.project, &key.to_string(), has_key)? else { return Ok(None) };
        let commit = self.repository()?.commits_since(entry.seq)?.of(entry.seq);
        Ok(Some((entry, commit)))
    }

    /// Like `done_under`, and refuses a key that was used for something else.
    fn earlier(&mut self, key: &Key) -> Result<Option<(Entry, Option<String>)>> {
        match self.done_under(key.key)? {
            Some((entry, _)) if entry.resend.as_ref() != Some(key) => Err(Refusal::invalid(
                format!("that key was used for another payload, in entry {}", entry.seq),
                "use a new key for new work",
            )),
            earlier => Ok(earlier),
        }
    }

    fn was_undone(&self, seq: u64) -> Result<bool> {
        let mut at = u64::MAX;
        for entry in self.journal.since(&self.project, seq)?.iter().rev() {
            match entry.event {
                Event::Reverted { restored, .. } if entry.seq <= at => at = restored,
                _ => {}
            }
        }
        Ok(at < seq)
    }

    /// Runs `work` once for its key, and journals a refusal.
    pub(crate) fn once(
        &mut self,
        key: Option<Key>,
        token: Option<&str>,
        work: impl FnOnce(&mut Self, Option<Key>) -> Result<Receipt>,
    ) -> Result<Reply<Receipt>> {
        let receipt = match key.as_ref().map(|key| self.earlier(key)).transpose()?.flatten() {
            Some((entry, commit)) => Receipt { replayed: true, ..Receipt::of(&entry, commit) },
            None => work(self, key).map_err(|refusal| {
                // A ticket is spent by an attempt that reached the scene, and by nothing less.
                let tried = [Code::OutOfScope, Code::OperationFailed, Code::ExpectationFailed, Code::ExecError]
                    .contains(&refusal.code);
                self.refuse(refusal, token.filter(|_| tried).map(Hash::of))
            })?,
        };
        let next = if receipt.replayed && self.was_undone(receipt.entry)? {
            "that edit has been undone since; to make it again, send it with a new key".into()
        } else if self.call.role.may(Act::Observe) {
            self.state.next().instruction
        } else {
            "report this receipt to the orchestrator".into()
        };
        reply(receipt, next)
    }
}

pub(crate) fn key(key: Option<&str>, payload: Hash) -> Option<Key> {
    key.map(|key| Key { key: key_hash(key), payload })
}

fn key_hash(key: &str) -> Hash {
    Hash::of(format!("key:{key}"))
}

/// Stands in for a key that a caller did not give. It lasts until the caller has had its answer, so that the same
/// request sent again after a dropped connection is not done twice, while one sent again on purpose is.
pub struct Unanswered {
    pub key: String,
    file: PathBuf,
}

impl Unanswered {
    /// None outside a project, where nothing is edited.
    pub fn of(call: &Call, request: &Value) -> Result<Option<Self>> {
        let Ok(project) = crate::project::Project::find(&call.folder) else { return Ok(None) };
        let file = project.local(&format!("unanswered-{}", Hash::of_json(request).short()));
        let is_recent = std::fs::metadata(&file)
            .and_then(|found| found.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() < 3600));
        let key = disk::read_cache(&file).filter(|_| is_recent).map_or_else(disk::token, Ok)?;
        disk::write_cache(&file, &key);
        Ok(Some(Self { key, file }))
    }

    pub fn answered(&self) {
        _ = std::fs::remove_file(&self.file);
    }
}

/// The receipt of the work that was sent with this key.
pub fn receipt(call: &Call, key: &str) -> Result<Reply<Receipt>> {
    let mut transaction = Transaction::open(call, crate::project::Project::find(&call.folder)?, "receipt")?;
    let none = || Refusal::wrong_state("nothing was done under that key", "send the work again, with the same key");
    let (entry, commit) = transaction.done_under(key_hash(key))?.ok_or_else(none)?;
    reply(Receipt { replayed: true, ..Receipt::of(&entry, commit) }, "")
}
