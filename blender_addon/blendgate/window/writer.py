"""Makes the window the writer of the project whose scene it has open, and hands back when it leaves."""

import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import bpy

from .. import _core, command
from ..errors import Refusal
from . import artist

if TYPE_CHECKING:
    from .live import LiveSession

Result = TypeVar("Result")

# Blender's own idle loop sleeps for 5 ms, so asking more often gains nothing.
POLL_SECONDS = 0.004
# With no caller for this long, every other turn of that loop is enough: a request then waits 10 ms at most.
QUIET_SECONDS = 2.0
RETRY_SECONDS = 1.0

_STALE = "An agent has changed this file, and saving would undo that. Use File > Revert to join it."


class State:
    root: Path | None = None
    file: str | None = None
    session: "LiveSession | None" = None
    # Why this window is not the writer, if the file is or was a project's scene.
    notice = ""
    # Counts what may have changed the project's status.
    news = 0
    retry_at = 0.0
    heard_at = 0.0
    to_confirm = False
    # Of the open file, when it was loaded or saved with no project round it.
    version: str | None = None


def _attach() -> None:
    from .live import LiveSession

    server = State.root and _core.Server.start(
        State.root, "window", bpy.app.version_string, bpy.app.binary_path, State.file
    )
    State.notice = "" if server else "Read-only: another Blender window is this project's writer."
    State.retry_at = time.monotonic() + RETRY_SECONDS
    if server and State.root:
        State.session = LiveSession(server, State.root)
        State.news += 1


def detach() -> None:
    if State.session:
        State.session.server.close()
    State.root, State.session, State.notice = None, None, ""
    if bpy.app.timers.is_registered(_poll):
        bpy.app.timers.unregister(_poll)


def follow_file() -> None:
    """Call whenever the open file, or the project round it, may have changed."""
    if State.session and State.session.working:
        return
    was_paused = State.session is not None and State.session.paused and State.session.path == bpy.data.filepath
    detach()
    State.news, State.version = State.news + 1, _core.version_of(bpy.data.filepath)
    try:
        State.root, State.file = (not bpy.app.background and command.home_of(bpy.data.filepath)) or (None, None)
        if State.root:
            _attach()
            set_paused(was_paused)
            bpy.app.timers.register(_poll, persistent=True)
    except (_core.CoreError, OSError) as error:
        State.notice = Refusal.of(error).message


def look_for_project() -> None:
    """`init` may be run on a file that is open."""
    if State.root or time.monotonic() < State.retry_at:
        return
    State.retry_at = time.monotonic() + RETRY_SECONDS
    with suppress(_core.CoreError, OSError):
        if not command.home_of(bpy.data.filepath):
            return
        if _core.version_of(bpy.data.filepath) == State.version:
            follow_file()
        elif State.notice != _STALE:
            State.notice, State.news = _STALE, State.news + 1


def set_paused(paused: bool) -> None:
    if State.session:
        State.session.paused = paused
        State.session.server.set_paused(paused)
        State.news += 1


def _poll() -> float:
    session = State.session
    try:
        if session is None and time.monotonic() > State.retry_at:
            # The other window may have saved since this one loaded, so the file must be opened afresh.
            probe = State.root and _core.Server.start(State.root, "window", bpy.app.version_string, "", State.file)
            State.retry_at = time.monotonic() + RETRY_SECONDS
            if probe:
                probe.close()
                State.notice = "Read-only: the writer has closed. Use File > Revert to take over."
        elif session and (caller := session.server.next(0)):
            session.converse(caller)
            State.news, State.heard_at = State.news + 1, time.monotonic()
        elif session and State.to_confirm and not artist.activity():
            State.to_confirm = False
            session.unsaved()
            artist.redraw()
    except BaseException as error:
        # An exception would end the timer, and with it the project's only writer.
        traceback.print_exc()
        State.notice = Refusal.of(error).message
    if session is None:
        return RETRY_SECONDS
    return POLL_SECONDS * (1 if time.monotonic() < State.heard_at + QUIET_SECONDS else 2)


def while_serving(wait: Callable[[], Result]) -> Result:
    """Waits on the main thread for a command that may itself need the main thread."""
    from concurrent.futures import ThreadPoolExecutor

    if State.session is None:
        return wait()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(wait)
        while not waiting.done():
            if caller := State.session.server.next(POLL_SECONDS):
                State.session.converse(caller)
        return waiting.result()


def on_load(*_: Any) -> None:
    follow_file()


def on_save(path: str = "", *_: Any) -> None:
    session = State.session
    if session and session.path == path == bpy.data.filepath:
        session.note_file()
        State.news += 1
    elif path == bpy.data.filepath:
        left = State.root
        follow_file()
        if left and not State.root:
            State.notice = f"Saved under another name. Agents go on with the scene of {left.name}, in the background."


def on_update(_scene: Any, graph: Any) -> None:
    if State.session and State.session.note_updates(graph):
        artist.redraw()


def on_frame(*_: Any) -> None:
    if State.session:
        State.session.forget_geometry()


def on_undo(*_: Any) -> None:
    """Only the diff can tell whether undoing took back an outside edit or made one."""
    if State.session and not State.session.working:
        State.session.forget_geometry()
        State.to_confirm = True


HANDLERS: dict[str, Callable[..., None]] = {
    "load_post": on_load,
    "save_post": on_save,
    "depsgraph_update_post": on_update,
    "frame_change_post": on_frame,
    "undo_post": on_undo,
    "redo_post": on_undo,
}
