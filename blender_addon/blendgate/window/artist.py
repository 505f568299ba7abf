"""The artist at the window: whether they are in the middle of something, and what of theirs a delivery must keep."""

import ctypes
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import bpy

from .. import _core
from ..errors import Refusal
from ..scene import selection

# Add-ons may keep a modal operator running all day; only Blender's own tools hold the scene in a half state.
_TOOLS = (
    "TRANSFORM_OT",
    "OBJECT_OT",
    "MESH_OT",
    "VIEW3D_OT",
    "NODE_OT",
    "ANIM_OT",
    "SEQUENCER_OT",
    "GIZMOGROUP_OT",
    "UI_OT",
    "POSE_OT",
    "SCULPT_OT",
    "PAINT_OT",
    "GRAPH_OT",
    "ACTION_OT",
    "UV_OT",
    "CURVE_OT",
    "ARMATURE_OT",
    "GREASE_PENCIL_OT",
    "GPENCIL_OT",
)
# Python is not told of menus, pop-ups or a field that is being edited, so these members of Blender's structs are read.
_MEMBERS = [
    ("wmWindow", "modalhandlers"),
    ("bScreen", "regionbase"),
    ("wmWindow", "modalcursor"),
    ("wmWindow", "grabcursor"),
]
_INTERFACE_HANDLER = 2
_offsets: list[int | None] = []


class _Handler(ctypes.Structure):
    """How Blender's `wmEventHandler` begins."""

    _fields_ = (("next", ctypes.c_void_p), ("prev", ctypes.c_void_p), ("type", ctypes.c_int))


def windows() -> list[Any]:
    return list(bpy.context.window_manager.windows)


def in_window() -> AbstractContextManager[Any]:
    """A timer has no window of its own, and operators such as undo need one."""
    window = bpy.context.window or windows()[0]
    return bpy.context.temp_override(window=window, screen=window.screen)


def in_viewport() -> AbstractContextManager[Any]:
    """The largest one."""
    views = [(window, area) for window in windows() for area in window.screen.areas if area.type == "VIEW_3D"]
    if not views:
        raise Refusal("wrong-state", "the artist's window shows no 3D viewport", "use look without it")
    window, area = max(views, key=lambda view: view[1].width * view[1].height)
    region = next(region for region in area.regions if region.type == "WINDOW")
    return bpy.context.temp_override(window=window, screen=window.screen, area=area, region=region)


def save_viewport(to: str) -> tuple[int, int]:
    """As rows of RGBA bytes from the bottom up. It is drawn anew, since other windows may cover it."""
    import gpu

    with in_viewport():
        context = bpy.context
        size, view = (context.region.width, context.region.height), context.region_data
        canvas = gpu.types.GPUOffScreen(*size)
        try:
            shown = context.scene, context.view_layer, context.space_data, context.region
            canvas.draw_view3d(*shown, view.view_matrix, view.window_matrix, do_color_management=True)
            pixels = canvas.texture_color.read()
            pixels.dimensions = size[0] * size[1] * 4
            Path(to).write_bytes(pixels)
        finally:
            canvas.free()
    return size


def learn_layout(saved_here: Path) -> None:
    """A file that this very Blender saved describes its memory."""
    _offsets[:] = _offsets or _core.offsets(saved_here, _MEMBERS)


def _items(owner: Any, offset: int) -> Iterator[int]:
    """Of one of Blender's linked lists. The list and each of its items open with a pointer to what follows."""
    address = owner.as_pointer() + offset
    while address := ctypes.c_void_p.from_address(address).value:
        yield address


def _has_pop_up(window: Any) -> bool:
    """The interface holds the events, and shows a menu or has the cursor. A tooltip or a sliding panel does one."""
    handlers, regions, *cursors = _offsets or (None, None)
    if handlers is None or regions is None:
        return False
    held = any(_Handler.from_address(each).type == _INTERFACE_HANDLER for each in _items(window, handlers))
    taken = (ctypes.c_short.from_address(window.as_pointer() + offset).value for offset in cursors if offset)
    return held and (any(_items(window.screen, regions)) or any(taken))


def half_done() -> str | None:
    """What the artist is doing that leaves the scene in a state that they do not mean."""
    for window in windows():
        for tool in window.modal_operators:
            if tool.bl_idname.startswith(_TOOLS):
                return f"using {tool.name}"
        if _has_pop_up(window):
            return "in a menu or a field"
    return "rendering" if bpy.app.is_job_running("RENDER") else None


def activity() -> str | None:
    """What the artist is doing that a delivery would disturb."""
    for window in windows():
        active = window.view_layer.objects.active
        if active is not None and active.mode not in ("OBJECT", "POSE"):
            return f"in {active.mode.replace('_', ' ').title()} Mode"
        if window.screen.is_animation_playing:
            return "playing the animation"
    return half_done()


class Place:
    """Selection, mode, cursor, frame and scene, by name, since deliveries and loading replace data-blocks."""

    def __init__(self) -> None:
        self._chosen, self._turn = selection.read(), bpy.context.scene.cursor.rotation_euler[:]

    def follow(self, was: str, name: str) -> None:
        """Call for an object that is renamed."""
        self._chosen["objects"] = [name if each == was else each for each in self._chosen["objects"]]
        self._chosen["active"] = name if self._chosen["active"] == was else self._chosen["active"]

    def restore(self) -> None:
        selection.show_frame(self._chosen)
        selection.adopt(self._chosen)
        bpy.context.scene.cursor.rotation_euler = self._turn
        active = bpy.context.view_layer.objects.active
        if active and active.mode != self._chosen["mode"] and bpy.ops.object.mode_set.poll():
            bpy.ops.object.mode_set(mode=self._chosen["mode"])


class Paint:
    """Unsaved pixels, which no file holds."""

    def __init__(self) -> None:
        import numpy as np

        self._images = {}
        for image in (image for image in bpy.data.images if image.is_dirty):
            pixels = np.empty(len(image.pixels), np.float32)
            image.pixels.foreach_get(pixels)
            self._images[image.name] = (image.size[:], image.is_float, pixels)

    def restore(self) -> None:
        for name, (size, is_float, pixels) in self._images.items():
            image = bpy.data.images.get(name) or bpy.data.images.new(name, *size, alpha=True, float_buffer=is_float)
            if image.size[:] != size:
                image.scale(*size)
            if len(image.pixels) == len(pixels):
                image.pixels.foreach_set(pixels)
