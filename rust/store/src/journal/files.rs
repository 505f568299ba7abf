//! The files that hold the journal's entries.
//!
//! A commit adds one file, named by its hash, so two branches never write the same path. Format 1 kept numbered
//! segments; those stay as they are, and later entries name the last of their entries as a parent.

use std::path::PathBuf;

use model::{Code, Entry, Hash, ProjectPath, Refusal, Result};

use crate::{Project, disk, project::JOURNAL_FOLDER};

/// A folder holds the files that begin within this many entries, so that no git tree grows large.
const ENTRIES_PER_FOLDER: u64 = 256;

/// One file. A segment of format 1 has only its number.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct FileName {
    number: u32,
    hash: [u8; 32],
}

impl FileName {
    pub fn of(first_seq: u64, bytes: &[u8]) -> Self {
        Self { number: (first_seq / ENTRIES_PER_FOLDER) as u32, hash: Hash::of(bytes).bytes() }
    }

    pub fn segment(number: u32) -> Self {
        Self { number, hash: [0; 32] }
    }

    pub fn segment_number(self) -> Option<u32> {
        (self.hash == [0; 32]).then_some(self.number)
    }

    pub fn path(self) -> ProjectPath {
        ProjectPath::fixed(match self.segment_number() {
            Some(number) => format!("{JOURNAL_FOLDER}/{number:06}.jsonl"),
            None => format!("{JOURNAL_FOLDER}/{:04}/{}.jsonl", self.number, Hash::from(self.hash)),
        })
    }

    /// Each entry with its hash, all checked.
    pub fn read(self, project: &Project) -> Result<Vec<(Entry, Hash)>> {
        let (path, notice) = (self.path(), Entry::format_notice());
        let bytes = disk::read(&project.path(&path))?;
        let placed = |refusal: Refusal, place: String| {
            Refusal { message: format!("{path}: {place}{}", refusal.message), ..refusal }.with("path", &path)
        };
        let entry = |(line, number)| Entry::read(line).map_err(|refusal| placed(refusal, format!("line {number} ")));
        let entries =
            lines(&bytes).filter(|line| *line != notice.as_bytes()).zip(1..).map(entry).collect::<Result<_>>()?;
        if self.segment_number().is_none() && Hash::of(&bytes).bytes() != self.hash {
            let altered =
                Refusal::new(Code::Altered, "does not match the hash that names it", "restore the journal from git");
            return Err(placed(altered, String::new()));
        }
        Ok(entries)
    }
}

pub fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

fn children(folder: &std::path::Path) -> Vec<(String, PathBuf)> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = entries.map(|entry| (entry.file_name().to_string_lossy().into(), entry.path())).collect();
    found.sort();
    found
}

/// Whatever else lies there, such as a file manager's notes, is passed over.
pub fn list(project: &Project) -> Vec<FileName> {
    let mut names = Vec::new();
    for (name, path) in children(&project.root.join(JOURNAL_FOLDER)) {
        names.extend(name.strip_suffix(".jsonl").and_then(|number| number.parse().ok()).map(FileName::segment));
        if let Ok(number) = name.parse() {
            let hashes = children(&path).into_iter().filter_map(|(name, _)| name.strip_suffix(".jsonl")?.parse().ok());
            names.extend(hashes.map(|hash: Hash| FileName { number, hash: hash.bytes() }));
        }
    }
    // The segments of format 1 come first.
    names.sort_by_key(|name| name.segment_number().is_none());
    names
}

/// Differs whenever a file has come or gone, and reads none.
pub fn version(project: &Project) -> Hash {
    let children = children(&project.root.join(JOURNAL_FOLDER));
    Hash::of_parts(children.into_iter().map(|(name, path)| name + &link::version_of(&path).unwrap_or_default()))
}
