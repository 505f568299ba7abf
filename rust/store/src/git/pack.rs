//! Large blobs as ordinary git packs.
//!
//! Compressing a whole scene would be most of an apply's time, and of the repository's size. So a scene is stored as
//! a delta on the one before. A delta's base must be in its own pack: each new pack is a copy of the last with one
//! more entry, and then replaces it. Nothing is built on unchecked: if the last pack, the previous file or the delta
//! fails its check, the scene is stored whole in a new pack.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use flate2::{Compress, Compression, FlushCompress};
use gix::{ObjectId, hash::Hasher, objs::Kind, odb::pack::data::entry::Header};
use model::{Hash, ProjectPath, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{
    OrGit, Repository,
    delta::{self, Span},
};
use crate::disk::{self, At};

const CHUNK: usize = 1 << 20;
const CHUNKS_AT_ONCE: usize = 8;
const PACK_HEADER: u64 = 12;
/// Git's own default. Reading a version costs one pass over the scene for each level.
const MAX_DEPTH: u32 = 50;
/// Git's deltas address their base with 32 bits.
const MAX_DELTA_BYTES: usize = u32::MAX as usize;
/// The index that is written here has only git's short offsets.
const MAX_OFFSET: u64 = i32::MAX as u64;
/// Git's garbage collection clears files of this name away, if a kill has left any.
const TEMPORARY: &str = "tmp_pack_blendgate";
/// What our `.keep` files hold, which tells them from the user's.
const KEEP_NOTE: &str = "blendgate: until the branch has moved\n";

/// What is known of the pack that holds a scene's latest versions.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Chain {
    name: String,
    entries: Vec<Stored>,
    end: u64,
    /// The entry that is the project's scene, the hash of that file, and how it is made from its base.
    tip: usize,
    file: Hash,
    /// A quick hash of that file, to know it again in memory.
    digest: u128,
    base: Option<Base>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    id: String,
    offset: u64,
    checksum: u32,
    /// How many deltas lead to it.
    depth: u32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Base {
    entry: usize,
    length: usize,
    runs: Vec<Span>,
}

/// A blob that is written, and that git will see once it is published.
pub struct Pack {
    pub blob: ObjectId,
    /// The pack and its index, until they are published.
    written: Option<[tempfile::TempPath; 2]>,
    folder: PathBuf,
    chain: Chain,
    chain_file: Option<PathBuf>,
    replaces: Option<String>,
}

struct Output {
    file: BufWriter<tempfile::NamedTempFile>,
    hasher: Hasher,
    checksum: crc32fast::Hasher,
    length: u64,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes)?;
        self.hasher.update(bytes);
        self.checksum.update(bytes);
        self.length += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Output {
    fn new(folder: &Path, hash: gix::hash::Kind) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o444));
        let file = BufWriter::with_capacity(CHUNK, builder.prefix(TEMPORARY).tempfile_in(folder)?);
        Ok(Self { file, hasher: gix::hash::hasher(hash), checksum: crc32fast::Hasher::new(), length: 0 })
    }

    /// One zlib stream, from chunks that are deflated side by side and end on byte boundaries.
    fn deflate(&mut self, mut content: impl Read) -> io::Result<()> {
        let (mut adler, mut block) = (simd_adler32::Adler32::new(), Vec::new());
        self.write_all(&[0x78, 0x5e])?;
        while content.by_ref().take((CHUNK * CHUNKS_AT_ONCE) as u64).read_to_end(&mut block)? > 0 {
            adler.write(&block);
            let deflate = |chunk: &[u8]| {
                let mut deflated = Vec::with_capacity(chunk.len() + chunk.len() / 8 + 1024);
                Compress::new(Compression::new(2), false)
                    .compress_vec(chunk, &mut deflated, FlushCompress::Sync)
                    .map(|_| deflated)
            };
            block
                .par_chunks(CHUNK)
                .map(deflate)
                .collect::<Vec<_>>()
                .into_iter()
                .try_for_each(|part| self.write_all(&part?))?;
            block.clear();
        }
        self.write_all(&[0x03, 0x00])?;
        self.write_all(&adler.finish().to_be_bytes())
    }

    fn finish(mut self) -> io::Result<(tempfile::TempPath, ObjectId)> {
        let hash = self.hasher.try_finalize().map_err(io::Error::other)?;
        self.file.write_all(hash.as_bytes())?;
        Ok((self.file.into_inner()?.into_temp_path(), hash))
    }
}

/// A pack without its closing hash, and where its last entry begins.
type Entries = (Output, u64);

/// The places that packs are written to. Unlike a repository, it may go to another thread.
pub struct Packer {
    folder: PathBuf,
    chain_file: PathBuf,
    hash: gix::hash::Kind,
}

impl Repository {
    pub(super) fn pack_folder(&self) -> PathBuf {
        self.inner.objects.store_ref().path().join("pack")
    }

    pub fn packer(&self, scene: &ProjectPath) -> Packer {
        let chain_file = self.inner.git_dir().join(format!("blendgate-{}.json", Hash::of(self.in_tree(scene)).short()));
        Packer { folder: self.pack_folder(), chain_file, hash: self.inner.object_hash() }
    }
}

impl Repository {
    /// Lets git repack these packs of ours, once the branch has moved or will not.
    pub fn release_packs(&self, names: &[String]) {
        for keep in names.iter().map(|name| self.pack_folder().join(name).with_extension("keep")) {
            // A full disk may have cut the note short.
            if fs::read(&keep).is_ok_and(|note| KEEP_NOTE.as_bytes().starts_with(&note)) {
                _ = fs::remove_file(keep);
            }
        }
    }
}

impl Packer {
    pub fn blob_id(&self, bytes: &[u8]) -> Result<ObjectId> {
        gix::objs::compute_hash(self.hash, Kind::Blob, bytes).or_git("hash the scene")
    }

    /// The blob of the file with this hash, if that is the scene that was last stored here.
    pub fn blob_of(&self, file: Hash) -> Option<ObjectId> {
        let chain = disk::read_cache::<Chain>(&self.chain_file).filter(|chain| chain.file == file)?;
        chain.entries.get(chain.tip)?.id.parse().ok()
    }

    /// Has the next version build on an earlier one.
    pub fn go_back_to(&self, blob: ObjectId, file: Hash, bytes: &[u8]) {
        let Some(chain) = disk::read_cache::<Chain>(&self.chain_file) else { return };
        if let Some(tip) = chain.position(blob) {
            disk::write_cache(&self.chain_file, &Chain { tip, file, digest: xxh3_128(bytes), base: None, ..chain });
        }
    }

    /// `previous` is the version before, which the new one is likely to resemble. `ids` is asked for at the end.
    pub fn scene(
        &self,
        new: &[u8],
        previous: Option<&[u8]>,
        mut ids: impl FnMut() -> Result<(ObjectId, Hash)>,
    ) -> Result<Pack> {
        let continued = previous
            .and_then(|old| self.continue_chain(old, new))
            .map(|(chain, output)| Ok::<_, model::Refusal>((ids()?, chain, output)));
        let mut pack = match continued.transpose()? {
            // A pack may not list an object twice.
            Some((ids, chain, output)) if chain.position(ids.0).is_none() => self.finish(chain, output, ids)?,
            _ => self.whole(new, new.len() as u64, ids)?,
        };
        (pack.chain.digest, pack.chain_file) = (xxh3_128(new), Some(self.chain_file.clone()));
        Ok(pack)
    }

    /// A copy of the last pack with a delta for `new` in it, if that pays and everything checks.
    fn continue_chain(&self, old: &[u8], new: &[u8]) -> Option<(Chain, Entries)> {
        let chain = disk::read_cache::<Chain>(&self.chain_file).filter(Chain::has_room)?;
        let old_pack = File::open(self.folder.join(format!("{}.pack", chain.name))).ok()?;
        let runs = (old.len().max(new.len()) < MAX_DELTA_BYTES && chain.digest == xxh3_128(old))
            .then(|| delta::runs(old, new));
        let runs = runs.filter(|runs| delta::cost(runs, new.len()) < new.len() / 2)?;
        let (chain, old_in_base) = chain.extended(runs, old.len(), new.len());
        let base = chain.base.as_ref()?;
        let delta = delta::encode(&base.runs, base.length, new);
        delta::gives_back(&delta, base.length, &old_in_base, old, new).then_some(())?;
        let entries = self.write_entries(&chain, Some(old_pack), &delta[..], delta.len() as u64).ok()?;
        Some((chain, entries))
    }

    fn whole(&self, content: impl Read, size: u64, ids: impl FnOnce() -> Result<(ObjectId, Hash)>) -> Result<Pack> {
        let entries = self.write_entries(&Chain::default(), None, content, size).at(&self.folder)?;
        self.finish(Chain::default(), entries, ids()?)
    }

    fn finish(&self, mut chain: Chain, (output, offset): Entries, (blob, file): (ObjectId, Hash)) -> Result<Pack> {
        let (replaces, folder) = ((!chain.entries.is_empty()).then(|| chain.name.clone()), self.folder.clone());
        let depth = chain.base.as_ref().map_or(0, |base| chain.entries[base.entry].depth + 1);
        (chain.tip, chain.file, chain.end) = (chain.entries.len(), file, output.length);
        chain.entries.push(Stored {
            id: blob.to_string(),
            offset,
            checksum: output.checksum.clone().finalize(),
            depth,
        });
        let (pack, hash) = output.finish().at(&folder)?;
        chain.name = format!("pack-{hash}");
        let written = Some([pack, self.write_index(&chain, hash).at(&folder)?]);
        Ok(Pack { blob, written, folder, chain, chain_file: None, replaces })
    }

    fn write_entries(
        &self,
        chain: &Chain,
        old_pack: Option<File>,
        content: impl Read,
        size: u64,
    ) -> io::Result<Entries> {
        fs::create_dir_all(&self.folder)?;
        let mut output = Output::new(&self.folder, self.hash)?;
        output.write_all(&[*b"PACK", 2u32.to_be_bytes(), (chain.entries.len() as u32 + 1).to_be_bytes()].concat())?;
        if let Some(mut old) = old_pack {
            old.read_exact(&mut [0; PACK_HEADER as usize])?;
            let mut old = io::BufReader::with_capacity(CHUNK, old);
            let ends = chain.entries.iter().skip(1).map(|next| next.offset).chain([chain.end]);
            for (entry, end) in chain.entries.iter().zip(ends) {
                output.checksum.reset();
                io::copy(&mut old.by_ref().take(end - entry.offset), &mut output)?;
                if (output.length, output.checksum.clone().finalize()) != (end, entry.checksum) {
                    return Err(io::Error::other(format!("{} is damaged", chain.name)));
                }
            }
        }
        let offset = output.length;
        output.checksum.reset();
        chain
            .base
            .as_ref()
            .map_or(Header::Blob, |base| Header::OfsDelta { base_distance: offset - chain.entries[base.entry].offset })
            .write_to(size, &mut output)?;
        output.deflate(content)?;
        Ok((output, offset))
    }

    /// Version 2 of git's pack index.
    fn write_index(&self, chain: &Chain, pack: ObjectId) -> io::Result<tempfile::TempPath> {
        let mut entries: Vec<_> = chain
            .entries
            .iter()
            .map(|entry| (hex::decode(&entry.id).unwrap_or_default(), entry.offset as u32, entry.checksum))
            .collect();
        entries.sort();
        let mut output = Output::new(&self.folder, self.hash)?;
        output.write_all(b"\xfftOc\0\0\0\x02")?;
        (0..=255).try_for_each(|byte| {
            output.write_all(&(entries.partition_point(|entry| entry.0.first() <= Some(&byte)) as u32).to_be_bytes())
        })?;
        entries.iter().try_for_each(|entry| output.write_all(&entry.0))?;
        entries.iter().try_for_each(|entry| output.write_all(&entry.2.to_be_bytes()))?;
        entries.iter().try_for_each(|entry| output.write_all(&entry.1.to_be_bytes()))?;
        output.write_all(pack.as_bytes())?;
        Ok(output.finish()?.0)
    }
}

impl Chain {
    /// A new pack begins once the deltas outweigh the whole version, or have grown too deep.
    fn has_room(&self) -> bool {
        let whole = self.entries.get(1).map_or(self.end, |second| second.offset);
        self.entries.get(self.tip).is_some_and(|tip| tip.depth < MAX_DEPTH)
            && self.end < (2 * whole).clamp(4 << 20, MAX_OFFSET)
    }

    fn position(&self, blob: ObjectId) -> Option<usize> {
        let id = blob.to_string();
        self.entries.iter().position(|entry| entry.id == id)
    }

    /// Chooses the next entry's base. While it costs little, that is the tip's own base, to keep the chain shallow.
    /// Gives the runs of the tip in that base too.
    fn extended(mut self, runs: Vec<Span>, old_length: usize, new_length: usize) -> (Self, Vec<Span>) {
        let on_older =
            self.base.take().map(|base| (Base { runs: delta::compose(&runs, &base.runs), ..base }, base.runs));
        let affordable = delta::cost(&runs, new_length) + new_length / 200;
        let on_tip = || (Base { entry: self.tip, length: old_length, runs }, delta::whole(old_length));
        let (base, tip_in_base) =
            on_older.filter(|(base, _)| delta::cost(&base.runs, new_length) <= affordable).unwrap_or_else(on_tip);
        (Self { base: Some(base), ..self }, tip_in_base)
    }
}

impl Pack {
    /// Streams a file into a pack of its own.
    pub(super) fn of_file(repository: &Repository, path: &Path) -> Result<Self> {
        let packer = Packer {
            folder: repository.pack_folder(),
            chain_file: PathBuf::new(),
            hash: repository.inner.object_hash(),
        };
        let (file, size) = (File::open(path).at(path)?, fs::metadata(path).at(path)?.len());
        let id = || {
            let mut hasher = gix::hash::io::Write::new(io::sink(), packer.hash);
            hasher.write_all(&gix::objs::encode::loose_header(Kind::Blob, size)).at(path)?;
            io::copy(&mut io::BufReader::with_capacity(CHUNK, File::open(path).at(path)?), &mut hasher).at(path)?;
            Ok((hasher.hash.try_finalize().or_git("hash a file")?, Hash::default()))
        };
        packer.whole(file, size, id)
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.written.iter().flatten().map(|file| file.to_path_buf()).collect()
    }

    pub(super) fn name(&self) -> &str {
        &self.chain.name
    }

    /// Until a branch leads to it, `git repack -ad` would delete the pack, so it is marked to be kept as `git fetch`
    /// marks its own. The index goes last, as it is what makes git look at a pack.
    pub(super) fn publish(&mut self) -> Result<()> {
        let keep = self.folder.join(format!("{}.keep", self.chain.name));
        if !keep.exists() {
            disk::write(&keep, KEEP_NOTE)?;
        }
        for (file, extension) in self.written.take().into_iter().flatten().zip(["pack", "idx"]) {
            let path = self.folder.join(format!("{}.{extension}", self.chain.name));
            file.persist(&path).map_err(|failure| failure.error).at(&path)?;
        }
        self.chain_file.iter().for_each(|file| disk::write_cache(file, &self.chain));
        Ok(())
    }

    pub(super) fn retire(self) {
        disk::remove_abandoned(&self.folder, TEMPORARY, std::time::Duration::from_secs(600));
        // An index over several packs names the old one, and only git may drop it from there.
        let in_use = |name: &String| {
            ["multi-pack-index", "multi-pack-index.d", &format!("{name}.keep")]
                .iter()
                .any(|file| self.folder.join(file).exists())
        };
        for name in self.replaces.iter().filter(|name| !in_use(name)) {
            ["idx", "pack", "rev"]
                .iter()
                .for_each(|extension| _ = fs::remove_file(self.folder.join(format!("{name}.{extension}"))));
        }
    }
}
