"""Operations that make or reshape geometry."""

from collections.abc import Sequence
from typing import Any

import bpy
from mathutils import Matrix

from ...errors import Fault, quoted
from ...scene.blocks import find
from ...scene.scenes import metres_per_unit
from ..support import meshes, space
from ..support.batch import Batch, Triple, given, operation, own_data
from .mending import move_into_mesh
from .modifiers import apply_modifier
from .organising import delete_object, reparent


def _scaled(vertices: Sequence[Triple], dimensions: Triple) -> list[Triple]:
    extents = [max(axis) - min(axis) for axis in zip(*vertices, strict=True)]
    factors = [wanted / extent if extent else 1 for wanted, extent in zip(dimensions, extents, strict=True)]
    return [[value * factor for value, factor in zip(vertex, factors, strict=True)] for vertex in vertices]


@operation
def create_mesh(
    batch: Batch,
    primitive: str | None = None,
    vertices: Sequence[Triple] = (),
    faces: Sequence[Sequence[int]] = (),
    dimensions: Triple | None = None,
    segments: int | None = None,
    rings: int | None = None,
    subdivisions: int = 2,
    top_radius: float = 0.0,
    minor_radius: float = 0.25,
    smooth: bool = False,
    **new: Any,
) -> None:
    if primitive is None:
        if dimensions:
            vertices = _scaled(vertices, dimensions)
        mesh_from_data(batch, vertices, faces, smooth=smooth, **new)
        return
    bm = meshes.primitive(primitive, segments, rings, subdivisions, top_radius, minor_radius)
    if dimensions:
        meshes.resize(bm, dimensions)
    elif (metres := metres_per_unit(batch.scene)) != 1:
        bm.transform(Matrix.Scale(1 / metres, 4))
    obj = batch.add(lambda name: meshes.from_bmesh(name, bm), **new)
    if smooth:
        meshes.shade(obj.data, smooth)


@operation
def mesh_from_data(
    batch: Batch,
    vertices: Sequence[Triple],
    faces: Sequence[Sequence[int]],
    edges: Sequence[Sequence[int]] = (),
    smooth: bool = False,
    **new: Any,
) -> None:
    mesh = batch.add(bpy.data.meshes.new, **new).data
    mesh.from_pydata(vertices, list({tuple(sorted(edge)) for edge in edges}), faces)
    meshes.project_uvs(mesh)
    meshes.shade(mesh, smooth)


@operation
def extrude_outline(
    batch: Batch, outline: Sequence[Sequence[float]], height: float, smooth: bool = False, **new: Any
) -> None:
    mesh = batch.add(lambda name: meshes.from_bmesh(name, meshes.extruded(outline, height)), **new).data
    meshes.project_uvs(mesh)
    meshes.shade(mesh, smooth)


@operation
def lathe(
    batch: Batch, profile: Sequence[Sequence[float]], segments: int = 32, smooth: bool = True, **new: Any
) -> None:
    meshes.shade(batch.add(lambda name: meshes.from_bmesh(name, meshes.spun(profile, segments)), **new).data, smooth)


@operation
def create_curve(
    batch: Batch, points: Sequence[Triple], bevel: float = 0.0, smooth: bool = True, closed: bool = False, **new: Any
) -> None:
    curve = batch.add(lambda name: bpy.data.curves.new(name, "CURVE"), **new).data
    curve.dimensions, curve.bevel_depth, curve.use_fill_caps = "3D", bevel, True
    curve.use_path = True
    spline = curve.splines.new("BEZIER" if smooth else "POLY")
    knots = spline.bezier_points if smooth else spline.points
    knots.add(len(points) - 1)
    for knot, point in zip(knots, points, strict=True):
        knot.co = point if smooth else (*point, 1)
        if smooth:
            knot.handle_left_type = knot.handle_right_type = "AUTO"
    spline.use_cyclic_u = closed


@operation
def text(
    batch: Batch,
    body: str,
    size: float | None = None,
    extrude: float | None = None,
    align_x: str | None = None,
    align_y: str | None = None,
    **new: Any,
) -> None:
    curve = batch.add(lambda name: bpy.data.curves.new(name, "FONT"), **new).data
    given(curve, body=body, size=size, extrude=extrude, align_x=align_x, align_y=align_y)


@operation
def create_empty(batch: Batch, size: float | None = None, instance: str | None = None, **new: Any) -> None:
    shown = instance and find("collection", instance)
    obj = batch.add(lambda _: None, **new)
    given(obj, empty_display_size=size)
    if shown:
        obj.instance_type, obj.instance_collection = "COLLECTION", shown
        if obj.instance_collection is None:
            raise Fault(f"{quoted(obj.name)} cannot show the collection that it is in")


def _corners(mesh: Any) -> set[Any]:
    return {vertex.co.to_tuple(5) for vertex in mesh.vertices}


@operation
def boolean(batch: Batch, name: str, tool: str, mode: str = "DIFFERENCE", keep_tool: bool = False) -> None:
    obj, other = batch.object(name, "MESH"), batch.object(tool, "MESH")
    modifier = obj.modifiers.new("Boolean", "BOOLEAN")
    modifier.object, modifier.operation, modifier.solver = other, mode, "EXACT"
    slots, before = len(obj.material_slots), obj.modifiers[1:] and _corners(obj.data)
    apply_modifier(batch, obj, modifier)
    if before and before == _corners(obj.data):
        raise Fault(f"{quoted(tool)} misses the mesh that {quoted(name)} has before its modifiers; apply those first")
    if not obj.data.polygons:
        raise Fault(f"nothing would be left of {quoted(name)}")
    if not slots and not any(obj.data.materials):
        obj.data.materials.clear()
    if not keep_tool:
        delete_object(batch, tool)


@operation
def join(batch: Batch, name: str, objects: Sequence[str]) -> None:
    obj, others = batch.object(name, "MESH"), [batch.object(other, "MESH") for other in objects if other != name]
    own_data(obj)
    # The parts would come under its modifiers, and would lose their own.
    for each in [obj, *others] if others else ():
        for modifier in list(each.modifiers):
            if modifier.show_render and (each != obj or modifier.type not in ("ARMATURE", "COLLISION")):
                modifier.show_viewport = True
                apply_modifier(batch, each, modifier)
    for other in others:
        if space.world_matrix(batch, other).is_negative != space.world_matrix(batch, obj).is_negative:
            move_into_mesh(batch, other, Matrix.Scale(-1, 4, (1, 0, 0)))
            other.scale.x *= -1
        for child in batch.family.children(other):
            holds_joined = child == obj or obj in batch.family.descendants(child)
            reparent(batch, batch.reach("object", child), None if holds_joined else obj, keep_transform=True)
    if others:
        batch.run_operator(bpy.ops.object.join, obj, others)
        batch.family.forget()


@operation
def shade(batch: Batch, name: str, smooth: bool = True, angle: float = meshes.SMOOTH_ANGLE) -> None:
    obj = batch.object(name, "MESH")
    # Blender saves no edit of a linked mesh, nor of the faces of an overridden one.
    if obj.data.library or obj.data.override_library:
        own_data(obj)
    meshes.shade(obj.data, smooth, angle)
