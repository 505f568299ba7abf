"""Every verb, through every interface, on scenes of every size. A cell is the command, MCP, Python and the window."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import interfaces
from measuring import EXECUTABLE, run, using_executable
from tour import Times, tour

Maker = Callable[[Path], object]

_CORPUS = ("armory_logic_toy_car", "godot_zdm2")


def built(call: str) -> Maker:
    """One of the baseline scenes, saved by the Blender that is to work on it."""

    def make(path: Path) -> None:
        code = (
            f"import os, sys; sys.path.append({str(Path(__file__).parent)!r}); import bpy, baselines; "
            f"baselines.{call}; bpy.ops.wm.save_as_mainfile(filepath={str(path)!r}, compress=False); os._exit(0)"
        )
        program = os.environ.get("BLENDGATE_BLENDER")
        words = [program, "-b", "--python-expr"] if program else [sys.executable, "-c"]
        subprocess.run([*words, code], stdout=subprocess.DEVNULL, check=True)

    return make


def _timed(folder: Path, scene: Path, interface: interfaces.Interface, is_large: bool) -> Times:
    (root := folder / "tour/project").mkdir(parents=True)
    shutil.copyfile(scene, root / "scene.blend")
    shutil.rmtree(os.environ["BLENDGATE_HOME"], ignore_errors=True)
    try:
        run(root, "init", "scene.blend", "--yes", "--allow-scripts")
        os.sync()
        with interface(root) as caller:
            times = tour(root, caller, whole=not is_large or interface is interfaces.command)
        print(interface.__name__, times, file=sys.stderr, flush=True)
        return times
    finally:
        run(root, "stop")
        shutil.rmtree(root.parent)


def _column(folder: Path, make: Maker, is_large: bool) -> list[Times]:
    make(scene := folder / "scene.blend")
    column = [_timed(folder, scene, each, is_large) for each in (interfaces.command, interfaces.mcp, interfaces.python)]
    if EXECUTABLE:
        with using_executable(folder):
            make(scene)
            column.append(_timed(folder, scene, interfaces.window, is_large))
    return column


def _figure(time: float, unit: float) -> str:
    return f"{float(f'{time / unit:.2g}'):g}"


def _table(folder: Path, scenes: dict[str, Maker], is_large: bool) -> None:
    """Large scenes take minutes for each tour, so only the command goes beyond editing."""
    unit = "s" if is_large else "ms"
    columns = [_column(folder, make, is_large) for make in scenes.values()]
    print(f"\n| In {unit} | {' | '.join(scenes)} |\n|{'---|' * (len(scenes) + 1)}")
    for verb in columns[0][0]:
        cells = (
            " / ".join(_figure(times[verb], 1e3 if is_large else 1) for times in each if verb in times)
            for each in columns
        )
        print(f"| {verb} | {' | '.join(cells)} |", flush=True)


def usual(folder: Path) -> None:
    scenes = {name.title(): built(f"{name}_scene()") for name in ("small", "crowded", "dense")}
    if corpus := os.environ.get("BLENDGATE_CORPUS"):
        for name in _CORPUS:
            scenes[f"`{name}`"] = partial(shutil.copyfile, f"{corpus}/blend/{name}.blend")
    _table(folder, scenes, is_large=False)


def large(folder: Path) -> None:
    _table(
        folder,
        {"50,000 objects": built("crowded_scene(50_000)"), "10 million faces": built("dense_scene(3163)")},
        is_large=True,
    )
