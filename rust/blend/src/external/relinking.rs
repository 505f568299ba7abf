//! Rewrites the paths and the linked names that a file stores, and no other byte of it.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use model::{BlockName, Code, Refusal, Result, project::path::relative};

use super::references::{self, Reference};
use crate::Content;

/// All paths are absolute.
pub struct Relinking<'a> {
    /// Where the .blend is, and where it is going to be.
    pub from: &'a Path,
    pub to: &'a Path,
    /// The new place of a file that it refers to, if that has one. The stored path then becomes relative.
    pub moved: &'a dyn Fn(&Path) -> Option<PathBuf>,
    /// The new name of a data-block of a library, if that has one.
    pub renamed: &'a dyn Fn(&Path, &BlockName) -> Option<String>,
}

impl Relinking<'_> {
    /// None if the stored path still holds.
    fn path(&self, old: &Reference) -> Option<String> {
        let was = old.from(self.from);
        let stays = || (old.path.starts_with("//") && self.from.parent() != self.to.parent()).then(|| was.clone());
        let target = (self.moved)(&was).or_else(stays)?;
        let way = relative(self.to.parent()?, &target).map(|way| format!("//{way}"));
        let end = if old.path.ends_with('/') { "/" } else { "" };
        Some(way.unwrap_or_else(|| target.to_string_lossy().into()) + end).filter(|new| *new != old.path)
    }

    fn writes(&self, content: &Content) -> Vec<(Range<usize>, String)> {
        let (file, mut writes) = (&content.file, Vec::new());
        for id in 0..file.ids.len() as u32 {
            for old in references::of(file, id) {
                match (self.path(&old), old.places) {
                    (None, _) => {}
                    (Some(new), (place, None)) => writes.push((place, new)),
                    (Some(new), (folder, Some(name))) => {
                        let (start, end) = new.split_at(new.rfind('/').map_or(0, |slash| slash + 1));
                        writes.extend([(folder, start.into()), (name, end.into())]);
                    }
                }
            }
            if let Some((library, block, header)) = super::linked(file, id)
                && let Some(new) = (self.renamed)(&Reference::to(&library).from(self.from), &block)
            {
                // The name begins with two letters for its kind.
                writes.extend(header.place("name").map(|place| (place.start + 2..place.end, new)));
            }
        }
        writes
    }

    /// The file, not compressed. None if nothing in it has to change.
    pub fn apply(&self, content: &Content) -> Result<Option<Content>> {
        let writes = self.writes(content);
        if writes.is_empty() {
            return Ok(None);
        }
        let mut bytes = content.storage().plain.to_vec();
        for (place, text) in writes {
            if text.len() >= place.len() {
                let message =
                    format!("{text:?} is longer than the {} bytes that Blender keeps for it", place.len() - 1);
                return Err(Refusal::new(Code::InvalidInput, message, "choose a shorter one"));
            }
            bytes[place.clone()].fill(0);
            bytes[place][..text.len()].copy_from_slice(text.as_bytes());
        }
        let relinked = Content::read(bytes).map_err(|error| error.refusal(self.to.display()))?;
        // The frames of a strip share one folder, so one of them cannot move alone.
        let targets =
            |content: &Content, blend| content.links().references().map(|own| own.from(blend)).collect::<Vec<_>>();
        let found = targets(&relinked, self.to);
        let lost = targets(content, self.from)
            .into_iter()
            .find(|was| !found.contains(&(self.moved)(was).unwrap_or(was.clone())));
        match lost {
            Some(lost) => Err(Refusal::invalid(
                format!("{} would no longer find {}", self.to.display(), lost.display()),
                "move the whole folder of a sequence, and not one of its files",
            )),
            None => Ok(Some(relinked)),
        }
    }
}
