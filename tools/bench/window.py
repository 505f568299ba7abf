"""What the extension costs Blender. Its handlers run here in the bpy module, and the rest needs a real window."""

import os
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

from blendgate import _core, progress
from blendgate.window import writer
from blendgate.window.live import LiveSession

_ENABLE = (
    "import os, time; a = time.perf_counter(); import bpy; b = time.perf_counter(); "
    "import blendgate; blendgate.register(); print(time.perf_counter() - b, b - a, flush=True); os._exit(0)"
)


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
        writer.State.session, pairs = LiveSession(server, root), []
        for _ in range(51):
            plain = milliseconds(_move, 3)
            bpy.app.handlers.depsgraph_update_post.append(writer.on_update)
            pairs.append((milliseconds(_move, 3), plain))
            bpy.app.handlers.depsgraph_update_post.remove(writer.on_update)
        writer.detach()
    guarded, plain = (median(pair[part] for pair in pairs) for part in (0, 1))
    row("Moving an object, crowded; without the handler", guarded, plain, 1.05)
    _progress(folder)
    if EXECUTABLE:
        with using_executable(folder):
            _idle(folder)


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

        before = used()
        time.sleep(10)
        return (used() - before) / 1e7


def _idle(folder: Path) -> None:
    (root := folder / "idle").mkdir()
    run(root, "init", "--yes")

    def after_a_rest() -> float:
        time.sleep(writer.QUIET_SECONDS + 0.3)
        return milliseconds(lambda: run(root, "check"), 1)

    alone = median(after_a_rest() for _ in range(9))
    with interfaces.window(root):
        waiting = median(after_a_rest() for _ in range(9)) - alone
    row("A request's wait for an idle window; 10 ms", waiting, 10, 1)
    ours = _processor_time(root / "scene.blend")
    with patch.dict(os.environ, BLENDER_USER_RESOURCES=str(folder / "plain")):
        row(
            "Processor time of an idle window, each second; without the extension",
            ours,
            _processor_time(root / "scene.blend"),
            None,
        )
