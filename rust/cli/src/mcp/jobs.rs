//! Each call runs as a job on a thread of its own, so that it can be watched, polled and cancelled.

use std::{
    collections::VecDeque,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use engine::{Call, resend::Unanswered};
use link::{Progress, Record, progress::Files};
use model::{Refusal, Result, role::Consent};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{actions::Action, answer::Answer};

/// Finished jobs whose answers can still be fetched.
const KEPT: usize = 64;

pub struct Job {
    pub number: u64,
    cancelled: AtomicBool,
    /// The client has gone.
    abandoned: Arc<AtomicBool>,
    latest: Mutex<Option<Record>>,
    answer: watch::Sender<Option<Answer>>,
    unanswered: OnceLock<Unanswered>,
    files: Files,
}

#[derive(Default)]
pub struct Jobs {
    started: AtomicU64,
    abandoned: Arc<AtomicBool>,
    kept: Mutex<VecDeque<Arc<Job>>>,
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

    pub async fn finished(&self) -> Answer {
        let answer = self.answer.subscribe().wait_for(Option::is_some).await.ok().and_then(|answer| answer.clone());
        answer.unwrap_or_else(|| Answer::refusal(&Refusal::cancelled()))
    }

    pub fn running(&self) -> Answer {
        let doing =
            self.latest().map(|record| crate::terminal::progress_line(&record)).unwrap_or_else(|| "at work".into());
        let next = format!("job {} waits for its answer; add \"cancel\": true to stop it", json!({"job": self.number}));
        Answer::data(
            json!({"job": self.number, "running": true, "progress": self.latest()}),
            format!("still running; {doing}"),
            &next,
        )
    }

    /// One page of an answer that is on its way to the client.
    pub fn delivered(&self, answer: Answer, page: Option<usize>) -> Answer {
        if self.answer.borrow().is_some() && !self.abandoned.load(Ordering::Relaxed) {
            self.unanswered.get().inspect(|unanswered| unanswered.answered());
        }
        answer.page(self.number, page)
    }

    fn run(&self, call: &mut Call, action: &Action, mut arguments: Value) -> Result<Answer> {
        if action.takes_key && arguments["key"].is_null() {
            let unanswered = Unanswered::of(call, &arguments)?;
            arguments["key"] = unanswered.map(|new| self.unanswered.get_or_init(|| new).key.clone()).into();
        }
        (action.run)(call, arguments)
    }
}

impl Jobs {
    pub fn start(
        &self,
        shared: Arc<Mutex<Call>>,
        action: &'static Action,
        arguments: Value,
        agreed: Vec<String>,
    ) -> Arc<Job> {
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
        let running = job.clone();
        tokio::task::spawn_blocking(move || {
            let mut call = Call { consent: Consent::To(agreed), progress: running.clone(), ..shared.lock().clone() };
            let folder = call.folder.clone();
            let answer = crate::console::guarded(|| running.run(&mut call, action, arguments));
            if call.folder != folder {
                shared.lock().folder = call.folder;
            }
            running.answer.send_replace(Some(answer.unwrap_or_else(|refusal| Answer::refusal(&refusal))));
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
