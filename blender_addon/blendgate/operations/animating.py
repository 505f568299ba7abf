"""Operations on keyframes and constraints."""

from collections.abc import Callable, Sequence
from typing import Any

import bpy

from .. import compat
from ..errors import Fault, Unknown, quoted
from ..scene.animation import playing_curves
from ..scene.blocks import find
from .support import properties, space
from .support.batch import Batch, editable, operation, set_pose

_ROTATION_MODES = {
    "rotation": "XYZ",
    "rotation_euler": "XYZ",
    "rotation_quaternion": "QUATERNION",
    "rotation_axis_angle": "AXIS_ANGLE",
}


def _choose_action(batch: Batch, block: Any, name: str | None) -> None:
    """An action that makes way for another is kept, though nothing may use it."""
    animation = block.animation_data or block.animation_data_create()
    active = animation.action
    if any(track.is_solo for track in animation.nla_tracks):
        raise Fault(f"{quoted(block.name)} plays only its solo NLA track, so new keys would do nothing")
    if name is None and active and active.session_uid in batch.artists_actions:
        raise Fault(
            f"{quoted(block.name)} plays the action {quoted(active.name)}, which a person made or edited; "
            "give that name as action to write into it, or a new name to start another"
        )
    if name is not None and (active is None or active.name != name):
        if active and not active.library:
            batch.reach("action", active).use_fake_user = True
        animation.action = editable("action", name) if name in bpy.data.actions else bpy.data.actions.new(name)


def _key(
    root: Any,
    path: str,
    keys: Sequence[dict[str, Any]],
    interpolation: str,
    prepare: Callable[[Any], None] | None = None,
) -> None:
    """`prepare` is given the data-block that the path leads to, before it gets a key."""
    for key in keys:
        owner, name, index = properties.set_path(root, path, key["value"])
        if prepare:
            prepare(owner.id_data)
        if name in owner.bl_rna.properties and not owner.bl_rna.properties[name].is_animatable:
            raise Fault(f"{path} cannot be animated")
        owner.keyframe_insert(name, index=index, frame=key["frame"])
    wanted = {key["frame"]: key.get("interpolation", interpolation) for key in keys}
    stepped = name in owner.bl_rna.properties and owner.bl_rna.properties[name].type in ("BOOLEAN", "ENUM")
    full_path = properties.full_path(owner, name)
    for curve in compat.fcurves(owner.id_data):
        if curve.data_path == full_path and index in (-1, curve.array_index) and not stepped:
            for point in curve.keyframe_points:
                point.interpolation = wanted.get(round(point.co.x), point.interpolation)


def _rotate_by(obj: Any, mode: str) -> None:
    """Only the keys of an object's own rotation mode turn it."""
    if mode != (obj.rotation_mode if obj.rotation_mode in _ROTATION_MODES.values() else "XYZ"):
        own = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}.get(obj.rotation_mode)
        if path := space.animated(obj, own or "rotation_euler"):
            raise Fault(f"{quoted(obj.name)} is turned by keys on {path}; key that, or clear_animation first")
        obj.rotation_mode = mode


@operation
def keyframes(
    batch: Batch,
    path: str,
    keys: Sequence[dict[str, Any]],
    name: str | None = None,
    target: str | None = None,
    action: str | None = None,
    interpolation: str = "BEZIER",
) -> None:
    root = batch.object(name) if name else editable(*(target or "").split(":", 1))
    if isinstance(root, bpy.types.Object) and (mode := _ROTATION_MODES.get(path.partition("[")[0])):
        _rotate_by(root, mode)
    _key(root, path, keys, interpolation, lambda block: _choose_action(batch, block, action))


@operation
def clear_animation(batch: Batch, name: str, path: str | None = None) -> None:
    obj = batch.object(name)
    on_data = path is not None and path.startswith("data.")
    owners = [obj, obj.data] if path is None else [obj.data if on_data else obj]
    animated = [owner for owner in owners if owner is not None and len(compat.fcurves(owner))]
    if not animated:
        plays = any(owner is not None and playing_curves(owner) for owner in owners)
        why = "; NLA strips or drivers move it, which Python can mute or remove" if plays else ""
        raise Fault(f"{quoted(name)} has no keyframes there{why}")
    for owner in animated:
        if path is None:
            owner.animation_data.action = None
            continue
        curves = compat.fcurves(owner)
        meant = [curve for curve in curves if curve.data_path.startswith(path.removeprefix("data."))]
        if not meant:
            raise Unknown("animated path", path, {curve.data_path for curve in curves})
        for curve in meant:
            curves.remove(curve)


@operation
def constraint(
    batch: Batch,
    name: str,
    constraint: str,
    target: str | None = None,
    label: str | None = None,
    settings: dict[str, Any] | None = None,
) -> None:
    constraints = batch.object(name).constraints
    kind = properties.choice(constraint, properties.types_of(bpy.types.Constraint), "constraint type")
    made = constraints.get(label) if label else None
    if made is None:
        made = constraints.new(kind)
        made.name = label or made.name
    elif made.type != kind:
        raise Fault(f"the constraint {quoted(made.name)} is of type {made.type}")
    properties.assign_all(made, {**({"target": target} if target else {}), **(settings or {})})
    if getattr(made, "target", True) is None:
        raise Fault(f"a {kind} constraint does nothing without a target")


@operation
def remove_constraint(batch: Batch, name: str, constraint: str) -> None:
    constraints = batch.object(name).constraints
    constraints.remove(properties.member(constraints, constraint, f"constraint of {quoted(name)} named"))


@operation
def follow_path(
    batch: Batch,
    name: str,
    path: str,
    frame_start: int | None = None,
    frame_end: int | None = None,
    follow: bool = True,
    interpolation: str = "LINEAR",
) -> None:
    obj, curve = batch.object(name), find("object", path)
    if curve.type != "CURVE":
        raise Fault(f"{quoted(path)} is not a curve")
    if not curve.data.use_path:
        batch.reach("curve", curve.data).use_path = True
    first = batch.scene.frame_start if frame_start is None else frame_start
    last = batch.scene.frame_end if frame_end is None else frame_end
    if last <= first:
        raise Fault("frame_end must come after frame_start")
    rail = next((each for each in obj.constraints if each.type == "FOLLOW_PATH"), None) or obj.constraints.new(
        "FOLLOW_PATH"
    )
    # It goes first, so that a Track To turns the object where the path has put it.
    obj.constraints.move(obj.constraints.find(rail.name), 0)
    rail.target, rail.use_fixed_location, rail.use_curve_follow = curve, True, follow
    is_aimed = obj.type in ("CAMERA", "LIGHT")
    rail.forward_axis, rail.up_axis = ("TRACK_NEGATIVE_Z", "UP_Y") if is_aimed else ("TRACK_NEGATIVE_Y", "UP_Z")
    set_pose(obj, location=(0, 0, 0), rotation=(0, 0, 0) if follow else None)
    _key(rail, "offset_factor", [{"frame": first, "value": 0}, {"frame": last, "value": 1}], interpolation)
