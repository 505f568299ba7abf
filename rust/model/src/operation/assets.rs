//! Operations that bring files into the scene, or write it out.

use super::{Rules, fields::*};
use crate::{Kind, ProjectPath, Scope, input::Faults};

choices! {
    ExportFormat "snake_case" { Glb, Gltf, Fbx, Usd, Obj, Stl, Ply, Abc }
    Preset "snake_case" { Godot, Unity, Unreal, Web, Print }
    IfcLook "kebab-case" { Clay, Realistic, SectionStyle }
}

fields! {
    /// Imports a model (glb, gltf, fbx, obj, stl, ply, usd, usdz, blend) under a new empty of this name.
    ImportAsset {
        #[serde(flatten)]
        object: NewObject,
        path: InputFile,
        /// For a .blend: links it in place of copying it.
        link: Option<bool>,
    }

    /// Links a .blend's scene, shown by a new empty of this name.
    LinkLibrary {
        #[serde(flatten)]
        object: NewObject,
        path: InputFile,
    }

    /// Imports an IFC building under a new empty of this name.
    ImportIfc {
        #[serde(flatten)]
        object: NewObject,
        path: InputFile,
        /// By default realistic.
        look: Option<IfcLook>,
    }

    /// Makes a speaker that plays a sound file.
    ImportAudio {
        #[serde(flatten)]
        object: NewObject,
        path: InputFile,
        volume: Option<Fraction>,
    }

    /// Shows a picture in the viewport, to model from. It does not render.
    ImageReference {
        #[serde(flatten)]
        object: NewObject,
        path: InputFile,
    }

    /// Makes or changes a named material whose colour is a picture, the right way up, and puts it on objects.
    ImageTexture {
        /// The material.
        name: Name,
        objects: Option<Vec<Name>>,
        path: InputFile,
        roughness: Option<Fraction>,
        metallic: Option<Fraction>,
        /// Such as sRGB or Non-Color.
        #[serde(rename(deserialize = "colorSpace"))]
        color_space: Option<String>,
        /// Makes the picture glow: a strength, or an object with one.
        emission: Option<serde_json::Value>,
    }

    /// Lights the scene with a panorama.
    WorldHdri {
        path: InputFile,
        strength: Option<NotNegative>,
        /// Radians round Z.
        rotation: Option<f64>,
    }

    /// Fails the batch if a file that the scene uses is missing, as the batch leaves it.
    CheckAssets {
        /// Each must also match its intake record. That gives the receipt that `seal` needs.
        strict: Option<bool>,
    }

    /// Packs pictures, sounds and fonts into the scene file.
    PackAssets {}

    /// Exports the scene as the batch leaves it, with a receipt.
    ExportScene {
        format: ExportFormat,
                /// Under `exports/`.
        path: ProjectPath,
        #[serde(flatten)]
        choice: ExportChoice,
    }

    ExportChoice {
        /// Only these names or patterns, with what is below them.
        #[schemars(extend("terminal" = "list alias:object"))]
        objects: Option<Vec<String>>,
        /// Only this collection.
        collection: Option<String>,
        /// The format and settings for a game engine, the web or 3D printing.
        preset: Option<Preset>,
    }

}

macro_rules! makes_an_object {
    ($($operation:ident $example:literal, copies: $copies:expr;)*) => {$(
        impl Rules for $operation {
            const EXAMPLE: &str = $example;

            fn declare(&self, scope: &mut Scope) {
                self.object.name.declare(Kind::Object, scope);
            }

            fn copies_inputs_in(&self) -> bool {
                let copies: fn(&Self) -> bool = $copies;
                copies(self)
            }

            fn check(&self, faults: &mut Faults) {
                self.object.pose.check(faults);
            }
        }
    )*};
}

makes_an_object! {
    ImportAsset r#""name": "Stool", "path": "assets/models/stool/stool.glb", "location": [1, 0, 0]"#, copies: |import| import.link != Some(true);
    LinkLibrary r#""name": "Props", "path": "assets/models/props/props.blend""#, copies: |_| false;
    ImportIfc r#""name": "House", "path": "assets/models/house/house.ifc""#, copies: |_| true;
    ImportAudio r#""name": "Rain", "path": "assets/audio/rain.wav", "volume": 0.5"#, copies: |_| false;
    ImageReference r#""name": "Sketch", "path": "assets/images/wood.png", "rotation": [1.5708, 0, 0]"#, copies: |_| false;
}

impl Rules for ImageTexture {
    const EXAMPLE: &str =
        r#""name": "Veneer", "objects": ["Desk_Top"], "path": "assets/images/wood.png", "roughness": 0.5"#;

    fn copies_inputs_in(&self) -> bool {
        false
    }

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Material, scope);
        declare_objects(self.objects.iter().flatten(), scope);
    }
}

impl Rules for WorldHdri {
    const EXAMPLE: &str = r#""path": "assets/images/sky.hdr", "strength": 1"#;

    fn copies_inputs_in(&self) -> bool {
        false
    }

    fn declare(&self, _: &mut Scope) {}
}

impl Rules for CheckAssets {
    const EXAMPLE: &str = r#""strict": true"#;

    fn declare(&self, _: &mut Scope) {}
}

impl Rules for PackAssets {
    const EXAMPLE: &str = r#""scene": "Scene""#;

    fn declare(&self, _: &mut Scope) {}
}

impl Preset {
    pub fn format(self) -> ExportFormat {
        match self {
            Self::Godot | Self::Web => ExportFormat::Glb,
            Self::Unity | Self::Unreal => ExportFormat::Fbx,
            Self::Print => ExportFormat::Stl,
        }
    }
}

impl ExportChoice {
    pub fn fault(&self, format: ExportFormat) -> Option<String> {
        let format = if format == ExportFormat::Gltf { ExportFormat::Glb } else { format };
        let preset = self.preset.filter(|preset| preset.format() != format)?;
        Some(format!("must be a .{} for {}", crate::wording::tag(&preset.format()), crate::wording::tag(&preset)))
    }
}

impl ExportFormat {
    pub fn fault(self, path: &ProjectPath) -> Option<String> {
        let (format, name) = (crate::wording::tag(&self), path.file_name().to_lowercase());
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        if !path.as_str().starts_with("exports/") {
            return Some("must be under exports/".into());
        }
        (extension != format && !(self == Self::Usd && ["usda", "usdc", "usdz"].contains(&extension)))
            .then(|| format!("must end in .{format}"))
    }
}

impl Rules for ExportScene {
    const EXAMPLE: &str = r#""format": "glb", "path": "exports/room.glb""#;

    fn declare(&self, scope: &mut Scope) {
        scope.paths.insert(self.path.clone());
    }

    fn check(&self, faults: &mut Faults) {
        self.format
            .fault(&self.path)
            .or(self.choice.fault(self.format))
            .into_iter()
            .for_each(|fault| faults.add_at("path", fault));
    }
}
