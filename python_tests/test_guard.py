"""The gate, against edits that no typed operation would make: an operation is replaced by each in turn."""

import inspect
import shutil

import bpy
import guard_edits
import pytest
from harness import Project, compare, op, save

from blendgate.operations.support.batch import OPERATIONS

TOUCH_TARGET = op("transform", name="Target", move_by=[0, 0, 0])


@pytest.fixture(scope="module")
def guarded_template(tmp_path_factory, sealed_environment):
    project = Project(tmp_path_factory.mktemp("guarded"))
    guard_edits.build_scene()
    save(project.scene)
    project.ok("init", "scene.blend", "--yes")
    project.ok("begin", payload={"outcome": "Edit the target", "objects": ["Target"]})
    return project.root


@pytest.fixture
def guarded(folder, guarded_template):
    project = folder()
    shutil.copytree(guarded_template, project.root, dirs_exist_ok=True)
    return project.host()


def sabotage(monkeypatch, edit):
    monkeypatch.setitem(OPERATIONS, "transform", lambda batch, **_: edit())


@pytest.mark.parametrize("name", guard_edits.VIOLATIONS)
def test_a_violation_is_caught_and_undone(guarded, monkeypatch, tmp_path, name):
    sabotage(monkeypatch, guard_edits.VIOLATIONS[name])
    reply = guarded.rejects("out-of-scope", TOUCH_TARGET)
    assert reply["details"]["violations"]
    assert compare(guarded.scene, save(tmp_path / "memory.blend")) == []
    assert not any(image.is_dirty for image in bpy.data.images)


@pytest.mark.parametrize("name", guard_edits.HARMLESS)
def test_a_harmless_action_passes(guarded, monkeypatch, name):
    sabotage(monkeypatch, guard_edits.HARMLESS[name])
    changes = guarded.apply(TOUCH_TARGET)["changes"]
    assert bool(changes) == name.startswith("target_")


def test_a_refusal_names_the_other_users_of_shared_data(guarded, monkeypatch):
    sabotage(monkeypatch, guard_edits.VIOLATIONS["shared_material_via_target"])
    reply = guarded.rejects("out-of-scope", TOUCH_TARGET)
    assert 'changed material "SharedMat"' in reply["message"]
    assert "also used by: Bystander" in reply["message"]
    assert "extend --data material:SharedMat" in reply["instruction"]
    guarded.ok("extend", "--data", "material:SharedMat")
    guarded.apply(TOUCH_TARGET)


@pytest.mark.parametrize(
    ("flags", "passes", "fails"),
    [
        (["--collections", "Props"], "shared_mesh_vertex", "move"),
        (["--collections", "Props"], "hidden_object_move", "collection_relink"),
        (["--objects", "By*"], "material_socket", "shared_mesh_vertex"),
        (["--scenes", "Scene"], "world_colour", "move"),
        (["--scenes", "Scene"], "strip_colour", "hide_set"),
        (["--scenes", "Other"], "other_scene_setting", "other_scene_delete"),
        (["--objects", "Animated"], "keyframe_value", "driver_add"),
    ],
)
def test_what_a_declaration_brings(guarded, monkeypatch, flags, passes, fails):
    guarded.ok("extend", *flags)
    sabotage(monkeypatch, guard_edits.VIOLATIONS[fails])
    guarded.rejects("out-of-scope", TOUCH_TARGET)
    sabotage(monkeypatch, guard_edits.VIOLATIONS[passes])
    assert guarded.apply(TOUCH_TARGET)["changes"]


def test_a_declared_object_stays_declared_under_a_new_name(guarded):
    (change,) = guarded.apply(op("rename", name="Target", new_name="Goal"))["changes"]
    assert (change["change"], change["was"], change["name"]) == ("renamed", "Target", "Goal")
    guarded.apply(op("transform", name="Goal", move_by=[1, 0, 0]))


@pytest.fixture(scope="module")
def scripted(guarded_template, tmp_path_factory):
    project = Project(shutil.copytree(guarded_template, tmp_path_factory.mktemp("scripted") / "project"))
    project.ok("abandon")
    project.ok("register", "--allow-scripts", "--yes")
    project.ok("begin", payload={"outcome": "Edit the target", "objects": ["Target"]})
    yield project
    project.close()


@pytest.mark.parametrize("name", [*guard_edits.VIOLATIONS, *guard_edits.HARMLESS])
def test_a_script_meets_the_same_gate(scripted, name):
    # An earlier script may have left a selection, which Edit Mode would take along.
    run = f"def run(ctx):\n    bpy.ops.object.select_all(action='DESELECT')\n    {name}()"
    edit = inspect.getsource((guard_edits.VIOLATIONS | guard_edits.HARMLESS)[name])
    source = f"import bpy, bmesh\n{edit}\n{run}".encode()
    reply = scripted.reply("exec", "-", "--apply", stdin=source)
    assert reply.get("code") == ("out-of-scope" if name in guard_edits.VIOLATIONS else None), reply
    if name.startswith("target_"):
        scripted.ok("revert")
