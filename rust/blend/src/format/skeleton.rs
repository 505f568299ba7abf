//! A .blend without its geometry and animation, which is all that is needed to tell what it names and refers to.

use std::io::{self, BufRead, BufReader, Read, Seek};

use super::container::Header;

/// The data-blocks whose inner data can hold the path of a file.
const HOLD_PATHS: [&[u8]; 7] = [b"SC", b"OB", b"LA", b"MA", b"WO", b"NT", b"IM"];

/// A compressed or damaged file comes whole, for the reader to unpack or to refuse.
pub fn read(file: impl Read + Seek) -> io::Result<Vec<u8>> {
    let (mut reader, mut kept) = (BufReader::with_capacity(32 << 10, file), Vec::new());
    let Ok(header) = Header::read(reader.fill_buf()?) else { return reader.read_to_end(&mut kept).map(|_| kept) };
    reader.by_ref().take(header.length as u64).read_to_end(&mut kept)?;
    let (mut head, mut keeps_data) = (vec![0; header.block_header_size()], false);
    while reader.read_exact(&mut head).is_ok() {
        let (length, is_data) = (header.body_length(&head), head.starts_with(b"DATA"));
        keeps_data = if is_data { keeps_data } else { HOLD_PATHS.contains(&&head[..2]) };
        if (is_data && !keeps_data) || head.starts_with(b"TEST") {
            reader
                .seek_relative(length.try_into().unwrap_or(i64::MAX >> 1))
                .or_else(|_| reader.seek(io::SeekFrom::End(0)).map(drop))?;
        } else {
            kept.extend(&head);
            reader.by_ref().take(length).read_to_end(&mut kept)?;
        }
    }
    Ok(kept)
}
