//! Builds layouts, and keeps shapes and contacts from one to the next, so that a small edit costs little.

use std::sync::{Arc, OnceLock};

use glam::{Affine3A, Mat4};
use parry3d::bounding_volume::{Aabb, BoundingVolume};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Body, Layout, Mesh, Placement, Setting,
    checks::{contact::Contact, frame::Frustum},
    part::{Part, tree_of},
    shape::{
        Shape, {self},
    },
};

/// A body of more parts is a scatter, which may well sink into what it covers.
const SCATTER: usize = 32;

#[derive(Default)]
pub struct Surveyor {
    shapes: FxHashMap<u64, Arc<Shape>>,
    contacts: FxHashMap<u64, Arc<Contact>>,
}

impl Surveyor {
    /// Copies in the geometry that is new, and gives each mesh's key.
    pub fn learn(&mut self, meshes: &[Mesh]) -> Vec<u64> {
        let keys: Vec<_> = meshes.par_iter().map(shape::key).collect();
        let new: FxHashMap<_, _> = keys.iter().zip(meshes).filter(|(key, _)| !self.shapes.contains_key(key)).collect();
        self.shapes.par_extend(new.into_par_iter().map(|(key, mesh)| (*key, Arc::new(Shape::new(mesh)))));
        keys
    }

    /// Forgets the contacts that no layout holds any more, and the shapes not listed.
    pub fn keep_only(&mut self, shapes: &FxHashSet<u64>) {
        self.shapes.retain(|key, _| shapes.contains(key));
        self.contacts.retain(|_, contact| Arc::strong_count(contact) > 1);
    }

    pub fn lay_out(&mut self, setting: Setting, bodies: Vec<Body>, placements: &[Placement]) -> Layout {
        let place = |placement: &Placement| {
            let [x, y, z] = placement.rows;
            let matrix = Affine3A::from_mat4(Mat4::from_cols_array_2d(&[x, y, z, [0.0, 0.0, 0.0, 1.0]]).transpose());
            let usable = |shape: &&Arc<Shape>| {
                !shape.triangles.is_empty() && matrix.is_finite() && placement.body < bodies.len()
            };
            let shape = self.shapes.get(&placement.shape).filter(usable)?;
            Some(Part::new(shape.clone(), placement.shape, placement.body, matrix))
                .filter(|part| part.bounds.extents().is_finite())
        };
        let parts: Vec<_> = placements.par_iter().filter_map(place).collect();
        let (mut parts_of, mut bounds) = (vec![Vec::new(); bodies.len()], vec![Aabb::new_invalid(); bodies.len()]);
        for (part, index) in parts.iter().zip(0..) {
            parts_of[part.body].push(index);
            bounds[part.body].merge(&part.bounds);
        }
        let tree = tree_of(&parts, |part| !bodies[part.body].is(Body::INTANGIBLE));
        let by_name = bodies.iter().enumerate().map(|(index, body)| (body.name.clone(), index)).collect();
        let frustum = setting.camera.as_ref().and_then(Frustum::of);
        let mut layout = Layout {
            setting,
            bodies,
            parts,
            parts_of,
            bounds,
            tree,
            contacts: Vec::new(),
            frustum,
            by_name,
            below: OnceLock::new(),
            buried: OnceLock::new(),
        };
        layout.contacts = self.contacts_in(&layout);
        layout
    }

    fn contacts_in(&mut self, layout: &Layout) -> Vec<([u32; 2], Arc<Contact>)> {
        let tolerance = layout.tolerance();
        let around = |body: usize| {
            let (mut found, mut joined) = (Vec::new(), FxHashSet::default());
            for own in &layout.parts_of[body] {
                let region = layout.part(*own).bounds.loosened(tolerance);
                for other in layout.tree.intersect_aabb(&region).filter(|other| layout.part(*other).body > body) {
                    let (one, two) = (layout.part(*own), layout.part(other));
                    let thorough = layout.parts_of[body].len().max(layout.parts_of[two.body].len()) <= SCATTER;
                    if !thorough && joined.contains(&two.body) {
                        continue;
                    }
                    let terms = [one.key, two.key, tolerance.to_bits().into(), thorough.into()];
                    let key = xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&terms));
                    let known = self.contacts.get(&key).cloned();
                    let contact = known.unwrap_or_else(|| Arc::new(Contact::between(one, two, tolerance, thorough)));
                    joined.extend(contact.touching.then_some(two.body));
                    found.push((key, [*own, other], contact));
                }
            }
            found
        };
        let found: Vec<_> = layout.solids().collect::<Vec<_>>().into_par_iter().flat_map_iter(around).collect();
        self.contacts.extend(found.iter().map(|(key, _, contact)| (*key, contact.clone())));
        found.into_iter().map(|(_, pair, contact)| (pair, contact)).collect()
    }
}
