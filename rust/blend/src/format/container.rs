//! The outer layers of a .blend: compression, the file header and the run of blocks.

use std::{io::Read, ops::Range, sync::Arc};

use model::{Code, Refusal, Series};

use super::frames;

/// Scenes stay far below this; a small file that unpacks past it is a trap.
const MAX_UNPACKED: u64 = 16 << 30;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("is empty")]
    Empty,
    #[error("is not a .blend file")]
    NotBlend,
    #[error("is a Git LFS pointer, not the .blend itself")]
    LfsPointer,
    #[error("is truncated: it ends before its last block")]
    Truncated,
    #[error("is damaged: {0}")]
    Damaged(&'static str),
    #[error("was written on a big-endian machine")]
    BigEndian,
    #[error("has a file layout newer than this Blendgate knows")]
    NewerLayout,
    #[error("unpacks to more than the limit of {} GiB", MAX_UNPACKED >> 30)]
    TooLarge,
}

impl Error {
    pub fn refusal(&self, file: impl std::fmt::Display) -> Refusal {
        let next = match self {
            Self::LfsPointer => "fetch it with `git lfs pull`",
            Self::NotBlend => "give a file that Blender saved",
            Self::BigEndian => "open and save it once in Blender 4.5 or older",
            Self::NewerLayout => "update Blendgate",
            Self::TooLarge => "split the scene into linked libraries",
            Self::Empty | Self::Truncated | Self::Damaged(_) => "restore it from git, a backup or its .blend1 copy",
        };
        Refusal::new(Code::InvalidFile, format!("{file} {self}"), next)
    }
}

#[derive(Clone, Copy)]
pub struct Header {
    pub series: Series,
    pub pointer_size: usize,
    /// From Blender 5.0, block headers have 64-bit lengths and another order.
    wide_blocks: bool,
    pub length: usize,
}

#[derive(Clone)]
pub struct Block {
    pub code: [u8; 4],
    pub structure: u32,
    /// Where Blender held the data. Pointers in the file refer to this.
    pub address: u64,
    pub body: Range<usize>,
}

pub fn little_endian(bytes: &[u8]) -> u64 {
    match bytes.try_into() {
        Ok(eight) => u64::from_le_bytes(eight),
        Err(_) => bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte)),
    }
}

fn decoder(stored: &[u8]) -> Result<Option<Box<dyn Read + '_>>, Error> {
    match stored {
        [] => Err(Error::Empty),
        [0x1f, 0x8b, ..] => Ok(Some(Box::new(flate2::bufread::MultiGzDecoder::new(stored)))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Ok(Some(Box::new(zstd::Decoder::with_buffer(stored).map_err(unpack_error)?))),
        _ if stored.starts_with(b"version https://git-lfs") => Err(Error::LfsPointer),
        _ => Ok(None),
    }
}

fn unpack_error(error: std::io::Error) -> Error {
    match error.kind() {
        std::io::ErrorKind::UnexpectedEof => Error::Truncated,
        std::io::ErrorKind::OutOfMemory => Error::TooLarge,
        _ => Error::Damaged("its compressed data does not unpack"),
    }
}

fn start(reader: impl Read) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    reader.take(17).read_to_end(&mut bytes).map_err(unpack_error)?;
    Ok(bytes)
}

pub fn unpack(stored: Arc<Vec<u8>>) -> Result<Arc<Vec<u8>>, Error> {
    let Some(mut decoder) = decoder(&stored)? else { return Ok(stored.clone()) };
    let mut plain = start(&mut decoder)?;
    Header::read(&plain)?;
    // Memory is taken on the table's word, so only as much as real scenes unpack to.
    let is_likely = |size: usize| size as u64 <= MAX_UNPACKED && size / 200 <= stored.len();
    let table = frames::table(&stored).filter(|all| all.last().is_some_and(|last| is_likely(last.plain.end)));
    if let Some(plain) = table.and_then(|table| frames::unpack(&stored, &table)) {
        return Ok(Arc::new(plain));
    }
    decoder.take(MAX_UNPACKED).read_to_end(&mut plain).map_err(unpack_error)?;
    if plain.len() as u64 > MAX_UNPACKED { Err(Error::TooLarge) } else { Ok(Arc::new(plain)) }
}

/// The Blender series that wrote a file, from its first bytes.
pub fn series_of(stored: &[u8]) -> Result<Series, Error> {
    let header = match decoder(stored)? {
        Some(decoder) => Header::read(&start(decoder)?),
        None => Header::read(stored),
    };
    Ok(header?.series)
}

impl Header {
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let number = |digits: &[u8]| str::from_utf8(digits).ok().and_then(|digits| digits.parse::<u16>().ok());
        let (pointer_size, wide_blocks, length, digits) = match bytes.strip_prefix(b"BLENDER").ok_or(Error::NotBlend)? {
            [b'_' | b'-', b'V', ..] => return Err(Error::BigEndian),
            [b'_', b'v', rest @ ..] => (4, false, 12, rest.get(..3)),
            [b'-', b'v', rest @ ..] => (8, false, 12, rest.get(..3)),
            [b'1', b'7', b'-', b'0', b'1', b'v', rest @ ..] => (8, true, 17, rest.get(..4)),
            rest if rest.len() < 6 => return Err(Error::Truncated),
            [b'0'..=b'9', b'0'..=b'9', b'-', ..] => return Err(Error::NewerLayout),
            _ => return Err(Error::NotBlend),
        };
        let version = number(digits.ok_or(Error::Truncated)?).ok_or(Error::NotBlend)?;
        Ok(Self { series: Series(version / 100, version % 100), pointer_size, wide_blocks, length })
    }

    /// Every block up to the closing one.
    pub fn blocks(self, bytes: &[u8]) -> impl Iterator<Item = Result<Block, Error>> {
        let mut position = Some(self.length);
        std::iter::from_fn(move || {
            let start = position.take()?;
            if bytes.get(start..start + 4) == Some(b"ENDB") {
                return None;
            }
            let block = self.block(bytes, start);
            position = block.as_ref().map(|block| block.body.end);
            Some(block.ok_or(Error::Truncated))
        })
    }

    pub fn block_header_size(self) -> usize {
        if self.wide_blocks { 32 } else { 16 + self.pointer_size }
    }

    /// Where a block's header has its length, its struct and its count of structs.
    fn block_fields(self) -> [Range<usize>; 3] {
        let rest = 8 + self.pointer_size;
        if self.wide_blocks { [16..24, 4..8, 24..32] } else { [4..8, rest..rest + 4, rest + 4..rest + 8] }
    }

    pub fn block_header(self, code: &[u8; 4], structure: u32, address: u64, count: u64, length: usize) -> Vec<u8> {
        let mut head = vec![0; self.block_header_size()];
        head[..4].copy_from_slice(code);
        let places = self.block_fields().into_iter().chain(std::iter::once(8..8 + self.pointer_size));
        for (place, value) in places.zip([length as u64, structure.into(), count, address]) {
            head[place.clone()].copy_from_slice(&value.to_le_bytes()[..place.len()]);
        }
        head
    }

    /// The length of the body behind a block's header.
    pub fn body_length(self, head: &[u8]) -> u64 {
        little_endian(&head[self.block_fields()[0].clone()])
    }

    fn block(self, bytes: &[u8], start: usize) -> Option<Block> {
        let (size, [length, structure, _], pointer_end) =
            (self.block_header_size(), self.block_fields(), 8 + self.pointer_size);
        let head = bytes.get(start..start + size)?;
        let end = (start + size).checked_add(little_endian(&head[length]).try_into().ok()?)?;
        (end <= bytes.len()).then(|| Block {
            code: [head[0], head[1], head[2], head[3]],
            structure: little_endian(&head[structure]) as u32,
            address: little_endian(&head[8..pointer_end]),
            body: start + size..end,
        })
    }
}
