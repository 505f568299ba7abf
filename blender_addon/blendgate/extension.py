"""Enables and disables the extension. Disabling leaves no handler, timer, thread or socket behind."""

import atexit
import importlib.machinery
import sys
from types import ModuleType
from typing import Any

import bpy

from . import progress
from .ui import board, checking, connecting, history, marks, operators, panels, rendering
from .window import following

CLASSES = [each for module in (operators, panels, history, rendering, checking, connecting) for each in module.CLASSES]


class _Alias:
    """Lets scripts `import blendgate`, though Blender gives an extension a longer name."""

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(name, self) if name == "blendgate" else None  # type: ignore[arg-type]

    def create_module(self, _: Any) -> None:
        return None

    def exec_module(self, _: ModuleType) -> None:
        sys.modules["blendgate"] = sys.modules[__package__]


_alias: Any = _Alias()


def _tick() -> float:
    """The extension's one timer."""
    change = board.Board.status.get("change")
    seconds = min(following.tick(change), board.tick())
    return min(seconds, history.tick(), marks.tick(), rendering.tick(), connecting.tick())


def _stop() -> None:
    if bpy.app.timers.is_registered(_tick):
        bpy.app.timers.unregister(_tick)
        history.stop()
        panels.remove_menus()
    board.stop()
    marks.stop()
    rendering.stop()
    following.detach()
    for name, handler in following.HANDLERS.items():
        if handler in (handlers := getattr(bpy.app.handlers, name)):
            handlers.remove(handler)


def register() -> None:
    for each in CLASSES:
        bpy.utils.register_class(each)
    progress.watch_renders()
    sys.meta_path.append(_alias)
    if not bpy.app.background:
        for name, handler in following.HANDLERS.items():
            getattr(bpy.app.handlers, name).append(bpy.app.handlers.persistent(handler))
        bpy.app.timers.register(_tick, persistent=True)
        history.start()
        panels.add_menus()
        atexit.register(_stop)


def unregister() -> None:
    atexit.unregister(_stop)
    _stop()
    progress.stop_watching()
    sys.meta_path.remove(_alias)
    if __package__ != "blendgate" and sys.modules.get("blendgate") is sys.modules[__package__]:
        del sys.modules["blendgate"]
    for each in reversed(CLASSES):
        bpy.utils.unregister_class(each)
