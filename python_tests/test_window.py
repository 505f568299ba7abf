"""The installed extension in a real window, under Xvfb, with real keystrokes."""

import os
import shutil
import signal
import subprocess
import time

import pytest
from harness import BLENDER, COMMAND, PYTHON, SERIES, STAGE, cube, op, texts, wait_for
from test_review import sealed, under_review, verdict
from window import BOARD, PACKAGE, STATE, Window


def test_with_the_policy_to_stop_the_artists_edits_refuse_the_agents_and_quitting_hands_back(window):
    project = window.project
    project.ok("register", "--hand-edits", "stop", "--yes")
    project.apply(*STAGE)
    window.open().select("Box")
    window.keys("Tab")
    project.apply(cube("Agents", [3, 0, 1]))
    window.keys("Tab", "g", "x", "2", "Return")
    window.shows("Agents")
    wait_for(lambda: "Box" in project.raw("status").stdout)
    window.screenshot("stopping")
    assert texts(project.rejects("outside-change", cube("Late"))["details"]["changes"])[0].startswith("Box moved")
    assert [window.x(), project.objects()["Box"]["location"][0]] == [2, 0]
    window.keys("ctrl+q")
    assert window.process.poll() is None, "Blender quit without asking"
    window.keys("Escape")
    window.ask("bpy.app.timers.register(lambda: bpy.ops.wm.quit_blender() and None, first_interval=0.2)")
    assert window.process.wait(30) == 0
    project.apply(cube("Afterwards", [0, 3, 1]))
    assert not list(project.root.glob(".blendgate/local/window-unsaved*.blend"))
    project.assert_sound()


def test_the_artist_approves_in_the_window(window):
    project = under_review(window.project, "--autonomy", "partial")
    window.open()
    sealed(project)
    assert verdict(project) == "PASS"
    window.screenshot("approval")
    window.ask(
        "bpy.context.window_manager.keyconfigs.addon.keymaps.new('Window').keymap_items.new('blendgate.approve', "
        "'F8', 'PRESS')"
    )
    time.sleep(1.5)
    window.keys("F8")
    wait_for(lambda: project.reply("commit")["ok"], 20)
    project.assert_sound()


def test_the_extension_installs_and_leaves_nothing_when_disabled(folder, tmp_path):
    here = folder()
    here.env["BLENDER_USER_RESOURCES"] = str(tmp_path / "user")
    here.ok("setup", "blender")
    code = """
import bpy, addon_utils, os, threading
name = next(module.__name__ for module in addon_utils.modules() if module.__name__.endswith(".blendgate"))
def count():
    handlers = sum(len(each) for each in bpy.app.handlers if isinstance(each, list))
    return handlers, threading.active_count(), len(os.listdir("/proc/self/fd"))
counts = []
for switch in [addon_utils.disable, addon_utils.enable] * 2 + [addon_utils.disable]:
    switch(name, default_set=True)
    counts.append(count())
print("clean:", counts[0] == counts[2] == counts[4] != counts[1] == counts[3], flush=True)
os._exit(0)
"""
    words = [BLENDER, "-c", code] if BLENDER == PYTHON else [BLENDER, "-b", "--python-expr", code]
    assert (
        "clean: True"
        in subprocess.run(words, env={**os.environ, **here.env}, capture_output=True, text=True, timeout=60).stdout
    )


def test_pausing_checking_a_second_window_and_save_as(window, tmp_path):
    project = window.project
    project.apply(*STAGE, cube("Drone", [3, 0, 3]))
    window.open()
    window.ask("bpy.ops.blendgate.pause(), bpy.ops.blendgate.check()")
    window.screenshot("paused")
    project.rejects("busy", cube("Late"))
    for verb in ("revert", "adopt", "discard"):
        project.refused("busy", verb, "--yes")
    window.ask("bpy.ops.blendgate.pause()")
    window.ask("bpy.context.scene.frame_set(7)")
    window.keys("KP_4", "a")
    window.becomes(f"[{STATE}.peer.may_have_edits, {STATE}.peer.unsaved]", [False, []])

    (tmp_path / "second").mkdir()
    second = Window(project, tmp_path / "second")
    try:
        second.open(f"'Read-only' in {STATE}.notice").screenshot("read-only")
    finally:
        second.close()
    window.ask(f"bpy.ops.wm.save_as_mainfile(filepath={str(tmp_path / 'other.blend')!r})")
    assert window.ask(f"bool({STATE}.left)") is True
    project.apply(cube("Background", [0, 3, 1]))
    assert window.ask("'Background' in bpy.data.objects") is False
    project.assert_sound()


def test_unsaved_paint_outlives_deliveries(window):
    project = window.project
    project.apply(*STAGE)
    window.open().ask("setattr(bpy.data.images.new('Paint', 4, 4), 'use_fake_user', True), bpy.ops.ed.undo_push()")
    project.ok("adopt")
    window.ask("bpy.data.images['Paint'].pixels.foreach_set([1.0] * 64)")
    project.python("bpy.data.images['Paint'].alpha_mode = 'PREMUL'", "--scope", '{"data": ["image:Paint"]}')
    window.becomes("[bpy.data.images['Paint'].pixels[0], bpy.data.images['Paint'].alpha_mode]", [1, "PREMUL"])


def test_a_window_never_writes_a_stale_scene_over_what_git_put_there(window):
    project = window.project
    project.apply(*STAGE)
    project.git("branch", "earlier")
    window.open()
    project.apply(cube("OnMain", [3, 0, 1]))
    window.shows("OnMain")
    project.git("switch", "earlier")
    project.apply(cube("OnEarlier", [-3, 0, 1]))
    window.becomes("[name in bpy.data.objects for name in ('OnMain', 'OnEarlier')]", [False, True])
    window.settle()
    window.select("Box")
    window.keys("g", "x", "2", "Return")
    project.git("switch", "main")
    # As with git's own, work that is not committed comes along.
    window.becomes("[name in bpy.data.objects for name in ('OnMain', 'OnEarlier')]", [True, False])
    window.settle()
    assert ("OnEarlier" in project.objects(), project.objects()["Box"]["location"][0], window.x()) == (False, 2, 2)
    project.assert_sound()


def test_adopting_discarding_and_reverting_from_the_panel(window):
    def press(button, kind):
        window.ask(f"bpy.ops.blendgate.{button}")
        wait_for(lambda: project.ok("log")["entries"][0]["event"] == kind, 20)
        window.settle()
        return window.ask("bpy.data.objects['Box'].location.x")

    project = window.project
    project.apply(*STAGE)
    window.open().select("Box")
    window.ask("bpy.ops.blendgate.pause()")
    window.keys("g", "x", "2", "Return")
    assert press("adopt()", "adopted") == 2
    adopted = project.ok("log")["entries"][0]["seq"]
    window.keys("g", "x", "3", "Return")
    assert press("discard()", "discarded") == 2
    assert press(f"revert(entry={adopted - 1})", "reverted") == 0
    project.assert_sound()


def test_an_edit_that_no_handler_sees_is_shown_and_outlives_a_lost_file(window):
    window.project.ok("register", "--hand-edits", "stop", "--yes")
    project = window.project
    project.apply(*STAGE)
    window.open().ask("setattr(bpy.context.scene.render, 'resolution_x', 99)")
    project.rejects("outside-change", cube("Late"))
    wait_for(lambda: (project.ok("status")["outside"] or {}).get("flagged") == ["scene:Scene"])
    project.scene.unlink()
    assert project.ok("facts", project.ok("discard", "--yes")["kept"])["scenes"][0]["resolution"][0] == 99


def test_an_open_file_joins_its_new_project_unless_it_is_stale(window, folder):
    loose = folder("loose")
    loose.env = window.project.env
    shutil.copy(window.project.scene, loose.scene)
    window.project = loose
    window.open(until="True")
    loose.ok("init", "--yes")
    wait_for(lambda: (loose.ok("status")["writer"] or {}).get("station") == "window")

    stale = folder("stale")
    stale.env = loose.env
    window.ask(f"bpy.ops.wm.save_as_mainfile(filepath={str(stale.scene)!r})")
    window.process.send_signal(signal.SIGSTOP)
    stale.ok("init", "--yes")
    stale.apply(cube("Unseen"))
    window.process.send_signal(signal.SIGCONT)
    wait_for(lambda: "File > Revert" in window.ask(f"{STATE}.notice"))
    assert stale.ok("status")["writer"]["station"] == "background"


def test_a_window_of_another_series_moves_the_scene_only_with_the_user(window, folder, template):
    if window.project.ok("status")["blender"] >= SERIES:
        pytest.skip("the executable is not older than this Blender")
    other = folder("other")
    other.env = window.project.env
    shutil.copytree(template, other.root, dirs_exist_ok=True)
    window.project = other
    window.open()
    other.refused("blender-mismatch", "finalize")
    other.refused("needs-user", "adopt")


def test_registering_from_the_panel_shows_the_commands_that_it_would_allow(window):
    def allow(word):
        with (window.project.root / "blendgate.toml").open("a") as config:
            config.write(f'\n[[validators]]\nname = "{word}"\nglob = "*.sh"\ncommand = ["{word}", "{{}}"]\n')

    allow("shellcheck")
    window.open().ask("bpy.ops.blendgate.register('INVOKE_DEFAULT')")
    window.screenshot("register")
    allow("unseen")
    window.keys("Return")
    assert window.project.ok("status")["unregistered"] == ["blendgate.toml"]
    window.keys("Escape")
    window.ask("bpy.ops.blendgate.register('INVOKE_DEFAULT')")
    window.xdotool("mousemove", "410", "460")
    window.keys("Return")
    wait_for(lambda: "unregistered" not in window.project.ok("status"))


def test_setting_up_showing_a_fault_and_cancelling_a_render_from_the_panel(window, folder):
    fin = op(
        "mesh_from_data",
        name="Fin",
        vertices=[[0, 0, 2], [0, 0, 3], [1, 0, 2], [0, 1, 2], [-1, 0, 2]],
        faces=[[0, 1, 2], [0, 1, 3], [0, 1, 4]],
    )
    window.project.apply(*STAGE, fin, op("render_settings", frame_end=9000))
    loose = folder("loose")
    loose.env = window.project.env
    shutil.copy(window.project.scene, loose.scene)
    window.project = loose
    window.open(until="True").screenshot("set-up")
    window.ask("bpy.ops.blendgate.init()")
    wait_for(lambda: window.ask(f"bool({BOARD}.status)") is True)

    window.ask("bpy.ops.blendgate.check(), bpy.ops.blendgate.show(object='Fin', code='non-manifold')")
    assert window.ask("[bpy.context.mode, bpy.data.meshes['Fin'].total_edge_sel]") == ["EDIT_MESH", 7]
    window.keys("Tab")

    window.ask("bpy.ops.blendgate.ignore(object='Fin', code='non-manifold')")
    wait_for(lambda: "Fin" in (loose.root / "blendgate.toml").read_text())

    job = PACKAGE.format("ui.rendering") + ".Job"
    window.ask("setattr(bpy.context.scene.render, 'filepath', '//out/take_'), bpy.ops.blendgate.render()")
    wait_for(lambda: window.ask(f"({job}.progress or {{}}).get('done', 0) > 1") is True)
    window.screenshot("rendering")
    window.ask("bpy.ops.blendgate.cancel()")
    window.becomes(f"[{job}.progress, {job}.running, {BOARD}.refusal]", [None, None, None])
    assert not (loose.root / "out").exists()

    window.ask("setattr(bpy.context.scene, 'frame_end', 2), bpy.ops.blendgate.render('INVOKE_DEFAULT')")
    window.becomes(f"bool({job}.made)", True)
    assert sorted(file.name for file in (loose.root / "out").iterdir()) == ["take_0001.png", "take_0002.png"]
    assert window.ask("list(bpy.ops.blendgate.render('INVOKE_DEFAULT'))") == ["RUNNING_MODAL"]
    window.screenshot("replacing")
    window.keys("Escape")
    window.ask("bpy.app.timers.register(lambda: bpy.ops.wm.revert_mainfile() and None)")
    window.becomes(PACKAGE.format("ui.checking") + ".shown_problems()", None)


def test_a_missing_command_and_one_of_another_build_are_named(window, tmp_path):
    other = tmp_path / "other"
    other.write_text(f'#!/bin/sh\n\'{COMMAND}\' "$@" | sed \'s/"build":"[^"]*/"build":"0.0.0/\'\n')
    other.chmod(0o755)
    window.env["BLENDGATE_COMMAND"] = str(other)
    window.open()
    wait_for(lambda: "the command is build 0.0.0" in window.ask(f"str({BOARD}.refusal)"))
    window.ask("os.environ.update(BLENDGATE_COMMAND='/nowhere/blendgate'), bpy.ops.blendgate.adopt()")
    window.becomes(f"'command was not found' in str({STATE}.courier.refusal)", True)
    window.screenshot("no-command")


def test_installing_keeps_the_users_preferences(folder, tmp_path):
    def in_blender(code):
        words = [BLENDER, "-c"] if BLENDER == PYTHON else [BLENDER, "-b", "--python-expr"]
        subprocess.run([*words, f"import bpy, os; {code}; os._exit(0)"], env={**os.environ, **here.env}, check=True)

    here = folder()
    here.env["BLENDER_USER_RESOURCES"] = str(tmp_path / "user")
    in_blender("bpy.context.preferences.filepaths.text_editor = 'my-own-editor'; bpy.ops.wm.save_userpref()")
    here.ok("setup", "blender")
    assert b"my-own-editor" in (tmp_path / "user/config/userpref.blend").read_bytes()


def test_the_artists_unsaved_edit_is_committed_as_theirs_before_python_and_undo(window):
    project = window.project
    project.apply(*STAGE)
    window.open()
    entry = project.apply(cube("Crate", [0, 4, 1]))["entry"]
    window.shows("Crate")
    window.ask("setattr(bpy.data.objects['Box'].location, 'x', 2), bpy.context.view_layer.update()")
    assert [change["name"] for change in project.python("bpy.ops.mesh.primitive_monkey_add()")["by_hand"]] == ["Box"]
    project.ok("undo", entry)
    held = "[bpy.data.objects['Box'].location.x, 'Suzanne' in bpy.data.objects, 'Crate' in bpy.data.objects]"
    window.becomes(held, [2, True, False])
    window.settle()
    project.assert_sound()


def test_a_script_in_the_window_finds_its_edit_there_when_the_call_returns(window):
    window.project.apply(*STAGE)
    code = f"__import__('blendgate').apply({cube('Crate', [0, 4, 1])!r}) and 'Crate' in bpy.data.objects"
    assert window.open().ask(code) is True
    assert window.ask("__import__('threading').active_count()") == 1


def test_a_further_file_of_a_project_takes_part_too(window):
    project = window.project
    project.ok("file", "new", "shots/one.blend")
    project.scene = project.root / "shots/one.blend"
    window.open()
    project.apply(cube("InFirst"))
    project.ok("--file", "one", "apply", payload=cube("InShot"))
    window.shows("InShot")
    assert window.ask("'InFirst' in bpy.data.objects") is False
