//! The files that a scene uses, held against their records.

use std::{collections::BTreeMap, path::PathBuf};

use blend::Content;
use link::{Request, Source};
use model::{Batch, Code, Event, Hash, ProjectPath, Refusal, Result, asset::Asset, role::Act, wording};

use super::paths;
use crate::{Call, Done, Reply, blender::Blender, project::Project, reply, transaction::Transaction};

/// By their paths from the project. None for one that is missing.
pub type Uses = BTreeMap<String, Option<Hash>>;

pub(crate) fn records(transaction: &Transaction) -> Result<BTreeMap<ProjectPath, Asset>> {
    let mut records = BTreeMap::new();
    transaction.journal.search(&transaction.project, "\"event\":\"taken_in\"", |entry| {
        if let Event::TakenIn { assets } = entry.event {
            assets.into_iter().for_each(|asset| _ = records.entry(asset.path.clone()).or_insert(asset));
        }
        true
    })?;
    Ok(records)
}

/// With no source, of the edit that the Blender has under way.
pub(crate) fn uses(project: &Project, blender: &Blender, source: Option<Source>) -> Result<Uses> {
    let paths: Vec<_> =
        blender.ask::<Vec<PathBuf>>(&Request::Uses { source })?.iter().map(|path| project.relative(path)).collect();
    Ok(project.hashes(paths.iter().map(String::as_str)))
}

fn withheld(what: impl std::fmt::Display, next: &str) -> Refusal {
    Refusal::new(
        Code::Forbidden,
        format!("{what} may not be redistributed, and would be committed inside the scene"),
        next,
    )
}

impl Transaction<'_> {
    /// A strict check that passes is recorded, for the scene that the transaction then has.
    pub(crate) fn check_assets(&mut self, uses: &Uses, strict: bool) -> Result<()> {
        let records = if strict { records(self)? } else { BTreeMap::new() };
        let fault = |(path, hash): (&String, &Option<Hash>)| {
            let cause = match (hash, records.get(&ProjectPath::fixed(path))) {
                (None, _) => "is missing",
                _ if !strict => return None,
                _ if path.starts_with("..") => "is outside the project, so a clone would lack it",
                (_, None) => "has no record of its source and licence",
                (Some(hash), Some(record)) if *hash != record.sha256 => "has changed since it was taken in",
                _ => return None,
            };
            Some(format!("{path} {cause}"))
        };
        let faults: Vec<_> = uses.iter().filter_map(fault).collect();
        if !faults.is_empty() {
            let message = format!("{} of the scene's files did not pass", faults.len());
            return Err(Refusal::new(
                Code::CheckFailed,
                message,
                "restore each, or put it on record with `blendgate intake`",
            )
            .notes(&faults)
            .with("faults", &faults));
        }
        let fingerprint = self.state.accepted()?.1.fingerprint;
        if strict {
            self.record(Event::AssetsChecked { fingerprint, used: Hash::of_json(uses) }).map(drop)
        } else {
            Ok(())
        }
    }

    /// The files that a batch reads must be the project's own, and free to go into the scene if they will.
    pub(crate) fn demand_usable(&self, batch: &Batch) -> Result<()> {
        for (path, is_copied_in) in batch.inputs() {
            let file = self.project.path(&paths::inside(&self.project, path)?);
            if !file.is_file() {
                return Err(Refusal::invalid(
                    format!("the project has no file {path}"),
                    "bring it in with `blendgate intake`; `blendgate file list` shows what is there",
                ));
            }
            super::kinds::examine(&file, path.file_name())
                .map_err(|cause| Refusal::new(Code::InvalidFile, format!("{path} {cause}"), "take in a sound copy"))?;
            if is_copied_in
                && !self.state.withheld.is_empty()
                && crate::disk::hash(&file).is_ok_and(|hash| self.state.withheld.contains(&hash))
            {
                return Err(withheld(path, "link it from a .blend with link_library, or use another asset"));
            }
        }
        Ok(())
    }
}

/// Refuses a scene that has a withheld file packed inside it.
pub(crate) fn demand_distributable(content: &Content, hashes: &std::collections::BTreeSet<Hash>) -> Result<()> {
    let packed = if hashes.is_empty() { Vec::new() } else { content.packed_files() };
    match packed.into_iter().find(|(_, bytes)| hashes.contains(&Hash::of(bytes))) {
        Some((block, _)) => Err(withheld(block.spoken(), "leave it unpacked")),
        None => Ok(()),
    }
}

/// `assets`: the strict check, on the scene as it is.
pub fn check(call: &Call) -> Result<Reply<Done>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "assets")?;
    let (on_disk, project) = (transaction.unedited_scene()?, transaction.project.clone());
    let uses = uses(
        &project,
        &Blender::reader(call, Some(&project.root), Some(on_disk.accepted.blender))?,
        Some(on_disk.source),
    )?;
    transaction.check_assets(&uses, true)?;
    transaction.note()?;
    reply(
        Done {
            summary: format!("The scene uses {}, each as on record", wording::count(uses.len(), "file")),
            commit: None,
        },
        transaction.state.next().instruction,
    )
}
