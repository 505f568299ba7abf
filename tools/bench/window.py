"""What the extension costs Blender. Its handlers run here in the bpy module, and the rest needs a real window."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import bpy
import baselines
import interfaces
from baselines import milliseconds
from measuring import EXECUTABLE, project, row, run, using_executable

from blendgate import _core, command, progress
from blendgate.window import following
from blendgate.window.peer import QUIET_SECONDS, Peer

_ENABLE = (
    "import os, time; a = time.perf_counter(); import bpy; b = time.perf_counter(); "
    "import blendgate; blendgate.register(); print(time.perf_counter() - b, b - a, flush=True); os._exit(0)"
)


# Prints the time of a move with an undo push, and then of all that the window does for each delivery.
_HOLDS = """import statistics, sys, time, blendgate
Peer = __import__(blendgate.__name__ + '.window.peer', fromlist=['Peer']).Peer
def timed(work):
    began = time.perf_counter(); result = work(); return (time.perf_counter() - began) * 1e3, result
def move():
    bpy.data.objects['Item8'].location.x *= -1; bpy.context.view_layer.update(); bpy.ops.ed.undo_push()
def console():
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
        print('console', statistics.median(timed(move)[0] for _ in range(6)), flush=True)
held = []
def watch(name, method):
    def watched(*given, **named):
        spent, result = timed(lambda: method(*given, **named)); held.append(spent)
        if name == 'confirm':
            print('held', sum(held), flush=True); held.clear()
        return result
    setattr(Peer, name, watched)
for name in ('capture', 'deliver', 'confirm'):
    watch(name, getattr(Peer, name))
bpy.app.timers.register(console, first_interval=2)"""


def _move() -> None:
    bpy.data.objects["Item9"].location.x += 0.01
    bpy.context.view_layer.update()


def extension(folder: Path) -> None:
    runs = [subprocess.check_output([sys.executable, "-c", _ENABLE]).split()[-2:] for _ in range(5)]
    enabling, starting = (median(float(each[part]) * 1e3 for each in runs) for part in (0, 1))
    row("Enabling the extension; Blender's start", enabling, starting, 0.1)
    baselines.crowded_scene()
    with project(folder / "crowded") as root:
        run(root, "stop")
        bpy.ops.wm.open_mainfile(filepath=str(root / "scene.blend"))
        if (server := _core.Server.start(root, "window", bpy.app.version_string, "")) is None:
            raise RuntimeError("another window has the project")
        following.State.peer, pairs = Peer(server, command.Home(root, None)), []
        for _ in range(51):
            plain = milliseconds(_move, 3)
            bpy.app.handlers.depsgraph_update_post.append(following.on_update)
            pairs.append((milliseconds(_move, 3), plain))
            bpy.app.handlers.depsgraph_update_post.remove(following.on_update)
        server.close()
        following.State.peer = None
    guarded, plain = (median(pair[part] for pair in pairs) for part in (0, 1))
    row("Moving an object, crowded; without the handler", guarded, plain, 1.05)
    _progress(folder)
    if EXECUTABLE:
        with using_executable(folder):
            _idle(folder)
            _delivery(folder / "crowded" / "scene.blend", folder / "delivery")


def _progress(folder: Path) -> None:
    """The handlers are called as for one frame, since a whole render varies by more than they cost."""
    baselines.small_scene()
    scene = bpy.context.scene
    scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.render.engine, scene.render.resolution_percentage = "CYCLES", 25
    scene.cycles.samples, scene.cycles.use_denoising = 16, False
    calls: list[tuple[str, Any]] = []
    noting = {name: lambda given, *_, name=name: calls.append((name, given)) for name in progress.HANDLERS}
    for name, note in noting.items():
        getattr(bpy.app.handlers, name).append(note)
    rendering = milliseconds(bpy.ops.render.render, 1)
    for name, note in noting.items():
        getattr(bpy.app.handlers, name).remove(note)
    with patch.dict(os.environ, BLENDGATE_PROGRESS_FILE=str(folder / "progress")):
        reporting = milliseconds(lambda: [progress.HANDLERS[name](given) for name, given in calls], 9)
    row("Progress of one small frame; its render", reporting, rendering, 0.01)


def _processor_time(scene: Path) -> float:
    with interfaces.open_window(scene) as blender:

        def used() -> int:
            return sum(
                int(task.read_text().split()[0]) for task in Path(f"/proc/{blender.pid}/task").glob("*/schedstat")
            )

        # The first status and thumbnail are no idling.
        time.sleep(8)
        before = used()
        time.sleep(10)
        return (used() - before) / 1e7


def _idle(folder: Path) -> None:
    (root := folder / "idle").mkdir()
    run(root, "init", "--yes")

    ours = _processor_time(root / "scene.blend")
    with patch.dict(os.environ, BLENDER_USER_RESOURCES=str(folder / "plain")):
        row(
            "Processor time of an idle window, each second; without the extension",
            ours,
            _processor_time(root / "scene.blend"),
            1.1,
        )


def _delivery(crowded: Path, root: Path) -> None:
    root.mkdir()
    shutil.copy(crowded, scene := root / "scene.blend")
    resave = f"import bpy; bpy.ops.wm.save_as_mainfile(filepath={str(scene)!r})"
    subprocess.run([EXECUTABLE, "-b", scene, "--python-expr", resave], check=True, capture_output=True)
    run(root, "init", "scene.blend", "--yes")
    with interfaces.open_window(scene, _HOLDS) as blender:

        def figure(name: bytes) -> float:
            return next(float(line.split()[1]) for line in blender.stdout or () if line.startswith(name))

        console, holds = figure(b"console"), []
        for number in range(5):
            time.sleep(QUIET_SECONDS + 1)
            run(root, "apply", payload={"operation": "transform", "name": "Item9", "location": [number, 0, 9]})
            holds.append(figure(b"held"))
    run(root, "stop")
    row("The window's hold for delivering a move, crowded; the move in its console", median(holds), console, 1.5)
