"""`blendgate setup blender`: has Blender install and enable the extension for this user."""

import importlib
import json
import shutil
import tempfile
from pathlib import Path

import bpy

from ..command import INSTALLED_BY
from . import archive

REPOSITORY = "user_default"
MODULE = f"bl_ext.{REPOSITORY}.blendgate"


def main(command: str) -> None:
    """Unpacks it here, because Blender's own installer needs a Python program that some builds cannot start."""
    home = Path(next(each for each in bpy.context.preferences.extensions.repos if each.module == REPOSITORY).directory)
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home, prefix=".") as folder:
        shutil.unpack_archive(archive.write(Path(folder)), Path(folder, "new"))
        Path(folder, "new", INSTALLED_BY).write_text(command, encoding="utf-8")
        if (home / "blendgate").exists():
            (home / "blendgate").rename(Path(folder, "old"))
        Path(folder, "new").rename(home / "blendgate")
    # The bpy module starts without the user's preferences, and saving would put the factory's in their place.
    enabled = not (bpy.app.factory_startup and Path(bpy.utils.user_resource("CONFIG"), "userpref.blend").exists())
    if enabled:
        importlib.invalidate_caches()
        bpy.ops.preferences.addon_enable(module=MODULE)
        bpy.context.preferences.addons[MODULE].preferences.command = command
        bpy.ops.wm.save_userpref()
    print("\nBLENDGATE", json.dumps([str(home / "blendgate"), enabled]), flush=True)
