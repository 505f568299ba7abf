"""A whole guarded edit against the floor: Blender's own edit, evaluation and save, with no guard and no git."""

import json
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import bpy
import baselines
from baselines import milliseconds
from measuring import project, row, run

_frames = count(1)


def _edits(name: str) -> dict[str, tuple[str, Callable[[], dict[str, Any]]]]:
    """Each in Python and typed. Both differ from call to call."""
    obj = f"bpy.data.objects[{name!r}]"
    return {
        "A move": (f"{obj}.location.x += 0.01", lambda: {"operation": "transform", "move_by": [0.01, 0, 0]}),
        "A material value": (
            f"{obj}.active_material.roughness *= 0.99",
            lambda: {"operation": "material", "roughness": 1 / next(_frames)},
        ),
        "A mesh edit": (
            f"{obj}.data.vertices[0].co.z += 0.01",
            lambda: {"operation": "set_origin", "point": [0, 0, next(_frames)]},
        ),
    }


def _scene(folder: Path, build: Callable[[], None]) -> None:
    build()
    (obj := bpy.data.objects[0]).data.materials.append(bpy.data.materials.new("Own"))
    name, script, scope = obj.name, folder.with_suffix(".py"), json.dumps({"objects": [obj.name]})

    def bare(code: str) -> None:
        exec(code, {"bpy": bpy})
        bpy.context.view_layer.update()
        bpy.ops.wm.save_as_mainfile(filepath=str(folder.with_suffix(".blend")), copy=True, compress=False)

    def typed(operation: dict[str, Any], **terms: Any) -> None:
        run(folder, "apply", payload={"operations": [{**operation, "name": name}], **terms})

    def refused() -> None:
        with suppress(RuntimeError):
            typed(move(), expect=[{"check": "absent", "object": name}])

    def measure(what: str, code: str, work: Callable[[], object], target: float) -> None:
        work()
        pairs = [(milliseconds(work, 1), milliseconds(lambda: bare(code), 1)) for _ in range(5)]
        ours, floor = map(median, zip(*pairs, strict=True))
        row(f"{what}, {folder.name}; the floor", ours, floor, target)

    def both(what: str, code: str, operation: Callable[[], dict[str, Any]]) -> None:
        script.write_text(code)
        measure(f"{what} in Python", code, lambda: run(folder, "python", script, "--scope", scope), 2.5)
        measure(f"{what}, typed", code, lambda: typed(operation()), 2.5)

    def then_move(first: Callable[[], object]) -> None:
        first()
        typed(move())

    bpy.context.preferences.filepaths.save_version = 0
    moving, move = _edits(name)["A move"]
    with project(folder):
        for what, (code, operation) in _edits(name).items():
            both(what, code, operation)
        measure("A refusal and a move", moving, lambda: then_move(refused), 9)
        measure("A revert and a move", moving, lambda: then_move(lambda: run(folder, "revert")), 9)


def floor(folder: Path) -> None:
    _scene(folder / "crowded", baselines.crowded_scene)
    _scene(folder / "dense", baselines.dense_scene)
