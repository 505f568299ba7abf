//! One fixed-size row for each committed entry, so that a query opens only the files that hold its answers.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
};

use model::{Entry, EventKind, Hash, State};

use super::files::FileName;
use crate::Project;

const FILE: &str = "journal-rows";

/// Which entries a search is after.
#[derive(Clone, Copy)]
pub enum Wanted {
    All,
    /// Those that put a scene in place, for the scene file that is in view.
    Scenes,
    /// Those that wrote or removed other files.
    Files,
    Kind(EventKind),
    /// The one that was sent with this key.
    Key(Hash),
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Row {
    pub hash: [u8; 32],
    pub file: FileName,
    pub line: u32,
    pub number: u32,
    /// The number of its scene file.
    scene_file: u32,
    key: [u8; 8],
    kind: u8,
    has_scene: u8,
    has_files: u8,
    is_merged: u8,
}

fn short(key: Hash) -> [u8; 8] {
    key.bytes()[..8].try_into().unwrap_or_default()
}

impl Row {
    /// `state` has taken the entry in.
    pub fn new(
        state: &State,
        entry: &Entry,
        hash: Hash,
        (file, line): (FileName, u32),
        number: u64,
        is_merged: bool,
    ) -> Self {
        Self {
            hash: hash.bytes(),
            file,
            line,
            scene_file: state.file_at(entry.file.as_ref()).map_or(u32::MAX, |file| file.number),
            number: number as u32,
            key: entry.resend.as_ref().map(|resend| short(resend.key)).unwrap_or_default(),
            kind: entry.event.kind() as u8,
            has_scene: entry.event.scene().is_some().into(),
            has_files: (!entry.files.is_empty()).into(),
            is_merged: is_merged.into(),
        }
    }

    pub fn is_merged(&self) -> bool {
        self.is_merged != 0
    }

    pub fn is(&self, wanted: Wanted, state: &State) -> bool {
        match wanted {
            Wanted::All => true,
            // Another branch's scenes were never this branch's.
            Wanted::Scenes => self.has_scene != 0 && !self.is_merged() && self.scene_file == state.number,
            Wanted::Files => self.has_files != 0,
            Wanted::Kind(kind) => self.kind == kind as u8,
            Wanted::Key(key) => self.key == short(key),
        }
    }
}

/// Rows `start..count`, if the index ends as the journal does. A row's hash covers all entries before it.
pub fn read(project: &Project, start: usize, count: usize, last: Hash) -> Option<Vec<Row>> {
    let mut rows = bytemuck::zeroed_vec::<Row>(count.checked_sub(start)?);
    let mut file = File::open(project.local(FILE)).ok()?;
    file.seek(SeekFrom::Start((start * size_of::<Row>()) as u64)).ok()?;
    file.read_exact(bytemuck::cast_slice_mut(&mut rows)).ok()?;
    rows.last().is_some_and(|row| row.hash == last.bytes()).then_some(rows)
}

/// Like any cache, it is made again if this fails.
pub fn append(project: &Project, start: usize, rows: &[Row]) {
    let offset = (start * size_of::<Row>()) as u64;
    _ = File::options().write(true).open(project.local(FILE)).and_then(|mut file| {
        let rows = if file.metadata()?.len() >= offset { rows } else { &[] };
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytemuck::cast_slice(rows)))
    });
}

/// By a rename, since another call may be reading the old one.
pub fn replace(project: &Project, rows: &[Row]) {
    if let Ok(mut file) = tempfile::NamedTempFile::new_in(project.local(""))
        && file.write_all(bytemuck::cast_slice(rows)).is_ok()
    {
        _ = file.persist(project.local(FILE));
    }
}
