"""The `ctx` that a script's `run` is given."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

from ..errors import Refusal
from ..ifc import building, looks
from ..progress import frames_of, report_progress
from ..rendering import cameras, encoding, frames
from ..rendering.output import PICTURES, use_format
from ..rendering.store import Frames
from ..scene.temporary import Temporary


class Context:
    def __init__(self, args: Any, inputs: list[str], output_dir: str) -> None:
        self.args, self.inputs, self.output_dir = args, [Path(file) for file in inputs], Path(output_dir)
        # The report of the first IFC that was imported.
        self.ifc: dict[str, Any] | None = None
        self._has_look = False

    def import_ifc(self, path: str | Path) -> list[Any]:
        """A further IFC is shifted as the first was, so that they line up."""
        objects, report = building.build(
            Path(path), bpy.context.scene.collection, self.ifc["shift"] if self.ifc else None
        )
        self.ifc = self.ifc or report
        bpy.context.scene["ifc_shift"] = report["shift"]
        return objects

    def elements(self) -> list[Any]:
        """The IFC's objects or, with no IFC, the meshes."""
        objects = bpy.context.scene.objects
        return [obj for obj in objects if "ifc_guid" in obj] or [obj for obj in objects if obj.type == "MESH"]

    def bounds(self) -> tuple[list[float], list[float]]:
        points = cameras.extent(bpy.context.scene)
        return points.min(axis=0).tolist(), points.max(axis=0).tolist()

    def frame_model(self, direction: str = "hero") -> Any:
        return cameras.frame(bpy.context.scene, direction, cameras.extent(bpy.context.scene))

    def apply_look(self, preset: str) -> None:
        report_progress("look", 0, 1, preset)
        looks.dress(self.elements(), preset)
        looks.light(bpy.context.scene)
        self._has_look = True
        report_progress("look", 1, 1, preset)

    def set_up(self, frames: int = 1) -> Any:
        """Gives the scene, with the length, size and samples that `args` asks for, and a look."""
        scene = bpy.context.scene
        try:
            scene.frame_start, scene.frame_end = 1, self.args.get("frames", frames)
            scene.render.resolution_x, scene.render.resolution_y = self.args.get("size", (1280, 720))
            scene.cycles.samples, scene.render.use_persistent_data = self.args.get("samples", 16), True
        except (TypeError, ValueError) as error:
            example = 'give them as in {"frames": 48, "size": [1280, 720], "samples": 16}'
            raise Refusal("invalid-input", "frames, size and samples take whole numbers", example) from error
        if not self._has_look:
            self.apply_look("realistic")
        return scene

    def progress(self, phase: str, done: int, total: int, message: str = "") -> None:
        report_progress(phase, done, total, message)

    def render_still(self, path: str | Path = "still.png") -> str:
        return self._render([bpy.context.scene.frame_current], path, (".png", ".jpg", ".jpeg"))

    def render_animation(self, path: str | Path = "animation.mp4") -> str:
        return self._render(frames_of(bpy.context.scene), path, (".mp4", ".png", ".jpg", ".jpeg", ""))

    def _render(self, wanted: Sequence[int], path: str | Path, kinds: Sequence[str]) -> str:
        scene, output = bpy.context.scene, (self.output_dir / path).resolve()
        if not output.is_relative_to(self.output_dir.resolve()):
            raise Refusal("exec-error", f"{path} is outside the output folder", "give a path inside ctx.output_dir")
        if output.suffix.lower() not in kinds:
            raise Refusal(
                "exec-error",
                f"{path} is of no kind that this can write",
                f"end it in {' or '.join(filter(None, kinds))}",
            )
        if self.ifc and not self._has_look:
            self.apply_look("realistic")
        if scene.camera is None and not scene.sequence_editor:
            self.frame_model()
        frames.choose_device(scene)
        with tempfile.TemporaryDirectory() as folder, Temporary() as temporary:
            use_format(temporary, scene, output.suffix.lower() if output.suffix.lower() in PICTURES else ".png")
            store = Frames(Path(folder), scene.render.file_extension)
            frames.render(scene, wanted, store)
            encoding.deliver(scene, wanted, store, output)
        return str(output)
