//! The counts that need the mesh's connectivity or orientation.

use glam::{DVec3, Vec3};
use model::facts::DeepCounts;
use parry3d::bounding_volume::{Aabb, BoundingVolume};
use rustc_hash::FxHashMap;

use crate::Mesh;

/// Disjoint sets of indices.
pub(crate) struct Groups(Vec<u32>);

impl Groups {
    pub fn new(size: usize) -> Self {
        Self((0..size as u32).collect())
    }

    pub fn root(&mut self, mut member: u32) -> u32 {
        while self.0[member as usize] != member {
            self.0[member as usize] = self.0[self.0[member as usize] as usize];
            member = self.0[member as usize];
        }
        member
    }

    pub fn join(&mut self, one: u32, other: u32) {
        let (one, other) = (self.root(one), self.root(other));
        self.0[one.max(other) as usize] = one.min(other);
    }

    fn is_root(&self, member: usize) -> bool {
        self.0[member] as usize == member
    }
}

/// Edges whose two faces run along them the same way, and so face opposite ways.
pub(crate) fn flipped_edges(mesh: &Mesh, uses: &[u8]) -> u64 {
    let mut balance = vec![0i8; mesh.edges.len()];
    for (edge, vertex) in mesh.corner_edges.iter().zip(mesh.corner_vertices) {
        if let Some((balance, ends)) = balance.get_mut(*edge as usize).zip(mesh.edges.get(*edge as usize)) {
            *balance = balance.wrapping_add(if ends[0] == *vertex { 1 } else { -1 });
        }
    }
    balance.iter().zip(uses).filter(|(balance, uses)| **uses == 2 && **balance != 0).count() as u64
}

/// Six times the volume between a face and the origin.
fn cone(mesh: &Mesh, face: usize) -> f64 {
    let point = |vertex: &u32| DVec3::from(Vec3::from(mesh.position(*vertex)));
    let vertices = &mesh.corner_vertices[mesh.corners(face)];
    let fan = vertices.windows(2).skip(1);
    fan.map(|side| point(&vertices[0]).dot(point(&side[0]).cross(point(&side[1])))).sum()
}

pub(crate) fn volume(mesh: &Mesh) -> f64 {
    (0..mesh.face_count()).map(|face| cone(mesh, face)).sum::<f64>() / 6.0
}

fn joined_vertices(mesh: &Mesh) -> Groups {
    let size = mesh.positions.len();
    let mut groups = Groups::new(size);
    mesh.edges
        .iter()
        .filter(|ends| ends.iter().all(|end| (*end as usize) < size))
        .for_each(|[a, b]| groups.join(*a, *b));
    groups
}

fn islands(mesh: &Mesh) -> u64 {
    let groups = joined_vertices(mesh);
    (0..mesh.positions.len()).filter(|vertex| groups.is_root(*vertex)).count() as u64
}

/// The closed shells whose faces point inwards. One within another is a cavity, and is right so.
pub(crate) fn inverted_shells(mesh: &Mesh, uses: &[u8]) -> u64 {
    const MOST_COMPARISONS: usize = 10_000_000;
    let (mut groups, size) = (joined_vertices(mesh), mesh.positions.len());
    if (0..size).filter(|vertex| groups.is_root(*vertex)).nth(1).is_none() {
        return 0;
    }
    // Each with its volume, which is no number if it is open, and its box.
    let mut shells = FxHashMap::<u32, (f64, Aabb)>::default();
    for (face, corners) in (0..mesh.face_count()).map(|face| (face, mesh.corners(face))) {
        let vertices = &mesh.corner_vertices[corners.clone()];
        let Some(first) = vertices.first().filter(|first| (**first as usize) < size) else { continue };
        let (volume, bounds) = shells.entry(groups.root(*first)).or_insert((0.0, Aabb::new_invalid()));
        let is_closed = mesh.corner_edges[corners].iter().all(|edge| uses.get(*edge as usize) == Some(&2));
        *volume += if is_closed { cone(mesh, face) / 6.0 } else { f64::NAN };
        vertices.iter().for_each(|vertex| bounds.take_point(mesh.position(*vertex).into()));
    }
    let (inverted, others): (Vec<_>, Vec<_>) =
        shells.into_values().partition(|(volume, bounds)| *volume < -1e-3 * f64::from(bounds.volume()) - 1e-12);
    let may_be_cavities = inverted.len() * others.len() <= MOST_COMPARISONS;
    let is_cavity = |bounds: &Aabb| may_be_cavities && others.iter().any(|(_, outer)| outer.contains(bounds));
    inverted.iter().filter(|(_, bounds)| !is_cavity(bounds)).count() as u64
}

/// A vertex is manifold when its faces form one fan, and none of its edges is a wire or has three faces.
fn non_manifold_vertices(mesh: &Mesh, uses: &[u8]) -> u64 {
    fans_at_vertices(mesh, uses).iter().filter(|fans| **fans != 1).count() as u64
}

/// Where surfaces meet in one point, and in no edge.
pub(crate) fn pinched_vertices(mesh: &Mesh, uses: &[u8]) -> u64 {
    fans_at_vertices(mesh, uses).iter().filter(|fans| (2..u8::MAX).contains(fans)).count() as u64
}

/// `u8::MAX` at the ends of a wire, or of an edge with three faces.
fn fans_at_vertices(mesh: &Mesh, uses: &[u8]) -> Vec<u8> {
    let mut fans = Groups::new(mesh.corner_vertices.len());
    let mut first_side = vec![None::<[u32; 2]>; mesh.edges.len()];
    for corners in (0..mesh.face_count()).map(|face| mesh.corners(face)) {
        for corner in corners.clone().filter(|corner| uses.get(mesh.corner_edges[*corner] as usize) == Some(&2)) {
            let side =
                [corner, if corner + 1 == corners.end { corners.start } else { corner + 1 }].map(|end| end as u32);
            if let Some(other) = first_side[mesh.corner_edges[corner] as usize].replace(side) {
                let aligned = mesh.corner_vertices[other[0] as usize] == mesh.corner_vertices[corner];
                fans.join(side[0], other[usize::from(!aligned)]);
                fans.join(side[1], other[usize::from(aligned)]);
            }
        }
    }
    let mut fan_count = vec![0u8; mesh.positions.len()];
    let roots = mesh.corner_vertices.iter().enumerate().filter(|(corner, _)| fans.is_root(*corner));
    let faulty = mesh.edges.iter().zip(uses).filter(|(_, uses)| !(1..=2).contains(*uses)).flat_map(|(ends, _)| ends);
    for (vertex, weight) in roots.map(|(_, vertex)| (vertex, 1)).chain(faulty.map(|vertex| (vertex, u8::MAX))) {
        if let Some(count) = fan_count.get_mut(*vertex as usize) {
            *count = count.saturating_add(weight);
        }
    }
    fan_count
}

pub fn deep_counts(mesh: &Mesh) -> DeepCounts {
    let uses = mesh.faces_per_edge();
    let area = |face| f64::from(mesh.area_measure(&mesh.corner_vertices[mesh.corners(face)]).sqrt()) / 2.0;
    let rest = || DeepCounts {
        non_manifold_vertices: 0,
        islands: islands(mesh),
        flipped_edges: flipped_edges(mesh, &uses),
        surface_area: (0..mesh.face_count()).map(area).sum::<f64>() + 0.0,
        volume: volume(mesh) + 0.0,
    };
    let (non_manifold_vertices, rest) = rayon::join(|| non_manifold_vertices(mesh, &uses), rest);
    DeepCounts { non_manifold_vertices, ..rest }
}
