"""What the panels show. Commands run on threads, and a timer takes in their replies."""

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import bpy

from .. import _core, command, progress
from ..errors import Refusal
from ..window import artist, writer

if TYPE_CHECKING:
    import subprocess

TICK_SECONDS = 0.25
HISTORY = 12


class Task(threading.Thread):
    def __init__(
        self, process: "subprocess.Popen[bytes]", then: Callable[[command.Reply], None], is_refresh: bool
    ) -> None:
        super().__init__(daemon=True)
        self.process, self.then, self.is_refresh = process, then, is_refresh
        self.reply: command.Reply | Refusal | None = None

    def run(self) -> None:
        try:
            self.reply = command.finish(self.process)
        except Exception as error:
            self.reply = Refusal.of(error)


class Board:
    status: ClassVar[dict[str, Any]] = {}
    history: ClassVar[list[dict[str, Any]]] = []
    # Of the open scene, found on request. They need no project.
    facts: ClassVar[dict[str, Any]] = {}
    problems: ClassVar[list[dict[str, Any]]] = []
    instruction = ""
    refusal: Refusal | None = None
    progress: dict[str, Any] | None = None
    pictures: Any = None
    tasks: ClassVar[list[Task]] = []
    seen: Any = None


def call(
    arguments: list[str], then: Callable[[command.Reply], None] = lambda _: None, is_refresh: bool = False
) -> None:
    try:
        folder = writer.State.root or Path(bpy.data.filepath).parent
        Board.tasks.append(task := Task(command.start(folder, arguments, "panel"), then, is_refresh))
        task.start()
        Board.refusal = Board.refusal if is_refresh else None
    except (Refusal, OSError) as error:
        Board.refusal = Refusal.of(error)


def _show_status(reply: command.Reply) -> None:
    import bpy.utils.previews

    Board.status, Board.instruction = reply["data"], reply["instruction"]
    if Board.status["build"] != _core.BUILD:
        message = f"this extension is build {_core.BUILD}, and the command is build {Board.status['build']}"
        Board.refusal = Refusal("blender-mismatch", message, "run `blendgate setup blender`, then restart Blender")
    if Board.pictures is None:
        Board.pictures = bpy.utils.previews.new()
    for path in (Board.status["round"] or {}).get("pictures", ()):
        if path not in Board.pictures:
            Board.pictures.load(path, path, "IMAGE").image_size  # noqa: B018 (reading it loads the picture now)


def _show_history(reply: command.Reply) -> None:
    Board.history = reply["data"]["entries"]


def _running(root: Path | None) -> dict[str, Any] | None:
    """The progress of a render in this window, or of one that the engine runs for the project."""
    if latest := progress.reporter.latest():
        return {**json.loads(latest), "cancellable": False}
    try:
        return (
            {**json.loads((root / ".blendgate/local/progress.json").read_bytes())[1], "cancellable": True}
            if root and Board.status.get("rendering")
            else None
        )
    except (OSError, ValueError):
        return Board.progress


def _tick() -> float:
    writer.look_for_project()
    root, changed = writer.State.root, False
    for task in [task for task in Board.tasks if task.reply is not None]:
        Board.tasks.remove(task)
        changed = True
        if isinstance(task.reply, Refusal):
            Board.refusal = task.reply
        elif task.reply:
            task.then(task.reply)
    watched = ("state.json", "rendering") if root else ()
    mark = root, writer.State.news, [root and _core.version_of(root / ".blendgate/local" / name) for name in watched]
    if mark != Board.seen and not any(task.is_refresh for task in Board.tasks):
        if Board.seen and root != Board.seen[0]:
            Board.status, Board.history, Board.refusal = {}, [], None
        Board.seen, changed = mark, True
        if root:
            call(["status"], _show_status, is_refresh=True)
            call(["log", "--limit", str(HISTORY)], _show_history, is_refresh=True)
    running = _running(root)
    if changed or running != Board.progress:
        Board.progress = running
        artist.redraw()
    return TICK_SECONDS / 5 if Board.tasks else TICK_SECONDS


def start() -> None:
    bpy.app.timers.register(_tick, persistent=True)


def stop() -> None:
    if bpy.app.timers.is_registered(_tick):
        bpy.app.timers.unregister(_tick)
    for task in Board.tasks:
        task.process.terminate()
        task.join(2)
    if Board.pictures is not None:
        bpy.utils.previews.remove(Board.pictures)
    Board.tasks, Board.pictures, Board.seen, Board.status = [], None, None, {}
