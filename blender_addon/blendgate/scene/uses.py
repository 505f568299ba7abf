"""The files that the open scene needs."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import bpy

from .. import _core
from .scenes import strips_of


class Use(NamedTuple):
    user: str
    stored: str
    # Absolute. A sequence or a set of tiles has many; one that is missing has the path where it should be.
    paths: list[Path]

    @property
    def label(self) -> str:
        """For records that are committed, and so hold no path of this machine."""
        return self.stored if self.stored.startswith("//") else self.paths[0].name

    @property
    def missing(self) -> bool:
        return not all(path.exists() for path in self.paths)


def _absolute(stored: str, library: Any = None) -> Path:
    return Path(os.path.normpath(bpy.path.abspath(stored, library=library).replace("\\", "/")))


def _paths(block: Any) -> list[Path]:
    path = _absolute(block.filepath, block.library)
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
        if not block.library and (path := _absolute(block.filepath)).is_relative_to(folder):
            set_path(block, str(moved_to / path.relative_to(folder)))


def uses() -> Iterator[Use]:
    for block in _blocks_with_files():
        stored = block.filepath
        in_memory = getattr(block, "packed_file", None) or getattr(block, "source", "") in ("GENERATED", "VIEWER")
        if block.users and stored not in ("", "<builtin>") and not in_memory and not _is_blenders_own(stored):
            yield Use(block.name_full, stored, _paths(block))
    for scene in bpy.data.scenes:
        for strip in strips_of(scene):
            if strip.type == "MOVIE":
                yield Use(strip.name, strip.filepath, [_absolute(strip.filepath)])
            elif strip.type == "IMAGE":
                yield Use(
                    strip.name, strip.directory, [_absolute(strip.directory) / e.filename for e in strip.elements]
                )
