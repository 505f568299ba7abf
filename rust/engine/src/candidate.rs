//! A new scene file on its way into the project: hashed, packed for git and flushed, side by side.

use std::{path::PathBuf, sync::Arc};

use model::{Hash, ProjectPath, Result, SceneId};

use crate::{
    disk::{self, At},
    git::{Blob, Version},
    landing::Placing,
    scene::Saved,
    threads::{self, joined},
    transaction::Transaction,
};
pub struct Candidate {
    pub sha256: Hash,
    staged: Option<PathBuf>,
    blob: Blob,
}

/// What the candidate is likely to resemble: the accepted file.
pub type Previous<'a> = Option<(Hash, &'a [u8])>;

impl Transaction<'_> {
    /// Gives the work that makes a candidate, so that it can run beside other work. With no staged file, the scene
    /// is committed as it lies.
    pub fn candidate_maker(
        &mut self,
        path: &ProjectPath,
        staged: Option<PathBuf>,
    ) -> Result<impl FnOnce(&[u8], Previous) -> Result<Candidate> + Send + use<>> {
        let repository = self.repository()?;
        let mut writer = repository.writer()?;
        writer.demand_not_ignored(path)?;
        let packer = (!writer.is_filtered(path)?).then(|| repository.packer(path));
        Ok(move |bytes: &[u8], previous: Previous| {
            std::thread::scope(|scope| {
                let flushed = scope.spawn(|| disk::flush(staged.as_slice()));
                let Some(packer) = &packer else { return Ok((Hash::of(bytes), Blob::OfFile)) };
                let (id, hash) = (scope.spawn(|| packer.blob_id(bytes)), scope.spawn(|| Hash::of(bytes)));
                let mut sha256 = Hash::default();
                let ids = || {
                    sha256 = joined(hash);
                    Ok((joined(id)?, sha256))
                };
                let pack = packer.scene(bytes, previous, ids)?;
                joined(flushed).map(|()| (sha256, Blob::Packed(pack.into())))
            })
            .map(|(sha256, blob)| Candidate { sha256, staged, blob })
        })
    }

    /// `found` is the version of the scene file that the work began from.
    pub fn put_scene(&mut self, path: &ProjectPath, candidate: Candidate, found: Option<String>) -> Result<()> {
        if let (Some(staged), Ok(old)) = (&candidate.staged, std::fs::metadata(self.project.path(path))) {
            std::fs::set_permissions(staged, old.permissions()).at(staged)?;
        }
        self.put_unlisted(path, Placing { staged: candidate.staged, blob: candidate.blob, found });
        Ok(())
    }

    /// Makes a file that is at hand the project's scene.
    pub fn replace_scene(
        &mut self,
        path: &ProjectPath,
        saved: &Saved,
        staged: Option<PathBuf>,
        found: Option<String>,
        previous: Previous,
    ) -> Result<SceneId> {
        let candidate = self.candidate_maker(path, staged)?(&saved.bytes, previous)?;
        let id = SceneId {
            sha256: candidate.sha256,
            fingerprint: saved.content.fingerprint(),
            blender: saved.content.series(),
        };
        self.put_scene(path, candidate, found).map(|()| id)
    }

    /// The scene file with this hash, out of git and on its way to its place. It is not stored a second time.
    pub fn bring_back(&mut self, path: &ProjectPath, sha256: Hash, found: Option<String>) -> Result<Saved> {
        let (staged, repository) = (self.scratch("blend"), self.repository()?);
        let Version { bytes, blob } = repository.scene(path, sha256)?;
        let bytes = Arc::new(bytes);
        let write = || disk::write(&staged, &*bytes).and_then(|()| disk::flush(std::slice::from_ref(&staged)));
        let (written, saved) = threads::both(write, || Saved::new(bytes.clone(), path));
        written?;
        match blob.filter(|_| repository.writer().and_then(|mut writer| writer.is_filtered(path)) == Ok(false)) {
            Some(blob) => {
                repository.packer(path).go_back_to(blob, sha256);
                self.put_scene(path, Candidate { sha256, staged: Some(staged), blob: Blob::Known(blob) }, found)?;
            }
            None => _ = self.replace_scene(path, saved.as_ref().map_err(Clone::clone)?, Some(staged), found, None)?,
        }
        saved
    }

    /// Commits, and remembers the scene file that is now in place, so that the next call need not read it. Gives the
    /// commit and that file's version, which is empty if somebody has saved over it already.
    pub fn commit_scene(&mut self) -> Result<(String, String)> {
        let (path, id) = self.state.accepted().map(|(path, id)| (path.clone(), *id))?;
        let (commit, mut versions) = self.land()?;
        let version = versions.remove(&path).unwrap_or_default();
        crate::scene::remember(&self.project, &version, id);
        Ok((commit, version))
    }
}
