"""Renders frames into a folder, where a frame is either whole or absent."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

from .. import progress
from ..errors import Refusal, blender_text
from ..scene.scenes import demand_camera, demand_within_pixel_limit, played_by
from ..scene.temporary import Temporary
from . import pictures
from .store import demand_all, file_of, missing_from

_SIMULATED = {"NODES", "CLOTH", "SOFT_BODY", "PARTICLE_SYSTEM", "FLUID", "DYNAMIC_PAINT"}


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


def render(scene: Any, wanted: Sequence[int], folder: Path) -> int:
    """Gives how many of the frames were there already."""
    missing = set(missing_from(folder, wanted))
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
    with tempfile.TemporaryDirectory(dir=folder) as unfinished, Temporary() as temporary:

        def keep(written: Any, *_: Any) -> None:
            if written.name == scene.name and (file := file_of(Path(unfinished), written.frame_current)).exists():
                os.replace(file, file_of(folder, written.frame_current))

        # Blender steps over a frame whose file exists.
        for frame in set(range(first, max(missing))) - missing:
            file_of(Path(unfinished), frame).touch()
        pictures.prepare(temporary, scene)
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
    demand_all(wanted, folder)
    return kept
