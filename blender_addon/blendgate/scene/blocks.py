"""Data-blocks by kind and name."""

from collections.abc import Iterator
from typing import Any

import bpy

from ..errors import Unknown

# The collections of `bpy.data` whose name is not the kind's plural.
_COLLECTIONS = {
    "mesh": "meshes",
    "library": "libraries",
    "shape_keys": "shape_keys",
    "hair_curves": "hair_curves",
    "particles": "particles",
    "point_cloud": "pointclouds",
    "light_probe": "lightprobes",
    "movie_clip": "movieclips",
    "line_style": "linestyles",
    "brush": "brushes",
    "grease_pencil": "grease_pencils" if bpy.app.version >= (5, 0) else "grease_pencils_v3",
    "annotation": "annotations" if bpy.app.version >= (5, 0) else "grease_pencils",
}


# The kinds whose name is not Blender's own for the type.
_SPELLED = {
    "NODETREE": "node_group",
    "KEY": "shape_keys",
    "META": "metaball",
    "CURVES": "hair_curves",
    "PARTICLE": "particles",
    "POINTCLOUD": "point_cloud",
    "MOVIECLIP": "movie_clip",
    "LINESTYLE": "line_style",
    "CACHEFILE": "cache_file",
    "PAINTCURVE": "paint_curve",
    "GREASEPENCIL_V3": "grease_pencil",
    "GREASEPENCIL": "grease_pencil" if bpy.app.version >= (5, 0) else "annotation",
}
# A file holds these even when nothing uses them.
_ALWAYS_SAVED = ("scenes", "libraries", "screens", "window_managers", "workspaces")


def collection_name(kind: str) -> str:
    """Of the collection of `bpy.data` that holds this kind."""
    return _COLLECTIONS.get(kind, f"{kind}s")


def blocks(kind: str) -> Any:
    return getattr(bpy.data, collection_name(kind))


def find(kind: str, name: str) -> Any:
    found = blocks(kind).get(name)
    if found is None:
        found = next((block for block in blocks(kind) if block.library and block.name_full == name), None)
    if found is None:
        raise Unknown(kind.replace("_", " "), name, blocks(kind).keys())
    return found


def _kind(block: Any) -> str:
    return _SPELLED.get(block.id_type, str(block.id_type).lower())


def label(block: Any) -> str:
    """As `kind:name`."""
    return f"{_kind(block)}:{block.name_full}"


def collections() -> Iterator[tuple[str, Any]]:
    """Each collection of `bpy.data`, with its name."""
    names = (each.identifier for each in bpy.data.bl_rna.properties if each.type == "COLLECTION")
    return ((name, getattr(bpy.data, name)) for name in names if name != "all_ids")


def _of_each(members: Any, field: str) -> list[int]:
    values = [0] * len(members)
    members.foreach_get(field, values)
    return values


def newest_uid() -> int:
    """Blender numbers data-blocks as it makes them."""
    return max(max(_of_each(members, "session_uid"), default=0) for _, members in collections())


def unused() -> list[Any]:
    """The local data-blocks that a saved file would lack."""
    found = []
    for name, members in collections():
        users = _of_each(members, "users")
        if 0 in users and name not in _ALWAYS_SAVED:
            found += [block for block, count in zip(members, users, strict=True) if not count and not block.library]
    return [block for block in found if getattr(block, "source", None) != "VIEWER"]


def remove_unused() -> None:
    """Also what only they use."""
    while found := unused():
        bpy.data.batch_remove(found)


def used_by(roots: set[Any], users: dict[Any, set[Any]]) -> set[Any]:
    """What these use at any remove, among the keys of a user map."""
    used: dict[Any, list[Any]] = {}
    for block, own in users.items():
        for user in own:
            used.setdefault(user, []).append(block)
    found, waiting = set(roots), list(roots)
    while waiting:
        new = set(used.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found - roots
