"""The files that the open scene needs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import bpy

from .. import _core
from .files import absolute
from .scenes import strips_of
from .simulations import simulations


class Use(NamedTuple):
    block: Any
    user: str
    stored: str
    # Absolute. A sequence or a set of tiles has many; one that is missing has the path where it should be.
    paths: list[Path]
    is_cache: bool = False

    @property
    def label(self) -> str:
        """For records that are committed, and so hold no path of this machine."""
        return self.stored if self.stored.startswith("//") else self.paths[0].name


def _paths(block: Any) -> list[Path]:
    path = absolute(block.filepath, block.library)
    source = getattr(block, "source", None)
    if source == "TILED":
        numbers = [tile.number for tile in block.tiles]
        uv = {number: f"u{(number - 1001) % 10 + 1}_v{(number - 1001) // 10 + 1}" for number in numbers}
        return [Path(str(path).replace("<UDIM>", str(number)).replace("<UVTILE>", uv[number])) for number in numbers]
    is_sequence = source == "SEQUENCE" or getattr(block, "is_sequence", False)
    return (is_sequence and _core.files_like(path)) or [path]


def _is_blenders_own(stored: str) -> bool:
    """Node groups and brushes that ship with Blender are linked from wherever it was installed."""
    return "/datafiles/assets/" in stored.replace("\\", "/")


def _blocks_with_files() -> Iterator[Any]:
    for kind in ("images", "libraries", "sounds", "fonts", "movieclips", "cache_files", "volumes"):
        yield from getattr(bpy.data, kind)


def set_path(block: Any, path: str) -> None:
    """Relative, so that it holds wherever the project is cloned. An image keeps the pixels that it has."""
    setattr(block, "filepath_raw" if hasattr(block, "filepath_raw") else "filepath", bpy.path.relpath(path))


def follow(folder: str, moved_to: str) -> None:
    """Has the scene find a folder's files in the place where they are going."""
    for block in _blocks_with_files():
        if not block.library and (path := absolute(block.filepath)).is_relative_to(folder):
            set_path(block, str(moved_to / path.relative_to(folder)))


def _of_nodes() -> Iterator[Use]:
    """Light profiles and shader scripts."""
    has_scripts = any(scene.cycles.shading_system for scene in bpy.data.scenes)
    for block in (*bpy.data.lights, *bpy.data.node_groups, *(bpy.data.materials if has_scripts else ())):
        tree = getattr(block, "node_tree", block)
        for node in tree.nodes if tree and block.users and tree.type == "SHADER" else ():
            if node.type in ("TEX_IES", "SCRIPT") and node.mode == "EXTERNAL" and node.filepath:
                yield Use(block, block.name_full, node.filepath, [absolute(node.filepath, block.library)])


def _caches() -> Iterator[Use]:
    modified = [obj for obj in bpy.data.objects if obj.modifiers and obj.users]
    for each in simulations(modified, bpy.data.scenes):
        if each.folder:
            absent = absolute(each.folder, each.owner.library) / "cache"
            yield Use(each.owner, each.owner.name_full, each.folder, each.files() or [absent], is_cache=True)
    for obj, modifier in ((each, own) for each in modified for own in each.modifiers):
        if modifier.type == "MESH_CACHE" and modifier.filepath:
            yield Use(obj, obj.name_full, modifier.filepath, [absolute(modifier.filepath, obj.library)])
        elif modifier.type == "OCEAN" and modifier.is_cached:
            folder = absolute(modifier.filepath, obj.library)
            frames = sorted(folder.glob("*.exr")) or [folder / "cache"]
            yield Use(obj, obj.name_full, modifier.filepath, frames, is_cache=True)


def uses() -> Iterator[Use]:
    yield from _of_nodes()
    yield from _caches()
    for block in _blocks_with_files():
        stored = block.filepath
        in_memory = getattr(block, "packed_file", None) or getattr(block, "source", "") in ("GENERATED", "VIEWER")
        if block.users and stored not in ("", "<builtin>") and not in_memory and not _is_blenders_own(stored):
            yield Use(block, block.name_full, stored, _paths(block))
    for scene in bpy.data.scenes:
        for strip in strips_of(scene):
            if strip.type == "MOVIE":
                yield Use(scene, strip.name, strip.filepath, [absolute(strip.filepath)])
            elif strip.type == "IMAGE":
                yield Use(
                    scene, strip.name, strip.directory, [absolute(strip.directory) / e.filename for e in strip.elements]
                )
