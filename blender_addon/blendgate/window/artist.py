"""The artist at the window: whether they are in the middle of something, and what of theirs a rollback must keep."""

from contextlib import AbstractContextManager
from typing import Any

import bpy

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
)


def windows() -> list[Any]:
    return list(bpy.context.window_manager.windows)


def in_window() -> AbstractContextManager[Any]:
    """A timer has no window of its own, and operators such as undo need one."""
    window = bpy.context.window or windows()[0]
    return bpy.context.temp_override(window=window, screen=window.screen)


def activity() -> str | None:
    for window in windows():
        active = window.view_layer.objects.active
        if active is not None and active.mode != "OBJECT":
            return f"in {active.mode.replace('_', ' ').title()} Mode"
        if window.screen.is_animation_playing:
            return "playing the animation"
        for tool in window.modal_operators:
            if tool.bl_idname.startswith(_TOOLS):
                return f"using {tool.name}"
    return "rendering" if bpy.app.is_job_running("RENDER") else None


def redraw() -> None:
    for window in windows():
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                area.tag_redraw()


class Place:
    """Selection, frame and scene, by name, since undo and loading replace every data-block."""

    def __init__(self) -> None:
        layer = bpy.context.view_layer
        self._scene, self._frame = bpy.context.scene.name, bpy.context.scene.frame_current
        self._selected = {obj.name_full for obj in layer.objects.selected}
        self._active = layer.objects.active and layer.objects.active.name_full

    def restore(self) -> None:
        window = bpy.context.window or windows()[0]
        window.scene = bpy.data.scenes.get(self._scene, window.scene)
        if window.scene.frame_current != self._frame:
            window.scene.frame_set(self._frame)
        layer = window.view_layer
        for obj in layer.objects:
            if obj.select_get(view_layer=layer) != (obj.name_full in self._selected):
                obj.select_set(obj.name_full in self._selected, view_layer=layer)
            if obj.name_full == self._active:
                layer.objects.active = obj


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
