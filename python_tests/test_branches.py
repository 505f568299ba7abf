"""Git's own commands on a project, undoing one edit, and edits by hand beside an agent's."""

import json
import os
import subprocess

import bpy
import pytest
from harness import COMMAND, ROOT, cube, op, program, texts, wait_for


def move(name="Box", **pose):
    return op("transform", name=name, **(pose or {"move_by": [1, 0, 0]}))


def diverge(project, ours=None, theirs=None):
    project.git("switch", "-c", "side")
    project.apply(theirs or cube("Theirs", [0, 3, 1]))
    project.apply(move(scale=[2, 2, 2]))
    project.git("switch", "main")
    project.apply(ours or cube("Ours", [3, 0, 1]), move())


@pytest.mark.parametrize("join", [("merge", "--no-edit", "side"), ("rebase", "side"), ("cherry-pick", "side~", "side")])
def test_git_joins_branches_and_the_record_holds(scripted, join):
    scripted.ok("setup", "git")
    diverge(scripted)
    scripted.git(*join)
    scripted.assert_sound()
    objects = scripted.objects()
    assert ({"Ours", "Theirs"} <= objects.keys(), objects["Box"]["location"][0], objects["Box"]["dimensions"][0]) == (
        True,
        1,
        2,
    )
    scripted.apply(move())
    scripted.ok("revert")
    scripted.assert_sound()


def test_pages_are_made_anew_after_a_merge(scripted):
    scripted.ok("new", "--yes")
    scripted.ok("setup", "git")
    for branch, name in (("side", "Theirs"), ("other", "Ours")):
        scripted.git("switch", "-c", branch, "main")
        scripted.ok("begin", payload={"outcome": f"Add {name}", "objects": [name]})
        scripted.apply(cube(name))
        scripted.ok("abandon", "--keep")
    scripted.git("merge", "--no-edit", "side")
    scripted.assert_sound()
    scripted.ok("begin", payload={"outcome": "More", "objects": ["More"]})
    page = (scripted.root / "Documents/TASKSTRACKER.md").read_text()
    assert ("Add Ours" in page, "Add Theirs" in page) == (True, True)
    scripted.assert_sound()


def test_a_clone_without_the_driver_is_told_how_to_finish(scripted):
    diverge(scripted)
    scripted.git("merge", "side", check=False)
    assert "setup git" in scripted.refused("git", "status")["instruction"]
    scripted.ok("setup", "git")
    scripted.git("checkout", "--merge", "scene.blend")
    scripted.git("commit", "-am", "Merge")
    assert {"Ours", "Theirs"} <= scripted.objects().keys()
    scripted.assert_sound()


def test_a_clash_stops_git_and_one_side_can_have_it(scripted, monkeypatch):
    scripted.ok("setup", "git")
    diverge(scripted, theirs=move(location=[5, 0, 0]))
    said = subprocess.run(["git", "-C", scripted.root, "merge", "side"], capture_output=True, text=True)
    assert (said.returncode, '"Box" location' in said.stderr) == (1, True)
    monkeypatch.setenv("BLENDGATE_PREFER", "theirs")
    scripted.git("checkout", "--merge", "scene.blend")
    scripted.git("commit", "-am", "Merge")
    assert (scripted.objects()["Box"]["location"][0], "Ours" in scripted.objects()) == (5, True)


@pytest.mark.parametrize("under_lfs", [False, True])
def test_merge_and_diff_work_under_lfs_too(folder, under_lfs):
    project = folder()
    project.git("init")
    if under_lfs:
        program("git-lfs")
        project.git("lfs", "install", "--local")
        project.git("lfs", "track", "*.blend")
        project.git("add", ".")
        project.git("commit", "-m", "Track scenes")
    project.ok("setup", "git")
    project.ok("init", "--yes")
    project.apply(cube("Box"))
    diverge(project)
    assert "+object:Box location = (1, 0, 1)" in project.git("log", "-p", "-1", "--", "scene.blend")
    project.git("merge", "--no-edit", "side")
    assert {"Ours", "Theirs"} <= project.objects().keys()
    project.assert_sound()


def test_the_example_of_two_agents_in_two_worktrees(folder):
    here, path = folder(), os.pathsep.join([os.path.dirname(COMMAND), os.environ["PATH"]])
    subprocess.run([ROOT / "examples/two-agents.sh", here.root / "yard"], env={**os.environ, "PATH": path}, check=True)
    assert folder("Zoë's scene/yard/main").objects().keys() == {"Ground", "Shed", "Tree"}


def test_undo_takes_back_one_edit_and_keeps_the_later_ones(staged):
    before = staged.ok("describe", "Sun")
    deleted = staged.apply(op("delete_object", name="Sun"))["entry"]
    first = staged.apply(move())["entry"]
    later = staged.apply(move(), cube("Later"))["entry"]
    assert texts(staged.ok("undo", deleted)["changes"]) == ["Sun added (light)"]
    assert (staged.ok("describe", "Sun"), staged.objects()["Box"]["location"][0]) == (before, 2)
    assert staged.refused("conflict", "undo", first)["details"]["entries"] == [later]
    staged.refused("wrong-state", "undo", deleted)
    staged.refused("invalid-input", "undo", 999)
    staged.assert_sound()


def by_hand(project, **values):
    project.edit_by_hand(lambda: [setattr(bpy.data.objects["Box"], name, value) for name, value in values.items()])


def test_edits_by_hand_are_committed_as_the_users_and_told(staged):
    by_hand(staged, location=(5, 0, 0))
    done = staged.apply(move(scale=[2, 2, 2]))
    assert (texts(done["by_hand"])[0].startswith("Box moved"), staged.objects()["Box"]["location"][0]) == (True, 5)
    (adopted,) = (entry for entry in staged.ok("log")["entries"] if entry["author"] == "user")
    staged.refused("needs-user", "undo", adopted["seq"])
    staged.ok("undo", adopted["seq"], "--yes")
    assert (staged.objects()["Box"]["location"][0], staged.objects()["Box"]["dimensions"][0]) == (0, 2)
    staged.assert_sound()


def test_an_edit_of_what_the_user_has_just_changed_is_refused_once(staged):
    by_hand(staged, location=(5, 0, 0))
    edit = move(location=[1, 0, 0])
    (conflict,) = staged.refused("conflict", "apply", payload=[edit])["details"]["conflicts"]
    assert conflict["fields"][0]["theirs"] == [5, 0, 0]
    staged.apply(edit)
    assert staged.objects()["Box"]["location"][0] == 1


def test_abandon_undoes_only_its_own_change(staged):
    staged.ok("begin", payload={"outcome": "Add", "objects": ["One", "Two"]})
    staged.apply(cube("One"))
    by_hand(staged, location=(5, 0, 0))
    staged.apply(cube("Two"))
    staged.ok("abandon", "--revert")
    assert (staged.objects().keys() & {"One", "Two"}, staged.objects()["Box"]["location"][0]) == (set(), 5)
    staged.assert_sound()


def test_a_file_that_is_saved_while_an_edit_runs_is_merged_with_it(scripted):
    code = """import pathlib, time
print("waiting")
while not pathlib.Path("go").exists(): time.sleep(0.02)
bpy.data.objects["Box"].scale.z = 3"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    running = scripted.start("--json", "python", "-", **pipes)
    running.stdin.write(code)
    running.stdin.close()
    wait_for(lambda: (scripted.ok("status")["writer"] or {}) and "python" in (scripted.ok("status")["busy"] or ""))
    by_hand(scripted, location=(5, 0, 0))
    (scripted.root / "go").touch()
    reply = json.loads(running.stdout.read())
    # A person has edited it now, so it is no longer the agent's own.
    assert (reply.get("code"), scripted.objects()["Box"]["location"][0]) == ("out-of-scope", 5)
    (scripted.root / "go").unlink()
    running = scripted.start("--json", "python", "-", **pipes)
    running.stdin.write(code.replace('"Box"', '"Floor"'))
    running.stdin.close()
    wait_for(lambda: "python" in (scripted.ok("status")["busy"] or ""))
    by_hand(scripted, location=(7, 0, 0))
    (scripted.root / "go").touch()
    assert texts(json.loads(running.stdout.read())["data"]["changes"]) == ["Floor scaled: z 1 -> 3"]
    (scripted.root / "go").unlink()
    assert scripted.objects()["Box"]["location"][0] == 7
    scripted.assert_sound()


def test_a_merge_into_the_projects_scene_passes_its_guards(staged, tmp_path):
    base, theirs, original = tmp_path / "base.blend", tmp_path / "theirs.blend", staged.scene.read_bytes()
    by_hand(staged, location=(5, 0, 0))
    staged.scene.rename(theirs)
    for file in (base, staged.scene):
        file.write_bytes(original)
    staged.apply(cube("Ours"))
    merge = ("merge", base, staged.scene, theirs, "--output", staged.scene)
    staged.ok("protect", "Box")
    staged.refused("protected", *merge)
    staged.ok("unprotect", "Box", "--yes")
    assert staged.ok(*merge)["commit"] == staged.head()
    assert (staged.objects()["Box"]["location"][0], "Ours" in staged.objects()) == (5, True)
    staged.assert_sound()
