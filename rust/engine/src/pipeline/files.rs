//! The pipeline's checks of every other file: its path, its scope, its validators and its licence.

use std::path::{Path, PathBuf};

use model::{
    Code, Event, Hash, ProjectPath, Refusal, ResendKey, Result, Scope, State, asset::SIDECAR, file::Validation, gate,
};
use store::{
    Project, atomic_commit,
    atomic_commit::{Delivery, Placing},
    disk,
    disk::At,
    git::Blob,
    open,
};

use super::scene::across::{self, Rearrangement};
use crate::{
    Call,
    pipeline::{
        checks::{licences, licences::Withheld, validators},
        receipt::Receipt,
        transaction::Transaction,
    },
    project::paths,
};

/// What a path is to hold.
pub enum NewContent {
    /// A file on the project's own disk. It is moved, but only once all checks have passed.
    From(PathBuf),
    AsItLies,
    Nothing,
}

pub struct NewFile {
    pub path: ProjectPath,
    pub content: NewContent,
    /// Its hash, if the verb knows it already.
    pub hash: Option<Hash>,
    /// The hashes of the files that it was made of. It may be passed on no further than they may.
    pub made_of: Vec<Hash>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Written by a caller or a job.
    Authored,
    /// Only its mode or its being there matters, so there is nothing to validate.
    Unchanged,
    /// Somebody else's work, which comes with its record.
    Asset { is_redistributable: bool },
}

impl NewFile {
    pub fn new(path: ProjectPath, content: NewContent) -> Self {
        Self { path, content, hash: None, made_of: Vec::new(), origin: Origin::Authored }
    }
}

/// Makes an event from the state after the edit, and from what the validators said.
pub type Describe<'a> = Box<dyn FnOnce(&mut Transaction, &[Validation]) -> Result<Event> + 'a>;

/// Files, and the event that records them.
pub struct Output<'a> {
    /// For a change that is opened for these files alone.
    pub outcome: String,
    pub files: Vec<NewFile>,
    /// Files that go to a folder outside the project.
    pub delivery: Option<Delivery>,
    /// What becomes of scene files.
    pub rearrangements: Vec<Rearrangement>,
    pub event: Describe<'a>,
}

impl<'a> Output<'a> {
    pub fn new(
        outcome: impl Into<String>,
        files: Vec<NewFile>,
        event: impl FnOnce(&mut Transaction, &[Validation]) -> Result<Event> + 'a,
    ) -> Self {
        Self { outcome: outcome.into(), files, delivery: None, rearrangements: Vec::new(), event: Box::new(event) }
    }
}

impl Output<'_> {
    /// For a file action on scene files alone.
    pub fn rearranging(action: &'static str, paths: Vec<ProjectPath>, rearrangements: Vec<Rearrangement>) -> Self {
        let event =
            |_: &mut Transaction, _: &[_]| Ok(Event::Filed { action: action.into(), paths, validations: Vec::new() });
        Self { rearrangements, ..Self::new(format!("File {action}"), Vec::new(), event) }
    }
}

/// Refuses a path that the caller may not write, or that a declared change leaves out. Long work asks before it begins.
pub fn demand_allowed(call: &Call, project: &Project, state: &State, paths: &[ProjectPath]) -> Result<()> {
    paths.iter().try_for_each(|path| paths::demand_writable(call, project, state, path))?;
    demand_declared(state, paths)
}

pub(super) fn demand_declared(state: &State, paths: &[ProjectPath]) -> Result<()> {
    let declared = state.change.iter().filter(|change| !change.implied);
    declared.into_iter().try_for_each(|change| gate::check_paths(&change.declaration.scope, paths))
}

/// Where a picture or a page that is no part of the record is to go. It replaces a file of the project only within the
/// open change, and with a copy kept.
pub fn loose_file(call: &Call, given: &Path) -> Result<PathBuf> {
    let path = paths::loose_output(call, given)?;
    let project = path.parent().filter(|_| path.is_file()).and_then(|folder| open::find(folder).ok());
    if let Some(project) = project.filter(|project| !path.starts_with(project.local(""))) {
        let (inside, mut transaction) =
            (ProjectPath::fixed(project.relative(&path)), Transaction::open(call, project.clone(), "keep")?);
        if transaction.repository()?.tracks(&inside)? {
            demand_allowed(call, &project, &transaction.state, std::slice::from_ref(&inside))?;
        }
        transaction.keep_aside(&inside)?;
    }
    Ok(path)
}

/// Tells whether a file is, or holds, something that may not be redistributed.
pub fn withholding(transaction: &Transaction) -> Result<impl Fn(&Path) -> Result<bool> + use<>> {
    let (withheld, is_any) = (Withheld::of(transaction)?, !transaction.state.withheld.is_empty());
    Ok(move |file: &Path| Ok(is_any && (withheld.is_among(&[disk::hash(file)?]) || withheld.is_inside(file)?)))
}

/// The file's hash, and whether it stays out of git.
fn check(
    transaction: &mut Transaction,
    file: &NewFile,
    withheld: &Withheld,
    passed: &mut Vec<Validation>,
) -> Result<Option<(Hash, bool)>> {
    let content = match &file.content {
        NewContent::From(content) => content.clone(),
        NewContent::AsItLies => transaction.project.path(&file.path),
        NewContent::Nothing => return Ok(None),
    };
    if !matches!(file.origin, Origin::Asset { .. }) {
        paths::demand_no_asset(&transaction.project, &file.path)?;
    }
    if file.origin != Origin::Unchanged {
        passed.extend(validators::validate(transaction, &file.path, &content, file.origin)?);
    }
    let hash = file.hash.map_or_else(|| disk::hash(&content), Ok)?;
    let is_withheld = file.origin == Origin::Asset { is_redistributable: false }
        || withheld.is_among(&[hash])
        || withheld.is_among(&file.made_of)
        || withheld.is_inside(&content)?;
    if is_withheld && transaction.repository()?.tracks(&file.path)? {
        let message =
            format!("git holds {}, which would now contain something that may not be redistributed", file.path);
        return Err(Refusal::new(Code::Forbidden, message, "choose another path, or remove that file from git first"));
    }
    if is_withheld && std::fs::metadata(&content).at(&content)?.len() >= licences::SHORTEST_WITHHELD {
        transaction.withhold(hash);
    }
    Ok(Some((hash, is_withheld)))
}

/// Checks the files, and records their event.
pub(super) fn accept(
    transaction: &mut Transaction,
    output: Output,
    key: Option<ResendKey>,
) -> Result<(Receipt, Vec<Validation>)> {
    let (project, paths) =
        (transaction.project.clone(), output.files.iter().map(|file| file.path.clone()).collect::<Vec<_>>());
    demand_allowed(transaction.call, &project, &transaction.state, &paths)?;
    // Before registration there are no changes yet, and the requirements must still be written.
    if transaction.state.registration.is_some() && !paths.is_empty() {
        transaction.imply_change(&output.outcome, Scope { paths: paths.into_iter().collect(), ..Scope::default() })?;
    }
    let (withheld, mut passed, mut kept_out) = (Withheld::of(transaction)?, Vec::new(), Vec::new());
    let checked: Vec<_> =
        output.files.iter().map(|file| check(transaction, file, &withheld, &mut passed)).collect::<Result<_>>()?;
    for (NewFile { path, content, .. }, checked) in output.files.into_iter().zip(checked) {
        let blob = match checked {
            None => Blob::Removed,
            Some((_, true)) => Blob::Withheld,
            Some(_) => Blob::UnlessIgnored,
        };
        let record = ProjectPath::fixed(format!("{path}{SIDECAR}"));
        if checked.is_none() && paths::has_record(&project, &path) {
            transaction.place(&record, Placing::new(&project, &record, None, Blob::Removed), None);
        }
        let staged = if let NewContent::From(file) = content { Some(stage(transaction, &file)?) } else { None };
        kept_out.extend(matches!(blob, Blob::Withheld).then(|| path.clone()));
        transaction.place(&path, Placing::new(&project, &path, staged, blob), checked.map(|(hash, _)| hash));
    }
    licences::keep_from_git(transaction, &kept_out)?;
    output.delivery.into_iter().for_each(|delivery| transaction.deliver(delivery));
    let event = (output.event)(transaction, &passed)?;
    let receipt = Receipt::of(transaction.record_under(event, key)?);
    output.rearrangements.into_iter().try_for_each(|change| across::rearrange(transaction, change))?;
    Ok((receipt, passed))
}

/// A job's output gets a second name where the disk allows, so that it outlasts a commit that fails.
fn stage(transaction: &mut Transaction, file: &Path) -> Result<PathBuf> {
    if file.parent() == Some(&atomic_commit::staging(&transaction.project)) {
        return Ok(file.into());
    }
    let staged = transaction.scratch("out");
    std::fs::hard_link(file, &staged).or_else(|_| disk::copy(file, &staged)).map(|()| staged)
}
