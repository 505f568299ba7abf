//! Reads the history back, to find what is damaged or missing.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use gix::{ObjectId, objs::Kind, odb::pack::index};
use model::{Hash, ProjectPath, Result};
use rayon::prelude::*;

use super::Repository;
use crate::disk;

/// Git LFS keeps a pointer under this size.
const POINTER_BYTES: usize = 1024;

/// How much is read back.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Head,
    History,
}

#[derive(Default)]
pub struct Damage {
    /// What cannot be read, each with what it is to the user.
    pub objects: BTreeMap<ObjectId, String>,
    /// Packs that hold some of the project and fail their checksums, and LFS objects that fail theirs.
    pub files: Vec<PathBuf>,
}

impl Damage {
    /// One line for each thing.
    pub fn lines(&self) -> Vec<String> {
        let name = |file: &PathBuf| file.file_name().unwrap_or_default().display().to_string();
        let files = self.files.iter().map(|file| format!("{} fails its checksum", name(file)));
        files.chain(self.objects.values().map(|what| format!("{what} cannot be read back"))).collect()
    }
}

/// Whether the index is whole, and each entry of the pack has the checksum that it had when it was first written.
/// The pack's own closing hash would not tell, since a copy of a damaged pack has a right one.
fn is_intact(index_path: &Path, index: &index::File) -> io::Result<bool> {
    let (listing, hash_size) = (std::fs::read(index_path)?, index.object_hash().len_in_bytes());
    let mut hasher = gix::hash::hasher(index.object_hash());
    hasher.update(&listing[..listing.len().saturating_sub(hash_size)]);
    if hasher.try_finalize().ok() != Some(index.index_checksum()) {
        return Ok(false);
    }
    let file = File::open(index_path.with_extension("pack"))?;
    let (end, mut pack) =
        (file.metadata()?.len().saturating_sub(hash_size as u64), io::BufReader::with_capacity(1 << 20, file));
    let mut entries: Vec<_> = index.iter().map(|entry| (entry.pack_offset, entry.crc32)).collect();
    entries.sort_unstable();
    let (mut head, mut tail, mut buffer) = ([0; 12], vec![0; hash_size], vec![0; 1 << 16]);
    pack.read_exact(&mut head)?;
    for ((start, expected), end) in entries.iter().zip(entries.iter().skip(1).map(|(next, _)| *next).chain([end])) {
        let (mut checksum, mut left) = (crc32fast::Hasher::new(), end.saturating_sub(*start) as usize);
        while left > 0 {
            let part = &mut buffer[..left.min(1 << 16)];
            pack.read_exact(part)?;
            checksum.update(part);
            left -= part.len();
        }
        if expected.is_some_and(|expected| expected != checksum.finalize()) {
            return Ok(false);
        }
    }
    pack.read_exact(&mut tail)?;
    Ok(head[..4] == *b"PACK"
        && head[8..] == index.num_objects().to_be_bytes()
        && tail == index.pack_checksum().as_bytes())
}

/// An object's bytes, if they are what its id says.
pub(super) fn read_checked(repository: &gix::Repository, id: ObjectId) -> Option<(Kind, Vec<u8>)> {
    // A damaged delta can make the reader panic.
    let read = std::panic::AssertUnwindSafe(|| repository.find_object(id).ok().map(gix::Object::detach));
    let object = std::panic::catch_unwind(read).ok()??;
    (gix::objs::compute_hash(id.kind(), object.kind, &object.data).ok()? == id).then_some((object.kind, object.data))
}

impl Repository {
    pub(super) fn pack_indices(&self) -> Vec<PathBuf> {
        let files = self.pack_folder().read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|file| file.extension().is_some_and(|extension| extension == "idx")).collect()
    }

    /// Every version of every file of the project, with what it is. Commits and trees are checked on the way.
    fn blobs(&self, extent: Extent, damage: &mut Damage) -> Result<(BTreeMap<ObjectId, String>, HashSet<ObjectId>)> {
        let (mut blobs, mut seen, mut commits) = (BTreeMap::new(), HashSet::new(), Vec::from_iter(self.head()?));
        let shallow = self.inner.shallow_commits().ok().flatten();
        while let Some(id) = commits.pop() {
            if !seen.insert(id) {
                continue;
            }
            let short = id.to_hex_with_len(7);
            let commit = read_checked(&self.inner, id).and_then(|_| self.inner.find_commit(id).ok());
            let root = commit.as_ref().and_then(|commit| commit.tree_id().ok());
            let (Some(commit), Some(root)) = (&commit, root) else {
                damage.objects.insert(id, format!("commit {short}"));
                continue;
            };
            // The project's history begins where its folder first has a journal.
            if self
                .entry(id, &ProjectPath::fixed(crate::project::JOURNAL_FOLDER))
                .is_ok_and(|journal| journal.is_none())
            {
                continue;
            }
            let mut trees = vec![(root.detach(), String::new())];
            while let Some((tree, folder)) = trees.pop() {
                if !seen.insert(tree) {
                    continue;
                }
                let Some(found) = read_checked(&self.inner, tree).and_then(|_| self.inner.find_tree(tree).ok()) else {
                    damage.objects.insert(tree, format!("the folder {folder:?} of commit {short}"));
                    continue;
                };
                for entry in found.iter().flatten() {
                    let (path, mode) = (format!("{folder}{}", entry.filename()), entry.mode());
                    if mode.is_tree()
                        && (path.starts_with(&self.prefix) || self.prefix.starts_with(&format!("{path}/")))
                    {
                        trees.push((entry.object_id(), path + "/"));
                    } else if let Some(own) = path.strip_prefix(&self.prefix).filter(|_| mode.is_blob()) {
                        blobs.entry(entry.object_id()).or_insert_with(|| format!("{own} of commit {short}"));
                    }
                }
            }
            let is_last = extent == Extent::Head || shallow.as_ref().is_some_and(|shallow| shallow.contains(&id));
            commits.extend(commit.parent_ids().map(gix::Id::detach).filter(|_| !is_last));
        }
        Ok((blobs, seen))
    }

    /// The file that Git LFS keeps for a pointer, if it is here and is not what the pointer says.
    fn damaged_lfs_object(&self, pointer: &[u8]) -> Option<PathBuf> {
        let text = str::from_utf8(pointer).ok().filter(|text| text.starts_with("version https://git-lfs"))?;
        let name = text.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
        let hash: Hash = name.parse().ok()?;
        let file = self.inner.common_dir().join("lfs/objects").join(&name[..2]).join(&name[2..4]).join(name);
        disk::hash(&file).is_ok_and(|found| found != hash).then_some(file)
    }

    /// A large blob is unpacked once. After that, it is enough that every byte of its pack still has its checksum.
    pub fn damage(&self, extent: Extent) -> Result<Damage> {
        let (mut damage, cache) = (Damage::default(), self.inner.git_dir().join("blendgate-read-back.json"));
        let (blobs, others) = self.blobs(extent, &mut damage)?;
        let (mut in_intact_pack, mut in_damaged_pack) = (HashSet::<&ObjectId>::new(), HashSet::<&ObjectId>::new());
        for path in self.pack_indices() {
            let index = index::File::at(&path, self.inner.object_hash()).ok();
            let held: Vec<_> = blobs
                .keys()
                .chain(&others)
                .filter(|id| index.as_ref().is_some_and(|index| index.lookup(id).is_some()))
                .collect();
            match index.as_ref().map(|index| if held.is_empty() { Ok(true) } else { is_intact(&path, index) }) {
                Some(Ok(true)) => in_intact_pack.extend(held),
                // Git may have repacked meanwhile.
                _ if !path.exists() => {}
                _ => {
                    in_damaged_pack.extend(held);
                    damage.files.push(path.with_extension("pack"));
                }
            }
        }
        let mut unpacked: BTreeSet<String> = disk::read_cache(&cache).unwrap_or_default();
        let is_known = |id: &ObjectId| {
            in_intact_pack.contains(id) && !in_damaged_pack.contains(id) && unpacked.contains(&id.to_string())
        };
        let (due, shared): (Vec<_>, _) =
            (blobs.iter().filter(|(id, _)| !is_known(id)).collect(), self.inner.clone().into_sync());
        let read = |repository: &mut gix::Repository, (id, _): &(&ObjectId, _)| {
            read_checked(repository, **id).map(|(_, bytes)| (bytes.len() < POINTER_BYTES).then_some(bytes))
        };
        let found: Vec<_> = due.par_iter().map_init(|| shared.to_thread_local(), read).collect();
        let config = self.inner.config_snapshot();
        let is_partial = self
            .inner
            .remote_names()
            .iter()
            .any(|remote| config.boolean(format!("remote.{remote}.promisor").as_str()) == Some(true));
        for ((id, what), found) in due.into_iter().zip(found) {
            match found {
                Some(Some(small)) => damage.files.extend(self.damaged_lfs_object(&small)),
                Some(None) => _ = unpacked.insert(id.to_string()),
                // A partial clone has not fetched it yet.
                None if is_partial && !self.inner.has_object(id) => {}
                None => _ = damage.objects.insert(*id, what.clone()),
            }
        }
        if extent == Extent::Head && damage.objects.is_empty() {
            damage.files.retain(|file| file.extension().is_none());
        }
        disk::write_cache(&cache, &unpacked);
        Ok(damage)
    }
}
