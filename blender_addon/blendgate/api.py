"""Blendgate's verbs for scripts, also inside the window that is the project's writer."""

import json
from pathlib import Path
from typing import Any

import bpy

from . import command
from .window import writer


def _call(arguments: list[str], given: bytes | None, project: str | Path | None) -> Any:
    folder = project or command.project_of(bpy.data.filepath) or Path.cwd()
    process = command.start(folder, [*arguments, *([] if given is None else ["-"])], "python")
    return writer.while_serving(lambda: command.finish(process, given))["data"]


def run(*arguments: str, payload: Any = None, project: str | Path | None = None) -> Any:
    """Runs any verb, and gives its `data`. By default in the project of the open file, or else of this folder."""
    return _call(list(arguments), None if payload is None else json.dumps(payload).encode(), project)


def apply(payload: Any, key: str | None = None, project: str | Path | None = None) -> Any:
    """Applies a batch to the project's scene, and gives the receipt. Raises `Refusal` with nothing changed."""
    return run("apply", *([f"--key={key}"] if key else []), payload=payload, project=project)


def python(
    code: str | None = None,
    scope: Any = None,
    expect: Any = None,
    key: str | None = None,
    look: bool = False,
    held: str | None = None,
    project: str | Path | None = None,
) -> Any:
    """Runs code on the project's scene, in its worker. Gives `stdout`, `result` and the receipt."""
    texts = {"scope": scope and json.dumps(scope), "expect": expect and json.dumps(expect), "key": key, "held": held}
    options = [f"--{name}={text}" for name, text in texts.items() if text] + ["--look"] * look
    return _call(["python", *options], None if code is None else code.encode(), project)
