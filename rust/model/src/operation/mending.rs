//! Operations that mend what `check` finds.

use super::{Rules, fields::*};
use crate::{Kind, Scope};

/// Where simulations that Blender cannot hold in the scene file are baked to.
pub const CACHES_FOLDER: &str = "caches";

choices! {
    Spot "snake_case" { Center, Bottom, Top, World }
    Projection "snake_case" { Smart, Seams, Cube }
}

fields! {
    /// Mends a mesh. With no other field it merges close vertices, removes loose parts and turns the faces outwards.
    RepairMesh {
        name: Name,
        /// Merges vertices that are this close, and dissolves faces with no area. By default 0.1 mm; 0 merges none.
        merge_distance: Option<NotNegative>,
        /// Turns all faces outwards. On by default.
        normals: Option<bool>,
        /// Removes vertices and edges that have no face. On by default.
        loose: Option<bool>,
        /// Closes holes.
        holes: Option<bool>,
        /// Parts surfaces that meet in one vertex.
        pinches: Option<bool>,
    }

    /// Moves an object's transform into its mesh. The object and its children stay as they look.
    ApplyTransform {
        name: Name,
        /// Off by default.
        location: Option<bool>,
        /// On by default.
        rotation: Option<bool>,
        /// On by default.
        scale: Option<bool>,
    }

    /// Moves a mesh object's origin, and nothing that is seen.
    SetOrigin {
        name: Name,
        /// A spot of its box, or the world's origin. By default the center.
        to: Option<Spot>,
        /// A point in the world, in place of `to`.
        point: Option<Vector>,
    }

    /// Lays out a mesh's UVs.
    Unwrap {
        name: Name,
        /// By default smart, which cuts at sharp angles.
        method: Option<Projection>,
        /// The map to make or replace. By default the active one.
        uv_map: Option<Name>,
    }

    /// Bakes the scene's simulations into the scene file, and fluids into `caches/`.
    Bake {
        /// Names or patterns, also of objects that are baked already. By default all that is not baked.
        objects: Option<Vec<String>>,
    }
}

macro_rules! edits_an_object {
    ($($operation:ident $example:literal;)*) => {$(
        impl Rules for $operation {
            const EXAMPLE: &str = $example;

            fn declare(&self, scope: &mut Scope) {
                self.name.declare(Kind::Object, scope);
            }
        }
    )*};
}

edits_an_object! {
    RepairMesh r#""name": "Vase", "holes": true"#;
    ApplyTransform r#""name": "Vase", "location": true"#;
    SetOrigin r#""name": "Vase", "to": "bottom""#;
    Unwrap r#""name": "Vase", "uv_map": "Lightmap""#;
}

impl Rules for Bake {
    const EXAMPLE: &str = r#""objects": ["Flag"]"#;

    fn declare(&self, scope: &mut Scope) {
        scope.paths.insert(crate::ProjectPath::fixed(CACHES_FOLDER));
    }
}
