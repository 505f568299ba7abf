"""`render`: which frames are wanted, where they are kept, and where else they may come from."""

import hashlib
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import bpy

from .. import compat
from ..errors import Refusal, Unknown
from ..inspection import needs
from ..progress import frames_of
from ..scene import files, uses
from ..scene.scenes import demand_within_pixel_limit, played_by, scene_named, use_camera
from ..scene.temporary import Temporary
from . import cameras, encoding, frames, pictures
from .output import PICTURES, describe, use_format
from .store import Frames

_DRAFT_SAMPLES = 8
_PNG_END = b"IEND\xaeB`\x82"


def _hash(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _choose_shot(scene: Any, camera: str | None, view_layer: str | None) -> None:
    if camera:
        cameras_by_name = {obj.name_full: obj for obj in scene.objects if obj.type == "CAMERA"}
        if camera not in cameras_by_name:
            raise Unknown("camera", camera, cameras_by_name)
        use_camera(Temporary(), scene, cameras_by_name[camera])
    if view_layer:
        if view_layer not in scene.view_layers:
            raise Unknown("view layer", view_layer, scene.view_layers.keys())
        for layer in scene.view_layers:
            layer.use = layer.name == view_layer
        tree = compat.compositor(scene)
        for node in tree.nodes if tree else ():
            if node.type == "R_LAYERS" and node.scene == scene:
                node.layer = view_layer


def _set_up(path: str, scene: str | None, turntable: bool, draft: bool, shot: dict[str, Any]) -> Any:
    files.load(path)
    chosen = scene_named(scene)
    _choose_shot(chosen, shot["camera"], shot["view_layer"])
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
        shot: dict[str, Any],
        waivers: list[Any],
        store: str,
        key: str,
        output: str,
    ) -> None:
        self.scene = _set_up(source["path"], scene, turntable, draft, shot)
        files.demand_unchanged(source)
        self.output, self.notes = Path(output), list[str]()
        self.is_own_codec = encoding.has_codec_for(self.scene, self.output)
        self._choose_format(shot)
        self._choose_frames(frames, turntable)
        unheard = () if self.is_video else (bpy.types.Sound,)
        roots = [block for block in needs.shown_by(self.scene) if not isinstance(block, unheard)]
        needs.demand_met(self.scene, self.wanted[-1], waivers, roots, unheard)
        self.uses = list(uses.uses())
        self.used = {path: _hash(path) for use in self.uses for path in use.paths}
        asked = shot["camera"], shot["view_layer"], shot["passes"], self.format, files.Trust.is_given
        used = [(path.name, digest) for path, digest in self.used.items()]
        content = repr((key, bpy.app.version_string, self.scene.name, asked, used))
        self.store = Frames(Path(store, hashlib.sha256(content.encode()).hexdigest()), self.scene.render.file_extension)
        self.store.folder.mkdir(exist_ok=True)
        # Its time says when it was last used. A confined Blender can set that only by making a file in it.
        tempfile.NamedTemporaryFile(dir=self.store.folder).close()

    def _choose_format(self, shot: dict[str, Any]) -> None:
        kind, own = self.output.suffix.lower(), describe(self.scene)
        self.is_video, was_movie = kind in encoding.VIDEOS, self.scene.render.is_movie_format
        named = shot["format"] and f".{shot['format'].lower().lstrip('.')}"
        suffix = ".png" if self.is_video else kind if kind in PICTURES else named
        use_format(Temporary(), self.scene, suffix, shot["depth"], shot["passes"])
        self.format = describe(self.scene)
        if self.format != own and not (self.is_video or was_movie or shot["depth"] or shot["passes"]):
            self.notes.append(f"the scene is set to {own}; a folder as the output would get that")

    def _choose_frames(self, asked: list[int] | None, turntable: bool) -> None:
        self.wanted, now = frames_of(self.scene), self.scene.frame_current
        is_picture = self.output.suffix.lower() in PICTURES and not turntable
        # The one frame of a video in which nothing moves.
        self.is_held = False
        if asked:
            self.wanted = range(asked[0], asked[1] + 1, asked[2])
        elif is_picture:
            self.wanted = range(now, now + 1)
        elif len(self.wanted) > 1 and not frames.is_animated(self.scene):
            self.notes.append("nothing in the scene is animated, so one frame was rendered")
            self.is_held, self.wanted = self.is_video, self.wanted if self.is_video else range(now, now + 1)

    @property
    def to_render(self) -> range:
        return self.wanted[:1] if self.is_held else self.wanted


def _gather(folders: list[str], plan: _Plan, into: Frames) -> None:
    seen: dict[tuple[Path, int], Path] = {}
    for file in (file for folder in folders for file in sorted(Path(folder).iterdir())):
        numbered = (
            re.search(r"\d+$", file.stem) if PICTURES.get(file.suffix.lower()) == PICTURES.get(into.suffix) else None
        )
        if numbered and (frame := int(numbered[0])) in plan.wanted:
            if (other := seen.setdefault((file.parent, frame), file)) != file:
                message = f"{other.name} and {file.name} are both frame {frame}"
                raise Refusal("invalid-input", message, "give folders that hold one pass each")
            if into.suffix == ".png" and not file.read_bytes().endswith(_PNG_END):
                raise Refusal("invalid-file", f"{file.name} is cut short", "render that frame again")
            shutil.copyfile(file, into.file(frame))


def _preview(plan: _Plan, is_fresh: bool) -> Path:
    """A picture that any program can show: the first frame or, in other formats, the last one that was rendered."""
    if plan.store.suffix in (".png", ".jpg"):
        return plan.store.file(plan.wanted[0])
    path = plan.store.folder / "preview.png"
    if is_fresh:
        use_format(Temporary(), plan.scene, ".png", depth=8)
        next(image for image in bpy.data.images if image.type == "RENDER_RESULT").save_render(
            str(path), scene=plan.scene
        )
    return path


def render(assemble: list[str], from_farm: bool, **asked: Any) -> dict[str, Any]:
    """`from_farm` says that our own farm has filled the store."""
    plan = _Plan(**asked)
    # Nobody vouches for another farm's frames, so they stay out of the store.
    with tempfile.TemporaryDirectory() as gathered:
        store, device, reused = plan.store._replace(folder=Path(gathered)) if assemble else plan.store, "a farm", 0
        _gather(assemble, plan, store)
        if is_here := not assemble and not from_farm:
            device, reused = frames.choose_device(plan.scene), frames.render(plan.scene, plan.to_render, store)
        store.demand_all(plan.to_render)
        for frame in store.missing(plan.wanted):
            os.link(store.file(plan.wanted[0]), store.file(frame))
        preview = None if assemble else str(_preview(plan, is_here and reused < len(plan.to_render)))
        encoding.deliver(plan.scene, plan.wanted, store, plan.output, plan.is_own_codec)
    return {
        "frames": len(plan.wanted),
        "reused": reused,
        "device": device,
        "format": plan.format,
        "notes": plan.notes,
        "scene": plan.scene.name,
        "range": [plan.wanted[0], plan.wanted[-1], plan.wanted.step],
        "caches": [str(path) for use in plan.uses if use.is_cache for path in use.paths],
        "preview": preview,
    }


def plan_render(**asked: Any) -> dict[str, Any]:
    """What the farm's client needs: the frames to render, and each file with its hash."""
    plan, path, shot = _Plan(**asked), Path(asked["source"]["path"]), asked["shot"]
    needed = {str(file): digest for file, digest in {path: _hash(path), **plan.used}.items() if digest}
    options = {"scene": plan.scene.name, **shot, "format": plan.store.suffix[1:], "passes": ",".join(shot["passes"])}
    options["waive"] = "missing-file,unbaked-simulation,blocked-driver"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]
    flags += [f"--{name}" for name in ("turntable", "draft") if asked[name]]
    return {
        "folder": str(plan.store.folder),
        "blend": str(path),
        "files": needed,
        "missing": plan.store.missing(plan.to_render),
        "total": len(plan.to_render),
        "settings": {"flags": flags, "series": bpy.app.version[:2], "suffix": plan.store.suffix},
    }
