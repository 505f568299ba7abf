"""A render has every file, bake and driver that it needs, and comes in the format that was asked for."""

import json
import shutil

import bpy
import pytest
from harness import frame_count, op, picture
from PIL import Image

from blendgate import compat


def quick():
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_x, scene.render.resolution_y, scene.frame_end = 32, 24, 6
    return scene


def pixels(project, name):
    return Image.open(project.root / name).tobytes()


@pytest.mark.parametrize("content", [None, b"version https://git-lfs.github.com/spec/v1\n", b"no picture"])
def test_a_texture_that_cannot_be_read_stops_what_would_show_it(adopt, content):
    def textured():
        tree = quick() and bpy.data.materials["Material"].node_tree
        for name in ("spare", "wood"):
            node = tree.nodes.new("ShaderNodeTexImage")
            node.image = bpy.data.images.load(str(picture(bpy.path.abspath(f"//{name}.png"))))
        tree.links.new(node.outputs[0], tree.nodes["Principled BSDF"].inputs[0])

    project = adopt(textured)
    (project.root / "spare.png").unlink()
    project.ok("render", "-o", "renders/a.png")
    (project.root / "wood.png").write_bytes(content) if content else (project.root / "wood.png").unlink()
    assert "wood.png" in json.dumps(project.ok("check"))
    for words in (("render", "-o", "renders/a.png"), ("export", "exports/a.glb")):
        assert "wood.png" in project.refused("check-failed", *words)["message"]
    project.ok("export", "exports/a.stl")
    project.ok("waive", "missing-file", "wood.png", "--reason", "a draft", "--yes")
    project.ok("render", "-o", "renders/a.png")


def cloth():
    quick()
    bpy.data.objects["Cube"].modifiers.new("Cloth", "CLOTH").point_cache.frame_end = 6


def rigid_body():
    quick()
    bpy.ops.rigidbody.object_add()
    bpy.context.scene.rigidbody_world.point_cache.frame_end = 6


def node_simulation():
    quick()
    bpy.ops.node.new_geometry_nodes_modifier()
    tree = bpy.context.object.modifiers[0].node_group
    start, end, move = (
        tree.nodes.new(f"GeometryNode{kind}") for kind in ("SimulationInput", "SimulationOutput", "Transform")
    )
    start.pair_with_output(end)
    move.inputs["Translation"].default_value.z = -0.2
    chain = [tree.nodes["Group Input"], start, move, end, tree.nodes["Group Output"]]
    for number, target in enumerate(chain[1:]):
        tree.links.new(chain[number].outputs["Geometry"], target.inputs["Geometry"])


@pytest.mark.parametrize("prepare", [cloth, rigid_body, node_simulation])
def test_a_simulation_is_baked_before_it_is_rendered(adopt, prepare):
    project = adopt(prepare)
    project.ok("render", "-o", "renders/first.png")
    assert "bake" in project.refused("check-failed", "render", "-o", "renders/last.png", "--frames", "6")["instruction"]
    assert project.ok("bake")["commit"]
    project.ok("render", "-o", "renders/last.png", "--frames", "6")
    assert pixels(project, "renders/first.png") != pixels(project, "renders/last.png")
    project.ok("assets")
    project.assert_sound()


def test_a_cache_on_disk_and_a_light_profile_are_dependencies(adopt):
    def prepare():
        cloth()
        bpy.data.objects["Cube"].modifiers[0].point_cache.use_disk_cache = True
        bpy.ops.ptcache.bake_all(bake=True)
        profile = compat.node_tree(bpy.data.lights["Light"]).nodes.new("ShaderNodeTexIES")
        profile.mode, profile.filepath = "EXTERNAL", "//spot.ies"

    project = adopt(prepare)
    shutil.rmtree(project.root / "blendcache_scene")
    message = project.refused("check-failed", "assets")["message"]
    assert ("blendcache_scene" in message, "spot.ies" in message) == (True, True)


def test_a_trusted_driver_runs_confined_until_its_script_changes(adopt, tmp_path):
    def rig():
        quick()
        text = bpy.data.texts.new("rig.py")
        text.write("import bpy\nbpy.app.driver_namespace['slide'] = lambda: 1.5\n")
        text.write(f"open({str(tmp_path / 'escaped')!r}, 'w')\n")
        text.use_module = True
        bpy.data.objects["Cube"].driver_add("location", 0).driver.expression = "slide()"

    project = adopt(rig)
    assert "trust" in project.refused("check-failed", "export")["instruction"]
    project.refused("needs-user", "trust")
    project.ok("trust", "--yes")
    assert project.ok("export")["holds"]["bounds"][1][0] == 2.5
    project.ok("check", "--expect", payload={"check": "location", "object": "Cube", "min": [1.5, 0, 0]})
    project.ok("render", "-o", "renders/a.png")
    assert not (tmp_path / "escaped").exists()
    project.python("bpy.data.texts[0].write('pass')", "--scope", '{"data": ["text:rig.py"]}')
    project.refused("check-failed", "render", "-o", "renders/a.png")


def test_the_scenes_format_is_kept_and_others_can_be_asked_for(adopt):
    def prepare():
        scene = quick()
        scene.render.film_transparent, scene.render.image_settings.file_format = True, "OPEN_EXR"
        scene.view_layers.new("Empty").layer_collection.children[0].exclude = True

    project = adopt(prepare)
    made = project.ok("render", "-o", "renders/own")
    assert (made["frames"], made["format"][:7], "one frame" in made["notes"][0]) == (1, "OpenEXR", True)
    assert (project.root / "renders/own/0001.exr").read_bytes()[:4] == b"v/1\x01"
    assert "OpenEXR" in project.ok("render", "-o", "renders/a.png")["notes"][0]
    assert (project.root / "renders/a.png").read_bytes()[24:26] == bytes([16, 6])
    project.ok("render", "-o", "renders/a.tif", "--depth", "16")
    assert Image.open(project.root / "renders/a.tif").tag_v2[258] == (16,) * 4
    project.ok("render", "-o", "renders/a.exr", "--passes", "depth,cryptomatte")
    assert all(name in (project.root / "renders/a.exr").read_bytes() for name in (b".Depth.Z", b"CryptoObject00"))
    project.ok("render", "-o", "renders/empty.png", "--view-layer", "Empty", "--camera", "Camera")
    assert Image.open(project.root / "renders/empty.png").getextrema()[3] == (0, 0)
    assert frame_count(project.ok("render", "-o", "renders/a.mov")["path"]) == 6
    for wrong in (("--camera", "Cube"), ("--depth", "32"), ("--passes", "depth")):
        project.refused("invalid-input", "render", "-o", "renders/b.png", *wrong)


@pytest.mark.skipif(bpy.app.version >= (5, 0), reason="the node's settings are those of Blender 4")
def test_file_output_nodes_stay_in_the_output_folder_and_resume(adopt, tmp_path):
    def prepare():
        (scene := quick()).use_nodes = True
        node = scene.node_tree.nodes.new("CompositorNodeOutputFile")
        node.base_path, node.file_slots[0].path = str(tmp_path / "passes"), "../../beauty"
        scene.node_tree.links.new(scene.node_tree.nodes["Render Layers"].outputs[0], node.inputs[0])

    project = adopt(prepare)
    project.ok("render", "-o", "renders/a", "--frames", "1")
    assert project.ok("render", "-o", "renders/b", "--frames", "1-2")["reused"] == 1
    assert sorted(file.name for file in project.root.glob("renders/b/passes/*")) == ["beauty0001.png", "beauty0002.png"]
    assert not (tmp_path / "passes").exists()


def test_variants_are_shown_side_by_side_and_not_committed(scripted):
    before, red = scripted.head(), op("material", name="Box", color=[1, 0, 0])
    variants = [
        {"operations": [red], "outcome": "Red"},
        {"code": "bpy.data.objects['Box'].scale *= 2", "outcome": "Big"},
    ]
    made = scripted.ok("look", "--size", "64", "--variants", payload=variants)
    assert (len(made["views"]), Image.open(made["path"]).width >= 128, scripted.head()) == (2, True, before)
    assert (scripted.objects()["Box"]["scale"], scripted.objects()["Box"]["materials"]) == ([1, 1, 1], [])
