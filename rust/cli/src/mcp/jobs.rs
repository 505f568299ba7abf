//! Each call runs as a job on a thread of its own, so that it can be watched, polled and cancelled.

use std::{
    collections::VecDeque,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use engine::{Call, Unanswered, registry::Registered, text::Text};
use link::{Progress, Record, progress::Files};
use model::{Code, Refusal, Result, role::Consent};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{reply::ToolReply, tools};

/// Finished jobs whose answers can still be fetched.
const KEPT: usize = 64;
/// The verbs whose work must not be done twice when a call is sent again after a dropped connection.
const KEYED: [&str; 3] = ["apply", "python", "exec"];

pub struct Job {
    pub number: u64,
    cancelled: AtomicBool,
    /// The client has gone.
    abandoned: Arc<AtomicBool>,
    latest: Mutex<Option<Record>>,
    answer: watch::Sender<Option<ToolReply>>,
    unanswered: OnceLock<Unanswered>,
    files: Files,
}

#[derive(Default)]
pub struct Jobs {
    follows_window: bool,
    started: AtomicU64,
    abandoned: Arc<AtomicBool>,
    kept: Mutex<VecDeque<Arc<Job>>>,
    /// Shows the artist that an agent is connected.
    presence: Mutex<Option<(std::path::PathBuf, std::fs::File)>>,
}

impl Progress for Job {
    fn report(&self, record: &Record) {
        self.files.report(record);
        *self.latest.lock() = Some(record.clone());
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed) || self.abandoned.load(Ordering::Relaxed)
    }
}

impl Job {
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn latest(&self) -> Option<Record> {
        self.latest.lock().clone()
    }

    pub async fn finished(&self) -> ToolReply {
        let answer = self.answer.subscribe().wait_for(Option::is_some).await.ok().and_then(|answer| answer.clone());
        answer.unwrap_or_else(|| ToolReply::refusal(&Refusal::cancelled()))
    }

    pub fn running(&self) -> ToolReply {
        let doing =
            self.latest().map(|record| crate::terminal::progress_line(&record)).unwrap_or_else(|| "at work".into());
        let next = format!("job {} waits for its answer; add \"cancel\": true to stop it", json!({"job": self.number}));
        ToolReply::data(
            json!({"job": self.number, "running": true, "progress": self.latest()}),
            format!("still running; {doing}"),
            &next.into(),
        )
    }

    /// One page of an answer that is on its way to the client.
    pub fn delivered(&self, answer: ToolReply, page: Option<usize>) -> ToolReply {
        if self.answer.borrow().is_some() && !self.abandoned.load(Ordering::Relaxed) {
            self.unanswered.get().inspect(|unanswered| unanswered.answered());
        }
        answer.page(self.number, page)
    }

    fn run(&self, call: &mut Call, verb: &Registered, mut arguments: Value) -> Result<ToolReply> {
        call.file = tools::take_file(verb, &mut arguments)?.or(call.file.take());
        let mut request = if verb.is_open_to(call.role) { tools::request(verb, arguments)? } else { arguments };
        if KEYED.contains(&verb.name) && request["key"].is_null() {
            let unanswered = Unanswered::of(call, &request)?;
            request["key"] = unanswered.map(|new| self.unanswered.get_or_init(|| new).key.clone()).into();
        }
        let reply = match verb.call(call, request) {
            // An agent may well start here, so an empty folder is no fault of its own.
            Err(none) if none.code == Code::NoProject && verb.name == "status" => {
                return Ok(ToolReply::data(json!({"stage": "no-project"}), none.message, &none.instruction));
            }
            reply => reply?,
        };
        reply.data.new_project().into_iter().for_each(|root| call.folder = root.into());
        Ok(ToolReply::of(&reply))
    }
}

impl Jobs {
    pub fn new(follows_window: bool) -> Self {
        Self { follows_window, ..Self::default() }
    }

    pub fn attend(&self, call: &Call) {
        let mut presence = self.presence.lock();
        if presence.as_ref().is_none_or(|(folder, _)| *folder != call.folder) {
            *presence = engine::attend(call).map(|mark| (call.folder.clone(), mark));
        }
    }

    pub fn start(
        &self,
        shared: Arc<Mutex<Call>>,
        verb: &'static Registered,
        arguments: Value,
        agreed: Vec<String>,
    ) -> Arc<Job> {
        self.attend(&shared.lock());
        let (cancelled, latest, answer, unanswered) = Default::default();
        let number = self.started.fetch_add(1, Ordering::Relaxed) + 1;
        let job = Arc::new(Job {
            number,
            cancelled,
            abandoned: self.abandoned.clone(),
            latest,
            answer,
            unanswered,
            files: Files::from_environment(),
        });
        let mut kept = self.kept.lock();
        kept.push_back(job.clone());
        if let Some(oldest) = kept.iter().position(|job| job.answer.borrow().is_some()).filter(|_| kept.len() > KEPT) {
            kept.remove(oldest);
        }
        let (running, follows_window) = (job.clone(), self.follows_window);
        tokio::task::spawn_blocking(move || {
            let mut call = Call { consent: Consent::To(agreed), progress: running.clone(), ..shared.lock().clone() };
            call = if follows_window { call.following_window() } else { call };
            let folder = call.folder.clone();
            let answer = crate::console::guarded(|| running.run(&mut call, verb, arguments));
            if call.folder != folder {
                shared.lock().folder = call.folder;
            }
            running.answer.send_replace(Some(answer.unwrap_or_else(|refusal| ToolReply::refusal(&refusal))));
        });
        job
    }

    /// By default the newest that is still running.
    pub fn find(&self, number: Option<u64>) -> Result<Arc<Job>> {
        let kept = self.kept.lock();
        let found = kept
            .iter()
            .rfind(|job| number.map_or_else(|| job.answer.borrow().is_none(), |number| job.number == number));
        let next = "fetch an edit's outcome by its \"key\", or send the same call again: it will not be done twice";
        found.cloned().ok_or_else(|| Refusal::invalid("this server has no such job", next))
    }

    pub fn cancel_all(&self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }
}
