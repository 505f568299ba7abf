//! One event as the journal keeps it, and the hash that chains it to those before.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Code, Event, Hash, ProjectPath, Refusal, Result};

/// Makes a resent call harmless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResendKey {
    /// The hash of the caller's key.
    pub key: Hash,
    /// The hash of every input of the call.
    pub payload: Hash,
}

/// Which rules admitted an entry, and which fingerprint named its scene.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JudgedBy {
    pub rules: u32,
    pub fingerprint: u32,
}

impl JudgedBy {
    pub const THIS_RELEASE: Self = Self { rules: 2, fingerprint: 2 };

    fn format_1() -> Self {
        Self { rules: 1, fingerprint: 1 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub format: u32,
    /// Its number on the branch that wrote it.
    pub seq: u64,
    pub time: Timestamp,
    pub author: String,
    /// The scene file that it concerns. Format 1 had only one, and names none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<ProjectPath>,
    #[serde(default = "JudgedBy::format_1")]
    pub judged_by: JudgedBy,
    #[serde(flatten)]
    pub event: Event,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resend: Option<ResendKey>,
    /// The files that it wrote, by hash, or removed. The scene and the journal are not among them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<ProjectPath, Option<Hash>>,
    /// Those of its files that hold something which may not be redistributed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub withheld: BTreeSet<Hash>,
    /// The hash of the generated part of each page that its commit wrote.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pages: BTreeMap<ProjectPath, Hash>,
    /// The entries that it follows: none for the first, and several after a merge.
    #[serde(default)]
    pub parents: Vec<Hash>,
    /// Format 1's only parent. Reading moves it to `parents`.
    #[serde(default, skip_serializing)]
    prev: Option<Hash>,
}

const HASH_FIELD: &str = ",\"hash\":\"";

impl Entry {
    pub fn new(seq: u64, time: Timestamp, author: String, event: Event, parents: Vec<Hash>) -> Self {
        let (file, resend, files, withheld, pages, prev) = Default::default();
        let (format, judged_by) = (crate::FORMAT, JudgedBy::THIS_RELEASE);
        Self { format, seq, time, author, file, judged_by, event, resend, files, withheld, pages, parents, prev }
    }

    /// The path that its scene file had until this entry.
    pub fn file_before(&self) -> Option<&ProjectPath> {
        if let Event::Moved { from, .. } = &self.event { Some(from) } else { self.file.as_ref() }
    }

    /// The entry as a JSON line whose last field, `hash`, is the SHA-256 of all the text before that field.
    pub fn line(&self) -> (String, Hash) {
        let mut line = serde_json::to_string(self).unwrap_or_default();
        line.pop();
        close(&line)
    }

    /// A line that says no more than that later entries are of this format, which an earlier release then asks for.
    pub fn format_notice() -> String {
        close("{\"format\":2,\"continued\":true").0
    }

    pub fn read(line: &[u8]) -> Result<(Self, Hash)> {
        let altered = |cause: &str| Refusal::new(Code::Altered, cause, "restore the journal from git");
        let line = str::from_utf8(line).map_err(|_| altered("is not text"))?.trim_end();
        if line.starts_with("<<<<<<<") {
            let next = "commit the scene and the journal of one side of that merge: `git checkout COMMIT -- .`";
            return Err(Refusal::new(Code::Altered, "is a conflict marker that a merge left", next));
        }
        let (body, claimed) = line.rsplit_once(HASH_FIELD).ok_or_else(|| altered("is not a journal entry"))?;
        let format = line.strip_prefix("{\"format\":").and_then(|rest| rest.split(',').next()?.parse().ok());
        let hash = Hash::of(body);
        if claimed.strip_suffix("\"}").map(str::parse) != Some(Ok(hash)) {
            return Err(altered("does not match its hash"));
        }
        crate::check_format(format.unwrap_or_default(), "the entry")?;
        let mut entry: Self =
            serde_json::from_str(line).map_err(|error| altered(&format!("cannot be read: {error}")))?;
        if entry.judged_by.rules > JudgedBy::THIS_RELEASE.rules {
            return Err(Refusal::new(
                Code::InvalidFile,
                "was judged by the rules of a later release",
                "update Blendgate",
            ));
        }
        entry.parents.extend(entry.prev.take().filter(|prev| *prev != Hash::default()));
        Ok((entry, hash))
    }
}

fn close(body: &str) -> (String, Hash) {
    let hash = Hash::of(body);
    (format!("{body}{HASH_FIELD}{hash}\"}}\n"), hash)
}
