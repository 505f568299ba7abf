"""Operations on scenes and their strips."""

from typing import Any

import bpy

from .. import compat
from ..errors import Fault, quoted
from ..scene.blocks import find
from ..scene.scenes import played_by, strips_of
from ..scene.temporary import Temporary
from .staging import set_camera
from .support.batch import Batch, demand_free, editable, operation


def _window() -> Any:
    return bpy.context.window or bpy.context.window_manager.windows[0]


def _contents(scene: Any) -> set[tuple[str, Any]]:
    world = scene.rigidbody_world
    simulated = filter(None, (world.collection, world.constraints) if world else ())
    return {
        *(("object", obj) for obj in scene.objects),
        *(("collection", each) for each in [*scene.collection.children_recursive, *simulated]),
    }


@operation
def create_scene(batch: Batch, name: str, mode: str = "NEW", source: str | None = None, activate: bool = False) -> None:
    demand_free("scene", name)
    original = find("scene", source) if source else batch.scene
    if mode == "NEW":
        scene = bpy.data.scenes.new(name)
    elif mode == "LINK_COPY":
        scene = original.copy()
        # A copy has no user, and Blender would not save it.
        scene.use_fake_user = True
    else:
        window, known = _window(), set(bpy.data.scenes)
        with Temporary() as temporary, bpy.context.temp_override(window=window):
            temporary.callback(setattr, window, "scene", window.scene)
            window.scene = original
            bpy.ops.scene.new(type=mode)
        batch.family.forget()
        (scene,) = set(bpy.data.scenes) - known
        batch.brought.update(f"{kind}:{block.name_full}" for kind, block in _contents(scene))
    scene.name = name
    if activate:
        switch_scene(batch, name)


@operation
def duplicate_scene(batch: Batch, source: str, name: str) -> None:
    create_scene(batch, name, "FULL_COPY", source)


@operation
def switch_scene(batch: Batch, name: str) -> None:
    _window().scene = find("scene", name)


@operation
def delete_scene(batch: Batch, name: str) -> None:
    scene = editable("scene", name)
    others = [other for other in bpy.data.scenes if other != scene]
    if not others:
        raise Fault("the last scene cannot be deleted")
    for other in others:
        for strip in strips_of(other):
            if strip.type == "SCENE" and strip.scene == scene:
                raise Fault(f"the strip {quoted(strip.name)} of scene {quoted(other.name)} plays {quoted(name)}")
    own = _contents(scene).difference(*map(_contents, others))
    for kind, block in own:
        batch.reach(kind, block)
    bpy.data.scenes.remove(scene)
    # What went with the scene gives up its name at once. Collections go first, as they hold the objects.
    bpy.data.batch_remove([block for kind, block in own if kind == "collection"])
    batch.doomed.update(block for kind, block in own if kind == "object" and not block.users)


@operation
def set_scene_camera(batch: Batch, camera: str) -> None:
    set_camera(batch, camera)


@operation
def scene_strip(
    batch: Batch, source: str, channel: int, frame_start: int, name: str | None = None, frame_end: int | None = None
) -> None:
    scene, played = batch.scene, find("scene", source)
    if scene in played_by(played, follows=bool):
        raise Fault(f"scene {quoted(scene.name)} would play itself")
    strips = compat.strips(scene.sequence_editor or scene.sequence_editor_create())
    if name and name in strips:
        raise Fault(f"the name {quoted(name)} is taken by another strip")
    last = frame_start + played.frame_end - played.frame_start if frame_end is None else frame_end
    for other in [strip for strip in strips if strip.channel == channel]:
        other_first, other_last = compat.strip_span(other)
        if other_first < other_last == frame_start:
            # Both name the frame of the cut, which goes to the later strip.
            compat.end_strip(other, frame_start - 1)
        elif other_first <= last and frame_start <= other_last:
            raise Fault(f"channel {channel} has the strip {quoted(other.name)} on frames {other_first} to {other_last}")
    # At full length it may overlap another, which would move it. So it is trimmed on a free channel first.
    free = next(each for each in range(128, 0, -1) if all(strip.channel != each for strip in strips))
    strip = strips.new_scene(name or source, played, free, frame_start)
    compat.end_strip(strip, last)
    strip.channel = channel
