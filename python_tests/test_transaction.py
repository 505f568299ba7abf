"""All or nothing, once only, and never over somebody's work."""

import json
import os
import stat
import subprocess
from pathlib import Path

import bpy
import pytest
from harness import ROOT, box, compare, cube, is_running, op, save, sha256, texts, wait_for

DESK = ROOT / "examples/desk"


def move(name="Box", by=(1, 0, 0)):
    return op("transform", name=name, move_by=by)


def nudge_box():
    bpy.data.objects["Box"].location.z = 0.85


def test_the_desk_batch_passes_alone_and_is_refused_under_the_desk_change(project):
    project.ok("begin", DESK / "change.json")
    reply = project.refused("out-of-scope", "apply", DESK / "batch.json")
    assert [found["name"] for found in reply["details"]["violations"]] == ["Light_Lamp"]
    project.ok("abandon")
    receipt = project.ok("apply", DESK / "batch.json")
    assert (receipt["commit"], project.commits()) == (project.head(), 2)
    floating = {
        problem["object"]: problem for problem in receipt["problems"]["caused"] if problem["code"] == "floating"
    }
    assert (floating["Monitor_Bezel"]["gap"], floating["Monitor_Bezel"]["other"]) == (0.12, "Desk_Top")
    project.assert_sound()


def test_a_failure_at_operation_seven_leaves_file_and_memory_and_is_journalled(staged, tmp_path):
    batch = [cube(f"C{index}") for index in range(10)]
    batch[6] = op("modifier", name="Box", modifier="BOOLEAN", apply=True)
    reply = staged.rejects("operation-failed", *batch)
    assert "operation 7 of 10 (modifier) failed: Modifier is disabled, skipping apply" in reply["message"]
    assert compare(staged.scene, save(tmp_path / "memory.blend")) == []
    (newest, *_) = staged.ok("log")["entries"]
    assert (newest["event"], newest["code"], newest["commit"]) == ("refused", "operation-failed", None)
    staged.assert_sound()
    staged.apply(move())
    assert "Modifier is disabled" in staged.git("grep", "refused", "HEAD", "--", ".blendgate")


def test_all_faults_of_a_payload_come_at_once_with_their_places(staged):
    batch = [cube("A", [0, 0]), op("transform", nme="A"), op("create_light", name="L", kind="LASER", energy=-1)]
    details = staged.rejects("invalid-input", *batch)["details"]
    places = ["0].location", "1].name", "1].nme", "2].kind", "2].energy"]
    assert [fault["at"] for fault in details["faults"]] == [f"operations[{place}" for place in places]
    assert sorted(details["schemas"]) == ["create_light", "create_mesh", "transform"]
    details = staged.rejects("operation-failed", cube("Box"), move("Flor"), cube("B", parent="Nope"), move("B"))[
        "details"
    ]
    assert [fault["index"] for fault in details["faults"]] == [0, 1, 2]


def test_the_same_key_gives_the_first_receipt(staged):
    first = staged.ok("apply", "--key", "k", payload=move())
    staged.apply(move(by=[0, 1, 0]))
    assert staged.ok("apply", "--key", "k", payload=move()) == {**first, "replayed": True}
    assert staged.objects()["Box"]["location"] == [1, 1, 0.5]
    staged.refused("invalid-input", "apply", "--key", "k", payload=move(by=[2, 0, 0]))


def test_eight_callers_at_once_never_interleave(project, tmp_path):
    project.apply(cube("Box"))
    (tmp_path / "move.json").write_text(json.dumps([move(), move(by=[0, 1, 0])]))
    keys = [*range(6), 0, 1]
    callers = [
        project.start("--json", "apply", tmp_path / "move.json", "--key", key, stdout=subprocess.PIPE) for key in keys
    ]
    assert len({json.loads(caller.communicate()[0])["data"]["commit"] for caller in callers}) == 6
    assert project.objects()["Box"]["location"] == [6, 6, 1]
    project.assert_sound()


def test_a_ticket_is_for_one_payload_on_one_scene_once(staged):
    token, stale = (staged.ok("ticket", payload=move())["token"] for _ in range(2))
    assert (
        "another payload"
        in staged.refused("invalid-ticket", "apply", "--ticket", token, payload=move(by=[2, 0, 0]))["message"]
    )
    staged.ok("apply", "--ticket", token, payload={"operations": [move(by=[1.0, 0, 0])]})
    assert "spent" in staged.refused("invalid-ticket", "apply", "--ticket", token, payload=move())["message"]
    assert (
        "scene has changed" in staged.refused("invalid-ticket", "apply", "--ticket", stale, payload=move())["message"]
    )
    assert token not in staged.git("grep", "-h", "", "HEAD", "--", ".blendgate")


def test_shared_data_must_be_declared_even_in_one_call(staged):
    staged.apply(op("duplicate", name="Box", new_name="Twin", linked=True, location=[3, 0, 0.5]))
    assert "also used by: Twin" in staged.rejects("out-of-scope", op("shade", name="Box"))["message"]
    staged.apply(op("shade", name="Box"), scope={"data": ["mesh:Box"]})


def test_abandon_keeps_the_batches_unless_told_to_undo_them(staged):
    for flags, x in (([], 2), (["--revert"], 2)):
        staged.ok("begin", payload={"outcome": "Move", "objects": ["Box"]})
        staged.apply(move())
        staged.apply(move())
        staged.ok("abandon", *flags)
        assert staged.objects()["Box"]["location"][0] == x
    staged.assert_sound()


def test_an_outside_change_stops_the_next_apply_until_it_is_adopted(staged):
    staged.ok("register", "--hand-edits", "stop", "--yes")
    staged.edit_by_hand(nudge_box)
    reply = staged.rejects("outside-change", move("Floor"))
    assert texts(reply["details"]["changes"]) == ["Box moved: z 0.5 -> 0.85"]
    assert staged.ok("status")["stage"] == "outside-change"
    staged.ok("adopt", "-m", "lifted")
    assert staged.git("log", "-1", "--format=%s") == "Outside work: lifted"
    staged.apply(move())
    assert staged.objects()["Box"]["location"] == [1, 0, 0.85]
    staged.ok("revert")
    staged.refused("needs-user", "revert")
    staged.assert_sound()


def test_discard_needs_the_user_and_keeps_a_copy(staged):
    accepted = sha256(staged.scene)
    staged.edit_by_hand(nudge_box)
    edited = sha256(staged.scene)
    staged.refused("needs-user", "discard")
    staged.refused("needs-user", "--role", "agent", "--yes", "discard")
    assert sha256(staged.ok("discard", "--yes")["kept"]) == edited
    assert sha256(staged.scene) == accepted
    staged.assert_sound()


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 5000)])
def test_discard_restores_a_lost_scene(staged, damage):
    damage(staged.scene)
    assert "discard" in staged.reply("apply", payload=move())["instruction"]
    staged.ok("discard", "--yes")
    staged.apply(move())


def test_saving_with_no_edit_is_no_outside_change(staged):
    before = sha256(staged.scene)
    staged.edit_by_hand(lambda: bpy.data.objects["Floor"].select_set(True))
    assert sha256(staged.scene) != before
    staged.ok("verify")
    assert texts(staged.apply(move())["changes"]) == ["Box moved: x 0 -> 1"]
    assert bpy.data.objects["Floor"].select_get()
    staged.assert_sound()


def test_each_revert_goes_further_back_in_a_new_commit(staged):
    hashes, first = [], staged.head()
    for _ in range(3):
        hashes.append(sha256(staged.scene))
        staged.apply(move())
    last, commits = staged.head(), staged.commits()
    for expected in reversed(hashes):
        assert texts(staged.ok("revert")["changes"])
        assert sha256(staged.scene) == expected
    assert staged.commits() == commits + 3
    staged.ok("revert", "--to", last)
    assert texts(staged.ok("diff", first, "HEAD")["changes"]) == ["Box moved: x 0 -> 3"]
    staged.assert_sound()


@pytest.mark.skipif(os.name == "nt", reason="it looks at a Unix folder's mode, and at processes with ps")
def test_the_background_blender_is_warm_private_restarted_and_stopped(project):
    project.apply(cube("Box"))
    pid = project.ok("status")["writer"]["pid"]
    project.apply(move())
    assert project.ok("status")["writer"]["pid"] == pid
    assert stat.S_IMODE(os.stat(f"/tmp/blendgate-{os.getuid()}").st_mode) == 0o700
    os.kill(pid, 9)
    wait_for(lambda: not is_running(pid))
    project.apply(move())
    pid = project.ok("status")["writer"]["pid"]
    project.ok("stop")
    wait_for(lambda: not is_running(pid))


def test_an_idle_blender_ends_and_takes_its_temporary_folder_along(project, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    project.env.update(BLENDGATE_IDLE_SECONDS="1", TMPDIR=str(temporary))
    project.apply(box("Box", [0, 0, 0], [1, 1, 1]))
    wait_for(lambda: project.ok("status")["writer"] is None)
    wait_for(lambda: not list(temporary.iterdir()), 5)


def test_a_panic_in_the_core_is_a_refusal_and_blender_lives_on(staged, monkeypatch):
    monkeypatch.setattr("blendgate.scene.files.pack_painted", lambda **_: staged.session.server.next(-1))
    assert "Panic" in staged.rejects("internal", cube("Late"))["message"]
    monkeypatch.undo()
    staged.apply(cube("Late", [3, 0, 1]))


def test_revert_passes_over_a_batch_that_changed_nothing_and_a_resend_says_what_was_undone(hosted):
    hosted.ok("apply", "--key", "first", payload=cube("Box"))
    hosted.apply(op("check_assets"))
    hosted.ok("revert")
    assert hosted.objects() == {}
    assert "undone" in hosted.reply("apply", "--key", "first", payload=cube("Box"))["instruction"]
    hosted.ok("revert", "--to", hosted.ok("log", "--kind", "applied")["entries"][0]["seq"])
    assert "undone" not in hosted.reply("apply", "--key", "first", payload=cube("Box"))["instruction"]
