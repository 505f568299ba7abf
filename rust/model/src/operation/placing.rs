//! Operations that put objects somewhere.

use super::{Rules, fields::*};
use crate::{Kind, Scope, input::Faults};

/// Linked copies from one operation.
const MAX_COPIES: u64 = 10_000;

choices! {
    Side "snake_case" { Left, Right, Front, Back, Below }
    Pattern "snake_case" { Row, Grid, Ring }
}

fields! {
    /// Sets an object's own location, rotation or size. What is left out stays.
    Transform {
        name: Name,
        #[serde(flatten)]
        pose: Pose,
        /// The size in metres along its own axes, in place of `scale`.
        dimensions: Option<[NotNegative; 3]>,
        /// Added to the location.
        move_by: Option<Vector>,
    }

    /// Moves an object, with its children, until it meets another.
    Place {
        name: Name,
        /// Sets it down on this object: where it is if that is above the surface, else in the middle.
        on: Option<Name>,
        /// Puts it next to this object, centred, with their bases level.
        beside: Option<Name>,
        /// Slides it along one axis until it meets this object.
        against: Option<Name>,
        /// Which side of the other: left is -X, front is -Y. By default right for `beside`, the nearest for `against`.
        side: Option<Side>,
        /// Metres to leave between them.
        gap: Option<NotNegative>,
        /// For `on`: X and Y from the middle of the other object.
        offset: Option<[f64; 2]>,
        /// For `on`: take the highest surface at or below this world height, such as one board of a shelf.
        below: Option<f64>,
    }

    /// Turns a camera or light to face a target; any other object turns its front (-Y) to it.
    LookAt {
        name: Name,
        /// An object's middle, or a point.
        target: Target,
    }

    /// Moves a camera so that objects just fill its frame. Makes the camera if there is none of that name.
    FrameObjects {
        name: Name,
        /// Names or patterns such as `Desk_*`.
        #[schemars(length(min = 1))]
        objects: Vec<String>,
        /// From the objects towards the camera. By default the way that it looks now.
        direction: Option<Vector>,
        /// Free space on each side, as a share of the frame. By default 0.08.
        #[schemars(range(min = 0, max = 0.45))]
        margin: Option<f64>,
    }

    /// Lays out linked copies, named `NAME_2`, `NAME_3` and so on. The object itself is the first.
    Repeat {
        name: Name,
        pattern: Pattern,
        /// How many in all; for a grid, along X.
        #[schemars(range(min = 1))]
        count: u32,
        /// For a grid: how many along Y.
        #[schemars(range(min = 1))]
        rows: Option<u32>,
        /// For a row or grid: the step between copies.
        spacing: Option<Vector>,
        /// For a ring: the point that the copies turn round. By default the origin.
        center: Option<Vector>,
        /// Names the copies in place of `name`.
        prefix: Option<Name>,
        /// Copies all below it too. By default only for an empty, such as an imported model.
        with_children: Option<bool>,
    }
}

impl Rules for Transform {
    const EXAMPLE: &str = r#""name": "Desk_Top", "location": [0, 0, 0.85]"#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        self.pose.check_dimensions(self.dimensions.as_ref(), faults);
        let Pose { location, rotation, scale } = self.pose;
        if [location, rotation, scale, self.move_by].iter().all(Option::is_none) && self.dimensions.is_none() {
            faults.add("give at least one of location, rotation, scale, dimensions, move_by");
        }
    }
}

impl Rules for Place {
    const EXAMPLE: &str = r#""name": "Mug", "on": "Desk_Top", "offset": [0.4, -0.1]"#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        one_of(
            &[("on", self.on.is_some()), ("beside", self.beside.is_some()), ("against", self.against.is_some())],
            faults,
        );
        if [&self.on, &self.beside, &self.against].into_iter().flatten().any(|other| *other == self.name) {
            faults.add("an object cannot be placed by itself");
        }
        if self.on.is_some() && self.side.is_some() {
            faults.add_at("side", "goes with beside or against");
        }
        if self.on.is_none() && (self.offset.is_some() || self.below.is_some()) {
            faults.add("offset and below go with on");
        }
    }
}

impl Rules for LookAt {
    const EXAMPLE: &str = r#""name": "Camera", "target": "Desk_Top""#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }
}

impl Rules for FrameObjects {
    const EXAMPLE: &str = r#""name": "Camera", "objects": ["Desk_*"], "direction": [1, -2, 0.8]"#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        if self.direction == Some([0.0; 3]) {
            faults.add_at("direction", "has no length");
        }
    }
}

impl Repeat {
    fn total(&self) -> u64 {
        u64::from(self.count) * u64::from(self.rows.unwrap_or(1))
    }

    fn copy_name(&self, number: u64) -> Name {
        Name(format!("{}_{number}", self.prefix.as_ref().unwrap_or(&self.name).0))
    }
}

impl Rules for Repeat {
    const EXAMPLE: &str = r#""name": "Book", "pattern": "row", "count": 8, "spacing": [0.035, 0, 0]"#;

    fn declare(&self, scope: &mut Scope) {
        (2..=self.total()).for_each(|number| self.copy_name(number).declare(Kind::Object, scope));
    }

    fn check(&self, faults: &mut Faults) {
        if !(2..=MAX_COPIES).contains(&self.total()) {
            faults.add_at("count", format!("the total must be from 2 to {MAX_COPIES}, found {}", self.total()));
        }
        if let Some(fault) = faults.name_fault(&self.copy_name(self.total()).0) {
            faults.add_at("prefix", fault);
        }
        if (self.pattern == Pattern::Grid) != self.rows.is_some() {
            faults.add_at("rows", "is needed for a grid, and only there");
        }
        if (self.pattern == Pattern::Ring) == self.spacing.is_some() {
            faults.add_at("spacing", "is needed for a row or grid, and only there");
        }
    }
}
