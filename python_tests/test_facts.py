"""Counts are held against bmesh, which defines them."""

import random

import bpy
import bmesh
import guard_edits
import pytest
from harness import box, compare, cube, empty, load, op, save
from pytest import approx

import blendgate
from blendgate.scene.as_rendered import as_rendered
from blendgate.scene.scenes import metres_per_unit


def by_bmesh(mesh, to_metres=None):
    bm = bmesh.new()
    bm.from_mesh(mesh)
    unseen, islands = set(bm.verts), 0
    while unseen:
        islands, front = islands + 1, [unseen.pop()]
        for vertex in front:
            reached = {edge.other_vert(vertex) for edge in vertex.link_edges} & unseen
            unseen -= reached
            front += reached
    counts = {
        "vertices": len(bm.verts),
        "edges": len(bm.edges),
        "faces": len(bm.faces),
        "triangles": sum(len(face.verts) == 3 for face in bm.faces),
        "ngons": sum(len(face.verts) > 4 for face in bm.faces),
        "non_manifold_edges": sum(not edge.is_manifold for edge in bm.edges),
        "wire_edges": sum(edge.is_wire for edge in bm.edges),
        "boundary_edges": sum(edge.is_boundary for edge in bm.edges),
        "multi_face_edges": sum(len(edge.link_faces) > 2 for edge in bm.edges),
        "loose_vertices": sum(not vertex.link_edges for vertex in bm.verts),
        "degenerate_faces": sum(face.calc_area() < 1e-9 for face in bm.faces),
        "non_manifold_vertices": sum(not vertex.is_manifold for vertex in bm.verts),
        "islands": islands,
        "flipped_edges": sum(edge.is_manifold and not edge.is_contiguous for edge in bm.edges),
    }
    if to_metres:
        bm.transform(to_metres.to_4x4())
    counts["surface_area"] = approx(sum(face.calc_area() for face in bm.faces), rel=1e-5)
    bm.free()
    return counts


def without_volume(facts):
    return {name: value for name, value in facts.items() if name != "volume"}


@pytest.mark.parametrize("seed", range(40))
def test_counts_equal_bmeshs_on_random_meshes(seed):
    rng, bm = random.Random(seed), bmesh.new()
    vertices = [bm.verts.new([rng.randrange(3) for _ in range(3)]) for _ in range(rng.randrange(0, 30))]
    for _ in range(rng.randrange(40) if len(vertices) > 6 else 0):
        chosen = rng.sample(vertices, rng.choice([2, 3, 3, 4, 4, 6]))
        kind = bm.edges if len(chosen) == 2 else bm.faces
        if not kind.get(chosen):
            kind.new(chosen)
    mesh = bpy.data.meshes.new("Random")
    bm.to_mesh(mesh)
    assert without_volume(blendgate.mesh_facts(mesh, deep=True)) == by_bmesh(mesh)


def test_a_mesh_large_enough_to_be_counted_in_parallel():
    empty()
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=150, y_subdivisions=150)
    mesh = bpy.context.object.data
    for vertex in mesh.polygons[20000].vertices:
        mesh.vertices[vertex].co = (0, 0, 0)
    mesh.vertices.add(3)
    facts = blendgate.mesh_facts(mesh, deep=True)
    assert without_volume(facts) == by_bmesh(mesh)
    assert facts["degenerate_faces"] and facts["loose_vertices"] == 3


def test_counts_equal_bmeshs_on_a_real_file(corpus_blend):
    try:
        load(corpus_blend)
    except RuntimeError:
        pytest.skip("this Blender cannot open the file")
    facts = {obj["name"]: obj for obj in blendgate.scene_facts(bpy.context.scene, deep=True)["objects"]}
    scene = bpy.context.scene
    with as_rendered(scene, in_detail=True):
        graph = bpy.context.evaluated_depsgraph_get()
        for obj in (obj for obj in scene.objects if obj.type == "MESH"):
            to_metres = obj.evaluated_get(graph).matrix_world.to_3x3() * metres_per_unit(scene)
            found = facts[obj.name_full]
            assert without_volume(found["base_mesh"]) == by_bmesh(obj.data, to_metres)
            if obj.visible_get():
                assert without_volume(found["mesh"]) == by_bmesh(obj.evaluated_get(graph).data, to_metres)


def test_hidden_objects_are_evaluated_and_observing_alters_nothing(tmp_path):
    guard_edits.build_scene()
    for name in ("Hidden", "Disabled", "InExcluded"):
        bpy.data.objects[name].modifiers.new("Round", "SUBSURF").render_levels = 1
    before = save(tmp_path / "before.blend")
    load(before)
    facts = {obj["name"]: obj for obj in blendgate.scene_facts()["objects"]}
    blendgate.check()
    for name, x, renders in (("Hidden", 6, True), ("Disabled", 7, True), ("InExcluded", 8, False)):
        found = facts[name]
        assert (found["mesh"]["faces"], found["base_mesh"]["faces"], found["location"][0]) == (24, 6, x)
        assert (found["renders"], found["hidden_in_viewport"]) == (renders, True)
    assert (facts["Child"]["parent"], facts["Bystander"]["materials"]) == ("Target", ["BystanderMat", "SharedMat"])
    assert (facts["Lamp"]["light"]["type"], facts["Camera"]["camera"]["lens"]) == ("POINT", 50)
    assert compare(before, save(tmp_path / "after.blend")) == []


def test_facts_of_any_file_list_every_scene(folder, tmp_path):
    guard_edits.build_scene()
    scenes = folder().ok("facts", save(tmp_path / "any.blend"))["scenes"]
    assert {scene["name"]: scene["object_count"] for scene in scenes} == {"Other": 1, "Scene": 19}


def test_one_call_finds_the_broken_mesh_among_many(hosted):
    broken = op("mesh_from_data", name="Torn", vertices=[[0, 0, 0], [1, 0, 0], [0, 1, 0]], faces=[[0, 1, 2]])
    hosted.apply(
        cube("C", [3, 0, 1]),
        op("repeat", name="C", pattern="row", count=300, spacing=[3, 0, 0]),
        broken,
        box("Tall", [0, 9, 2], [1, 1, 4]),
    )
    found = hosted.raw("--json", "facts", "--where", "defects>0").stdout
    assert len(found) < 2000 and '"Torn"' in found
    assert list(hosted.objects("--sort", "-dimensions.z", "--limit", "1")) == ["Tall"]
    page = hosted.ok(
        "facts", "--objects", "C_1?", "--where", "volume>=8", "--sort", "location.x", "--offset", "2", "--limit", "3"
    )
    assert ([obj["name"] for obj in page["scenes"][0]["objects"]], page["matched"], page["next_offset"]) == (
        ["C_12", "C_13", "C_14"],
        10,
        5,
    )
    assert 'did you mean "faces"' in hosted.refused("invalid-input", "facts", "--where", "facess>1")["message"]


def test_pages_of_facts_follow_every_kind_of_change(project):
    def x():
        return project.objects("--limit", "1")["A"]["location"][0]

    project.apply(cube("A"))
    seen = [x()]
    project.apply(op("transform", name="A", move_by=[1, 0, 0]))
    seen.append(x())
    project.rejects("expectation-failed", op("delete_object", name="A"), expect=[{"check": "exists", "object": "A"}])
    seen.append(x())
    project.ok("revert")
    assert [*seen, x()] == [0, 1, 1, 0]
