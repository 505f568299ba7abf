//! A Blender of its own for one script or render, with its progress passed on while it runs.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use link::{Progress, Record};
use model::{Code, Refusal, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use store::{Project, disk, disk::At};

use crate::{
    Call, blender,
    blender::{find::Install, process, sandbox, sandbox::Access},
};

const RUNNING: &str = "rendering";
const LATEST: &str = "progress.json";
const CANCEL: &str = "cancel";

/// What a job of the project is doing, if one is running.
pub fn running(project: &Project) -> Option<String> {
    let held = project.local(RUNNING).exists() && matches!(disk::try_lock(&project.local(RUNNING)), Ok(None));
    let latest = held.then(|| disk::read_cache::<Record>(&project.local(LATEST)).unwrap_or_default())?;
    Some(format!("{} {}/{} {}", latest.phase, latest.done, latest.total, latest.message).trim().into())
}

/// Shows a job to the panel, and lets its Cancel button end it.
pub struct Watched {
    inner: Arc<dyn Progress>,
    project: Project,
    cancelled: AtomicBool,
    mark: File,
}

impl Watched {
    pub fn call(call: &Call, project: Option<&Project>) -> Result<Call> {
        let Some(project) = project else { return Ok(call.clone()) };
        let path = project.local(RUNNING);
        disk::write(&path, "")?;
        let mark =
            File::options().write(true).open(&path).and_then(|mark| mark.lock_shared().map(|()| mark)).at(&path)?;
        _ = std::fs::remove_file(project.local(CANCEL));
        let watched = Self { inner: call.progress.clone(), project: project.clone(), cancelled: false.into(), mark };
        watched.report(&Record::new("start", 0, 1, "starting Blender"));
        Ok(Call { progress: Arc::new(watched), ..call.clone() })
    }
}

impl Progress for Watched {
    fn report(&self, record: &Record) {
        disk::write_cache(&self.project.local(LATEST), record);
        self.inner.report(record);
    }

    fn is_cancelled(&self) -> bool {
        let pressed = self.project.local(CANCEL).exists();
        self.cancelled.fetch_or(pressed, Ordering::Relaxed) || pressed || self.inner.is_cancelled()
    }
}

impl Drop for Watched {
    /// The panel watches the file's time.
    fn drop(&mut self) {
        _ = self.mark.unlock().and_then(|()| self.mark.set_modified(std::time::SystemTime::now()));
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ended {
    Done(Value),
    Failed(Refusal),
}

pub struct Job<'a> {
    pub call: &'a Call,
    pub install: Install,
    /// The job's own folder. It is removed with the job.
    pub scratch: tempfile::TempDir,
}

impl<'a> Job<'a> {
    pub fn new(call: &'a Call, install: Install) -> Result<Self> {
        Ok(Self {
            call,
            install,
            scratch: tempfile::Builder::new().prefix("blendgate-").tempdir().at(&std::env::temp_dir())?,
        })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Whether its work ran to its end, whatever became of the result.
    pub fn has_succeeded(&self) -> bool {
        read_own(&self.file("result.json"))
            .is_ok_and(|bytes| matches!(serde_json::from_slice(&bytes), Ok(Ended::Done(_))))
    }

    /// Runs a function of the package's `job` module. With `access`, it is confined to that and to its own folder.
    pub fn run(
        &self,
        function: &str,
        arguments: Value,
        access: Option<Access>,
        limit: Duration,
        tick: impl FnMut(),
    ) -> Result<Value> {
        let spec = self.file("job.json");
        disk::write(&spec, json!({"function": function, "arguments": arguments}).to_string())?;
        let command =
            blender::command(&self.install, "host.job", json!({"folder": self.scratch.path()}), &self.file("user"))?;
        let access = access.map(|mut access| {
            access.writes.push(self.scratch.path().into());
            access.with_blender(&self.install)
        });
        self.watch(sandbox::wrap(&command, access, self.scratch.path())?, limit, tick)
    }

    /// Runs a process that reports as a job does: progress as lines in one file, and its end in another.
    pub fn watch(&self, mut command: std::process::Command, limit: Duration, mut tick: impl FnMut()) -> Result<Value> {
        let (progress, result) = (self.file("progress.jsonl"), self.file("result.json"));
        disk::write(&progress, "")?;
        _ = std::fs::remove_file(&result);
        command.env("BLENDGATE_PROGRESS_FILE", &progress).env_remove("AWARE_PROGRESS_FILE");
        let (mut lines, mut line) = (BufReader::new(File::open(&progress).at(&progress)?), String::new());
        let finished = process::run(self.call, command, limit, || {
            while lines.read_line(&mut line).is_ok() && line.ends_with('\n') {
                serde_json::from_str(&std::mem::take(&mut line))
                    .iter()
                    .for_each(|record| self.call.progress.report(record));
            }
            tick();
        })?;
        match read_own(&result).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            Some(Ended::Done(value)) if finished.status.success() => Ok(value),
            Some(Ended::Failed(refusal)) => Err(refusal),
            _ if let Some(refusal) = blender::out_of_memory(&[&*finished.output, &finished.errors].concat()) => {
                Err(refusal)
            }
            _ if finished.errors.contains("No space left") => {
                Err(Refusal::io("Blender", &std::io::ErrorKind::StorageFull.into()))
            }
            _ => {
                let message = format!("Blender ended before its work was done ({})", finished.status);
                Err(Refusal::new(
                    Code::BlenderCrashed,
                    message,
                    "try again; if it was killed, it may have run out of memory",
                )
                .notes(finished.last_words().lines()))
            }
        }
    }
}

/// Refuses anything but a plain file. A confined script could leave a link to what it may not read itself.
pub fn demand_plain(path: &Path) -> Result<()> {
    match std::fs::symlink_metadata(path).at(path)?.is_file() {
        true => Ok(()),
        false => Err(Refusal::new(
            Code::ExecError,
            format!("{} is not a plain file", path.file_name().unwrap_or_default().display()),
            "write files, not links",
        )),
    }
}

pub fn read_own(path: &Path) -> Result<Vec<u8>> {
    demand_plain(path).and_then(|()| disk::read(path))
}

/// Copies all that a confined Blender wrote in a folder to where it cannot reach it.
pub fn copy_own_files(from: &Path, to: &Path) -> Result<()> {
    for file in if from.is_dir() { disk::files_below(from)? } else { Vec::new() } {
        demand_plain(&file).and_then(|()| disk::copy(&file, &to.join(file.strip_prefix(from).unwrap_or(&file))))?;
    }
    Ok(())
}
