"""Runs a batch. An operation is the function of its name, and takes the fields of its Rust type."""

from pathlib import Path
from typing import Any

import bpy

from ..errors import Fault, Refusal, Unknown, blender_text
from ..scene.scenes import metres_per_unit
from . import (  # noqa: F401
    animating,
    assets,
    baking,
    linking,
    materials,
    scenes,
    staging,
)
from .objects import (  # noqa: F401
    copying,
    hiding,
    mending,
    modifiers,
    organising,
    placing,
    shapes,
)
from .support.batch import OPERATIONS, Batch, Progress
from .support.units import in_scene_units


def run(
    operations: list[dict[str, Any]], root: str, agents_actions: list[str], libraries_to: str, progress: Progress
) -> dict[str, list[str]]:
    """Goes on past a wrong name or value, so that one reply lists them all. The caller rolls back."""
    batch, faults = Batch(Path(root), agents_actions, Path(libraries_to), progress), []
    never_made: set[Any] = set()
    for index, step in enumerate(operations):
        fields = dict(step)
        name = fields.pop("operation")
        try:
            if name != "delete_object":
                batch.remove_doomed()
            batch.enter(fields.pop("scene", None))
            OPERATIONS[name](batch, **in_scene_units(name, fields, metres_per_unit(batch.scene)))
        except Exception as error:
            if not (isinstance(error, Unknown) and error.name in never_made):
                faults.append(
                    {
                        "at": f"operations[{index}]",
                        "index": index,
                        "operation": name,
                        "message": error.message if isinstance(error, Refusal) else blender_text(error),
                    }
                )
            if not isinstance(error, Unknown) or error.name != fields.get("name"):
                never_made.update((fields.get("name"), fields.get("new_name")))
            if not isinstance(error, Fault):
                break
    if faults:
        raise _refusal(faults, operations)
    batch.remove_doomed()
    bpy.context.view_layer.update()
    return {"reached": sorted(batch.reached), "brought": sorted(batch.brought)}


def _refusal(faults: list[dict[str, Any]], steps: list[dict[str, Any]]) -> Refusal:
    first = faults[0]
    lines = [f"operation {first['index'] + 1} of {len(steps)} ({first['operation']}) failed: {first['message']}"]
    lines += [f"{fault['at']} ({fault['operation']}): {fault['message']}" for fault in faults[1:20]]
    if len(faults) > 20:
        lines.append(f"and {len(faults) - 20} more, listed in the details")
    details = {"operation": first["operation"], "index": first["index"], "error": first["message"], "faults": faults}
    return Refusal("operation-failed", "\n".join(lines), "correct that and send the whole batch again", details)
