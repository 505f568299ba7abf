"""Operations that put objects somewhere."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ...errors import Fault, quoted
from ...scene import framing
from ...scene.blocks import find
from ...scene.scenes import all_matching, metres_per_unit
from ..support import space
from ..support.batch import Batch, Triple, demand_free, operation, set_pose
from .copying import copy_family, family_of

# The least height of a room.
_ROOM_METRES = 2.0
_SIDES = {"left": (0, -1), "right": (0, 1), "front": (1, -1), "back": (1, 1), "below": (2, -1)}


@operation
def transform(
    batch: Batch, name: str, dimensions: Triple | None = None, move_by: Triple | None = None, **pose: Any
) -> None:
    obj = batch.object(name)
    paths = [*pose, *(["scale"] if dimensions else []), *(["location"] if move_by else [])]
    space.demand_still(obj, *paths)
    space.demand_own(obj, *paths)
    set_pose(obj, **pose)
    if move_by:
        obj.location += Vector(move_by)
    if dimensions:
        points = space.local_surface(batch, obj)[0]
        if not len(points):
            raise Fault(f"{quoted(name)} has no surface to measure; use scale")
        inherited = space.parent_space(batch, obj).to_scale() * obj.delta_scale
        for axis, extent in enumerate(np.ptp(points, axis=0)):
            if extent > 1e-9 and not dimensions[axis]:
                raise Fault("a zero size flattens the object; use a small value")
            if extent > 1e-9:
                obj.scale[axis] = math.copysign(dimensions[axis] / extent / abs(inherited[axis]), obj.scale[axis])


def _first_surface(trees: list[Any], low: Any, high: Any, axis: int, sign: int, start: float) -> float | None:
    """Where a box that comes from the side `sign`, starting at `start`, first meets a face."""
    direction, found = Vector(np.eye(3)[axis] * -sign), []
    shares = (0.5, 0.02, 0.26, 0.74, 0.98)
    for across in ((a, b) for a in shares for b in shares):
        origin = low + (high - low) * np.insert(across, axis, 0)
        origin[axis] = start
        hits = [tree.ray_cast(Vector(origin), direction) for tree in trees]
        found += [hit[0][axis] * sign for hit in hits if hit[0] is not None]
    return max(found) * sign if found else None


def _under_ceiling(batch: Batch, trees: list[Any], spot: Any, top: float, box: Any) -> float:
    """The height from which to drop something: within a room, if these surfaces are one, and else their top."""
    hits, step = list[tuple[float, float]](), 1e-4 / metres_per_unit(batch.scene)
    for tree in trees:
        height = top
        while len(hits) < 64 and (hit := tree.ray_cast(Vector((*spot[:2], height)), Vector((0, 0, -1))))[0] is not None:
            hits.append((hit[0].z, hit[1].z))
            height = min(height, hit[0].z) - step * 10
    hits.sort(reverse=True)
    # A box with its faces outwards is a room only by what is in it.
    staging = (
        space.world_matrix(batch, obj).translation for obj in batch.scene.objects if obj.type in ("CAMERA", "LIGHT")
    )
    for (upper, facing), (lower, _) in pairwise(hits):
        if (upper - lower) * metres_per_unit(batch.scene) >= _ROOM_METRES:
            is_inside = (all(box[0] < np.array(point)) and all(np.array(point) < box[1]) for point in (spot, *staging))
            return (upper + lower) / 2 if facing < 0 or any(is_inside) else top
    return top


@operation
def place(
    batch: Batch,
    name: str,
    on: str | None = None,
    beside: str | None = None,
    against: str | None = None,
    side: str | None = None,
    gap: float = 0.0,
    offset: Sequence[float] | None = None,
    below: float | None = None,
) -> None:
    obj, other = batch.object(name), find("object", on or beside or against or "")
    if other in batch.family.descendants(obj):
        raise Fault(f"{quoted(other.name)} is a child of {quoted(name)}, and would move with it")
    (low, high), (other_low, other_high) = space.bounds(batch, obj), space.bounds(batch, other, obj)
    middle, other_middle = (low + high) / 2, (other_low + other_high) / 2
    move = np.zeros(3)
    if on:
        axis, sign = 2, 1
        if offset or not all(other_low[:2] <= middle[:2]) or not all(middle[:2] <= other_high[:2]):
            move[:2] = other_middle[:2] + (offset or 0) - middle[:2]
        start = (other_high[2] if below is None else below) + 1e-3
        trees = space.trees(batch, other, obj)
        if below is None:
            start = _under_ceiling(batch, trees, middle + move, start, (other_low, other_high))
        surface = _first_surface(trees, low + move, high + move, axis, sign, start)
        if surface is None:
            raise Fault(f"{quoted(on)} has no surface under that spot")
    else:
        apart = np.maximum(low - other_high, other_low - high)
        nearest = int(apart.argmax()), 1 if middle[apart.argmax()] > other_middle[apart.argmax()] else -1
        axis, sign = _SIDES[side] if side else _SIDES["right"] if beside else nearest
        if beside:
            move = other_middle - middle
            move[2] = other_low[2] - low[2]
        start = (high if sign > 0 else low)[axis]
        met = None if beside else _first_surface(space.trees(batch, other, obj), low, high, axis, sign, start)
        surface = (other_high if sign > 0 else other_low)[axis] if met is None else met
    move[axis] = surface + sign * gap - (low if sign > 0 else high)[axis]
    space.shift(batch, obj, move)


@operation
def look_at(batch: Batch, name: str, target: Any) -> None:
    space.aim(batch, batch.object(name), target)


@operation
def frame_objects(
    batch: Batch, name: str, objects: Sequence[str], direction: Triple | None = None, margin: float = 0.08
) -> None:
    chosen = all_matching(objects, batch.scene.objects.keys())
    framed = [obj for obj in batch.scene.objects if obj.name in chosen and obj.name != name]
    solid = [obj for obj in framed if obj.type not in ("CAMERA", "LIGHT")] or framed
    if not solid:
        raise Fault("a camera cannot frame itself")
    if name in bpy.data.objects:
        camera = batch.object(name, "CAMERA")
    else:
        camera, direction = batch.add(bpy.data.cameras.new, name), direction or framing.DIRECTIONS["hero"]
    matrix = space.world_matrix(batch, camera)
    points = np.concatenate([space.points(batch, obj, camera) for obj in solid])
    back = Vector(direction) if direction else matrix.to_quaternion() @ Vector((0, 0, 1))
    tracks = (each for each in camera.constraints if each.type in ("TRACK_TO", "DAMPED_TRACK") and each.enabled)
    if track := next((each for each in tracks if each.target and each.influence > 0), None):
        # Its target stays in the middle of the frame, so the camera can only step back along that line.
        aim, turn = (
            np.array(space.world_matrix(batch, track.target).translation),
            np.array(framing.facing(back).to_matrix()),
        )
        around = (points - aim) @ turn
        points = np.concatenate([around, around * (-1, -1, 1)]) @ turn.T + aim
    fitted = framing.fit(camera.data, batch.scene, points, back, margin)
    if not track:
        space.turn(batch, camera, fitted.to_quaternion())
    space.shift(batch, camera, fitted.translation - matrix.translation)


@operation
def repeat(
    batch: Batch,
    name: str,
    pattern: str,
    count: int,
    rows: int = 1,
    spacing: Triple = (0, 0, 0),
    center: Triple = (0, 0, 0),
    prefix: str | None = None,
    with_children: bool | None = None,
) -> None:
    obj = find("object", name)
    space.demand_still(obj, "location", "rotation")
    local, world = space.parent_space(batch, obj).inverted_safe(), space.world_matrix(batch, obj)
    family, taken = family_of(batch, obj, with_children, count * rows), set(bpy.data.objects.keys())
    for index in range(1, count * rows):
        copy_name = f"{prefix or name}_{index + 1}"
        if copy_name in taken:
            demand_free("object", copy_name)
        if pattern == "ring":
            step = (
                Matrix.Translation(center)
                @ Matrix.Rotation(2 * math.pi * index / count, 4, "Z")
                @ Matrix.Translation(-Vector(center))
            )
        else:
            steps = (index,) * 3 if pattern == "row" else (index % count, index // count, 0)
            step = Matrix.Translation(Vector(steps) * Vector(spacing))
        copy_family(batch, family, copy_name)[0].matrix_basis = local @ step @ world
