"""A checked export, against Blender's own."""

from pathlib import Path
from typing import Any

import bpy
import baselines
from baselines import milliseconds
from measuring import project, row, run


def exports(folder: Path) -> None:
    bare: dict[str, Any] = {
        "glb": bpy.ops.export_scene.gltf,
        "fbx": bpy.ops.export_scene.fbx,
        "stl": bpy.ops.wm.stl_export,
    }
    for name, make in (("small", baselines.small_scene), ("dense", baselines.dense_scene)):
        make()
        with project(folder / name) as root:
            run(root, "export", "exports/warm.obj", "--objects", "C*_0")
            for kind, exporter in bare.items():

                def theirs(root: Path = root, exporter: Any = exporter, path: Path = folder / f"bare.{kind}") -> None:
                    bpy.ops.wm.open_mainfile(filepath=str(root / "scene.blend"))
                    exporter(filepath=str(path))

                def ours(root: Path = root, path: str = f"exports/scene.{kind}") -> None:
                    run(root, "export", path)

                times = 3 if name == "small" else 1
                what = f"`export` as {kind}, {name}; opening and exporting"
                row(what, milliseconds(ours, times), milliseconds(theirs, times), 2.5)
