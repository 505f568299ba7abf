"""Keeps a script to its scene and its time, and leaves the process as the script found it."""

import _thread
import json
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy

from .. import _core, progress
from ..errors import NextStep, Refusal

_POLL_SECONDS = 0.05
_REPORT_SECONDS = 1.0
# Code that swallows every exception for this long is ended with its process.
_DEFIANCE_SECONDS = 3.0

_Advice = list[str | NextStep]
_SAVING: _Advice = ["leave that line out: Blendgate saves and commits what the code changes"]
_OPENING: _Advice = [
    "work on the open scene. To clear it, remove its objects; ",
    "to take data from another file, use bpy.data.libraries.load",
]
_UNDOING: _Advice = ["raise an exception to roll this call back, or use ", NextStep("revert")]
_BARRED = {
    "wm": {
        **dict.fromkeys(("save_mainfile", "save_as_mainfile", "save_homefile", "quit_blender"), _SAVING),
        **dict.fromkeys(("open_mainfile", "revert_mainfile", "read_homefile", "read_factory_settings"), _OPENING),
        **dict.fromkeys(("recover_last_session", "recover_auto_save"), _OPENING),
    },
    "ed": dict.fromkeys(("undo", "redo", "undo_history", "undo_redo"), _UNDOING),
}


class Stopped(BaseException):
    """Raised within a script whose time is up, or whose caller has gone."""


class _Operators:
    """Stands for one group of `bpy.ops`."""

    def __init__(self, group: str, root: str) -> None:
        self._group, self._real, self._root = group, getattr(bpy.ops, group), root

    def __dir__(self) -> list[str]:
        return dir(self._real)

    def __getattr__(self, name: str) -> Any:
        def refuse(*_: Any, **options: Any) -> Any:
            target = Path(bpy.path.abspath(options.get("filepath") or "//")).resolve()
            if name == "save_as_mainfile" and options.get("copy") and not target.is_relative_to(self._root):
                return self._real.save_as_mainfile(**options)
            message = f"code that edits the project's scene cannot call bpy.ops.{self._group}.{name}"
            raise Refusal("forbidden", message, _BARRED[self._group][name])

        return refuse if name in _BARRED[self._group] else getattr(self._real, name)


@contextmanager
def on_this_scene(root: str, notes: list[str], on_unseen_update: Callable[[], None]) -> Iterator[None]:
    """`on_unseen_update` is called when the depsgraph may have changed without telling its handlers."""
    handlers = [each for each in bpy.app.handlers if isinstance(each, list)]
    before, folder, loads = [list(each) for each in handlers], Path.cwd(), []
    own = {
        "load_pre": lambda *_: loads.append(True),
        "frame_change_post": lambda *_: on_unseen_update(),
    }
    for name, handler in own.items():
        getattr(bpy.app.handlers, name).append(handler)
    expected = [list(each) for each in handlers]
    for group in _BARRED:
        setattr(bpy.ops, group, _Operators(group, root))
    os.chdir(root)
    try:
        yield
    finally:
        os.chdir(folder)
        for group in _BARRED:
            delattr(bpy.ops, group)
        if handlers != expected:
            notes.append("handlers last for one call only, since no file holds them")
            on_unseen_update()
        for each, original in zip(handlers, before, strict=True):
            each[:] = original
    if loads:
        raise Refusal("forbidden", "the code opened another file", _OPENING)


def _watch(
    caller: _core.Conversation | None, seconds: float, done: threading.Event, last_line: Callable[[], str]
) -> None:
    start = reported = time.monotonic()
    earlier, stopping_since = progress.reporter.latest(), None
    while not done.wait(_POLL_SECONDS):
        now = time.monotonic()
        if now - start > seconds or (caller and caller.is_abandoned()):
            stopping_since = stopping_since or now
            _thread.interrupt_main() if now - stopping_since < _DEFIANCE_SECONDS else os._exit(1)
        elif caller and now - reported > _REPORT_SECONDS:
            reported, own = now, progress.reporter.latest()
            elapsed = {"phase": "python", "done": int(now - start), "total": int(seconds), "message": last_line()}
            caller.progress(own if own and own != earlier else json.dumps(elapsed))


@contextmanager
def watched(caller: _core.Conversation | None, seconds: float, last_line: Callable[[], str]) -> Iterator[None]:
    """Reports progress to the caller, and raises `Stopped` in the code when it is to end."""
    done = threading.Event()

    def stop(*_: Any) -> None:
        if not done.is_set():
            raise Stopped

    earlier = signal.signal(signal.SIGINT, stop)
    watcher = threading.Thread(target=_watch, args=(caller, seconds, done, last_line), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        # A handler that Blender itself had set cannot be put back from Python.
        if earlier is not None:
            signal.signal(signal.SIGINT, earlier)
