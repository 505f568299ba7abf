"""Runs a script's `run(ctx)`, on its own or as an edit."""

import json
import linecache
import os
import sys
import time
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import bpy

from .. import files, uses
from ..errors import Refusal
from ..survey import Survey
from .context import Context

_NAME = "<script>"
_MAX_RESULT = 16 << 20


def _call(source: str, ctx: Context) -> Any:
    linecache.cache[_NAME] = (len(source), None, source.splitlines(keepends=True), _NAME)
    module = sys.modules["script"] = ModuleType("script")
    try:
        code = compile(source, _NAME, "exec")
    except SyntaxError as error:
        raise Refusal(
            "syntax-error", f"line {error.lineno}: {error.msg}", "correct the script", {"line": error.lineno}
        ) from error
    try:
        exec(code, module.__dict__)
        if not callable(run := getattr(module, "run", None)):
            raise Refusal("exec-error", "the script defines no run(ctx)", "put its work in `def run(ctx):`")
        return run(ctx)
    except BaseException as error:
        if (refusal := Refusal.of(error)).code == "disk-full" or refusal is error:
            raise refusal from None
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _NAME]
        trace = "".join(
            [
                "Traceback (most recent call last):\n",
                *traceback.format_list(own),
                *traceback.format_exception_only(error),
            ]
        )
        details = {"traceback": trace, "line": own[-1].lineno if own else None}
        raise Refusal("exec-error", f"the script failed\n{trace.strip()}", "correct the script", details) from error


def _as_json(result: Any, output_dir: str, delivered_to: str) -> Any:
    """The outputs are moved to their folder only once the script has succeeded, so their paths are rewritten."""

    def path_as_text(value: Any) -> str:
        if not isinstance(value, os.PathLike):
            raise TypeError(f"it holds a {type(value).__name__}")
        return str(value)

    try:
        text = json.dumps(result, allow_nan=False, default=path_as_text)
    except (TypeError, ValueError, RecursionError) as error:
        raise Refusal(
            "exec-error", f"what run returned is not JSON: {error}", "return numbers, text, lists and dicts"
        ) from error
    if len(text) > _MAX_RESULT:
        raise Refusal(
            "exec-error", f"what run returned is over {_MAX_RESULT >> 20} MiB", "write it to a file in ctx.output_dir"
        )
    return json.loads(text.replace(json.dumps(output_dir)[1:-1], json.dumps(delivered_to)[1:-1]))


def execute(
    source: str,
    args: Any,
    blend: str | None,
    ifc: str | None,
    inputs: list[str],
    look: str | None,
    output_dir: str,
    delivered_to: str,
) -> dict[str, Any]:
    files.load(blend) if blend else files.load_empty()
    ctx = Context(args, inputs, output_dir)
    if ifc:
        ctx.import_ifc(ifc)
    if look:
        ctx.apply_look(look)
    return {"result": _as_json(_call(source, ctx), output_dir, delivered_to), "ifc": ctx.ifc}


def edit(
    folder: Path,
    source: str,
    args: Any,
    blend: str,
    ifc: None,
    inputs: list[str],
    look: str | None,
    output_dir: str,
    delivered_to: str,
    waivers: list[Any],
) -> dict[str, Any]:
    files.load(blend)
    survey, ctx = Survey(), Context(args, inputs, output_dir)
    survey.scan(bpy.data.scenes)
    survey.mark()
    files.save_copy(str(folder / "before.blend"))
    (folder / "ready").touch()
    while not (folder / "go").exists():
        time.sleep(0.002)
    if look:
        ctx.apply_look(look)
    result = _as_json(_call(source, ctx), output_dir, delivered_to)
    files.leave_edit_mode()
    bpy.context.view_layer.update()
    files.pack_painted(except_for=set())
    survey.forget()
    survey.scan(bpy.data.scenes)
    uses.follow(output_dir, delivered_to)
    files.save_copy(str(folder / "after.blend"))
    return {"result": result, "inspection": json.loads(survey.inspect(None, ([], waivers), bpy.context.scene.name))}
