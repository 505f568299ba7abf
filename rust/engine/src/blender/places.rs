//! Where installers put Blender, and the Python that came with this command.

use std::{
    env,
    path::{Path, PathBuf},
};

use crate::project::known;

const FLATPAK: &str = "flatpak/app/org.blender.Blender/current/active/files/blender";
const PROGRAMS: [&str; 5] =
    ["blender", "blender.exe", "Blender/blender.exe", "Contents/MacOS/Blender", "Blender.app/Contents/MacOS/Blender"];

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_default().into()
}

/// Steam's own folder, and those on other drives that it lists.
fn steam_libraries(steam: PathBuf) -> Vec<PathBuf> {
    let listed = std::fs::read_to_string(steam.join("steamapps/libraryfolders.vdf")).unwrap_or_default();
    let path =
        |line: &str| Some(line.trim().strip_prefix("\"path\"")?.trim().trim_matches('"').replace(r"\\", r"\").into());
    listed.lines().filter_map(path).chain([steam]).collect()
}

/// A Flatpak's executable is run directly, since its launcher would hide our sockets from it.
pub fn executables() -> impl Iterator<Item = PathBuf> {
    let (home, data) = (dirs::home_dir().unwrap_or_default(), dirs::data_dir().unwrap_or_default());
    let steams = [variable("ProgramFiles(x86)").join("Steam"), data.join("Steam"), home.join(".steam/steam")];
    let games = steams.into_iter().flat_map(steam_libraries).map(|library| library.join("steamapps/common"));
    let programs = ["Blender Foundation", "WindowsApps"].map(|name| variable("ProgramFiles").join(name));
    let parents = ["/opt".into(), "/Applications".into(), home.join("Applications"), home].into_iter();
    let folders = parents.chain(programs).chain(games).filter(|parent: &PathBuf| parent.is_absolute());
    let named = folders
        .flat_map(|parent| std::fs::read_dir(parent).into_iter().flatten().flatten())
        .filter(|folder| folder.file_name().to_string_lossy().to_lowercase().starts_with("blender"))
        .map(|folder| folder.path());
    let packaged = [data.join(FLATPAK), Path::new("/var/lib").join(FLATPAK), "/snap/blender/current".into()];
    let installed = named.chain(packaged).flat_map(|folder| PROGRAMS.map(|name| folder.join(name)));
    known::BLENDERS.read().into_iter().chain(which::which("blender")).chain(installed).filter(|path| path.is_file())
}

/// With links followed, as pipx and uv put one on the PATH.
pub fn own_command() -> Option<PathBuf> {
    env::current_exe().and_then(dunce::canonicalize).ok()
}

/// On Windows, pipx and uv copy the command out of its environment.
pub fn own_python() -> Option<PathBuf> {
    let folder = own_command()?.with_file_name("");
    let beside = ["python3", "python", "python.exe", "../python.exe"].map(|name| folder.join(name));
    let tools = [
        variable("PIPX_HOME").join("venvs"),
        variable("USERPROFILE").join("pipx/venvs"),
        variable("LOCALAPPDATA").join("pipx/pipx/venvs"),
        variable("UV_TOOL_DIR"),
        variable("APPDATA").join("uv/tools"),
    ];
    let apart = tools.into_iter().filter(|tools| tools.is_absolute());
    beside
        .into_iter()
        .chain(apart.map(|tools| tools.join("blendgate/Scripts/python.exe")))
        .find(|python| python.is_file())
}
