"""Follows which line of a script first touches each data-block, and refuses edits that would not last.

The depsgraph reports what operators do as they do it, but an assignment only at the next evaluation. So the script is
compiled with a call of `Touches.note` round the owner in each assignment, and in each call of a method that edits.
This only explains and advises: the diff alone decides what changed.
"""

import ast
import sys
from contextlib import suppress
from types import FrameType
from typing import Any

import bpy
from mathutils import Color, Euler, Matrix, Quaternion, Vector

from ..errors import Refusal, quoted
from ..inspection.values import plain
from ..scene import blocks
from ..scene.animation import playing_curves

HOOK = "__touch__"
_KEYING = {"keyframe_insert", "keyframe_delete", "driver_add", "driver_remove"}
_REMOVING = {"remove", "unlink", "to_mesh"}
_EDITING = {
    "new",
    "add",
    "append",
    "clear",
    "pop",
    "link",
    "move",
    "foreach_set",
    "from_pydata",
    "transform",
    "hide_set",
}
_WATCHED = _KEYING | _REMOVING | _EDITING
_MATHS = {Vector, Euler, Quaternion, Color, Matrix}
_DATA = (bpy.types.bpy_struct, bpy.types.bpy_prop_collection, bpy.types.bpy_prop_array)


def _hooked(owner: ast.expr, *how: str | bool) -> ast.expr:
    call = ast.Call(ast.Name(HOOK, ast.Load()), [owner, *map(ast.Constant, how)], [])
    return ast.fix_missing_locations(ast.copy_location(call, owner))


def add_hooks(tree: ast.Module) -> None:
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            node.value = _hooked(node.value, getattr(node, "attr", ""), True)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _WATCHED:
            node.func.value = _hooked(node.func.value, node.func.attr, False)
            if node.func.attr in _REMOVING and node.args and not isinstance(node.args[0], ast.Starred):
                node.args[0] = _hooked(node.args[0], "", False)


def _holder(block: Any) -> Any:
    """The data-block that a node tree or a scene's own collection is part of."""
    if not block.is_embedded_data:
        return block
    holders = (*bpy.data.materials, *bpy.data.worlds, *bpy.data.lights, *bpy.data.scenes)
    return next((h for h in holders if block in (getattr(h, "node_tree", None), getattr(h, "collection", None))), block)


class Touches:
    def __init__(self, script: str) -> None:
        self._script, self._objects = script, bpy.data.objects.keys()
        self._object_count = len(self._objects)
        self._lines: dict[str, int] = {}
        self._blocks: dict[int, tuple[Any, int]] = {}
        # For each data-block that was animated when first touched, the line that assigned to each path.
        self._assigned: dict[int, dict[str, int]] = {}
        self._keyed: set[int] = set()
        # Writing whole arrays tells the depsgraph nothing.
        self._filled: set[int] = set()

    def _line(self) -> int:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename != self._script:
            frame = frame.f_back
        return frame.f_lineno if frame else 0

    def _first(self, block: Any) -> None:
        if line := self._line():
            self._blocks[block.session_uid] = block, line
            self._lines.setdefault(blocks.label(block), line)
        if getattr(block, "animation_data", None):
            self._assigned[block.session_uid] = {}

    def note(self, value: Any, name: str, is_assignment: bool) -> Any:
        """Gives `value` back. `name` is the attribute that is about to be set, or the method to be called."""
        owner = value.owner if type(value) in _MATHS else value
        block = owner.id_data if isinstance(owner, _DATA) else None
        if block is None or block.is_evaluated:
            return value
        uid = block.session_uid
        if uid not in self._blocks:
            self._first(block)
        if not is_assignment:
            if name in _KEYING or name == "foreach_set":
                (self._keyed if name in _KEYING else self._filled).add(uid)
        elif block.library and name not in ("use_fake_user", "tag"):
            message = f"{quoted(block.name)} is linked from {block.library.name}, so Blender would not save this edit"
            raise Refusal("operation-failed", message, "edit it in that file, or edit a local copy or an override")
        elif uid in self._assigned:
            self._note_path(uid, owner, name)
        return value

    def _note_path(self, uid: int, owner: Any, name: str) -> None:
        if isinstance(owner, bpy.types.AnimData | bpy.types.NlaTrack | bpy.types.NlaStrip):
            self._keyed.add(uid)
        with suppress(ValueError, AttributeError):
            path = owner.path_from_id(name) if isinstance(owner, bpy.types.bpy_struct) else owner.path_from_id()
            self._assigned[uid].setdefault(path, self._line())

    def note_updates(self, graph: Any) -> None:
        """Call from `depsgraph_update_post`."""
        for update in graph.updates:
            block = update.id.original
            if block.session_uid not in self._blocks and (update.is_updated_transform or update.is_updated_geometry):
                self._first(block)
        count = len(bpy.data.objects)
        if count < self._object_count and (line := self._line()):
            for name in set(self._objects).difference(bpy.data.objects.keys()):
                self._lines.setdefault(f"object:{name}", line)
        self._object_count = count

    def _living(self) -> dict[int, Any]:
        found = {}
        for block, _ in self._blocks.values():
            with suppress(ReferenceError):
                found[block.session_uid] = block
        return found

    def settle(self) -> None:
        """Evaluates what was touched as opening the file would, and refuses if that undoes an assignment."""
        living, assigned = self._living(), []
        for uid in self._filled & living.keys():
            living[uid].update_tag()
        edits_curves = any(block.id_type == "ACTION" for block in living.values())
        for uid in () if edits_curves else (self._assigned.keys() & living.keys()) - self._keyed:
            block, lines = living[uid], self._assigned[uid]
            for path in lines.keys() & {curve.data_path for curve in playing_curves(block)} if lines else ():
                assigned.append((block, path, lines[path], plain(block.path_resolve(path))))
        if assigned or edits_curves or self._keyed:
            scene = bpy.context.scene
            scene.frame_set(scene.frame_current, subframe=scene.frame_subframe)
        for block, path, line, value in assigned:
            if plain(block.path_resolve(path)) != value:
                message = (
                    f"line {line}: {path} of {quoted(block.name)} is animated or driven, so Blender would undo that"
                )
                next_step = "key the value with keyframe_insert, or first remove or mute what sets it"
                raise Refusal("operation-failed", message, next_step, {"line": line})

    def lines(self) -> dict[str, int]:
        """By `kind:name`, both as each was named when touched and as it is now."""
        now: dict[str, int] = {}
        for uid, block in self._living().items():
            now.setdefault(blocks.label(_holder(block)), self._blocks[uid][1])
        return now | self._lines
