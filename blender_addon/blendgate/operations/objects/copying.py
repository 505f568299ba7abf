"""Copies of an object, alone or with all that is below it."""

from typing import Any

from ... import compat
from ...errors import Fault, quoted
from ...scene.blocks import find
from ..support import space
from ..support.batch import Batch, demand_free, operation, set_pose
from .organising import all_collections

_MAX_COPIES = 100_000

# Each object, a parent before its children, with the collections that its copies join.
Family = dict[Any, list[Any]]


def family_of(batch: Batch, obj: Any, with_children: bool | None, times: int = 1) -> Family:
    family: Family = {each: [] for each in batch.family.meant_by(obj, with_children)}
    if len(family) * times > _MAX_COPIES:
        raise Fault(f"with its children, {quoted(obj.name)} would make over {_MAX_COPIES} objects; use fewer copies")
    if len(family) == 1:
        family[obj] = [home for home in obj.users_collection if not home.library]
    for home in all_collections() if len(family) > 1 else ():
        for each in () if home.library else family.keys() & home.objects:
            family[each].append(home)
    return family


def _refer_to_copies(obj: Any, copies: dict[Any, Any]) -> None:
    holders = [obj, *(obj.pose.bones if obj.pose else ())]
    drivers = [curve.driver for curve in obj.animation_data.drivers] if obj.animation_data else []
    parts = [*obj.modifiers, *(constraint for holder in holders for constraint in holder.constraints)]
    parts += [target for driver in drivers for variable in driver.variables for target in variable.targets]
    for part in parts:
        for field in (each.identifier for each in part.bl_rna.properties if each.type == "POINTER"):
            if getattr(part, field) in copies:
                setattr(part, field, copies[getattr(part, field)])
    for modifier in (each for each in obj.modifiers if each.type == "NODES"):
        compat.replace_node_inputs(modifier, copies)


def copy_family(batch: Batch, family: Family, name: str) -> list[Any]:
    """The copies share their data with the originals, and refer to one another as those do."""
    copies = {obj: obj.copy() for obj in family}
    for number, (obj, copy) in enumerate(copies.items()):
        copy.name = compat.fitting(f"{name}_{obj.name}") if number else name
        if number:
            inverse, copy.parent = copy.matrix_parent_inverse.copy(), copies[obj.parent]
            copy.matrix_parent_inverse = inverse
            batch.brought.add(f"object:{copy.name_full}")
        if len(copies) > 1:
            _refer_to_copies(copy, copies)
        batch.family.note(copy)
        for home in family[obj] or [batch.scene.collection]:
            # Blender itself puts the copy of a rigid body into the simulation's collection.
            if not ((copy.rigid_body or copy.rigid_body_constraint) and home in copy.users_collection):
                home.objects.link(copy)
    return list(copies.values())


@operation
def duplicate(
    batch: Batch, name: str, new_name: str, linked: bool = False, with_children: bool | None = None, **pose: Any
) -> None:
    obj = find("object", name)
    demand_free("object", new_name)
    space.demand_still(obj, *pose)
    copies = copy_family(batch, family_of(batch, obj, with_children), new_name)
    own: dict[Any, Any] = {}
    for copy in () if linked else copies:
        if copy.data is not None and copy.data not in own:
            own[copy.data] = copy.data.copy()
            own[copy.data].name = copy.name
        if copy.data is not None:
            copy.data = own[copy.data]
        if copy.animation_data and copy.animation_data.action:
            copy.animation_data.action = copy.animation_data.action.copy()
    set_pose(copies[0], **pose)
