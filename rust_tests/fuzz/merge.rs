//! A file merged with two damaged copies of itself. The input is the file, after eight bytes that say where to damage it.

#![no_main]

use blend::Content;
use model::merge::{Choices, Side};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((damage, file)) = bytes.split_first_chunk::<8>().filter(|(_, file)| !file.is_empty()) else { return };
    let damaged = |damage: &[u8]| {
        let mut copy = file.to_vec();
        copy[usize::from(u16::from_le_bytes([damage[0], damage[1]])) % file.len()] ^= damage[2];
        Content::read(copy)
    };
    if let (Ok(base), Ok(ours), Ok(theirs)) =
        (Content::read(file.to_vec()), damaged(&damage[..4]), damaged(&damage[4..]))
    {
        let otherwise = [None, Some(Side::Ours), Some(Side::Theirs)][usize::from(damage[3]) % 3];
        _ = blend::merge([&base, &ours, &theirs], &Choices { named: Vec::new(), otherwise });
    }
});
