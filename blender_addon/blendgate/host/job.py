"""The Blender that the engine starts for one script or render. It reads `job.json` and leaves `result.json`."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy

from .. import progress
from ..errors import Refusal
from ..rendering import jobs
from ..scripting import running
from . import memory


def main(folder: str) -> None:
    job = json.loads(Path(folder, "job.json").read_text(encoding="utf-8"))
    functions: dict[str, Callable[..., dict[str, Any]]] = {
        "execute": running.execute,
        "render": jobs.render,
        "plan_render": jobs.plan_render,
    }
    progress.watch_renders()
    memory.limit_to_free()
    try:
        ended = {"done": {**functions[job["function"]](**job["arguments"]), "blender": bpy.app.version_string}}
    except Exception as error:
        ended = {"failed": Refusal.of(error).fields()}
    Path(folder, "result.json").write_text(json.dumps(ended))
    sys.stdout.flush()
    # Neither a large scene nor a thread that a script left may hold up the answer.
    os._exit(0)
