"""Editing and reading the baseline scenes."""

import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bpy
import baselines
from baselines import milliseconds
from mathutils.bvhtree import BVHTree
from mathutils.kdtree import KDTree
from measuring import cubes, peak_megabytes, project, row, run

import blendgate


def _apply(folder: Path, build: Callable[[], None], target: float) -> None:
    build()
    with project(folder):
        ours = milliseconds(lambda: run(folder, "apply", payload=cubes()), 7)
    row(
        f"`apply` of 10 cubes, {folder.name}; expert apply",
        ours,
        baselines.unguarded_apply_ms(baselines.add_cubes_with_data_api),
        target,
    )


def apply(folder: Path) -> None:
    _apply(folder / "small", baselines.small_scene, 1)
    _apply(folder / "crowded", baselines.crowded_scene, 0.5)
    now, before = folder / "crowded/scene.blend", shutil.copy(folder / "crowded/scene.blend", folder / "before.blend")
    run(now.parent, "apply", payload=cubes())
    run(now.parent, "stop")
    row(
        "`diff`, crowded; opening both",
        milliseconds(lambda: run(folder, "diff", before, now)),
        2 * baselines.open_ms(now),
        0.125,
    )
    bpy.ops.wm.save_as_mainfile(filepath=str(plain := folder / "plain.blend"), copy=True, compress=False)
    allowed = 2 * plain.stat().st_size / 1e6 + 50
    row(
        "Its peak memory; twice the unpacked file, plus 50 MB",
        peak_megabytes(folder, "diff", before, now),
        allowed,
        1,
        "MB",
    )
    _apply(folder / "dense", baselines.dense_scene, 0.5)


def _python(folder: Path, build: Callable[[], None]) -> None:
    """The two take turns, so that the machine's drift falls on both."""
    build()
    name, script = bpy.data.objects[0].name, folder.with_suffix(".py")
    script.write_text(f"bpy.data.objects[{name!r}].location.x += 0.01")
    with project(folder):
        typed = partial(run, folder, "apply", payload={"operation": "transform", "name": name, "move_by": [0.01, 0, 0]})
        code = partial(run, folder, "python", script, "--scope", json.dumps({"objects": [name]}))
        code()
        pairs = [(milliseconds(code, 1), milliseconds(typed, 1)) for _ in range(9)]
        ours, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
        row(f"A move in Python, {folder.name}; the same, typed", ours, theirs, 1.25)
        if folder.name == "small":
            script.write_text("len(bpy.data.objects)")
            start = partial(subprocess.run, [sys.executable, "-c", "import bpy, os; os._exit(0)"], check=True)
            row("Python that only reads, small; starting Blender", milliseconds(code, 9), milliseconds(start), 0.1)


def python(folder: Path) -> None:
    for name in ("small", "crowded", "dense"):
        _python(folder / name, getattr(baselines, f"{name}_scene"))


def merge(folder: Path) -> None:
    baselines.crowded_scene()
    files = [folder / f"{name}.blend" for name in ("base", "ours", "theirs")]
    bpy.ops.wm.save_as_mainfile(filepath=str(files[0]), compress=False)
    for number, file in enumerate(files[1:]):
        bpy.ops.wm.open_mainfile(filepath=str(files[0]))
        bpy.data.objects[number].location.z += 1
        bpy.data.objects[9][f"mark {number}"] = 1
        bpy.ops.mesh.primitive_monkey_add(location=(0, 0, number))
        bpy.ops.wm.save_as_mainfile(filepath=str(file), compress=False)
    words: list[str | Path] = ["merge", *files, "--output", folder / "merged.blend"]
    row(
        "`merge`, crowded; opening two",
        milliseconds(lambda: run(folder, *words)),
        2 * baselines.open_ms(files[0]),
        0.25,
    )
    row("Its peak memory; one file", peak_megabytes(folder, *words), files[0].stat().st_size / 1e6, 4, "MB")


def large(folder: Path) -> None:
    _apply(folder / "10 million faces", partial(baselines.dense_scene, 3163), 0.5)
    _apply(folder / "50,000 objects", partial(baselines.crowded_scene, 50_000), 0.5)


def facts(_: Path) -> None:
    baselines.dense_scene()
    mesh = bpy.context.object.data
    ours = milliseconds(lambda: blendgate.mesh_facts(mesh))
    row("`mesh_facts`, dense; bmesh", ours, milliseconds(lambda: baselines.bmesh_counts(mesh), 3), 0.01)
    row("`mesh_facts`, dense; numpy", ours, milliseconds(lambda: baselines.numpy_counts(mesh), 3), 0.1)
    baselines.crowded_scene()
    meshes = list(bpy.data.meshes)
    row(
        "All meshes, crowded; bmesh",
        milliseconds(lambda: blendgate.all_mesh_facts(meshes)),
        milliseconds(lambda: [baselines.bmesh_counts(each) for each in meshes], 3),
        0.1,
    )


def history(folder: Path) -> None:
    baselines.dense_scene()
    with project(folder / "dense") as root:

        def stored() -> float:
            return sum(file.stat().st_size for file in (root / ".git").rglob("*")) / 1e6

        most = 0.0
        for _ in range(50):
            run(root, "apply", payload=cubes(1))
            most = max(most, stored())
        run(root, "checkpoint")
    packed = len(subprocess.run(["gzip", "-1", "-c", root / "scene.blend"], stdout=subprocess.PIPE, check=True).stdout)
    row("`.git` after 50 applies, dense; one gzipped copy", stored(), packed / 1e6, 3, "MB")
    row("`.git` at its largest on the way; the scene file", most, (root / "scene.blend").stat().st_size / 1e6, 10, "MB")


def _contact_script() -> int:
    """Which objects touch, by a BVH tree for each and a test of each pair that is near."""
    graph = bpy.context.evaluated_depsgraph_get()
    objects = [obj.evaluated_get(graph) for obj in bpy.context.scene.objects]
    near, trees = KDTree(len(objects)), []
    for index, obj in enumerate(objects):
        near.insert(obj.location, index)
        points = [obj.matrix_world @ vertex.co for vertex in obj.data.vertices]
        trees.append(BVHTree.FromPolygons(points, [face.vertices for face in obj.data.polygons]))
    near.balance()
    pairs = (
        (index, other)
        for index, obj in enumerate(objects)
        for _, other, _ in near.find_range(obj.location, max(obj.dimensions))
        if other > index
    )
    return sum(bool(trees[index].overlap(trees[other])) for index, other in pairs)


def checks(folder: Path) -> None:
    baselines.crowded_scene()
    with project(folder / "crowded") as root:
        run(root, "check")
        row(
            "`check`, crowded; a BVH script",
            milliseconds(lambda: run(root, "check"), 3),
            milliseconds(_contact_script, 1),
            0.1,
        )
    baselines.small_scene()
    with project(folder / "small") as root:
        ours = milliseconds(lambda: run(root, "apply", payload=cubes(1000)), 1)
    row(
        "`apply` of 1,000 cubes; `bpy.ops`",
        ours,
        milliseconds(lambda: [bpy.ops.mesh.primitive_cube_add() for _ in range(1000)], 1),
        0.1,
    )
