//! Finds the Blenders on this machine, and the Python package that goes into them.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use model::{Code, Hash, Refusal, Result, Series};
use serde::{Deserialize, Serialize};
use store::disk;

use crate::{
    Call,
    blender::{bundle, places},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Install {
    /// The executable or, for the `bpy` module, its Python.
    pub program: PathBuf,
    pub is_module: bool,
    pub series: Series,
}

/// Prints where the package is, and the version of `bpy`, without importing either.
const PROBE: &str = "import importlib.util as u, os
def folder(name):
    found = u.find_spec(name)
    return os.path.dirname(found.origin) if found and found.origin else ''
print(folder('blendgate'))
beside = os.listdir(os.path.dirname(folder('bpy'))) if folder('bpy') else []
print(next((name[4:] for name in beside if name.startswith('bpy-')), ''))
import sys
print(sys.prefix, sys.base_prefix, *filter(None, sys.path), sep='\\n')";

fn output(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Asked once for each Python, in a call's short life.
fn probed(python: &Path) -> String {
    static KNOWN: parking_lot::Mutex<Vec<(PathBuf, Instant, String)>> = parking_lot::Mutex::new(Vec::new());
    let mut known = KNOWN.lock();
    known.retain(|(_, when, _)| when.elapsed().as_secs() < 5);
    let found = known.iter().find(|(path, ..)| path == python).map(|(.., printed)| printed.clone());
    found.unwrap_or_else(|| {
        let printed = output(Command::new(python).args(["-P", "-X", "utf8", "-c", PROBE])).unwrap_or_default();
        known.push_mut((python.into(), Instant::now(), printed)).2.clone()
    })
}

fn probe_python(python: &Path) -> (Option<PathBuf>, Option<Series>) {
    let printed = probed(python);
    let mut lines = printed.lines();
    (lines.next().filter(|line| !line.is_empty()).map(PathBuf::from), lines.next().and_then(|line| line.parse().ok()))
}

/// Where a Python keeps itself and its packages.
pub fn python_folders(python: &Path) -> Vec<PathBuf> {
    probed(python).lines().skip(2).map(PathBuf::from).collect()
}

fn probe(program: &Path) -> Option<Install> {
    let is_module = program.file_name()?.to_string_lossy().starts_with("python");
    let series = if is_module {
        probe_python(program).1?
    } else {
        let key = Hash::of(format!("{program:?} {}", link::version_of(program).ok()?));
        let cache = super::address(&super::nowhere(), link::BlenderKind::Reader).ok()?.file(&key.short());
        disk::read_cache(&cache).or_else(|| {
            let printed = output(Command::new(program).arg("--version"))?;
            let series: Series = printed.lines().find_map(|line| line.strip_prefix("Blender ")?.parse().ok())?;
            disk::write_cache(&cache, &series);
            Some(series)
        })?
    };
    Some(Install { program: program.into(), is_module, series })
}

/// The Python that this command was installed with comes first.
pub fn pythons() -> impl Iterator<Item = PathBuf> {
    let on_path = ["python3", "python"].into_iter().filter_map(|name| which::which(name).ok()).take(1);
    places::own_python().into_iter().chain(on_path)
}

/// In order of preference, also those that are too old.
pub fn installs() -> impl Iterator<Item = Install> {
    places::executables().chain(pythons()).filter_map(|program| probe(&program))
}

pub fn named(call: &Call) -> Option<PathBuf> {
    call.blender
        .as_ref()
        .map(|name| which::which(name).unwrap_or_else(|_| name.clone()))
        .map(|path| std::path::absolute(&path).unwrap_or(path))
}

/// The artist's own executable if it suits the file, since one build saves alike what two may not.
pub fn choose_beside(call: &Call, window: Option<link::Greeting>, file: Option<Series>) -> Result<Install> {
    let own = window.filter(|_| call.blender.is_none()).map(|window| PathBuf::from(window.program));
    let is_blender = |program: &PathBuf| {
        program.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().starts_with("blender"))
    };
    let own = own.filter(is_blender).and_then(|program| probe(&program));
    own.filter(|own| file.is_none_or(|file| file == own.series)).map_or_else(|| choose(call, file), Ok)
}

/// The Blender for a file of this series: one of that very series, or else the first that is newer.
pub fn choose(call: &Call, file: Option<Series>) -> Result<Install> {
    let least = file.unwrap_or(Series::OLDEST_SUPPORTED).max(Series::OLDEST_SUPPORTED);
    let mut seen = Vec::new();
    if let Some(program) = named(call) {
        let next = "give a Blender executable, or a Python that has the bpy module";
        seen.push(
            probe(&program)
                .ok_or_else(|| Refusal::new(Code::NoBlender, format!("{} is no Blender", program.display()), next))?,
        );
    } else {
        for install in installs() {
            if install.series >= least
                && file.is_none_or(|file| file == install.series || file < Series::OLDEST_SUPPORTED)
            {
                return Ok(install);
            }
            seen.push(install);
        }
    }
    let newest = seen.iter().map(|install| install.series).max();
    seen.into_iter().find(|install| install.series >= least).ok_or_else(|| {
        let next =
            format!("install Blender {least} or newer and name it with --blender, or `pip install \"blendgate[bpy]\"`");
        match newest {
            Some(found) if file.is_some_and(|file| file > found) && found >= Series::OLDEST_SUPPORTED => Refusal::new(
                Code::BlenderMismatch,
                format!("the file was saved by Blender {least}, and Blender {found} would lose some of it"),
                format!("install Blender {least} or newer, and name it with --blender"),
            ),
            Some(found) => Refusal::new(Code::NoBlender, format!("Blender {found} is too old"), next),
            None => Refusal::new(Code::NoBlender, "no Blender was found", next),
        }
    })
}

/// The folder of the `blendgate` Python package.
pub fn package(install: Option<&Install>) -> Result<PathBuf> {
    let of_blender = install.filter(|install| install.is_module).map(|install| install.program.clone());
    let found = env::var_os("BLENDGATE_PACKAGE")
        .map(PathBuf::from)
        .or_else(bundle::package)
        .or_else(|| pythons().chain(of_blender).find_map(|python| probe_python(&python).0));
    found.ok_or_else(|| {
        Refusal::new(
            Code::NoBlender,
            "the blendgate Python package was not found",
            "install Blendgate with pip, which puts it beside this command",
        )
    })
}
