"""`python`: ordinary code on the scene, in a warm and confined worker."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import bpy
import pytest
from harness import cube, load, op, sha256, texts, wait_for

import blendgate

CLEAR = "bpy.ops.object.select_all(action='SELECT')\nbpy.ops.object.delete()"


def test_one_call_edits_prints_returns_and_commits(project):
    commits = project.commits()
    done = project.python("""
        # Add a table
        import numpy
        def main():
            bpy.ops.mesh.primitive_cube_add(location=(0.1, 0, 1))
            bpy.ops.object.mode_set(mode="EDIT")
            bpy.ops.mesh.subdivide()
            print("Zoë", numpy.zeros(2).size)
        if __name__ == "__main__":
            main()
        obj = bpy.context.object
        {"at": obj.location, "block": obj, "row": obj.matrix_world[3], "names": bpy.data.objects}
    """)
    assert done["stdout"] == "Zoë 2\n"
    assert done["result"] == {"at": [0.1, 0, 1], "block": "Cube", "row": [0, 0, 0, 1], "names": ["Cube"]}
    assert (texts(done["changes"]), project.commits()) == (["Cube added (mesh)"], commits + 1)
    assert project.git("log", "-1", "--format=%s") == "Add a table"
    read = project.python("len(obj.data.polygons)")
    assert (read["result"], read["commit"], project.commits()) == (24, None, commits + 1)
    project.assert_sound()


def test_an_exception_rolls_back_and_variables_and_references_last(scripted):
    scripted.python("""
        box = bpy.data.objects["Box"]
        bevel = box.modifiers.new("Bevel", "BEVEL")
        material = bpy.data.materials.new("Wood")
        material.use_nodes = True
        parts = {"nodes": material.node_tree.nodes, "shader": material.node_tree.nodes["Principled BSDF"]}
        def double(x): return 2 * x
    """)
    failing = """
        box.name, bevel.width = "Renamed", 0.5
        new = bpy.data.objects.new("New", None)
        print("so far")
        1 / 0
    """
    details = scripted.python_fails("exec-error", failing)["details"]
    assert (details["line"], details["stdout"], "ZeroDivisionError" in details["traceback"]) == (4, "so far\n", True)
    asked = "box, bevel.width, double(4), len(parts['nodes']), parts['shader'], 'New' in bpy.data.objects"
    expected = ["Box", 0.1, 8, 2, "Principled BSDF", False]
    assert scripted.python(asked)["result"] == expected
    assert "stale" in scripted.python_fails("exec-error", "new.name")["message"]
    scripted.apply(cube("Other"))
    scripted.ok("revert")
    assert scripted.python(asked)["result"] == expected
    scripted.ok("stop")
    assert "started anew" in scripted.python("1")["notes"][0]


def test_a_name_that_this_blender_lacks_gets_the_nearest_real_ones(scripted):
    scripted.python("m = bpy.data.materials.new('M'); m.use_nodes = True; nodes = m.node_tree.nodes")
    for code, real in [
        ("nodes['Principled BSDF'].inputs['Specular'].default_value = 1", "Specular IOR Level"),
        ("bpy.context.scene.render.engine = 'CYCLE'", '"CYCLES"'),
        ("bpy.data.objects['Box'].locaton = 0, 0, 0", '"location"'),
        ("bpy.ops.mesh.primitive_sphere_add()", "primitive_uv_sphere_add"),
        ("bpy.ops.mesh.primitive_cube_add(sise=2)", '"size"'),
        ("nodes.new('ShaderNodeTexNoice')", "ShaderNodeTexNoise"),
    ]:
        assert real in scripted.python_fails("exec-error", code)["message"].rpartition("Nearest")[2]


def test_clearing_the_scene_passes_on_the_agents_work_and_is_held_on_an_artists(adopt):
    project = adopt()
    refusal = project.python_fails("out-of-scope", f"runs = 1\n{CLEAR}")
    assert {(each["name"], each["line"]) for each in refusal["details"]["violations"]} >= {("Cube", 3), ("Light", 3)}
    held = ["python", "--held", refusal["details"]["held"], "--scope"]
    project.refused("out-of-scope", *held, '{"objects": ["Cube"]}')
    assert project.ok(*held, '{"objects": ["*"], "scenes": ["Scene"]}')["commit"]
    project.python("bpy.ops.mesh.primitive_monkey_add()")
    assert texts(project.python(CLEAR)["changes"]) == ["Suzanne deleted"]
    project.assert_sound()


def test_an_agents_object_that_a_person_has_edited_needs_a_scope(scripted):
    scripted.edit_by_hand(lambda: setattr(bpy.data.objects["Box"].location, "x", 2))
    scripted.ok("adopt")
    move = "x = 1\nbpy.data.objects['Box'].location.y = 1\nbpy.data.objects['Sun'].location.y = 1"
    violations = scripted.python_fails("out-of-scope", move)["details"]["violations"]
    assert [(each["name"], each["line"]) for each in violations] == [("Box", 2)]
    scripted.python(move, "--scope", '{"objects": ["Box"]}')


def test_what_is_protected_or_locked_stays(adopt):
    project = adopt(lambda: setattr(bpy.data.objects["Light"], "lock_location", [True] * 3))
    everything = ("--scope", '{"objects": ["*"], "data": ["material:*"]}')
    project.ok("protect", "Cube")
    project.python_fails("protected", "bpy.data.objects['Cube'].data.vertices[0].co.x = 3", *everything)
    project.rejects("protected", op("delete_object", name="Cube"))
    project.refused("needs-user", "unprotect", "Cube")
    project.ok("unprotect", "Cube", "--yes")
    project.apply(op("delete_object", name="Cube"))
    project.python_fails("protected", "light = bpy.data.objects['Light']; light.location.x = 0", *everything)
    project.python("light.lock_location[0] = False; light.location.x = 0", *everything)


def test_expectations_gate_it_and_a_key_replays_it(scripted):
    add = "bpy.ops.mesh.primitive_cube_add(location=(3, 0, 1)); print('made')"
    scripted.python_fails("expectation-failed", add, "--expect", '[{"check": "exists", "object": "Table"}]')
    first, again = (scripted.python(add, "--key", "once") for _ in range(2))
    assert (again["commit"], again["stdout"], "Cube.001" in scripted.objects()) == (first["commit"], "made\n", False)


def test_it_imports_the_projects_modules_and_delivers_its_files(scripted):
    for value in (1, 22):
        scripted.ok("file", "write", "helpers.py", "--content", f"VALUE = {value}")
        assert scripted.python("import helpers; helpers.VALUE")["result"] == value
    scripted.python("(OUTPUT / 'list.txt').write_text('Box')")
    assert (scripted.root / "renders/list.txt").read_text() == "Box"
    scripted.assert_sound()


def test_saving_opening_and_writing_elsewhere_change_nothing(scripted, tmp_path):
    move = "bpy.data.objects['Box'].location.x = 9\n"
    for call in (
        "save_mainfile()",
        "read_factory_settings(use_empty=True)",
        "open_mainfile(filepath=bpy.data.filepath)",
    ):
        scripted.python_fails("forbidden", f"{move}bpy.ops.wm.{call}")
    for target in (scripted.scene, tmp_path / "outside.txt") if sys.platform == "linux" else ():
        assert "OUTPUT" in scripted.python_fails("exec-error", f"{move}open({str(target)!r}, 'w')")["instruction"]
    assert scripted.python("bpy.data.objects['Box'].location.x")["result"] == 0


@pytest.mark.skipif(os.name == "nt", reason="it sends a Unix signal")
def test_an_endless_loop_ends_and_a_crash_is_survived(scripted):
    scripted.python("kept = 5")
    assert scripted.python_fails("timeout", "x = 1\nwhile True: pass", "--timeout", "0.3")["details"]["line"] == 2
    running = scripted.start("python", "-", stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    running.stdin.write("print('working')\nwhile True: pass")
    running.stdin.close()
    wait_for(lambda: "working" in running.stderr.readline())
    running.send_signal(signal.SIGINT)
    running.wait(20)
    assert scripted.python("kept")["result"] == 5
    assert "variables" in scripted.python_fails("blender-crashed", "import os; os.abort()")["message"]
    assert scripted.python("len(bpy.data.objects)")["result"] == 4


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_asking_for_too_much_memory_is_refused(project):
    project.env["BLENDGATE_MEMORY_MB"] = "700"
    grid = "bpy.ops.mesh.primitive_grid_add(x_subdivisions=9000, y_subdivisions=9000)"
    for code in ("bytearray(2 << 30)", grid):
        assert "out of memory" in project.python_fails("operation-failed", code)["message"]
    project.apply(cube("Box"))


def test_an_edit_that_animation_would_undo_is_refused_and_keying_is_not(scripted):
    scripted.python("""
        box = bpy.data.objects["Box"]
        for frame in (1, 20):
            box.location.x = frame
            box.keyframe_insert("location", frame=frame)
    """)
    assert "line 2" in scripted.python_fails("operation-failed", "box.scale.x = 2\nbox.location.z += 1")["message"]
    assert scripted.python("box.location.z += 1; box.keyframe_insert('location', frame=10)")["commit"]
    assert scripted.python("box.location.z")["result"] == 0.5


def test_a_simulation_plays_and_its_result_is_kept(scripted):
    scripted.python("""
        bpy.ops.mesh.primitive_cube_add(location=(3, 0, 5))
        bpy.ops.rigidbody.object_add()
        falling = bpy.context.object
        for frame in range(1, 11):
            bpy.context.scene.frame_set(frame)
        bpy.ops.object.visual_transform_apply()
        bpy.ops.rigidbody.object_remove()
    """)
    assert 4 < scripted.objects()["Cube"]["location"][2] < 4.6


def test_a_large_edit_has_a_short_reply(scripted):
    rocks = """
        for number in range(200):
            rock = bpy.data.objects.new(f"Rock_{number:03}", bpy.data.objects["Box"].data)
            rock.location = number % 20 * 0.01, number // 20 * 0.01, 0.3
            bpy.context.collection.objects.link(rock)
    """
    said = scripted.raw("python", "-", stdin=f"if True:{rocks}".encode()).stdout
    assert ("200 Rock_* added" in said, len(said.encode()) < 1500) == (True, True), said


def test_the_python_api_has_it_too(scripted):
    assert blendgate.python("6 * 7", project=scripted.root)["result"] == 42
    with pytest.raises(blendgate.Refusal) as refusal:
        blendgate.python("def broken(:", project=scripted.root)
    assert (refusal.value.code, refusal.value.details["line"]) == ("syntax-error", 1)


def test_exec_says_when_it_throws_scene_changes_away(scripted):
    (scripted.root / "add.py").write_text("import bpy\ndef run(ctx):\n    bpy.ops.mesh.primitive_cube_add()")
    before = sha256(scripted.scene)
    assert (scripted.ok("exec", scripted.root / "add.py")["changes_discarded"], sha256(scripted.scene)) == (
        True,
        before,
    )


def test_describe_gives_a_rig_in_full(scripted):
    scripted.python("""
        bpy.ops.object.armature_add()
        rig = bpy.context.object
        rig.pose.bones[0].keyframe_insert("location", frame=3)
        rig.animation_data.action.name = "Wave"
        box = bpy.data.objects["Box"]
        box.modifiers.new("Skin", "ARMATURE").object = rig
        box.shape_key_add(name="Basis")
    """)
    rig, box = (scripted.ok("describe", name) for name in ("object:Armature", "Box"))
    assert rig["data"]["bones"] == [{"name": "Bone", "head": [0, 0, 0], "tail": [0, 0, 1]}]
    assert (rig["animation"]["action"], rig["used_by"]) == ("Wave", ["object:Box", "scene:Scene"])
    assert (box["modifiers"][0]["object"], box["data"]["uv_layers"]) == ("Armature", ["UVMap"])
    assert "Basis" in json.dumps(box["data"]["shape_keys"])
    assert scripted.ok("describe", "action:Wave")["curves"]['pose.bones["Bone"].location[0]'] == [[3, 0]]
    assert "Box" in scripted.ok("describe", "scene:Scene")["collection"]["objects"]
    assert '"Box"' in scripted.refused("invalid-input", "describe", "object:Bxo")["message"]


def test_describe_takes_every_data_block_of_a_real_file(folder, corpus_blend):
    from blendgate.inspection.describing import describe
    from blendgate.scene import blocks

    # Blender reports what it had to mend as an error, and opens the file all the same.
    with suppress(RuntimeError):
        load(corpus_blend)
    for name, members in blocks.collections():
        for block in members[:3] if name not in ("screens", "window_managers", "workspaces") else ():
            assert json.loads(json.dumps(describe(block), allow_nan=False))["name"] == block.name
