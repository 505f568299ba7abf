//! How a scene lies on disk, apart from what it holds: compressed or not, and with its thumbnail.

use std::{ops::Range, sync::Arc};

use super::{
    container::{self, Error, Header},
    frames,
};

/// One file, as stored and as unpacked. The two are the same memory unless it is compressed.
#[derive(Clone)]
pub struct Storage {
    pub stored: Arc<Vec<u8>>,
    pub plain: Arc<Vec<u8>>,
}

/// The thumbnail's block with its header or, if there is none, the empty place where Blender looks for it.
fn thumbnail(plain: &[u8]) -> Result<Range<usize>, Error> {
    let header = Header::read(plain)?;
    let mut start = header.length;
    for block in header.blocks(plain) {
        match block? {
            block if &block.code == b"REND" => start = block.body.end,
            block if &block.code == b"TEST" => return Ok(start..block.body.end),
            _ => break,
        }
    }
    Ok(start..start)
}

impl Storage {
    pub fn read(stored: impl Into<Arc<Vec<u8>>>) -> Result<Self, Error> {
        let stored = stored.into();
        Ok(Self { plain: container::unpack(stored.clone())?, stored })
    }

    pub fn is_compressed(&self) -> bool {
        !Arc::ptr_eq(&self.stored, &self.plain)
    }

    /// This file in the place of `earlier`: with its thumbnail, and compressed if that was or if `compress` is set.
    pub fn replacing(&self, earlier: Option<&Self>, compress: bool) -> Result<Self, Error> {
        let place = thumbnail(&self.plain)?;
        let plain = match earlier.filter(|_| place.is_empty()).map(|old| self.thumbnail_from(old)).transpose()? {
            Some(block) if !block.is_empty() => {
                Arc::new([&self.plain[..place.start], &block, &self.plain[place.end..]].concat())
            }
            _ => self.plain.clone(),
        };
        if !compress && !earlier.is_some_and(Self::is_compressed) {
            return Ok(Self { stored: plain.clone(), plain });
        }
        let earlier = earlier.map(|old| (old.stored.as_slice(), old.plain.as_slice()));
        Ok(Self { stored: Arc::new(frames::pack(&plain, earlier)?), plain })
    }

    /// The other file's thumbnail, under a block header of this file's layout.
    fn thumbnail_from(&self, other: &Self) -> Result<Vec<u8>, Error> {
        let (own, theirs, place) = (Header::read(&self.plain)?, Header::read(&other.plain)?, thumbnail(&other.plain)?);
        let pixels = other.plain.get(place.start + theirs.block_header_size()..place.end);
        Ok(pixels.map_or_else(Vec::new, |pixels| [&own.block_header(b"TEST", 0, 1, 1, pixels.len()), pixels].concat()))
    }
}

/// Where the parts of a file begin that another version of it may share: its frames, or its blocks' headers and bodies.
pub fn piece_boundaries(stored: &[u8]) -> impl Iterator<Item = usize> {
    let frames = frames::table(stored).filter(|_| Header::read(stored).is_err()).into_iter().flatten();
    let blocks = Header::read(stored).into_iter().flat_map(|header| header.blocks(stored)).map_while(Result::ok);
    frames.map(|frame| frame.stored.end).chain(blocks.flat_map(|block| [block.body.start, block.body.end]))
}
