"""Spreads frames over a Dask cluster. Each worker runs `blendgate render` on its own copy of the files."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from .. import _core
from ..errors import Refusal
from .store import Frames

_LARGEST_RANGE = 8


def _render_range(
    blend: str, files: dict[str, str], contents: list[bytes], settings: dict[str, Any], frames: list[int]
) -> dict[int, dict[str, bytes]]:
    """Runs on a worker. Gives each frame's files, by their paths in a store. The client has checked what is waived."""
    command = shutil.which("blendgate", path=sysconfig.get_path("scripts")) or "blendgate"
    with tempfile.TemporaryDirectory() as folder:
        for (name, digest), content in zip(files.items(), contents, strict=True):
            if hashlib.sha256(content).hexdigest() != digest:
                raise RuntimeError(f"{name} changed after the render began")
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        span = f"{frames[0]}-{frames[-1]}:{frames[1] - frames[0] if frames[1:] else 1}"
        words = [
            command,
            "--json",
            "--yes",
            "-C",
            folder,
            "render",
            f"./{blend}",
            f"--frames={span}",
            "--output=.frames",
        ]
        environment = {**os.environ, "BLENDGATE_HOME": str(home := Path(folder, ".home"))}
        reply = json.loads(subprocess.run([*words, *settings["flags"]], capture_output=True, env=environment).stdout)
        if not reply["ok"]:
            raise RuntimeError(reply["message"])
        version = reply["data"]["receipt"]["blender"]
        if version.split(".")[:2] != [str(part) for part in settings["series"]]:
            raise RuntimeError(f"a worker has Blender {version}, which is of another series")
        if absent := {digest for name, digest in files.items() if name != blend} - set(
            reply["data"]["receipt"]["inputs"].values()
        ):
            raise RuntimeError(
                f"the scene finds {len(absent)} of its files by an absolute path; make its paths relative"
            )
        store = Frames(next(home.glob("frames-*/*")), settings["suffix"])
        return {
            frame: {file.relative_to(store.folder).as_posix(): file.read_bytes() for file in store.files(frame)}
            for frame in frames
        }


def _ranges(frames: list[int], size: int) -> list[list[int]]:
    """Runs of evenly spaced frames."""
    found: list[list[int]] = []
    for frame in frames:
        last = found[-1] if found else []
        if 0 < len(last) < size and (len(last) == 1 or frame - last[-1] == last[1] - last[0]):
            last.append(frame)
        else:
            found.append([frame])
    return found


def _keep(folder: Path, name: str, content: bytes) -> None:
    if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
        raise RuntimeError(f"a worker sent {name}, which is no frame")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(content)
    os.replace(file.name, path)


def _spread(plan: dict[str, Any]) -> None:
    from distributed import Client, as_completed

    reporter, done = _core.Reporter(), plan["total"] - len(plan["missing"])
    root = os.path.commonpath([Path(file).parent for file in plan["files"]])
    files = {Path(file).relative_to(root).as_posix(): digest for file, digest in plan["files"].items()}
    with Client(plan["scheduler"], timeout=10) as client:
        reporter.report("render", done, plan["total"], "waiting for a worker")
        client.wait_for_workers(1)
        # As tasks, the scheduler can send the files again after a worker is lost.
        contents = [
            client.submit(bytes, Path(file).read_bytes(), key=f"file-{digest}")
            for file, digest in plan["files"].items()
        ]
        size = max(1, min(_LARGEST_RANGE, len(plan["missing"]) // (4 * len(client.nthreads()))))
        blend = Path(plan["blend"]).relative_to(root).as_posix()
        for _, frames in as_completed(
            [
                client.submit(_render_range, blend, files, contents, plan["settings"], each)
                for each in _ranges(plan["missing"], size)
            ],
            with_results=True,
        ):
            for frame, made in frames.items():
                for name, content in made.items():
                    _keep(Path(plan["folder"]), name, content)
                done += 1
                reporter.report("render", done, plan["total"], f"frame {frame}")


def main(folder: Path) -> None:
    ended: dict[str, Any] = {"done": {}}
    try:
        _spread(json.loads((folder / "farm.json").read_text(encoding="utf-8")))
    except Exception as error:
        instruction = (
            "install Blendgate with its dask extra"
            if isinstance(error, ImportError)
            else "check the cluster; finished frames are kept"
        )
        ended = {"failed": Refusal("operation-failed", f"the farm failed: {error}", instruction).fields()}
    (folder / "result.json").write_text(json.dumps(ended))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
