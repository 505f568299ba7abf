"""Turns a script's exception into a refusal: the line, the traceback and the real names nearest to a wrong one."""

import ast
import linecache
import re
import traceback
from collections.abc import Iterable
from contextlib import suppress
from types import TracebackType
from typing import Any

import bpy

from .. import _core
from ..errors import NextStep, Refusal, quoted

_PREFIX = "<script"
# With no near name, all are listed if there are no more than this.
_FEW = 32
_MAX_FRAMES = 12
_DENIED = re.compile(r"Permission denied|Read-only file system|Operation not permitted")


def file_name(call: int) -> str:
    """Each call has its own, since a function may fail long after the call that defined it."""
    return f"{_PREFIX} {call}>" if call else f"{_PREFIX}>"


def _owner_at(where: TracebackType) -> Any:
    """What the failing `owner.name` or `owner[key]` was asked of, if finding that again calls nothing."""
    frame = where.tb_frame
    _, end_line, _, end_column = list(frame.f_code.co_positions())[where.tb_lasti // 2]
    for node in ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))):
        if (
            isinstance(node, ast.Attribute | ast.Subscript)
            and (node.end_lineno, node.end_col_offset) == (end_line, end_column)
            and not any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node.value))
        ):
            return eval(compile(ast.Expression(node.value), "", "eval"), {**frame.f_globals, **frame.f_locals})
    raise LookupError


def _operators() -> list[str]:
    return [f"{group}.{name}" for group in dir(bpy.ops) for name in dir(getattr(bpy.ops, group))]


def _wrong_and_real(error: BaseException, where: TracebackType) -> tuple[str, Iterable[str]]:
    text = str(error)
    if found := re.search(r"""enum "(.*)" not found in (.*)|'(.*)' not found in (.*)""", text):
        return found[1] or found[3], re.findall(r"'([^']*)'", found[2] or found[4])
    if found := re.search(r'Calling operator "bpy\.ops\.(.*)" error, could not be found', text):
        return found[1], _operators()
    if found := re.search(r"Node type (\S+) undefined", text):
        return found[1], (name for name in dir(bpy.types) if "Node" in name and "Socket" not in name)
    if found := re.search(r'keyword "(.*)" unrecognized', text):
        lines = linecache.getlines(where.tb_frame.f_code.co_filename)
        group, name = re.findall(r"ops\.(\w+)\.(\w+)", lines[where.tb_lineno - 1])[-1]
        return found[1], getattr(getattr(bpy.ops, group), name).get_rna_type().properties.keys()[1:]
    if isinstance(error, KeyError) and (found := re.search(r'key "(.*)" not found', text)):
        return found[1], _owner_at(where).keys()
    if isinstance(error, AttributeError) and (found := re.search(r"no attribute '(.*?)'", text)):
        owner = _owner_at(where) if error.obj is None else error.obj
        return found[1], (name for name in dir(owner) if not name.startswith(("_", "bl_rna", "rna_type")))
    if isinstance(error, NameError) and error.name:
        return error.name, (name for name in where.tb_frame.f_globals if not name.startswith("_"))
    raise LookupError


def _hint(error: BaseException, where: TracebackType) -> str:
    if isinstance(error, ReferenceError):
        return "\nA variable has gone stale: what it referred to was removed or rolled back. Look it up again."
    # A hint is a courtesy, and must never hide the error itself.
    with suppress(Exception):
        wrong, real = _wrong_and_real(error, where)
        names = list(dict.fromkeys(real))
        if nearest := _core.nearest(wrong, names):
            return f"\nNearest in Blender {bpy.app.version_string}: {', '.join(map(quoted, nearest))}"
        if 0 < len(names) <= _FEW and not isinstance(error, NameError) and " not found in " not in str(error):
            return f"\nThere are: {', '.join(map(quoted, names))}"
    return ""


def _own_frames(error: BaseException) -> list[TracebackType]:
    found, where = [], error.__traceback__
    while where:
        found += [where] if where.tb_frame.f_code.co_filename.startswith(_PREFIX) else []
        where = where.tb_next
    return found


def line_of(error: BaseException, name: str) -> int | None:
    """The innermost line of this script that led to an error."""
    lines = (where.tb_lineno for where in reversed(_own_frames(error)) if where.tb_frame.f_code.co_filename == name)
    return next(lines, None)


def _traceback(error: BaseException, name: str) -> str:
    """From the script's first frame on, without Blender's and Blendgate's own."""
    folders = (*bpy.utils.script_paths(), __file__.rpartition("scripting")[0])
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(folders)]
    files = [file_name(0) if each.filename == name else each.filename for each in frames]
    lines = [
        f'  File "{file}", line {at.lineno}, in {at.name}\n    {at.line}\n'
        for file, at in zip(files, frames, strict=True)
    ]
    if len(lines) > _MAX_FRAMES:
        lines[_MAX_FRAMES // 2 : -_MAX_FRAMES // 2] = [f"  [{len(lines) - _MAX_FRAMES} more frames]\n"]
    return "".join(["Traceback (most recent call last):\n", *lines, *traceback.format_exception_only(error)])


def refusal_of(error: BaseException, name: str, output_folder: str) -> Refusal:
    """`output_folder` is what the script calls the folder that it may write to."""
    line, known = line_of(error, name), Refusal.of(error)
    if known is error or known.code == "disk-full" or isinstance(error, MemoryError):
        known.details |= {"line": line} if line else {}
        return known
    own, trace = _own_frames(error), _traceback(error, name)
    advice: list[str | NextStep] = ["correct the script"]
    if _DENIED.search(str(error)):
        advice = [
            f"a script has no network, reads only its project and inputs, and writes only into {output_folder}. ",
            *("Pictures come from ", NextStep("look"), " and ", NextStep("render")),
        ]
    message = f"the script failed\n{trace.strip()}{_hint(error, own[-1]) if own else ''}"
    return Refusal("exec-error", message, advice, {"traceback": trace, "line": line})
