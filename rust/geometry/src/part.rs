//! A shape at one place in the world. Queries go into the shape's own tree, so instances share it.

use std::sync::Arc;

use glam::{Affine3A, Vec3};
use parry3d::{
    bounding_volume::{Aabb, BoundingVolume},
    partitioning::{Bvh, BvhBuildStrategy},
    query::{Ray, details::local_ray_intersection_with_triangle},
};

use crate::{
    shape::Shape,
    triangle::{
        Corners, {self},
    },
};

/// With more vertices, a shape's box stands in for them where an estimate will do.
const FEW_POINTS: usize = 4096;

pub struct Part {
    pub shape: Arc<Shape>,
    pub body: usize,
    /// The same for the same shape at the same place.
    pub key: u64,
    pub bounds: Aabb,
    to_world: Affine3A,
    to_local: Option<Affine3A>,
}

fn moved(bounds: &Aabb, by: &Affine3A) -> Aabb {
    let half = Vec3::from(by.matrix3.abs() * glam::Vec3A::from(bounds.half_extents()));
    Aabb::from_half_extents(by.transform_point3(bounds.center()), half)
}

pub fn gap(one: &Aabb, other: &Aabb) -> f32 {
    (one.mins - other.maxs).max(other.mins - one.maxs).max(Vec3::ZERO).length()
}

impl Part {
    pub fn new(shape: Arc<Shape>, shape_key: u64, body: usize, to_world: Affine3A) -> Self {
        let to_local = Some(to_world.inverse()).filter(Affine3A::is_finite);
        let axes = [to_world.x_axis, to_world.y_axis, to_world.z_axis];
        let upright = axes.iter().all(|axis| axis.abs().element_sum() <= axis.abs().max_element() * 1.000_01);
        let bounds = if upright {
            moved(&shape.bounds, &to_world)
        } else {
            let points = shape.points.iter().filter(|point| shape.bounds.contains_local_point(**point));
            Aabb::from_points(points.map(|point| to_world.transform_point3(*point)))
        };
        let key = xxhash_rust::xxh3::xxh3_64_with_seed(bytemuck::cast_slice(&to_world.to_cols_array()), shape_key);
        Self { shape, body, key, bounds, to_world, to_local }
    }

    /// Wound so that its normal points the way that Blender shades it, also under a mirroring scale.
    pub fn triangle(&self, index: u32) -> Corners {
        let [a, b, c] = self.shape.triangle(index).map(|point| self.to_world.transform_point3(point));
        if self.to_world.matrix3.determinant() < 0.0 { [a, c, b] } else { [a, b, c] }
    }

    pub fn triangles(&self) -> impl Iterator<Item = Corners> {
        (0..self.shape.triangles.len() as u32).map(|index| self.triangle(index))
    }

    /// The triangles whose boxes meet a box in the world.
    pub fn triangles_in(&self, region: Aabb) -> impl Iterator<Item = Corners> {
        let local = self.to_local.map_or(self.shape.bounds, |to_local| moved(&region, &to_local));
        let leaves = self.shape.tree().leaves(move |node| node.aabb().intersects(&local));
        leaves.map(|index| self.triangle(index)).filter(move |corners| Aabb::from_points(*corners).intersects(&region))
    }

    /// Points whose hull holds the part.
    pub fn hull(&self) -> Vec<Vec3> {
        let few = self.shape.points.len() <= FEW_POINTS;
        let points = if few { self.shape.points.clone() } else { self.shape.bounds.vertices().to_vec() };
        points.into_iter().map(|point| self.to_world.transform_point3(point)).collect()
    }

    /// The distance to the first face along a unit direction, and whether that face is met from behind.
    pub fn cast(&self, from: Vec3, direction: Vec3, reach: f32) -> Option<(f32, bool)> {
        let to_local = self.to_local?;
        let ray = Ray::new(to_local.transform_point3(from), to_local.transform_vector3(direction));
        let hit = |index, _| {
            let [a, b, c] = self.shape.triangle(index);
            local_ray_intersection_with_triangle(a, b, c, &ray).map(|(hit, _)| hit.time_of_impact)
        };
        let (index, distance) = self.shape.tree().cast_ray(&ray, reach, hit)?;
        let [a, b, c] = self.shape.triangle(index);
        Some((distance, (b - a).cross(c - a).dot(ray.dir) > 0.0))
    }

    /// Whether a point lies in the solid. Skew rays miss the edges of boxy meshes, and all must agree.
    pub fn contains(&self, point: Vec3) -> bool {
        let directions = [Vec3::new(0.6, 0.48, 0.64), Vec3::new(-0.64, 0.6, -0.48), Vec3::new(0.48, -0.64, -0.6)];
        self.shape.is_closed()
            && self.bounds.contains_local_point(point)
            && directions
                .iter()
                .all(|direction| self.cast(point, *direction, f32::MAX).is_some_and(|(_, behind)| behind))
    }

    /// The nearest points of two parts, the first on this one, if they are closer than `limit`.
    pub fn nearest(&self, other: &Self, limit: f32) -> Option<(f32, (Vec3, Vec3))> {
        if self.shape.triangles.len() > other.shape.triangles.len() {
            return other.nearest(self, limit).map(|(distance, (there, here))| (distance, (here, there)));
        }
        let to_other = |own: u32, best: f32| {
            let corners = self.triangle(own);
            let bounds = Aabb::from_points(corners);
            let to_triangle = |index, _| {
                let (here, there) = triangle::nearest(corners, other.triangle(index));
                Some((here.distance(there), (here, there)))
            };
            let found = other.shape.tree().find_best(
                best,
                |node, _| gap(&bounds, &moved(&node.aabb(), &other.to_world)),
                to_triangle,
            );
            found.map(|(_, found)| found)
        };
        let found = self.shape.tree().find_best(
            limit,
            |node, _| gap(&moved(&node.aabb(), &self.to_world), &other.bounds),
            to_other,
        );
        found.map(|(_, found)| found).filter(|(distance, _)| *distance < limit)
    }
}

/// A tree of some of the parts, whose leaves are their places in the list.
pub fn tree_of(parts: &[Part], accepts: impl Fn(&Part) -> bool) -> Bvh {
    let leaves: Vec<_> =
        parts.iter().enumerate().filter(|(_, part)| accepts(part)).map(|(index, part)| (index, part.bounds)).collect();
    if leaves.len() > 2 {
        return Bvh::from_iter(BvhBuildStrategy::Binned, leaves);
    }
    // `from_iter` takes one or two leaves to be numbered from 0, and panics if they are not.
    let mut tree = Bvh::new();
    leaves.into_iter().for_each(|(index, bounds)| tree.insert(bounds, index as u32));
    tree
}
