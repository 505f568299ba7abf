"""Packs this package as a Blender extension, with the Rust core inside it."""

import platform
import sys
import zipfile
from pathlib import Path

from .. import _core

PACKAGE = Path(__file__).parents[1]


def write(folder: Path, core: Path | None = None) -> Path:
    """`core` is a build of the library to use in place of the installed one."""
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    target = f"{system}-{'arm64' if platform.machine().lower() in ('arm64', 'aarch64') else 'x64'}"
    version, library = _core.BUILD.split("+")[0], Path(_core.__file__)
    path = folder / f"blendgate-{version}-{target}.zip"
    manifest = _core.EXTENSION_MANIFEST.format(version=version, platform=target)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("blender_manifest.toml", manifest)
        # Blender keeps a stale binary when a wheel's version is unchanged, so the library is not shipped as one.
        archive.write(core or library, library.name)
        for source in sorted(PACKAGE.rglob("*.py")):
            archive.write(source, source.relative_to(PACKAGE))
    return path
