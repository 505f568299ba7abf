//! Which files a sequence or a set of tiles stands for. The engine and the add-on both ask here.

use std::path::{Path, PathBuf};

/// What Blender writes in a name for the number of a tile.
const TILE_MARKS: [&str; 2] = ["<UDIM>", "<UVTILE>"];

/// A name before and after its tile mark, or else its last number.
fn around_number(name: &str) -> Option<(&str, &str)> {
    TILE_MARKS.iter().find_map(|mark| name.split_once(mark)).or_else(|| {
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let end = stem.rfind(|c: char| c.is_ascii_digit())? + 1;
        Some((name[..end].trim_end_matches(|c: char| c.is_ascii_digit()), &name[end..]))
    })
}

/// The existing files whose names differ from this one only in that number, in order.
pub fn files_like(path: &Path) -> Vec<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some((start, end)) = around_number(&name) else { return Vec::new() };
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_number = |text: &str| match text.strip_prefix('u').and_then(|rest| rest.split_once("_v")) {
        Some((u, v)) => is_digits(u) && is_digits(v),
        None => is_digits(text),
    };
    let is_like =
        |other: &str| other.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)).is_some_and(is_number);
    let siblings = path.with_file_name("").read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> =
        siblings.filter(|entry| is_like(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    found.sort();
    found
}
