//! `doctor`: what is missing or mismatched on this machine, and the fix.

use std::{fmt, path::PathBuf, process::Command, time::Duration};

use link::BlenderKind;
use model::{Advice, Code, Refusal, Result, advice, step, wording};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Project, Repository, disk, disk::At, git::Extent, open};

use crate::{
    Call, Reply, blender,
    blender::{find, process, sandbox},
    pipeline::transaction::Transaction,
    project::{scene, state_of},
    registry::Verb,
    reply,
    text::Text,
};

/// Debian's packages for the libraries that Blender loads.
const LIBRARIES: [(&str, &str); 9] = [
    ("libXi.so", "libxi6"),
    ("libxkbcommon.so", "libxkbcommon0"),
    ("libSM.so", "libsm6"),
    ("libXxf86vm.so", "libxxf86vm1"),
    ("libXfixes.so", "libxfixes3"),
    ("libXrender.so", "libxrender1"),
    ("libX11.so", "libx11-6"),
    ("libGL.so", "libgl1"),
    ("libICE.so", "libice6"),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// Some feature is not available.
    Limited,
    Broken,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub health: Health,
    pub detail: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub fix: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fix = if self.fix.is_empty() { String::new() } else { format!("; fix: {}", self.fix) };
        write!(f, "{:7} {}: {}{fix}", model::wording::tag(&self.health), self.name, self.detail)
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Diagnosis {
    pub checks: Vec<Finding>,
}

impl Diagnosis {
    fn add(&mut self, name: &'static str, if_failed: Health, outcome: Result<String>) {
        self.checks.push(match outcome {
            Ok(detail) => Finding { name, health: Health::Ok, detail, fix: String::new() },
            Err(refusal) => Finding {
                name,
                health: if_failed,
                detail: refusal.message.replace('\n', "; "),
                fix: refusal.instruction.to_string(),
            },
        });
    }
}

fn lacking(detail: impl Into<String>, fix: impl Into<Advice>) -> Refusal {
    Refusal::new(Code::NoBlender, detail, fix)
}

/// Starts the Blender, and has the core inside it say what it finds.
fn examine(call: &Call, install: &find::Install) -> Result<serde_json::Value> {
    let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
    let command = blender::command(install, "setup.health", serde_json::json!({}), folder.path())?;
    let finished = process::run(call, command, Duration::from_secs(120), || {})?;
    let said = finished.output.lines().find_map(|line| serde_json::from_str(line.strip_prefix("BLENDGATE ")?).ok());
    said.ok_or_else(|| match LIBRARIES.iter().find(|(library, _)| finished.errors.contains(library)) {
        Some((library, _)) => lacking(
            format!("{library} is missing"),
            format!("apt-get install {}", LIBRARIES.map(|(_, package)| package).join(" ")),
        ),
        None => lacking(format!("it does not start: {}", finished.last_words()), "install Blendgate and Blender again"),
    })
}

fn version_of(program: &str, fix: &str) -> Result<String> {
    let output = Command::new(program).arg("version").output().ok().filter(|output| output.status.success());
    output
        .map(|output| String::from_utf8_lossy(&output.stdout).trim().into())
        .ok_or_else(|| lacking("is not installed", fix))
}

/// Good copies are looked for in the project's own files, its kept copies, remotes on this machine, and `given`.
fn mend_history(call: &Call, project: &Project, given: &[PathBuf]) -> Result<String> {
    let _quiet = Transaction::lock(call, project.clone(), "doctor");
    let repository = Repository::open(project)?;
    let damage = repository.damage(Extent::History)?;
    if damage.lines().is_empty() {
        return Ok("reads back whole".into());
    }
    let (clones, mut files): (Vec<_>, Vec<_>) =
        given.iter().map(|path| call.folder.join(path)).partition(|path| path.is_dir());
    let loose = clones.iter().chain([&project.root]).flat_map(|folder| disk::files_below(folder).unwrap_or_default());
    files.extend(loose.filter(|file| file.is_file() && !file.iter().any(|part| part == ".git")));
    repository.repair(&damage, &files, &[clones, repository.local_remotes()].concat())?;
    let left = Repository::open(project)?.damage(Extent::History)?.lines();
    if left.is_empty() {
        return Ok(format!("was damaged, and is mended: {}", wording::list(damage.lines())));
    }
    let next = advice![
        "clone the project again into another folder, or find a backup; then ",
        step("doctor").option("from", "FOLDER"),
        ". New edits are safe meanwhile"
    ];
    Err(Refusal::new(Code::Altered, format!("is damaged, and no good copy was found: {}", wording::list(left)), next))
}

/// Name what is missing, mismatched or damaged, and the fix; mend the history where a good copy is at hand
#[derive(Deserialize, JsonSchema)]
pub struct Doctor {
    /// Clones, backups or files to mend the history from
    #[schemars(extend("terminal" = "list path only"))]
    #[serde(default)]
    from: Vec<PathBuf>,
}

impl Verb for Doctor {
    type Data = Diagnosis;

    fn run(self, call: &Call) -> Result<Reply<Diagnosis>> {
        let Self { from } = self;
        let (mut found, project) = (Diagnosis::default(), open::find(&call.folder).ok());
        let accepted = project.as_ref().map(|project| {
            state_of(project).and_then(|state| state.accepted().map(|(path, id)| (path.clone(), id.blender)))
        });
        let series = accepted.clone().and_then(|accepted| Some(accepted.ok()?.1));
        let install =
            find::choose(call, series).and_then(|install| match series.filter(|series| *series != install.series) {
                Some(series) => Err(lacking(
                    format!("the scene is of {series}, and only {} was found", install.series),
                    advice![format!("install Blender {series}, or "), step("upgrade")],
                )),
                None => Ok(install),
            });
        found.add(
            "Blender",
            Health::Broken,
            install.clone().map(|install| format!("{} at {}", install.series, install.program.display())),
        );
        if let Ok(install) = install {
            let inside = examine(call, &install);
            let same_build = |inside: serde_json::Value| match inside["build"].as_str() {
                Some(link::BUILD) => Ok(format!("build {} loads in it", link::BUILD)),
                other => Err(lacking(
                    format!("is build {}, and this command is {}", other.unwrap_or("unknown"), link::BUILD),
                    "install Blendgate again with pip",
                )),
            };
            found.add("core", Health::Broken, inside.clone().and_then(same_build));
            let features = [
                (
                    "EEVEE",
                    "egl",
                    "libEGL is missing, so only Cycles renders",
                    "apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri",
                ),
                ("video", "ffmpeg", "this Blender was built without FFmpeg", "use an official build"),
            ];
            for (name, key, detail, fix) in features.into_iter().filter(|_| inside.is_ok()) {
                let has = inside.as_ref().is_ok_and(|inside| inside[key] == true);
                found.add(name, Health::Limited, if has { Ok("is there".into()) } else { Err(lacking(detail, fix)) });
            }
        }
        let confined = sandbox::is_available().then(|| "by Landlock and seccomp".into());
        found.add(
            "script sandbox",
            Health::Limited,
            confined.ok_or_else(|| {
                lacking(
                    "is not available on this system, so scripts need the user's approval",
                    "use Linux 5.13 or newer",
                )
            }),
        );
        found.add(
            "git",
            Health::Limited,
            version_of("git", "install git to clone, push and pull; Blendgate commits without it"),
        );
        if let Some((project, accepted)) = project.zip(accepted) {
            let repository = Repository::open(&project);
            found.add(
                "repository",
                Health::Broken,
                repository
                    .as_ref()
                    .map_err(Clone::clone)
                    .and_then(Repository::demand_at_rest)
                    .map(|()| "is at rest".into()),
            );
            if repository.is_ok() {
                found.add("history", Health::Broken, mend_history(call, &project, &from));
            }
            let readable = accepted.clone().and_then(|(path, _)| {
                scene::series_at(&project.path(&path)).map(|series| format!("{path}, saved by Blender {series}"))
            });
            found.add("scene", Health::Broken, readable);
            if repository.iter().zip(accepted).any(|(repository, (path, _))| {
                repository.writer().and_then(|mut writer| writer.is_filtered(&path)).unwrap_or(true)
            }) {
                found.add(
                    "Git LFS",
                    Health::Broken,
                    version_of("git-lfs", "install git-lfs, then run `git lfs install` and `git lfs pull`").and_then(
                        |version| {
                            let (repository, state) = (Repository::open(&project)?, state_of(&project)?);
                            repository.writer()?.is_filtered(state.accepted()?.0).map(|_| version)
                        },
                    ),
                );
            }
            if let Some(window) = blender::greet(&project, BlenderKind::Window) {
                let stale = || {
                    lacking(
                        format!("is build {}", window.build),
                        advice!["run ", step("setup").operand("host", "blender"), ", then restart Blender"],
                    )
                };
                found.add(
                    "extension",
                    Health::Broken,
                    (window.build == link::BUILD).then(|| "matches".into()).ok_or_else(stale),
                );
            }
        }
        match found.checks.iter().find(|finding| finding.health == Health::Broken) {
            Some(broken) => Err(Refusal::new(Code::CheckFailed, "Blendgate cannot work here yet", broken.fix.as_str())
                .notes(&found.checks)
                .with("checks", &found.checks)),
            None => reply(found, ""),
        }
    }
}

impl Text for Diagnosis {
    fn lines(&self) -> Vec<String> {
        self.checks.iter().map(ToString::to_string).collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"checks": self.lines()}))
    }
}
