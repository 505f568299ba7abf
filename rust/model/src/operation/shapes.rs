//! Operations that make or reshape geometry.

use super::{
    Rules,
    fields::{one_of, *},
};
use crate::{Kind, Scope, input::Faults};

choices! {
    Primitive "snake_case" { Cube, UvSphere, Plane, Cylinder, Cone, Torus, IcoSphere, Grid }
    AlignX "SCREAMING_SNAKE_CASE" { Left, Center, Right, Justify, Flush }
    AlignY "SCREAMING_SNAKE_CASE" { Top, TopBaseline, Center, BottomBaseline, Bottom }
    BooleanMode "SCREAMING_SNAKE_CASE" { Difference, Union, Intersect }
}

fields! {
    /// Makes a primitive with UVs, at Blender's default size: a cube is 2 wide.
    CreateMesh {
        #[serde(flatten)]
        object: NewObject,
        /// Or give `vertices` and `faces`.
        primitive: Option<Primitive>,
        /// In place of a primitive, as for `mesh_from_data`.
        #[schemars(length(min = 1))]
        vertices: Option<Vec<Vector>>,
        faces: Option<Vec<Vec<u32>>>,
        /// The size in metres, in place of `scale`. The mesh is built at this size, so bevels stay even.
        dimensions: Option<[NotNegative; 3]>,
        /// Steps round a sphere, cylinder, cone or torus; cells along a grid's X.
        #[schemars(range(min = 1))]
        segments: Option<u32>,
        /// Rings of a sphere or torus; cells along a grid's Y.
        #[schemars(range(min = 1))]
        rings: Option<u32>,
        /// For an ico sphere.
        #[schemars(range(min = 1, max = 10))]
        subdivisions: Option<u32>,
        /// A cone's top radius, where its base has 1.
        top_radius: Option<NotNegative>,
        /// A torus's tube radius, where its ring has 1.
        minor_radius: Option<Positive>,
        /// Smooth shading that keeps sharp edges.
        smooth: Option<bool>,
    }

    /// Makes a mesh from vertices and faces, with box-projected UVs.
    MeshFromData {
        #[serde(flatten)]
        object: NewObject,
        #[schemars(length(min = 1))]
        vertices: Vec<Vector>,
        /// Vertex indices from 0, anticlockwise as seen from outside.
        faces: Vec<Vec<u32>>,
        edges: Option<Vec<[u32; 2]>>,
        smooth: Option<bool>,
    }

    /// Makes a solid by raising a closed XY outline along Z.
    ExtrudeOutline {
        #[serde(flatten)]
        object: NewObject,
        #[schemars(length(min = 3, max = 10000))]
        outline: Vec<[f64; 2]>,
        height: Positive,
        smooth: Option<bool>,
    }

    /// Spins a profile round Z. Ends at radius 0 close the shape.
    Lathe {
        #[serde(flatten)]
        object: NewObject,
        /// `[radius, z]` points.
        #[schemars(length(min = 2))]
        profile: Vec<[f64; 2]>,
        #[schemars(range(min = 3))]
        segments: Option<u32>,
        /// On by default.
        smooth: Option<bool>,
    }

    /// Makes a curve through points: a path to follow or, with a radius, a tube.
    CreateCurve {
        #[serde(flatten)]
        object: NewObject,
        #[schemars(length(min = 2, max = 10000))]
        points: Vec<Vector>,
        /// The tube's radius.
        bevel: Option<NotNegative>,
        /// Bends through the points (the default), or runs straight between them.
        smooth: Option<bool>,
        closed: Option<bool>,
    }

    /// Makes a text object, lying in its XY plane.
    Text {
        #[serde(flatten)]
        object: NewObject,
        #[schemars(length(min = 1))]
        body: String,
        size: Option<Positive>,
        extrude: Option<NotNegative>,
        align_x: Option<AlignX>,
        align_y: Option<AlignY>,
    }

    /// Makes an empty: a parent, a target or, with `instance`, a placed copy of a collection.
    CreateEmpty {
        #[serde(flatten)]
        object: NewObject,
        size: Option<Positive>,
        /// A collection to show here.
        instance: Option<Name>,
    }

    /// Cuts, joins or intersects a mesh with another, for good. For a live one, add a BOOLEAN modifier.
    Boolean {
        name: Name,
        /// The other mesh. It is deleted afterwards.
        tool: Name,
        /// DIFFERENCE by default.
        mode: Option<BooleanMode>,
        keep_tool: Option<bool>,
    }

    /// Merges meshes into `name`, and deletes them.
    Join {
        name: Name,
        #[schemars(length(min = 1))]
        objects: Vec<Name>,
    }

    /// Sets smooth or flat shading.
    Shade {
        name: Name,
        /// On by default.
        smooth: Option<bool>,
        /// Edges sharper than this, in radians, stay sharp. By default 40 degrees.
        #[schemars(range(min = 0, max = 3.15))]
        angle: Option<f64>,
    }
}

fn check_corners(vertices: usize, faces: &[Vec<u32>], edges: &[[u32; 2]], faults: &mut Faults) {
    let faces = faces.iter().enumerate().map(|(index, face)| ("faces", index, face.as_slice(), 3));
    let edges = edges.iter().enumerate().map(|(index, edge)| ("edges", index, edge.as_slice(), 2));
    for (list, index, corners, least) in faces.chain(edges) {
        let mut sorted = corners.to_vec();
        sorted.sort_unstable();
        let fault = match sorted.last() {
            Some(last) if *last as usize >= vertices => {
                format!("vertex {last} is out of range; the last is {}", vertices - 1)
            }
            _ if sorted.len() < least => format!("needs at least {least} vertices"),
            _ if sorted.windows(2).any(|pair| pair[0] == pair[1]) => "uses a vertex twice".into(),
            _ => continue,
        };
        faults.add_at(&format!("{list}[{index}]"), fault);
    }
}

impl Rules for CreateMesh {
    const EXAMPLE: &str =
        r#""name": "Desk_Top", "primitive": "cube", "location": [0, 0, 0.73], "dimensions": [1.6, 0.7, 0.04]"#;

    fn declare(&self, scope: &mut Scope) {
        self.object.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        use Primitive::*;
        self.object.pose.check_dimensions(self.dimensions.as_ref(), faults);
        one_of(&[("primitive", self.primitive.is_some()), ("vertices", self.vertices.is_some())], faults);
        match (&self.vertices, &self.faces) {
            (Some(vertices), Some(faces)) => check_corners(vertices.len(), faces, &[], faults),
            (None, None) => {}
            _ => faults.add_at("faces", "give vertices and faces together"),
        }
        let extents = if matches!(self.primitive, Some(Plane | Grid)) { 2 } else { 3 };
        if self.dimensions.iter().any(|size| size[..extents].iter().any(|length| length.0 == 0.0)) {
            faults.add_at("dimensions", "a zero size flattens the object; use a small value");
        }
        let options: [(_, _, &[_]); 5] = [
            ("segments", self.segments.is_some(), &[UvSphere, Cylinder, Cone, Torus, Grid]),
            ("rings", self.rings.is_some(), &[UvSphere, Torus, Grid]),
            ("subdivisions", self.subdivisions.is_some(), &[IcoSphere]),
            ("top_radius", self.top_radius.is_some(), &[Cone]),
            ("minor_radius", self.minor_radius.is_some(), &[Torus]),
        ];
        for (field, ..) in options
            .iter()
            .filter(|(_, given, takers)| *given && !self.primitive.is_some_and(|shape| takers.contains(&shape)))
        {
            faults.add_at(
                field,
                format!(
                    "does not apply to a {}",
                    self.primitive.as_ref().map_or("mesh from vertices".into(), crate::wording::tag)
                ),
            );
        }
        for (field, steps) in [("segments", self.segments), ("rings", self.rings)] {
            if self.primitive != Some(Grid) && steps.is_some_and(|steps| steps < 3) {
                faults.add_at(field, "must be at least 3 for a round shape");
            }
        }
    }

    fn faces(&self) -> u64 {
        let (segments, rings) = (u64::from(self.segments.unwrap_or(32)), u64::from(self.rings.unwrap_or(16)));
        let Some(primitive) = self.primitive else { return self.faces.iter().flatten().count() as u64 };
        match primitive {
            Primitive::Cube | Primitive::Plane => 6,
            Primitive::Cylinder | Primitive::Cone => segments,
            Primitive::UvSphere | Primitive::Torus | Primitive::Grid => segments * rings,
            Primitive::IcoSphere => 5 << (2 * self.subdivisions.unwrap_or(2)),
        }
    }
}

impl Rules for MeshFromData {
    const EXAMPLE: &str =
        r#""name": "Ramp", "vertices": [[0, 0, 0], [1, 0, 0], [1, 1, 0.3], [0, 1, 0.3]], "faces": [[0, 1, 2, 3]]"#;

    fn declare(&self, scope: &mut Scope) {
        self.object.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        self.object.pose.check(faults);
        check_corners(self.vertices.len(), &self.faces, self.edges.as_deref().unwrap_or_default(), faults);
    }

    fn faces(&self) -> u64 {
        self.faces.len() as u64
    }
}

impl Rules for ExtrudeOutline {
    const EXAMPLE: &str =
        r#""name": "Counter", "outline": [[0, 0], [2, 0], [2, 0.6], [0.6, 0.6], [0.6, 2], [0, 2]], "height": 0.9"#;

    fn declare(&self, scope: &mut Scope) {
        self.object.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        self.object.pose.check(faults);
        let points = &self.outline;
        let sides: Vec<_> =
            (0..points.len()).map(|index| (points[index], points[(index + 1) % points.len()])).collect();
        let turn =
            |(a, b): ([f64; 2], [f64; 2]), c: [f64; 2]| (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
        let parts = |one, other: ([f64; 2], [f64; 2])| turn(one, other.0) * turn(one, other.1) < 0.0;
        if sides
            .iter()
            .enumerate()
            .any(|(index, one)| sides[..index].iter().any(|other| parts(*one, *other) && parts(*other, *one)))
        {
            faults.add_at("outline", "crosses itself");
        } else if sides.iter().map(|side| turn(*side, points[0])).sum::<f64>().abs() < 1e-12 {
            faults.add_at("outline", "encloses no area");
        }
    }
}

impl Rules for Lathe {
    const EXAMPLE: &str = r#""name": "Vase", "profile": [[0, 0], [0.06, 0], [0.09, 0.1], [0.04, 0.22], [0.05, 0.26]]"#;

    fn declare(&self, scope: &mut Scope) {
        self.object.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        self.object.pose.check(faults);
        if self.profile.iter().any(|[radius, _]| *radius < 0.0) {
            faults.add_at("profile", "a radius is negative");
        } else if self.profile.iter().all(|[radius, _]| *radius == 0.0) {
            faults.add_at("profile", "every radius is 0");
        }
    }

    fn faces(&self) -> u64 {
        self.profile.len() as u64 * u64::from(self.segments.unwrap_or(32))
    }
}

impl Rules for CreateCurve {
    const EXAMPLE: &str =
        r#""name": "Cable", "points": [[0, 0, 0.7], [0.2, 0.1, 0.3], [0.5, 0, 0.01]], "bevel": 0.004"#;

    fn declare(&self, scope: &mut Scope) {
        self.object.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        self.object.pose.check(faults);
    }
}

impl Rules for Text {
    const EXAMPLE: &str = r#""name": "Sign", "body": "Open", "size": 0.2, "extrude": 0.01, "rotation": [1.5708, 0, 0]"#;

    fn declare(&self, scope: &mut Scope) {
        self.object.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        self.object.pose.check(faults);
    }

    fn faces(&self) -> u64 {
        self.body.chars().count() as u64 * 200
    }
}

impl Rules for CreateEmpty {
    const EXAMPLE: &str = r#""name": "Focus", "location": [0, 0, 1]"#;

    fn declare(&self, scope: &mut Scope) {
        self.object.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        self.object.pose.check(faults);
    }
}

impl Rules for Boolean {
    const EXAMPLE: &str = r#""name": "Wall", "tool": "Window_Cut""#;

    fn declare(&self, scope: &mut Scope) {
        declare_objects([&self.name].into_iter().chain((self.keep_tool != Some(true)).then_some(&self.tool)), scope);
    }

    fn check(&self, faults: &mut Faults) {
        if self.name == self.tool {
            faults.add_at("tool", "an object cannot cut itself");
        }
    }
}

impl Rules for Join {
    const EXAMPLE: &str = r#""name": "Chair_Seat", "objects": ["Chair_Back"]"#;

    fn declare(&self, scope: &mut Scope) {
        declare_objects(self.objects.iter().chain([&self.name]), scope);
    }
}

impl Rules for Shade {
    const EXAMPLE: &str = r#""name": "Vase", "smooth": true"#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }
}
