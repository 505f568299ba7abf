//! A new scene file on its way into the project: compressed if need be, then hashed, packed and flushed side by side.

use std::{path::PathBuf, sync::Arc};

use blend::Storage;
use model::{Hash, ProjectPath, Refusal, Result, SceneId};
use store::{
    atomic_commit::Placing,
    disk,
    disk::At,
    git::{Blob, Version},
    threads,
    threads::joined,
};

use crate::{
    pipeline::{checks::licences, transaction::Transaction},
    project::scene::{OnDisk, Saved},
};

/// GitHub takes no file over 100 MiB, so a scene that comes near that is compressed.
const COMPRESSED_FROM: usize = 90 << 20;

pub(in crate::pipeline) struct Prepared {
    pub sha256: Hash,
    staged: Option<PathBuf>,
    blob: Blob,
}

/// Prepares files for one path. Unlike a transaction, it can go to another thread.
pub(in crate::pipeline) struct Preparer {
    /// None if a filter such as LFS stands between the file and git.
    packer: Option<store::git::Packer>,
    staged: PathBuf,
    /// The Blender has run an agent's code, which may still have the saved file open. So only its bytes are taken.
    pub distrusts_file: bool,
}

impl Preparer {
    pub fn new(transaction: &mut Transaction, path: &ProjectPath) -> Result<Self> {
        let (staged, repository) = (transaction.scratch("blend"), transaction.repository()?);
        let mut writer = repository.writer()?;
        writer.demand_not_ignored(path)?;
        Ok(Self {
            packer: (!writer.is_filtered(path)?).then(|| repository.packer(path)),
            staged,
            distrusts_file: false,
        })
    }

    /// `saved` is where Blender saved `new`. With none, the scene is committed as it lies.
    pub fn prepare(&self, new: &Storage, saved: Option<PathBuf>, previous: Option<&Storage>) -> Result<Prepared> {
        // LFS keeps every version whole.
        let compress = self.packer.is_none() || new.plain.len() >= COMPRESSED_FROM;
        let finished = saved.as_ref().map(|_| new.replacing(previous, compress)).transpose();
        let finished = finished.map_err(|error| error.refusal("the saved scene"))?;
        let rewritten = finished.filter(|finished| self.distrusts_file || !Arc::ptr_eq(&finished.stored, &new.stored));
        let staged = saved.as_ref().map(|_| self.staged.clone());
        let bytes = rewritten.as_ref().unwrap_or(new).stored.as_slice();
        let (sha256, blob) = std::thread::scope(|scope| {
            let flushed = scope.spawn(|| {
                match &saved {
                    Some(_) if rewritten.is_some() => disk::write(&self.staged, bytes)?,
                    Some(saved) => std::fs::rename(saved, &self.staged).at(saved)?,
                    None => {}
                }
                disk::flush(staged.as_slice())
            });
            let Some(packer) = &self.packer else { return joined(flushed).map(|()| (Hash::of(bytes), Blob::OfFile)) };
            let mut hashing = Some((scope.spawn(|| packer.blob_id(bytes)), scope.spawn(|| Hash::of(bytes))));
            let mut known = Err(Refusal::internal("the scene was not hashed"));
            let mut ids = || {
                if let Some((id, hash)) = hashing.take() {
                    known = joined(id).map(|id| (id, joined(hash)));
                }
                known.clone()
            };
            let pack = packer.scene(bytes, previous.map(|previous| previous.stored.as_slice()), &mut ids)?;
            joined(flushed).and_then(|()| Ok((ids()?.1, Blob::Packed(pack.into()))))
        })?;
        Ok(Prepared { sha256, staged, blob })
    }
}

/// `on_disk` is the file that the work began from, if there was one. Anything newer there stops the commit.
pub(in crate::pipeline) fn place(
    transaction: &mut Transaction,
    path: &ProjectPath,
    new: Prepared,
    on_disk: Option<&OnDisk>,
) -> Result<()> {
    if let (Some(staged), Ok(old)) = (&new.staged, std::fs::metadata(transaction.project.path(path))) {
        std::fs::set_permissions(staged, old.permissions()).at(staged)?;
    }
    let repository = transaction.repository()?;
    let is_in_git =
        repository.head()?.zip(on_disk).is_some_and(|(head, old)| repository.is_known_at(head, path, old.id.sha256));
    let found = on_disk.map(|old| old.source.version.clone());
    transaction.place_unlisted(path, Placing { staged: new.staged, blob: new.blob, found }, is_in_git);
    Ok(())
}

fn put_at(
    transaction: &mut Transaction,
    path: &ProjectPath,
    saved: &Saved,
    staged: Option<PathBuf>,
    previous: Option<&Storage>,
) -> Result<(SceneId, Prepared)> {
    licences::demand_distributable(&saved.content, &transaction.state.withheld)?;
    let prepared = Preparer::new(transaction, path)?.prepare(saved.content.storage(), staged, previous)?;
    Ok((
        SceneId { sha256: prepared.sha256, fingerprint: saved.content.fingerprint(), blender: saved.content.series() },
        prepared,
    ))
}

/// Makes a file that the user chose the project's scene, as `adopt` and `upgrade` do.
pub fn put(
    transaction: &mut Transaction,
    on_disk: &OnDisk,
    saved: &Saved,
    staged: Option<PathBuf>,
    previous: Option<&Storage>,
) -> Result<SceneId> {
    let (id, prepared) = put_at(transaction, &on_disk.path, saved, staged, previous)?;
    place(transaction, &on_disk.path, prepared, Some(on_disk)).map(|()| id)
}

/// A project's first scene: a staged file, or the one that lies there in the version `found`.
pub fn put_first(
    transaction: &mut Transaction,
    path: &ProjectPath,
    saved: &Saved,
    staged: Option<PathBuf>,
    found: Option<String>,
) -> Result<SceneId> {
    let (id, Prepared { staged, blob, .. }) = put_at(transaction, path, saved, staged, None)?;
    transaction.place_unlisted(path, Placing { staged, blob, found }, false);
    Ok(id)
}

/// Puts a scene that no Blender saved at a path. It is stored as `like` is, and replaces `on_disk`.
pub(in crate::pipeline) fn put_content(
    transaction: &mut Transaction,
    path: &ProjectPath,
    content: &blend::Content,
    like: Option<&Saved>,
    on_disk: Option<&OnDisk>,
) -> Result<SceneId> {
    licences::demand_distributable(content, &transaction.state.withheld)?;
    let staged = transaction.scratch("blend");
    disk::write(&staged, &*content.storage().stored)?;
    let prepared = Preparer::new(transaction, path)?.prepare(
        content.storage(),
        Some(staged),
        like.map(|like| like.content.storage()),
    )?;
    let id = SceneId { sha256: prepared.sha256, fingerprint: content.fingerprint(), blender: content.series() };
    place(transaction, path, prepared, on_disk).map(|()| id)
}

/// The scene file with this hash, out of git and on its way to its place, byte for byte. It is not stored a second time.
pub(in crate::pipeline) fn earlier(
    transaction: &mut Transaction,
    path: &ProjectPath,
    sha256: Hash,
) -> Result<(Saved, Prepared)> {
    let (staged, preparer) = (transaction.scratch("blend"), Preparer::new(transaction, path)?);
    let Version { bytes, blob } = transaction.repository()?.scene(path, sha256)?;
    let bytes = Arc::new(bytes);
    let write = || disk::write(&staged, &*bytes).and_then(|()| disk::flush(std::slice::from_ref(&staged)));
    let (written, saved) = threads::both(write, || Saved::new(bytes.clone(), path));
    let known = blob.zip(preparer.packer).inspect(|(blob, packer)| packer.go_back_to(*blob, sha256, &bytes));
    let blob = known.map_or(Blob::OfFile, |(blob, _)| Blob::Known(blob));
    written.and(saved).map(|saved| (saved, Prepared { sha256, staged: Some(staged), blob }))
}

/// Puts the accepted scene back over whatever lies there, of which the caller keeps a copy.
pub fn restore_accepted(transaction: &mut Transaction, found: Option<String>) -> Result<Saved> {
    let (path, accepted) = transaction.state.accepted().map(|(path, id)| (path.clone(), *id))?;
    let (saved, Prepared { staged, blob, .. }) = earlier(transaction, &path, accepted.sha256)?;
    transaction.place_unlisted(&path, Placing { staged, blob, found }, true);
    Ok(saved)
}
