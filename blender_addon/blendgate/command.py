"""Calls the `blendgate` command, which alone writes the journal and git."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import bpy

from . import _core
from .errors import Refusal

# What only a call needs is imported there, so that enabling the extension does not wait for it.
if TYPE_CHECKING:
    import subprocess

Reply = dict[str, Any]

# A file in the installed extension, which names the command that put it there.
INSTALLED_BY = "command.txt"


def program() -> str:
    import shutil
    import sysconfig

    addon = bpy.context.preferences.addons.get(__package__)
    named = os.environ.get("BLENDGATE_COMMAND") or (addon and addon.preferences and addon.preferences.command)
    if not named and (record := Path(__file__).with_name(INSTALLED_BY)).is_file():
        named = record.read_text(encoding="utf-8")
    found = shutil.which(named or "blendgate") or shutil.which("blendgate", path=sysconfig.get_path("scripts"))
    if found is None:
        next_step = "install Blendgate with pip, as its README says, then run `blendgate setup blender`"
        raise Refusal("no-blender", "the blendgate command was not found", next_step)
    return found


def start(folder: str | Path, arguments: list[str], author: str) -> "subprocess.Popen[bytes]":
    import subprocess

    environment = {**os.environ, "BLENDGATE_AUTHOR": author}
    if Path(bpy.app.binary_path).name.lower().startswith("blender"):
        environment.setdefault("BLENDGATE_BLENDER", bpy.app.binary_path)
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    hidden = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    return subprocess.Popen(
        [program(), "-C", folder, "--json", *arguments], env=environment, creationflags=hidden, **pipes
    )


def finish(process: "subprocess.Popen[bytes]", given: bytes | None = None) -> Reply:
    """Touches nothing of Blender's, so any thread may wait in it."""
    output = process.communicate(given)[0]
    if not output:
        raise Refusal("internal", f"the blendgate command ended with status {process.returncode}", "try again")
    reply: Reply = json.loads(output)
    if not reply["ok"]:
        raise Refusal.read(reply)
    return reply


class Home(NamedTuple):
    """A scene file's place in its project."""

    root: Path
    # None for the project's first.
    file: str | None

    def own(self, name: str) -> Path:
        """Something that this machine keeps for the scene file."""
        local = self.root / ".blendgate/local"
        return (local / "files" / _core.file_key(self.file) if self.file else local) / name


def root_of(file: str) -> Path | None:
    """The project in whose folder this file lies."""
    folders = Path(file).resolve().parents if file else ()
    return next(
        (each for each in folders if (each / ".blendgate").is_dir() and (each / "blendgate.toml").is_file()), None
    )


def home_of(file: str) -> Home | None:
    """None unless this is one of a project's scene files."""
    if (root := root_of(file)) is None:
        return None
    path = Path(file).resolve().relative_to(root).as_posix()
    if path == _core.scene_of((root / "blendgate.toml").read_bytes()):
        return Home(root, None)
    return Home(root, path) if _core.is_further_file(root, path) else None
