//! Files: reading and writing with the path in every error, locks, and making writes durable.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use link::{Progress, Record};
use model::{Code, Hash, Refusal, Result, advice, step};
use serde::{Serialize, de::DeserializeOwned};

pub const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
const LOCK_PATIENCE: Duration = Duration::from_secs(1800);
/// Flushes that arrive together cost the disk about as much as one.
const FLUSH_THREADS: usize = 16;

pub trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Refusal::io(path.display(), &error))
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).at(path)
}

/// Reads into a buffer that the caller has allocated already.
pub fn read_into(mut room: Vec<u8>, path: &Path) -> Result<Vec<u8>> {
    room.clear();
    File::open(path).and_then(|mut file| io::Read::read_to_end(&mut file, &mut room)).at(path).map(|_| room)
}

pub fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        read => read.map(Some).at(path),
    }
}

/// Makes the folders on the way too.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map(make_folder).transpose()?;
    fs::write(path, bytes).at(path)
}

pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).at(path)
}

pub fn hash(path: &Path) -> Result<Hash> {
    File::open(path).and_then(Hash::of_stream).at(path)
}

/// A cache that is missing, torn or of another release is no error: it is simply made again.
pub fn read_cache<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let (build, value): (String, T) = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    (build == link::BUILD).then_some(value)
}

pub fn write_cache(path: &Path, value: &impl Serialize) {
    use io::Write;
    // In place, because truncating or replacing a file makes some file systems flush it.
    let bytes = serde_json::to_vec(&(link::BUILD, value)).unwrap_or_default();
    let file = File::options().create(true).write(true).truncate(false).open(path);
    _ = file.and_then(|mut file| file.write_all(&bytes).and_then(|()| file.set_len(bytes.len() as u64)));
}

fn flush_one(path: &Path) -> Result<()> {
    let opened = if cfg!(windows) { File::options().write(true).open(path) } else { File::open(path) };
    match opened {
        // Git may have packed an object meanwhile, and Windows opens neither folders nor read-only files for this.
        Err(error) if error.kind() == io::ErrorKind::NotFound || cfg!(windows) => Ok(()),
        opened => opened.and_then(|file| file.sync_all()).at(path),
    }
}

/// Returns once these files and folders would survive a power cut.
pub fn flush(paths: &[PathBuf]) -> Result<()> {
    std::thread::scope(|scope| {
        let share = paths.len().div_ceil(FLUSH_THREADS).max(1);
        let threads: Vec<_> =
            paths.chunks(share).map(|some| scope.spawn(|| some.iter().try_for_each(|path| flush_one(path)))).collect();
        threads.into_iter().try_for_each(crate::threads::joined)
    })
}

/// The system releases it when its process ends, however that happens.
pub fn try_lock(path: &Path) -> Result<Option<File>> {
    let file = File::options().create(true).write(true).truncate(false).open(path).at(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).at(path),
    }
}

/// Waits its turn. A caller who gives up meanwhile never gets it.
pub fn lock(path: &Path, progress: &dyn Progress) -> Result<File> {
    let (start, mut told) = (Instant::now(), 0);
    loop {
        if progress.is_cancelled() {
            return Err(Refusal::cancelled());
        }
        if let Some(file) = try_lock(path)? {
            return Ok(file);
        }
        if start.elapsed() > LOCK_PATIENCE {
            return Err(Refusal::new(
                Code::Busy,
                "another call has been at work for half an hour",
                advice![step("status"), " says with what"],
            ));
        }
        if start.elapsed().as_secs() > told {
            told = start.elapsed().as_secs();
            progress.report(&Record::new("wait", 0, 0, "waiting for another call to finish"));
        }
        std::thread::sleep(Duration::from_millis(3));
    }
}

pub fn token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(Refusal::internal)?;
    Ok(hex::encode(bytes))
}

/// Every file below a folder, sorted. Links to folders are not followed.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut open) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = open.pop() {
        for entry in fs::read_dir(&folder).at(&folder)? {
            let entry = entry.at(&folder)?;
            if entry.file_type().at(&folder)?.is_dir() { &mut open } else { &mut found }.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}

/// By a rename, so that a full disk never leaves the file cut short.
pub fn replace(path: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    use io::Write;
    let path = dunce::canonicalize(path).unwrap_or_else(|_| path.into());
    let staged = path.with_added_extension("blendgate-new");
    write(&staged, "")?;
    let written = File::create(&staged).and_then(|mut file| {
        fs::metadata(&path).map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        file.write_all(text.as_ref()).and_then(|()| file.sync_all())
    });
    written.at(&path).and_then(|()| rename(&staged, &path)).inspect_err(|_| _ = fs::remove_file(&staged))
}

/// On Windows it waits for a virus scanner, or a Blender that is reading, to let go of the file.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    const DENIED_OR_SHARED: [i32; 2] = [5, 32];
    let is_held = |error: &io::Error| error.raw_os_error().is_some_and(|code| DENIED_OR_SHARED.contains(&code));
    for attempt in (0..11).filter(|_| cfg!(windows)) {
        match fs::rename(from, to) {
            Err(error) if is_held(&error) => std::thread::sleep(Duration::from_millis(4 << attempt)),
            done => return done.at(to),
        }
    }
    fs::rename(from, to).at(to)
}

/// Makes the folders on the way too.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    to.parent().map(make_folder).transpose()?;
    fs::copy(from, to).map(drop).at(to)
}

/// Has the system start on what has been written so far, so that the flush at the end finds little to do.
pub fn start_flush(_file: &File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(_file, 0, None, rustix::fs::Advice::DontNeed);
}

pub fn remove_empty_folders(folder: &Path) {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .for_each(|entry| remove_empty_folders(&entry.path()));
    _ = fs::remove_dir(folder);
}

/// Removes what has a name with this prefix, and has not been written for so long.
pub fn remove_abandoned(folder: &Path, prefix: &str, after: Duration) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let age = || entry.metadata().and_then(|found| found.modified()).ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(prefix) && age().is_some_and(|age| age > after) {
            _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
}
