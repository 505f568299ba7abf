"""Writes the wheels, the extension's zips and a static extension repository into `dist/`.

Arguments are targets: `own`, the default, and `windows`, which is built from Linux with `tools/windows`.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

from blendgate.setup import archive

ROOT = Path(__file__).resolve().parent.parent
DIST, SCRIPTS = ROOT / "dist", ROOT / "packaging/wheel/scripts"
# Linked with zig against the same old glibc as Blender itself, so that it loads wherever Blender does.
PORTABLE = ["--zig", "--compatibility", "manylinux_2_28", "--target-dir", "target/portable"]


def _wheel(folder: Path, *flags: str) -> Path:
    own = PORTABLE if sys.platform == "linux" else []
    profile = ["--profile", os.environ.get("BLENDGATE_PROFILE", "release")]
    subprocess.run(
        [sys.executable, "-m", "maturin", "build", *profile, "--out", folder, *own, *flags], cwd=ROOT, check=True
    )
    return next(folder.glob("*.whl"))


def _extract(wheel: Path, endings: tuple[str, ...], to: Path) -> Path:
    with zipfile.ZipFile(wheel) as content:
        name = next(name for name in content.namelist() if name.endswith(endings))
        (path := to / Path(name).name).write_bytes(content.read(name))
    path.chmod(0o755)
    return path


def own(folder: Path) -> None:
    shutil.rmtree(SCRIPTS, ignore_errors=True)
    SCRIPTS.mkdir(parents=True)
    command = _extract(
        _wheel(folder / "command", "-b", "bin", "-m", "rust/cli/Cargo.toml"), ("/blendgate", ".exe"), SCRIPTS
    )
    wheel = Path(shutil.copy(_wheel(folder / "package"), DIST))
    archive.write(DIST, _extract(wheel, (".so", ".pyd"), folder), command)


def windows(_: Path) -> None:
    built = Path(subprocess.check_output([ROOT / "tools/windows", "build", "--release"], text=True).strip())
    archive.write(DIST, built / "_core.dll", built / "blendgate.exe", "windows-x64")


def write_index() -> None:
    """Blender takes the folder's address as a remote repository."""
    listed = []
    for path in sorted(DIST.glob("*.zip")):
        manifest = tomllib.loads(zipfile.Path(path, "blender_manifest.toml").read_text(encoding="utf-8"))
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        found = {
            "archive_url": f"./{path.name}",
            "archive_size": path.stat().st_size,
            "archive_hash": f"sha256:{digest}",
        }
        listed.append(manifest | found)
    (DIST / "index.json").write_text(json.dumps({"version": "v1", "blocklist": [], "data": listed}, indent=2))


if __name__ == "__main__":
    DIST.mkdir(exist_ok=True)
    for target in sys.argv[1:] or ["own"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"own": own, "windows": windows}[target](Path(temporary))
    write_index()
