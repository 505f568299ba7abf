"""Runs agents' code in the worker, call after call, with the same variables."""

import ast
import importlib
import io
import json
import math
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

import bpy
import bmesh
import mathutils

from .. import _core
from ..errors import Refusal
from ..inspection.values import plain
from ..scene import blocks, files
from . import mistakes, restraints, running, touches
from .context import Context
from .references import References

# The engine reads this first note, and knows whether an earlier worker had variables.
_FRESH = "fresh"
_MAX_PRINTED = 1 << 20
# What code makes in one call to use in the next. Blender saves none of them without a user.
_KEPT_UNUSED = {"MATERIAL", "NODETREE", "IMAGE", "ACTION", "WORLD", "TEXTURE"}


class _Printed(io.StringIO):
    left_out = 0

    def write(self, text: str) -> int:
        room = max(0, _MAX_PRINTED - self.tell())
        self.left_out += max(0, len(text) - room)
        super().write(text[:room])
        return len(text)

    def last_line(self) -> str:
        return self.getvalue()[-200:].rstrip().rpartition("\n")[2]

    def text(self) -> str:
        more = f"\n[{self.left_out} more characters were printed; write long output to a file in OUTPUT]"
        return self.getvalue().encode(errors="backslashreplace").decode() + (more if self.left_out else "")


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


class Interpreter:
    def __init__(self, on_unseen_update: Callable[[], None]) -> None:
        self._on_unseen_update, self._calls, self._can_undo = on_unseen_update, 0, False
        self._main = ModuleType("__main__")
        self._variables = self._main.__dict__
        self._variables |= {"bpy": bpy, "bmesh": bmesh, "math": math, "mathutils": mathutils, touches.HOOK: self._touch}
        self._variables |= {name: getattr(mathutils, name) for name in ("Vector", "Matrix", "Euler", "Quaternion")}
        # The version of each of the project's modules, as it was imported.
        self._modules: dict[str, tuple[str, str | None]] = {}
        self.references = References(self._variables)
        # While code runs.
        self.touches: touches.Touches | None = None
        # The line of the last call that first touched each data-block.
        self.lines: dict[str, int] = {}
        sys.dont_write_bytecode = True

    def _touch(self, value: Any, name: str, is_assignment: bool) -> Any:
        return self.touches.note(value, name, is_assignment) if self.touches else value

    def run(
        self,
        caller: _core.Conversation | None,
        code: str,
        root: str,
        output_dir: str,
        delivered_to: str,
        seconds: float,
        context: dict[str, Any] | None,
    ) -> dict[str, Any]:
        notes, printed = [] if self._calls else [_FRESH], _Printed()
        self._calls += 1
        name = mistakes.file_name(self._calls)
        try:
            tree = running.parse(code, name)
            self._prepare(tree, root, output_dir, notes)
            newest = blocks.newest_uid()
            self.touches = followed = touches.Touches(name)
            with (
                restraints.on_this_scene(root, notes, self._on_unseen_update),
                redirect_stdout(printed),
                redirect_stderr(printed),
                restraints.watched(caller, seconds, printed.last_line),
            ):
                result = running.as_json(self._evaluate(tree, name, output_dir, context), output_dir, delivered_to)
                _leave_modes(notes)
                followed.settle()
            self.touches, self.lines = None, followed.lines()
            _keep_unused(newest, notes)
            bpy.context.view_layer.update()
        except BaseException as error:
            refusal = _refusal_of(error, name, seconds, "OUTPUT" if context is None else "ctx.output_dir")
            refusal.details |= {"stdout": printed.text(), "notes": notes}
            raise refusal from None
        finally:
            self.touches = None
            self._note_modules(root)
        return {"stdout": printed.text().replace(output_dir, delivered_to), "result": result, "notes": notes}

    def _prepare(self, tree: ast.Module, root: str, output_dir: str, notes: list[str]) -> None:
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        self.references.stale -= {node.id for node in names if isinstance(node.ctx, ast.Store)}
        if stale := sorted(self.references.stale & {node.id for node in names}):
            notes.append(f"stale, since what they referred to was removed or rolled back: {_some(stale)}")
        touches.add_hooks(tree)
        self._variables["OUTPUT"] = Path(output_dir)
        # Last, so that the project cannot stand in for a module of Blender's or Python's.
        if root not in sys.path:
            sys.path.append(root)
        importlib.invalidate_caches()
        if any(_core.version_of(file) != version for file, version in self._modules.values()):
            for module in self._modules:
                sys.modules.pop(module, None)
            self._modules = {}
        bpy.context.preferences.edit.undo_steps = 2
        bpy.ops.ed.undo_push(message="Before")
        self._can_undo = True

    def _note_modules(self, root: str) -> None:
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__") or ""
            if name not in self._modules and file.startswith(root) and "site-packages" not in file:
                self._modules[name] = file, _core.version_of(file)

    def _evaluate(self, tree: ast.Module, name: str, output_dir: str, context: dict[str, Any] | None) -> Any:
        if context is not None:
            ctx = Context(context["args"], context["inputs"], output_dir)
            if context["look"]:
                ctx.apply_look(context["look"])
            return running.call_run(tree, name, ctx, {touches.HOOK: self._touch})
        # Dataclasses and pickle look a script's classes up there.
        real_main, sys.modules["__main__"] = sys.modules["__main__"], self._main
        try:
            return plain(running.evaluate(tree, name, self._variables))
        except SystemExit as ending:
            if ending.code:
                raise
            return None
        finally:
            sys.modules["__main__"] = real_main

    def forget_edit(self) -> None:
        """Call when an edit is accepted."""
        self._can_undo = False
        self.references.forget_edit()

    def undo(self, file: str) -> bool:
        """Takes the last call back. Says whether the diff confirms that Blender now holds what `file` does."""
        can_undo, self._can_undo = self._can_undo, False
        # Undo restores neither pixels nor linked data, and the diff sees neither.
        if not can_undo or bpy.data.filepath != file or bpy.data.libraries or files.painted_images():
            return False
        try:
            with self.references.kept(), tempfile.TemporaryDirectory() as folder:
                _leave_modes([])
                bpy.ops.ed.undo_push(message="Refused")
                bpy.ops.ed.undo()
                blocks.remove_unused()
                for image in bpy.data.images:
                    image.buffers_free()
                files.save_copy(copy := str(Path(folder, "undone.blend")))
                return not json.loads(_core.compare(file, copy))
        except (RuntimeError, Refusal, _core.CoreError):
            return False


def _leave_modes(notes: list[str]) -> None:
    """Edit and Sculpt Mode work on a copy, which the file and the checks would not see."""
    if bpy.context.mode not in ("OBJECT", "POSE"):
        bpy.ops.object.mode_set(mode="OBJECT")
        notes.append("each call ends in Object Mode")


def _keep_unused(newest: int, notes: list[str]) -> None:
    made = [block for block in blocks.unused() if block.session_uid > newest]
    if kept := [block for block in made if block.id_type in _KEPT_UNUSED]:
        for block in kept:
            block.use_fake_user = True
        notes.append(f"unused so far, and kept by a fake user: {_some([block.name for block in kept])}")
    if lost := [block.name for block in made if block.id_type in ("OBJECT", "COLLECTION")]:
        notes.append(f"linked into no scene, and so not kept: {_some(lost)}")


def _refusal_of(error: BaseException, name: str, seconds: float, output_folder: str) -> Refusal:
    if not isinstance(error, restraints.Stopped):
        return mistakes.refusal_of(error, name, output_folder)
    line = mistakes.line_of(error, name)
    message = f"the code was stopped at line {line} after {seconds:g} s, and rolled back"
    return Refusal("timeout", message, "make it quicker, or give a longer timeout", {"line": line})
