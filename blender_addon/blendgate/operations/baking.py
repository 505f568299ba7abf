"""Bakes simulations. Point caches go into the scene file, and the others into files that are committed with it."""

import hashlib
from collections.abc import Sequence
from typing import Any

import bpy

from ..errors import Fault
from ..scene.scenes import all_matching
from ..scene.simulations import Simulation, simulations
from ..scene.temporary import Temporary
from .support.batch import Batch, operation


def _folder(batch: Batch, simulation: Simulation) -> str:
    """In the project. No bake replaces the files of another, to which an earlier commit may still refer."""
    stem = bpy.path.clean_name(f"{bpy.path.display_name_from_filepath(bpy.data.filepath)}-{simulation.owner.name}")
    stem += "-" + hashlib.sha256(simulation.owner.name.encode()).hexdigest()[:4]
    folders = (f"caches/{stem}-{number}" for number in range(1, 1 << 20))
    return next(
        each for each in folders if not (batch.root / each).exists() and not (batch.libraries_to / each).exists()
    )


def _bake_points(batch: Batch, simulation: Simulation) -> None:
    with bpy.context.temp_override(scene=batch.scene, point_cache=(cache := simulation.settings)):
        bpy.ops.ptcache.free_bake()
        if cache.use_external or cache.use_disk_cache:
            cache.use_external = cache.use_disk_cache = False
        bpy.ops.ptcache.bake(bake=True)


def _bake_files(batch: Batch, simulation: Simulation) -> None:
    if simulation.kind == "fluid" and not bpy.app.binary_path:
        raise Fault("the bpy module crashes on fluids; set BLENDGATE_BLENDER to a Blender executable")
    folder, settings = _folder(batch, simulation), simulation.settings
    field = "cache_directory" if simulation.kind == "fluid" else "bake_directory"
    setattr(settings, field, str(batch.libraries_to / folder))
    if simulation.kind == "fluid":
        settings.cache_type = "ALL"
        batch.run_operator(bpy.ops.fluid.free_all, simulation.owner)
        batch.run_operator(bpy.ops.fluid.bake_all, simulation.owner)
    else:
        for each in (settings, *settings.bakes) if hasattr(settings, "bake_target") else ():
            each.bake_target = "DISK"
        for each in settings.bakes:
            each.use_custom_path = False
        batch.run_operator(bpy.ops.object.simulation_nodes_cache_bake, simulation.owner, selected=True)
    if not any(file.is_file() for file in (batch.libraries_to / folder).rglob("*")):
        raise Fault(f"Blender baked nothing for the {simulation.kind} of {simulation.owner.name}")
    setattr(settings, field, bpy.path.relpath(str(batch.root / folder)))


@operation
def bake(batch: Batch, objects: Sequence[str] = ()) -> None:
    scene = batch.scene
    names = all_matching(objects, scene.objects.keys())
    chosen = [obj for obj in scene.objects if obj.name in names or not objects]
    found = list(simulations(chosen, [scene] if any(obj.rigid_body for obj in chosen) else []))
    if not found:
        raise Fault("there is no simulation to bake")
    # Cloth and particles may collide with what rigid bodies move.
    for each in sorted(found, key=lambda each: each.kind != "rigid bodies"):
        if not objects and each.is_baked and (not each.folder or each.files()):
            continue
        if each.owner.library:
            raise Fault(f"{each.owner.name} is linked, and can only be baked in {each.owner.library.name}")

        def report(played: Any, *_: Any, each: Simulation = each) -> None:
            total = max(scene.frame_end - each.start, 1)
            batch.progress("bake", min(max(played.frame_current - each.start, 0), total), total, each.owner.name)

        with Temporary() as temporary:
            temporary.callback(scene.frame_set, scene.frame_current)
            scene.frame_set(each.start)
            bpy.app.handlers.frame_change_post.append(report)
            temporary.callback(bpy.app.handlers.frame_change_post.remove, report)
            batch.reach(each.owner.id_type.lower(), each.owner)
            (_bake_files if each.kind in ("fluid", "node simulation") else _bake_points)(batch, each)
