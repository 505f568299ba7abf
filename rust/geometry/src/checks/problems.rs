//! All the problems of one scene.

use glam::Vec3;
use model::{
    Flaw, Problem,
    Severity::{
        Error, Note, Warning, {self},
    },
    wording::{count, rounded},
};
use parry3d::bounding_volume::{Aabb, BoundingVolume};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Body, Layout,
    checks::{overlap, support},
    part::Part,
    shape::Shape,
};

/// Blender's default world is 0.05: enough to see grey shapes by, and no lighting.
const DIM_WORLD: f32 = 0.06;

/// This many numbered copies, such as `Stone.014`, with one and the same problem are a scatter.
const SERIES: usize = 8;

/// Stones sunk into the ground are meant to be. Where they all float, one of them says so for the rest.
fn quieten_series(problems: &mut [Problem]) {
    let mut series = FxHashMap::<_, Vec<&mut Problem>>::default();
    for problem in problems
        .iter_mut()
        .filter(|problem| problem.severity > Note && [Flaw::Floating, Flaw::Intersection].contains(&problem.code))
    {
        let stem = problem
            .object
            .rsplit_once('.')
            .filter(|(_, number)| number.parse::<u32>().is_ok())
            .map_or(&*problem.object, |(stem, _)| stem);
        series.entry((problem.code, stem.to_owned())).or_default().push(problem);
    }
    for ((code, _), mut members) in series.into_iter().filter(|(_, members)| members.len() >= SERIES) {
        members.sort_by(|a, b| a.object.cmp(&b.object));
        members.into_iter().skip(usize::from(code == Flaw::Floating)).for_each(|problem| problem.severity = Note);
    }
}

impl Layout {
    /// The worst come first.
    pub fn problems(&self) -> Vec<Problem> {
        let dressed = self.bodies.iter().filter(|body| body.is(Body::HAS_MATERIAL)).count() * 2 > self.solids().count();
        let of_bodies = (0..self.bodies.len()).into_par_iter().filter(|body| !self.parts_of[*body].is_empty());
        let mut problems: Vec<_> =
            of_bodies.flat_map_iter(|body| [self.topology(body), self.surfacing(body, dressed)].concat()).collect();
        problems.extend([support::floating(self), overlap::overlaps(self), self.framing(), self.staging()].concat());
        quieten_series(&mut problems);
        problems.iter_mut().for_each(|problem| problem.scene.clone_from(&self.setting.name));
        problems.sort_by(|a, b| (b.severity, a.code, &a.object).cmp(&(a.severity, b.code, &b.object)));
        problems
    }

    /// Whether a part has a light or another object inside its box, as a room or a sky dome has.
    fn surrounds_something(&self, part: &Part) -> bool {
        let inner =
            |other: &Part| other.body != part.body && part.bounds.loosened(self.tolerance()).contains(&other.bounds);
        self.parts_in(part.bounds).any(inner)
            || self.setting.lights.iter().any(|light| part.bounds.contains_local_point((*light).into()))
    }

    fn topology(&self, index: usize) -> Vec<Problem> {
        let body = &self.bodies[index];
        let mut seen = FxHashSet::default();
        let parts: Vec<_> =
            self.parts_of(index).filter(|part| seen.insert(std::sync::Arc::as_ptr(&part.shape))).collect();
        let total = |of: &dyn Fn(&Shape) -> u64| parts.iter().map(|part| of(&part.shape)).sum::<u64>();
        let (name, mut problems) = (&body.name, Vec::new());
        let serious = if body.is(Body::GENERATED) { Note } else { Warning };
        let mut add = |code, severity: Severity, number: u64, noun: &str, rest: &str| {
            if number > 0 {
                problems.push(Problem::new(
                    code,
                    severity,
                    name,
                    number as f64,
                    format!("{name} has {}{rest}", count(number, noun)),
                ));
            }
        };
        // A sheet has a rim by nature; only in a rounded mesh is an open edge a hole.
        let holes = total(&|shape| {
            let size = shape.bounds.extents();
            if size.min_element() > size.max_element() / 5.0 && !body.is(Body::GENERATED) {
                shape.counts.boundary_edges
            } else {
                0
            }
        });
        match total(&|shape| shape.counts.multi_face_edges) {
            0 => add(Flaw::NonManifold, Note, holes, "open edge", ""),
            edges => add(Flaw::NonManifold, serious, edges, "edge", " with three or more faces"),
        }
        add(
            Flaw::FlippedFaces,
            serious,
            total(&|shape| shape.flipped_edges),
            "edge",
            " between faces that point opposite ways",
        );
        add(
            Flaw::LooseGeometry,
            Note,
            total(&|shape| shape.counts.loose_vertices + shape.counts.wire_edges),
            "loose part",
            " (vertices or edges with no face)",
        );
        add(
            Flaw::PinchedVertex,
            Note,
            total(&|shape| shape.pinched_vertices),
            "point",
            " where its surface is pinched",
        );
        let flat = total(&|shape| shape.counts.degenerate_faces);
        add(
            Flaw::DegenerateFaces,
            if flat * 20 > total(&|shape| shape.counts.faces) { serious } else { Note },
            flat,
            "face",
            " with no area",
        );

        let inverted = |part: &&&Part| {
            part.shape.flipped_edges == 0 && part.shape.volume < -1e-3 * f64::from(part.shape.bounds.volume())
        };
        if let Some(part) = parts.iter().filter(inverted).find(|part| !self.surrounds_something(part)) {
            problems.push(Problem::new(
                Flaw::InsideOut,
                serious,
                name,
                part.shape.volume,
                format!("{name} is inside out: its faces point inwards"),
            ));
        } else if let Some(part) = parts.iter().find(|part| {
            part.shape.inverted_shells > 0 && part.shape.flipped_edges == 0 && !self.surrounds_something(part)
        }) {
            let message = format!("{name} has {} inside out", count(part.shape.inverted_shells, "shell"));
            problems.push(Problem::new(Flaw::InsideOut, serious, name, part.shape.volume, message));
        }

        problems
    }

    /// In a blockout nothing has a material yet, and that is no fault.
    fn surfacing(&self, index: usize, dressed: bool) -> Vec<Problem> {
        let body = &self.bodies[index];
        let problem = |code, severity, what: &str| {
            let faces: u64 = self.parts_of(index).map(|part| part.shape.counts.faces).sum();
            Problem::new(code, severity, &body.name, faces as f64, format!("{} {what}", body.name))
        };
        let material = match body.is(Body::HAS_MATERIAL) {
            false => Some(problem(Flaw::MissingMaterial, if dressed { Warning } else { Note }, "has no material")),
            true => {
                body.is(Body::EMPTY_SLOT).then(|| problem(Flaw::MissingMaterial, Note, "has an empty material slot"))
            }
        };
        material
            .into_iter()
            .chain(body.is(Body::LACKS_UV).then(|| problem(Flaw::MissingUv, Error, "has an image texture but no UVs")))
            .collect()
    }

    fn framing(&self) -> Vec<Problem> {
        let Some(camera) = self.setting.camera.as_ref().filter(|_| !self.setting.plays_strips) else {
            return Vec::new();
        };
        let (position, mut problems) = (Vec3::from(camera.position), Vec::new());
        let mut around = self.parts_in(Aabb::new(position, position));
        let is_room =
            |part: &Part| self.metres(part.bounds.extents().min_element()) > 2.05 && self.surrounds_something(part);
        if let Some(part) = around.find(|part| part.contains(position) && !is_room(part)) {
            let name = &self.bodies[part.body].name;
            let depth = part.cast(position, camera.forward.into(), f32::MAX).map_or(0.0, |(distance, _)| distance);
            // A camera whose near clip lies beyond the wall looks through it on purpose.
            if depth > camera.clip[0] {
                let message = format!("{} is inside {name}", camera.name);
                problems.push(
                    Problem::new(Flaw::CameraInside, Error, &camera.name, self.metres(depth).into(), message)
                        .with_other(Some(name)),
                );
            }
        }
        let Some(frustum) = &self.frustum else { return problems };
        let solids: Vec<_> = self.solids().collect();
        let unseen: Vec<_> =
            solids.par_iter().filter(|body| !self.parts_of(**body).any(|part| frustum.meets(part))).collect();
        problems.extend(unseen.iter().map(|body| {
            let (name, degrees) = (&self.bodies[**body].name, frustum.degrees_off(&self.bounds[**body]));
            Problem::new(
                Flaw::OutOfFrame,
                Note,
                name,
                degrees.into(),
                format!("{name} is out of {}'s frame", camera.name),
            )
        }));
        if let Some(degrees) = unseen
            .iter()
            .map(|body| frustum.degrees_off(&self.bounds[**body]))
            .reduce(f32::min)
            .filter(|_| unseen.len() == solids.len())
        {
            let message =
                format!("{} sees no object; the nearest is {}° out of frame", camera.name, rounded(degrees).round());
            problems.push(Problem::new(Flaw::OutOfFrame, Error, &camera.name, degrees.into(), message));
        }
        problems
    }

    fn staging(&self) -> Vec<Problem> {
        let setting = &self.setting;
        let lit = !setting.lights.is_empty()
            || setting.ambient > DIM_WORLD
            || self.bodies.iter().any(|body| body.is(Body::GLOWS));
        let lacks = [(Flaw::NoCamera, setting.camera.is_none(), "camera"), (Flaw::NoLight, !lit, "light")];
        let lacking = lacks.into_iter().filter(|(_, lacking, _)| *lacking && !setting.plays_strips);
        let of_scene = lacking.map(|(code, _, what)| {
            Problem::new(code, Warning, &setting.name, 0.0, format!("scene {} has no {what}", setting.name))
        });
        let found = setting.faults.iter().map(|fault| {
            Problem::new(fault.code, fault.severity, &fault.object, fault.number, fault.message.clone())
                .with_other(fault.other.as_deref())
        });
        of_scene.chain(found).collect()
    }
}
