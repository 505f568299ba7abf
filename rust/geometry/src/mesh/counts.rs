//! Topology counts straight from Blender's mesh buffers. They equal bmesh's.

use std::ops::Range;

use model::facts::MeshCounts;
use rayon::prelude::*;

/// Below this many corners, handing work to another thread costs more than it saves.
const PARALLEL_CORNERS: usize = 1 << 16;
const FACES_PER_TASK: usize = 1 << 14;
const DEGENERATE_AREA: f32 = 1e-9;

/// Borrowed buffers. An index out of range, which a damaged file may hold, is passed over.
#[derive(Clone, Copy, Default)]
pub struct Mesh<'a> {
    pub positions: &'a [[f32; 3]],
    pub edges: &'a [[u32; 2]],
    /// Each face's first corner, and then the number of corners.
    pub offsets: &'a [u32],
    pub corner_vertices: &'a [u32],
    pub corner_edges: &'a [u32],
}

/// Sums that fit a byte let the compiler count many values at once.
fn tally(values: &[u8], is: impl Fn(u8) -> bool) -> u64 {
    values.chunks(128).map(|chunk| u64::from(chunk.iter().map(|value| u8::from(is(*value))).sum::<u8>())).sum()
}

impl Mesh<'_> {
    pub fn face_count(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    #[inline]
    pub(crate) fn corners(&self, face: usize) -> Range<usize> {
        let (start, end) = (self.offsets[face] as usize, self.offsets[face + 1] as usize);
        if start <= end && end <= self.corner_vertices.len().min(self.corner_edges.len()) { start..end } else { 0..0 }
    }

    #[inline]
    pub(crate) fn position(&self, vertex: u32) -> [f32; 3] {
        self.positions.get(vertex as usize).copied().unwrap_or_default()
    }

    /// Twice the face's area vector. Newell's sum, in bmesh's order and precision, so that the same faces are degenerate.
    pub(crate) fn normal(&self, vertices: &[u32]) -> [f32; 3] {
        let Some((first, rest)) = vertices.split_first() else { return [0.0; 3] };
        let first = self.position(*first);
        let (mut sum, mut from) = ([0.0; 3], first);
        let mut add = |to: [f32; 3]| {
            sum[0] += (from[1] - to[1]) * (from[2] + to[2]);
            sum[1] += (from[2] - to[2]) * (from[0] + to[0]);
            sum[2] += (from[0] - to[0]) * (from[1] + to[1]);
            from = to;
        };
        rest.iter().for_each(|vertex| add(self.position(*vertex)));
        add(first);
        sum
    }

    /// Twice the area, squared.
    pub(crate) fn area_measure(&self, vertices: &[u32]) -> f32 {
        let [x, y, z] = self.normal(vertices);
        x * x + y * y + z * z
    }

    /// How many faces each edge has, up to 255.
    pub(crate) fn faces_per_edge(&self) -> Vec<u8> {
        let mut uses = vec![0u8; self.edges.len()];
        for edge in self.corner_edges {
            if let Some(uses) = uses.get_mut(*edge as usize) {
                *uses = uses.saturating_add(1);
            }
        }
        uses
    }

    fn edge_counts(&self) -> [u64; 3] {
        let uses = self.faces_per_edge();
        [tally(&uses, |faces| faces == 0), tally(&uses, |faces| faces == 1), tally(&uses, |faces| faces > 2)]
    }

    fn loose_vertices(&self) -> u64 {
        let mut loose = vec![1u8; self.positions.len()];
        for vertex in self.edges.as_flattened() {
            if let Some(loose) = loose.get_mut(*vertex as usize) {
                *loose = 0;
            }
        }
        tally(&loose, |loose| loose == 1)
    }

    fn face_counts(&self, faces: Range<usize>) -> [u64; 3] {
        faces.fold([0; 3], |[triangles, ngons, degenerate], face| {
            let vertices = &self.corner_vertices[self.corners(face)];
            // A quad with a clear area across one axis needs no further sums.
            let is_broad = <[u32; 4]>::try_from(vertices).is_ok_and(|quad| {
                let [a, b, c, d] = quad.map(|vertex| self.position(vertex));
                let across = |u: usize, v: usize| {
                    let side = |from: [f32; 3], to: [f32; 3]| (from[u] - to[u]) * (from[v] + to[v]);
                    (side(a, b) + side(b, c) + side(c, d) + side(d, a)).abs() > 1e-7
                };
                across(0, 1) || across(1, 2) || across(2, 0)
            });
            let flat = !is_broad && self.area_measure(vertices).sqrt() * 0.5 < DEGENERATE_AREA;
            [
                triangles + u64::from(vertices.len() == 3),
                ngons + u64::from(vertices.len() > 4),
                degenerate + u64::from(flat),
            ]
        })
    }
}

pub fn counts(mesh: &Mesh, deep: bool) -> MeshCounts {
    let faces = mesh.face_count();
    let (edges, (loose_vertices, [triangles, ngons, degenerate_faces])) = if mesh.corner_edges.len() < PARALLEL_CORNERS
    {
        (mesh.edge_counts(), (mesh.loose_vertices(), mesh.face_counts(0..faces)))
    } else {
        let tasks = (0..faces).into_par_iter().step_by(FACES_PER_TASK);
        let task = |start: usize| mesh.face_counts(start..faces.min(start + FACES_PER_TASK));
        let by_face = || tasks.map(task).reduce(|| [0; 3], |a, b| std::array::from_fn(|index| a[index] + b[index]));
        rayon::join(|| mesh.edge_counts(), || rayon::join(|| mesh.loose_vertices(), by_face))
    };
    MeshCounts {
        vertices: mesh.positions.len() as u64,
        edges: mesh.edges.len() as u64,
        faces: faces as u64,
        triangles,
        ngons,
        non_manifold_edges: edges.iter().sum(),
        wire_edges: edges[0],
        boundary_edges: edges[1],
        multi_face_edges: edges[2],
        loose_vertices,
        degenerate_faces,
        deep: deep.then(|| crate::deep_counts(mesh)),
    }
}

pub fn counts_of_all(meshes: &[Mesh], deep: bool) -> Vec<MeshCounts> {
    meshes.par_iter().map(|mesh| counts(mesh, deep)).collect()
}
