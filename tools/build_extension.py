"""Writes `dist/blendgate-*.zip` for this platform."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from blendgate.setup import archive

ROOT = Path(__file__).resolve().parent.parent
PORTABLE = ["--zig", "--compatibility", "manylinux_2_28", "--target-dir", "target/portable"]

if __name__ == "__main__":
    for folder in ("dist", "packaging/wheel"):
        (ROOT / folder).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        flags = PORTABLE if sys.platform == "linux" else []
        subprocess.run(
            [sys.executable, "-m", "maturin", "build", "--release", "--out", folder, *flags], cwd=ROOT, check=True
        )
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            core = wheel.extract(next(name for name in wheel.namelist() if name.endswith((".so", ".pyd"))), folder)
        print(archive.write(ROOT / "dist", Path(core)))
