"""Scenes and their objects by name, and the strips through which one plays another."""

from collections.abc import Callable, Iterable
from typing import Any

import bpy

from .. import _core, compat
from ..errors import Refusal, Unknown
from .temporary import Temporary


def scene_named(name: str | None) -> Any:
    if name is not None and name not in bpy.data.scenes:
        raise Unknown("scene", name, bpy.data.scenes.keys())
    return bpy.context.scene if name is None else bpy.data.scenes[name]


def all_matching(patterns: Iterable[str], names: list[str]) -> set[str]:
    """The names of the objects that these patterns match. Each must match one."""
    found: set[str] = set()
    for pattern in patterns:
        if not (matched := _core.matching(pattern, names)):
            raise Unknown("object", pattern, names)
        found.update(matched)
    return found


def strips_of(scene: Any) -> list[Any]:
    """Also those within a meta strip."""
    return list(compat.strips(scene.sequence_editor, nested=True)) if scene.sequence_editor else []


def plays_strips(scene: Any) -> bool:
    editor = scene.sequence_editor
    return bool(scene.render.use_sequencer and editor and any(strip.type != "SOUND" for strip in compat.strips(editor)))


def played_by(scene: Any, follows: Callable[[Any], bool] = plays_strips) -> list[Any]:
    """A scene, and those that its strips play, at any depth. `follows` says whose strips count."""
    found = [scene]
    for each in found:
        strips = strips_of(each) if follows(each) else ()
        found += {strip.scene for strip in strips if strip.type == "SCENE" and strip.scene} - set(found)
    return found


def metres_per_unit(scene: Any) -> float:
    units = scene.unit_settings
    return float(f"{units.scale_length:.6g}") or 1.0 if units.system != "NONE" else 1.0


def marker_of(scene: Any) -> Any:
    """The marker whose camera a render of the current frame takes, if there is one."""
    bound = (marker for marker in scene.timeline_markers if marker.camera and not marker.camera.hide_render)
    markers = sorted(bound, key=lambda marker: marker.frame)
    passed = [marker for marker in markers if marker.frame <= scene.frame_current]
    return max(passed, key=lambda marker: marker.frame) if passed else next(iter(markers), None)


def camera_of(scene: Any) -> Any:
    return marker.camera if (marker := marker_of(scene)) else scene.camera


def use_camera(temporary: Temporary, scene: Any, camera: Any) -> None:
    """Whatever the scene's markers say."""
    temporary.set(scene, camera=camera)
    for marker in scene.timeline_markers:
        temporary.set(marker, camera=None)


def demand_camera(scene: Any) -> None:
    if camera_of(scene) is None and not plays_strips(scene):
        raise Refusal("wrong-state", f"scene {scene.name} has no camera", "apply create_camera and set_camera")


def demand_within_pixel_limit(scene: Any) -> None:
    for each in played_by(scene):
        render = each.render
        width, height = (
            side * render.resolution_percentage // 100 for side in (render.resolution_x, render.resolution_y)
        )
        if width * height > _core.MAX_PIXELS:
            message = f"scene {each.name} would render {width} x {height} pixels, and the limit is {_core.MAX_PIXELS}"
            raise Refusal("invalid-input", message, "lower its resolution with render_settings")
