"""Operations on what an artist has built: whole models, shaders of their own, constraints and keys."""

import bpy
import pytest
from harness import box, cube, empty, op, save
from PIL import Image
from pytest import approx

MODEL = [
    op("create_empty", name="Chair"),
    cube("Seat", [0, 0, 1], parent="Chair"),
    cube("Back", [0, 2, 0], parent="Seat"),
]
SLIDE = {"path": "location", "keys": [{"frame": 1, "value": [0, 1, 0]}, {"frame": 9, "value": [0, 2, 0]}]}


def place_of(name):
    return tuple(bpy.data.objects[name].matrix_world.translation)


def by_hand(project, edit):
    project.edit_by_hand(edit)
    project.ok("adopt")


def test_an_empty_is_copied_hidden_and_counted_with_all_below_it(hosted):
    hosted.apply(*MODEL)
    hosted.ok("begin", payload={"outcome": "More chairs", "objects": ["Copy", "Chair_2", "Bare"]})
    hosted.apply(
        op("duplicate", name="Chair", new_name="Copy", location=[5, 0, 0]),
        op("duplicate", name="Chair", new_name="Bare", with_children=False),
        op("repeat", name="Chair", pattern="row", count=2, spacing=[-5, 0, 0]),
    )
    hosted.ok("commit")
    objects = bpy.data.objects
    assert [place_of("Copy_Back"), place_of("Chair_2_Back"), objects["Bare"].children] == [(5, 2, 1), (-5, 2, 1), ()]
    assert objects["Copy_Seat"].data != objects["Seat"].data == objects["Chair_2_Seat"].data
    assert '"Seat"' in hosted.rejects("operation-failed", op("material", name="Chair", roughness=1))["message"]

    def budget(pattern, most):
        return {"expect": [{"check": "face_budget", "object": pattern, "max": most}]}

    hosted.rejects("expectation-failed", cube("A", [9, 9, 1]), **budget("Chair", 11))
    hosted.apply(op("visibility", name="Chair", render=False), **budget("Copy*", 12))
    assert [bpy.data.objects[name].hide_render for name in ("Back", "Copy_Back")] == [True, False]


def test_children_stay_where_they_are_or_the_batch_is_refused(hosted):
    hosted.apply(cube("A", [1, 0, 0]), cube("B", [5, 0, 0]), cube("Knob", [0, 3, 0], parent="B"))
    hosted.apply(op("join", name="A", objects=["B"]), op("keyframes", name="Knob", **SLIDE))
    assert (bpy.data.objects["Knob"].parent.name, place_of("Knob")) == ("A", (5, 1, 0))
    assert "would jump" in hosted.rejects("operation-failed", op("delete_object", name="A"))["message"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (op("look_at", name="Lamp", target=[9, 9, 0]), "sets the rotation"),
        (op("transform", name="Twin", location=[9, 9, 0]), "sets the location"),
        (op("set_property", target="object:Lamp", path="data.energy", value=1), "animated"),
        (op("set_property", target="object:Box", path="location[2]", value=1), "animated"),
        (op("keyframes", name="Box", path="rotation", keys=[{"frame": 1, "value": [0, 0, 1]}]), "rotation_quaternion"),
    ],
)
def test_an_edit_that_would_be_overridden_is_refused(hosted, edit, words):
    hosted.apply(
        cube("Box"),
        cube("Twin"),
        op("create_light", name="Lamp", location=[0, 0, 5]),
        op("constraint", name="Lamp", constraint="TRACK_TO", target="Box"),
        op("constraint", name="Twin", constraint="COPY_LOCATION", target="Box"),
        op("keyframes", name="Lamp", path="data.energy", keys=[{"frame": 1, "value": 5}]),
        op("keyframes", name="Box", **SLIDE),
        op("keyframes", name="Box", path="rotation_quaternion", keys=[{"frame": 1, "value": [1, 0, 0, 0]}]),
    )
    assert words in hosted.rejects("operation-failed", edit)["message"]
    hosted.apply(op("transform", name="Lamp", location=[1, 0, 5]))


def test_one_value_does_not_replace_the_artists_shader(hosted):
    def own_shaders():
        for tree, kind in (
            (bpy.data.materials["Box_Material"].node_tree, "ShaderNodeBsdfGlass"),
            (bpy.context.scene.world.node_tree, "ShaderNodeMixShader"),
        ):
            output, node = tree.get_output_node("ALL"), tree.nodes.new(kind)
            if "Shader" in node.inputs:
                tree.links.new(output.inputs[0].links[0].from_socket, node.inputs[1])
            tree.links.new(node.outputs[0], output.inputs[0])

    def shown(owner):
        return owner.node_tree.get_output_node("ALL").inputs[0].links[0].from_node

    hosted.apply(cube("Box"), op("material", name="Box", roughness=1), op("world", color=[1, 1, 1]))
    by_hand(hosted, own_shaders)
    hosted.rejects("operation-failed", op("material", name="Box", metallic=1))
    hosted.apply(op("material", name="Box", roughness=0.25), op("world", strength=0.5))
    glass, mix = shown(bpy.data.materials["Box_Material"]), shown(bpy.context.scene.world)
    assert (glass.type, glass.inputs["Roughness"].default_value) == ("BSDF_GLASS", 0.25)
    assert mix.inputs[1].links[0].from_node.inputs["Strength"].default_value == 0.5


@pytest.mark.parametrize("operation", ["import_asset", "link_library"])
def test_a_blend_comes_in_as_it_renders(project, tmp_path, operation):
    empty()
    scene = bpy.context.scene
    for name in ("Body", "Cutter", "Bolt"):
        bpy.ops.mesh.primitive_cube_add()
        obj, home = bpy.context.object, bpy.data.collections.new(f"{name}s")
        obj.name = name
        scene.collection.objects.unlink(obj)
        scene.collection.children.link(home)
        home.objects.link(obj)
        bpy.context.view_layer.layer_collection.children[home.name].exclude = name != "Body"
    scene.collection.objects.link(bolts := bpy.data.objects.new("Bolts", None))
    bolts.instance_type, bolts.instance_collection, bolts.location.x = "COLLECTION", bpy.data.collections["Bolts"], 4
    path = project.ok("intake", save(tmp_path / "model.blend"), "--own")["assets"][0]["path"]
    expect = [
        {"check": "face_budget", "object": "Model", "max": 12},
        {"check": "dimensions", "object": "Model", "min": [5.9, 1.9, 1.9]},
    ]
    project.apply(op(operation, name="Model", path=path), expect=expect)


def test_every_format_exports_what_renders(hosted):
    hosted.apply(
        cube("Shown"),
        cube("Proxy", [5, 0, 1]),
        cube("Final", [-5, 0, 1]),
        op("visibility", name="Proxy", render=False),
        op("visibility", name="Final", viewport=False),
    )
    paths = [hosted.root / hosted.ok("export", f"exports/a.{kind}")["path"] for kind in ("glb", "fbx", "obj")]
    for path in paths:
        assert [name in path.read_bytes() for name in (b"Shown", b"Proxy", b"Final")] == [True, False, True], path


def test_from_above_x_is_to_the_right_and_y_is_up(hosted, tmp_path):
    hosted.apply(
        box("South", [0, 0, 0], [4, 1, 1]),
        box("West", [-1.5, 1.5, 0], [1, 4, 1]),
        op("render_settings", width=64, height=64),
        op("frame_objects", name="Plan", objects=["*"], direction=[0, 0, 1]),
    )
    assert bpy.data.objects["Plan"].rotation_euler[:] == approx((0, 0, 0))
    hosted.ok("look", "--view", "top", "--size", "128", "-o", tmp_path / "top.png")
    picture = Image.open(tmp_path / "top.png").convert("L")
    assert [picture.getpixel(at) > 90 for at in ((20, 108), (108, 40))] == [True, False]
