//! Compressed files as Blender writes them: independent zstd frames, and a table of their sizes at the end.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::container::{Error, Header, little_endian};

/// The marks of zstd's seekable format.
const TABLE_START: u32 = 0x184D_2A5E;
const TABLE_END: u32 = 0x8F92_EAB1;
const TABLE_FOOTER: usize = 9;
/// Blender's own level.
const LEVEL: i32 = 3;
/// An edit costs the history one frame for each place that it touches, while larger frames compress better.
const USUAL_FRAME: usize = 256 << 10;
/// An array this long gets frames of its own. It holds no addresses, so those outlast a reload of the scene.
const LARGE_ARRAY: usize = 32 << 10;

/// Where one frame lies in the file, and what it unpacks to.
pub struct Frame {
    pub stored: Range<usize>,
    pub plain: Range<usize>,
}

/// None unless the file ends in a table that accounts for all of it.
pub fn table(stored: &[u8]) -> Option<Vec<Frame>> {
    let number = |at: usize| stored.get(at..at + 4).map(|bytes| little_endian(bytes) as usize);
    let footer = stored.len().checked_sub(TABLE_FOOTER)?;
    let rows = footer.checked_sub(number(footer)?.checked_mul(8)?)?;
    let start = rows.checked_sub(8)?;
    if (number(start)?, stored[footer + 4], number(footer + 5)?) != (TABLE_START as usize, 0, TABLE_END as usize) {
        return None;
    }
    let (mut stored_end, mut plain_end, mut frames) = (0usize, 0usize, Vec::new());
    for row in (rows..footer).step_by(8) {
        let ends = (stored_end.checked_add(number(row)?)?, plain_end.checked_add(number(row + 4)?)?);
        frames.push(Frame { stored: stored_end..ends.0, plain: plain_end..ends.1 });
        (stored_end, plain_end) = ends;
    }
    (stored_end == start).then_some(frames)
}

/// Unpacks on all cores. None if a frame is not what the table says.
pub fn unpack(stored: &[u8], frames: &[Frame]) -> Option<Vec<u8>> {
    let mut plain = vec![0; frames.last()?.plain.end];
    let mut rest = plain.as_mut_slice();
    let targets: Vec<_> = frames.iter().map_while(|frame| rest.split_off_mut(..frame.plain.len())).collect();
    let is_whole =
        targets.into_par_iter().zip(frames).map_init(zstd::bulk::Decompressor::new, |zstd, (target, frame)| {
            let written =
                zstd.as_mut().ok().map(|zstd| zstd.decompress_to_buffer(&stored[frame.stored.clone()], target));
            written.and_then(Result::ok) == Some(frame.plain.len())
        });
    is_whole.all(|is_whole| is_whole).then_some(plain)
}

/// Where frames are to end. Each cut follows from the data-block at that place, so an edit elsewhere does not move it.
fn cuts(plain: &[u8]) -> Result<Vec<usize>, Error> {
    let header = Header::read(plain)?;
    let (mut cuts, mut block_start, mut owner_start, mut owner_name) = (vec![0], header.length, 0, 0);
    for block in header.blocks(plain) {
        let block = block?;
        let since_cut = block_start - cuts[cuts.len() - 1];
        if &block.code != b"DATA" {
            // The chance of a cut behind a data-block is its share of a usual frame. Its name throws the dice.
            let is_chosen = (owner_name % USUAL_FRAME as u64) < (block_start - owner_start) as u64;
            cuts.extend((is_chosen || since_cut > 4 * USUAL_FRAME || &block.code == b"DNA1").then_some(block_start));
            (owner_start, owner_name) = (block_start, name_hash(&plain[block.body.clone()], header.pointer_size));
        } else if since_cut > 4 * USUAL_FRAME {
            cuts.push(block_start);
        }
        if block.body.len() >= LARGE_ARRAY {
            cuts.extend(block.body.clone().step_by(USUAL_FRAME).chain([block.body.end]));
        }
        block_start = block.body.end;
    }
    cuts.push(plain.len());
    cuts.dedup();
    Ok(cuts)
}

/// Every supported Blender keeps a data-block's name behind five pointers.
fn name_hash(body: &[u8], pointer_size: usize) -> u64 {
    xxh3_64(super::view::until_nul(body.get(5 * pointer_size..).unwrap_or_default()))
}

/// Compresses a file. Frames that `earlier`, given as stored and as plain, has already are taken over as they are.
pub fn pack(plain: &[u8], earlier: Option<(&[u8], &[u8])>) -> Result<Vec<u8>, Error> {
    let sample = |piece: &[u8]| {
        let ends = (&piece[..piece.len().min(256)], &piece[piece.len().saturating_sub(256)..]);
        (piece.len(), xxh3_64(ends.0), xxh3_64(ends.1))
    };
    let mut known = FxHashMap::<_, Vec<(&[u8], &[u8])>>::default();
    for (stored, old) in earlier.into_iter() {
        for frame in table(stored).unwrap_or_default() {
            let Some(piece) = old.get(frame.plain) else { break };
            // Pieces of one flat array may all look alike, and comparing with every one would cost their square.
            let alike = known.entry(sample(piece)).or_default();
            alike.extend((alike.len() < 4).then_some((piece, &stored[frame.stored])));
        }
    }
    let cuts = cuts(plain)?;
    let frames = cuts.par_windows(2).map(|cut| {
        let piece = &plain[cut[0]..cut[1]];
        match known.get(&sample(piece)).into_iter().flatten().find(|(old, _)| *old == piece) {
            Some((_, frame)) => Ok(std::borrow::Cow::Borrowed(*frame)),
            None => zstd::bulk::compress(piece, LEVEL)
                .ok()
                .filter(|frame| zstd::bulk::decompress(frame, piece.len()).is_ok_and(|back| back == piece))
                .map(Into::into)
                .ok_or(Error::Damaged("it did not come back from being compressed")),
        }
    });
    let frames: Vec<_> = frames.collect::<Result<_, _>>()?;
    let sizes = frames.iter().zip(cuts.windows(2)).flat_map(|(frame, cut)| [frame.len(), cut[1] - cut[0]]);
    let head = [TABLE_START as usize, frames.len() * 8 + TABLE_FOOTER];
    let mut stored = frames.concat();
    stored.extend(head.into_iter().chain(sizes).chain([frames.len()]).flat_map(|number| (number as u32).to_le_bytes()));
    stored.push(0);
    stored.extend(TABLE_END.to_le_bytes());
    Ok(stored)
}
