//! The .blend reader, and the diff of what it reads against the file before.

#![no_main]

use std::sync::Mutex;

use blend::Content;

static BEFORE: Mutex<Option<Content>> = Mutex::new(None);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = (blend::series_of(bytes), blend::block_boundaries(bytes).count());
    let Ok(content) = Content::read(bytes.to_vec()) else { return };
    _ = (content.fingerprint(), content.referenced_files(), content.packed_files(), content.scenes_with_a_picture());
    _ = content.current_scene();
    let mut before = BEFORE.lock().unwrap();
    if let Some(before) = before.as_ref() {
        let changes = blend::diff(before, &content);
        _ = model::gate::check(&model::Scope::default(), &changes, before, &content, true);
    }
    *before = Some(content);
});
