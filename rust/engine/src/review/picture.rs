//! Rendered pictures: what their statistics give away, and several as one sheet.

use std::{io::Cursor, path::Path};

use image::{ImageFormat, Rgba, RgbaImage, imageops};
use model::{Refusal, Result, wording::rounded};
use serde::Serialize;
use store::disk;

const GUTTER: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flag {
    Black,
    WashedOut,
    /// Little more than one tone.
    Flat,
    /// Nothing but background.
    Empty,
}

#[derive(Clone, Debug, Serialize)]
pub struct Statistics {
    /// From 0 to 1, as displayed.
    pub brightness: f64,
    pub contrast: f64,
    pub flags: Vec<Flag>,
}

impl Statistics {
    pub fn of(picture: &RgbaImage) -> Self {
        let mut histogram = [0u64; 256];
        let luma =
            |Rgba([r, g, b, _]): &Rgba<u8>| (54 * usize::from(*r) + 183 * usize::from(*g) + 19 * usize::from(*b)) >> 8;
        picture.pixels().filter(|pixel| pixel[3] > 0).for_each(|pixel| histogram[luma(pixel)] += 1);
        let total: u64 = histogram.iter().sum();
        let quantile = |share: f64| {
            let mut below = 0;
            histogram
                .iter()
                .position(|count| {
                    below += count;
                    below as f64 > share * total as f64
                })
                .unwrap_or(0) as f64
                / 255.0
        };
        let brightness = histogram.iter().zip(0u64..).map(|(count, level)| count * level).sum::<u64>() as f64
            / total.max(1) as f64
            / 255.0;
        let contrast = quantile(0.995) - quantile(0.005);
        // Dithering and denoising move a plain background by a few levels, and its border by more.
        let is_plain = |channel: usize| {
            let inner = |at: u32, side: u32| side <= 8 || (2..side - 2).contains(&at);
            let pixels = picture
                .enumerate_pixels()
                .filter(|(x, y, _)| inner(*x, picture.width()) && inner(*y, picture.height()));
            let (low, high) = pixels
                .map(|(.., pixel)| pixel)
                .fold((u8::MAX, 0), |(low, high), pixel| (low.min(pixel[channel]), high.max(pixel[channel])));
            high.saturating_sub(low) <= 6
        };
        let empty = total == 0 || (0..4).all(is_plain);
        let (black, washed_out) = (total > 0 && quantile(0.998) < 0.04, quantile(0.1) > 0.9);
        let flat = contrast < 0.06 && !(empty || black || washed_out) && is_plain(3);
        let flags = [(Flag::Black, black), (Flag::WashedOut, washed_out), (Flag::Flat, flat), (Flag::Empty, empty)];
        let flags = flags.into_iter().filter(|(_, raised)| *raised).map(|(flag, _)| flag).collect();
        Self { brightness: rounded(brightness), contrast: rounded(contrast), flags }
    }

    pub fn is_blank(&self) -> bool {
        self.flags.iter().any(|flag| matches!(flag, Flag::Black | Flag::Empty))
    }
}

pub fn decode(bytes: &[u8]) -> Result<RgbaImage> {
    Ok(image::load_from_memory(bytes).map_err(Refusal::internal)?.into_rgba8())
}

pub fn read(path: &Path) -> Result<RgbaImage> {
    decode(&disk::read(path)?)
}

pub fn png(picture: &RgbaImage) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, ImageFormat::Png).map_err(Refusal::internal)?;
    Ok(bytes.into_inner())
}

/// A picture as a PNG with no side longer than `side`.
pub fn fitted(bytes: Vec<u8>, side: u32) -> Result<Vec<u8>> {
    let picture = image::DynamicImage::from(decode(&bytes)?);
    match picture.width().max(picture.height()) <= side {
        true if bytes.starts_with(b"\x89PNG") => Ok(bytes),
        true => png(&picture.into_rgba8()),
        false => png(&picture.thumbnail(side, side).into_rgba8()),
    }
}

/// Pictures of one size, in rows.
pub fn sheet(pictures: &[RgbaImage]) -> RgbaImage {
    let (count, (width, height)) = (pictures.len() as u32, pictures.first().map_or((1, 1), RgbaImage::dimensions));
    let columns = (1..).find(|columns| columns * columns >= count).unwrap_or(1);
    let span = |cells: u32, size: u32| cells.max(1) * (size + GUTTER) - GUTTER;
    let mut sheet =
        RgbaImage::from_pixel(span(columns, width), span(count.div_ceil(columns), height), Rgba([0, 0, 0, 255]));
    for (picture, index) in pictures.iter().zip(0..) {
        imageops::replace(
            &mut sheet,
            picture,
            (index % columns * (width + GUTTER)).into(),
            (index / columns * (height + GUTTER)).into(),
        );
    }
    sheet
}
