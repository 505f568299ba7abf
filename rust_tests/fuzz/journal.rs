//! A journal's lines, and the state and rules that they drive. Each line gets a true hash, to reach what is behind it.

#![no_main]

use model::{Entry, Hash, State};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = Entry::read(bytes);
    let mut state = State::default();
    for line in String::from_utf8_lossy(bytes).lines() {
        let body = line.rsplit_once(",\"hash\":").map_or(line, |(body, _)| body);
        if let Ok((entry, hash)) = Entry::read(format!("{body},\"hash\":\"{}\"}}", Hash::of(body)).as_bytes()) {
            _ = (state.admit(&entry), entry.event.summary(), entry.line());
            state.advance(&entry, hash);
            _ = state.next();
        }
    }
});
