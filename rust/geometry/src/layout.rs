//! One scene as it renders: its objects' surfaces in the world, and where they meet.

use std::sync::{Arc, OnceLock};

use glam::Vec3;
use parry3d::{
    bounding_volume::{Aabb, BoundingVolume},
    partitioning::Bvh,
};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::{
    checks::{contact::Contact, frame::Frustum},
    part::{Part, gap},
    space::Related,
};

/// Surfaces this close, in metres, touch.
pub const CONTACT_METRES: f32 = 0.002;

/// Any object of the scene, also a light or a hidden one. Its surfaces, if it has any, include all that it instances.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub name: String,
    pub parent: Option<String>,
    /// The `Body::` bits.
    pub traits: u32,
}

impl Body {
    pub const HAS_MATERIAL: u32 = 1;
    pub const EMPTY_SLOT: u32 = 1 << 1;
    /// A material reads UVs that the mesh lacks.
    pub const LACKS_UV: u32 = 1 << 2;
    /// Animated, constrained or simulated: where it is now need not be where it rests.
    pub const MOVES: u32 = 1 << 3;
    pub const GLOWS: u32 = 1 << 4;
    /// Fog or a light's stand-in: nothing to stand on or collide with.
    pub const INTANGIBLE: u32 = 1 << 5;
    /// Its faces come from a curve, text or node graph, whose seams are not the artist's doing.
    pub const GENERATED: u32 = 1 << 6;

    pub(crate) fn is(&self, bits: u32) -> bool {
        self.traits & bits != 0
    }
}

/// A shape, by its key, under the first three rows of a world matrix.
pub struct Placement {
    pub body: usize,
    pub shape: u64,
    pub rows: [[f32; 4]; 3],
}

#[derive(Clone, Debug, Deserialize)]
pub struct Camera {
    pub name: String,
    pub position: [f32; 3],
    pub forward: [f32; 3],
    /// The frame's corners in the world, in order round it. None for a panorama.
    pub corners: Option<[[f32; 3]; 4]>,
    pub orthographic: bool,
    pub clip: [f32; 2],
}

/// What a scene has besides surfaces.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Setting {
    pub name: String,
    pub metres_per_unit: f32,
    pub camera: Option<Camera>,
    /// It renders its strips, and so needs no camera or light of its own.
    pub plays_strips: bool,
    /// Where the lights that shine are.
    pub lights: Vec<[f32; 3]>,
    /// The world's radiance, or 1 if a texture or the engine's own studio gives light.
    pub ambient: f32,
    pub faults: Vec<Fault>,
}

/// A problem that only Blender can find.
#[derive(Clone, Debug, Deserialize)]
pub struct Fault {
    pub code: model::Flaw,
    pub severity: model::Severity,
    pub object: String,
    pub message: String,
    pub other: Option<String>,
    pub number: f64,
}

pub struct Layout {
    pub setting: Setting,
    pub(crate) bodies: Vec<Body>,
    pub(crate) parts: Vec<Part>,
    pub(crate) parts_of: Vec<Vec<u32>>,
    pub(crate) bounds: Vec<Aabb>,
    /// Of the tangible parts.
    pub(crate) tree: Bvh,
    pub(crate) contacts: Vec<([u32; 2], Arc<Contact>)>,
    pub(crate) frustum: Option<Frustum>,
    pub(crate) by_name: FxHashMap<String, usize>,
    /// Worked out when an expectation first asks.
    pub(crate) below: OnceLock<Related>,
    pub(crate) buried: OnceLock<Related>,
}

impl Layout {
    pub(crate) fn metres(&self, length: f32) -> f32 {
        length * self.setting.metres_per_unit
    }

    pub(crate) fn tolerance(&self) -> f32 {
        CONTACT_METRES / self.setting.metres_per_unit
    }

    pub(crate) fn part(&self, index: u32) -> &Part {
        &self.parts[index as usize]
    }

    pub(crate) fn parts_in(&self, region: Aabb) -> impl Iterator<Item = &Part> {
        self.tree.leaves(move |node| node.aabb().intersects(&region)).map(|index| self.part(index))
    }

    pub(crate) fn parts_of(&self, body: usize) -> impl Iterator<Item = &Part> + Clone {
        self.parts_of[body].iter().map(|index| self.part(*index))
    }

    /// The bodies that have a surface to stand on or collide with.
    pub(crate) fn solids(&self) -> impl Iterator<Item = usize> {
        (0..self.bodies.len())
            .filter(|body| !self.parts_of[*body].is_empty() && !self.bodies[*body].is(Body::INTANGIBLE))
    }

    /// The body, then its parent, and so on.
    pub(crate) fn lineage(&self, body: usize) -> impl Iterator<Item = usize> {
        let parent = |body: &usize| self.by_name.get(self.bodies[*body].parent.as_ref()?).copied();
        std::iter::successors(Some(body), parent).take(self.bodies.len())
    }

    /// The nearest of the parts that `accepts`, with the nearest points, the first on `from`.
    pub(crate) fn nearest<'a>(
        &self,
        from: impl IntoIterator<Item = &'a Part>,
        accepts: impl Fn(&Part) -> bool,
    ) -> Option<(f32, &Part, (Vec3, Vec3))> {
        self.nearest_in(&self.tree, from, accepts)
    }

    /// The same, among the parts in a tree of their own.
    pub(crate) fn nearest_in<'a>(
        &self,
        tree: &Bvh,
        from: impl IntoIterator<Item = &'a Part>,
        accepts: impl Fn(&Part) -> bool,
    ) -> Option<(f32, &Part, (Vec3, Vec3))> {
        from.into_iter().fold(None, |best, own| {
            let limit = best.map_or(f32::MAX, |(distance, ..)| distance);
            let to_part = |index, limit| {
                let part =
                    Some(self.part(index)).filter(|part| accepts(part) && gap(&own.bounds, &part.bounds) < limit)?;
                own.nearest(part, limit)
            };
            let found = tree.find_best(limit, |node, _| gap(&own.bounds, &node.aabb()), to_part);
            found.map(|(index, (distance, points))| (distance, self.part(index), points)).or(best)
        })
    }
}
