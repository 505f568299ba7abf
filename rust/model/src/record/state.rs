//! Where a project stands: what its journal adds up to. Its size does not grow with the journal.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::file_state::{BeforeMerge, FileState};
use crate::{
    Entry, Event, Hash, ProjectPath, Refusal, Result, advice,
    policy::{Policy, Registration},
    requirement::Requirement,
    scope, step, wording,
};

/// One of its scene files is in view, and the state reads as that file's too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub seq: u64,
    /// The entries that the next one follows. After git has merged branches there are several, until `Merged` joins them.
    pub heads: Vec<Hash>,
    pub registration: Option<Registration>,
    pub registrations: u32,
    pub changes_begun: u32,
    pub rounds_sealed: u32,
    pub completed: bool,
    /// The hashes of the assets that may not be redistributed, and of the files that hold them.
    pub withheld: BTreeSet<Hash>,
    /// The file that a call works on unless it names another.
    pub first: Option<ProjectPath>,
    pub file: FileState,
    others: BTreeMap<ProjectPath, Arc<FileState>>,
    files_added: u32,
}

impl std::ops::Deref for State {
    type Target = FileState;

    fn deref(&self) -> &FileState {
        &self.file
    }
}

impl State {
    /// All scene files, the one in view first.
    pub fn files(&self) -> impl Iterator<Item = &FileState> {
        self.file.scene_path.iter().map(|_| &self.file).chain(self.others.values().map(Arc::as_ref))
    }

    pub fn scene_paths(&self) -> impl Iterator<Item = &ProjectPath> {
        self.scene_path.iter().chain(self.others.keys())
    }

    pub fn has_file(&self, path: &ProjectPath) -> bool {
        self.scene_path.as_ref() == Some(path) || self.others.contains_key(path)
    }

    pub fn has_several_files(&self) -> bool {
        !self.others.is_empty()
    }

    /// The file that has this path, or once had it. None stands for the first.
    pub fn file_at(&self, path: Option<&ProjectPath>) -> Option<&FileState> {
        let path = path.or(self.first.as_ref())?;
        let own = Some(&self.file).filter(|file| file.scene_path.as_ref() == Some(path));
        own.or_else(|| self.others.get(path).map(Arc::as_ref))
            .or_else(|| self.files().find(|file| file.former_paths.contains(path)))
    }

    fn park(&mut self, next: FileState) {
        let parked = std::mem::replace(&mut self.file, next);
        self.others.extend(parked.scene_path.clone().map(|path| (path, Arc::new(parked))));
    }

    /// Brings a file into view, and says whether there is such a file.
    pub fn turn_to(&mut self, path: Option<&ProjectPath>) -> bool {
        let Some(path) = self.file_at(path).and_then(|file| file.scene_path.clone()) else { return false };
        self.others.remove(&path).into_iter().for_each(|file| self.park(Arc::unwrap_or_clone(file)));
        true
    }

    /// With that file in view.
    pub fn of(&self, path: Option<&ProjectPath>) -> Cow<'_, Self> {
        let mut state = Cow::Borrowed(self);
        if self.file_at(path).is_some_and(|file| file.number != self.number) {
            state.to_mut().turn_to(path);
        }
        state
    }

    /// The scene file that a caller means: by its path, in any letter case, or by a name that only one has.
    pub fn file_named(&self, given: &ProjectPath) -> Result<ProjectPath> {
        let typed = given.as_str().to_lowercase();
        let fits = |path: &&ProjectPath| {
            let known = path.as_str().to_lowercase();
            [&typed, &format!("{typed}.blend")].iter().any(|end| known == **end || known.ends_with(&format!("/{end}")))
        };
        match self.scene_paths().filter(fits).collect::<Vec<_>>()[..] {
            _ if self.has_file(given) => Ok(given.clone()),
            [only] => Ok(only.clone()),
            [] => {
                let hint = wording::suggestion(given.as_str(), self.scene_paths().map(ProjectPath::as_str));
                let add = step("file add").operand("paths", [given]);
                let next = advice![step("links"), " lists its files; ", add, " adds one"];
                Err(Refusal::invalid(format!("{given} is no scene file of this project{hint}"), next))
            }
            ref several => {
                Err(Refusal::invalid(format!("{given} may be {}", wording::list(several)), "give its whole path"))
            }
        }
    }

    /// Git has merged another branch, and no entry says so yet.
    pub fn is_merging(&self) -> bool {
        self.files().any(FileState::awaits_merge)
    }

    pub fn policy(&self) -> Policy {
        self.registration.as_ref().map(|registration| registration.config.policy.clone()).unwrap_or_default()
    }

    pub fn waivers(&self) -> Vec<crate::problem::Waiver> {
        self.registration.as_ref().map(|registration| registration.config.waivers.clone()).unwrap_or_default()
    }

    pub fn registered(&self) -> Result<&Registration> {
        let next = advice!["have the user confirm the requirements and policy: ", step("register")];
        self.registration.as_ref().ok_or_else(|| Refusal::wrong_state("the project is not registered yet", next))
    }

    /// Those of the file in view. One that names no file is the first file's.
    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        let names = move |pattern: &String| {
            self.scene_path.iter().chain(&self.former_paths).any(|path| scope::matches(pattern, path.as_str()))
        };
        self.registration.iter().flat_map(|registration| &registration.requirements).filter(move |requirement| {
            requirement.files.iter().any(names) || (requirement.files.is_empty() && self.scene_path == self.first)
        })
    }

    /// Takes in the next entry. Whether the rules allow it is for `admit` to say.
    pub fn advance(&mut self, entry: &Entry, hash: Hash) {
        (self.seq, self.heads) = (entry.seq, vec![hash]);
        self.take(entry, false);
    }

    /// Takes in an entry that came from another branch, under the next free number.
    pub fn advance_by_merged(&mut self, entry: &Entry, hash: Hash) {
        self.seq += 1;
        let joined = self.heads.split_off(1.min(self.heads.len()));
        self.heads.extend(joined.into_iter().filter(|head| !entry.parents.contains(head)));
        self.heads.push(hash);
        self.take(entry, true);
    }

    /// Format 1 did not list what it withheld, but it followed from what each output was made of.
    fn withhold(&mut self, entry: &Entry) {
        let is_derived = entry.format == 1
            && match &entry.event {
                Event::Exported { export } => export.uses.values().flatten().any(|hash| self.withheld.contains(hash)),
                Event::Ran { run } => {
                    run.source.is_some() && run.inputs.values().any(|hash| self.withheld.contains(hash))
                }
                _ => false,
            };
        let outputs = entry.files.iter().filter(|(path, _)| is_derived && !path.is_within(".blendgate"));
        self.withheld.extend(outputs.filter_map(|(_, hash)| *hash).filter(|hash| *hash != Hash::of("")));
        self.withheld.extend(&entry.withheld);
    }

    /// Brings the entry's file into view, as a new one if the entry makes it.
    fn enter(&mut self, entry: &Entry) -> bool {
        match &entry.event {
            Event::Created { path, .. } if !self.has_file(path) => {
                self.park(FileState {
                    number: self.files_added,
                    scene_path: Some(path.clone()),
                    ..FileState::default()
                });
                self.files_added += 1;
                self.first.get_or_insert(path.clone());
                true
            }
            _ => self.turn_to(entry.file_before()),
        }
    }

    fn rename(&mut self, to: &ProjectPath) {
        if self.first == self.scene_path {
            self.first = Some(to.clone());
        }
        self.file.former_paths.extend(self.file.scene_path.replace(to.clone()));
    }

    fn take_for_project(&mut self, entry: &Entry) {
        self.withhold(entry);
        match &entry.event {
            Event::Registered { registration } => {
                let scene = &registration.config.scene;
                if !self.has_file(scene) && self.turn_to(None) {
                    self.rename(scene);
                }
                (self.first, self.registration) = (Some(scene.clone()), Some((**registration).clone()));
                self.registrations += 1;
            }
            Event::Began { .. } => self.changes_begun += 1,
            Event::Sealed { manifest, .. } => self.rounds_sealed = manifest.round,
            Event::TakenIn { assets } => self
                .withheld
                .extend(assets.iter().filter(|asset| !asset.rights.redistributable).map(|asset| asset.sha256)),
            _ => {}
        }
        self.completed = match &entry.event {
            Event::Completed => true,
            Event::Registered { .. } | Event::Began { .. } | Event::Sealed { .. } => false,
            Event::Overruled { .. } | Event::Merged { .. } => false,
            event => self.completed && event.scene().is_none_or(|scene| self.fingerprint() == Some(scene.fingerprint)),
        };
    }

    fn take(&mut self, entry: &Entry, is_merged: bool) {
        let (in_view, is_known) = (self.scene_path.clone(), self.enter(entry));
        if is_merged && self.file.before_merge.is_none() {
            self.file.before_merge = Some(BeforeMerge { change: self.file.change.take(), scene: self.scene });
        }
        if !(is_merged && matches!(entry.event, Event::Merged { .. })) {
            self.take_for_project(entry);
            is_known.then(|| self.take_for_file(entry, is_merged));
            self.outdate_rounds(entry);
        }
        _ = self.turn_to(in_view.as_ref()) || self.turn_to(None);
    }

    fn take_for_file(&mut self, entry: &Entry, is_merged: bool) {
        self.file.take(entry, self.seq, self.changes_begun);
        match (&entry.event, &entry.file) {
            (Event::Merged { .. }, _) => self.file.finish_merge(self.policy().governed()),
            (Event::Moved { .. }, Some(to)) if !self.has_file(to) => self.rename(to),
            (Event::Removed, _) if self.scene_path != self.first => {
                self.file = FileState::default();
                self.turn_to(None);
                // Some file must still be there to record the merge.
                if is_merged && !self.is_merging() {
                    self.file.before_merge = Some(BeforeMerge { change: self.file.change.take(), scene: self.scene });
                }
            }
            _ => {}
        }
    }

    fn outdate_rounds(&mut self, entry: &Entry) {
        let outdated = self.files().filter(|_| !entry.files.is_empty());
        let outdated: Vec<_> =
            outdated.filter_map(|file| Some((file.scene_path.clone(), file.outdating(entry)?))).collect();
        for (file, cause) in outdated {
            self.turn_to(file.as_ref());
            self.file.round.iter_mut().for_each(|round| round.outdated_by = Some(cause.clone()));
            self.completed = false;
        }
    }
}
