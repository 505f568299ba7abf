//! How two parts meet. It depends on those two alone, so it is worked out once for as long as neither changes.

use glam::Vec3;
use parry3d::bounding_volume::{Aabb, BoundingVolume};

use crate::{
    part::Part,
    triangle::{
        Corners, {self},
    },
};

/// Faces closer than this flicker.
const SAME_PLANE: f32 = 2e-5;
/// The crossing faces that a depth is judged on, and the shared patches that are tested for being seen.
const SAMPLES: usize = 64;

#[derive(Clone, Default)]
pub struct Contact {
    pub touching: bool,
    /// The shortest move along a crossing face's normal that parts them.
    pub depth: f32,
    /// That depth as a share of the smaller part's size in that direction.
    pub share: f32,
    /// The smaller lies wholly in the solid of the other.
    pub buried: bool,
    pub patches: Vec<Patch>,
}

/// Where faces of both lie in one plane and face the same way.
#[derive(Clone, Copy)]
pub struct Patch {
    pub area: f32,
    pub middle: Vec3,
    pub normal: Vec3,
}

pub fn size(bounds: &Aabb) -> f32 {
    bounds.extents().max_element()
}

fn span(points: &[Vec3], normal: Vec3, origin: Vec3) -> (f32, f32) {
    points
        .iter()
        .map(|point| normal.dot(*point - origin))
        .fold((f32::MAX, f32::MIN), |(low, high), at| (low.min(at), high.max(at)))
}

fn thinned<T: Copy>(all: &[T]) -> impl Iterator<Item = T> {
    all.iter().copied().step_by(all.len().div_ceil(SAMPLES).max(1))
}

impl Contact {
    /// `thorough` also finds depth and coincident faces; without it the first touch ends the search.
    pub fn between(one: &Part, other: &Part, tolerance: f32, thorough: bool) -> Self {
        let (few, many) =
            if one.shape.triangles.len() <= other.shape.triangles.len() { (one, other) } else { (other, one) };
        let same_plane = SAME_PLANE.max(one.bounds.center().abs().max_element() * 4.0 * f32::EPSILON);
        let both_open = !one.shape.is_closed() && !other.shape.is_closed();
        let (mut contact, mut crossing) = (Self::default(), [Vec::new(), Vec::new()]);
        for own in few.triangles_in(many.bounds.loosened(tolerance)) {
            for met in many.triangles_in(Aabb::from_points(own).loosened(tolerance)) {
                if !contact.touching {
                    let (here, there) = triangle::nearest(own, met);
                    contact.touching = here.distance(there) <= tolerance;
                }
                if contact.touching && !thorough {
                    return contact;
                }
                let Some((normal, other_normal)) =
                    triangle::normal(own).zip(triangle::normal(met)).filter(|_| contact.touching)
                else {
                    continue;
                };
                let facing = normal.dot(other_normal);
                if facing > 0.999 || (both_open && facing < -0.999) {
                    contact.patches.extend(triangle::shared(own, met, same_plane).map(|(area, middle)| Patch {
                        area,
                        middle,
                        normal,
                    }));
                } else if triangle::piercing(own, met, same_plane)
                    .or_else(|| triangle::piercing(met, own, same_plane))
                    .is_some()
                {
                    crossing[0].push(own);
                    crossing[1].push(met);
                }
            }
        }
        let (small, large) = if size(&one.bounds) <= size(&other.bounds) { (one, other) } else { (other, one) };
        if contact.touching {
            contact.measure([few, many], &crossing, small);
        } else if large.bounds.contains(&small.bounds) && large.contains(small.triangle(0)[0]) {
            contact.buried = true;
        }
        let total: f32 = contact.patches.iter().map(|patch| patch.area).sum();
        if contact.patches.len() > SAMPLES {
            contact.patches = thinned(&contact.patches).collect();
            let each = total / contact.patches.len() as f32;
            contact.patches.iter_mut().for_each(|patch| patch.area = each);
        }
        contact
    }

    fn measure(&mut self, parts: [&Part; 2], crossing: &[Vec<Corners>; 2], small: &Part) {
        if crossing[0].is_empty() {
            return;
        }
        let hulls = parts.map(Part::hull);
        let moves = [0, 1].into_iter().flat_map(|side| {
            let (hull, solid) = (&hulls[1 - side], parts[side].shape.is_closed());
            thinned(&crossing[side]).filter_map(move |face| {
                let normal = triangle::normal(face)?;
                let (low, high) = span(hull, normal, face[0]);
                // An open surface has no inside, so either way out will do.
                Some((if solid { -low } else { high.min(-low) }, normal))
            })
        });
        if let Some((depth, normal)) = moves.min_by(|a, b| a.0.total_cmp(&b.0)) {
            let (low, high) = span(&hulls[usize::from(!std::ptr::eq(small, parts[0]))], normal, Vec3::ZERO);
            (self.depth, self.share) = (depth, depth / (high - low).max(depth));
        }
    }
}
