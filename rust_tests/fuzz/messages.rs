//! What either end of the socket may be sent, as it comes and with a true length before it; and a batch's payload.

#![no_main]

use link::{Greeting, Request, frame, message::Answer};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = frame::read::<Request>(bytes);
    let framed = [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    _ = (frame::read::<Greeting>(&framed[..]), frame::read::<Answer>(&framed[..]));
    if let Ok(request) = frame::read::<Request>(&framed[..]) {
        frame::write(Vec::new(), &request).unwrap();
    }
    if let Ok(batch) = model::input::json(bytes, "it").and_then(|json| model::Batch::read(json, model::Series(4, 5))) {
        _ = (batch.hash(), batch.scope(), batch.outcome());
    }
});
