"""Every write passes one pipeline, the gate has no blind spot, and a receipt tells what Blender will load."""

import os
import subprocess
import time

import bpy
import pytest
from harness import STAGE, cube, load, op, picture, save, script, sha256, texts

MOVE = op("transform", name="Cube", move_by=[1, 0, 0])


def put_on_track(mute):
    obj = bpy.data.objects["Cube"]
    obj.keyframe_insert("location", frame=1)
    track = obj.animation_data.nla_tracks.new()
    track.strips.new("Walk", 1, obj.animation_data.action)
    track.mute, obj.animation_data.action = mute, None


def add_palette():
    bpy.data.palettes.new("Autumn").colors.new().color = 1, 0.5, 0


def bake_cloth():
    cache = bpy.data.objects["Cube"].modifiers.new("Cloth", "CLOTH").point_cache
    cache.frame_end = 3
    return cache


def test_revert_never_replaces_bytes_that_git_lacks(adopt):
    project = adopt()
    project.apply(MOVE)
    project.edit_by_hand(lambda: setattr(bpy.context.scene.cursor, "location", (1, 2, 3)))
    saved = project.git("hash-object", "scene.blend")
    project.ok("revert")
    assert saved in project.git("rev-list", "--objects", "HEAD")
    project.assert_sound()


def test_a_palette_and_a_bake_are_content(adopt):
    def bake():
        with bpy.context.temp_override(point_cache=bpy.data.objects["Cube"].modifiers[0].point_cache):
            bpy.ops.ptcache.bake(bake=True)

    project = adopt(bake_cloth)
    for edit, name in ((add_palette, "Autumn"), (bake, "Cube")):
        project.edit_by_hand(edit)
        assert name in [change["name"] for change in project.apply(MOVE)["by_hand"]]


def test_outputs_stay_within_the_scope_and_pass_the_validators(scripted):
    write = "(ctx.output_dir / {!r}).write_text('no picture')"
    scripted.ok("begin", payload={"outcome": "Notes", "paths": ["notes"]})
    scripted.refused("out-of-scope", "exec", "-", "-o", "docs", stdin=script(write.format("a.txt")))
    assert "validator" in scripted.reply("exec", "-", "-o", "notes", stdin=script(write.format("a.png")))["message"]
    scripted.ok("exec", "-", "-o", "notes", stdin=script(write.format("a.txt")))
    assert ((scripted.root / "docs/a.txt").exists(), (scripted.root / "notes/a.txt").exists()) == (False, True)


def test_a_key_covers_a_scripts_inputs(scripted, tmp_path):
    given, run = tmp_path / "in.txt", script("return ctx.inputs[0].read_text()")
    given.write_text("one")
    call = ("exec", "-", "--input", given, "--key", "k")
    assert [scripted.ok(*call, stdin=run)["result"] for _ in range(2)] == ["one", "one"]
    given.write_text("two")
    assert not scripted.reply(*call, stdin=run)["ok"]


def test_a_stashed_action_hides_nothing(adopt):
    project = adopt(lambda: put_on_track(mute=True))
    project.python_fails("out-of-scope", "bpy.data.objects['Cube'].location.x = 5")
    assert texts(project.apply(MOVE)["changes"]) == ["Cube moved: x 0 -> 1"]


@pytest.mark.parametrize(
    "animate", [lambda: put_on_track(False), lambda: bpy.data.objects["Cube"].driver_add("location")]
)
def test_a_move_that_a_strip_or_driver_would_undo_is_refused(adopt, animate):
    assert "animated" in adopt(animate).rejects("operation-failed", MOVE)["message"]


def test_an_override_keeps_what_its_receipt_says(adopt, tmp_path):
    def override():
        library = save(bpy.path.abspath("//library.blend"))
        bpy.data.objects.remove(bpy.data.objects["Cube"])
        with bpy.data.libraries.load(str(library), link=True, relative=True) as (_, linked):
            linked.objects = ["Cube"]
        linked.objects[0].modifiers.clear()
        bpy.context.collection.objects.link(linked.objects[0].override_create(remap_local_usages=True))

    project = adopt(override)
    project.apply(MOVE, op("shade", name="Cube"))
    lost = "bpy.data.objects['Cube', None].vertex_groups.new(name='Arm')"
    project.reply("python", "-", "--scope", '{"objects": ["Cube"]}', stdin=lost.encode())
    said = [text for entry in project.ok("log")["entries"] for text in texts(entry.get("changes", []))]
    load(project.scene)
    obj = bpy.data.objects["Cube", None]
    assert (obj.location.x, "Arm" in obj.vertex_groups) == (1, any("Arm" in text for text in said))


def test_an_edit_with_no_effect_makes_no_commit(staged):
    head = staged.head()
    assert (staged.apply(op("transform", name="Box", location=[0, 0, 0.5]))["commit"], staged.head()) == (None, head)


@pytest.mark.parametrize("is_cold", [False, True])
def test_a_deleted_material_does_not_come_back(project, is_cold):
    wood = op("shared_material", name="Wood", objects=["Crate"])
    project.apply(cube("Crate"), {**wood, "metallic": 1})
    project.apply(op("delete_object", name="Crate"))
    if is_cold:
        project.ok("stop")
    project.apply(cube("Crate"), wood)
    assert project.ok("describe", "material:Wood")["nodes"][0]["values"]["Metallic"] == 0


def test_parenting_to_a_bone_moves_nothing_and_is_no_edit_of_the_rig(adopt):
    def rig():
        bpy.ops.object.armature_add(location=(1, 2, 0), rotation=(0.3, 0.2, 0.1))
        bpy.context.object.scale = [1.000001] * 3

    project = adopt(rig)
    done = project.apply(op("parent", name="Cube", parent="Armature", bone="Bone"))
    assert [change["name"] for change in done["changes"]] == ["Cube"]
    by_operator = """
        bpy.ops.object.select_all(action="DESELECT")
        bpy.data.objects["Light"].select_set(True)
        rig = bpy.data.objects["Armature"]
        rig.data.bones.active = rig.data.bones[0]
        bpy.context.view_layer.objects.active = rig
        bpy.ops.object.parent_set(type="BONE")
        bpy.data.objects["Cube"].matrix_world.translation.length
    """
    assert project.python(by_operator, "--scope", '{"objects": ["Light"]}')["result"] < 1e-5


def test_keys_go_into_an_artists_action_only_when_asked(adopt):
    project = adopt(lambda: bpy.data.objects["Cube"].keyframe_insert("scale", frame=1))
    keys = op("keyframes", name="Cube", path="location", keys=[{"frame": 5, "value": [0, 0, 2]}])
    assert "CubeAction" in project.rejects("operation-failed", keys)["message"]
    project.apply({**keys, "action": "Jump"})
    project.apply({**keys, "keys": [{"frame": 9, "value": [0, 0, 0]}]})
    curves = [project.ok("describe", f"action:{name}")["curves"] for name in ("CubeAction", "Jump")]
    assert ("location[2]" in curves[0], curves[1]["location[2]"]) == (False, [[5, 2], [9, 0]])


def test_create_mesh_takes_vertices_and_faces(hosted):
    ramp = op("create_mesh", name="Ramp", vertices=[[0, 0, 0], [1, 0, 0], [0, 1, 1]], faces=[[0, 1, 2]])
    hosted.rejects("invalid-input", {**ramp, "faces": [[0, 1, 3]]})
    hosted.rejects("invalid-input", {**ramp, "primitive": "cube"})
    hosted.apply({**ramp, "dimensions": [2, 3, 4]})
    assert hosted.objects()["Ramp"]["dimensions"] == [2, 3, 4]


def rigid_body():
    bpy.ops.rigidbody.object_add()


def particles():
    bpy.ops.object.particle_system_add()


def rigged():
    skin = bpy.context.object
    bpy.ops.object.armature_add()
    skin.select_set(True)
    bpy.ops.object.parent_set(type="ARMATURE_AUTO")


def overridden():
    library = save(bpy.path.abspath("//library.blend"))
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    with bpy.data.libraries.load(str(library), link=True, relative=True) as (_, linked):
        linked.objects = ["Cube"]
    bpy.context.collection.objects.link(linked.objects[0].override_create(remap_local_usages=True))


@pytest.mark.parametrize("prepare", [rigid_body, particles, rigged, overridden])
def test_every_operation_on_an_object_works_or_says_why_not(adopt, prepare):
    project = adopt(prepare).host()
    project.apply(cube("Tool", [0.5, 0.5, 0.5]))
    start, applied = project.ok("status")["entry"], []
    for described in project.ok("capabilities")["operations"]:
        example = described["example"]
        if "name" not in example or described["name"].startswith(("create", "import", "export")):
            continue
        others = {field: "Tool" for field in ("parent", "tool", "target", "on") if isinstance(example.get(field), str)}
        reply = project.reply("apply", payload=[{**example, **others, "name": "Cube"}])
        assert reply["ok"] or reply["code"] in ("operation-failed", "invalid-input"), (described["name"], reply)
        assert "Error" not in reply.get("message", ""), reply
        if reply["ok"] and reply["data"]["commit"]:
            applied.append(described["name"])
            project.ok("revert", "--to", start)
    assert {"duplicate", "transform", "modifier", "delete_object"} <= set(applied)


def test_a_render_past_the_pixel_limit_is_refused(adopt):
    def enlarge():
        bpy.context.scene.render.resolution_x = bpy.context.scene.render.resolution_y = 60_000

    project = adopt(enlarge)
    assert "limit" in project.refused("invalid-input", "render", "-o", "renders/a.png")["message"]
    assert "limit" in project.rejects("operation-failed", op("render_settings", height=50_000))["message"]


def test_a_compressed_scene_stays_so_and_keeps_its_thumbnail(adopt):
    def fill():
        bpy.ops.mesh.primitive_grid_add(x_subdivisions=300, y_subdivisions=300)

    project = adopt(fill, compress=True)
    size = project.scene.stat().st_size
    for _ in range(6):
        project.apply(MOVE)
    assert (project.scene.read_bytes()[:4], project.scene.stat().st_size < 1.3 * size) == (b"\x28\xb5\x2f\xfd", True)
    assert (
        sum(file.stat().st_size for file in (project.root / ".git/objects").rglob("*") if file.is_file()) < 3.5 * size
    )
    load(project.scene)
    assert bpy.data.objects["Cube"].location.x == 6
    project.assert_sound()


def test_a_thumbnail_outlasts_an_edit(folder):
    project = folder()
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    plain = save(project.scene).read_bytes()
    start = plain.index(b"GLOB")
    pixels = (2).to_bytes(4, "little") * 2 + b"sixteen of them."
    header = b"TEST" + len(pixels).to_bytes(4, "little") + bytes(12) + (1).to_bytes(4, "little")
    if bpy.app.version >= (5, 0):
        header = b"TEST" + bytes(12) + len(pixels).to_bytes(8, "little") + (1).to_bytes(8, "little")
    project.scene.write_bytes(plain[:start] + header + pixels + plain[start:])
    project.ok("init", "--yes")
    project.apply(MOVE)
    assert pixels in project.scene.read_bytes()


def test_damage_is_found_is_not_built_on_and_is_mended_from_a_clone(staged, folder):
    for _ in range(3):
        staged.apply(op("transform", name="Box", move_by=[1, 0, 0]))
    copy = folder("copy")
    copy.git("clone", "-q", "--no-local", staged.root, ".")
    pack = max((staged.root / ".git/objects/pack").glob("*.pack"), key=os.path.getsize)
    damaged = bytearray(pack.read_bytes())
    damaged[len(damaged) // 3] ^= 1
    pack.unlink()
    pack.write_bytes(damaged)
    staged.refused("altered", "verify")
    staged.apply(op("transform", name="Box", move_by=[1, 0, 0]))
    shown = subprocess.run(["git", "-C", staged.root, "show", "HEAD:scene.blend"], capture_output=True, check=True)
    assert shown.stdout == staged.scene.read_bytes()
    staged.ok("doctor", "--from", copy.root)
    staged.assert_sound()


def test_a_reftable_repository_is_told_how_to_convert(folder):
    project = folder()
    if subprocess.run(["git", "init", "-q", "--ref-format=reftable", project.root], capture_output=True).returncode:
        pytest.skip("this git has no reftable")
    assert "git refs migrate" in project.refused("git", "init", "--yes")["instruction"]


def test_an_lfs_attribute_with_no_filter_is_refused(staged):
    (staged.root / ".gitattributes").write_text("*.blend filter=lfs diff=lfs merge=lfs -text\n")
    assert "git lfs install" in staged.rejects("git", cube("New"))["instruction"]


def test_a_copy_of_a_withheld_file_is_withheld(staged, tmp_path):
    texture = picture(tmp_path / "wood.png")
    taken = staged.ok("intake", texture, "--source", "A shop", "--licence", "LicenseRef-Shop", "--yes")
    path = taken["assets"][0]["path"]
    staged.reply("file", "copy", path, "notes/wood.png")
    assert staged.git("hash-object", texture) not in staged.git("rev-list", "--objects", "HEAD")
    assert sha256(staged.root / path) == sha256(texture)


def test_a_seal_straight_after_a_killed_one_works(project):
    project.apply(*STAGE, op("render_settings", width=128, height=96, samples=64))
    for seconds in (0.1, 0.3, 0.6):
        project.apply(op("transform", name="Box", move_by=[0.1, 0, 0]))
        project.ok("finalize")
        killed = project.start("seal", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(seconds)
        killed.kill()
        killed.wait()
        project.ok("seal")
