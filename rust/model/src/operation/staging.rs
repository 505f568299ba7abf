//! Operations on lights, cameras, the world and render settings.

use super::{Rules, fields::*};
use crate::{Kind, Scope, input::Faults};

choices! {
    LightType "SCREAMING_SNAKE_CASE" { Point, Area, Sun, Spot }
    Engine "SCREAMING_SNAKE_CASE" { Cycles, Eevee, Workbench }
}

fields! {
    LightValues {
        light_type: Option<LightType>,
        /// Another name for `light_type`.
        kind: Option<LightType>,
        /// Watts; for a sun, watts per square metre.
        energy: Option<NotNegative>,
        color: Option<Color>,
        /// Kelvin. It tints the colour.
        #[schemars(range(min = 800, max = 20000))]
        temperature: Option<f64>,
        /// An area light's width, a bulb's radius, or the sun's angle in radians. Larger is softer.
        size: Option<NotNegative>,
        /// A spot's cone, in radians.
        #[schemars(range(min = 0.0175, max = 3.15))]
        spot_size: Option<f64>,
        spot_blend: Option<Fraction>,
    }

    /// Makes a light; a point light unless told otherwise.
    CreateLight {
        #[serde(flatten)]
        object: NewObject,
        #[serde(flatten)]
        values: LightValues,
        /// An object or point to shine at, in place of `rotation`.
        target: Option<Target>,
    }

    /// Changes a light. What is left out stays.
    EditLight {
        name: Name,
        #[serde(flatten)]
        values: LightValues,
    }

    Focus {
        /// The f-stop. Smaller blurs more.
        aperture: Option<Positive>,
        focus_distance: Option<NotNegative>,
        focus_object: Option<Name>,
        /// Off turns depth of field off.
        enabled: Option<bool>,
    }

    CameraValues {
        /// Millimetres.
        #[schemars(range(min = 1))]
        lens: Option<f64>,
        /// Makes it orthographic, this many metres across.
        ortho_scale: Option<Positive>,
        clip_start: Option<Positive>,
        clip_end: Option<Positive>,
        /// Lens shift in X and Y, as shares of the frame.
        shift: Option<[f64; 2]>,
        dof: Option<Focus>,
    }

    /// Makes a camera. `set_camera` makes it the scene's.
    CreateCamera {
        #[serde(flatten)]
        object: NewObject,
        #[serde(flatten)]
        values: CameraValues,
        /// An object or point to look at, in place of `rotation`.
        target: Option<Target>,
    }

    /// Changes a camera. What is left out stays.
    EditCamera {
        name: Name,
        #[serde(flatten)]
        values: CameraValues,
    }

    /// Makes a camera the scene's.
    SetCamera {
        name: Name,
    }

    Sky {
        /// Radians above the horizon.
        sun_elevation: Option<f64>,
        /// Radians.
        sun_rotation: Option<f64>,
    }

    /// Sets the scene's background to a colour or a physical sky. A world that other scenes use is copied first.
    World {
        color: Option<Color>,
        sky: Option<Sky>,
        strength: Option<NotNegative>,
    }

    /// Sets how the scene renders. What is left out stays.
    RenderSettings {
        /// Giving a size also sets the resolution percentage to 100.
        #[schemars(range(min = 4, max = 65536))]
        width: Option<u32>,
        #[schemars(range(min = 4, max = 65536))]
        height: Option<u32>,
        #[schemars(range(min = 1, max = 16_777_216))]
        samples: Option<u32>,
        frame_start: Option<Frame>,
        frame_end: Option<Frame>,
        #[schemars(range(min = 1, max = 32767))]
        fps: Option<f64>,
        /// Renders the scene's strips in place of its camera.
        #[serde(rename(deserialize = "useSequencer"))]
        use_sequencer: Option<bool>,
        engine: Option<Engine>,
        denoise: Option<bool>,
        transparent: Option<bool>,
        /// Such as AgX, Filmic or Standard.
        view_transform: Option<String>,
        /// Such as `AgX - Punchy`.
        look: Option<String>,
        #[schemars(range(min = -32, max = 32))]
        exposure: Option<f64>,
    }
}

impl LightValues {
    fn check(&self, faults: &mut Faults) {
        if self.light_type.zip(self.kind).is_some_and(|(one, other)| one != other) {
            faults.add_at("kind", "disagrees with light_type; give one of them");
        }
    }
}

fn check_aim(object: &NewObject, target: Option<&Target>, faults: &mut Faults) {
    object.pose.check(faults);
    if target.is_some() && object.pose.rotation.is_some() {
        faults.add_at("target", "give target or rotation, not both");
    }
}

impl Rules for CreateLight {
    const EXAMPLE: &str = r#""name": "Key", "light_type": "AREA", "location": [2, -2, 3], "energy": 200, "size": 1, "target": [0, 0, 0.7]"#;

    fn declare(&self, scope: &mut Scope) {
        self.object.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        check_aim(&self.object, self.target.as_ref(), faults);
        self.values.check(faults);
    }
}

impl Rules for EditLight {
    const EXAMPLE: &str = r#""name": "Lamp", "energy": 60, "temperature": 2700"#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        self.values.check(faults);
    }
}

impl Rules for CreateCamera {
    const EXAMPLE: &str = r#""name": "Wide", "location": [3, -4, 1.6], "target": [0, 0, 0.8], "lens": 35"#;

    fn declare(&self, scope: &mut Scope) {
        self.object.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        check_aim(&self.object, self.target.as_ref(), faults);
    }
}

impl Rules for EditCamera {
    const EXAMPLE: &str = r#""name": "Camera", "lens": 85, "dof": {"aperture": 2.8, "focus_object": "Mug"}"#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }
}

impl Rules for SetCamera {
    const EXAMPLE: &str = r#""name": "Camera""#;

    fn declare(&self, _: &mut Scope) {}
}

impl Rules for World {
    const EXAMPLE: &str = r#""color": [0.05, 0.07, 0.12], "strength": 1"#;

    fn declare(&self, _: &mut Scope) {}

    fn check(&self, faults: &mut Faults) {
        if self.color.is_some() && self.sky.is_some() {
            faults.add_at("sky", "give color or sky, not both");
        }
    }
}

impl Rules for RenderSettings {
    const EXAMPLE: &str = r#""width": 1280, "height": 720, "samples": 64, "engine": "CYCLES""#;

    fn declare(&self, _: &mut Scope) {}

    fn check(&self, faults: &mut Faults) {
        if self.frame_start.as_ref().zip(self.frame_end.as_ref()).is_some_and(|(start, end)| end.0 < start.0) {
            faults.add_at("frame_end", "is before frame_start");
        }
    }
}
