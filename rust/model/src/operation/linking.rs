//! Operations on what one scene file takes from another.

use super::{
    Rules,
    fields::{InputFile, Name, NewObject, fields},
};
use crate::{Kind, ProjectPath, Scope, input::Faults};

fields! {
    /// Links one collection of a .blend, shown by a new empty of this name.
    LinkCollection {
        #[serde(flatten)]
        object: NewObject,
        path: InputFile,
        /// The collection's name in that file.
        source: Name,
    }

    /// Links one object of a .blend into the scene. It stays where that file has it, until it is overridden.
    LinkObject {
        /// The object's name in that file.
        name: Name,
        path: InputFile,
        /// By default the scene's own.
        collection: Option<Name>,
    }

    /// Makes a linked object, or the collection that an empty shows, editable here as a library override.
    MakeOverride {
        /// The linked object, or the empty.
        name: Name,
    }

    /// Has a library or an image come from another file.
    Relink {
        /// The library's or the image's name, as `links` and `check` give it.
        name: Name,
        path: InputFile,
    }

    /// Moves a collection into a new scene file of the project, and links it back in its place.
    ExtractLibrary {
        /// The collection.
        name: Name,
        /// The new .blend.
        path: ProjectPath,
    }
}

macro_rules! links {
    ($($operation:ident $example:literal, $own:ident => $declare:expr;)*) => {$(
        impl Rules for $operation {
            const EXAMPLE: &str = $example;

            fn declare(&self, scope: &mut Scope) {
                let $own = self;
                $declare.into_iter().for_each(|(name, kind): (&Name, Kind)| name.declare(kind, scope));
            }

            fn copies_inputs_in(&self) -> bool {
                false
            }
        }
    )*};
}

links! {
    LinkCollection r#""name": "Chair_1", "path": "props.blend", "source": "Chair", "location": [1, 0, 0]"#,
        link => [(&link.object.name, Kind::Object)];
    LinkObject r#""name": "Lamp", "path": "props.blend""#, link => [(&link.name, Kind::Object)];
    MakeOverride r#""name": "Chair_1""#, link => [(&link.name, Kind::Object)];
    Relink r#""name": "props.blend", "path": "props_v2.blend""#,
        link => [(&link.name, Kind::Library), (&link.name, Kind::Image)];
}

impl Rules for ExtractLibrary {
    const EXAMPLE: &str = r#""name": "Furniture", "path": "furniture.blend""#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Collection, scope);
        scope.paths.insert(self.path.clone());
    }

    fn check(&self, faults: &mut Faults) {
        if !self.path.is_blend() {
            faults.add_at("path", "must end in .blend");
        }
    }
}
