//! The engine's end of the socket.

use std::{io, sync::Arc, time::Duration};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use interprocess::local_socket::{Stream, prelude::*};
use model::{Code, Refusal, Result};
use serde::de::DeserializeOwned;

use crate::{Address, Greeting, Progress, Request, frame, message::Answer};

const CANCEL_POLL: Duration = Duration::from_millis(40);
/// Blender stops code at its limit itself, and keeps its variables, unless the code is stuck outside Python.
const LIMIT_GRACE: Duration = Duration::from_secs(2);
const GREETING_PATIENCE: Duration = Duration::from_secs(5);

pub struct Client {
    pub greeting: Greeting,
    stream: Arc<Stream>,
}

impl Client {
    /// None if nobody listens there.
    pub fn connect(address: &Address) -> Option<Self> {
        let stream = Stream::connect(address.socket().ok()?).ok()?;
        // Named pipes have no timeouts; there a stopped process can hold the caller up.
        _ = stream.set_recv_timeout(Some(GREETING_PATIENCE));
        let greeting = frame::read(&stream).ok()?;
        _ = stream.set_recv_timeout(None);
        Some(Self { greeting, stream: Arc::new(stream) })
    }

    /// Sends a request that has no answer worth waiting for.
    pub fn tell(&self, request: &Request) -> io::Result<()> {
        frame::write(&*self.stream, request)
    }

    /// Tells Blender that nobody waits any more.
    pub fn hang_up(&self) {
        crate::server::hang_up(&self.stream);
    }

    /// After a cancellation or a timeout the request may still be running, and the client is of no more use.
    pub fn ask<T: DeserializeOwned>(&self, request: &Request, progress: &dyn Progress) -> Result<T> {
        self.ask_within(request, progress, None)
    }

    /// Gives up unless Blender takes the request up within this time, which it shows by a first record of progress.
    pub fn ask_within<T: DeserializeOwned>(
        &self,
        request: &Request,
        progress: &dyn Progress,
        mut patience: Option<Duration>,
    ) -> Result<T> {
        let start = std::time::Instant::now();
        let lost = || {
            Refusal::new(
                Code::BlenderCrashed,
                "Blender ended in the middle of its work",
                "run it again: Blender restarts by itself",
            )
        };
        self.tell(request).map_err(|error| frame::refusal_of(&error).unwrap_or_else(lost))?;
        let answers = self.listen();
        loop {
            match answers.recv_timeout(CANCEL_POLL) {
                Ok(Answer::Progress(_)) if patience.take().is_some() => {}
                Ok(Answer::Progress(record)) => progress.report(&record),
                Ok(Answer::Done(value)) => return serde_json::from_str(value.get()).map_err(Refusal::internal),
                Ok(Answer::Failed(refusal)) => return Err(refusal),
                Err(RecvTimeoutError::Disconnected) => return Err(lost()),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if progress.is_cancelled() {
                return Err(Refusal::cancelled());
            }
            if patience.is_some_and(|patience| start.elapsed() > patience) {
                return Err(Refusal::new(
                    Code::Busy,
                    "the artist's Blender is busy",
                    "wait a little, then send it again",
                ));
            }
            if let Some(limit) = request.limit().filter(|limit| start.elapsed() > *limit + LIMIT_GRACE) {
                return Err(Refusal::timeout(limit));
            }
        }
    }

    /// Reads up to the final answer on a thread of its own, so that the caller can give up at any time.
    fn listen(&self) -> Receiver<Answer> {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let stream = self.stream.clone();
        std::thread::spawn(move || {
            while let Ok(answer) = frame::read::<Answer>(&*stream) {
                let last = !matches!(answer, Answer::Progress(_));
                if sender.send(answer).is_err() || last {
                    break;
                }
            }
        });
        receiver
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.hang_up();
    }
}
