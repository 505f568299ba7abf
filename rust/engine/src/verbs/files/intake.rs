//! `intake`: files, folders and archives are scanned, then copied to canonical paths with their rights on record.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use model::{
    Event, EventKind, Hash, ProjectPath, Refusal, Result,
    asset::{Asset, Rights, SIDECAR},
    role::Role,
    step,
    wording::count,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Repository, disk, disk::At, journal::Wanted, threads::joined};

use crate::{
    Call, Reply,
    assets::{kinds, provenance::Provenance, scan, usage},
    pipeline,
    pipeline::{
        files,
        files::{NewContent, NewFile, Origin, Output},
        transaction::Transaction,
    },
    project::paths,
    registry::Verb,
    reply,
    text::{Text, committed, indented},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TakenIn {
    pub assets: Vec<Asset>,
    /// Libraries that joined the project as scene files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scene_files: Vec<ProjectPath>,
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
    provenance: &Provenance,
    missing: &mut Vec<String>,
) -> Result<Vec<(PathBuf, ProjectPath)>> {
    let (project, name) =
        (transaction.project.clone(), source.file_name().unwrap_or_default().to_string_lossy().into_owned());
    let extension = kinds::extension(&name);
    let stem =
        paths::portable(provenance.name.as_deref().map_or(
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
        ProjectPath::fixed(if provenance.reference { "Documents/References".into() } else { format!("assets/{kind}") });
    let place = |file: PathBuf| {
        let below = file
            .strip_prefix(&base)
            .unwrap_or(&file)
            .iter()
            .map(|part| paths::portable(&part.to_string_lossy()))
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

/// The files with their records.
fn recording<'a>(files: Vec<NewFile>, assets: Vec<Asset>) -> Output<'a> {
    Output::new("Intake", files, |transaction, _| {
        for asset in &assets {
            let mut sidecar = json!(asset);
            sidecar["format"] = model::FORMAT.into();
            transaction
                .write_record(&ProjectPath::fixed(format!("{}{SIDECAR}", asset.path)), format!("{sidecar:#}\n"))?;
        }
        Ok(Event::TakenIn { assets })
    })
}

/// Takes an asset from its place, and puts it in another under the same terms.
pub(super) fn moving<'a>(
    transaction: &mut Transaction,
    from: &ProjectPath,
    to: &ProjectPath,
) -> Result<[Output<'a>; 2]> {
    let (project, staged) = (transaction.project.clone(), transaction.scratch("in"));
    let unknown = || {
        Refusal::invalid(
            format!("the journal has no record of {from}"),
            model::advice!["take it in again with ", step("intake")],
        )
    };
    let asset = Asset { path: to.clone(), ..usage::records(transaction)?.remove(from).ok_or_else(unknown)? };
    if project.path(to).exists() {
        return Err(Refusal::invalid(format!("{to} exists already"), "choose another path, or delete that file first"));
    }
    let (hash, origin) = (
        Some(copy_and_hash(&project.path(from), &staged)?),
        Origin::Asset { is_redistributable: asset.rights.redistributable },
    );
    let paths = vec![from.clone(), to.clone()];
    let event =
        |_: &mut Transaction, _: &[_]| Ok(Event::Filed { action: "move".into(), paths, validations: Vec::new() });
    let new = NewFile { hash, origin, ..NewFile::new(to.clone(), NewContent::From(staged)) };
    Ok([
        Output::new("File move", vec![NewFile::new(from.clone(), NewContent::Nothing)], event),
        recording(vec![new], vec![asset]),
    ])
}

/// An agent with only these tools must not be able to copy the user's other files to where it can read them.
pub(super) fn demand_readable(call: &Call, project: &store::Project, source: &Path) -> Result<()> {
    let real = paths::resolved(&call.folder.join(source));
    if call.role == Role::User || real.starts_with(&project.root) || (real.is_file() && kinds::is_media(&real)) {
        return Ok(());
    }
    call.consent.demand(
        &format!("Let the agent copy {} into the project?", real.display()),
        step("intake").operand("path", &real),
    )
}

pub(super) fn take_in<'a>(
    transaction: &mut Transaction,
    given: &Path,
    provenance: &Provenance,
) -> Result<(TakenIn, Vec<Output<'a>>)> {
    let (call, project) = (transaction.call, transaction.project.clone());
    let source = dunce::canonicalize(call.folder.join(given)).at(given)?;
    let is_download = |entry: &model::Entry| matches!(&entry.event, Event::Downloaded { staged, .. } if project.path(staged) == source);
    let download = transaction.journal.newest(&project, Wanted::Kind(EventKind::Downloaded), is_download)?;
    let rights = provenance.rights(
        call,
        &source,
        download.and_then(|entry| if let Event::Downloaded { url, .. } = entry.event { Some(url) } else { None }),
    )?;
    let mut taken = TakenIn::default();
    let planned = plan(transaction, &source, provenance, &mut taken.missing)?;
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
    files::demand_allowed(
        call,
        &project,
        &transaction.state,
        &planned.iter().map(|(_, path)| path.clone()).collect::<Vec<_>>(),
    )?;

    let repository = Repository::open(&project)?;
    let mut rules = repository.writer()?;
    let (records, mut names, mut files) = (usage::records(transaction)?, BTreeSet::new(), Vec::new());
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
        let content = if *file == target { NewContent::AsItLies } else { NewContent::From(staged) };
        let origin = Origin::Asset { is_redistributable: rights.redistributable };
        files.push(NewFile { hash: Some(sha256), origin, ..NewFile::new(path.clone(), content) });
        taken.assets.push(Asset {
            path: path.clone(),
            sha256,
            bytes,
            r#type: kind.media_type,
            size: kind.size,
            rights,
        });
    }
    let output = recording(files, taken.assets.clone());
    let outputs = (!output.files.is_empty()).then_some(output).into_iter().collect();
    Ok((taken, outputs))
}

/// Bring in a file, a folder or a zip, with its source and licence
#[derive(Deserialize, JsonSchema)]
pub struct Intake {
    #[schemars(extend("terminal" = "operand path anywhere"))]
    path: PathBuf,
    #[serde(flatten)]
    provenance: Provenance,
}

impl Verb for Intake {
    type Data = TakenIn;

    fn run(self, call: &Call) -> Result<Reply<TakenIn>> {
        let Self { path, provenance } = self;
        let source = path.as_path();
        let mut transaction = Transaction::open(call, call.project()?, "intake")?;
        demand_readable(call, &transaction.project, source)?;
        let outcome = pipeline::write(&mut transaction, None, |transaction| take_in(transaction, source, &provenance))?;
        let taken = TakenIn { commit: outcome.receipt.commit, ..outcome.result.unwrap_or_default() };
        reply(taken, "use it by its path, with an operation such as import_asset or image_texture")
    }
}

impl Text for TakenIn {
    fn lines(&self) -> Vec<String> {
        let assets = self.assets.iter().map(|asset| {
            format!(
                "{} ({}, {}{})",
                asset.path,
                asset.r#type,
                asset.rights.licence,
                if asset.rights.redistributable { "" } else { ", kept out of git" }
            )
        });
        let known = self.duplicates.iter().map(|path| format!("already here: {path}"));
        let missing = self.missing.iter().map(|name| format!("referred to, but not found: {name}"));
        let ignored =
            self.ignored.iter().map(|path| format!("git is told to ignore it, so a clone will lack it: {path}"));
        let head = format!(
            "Took in {}{}",
            count(self.assets.len() + self.scene_files.len(), "file"),
            committed(self.commit.as_deref())
        );
        [head]
            .into_iter()
            .chain(indented(
                assets
                    .chain(self.scene_files.iter().map(|path| format!("{path} (scene file)")))
                    .chain(known)
                    .chain(ignored)
                    .chain(missing),
            ))
            .collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"assets": self.lines()}))
    }
}
