"""Runs the command, and prints a row of figures."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

import bpy

COMMAND = str(Path(sys.executable).with_name("blendgate"))
EXECUTABLE = os.environ.get("BLENDGATE_TEST_EXECUTABLE", "")
_numbers = count()


def row(what: str, ours: float, theirs: float, target: float | None, unit: str = "ms") -> None:
    verdict = "" if target is None else f"{target:g}{'' if ours <= target * theirs else ', missed'}"
    print(f"| {what} | {ours:.4g} {unit} | {theirs:.4g} {unit} | {ours / theirs:.2g} | {verdict} |", flush=True)


def run(folder: Path, *words: str | Path, payload: Any = None) -> Any:
    given = [] if payload is None else ["-"]
    reply = json.loads(
        subprocess.run(
            [COMMAND, "-C", folder, "--json", *words, *given],
            input=json.dumps(payload).encode(),
            capture_output=True,
        ).stdout
    )
    if not reply["ok"]:
        raise RuntimeError(reply["message"])
    return reply["data"]


def peak_megabytes(folder: Path, *words: str | Path) -> float:
    """Of the command alone. A child of this process would inherit its peak, so a small Python stands between."""
    code = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    code += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    return int(subprocess.check_output([sys.executable, "-c", code, COMMAND, "-C", folder, *words])) * 1024 / 1e6


@contextmanager
def using_executable(folder: Path) -> Iterator[None]:
    """Commands use the executable, which has the extension on."""
    with patch.dict(os.environ, BLENDGATE_BLENDER=EXECUTABLE, BLENDER_USER_RESOURCES=str(folder / "user")):
        run(folder, "setup", "blender")
        yield


def cubes(number: int = 10) -> dict[str, Any]:
    batch = next(_numbers)
    return {
        "operations": [
            {
                "operation": "create_mesh",
                "primitive": "cube",
                "name": f"C{batch}_{index}",
                "location": [index * 3, -60 - 3 * batch, 0],
            }
            for index in range(number)
        ]
    }


@contextmanager
def project(folder: Path) -> Iterator[Path]:
    """A project of the open scene, with a warm Blender."""
    folder.mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"), copy=True, compress=False)
    run(folder, "init", "scene.blend", "--yes", "--allow-scripts")
    try:
        run(folder, "apply", payload=cubes())
        os.sync()
        yield folder
    finally:
        run(folder, "stop")
