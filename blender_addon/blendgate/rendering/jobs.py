"""`render`: which frames are wanted, where they are kept, and where else they may come from."""

import hashlib
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import bpy

from ..errors import Refusal
from ..progress import frames_of
from ..scene import files, uses
from ..scene.scenes import demand_within_pixel_limit, played_by, scene_named
from ..scene.temporary import Temporary
from . import cameras, encoding, frames, pictures
from .store import demand_all, file_of, missing_from

_DRAFT_SAMPLES = 8
_PNG_END = b"IEND\xaeB`\x82"


def _hash(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _set_up(path: str, scene: str | None, turntable: bool, draft: bool) -> Any:
    files.load(path)
    chosen = scene_named(scene)
    if turntable:
        cameras.turntable(chosen)
    for each in played_by(chosen) if draft else ():
        pictures.draft(Temporary(), each, _DRAFT_SAMPLES, denoise=True)
        each.render.resolution_percentage = max(1, each.render.resolution_percentage // 2)
    demand_within_pixel_limit(chosen)
    return chosen


class _Plan:
    def __init__(
        self,
        source: dict[str, str],
        scene: str | None,
        frames: list[int] | None,
        turntable: bool,
        draft: bool,
        store: str,
        key: str,
        output: str,
    ) -> None:
        self.scene = _set_up(source["path"], scene, turntable, draft)
        files.demand_unchanged(source)
        self.output, self.wanted = Path(output), frames_of(self.scene)
        if frames:
            self.wanted = range(frames[0], frames[1] + 1, frames[2])
        elif self.output.suffix.lower() in (".png", ".jpg", ".jpeg") and not turntable:
            self.wanted = range(self.scene.frame_current, self.scene.frame_current + 1)
        self.used = {path: _hash(path) for use in uses.uses() for path in use.paths}
        content = repr(
            (key, bpy.app.version_string, self.scene.name, [(path.name, digest) for path, digest in self.used.items()])
        )
        self.folder = Path(store, hashlib.sha256(content.encode()).hexdigest())
        self.folder.mkdir(exist_ok=True)
        os.utime(self.folder)


def _gather(folders: list[str], plan: _Plan, into: Path) -> None:
    seen: dict[tuple[Path, int], Path] = {}
    for file in (file for folder in folders for file in sorted(Path(folder).iterdir())):
        if (numbered := re.search(r"(\d+)\.png$", file.name, re.IGNORECASE)) and int(numbered[1]) in plan.wanted:
            if (other := seen.setdefault((file.parent, int(numbered[1])), file)) != file:
                message = f"{other.name} and {file.name} are both frame {int(numbered[1])}"
                raise Refusal("invalid-input", message, "give folders that hold one pass each")
            if not file.read_bytes().endswith(_PNG_END):
                raise Refusal("invalid-file", f"{file.name} is cut short", "render that frame again")
            shutil.copyfile(file, file_of(into, int(numbered[1])))


def render(assemble: list[str], from_farm: bool, **asked: Any) -> dict[str, Any]:
    """`from_farm` says that our own farm has filled the store."""
    plan = _Plan(**asked)
    # Nobody vouches for another farm's frames, so they stay out of the store.
    with tempfile.TemporaryDirectory() as gathered:
        folder, device, reused = Path(gathered) if assemble else plan.folder, "a farm", 0
        _gather(assemble, plan, folder)
        if not assemble and not from_farm:
            device, reused = frames.choose_device(plan.scene), frames.render(plan.scene, plan.wanted, folder)
        demand_all(plan.wanted, folder)
        encoding.deliver(plan.scene, plan.wanted, folder, plan.output)
    span = [plan.wanted[0], plan.wanted[-1], plan.wanted.step]
    return {
        "frames": len(plan.wanted),
        "reused": reused,
        "device": device,
        "scene": plan.scene.name,
        "range": span,
        "first_frame": None if assemble else str(file_of(plan.folder, plan.wanted[0])),
    }


def plan_render(**asked: Any) -> dict[str, Any]:
    """What the farm's client needs: the frames to render, and each file with its hash."""
    plan, path = _Plan(**asked), Path(asked["source"]["path"])
    missing = missing_from(plan.folder, plan.wanted)
    needed = {str(file): digest for file, digest in {path: _hash(path), **plan.used}.items() if digest}
    settings = {
        "scene": plan.scene.name,
        "turntable": asked["turntable"],
        "draft": asked["draft"],
        "series": bpy.app.version[:2],
    }
    return {
        "folder": str(plan.folder),
        "blend": str(path),
        "files": needed,
        "missing": missing,
        "total": len(plan.wanted),
        "settings": settings,
    }
