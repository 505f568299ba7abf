"""Builds meshes, each with UVs."""

import math
from collections.abc import Sequence
from typing import Any

import bpy
import bmesh

SMOOTH_ANGLE = math.radians(40)


def from_bmesh(name: str, bm: Any) -> Any:
    mesh = bpy.data.meshes.new(name)
    bm.to_mesh(mesh)
    bm.free()
    return mesh


def shade(mesh: Any, smooth: bool, angle: float = SMOOTH_ANGLE) -> None:
    if smooth:
        mesh.shade_smooth()
        mesh.set_sharp_from_angle(angle=angle)
    else:
        mesh.shade_flat()


def primitive(
    kind: str,
    segments: int | None = None,
    rings: int | None = None,
    subdivisions: int = 2,
    top_radius: float = 0.0,
    minor_radius: float = 0.25,
) -> Any:
    if kind == "torus":
        steps = [2 * math.pi * ring / (rings or 12) for ring in range(rings or 12)]
        circle = [(1 + minor_radius * math.cos(step), minor_radius * math.sin(step)) for step in steps]
        return spun([*circle, circle[0]], segments or 48)
    bm, ops = bmesh.new(), bmesh.ops
    bm.loops.layers.uv.new("UVMap")
    if kind == "cube":
        ops.create_cube(bm, size=2, calc_uvs=True)
    elif kind in ("plane", "grid"):
        cells = (1, 1) if kind == "plane" else (segments or 10, rings or 10)
        ops.create_grid(bm, x_segments=cells[0], y_segments=cells[1], size=1, calc_uvs=True)
    elif kind == "uv_sphere":
        ops.create_uvsphere(bm, u_segments=segments or 32, v_segments=rings or 16, radius=1, calc_uvs=True)
    elif kind == "ico_sphere":
        ops.create_icosphere(bm, subdivisions=subdivisions, radius=1, calc_uvs=True)
    else:
        top = 1.0 if kind == "cylinder" else top_radius
        ops.create_cone(bm, cap_ends=True, segments=segments or 32, radius1=1, radius2=top, depth=2, calc_uvs=True)
    return bm


def resize(bm: Any, dimensions: Sequence[float]) -> None:
    extents = [max(values) - min(values) for values in zip(*(vertex.co for vertex in bm.verts), strict=True)]
    factors = [wanted / extent if extent > 1e-9 else 1.0 for wanted, extent in zip(dimensions, extents, strict=True)]
    bmesh.ops.scale(bm, vec=factors, verts=bm.verts)


def spun(profile: Sequence[Sequence[float]], segments: int) -> Any:
    """A profile of (radius, z) turned round Z. One that ends where it began is a closed ring."""
    points = [tuple(point) for index, point in enumerate(profile) if index == 0 or point != profile[index - 1]]
    bm = bmesh.new()
    uv = bm.loops.layers.uv.new("UVMap")
    angles = [2 * math.pi * step / segments for step in range(segments)]
    rings: list[Any] = []
    for index, (radius, z) in enumerate(points):
        if index and index == len(points) - 1 and points[0] == (radius, z):
            rings.append(rings[0])
        elif radius == 0:
            rings.append([bm.verts.new((0, 0, z))] * segments)
        else:
            rings.append([bm.verts.new((radius * math.cos(angle), radius * math.sin(angle), z)) for angle in angles])
    for row in range(len(rings) - 1):
        for step in range(segments):
            grid = [(row, step), (row, step + 1), (row + 1, step + 1), (row + 1, step)]
            corners = {rings[ring][turn % segments]: (turn / segments, ring / (len(rings) - 1)) for ring, turn in grid}
            for loop in bm.faces.new(corners).loops if len(corners) > 2 else ():
                loop[uv].uv = corners[loop.vert]
    _face_outwards(bm)
    return bm


def extruded(outline: Sequence[Sequence[float]], height: float) -> Any:
    points = [point for index, point in enumerate(outline) if point != outline[index - 1]]
    bm = bmesh.new()
    bottom, top = ([bm.verts.new((x, y, z)) for x, y in points] for z in (0, height))
    bm.faces.new(reversed(bottom))
    bm.faces.new(top)
    for index in range(len(points)):
        bm.faces.new((bottom[index - 1], bottom[index], top[index], top[index - 1]))
    _face_outwards(bm)
    return bm


def _face_outwards(bm: Any) -> None:
    if bm.calc_volume(signed=True) < 0:
        bmesh.ops.reverse_faces(bm, faces=bm.faces)


def project_uvs(mesh: Any) -> None:
    """Each face is seen along its main axis, at one UV unit to the metre."""
    import numpy as np

    def read(items: Any, field: str, width: int, dtype: type) -> Any:
        values: Any = np.empty(len(items) * width, dtype)
        items.foreach_get(field, values)
        return values.reshape(-1, width)

    if not mesh.polygons:
        return
    corners = read(mesh.vertices, "co", 3, np.float32)[read(mesh.loops, "vertex_index", 1, np.int32).ravel()]
    axes = np.abs(read(mesh.polygon_normals, "vector", 3, np.float32)).argmax(axis=1)
    across = np.array([[1, 2], [0, 2], [0, 1]])[np.repeat(axes, read(mesh.polygons, "loop_total", 1, np.int32).ravel())]
    mesh.uv_layers.new(name="UVMap").uv.foreach_set("vector", np.take_along_axis(corners, across, axis=1).ravel())
