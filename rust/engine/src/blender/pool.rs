//! Keeps the Blenders that wait for a project's scene files within a share of the machine's memory.

use std::path::PathBuf;

use link::BlenderKind;
use model::{ProjectPath, Result, wording};
use store::{Project, disk};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// In megabytes. By default half of the machine's memory.
const BUDGET: &str = "BLENDGATE_WORKERS_MB";

fn folder(project: &Project) -> PathBuf {
    project.local("blenders")
}

/// The time of its note is that of its last use.
pub(super) fn note_use(project: &Project, kind: BlenderKind) {
    if project.local("").is_dir() && disk::make_folder(&folder(project)).is_ok() {
        disk::write_cache(&folder(project).join(wording::tag(&kind) + &project.file_key()), &(&project.file, kind));
    }
}

/// Each Blender that may still be there, the one that was used longest ago first.
fn noted(project: &Project) -> Vec<(Project, BlenderKind)> {
    let notes = folder(project).read_dir().into_iter().flatten().flatten();
    let mut notes: Vec<_> =
        notes.filter_map(|note| Some((note.metadata().ok()?.modified().ok()?, note.path()))).collect();
    notes.sort();
    let read = notes.iter().filter_map(|(_, note)| disk::read_cache::<(Option<ProjectPath>, BlenderKind)>(note));
    read.map(|(file, kind)| (Project { file, ..project.clone() }, kind)).collect()
}

/// Ends idle Blenders until one more, as large as the average, fits.
pub(super) fn make_room(project: &Project) {
    let running = |(project, kind)| Some((Pid::from_u32(super::greet(&project, kind)?.pid), project, kind));
    let running: Vec<_> = noted(project).into_iter().filter_map(running).collect();
    if running.is_empty() {
        return;
    }
    let (mut system, pids) = (System::new(), running.iter().map(|(pid, ..)| *pid).collect::<Vec<_>>());
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&pids),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    let machine = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    let budget = std::env::var(BUDGET)
        .ok()
        .and_then(|text| text.parse().ok())
        .map_or(machine / 2, |megabytes: u64| megabytes << 20);
    let size = |pid: &Pid| system.process(*pid).map_or(0, sysinfo::Process::memory);
    let used: u64 = pids.iter().map(size).sum();
    let mut wanted = used + used / pids.len() as u64;
    for (pid, project, kind) in running {
        let turn = super::address(&project, kind).and_then(|address| disk::try_lock(&address.file("turn")));
        if wanted > budget && matches!(turn, Ok(Some(_))) && super::dismiss(&project, kind).is_ok() {
            wanted -= size(&pid);
        }
    }
}

/// Ends the Blenders of all the project's files. Says whether there was one.
pub fn dismiss_all(project: &Project) -> Result<bool> {
    let own = [BlenderKind::Background, BlenderKind::Reader].map(|kind| (project.clone(), kind));
    let mut all = own.into_iter().chain(noted(project));
    all.try_fold(false, |any, (project, kind)| Ok(super::dismiss(&project, kind)? || any))
}
