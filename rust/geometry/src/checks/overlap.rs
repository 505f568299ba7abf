//! Finds objects that run deep into one another, and faces that would flicker.

use std::collections::BTreeMap;

use model::{Flaw, Problem, Severity, wording::rounded};
use parry3d::bounding_volume::{Aabb, BoundingVolume};

use crate::{
    Body, Layout,
    checks::contact::{Contact, Patch, size},
};

/// Parts of a model are pushed into one another on purpose. Only a depth past all three of these is a fault:
/// metres, the share of the smaller object's extent that way, and the share of its longest side.
const DEEP: [f32; 3] = [0.02, 0.2, 0.1];
/// Square metres.
const SMALLEST_FLICKER: f32 = 1e-4;
/// A solid with this many metres each way, round something far smaller, is a room modelled as one box.
const ROOM: f32 = 2.1;

impl Layout {
    /// Smaller first.
    fn by_size(&self, pair: [u32; 2]) -> [&crate::part::Part; 2] {
        let [one, other] = pair.map(|index| self.part(index));
        let rank = |part: &crate::part::Part| (size(&part.bounds), std::cmp::Reverse(&self.bodies[part.body].name));
        if rank(one) <= rank(other) { [one, other] } else { [other, one] }
    }

    pub(crate) fn is_enclosure(&self, pair: [u32; 2]) -> bool {
        let [small, large] = self.by_size(pair);
        self.metres(large.bounds.extents().min_element()) >= ROOM && large.bounds.volume() > small.bounds.volume() * 8.0
    }

    fn depth(&self, pair: [u32; 2], contact: &Contact) -> Option<f32> {
        let [small, large] = self.by_size(pair);
        if contact.buried && !self.is_enclosure(pair) {
            return small.nearest(large, f32::MAX).map(|(distance, _)| distance + small.bounds.extents().min_element());
        }
        let deep = self.metres(contact.depth) > DEEP[0]
            && contact.share >= DEEP[1]
            && contact.depth >= size(&small.bounds) * DEEP[2];
        deep.then_some(contact.depth)
    }

    /// Faces that lie on the ground, or against or inside something, never show.
    fn shows(&self, patch: &Patch, lowest: f32) -> bool {
        let tolerance = self.tolerance();
        let (start, end) = (patch.middle - patch.normal * tolerance / 4.0, patch.middle + patch.normal * tolerance);
        let covered = self.parts_in(Aabb::from_points([start, end]).loosened(tolerance)).any(|part| {
            let facing = part.cast(start, patch.normal, tolerance * 1.25).is_some_and(|(_, behind)| !behind);
            facing && (part.shape.is_closed() || patch.normal.z < -0.9)
                || (part.contains(end) && self.metres(part.bounds.extents().min_element()) < ROOM)
        });
        let underside = patch.normal.z < -0.9 && patch.middle.z <= lowest.max(0.0) + tolerance;
        !covered && !underside
    }
}

pub fn overlaps(layout: &Layout) -> Vec<Problem> {
    let lowest = layout.solids().map(|body| layout.bounds[body].mins.z).fold(f32::MAX, f32::min);
    let mut pairs = BTreeMap::<[usize; 2], (f32, f32)>::new();
    for (pair, contact) in &layout.contacts {
        let shown = contact.patches.iter().filter(|patch| layout.shows(patch, lowest));
        let (depth, area) = (layout.depth(*pair, contact), shown.map(|patch| patch.area).sum::<f32>());
        if depth.is_some() || area > 0.0 {
            let worst = pairs.entry(layout.by_size(*pair).map(|part| part.body)).or_default();
            *worst = (worst.0.max(depth.unwrap_or_default()), worst.1 + area);
        }
    }
    let mut problems = Vec::new();
    for (bodies, (depth, area)) in pairs {
        let [name, other] = bodies.map(|body| layout.bodies[body].name.as_str());
        let (depth, area) = (layout.metres(depth), layout.metres(layout.metres(area)));
        let one_model = layout.lineage(bodies[0]).last() == layout.lineage(bodies[1]).last();
        let generated = bodies.iter().any(|body| layout.bodies[*body].is(Body::GENERATED));
        let mut add = |code, on_purpose: bool, number: f32, message| {
            let severity = if on_purpose { Severity::Note } else { Severity::Warning };
            problems.push(Problem::new(code, severity, name, number.into(), message).with_other(Some(other)));
        };
        if depth > 0.0 {
            add(
                Flaw::Intersection,
                one_model || generated,
                depth,
                format!("{name} runs {} m into {other}", rounded(depth)),
            );
        }
        if area >= SMALLEST_FLICKER {
            add(
                Flaw::CoincidentFaces,
                false,
                area,
                format!("{name} shares {} m² of surface with {other}, which will flicker", rounded(area)),
            );
        }
    }
    problems
}
