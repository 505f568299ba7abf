"""`merge`, with Blender as the judge: the result is the scene that making both sides' edits in turn gives."""

import os
import random
import shutil

import bpy
import pytest
import random_edits
from guard_edits import scene as guard_scene
from harness import compare, load, save, texts
from PIL import Image

from blendgate import compat

SEEDS = int(os.environ.get("BLENDGATE_MERGE_SEEDS", "3"))
FILES = ("base.blend", "ours.blend", "theirs.blend", "--output", "merged.blend")


def settled(path):
    """As Blender has it after opening, evaluating and saving it."""
    for _ in range(2):
        load(path)
        bpy.context.scene.frame_set(1)
        save(path)
    return path


def edited(here, name, *edits):
    load(here.root / "base.blend")
    for edit in edits:
        edit()
    return save(here.root / name)


def sides(here, ours, theirs, prepare=lambda: None):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    prepare()
    save(here.root / "base.blend")
    edited(here, "ours.blend", ours)
    edited(here, "theirs.blend", theirs)


def differences(here, expected):
    changes = compare(settled(expected), settled(here.root / "merged.blend"))
    assert all(len({each.persistent_uid for each in obj.modifiers}) == len(obj.modifiers) for obj in bpy.data.objects)
    return [change["text"] or change["name"] for change in changes]


def assert_random_edits_merge(here, seeds):
    base = settled(here.root / "base.blend")
    for seed in seeds:
        load(base)
        ours, theirs = random_edits.choose(seed)
        for name, edits in {"ours": ours, "theirs": theirs, "both": ours + theirs}.items():
            edited(here, f"{name}.blend", lambda edits=edits: random_edits.make(edits))
        reply = here.reply("merge", *FILES)
        assert reply["ok"], (seed, ours, theirs, reply["message"])
        assert differences(here, here.root / "both.blend") == [], (seed, ours, theirs)


@pytest.mark.parametrize("first", range(0, 40, 10))
def test_random_edits_of_a_rich_scene_merge(folder, first):
    here = folder()
    guard_scene.build_scene()
    save(here.root / "base.blend")
    assert_random_edits_merge(here, range(first, first + 10))


def test_random_edits_of_a_real_file_merge(folder, corpus_blend):
    here = folder()
    shutil.copy(corpus_blend, here.root / "base.blend")
    try:
        load(here.root / "base.blend")
    except RuntimeError:
        pytest.skip("this Blender does not open it without an error")
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    save(here.root / "base.blend")
    assert_random_edits_merge(here, range(SEEDS))


def cube():
    return bpy.data.objects["Cube"]


def set_x(x):
    return lambda: (setattr(cube().location, "x", x), cube().__setitem__(f"mark {x}", x))


def test_one_property_set_twice_is_a_conflict_until_it_is_settled(folder):
    here = folder()
    sides(here, set_x(1), set_x(2))
    (conflict,) = here.refused("conflict", "merge", *FILES)["details"]["conflicts"]
    assert (conflict["kind"], conflict["name"], (here.root / "merged.blend").exists()) == ("object", "Cube", False)
    assert conflict["fields"] == [{"field": "location", "base": [0, 0, 0], "ours": [1, 0, 0], "theirs": [2, 0, 0]}]
    for options, x in [(("--prefer", "theirs"), 2), (("--keep-ours", "object:Cube#location", "--prefer", "theirs"), 1)]:
        here.ok("merge", *FILES, *options)
        load(here.root / "merged.blend")
        assert (cube().location.x, "mark 1" in cube(), "mark 2" in cube()) == (x, True, True)


def shader():
    return bpy.data.materials["Material"].node_tree.nodes["Principled BSDF"]


def feed(kind):
    tree = shader().id_data
    tree.links.new(tree.nodes.new(kind).outputs[0], shader().inputs["Base Color"])


def move_into(name):
    cube().users_collection[0].objects.unlink(cube())
    bpy.context.scene.collection.children.link(home := bpy.data.collections.new(name))
    home.objects.link(cube())


def parent(child, above):
    return lambda: setattr(bpy.data.objects[child], "parent", bpy.data.objects[above])


CLASHES = {
    "edit and delete": (lambda: bpy.data.objects.remove(cube()), set_x(2)),
    "sculpt and delete": (
        lambda: bpy.data.objects.remove(cube()),
        lambda: setattr(cube().data.vertices[0], "co", (5, 5, 5)),
    ),
    "use and delete": (lambda: bpy.data.objects.remove(cube()), parent("Light", "Cube")),
    "two topologies": (lambda: cube().data.vertices.add(1), lambda: cube().data.vertices.add(2)),
    "topology and shape key": (lambda: cube().data.vertices.add(1), lambda: cube().shape_key_add()),
    "parent cycle": (parent("Cube", "Light"), parent("Light", "Cube")),
    "two names": (lambda: setattr(cube(), "name", "A"), lambda: setattr(cube(), "name", "B")),
    "two homes": (lambda: move_into("A"), lambda: move_into("B")),
    "one input": (lambda: feed("ShaderNodeTexNoise"), lambda: feed("ShaderNodeTexWave")),
    "link and delete": (lambda: shader().id_data.nodes.remove(shader()), lambda: feed("ShaderNodeTexWave")),
}


@pytest.mark.parametrize("name", CLASHES)
def test_a_clash_is_refused_and_either_side_can_have_it(folder, name):
    here = folder()
    sides(here, *CLASHES[name])
    here.refused("conflict", "merge", *FILES)
    for side in ("ours", "theirs"):
        assert here.ok("merge", *FILES, "--prefer", side)["settled"]
        # An empty collection that the loser made is no part of the clash.
        left = differences(here, shutil.copy(here.root / f"{side}.blend", here.root / "expected.blend"))
        assert [text for text in left if not text.endswith("added")] == []


def test_two_new_objects_of_one_name_are_both_kept(folder):
    here = folder()
    sides(here, bpy.ops.mesh.primitive_monkey_add, lambda: bpy.ops.mesh.primitive_monkey_add(location=(3, 0, 0)))
    assert {"block": "object:Suzanne", "to": "Suzanne.001"} in here.ok("merge", *FILES)["renamed"]
    load(here.root / "merged.blend")
    assert [(obj.location.x, obj.data.users) for obj in bpy.data.objects if "Suzanne" in obj.name] == [(0, 1), (3, 1)]


@pytest.mark.parametrize("index", [-1, 0])
def test_the_first_keys_of_both_sides_go_into_one_action(folder, index):
    here, edits = (
        folder(),
        [lambda path=path: cube().keyframe_insert(path, index=index, frame=2) for path in ("location", "scale")],
    )
    sides(here, *edits)
    here.ok("merge", *FILES)
    assert differences(here, edited(here, "both.blend", *edits)) == []


def test_merging_a_file_with_itself_changes_nothing(folder):
    here = folder()
    sides(here, bpy.ops.mesh.primitive_monkey_add, bpy.ops.mesh.primitive_monkey_add)
    assert texts(here.ok("merge", *FILES)["changes"]) == []


def test_linked_data_comes_with_its_library(folder):
    def link():
        with bpy.data.libraries.load(str(here.root / "library.blend"), link=True) as (_, linked):
            linked.objects = ["Cube"]
        bpy.context.scene.collection.objects.link(linked.objects[0])

    here = folder()
    sides(here, set_x(1), lambda: None)
    shutil.copy(here.root / "base.blend", here.root / "library.blend")
    edited(here, "theirs.blend", link)
    here.ok("merge", *FILES)
    assert differences(here, edited(here, "both.blend", set_x(1), link)) == []


def test_a_node_group_of_blenders_own_comes_along(folder):
    here, edits = folder(), [set_x(1), bpy.ops.object.shade_auto_smooth]
    sides(here, *edits)
    here.ok("merge", *FILES)
    assert differences(here, edited(here, "both.blend", *edits)) == []


def test_a_merged_scene_renders_as_the_edits_in_turn_do(folder):
    def prepare():
        render = bpy.context.scene.render
        render.engine, render.resolution_x, render.resolution_y, bpy.context.scene.cycles.samples = "CYCLES", 48, 32, 2
        bpy.context.scene.cycles.use_denoising = False

    def picture(path):
        load(path)
        bpy.context.scene.render.filepath = f"{path}.png"
        bpy.ops.render.render(write_still=True)
        return Image.open(f"{path}.png").tobytes()

    def ours():
        cube().modifiers.new("Round", "SUBSURF")
        shader().inputs["Metallic"].default_value = 1

    here, theirs = folder(), lambda: (feed("ShaderNodeTexChecker"), set_x(1)())
    sides(here, ours, theirs, prepare)
    here.ok("merge", *FILES)
    both = picture(edited(here, "both.blend", ours, theirs))
    assert picture(here.root / "merged.blend") == both != picture(here.root / "ours.blend")


def test_files_of_an_older_blender_are_brought_to_the_newest(folder):
    here = folder()
    here.git("clone", "-q", os.path.join(os.path.dirname(__file__), "format-1.bundle"), "old")
    shutil.copy(here.root / "old/scene.blend", here.root / "base.blend")
    shutil.copy(here.root / "base.blend", here.root / "ours.blend")
    edited(here, "theirs.blend", bpy.ops.mesh.primitive_monkey_add)
    assert texts(here.ok("merge", *FILES)["changes"]) == ["Suzanne added (mesh)"]
    load(here.root / "merged.blend")
    assert bpy.data.version[:2] == compat.VERSION[:2]


def test_damaged_sides_are_merged_or_refused_and_never_crash_it(folder):
    here, chance = folder(), random.Random(1)
    guard_scene.build_scene()
    plain = save(here.root / "base.blend").read_bytes()
    start, end = plain.index(b"SCScene"), plain.rindex(b"DNA1")
    for _ in range(SEEDS * 20):
        for name in ("ours", "theirs"):
            damaged = bytearray(plain)
            for _ in range(30):
                damaged[chance.randrange(start, end)] = chance.randrange(256)
            (here.root / f"{name}.blend").write_bytes(damaged)
        reply = here.reply("merge", *FILES, "--prefer", chance.choice(["ours", "theirs"]))
        assert reply.get("code") != "internal", reply
