//! Scene files: what they hold, and whether the one on disk is still the one that was accepted.

use std::{path::Path, sync::Arc};

use blend::Content;
use link::{Request, Source};
use model::{
    Code, Difference, Hash, ProjectPath, Refusal, Result, SceneId, Series, State, advice,
    merge::{Choices, Conflict},
    step,
};
use store::{Project, Repository, disk, disk::At};

use crate::{Call, blender::Blender};

const CACHE: &str = "scene.json";

/// A .blend in memory.
pub struct Saved {
    pub content: Content,
}

impl Saved {
    pub fn new(bytes: impl Into<Arc<Vec<u8>>>, name: impl std::fmt::Display) -> Result<Self> {
        Ok(Self { content: Content::read(bytes).map_err(|error| error.refusal(name))? })
    }

    /// As they lie on disk.
    pub fn bytes(&self) -> &[u8] {
        &self.content.storage().stored
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::new(disk::read(path)?, path.display())
    }

    pub fn id(&self) -> SceneId {
        let (sha256, fingerprint) = rayon::join(|| Hash::of(self.bytes()), || self.content.fingerprint());
        SceneId { sha256, fingerprint, blender: self.content.series() }
    }
}

/// The series of a file, from its first bytes.
pub fn series_at(path: &Path) -> Result<Series> {
    use std::io::Read;
    let mut start = Vec::new();
    std::fs::File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut start)).at(path)?;
    blend::series_of(&start).map_err(|error| error.refusal(path.display()))
}

/// So that the next call need not read this version of the scene file.
pub fn remember(project: &Project, version: &str, id: SceneId) {
    disk::write_cache(&project.own(CACHE), &(version, id));
}

/// The project's scene file as it is now.
#[derive(Clone)]
pub struct OnDisk {
    pub path: ProjectPath,
    pub source: Source,
    pub id: SceneId,
    pub accepted: SceneId,
}

impl OnDisk {
    /// Reads the file only if it has been written since it was last seen.
    pub fn of(project: &Project, state: &State) -> Result<Self> {
        let (path, accepted) = state.accepted()?;
        let next = advice![step("discard"), " puts the accepted scene back"];
        let source = Source::at(project.path(path)).map_err(|_| {
            let renamed =
                advice!["if it was renamed, give its new name as `scene` in blendgate.toml, then ", step("register")];
            Refusal::new(Code::OutsideChange, format!("{path} is missing"), advice![next.clone(), "; ", renamed])
        })?;
        let known = disk::read_cache::<(String, SceneId)>(&project.own(CACHE))
            .filter(|(version, _)| *version == source.version);
        let id = match known {
            Some((_, id)) => id,
            None => {
                let damaged = |refusal: Refusal| {
                    if refusal.message.contains("LFS") {
                        refusal
                    } else {
                        Refusal { instruction: next.clone(), ..refusal }
                    }
                };
                let id = Saved::new(disk::read(&source.path)?, path).map_err(damaged)?.id();
                // The accepted file keeps the fingerprint that the journal gave it, whatever a later release would mask.
                let id = if id.sha256 == accepted.sha256 { *accepted } else { id };
                remember(project, &source.version, id);
                id
            }
        };
        Ok(Self { path: path.clone(), source, id, accepted: *accepted })
    }

    /// Saving again with no edit changes the file, but not what it holds.
    pub fn looks_accepted(&self) -> bool {
        (self.id.fingerprint, self.id.blender) == (self.accepted.fingerprint, self.accepted.blender)
    }

    pub fn read(&self) -> Result<Saved> {
        Saved::new(disk::read(&self.source.path)?, &self.path)
    }

    /// From the disk if it still lies there, and else from git.
    pub fn read_as_accepted(&self, project: &Project) -> Result<Saved> {
        if self.id.sha256 == self.accepted.sha256 {
            self.read()
        } else {
            self.read_accepted(&Repository::open(project)?)
        }
    }

    pub fn read_accepted(&self, repository: &Repository) -> Result<Saved> {
        Saved::new(repository.scene(&self.path, self.accepted.sha256)?.bytes, &self.path)
    }
}

/// The files as one Blender saves them, of the newest series among them.
pub fn in_one_version<const N: usize>(
    call: &Call,
    project: Option<&Project>,
    files: [&Saved; N],
) -> Result<[Saved; N]> {
    let newest = files.iter().map(|file| file.content.series()).max();
    let blender = Blender::reader(call, project, newest)?;
    if let Some(newest) = newest.filter(|newest| blender.series < *newest) {
        crate::blender::demand_series(blender.series, newest)?;
    }
    let (folder, mut number) = (tempfile::tempdir().at(&std::env::temp_dir())?, 0);
    let mut resave = |saved: &Saved| {
        number += 1;
        let [from, to] = ["given", "saved"].map(|name| folder.path().join(format!("{name}-{number}.blend")));
        disk::write(&from, saved.bytes())?;
        blender.ask::<()>(&Request::Resave { source: Some(Source::at(from)?), to: to.clone() })?;
        Saved::read(&to)
    };
    // Some of versioning shows only in the second save.
    let saved =
        files.into_iter().map(|file| resave(file).and_then(|once| resave(&once))).collect::<Result<Vec<_>>>()?;
    saved.try_into().map_err(|_| Refusal::internal("a file was not saved again"))
}

/// Files of two versions are first saved by one Blender, so that what versioning does is not taken for edits.
pub fn compare(call: &Call, project: Option<&Project>, before: &Saved, after: &Saved) -> Result<Vec<Difference>> {
    let differences = |before: &Saved, after: &Saved| blend::diff(&before.content, &after.content);
    if before.content.version() == after.content.version() {
        return Ok(differences(before, after));
    }
    match in_one_version(call, project, [before, after]) {
        Err(_) if before.content.series() == after.content.series() => Ok(differences(before, after)),
        saved => saved.map(|[before, after]| differences(&before, &after)),
    }
}

/// Merges the base, ours and theirs. `refuse` words the conflicts that the choices leave open.
pub fn merge(
    call: &Call,
    project: Option<&Project>,
    files: [&Saved; 3],
    choices: &Choices,
    refuse: impl FnOnce(&[Conflict]) -> Refusal,
) -> Result<blend::Merged> {
    let resaved = (!blend::can_merge(files.map(|file| &file.content)))
        .then(|| in_one_version(call, project, files))
        .transpose()?;
    let files = resaved.as_ref().map_or(files, <[_; 3]>::each_ref);
    blend::merge(files.map(|file| &file.content), choices).map_err(|unmerged| match unmerged {
        blend::Unmerged::Conflicts(conflicts) => refuse(&conflicts),
        blend::Unmerged::Unreadable(error) => error.refusal("one of the files"),
    })
}
