"""Each operation's effect on real Blender, and a way in which it fails."""

import json
import math

import pytest
from harness import cube, op

from blendgate.operations.support.batch import OPERATIONS

LOOP = {"nodes": [{"name": "N", "type": "ShaderNodeMath"}], "links": [{"from": "N.0", "to": "Output.Nope"}]}
MISSING_FILES = [
    *(op(name, name="New", path="assets/none.blend") for name in ("import_asset", "link_library", "import_ifc")),
    *(op(name, name="New", path="none.blend") for name in ("link_object", "relink")),
    op("link_collection", name="New", path="none.blend", source="Chair"),
    *(op(name, name="New", path="assets/none.png") for name in ("import_audio", "image_reference", "image_texture")),
    op("world_hdri", path="assets/none.hdr"),
]
FAILURES = [
    (op("check_assets", scene="Nowhere"), "Nowhere"),
    (op("pack_assets", scene="Nowhere"), "Nowhere"),
    (op("export_scene", format="glb", path="exports/a.glb", scene="Nowhere"), "Nowhere"),
    (cube("Box"), "taken"),
    (op("make_override", name="Box"), "not linked"),
    (
        [
            op("parent", name="Box", parent="Floor"),
            op("collection", name="Props", objects=["Box"]),
            op("extract_library", name="Props", path="props.blend"),
        ],
        'depends on "Floor"',
    ),
    (op("mesh_from_data", name="M", vertices=[[0, 0, 0]], faces=[], collection="Nope"), "no collection"),
    (op("extrude_outline", name="Box", outline=[[0, 0], [1, 0], [0, 1]], height=1), "taken"),
    (op("lathe", name="L", profile=[[1, 0], [1, 1]], parent="Bax"), 'did you mean "Box"'),
    (op("create_curve", name="Sun", points=[[0, 0, 0], [1, 1, 1]]), "taken"),
    (op("text", name="Sun", body="x"), "taken"),
    (op("create_empty", name="E", instance="Nope"), "no collection"),
    (op("boolean", name="Box", tool="Sun"), "needs a mesh"),
    (op("join", name="Box", objects=["Camera"]), "needs a mesh"),
    *((op(name, name="Sun"), "needs a mesh") for name in ("shade", "repair_mesh", "apply_transform", "set_origin")),
    (op("unwrap", name="Box", method="seams"), "no seams"),
    (op("bake"), "no simulation"),
    (op("transform", name="Sun", dimensions=[1, 1, 1]), "no surface"),
    (op("place", name="Box", on="Floor", offset=[50, 0]), "no surface under"),
    (op("look_at", name="Camera", target=[4, -4, 3]), "is at its target"),
    (op("frame_objects", name="Box", objects=["Floor"]), "needs a camera"),
    (op("repeat", name="Nope", pattern="ring", count=3), "no object"),
    (op("duplicate", name="Box", new_name="Floor"), "taken"),
    (op("delete_object", name="box"), 'did you mean "Box"'),
    (op("rename", name="Box", new_name="Sun"), "taken"),
    ([op("parent", name="Box", parent="Floor"), op("parent", name="Floor", parent="Box")], "cycle"),
    (
        [op("collection", name="A"), op("collection", name="B", parent="A"), op("collection", name="A", parent="B")],
        "cycle",
    ),
    (op("delete_collection", name="Nope"), "no collection"),
    (op("visibility", collection="Nope", render=False), "no collection"),
    (op("custom_property", name="Box", key="nope"), "no custom property"),
    (op("set_property", target="object:Box", path="pass_index", value=-5), "must be from 0"),
    (op("set_property", target="object:Box", path="locaton", value=[0, 0, 0]), 'did you mean "location"'),
    (op("set_property", target="object:Box", path="parent", value="Floor"), "not a plain value"),
    (
        op("set_property", target="object:Box", path="animation_data.drivers[0].driver.expression", value="1"),
        "out of reach",
    ),
    (op("set_property", target="scene:Scene", path="render.filepath", value="/etc/x"), "inside the project"),
    (op("set_property", target="scene:Scene", path="render.filepath", value="//../x"), "inside the project"),
    (op("set_property", target="scene:Scene", path="name", value="x"), "rename"),
    (op("modifier", name="Box", modifier="BEVLE"), 'did you mean "BEVEL"'),
    (op("modifier", name="Box", modifier="BEVEL", levels=2), "no Bevel Modifier property"),
    ([op("modifier", name="Box", modifier="SUBSURF", levels=7)] * 2, "the limit is"),
    (op("edit_modifier", name="Box", modifier="Bevel", width=1), "no modifier"),
    (op("remove_modifier", name="Box", modifier="Bevel"), "no modifier"),
    (
        op("geometry_nodes", name="Box", nodes=[{"name": "N", "type": "GeometryNodeSubdivideMsh"}]),
        "GeometryNodeSubdivideMesh",
    ),
    (op("material", name="Sun", color=[1, 0, 0]), "needs a mesh"),
    (op("shared_material", name="M", objects=["Nope"]), "no object"),
    (op("shader_nodes", name="M", **LOOP), "no socket"),
    (op("shader_nodes", name="M", nodes=[{"name": "N", "type": "ShaderNodeScript"}]), "out of reach"),
    (op("create_light", name="L", spot_size=1), "not a spot"),
    (op("edit_light", name="Box", energy=1), "needs a light"),
    (op("create_camera", name="C", dof={"focus_object": "Nope"}), "no object"),
    (op("edit_camera", name="Box", lens=50), "needs a camera"),
    (op("set_camera", name="Box"), "not a camera"),
    (op("world", scene="Nope", strength=1), "no scene"),
    (op("render_settings", view_transform="Filmik"), 'did you mean "Filmic"'),
    (op("keyframes", name="Box", path="location", keys=[{"frame": 1, "value": [1, 2]}]), "takes 3 values"),
    (op("clear_animation", name="Box"), "no keyframes"),
    (op("constraint", name="Box", constraint="TRACK_TO"), "without a target"),
    (op("remove_constraint", name="Box", constraint="TRACK_TO"), "no constraint"),
    (op("follow_path", name="Box", path="Floor"), "not a curve"),
    (op("create_scene", name="Scene"), "taken"),
    (op("duplicate_scene", source="Nope", name="B"), "no scene"),
    (op("switch_scene", name="Nope"), "no scene"),
    (op("delete_scene", name="Scene"), "last scene"),
    (op("set_scene_camera", scene="Scene", camera="Sun"), "not a camera"),
    (op("scene_strip", scene="Scene", source="Scene", channel=1, frame_start=1), "play itself"),
]
FAILURES = [(batch if isinstance(batch, list) else [batch], cause) for batch, cause in FAILURES]


@pytest.mark.parametrize(("batch", "cause"), FAILURES, ids=[batch[-1]["operation"] for batch, _ in FAILURES])
def test_a_failure_names_its_cause(staged, batch, cause):
    assert cause in staged.rejects("operation-failed", *batch)["message"]


def test_a_missing_file_is_named(staged):
    for step in MISSING_FILES:
        assert step["path"] in staged.rejects("invalid-input", step)["message"]


def test_every_operation_has_a_failure_above():
    assert {step["operation"] for step in [*MISSING_FILES, *(batch[-1] for batch, _ in FAILURES)]} >= set(OPERATIONS)


def test_set_property_cannot_reach_past_its_data_block(staged):
    staged.rejects("out-of-scope", op("set_property", target="scene:Scene", path="camera.data.lens", value=99))


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (json.dumps(cube("A", [math.nan, 0, 0])), "finite"),
        (json.dumps(cube("A", [1e40, 0, 0])), "location[0]: must be at most"),
        (json.dumps(cube("A", scale=[1, 0, 1])), "zero scale"),
        (json.dumps(cube("椅" * 90)), "would cut it"),
        (json.dumps(op("create_msh", name="A")), 'did you mean "create_mesh"'),
        (
            json.dumps(op("mesh_from_data", name="A", vertices=[[0, 0, 0]] * 3, faces=[[0, 1, 3]])),
            "faces[0]: vertex 3 is out of range",
        ),
        (json.dumps(op("create_mesh", name="A", primitive="grid", segments=40000, rings=25000)), "1000000000 faces"),
        (json.dumps([cube(f"A{index}") for index in range(1001)]), "1 to 1000"),
        ("[" * 100_000, "recursion limit"),
        ("", "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_never_reaches_blender(project, payload, cause):
    assert cause in project.refused("invalid-input", "apply", "-", stdin=payload.encode())["message"]
    assert project.ok("status")["writer"] is None
