//! What expectations ask of a layout, by the names of its objects.

use std::collections::BTreeSet;

use model::expectation::{Group, Space};
use parry3d::{
    bounding_volume::{Aabb, BoundingVolume},
    partitioning::Bvh,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Layout,
    layout::CONTACT_METRES,
    part::{Part, gap, tree_of},
};
pub(crate) type Related = FxHashMap<usize, Vec<usize>>;

fn grouped(pairs: impl Iterator<Item = (usize, usize)>) -> Related {
    let mut groups = Related::default();
    pairs.for_each(|(key, body)| groups.entry(key).or_default().push(body));
    groups
}

impl Layout {
    /// An object's own parts or, if it has none, those of all below it.
    fn surface(&self, name: &str) -> Vec<&Part> {
        let Some(body) = self.by_name.get(name).copied() else { return Vec::new() };
        if !self.parts_of[body].is_empty() {
            return self.parts_of(body).collect();
        }
        let below = self.below.get_or_init(|| {
            let bodies = (0..self.bodies.len()).filter(|body| !self.parts_of[*body].is_empty());
            grouped(bodies.flat_map(|body| self.lineage(body).skip(1).map(move |above| (above, body))))
        });
        below.get(&body).into_iter().flatten().flat_map(|body| self.parts_of(*body)).collect()
    }

    fn surface_bounds(&self, name: &str) -> Option<Aabb> {
        self.surface(name).iter().map(|part| part.bounds).reduce(|all, one| all.merged(&one))
    }

    /// The objects whose surface this body is part of: its own, and each above it that has none.
    fn named_by(&self, body: usize) -> impl Iterator<Item = &str> {
        let owners = self.lineage(body).filter(move |above| *above == body || self.parts_of[*above].is_empty());
        owners.map(|owner| self.bodies[owner].name.as_str())
    }

    /// The bodies that lie wholly inside this one, or it in them.
    fn buried_with(&self, body: usize) -> &[usize] {
        let buried = self.buried.get_or_init(|| {
            let pairs = self.contacts.iter().filter(|(pair, contact)| contact.buried && !self.is_enclosure(*pair));
            grouped(pairs.map(|(pair, _)| pair.map(|index| self.part(index).body)).flat_map(|[a, b]| [(a, b), (b, a)]))
        });
        buried.get(&body).map_or(&[], Vec::as_slice)
    }

    /// The upper one's underside must meet a face of the lower one that looks up.
    fn rests_on(&self, upper: &str, lower: &str) -> bool {
        let (Some(bounds), tolerance) = (self.surface_bounds(upper), self.tolerance()) else { return false };
        let sunk = bounds.mins.z + (bounds.extents().z / 4.0).max(tolerance);
        let carries = |below: &Part, above: &Part| {
            below.triangles_in(above.bounds.loosened(tolerance)).any(|face| {
                let upward = crate::triangle::normal(face)
                    .is_some_and(|normal| normal.z > 0.5 || (!below.shape.is_closed() && normal.z < -0.5));
                let meets = |own| {
                    let (here, there) = crate::triangle::nearest(own, face);
                    let underside = crate::triangle::normal(own).is_some_and(|normal| normal.z < -0.5);
                    here.distance(there) <= tolerance && (underside || here.z <= sunk)
                };
                upward && above.triangles_in(Aabb::from_points(face).loosened(tolerance)).any(meets)
            })
        };
        let (above, below) = (self.surface(upper), self.surface(lower));
        let lower_base = below.iter().map(|part| part.bounds.mins.z).fold(f32::MAX, f32::min);
        bounds.center().z > lower_base + tolerance / 4.0
            && above.iter().any(|above| {
                below.iter().any(|below| gap(&above.bounds, &below.bounds) <= tolerance && carries(below, above))
            })
    }
}

struct Members<'a> {
    layout: &'a Layout,
    /// For each body, the members whose surface it is part of.
    names: FxHashMap<usize, Vec<&'a str>>,
    tree: Bvh,
}

impl Members<'_> {
    fn names_of(&self, body: usize, but: &str) -> impl Iterator<Item = &str> {
        self.names.get(&body).into_iter().flatten().copied().filter(move |name| *name != but)
    }
}

impl Group for Members<'_> {
    fn nearest(&self, object: &str) -> Option<(f64, &str)> {
        let (layout, own) = (self.layout, self.layout.surface(object));
        let bodies: FxHashSet<_> = own.iter().map(|part| part.body).collect();
        let name = |body: usize| self.names_of(body, object).next();
        if let Some(name) =
            bodies.iter().flat_map(|body| layout.buried_with(*body)).filter_map(|body| name(*body)).min()
        {
            return Some((0.0, name));
        }
        let (distance, part, _) =
            layout.nearest_in(&self.tree, own, |part| !bodies.contains(&part.body) && name(part.body).is_some())?;
        Some((layout.metres(distance).into(), name(part.body)?))
    }

    fn carrier(&self, object: &str) -> Option<&str> {
        let (layout, bounds) = (self.layout, self.layout.surface_bounds(object)?);
        let near = layout.parts_in(bounds.loosened(layout.tolerance()));
        let names: BTreeSet<_> = near.flat_map(|part| self.names_of(part.body, object)).collect();
        names.into_iter().find(|lower| layout.rests_on(object, lower))
    }
}

impl Space for Layout {
    fn group(&self, accepts: &dyn Fn(&str) -> bool) -> Box<dyn Group + '_> {
        let named = |body: usize| (body, self.named_by(body).filter(|name| accepts(name)).collect::<Vec<_>>());
        let names: FxHashMap<_, _> = self.solids().map(named).filter(|(_, names)| !names.is_empty()).collect();
        let tree = tree_of(&self.parts, |part| names.contains_key(&part.body));
        Box::new(Members { layout: self, names, tree })
    }

    fn contact_tolerance(&self) -> f64 {
        CONTACT_METRES.into()
    }

    fn in_frame(&self, object: &str) -> Option<(bool, bool)> {
        let parts = Some(self.surface(object)).filter(|parts| !parts.is_empty() && self.setting.camera.is_some())?;
        let Some(frustum) = &self.frustum else { return Some((true, true)) };
        Some((parts.iter().all(|part| frustum.holds(part)), parts.iter().any(|part| frustum.meets(part))))
    }

    fn extent(&self, object: &str) -> Option<[f64; 3]> {
        self.surface_bounds(object)
            .map(|bounds| (bounds.extents() * self.setting.metres_per_unit).as_dvec3().to_array())
    }

    fn faces(&self, objects: &[&str]) -> u64 {
        let bodies: FxHashSet<_> = objects.iter().flat_map(|name| self.surface(name)).map(|part| part.body).collect();
        bodies.into_iter().flat_map(|body| self.parts_of(body)).map(|part| part.shape.counts.faces).sum()
    }
}
