"""Every verb that works on a project, in an order in which each is allowed, with the time that each takes."""

import shutil
import struct
import time
import wave
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from interfaces import Call, Caller
from measuring import cubes, run

import blendgate

Times = dict[str, float]

_STAGE = [
    {"operation": "create_camera", "name": "Tour", "location": [0, -9, 4], "target": [0, 0, 0]},
    {"operation": "set_camera", "name": "Tour"},
    {"operation": "create_light", "name": "Tour Sun", "light_type": "SUN"},
    {"operation": "render_settings", "engine": "CYCLES", "width": 160, "height": 90, "samples": 1, "denoise": False},
]
_WRONG = {"operation": "transform", "name": "Nothing", "location": [0, 0, 0]}
_SCRIPT = "import bpy\ndef run(ctx):\n    bpy.data.objects['Tour Sun'].location.z += 1\n"
_numbers = count()


class _Tour:
    def __init__(self, root: Path, caller: Caller) -> None:
        self.root, self.caller = root, caller
        self.times: Times = {}

    def time(self, label: str, words: str, tool: str | None, payload: Any = None, **arguments: Any) -> Any:
        """`tool` is a tool's name, or that and its action."""
        name, _, action = (tool or "").partition(" ")
        call = Call(words.split(), name or None, {**({"action": action} if action else {}), **arguments}, payload)
        start = time.perf_counter()
        try:
            return self.caller(call)
        finally:
            self.times[label] = (time.perf_counter() - start) * 1e3

    def verb(self, verb: str, tool: str) -> Any:
        return self.time(f"`{verb}`", verb, f"{tool} {verb}")

    def editing(self) -> None:
        self.time("`apply`", "apply", "apply", cubes())
        self.time("`status`", "status", "status")
        self.time("`log`", "log --limit 15", "inspect log")
        self.time("`facts`, a page", "facts --limit 60", "inspect facts")
        self.time("`facts`, the next page", "facts --limit 60 --offset 60", "inspect facts", offset=60)
        self.verb("check", "inspect")
        self.time("`diff`", "diff HEAD~1 HEAD", "inspect diff", **{"from": "HEAD~1", "to": "HEAD"})
        self.verb("revert", "change")
        self.time("`apply` right after `revert`", "apply", "apply", cubes())
        with suppress(RuntimeError, blendgate.Refusal):
            self.time("`apply`, refused", "apply", "apply", {"operations": [*cubes()["operations"], _WRONG]})
        self.time("`apply` right after a refusal", "apply", "apply", cubes())
        self.time("`begin`", "begin", "change begin", {"outcome": "Tour", "objects": ["C*"]})
        self.time("`extend`", "extend --objects Tour*", "change extend", objects=["Tour*"])
        self.time("`ticket`", "ticket", "change ticket", cubes())
        (script := self.root.parent / "script.py").write_text(_SCRIPT)
        self.time("`exec --apply`", f"exec {script} --apply", "run exec", source=_SCRIPT, apply=True)
        self.verb("commit", "change")
        run(self.root, "begin", payload={"outcome": "Nothing", "objects": ["C*"]})
        self.verb("abandon", "change")

    def by_hand(self) -> None:
        """An earlier version of the file stands in for the artist's edit."""
        earlier = shutil.copy(self.root / "scene.blend", self.root.parent / "earlier.blend")
        run(self.root, "apply", payload=cubes())
        shutil.copy(earlier, self.root / "scene.blend")
        self.verb("adopt", "change")
        run(self.root, "apply", payload=cubes())
        shutil.copy(earlier, self.root / "scene.blend")
        self.time("`discard`", "discard --yes", None)

    def files(self) -> None:
        number = next(_numbers)
        self.time(
            "`file write`", f"file write a.txt --content {number}", "file write", path="a.txt", content=str(number)
        )
        with wave.open(str(sound := self.root.parent / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(struct.pack("<h", number) * 8000)
        terms = {"path": str(sound), "source": "tour", "licence": "CC0-1.0"}
        self.time("`intake`", f"intake {sound} --source tour --licence CC0-1.0", "file intake", **terms)
        self.time("`export` to STL", "export exports/a.stl", "file export", path="exports/a.stl")
        self.time("`render`, one sample", "render -o renders/a.png", "run render", output="renders/a.png")
        self.verb("assets", "file")

    def reviewing(self) -> None:
        self.time("`look`", "look --size 160", "look", size=160)
        for verb in ("finalize", "seal", "grade", "review"):
            self.verb(verb, "review")
        run(self.root, "overrule", "--reason", "A benchmark has no requirements", "--yes")
        for verb in ("checkpoint", "complete", "verify", "report"):
            self.verb(verb, "project")


def tour(root: Path, caller: Caller, whole: bool) -> Times:
    """In milliseconds, with the writing and the reading Blender both started."""
    run(root, "apply", payload={"operations": _STAGE})
    if whole:
        run(root, "look", "--size", "16")
    walk = _Tour(root, caller)
    for part in (walk.editing, walk.by_hand, walk.files, walk.reviewing) if whole else (walk.editing,):
        part()
    return walk.times
