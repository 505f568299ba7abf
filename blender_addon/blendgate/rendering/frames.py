"""Renders frames into a folder, where a frame is either whole or absent."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

from .. import compat, progress
from ..errors import Refusal, blender_text
from ..scene import blocks
from ..scene.animation import playing_curves
from ..scene.scenes import demand_camera, demand_within_pixel_limit, played_by, strips_of
from ..scene.temporary import Temporary
from . import output, pictures
from .store import Frames

_SIMULATED = {"NODES", "CLOTH", "SOFT_BODY", "PARTICLE_SYSTEM", "FLUID", "DYNAMIC_PAINT"}
_TIMED = (_SIMULATED - {"NODES"}) | {"BUILD", "WAVE", "MESH_CACHE", "EXPLODE"}


def choose_device(scene: Any) -> str:
    scenes = [each for each in played_by(scene) if each.render.engine == "CYCLES"]
    if not scenes:
        return str(scene.render.engine)
    preferences = bpy.context.preferences.addons["cycles"].preferences
    for kind, *_ in preferences.get_device_types(bpy.context):
        if (
            cards := [device for device in preferences.get_devices_for_type(kind) if device.type == kind]
            if kind != "NONE"
            else []
        ):
            preferences.compute_device_type = kind
            for card in cards:
                card.use = True
            for each in scenes:
                each.cycles.device = "GPU"
            return str(cards[0].name)
    return "CPU"


def is_animated(scene: Any) -> bool:
    """Whether its frames can differ. In doubt they can."""
    holders = (
        each
        for _, members in blocks.collections()
        for block in members
        for each in (block, getattr(block, "node_tree", None))
    )
    nodes = (node for tree in (*bpy.data.node_groups, compat.compositor(scene)) if tree for node in tree.nodes)
    return bool(
        any(playing_curves(holder) for holder in holders)
        or any(modifier.type in _TIMED for obj in bpy.data.objects for modifier in obj.modifiers)
        or any("TIME" in node.type or node.type == "SIMULATION_OUTPUT" for node in nodes)
        or any(image.source in ("SEQUENCE", "MOVIE") for image in bpy.data.images)
        or any(marker.camera for marker in scene.timeline_markers)
        or any(obj.type in ("GPENCIL", "GREASEPENCIL", "VOLUME") for obj in bpy.data.objects)
        or any((bpy.data.cache_files, bpy.data.movieclips, scene.rigidbody_world, strips_of(scene)))
        or scene.render.use_stamp
        or scene.cycles.use_animated_seed
    )


def render(scene: Any, wanted: Sequence[int], store: Frames) -> int:
    """In the format that the scene is set to. Gives how many of the frames were there already."""
    missing = set(store.missing(wanted))
    kept = len(wanted) - len(missing)
    if not missing:
        progress.report_progress("render", kept, kept, "every frame was rendered earlier")
        return kept
    demand_camera(scene)
    demand_within_pixel_limit(scene)
    # A simulation has to be played from its start.
    simulates = scene.rigidbody_world or any(
        modifier.type in _SIMULATED for obj in scene.objects for modifier in obj.modifiers
    )
    first = min(scene.frame_start, *missing) if simulates else min(missing)
    with tempfile.TemporaryDirectory(dir=store.folder) as unfinished, Temporary() as temporary:
        begun, extras = Frames(Path(unfinished), store.suffix), Path(unfinished, "extras")

        def keep(written: Any, *_: Any) -> None:
            frame = written.frame_current
            if written.name == scene.name and begun.file(frame).exists():
                if extras.exists():
                    shutil.rmtree(store.extras(frame), ignore_errors=True)
                    os.replace(extras, store.extras(frame))
                os.replace(begun.file(frame), store.file(frame))

        # Blender steps over a frame whose file exists.
        for frame in set(range(first, max(missing))) - missing:
            begun.file(frame).touch()
        pictures.fit_machine(temporary, scene)
        for each in played_by(scene):
            output.redirect_file_nodes(temporary, each, extras)
        temporary.set(
            scene.render,
            filepath=f"{unfinished}/####",
            use_file_extension=True,
            use_overwrite=False,
            use_placeholder=False,
        )
        temporary.play(scene, first, max(missing))
        bpy.app.handlers.render_write.insert(0, keep)
        temporary.callback(bpy.app.handlers.render_write.remove, keep)
        progress.plan(len(wanted), kept)
        try:
            bpy.ops.render.render(animation=True, scene=scene.name)
        except RuntimeError as error:
            refusal = Refusal.of(error)
            raise (
                refusal
                if refusal.code == "disk-full"
                else Refusal("operation-failed", f"the render failed: {blender_text(error)}", "fix the cause")
            ) from error
    store.demand_all(wanted)
    return kept
