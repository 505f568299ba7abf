//! Runs another program to its end, within a time limit, and leaves none of its children behind.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    process::{Command, ExitStatus},
    time::{Duration, Instant},
};

use model::{Refusal, Result};
use store::{Project, disk::At, threads::detach};

use crate::Call;

/// Of each stream, the end is kept.
const KEPT_BYTES: u64 = 4 << 20;

pub struct Finished {
    pub status: ExitStatus,
    pub output: String,
    pub errors: String,
}

impl Finished {
    /// The last thing that it said.
    pub fn last_words(&self) -> String {
        let said = [&self.errors, &self.output].into_iter().find(|text| !text.trim().is_empty());
        let lines: Vec<_> = said.into_iter().flat_map(|text| text.trim().lines()).collect();
        lines[lines.len().saturating_sub(5)..]
            .iter()
            .map(|line| line.chars().take(400).collect::<String>())
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// A command from the project's configuration. No shell reads it; `values` fill its placeholders.
pub fn configured(project: &Project, words: &[String], values: &[(&str, &str)]) -> Command {
    let root = project.root.to_string_lossy();
    let fill = |word: &String| {
        values
            .iter()
            .chain([&("{project}", &*root)])
            .fold(word.clone(), |word, (name, value)| word.replace(name, value))
    };
    let mut words = words.iter().map(fill);
    let program = words.next().unwrap_or_default();
    let mut command = Command::new(if program.contains('/') { project.root.join(program) } else { program.into() });
    command.args(words).current_dir(&project.root).stdin(std::process::Stdio::null());
    command
}

fn end_of(mut file: File) -> String {
    let mut bytes = Vec::new();
    _ = file
        .metadata()
        .and_then(|found| file.seek(SeekFrom::Start(found.len().saturating_sub(KEPT_BYTES))))
        .and_then(|_| file.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// `watch` is called every few milliseconds while it runs.
pub fn run(call: &Call, mut command: Command, limit: Duration, mut watch: impl FnMut()) -> Result<Finished> {
    let (program, folder) = (std::path::PathBuf::from(command.get_program()), std::env::temp_dir());
    let [output, errors] = [tempfile::tempfile().at(&folder)?, tempfile::tempfile().at(&folder)?];
    detach(&mut command);
    let mut child =
        command.stdout(output.try_clone().at(&folder)?).stderr(errors.try_clone().at(&folder)?).spawn().at(&program)?;
    let start = Instant::now();
    let ended = loop {
        watch();
        match child.try_wait().at(&program).transpose() {
            Some(ended) => break ended,
            None if call.progress.is_cancelled() => break Err(Refusal::cancelled()),
            None if start.elapsed() > limit => break Err(Refusal::timeout(limit)),
            None => {
                std::thread::sleep((start.elapsed() / 100).clamp(Duration::from_micros(500), Duration::from_millis(20)))
            }
        }
    };
    kill_group(child.id(), ended.is_err());
    _ = child.wait();
    watch();
    Ok(Finished { status: ended?, output: end_of(output), errors: end_of(errors) })
}

/// Ends all that a process of ours started and, if it is still `alive`, the process itself.
pub fn kill_group(pid: u32, alive: bool) {
    #[cfg(unix)]
    if let Some(pid) = rustix::process::Pid::from_raw(pid as i32) {
        let signal = rustix::process::Signal::KILL;
        if rustix::process::kill_process_group(pid, signal).is_err() && alive {
            _ = rustix::process::kill_process(pid, signal);
        }
    }
    #[cfg(windows)]
    if alive {
        let mut taskkill = Command::new("taskkill");
        detach(&mut taskkill);
        _ = taskkill.args(["/F", "/T", "/PID", &pid.to_string()]).output();
    }
}
