"""What is wrong with the data that a file takes from its libraries."""

from collections.abc import Iterator
from typing import Any

import bpy

from ..scene import blocks
from .faults import Found

# Where Blender keeps overrides that the artist had edited, once their library has no place for them any more.
_LEFTOVERS = "OVERRIDE_RESYNC_LEFTOVERS"


# The overrides that Blender threw out on opening the file.
_dropped: list[str] = []


def note_dropped() -> None:
    """Call after loading a file, and before its unused data is removed."""
    _dropped[:] = [block.name for block in blocks.unused() if block.override_library and block.id_type == "OBJECT"]


def _lost_properties(block: Any) -> Iterator[str]:
    for overridden in block.override_library.properties:
        try:
            block.path_resolve(overridden.rna_path)
        except ValueError:
            yield overridden.rna_path


def faults() -> Iterator[Found]:
    for name in _dropped:
        yield Found(
            "stale-override", name, f"{name} overrides something that its library no longer has, and is dropped"
        )
    leftovers = bpy.data.collections.get(_LEFTOVERS)
    for block in (block for _, members in blocks.collections() for block in members) if bpy.data.libraries else ():
        name, override = block.name, block.override_library
        if block.library and block.is_missing and block.users and not block.is_library_indirect:
            yield Found("missing-link", name, f"{name} is linked from {block.library.name}, which does not have it")
        elif override is None or block.library:
            continue
        elif (
            override.reference is None
            or override.reference.is_missing
            or (leftovers and block in leftovers.all_objects[:])
        ):
            yield Found("stale-override", name, f"{name} overrides something that its library no longer has there")
        elif lost := list(_lost_properties(block)):
            yield Found(
                "stale-override", name, f"{name} overrides {', '.join(lost[:4])}, which its library no longer has"
            )
