//! The person at the terminal: a progress bar, questions, and Ctrl+C.

use std::{
    io::{BufRead, IsTerminal, Write},
    sync::{
        Arc, Once,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use link::{Progress, Record, progress::Files};
use parking_lot::Mutex;

/// Quick work shows no progress, and a log gets a line now and then.
const QUIET: Duration = Duration::from_millis(700);
const BETWEEN_LINES: Duration = Duration::from_secs(2);

pub struct Terminal {
    files: Files,
    interrupted: Arc<AtomicBool>,
    /// While a question waits, Ctrl+C ends the command at once.
    waiting: Arc<AtomicBool>,
    catching: Once,
    shown: Mutex<(Instant, Option<ProgressBar>)>,
}

impl Terminal {
    pub fn new() -> Self {
        let (interrupted, waiting) = Default::default();
        Self {
            files: Files::from_environment(),
            interrupted,
            waiting,
            catching: Once::new(),
            shown: Mutex::new((Instant::now() + QUIET, None)),
        }
    }

    /// The first signal cancels the work, which ends what it started. A second one ends the command.
    pub fn catch_interrupts(&self) {
        self.catching.call_once(|| {
            let signals = [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM].into_iter();
            // Under `nohup`, which must go on ignoring this one, there is no terminal to write to.
            #[cfg(unix)]
            let signals = signals.chain(std::io::stderr().is_terminal().then_some(signal_hook::consts::SIGHUP));
            for signal in signals {
                _ = [&self.interrupted, &self.waiting]
                    .map(|flag| signal_hook::flag::register_conditional_shutdown(signal, 130, flag.clone()).ok());
                _ = signal_hook::flag::register(signal, self.interrupted.clone());
            }
        });
    }

    pub fn is_attended(&self) -> bool {
        std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    pub fn answer(&self, question: &str) -> String {
        let mut line = String::new();
        self.waiting.store(true, Ordering::Relaxed);
        _ = write!(std::io::stderr(), "{} ", engine::text::harmless(question))
            .and_then(|()| std::io::stdin().lock().read_line(&mut line));
        self.waiting.store(false, Ordering::Relaxed);
        line.trim().into()
    }

    pub fn confirm(&self, question: &str) -> bool {
        matches!(self.answer(&format!("{question}\n[y/N]")).to_lowercase().as_str(), "y" | "yes")
    }

    pub fn clear(&self) {
        self.shown.lock().1.take().inspect(|bar| bar.finish_and_clear());
    }
}

pub fn progress_line(record: &Record) -> String {
    let count = if record.total > 1 { format!(" {}/{}", record.done, record.total) } else { String::new() };
    let left = record.seconds_left.map(|seconds| {
        format!(", {} left", indicatif::HumanDuration(Duration::from_secs_f64(seconds.clamp(0.0, 1e9))))
    });
    model::wording::one_line(&format!("{}{count}: {}{}", record.phase, record.message, left.unwrap_or_default()))
}

impl Progress for Terminal {
    fn report(&self, record: &Record) {
        self.files.report(record);
        let (due, bar) = &mut *self.shown.lock();
        if std::io::stderr().is_terminal() {
            let bar = bar.get_or_insert_with(|| {
                let style = ProgressStyle::with_template("{spinner} {bar:24} {wide_msg}")
                    .unwrap_or_else(|_| ProgressStyle::default_bar());
                let bar = ProgressBar::new(1).with_style(style);
                bar.enable_steady_tick(Duration::from_millis(120));
                bar
            });
            bar.set_length(record.total.max(1));
            bar.set_position(record.done);
            bar.set_message(progress_line(record));
        } else if Instant::now() >= *due {
            *due = Instant::now() + BETWEEN_LINES;
            _ = writeln!(std::io::stderr(), "{}", progress_line(record));
        }
    }

    fn is_cancelled(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}
