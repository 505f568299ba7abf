//! One mesh's geometry in its own space, kept for as long as a scene uses it.

use std::sync::OnceLock;

use bytemuck::cast_slice;
use glam::Vec3;
use model::facts::MeshCounts;
use parry3d::{
    bounding_volume::Aabb,
    partitioning::{Bvh, BvhBuildStrategy},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Mesh, mesh::deep};

pub struct Shape {
    pub points: Vec<Vec3>,
    pub triangles: Vec<[u32; 3]>,
    pub bounds: Aabb,
    pub counts: MeshCounts,
    pub flipped_edges: u64,
    pub pinched_vertices: u64,
    /// Among several. With only one, `volume` tells.
    pub inverted_shells: u64,
    pub volume: f64,
    /// Most shapes never come near another, and need no tree.
    tree: OnceLock<Bvh>,
}

/// The same for the same geometry.
pub fn key(mesh: &Mesh) -> u64 {
    let buffers: [&[u8]; 4] = [
        cast_slice(mesh.positions),
        cast_slice(mesh.offsets),
        cast_slice(mesh.corner_vertices),
        cast_slice(mesh.edges),
    ];
    buffers.iter().fold(0, |seed, buffer| xxh3_64_with_seed(buffer, seed))
}

fn triangulate(mesh: &Mesh, points: &[Vec3]) -> Vec<[u32; 3]> {
    let mut triangles = Vec::with_capacity(mesh.corner_vertices.len().saturating_sub(2 * mesh.face_count()));
    let (mut cutter, mut cut) = (earcut::Earcut::new(), Vec::<u32>::new());
    for vertices in (0..mesh.face_count()).map(|face| &mesh.corner_vertices[mesh.corners(face)]) {
        let point = |vertex: u32| points[vertex as usize];
        match *vertices {
            _ if vertices.iter().any(|vertex| *vertex as usize >= points.len()) => {}
            [a, b, c] => triangles.push([a, b, c]),
            [a, b, c, d] => {
                let diagonal = point(c) - point(a);
                let convex = (point(b) - point(a)).cross(diagonal).dot(diagonal.cross(point(d) - point(a))) >= 0.0;
                triangles.extend(if convex { [[a, b, c], [a, c, d]] } else { [[a, b, d], [b, c, d]] });
            }
            _ => {
                let Some(normal) = Vec3::from(mesh.normal(vertices)).try_normalize() else { continue };
                let (across, up) = normal.any_orthonormal_pair();
                let flat = vertices
                    .iter()
                    .map(|vertex| point(*vertex) - point(vertices[0]))
                    .map(|at| [at.dot(across), at.dot(up)]);
                cutter.earcut(flat, &[], &mut cut);
                triangles.extend(cut.as_chunks::<3>().0.iter().map(|corners| {
                    let [a, b, c] = corners.map(|corner| vertices[corner as usize]);
                    if (point(b) - point(a)).cross(point(c) - point(a)).dot(normal) < 0.0 {
                        [a, c, b]
                    } else {
                        [a, b, c]
                    }
                }));
            }
        }
    }
    triangles
}

impl Shape {
    pub fn new(mesh: &Mesh) -> Self {
        let uses = mesh.faces_per_edge();
        let connections = || (deep::pinched_vertices(mesh, &uses), deep::inverted_shells(mesh, &uses));
        let (surface, (pinched_vertices, inverted_shells)) = rayon::join(|| Self::surface(mesh, &uses), connections);
        Self { pinched_vertices, inverted_shells, ..surface }
    }

    fn surface(mesh: &Mesh, uses: &[u8]) -> Self {
        let finite =
            |position: &[f32; 3]| Some(Vec3::from(*position)).filter(|point| point.is_finite()).unwrap_or_default();
        let points: Vec<_> = mesh.positions.iter().map(finite).collect();
        let (triangles, counts) = (triangulate(mesh, &points), crate::counts(mesh, false));
        let mut bounds = Aabb::new_invalid();
        if counts.loose_vertices + counts.wire_edges == 0 {
            points.iter().for_each(|point| bounds.take_point(*point));
        } else {
            triangles.as_flattened().iter().for_each(|vertex| bounds.take_point(points[*vertex as usize]));
        }
        let flipped_edges = deep::flipped_edges(mesh, uses);
        let volume = if counts.boundary_edges == 0 { deep::volume(mesh) } else { 0.0 };
        Self {
            points,
            triangles,
            bounds,
            counts,
            flipped_edges,
            pinched_vertices: 0,
            inverted_shells: 0,
            volume,
            tree: OnceLock::new(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.counts.boundary_edges == 0 && self.counts.faces > 0
    }

    pub fn triangle(&self, index: u32) -> [Vec3; 3] {
        self.triangles[index as usize].map(|vertex| self.points[vertex as usize])
    }

    pub fn tree(&self) -> &Bvh {
        self.tree.get_or_init(|| {
            let leaves = (0..self.triangles.len()).map(|index| (index, Aabb::from_points(self.triangle(index as u32))));
            Bvh::from_iter(BvhBuildStrategy::Binned, leaves)
        })
    }
}
