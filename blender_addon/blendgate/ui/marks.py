"""Frames what an agent has just changed in the viewport, for a moment."""

import math
import time
from typing import Any, ClassVar

import bpy

from ..scene import blocks
from ..window.following import State
from . import board

_SECONDS = 3.0
_MOST = 300
_COLOR = (0.1, 0.9, 0.6, 1.0)
# Pairs of corners of `bound_box`.
_EDGES = (0, 1, 1, 2, 2, 3, 3, 0, 4, 5, 5, 6, 6, 7, 7, 4, 0, 4, 1, 5, 2, 6, 3, 7)


class Marks:
    since = 0.0
    handler: Any = None
    points: ClassVar[list[Any]] = []


def objects_of(changed: set[str]) -> list[Any]:
    """The objects that are among these data-blocks, or whose data or materials are."""
    objects = bpy.context.view_layer.objects
    found = [obj for name in changed if name.startswith("object:") and (obj := objects.get(name[7:]))]
    parts = {name for name in changed if not name.startswith(("object:", "scene:", "collection:"))}
    if parts - {blocks.label(obj.data) for obj in found if obj.data}:
        own = ((obj, (obj.data, *(slot.material for slot in obj.material_slots))) for obj in objects)
        found += [obj for obj, used in own if any(each and blocks.label(each) in parts for each in used)]
    return found


def _draw() -> None:
    import gpu
    from gpu_extras.batch import batch_for_shader

    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", 3.0)
    shader.uniform_float("color", _COLOR)
    batch_for_shader(shader, "LINES", {"pos": Marks.points}).draw(shader)


def tick() -> float:
    since, changed = State.peer.arrived if State.peer else (0.0, set())
    if since > Marks.since:
        from mathutils import Vector

        Marks.since = since
        marked = objects_of(changed)[:_MOST]
        Marks.points = [obj.matrix_world @ Vector(obj.bound_box[corner]) for obj in marked for corner in _EDGES]
        Marks.handler = Marks.handler or bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW")
        board.redraw()
    elif Marks.handler and time.monotonic() > Marks.since + _SECONDS:
        stop()
        board.redraw()
    return 0.1 if Marks.handler else math.inf


def stop() -> None:
    if Marks.handler:
        bpy.types.SpaceView3D.draw_handler_remove(Marks.handler, "WINDOW")
    Marks.handler = None
