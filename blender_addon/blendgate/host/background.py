"""The Blender that the engine starts: it serves one kind until it is stopped or has been idle for long."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

from .. import _core
from . import memory
from .session import Session

IDLE_SECONDS = 600.0


def watch(session: Session) -> Callable[[], None]:
    """Tells the session of every depsgraph update, until the function that it gives is called."""

    @bpy.app.handlers.persistent
    def on_update(_scene: Any, graph: Any) -> None:
        session.note_updates(graph)

    bpy.app.handlers.depsgraph_update_post.append(on_update)
    return lambda: bpy.app.handlers.depsgraph_update_post.remove(on_update)


def serve(project: str, file: str | None, kind: str, program: str) -> None:
    server = _core.Server.start(Path(project), kind, bpy.app.version_string, program, file)
    if server is None:
        return
    session = Session(server)
    unwatch = watch(session)
    idle = float(os.environ.get("BLENDGATE_IDLE_SECONDS", IDLE_SECONDS))
    try:
        last_heard = time.monotonic()
        while not session.stopping and time.monotonic() - last_heard < idle and os.path.isdir(project):
            if caller := server.next(min(idle, 2.0)):
                memory.limit_to_free()
                session.converse(caller)
                last_heard = time.monotonic()
    finally:
        unwatch()
        server.close()


def main(project: str, file: str | None, kind: str, program: str) -> None:
    serve(project, file, kind, program)
    sys.stdout.flush()
    with suppress(OSError):
        os.rmdir(bpy.app.tempdir)
    # Freeing a large scene block by block takes seconds, and nothing in it needs saving.
    os._exit(0)
