import json
import socket

import pytest
from harness import is_running, script, sha256, wait_for


def test_the_result_comes_back_whatever_the_script_prints(folder):
    here = folder()
    body = (
        'print("{not json")\n(ctx.output_dir / "a.txt").write_text("é")\nreturn {"twice": '
        'ctx.args["n"] * 2, "file": ctx.output_dir / "a.txt"}'
    )
    done = here.ok("exec", "-", "--args", '{"n": 21}', stdin=script(body))
    assert done["result"] == {"twice": 42, "file": str(here.root / "output/a.txt")}
    assert list(done["receipt"]["outputs"].values()) == [sha256(here.root / "output/a.txt")]


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        (script("x = 1\nreturn x / 0"), "exec-error", "line 3"),
        (b"def run(ctx):\n    return (", "syntax-error", "line 2"),
        (b"x = 1", "exec-error", "run(ctx)"),
        (script("return {1, 2}"), "exec-error", "not JSON"),
        (script("import sys\nsys.exit(0)"), "exec-error", "SystemExit"),
        (script("import os\nos._exit(0)"), "blender-crashed", "ended"),
        (script("ctx.render_still('../out.png')"), "exec-error", "outside the output folder"),
        (script("open('/dev/null', 'w')\nraise OSError(28, 'No space left on device')"), "disk-full", "No space"),
    ],
)
def test_each_fault_has_its_own_message(folder, source, code, words):
    here = folder()
    assert words in here.refused(code, "exec", "-", stdin=source)["message"]
    assert not list(here.root.glob("output/*"))


def test_a_script_may_import_the_standard_library(folder):
    assert folder().ok("exec", "-", stdin=script("import subprocess, zlib\nreturn zlib.crc32(b'')"))["result"] == 0


def test_a_timeout_ends_the_whole_process_tree(folder):
    here = folder()
    body = "import os, time\nif child := os.fork():\n    ctx.progress('forked', child, child)\ntime.sleep(100)"
    here.env["BLENDGATE_PROGRESS_FILE"] = str(progress := here.root / "progress")
    here.refused("timeout", "exec", "-", "--timeout", "5", stdin=script(body))
    child = next(
        record["done"] for record in map(json.loads, progress.read_text().splitlines()) if record["phase"] == "forked"
    )
    wait_for(lambda: not is_running(child), 5)


def test_the_kernel_confines_a_script_on_every_thread(scripted, tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    scripted.env["SOME_TOKEN"] = "secret"
    body = """
        import os, threading
        socket, done = __import__("socket"), {}
        tries = {
            "read": lambda: open(ctx.args["secret"]).read(),
            "write": lambda: open(ctx.args["secret"] + ".new", "w"),
            "scene": lambda: open(ctx.args["scene"], "a"),
            "tcp": lambda: socket.create_connection(("127.0.0.1", ctx.args["port"]), 2),
            "unix": lambda: socket.socket(socket.AF_UNIX).connect(ctx.args["socket"]),
            "environment": lambda: os.environ["SOME_TOKEN"],
            "output": lambda: open(ctx.output_dir / "fine", "w"),
        }
        def attempt():
            for name, act in tries.items():
                try:
                    done[name] = bool(act()) or True
                except (OSError, KeyError):
                    pass
        thread = threading.Thread(target=attempt)
        thread.start(), thread.join(), attempt()
        return sorted(done)
    """
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(tmp_path / "s"))
        local.listen()
        args = {
            "secret": str(secret),
            "scene": str(scripted.scene),
            "port": listener.getsockname()[1],
            "socket": str(tmp_path / "s"),
        }
        done = scripted.ok("exec", "-", "--blend", "scene.blend", "--args", json.dumps(args), stdin=script(body))
    assert (done["receipt"]["confined"], done["result"]) == (True, ["output"])


def test_a_project_runs_scripts_only_if_allowed_and_again_by_hash(folder):
    project = folder()
    project.ok("init", "--typed-only", "--yes")
    project.refused("forbidden", "python", "-", stdin=b"7")
    project.refused("forbidden", "exec", "-", stdin=script("return 7"))
    project.ok("register", "--allow-scripts", "--yes")
    first = project.ok("exec", "-", stdin=script("return 7"))
    assert project.ok("exec", first["receipt"]["source"][:12])["result"] == 7
    project.assert_sound()


def test_a_script_edits_the_scene_only_within_the_change(scripted):
    scripted.ok("begin", payload={"outcome": "Lift the box", "objects": ["Box"]})
    lift, before = "import bpy\nbpy.data.objects[{!r}].location.x += 1", sha256(scripted.scene)
    assert (
        "Sun" in scripted.refused("out-of-scope", "exec", "-", "--apply", stdin=script(lift.format("Sun")))["message"]
    )
    assert sha256(scripted.scene) == before
    for _ in range(2):
        scripted.ok("exec", "-", "--apply", "--key", "once", stdin=script(lift.format("Box")))
    assert scripted.objects()["Box"]["location"][0] == 1
    scripted.ok("commit")
    scripted.assert_sound()


def test_without_confinement_the_user_agrees_once_for_the_project(scripted):
    scripted.env["BLENDGATE_CONFINE"] = "off"
    assert "unconfined" in scripted.refused("needs-user", "exec", "-", stdin=script("return 41"))["message"]
    assert not scripted.ok("exec", "-", "--yes", stdin=script("return 41"))["receipt"]["confined"]
    assert scripted.ok("exec", "-", stdin=script("return 41"))["result"] == 41
    assert scripted.ok("python", "-", stdin=b"42")["result"] == 42
