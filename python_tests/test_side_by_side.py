"""An artist and an agent at work on one scene at the same time, with real keys and clicks."""

import json
import os
import random
import threading
import time

import pytest
from harness import STAGE, compare, cube, op, texts, wait_for
from window import BOARD, PACKAGE, STATE

NAMES = ("One", "Two", "Three")
# Where the pop-up of Adjust Last Operation has its first field.
MOVE_X = 620, 502
HISTORY = PACKAGE.format("ui.history")


@pytest.fixture
def artist(window):
    window.project.apply(*STAGE)
    window.open().select("Box")
    (window.project.root / ".git/info/exclude").write_text("*.blend1\n")
    return window


def add(window, *names):
    """Each arrives as a step of its own."""
    for name in names:
        entry = window.project.apply(cube(name, [len(name), 4, 1]), outcome=f"Add {name}")["entry"]
        window.shows(name)
    return entry


def has(window, *names):
    return window.ask(f"[name in bpy.data.objects for name in {names!r}]")


def assert_agreed(window):
    window.settle()
    window.project.ok("sync")
    copy = window.project.root / ".blendgate/local/shown.blend"
    window.ask(f"bpy.ops.wm.save_as_mainfile(filepath={str(copy)!r}, copy=True, relative_remap=False)")
    assert texts(compare(window.project.scene, copy)) == []
    window.project.assert_sound()


def events(window, kind):
    return window.project.ok("log", "--kind", kind, "--limit", "9999")["entries"]


def test_the_agent_works_whatever_the_artist_is_doing_and_its_edits_wait(artist):
    project = artist.project
    activities = [
        (["Tab"], ["Tab"]),
        (["g"], ["Escape"]),
        (["space"], ["space"]),
        (["ctrl+Tab", "2"], ["ctrl+Tab", "4"]),
        (["shift+a"], ["Escape"]),
    ]
    artist.ask("setattr(bpy.context.scene.cursor, 'location', (1, 2, 3))")
    add(artist, "First")
    for number, (begin, end) in enumerate(activities):
        artist.keys(*begin)
        project.apply(cube(f"Cube {number}", [number * 3, 4, 1]))
        assert f"Cube {number}" in project.objects()
        artist.becomes(f"{STATE}.courier.count()", 1)
        artist.screenshot(f"waiting-{number}")
        time.sleep(2.5)
        assert has(artist, f"Cube {number}") == [False], begin
        artist.keys(*end)
        artist.shows(f"Cube {number}")
    state = "[[obj.name for obj in bpy.context.selected_objects], bpy.context.mode, "
    state += "bpy.context.scene.cursor.location[:], bpy.context.scene.frame_current]"
    before = artist.ask(state)
    project.apply(op("modifier", name="Box", modifier="BEVEL"), op("render_settings", samples=3))
    artist.becomes("[len(bpy.data.objects['Box'].modifiers), bpy.context.scene.cycles.samples]", [1, 3])
    assert (artist.ask(state), events(artist, "adopted")) == (before, [])
    assert_agreed(artist)


def test_changing_the_value_in_the_move_box_keeps_what_has_arrived(artist):
    artist.keys("g", "x", "2", "Return")
    add(artist, *NAMES)
    artist.keys("F9")
    artist.screenshot("move-box")
    artist.click(*MOVE_X)
    artist.keys("ctrl+a", "5", "Return")
    artist.xdotool("mousemove", "900", "800")
    assert artist.x() == 5
    artist.shows(*NAMES)
    assert_agreed(artist)
    assert (artist.x(), has(artist, *NAMES), events(artist, "undone")) == (5, [True] * 3, [])


def test_undoing_until_the_box_goes_back_loses_none_of_the_agents_work(artist):
    artist.keys("g", "x", "2", "Return")
    add(artist, "One", "Two")
    artist.keys("ctrl+z")
    artist.project.apply(cube("Three", [0, -4, 1]))
    artist.keys("ctrl+z", "ctrl+z")
    assert artist.x() == 0
    artist.shows(*NAMES)
    assert_agreed(artist)
    assert (artist.x(), has(artist, *NAMES), events(artist, "undone")) == (0, [True] * 3, [])


def test_an_undo_that_ends_on_the_agents_step_undoes_that_edit_on_record(artist):
    entry = add(artist, "One", "Two")
    artist.keys("ctrl+z")
    wait_for(lambda: [each["entries"] for each in events(artist, "undone")] == [[entry]])
    assert_agreed(artist)
    assert (has(artist, "One", "Two"), events(artist, "adopted")) == ([True, False], [])


def test_a_revert_is_one_more_undo_step_and_a_refusal_none(artist):
    project = artist.project
    artist.keys("g", "x", "2", "Return", "ctrl+z")
    project.rejects("operation-failed", cube("Half"), op("transform", name="Nothing", location=[0, 0, 0]))
    artist.keys("ctrl+shift+z")
    assert artist.x() == 2
    project.ok("adopt")
    add(artist, "One")
    project.ok("revert")
    artist.becomes("'One' in bpy.data.objects", False)
    artist.settle()
    artist.keys("ctrl+z")
    assert (has(artist, "One"), artist.x()) == ([True], 2)
    artist.keys("ctrl+z", "ctrl+z")
    assert (has(artist, "One"), artist.x()) == ([False], 0)
    assert_agreed(artist)


def test_saving_loses_neither_sides_work_also_if_blender_then_ends(artist):
    project = artist.project
    artist.keys("g", "x", "2", "Return", "Tab")
    project.apply(cube("One", [0, 4, 1]))
    artist.keys("a", "g", "z", "1", "Return", "ctrl+s")
    artist.process.kill()
    project.apply(cube("Two", [0, -4, 1]))
    objects = project.objects()
    assert ({"One", "Two"} <= set(objects), objects["Box"]["location"][0]) == (True, 2)
    assert project.python("max(v.co.z for v in bpy.data.objects['Box'].data.vertices)")["result"] == 1.5
    project.assert_sound()


def test_save_incremental_while_paused_asks_and_stays_paused(artist):
    project = artist.project
    artist.ask("bpy.ops.blendgate.pause()")
    artist.keys("ctrl+alt+s")
    project.rejects("busy", cube("Late"))
    artist.screenshot("saved-elsewhere")
    artist.ask("bpy.ops.blendgate.add_file(first=True)")
    artist.becomes(f"[{STATE}.left, {STATE}.peer.paused]", [None, True])
    assert project.ok("status")["scene"] == "scene1.blend"
    project.rejects("busy", cube("Late"))
    artist.ask("bpy.ops.blendgate.pause()")
    add(artist, "One")


def test_a_deletion_is_shown_as_one_and_is_offered_again_after_a_crash(artist):
    artist.keys("Delete")
    artist.becomes(PACKAGE.format("ui.panels") + ".own_edits()", ["Box deleted"])
    artist.screenshot("your-edits")
    artist.process.kill()
    artist.project.apply(cube("One", [0, 4, 1]))
    artist.open().screenshot("crashed")
    assert has(artist, "Box", "One") == [True, True]
    artist.ask("bpy.ops.blendgate.recover()")
    artist.becomes("'Box' in bpy.data.objects", False)
    assert_agreed(artist)
    assert has(artist, "One") == [True]


def test_what_recovering_an_automatic_save_takes_away_is_delivered_again(artist, tmp_path):
    artist.keys("g", "x", "2", "Return")
    # This is how Blender writes both an automatic save and its last session.
    artist.ask("bpy.app.timers.register(lambda: bpy.ops.wm.quit_blender() and None, first_interval=0.2)")
    artist.process.wait(30)
    artist.open()
    add(artist, "One")
    automatic = str(tmp_path / "quit.blend")
    artist.ask(f"bpy.app.timers.register(lambda: bpy.ops.wm.recover_auto_save(filepath={automatic!r}) and None)")
    artist.becomes("[bpy.data.objects['Box'].location.x, 'One' in bpy.data.objects]", [2, True])
    assert_agreed(artist)


def test_the_artist_is_warned_wins_a_clash_and_can_give_way(artist):
    project = artist.project
    project.ok("begin", payload={"outcome": "Move the box aside", "objects": ["Box"]})
    artist.becomes(f"bool({STATE}.watched)", True)
    artist.keys("g", "x", "2")
    assert artist.ask(f"{STATE}.peer.server.touched()") == ["Box"]
    project.apply(op("transform", name="Box", location=[-3, 0, 0.5], scale=[2, 2, 2]))
    artist.keys("Return")
    artist.becomes("bpy.data.objects['Box'].scale.x", 2)
    artist.screenshot("clash")
    assert (artist.x(), texts(project.python("1")["by_hand"])[0][:9]) == (2, "Box moved")
    artist.ask("bpy.ops.blendgate.settle(theirs=True)")
    artist.becomes("bpy.data.objects['Box'].location.x", -3)
    assert_agreed(artist)


def test_a_delivery_that_the_diff_does_not_confirm_is_undone_and_a_reload_keeps_both_sides(artist):
    delivery = PACKAGE.format("window.delivery")
    artist.ask(f"setattr({delivery}, '_put', lambda block, _: bpy.context.scene.collection.objects.link(block.copy()))")
    artist.keys("g", "x", "2", "Return")
    artist.project.apply(cube("One", [0, 4, 1]))
    artist.becomes(f"bool({STATE}.peer.fault)", True)
    assert (has(artist, "One", "One.001"), artist.x()) == ([False, False], 2)
    artist.screenshot("unconfirmed")
    artist.keys("g", "x", "1", "Return")
    artist.ask("bpy.ops.blendgate.reload()")
    artist.shows("One")
    assert (artist.x(), artist.ask("bpy.context.object.name")) == (3, "Box")
    assert_agreed(artist)


def test_this_and_here_mean_the_same_to_the_agent(artist):
    project = artist.project
    artist.ask("bpy.context.scene.frame_set(7), setattr(bpy.context.scene.cursor, 'location', (1, 2, 3))")
    artist.keys("Tab", "3", "alt+a")
    artist.ask(
        "__import__('bmesh').from_edit_mesh(bpy.context.object.data).faces.__iter__().__next__().select_set(True)"
    )
    chosen = project.ok("selection")
    assert [chosen[name] for name in ("active", "objects", "mode", "cursor", "frame")] == [
        "Box",
        ["Box"],
        "EDIT",
        [1, 2, 3],
        7,
    ]
    code = "c = bpy.context\n[c.object.name, c.scene.frame_current, c.scene.cursor.location, "
    code += "[f.index for f in c.object.data.polygons if f.select]]"
    answer = project.python(code)
    assert (answer["result"], answer["commit"]) == (["Box", 7, [1, 2, 3], chosen["elements"]["Box"]["faces"]], None)
    assert project.ok("look", "--viewport")["views"][0]["flags"] == []
    project.refused("busy", "point", "Floor")
    artist.keys("Tab")
    project.apply(cube("Far", [50, 0, 1]))
    project.ok("point", "Far", "--focus")
    artist.becomes("[bpy.context.object.name, round(area.spaces.active.region_3d.view_location.x)]", ["Far", 50])


def test_the_history_folds_refusals_selects_and_undoes_and_protect_holds(artist):
    project = artist.project
    artist.ask("bpy.ops.blendgate.protect(what='OBJECTS')")
    artist.becomes(f"{BOARD}.status.get('protected')", ["object:Box"])
    entry = add(artist, "One")
    for _ in range(3):
        project.rejects("protected", op("transform", name="Box", move_by=[1, 0, 0]))
    project.apply(cube("Drone", [3, 0, 3]))
    artist.shows("Drone")
    titles = "[row.name for row in bpy.context.window_manager.blendgate_rows][:3]"
    artist.becomes(titles, ["Drone added (mesh)", "3 attempts were refused", "Add One"])
    artist.ask("setattr(bpy.context.window_manager, 'blendgate_row', 2)")
    assert artist.ask("[obj.name for obj in bpy.context.selected_objects]") == ["One"]
    artist.becomes(f"all({HISTORY}._thumbnail(entry) for entry in {HISTORY}._edits())", True, 90)
    artist.screenshot("history")
    artist.ask(f"bpy.ops.blendgate.revert('INVOKE_DEFAULT', entry={entry})")
    artist.screenshot("going-back")
    artist.keys("Escape")
    artist.ask(f"bpy.ops.blendgate.undo('INVOKE_DEFAULT', entry={entry})")
    artist.xdotool("mousemove", "410", "460")
    artist.keys("Return")
    artist.becomes("['One' in bpy.data.objects, 'Drone' in bpy.data.objects]", [False, True])
    assert_agreed(artist)


def _busy_agent(project, chance, stop, replies):
    for number in range(10**6):
        if stop.wait(chance.uniform(0.1, 1.2)):
            return
        name, earlier = f"Agent {number}", [each for each, reply in replies if each and reply["ok"]]
        if not earlier or chance.random() < 0.5:
            replies.append((name, project.reply("apply", payload=cube(name, [number % 9 * 3, 6 + number // 9 * 3, 1]))))
            continue
        old = chance.choice(earlier)
        code = chance.choice(
            ["bpy.data.objects[{!r}].location.z += 0.1", "bpy.data.objects[{!r}].data.vertices[0].co.z -= 0.1"]
        )
        words = chance.choice(
            [
                ["facts"],
                ["apply", json.dumps(op("render_settings", samples=number + 2))],
                ["python", "--scope", '{"objects": ["Agent*"]}'],
            ]
        )
        replies.append((None, project.reply(*words, stdin=code.format(old).encode())))


def test_a_seeded_run_of_random_keys_beside_a_busy_agent(artist):
    """BLENDGATE_SOAK_SECONDS=600 makes it ten minutes."""
    seconds, seed = (
        float(os.environ.get("BLENDGATE_SOAK_SECONDS", "45")),
        int(os.environ.get("BLENDGATE_SOAK_SEED", "1")),
    )
    moves = [
        ["g", "x", "1", "Return"],
        ["r", "z", "9", "Return"],
        ["shift+d", "y", "minus", "3", "Return"],
        ["g", "Escape"],
    ]
    others = [["Tab", "g", "z", "1", "Return", "Tab"], ["Tab", "Tab"], ["space", "space"], ["ctrl+s"], ["ctrl+shift+z"]]
    undos = [["ctrl+z"], ["ctrl+z", "ctrl+z"], ["ctrl+z", "ctrl+z", "ctrl+shift+z"]]
    chance, stop, replies = random.Random(seed), threading.Event(), []
    agent = threading.Thread(target=_busy_agent, args=(artist.project, random.Random(seed), stop, replies))
    agent.start()
    try:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            # With nothing selected, some of these keys open a menu.
            artist.keys(*chance.choice(moves + others + undos), "Escape")
            time.sleep(chance.choice([0, 0, 0.5, 2.6, 2.6]))
    finally:
        stop.set()
        agent.join()
    artist.ask("bpy.context.mode == 'OBJECT' or bpy.ops.object.mode_set(mode='OBJECT')")
    time.sleep(2.5)
    artist.settle()
    artist.ask("setattr(bpy.data.objects['Box'].location, 'y', -7), bpy.ops.ed.undo_push()")
    assert_agreed(artist)
    undone = {
        change["name"]
        for entry in events(artist, "undone")
        for change in entry["changes"]
        if change["change"] == "removed"
    }
    made = {name for name, reply in replies if name and reply["ok"]}
    refused = [reply["message"] for _, reply in replies if not reply["ok"]]
    print(f"{len(replies)} calls, {len(refused)} refused, {len(made)} objects made, {len(undone)} undone on record")
    # Code that names an object which the artist has undone fails by itself.
    assert [message for message in refused if not any(f'"{name}"' in message for name in undone)] == []
    objects = artist.project.objects("--limit", "9999")
    assert (made - undone <= set(objects), objects["Box"]["location"][1], len(made) > 5) == (True, -7, True)
    assert [name for name in objects if name.startswith("Agent") and "." in name] == []
