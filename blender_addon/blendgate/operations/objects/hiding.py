"""Showing and hiding an object, a whole model or a collection."""

from typing import Any

import bpy

from ..support.batch import Batch, editable, operation


def _set_all(objects: list[Any], flag: str, value: bool) -> None:
    """Set one by one, each would have Blender go through every object again."""
    chosen, everything = set(objects), bpy.data.objects
    everything.foreach_set(flag, [value if obj in chosen else getattr(obj, flag) for obj in everything])
    for obj in objects:
        obj.update_tag()


def _follow(root: Any, below: list[Any], flag: str, hide: bool) -> None:
    """What was hidden on its own, such as a cutter, is marked, and stays so when the whole is shown again."""
    mark = f"own_{flag}"
    if hide and not getattr(root, flag):
        for obj in (obj for obj in below if getattr(obj, flag)):
            obj[mark] = True
    if hide or getattr(root, flag):
        _set_all(below if hide else [obj for obj in below if not obj.pop(mark, False)], flag, hide)


@operation
def visibility(
    batch: Batch,
    name: str | None = None,
    collection: str | None = None,
    viewport: bool | None = None,
    render: bool | None = None,
    with_children: bool | None = None,
) -> None:
    block = batch.object(name) if name else editable("collection", collection or "")
    below = [batch.reach("object", obj) for obj in batch.family.meant_by(block, with_children)[1:]] if name else []
    for flag, shown in (("hide_viewport", viewport), ("hide_render", render)):
        if shown is not None:
            if below:
                _follow(block, below, flag, not shown)
            setattr(block, flag, not shown)
    if viewport and name and name in bpy.context.view_layer.objects:
        block.hide_set(False)
