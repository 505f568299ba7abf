"""Operations that mend what `check` finds."""

from typing import Any

import bpy
import bmesh
import numpy as np
from mathutils import Matrix, Vector

from ...errors import Fault, quoted
from ...scene.scenes import metres_per_unit
from ...scene.temporary import Temporary, selection_kept, view_layer
from ..support import space
from ..support.batch import Batch, Triple, operation, own_data, set_pose

_MERGE_METRES = 1e-4


def _part_fans(bm: Any) -> None:
    for vertex in [vertex for vertex in bm.verts if not vertex.is_manifold and vertex.link_faces]:
        bmesh.utils.vert_separate(vertex, [])


@operation
def repair_mesh(
    batch: Batch,
    name: str,
    merge_distance: float | None = None,
    normals: bool = True,
    loose: bool = True,
    holes: bool = False,
    pinches: bool = False,
) -> None:
    own_data(obj := batch.object(name, "MESH"))
    distance = _MERGE_METRES / metres_per_unit(batch.scene) if merge_distance is None else merge_distance
    distance /= max(map(abs, space.world_matrix(batch, obj).to_scale())) or 1
    bm = bmesh.new()
    bm.from_mesh(obj.data)
    if distance:
        bmesh.ops.remove_doubles(bm, verts=bm.verts, dist=distance)
        bmesh.ops.dissolve_degenerate(bm, edges=bm.edges, dist=distance)
    if loose:
        bmesh.ops.delete(bm, geom=[edge for edge in bm.edges if not edge.link_faces], context="EDGES")
        bmesh.ops.delete(bm, geom=[vertex for vertex in bm.verts if not vertex.link_faces], context="VERTS")
    if not bm.faces:
        raise Fault(f"{quoted(name)} would have no faces")
    if holes:
        bmesh.ops.holes_fill(bm, edges=bm.edges, sides=0)
    if pinches:
        _part_fans(bm)
    if normals:
        bmesh.ops.recalc_face_normals(bm, faces=bm.faces)
    bm.to_mesh(obj.data)
    bm.free()
    obj.data.update()


def move_into_mesh(batch: Batch, obj: Any, moved: Matrix) -> None:
    """The caller takes the same out of the object's transform."""
    own_data(obj)
    obj.data.transform(moved, shape_keys=True)
    if moved.is_negative:
        obj.data.flip_normals()
    obj.data.update()
    for child in batch.family.children(obj):
        if child.parent_type == "OBJECT":
            batch.reach("object", child).matrix_parent_inverse = moved @ child.matrix_parent_inverse


def _demand_free_to_move(obj: Any, *paths: str) -> None:
    space.demand_still(obj, *paths)
    space.demand_own(obj, *paths)


@operation
def apply_transform(batch: Batch, name: str, location: bool = False, rotation: bool = True, scale: bool = True) -> None:
    obj, applied = batch.object(name, "MESH"), {"location": location, "rotation": rotation, "scale": scale}
    rest = {path: (1, 1, 1) if path == "scale" else (0, 0, 0) for path, is_applied in applied.items() if is_applied}
    _demand_free_to_move(obj, *rest)
    before = obj.matrix_basis.copy()
    set_pose(obj, **rest)
    if not obj.matrix_basis.determinant() or not before.determinant():
        raise Fault(f"{quoted(name)} has a scale of zero")
    move_into_mesh(batch, obj, obj.matrix_basis.inverted() @ before)


@operation
def set_origin(batch: Batch, name: str, to: str = "center", point: Triple | None = None) -> None:
    _demand_free_to_move(obj := batch.object(name, "MESH"), "location")
    world, surface = space.world_matrix(batch, obj), space.local_surface(batch, obj)[0]
    if point is None and to != "world":
        if not len(surface):
            raise Fault(f"{quoted(name)} has no vertices")
        points = surface @ np.array(world)[:3, :3].T + np.array(world.translation)
        low, high = points.min(axis=0), points.max(axis=0)
        point = [*(low + high)[:2] / 2, {"bottom": low[2], "top": high[2]}.get(to, (low[2] + high[2]) / 2)]
    wanted = Vector(point or (0, 0, 0))
    if any(each.type in ("MIRROR", "SCREW") for each in obj.modifiers):
        raise Fault(f"{quoted(name)} has a modifier that works round its origin; apply that first")
    move_into_mesh(batch, obj, Matrix.Translation(-(world.inverted_safe() @ wanted)))
    space.shift(batch, obj, wanted - world.translation)


@operation
def unwrap(batch: Batch, name: str, method: str = "smart", uv_map: str | None = None) -> None:
    own_data(obj := batch.object(name, "MESH"))
    maps, layer = obj.data.uv_layers, view_layer(scene := batch.home_of(obj))
    if not obj.data.polygons:
        raise Fault(f"{quoted(name)} has no faces")
    if method == "seams" and not any(edge.use_seam for edge in obj.data.edges):
        raise Fault(f"{quoted(name)} has no seams; use the method smart")
    chosen = (maps.get(uv_map) if uv_map else maps.active) or maps.new(name=uv_map or "UVMap")
    if chosen is None:
        raise Fault(f"{quoted(name)} has as many UV maps as Blender allows")
    with Temporary() as temporary, selection_kept(layer), bpy.context.temp_override(scene=scene, view_layer=layer):
        temporary.set(maps, active_index=maps.find(chosen.name))
        temporary.set(obj, hide_viewport=False)
        for other in list(layer.objects.selected):
            other.select_set(False, view_layer=layer)
        layer.objects.active = obj
        bpy.ops.object.mode_set(mode="EDIT")
        try:
            bpy.ops.mesh.reveal()
            bpy.ops.mesh.select_all(action="SELECT")
            if method == "cube":
                bpy.ops.uv.cube_project()
            elif method == "seams":
                bpy.ops.uv.unwrap(margin=0.01)
            else:
                bpy.ops.uv.smart_project(island_margin=0.01)
        finally:
            bpy.ops.object.mode_set(mode="OBJECT")
