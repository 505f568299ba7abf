//! `pack`: a scene file with all that it needs, in one folder or zip that opens anywhere.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use blend::Relinking;
use model::{Code, Refusal, Result, advice, asset::SIDECAR, step, wording};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{
    Project,
    disk::{self, At},
};

use super::intake;
use crate::{
    Call, Reply,
    pipeline::{self, files, transaction::Transaction},
    project::{links, paths, scene::Saved},
    registry::Verb,
    reply,
    text::{Text, indented},
};

const CREDITS: &str = "Documents/CREDITS.md";
/// Lists what was left out for its licence.
const WITHHELD_NOTE: &str = "WITHHELD.txt";

/// Collect a scene file and all that it needs in one folder or zip, with relative paths
#[derive(Deserialize, JsonSchema)]
pub struct Pack {
    /// A new folder, or a .zip; by default a zip in .blendgate/local/packs
    #[schemars(extend("terminal" = "-o output"))]
    output: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Packed {
    pub output: PathBuf,
    /// Within the pack, the file to open.
    pub scene: String,
    pub files: Vec<String>,
    /// Left out, as they may not be redistributed.
    pub withheld: Vec<String>,
}

/// Each file that is needed, and each path that leads to some, with its place in the pack.
#[derive(Default)]
struct Places {
    files: BTreeMap<PathBuf, String>,
    paths: BTreeMap<PathBuf, String>,
    /// What lies outside the project keeps its neighbours, as a sequence must.
    outside_folders: Vec<PathBuf>,
}

impl Places {
    fn of(&mut self, project: &Project, path: &Path) -> String {
        if path.starts_with(&project.root) {
            return project.relative(path);
        }
        let folder = path.with_file_name("");
        self.outside_folders.extend((!self.outside_folders.contains(&folder)).then(|| folder.clone()));
        let number = self.outside_folders.iter().position(|known| *known == folder).unwrap_or_default() + 1;
        format!("external/{number}/{}", path.file_name().unwrap_or_default().display())
    }

    fn find(call: &Call, project: &Project, scene: &Path) -> Result<Self> {
        let (mut places, mut open, mut missing) = (Self::default(), vec![scene.to_owned()], Vec::new());
        places.files.insert(scene.into(), project.relative(scene));
        while let Some(blend) = open.pop() {
            let links = links::skeleton(&blend, &project.relative(&blend))?.links();
            let point_cache = format!("//blendcache_{}", blend.file_stem().unwrap_or_default().display());
            let mut point_cache = blend::Reference::to(&point_cache);
            point_cache.is_cache = true;
            for reference in links.references().chain([point_cache]) {
                let path = paths::resolved(&reference.from(&blend));
                let files = match () {
                    () if reference.is_cache && path.is_dir() && !project.root.starts_with(&path) => {
                        disk::files_below(&path)?
                    }
                    () if reference.is_numbered => link::numbered::files_like(&path),
                    () => Vec::from_iter(path.is_file().then(|| path.clone())),
                };
                if files.is_empty() {
                    missing.extend(
                        (!reference.is_cache).then(|| format!("{} needs {}", project.relative(&blend), reference.path)),
                    );
                    continue;
                }
                let place = places.of(project, &path);
                for file in files {
                    intake::demand_readable(call, project, &file)?;
                    let below = file.strip_prefix(&path).ok().and_then(Path::to_str).filter(|below| !below.is_empty());
                    let own = below.map_or_else(
                        || places.of(project, &file),
                        |below| format!("{place}/{}", below.replace('\\', "/")),
                    );
                    let is_new = places.files.insert(file.clone(), own).is_none();
                    open.extend((is_new && links.libraries.contains_key(&reference.path)).then_some(file));
                }
                places.paths.insert(path, place);
            }
        }
        let next = advice!["restore them, or use the relink operation; ", step("links"), " lists what is broken"];
        let refusal = Refusal::new(Code::CheckFailed, "some of what the scene needs is missing", next);
        if missing.is_empty() { Ok(places) } else { Err(refusal.notes(missing)) }
    }

    fn write(&self, file: &Path, folder: &Path) -> Result<()> {
        let to = folder.join(&self.files[file]);
        if file.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("blend")) {
            return disk::copy(file, &to);
        }
        let (saved, moved) =
            (Saved::read(file)?, |path: &Path| self.paths.get(&paths::resolved(path)).map(|place| folder.join(place)));
        let relinked = Relinking { from: file, to: &to, moved: &moved, renamed: &|_, _| None }.apply(&saved.content)?;
        let stored = relinked.map(|content| crate::verbs::history::merge::stored(&content, &saved)).transpose()?;
        disk::write(&to, &*stored.as_ref().unwrap_or(saved.content.storage()).stored)
    }
}

fn zip(folder: &Path, to: &Path) -> Result<()> {
    let mut archive = zip::ZipWriter::new(std::io::BufWriter::new(std::fs::File::create(to).at(to)?));
    for file in disk::files_below(folder)? {
        let options =
            zip::write::SimpleFileOptions::default().large_file(std::fs::metadata(&file).at(&file)?.len() >= 1 << 31);
        let name = Project::of(folder).relative(&file);
        archive.start_file(name, options.compression_level(Some(1))).map_err(std::io::Error::from).at(to)?;
        std::fs::File::open(&file).and_then(|mut file| std::io::copy(&mut file, &mut archive)).at(to)?;
    }
    let written = archive.finish().map_err(std::io::Error::from).at(to)?;
    written.into_inner().map_err(std::io::IntoInnerError::into_error).and_then(|file| file.sync_all()).at(to)
}

impl Verb for Pack {
    type Data = Packed;

    fn run(self, call: &Call) -> Result<Reply<Packed>> {
        let project = call.project()?;
        let name = crate::project::state_of(&project)?.accepted()?.0.file_name().to_owned();
        let usual = || Ok(project.local("packs").join(name).with_extension("zip"));
        let output = self.output.as_ref().map_or_else(usual, |output| files::loose_file(call, output))?;
        let is_zip = output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"));
        if self.output.is_some()
            && output.exists()
            && output.read_dir().map_or(true, |mut entries| entries.next().is_some())
        {
            return Err(Refusal::invalid(format!("{} exists already", output.display()), "choose a new path"));
        }
        let mut transaction = Transaction::open(call, project.clone(), "pack")?;
        let scene = pipeline::hand_edits::settled_scene(&mut transaction)?;
        transaction.let_others_commit();
        let places = Places::find(call, &project, &scene.source.path)?;
        let beside = output.with_file_name("");
        let waiting = disk::make_folder(&beside)
            .and_then(|()| tempfile::Builder::new().prefix(".blendgate-pack-").tempdir_in(&beside).at(&beside))?;
        let (folder, is_withheld) = (waiting.path().join("pack"), files::withholding(&transaction)?);
        let (mut packed, mut withheld) = (Vec::new(), Vec::new());
        for (number, (file, place)) in places.files.iter().enumerate() {
            call.proceed()?;
            call.report("pack", number, places.files.len(), place);
            if is_withheld(file)? { &mut withheld } else { places.write(file, &folder).map(|()| &mut packed)? }
                .push(place.clone());
            let record = format!("{place}{SIDECAR}");
            project
                .root
                .join(&record)
                .is_file()
                .then(|| disk::copy(&project.root.join(&record), &folder.join(&record)))
                .transpose()?;
        }
        project
            .root
            .join(CREDITS)
            .is_file()
            .then(|| disk::copy(&project.root.join(CREDITS), &folder.join("CREDITS.md")))
            .transpose()?;
        let note = format!(
            "These files may not be redistributed. Put your own licensed copies at these paths:\n{}\n",
            withheld.join("\n")
        );
        (!withheld.is_empty()).then(|| disk::write(&folder.join(WITHHELD_NOTE), note)).transpose()?;
        let made = if is_zip { folder.with_extension("zip") } else { folder.clone() };
        if is_zip { zip(&folder, &made) } else { disk::files_below(&folder).and_then(|files| disk::flush(&files)) }?;
        _ = std::fs::remove_dir(&output);
        std::fs::rename(made, &output).at(&output)?;
        reply(Packed { output, scene: scene.path.into(), files: packed, withheld }, "")
    }
}

impl Text for Packed {
    fn lines(&self) -> Vec<String> {
        let head =
            format!("{}: {}; open {}", self.output.display(), wording::count(self.files.len(), "file"), self.scene);
        let withheld = self.withheld.iter().map(|path| format!("left out, as it may not be redistributed: {path}"));
        [head].into_iter().chain(indented(withheld)).collect()
    }

    fn for_agent(&self) -> Option<serde_json::Value> {
        Some(serde_json::json!({"packed": self.lines()}))
    }
}
