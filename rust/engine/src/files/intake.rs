//! `intake`: files, folders and archives are scanned, then copied to canonical paths with their rights on record.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use model::{
    Event, Hash, ProjectPath, Refusal, Result,
    asset::{Asset, Rights, SIDECAR},
    role::{Act, Role},
};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

pub use super::terms::Terms;
use super::{assets, kinds, paths::portable, scan};
use crate::{
    Call, Reply,
    disk::{self, At},
    git::{Blob, Repository},
    landing::Placing,
    reply,
    threads::joined,
    transaction::Transaction,
};

#[derive(Clone, Debug, Default, Serialize)]
pub struct TakenIn {
    pub assets: Vec<Asset>,
    /// What the project had already.
    pub duplicates: Vec<ProjectPath>,
    /// Left out of the commit by the user's ignore rules, so a clone lacks them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<ProjectPath>,
    /// Files that a model refers to and that were not found.
    pub missing: Vec<String>,
    pub commit: Option<String>,
}

/// Each file, and where it is to go.
fn plan(
    transaction: &mut Transaction,
    source: &Path,
    terms: &Terms,
    missing: &mut Vec<String>,
) -> Result<Vec<(PathBuf, ProjectPath)>> {
    let (project, name) =
        (transaction.project.clone(), source.file_name().unwrap_or_default().to_string_lossy().into_owned());
    let extension = kinds::extension(&name);
    let stem =
        portable(terms.name.as_deref().map_or(
            if source.is_dir() { &name } else { name.rsplit_once('.').map_or(&name, |(stem, _)| stem) },
            |name| name.trim_end_matches(&format!(".{extension}")),
        ));
    let files = match () {
        () if source.is_dir() => scan::folder(source)?,
        () if !source.is_file() => return Err(scan::refusal(source, "is no plain file")),
        () if extension == "zip" => {
            kinds::examine(source, &name).map_err(|cause| scan::refusal(source, &cause))?;
            let folder = transaction.scratch("d");
            disk::make_folder(&folder)
                .and_then(|()| scan::unpack(source, &folder))
                .and_then(|()| scan::folder(&folder))?
        }
        () => vec![source.into()],
    };
    let mut all: BTreeSet<_> = files.iter().cloned().collect();
    for model in files.iter().filter(|file| kinds::folder_of(&file.to_string_lossy()) == "models") {
        all.extend(scan::with_companions(model, missing)?);
    }
    scan::within_limit(all.len())?;
    let first = all.first().ok_or_else(|| scan::refusal(source, "holds no files"))?;
    let base = first
        .ancestors()
        .skip(1)
        .find(|base| all.iter().all(|file| file.starts_with(base)))
        .unwrap_or(first)
        .to_owned();
    let kinds: Vec<_> = all.iter().map(|file| kinds::folder_of(&file.to_string_lossy())).collect();
    let kind = ["models", "images", "audio", "video", "fonts", "documents"]
        .into_iter()
        .find(|kind| kinds.contains(kind))
        .unwrap_or("other");
    let home =
        ProjectPath::fixed(if terms.reference { "Documents/References".into() } else { format!("assets/{kind}") });
    let place = |file: PathBuf| {
        let below = file
            .strip_prefix(&base)
            .unwrap_or(&file)
            .iter()
            .map(|part| portable(&part.to_string_lossy()))
            .collect::<Vec<_>>()
            .join("/");
        let path = match () {
            // What is in the project already is recorded where it lies, as the scene may refer to it there.
            () if file.starts_with(&project.root) && !file.starts_with(project.root.join(".blendgate")) => {
                ProjectPath::fixed(project.relative(&file))
            }
            () if file == source && kind != "models" => {
                home.join(&if extension.is_empty() { stem.clone() } else { format!("{stem}.{extension}") })
            }
            () => home.join(&stem).join(&below),
        };
        (file, path)
    };
    Ok(all.into_iter().map(place).collect())
}

/// Reads once, in constant memory. One thread hashes while the other writes.
fn copy_and_hash(from: &Path, to: &Path) -> Result<Hash> {
    const CHUNK: u64 = 1 << 20;
    let (mut input, mut output) = (File::open(from).at(from)?, File::create(to).at(to)?);
    let (sender, chunks) = crossbeam_channel::bounded::<Vec<u8>>(4);
    std::thread::scope(|threads| {
        let hash = threads.spawn(|| Hash::of_parts(chunks));
        for number in 1u64.. {
            let mut chunk = Vec::with_capacity(CHUNK as usize);
            if Read::by_ref(&mut input).take(CHUNK).read_to_end(&mut chunk).at(from)? == 0 {
                break;
            }
            output.write_all(&chunk).at(to)?;
            if number.is_multiple_of(32) {
                disk::start_flush(&output);
            }
            _ = sender.send(chunk);
        }
        drop(sender);
        Ok(joined(hash))
    })
}

fn take_in(transaction: &mut Transaction, given: &Path, terms: &Terms) -> Result<TakenIn> {
    let (call, project) = (transaction.call, transaction.project.clone());
    let source = dunce::canonicalize(call.folder.join(given)).at(given)?;
    let is_download = |entry: &model::Entry| matches!(&entry.event, Event::Downloaded { staged, .. } if project.path(staged) == source);
    let download = transaction.journal.newest(&project, "\"downloaded\"", is_download)?;
    let rights = terms.rights(
        call,
        &source,
        download.and_then(|entry| if let Event::Downloaded { url, .. } = entry.event { Some(url) } else { None }),
    )?;
    let mut taken = TakenIn::default();
    let planned = plan(transaction, &source, terms, &mut taken.missing)?;
    let examine = |(file, path): &(PathBuf, ProjectPath)| match std::fs::metadata(file).at(file)?.len() {
        bytes if bytes > scan::MAX_FILE_BYTES => {
            Err(scan::refusal(file, &format!("is over the limit of {} GiB", scan::MAX_FILE_BYTES >> 30)))
        }
        bytes => Ok((
            bytes,
            kinds::examine(file, path.file_name()).map_err(|cause| {
                scan::refusal(
                    if source.is_dir() || *file == source { file } else { Path::new(path.file_name()) },
                    &cause,
                )
            })?,
        )),
    };
    let examined: Vec<_> = planned.par_iter().map(examine).collect::<Result<_>>()?;
    transaction.claim("Intake", &planned.iter().map(|(_, path)| path.clone()).collect::<Vec<_>>())?;

    let repository = Repository::open(&project)?;
    let mut rules = repository.writer()?;
    let (records, mut names) = (assets::records(transaction)?, BTreeSet::new());
    for (number, ((file, path), (bytes, kind))) in planned.iter().zip(examined).enumerate() {
        call.proceed()?;
        call.report("intake", number, planned.len(), path.file_name());
        let (target, staged) = (project.path(path), transaction.scratch("in"));
        let sha256 = if *file == target { disk::hash(file)? } else { copy_and_hash(file, &staged)? };
        let is_same = |known: &&Asset| known.sha256 == sha256 && project.path(&known.path).exists();
        let known = records
            .get(path)
            .filter(is_same)
            .or_else(|| (planned.len() == 1 && *file != target).then(|| records.values().find(is_same)).flatten());
        let mut rights = rights.clone();
        if let Some(known) = known {
            // Only a file that the user names itself gets new terms; a folder may hold other people's work.
            let is_corrected = *file == source
                && call.role == Role::User
                && known.rights != Rights { redistributable: known.rights.redistributable, ..rights.clone() };
            let awaits_git =
                known.rights.redistributable && !transaction.repository()?.tracks(path)? && !rules.is_ignored(path)?;
            if known.path != *path || !(is_corrected || awaits_git) {
                taken.duplicates.push(known.path.clone());
                continue;
            }
            if !is_corrected {
                rights = known.rights.clone();
            }
        }
        if !names.insert(path.as_str().to_lowercase())
            || (*file != target && target.exists() && disk::hash(&target) != Ok(sha256))
        {
            return Err(Refusal::invalid(
                format!("the name {path} is taken by another file"),
                "give it another name; nothing was taken in",
            ));
        }
        rights.redistributable &= !transaction.state.withheld.contains(&sha256);
        if !rights.redistributable && transaction.repository()?.tracks(path)? {
            return Err(Refusal::invalid(
                format!("{path} may not be redistributed, and git holds it already"),
                "remove it from git first",
            ));
        }
        if rights.redistributable && rules.is_ignored(path)? {
            taken.ignored.push(path.clone());
        }
        let blob = if rights.redistributable { Blob::UnlessIgnored } else { Blob::Withheld };
        transaction.put(path, Placing::new(&project, path, (*file != target).then_some(staged), blob), Some(sha256));
        let asset = Asset { path: path.clone(), sha256, bytes, r#type: kind.media_type, size: kind.size, rights };
        let mut sidecar = json!(asset);
        sidecar["format"] = model::FORMAT.into();
        transaction.write(&ProjectPath::fixed(format!("{path}{SIDECAR}")), format!("{sidecar:#}\n"))?;
        taken.assets.push(asset);
    }
    if taken.assets.is_empty() {
        return Ok(taken);
    }
    let withheld = taken.assets.iter().filter(|asset| !asset.rights.redistributable);
    transaction.keep_from_git(withheld.map(|asset| &asset.path))?;
    transaction.record(Event::TakenIn { assets: taken.assets.clone() })?;
    transaction.close_implied()?;
    Ok(TakenIn { commit: Some(transaction.commit()?), ..taken })
}

pub fn intake(call: &Call, source: &Path, terms: &Terms) -> Result<Reply<TakenIn>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "intake")?;
    // An agent with only these tools must not be able to copy the user's other files to where it can read them.
    let real = super::paths::resolved(&call.folder.join(source));
    if call.role != Role::User
        && !real.starts_with(&transaction.project.root)
        && !(real.is_file() && kinds::is_media(&real))
    {
        call.consent.demand(
            &format!("Let the agent copy {} into the project?", real.display()),
            &format!("intake {}", model::wording::word(&real.to_string_lossy())),
        )?;
    }
    let taken = take_in(&mut transaction, source, terms).map_err(|refusal| {
        if refusal.code == model::Code::NeedsUser { refusal } else { transaction.refuse(refusal, None) }
    })?;
    reply(taken, "use it by its path, with an operation such as import_asset or image_texture")
}
