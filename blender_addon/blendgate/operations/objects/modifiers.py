"""Operations on an object's modifiers."""

from collections.abc import Sequence
from typing import Any

import bpy

from ..._core import MAX_FACES
from ...compat import fitting
from ...errors import Fault, quoted
from ..support import graphs, properties
from ..support.batch import Batch, operation, own_data

_TAKE_MODIFIERS = ("MESH", "CURVE", "FONT", "SURFACE", "LATTICE", "CURVES", "VOLUME", "POINTCLOUD")
_BLENDERS_NAMES = {"relative_offset": "relative_offset_displace", "axis": "use_axis"}


def demand_affordable(obj: Any) -> None:
    """Refuses a stack whose result is known to be too large, before Blender tries to build it."""
    faces = float(max(len(obj.data.polygons), 1) if obj.type == "MESH" else 100)
    for modifier in obj.modifiers:
        if modifier.type == "SUBSURF":
            faces *= 4 ** max(modifier.levels, modifier.render_levels)
        elif modifier.type == "ARRAY":
            faces *= modifier.count
        elif modifier.type == "SCREW":
            faces *= max(modifier.steps, modifier.render_steps) * modifier.iterations
        elif modifier.type == "BEVEL":
            faces *= modifier.segments**2 if modifier.segments > 30 else 1
        elif modifier.type == "REMESH" and modifier.mode == "VOXEL" and obj.type == "MESH":
            faces = sum(face.area for face in obj.data.polygons) / max(modifier.voxel_size, 1e-9) ** 2
    if obj.modifiers and faces > max(MAX_FACES, len(obj.data.polygons) if obj.type == "MESH" else 0):
        # Any operator evaluates the scene first, also the one that rolls this back.
        for modifier in obj.modifiers:
            modifier.show_viewport = False
        # A fault would let the batch go on, and a later operation might evaluate this one.
        raise OverflowError(f"{quoted(obj.name)} would have about {faces:.0f} faces, and the limit is {MAX_FACES}")


def apply_modifier(batch: Batch, obj: Any, modifier: Any) -> None:
    own_data(obj)
    batch.run_operator(bpy.ops.object.modifier_apply, obj, modifier=modifier.name)


def _configure(batch: Batch, obj: Any, modifier: Any, values: dict[str, Any]) -> None:
    apply, settings = values.pop("apply", False), values.pop("settings", {})
    if "axis" in values:
        axes = values["axis"] if isinstance(values["axis"], list) else [values["axis"]]
        is_switches = all(isinstance(axis, bool) for axis in axes)
        values["axis"] = axes if is_switches else [axis in axes for axis in "XYZ"]
    if "levels" in values:
        values.setdefault("render_levels", values["levels"])
    known = modifier.bl_rna.properties
    properties.assign_all(
        modifier, {name if name in known else _BLENDERS_NAMES.get(name, name): value for name, value in values.items()}
    )
    properties.assign_all(modifier, settings)
    demand_affordable(obj)
    if apply:
        apply_modifier(batch, obj, modifier)


def _add(obj: Any, kind: str, label: str | None) -> Any:
    if label and label in obj.modifiers.keys():  # noqa: SIM118
        raise Fault(f"{quoted(obj.name)} has a modifier named {quoted(label)} already")
    made = obj.modifiers.new(label or kind.replace("_", " ").title(), kind)
    if made is None:
        raise Fault(f"{quoted(obj.name)} cannot take a {kind} modifier")
    return made


@operation
def modifier(batch: Batch, name: str, modifier: str, label: str | None = None, **values: Any) -> None:
    obj = batch.object(name, *_TAKE_MODIFIERS)
    spelled = {"SUBDIVISION": "SUBSURF", "SUBDIVISION_SURFACE": "SUBSURF"}.get(modifier.upper(), modifier)
    kind = properties.choice(spelled, properties.types_of(bpy.types.Modifier), "modifier type")
    _configure(batch, obj, _add(obj, kind, label), values)


@operation
def edit_modifier(batch: Batch, name: str, modifier: str, position: int | None = None, **values: Any) -> None:
    obj = batch.object(name)
    found = properties.member(obj.modifiers, modifier, f"modifier of {quoted(name)} named")
    if position is not None:
        obj.modifiers.move(obj.modifiers.find(found.name), position)
    _configure(batch, obj, found, values)


@operation
def remove_modifier(batch: Batch, name: str, modifier: str) -> None:
    modifiers = batch.object(name).modifiers
    modifiers.remove(properties.member(modifiers, modifier, f"modifier of {quoted(name)} named"))


@operation
def geometry_nodes(
    batch: Batch,
    name: str,
    nodes: Sequence[graphs.Fields],
    links: Sequence[graphs.Fields] = (),
    label: str = "GeometryNodes",
) -> None:
    obj = batch.object(name, *_TAKE_MODIFIERS)
    holder = obj.modifiers.get(label) or _add(obj, "NODES", label)
    if holder.type != "NODES":
        raise Fault(f"the modifier {quoted(label)} is not a node graph")
    tree = holder.node_group
    if tree is None or tree.users > 1 or tree.library:
        tree = bpy.data.node_groups.new(fitting(f"{name}_{label}"), "GeometryNodeTree")
        tree.is_modifier = True
        for side in ("INPUT", "OUTPUT"):
            tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    graphs.build(tree, {"Input": "NodeGroupInput", "Output": "NodeGroupOutput"}, nodes, links)
    holder.node_group = tree
