"""Each operation's effect on real Blender, and a way in which it fails."""

import math

import bpy
import pytest
from harness import STAGE, box, cube, op
from mathutils import Vector
from pytest import approx

from blendgate import compat, mesh_facts
from blendgate.operations.support.batch import OPERATIONS

# What the examples in `capabilities` speak of.
EXAMPLE_STAGE = [
    box("Desk_Top", [0, 0, 0.73], [1.6, 0.7, 0.04]),
    box("Wall", [0, 2, 1], [4, 0.1, 2]),
    box("Window_Cut", [0, 2, 1], [1, 1, 1]),
    *(
        box(name, [3, index, 0.1], [0.1, 0.1, 0.2])
        for index, name in enumerate(["Mug", "Book", "Vase", "Chair_Seat", "Chair_Back"])
    ),
    op("modifier", name="Wall", modifier="BEVEL"),
    op("create_light", name="Lamp", location=[0, 0, 2]),
    op("constraint", name="Lamp", constraint="TRACK_TO", target="Wall"),
    op("keyframes", name="Lamp", path="data.color", keys=[{"frame": 1, "value": [1, 1, 1]}]),
    op("render_settings", samples=2),
    op("create_camera", name="Camera", location=[0, -4, 1]),
    op("create_curve", name="Track", points=[[0, 0, 0], [1, 1, 1]]),
    op("collection", name="Props", objects=["Book"]),
    op("create_scene", name="Master"),
]


def obj(name):
    return bpy.data.objects[name]


def evaluated(name):
    return obj(name).evaluated_get(bpy.context.evaluated_depsgraph_get())


def bounds(name):
    result = evaluated(name)
    points = [result.matrix_world @ vertex.co for vertex in result.to_mesh().vertices]
    return [[pick(point[axis] for point in points) for axis in range(3)] for pick in (min, max)]


def deep(name):
    return mesh_facts(evaluated(name).data, deep=True)


def socket(material, name):
    return next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED").inputs[name].default_value


def faces_towards(name, point, axis=(0, 0, -1)):
    matrix = evaluated(name).matrix_world
    return (matrix.to_quaternion() @ Vector(axis)).angle(Vector(point) - matrix.translation) < 1e-3


@pytest.mark.parametrize(
    "name", [name for name, function in OPERATIONS.items() if not function.__module__.endswith(("assets", "linking"))]
)
def test_the_example_of_each_operation_works_and_changes_the_scene(hosted, name):
    example = hosted.ok("capabilities", name)["operations"][0]["example"]
    makes = name in ("create_mesh", "lathe")
    hosted.apply(*(EXAMPLE_STAGE[-1:] if makes else EXAMPLE_STAGE))
    if name == "repair_mesh":
        tent = op(
            "mesh_from_data",
            name="Vase",
            vertices=[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]],
            faces=[[0, 1, 3], [1, 2, 3], [2, 0, 3]],
        )
        hosted.apply(op("delete_object", name="Vase"), tent)
    if name == "bake":
        hosted.apply(cube("Flag"), op("modifier", name="Flag", modifier="CLOTH"))
    if name == "edit_light":
        hosted.apply(op("clear_animation", name="Lamp"))
    assert bool(hosted.apply(example)["changes"]) != (name == "switch_scene")


@pytest.mark.parametrize(
    ("primitive", "faces", "size"),
    [
        ("cube", 6, (2, 2, 2)),
        ("plane", 1, (2, 2, 0)),
        ("uv_sphere", 512, (2, 2, 2)),
        ("cylinder", 34, (2, 2, 2)),
        ("cone", 33, (2, 2, 2)),
        ("torus", 576, (2.5, 2.5, 0.5)),
        ("ico_sphere", 80, (1.902, 2, 2)),
        ("grid", 100, (2, 2, 0)),
    ],
)
def test_a_primitive_has_blenders_size_and_uvs(hosted, primitive, faces, size):
    hosted.apply(
        op("create_mesh", name="A", primitive=primitive),
        op("create_mesh", name="B", primitive=primitive, dimensions=[3, 2, 1]),
    )
    assert (len(obj("A").data.polygons), tuple(obj("A").dimensions)) == (faces, approx(size, abs=1e-3))
    assert len({tuple(loop.uv) for loop in obj("A").data.uv_layers[0].data}) >= 4
    assert tuple(obj("B").dimensions) == approx((3, 2, 1 if size[2] else 0), abs=1e-5)
    assert tuple(obj("B").scale) == (1, 1, 1)
    assert not size[2] or (deep("A")["non_manifold_edges"], deep("A")["volume"] > 0) == (0, True)


@pytest.mark.parametrize("order", [1, -1])
def test_outlines_and_profiles_make_solids_whichever_way_they_run(hosted, order):
    hosted.apply(
        op("extrude_outline", name="L", outline=[[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]][::order], height=0.5),
        op("lathe", name="Drum", profile=[[0, 0], [1, 0], [1, 2], [0, 2]][::order], segments=256),
    )
    assert (deep("L")["volume"], deep("Drum")["volume"]) == approx((1.5, 2 * math.pi), rel=1e-3)
    assert deep("L")["non_manifold_edges"] == deep("Drum")["non_manifold_edges"] == 0
    assert obj("L").data.uv_layers and obj("Drum").data.uv_layers


def test_meshes_from_data_curves_text_and_empties(hosted):
    hosted.apply(
        op(
            "mesh_from_data",
            name="Tri",
            vertices=[[0, 0, 0], [2, 0, 0], [0, 2, 0], [5, 5, 5]],
            faces=[[0, 1, 2]],
            edges=[[2, 3]],
        ),
        op("create_curve", name="Pipe", points=[[0, 0, 0], [0, 0, 2]], bevel=0.1, smooth=False),
        op("text", name="Sign", body="Café 椅子", size=0.5, extrude=0.1, align_x="center"),
        op("collection", name="Kit", objects=["Tri"]),
        op("create_empty", name="Copy", instance="Kit", location=[9, 0, 0]),
    )
    assert (deep("Tri")["surface_area"], deep("Tri")["wire_edges"]) == (2, 1)
    assert bounds("Pipe") == [approx([-0.1, -0.1, 0], abs=1e-4), approx([0.1, 0.1, 2], abs=1e-4)]
    assert (obj("Sign").data.body, obj("Sign").data.align_x, obj("Sign").dimensions.z) == (
        "Café 椅子",
        "CENTER",
        approx(0.2),
    )
    assert hosted.objects()["Copy"]["instances"] == 1


def test_boolean_join_and_shade(hosted):
    hosted.apply(cube("A", [0, 0, 0]), cube("Tool", [1, 1, 1]), op("boolean", name="A", tool="Tool"))
    assert (deep("A")["volume"], "Tool" in bpy.data.objects) == (approx(7), False)
    hosted.apply(cube("B", [5, 0, 0]), op("modifier", name="B", modifier="ARRAY", count=2, relative_offset=[2, 0, 0]))
    hosted.apply(op("join", name="A", objects=["B"]), op("shade", name="A"))
    assert (deep("A")["islands"], deep("A")["volume"], "B" in bpy.data.objects) == (3, approx(23), False)
    assert all(face.use_smooth for face in obj("A").data.polygons)


def test_transform_leaves_what_it_is_not_given(hosted):
    hosted.apply(
        cube("A", [1, 2, 3], rotation=[0, 0, 1]), op("transform", name="A", move_by=[1, 0, 0], dimensions=[1, 4, 2])
    )
    assert (*obj("A").location, *obj("A").scale, obj("A").rotation_euler.z) == (2, 2, 3, 0.5, 2, 1, 1)


def test_place_finds_the_real_surface(hosted):
    hosted.apply(
        box("Shelf", [0, 0, 1], [2, 1, 0.1]),
        op("modifier", name="Shelf", modifier="ARRAY", count=2, relative_offset=[0, 0, 10]),
        box("Wall", [0, 3, 1], [9, 0.2, 4]),
        *(box(name, [7, 0, 9], [0.2, 0.2, 0.4]) for name in "ABCD"),
        box("Handle", [0, 0, -0.3], [0.1, 0.1, 0.2], parent="A"),
        op("place", name="A", on="Shelf"),
        op("place", name="B", on="Shelf", below=1.5, offset=[0.5, 0], gap=0.01),
        op("place", name="C", beside="Shelf", side="left", gap=0.1),
        op("transform", name="D", location=[1, 0, 1]),
        op("place", name="D", against="Wall"),
    )
    assert bounds("Handle")[0] == approx([-0.05, -0.05, 2.05], abs=1e-5)
    assert bounds("B")[0] == approx([0.4, -0.1, 1.06], abs=1e-5)
    assert (bounds("C")[1][0], bounds("C")[0][2]) == approx((-1.1, 0.95), abs=1e-5)
    assert tuple(obj("D").location) == approx((1, 2.8, 1), abs=1e-5)


@pytest.mark.parametrize("camera", [{"lens": 30}, {"lens": 120, "shift": [0.1, 0]}, {"ortho_scale": 1}])
def test_a_framing_camera_just_holds_its_objects(hosted, camera):
    from bpy_extras.object_utils import world_to_camera_view

    hosted.apply(cube("A1"), cube("A2", [6, 2, 3]), cube("Far", [90, 0, 0]), op("create_camera", name="Cam", **camera))
    hosted.apply(op("frame_objects", name="Cam", objects=["A?"], direction=[1, -3, 1], margin=0.1))
    corners = [obj(name).matrix_world @ Vector(corner) for name in ("A1", "A2") for corner in obj(name).bound_box]
    seen = [value for corner in corners for value in world_to_camera_view(bpy.context.scene, obj("Cam"), corner)[:2]]
    assert (min(seen), max(seen)) == approx((0.1, 0.9), abs=1e-3)


def test_look_at_works_under_a_turned_parent(hosted):
    hosted.apply(
        cube("Goal", [4, 4, 0]),
        op("create_empty", name="Rig", rotation=[0.3, 0, 1], location=[0, 0, 2]),
        op("create_camera", name="Cam", parent="Rig", location=[1, 0, 0], target="Goal"),
        cube("Chair", [0, -3, 0]),
        op("look_at", name="Chair", target=[9, -3, 0]),
    )
    assert faces_towards("Cam", (4, 4, 0))
    assert faces_towards("Chair", (9, -3, 0), axis=(0, -1, 0))


def test_repeat_makes_linked_copies(hosted):
    hosted.apply(cube("A", [5, 0, 0]), op("repeat", name="A", pattern="ring", count=4))
    hosted.apply(op("repeat", name="A", pattern="grid", count=3, rows=2, spacing=[3, 4, 0], prefix="G"))
    assert (*obj("A_2").location, obj("A_2").rotation_euler.z) == approx((0, 5, 0, math.pi / 2), abs=1e-5)
    assert tuple(obj("G_6").location) == approx((11, 4, 0))
    assert obj("A").data.users == 9


def test_duplicate_delete_and_parent_keep_things_where_they_are(hosted):
    hosted.apply(
        cube("A", [1, 0, 0], rotation=[0, 0, 1], scale=[2, 2, 2]),
        cube("B", [0, 5, 0]),
        op("parent", name="B", parent="A"),
    )
    hosted.apply(
        op("duplicate", name="A", new_name="Copy", location=[9, 0, 0]),
        op("duplicate", name="A", new_name="Twin", linked=True),
    )
    assert obj("Copy").data != obj("A").data == obj("Twin").data
    assert tuple(obj("B").matrix_world.translation) == approx((0, 5, 0), abs=1e-5)
    hosted.apply(op("delete_object", name="A"), cube("A"))
    assert (obj("B").parent, tuple(obj("B").matrix_world.translation)) == (None, approx((0, 5, 0), abs=1e-5))
    hosted.apply(op("parent", name="B", parent="A"), op("delete_object", name="A", with_children=True))
    assert sorted(bpy.data.objects.keys()) == ["Copy", "Twin"]


def test_collections_visibility_and_properties(hosted):
    hosted.apply(
        cube("A"), op("collection", name="Outer"), op("collection", name="Inner", parent="Outer", objects=["A"])
    )
    assert [home.name for home in obj("A").users_collection] == ["Inner"]
    hosted.apply(
        op("delete_collection", name="Inner"),
        op("visibility", name="A", render=False),
        op("visibility", collection="Outer", viewport=False),
        op("custom_property", name="A", key="size", value={"mm": [1, 2]}),
        op("set_property", target="object:A", path="color[1]", value=0.25),
        op("set_property", target="scene:Scene", path="render.image_settings.file_format", value="jpeg"),
    )
    assert (obj("A").users_collection[0].name, obj("A").hide_render, bpy.data.collections["Outer"].hide_viewport) == (
        "Outer",
        True,
        True,
    )
    assert (obj("A")["size"].to_dict(), obj("A").color[1]) == ({"mm": [1, 2]}, 0.25)
    assert bpy.context.scene.render.image_settings.file_format == "JPEG"


def test_modifiers(hosted):
    hosted.apply(
        cube("A", [0, 0, 0]),
        op("create_empty", name="Axis", location=[3, 0, 0]),
        op("modifier", name="A", modifier="MIRROR", axis="X", use_clip=True, settings={"mirror_object": "Axis"}),
        op("modifier", name="A", modifier="subsurf", levels=1, label="Round"),
        op("modifier", name="A", modifier="SOLIDIFY", thickness=0.1, offset=0, use_rim=False),
    )
    assert deep("A")["faces"] == 6 * 2 * 4 * 2
    hosted.apply(
        op("remove_modifier", name="A", modifier="SOLIDIFY"),
        op("edit_modifier", name="A", modifier="Round", levels=2, position=0, apply=True),
    )
    assert ([modifier.type for modifier in obj("A").modifiers], len(obj("A").data.polygons)) == (["MIRROR"], 96)


def test_a_material_of_its_own_never_changes_the_neighbours(hosted):
    hosted.apply(
        cube("A"),
        cube("B", [3, 0, 1]),
        op("shared_material", name="Wood", objects=["A", "B"], color=[0.5, 0.25, 0], roughness=0.5),
    )
    hosted.apply(op("duplicate", name="B", new_name="Twin", linked=True, location=[6, 0, 1]))
    glow = {"color": [1, 0, 0], "strength": 4}
    hosted.apply(
        op("material", name="A", metallic=1, emission=glow),
        op("material", name="Twin", transmission=1, alpha=0.5, coat=0.25),
    )
    wood, own, twin = (obj(name).material_slots[0].material for name in ("B", "A", "Twin"))
    assert (wood.name, socket(wood, "Metallic"), socket(wood, "Alpha")) == ("Wood", 0, 1)
    assert (socket(own, "Metallic"), socket(own, "Emission Strength"), tuple(socket(own, "Base Color"))) == (
        1,
        4,
        (0.5, 0.25, 0, 1),
    )
    assert [socket(twin, name) for name in ("Transmission Weight", "Alpha", "Coat Weight")] == [1, 0.5, 0.25]
    assert obj("Twin").data == obj("B").data


def test_node_graphs(hosted):
    ramp = {
        "name": "Ramp",
        "type": "ShaderNodeValToRGB",
        "settings": {"stops": [[0, [0, 0, 0]], [0.5, [1, 0, 0]], [1, [1, 1, 1]]]},
    }
    shading = [{"name": "Noise.1", "type": "ShaderNodeTexNoise", "inputs": {"Scale": 9}}, ramp]
    links = [{"from": "Noise.1.Fac", "to": "Ramp.Fac"}, {"from": "Ramp.Color", "to": "Output.Surface"}]
    split = [{"name": "Split", "type": "GeometryNodeSubdivideMesh", "inputs": {"Level": 2}}]
    flow = [{"from": "Input.Geometry", "to": "Split.Mesh"}, {"from": "Split", "to": "Output"}]
    hosted.apply(
        cube("A"),
        op("shader_nodes", name="Rust", objects=["A"], nodes=shading, links=links),
        op("geometry_nodes", name="A", nodes=split, links=flow),
    )
    tree = obj("A").active_material.node_tree
    assert (
        len(tree.links),
        tree.nodes["Noise.1"].inputs["Scale"].default_value,
        len(tree.nodes["Ramp"].color_ramp.elements),
    ) == (2, 9, 3)
    assert deep("A")["faces"] == 96


def test_lights_cameras_world_and_render_settings(hosted):
    hosted.apply(
        cube("A"),
        op(
            "create_light",
            name="Key",
            kind="SPOT",
            energy=70,
            temperature=2700,
            spot_size=0.5,
            location=[0, -3, 4],
            target="A",
        ),
        op("create_camera", name="Cam", lens=85, dof={"aperture": 2, "focus_distance": 3, "focus_object": "A"}),
        op("set_camera", name="Cam"),
        op("world", sky={"sun_elevation": 0.25}, strength=0.5),
        op(
            "render_settings",
            width=320,
            height=180,
            samples=7,
            frame_start=300,
            frame_end=310,
            fps=29.97,
            useSequencer=False,
        ),
        op("render_settings", engine="eevee", view_transform="AgX", look="AgX - Punchy", exposure=1),
    )
    light, camera, scene = obj("Key").data, obj("Cam").data, bpy.context.scene
    assert (light.type, light.energy, light.spot_size) == ("SPOT", 70, 0.5)
    assert light.color.r == 1 > light.color.g > light.color.b
    assert (camera.lens, camera.dof.use_dof, camera.dof.aperture_fstop, camera.dof.focus_object) == (
        85,
        True,
        2,
        obj("A"),
    )
    assert next(node for node in scene.world.node_tree.nodes if node.type == "TEX_SKY").sun_elevation == 0.25
    facts = hosted.ok("facts")["scenes"][0]
    assert [facts[key] for key in ("camera", "resolution", "samples", "frame_start", "frame_end", "fps", "engine")] == [
        "Cam",
        [320, 180],
        7,
        300,
        310,
        29.97,
        compat.EEVEE,
    ]
    assert facts["color_management"]["look"] == "AgX - Punchy"
    hosted.apply(
        op("edit_light", name="Key", light_type="AREA", size=2),
        op("edit_camera", name="Cam", ortho_scale=4),
        op("world", color=[1, 0, 0]),
    )
    assert (obj("Key").data.size, obj("Key").data.energy, camera.type) == (2, 70, "ORTHO")
    assert not any(node.type == "TEX_SKY" for node in scene.world.node_tree.nodes)


def test_animation(hosted):
    def keys(*values):
        return [{"frame": frame, "value": value} for frame, value in zip((1, 11), values, strict=True)]

    hosted.apply(
        cube("A"),
        op("create_light", name="Lamp"),
        op("create_camera", name="Cam", location=[9, 9, 9]),
        op("create_curve", name="Rail", points=[[0, -5, 1], [8, -5, 1]], smooth=False),
        op("keyframes", name="A", path="location", keys=keys([0, 0, 0], [10, 0, 0]), interpolation="LINEAR"),
        op("keyframes", name="Lamp", path="data.energy", keys=keys(5, 50), interpolation="CONSTANT"),
        op("constraint", name="Cam", constraint="TRACK_TO", target="A"),
        op("follow_path", name="Cam", path="Rail", frame_start=1, frame_end=5, follow=False),
    )
    bpy.context.scene.frame_set(3)
    assert (obj("A").location.x, obj("Lamp").data.energy) == (approx(2), 5)
    assert tuple(evaluated("Cam").matrix_world.translation) == approx((4, -5, 1), abs=1e-3)
    assert faces_towards("Cam", (2, 0, 0))
    assert "is animated" in hosted.rejects("operation-failed", op("transform", name="A", location=[0, 0, 9]))["message"]
    hosted.apply(
        op("clear_animation", name="A", path="location"),
        op("transform", name="A", location=[0, 0, 9]),
        op("remove_constraint", name="Cam", constraint="TRACK_TO"),
    )
    assert (evaluated("A").location.z, len(obj("Cam").constraints)) == (9, 1)


def test_scenes_follow_blenders_copy_semantics(staged):
    staged.ok("begin", payload={"outcome": "Shots", "scenes": ["Close", "Full", "Bare", "Master"], "objects": ["Near"]})
    staged.apply(
        op("create_scene", name="Close", mode="LINK_COPY"),
        op("create_camera", name="Near", scene="Close", location=[2, -2, 1], target="Box"),
        op("set_scene_camera", scene="Close", camera="Near"),
        op("duplicate_scene", source="Scene", name="Full"),
        op("create_scene", name="Bare", mode="EMPTY"),
        op("create_scene", name="Master", activate=True),
        op("scene_strip", scene="Master", source="Scene", channel=1, frame_start=1, frame_end=25),
        op("scene_strip", scene="Master", source="Close", channel=1, frame_start=25, frame_end=48, name="Cut"),
    )
    staged.ok("commit")
    scenes = bpy.data.scenes
    assert (scenes["Close"].objects["Box"], scenes["Close"].camera.name, scenes["Scene"].camera.name) == (
        obj("Box"),
        "Near",
        "Camera",
    )
    assert "Near" not in scenes["Scene"].objects
    assert scenes["Full"].objects["Box.001"].data != obj("Box").data
    assert (len(scenes["Bare"].objects), scenes["Bare"].render.resolution_x, scenes["Master"].render.resolution_x) == (
        0,
        64,
        1920,
    )
    strips = staged.ok("facts", "--scene", "Master")["scenes"][0]["strips"]
    assert [(s["source"], s["channel"], s["frame_start"], s["frame_end"]) for s in strips] == [
        ("Scene", 1, 1, 24),
        ("Close", 1, 25, 48),
    ]
    assert 'plays "Close"' in staged.rejects("operation-failed", op("delete_scene", name="Close"))["message"]
    assert bpy.context.scene.name == "Master"
    staged.apply(op("delete_scene", name="Full"), op("switch_scene", name="Scene"))
    assert ("Box.001" in bpy.data.objects, bpy.context.scene.name) == (False, "Scene")


def test_names_in_any_script_are_only_names(hosted):
    names = ["椅子", "Стол", "مكتب", "Tisch «groß» 🪑", "a\"b'c\\d", "$(touch x); import os", "[*]?"]
    hosted.apply(
        *(cube(name, [3 * index, 0, 1]) for index, name in enumerate(names)),
        *(op("material", name=name, roughness=1) for name in names),
    )
    assert sorted(hosted.objects()) == sorted(names)
    hosted.assert_sound()


def test_a_thousand_creations_cost_one_depsgraph_update(hosted):
    hosted.apply(*STAGE)
    updates = []
    bpy.app.handlers.depsgraph_update_post.append(lambda *_: updates.append(1))
    try:
        hosted.apply(*(cube(f"C{index}", [3 * index + 9, 0, 1]) for index in range(1000)))
    finally:
        bpy.app.handlers.depsgraph_update_post.pop()
    assert (len(updates), len(bpy.data.objects)) == (1, 1004)


def test_a_batch_sees_the_hierarchy_that_it_has_made_so_far(hosted):
    hosted.apply(
        *(cube(name) for name in "AB"),
        op("place", name="B", on="A"),
        cube("C", parent="A"),
        op("duplicate", name="C", new_name="D"),
        op("parent", name="B", parent="D"),
        op("parent", name="C"),
        op("delete_object", name="A", with_children=True),
        cube("D"),
    )
    assert (list(hosted.objects()), len(bpy.data.meshes)) == (["C", "D"], 2)
    twice = [op("delete_object", name="C")] * 2
    assert 'no object "C"' in hosted.rejects("operation-failed", *twice)["message"]
