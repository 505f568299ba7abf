//! JSON-RPC, a line at a time. A line that is too long or is not JSON gets an error, and the next is read.

use std::{
    io::{
        BufRead, Read, Write, {self},
    },
    sync::Arc,
};

use rmcp::{
    RoleServer,
    service::{RxJsonRpcMessage, TxJsonRpcMessage},
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};

type Incoming = RxJsonRpcMessage<RoleServer>;

#[derive(Clone)]
pub struct Lines(Arc<Mutex<mpsc::Receiver<Incoming>>>);

fn send(message: &impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    io::stdout().lock().write_all(&line)
}

fn parse(line: &[u8]) -> Result<Incoming, Value> {
    let error = |id: Option<&Value>, code: i32, message: String| json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}});
    if line.len() > model::input::MAX_BYTES {
        return Err(error(
            None,
            -32600,
            format!("the message is over the limit of {} MiB", model::input::MAX_BYTES >> 20),
        ));
    }
    let line = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line);
    let value: Value =
        serde_json::from_slice(line).map_err(|cause| error(None, -32700, format!("not valid JSON: {cause}")))?;
    let id = value.get("id").filter(|id| id.is_string() || id.is_number()).cloned();
    serde_json::from_value(value).map_err(|_| error(id.as_ref(), -32600, "not a JSON-RPC 2.0 message".into()))
}

impl Lines {
    /// `on_end` is called as soon as the client has gone.
    pub fn start(on_end: impl FnOnce() + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel(64);
        std::thread::spawn(move || {
            let (mut input, mut line) = (io::stdin().lock(), Vec::new());
            while input
                .by_ref()
                .take(model::input::MAX_BYTES as u64 + 1)
                .read_until(b'\n', &mut line)
                .is_ok_and(|length| length > 0)
            {
                if !line.ends_with(b"\n") {
                    _ = input.skip_until(b'\n');
                }
                match std::mem::take(&mut line) {
                    blank if blank.trim_ascii().is_empty() => {}
                    line => match parse(&line) {
                        Ok(message) => _ = sender.blocking_send(message),
                        Err(error) => _ = send(&error),
                    },
                }
            }
            on_end();
        });
        Self(Arc::new(Mutex::new(receiver)))
    }

    pub fn is_closed(&self) -> bool {
        self.0.try_lock().is_ok_and(|receiver| receiver.is_closed() && receiver.is_empty())
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleServer>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(send(&message))
    }

    async fn receive(&mut self) -> Option<Incoming> {
        self.0.lock().await.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
