"""Enables and disables the extension. Disabling leaves no handler, timer, thread or socket behind."""

import atexit
import importlib.machinery
import sys
from types import ModuleType
from typing import Any

import bpy

from . import progress
from .ui import board, operators, panels
from .window import writer

CLASSES = (*operators.CLASSES, *panels.CLASSES)


class _Alias:
    """Lets scripts `import blendgate`, though Blender gives an extension a longer name."""

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(name, self) if name == "blendgate" else None  # type: ignore[arg-type]

    def create_module(self, _: Any) -> None:
        return None

    def exec_module(self, _: ModuleType) -> None:
        sys.modules["blendgate"] = sys.modules[__package__]


_alias: Any = _Alias()


def _stop() -> None:
    board.stop()
    writer.detach()
    for name, handler in writer.HANDLERS.items():
        if handler in (handlers := getattr(bpy.app.handlers, name)):
            handlers.remove(handler)


def register() -> None:
    for each in CLASSES:
        bpy.utils.register_class(each)
    progress.watch_renders()
    sys.meta_path.append(_alias)
    if not bpy.app.background:
        for name, handler in writer.HANDLERS.items():
            getattr(bpy.app.handlers, name).append(bpy.app.handlers.persistent(handler))
        # The open file cannot be asked for while add-ons are being enabled.
        bpy.app.timers.register(writer.follow_file)
        board.start()
        atexit.register(_stop)


def unregister() -> None:
    atexit.unregister(_stop)
    _stop()
    if bpy.app.timers.is_registered(writer.follow_file):
        bpy.app.timers.unregister(writer.follow_file)
    progress.stop_watching()
    sys.meta_path.remove(_alias)
    if __package__ != "blendgate" and sys.modules.get("blendgate") is sys.modules[__package__]:
        del sys.modules["blendgate"]
    for each in reversed(CLASSES):
        bpy.utils.unregister_class(each)
