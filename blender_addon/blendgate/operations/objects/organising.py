"""Operations on names, hierarchy, collections, visibility and plain properties."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import bpy
from mathutils import Matrix

from ...errors import Fault, Unknown, quoted
from ...scene.blocks import find
from ..support import properties, space
from ..support.batch import Batch, demand_free, editable, operation
from .modifiers import demand_affordable


def reparent(batch: Batch, obj: Any, new_parent: Any, keep_transform: bool, bone: str | None = None) -> None:
    """The difference goes into the parent inverse, as in Blender, so the object's own values and keys still hold."""
    before = space.parent_space(batch, obj)
    obj.parent = new_parent
    obj.parent_type, obj.parent_bone = ("BONE", bone) if bone else ("OBJECT", "")
    batch.family.note(obj)
    if keep_transform and new_parent:
        obj.matrix_parent_inverse = (
            space.bone_matrix(batch, new_parent, bone) if bone else space.world_matrix(batch, new_parent)
        ).inverted_safe() @ before
    elif keep_transform and before != Matrix.Identity(4):
        turned = ("rotation", "scale") if before.to_3x3() != Matrix.Identity(3) else ()
        if path := space.animated(obj, "location", *turned):
            raise Fault(
                f"{path} of {quoted(obj.name)} is animated within its parent, so it would jump; "
                "give it another parent, or clear_animation first"
            )
        obj.matrix_basis = before @ obj.matrix_basis


@operation
def delete_object(batch: Batch, name: str, with_children: bool = False) -> None:
    obj = batch.object(name)
    children = (batch.family.descendants if with_children else batch.family.children)(obj)
    for child in children:
        batch.reach("object", child)
        if not with_children:
            reparent(batch, child, None, keep_transform=True)
    doomed = [obj, *children] if with_children else [obj]
    # The file stops linking what only an override referred to.
    for override in filter(None, (each.override_library for each in doomed)):
        batch.reach("object", override.reference)
    for scene in bpy.data.scenes:
        if scene.camera in doomed:
            batch.reach("scene", scene)
    batch.doomed.update(doomed)


@operation
def rename(batch: Batch, name: str, new_name: str, kind: str = "object") -> None:
    block = editable(kind, name)
    if new_name != name:
        demand_free(kind, new_name)
    block.name = new_name


@operation
def parent(
    batch: Batch, name: str, parent: str | None = None, bone: str | None = None, keep_transform: bool = True
) -> None:
    obj, above = batch.object(name), parent and find("object", parent)
    if above and above in batch.family.descendants(obj):
        raise Fault(f"{quoted(above.name)} is a child of {quoted(name)}, so that would be a parent cycle")
    if above and bone and above.type != "ARMATURE":
        raise Fault(f"{quoted(above.name)} is no armature, so it has no bones")
    if above and bone and bone not in above.data.bones:
        raise Unknown(f"bone of {quoted(above.name)} named", bone, above.data.bones.keys())
    reparent(batch, obj, above, keep_transform, bone)


def take_out(objects: Iterable[Any], collections: Iterable[Any]) -> None:
    """Asking each object for its collections would cost a pass over all of them."""
    leaving = set(objects)
    for other in collections:
        for obj in leaving.intersection(other.objects):
            other.objects.unlink(obj)


def all_collections() -> list[Any]:
    return [*bpy.data.collections, *(scene.collection for scene in bpy.data.scenes)]


def _holders(held: Any) -> list[Any]:
    return [holder for holder in all_collections() if held.name in holder.children and not holder.library]


@operation
def collection(
    batch: Batch, name: str, objects: Sequence[str] = (), parent: str | None = None, link: bool = False
) -> None:
    members, above = [batch.object(each) for each in objects], parent and editable("collection", parent)
    others = {scene: set(members).intersection(scene.objects) for scene in bpy.data.scenes if scene != batch.scene}
    away = set().union(*others.values()).difference(batch.scene.objects) if any(others.values()) else set()
    if away and not link and not batch.is_scene_named:
        stranger = quoted(min(obj.name for obj in away))
        raise Fault(f"{stranger} is not in the scene {quoted(batch.scene.name)}; give the scene that is meant")
    home = editable("collection", name) if name in bpy.data.collections else bpy.data.collections.new(name)
    if above and (above == home or above in home.children_recursive):
        raise Fault(f"{quoted(above.name)} is within {quoted(name)}, so that would be a cycle")
    in_scene = {batch.scene.collection, *batch.scene.collection.children_recursive}
    if above or home not in in_scene:
        for holder in in_scene.intersection(_holders(home)):
            holder.children.unlink(home)
        (above or batch.scene.collection).children.link(home)
    held = set(home.objects)
    for obj in dict.fromkeys(obj for obj in members if obj not in held):
        home.objects.link(obj)
    if not link:
        take_out(members, in_scene - {home})
        # Another scene may have had them through a collection that it shares with this one.
        for scene, had in others.items():
            for obj in had.difference(scene.objects) if had else ():
                scene.collection.objects.link(obj)


@operation
def delete_collection(batch: Batch, name: str) -> None:
    home = editable("collection", name)
    for holder in _holders(home) or [batch.scene.collection]:
        for held, into in ((home.objects, holder.objects), (home.children, holder.children)):
            for each in set(held) - set(into):
                into.link(each)
    bpy.data.collections.remove(home)


@operation
def custom_property(batch: Batch, name: str, key: str, value: Any = None) -> None:
    obj = batch.object(name)
    if len(key.encode()) > 63:
        raise Fault("Blender would cut a key of more than 63 bytes short")
    if value is None and key not in obj:
        raise Unknown("custom property", key, obj.keys())
    if value is None:
        del obj[key]
    else:
        obj[key] = value


@operation
def set_property(batch: Batch, target: str, path: str, value: Any) -> None:
    block = editable(*target.split(":", 1))
    owner, name, index = properties.set_path(block, path, value)
    # What has no path from its data-block cannot be animated.
    with suppress(ValueError):
        space.demand_still(owner.id_data, properties.full_path(owner, name), index=index)
    if isinstance(owner, bpy.types.Object) and name != "rotation_mode":
        space.demand_own(owner, name.partition("_")[0])
    if isinstance(block, bpy.types.Object):
        demand_affordable(block)
