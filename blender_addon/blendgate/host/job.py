"""The Blender that the engine starts for one script or render. It reads `job.json` and leaves `result.json`."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import bpy

from .. import progress
from ..errors import Refusal
from ..rendering import jobs
from ..scene import drivers, files
from ..scripting import running
from . import memory


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    """One request, as a warm Blender would answer it."""
    from .session import Session

    result = getattr(Session(cast(Any, None)), request.pop("request"))(**request)
    return {"answer": json.loads(result) if isinstance(result, str) else result}


def _trust(scripts: str, source: dict[str, str]) -> None:
    """The file is first opened with its Python off, to see that this is the Python which the user trusts."""
    files.load(source["path"])
    files.demand_unchanged(source)
    if drivers.scripts()["hash"] != scripts:
        raise Refusal("busy", "the file's scripts changed while it was being opened", "try again")
    files.Trust.is_given = True


def main(folder: str) -> None:
    job = json.loads(Path(folder, "job.json").read_text(encoding="utf-8"))
    functions: dict[str, Callable[..., dict[str, Any]]] = {
        "execute": running.execute,
        "answer": _answer,
        "render": jobs.render,
        "plan_render": jobs.plan_render,
    }
    progress.watch_renders()
    memory.limit_to_free()
    try:
        if scripts := job["arguments"].pop("trusted", None):
            _trust(scripts, job["arguments"].get("request", job["arguments"])["source"])
        ended = {"done": {**functions[job["function"]](**job["arguments"]), "blender": bpy.app.version_string}}
    except Exception as error:
        ended = {"failed": Refusal.of(error).fields()}
    Path(folder, "result.json").write_text(json.dumps(ended))
    sys.stdout.flush()
    # Neither a large scene nor a thread that a script left may hold up the answer.
    os._exit(0)
