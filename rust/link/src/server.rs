//! Blender's end of the socket. Threads greet and read; only Blender's main thread takes up the work.

use std::{
    fs::File,
    io,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    thread::JoinHandle,
    time::Duration,
};

use crossbeam_channel::{Receiver, Sender};
use interprocess::local_socket::{Listener, ListenerOptions, Stream, prelude::*};
use parking_lot::Mutex;

use crate::{Address, Greeting, Request, frame, message::Answer};

pub struct Server {
    address: Address,
    shared: Arc<Shared>,
    waiting: Receiver<Conversation>,
    acceptor: Option<JoinHandle<()>>,
    _claim: File,
}

struct Shared {
    greeting: Mutex<Greeting>,
    closing: AtomicBool,
}

/// The requests of one caller. No other caller is heard until it ends.
pub struct Conversation {
    stream: Arc<Stream>,
    requests: Receiver<Request>,
    gone: Arc<AtomicBool>,
}

/// Ends a connection although another thread is still reading from it.
pub(crate) fn hang_up(stream: &Stream) {
    #[cfg(unix)]
    {
        let Stream::UdSocket(socket) = stream;
        _ = socket.inner().shutdown(std::net::Shutdown::Both);
    }
    #[cfg(windows)]
    #[expect(unsafe_code, reason = "neither the standard library nor interprocess can interrupt a named pipe")]
    {
        use std::os::windows::io::{AsHandle, AsRawHandle};
        let Stream::NamedPipe(pipe) = stream;
        // SAFETY: the handle is open while `stream` is borrowed. Its reader closes it, once that read has failed.
        unsafe { windows_sys::Win32::System::IO::CancelIoEx(pipe.as_handle().as_raw_handle(), std::ptr::null()) };
    }
}

impl Server {
    /// None if another Blender has this address.
    pub fn start(address: Address, greeting: Greeting) -> io::Result<Option<Self>> {
        let Some(claim) = address.claim()? else { return Ok(None) };
        let listener = ListenerOptions::new().name(address.socket()?).try_overwrite(true).create_sync()?;
        let greeting = Greeting { build: crate::BUILD.into(), pid: std::process::id(), ..greeting };
        let shared = Arc::new(Shared { greeting: Mutex::new(greeting), closing: AtomicBool::new(false) });
        let (sender, waiting) = crossbeam_channel::unbounded();
        let acceptor = std::thread::Builder::new().name("blendgate".into()).spawn({
            let shared = shared.clone();
            move || accept(&listener, &shared, &sender)
        })?;
        Ok(Some(Self { address, shared, waiting, acceptor: Some(acceptor), _claim: claim }))
    }

    /// The next caller that is still there.
    pub fn next(&self, patience: Duration) -> Option<Conversation> {
        std::iter::from_fn(|| self.waiting.recv_timeout(patience).ok())
            .find(|conversation| !conversation.gone.load(Ordering::Relaxed))
    }

    pub fn announce(&self, change: impl FnOnce(&mut Greeting)) {
        change(&mut self.shared.greeting.lock());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.closing.store(true, Ordering::Relaxed);
        // A connection of our own wakes the acceptor. If the socket's file is gone, nothing can, and it is left be.
        if let (Ok(_), Some(acceptor)) = (self.address.socket().and_then(Stream::connect), self.acceptor.take()) {
            _ = acceptor.join();
        }
    }
}

fn accept(listener: &Listener, shared: &Arc<Shared>, waiting: &Sender<Conversation>) {
    let mut readers = Vec::<(Weak<Stream>, JoinHandle<()>)>::new();
    for stream in listener.incoming().take_while(|_| !shared.closing.load(Ordering::Relaxed)) {
        let Ok(stream) = stream.map(Arc::new) else {
            std::thread::sleep(Duration::from_millis(50));
            continue;
        };
        readers.retain(|(_, reader)| !reader.is_finished());
        let (handle, greeting, waiting) = (Arc::downgrade(&stream), shared.greeting.lock().clone(), waiting.clone());
        readers.extend(
            std::thread::Builder::new().spawn(move || read(stream, &greeting, &waiting)).map(|reader| (handle, reader)),
        );
    }
    for (stream, reader) in readers.into_iter().filter(|_| cfg!(unix)) {
        stream.upgrade().inspect(|stream| hang_up(stream));
        _ = reader.join();
    }
}

fn read(stream: Arc<Stream>, greeting: &Greeting, waiting: &Sender<Conversation>) {
    let (sender, requests) = crossbeam_channel::unbounded();
    let gone = Arc::new(AtomicBool::new(frame::write(&*stream, greeting).is_err()));
    let mut conversation = Some(Conversation { stream: stream.clone(), requests, gone: gone.clone() });
    while let Ok(request) = frame::read(&*stream) {
        _ = sender.send(request);
        if let Some(conversation) = conversation.take() {
            _ = waiting.send(conversation);
        }
    }
    gone.store(true, Ordering::Relaxed);
}

impl Conversation {
    /// None once the caller has left, or has been silent for too long.
    pub fn next(&self, patience: Duration) -> Option<Request> {
        self.requests.recv_timeout(patience).ok()
    }

    pub fn is_abandoned(&self) -> bool {
        self.gone.load(Ordering::Relaxed)
    }

    /// A caller that has left needs no answer.
    pub fn answer(&self, answer: &Answer) {
        if let Some(refusal) = frame::write(&*self.stream, answer).err().as_ref().and_then(frame::refusal_of) {
            _ = frame::write(&*self.stream, &Answer::Failed(refusal));
        }
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        hang_up(&self.stream);
    }
}
