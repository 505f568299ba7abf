//! Operations on keyframes and constraints.

use serde_json::Value;

use super::{Rules, fields::*};
use crate::{BlockName, Kind, Scope, input::Faults};

choices! {
    Interpolation "SCREAMING_SNAKE_CASE" {
        Constant, Linear, Bezier, Sine, Quad, Cubic, Quart, Quint, Expo, Circ, Back, Bounce, Elastic,
    }
}

fields! {
    Key {
        frame: Frame,
        value: Value,
        /// Towards the next key.
        interpolation: Option<Interpolation>,
    }

    /// Keys one property of an object or of other data.
    Keyframes {
        /// The object.
        name: Option<Name>,
        /// Other data in place of `name`, such as `material:Glow`.
        target: Option<BlockName>,
        /// A Python path: `location`, `rotation`, `scale`, `hide_render`, `data.energy`, `data.lens`.
        #[schemars(length(min = 1))]
        path: String,
        #[schemars(length(min = 1, max = 100_000))]
        keys: Vec<Key>,
        /// The action to write into, which is made and assigned if need be. Without it, a person's action is refused.
        action: Option<Name>,
        /// For keys that give none. BEZIER by default.
        interpolation: Option<Interpolation>,
    }

    /// Removes an object's keyframes: all, or those of one path.
    ClearAnimation {
        name: Name,
        path: Option<String>,
    }

    /// Adds a constraint of any type, or changes the one of that label.
    Constraint {
        /// The object.
        name: Name,
        /// Blender's type, such as TRACK_TO, COPY_LOCATION or CHILD_OF.
        constraint: String,
        target: Option<Name>,
        /// The constraint's own name.
        label: Option<Name>,
        /// Its properties, by their Python names.
        settings: Option<Settings>,
    }

    /// Removes a constraint.
    RemoveConstraint {
        /// The object.
        name: Name,
        /// The constraint's name, or its type if there is only one of that type.
        constraint: String,
    }

    /// Sends an object along a curve, from one end to the other.
    FollowPath {
        name: Name,
        /// A curve object.
        path: Name,
        /// By default the scene's first frame.
        frame_start: Option<Frame>,
        /// By default the scene's last frame.
        frame_end: Option<Frame>,
        /// Turns it along the path. On by default.
        follow: Option<bool>,
        /// LINEAR by default.
        interpolation: Option<Interpolation>,
    }
}

impl Rules for Keyframes {
    const EXAMPLE: &str = r#""name": "Mug", "path": "location", "keys": [{"frame": 1, "value": [0, 0, 1]}, {"frame": 24, "value": [0.5, 0, 1]}]"#;

    fn declare(&self, scope: &mut Scope) {
        declare_objects(&self.name, scope);
        self.target.iter().for_each(|target| scope.add(target.clone()));
        self.action.iter().for_each(|action| action.declare(Kind::Action, scope));
    }

    fn check(&self, faults: &mut Faults) {
        one_of(&[("name", self.name.is_some()), ("target", self.target.is_some())], faults);
    }
}

impl Rules for ClearAnimation {
    const EXAMPLE: &str = r#""name": "Lamp""#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }
}

impl Rules for Constraint {
    const EXAMPLE: &str = r#""name": "Camera", "constraint": "TRACK_TO", "target": "Mug""#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        if self.target.as_ref() == Some(&self.name) {
            faults.add_at("target", "an object cannot be its own target");
        }
    }
}

impl Rules for RemoveConstraint {
    const EXAMPLE: &str = r#""name": "Lamp", "constraint": "TRACK_TO""#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }
}

impl Rules for FollowPath {
    const EXAMPLE: &str = r#""name": "Camera", "path": "Track", "frame_start": 1, "frame_end": 48"#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }
}
