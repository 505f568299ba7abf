//! Mends a damaged history from good copies. Whatever is written has been checked against its id first.

use std::{
    collections::HashMap,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use gix::{
    ObjectId,
    objs::Kind,
    odb::pack::{data, index},
};
use model::{Hash, Result};

use super::{Damage, OrGit, Repository, delta, integrity::read_checked};
use crate::disk::{self, At};

type Object = (Kind, Vec<u8>);

/// Where good copies may be.
struct Sources {
    repositories: Vec<gix::Repository>,
    files: HashMap<ObjectId, PathBuf>,
}

impl Sources {
    fn find(&self, id: ObjectId) -> Option<Object> {
        let from_file =
            || Some((Kind::Blob, std::fs::read(self.files.get(&id)?).ok()?)).filter(|object| has_id(object, id));
        from_file().or_else(|| self.repositories.iter().find_map(|repository| read_checked(repository, id)))
    }
}

fn has_id((kind, bytes): &Object, id: ObjectId) -> bool {
    gix::objs::compute_hash(id.kind(), *kind, bytes).is_ok_and(|found| found == id)
}

impl Repository {
    /// Replaces whatever loose object lies under that id.
    pub(super) fn write_loose(&self, kind: Kind, bytes: &[u8]) -> Result<()> {
        let name = gix::objs::compute_hash(self.inner.object_hash(), kind, bytes).or_git("hash an object")?.to_string();
        let folder = self.inner.objects.store_ref().path().join(&name[..2]);
        disk::make_folder(&folder)?;
        let written = tempfile::Builder::new().prefix("tmp_obj_").tempfile_in(&folder).and_then(|file| {
            let mut file = flate2::write::ZlibEncoder::new(file, flate2::Compression::fast());
            file.write_all(&gix::objs::encode::loose_header(kind, bytes.len() as u64))?;
            file.write_all(bytes)?;
            let file = file.finish()?;
            file.as_file().sync_all()?;
            file.persist(folder.join(&name[2..])).map_err(|failure| failure.error)
        });
        written.map(drop).at(&folder)
    }

    /// Writes out every object of a damaged pack that can be had: from the pack, on a base from elsewhere, or from elsewhere.
    fn salvage(&self, pack: &Path, sources: &Sources) -> Result<()> {
        let Ok(index) = index::File::at(pack.with_extension("idx"), self.inner.object_hash()) else { return Ok(()) };
        let mut entries: Vec<_> = index.iter().map(|entry| (entry.pack_offset, entry.oid)).collect();
        entries.sort_unstable();
        let (bytes, by_offset) = (disk::read(pack)?, entries.iter().copied().collect::<HashMap<_, _>>());
        // Bases come first, and are read back from where they have just been written.
        let loose = gix::odb::loose::Store::at(self.inner.objects.store_ref().path(), self.inner.object_hash());
        let base = |id: ObjectId| {
            let mut buffer = Vec::new();
            let kind = loose.try_find(&id, &mut buffer).ok().flatten().map(|object| object.kind);
            kind.map(|kind| (kind, buffer)).or_else(|| sources.find(id))
        };
        let unpack = |offset: u64| {
            let entry =
                data::Entry::from_bytes(bytes.get(offset as usize..)?, offset, self.inner.object_hash()).ok()?;
            let mut content = Vec::new();
            let inflated = flate2::bufread::ZlibDecoder::new(bytes.get(entry.data_offset as usize..)?);
            inflated.take(entry.decompressed_size).read_to_end(&mut content).ok()?;
            let (kind, base) = match entry.header {
                data::entry::Header::OfsDelta { base_distance } => {
                    base(*by_offset.get(&offset.checked_sub(base_distance)?)?)?
                }
                data::entry::Header::RefDelta { base_id } => base(base_id)?,
                whole => return Some((whole.as_kind()?, content)),
            };
            Some((kind, delta::apply(&base, &content)?))
        };
        for (offset, id) in entries {
            if let Some((kind, bytes)) = unpack(offset).filter(|object| has_id(object, id)).or_else(|| sources.find(id))
            {
                self.write_loose(kind, &bytes)?;
            }
        }
        Ok(())
    }

    /// The remotes that are folders on this machine. Reading them runs nothing.
    pub fn local_remotes(&self) -> Vec<PathBuf> {
        let (config, top) = (self.inner.config_snapshot(), self.inner.workdir().unwrap_or(Path::new("")));
        let urls = self
            .inner
            .remote_names()
            .into_iter()
            .filter_map(|remote| config.string(format!("remote.{remote}.url").as_str()));
        urls.map(|url| top.join(url.to_string().trim_start_matches("file://")))
            .filter(|folder| folder.is_dir())
            .collect()
    }

    /// Takes what it can from these files and clones. Damaged files are moved to a folder of their own, not deleted.
    pub fn repair(&self, damage: &Damage, files: &[PathBuf], clones: &[PathBuf]) -> Result<()> {
        let blob_id = |file: &PathBuf| {
            gix::objs::compute_hash(self.inner.object_hash(), Kind::Blob, &std::fs::read(file).ok()?).ok()
        };
        let others = clones.iter().filter_map(|folder| gix::open_opts(folder, gix::open::Options::isolated()).ok());
        let sources = Sources {
            repositories: others.collect(),
            files: files.iter().filter_map(|file| Some((blob_id(file)?, file.clone()))).collect(),
        };
        let aside = self.inner.common_dir().join("blendgate-damaged");
        let kept: Vec<_> = aside.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        disk::make_folder(&aside)?;
        let is_pack = |file: &&PathBuf| file.extension().is_some_and(|extension| extension == "pack");
        // A pack that was set aside earlier may give more now, with a base from a new source.
        damage
            .files
            .iter()
            .chain(&kept)
            .filter(is_pack)
            .filter(|pack| pack.exists())
            .try_for_each(|pack| self.salvage(pack, &sources))?;
        for file in damage
            .files
            .iter()
            .filter(is_pack)
            .flat_map(|pack| ["idx", "pack", "rev", "bitmap"].map(|kind| pack.with_extension(kind)))
        {
            _ = std::fs::rename(&file, aside.join(file.file_name().unwrap_or_default()));
            _ = std::fs::remove_file(file.with_file_name("multi-pack-index"));
        }
        for (kind, bytes) in damage.objects.keys().filter_map(|id| sources.find(*id)) {
            self.write_loose(kind, &bytes)?;
        }
        for object in damage.files.iter().filter(|file| !is_pack(file)) {
            let within = object.strip_prefix(self.inner.common_dir()).unwrap_or(object);
            let in_clones: Vec<_> = sources.repositories.iter().map(|clone| clone.common_dir().join(within)).collect();
            let wanted = object.file_name().and_then(|name| name.to_str()?.parse::<Hash>().ok());
            files
                .iter()
                .chain(&in_clones)
                .find(|file| disk::hash(file).ok() == wanted)
                .map(|good| disk::copy(good, object))
                .transpose()?;
        }
        Ok(())
    }
}
