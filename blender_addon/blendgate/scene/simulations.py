"""The simulations of a file, whether each is baked, and the files that hold its bake."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import bpy

from .files import absolute

# The objects that were found to have a node graph's bake packed in the file.
_packed: set[int] = set()


class Simulation(NamedTuple):
    # An object or, for rigid bodies, a scene.
    owner: Any
    kind: str
    # A point cache, a fluid's domain or a node graph's modifier.
    settings: Any
    start: int
    is_baked: bool
    # Where a bake on disk lies, as stored, and the pattern of its files.
    folder: str = ""
    pattern: str = "**/*"

    def files(self) -> list[Path]:
        found = absolute(self.folder, self.owner.library).glob(self.pattern) if self.folder else ()
        return sorted(file for file in found if file.is_file())


def _of_points(owner: Any, kind: str, cache: Any) -> Simulation:
    found = Simulation(owner, kind, cache, cache.frame_start, cache.is_baked or cache.use_external)
    if not found.is_baked or not (cache.use_disk_cache or cache.use_external):
        return found
    blend = Path(owner.library.filepath if owner.library and cache.use_library_path else bpy.data.filepath)
    folder = cache.filepath if cache.use_external else f"//blendcache_{blend.stem}"
    name = cache.name or owner.name.encode().hex().upper()
    return found._replace(folder=folder, pattern="".join(f"[{letter}]" for letter in name) + "_*.bphys")


def _has_simulation_zone(tree: Any) -> bool:
    inner = (node.node_tree for node in tree.nodes if node.type == "GROUP" and node.node_tree)
    return any(node.type == "SIMULATION_OUTPUT" for node in tree.nodes) or any(map(_has_simulation_zone, inner))


def _has_packed_bake(obj: Any) -> bool:
    """Python is not told of one. A file that holds it names its frames as `00001_00000.json`."""
    if obj.session_uid not in _packed and bpy.app.version >= (4, 3):
        with tempfile.TemporaryDirectory() as folder:
            bpy.data.libraries.write(str(file := Path(folder, "probe.blend")), {obj}, compress=False)
            _packed.update([obj.session_uid] if b"_00000.json\0" in file.read_bytes() else ())
    return obj.session_uid in _packed


def _of_nodes(obj: Any, modifier: Any) -> Simulation:
    own = [bake.directory for bake in modifier.bakes if bake.use_custom_path]
    folder = next(iter(own), modifier.bake_directory)
    found = Simulation(obj, "node simulation", modifier, bpy.context.scene.frame_start, True, folder)
    return found if found.files() else found._replace(is_baked=_has_packed_bake(obj), folder="")


def _of_modifier(obj: Any, modifier: Any) -> Iterator[Simulation]:
    kind = modifier.type
    if kind in ("CLOTH", "SOFT_BODY"):
        yield _of_points(obj, kind.lower().replace("_", " "), modifier.point_cache)
    elif kind == "PARTICLE_SYSTEM":
        system, settings = modifier.particle_system, modifier.particle_system.settings
        is_emitted = settings.type == "EMITTER" and settings.physics_type not in ("NO", "KEYED")
        if is_emitted or (settings.type == "HAIR" and system.use_hair_dynamics):
            found = _of_points(obj, "particles", system.point_cache)
            yield found._replace(start=int(settings.frame_start)) if is_emitted else found
    elif kind == "DYNAMIC_PAINT" and modifier.canvas_settings:
        surfaces = (each for each in modifier.canvas_settings.canvas_surfaces if each.surface_format == "VERTEX")
        yield from (_of_points(obj, "dynamic paint", each.point_cache) for each in surfaces if each.is_active)
    elif kind == "FLUID" and modifier.fluid_type == "DOMAIN":
        domain = modifier.domain_settings
        is_baked = domain.has_cache_baked_any
        yield Simulation(obj, "fluid", domain, domain.cache_frame_start, is_baked, domain.cache_directory * is_baked)
    elif kind == "NODES" and modifier.bakes and _has_simulation_zone(modifier.node_group):
        yield _of_nodes(obj, modifier)


def simulations(objects: Iterable[Any], scenes: Iterable[Any]) -> Iterator[Simulation]:
    for obj in objects:
        for modifier in obj.modifiers:
            if modifier.show_render:
                yield from _of_modifier(obj, modifier)
    for scene in scenes:
        world = scene.rigidbody_world
        bodies = [obj.rigid_body for obj in world.collection.all_objects] if world and world.collection else []
        if any(body and body.type == "ACTIVE" and body.enabled for body in bodies) and world.enabled:
            yield _of_points(scene, "rigid bodies", world.point_cache)
