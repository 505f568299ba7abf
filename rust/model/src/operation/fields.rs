//! Values and groups of fields that several operations share.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{BlockName, Kind, Scope, input::Faults};

/// New faces in one batch.
pub const MAX_FACES: u64 = 20_000_000;

/// In one image or one rendered frame. It would take Blender over 4 GB of memory.
pub const MAX_PIXELS: u64 = 1 << 30;

/// Declares a struct of operation fields.
macro_rules! fields {
    ($($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name { $($(#[$field_meta])* pub $field: $kind,)* }
    )*};
}

/// Declares the choices of a field, spelled by the given rule.
macro_rules! choices {
    ($($name:ident $spelling:literal { $($variant:ident),* $(,)? })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = $spelling)]
        pub enum $name { $($variant),* }
    )*};
}

/// Declares a value that is its inner type, under a narrower schema.
macro_rules! bounded {
    ($($(#[$meta:meta])* $name:ident($inner:ty) $schema:tt)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

pub(super) use choices;
pub(super) use fields;

bounded! {
    /// A data-block's name, no longer than Blender keeps.
    Name(String) {"type": "string", "format": "name"}
    Fraction(f64) {"type": "number", "minimum": 0, "maximum": 1}
    Positive(f64) {"type": "number", "exclusiveMinimum": 0}
    NotNegative(f64) {"type": "number", "minimum": 0}
    /// Linear RGB or RGBA.
    Color(Vec<f64>) {"type": "array", "items": {"type": "number", "minimum": 0, "maximum": 1}, "minItems": 3, "maxItems": 4}
    Frame(i32) {"type": "integer", "minimum": -1048574, "maximum": 1048574}
}

/// A file of the project that an operation reads. Payloads can name a file in no other way, and the batch finds these
/// by their schema, so none escapes the checks of its path and its licence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputFile(pub crate::ProjectPath);

impl InputFile {
    pub const FORMAT: &str = "input-file";
}

impl JsonSchema for InputFile {
    fn schema_name() -> Cow<'static, str> {
        "InputFile".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": Self::FORMAT})
    }
}

pub type Vector = [f64; 3];

/// Blender's own properties by their Python names. Another data-block is given by its name.
pub type Settings = BTreeMap<String, Value>;

impl Name {
    pub fn declare(&self, kind: Kind, scope: &mut Scope) {
        scope.add(BlockName::new(kind, &self.0));
    }
}

pub fn declare_objects<'a>(names: impl IntoIterator<Item = &'a Name>, scope: &mut Scope) {
    names.into_iter().for_each(|name| name.declare(Kind::Object, scope));
}

/// An object by name, or a point in the world.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Target {
    Object(Name),
    Point(Vector),
}

fields! {
    Pose {
        /// Metres, relative to the parent.
        location: Option<Vector>,
        /// Euler XYZ, in radians.
        rotation: Option<Vector>,
        scale: Option<Vector>,
    }

    /// What every operation that makes an object takes.
    NewObject {
        name: Name,
        #[serde(flatten)]
        pose: Pose,
        parent: Option<Name>,
        /// An existing collection to put it in.
        collection: Option<Name>,
    }

    Node {
        /// Unique in the graph; links use it.
        name: Name,
        /// Blender's type name, such as `ShaderNodeTexNoise`.
        r#type: String,
        /// Values for input sockets, by name or position.
        inputs: Option<Settings>,
        /// The node's own properties. `stops` gives a colour ramp as `[position, [r, g, b, a]]` pairs.
        settings: Option<Settings>,
    }

    Link {
        /// `Node.Socket`; the socket by name or position.
        from: String,
        to: String,
    }

    Graph {
        #[schemars(length(min = 1, max = 2000))]
        nodes: Vec<Node>,
        #[schemars(length(max = 10000))]
        links: Option<Vec<Link>>,
    }
}

impl Pose {
    pub fn check(&self, faults: &mut Faults) {
        if self.scale.is_some_and(|scale| scale.iter().any(|factor| factor.abs() < 1e-9)) {
            faults.add_at("scale", "a zero scale flattens the object for good; use a small value");
        }
    }

    pub fn check_dimensions(&self, dimensions: Option<&[NotNegative; 3]>, faults: &mut Faults) {
        self.check(faults);
        if self.scale.is_some() && dimensions.is_some() {
            faults.add_at("dimensions", "give dimensions or scale, not both");
        }
    }
}

impl Graph {
    pub fn check(&self, faults: &mut Faults) {
        let mut names = std::collections::BTreeSet::new();
        for (index, node) in self.nodes.iter().enumerate().filter(|(_, node)| !names.insert(&node.name.0)) {
            faults.add_at(&format!("nodes[{index}].name"), format!("{:?} is used twice", node.name.0));
        }
    }
}

/// Exactly one of the named fields must be given.
pub fn one_of(given: &[(&str, bool)], faults: &mut Faults) {
    if given.iter().filter(|(_, is_given)| *is_given).count() != 1 {
        faults
            .add(format!("give exactly one of {}", given.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")));
    }
}
