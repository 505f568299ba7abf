//! What differs between two scenes, data-block by data-block.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wording;

macro_rules! kinds {
    ($($variant:ident $code:literal $name:literal,)*) => {
        /// A kind of data-block.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Kind { $(#[serde(rename = $name)] $variant,)* #[serde(rename = "other")] Other }

        impl Kind {
            pub const NAMES: &[&str] = &[$($name,)*];

            /// From the two letters that open a data-block's stored name.
            pub fn from_code(code: &[u8]) -> Self {
                match code { $($code => Self::$variant,)* _ => Self::Other }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* Self::Other => "other" }
            }

            fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* "other" => Some(Self::Other), _ => None }
            }
        }
    };
}

kinds! {
    Scene b"SC" "scene", Collection b"GR" "collection", Object b"OB" "object", Mesh b"ME" "mesh",
    Curve b"CU" "curve", Light b"LA" "light", Camera b"CA" "camera", Material b"MA" "material",
    World b"WO" "world", NodeGroup b"NT" "node_group", Image b"IM" "image", Texture b"TE" "texture",
    Action b"AC" "action", Armature b"AR" "armature", ShapeKeys b"KE" "shape_keys", Lattice b"LT" "lattice",
    Metaball b"MB" "metaball", HairCurves b"CV" "hair_curves", PointCloud b"PT" "point_cloud",
    Volume b"VO" "volume", GreasePencil b"GP" "grease_pencil", Annotation b"GD" "annotation",
    Particles b"PA" "particles", LightProbe b"LP" "light_probe", Speaker b"SK" "speaker", Sound b"SO" "sound",
    Font b"VF" "font", Text b"TX" "text", MovieClip b"MC" "movie_clip", Mask b"MS" "mask",
    LineStyle b"LS" "line_style", CacheFile b"CF" "cache_file", Library b"LI" "library",
    Brush b"BR" "brush", Palette b"PL" "palette", PaintCurve b"PC" "paint_curve",
}

impl Kind {
    /// Scenes, collections and objects are declared by name. All other data belongs to what uses it.
    pub fn stands_alone(self) -> bool {
        matches!(self, Self::Scene | Self::Collection | Self::Object)
    }
}

/// A data-block by kind and name, written `material:Wood`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BlockName {
    pub kind: Kind,
    pub name: String,
}

impl BlockName {
    pub fn new(kind: Kind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }

    /// `material "Wood"`.
    pub fn spoken(&self) -> String {
        format!("{} {:?}", self.kind.name().replace('_', " "), self.name)
    }
}

impl fmt::Display for BlockName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind.name(), self.name)
    }
}

impl FromStr for BlockName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text.split_once(':').filter(|(_, name)| !name.is_empty()).ok_or_else(|| {
            format!("{text:?} needs a kind and a name, as in \"object:{text}\" or \"material:{text}\"")
        })?;
        let known = Kind::named(&kind.trim().to_lowercase()).ok_or_else(|| {
            format!("{kind:?} is no kind of data{}", wording::suggestion(kind, Kind::NAMES.iter().copied()))
        })?;
        Ok(Self::new(known, name))
    }
}

impl TryFrom<String> for BlockName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<BlockName> for String {
    fn from(block: BlockName) -> Self {
        block.to_string()
    }
}

impl schemars::JsonSchema for BlockName {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "BlockName".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "format": "kind:name"})
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Added,
    Removed,
    Renamed,
    Modified,
}

/// One value that differs. Both sides are null for bulk data, such as vertex positions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub field: String,
    pub before: Value,
    pub after: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub kind: Kind,
    pub name: String,
    pub change: Effect,
    /// The name before a rename.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    #[serde(default)]
    pub fields: Vec<Field>,
    /// As an artist would say it. Empty for data that only came or went with its object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

impl Difference {
    pub fn block(&self) -> BlockName {
        BlockName::new(self.kind, &self.name)
    }

    pub fn block_before(&self) -> BlockName {
        BlockName::new(self.kind, self.was.as_ref().unwrap_or(&self.name))
    }
}

/// The lines that people read.
pub fn lines(differences: &[Difference]) -> Vec<String> {
    differences.iter().map(|difference| difference.text.clone()).filter(|text| !text.is_empty()).collect()
}
