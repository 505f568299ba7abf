//! The files that a scene uses, held against their records.

use std::{collections::BTreeMap, path::PathBuf};

use link::{Request, Source};
use model::{Batch, Code, Event, EventKind, Hash, ProjectPath, Refusal, Result, State, advice, asset::Asset, step};
use store::{Project, disk, journal::Wanted};

use crate::{
    assets::kinds,
    blender::Blender,
    pipeline::transaction::Transaction,
    project::{links::Graph, paths},
};

/// By their paths from the project. None for one that is missing.
pub type Uses = BTreeMap<String, Option<Hash>>;

pub fn records(transaction: &Transaction) -> Result<BTreeMap<ProjectPath, Asset>> {
    let mut records = BTreeMap::new();
    transaction.journal.search(&transaction.project, Wanted::Kind(EventKind::TakenIn), 0, |entry| {
        if let Event::TakenIn { assets } = entry.event {
            assets.into_iter().for_each(|asset| _ = records.entry(asset.path.clone()).or_insert(asset));
        }
        true
    })?;
    Ok(records)
}

/// With no source, of the edit that the Blender has under way.
pub fn uses(project: &Project, state: &State, blender: &Blender, source: Option<Source>) -> Result<Uses> {
    let paths: Vec<_> =
        blender.ask::<Vec<PathBuf>>(&Request::Uses { source })?.iter().map(|path| project.relative(path)).collect();
    Ok(hashed(project, state, &paths))
}

/// These files as they are now. Of another scene file, only the part counts that the one in view uses.
pub fn hashed<'a>(project: &Project, state: &State, paths: impl IntoIterator<Item = &'a String>) -> Uses {
    let (libraries, others): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| state.has_file(&ProjectPath::fixed(*path)));
    let file = state.scene_path.as_ref().filter(|_| !libraries.is_empty());
    let parts = file.map(|file| Graph::read(project, state, BTreeMap::new()).parts_used_by(file)).unwrap_or_default();
    let part =
        |library: &String| parts.get(library).copied().or(project.root.join(library).is_file().then(Hash::default));
    let mut uses = project.hashes(others.into_iter().map(String::as_str));
    uses.extend(libraries.into_iter().map(|library| (library.clone(), part(library))));
    uses
}

/// Refuses if a file is missing or, if `strict`, not as on record. Gives the event that says so of the scene as it then is.
pub fn check(transaction: &Transaction, uses: &Uses, strict: bool) -> Result<Event> {
    let records = if strict { records(transaction)? } else { BTreeMap::new() };
    let fault = |(path, hash): (&String, &Option<Hash>)| {
        let cause = match (hash, records.get(&ProjectPath::fixed(path))) {
            (None, _) => "is missing",
            _ if !strict || transaction.state.has_file(&ProjectPath::fixed(path)) => return None,
            _ if path.starts_with("..") => "is outside the project, so a clone would lack it",
            _ if kinds::is_cache(path) => return None,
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
            advice!["restore each, or put it on record with ", step("intake")],
        )
        .notes(&faults)
        .with("faults", &faults));
    }
    Ok(Event::AssetsChecked { fingerprint: transaction.state.accepted()?.1.fingerprint, used: Hash::of_json(uses) })
}

/// The files that a batch reads must be the project's own, and free to go into the scene if they will.
pub fn demand_usable(project: &Project, state: &State, batch: &Batch) -> Result<()> {
    for (path, is_copied_in) in &batch.inputs {
        let file = project.path(&paths::inside(project, path)?);
        if !file.is_file() {
            let next = advice!["bring it in with ", step("intake"), "; ", step("file list"), " shows what is there"];
            return Err(Refusal::invalid(format!("the project has no file {path}"), next));
        }
        kinds::examine(&file, path.file_name())
            .map_err(|cause| Refusal::new(Code::InvalidFile, format!("{path} {cause}"), "take in a sound copy"))?;
        if *is_copied_in
            && !state.withheld.is_empty()
            && disk::hash(&file).is_ok_and(|hash| state.withheld.contains(&hash))
        {
            return Err(not_redistributable(path, "link it from a .blend with link_library, or use another asset"));
        }
    }
    Ok(())
}

pub fn not_redistributable(what: impl std::fmt::Display, next: &str) -> Refusal {
    Refusal::new(
        Code::Forbidden,
        format!("{what} may not be redistributed, and would be committed inside the scene"),
        next,
    )
}
