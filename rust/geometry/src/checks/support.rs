//! Finds what floats: objects with no chain of contact to the ground, or to a structure that stands on it.

use glam::Vec3;
use model::{Flaw, Problem, Severity, wording::rounded};
use parry3d::bounding_volume::{Aabb, BoundingVolume};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{Body, Layout, checks::contact::size, mesh::deep::Groups, part::Part};

/// A gap under this share of the object's size does not show.
const UNSEEN_GAP: f32 = 0.004;

/// A gap under this share is an error only where the camera looks into it.
const SLIGHT_GAP: f32 = 0.1;
/// About four pixels of a picture that is 1920 wide.
const UNSEEN_SHARE_OF_FRAME: f32 = 0.002;

/// Bodies that touch one another.
struct Cluster {
    members: Vec<usize>,
    bounds: Aabb,
    grounded: bool,
}

struct Supports<'a> {
    layout: &'a Layout,
    clusters: Vec<Cluster>,
    cluster_of: Vec<usize>,
}

pub fn floating(layout: &Layout) -> Vec<Problem> {
    let mut supports = Supports::of(layout);
    let lowest = supports.clusters.iter().map(|cluster| cluster.bounds.mins.z).fold(f32::MAX, f32::min);
    let grounded: Vec<_> = (0..supports.clusters.len()).map(|index| supports.is_grounded(index, lowest)).collect();
    supports.clusters.iter_mut().zip(grounded).for_each(|(cluster, grounded)| cluster.grounded = grounded);
    let loose = (0..supports.clusters.len()).into_par_iter().filter(|index| !supports.clusters[*index].grounded);
    loose.flat_map_iter(|index| supports.report(index)).collect()
}

impl<'a> Supports<'a> {
    fn of(layout: &'a Layout) -> Self {
        let mut groups = Groups::new(layout.bodies.len());
        for (pair, _) in layout
            .contacts
            .iter()
            .filter(|(pair, contact)| contact.touching || (contact.buried && !layout.is_enclosure(*pair)))
        {
            groups.join(layout.part(pair[0]).body as u32, layout.part(pair[1]).body as u32);
        }
        let (mut clusters, mut cluster_of, mut by_root) =
            (Vec::new(), vec![0; layout.bodies.len()], FxHashMap::default());
        for body in layout.solids() {
            cluster_of[body] = *by_root.entry(groups.root(body as u32)).or_insert_with(|| {
                clusters.push(Cluster { members: Vec::new(), bounds: Aabb::new_invalid(), grounded: false });
                clusters.len() - 1
            });
            let cluster = &mut clusters[cluster_of[body]];
            cluster.members.push(body);
            cluster.bounds.merge(&layout.bounds[body]);
        }
        Self { layout, clusters, cluster_of }
    }

    /// Whether another cluster has a surface under this one.
    fn has_floor(&self, index: usize) -> bool {
        let bounds = self.clusters[index].bounds;
        let below = Aabb::new(bounds.mins.with_z(-1e30), bounds.maxs.with_z(bounds.mins.z - self.layout.tolerance()));
        let mut others = self.layout.parts_in(below).filter(|part| self.cluster_of[part.body] != index);
        let steps = [0.5, 0.1, 0.9];
        let probes =
            || steps.iter().flat_map(|x| steps.map(|y| bounds.mins + bounds.extents() * Vec3::new(*x, y, 0.0)));
        others.any(|part| probes().any(|probe| part.cast(probe, Vec3::NEG_Z, f32::MAX).is_some()))
    }

    /// With nothing under it, the ground is at height 0. A floor or a building is its own ground at any height.
    fn is_grounded(&self, index: usize, lowest: f32) -> bool {
        let (bounds, tolerance) = (self.clusters[index].bounds, self.layout.tolerance());
        let extents = bounds.extents() * self.layout.setting.metres_per_unit;
        let width = extents.x.min(extents.y);
        let is_floor = width >= 4.0 || (width >= 1.5 && extents.z < width / 10.0);
        (bounds.mins.z <= tolerance || is_floor) && (bounds.mins.z <= lowest + tolerance || !self.has_floor(index))
    }

    /// The severity of a gap above a floor. `middle` is a point in that gap.
    fn weigh(&self, cluster: &Cluster, distance: f32, middle: Vec3) -> Severity {
        let (layout, is_slight) = (self.layout, distance < size(&cluster.bounds) * SLIGHT_GAP);
        let Some((frustum, camera)) = layout.frustum.as_ref().zip(layout.setting.camera.as_ref()) else {
            return if distance < size(&cluster.bounds) * SLIGHT_GAP / 4.0 {
                Severity::Warning
            } else {
                Severity::Error
            };
        };
        let shows = |point| frustum.share(distance, point).is_some_and(|share| share > UNSEEN_SHARE_OF_FRAME);
        let (eye, reach) = (Vec3::from(camera.position), middle.distance(camera.position.into()));
        let hides = |part: &Part| {
            self.cluster_of[part.body] != self.cluster_of[cluster.members[0]]
                && part.cast(eye, (middle - eye) / reach, reach - 2.0 * distance).is_some()
        };
        let is_hidden = || layout.parts_in(Aabb::from_points([eye, middle])).any(hides);
        match (is_slight, shows(middle) || shows(cluster.bounds.center())) {
            (true, true) if is_hidden() => Severity::Note,
            (true, false) => Severity::Note,
            (false, false) => Severity::Warning,
            _ if distance < size(&cluster.bounds) * SLIGHT_GAP / 4.0 => Severity::Warning,
            _ => Severity::Error,
        }
    }

    fn report(&self, index: usize) -> Vec<Problem> {
        let (layout, cluster) = (self.layout, &self.clusters[index]);
        let could_carry =
            |other: &Cluster| other.grounded || other.bounds.mins.z < cluster.bounds.mins.z - layout.tolerance();
        let parts = cluster.members.iter().flat_map(|body| layout.parts_of(*body));
        let has_floor = self.has_floor(index);
        let found = layout.nearest(parts.clone(), |part| could_carry(&self.clusters[self.cluster_of[part.body]]));
        // What is under it is the support that was meant, unless something else is far nearer.
        let footprint = Aabb::new(cluster.bounds.mins.with_z(-1e30), cluster.bounds.maxs.with_z(cluster.bounds.mins.z));
        let is_under = |part: &Part| {
            self.cluster_of[part.body] != index
                && part.bounds.maxs.z <= footprint.maxs.z
                && part.bounds.intersects(&footprint)
        };
        let under = layout
            .nearest(parts.clone(), is_under)
            .filter(|(under, ..)| found.is_none_or(|(nearest, ..)| *under < nearest * 3.0));
        let found = under.or(found).filter(|(distance, ..)| has_floor || *distance < cluster.bounds.mins.z);
        let lowest = || parts.clone().min_by(|a, b| a.bounds.mins.z.total_cmp(&b.bounds.mins.z));
        let at_gap = found.and_then(|(.., (here, _))| {
            parts.clone().find(|part| part.bounds.loosened(layout.tolerance()).contains_local_point(here))
        });
        let Some(leader) = at_gap.or_else(lowest).map(|part| part.body) else { return Vec::new() };

        let distance = found.map_or(cluster.bounds.mins.z, |(distance, ..)| distance);
        let support = found.map(|(_, part, _)| layout.bodies[part.body].name.as_str());
        let above = found.is_none_or(|(.., (here, there))| here.z - there.z > distance * 0.7);
        let aloft = |body: &usize| {
            layout.bodies[*body].is(Body::GLOWS)
                || layout.lineage(*body).any(|above| layout.bodies[above].is(Body::MOVES))
        };
        let severity = match has_floor {
            _ if distance < size(&cluster.bounds) * UNSEEN_GAP => Severity::Note,
            _ if cluster.members.iter().all(aloft) && distance > size(&cluster.bounds) / 2.0 => Severity::Note,
            _ if cluster
                .members
                .iter()
                .any(|body| layout.lineage(*body).any(|above| layout.bodies[above].is(Body::MOVES))) =>
            {
                Severity::Note
            }
            true => {
                let middle = found.map_or(cluster.bounds.center(), |(.., (here, there))| here.midpoint(there));
                self.weigh(cluster, distance, middle)
            }
            // With no floor to compare it with, a small gap cannot be seen.
            false if distance < size(&cluster.bounds) / 20.0 => Severity::Note,
            false => Severity::Warning,
        };
        let gap = layout.metres(distance);
        let name = |body: usize| layout.bodies[body].name.as_str();
        let problem = |body: usize| {
            let place = format!(
                "{} m {} {}",
                rounded(gap),
                if above { "above" } else { "from" },
                support.unwrap_or("the ground")
            );
            let (severity, message) = match body == leader {
                true => (severity, format!("{} floats {place}", name(body))),
                false => (Severity::Note, format!("{} floats with {}, {place}", name(body), name(leader))),
            };
            Problem::new(Flaw::Floating, severity, name(body), gap.into(), message).with_other(support)
        };
        cluster.members.iter().copied().map(problem).collect()
    }
}
