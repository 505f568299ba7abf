//! The typed operations. Each is one type here and one function of the same name in the add-on.

mod animating;
mod assets;
pub mod batch;
mod fields;
mod linking;
mod materials;
mod mending;
mod modifiers;
mod organising;
mod placing;
mod scenes;
mod shapes;
mod staging;

pub use assets::{ExportChoice, ExportFormat, ExportScene, IfcLook};
pub use fields::{InputFile, MAX_FACES, MAX_PIXELS, Name};
pub use mending::CACHES_FOLDER;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Scope,
    input::{self, Faults},
};

/// What the engine must know of an operation. Its effect is the add-on's business.
pub trait Rules {
    const EXAMPLE: &str;

    /// Adds what the operation names as its own to change.
    fn declare(&self, scope: &mut Scope);

    /// Whether the content of the files that it reads ends up in the scene file, and not only their paths.
    fn copies_inputs_in(&self) -> bool {
        true
    }

    /// Finds the faults that lie between fields.
    fn check(&self, _faults: &mut Faults) {}

    /// How many faces it asks for, where that is known beforehand.
    fn faces(&self) -> u64 {
        0
    }
}

/// An operation as `capabilities` and the manual list it.
pub struct Listed {
    pub name: &'static str,
    pub group: &'static str,
    pub example: &'static str,
    fields: fn() -> Value,
}

macro_rules! operations {
    ($($group:literal: $module:ident { $($name:literal $variant:ident),* $(,)? })*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(tag = "operation")]
        pub enum Operation { $($(#[serde(rename = $name)] $variant(Box<$module::$variant>),)*)* }

        pub const CATALOGUE: &[Listed] = &[$($(Listed {
            name: $name,
            group: $group,
            example: <$module::$variant>::EXAMPLE,
            fields: input::schema::<$module::$variant>,
        },)*)*];

        impl Operation {
            pub fn name(&self) -> &'static str {
                match self { $($(Self::$variant(_) => $name,)*)* }
            }

            pub fn declare(&self, scope: &mut Scope) {
                match self { $($(Self::$variant(operation) => operation.declare(scope),)*)* }
            }

            pub fn check(&self, faults: &mut Faults) {
                match self { $($(Self::$variant(operation) => operation.check(faults),)*)* }
            }

            pub fn copies_inputs_in(&self) -> bool {
                match self { $($(Self::$variant(operation) => operation.copies_inputs_in(),)*)* }
            }

            pub fn faces(&self) -> u64 {
                match self { $($(Self::$variant(operation) => operation.faces(),)*)* }
            }
        }
    };
}

operations! {
    "Shapes": shapes {
        "create_mesh" CreateMesh, "mesh_from_data" MeshFromData, "extrude_outline" ExtrudeOutline, "lathe" Lathe,
        "create_curve" CreateCurve, "text" Text, "create_empty" CreateEmpty, "boolean" Boolean, "join" Join,
        "shade" Shade,
    }
        "Mending": mending {
        "repair_mesh" RepairMesh, "apply_transform" ApplyTransform, "set_origin" SetOrigin, "unwrap" Unwrap, "bake" Bake,
    }
    "Placing": placing {
        "transform" Transform, "place" Place, "look_at" LookAt, "frame_objects" FrameObjects, "repeat" Repeat,
    }
    "Organising": organising {
        "duplicate" Duplicate, "delete_object" DeleteObject, "rename" Rename, "parent" Parent,
        "collection" Collection, "delete_collection" DeleteCollection, "visibility" Visibility,
        "custom_property" CustomProperty, "set_property" SetProperty,
    }
    "Modifiers": modifiers {
        "modifier" Modifier, "edit_modifier" EditModifier, "remove_modifier" RemoveModifier,
        "geometry_nodes" GeometryNodes,
    }
    "Materials": materials { "material" Material, "shared_material" SharedMaterial, "shader_nodes" ShaderNodes }
    "Light, camera and render": staging {
        "create_light" CreateLight, "edit_light" EditLight, "create_camera" CreateCamera, "edit_camera" EditCamera,
        "set_camera" SetCamera, "world" World, "render_settings" RenderSettings,
    }
    "Animating": animating {
        "keyframes" Keyframes, "clear_animation" ClearAnimation, "constraint" Constraint,
        "remove_constraint" RemoveConstraint, "follow_path" FollowPath,
    }
    "Scenes": scenes {
        "create_scene" CreateScene, "duplicate_scene" DuplicateScene, "switch_scene" SwitchScene,
        "delete_scene" DeleteScene, "set_scene_camera" SetSceneCamera, "scene_strip" SceneStrip,
    }
    "Linking": linking {
        "link_collection" LinkCollection, "link_object" LinkObject, "make_override" MakeOverride, "relink" Relink,
        "extract_library" ExtractLibrary,
    }
    "Assets": assets {
        "import_asset" ImportAsset, "link_library" LinkLibrary, "import_ifc" ImportIfc, "import_audio" ImportAudio,
        "image_reference" ImageReference, "image_texture" ImageTexture, "world_hdri" WorldHdri,
        "check_assets" CheckAssets, "pack_assets" PackAssets, "export_scene" ExportScene,
    }
}

impl Listed {
    pub fn named(name: &str) -> Option<&'static Self> {
        CATALOGUE.iter().find(|entry| entry.name == name)
    }

    /// The operation's fields, after its tag and before the `scene` that every operation takes.
    pub fn schema(&self) -> Value {
        let mut schema = (self.fields)();
        let mut properties =
            serde_json::Map::from_iter([("operation".into(), serde_json::json!({"const": self.name}))]);
        properties.extend(schema["properties"].as_object().cloned().unwrap_or_default());
        let scene =
            serde_json::json!({"description": "The scene to work in; by default the current one.", "type": "string"});
        properties.entry("scene").or_insert(scene);
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        schema["required"] = ["operation".into()].into_iter().chain(required).collect();
        schema["properties"] = properties.into();
        schema["additionalProperties"] = false.into();
        schema
    }
}
