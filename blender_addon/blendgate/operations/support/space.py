"""Where objects are in the middle of a batch. The depsgraph is asked only where plain data cannot tell."""

from typing import Any

import numpy as np
from mathutils import Matrix, Vector
from mathutils.bvhtree import BVHTree

from ...errors import Fault, quoted
from ...scene.animation import playing_curves
from ...scene.blocks import find
from ...scene.framing import facing, moved
from ...scene.temporary import Temporary, depsgraph
from .batch import Batch, set_rotation

_SURFACES = {"MESH", "CURVE", "SURFACE", "FONT", "META"}
_REPLACED_BY = {
    "TRACK_TO": ("rotation",),
    "COPY_ROTATION": ("rotation",),
    "COPY_LOCATION": ("location",),
    "COPY_SCALE": ("scale",),
    "COPY_TRANSFORMS": ("location", "rotation", "scale"),
}


def _evaluated(batch: Batch, obj: Any, temporary: Temporary) -> Any:
    temporary.set(obj, hide_viewport=False)
    return obj.evaluated_get(depsgraph(batch.home_of(obj)))


def parent_space(batch: Batch, obj: Any) -> Matrix:
    if obj.parent is None:
        return Matrix.Identity(4)
    if obj.parent_type == "OBJECT":
        return world_matrix(batch, obj.parent) @ obj.matrix_parent_inverse
    return world_matrix(batch, obj) @ obj.matrix_basis.inverted_safe()


def world_matrix(batch: Batch, obj: Any) -> Matrix:
    if obj.constraints or obj.animation_data or (obj.parent and obj.parent_type != "OBJECT"):
        with Temporary() as temporary:
            return _evaluated(batch, obj, temporary).matrix_world.copy()
    return parent_space(batch, obj) @ obj.matrix_basis


def bone_matrix(batch: Batch, rig: Any, name: str) -> Matrix:
    """The space of a bone's children, which starts at its tail unless the bone has relative parenting."""
    with Temporary() as temporary:
        posed = _evaluated(batch, rig, temporary)
        bone = posed.pose.bones[name]
        to_child = (
            bone.bone.matrix_local.inverted()
            if bone.bone.use_relative_parent
            else Matrix.Translation((0, bone.bone.length, 0))
        )
        return posed.matrix_world @ bone.matrix @ to_child


def animated(block: Any, *paths: str, index: int = -1) -> str | None:
    """The first of these values that keys, an NLA strip or a driver set."""
    found = (curve for curve in playing_curves(block) if index in (-1, curve.array_index))
    return next((curve.data_path for curve in found if curve.data_path.startswith(paths)), None)


def demand_still(block: Any, *paths: str, index: int = -1) -> None:
    """An animated value is overwritten at the next evaluation, so setting it would do nothing."""
    if path := animated(block, *paths, index=index):
        raise Fault(f"{path} of {quoted(block.name)} is animated; use keyframes, or clear_animation first")


def demand_own(obj: Any, *paths: str) -> None:
    """Setting a value does nothing either if a constraint replaces the whole of it."""
    for each in obj.constraints:
        replaced = [path for path in paths if path in _REPLACED_BY.get(each.type, ())]
        is_whole = all(getattr(each, f"use_{axis}", True) for axis in "xyz") and not getattr(each, "use_offset", False)
        is_whole = is_whole and each.influence == 1 and getattr(each, "mix_mode", "REPLACE") == "REPLACE"
        if replaced and is_whole and each.enabled and each.target:
            raise Fault(
                f"the constraint {quoted(each.name)} sets the {replaced[0]} of {quoted(obj.name)}; "
                "change its target, or remove_constraint first"
            )


def shift(batch: Batch, obj: Any, by: Any) -> None:
    demand_still(obj, "location")
    demand_own(obj, "location")
    obj.location += parent_space(batch, obj).to_3x3().inverted_safe() @ Vector(by)


def turn(batch: Batch, obj: Any, rotation: Any) -> None:
    demand_still(obj, "rotation")
    set_rotation(obj, (parent_space(batch, obj).to_quaternion().inverted() @ rotation).to_euler())


def _read(mesh: Any, with_faces: bool) -> tuple[Any, Any]:
    points = np.empty(len(mesh.vertices) * 3, np.float32)
    mesh.attributes["position"].data.foreach_get("vector", points) if len(points) else None
    triangles = np.empty(len(mesh.loop_triangles) * 3 if with_faces else 0, np.int32)
    if with_faces:
        mesh.loop_triangles.foreach_get("vertices", triangles)
    return points.reshape(-1, 3), triangles.reshape(-1, 3)


def local_surface(batch: Batch, obj: Any, with_faces: bool = False) -> tuple[Any, Any]:
    """Points and triangles in the object's own space, after modifiers."""
    if obj.type == "MESH" and not obj.modifiers and not obj.data.shape_keys:
        return _read(obj.data, with_faces)
    with Temporary() as temporary:
        result = _evaluated(batch, obj, temporary) if obj.type in _SURFACES else None
        mesh = result and result.to_mesh()
        if result is None or mesh is None:
            return np.empty((0, 3)), np.empty((0, 3), np.int32)
        temporary.callback(result.to_mesh_clear)
        return _read(mesh, with_faces)


def _members(batch: Batch, obj: Any, left_out: Any) -> list[tuple[Any, Matrix]]:
    """An object, all below it and what these instance, each with its world matrix."""
    skipped = {left_out, *batch.family.descendants(left_out)} if left_out else set()
    family = [
        each
        for each in (obj, *batch.family.descendants(obj))
        if each == obj or (each not in skipped and not each.hide_render)
    ]
    found = [(each, world_matrix(batch, each)) for each in family]
    for each, matrix in found:
        collection = each.instance_collection if each.instance_type == "COLLECTION" else None
        if collection:
            origin = matrix @ Matrix.Translation(-collection.instance_offset)
            found += [(inner, origin @ world_matrix(batch, inner)) for inner in collection.all_objects]
    return found


def points(batch: Batch, obj: Any, left_out: Any = None) -> Any:
    """In the world. An object with no surface is its origin."""
    found = np.concatenate(
        [moved(local_surface(batch, each)[0], matrix) for each, matrix in _members(batch, obj, left_out)]
    )
    return found if len(found) else np.array([world_matrix(batch, obj).translation])


def bounds(batch: Batch, obj: Any, left_out: Any = None) -> tuple[Any, Any]:
    found = points(batch, obj, left_out)
    return found.min(axis=0), found.max(axis=0)


def trees(batch: Batch, obj: Any, left_out: Any) -> list[BVHTree]:
    """What stands on an object is not part of it, so its children count only if it has no surface itself."""
    surfaces = [
        (each, matrix, *local_surface(batch, each, with_faces=True)) for each, matrix in _members(batch, obj, left_out)
    ]
    surfaces = [surface for surface in surfaces if len(surface[3])]
    own = [surface for surface in surfaces if surface[0] == obj]
    return [
        BVHTree.FromPolygons(moved(found, matrix).tolist(), faces.tolist())
        for _, matrix, found, faces in own or surfaces
    ]


def aim(batch: Batch, obj: Any, target: Any) -> None:
    point = sum(bounds(batch, find("object", target), obj)) / 2 if isinstance(target, str) else target
    direction = Vector(point) - world_matrix(batch, obj).translation
    if direction.length < 1e-9:
        raise Fault(f"{quoted(obj.name)} is at its target, so there is no way to face")
    demand_own(obj, "rotation")
    turn(batch, obj, facing(-direction) if obj.type in ("CAMERA", "LIGHT") else direction.to_track_quat("-Y", "Z"))
