"""Makes an IFC's products into objects."""

import json
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ..compat import fitting
from ..errors import Refusal
from ..progress import report_progress
from . import reading

# Blender's 32-bit numbers keep a tenth of a millimetre up to here.
_FAR = 1000.0


def _read_elsewhere(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [os.environ.get("BLENDGATE_PYTHON", "python3"), "-I", reading.__file__, str(path), folder]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            if "No module named" in done.stderr:
                raise Refusal(
                    "invalid-input",
                    "IFC needs IfcOpenShell, which is not installed",
                    "install Blendgate with its ifc extra",
                )
            raise ValueError(done.stderr.strip().rpartition("\n")[2])
        with np.load(Path(folder, "arrays.npz")) as arrays:
            return json.loads(Path(folder, "facts.json").read_text()), dict(arrays)


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    report_progress("import", 0, 1, path.name)
    try:
        if not find_spec("ifcopenshell"):
            return _read_elsewhere(path)
        return reading.read(
            str(path), lambda done, total: None if done % 50 else report_progress("import", done, total, path.name)
        )
    except Refusal:
        raise
    except Exception as error:
        raise Refusal("invalid-file", f"{path.name} cannot be read as an IFC: {error}", "export it again") from error


def _mesh(name: str, points: Any, corners: Any, clear: Any) -> Any:
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(points))
    mesh.loops.add(len(corners))
    mesh.polygons.add(len(corners) // 3)
    mesh.vertices.foreach_set("co", points.astype("f").ravel())
    mesh.loops.foreach_set("vertex_index", corners)
    mesh.polygons.foreach_set("loop_start", np.arange(0, len(corners), 3, dtype="i"))
    for _ in range(1 + int(clear.any())):
        mesh.materials.append(None)
    if clear.any():
        mesh.polygons.foreach_set("material_index", clear.astype("i"))
    mesh.update(calc_edges=True)
    mesh.shade_flat()
    return mesh


def build(path: Path, collection: Any, shift: Sequence[float] | None = None) -> tuple[list[Any], dict[str, Any]]:
    """The objects, and a report. Adding the report's `shift` to a position gives the file's own."""
    facts, arrays = _read(path)
    if not (products := facts.pop("products")):
        raise Refusal(
            "invalid-file", f"{path.name} holds no product with a shape", "export it again, with its geometry"
        )
    meshes: dict[int, tuple[Any, Any]] = {}
    objects, matrices = [], []
    for product in products:
        about, number = product["about"], product["shape"]
        name = fitting(about["name"] or about["class"])
        if number not in meshes:
            points = arrays[f"points{number}"]
            origin = points.mean(axis=0).round() if np.abs(points).max() > _FAR else np.zeros(3)
            meshes[number] = _mesh(name, points - origin, arrays[f"corners{number}"], arrays[f"clear{number}"]), origin
        mesh, origin = meshes[number]
        matrices.append(np.array(product["matrix"]).reshape(4, 4).T)
        matrices[-1][:3, 3] += matrices[-1][:3, :3] @ origin
        objects.append(bpy.data.objects.new(name, mesh))
        for key, value in about.items():
            objects[-1][f"ifc_{key}"] = value
        collection.objects.link(objects[-1])
    middle = np.median([matrix[:3, 3] for matrix in matrices], axis=0).round()
    moved = np.array(shift) if shift is not None else middle * (np.abs(middle).max() > _FAR)
    for obj, matrix in zip(objects, matrices, strict=True):
        matrix[:3, 3] -= moved
        obj.matrix_world = Matrix(matrix.tolist())
    tallies = {
        f"by_{key}": dict(Counter(product["about"][key] or "none" for product in products).most_common())
        for key in ("class", "material", "storey")
    }
    report_progress("import", len(objects), len(objects), path.name)
    return objects, {
        **facts,
        "imported": len(objects),
        "meshes": len(meshes),
        "shift": (moved + 0.0).tolist(),
        **tallies,
    }
