//! The first half of an intake: finding all that is to come in, with nothing copied yet.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use model::{ProjectPath, Refusal, Result};
use store::{disk, disk::At};

use crate::{
    assets::kinds,
    project::{paths, scene},
};

pub const MAX_FILES: usize = 20_000;
pub const MAX_FILE_BYTES: u64 = 16 << 30;
/// An archive that unpacks to more than this many times its size, and past the floor, is a bomb.
const MAX_RATIO: u64 = 200;
const RATIO_FLOOR: u64 = 256 << 20;

pub fn refusal(file: &Path, cause: &str) -> Refusal {
    Refusal::new(
        model::Code::InvalidFile,
        format!("{} {cause}", file.display()),
        "get a sound copy under its right name; nothing was taken in",
    )
}

/// What an operating system or an archiver leaves beside the real files.
fn is_litter(path: &Path) -> bool {
    path.iter()
        .map(|part| part.to_string_lossy())
        .any(|part| part.starts_with('.') || ["__MACOSX", "Thumbs.db", "desktop.ini"].contains(&&*part))
}

pub fn within_limit(count: usize) -> Result<()> {
    let message = format!("that is {count} files, and the limit for one intake is {MAX_FILES}");
    if count > MAX_FILES { Err(Refusal::invalid(message, "take it in part by part")) } else { Ok(()) }
}

pub fn folder(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = disk::files_below(root)?;
    files.retain(|file| {
        !is_litter(file.strip_prefix(root).unwrap_or(file)) && !file.to_string_lossy().ends_with(model::asset::SIDECAR)
    });
    within_limit(files.len())?;
    match files.iter().find(|file| !paths::resolved(file).starts_with(root) || !file.is_file()) {
        Some(odd) => Err(refusal(odd, "is no plain file, or is a link that leads out of the folder")),
        None => Ok(files),
    }
}

pub fn unpack(archive: &Path, into: &Path) -> Result<()> {
    let damaged = |error: zip::result::ZipError| refusal(archive, &format!("cannot be unpacked: {error}"));
    let mut zip = zip::ZipArchive::new(BufReader::new(File::open(archive).at(archive)?)).map_err(damaged)?;
    within_limit(zip.len())?;
    let (mut total, mut names, mut seen) = (0u64, Vec::new(), BTreeSet::new());
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index).map_err(damaged)?;
        let name = entry.name().map_err(damaged)?.to_string();
        let path = ProjectPath::new(&name).ok().filter(|_| !entry.is_symlink());
        let path = path.ok_or_else(|| refusal(archive, &format!("has an entry that leads out of it: {name:?}")))?;
        if !entry.is_dir() && !seen.insert(path.as_str().to_lowercase()) {
            return Err(refusal(archive, &format!("has two entries named {name:?}")));
        }
        total = total.saturating_add(entry.size());
        names.extend((!entry.is_dir() && !is_litter(Path::new(path.as_str()))).then_some((index, path, entry.size())));
    }
    if total > (std::fs::metadata(archive).at(archive)?.len() * MAX_RATIO).max(RATIO_FLOOR)
        || names.iter().any(|(.., size)| *size > MAX_FILE_BYTES)
    {
        return Err(refusal(archive, &format!("would unpack to {total} bytes, which is out of all proportion")));
    }
    for (index, path, size) in names {
        let file = path.under(into);
        disk::write(&file, "")?;
        // What an entry says of its size is not believed.
        match std::io::copy(
            &mut zip.by_index(index).map_err(damaged)?.take(size + 1),
            &mut File::create(&file).at(&file)?,
        ) {
            Ok(written) if written == size => {}
            Err(error) if error.kind() == std::io::ErrorKind::StorageFull => return Err(error).at(&file),
            _ => return Err(refusal(archive, &format!("is damaged at {path}"))),
        }
    }
    Ok(())
}

pub fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn lines_of(file: &Path) -> impl Iterator<Item = String> {
    let lines = File::open(file).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(|line| line.ok()).map(|line| String::from_utf8_lossy(&line).trim().replace('\\', "/"))
}

/// The names that a file refers to, each with whether the file is useless without it.
fn references(file: &Path) -> Vec<(String, bool)> {
    let beside = |name: &str| file.with_file_name("").join(name).is_file();
    // A name may hold spaces, and options may stand before it.
    let last_name = |line: &str| {
        line.match_indices(' ')
            .map(|(at, _)| line[at..].trim())
            .find(|name| beside(name))
            .or(line.rsplit(' ').next())
            .map(String::from)
    };
    match kinds::extension(&file.to_string_lossy()).as_str() {
        "obj" => lines_of(file)
            .filter_map(|line| Some(line.strip_prefix("mtllib ")?.trim().to_owned()))
            .flat_map(|names| {
                if beside(&names) {
                    vec![(names, false)]
                } else {
                    names.split(' ').map(|name| (name.into(), false)).collect()
                }
            })
            .collect(),
        "mtl" => lines_of(file)
            .filter(|line| {
                ["map_", "bump", "disp", "norm", "refl"].iter().any(|key| line.to_lowercase().starts_with(key))
            })
            .filter_map(|line| Some((last_name(&line)?, false)))
            .collect(),
        "gltf" => {
            let model = disk::read(file).ok().and_then(|bytes| model::input::json(&bytes, "").ok()).unwrap_or_default();
            let uris = [("buffers", true), ("images", false)].into_iter().flat_map(|(list, needed)| {
                model[list].as_array().into_iter().flatten().map(move |item| (item, needed))
            });
            uris.filter_map(|(item, needed)| {
                Some((percent_decoded(item["uri"].as_str().filter(|uri| !uri.starts_with("data:"))?), needed))
            })
            .collect()
        }
        "blend" => scene::Saved::read(file)
            .iter()
            .flat_map(|saved| saved.content.links().references().collect::<Vec<_>>())
            .filter_map(|file| Some((file.path.strip_prefix("//")?.into(), false)))
            .collect(),
        // Binary FBX holds its textures' relative names as plain text, each behind its length.
        "fbx" => {
            let bytes = disk::read(file).unwrap_or_default();
            let starts =
                bytes.windows(17).enumerate().filter(|(_, part)| *part == b"RelativeFilenameS").map(|(at, _)| at + 17);
            let name = |at: usize| {
                Some(
                    String::from_utf8_lossy(bytes.get(at + 4..at + 4 + usize::from(*bytes.get(at)?))?)
                        .replace('\\', "/"),
                )
            };
            starts.filter_map(name).map(|name| (name, false)).collect()
        }
        _ => Vec::new(),
    }
}

/// A model, and all that it refers to. Names that lead to nothing go to `missing`.
pub fn with_companions(model: &Path, missing: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let mut files = vec![model.to_owned()];
    for index in 0.. {
        let Some(file) = files.get(index).cloned() else { break };
        for (name, needed) in references(&file) {
            // A model must not be a way to pull some private file into the project.
            match paths::resolved(&file.with_file_name("").join(&name)) {
                found if files.contains(&found) => {}
                found if found.is_file() && kinds::is_media(&found) && Path::new(&name).is_relative() => {
                    files.push(found)
                }
                _ if needed => return Err(refusal(model, &format!("needs {name}, which is not beside it"))),
                _ => missing.push(name),
            }
        }
        within_limit(files.len())?;
    }
    Ok(files)
}
