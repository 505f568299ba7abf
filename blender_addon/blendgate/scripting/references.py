"""Keeps a script's variables pointing at the same data while Blender undoes, reloads or removes it.

A reference to part of a data-block, such as a modifier, is a bare address that Blender never invalidates, and using
one after its memory is freed ends the process. So these are never read here. They are only compared with the parts
that exist, and then replaced: by the same part in the new data, or by `Stale`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

import bpy
from mathutils import Color, Euler, Matrix, Quaternion, Vector

from ..scene import blocks

# Larger lists hold numbers or mesh elements as a rule, and are judged by their first item.
_MAX_ITEMS = 20_000
_MAX_DEPTH = 4
_DATA = (bpy.types.bpy_struct, bpy.types.bpy_prop_collection, bpy.types.bpy_prop_array)
_LASTING = (bpy.types.BlendData, bpy.types.Context)
_MATHS = (Vector, Euler, Quaternion, Color, Matrix)
# What scripts commonly keep a reference to, within a data-block.
_PARTS = (
    *("modifiers", "constraints", "vertex_groups", "pose", "bones", "node_tree", "nodes", "links", "inputs", "outputs"),
    *("color_ramp", "key_blocks", "materials", "splines", "render", "cycles", "eevee", "view_settings", "view_layers"),
    *("collection", "objects", "children", "animation_data", "dof", "uv_layers"),
)

# The collection of `bpy.data`, the name and library of a data-block in it, and the steps from there.
Place = tuple[Any, ...]


class Stale:
    """In the place of a reference to what is gone."""

    def _gone(self, *_: Any) -> NoReturn:
        raise ReferenceError("this variable refers to data that no longer exists")

    __getattr__ = __setattr__ = __getitem__ = __setitem__ = __iter__ = __len__ = _gone

    def __repr__(self) -> str:
        return "<stale reference>"


def _is_reference(value: Any) -> bool:
    kind = type(value)
    return (issubclass(kind, _DATA) and not issubclass(kind, _LASTING)) or (kind in _MATHS and value.owner is not None)


def _is_block(value: Any) -> bool:
    return issubclass(type(value), bpy.types.ID)


def _parts(owner: Any, place: Place) -> Iterator[tuple[Any, Place]]:
    yield owner, place
    for name in (name for name in _PARTS if name in owner.bl_rna.properties):
        part = getattr(owner, name)
        if isinstance(part, bpy.types.bpy_prop_collection):
            yield part, (*place, name)
            for member in part if name not in ("objects", "children", "materials", "links") else ():
                key = getattr(member, "identifier", None) or getattr(member, "name", None)
                yield from _parts(member, (*place, name, key)) if key else ()
        elif isinstance(part, bpy.types.bpy_struct) and getattr(part, "is_embedded_data", True):
            yield from _parts(part, (*place, name))


def _everything(with_parts: bool) -> Iterator[tuple[Any, Place]]:
    for kind, members in blocks.collections():
        yield members, (kind,)
        for block in members if kind not in ("screens", "window_managers", "workspaces") else ():
            place = kind, block.name_full
            yield from _parts(block, place) if with_parts else [(block, place)]


def _mapped(value: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    """Changes each reference within a value, in place where that can be done."""
    kind = type(value)
    if _is_reference(value):
        return change(value)
    if kind.__module__ == "__main__" and depth < _MAX_DEPTH:
        _mapped(getattr(value, "__dict__", None), change, depth)
    if depth == _MAX_DEPTH or not issubclass(kind, list | tuple | set | dict):
        return value
    items = list(value.values() if isinstance(value, dict) else value)
    if len(items) > _MAX_ITEMS and not _is_reference(items[0]):
        return value
    changed = [_mapped(item, change, depth + 1) for item in items]
    if all(new is old for new, old in zip(changed, items, strict=True)):
        return value
    if isinstance(value, dict):
        value.update(zip(list(value), changed, strict=True))
    elif isinstance(value, list):
        value[:] = changed
    return kind(changed) if kind in (tuple, set) else value


class References:
    def __init__(self, variables: dict[str, Any]) -> None:
        self._variables = variables
        # The name of each data-block before the edit under way, which may rename or remove it.
        self._before: dict[int, tuple[Any, str, str]] = {}
        self.stale: set[str] = set()

    def _change_all(self, change: Callable[[str, Any], Any]) -> None:
        for name, value in list(self._variables.items()):
            if not name.startswith("__"):
                self._variables[name] = _mapped(value, partial(change, name))

    def note_blocks(self) -> None:
        """Call before an edit."""

        def note(_: str, value: Any) -> Any:
            with suppress(ReferenceError):
                if _is_block(value) and not value.is_embedded_data:
                    self._before[id(value)] = value, value.id_type, value.name_full
            return value

        self._before = {}
        self._change_all(note)

    def forget_edit(self) -> None:
        self._before = {}

    @contextmanager
    def kept(self) -> Iterator[None]:
        held: dict[int, Any] = {}
        self._change_all(lambda _, value: held.setdefault(id(value), value))
        with_parts = any(
            not _is_block(value) or isinstance(value, bpy.types.NodeTree | bpy.types.Collection)
            for value in held.values()
        )
        existing = dict(_everything(with_parts)) if held else {}
        places = {key: existing.get(value) for key, value in held.items() if type(value) not in _MATHS}
        uids = {place: thing.session_uid for thing, place in existing.items() if len(place) == 2}
        del existing
        try:
            yield
        finally:
            if held:
                self._replace(places, uids, with_parts)

    def _replace(self, places: dict[int, Place | None], uids: dict[Place, int], with_parts: bool) -> None:
        by_place = {place: thing for thing, place in _everything(with_parts)}
        whole = {place: thing for place, thing in by_place.items() if len(place) == 2}
        # Undo keeps a data-block's number, but may take its name back.
        by_uid = {block.session_uid: place for place, block in whole.items()}
        by_name = {(block.id_type, block.name_full): block for block in whole.values()}

        def replace(variable: str, value: Any) -> Any:
            if id(value) in self._before:
                found = by_name.get(self._before[id(value)][1:])
            else:
                place = places.get(id(value)) or ()
                found = by_place.get(by_uid.get(uids.get(place[:2]), place[:2]) + place[2:])
            if found is None:
                self.stale.add(variable)
            return Stale() if found is None else found

        self._change_all(replace)
        self.forget_edit()
