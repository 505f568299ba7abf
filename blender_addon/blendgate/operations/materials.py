"""Operations on materials."""

from collections.abc import Sequence
from typing import Any

import bpy

from .. import compat
from ..compat import fitting
from ..scene.principled import paint
from .support import graphs
from .support.batch import Batch, editable, operation, own_data, shares_data

_TAKE_MATERIALS = ("MESH", "CURVE", "FONT", "SURFACE", "META", "CURVES", "VOLUME", "POINTCLOUD")


def _new(name: str) -> Any:
    material = bpy.data.materials.new(name)
    compat.node_tree(material)
    return material


def put_on(obj: Any, material: Any, slot: int) -> None:
    if slot >= len(obj.material_slots):
        # A slot is part of the mesh, and linked copies must not get one unasked.
        own_data(obj)
    while slot >= len(obj.material_slots):
        obj.data.materials.append(None)
    if obj.material_slots[slot].material != material:
        if shares_data(obj):
            obj.material_slots[slot].link = "OBJECT"
        obj.material_slots[slot].material = material


def named(batch: Batch, name: str, objects: Sequence[str], slot: int = 0) -> Any:
    """The material of that name, made if need be, and put on the objects."""
    wearers = [batch.object(each, *_TAKE_MATERIALS) for each in objects]
    material = editable("material", name) if name in bpy.data.materials else _new(name)
    together = set(wearers)
    for obj in wearers:
        # Where all users of a mesh are named, the mesh itself can have the material.
        if (
            shares_data(obj)
            and not obj.data.library
            and sum(each.data == obj.data for each in together) == obj.data.users
        ):
            while slot >= len(obj.data.materials):
                obj.data.materials.append(None)
            obj.data.materials[slot] = material
        put_on(obj, material, slot)
    # Blender does not save a material that nothing uses.
    material.use_fake_user |= not material.users
    return material


@operation
def material(batch: Batch, name: str, slot: int = 0, **surface: Any) -> None:
    obj = batch.object(name, *_TAKE_MATERIALS)
    held = obj.material_slots[slot] if slot < len(obj.material_slots) else None
    own = held and held.material
    if held is None or own is None:
        own = _new(fitting(f"{name}_Material"))
    elif own.users > 1 or own.library or (held.link == "DATA" and shares_data(obj)):
        own = own.copy()
        own.name = fitting(f"{name}_Material")
    put_on(obj, own, slot)
    paint(own, surface)


@operation
def shared_material(batch: Batch, name: str, objects: Sequence[str] = (), slot: int = 0, **surface: Any) -> None:
    paint(named(batch, name, objects, slot), surface)


@operation
def shader_nodes(
    batch: Batch,
    name: str,
    nodes: Sequence[graphs.Fields],
    links: Sequence[graphs.Fields] = (),
    objects: Sequence[str] = (),
) -> None:
    graphs.build(compat.node_tree(named(batch, name, objects)), {"Output": "ShaderNodeOutputMaterial"}, nodes, links)
