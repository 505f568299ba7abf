//! Writes the objects of one commit, through the user's attributes and within their ignore rules.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use gix::{
    ObjectId,
    bstr::BString,
    filter::plumbing::pipeline::convert::ToGitOutcome,
    object::tree::EntryKind,
    worktree::stack::state::{attributes, ignore},
};
use model::{Code, ProjectPath, Refusal, Result};

use super::{OrGit, Pack, Repository};
use crate::disk::{self, At};

/// Larger files go into a pack, which is compressed on all cores and in constant memory.
const LOOSE_BYTES: u64 = 4 << 20;

/// What git is to hold for a path.
pub enum Blob {
    OfFile,
    /// Like `OfFile`, but a path that the user ignores is left out of git, not refused.
    UnlessIgnored,
    Packed(Box<Pack>),
    /// A blob of an earlier commit.
    Known(ObjectId),
    /// On disk only.
    Withheld,
    Removed,
}

/// A path of the work tree, with its object and the file that has that content. No object means removed.
pub struct Tracked {
    pub(super) path: BString,
    pub(super) object: Option<(ObjectId, EntryKind)>,
    pub(super) file: PathBuf,
}

pub struct Writer<'a> {
    repository: &'a Repository,
    index: gix::worktree::Index,
    filters: gix::filter::Pipeline<'a>,
    rules: gix::AttributeStack<'a>,
    loose: Vec<ObjectId>,
    packs: Vec<Pack>,
}

fn is_executable(_file: &std::fs::Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(_file) & 0o100 != 0;
    #[cfg(not(unix))]
    false
}

impl Repository {
    pub fn writer(&self) -> Result<Writer<'_>> {
        self.demand_at_rest()?;
        let index = self.inner.index_or_empty().or_git("read its index")?;
        let stack = || {
            let sources =
                (attributes::Source::WorktreeThenIdMapping, ignore::Source::WorktreeThenIdMappingIfNotSkipped);
            self.inner.attributes(&index, sources.0, sources.1, None).or_git("read its attributes")
        };
        let filters = gix::filter::Pipeline::new(&self.inner, stack()?.detach()).or_git("set up its filters")?;
        Ok(Writer { repository: self, filters, rules: stack()?, index, loose: Vec::new(), packs: Vec::new() })
    }
}

impl Writer<'_> {
    pub fn is_ignored(&mut self, path: &ProjectPath) -> Result<bool> {
        let path = self.repository.in_tree(path);
        let excluded = self.rules.at_entry(&path, None).or_git("read its ignore rules")?.is_excluded();
        Ok(excluded && self.index.entry_by_path(path.as_ref()).is_none())
    }

    pub fn demand_not_ignored(&mut self, path: &ProjectPath) -> Result<()> {
        if !self.is_ignored(path)? {
            return Ok(());
        }
        let next =
            format!("change the rule, which `git check-ignore -v {}` shows", model::wording::word(path.as_str()));
        Err(Refusal::new(Code::Git, format!("{path} must be committed, but git is told to ignore it"), next))
    }

    /// Whether a filter such as LFS stands between this path and git. Git itself passes over one that is not set up,
    /// which for LFS would put the whole file into a history that is meant to hold pointers.
    pub fn is_filtered(&mut self, path: &ProjectPath) -> Result<bool> {
        let mut found = self.rules.selected_attribute_matches(["filter"]);
        self.rules
            .at_entry(&self.repository.in_tree(path), None)
            .or_git("read its attributes")?
            .matching_attributes(&mut found);
        let filter =
            found.iter_selected().find_map(|filter| filter.assignment.state.as_bstr().map(ToString::to_string));
        let config = self.repository.inner.config_snapshot();
        if filter.as_deref() == Some("lfs")
            && ["filter.lfs.process", "filter.lfs.clean"]
                .iter()
                .all(|key| config.string(*key).is_none_or(|command| command.is_empty()))
        {
            let message = format!("{path} is to be kept in Git LFS, which is not set up here");
            return Err(Refusal::new(Code::Git, message, "install git-lfs, then run `git lfs install`"));
        }
        Ok(filter.is_some())
    }

    /// None for a path that stays out of git.
    pub fn store(&mut self, path: &ProjectPath, file: &Path, blob: Blob) -> Result<Option<Tracked>> {
        let tracked = |object| Some(Tracked { path: self.repository.in_tree(path), object, file: file.into() });
        let id = match blob {
            Blob::Withheld => return Ok(None),
            Blob::Removed => return Ok(tracked(None)),
            Blob::UnlessIgnored if self.is_ignored(path)? => return Ok(None),
            Blob::Known(id) => self.demand_not_ignored(path).map(|()| id)?,
            Blob::Packed(pack) => self.demand_not_ignored(path).map(|()| self.packs.push_mut(*pack).blob)?,
            Blob::OfFile | Blob::UnlessIgnored => {
                self.demand_not_ignored(path).and_then(|()| self.convert(path, file))?
            }
        };
        let executable = is_executable(&std::fs::metadata(file).at(file)?);
        let kind = if executable && self.repository.inner.filesystem_options().is_ok_and(|disk| disk.executable_bit) {
            EntryKind::BlobExecutable
        } else {
            EntryKind::Blob
        };
        Ok(Some(Tracked { path: self.repository.in_tree(path), object: Some((id, kind)), file: file.into() }))
    }

    fn convert(&mut self, path: &ProjectPath, file: &Path) -> Result<ObjectId> {
        let (inner, in_tree, opened) =
            (&self.repository.inner, self.repository.in_tree(path).to_string(), File::open(file).at(file)?);
        self.is_filtered(path)?;
        let mut bytes = Vec::new();
        match self.filters.convert_to_git(opened, in_tree.as_ref(), &self.index).or_git(&format!("filter {path}"))? {
            ToGitOutcome::Unchanged(opened) if opened.metadata().at(file)?.len() > LOOSE_BYTES => {
                return Ok(self.packs.push_mut(Pack::of_file(self.repository, file)?).blob);
            }
            mut converted => converted.read_to_end(&mut bytes).or_git(&format!("filter {path}"))?,
        };
        let id = inner.write_blob(&bytes).or_git(&format!("store {path}"))?.detach();
        // An object that git has already is not written again, and may be damaged.
        if !inner.find_blob(id).is_ok_and(|blob| blob.data == bytes) {
            self.repository.write_loose(gix::objs::Kind::Blob, &bytes)?;
        }
        self.loose.push(id);
        Ok(id)
    }

    /// The new commit and its parent. It starts from HEAD, never from the index, so what the user staged stays out.
    pub fn commit(&mut self, tracked: &[Tracked], message: &str) -> Result<(ObjectId, Option<ObjectId>)> {
        let (inner, parent) = (&self.repository.inner, self.repository.head()?);
        let base = parent
            .map(|parent| inner.find_commit(parent).and_then(|commit| commit.tree()))
            .transpose()
            .or_git("read HEAD")?;
        let mut editor = base.unwrap_or_else(|| inner.empty_tree()).edit().or_git("read HEAD")?.detach();
        for Tracked { path, object, .. } in tracked {
            let parts = || path.split(|byte| *byte == b'/').map(gix::bstr::BStr::new);
            match object {
                Some((id, kind)) => editor.upsert(parts(), *kind, *id).map(drop),
                None => editor.remove(parts()).map(drop),
            }
            .or_git("edit the tree")?;
        }
        let tree = editor
            .write(|tree| inner.write_object(tree).map(|id| *self.loose.push_mut(id.detach())))
            .or_git("write the tree")?;
        let mut commit = inner.new_commit(message, tree, parent).or_git("write the commit")?;
        if inner.config_snapshot().boolean("commit.gpgSign").unwrap_or(false) {
            commit = commit.signed().or_git("sign the commit, as commit.gpgSign asks")?;
        }
        self.loose.push(commit.id);
        Ok((commit.id, parent))
    }

    pub fn unflushed(&self) -> Vec<PathBuf> {
        let objects = self.repository.inner.objects.store_ref().path();
        let loose = self.loose.iter().map(|id| id.to_string()).map(|name| objects.join(&name[..2]).join(&name[2..]));
        loose.chain(self.packs.iter().flat_map(Pack::files)).collect()
    }

    pub fn pack_names(&self) -> Vec<String> {
        self.packs.iter().map(|pack| pack.name().into()).collect()
    }

    pub fn publish(&mut self) -> Result<()> {
        self.packs.iter_mut().try_for_each(Pack::publish)?;
        if self.packs.is_empty() { Ok(()) } else { disk::flush(&[self.repository.pack_folder()]) }
    }

    /// Removes the packs that the new ones replace.
    pub fn retire(self) {
        self.packs.into_iter().for_each(Pack::retire);
    }
}
