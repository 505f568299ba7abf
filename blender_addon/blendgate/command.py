"""Calls the `blendgate` command, which alone writes the journal and git."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import bpy

from . import _core
from .errors import Refusal

# What only a call needs is imported there, so that enabling the extension does not wait for it.

Reply = dict[str, Any]

# A file in the installed extension, which names the command that put it there.
INSTALLED_BY = "command.txt"


def bundled() -> Path | None:
    """The command that came in the extension's zip."""
    path = Path(__file__).with_name("bin") / ("blendgate.exe" if os.name == "nt" else "blendgate")
    # Blender unpacks every file as data.
    if path.is_file() and not os.access(path, os.X_OK):
        path.chmod(0o755)
    return path if path.is_file() else None


def program() -> str:
    import shutil
    import sysconfig

    addon = bpy.context.preferences.addons.get(__package__)
    named = os.environ.get("BLENDGATE_COMMAND") or bundled()
    named = named or (addon and addon.preferences and addon.preferences.command)
    if not named and (record := Path(__file__).with_name(INSTALLED_BY)).is_file():
        named = record.read_text(encoding="utf-8")
    found = shutil.which(str(named or "blendgate")) or shutil.which("blendgate", path=sysconfig.get_path("scripts"))
    if found is None:
        next_step = "install Blendgate with pip, as its README says, then run `blendgate setup blender`"
        raise Refusal("no-blender", "the blendgate command was not found", next_step)
    return found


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


class Running:
    """A command that is under way. It writes to files, so that no thread has to read from it."""

    def __init__(
        self, home: Home, arguments: list[str], author: str, given: bytes = b"", more: dict[str, str] | None = None
    ) -> None:
        import subprocess
        import tempfile

        environment = {**os.environ, "BLENDGATE_AUTHOR": author, **(more or {})}
        if Path(bpy.app.binary_path).name.lower().startswith("blender"):
            environment.setdefault("BLENDGATE_BLENDER", bpy.app.binary_path)
        words = [program(), "-C", str(home.root), "--json", *([f"--file={home.file}"] if home.file else []), *arguments]
        self.arguments, self._output = arguments, tempfile.TemporaryFile()  # noqa: SIM115
        with tempfile.TemporaryFile() as source:
            source.write(given)
            source.seek(0)
            streams: dict[str, Any] = {"stdin": source, "stdout": self._output, "stderr": subprocess.DEVNULL}
            hidden = getattr(subprocess, "CREATE_NO_WINDOW", 0)
            self._process = subprocess.Popen(words, env=environment, creationflags=hidden, **streams)

    def is_done(self, wait: int | None = 0) -> bool:
        """With `wait` None, it waits until that is so."""
        return (self._process.wait() if wait is None else self._process.poll()) is not None

    def cancel(self) -> None:
        self._process.terminate()

    def reply(self) -> Reply:
        with self._output as output:
            output.seek(0)
            text = output.read()
        if not text:
            raise Refusal(
                "internal", f"the blendgate command ended with status {self._process.returncode}", "try again"
            )
        reply: Reply = json.loads(text)
        if not reply["ok"]:
            raise Refusal.read(reply)
        return reply
