"""Packs this package as a Blender extension, with the Rust core inside it."""

import platform
import sys
import zipfile
from pathlib import Path

from .. import _core

PACKAGE = Path(__file__).parents[1]


def own_target() -> str:
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    return f"{system}-{'arm64' if platform.machine().lower() in ('arm64', 'aarch64') else 'x64'}"


def write(folder: Path, core: Path | None = None, command: Path | None = None, target: str = own_target()) -> Path:
    """`core` is a build of the library to use in place of the installed one. `command` goes into the zip too."""
    version = _core.BUILD.split("+")[0]
    path = folder / f"blendgate-{version}-{target}.zip"
    manifest = _core.EXTENSION_MANIFEST.format(version=version, platform=target)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("blender_manifest.toml", manifest)
        # Blender keeps a stale binary when a wheel's version is unchanged, so the library is not shipped as one.
        archive.write(core or _core.__file__, "_core.pyd" if target.startswith("windows") else "_core.abi3.so")
        if command:
            archive.write(command, f"bin/{command.name}")
        for source in sorted(PACKAGE.rglob("*.py")):
            archive.write(source, source.relative_to(PACKAGE))
    return path
