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


def test_showing_a_model_again_leaves_its_helpers_hidden(hosted):
    def hidden():
        return [name for name, obj in hosted.objects().items() if not obj["renders"] and obj["hidden_in_viewport"]]

    hosted.apply(*MODEL, op("visibility", name="Back", render=False, viewport=False))
    hosted.apply(op("visibility", name="Chair", render=False, viewport=False))
    assert hidden() == ["Back", "Chair", "Seat"]
    for _ in range(2):
        hosted.apply(op("visibility", name="Chair", render=True, viewport=True))
        assert (hidden(), "own_hide_render" in bpy.data.objects["Back"]) == (["Back"], False)


def test_a_copied_model_refers_to_its_own_parts(hosted):
    def graph():
        tree = bpy.data.objects["Back"].modifiers[0].node_group
        key = tree.interface.new_socket("Around", in_out="INPUT", socket_type="NodeSocketObject").identifier
        modifier = bpy.data.objects["Back"].modifiers[0]
        if hasattr(modifier, "properties"):
            getattr(modifier.properties.inputs, key).value = bpy.data.objects["Seat"]
        else:
            modifier[key] = bpy.data.objects["Seat"]

    hosted.apply(
        *MODEL,
        op("modifier", name="Seat", modifier="MIRROR", settings={"mirror_object": "Chair"}),
        op(
            "geometry_nodes",
            name="Back",
            nodes=[{"name": "Idle", "type": "GeometryNodeTransform"}],
            links=[{"from": "Input.0", "to": "Output.0"}],
        ),
    )
    by_hand(hosted, graph)
    hosted.apply(op("duplicate", name="Chair", new_name="Copy", location=[10, 0, 0]))
    seat = bpy.data.objects["Copy_Seat"]
    assert seat.modifiers[0].mirror_object.name == "Copy"
    assert bpy.data.objects["Copy_Back"] not in bpy.data.user_map()[bpy.data.objects["Seat"]]


def test_a_boolean_that_meets_only_what_a_modifier_makes_is_refused(hosted):
    half = op(
        "mesh_from_data",
        name="Half",
        vertices=[[2, 0, 0], [4, 0, 0], [3, 2, 0], [3, 1, 2]],
        faces=[[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]],
    )
    hosted.apply(half, op("modifier", name="Half", modifier="MIRROR"), cube("Far", [-3, 1, 2]), cube("Near", [3, 1, 2]))
    assert (
        "before its modifiers" in hosted.rejects("operation-failed", op("boolean", name="Half", tool="Far"))["message"]
    )
    hosted.apply(op("boolean", name="Half", tool="Near"))


def test_moving_to_a_collection_leaves_other_scenes_as_they_are(hosted):
    def scenes_of(name):
        return sorted(scene.name for scene in bpy.data.objects[name].users_scene)

    hosted.apply(cube("Box"), op("collection", name="Props", objects=["Box"]))
    hosted.apply(op("create_scene", name="Shot", mode="LINK_COPY", source="Scene"), cube("Extra", scene="Shot"))
    hosted.apply(op("collection", name="Heroes", objects=["Box"], scene="Scene"))
    assert scenes_of("Box") == ["Scene", "Shot"]
    hosted.apply(op("switch_scene", name="Scene"))
    assert (
        "not in the scene"
        in hosted.rejects("operation-failed", op("collection", name="More", objects=["Extra"]))["message"]
    )


def test_an_import_takes_the_scene_that_the_file_opens_on_and_moves_its_cutters(project, tmp_path):
    empty()
    bpy.data.scenes.new("Another")
    cutters = bpy.data.collections.new("Cutters")
    bpy.context.scene.collection.children.link(cutters)
    bpy.ops.mesh.primitive_cube_add(location=(1, 1, 1))
    bpy.context.scene.collection.objects.unlink(cutter := bpy.context.object)
    cutters.objects.link(cutter)
    cutters.hide_render = True
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.name, cut = "Wall", bpy.context.object.modifiers.new("Cut", "BOOLEAN")
    cut.operand_type, cut.collection = "COLLECTION", cutters
    path = project.ok("intake", save(tmp_path / "wall.blend"), "--own")["assets"][0]["path"]
    project.apply(op("import_asset", name="Model", path=path, location=[20, 0, 0]))
    assert [obj["mesh"]["faces"] for obj in project.objects().values() if obj["mesh"] and obj["renders"]] == [9]


def test_an_export_holds_the_instances_that_render(hosted):
    def corners(kind):
        path = hosted.root / hosted.ok("export", f"exports/a.{kind}")["path"]
        hosted.session.release()
        empty()
        {"glb": bpy.ops.import_scene.gltf, "fbx": bpy.ops.import_scene.fbx, "obj": bpy.ops.wm.obj_import}[kind](
            filepath=str(path)
        )
        meshes = [obj for obj in bpy.context.scene.objects if obj.type == "MESH"]
        return sorted({round((obj.matrix_world @ vertex.co).x) for obj in meshes for vertex in obj.data.vertices})

    hosted.apply(
        cube("Trunk"),
        op("collection", name="Library"),
        op("collection", name="Tree", objects=["Trunk"], parent="Library"),
        op("visibility", collection="Library", render=False),
        op("create_empty", name="Shown", instance="Tree", location=[10, 0, 0]),
        op("create_empty", name="Hidden", instance="Tree", location=[20, 0, 0]),
        op("visibility", name="Hidden", render=False, viewport=False),
    )
    assert [corners(kind) for kind in ("glb", "fbx", "obj")] == [[9, 11]] * 3
    nodes = [{"name": "Copy", "type": "GeometryNodeGeometryToInstance"}]
    links = [{"from": "Input.0", "to": "Copy.0"}, {"from": "Copy.0", "to": "Output.0"}]
    hosted.apply(cube("Scatter", [30, 0, 0]), op("geometry_nodes", name="Scatter", nodes=nodes, links=links))
    assert [corners(kind) for kind in ("glb", "fbx", "obj")] == [[9, 11, 29, 31]] * 3


def test_gltf_is_refused_for_animated_shape_keys_that_a_modifier_cannot_follow(hosted):
    def shape():
        box = bpy.data.objects["Box"]
        [box.shape_key_add(name=name) for name in ("Basis", "Open")][1].keyframe_insert("value")
        box.data.shape_keys.key_blocks["Open"].data[0].co = box.data.vertices[1].co

    hosted.apply(cube("Box"))
    by_hand(hosted, shape)
    hosted.ok("export", "exports/a.glb")
    hosted.apply(op("modifier", name="Box", modifier="WELD"))
    assert "shape keys" in hosted.refused("operation-failed", "export", "exports/a.glb")["message"]


def test_an_emission_shader_takes_an_emission(hosted):
    nodes, links = [{"name": "Glow", "type": "ShaderNodeEmission"}], [{"from": "Glow.0", "to": "Output.0"}]
    hosted.apply(cube("Sign"), op("shader_nodes", name="Neon", nodes=nodes, links=links, objects=["Sign"]))
    hosted.apply(op("material", name="Sign", emission={"color": [1, 0, 0], "strength": 5}))
    assert bpy.data.materials["Neon"].node_tree.nodes["Glow"].inputs["Strength"].default_value == 5
