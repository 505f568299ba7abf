//! The paths that a data-block stores.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use model::Kind;
use serde::{Deserialize, Serialize};

use crate::format::{
    file::File,
    view::{Heap, View},
};

const WITH_A_FILE: [Kind; 7] =
    [Kind::Image, Kind::Library, Kind::Sound, Kind::Font, Kind::MovieClip, Kind::CacheFile, Kind::Volume];

/// Paths within other data-blocks: the struct, its field, and a field that must not be zero for the path to be read.
const WITHIN: [(&str, &str, Option<&str>); 9] = [
    ("NodeShaderTexIES", "filepath", Some("mode")),
    ("NodeShaderScript", "filepath", Some("mode")),
    ("MeshCacheModifierData", "filepath", None),
    ("OceanModifierData", "cachepath", Some("cached")),
    ("FluidDomainSettings", "cache_directory", Some("cache_flag")),
    ("PointCache", "path", None),
    ("NodesModifierData", "simulation_bake_directory", None),
    ("NodesModifierBake", "directory", None),
    ("ImagePackedFile", "filepath", Some("")),
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reference {
    /// As stored: `//` stands for the .blend's own folder.
    pub path: String,
    /// A sequence or a set of tiles, whose other files differ from this name in their numbers.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_numbered: bool,
    /// A simulation's folder, which is not there until it is baked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_cache: bool,
    /// Blender does not read it, as the content is packed or generated.
    #[serde(skip)]
    is_idle: bool,
    /// Where the path lies in the file. A strip keeps the name apart from its folder.
    #[serde(skip)]
    pub(super) places: (Range<usize>, Option<Range<usize>>),
}

impl Reference {
    pub fn to(path: &str) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// Node groups and brushes that ship with Blender are linked from wherever it was installed.
    pub(super) fn is_needed(&self) -> bool {
        !self.is_idle && !self.path.contains("/datafiles/assets/")
    }

    /// Where it leads from the .blend at this absolute path.
    pub fn from(&self, blend: &Path) -> PathBuf {
        model::project::path::normalised(
            &blend.with_file_name("").join(self.path.strip_prefix("//").unwrap_or(&self.path)),
        )
    }

    fn in_field(view: View, field: &str) -> Option<Self> {
        let (place, path) = (view.place(field)?, String::from_utf8_lossy(view.text(field)).replace('\\', "/"));
        (!["", "<builtin>"].contains(&path.as_str())).then(|| Self { path, places: (place, None), ..Self::default() })
    }
}

fn own_file(kind: Kind, root: View) -> Option<Reference> {
    const IMAGE_SEQUENCE: u64 = 2;
    const IMAGE_GENERATED: u64 = 4;
    const IMAGE_VIEWER: u64 = 5;
    const IMAGE_TILES: u64 = 6;
    const CLIP_SEQUENCE: u64 = 1;
    let source = root.number("source");
    let is_numbered = match kind {
        Kind::Image => [IMAGE_SEQUENCE, IMAGE_TILES].contains(&source),
        Kind::MovieClip => source == CLIP_SEQUENCE,
        _ => root.number("is_sequence") != 0,
    };
    let is_packed =
        root.number("packedfile") != 0 || root.inner("packedfiles").is_some_and(|list| list.number("first") != 0);
    let is_idle = is_packed || (kind == Kind::Image && [IMAGE_GENERATED, IMAGE_VIEWER].contains(&source));
    let reference = Reference::in_field(root, "name").or_else(|| Reference::in_field(root, "filepath"))?;
    Some(Reference { is_numbered, is_idle, ..reference })
}

fn within(heap: &Heap, view: View) -> Vec<Reference> {
    if view.type_name() == "Strip" {
        let file = |file: View| {
            let (folder, name) = (Reference::in_field(view, "dir")?, Reference::in_field(file, "name")?);
            let path = format!("{}/{}", folder.path.strip_suffix('/').unwrap_or(&folder.path), name.path);
            Some(Reference { path, places: (folder.places.0, Some(name.places.0)), ..Reference::default() })
        };
        return heap.array(view.number("stripdata")).filter_map(file).collect();
    }
    let found =
        WITHIN.iter().filter(|(structure, ..)| *structure == view.type_name()).filter_map(|(_, field, switch)| {
            let is_idle = switch.is_some_and(|switch| view.number(switch) == 0);
            Some(Reference { is_idle, is_cache: *field != "filepath", ..Reference::in_field(view, field)? })
        });
    found.collect()
}

pub(super) fn of(file: &File, id: u32) -> Vec<Reference> {
    let (own, blocks) = (&file.ids[id as usize], file.blocks_of(id));
    let root = file.view(&blocks[0]).filter(|_| !own.placeholder && WITH_A_FILE.contains(&own.name.kind));
    let has_paths = |block: &&crate::format::container::Block| {
        let name = &file.dna.structure(block.structure).name;
        name == "Strip" || WITHIN.iter().any(|(structure, ..)| structure == name)
    };
    let (holders, heap) = (blocks[1..].iter().filter(has_paths), std::cell::LazyCell::new(|| Heap::of(file, id)));
    let inner = holders.flat_map(|block| heap.array(block.address)).flat_map(|view| within(&heap, view));
    root.and_then(|root| own_file(own.name.kind, root)).into_iter().chain(inner).collect()
}
