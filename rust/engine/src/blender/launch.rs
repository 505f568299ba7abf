//! Starts a Blender with the package in it, and ends it.

use std::{
    fs::File,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use link::{Address, BlenderKind, Client, Request};
use model::{Code, Refusal, Result, advice, step};
use store::{Project, disk, disk::At, threads::detach};

use crate::{
    Call,
    blender::{find, find::Install, process::kill_group, sandbox, worker::Worker},
};

const START_PATIENCE: Duration = Duration::from_secs(180);

const STOP_PATIENCE: Duration = Duration::from_secs(3);

const TUNABLES: &str = "GLIBC_TUNABLES";

/// Loads the package by its folder alone, so that nothing else of another Python gets into Blender's. Freezing
/// keeps the garbage collector from going through all of `bpy` again and again.
const BOOT: &str = "import bpy, gc, importlib, importlib.util, json, os, sys
gc.freeze()
job = json.loads(os.environ.pop('BLENDGATE_JOB'))
spec = importlib.util.spec_from_file_location('blendgate', os.path.join(job.pop('package'), '__init__.py'))
sys.modules['blendgate'] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules['blendgate'])
importlib.import_module('blendgate.' + job.pop('module')).main(**job)";

fn booting(install: &Install, module: &str, mut job: serde_json::Value, flags: &[&str]) -> Result<Command> {
    let mut command = Command::new(&install.program);
    match install.is_module {
        true => command.args(["-P", "-c", BOOT]),
        false => command.args(flags).args([
            "--background",
            "--disable-autoexec",
            "--python-exit-code",
            "1",
            "--python-expr",
            BOOT,
        ]),
    };
    (job["package"], job["module"]) = (serde_json::json!(find::package(Some(install))?), module.into());
    // An executable has a Python of its own, and borrows this one for the extras.
    command.envs(find::pythons().next().map(|python| ("BLENDGATE_PYTHON", python)));
    command.env("BLENDGATE_JOB", job.to_string()).stdin(Stdio::null());
    link::progress::Files::VARIABLES.iter().for_each(|(variable, _)| _ = command.env_remove(variable));
    detach(&mut command);
    Ok(command)
}

/// Runs a module of the package in a Blender with the user's own preferences.
pub fn command_as_user(install: &Install, module: &str, job: serde_json::Value) -> Result<Command> {
    booting(install, module, job, &[])
}

/// Runs a module of the package in a Blender with factory settings, which runs no script that a file holds.
pub fn command(install: &Install, module: &str, job: serde_json::Value, resources: &Path) -> Result<Command> {
    let mut command = booting(install, module, job, &["--factory-startup"])?;
    disk::make_folder(resources)?;
    // With the user's own folder, a factory start would delete the wheels of their other extensions.
    command.env("BLENDER_USER_RESOURCES", resources).current_dir(resources);
    Ok(command)
}

pub(super) fn log_tail(log: &Path) -> Vec<String> {
    let text = String::from_utf8_lossy(&std::fs::read(log).unwrap_or_default()).into_owned();
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(4)..].iter().map(|line| format!("Blender said: {line}")).collect()
}

/// Ends the Blender that the engine started for a kind. Says whether there was one.
pub fn dismiss(project: &Project, kind: BlenderKind) -> Result<bool> {
    let address = super::address(project, kind)?;
    let Some(client) = Client::connect(&address) else { return Ok(false) };
    _ = client.tell(&Request::Stop);
    let start = Instant::now();
    while address.claim().at(&project.root)?.is_none() && start.elapsed() < STOP_PATIENCE * 2 {
        if start.elapsed() > STOP_PATIENCE || client.greeting.busy.is_some() {
            kill_group(client.greeting.pid, true);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(true)
}

pub(super) fn launch(
    call: &Call,
    project: &Project,
    kind: BlenderKind,
    address: &Address,
    install: &Install,
) -> Result<Client> {
    call.report("start", 0, 1, format!("starting Blender {}", install.series));
    let job =
        serde_json::json!({"project": project.root, "file": project.file, "kind": kind, "program": install.program});
    let home = address.own_folder().map_or_else(|| address.file("user"), |own| own.join("home"));
    // Whatever an earlier worker's code left there is gone with its variables.
    _ = std::fs::remove_dir_all(&home);
    let (mut command, log_path, start) =
        (command(install, "host.background", job, &home)?, address.file("log"), Instant::now());
    let (worker, access) = (kind == BlenderKind::Background).then(|| Worker::plan(project, address, install)).unzip();
    if let Some(access) = access.flatten() {
        command = sandbox::wrap(&command, Some(access), &home)?;
        detach(&mut command);
    }
    let failed = |cause: &str| {
        Refusal::new(Code::NoBlender, format!("Blender {cause}"), advice![step("doctor"), " names what is missing"])
            .notes(log_tail(&log_path))
    };
    let log = File::create(&log_path).at(&log_path)?;
    command.stdout(log.try_clone().at(&log_path)?).stderr(log);
    // Rebuilding the depsgraph after an edit chases pointers all over the heap, which large pages make quicker. They
    // slow the start, so a reader goes without.
    if kind == BlenderKind::Background && std::env::var_os(TUNABLES).is_none() {
        command.env(TUNABLES, "glibc.malloc.hugetlb=1");
    }
    let mut child = command.spawn().at(&install.program)?;
    loop {
        if let Some(client) = Client::connect(address) {
            // A Blender that was starting for a killed caller may have got there first, under other rules.
            worker
                .filter(|_| client.greeting.pid == child.id())
                .into_iter()
                .for_each(|worker| worker.started(address, child.id()));
            std::thread::spawn(move || child.wait());
            return Ok(client);
        }
        let outcome = match child.try_wait().at(&install.program)? {
            // It found the kind still held by one that was on its way out.
            Some(status) if status.success() && start.elapsed() < STOP_PATIENCE * 3 => {
                command.spawn().map(|again| child = again).at(&install.program)
            }
            Some(_) => Err(failed("ended as it started")),
            None if start.elapsed() > START_PATIENCE => Err(failed("did not start in three minutes")),
            None => call.proceed(),
        };
        if let Err(refusal) = outcome {
            _ = child.kill().and_then(|()| child.wait());
            return Err(refusal);
        }
        std::thread::sleep(Duration::from_millis(4));
    }
}
