//! Records of what was brought into a project or made from it, and the rules for downloads.

use std::{collections::BTreeMap, net::IpAddr};

use serde::{Deserialize, Serialize};

use crate::{Hash, ProjectPath};

/// Lies beside an asset, under the asset's name with this added.
pub const SIDECAR: &str = ".asset.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asset {
    pub path: ProjectPath,
    pub sha256: Hash,
    pub bytes: u64,
    /// By its content, not by its name.
    pub r#type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<[usize; 2]>,
    #[serde(flatten)]
    pub rights: Rights,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rights {
    pub source: String,
    /// An SPDX expression.
    pub licence: String,
    /// If not, the file itself never enters git.
    pub redistributable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credit: Option<String>,
    /// For generated media.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
}

/// A strict check of the files that one scene uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AssetReceipt {
    pub entry: u64,
    pub fingerprint: Hash,
    /// Of all the files' paths and hashes.
    pub files: Hash,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Export {
    pub format: String,
    pub path: ProjectPath,
    pub bytes: u64,
    pub sha256: Hash,
    /// The file's first bytes, in hex.
    pub signature: String,
    pub scene: String,
    pub scene_sha256: Hash,
    pub fingerprint: Hash,
    /// The files that the scene used then.
    pub uses: BTreeMap<String, Option<Hash>>,
    /// None in an entry of format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds: Option<Box<Contents>>,
}

/// What an export was found to hold, when it was read back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contents {
    pub triangles: u64,
    /// The lowest and the highest corner, in metres.
    pub bounds: [[f64; 3]; 2],
    pub materials: Vec<String>,
    pub shape_keys: Vec<String>,
    pub skins: u64,
    pub animations: Vec<String>,
    /// The pictures in it or beside it.
    pub textures: Vec<String>,
    /// What the scene has and the file does not, and what could not be compared.
    pub notes: Vec<String>,
}

/// One run of a script or a render, pinned by hash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobReceipt {
    pub format: u32,
    /// The script. None for a render.
    pub source: Option<Hash>,
    /// A script's arguments, or a render's settings.
    pub args: serde_json::Value,
    pub inputs: BTreeMap<String, Hash>,
    pub blender: String,
    pub confined: bool,
    pub outputs: BTreeMap<String, Hash>,
}

/// Whether the whole internet can reach this address. Anything else may be this machine, its network or its cloud.
pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0 | 2, _]
                | [192, 88, 99, _]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
        ),
        IpAddr::V6(address) => match address.segments() {
            // These carry an IPv4 address, and are as public as it is.
            [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(IpAddr::V4((u32::from(high) << 16 | u32::from(low)).into()))
            }
            [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}
