"""Finds where Blender keeps a mesh's arrays, so that Rust can read them in place."""

from array import array
from functools import cache
from typing import Any

import bpy

from ..errors import Refusal

Buffers = tuple[int, int, int, int, int, int, int, int, int]

_copies: dict[int, "array[int]"] = {}


@cache
def check_layout() -> None:
    """Rust trusts these addresses, so a Blender that lays meshes out otherwise is refused."""
    with bpy.data.temp_data() as data:
        mesh = data.meshes.new("Probe")
        mesh.from_pydata([(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)], [], [(0, 1, 2), (2, 1, 3)])
        arrays = (mesh.vertices, mesh.edges, mesh.polygons, mesh.loops, mesh.attributes[".corner_edge"].data)
        strides = [array[1].as_pointer() - array[0].as_pointer() for array in arrays]
    if strides != [12, 8, 4, 4, 4]:
        message = f"Blender {bpy.app.version_string} stores meshes in a way that this Blendgate does not know"
        raise Refusal("blender-mismatch", message, "update Blendgate")


def forget_copies() -> None:
    """Call once Rust has read the buffers."""
    _copies.clear()


def _copy_of_edges(mesh: Any) -> int:
    """In Edit Mode the corners' edges have no address to ask for."""
    key = mesh.as_pointer()
    if len(_copies.get(key, ())) != len(mesh.loops):
        _copies[key] = array("i", [0]) * len(mesh.loops)
    mesh.loops.foreach_get("edge_index", _copies[key])
    return _copies[key].buffer_info()[0]


def of(mesh: Any) -> Buffers:
    """Good until the mesh is next changed or evaluated. Call `check_layout` first."""
    vertices, edges, faces, corners = mesh.vertices, mesh.edges, mesh.polygons, mesh.loops
    vertex_count, edge_count, corner_count = len(vertices), len(edges), len(corners)
    positions = vertices[0].as_pointer() if vertex_count else 0
    ends = edges[0].as_pointer() if edge_count else 0
    face_count = len(faces)
    if not face_count or not corner_count:
        return vertex_count, edge_count, 0, 0, positions, ends, 0, 0, 0
    offsets, corner_vertices = faces[0].as_pointer(), corners[0].as_pointer()
    corner_edges = _copy_of_edges(mesh) if mesh.is_editmode else mesh.attributes[".corner_edge"].data[0].as_pointer()
    return vertex_count, edge_count, face_count, corner_count, positions, ends, offsets, corner_vertices, corner_edges
