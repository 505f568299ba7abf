//! What a file is, by its content, and whether it is whole.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use model::{Result, operation::CACHES_FOLDER};

const MAX_PIXELS: usize = model::operation::MAX_PIXELS as usize;
const HEAD: u64 = 64 << 10;
const TAIL: u64 = 4 << 10;

/// Extensions, by the folder of `assets/` that they go to.
const FOLDERS: [(&str, &str); 7] = [
    ("models", "glb gltf fbx obj stl ply usd usda usdc usdz blend ifc abc step stp iges igs dae vdb"),
    ("images", "png jpg jpeg exr hdr tga tif tiff webp bmp gif psd dds"),
    ("audio", "wav mp3 ogg flac aiff m4a"),
    ("video", "mp4 mov mkv webm avi"),
    ("fonts", "ttf otf woff woff2"),
    ("scripts", "py ipynb"),
    ("documents", "md txt pdf html htm csv json toml reqif"),
];

pub fn extension(name: &str) -> String {
    name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
}

pub fn folder_of(name: &str) -> &'static str {
    let extension = extension(name);
    FOLDERS
        .iter()
        .find(|(_, known)| known.split(' ').any(|known| known == extension))
        .map_or("other", |(folder, _)| folder)
}

pub fn is_media(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !["scripts", "documents", "other"].contains(&folder_of(&name))
        || ["mtl", "bin", "ies", "osl", "oso", "mdd", "pc2"].contains(&extension(&name).as_str())
}

/// A simulation's cache is made from the scene, and so has no source or licence of its own.
pub fn is_cache(path: &str) -> bool {
    let is_folder =
        |part: &str| part == CACHES_FOLDER || part.starts_with("blendcache_") || part.starts_with("cache_fluid");
    path.split(['/', '\\']).any(is_folder) || ["bphys", "blob", "uni"].contains(&extension(path).as_str())
}

pub struct Examined {
    pub media_type: String,
    pub size: Option<[usize; 2]>,
}

struct Ends {
    head: Vec<u8>,
    tail: Vec<u8>,
    length: u64,
}

fn has(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|part| part.eq_ignore_ascii_case(text.as_bytes()))
}

impl Ends {
    fn of(path: &Path) -> std::io::Result<Self> {
        let (mut file, mut head, mut tail) = (File::open(path)?, Vec::new(), Vec::new());
        let length = file.metadata()?.len();
        file.by_ref().take(HEAD).read_to_end(&mut head)?;
        file.seek(SeekFrom::Start(length.saturating_sub(TAIL))).and_then(|_| file.read_to_end(&mut tail))?;
        Ok(Self { head, tail, length })
    }

    fn text(&self) -> &[u8] {
        self.head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&self.head).trim_ascii_start()
    }

    fn number(&self, at: usize) -> u64 {
        self.head.get(at..at + 4).map_or(0, |bytes| u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]).into())
    }

    /// Whether it starts as its kind does, and whether it ends so. None for a kind that is not known.
    fn form(&self, extension: &str) -> Option<(bool, bool)> {
        let (text, head, tail) = (self.text(), &self.head[..], &self.tail[..]);
        let is_text = !head.contains(&0);
        Some(match extension {
            "glb" => (head.starts_with(b"glTF") && self.number(4) == 2, self.number(8) <= self.length),
            "gltf" => (text.starts_with(b"{"), tail.trim_ascii_end().ends_with(b"}")),
            "fbx" => (
                head.starts_with(b"Kaydara FBX Binary") || has(head, "FBXHeader"),
                is_text || tail.ends_with(b"\x75\x8f\x29\x0b"),
            ),
            "obj" => (
                is_text && (text.starts_with(b"v ") || has(head, "\nv ") || has(head, "\nv\t") || self.length > HEAD),
                true,
            ),
            "stl" if text.starts_with(b"solid") && is_text => (true, has(tail, "endsolid")),
            "stl" => (self.length >= 84 && !is_text, 84 + 50 * self.number(80) <= self.length),
            "ply" => (head.starts_with(b"ply"), has(head, "end_header")),
            "usd" | "usda" | "usdc" => (head.starts_with(b"PXR-USDC") || text.starts_with(b"#usda"), true),
            "usdz" | "zip" => (head.starts_with(b"PK"), has(tail, "PK\x05\x06")),
            "ifc" => (
                text.starts_with(b"ISO-10303-21") && has(head, "FILE_SCHEMA") && has(head, "IFC"),
                has(tail, "END-ISO-10303-21"),
            ),
            "step" | "stp" => (text.starts_with(b"ISO-10303-21") && has(head, "HEADER"), has(tail, "END-ISO-10303-21")),
            "iges" | "igs" => (matches!(head.get(72), Some(b'S' | b'B' | b'C')), true),
            "reqif" => (has(head, "<REQ-IF"), has(tail, "</REQ-IF>")),
            "wav" => (
                head.starts_with(b"RIFF") && head.get(8..12) == Some(b"WAVE"),
                self.number(4) <= self.length || self.number(4) == u64::from(u32::MAX),
            ),
            "pdf" => (head.starts_with(b"%PDF"), true),
            _ => return None,
        })
    }
}

fn image(path: &Path, extension: &str, ends: &Ends) -> Result<Examined, String> {
    use imagesize::ImageType::*;
    let found = imagesize::image_type(&ends.head).or_else(|_| {
        File::open(path).map_err(Into::into).and_then(|file| imagesize::reader_type(std::io::BufReader::new(file)))
    });
    let (names, whole) = match found {
        Ok(Png) => ("png", has(&ends.tail, "IEND")),
        Ok(Jpeg) => ("jpeg jpg", ends.tail.windows(2).any(|pair| pair == [0xff, 0xd9])),
        Ok(Exr) => ("exr", true),
        Ok(Hdr) => ("hdr", true),
        Ok(Tga) => ("tga", true),
        Ok(Tiff) => ("tiff tif", true),
        Ok(Webp) => ("webp", ends.number(4) <= ends.length),
        Ok(Bmp) => ("bmp", ends.number(2) <= ends.length),
        Ok(Gif) => ("gif", ends.tail.ends_with(b";")),
        Ok(Psd) => ("psd", true),
        Ok(Dds(_)) => ("dds", true),
        _ => return Err(format!("is not a .{extension} image")),
    };
    let kind = names.split(' ').next().unwrap_or_default();
    let size = imagesize::size(path).ok();
    match size {
        _ if !names.split(' ').any(|name| name == extension) => {
            Err(format!("has the wrong extension: it is a .{kind} image"))
        }
        Some(size) if size.width.saturating_mul(size.height) > MAX_PIXELS => {
            Err(format!("is {} by {} pixels, and the limit is {MAX_PIXELS} in all", size.width, size.height))
        }
        Some(size) if whole => {
            Ok(Examined { media_type: format!("image/{kind}"), size: Some([size.width, size.height]) })
        }
        _ => Err("is truncated".into()),
    }
}

/// Holds a file's content against the kind that `name` claims. The error completes a sentence about the file.
pub fn examine(path: &Path, name: &str) -> Result<Examined, String> {
    let (ends, extension, folder) =
        (Ends::of(path).map_err(|error| format!("cannot be read: {error}"))?, extension(name), folder_of(name));
    let sniffed = infer::get(&ends.head);
    let claims_data = !["other", "scripts", "documents"].contains(&folder)
        || ["zip", "pdf", "reqif", "inp", "med", "bin", "mtl"].contains(&extension.as_str());
    let start = &ends.text()[..ends.text().len().min(15)];
    match () {
        () if !claims_data => {}
        () if ends.head.trim_ascii().is_empty() => return Err("is empty".into()),
        () if has(start, "<!doctype html") || has(start, "<html") => {
            return Err("is a web page, most likely the error page of a download".into());
        }
        () if start.starts_with(b"version https:/") => return Err("is a Git LFS pointer, not the file itself".into()),
        () => {}
    }
    let really = sniffed.map(|kind| format!("; it is a .{} file", kind.extension())).unwrap_or_default();
    let media_type = match ends.form(&extension) {
        _ if folder == "images" => return image(path, &extension, &ends),
        _ if extension == "blend" => {
            let bytes = std::fs::read(path).map_err(|error| format!("cannot be read: {error}"))?;
            blend::Content::read(bytes).map(|_| "application/x-blender".into()).map_err(|error| error.to_string())?
        }
        Some((false, _)) => return Err(format!("is not a .{extension} file{really}")),
        Some((_, false)) => return Err("is truncated".into()),
        Some(_) if folder == "models" => format!("model/{extension}"),
        None if ["audio", "video", "fonts"].contains(&folder)
            && sniffed.is_none_or(|kind| kind.mime_type().starts_with("image")) =>
        {
            return Err(format!("is not a .{extension} file{really}"));
        }
        _ => sniffed
            .map_or(if ends.head.contains(&0) { "application/octet-stream" } else { "text/plain" }, |kind| {
                kind.mime_type()
            })
            .into(),
    };
    Ok(Examined { media_type, size: None })
}
