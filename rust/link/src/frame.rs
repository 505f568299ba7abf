//! A message on the wire: its length in four bytes, then JSON.

use std::io::{self, Read, Write};

use serde::{Serialize, de::DeserializeOwned};

const MAX_BYTES: u64 = 1 << 30;

/// The refusal for a message that `write` would not send.
pub fn refusal_of(error: &io::Error) -> Option<model::Refusal> {
    (error.kind() == io::ErrorKind::InvalidData)
        .then(|| model::Refusal::invalid(error.to_string(), "ask for less at once"))
}

fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("a message is over the limit of {} GiB", MAX_BYTES >> 30))
}

pub fn write(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = vec![0; 4];
    serde_json::to_writer(&mut bytes, message)?;
    let length = Some(bytes.len() as u64 - 4).filter(|length| *length <= MAX_BYTES).ok_or_else(too_large)?;
    bytes[..4].copy_from_slice(&(length as u32).to_le_bytes());
    stream.write_all(&bytes)
}

/// Memory grows with what arrives, not with what is announced.
pub fn read<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length =
        Some(u64::from(u32::from_le_bytes(length))).filter(|length| *length <= MAX_BYTES).ok_or_else(too_large)?;
    let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
    if (stream.take(length).read_to_end(&mut bytes)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(serde_json::from_slice(&bytes)?)
}
