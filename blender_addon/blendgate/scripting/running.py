"""Runs a script's text: top-level code for `python`, and its `run(ctx)` for `exec`."""

import ast
import json
import linecache
import os
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import _core
from ..errors import Refusal
from ..scene import files
from . import mistakes
from .context import Context

_MAX_RESULT = 16 << 20


def parse(source: str, name: str) -> ast.Module:
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    try:
        tree = ast.parse(source, name)
        # Some mistakes, such as `return` outside a function, are found only by compiling.
        compile(tree, name, "exec")
    except SyntaxError as error:
        details = {"line": error.lineno}
        raise Refusal("syntax-error", f"line {error.lineno}: {error.msg}", "correct the script", details) from error
    return tree


def evaluate(tree: ast.Module, name: str, variables: dict[str, Any]) -> Any:
    """Gives the value of the last statement, if that is an expression."""
    last = tree.body[-1] if tree.body else None
    statements = tree.body[:-1] if isinstance(last, ast.Expr) else tree.body
    exec(compile(ast.Module(statements, []), name, "exec"), variables)
    return eval(compile(ast.Expression(last.value), name, "eval"), variables) if isinstance(last, ast.Expr) else None


def call_run(tree: ast.Module, name: str, ctx: Context, variables: dict[str, Any]) -> Any:
    """In a module of its own, which starts with `variables`."""
    module = sys.modules["script"] = ModuleType("script")
    module.__dict__.update(variables)
    evaluate(tree, name, module.__dict__)
    if not callable(run := getattr(module, "run", None)):
        raise Refusal("exec-error", "the script defines no run(ctx)", "put its work in `def run(ctx):`")
    return run(ctx)


def as_json(result: Any, output_dir: str, delivered_to: str) -> Any:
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
        message = f"the script's result is over {_MAX_RESULT >> 20} MiB"
        raise Refusal("exec-error", message, "write it to a file in the output folder")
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
    tells_changes: bool,
) -> dict[str, Any]:
    """`tells_changes` asks whether the script edited the scene that it was given, which is thrown away."""
    files.load(blend) if blend else files.load_empty()
    ctx, name = Context(args, inputs, output_dir), mistakes.file_name(0)
    if ifc:
        ctx.import_ifc(ifc)
    if look:
        ctx.apply_look(look)
    tree = parse(source, name)
    with tempfile.TemporaryDirectory() as folder:
        before, after = str(Path(folder, "before.blend")), str(Path(folder, "after.blend"))
        if tells_changes:
            files.save_copy(before)
        try:
            result = as_json(call_run(tree, name, ctx, {}), output_dir, delivered_to)
        except BaseException as error:
            raise mistakes.refusal_of(error, name, "ctx.output_dir") from error
        if tells_changes:
            files.save_copy(after)
        changed = tells_changes and bool(json.loads(_core.compare(before, after)))
    return {"result": result, "ifc": ctx.ifc, "changed": changed}
