//! Counts and checks on boxes, whose answers can be worked out by hand.

use blendgate_geometry::{Body, Mesh, Placement, Setting, Surveyor, counts};
use proptest::prelude::*;

mod seeded;

const FACES: [[u32; 4]; 6] = [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];

/// Some faces of the cube from 0 to 1, and all its vertices.
#[derive(Default)]
struct Cube {
    positions: Vec<[f32; 3]>,
    edges: Vec<[u32; 2]>,
    offsets: Vec<u32>,
    corner_vertices: Vec<u32>,
    corner_edges: Vec<u32>,
}

impl Cube {
    fn with(faces: &[[u32; 4]]) -> Self {
        let positions = (0..8u8).map(|corner| [0, 1, 2].map(|axis| f32::from(corner >> axis & 1))).collect();
        let mut cube =
            Self { positions, offsets: (0..=faces.len() as u32).map(|face| 4 * face).collect(), ..Self::default() };
        for (from, to) in faces.iter().flat_map(|face| (0..4).map(|corner| (face[corner], face[(corner + 1) % 4]))) {
            let edge = [from.min(to), from.max(to)];
            if !cube.edges.contains(&edge) {
                cube.edges.push(edge);
            }
            cube.corner_vertices.push(from);
            cube.corner_edges.extend(cube.edges.iter().position(|known| *known == edge).map(|at| at as u32));
        }
        cube
    }

    fn mesh(&self) -> Mesh<'_> {
        let Self { positions, edges, offsets, corner_vertices, corner_edges } = self;
        Mesh { positions, edges, offsets, corner_vertices, corner_edges }
    }
}

/// The kinds of problem of a unit cube on a floor, and of another that is moved from it by `offset`.
fn problems(place: [f32; 2], offset: [f32; 3]) -> Vec<String> {
    let mut surveyor = Surveyor::default();
    let shape = surveyor.learn(&[Cube::with(&FACES).mesh()])[0];
    let floor = [[20.0, 0.0, 0.0, -10.0], [0.0, 20.0, 0.0, -10.0], [0.0, 0.0, 1.0, -1.0]];
    let cube = |[x, y, z]: [f32; 3]| [[1.0, 0.0, 0.0, place[0] + x], [0.0, 1.0, 0.0, place[1] + y], [0.0, 0.0, 1.0, z]];
    let placements = [floor, cube([0.0; 3]), cube(offset)].into_iter().enumerate().map(|(body, rows)| Placement {
        body,
        shape,
        rows,
    });
    let bodies =
        ["Floor", "Cube", "Other"].map(|name| Body { name: name.into(), parent: None, traits: Body::HAS_MATERIAL });
    let setting = Setting {
        name: "Scene".into(),
        metres_per_unit: 1.0,
        camera: None,
        plays_strips: false,
        lights: Vec::new(),
        ambient: 1.0,
        ..Setting::default()
    };
    let layout = surveyor.lay_out(setting, bodies.into(), &placements.collect::<Vec<_>>());
    layout
        .problems()
        .iter()
        .filter(|problem| problem.object != "Scene")
        .map(|problem| model::wording::tag(&problem.code))
        .collect()
}

proptest! {
    #![proptest_config(seeded::cases(200))]

    #[test]
    fn the_open_edges_of_a_cube_are_those_of_one_face(faces in prop::sample::subsequence(FACES.to_vec(), 1..=6)) {
        let cube = Cube::with(&faces);
        let (found, corners) = (counts(&cube.mesh(), false), 4 * faces.len() as u64);
        prop_assert_eq!((found.faces, found.boundary_edges), (corners / 4, 2 * cube.edges.len() as u64 - corners));
        prop_assert_eq!(found.loose_vertices as usize, (0..8).filter(|vertex| !cube.corner_vertices.contains(vertex)).count());
    }

    #[test]
    fn a_cube_floats_rests_or_runs_into_another_wherever_they_are(place in prop::array::uniform2(-8.0..8.0f32), gap in 0.3..0.7f32) {
        prop_assert_eq!(problems(place, [0.2, 0.1, 1.0 + gap]), ["floating"]);
        prop_assert_eq!(problems(place, [0.2, 0.1, 1.0]), [""; 0]);
        prop_assert_eq!(problems(place, [0.2, 0.1, 1.0 - gap]), ["intersection"]);
    }

    #[test]
    fn indices_out_of_range_are_passed_over(damage in prop::collection::vec((0..3usize, any::<prop::sample::Index>(), 0..40u32), 1..5)) {
        let mut cube = Cube::with(&FACES);
        for (list, at, value) in damage {
            *at.get_mut([&mut cube.offsets, &mut cube.corner_vertices, &mut cube.corner_edges][list]) = value;
        }
        prop_assert_eq!(counts(&cube.mesh(), true).vertices, 8);
        prop_assert_eq!(Surveyor::default().learn(&[cube.mesh()]).len(), 1);
    }
}
