//! What a camera's frame takes in.

use glam::Vec3;
use parry3d::bounding_volume::Aabb;

use crate::{Camera, part::Part, triangle};

pub struct Frustum {
    /// A point and the inward normal of each side, then of the near and far ends.
    planes: [(Vec3, Vec3); 6],
    position: Vec3,
}

fn height((origin, normal): &(Vec3, Vec3), point: Vec3) -> f32 {
    normal.dot(point - *origin)
}

impl Frustum {
    pub fn of(camera: &Camera) -> Option<Self> {
        let (corners, position, forward) =
            (camera.corners?.map(Vec3::from), Vec3::from(camera.position), Vec3::from(camera.forward));
        let middle = corners.iter().sum::<Vec3>() / 4.0;
        let side = |index: usize| {
            let (from, to) = (corners[index], corners[(index + 1) % 4]);
            let along = if camera.orthographic { forward } else { from - position };
            let normal = along.cross(to - from).normalize_or_zero();
            (from, normal * normal.dot(middle - from).signum())
        };
        let [near, far] = camera.clip.map(|distance| position + forward * distance);
        Some(Self { planes: [side(0), side(1), side(2), side(3), (near, forward), (far, -forward)], position })
    }

    fn has(&self, point: Vec3) -> bool {
        self.planes.iter().all(|plane| height(plane, point) >= -1e-4)
    }

    /// The share of the frame's longer side that a length fills at this point. None outside the frame.
    pub fn share(&self, length: f32, point: Vec3) -> Option<f32> {
        let across = |side: usize| height(&self.planes[side], point) + height(&self.planes[side + 2], point);
        self.has(point).then(|| length / across(0).max(across(1)).max(1e-9))
    }

    pub fn holds(&self, part: &Part) -> bool {
        part.bounds.vertices().iter().all(|point| self.has(*point))
            || part.triangles().flatten().all(|point| self.has(point))
    }

    pub fn meets(&self, part: &Part) -> bool {
        let corners = part.bounds.vertices();
        let outside =
            |points: &[Vec3]| self.planes.iter().any(|plane| points.iter().all(|point| height(plane, *point) < 0.0));
        let survives = |face: [Vec3; 3]| {
            !outside(&face)
                && !self
                    .planes
                    .iter()
                    .fold(face.to_vec(), |rest, plane| triangle::clip(&rest, |point| height(plane, point)))
                    .is_empty()
        };
        !outside(&corners) && (corners.iter().all(|point| self.has(*point)) || part.triangles().any(survives))
    }

    /// About how far the camera would have to turn to see the middle of a box.
    pub fn degrees_off(&self, bounds: &Aabb) -> f32 {
        let beyond = self.planes[..4].iter().map(|plane| -height(plane, bounds.center())).fold(0.0, f32::max);
        (beyond / bounds.center().distance(self.position).max(beyond).max(1e-6)).asin().to_degrees()
    }
}
