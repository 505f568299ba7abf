"""Blendgate's verbs for scripts, also inside the artist's window."""

import json
from pathlib import Path
from typing import Any

import bpy

from . import _core, command
from .window import following


def _call(arguments: list[str], given: bytes | None, project: str | Path | None, file: str | Path | None) -> Any:
    own = None if project else command.home_of(bpy.data.filepath)
    home = command.Home(own.root if own else Path(project or "."), str(file) if file else own and own.file)
    # A script's own edits have not been through the depsgraph yet, and it expects to see the result when this returns.
    if peer := following.State.peer:
        peer.stir(is_edit=False)
    words = [*arguments, *([] if given is None else ["-"])]
    data = following.wait_for(command.Running(home, words, "python", given or b""))["data"]
    if peer and peer is following.State.peer and _core.version_of(peer.path) != peer.known_version:
        peer.is_asked = True
        try:
            following.wait_for(command.Running(peer.home, ["sync"], "panel"))
        finally:
            peer.is_asked = False
    return data


def run(*arguments: str, payload: Any = None, project: str | Path | None = None, file: str | Path | None = None) -> Any:
    """Runs any verb, and gives its `data`. By default on the open file and in its project, or else in this folder's."""
    return _call(list(arguments), None if payload is None else json.dumps(payload).encode(), project, file)


def apply(
    payload: Any, key: str | None = None, project: str | Path | None = None, file: str | Path | None = None
) -> Any:
    """Applies a batch to the project's scene, and gives the receipt. Raises `Refusal` with nothing changed."""
    return run("apply", *([f"--key={key}"] if key else []), payload=payload, project=project, file=file)


def python(
    code: str | None = None,
    scope: Any = None,
    expect: Any = None,
    key: str | None = None,
    look: bool = False,
    held: str | None = None,
    project: str | Path | None = None,
    file: str | Path | None = None,
) -> Any:
    """Runs code on the project's scene, in its worker. Gives `stdout`, `result` and the receipt."""
    texts = {"scope": scope and json.dumps(scope), "expect": expect and json.dumps(expect), "key": key, "held": held}
    options = [f"--{name}={text}" for name, text in texts.items() if text] + ["--look"] * look
    return _call(["python", *options], None if code is None else code.encode(), project, file)
