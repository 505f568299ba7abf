"""Renders what is on screen to the artist's own output path, beside their work."""

import json
import math
import shutil
from pathlib import Path
from typing import Any

from .. import _core, command, progress
from ..errors import Refusal
from ..window.following import State
from . import board
from .board import Board
from .layout import DIALOG_WIDTH, Button, paragraph


class Job:
    running: command.Running | None = None
    # Its copy of the scene and its progress file are here.
    folder: Path | None = None
    is_cancelled = False
    # Of this job, of a render in the window, or of an agent's.
    progress: dict[str, Any] | None = None
    made: str | None = None


def _files(scene: Any) -> list[Path]:
    frames = [scene.frame_start] if scene.render.is_movie_format else progress.frames_of(scene)
    return [Path(scene.render.frame_path(frame=frame)) for frame in frames]


class Render(Button):
    """Render the animation as it is on screen, to the scene's output path, while you go on working"""

    bl_idname, bl_label = "blendgate.render", "Render Animation"

    def invoke(self, context: Any, _event: Any) -> set[str]:
        if any(file.exists() for file in _files(context.scene)):
            return context.window_manager.invoke_props_dialog(self, width=DIALOG_WIDTH, confirm_text="Replace")
        return self.execute(context)

    def draw(self, context: Any) -> None:
        there = [file for file in _files(context.scene) if file.exists()]
        more = f" and {len(there) - 1} more" if len(there) > 1 else ""
        paragraph(self.layout, None, f"This replaces {there[0].name}{more} in {there[0].parent}." if there else "")

    def press(self, context: Any) -> None:
        import tempfile

        from ..scene import files

        if not (peer := State.peer) or Job.running:
            raise Refusal("busy", "A render is running already, or this file is in no project.", "")
        scene = context.scene
        Job.folder, Job.is_cancelled, Job.made = Path(tempfile.mkdtemp(prefix="blendgate-")), False, None
        with peer.working():
            files.save_copy(copy := str(Job.folder / Path(peer.path).name), relative_remap=True)
        # Blender looks for point caches beside the file.
        if (caches := Path(peer.path).with_name(f"blendcache_{Path(peer.path).stem}")).is_dir():
            shutil.copytree(caches, Job.folder / caches.name)
        first = _files(scene)[0]
        prefix = first.name.removesuffix(f"{scene.frame_start:04}{first.suffix}")
        output = (
            first
            if scene.render.is_movie_format
            else first.with_name(prefix + first.suffix)
            if prefix
            else first.parent
        )
        frames = f"{scene.frame_start}-{scene.frame_end}:{scene.frame_step}"
        words = ["render", copy, f"--scene={scene.name}", f"--frames={frames}", f"--output={output}"]
        Job.running = command.Running(
            peer.home, words, "panel", more={"BLENDGATE_PROGRESS_FILE": str(Job.folder / "progress")}
        )


class Cancel(Button):
    """Stop the render. Its finished frames are kept for the next one"""

    bl_idname, bl_label = "blendgate.cancel", "Cancel"

    def press(self, context: Any) -> None:
        if Job.running:
            Job.is_cancelled = True
            Job.running.cancel()
        elif State.home:
            (State.home.root / ".blendgate/local/cancel").touch()


def _last_record(file: Path) -> dict[str, Any] | None:
    try:
        record = json.loads(file.read_bytes().splitlines()[-1])
    except (OSError, ValueError, IndexError):
        return Job.progress or {"phase": "start", "done": 0, "total": 1, "cancellable": True}
    return {**(record[1] if isinstance(record, list) else record), "cancellable": True}


def _progress() -> dict[str, Any] | None:
    if latest := progress.reporter.latest():
        return {**json.loads(latest), "cancellable": False}
    if Job.running and Job.folder:
        return _last_record(Job.folder / "progress")
    mark = State.home and State.home.root / ".blendgate/local/rendering"
    lock = mark and mark.exists() and _core.Lock.take(mark)
    if lock:
        lock.release()
    return _last_record(mark.with_name("progress.json")) if mark and lock is None else None


def tick() -> float:
    if Job.running and Job.running.is_done():
        try:
            Job.made = Job.running.reply()["data"]["path"]
        except Refusal as refusal:
            Board.refusal = None if Job.is_cancelled else refusal
        Job.running = None
        stop()
    if (now := _progress()) != Job.progress:
        Job.progress = now
        board.redraw()
    return 0.25 if now else math.inf


def stop() -> None:
    if Job.running:
        Job.running.cancel()
    if Job.folder:
        shutil.rmtree(Job.folder, ignore_errors=True)
    Job.running, Job.folder = None, None


def draw(layout: Any, _context: Any) -> None:
    if running := Job.progress:
        row = layout.row(align=True)
        text = f"{running['phase'].title()} {running['done']} / {running['total']}"
        row.progress(factor=running["done"] / max(running["total"], 1), text=text)
        if running["cancellable"]:
            row.operator("blendgate.cancel", text="", icon="X")
    elif State.peer and not State.left:
        (row := layout.row(align=True)).operator("blendgate.render", icon="RENDER_ANIMATION")
        if Job.made:
            row.operator("wm.path_open", text="Open", icon="FILE_FOLDER").filepath = Job.made


CLASSES = (Render, Cancel)
