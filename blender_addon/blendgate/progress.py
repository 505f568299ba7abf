"""Feeds Blender's render handlers to the Rust progress channel."""

import atexit
import re
import sys
from collections.abc import Callable
from typing import Any

import bpy

from . import _core

reporter = _core.Reporter()


class _Render:
    """Blender does not tell a handler what was asked for. Whoever starts a render may say so here."""

    planned: tuple[int, int] | None = None
    scene: str | None = None


def report_progress(phase: str, done: int, total: int, message: str = "") -> None:
    """Adds a record to the progress file."""
    reporter.report(str(phase), int(done), int(total), str(message))


def plan(total: int, kept: int = 0) -> None:
    _Render.planned = total, kept


def frames_of(scene: Any) -> range:
    return range(scene.frame_start, scene.frame_end + 1, scene.frame_step)


def _on_start(scene: Any, *_: Any) -> None:
    # A scene strip starts a render within the render.
    if _Render.scene is None:
        is_still = bool({"-f", "--render-frame"}.intersection(sys.argv))
        reporter.start(*(_Render.planned or (1 if is_still else len(frames_of(scene)), 0)))
        _Render.scene, _Render.planned = scene.name, None


def _of_frame(step: Callable[[int], None]) -> Callable[..., None]:
    def handler(scene: Any, *_: Any) -> None:
        if _Render.scene is not None and scene.name == _Render.scene:
            step(scene.frame_current)

    return handler


def samples_in(statistics: str) -> tuple[int, int] | None:
    found = re.search(r"(?:Sample|Rendering) (\d+) ?/ ?(\d+)", statistics)
    return (int(found[1]), int(found[2])) if found else None


def _on_statistics(text: str, *_: Any) -> None:
    if samples := samples_in(text):
        reporter.sampled(*samples)


def _on_end(completed: bool) -> Callable[..., None]:
    def handler(scene: Any, *_: Any) -> None:
        if scene.name == _Render.scene:
            _Render.scene = None
            reporter.finish(completed)

    return handler


HANDLERS = {
    "render_init": _on_start,
    "frame_change_post": _of_frame(reporter.began),
    "render_stats": _on_statistics,
    "render_post": _of_frame(reporter.rendered),
    "render_write": _of_frame(reporter.wrote),
    "render_complete": _on_end(completed=True),
    "render_cancel": _on_end(completed=False),
}


def watch_renders() -> None:
    """Has every render report to the file that `BLENDGATE_PROGRESS_FILE` names. The extension does this by itself."""
    stop_watching()
    for name, handler in HANDLERS.items():
        getattr(bpy.app.handlers, name).append(bpy.app.handlers.persistent(handler))
    # A handler that is still registered at exit crashes or hangs the bpy module.
    atexit.register(stop_watching)


def stop_watching() -> None:
    atexit.unregister(stop_watching)
    for name, handler in HANDLERS.items():
        if handler in (handlers := getattr(bpy.app.handlers, name)):
            handlers.remove(handler)
    _Render.scene = None
    reporter.finish(False)
