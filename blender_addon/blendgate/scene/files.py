"""Loads and saves scene files."""

import os
import shutil
from pathlib import Path
from typing import Any

import bpy

from .. import _core, compat
from ..errors import Refusal, blender_text
from .temporary import Temporary

_SMALLEST_FILE = 1 << 20


class Trust:
    # The user has let the file's Python run, in this confined Blender.
    is_given = False


def absolute(stored: str, library: Any = None) -> Path:
    return Path(os.path.normpath(bpy.path.abspath(stored, library=library).replace("\\", "/")))


def _size(path: str) -> int:
    return Path(path).stat().st_size if Path(path).is_file() else 0


def load(path: str) -> None:
    """A window keeps its layout, and runs the file's scripts only if its artist has that switched on."""
    trusted = Trust.is_given or (
        not bpy.app.background
        and bpy.context.preferences.filepaths.use_scripts_auto_execute
        and not bpy.app.autoexec_fail
    )
    try:
        bpy.ops.wm.open_mainfile(filepath=path, load_ui=bpy.app.background, use_scripts=trusted)
    except RuntimeError as error:
        # Blender reports missing libraries as errors too, and opens the file all the same.
        if bpy.data.filepath != path or "Cannot read file" in str(error) or "Failed to read" in str(error):
            message = f"Blender {bpy.app.version_string} cannot open the file: {blender_text(error)}"
            raise Refusal("invalid-file", message, "open it in the Blender that saved it") from error
    leave_edit_mode()


def demand_unchanged(source: dict[str, str]) -> None:
    if _core.version_of(source["path"]) != source["version"]:
        raise Refusal("busy", "the scene file changed while it was being opened", "try again")


def leave_edit_mode() -> None:
    """Edit Mode works on a copy of the mesh, which would overwrite what operations do."""
    if bpy.context.mode.startswith("EDIT"):
        bpy.ops.object.mode_set(mode="OBJECT")


def load_empty() -> None:
    """Cycles, because it alone renders the same with and without a graphics card."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.render.resolution_x, scene.render.resolution_y = 1280, 720
    scene.cycles.samples = 64
    scene.cycles.use_denoising = compat.has_denoiser()


def save_copy(path: str, relative_remap: bool = False) -> None:
    """As a rule the copy is to take the scene file's place, so relative paths stay as they are."""
    with Temporary() as temporary:
        temporary.set(bpy.context.preferences.filepaths, file_preview_type="NONE")
        try:
            bpy.ops.wm.save_as_mainfile(filepath=path, copy=True, compress=False, relative_remap=relative_remap)
        except RuntimeError as error:
            # Blender's own words name whatever failed last, and it removes what it had written.
            if shutil.disk_usage(Path(path).parent).free < max(_SMALLEST_FILE, 2 * _size(bpy.data.filepath)):
                raise Refusal(
                    "disk-full", "the disk has no room for the scene", "free some disk space, then try again"
                ) from error
            if (refusal := Refusal.of(error)).code != "internal":
                raise refusal from error
            raise Refusal(
                "io", f"Blender could not save: {blender_text(error)}", "fix the cause, then try again"
            ) from error


def painted_images() -> set[int]:
    """The images whose pixels exist in memory only."""
    return {image.session_uid for image in bpy.data.images if image.is_dirty}


def pack_painted(except_for: set[int]) -> None:
    """A saved file holds no unsaved pixels, so an edit to them would go unseen and then be lost."""
    for image in bpy.data.images:
        if (
            image.is_dirty
            and image.type not in ("RENDER_RESULT", "COMPOSITING")
            and image.session_uid not in except_for
        ):
            image.pack()
