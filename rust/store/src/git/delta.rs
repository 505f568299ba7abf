//! One saved scene as copies out of another, in git's delta encoding.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Large blocks are cut into pieces, so that moving one vertex does not store the whole mesh again.
const PIECE: usize = 8 << 10;
/// A copy instruction takes up to eight bytes.
const SHORTEST_COPY: usize = 24;
const LONGEST_COPY: usize = 0xff_ffff;
const LONGEST_INSERT: usize = 0x7f;

/// Bytes at `at` in the new file that are at `from` in the old one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    at: usize,
    from: usize,
    length: usize,
}

fn pieces(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    blend::piece_boundaries(bytes).chain([bytes.len()]).flat_map(move |end| {
        let block = std::mem::replace(&mut start, end)..end;
        block.step_by(PIECE).map(move |start| start..end.min(start + PIECE))
    })
}

fn push(runs: &mut Vec<Span>, run: Span) {
    match runs.last_mut() {
        Some(last) if last.at + last.length == run.at && last.from + last.length == run.from => {
            last.length += run.length
        }
        _ => runs.push(run),
    }
}

/// Every run is compared byte for byte, so the result is right whatever the files hold.
pub fn runs(old: &[u8], new: &[u8]) -> Vec<Span> {
    let sample = |piece: &[u8]| xxh3_64(&piece[..piece.len().min(512)]) ^ piece.len() as u64;
    let mut known = FxHashMap::default();
    pieces(old).for_each(|piece| _ = known.entry(sample(&old[piece.clone()])).or_insert(piece.start));
    let (mut runs, mut shift) = (Vec::new(), 0isize);
    for piece in pieces(new) {
        let (at, bytes) = (piece.start, &new[piece]);
        let holds = |from: &usize| old.get(*from..*from + bytes.len()) == Some(bytes);
        let in_step = at.checked_add_signed(shift).filter(holds);
        if let Some(from) = in_step.or_else(|| known.get(&sample(bytes)).copied().filter(holds)) {
            shift = from as isize - at as isize;
            push(&mut runs, Span { at, from, length: bytes.len() });
        }
    }
    runs.retain(|run| run.length >= SHORTEST_COPY);
    runs
}

/// From the runs of C in B, and of B in A, those of C in A.
pub fn compose(later: &[Span], earlier: &[Span]) -> Vec<Span> {
    let mut runs = Vec::new();
    for run in later {
        let first = earlier.partition_point(|old| old.at + old.length <= run.from);
        for old in earlier[first..].iter().take_while(|old| old.at < run.from + run.length) {
            let (start, end) = (old.at.max(run.from), (old.at + old.length).min(run.from + run.length));
            push(
                &mut runs,
                Span { at: run.at + start - run.from, from: old.from + start - old.at, length: end - start },
            );
        }
    }
    runs
}

/// About the size of the encoded delta.
pub fn cost(runs: &[Span], new_length: usize) -> usize {
    new_length - runs.iter().map(|run| run.length).sum::<usize>() + runs.len() * 8
}

pub fn encode(runs: &[Span], old_length: usize, new: &[u8]) -> Vec<u8> {
    let mut delta = Vec::with_capacity(cost(runs, new.len()) + 64);
    for mut size in [old_length, new.len()] {
        while size >= 0x80 {
            delta.push(size as u8 | 0x80);
            size >>= 7;
        }
        delta.push(size as u8);
    }
    let mut done = 0;
    for run in runs.iter().chain([&Span { at: new.len(), from: 0, length: 0 }]) {
        for literal in new[done..run.at].chunks(LONGEST_INSERT) {
            delta.push(literal.len() as u8);
            delta.extend(literal);
        }
        for start in (0..run.length).step_by(LONGEST_COPY) {
            delta.push(0xff);
            delta.extend(((run.from + start) as u32).to_le_bytes());
            delta.extend(&((run.length - start).min(LONGEST_COPY) as u32).to_le_bytes()[..3]);
        }
        done = run.at + run.length;
    }
    delta
}

/// One step of an encoded delta.
enum Instruction<'a> {
    Copy(Range<usize>),
    Insert(&'a [u8]),
}

/// The lengths of the base and of the result, and the steps. None if the delta is malformed.
fn decode(mut delta: &[u8]) -> Option<([usize; 2], Vec<Instruction<'_>>)> {
    let mut lengths = [0usize; 2];
    for length in &mut lengths {
        let end = delta.iter().position(|byte| byte & 0x80 == 0).filter(|end| *end < 9)?;
        *length = delta.split_off(..=end)?.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f));
    }
    let mut steps = Vec::new();
    while let Some(&code) = delta.split_off_first() {
        if code & 0x80 == 0 {
            steps.push(Instruction::Insert(delta.split_off(..usize::from(code)).filter(|_| code != 0)?));
            continue;
        }
        // Each of the low seven bits says whether one byte of the offset or the length follows.
        let mut fields = [0u8; 8];
        for bit in (0..7).filter(|bit| code >> bit & 1 != 0) {
            fields[bit] = *delta.split_off_first()?;
        }
        let fields = u64::from_le_bytes(fields);
        let (from, length) = (fields as u32 as usize, (fields >> 32) as usize);
        steps.push(Instruction::Copy(from..from + if length == 0 { 0x10000 } else { length }));
    }
    Some((lengths, steps))
}

/// What git makes of a delta on this base.
pub fn apply(base: &[u8], delta: &[u8]) -> Option<Vec<u8>> {
    let ([base_length, length], steps) = decode(delta)?;
    let parts = steps.into_iter().map(|step| match step {
        Instruction::Copy(range) => base.get(range),
        Instruction::Insert(bytes) => Some(bytes),
    });
    let parts = parts.collect::<Option<Vec<_>>>()?;
    (base_length == base.len() && parts.iter().map(|part| part.len()).sum::<usize>() == length).then(|| parts.concat())
}

/// Whether a delta gives `new` back, though its base is not at hand: `known` are the runs of `old` in that base.
pub fn gives_back(delta: &[u8], base_length: usize, known: &[Span], old: &[u8], new: &[u8]) -> bool {
    let Some((lengths, steps)) = decode(delta) else { return false };
    let mut by_place = known.to_vec();
    by_place.sort_unstable_by_key(|run| run.from);
    // Runs may overlap in the base. Of those that have begun at any place, this is the one that reaches furthest.
    let reach = |run: &Span| run.from + run.length;
    let furthest: Vec<_> = (by_place.iter())
        .scan(None::<Span>, |best, run| {
            Some(*best.insert(best.filter(|best| reach(best) >= reach(run)).unwrap_or(*run)))
        })
        .collect();
    let base_from = |place: usize| {
        let run =
            furthest[..by_place.partition_point(|run| run.from <= place)].last().filter(|run| reach(run) > place)?;
        old.get(run.at + place - run.from..run.at + run.length)
    };
    let mut rest = new;
    let mut follows = |bytes: &[u8]| rest.split_off(..bytes.len()) == Some(bytes);
    let all_follow = steps.into_iter().all(|step| match step {
        Instruction::Insert(bytes) => follows(bytes),
        Instruction::Copy(mut range) => {
            while let Some(bytes) = base_from(range.start).filter(|_| !range.is_empty()) {
                let bytes = &bytes[..bytes.len().min(range.len())];
                if !follows(bytes) {
                    return false;
                }
                range.start += bytes.len();
            }
            range.is_empty()
        }
    });
    all_follow && rest.is_empty() && lengths == [base_length, new.len()]
}

/// The runs of a file in itself.
pub fn whole(length: usize) -> Vec<Span> {
    vec![Span { at: 0, from: 0, length }]
}
