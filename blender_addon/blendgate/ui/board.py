"""What the panels show. Commands run beside the window, and a timer takes in their replies."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import bpy

from .. import _core, command
from ..errors import Refusal
from ..window.following import State

_WAITING_SECONDS = 0.05


class Task(NamedTuple):
    running: command.Running
    then: Callable[[command.Reply], None]
    is_refresh: bool


class Board:
    status: ClassVar[dict[str, Any]] = {}
    # The journal's entries for the open file, newest first.
    entries: ClassVar[list[dict[str, Any]]] = []
    refusal: Refusal | None = None
    is_agent_connected = False
    pictures: Any = None
    tasks: ClassVar[list[Task]] = []
    seen: Any = None


def redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                area.tag_redraw()


def call(
    arguments: list[str], then: Callable[[command.Reply], None] = lambda _: None, is_refresh: bool = False
) -> None:
    try:
        home = State.home or State.left or command.Home(Path(bpy.data.filepath).parent, None)
        Board.tasks.append(Task(command.Running(home, arguments, "panel"), then, is_refresh))
        Board.refusal = Board.refusal if is_refresh else None
    except (Refusal, OSError) as error:
        Board.refusal = Refusal.of(error)


def icon_of(picture: str) -> int:
    import bpy.utils.previews

    if Board.pictures is None:
        Board.pictures = bpy.utils.previews.new()
    if picture not in Board.pictures:
        Board.pictures.load(picture, picture, "IMAGE").image_size  # noqa: B018 (reading it loads the picture now)
    return int(Board.pictures[picture].icon_id)


def _show_status(reply: command.Reply) -> None:
    Board.status = reply["data"]
    if Board.status["build"] != _core.BUILD:
        message = f"This extension is build {_core.BUILD}, and the command is build {Board.status['build']}."
        Board.refusal = Refusal("blender-mismatch", message, "Install both of one release, then restart Blender.")


def _show_entries(reply: command.Reply) -> None:
    Board.entries = reply["data"]["entries"]


def _is_connected(home: command.Home) -> bool:
    mark = home.root / ".blendgate/local/agent"
    lock = mark.exists() and _core.Lock.take(mark)
    if lock:
        lock.release()
    return lock is None


def _refresh(home: command.Home, limit: int) -> None:
    call(["status"], _show_status, is_refresh=True)
    own = [] if home.file else [f"--file={bpy.data.filepath}"]
    call([*own, "log", "--limit", str(limit)], _show_entries, is_refresh=True)


class Wanted:
    """How much of the journal the history shows."""

    entries = 200


def tick() -> float:
    for task in [task for task in Board.tasks if task.running.is_done()]:
        Board.tasks.remove(task)
        try:
            task.then(task.running.reply())
        except Refusal as refusal:
            Board.refusal = refusal
        redraw()
    home = None if State.left else State.home
    mark = home, State.news, home and _core.version_of(home.root / ".blendgate/local/state.json"), Wanted.entries
    if (is_connected := bool(home and _is_connected(home))) != Board.is_agent_connected:
        Board.is_agent_connected = is_connected
        redraw()
    if mark != Board.seen and not any(task.is_refresh for task in Board.tasks):
        if Board.seen and home != Board.seen[0]:
            Board.status, Board.entries, Board.refusal = {}, [], None
        is_other = not Board.seen or (Board.seen[0], *Board.seen[2:]) != (mark[0], *mark[2:])
        Board.seen = mark
        if home and (is_other or not (State.courier and State.courier.is_busy)):
            _refresh(home, Wanted.entries)
        redraw()
    return _WAITING_SECONDS if Board.tasks else math.inf


def stop() -> None:
    for task in Board.tasks:
        task.running.cancel()
    if Board.pictures is not None:
        bpy.utils.previews.remove(Board.pictures)
    Board.tasks, Board.pictures, Board.seen, Board.status = [], None, None, {}
