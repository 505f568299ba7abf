"""A project of many linked files, against a project of one."""

import shutil
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bpy
import baselines
from baselines import milliseconds
from measuring import row, run

LIBRARIES, SHOTS = 20, 180
# With this many, each file has 10 MB.
OBJECTS = 430


def _save(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=False, copy=True)


def _generate(root: Path) -> list[Path]:
    """Each shot links a collection from one library, and has as much again of its own."""
    baselines.crowded_scene(OBJECTS)
    bpy.context.scene.collection.children.link(props := bpy.data.collections.new("Props"))
    for obj in bpy.data.objects[:10]:
        props.objects.link(obj)
    for number in range(LIBRARIES):
        bpy.data.objects[0].location.z = number
        _save(root / f"library/{number:02}.blend")
    bpy.data.collections.remove(props)
    bpy.context.scene.collection.objects.link(shown := bpy.data.objects.new("Set", None))
    for number in range(SHOTS):
        with bpy.data.libraries.load(str(root / f"library/{number % LIBRARIES:02}.blend"), link=True) as (_, here):
            here.collections = ["Props"]
        shown.instance_type, shown.instance_collection = "COLLECTION", here.collections[0]
        shown.location.z = number
        _save(root / f"shots/{number:03}.blend")
        bpy.data.libraries.remove(bpy.data.libraries[0])
    return sorted(root.rglob("*.blend"))


def _in_turns(work: Callable[[Path], object], *roots: Path) -> tuple[float, float]:
    rounds = [[milliseconds(partial(work, root), 1) for root in roots] for _ in range(21)]
    first, second = map(statistics.median, zip(*rounds, strict=True))
    return first, second


def production(folder: Path) -> None:
    many, one = folder / "many", folder / "one"
    files = _generate(many)
    shutil.copytree(many / "library", one / "library")
    (one / "shots").mkdir()
    shutil.copy(many / "shots/000.blend", one / "shots")
    run(many, "init", ".", "--yes")
    run(one, "init", "shots/000.blend", "--yes")
    size = f"{len(files)} files, {sum(file.stat().st_size for file in files) / 1e9:.1f} GB"

    def links_from_cold() -> None:
        (many / ".blendgate/local/links.json").unlink(missing_ok=True)
        run(many, "links")

    opening = milliseconds(lambda: [bpy.ops.wm.open_mainfile(filepath=str(file)) for file in files], 1)
    row(f"`links` from cold, {size}; opening each", milliseconds(links_from_cold), opening, 0.05)
    row("`status` there; of one file", *_in_turns(lambda root: run(root, "status"), many, one), 2)
    move = {"operation": "transform", "name": "Item9", "move_by": [0.01, 0, 0]}
    try:
        edits = _in_turns(lambda root: run(root, "--file", "shots/000.blend", "apply", payload=move), many, one)
        row("A move there; in a project of that file alone", *edits, 1.1)
    finally:
        for root in (many, one):
            run(root, "stop")
