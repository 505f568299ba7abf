"""Blendgate inside Blender. Nothing here imports `bpy` until it is used, so the package loads in any Python."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Refusal": "errors",
    "mesh_facts": "inspection.facts",
    "all_mesh_facts": "inspection.facts",
    "scene_facts": "inspection.facts",
    "check": "inspection.survey",
    "apply": "api",
    "python": "api",
    "run": "api",
    "report_progress": "progress",
    "watch_renders": "progress",
    "register": "extension",
    "unregister": "extension",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value
