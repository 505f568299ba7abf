"""Joins the window to the project whose scene it has open, and parts them when it leaves."""

import json
import os
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy

from .. import _core, command
from ..errors import Refusal
from ..scene import blocks

# Enabling the extension need not wait for these.
if TYPE_CHECKING:
    from .courier import Courier
    from .peer import Peer

# Blender's own idle loop sleeps for 5 ms, so asking more often gains nothing.
BUSY_SECONDS = 0.005
# While an agent has called within the last minute.
ATTENTIVE_SECONDS = 0.03
IDLE_SECONDS = 0.5
_INTERFACE = ("WINDOWMANAGER", "SCREEN", "WORKSPACE")
_HIDDEN = "Agents cannot see a Flatpak window. Save before one works, and use File > Revert after it."
_STALE = "An agent has changed this file, and saving would undo that. Use File > Revert to join it."


class State:
    home: command.Home | None = None
    peer: "Peer | None" = None
    courier: "Courier | None" = None
    # The project whose scene the artist has saved under another name.
    left: command.Home | None = None
    # Why this window takes no part, if the file is a project's scene.
    notice = ""
    # Counts what may have changed the project's status.
    news = 0
    retry_at = 0.0
    # Of the open file, when it began to be loaded or was saved.
    version: str | None = None
    watched: Any = None


def _server(home: command.Home) -> _core.Server | None:
    return _core.Server.start(home.root, "window", bpy.app.version_string, bpy.app.binary_path, home.file)


def _attach(home: command.Home, recovered_from: str | None) -> None:
    from . import notes
    from .courier import Courier
    from .peer import Peer

    if Path("/.flatpak-info").exists():
        State.notice = _HIDDEN
        return
    if not (server := _server(home)):
        State.notice = "Read-only: another Blender window has this scene open."
        return
    State.peer = peer = Peer(server, home)
    State.courier = Courier(peer)
    peer.take_file_as_base()
    if all(home.own(name).exists() for name in notes.UNSAVED):
        for unsaved, recovered in zip(notes.UNSAVED, notes.RECOVERED, strict=True):
            home.own(unsaved).replace(home.own(recovered))
    if recovered_from:
        peer.absent_since = notes.last_current(home, os.path.getmtime(recovered_from))
        peer.stir(is_edit=False)
    elif State.version not in (None, _core.version_of(peer.path)):
        peer.take_memory_as_base()
    else:
        notes.note_current(home)
        if bpy.data.is_dirty:
            peer.stir(is_edit=True)


def detach() -> None:
    if State.peer and State.courier:
        from . import notes

        State.courier.stop()
        State.peer.server.close()
        notes.remove(State.peer.home, *notes.UNSAVED)
    State.home, State.peer, State.courier, State.left, State.notice = None, None, None, None, ""


def follow_file(recovered_from: str | None = None, stays_paused: bool = False) -> None:
    """Call whenever the open file, or the project round it, may have changed."""
    peer = State.peer
    was_paused = peer is not None and peer.paused and (stays_paused or peer.path == bpy.data.filepath)
    detach()
    State.news += 1
    try:
        State.home = None if bpy.app.background else command.home_of(bpy.data.filepath)
        if State.home:
            _attach(State.home, recovered_from)
        if State.peer:
            State.peer.set_paused(was_paused)
    except (_core.CoreError, OSError) as error:
        State.notice = Refusal.of(error).message


def _look_for_project() -> None:
    """`init` may be run on a file that is open, and the extension may be enabled on one."""
    State.retry_at = time.monotonic() + 1
    State.version = State.version or _core.version_of(bpy.data.filepath)
    with suppress(_core.CoreError, OSError):
        if State.home and State.notice != _HIDDEN and (probe := _server(State.home)):
            # The other window may have saved since this one loaded, so the file must be opened afresh.
            probe.close()
            State.notice = "Read-only: the other window has closed. Use File > Revert to take over."
        elif not State.home and command.home_of(bpy.data.filepath):
            if _core.version_of(bpy.data.filepath) == State.version:
                follow_file()
            elif State.notice != _STALE:
                State.notice, State.news = _STALE, State.news + 1


def _watch(peer: "Peer", courier: "Courier", declared: Any) -> None:
    scope = courier.working["scope"] if courier.working else declared
    if scope != State.watched:
        State.watched = scope
        peer.server.watch(json.dumps(scope or {}))


def tick(declared: Any = None) -> float:
    """`declared` is the scope of the open change. Gives the seconds until it is to be called again."""
    peer, courier, now = State.peer, State.courier, time.monotonic()
    if peer is None or courier is None:
        if now > State.retry_at:
            _look_for_project()
        return IDLE_SECONDS
    try:
        heard_at = peer.heard_at
        peer.serve()
        State.news += courier.tick() or peer.heard_at != heard_at
        _watch(peer, courier, declared)
    except BaseException as error:
        # An exception would end the timer.
        traceback.print_exc()
        State.notice, peer.may_have_edits = Refusal.of(error).message, False
    if courier.is_busy or now < peer.heard_at + 1:
        return BUSY_SECONDS
    return ATTENTIVE_SECONDS if now < max(peer.heard_at + 60, peer.edited_at + 5) else IDLE_SECONDS


def wait_for(running: command.Running) -> command.Reply:
    """Waits on the main thread for a command that may itself need the main thread."""
    while not running.is_done(0 if State.peer else None):
        if State.peer:
            State.peer.serve(BUSY_SECONDS)
    return running.reply()


def _artists() -> "Peer | None":
    """None while Blendgate itself works in the window."""
    return State.peer if State.peer and not State.peer.is_working else None


def _before_load(path: str = "", *_: Any) -> None:
    State.version = _core.version_of(path)


def _after_load(path: str = "", *_: Any) -> None:
    if State.peer and State.peer.is_working:
        return
    is_recovered = bool(path and bpy.data.filepath) and Path(path).resolve() != Path(bpy.data.filepath).resolve()
    State.version = None if is_recovered else State.version
    follow_file(path if is_recovered else None)


def _before_save(path: str = "", *_: Any) -> None:
    if (peer := _artists()) and peer.path == path:
        peer.before_save()


def _after_failed_save(path: str = "", *_: Any) -> None:
    if (peer := _artists()) and peer.path == path:
        peer.after_save(is_written=False)


def _after_save(path: str = "", *_: Any) -> None:
    peer = State.peer
    if (peer and peer.is_working) or (path != bpy.data.filepath and not (peer and peer.path == path)):
        return
    State.news, State.version, left = State.news + 1, _core.version_of(path), State.left or State.home
    if peer and peer.path == path:
        peer.after_save(is_written=True)
        peer.is_away, State.left = (False, None) if path == bpy.data.filepath else (peer.is_away, State.left)
    elif peer and peer.paused and not command.home_of(path):
        peer.is_away, State.left = True, left
    else:
        follow_file(stays_paused=True)
        State.left = None if State.home else left


def on_update(_scene: Any, graph: Any) -> None:
    updates = [update for update in graph.updates if update.id.id_type not in _INTERFACE]
    if updates and (peer := _artists()):
        # Selecting an object reports it too, with none of these flags.
        edited = [
            u.id.original
            for u in updates
            if u.is_updated_transform or u.is_updated_geometry or (u.is_updated_shading and u.id.id_type != "OBJECT")
        ]
        peer.stir(is_edit=bool(edited))
        if State.watched and peer.server.note([blocks.label(block) for block in edited]):
            State.news += 1


def _after_event() -> None:
    if peer := _artists():
        with peer.working():
            peer.steps.after_event()


def _on_undo(is_redo: bool) -> Callable[..., None]:
    def handler(*_: Any) -> None:
        if peer := _artists():
            (peer.steps.after_redo if is_redo else peer.steps.after_undo)()
            peer.stir(is_edit=True)
            peer.undone_at, State.news = time.monotonic(), State.news + 1
            bpy.app.timers.register(_after_event)

    return handler


HANDLERS: dict[str, Callable[..., None]] = {
    "load_pre": _before_load,
    "load_post": _after_load,
    "save_pre": _before_save,
    "save_post": _after_save,
    "save_post_fail": _after_failed_save,
    "depsgraph_update_post": on_update,
    "undo_post": _on_undo(is_redo=False),
    "redo_post": _on_undo(is_redo=True),
}
