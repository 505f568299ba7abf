"""What a scene needs in order to look as it is meant to: its files, its bakes and its drivers."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import bpy

from .. import _core
from ..errors import NextStep, Refusal
from ..scene import blocks, drivers, uses
from ..scene.scenes import played_by, strips_of
from ..scene.simulations import simulations
from ..scene.temporary import depsgraph, rendered
from .faults import Found

# Reading every picture would hold up each edit, so a check reads only those that are small enough to be a stand-in.
_SMALL = 64 << 10
_NEXT: dict[str, list[str | NextStep]] = {
    "missing-file": [
        "restore it (for a Git LFS pointer: git lfs pull), or have the user accept it: ",
        NextStep("waive"),
    ],
    "unbaked-simulation": ["run ", NextStep("bake"), ", or have the user accept it: ", NextStep("waive")],
    "blocked-driver": ["have the user run ", NextStep("trust"), ", or accept it: ", NextStep("waive")],
}
_causes: dict[tuple[Path, str | None, bool], str | None] = {}


def _is_picture(path: Path) -> bool:
    import imbuf

    try:
        imbuf.load(str(path)).free()
    except (OSError, ValueError):
        return False
    return True


def _examine(path: Path, is_picture: bool, is_thorough: bool) -> str | None:
    try:
        with path.open("rb") as file:
            head = file.read(_SMALL)
    except FileNotFoundError:
        return "is missing"
    except OSError:
        return "cannot be read"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, and not the file itself"
    if not head:
        return "is empty"
    is_read = is_picture and (is_thorough or len(head) < _SMALL)
    return "cannot be read as a picture" if is_read and not _is_picture(path) else None


def _cause(use: uses.Use, is_thorough: bool) -> str | None:
    is_picture = isinstance(use.block, bpy.types.Image) and use.block.source in ("FILE", "TILED", "SEQUENCE")
    for number, path in enumerate(use.paths):
        key = path, _core.version_of(path), is_thorough and number < 10
        if key not in _causes:
            _causes[key] = _examine(path, is_picture, key[2])
        if _causes[key]:
            return _causes[key]
    return None


def faults(scene: Any, last_frame: int, is_thorough: bool = False) -> Iterator[tuple[Any, Found]]:
    """Each with the data-block that it is about. Call once the scene has been evaluated."""
    for use in uses.uses():
        if cause := _cause(use, is_thorough):
            message = f"{use.user} needs {use.label}, which {cause}"
            yield use.block, Found("missing-file", use.user, message, other=use.label)
    for each in simulations(scene.objects, [scene]):
        if not each.is_baked:
            name, severity = each.owner.name_full, "error" if last_frame > each.start else "note"
            yield each.owner, Found("unbaked-simulation", name, f"{name} has {each.kind} with no bake", severity)
    for block, curve in drivers.blocked():
        message = f"the driver on {curve.data_path} of {block.name_full} needs Python, which is blocked"
        yield block, Found("blocked-driver", block.name_full, message, other=curve.data_path)


def _shows(user: Any, image: Any) -> bool:
    """A reference picture and a node that leads nowhere are in no render."""
    if isinstance(user, bpy.types.Camera) or getattr(user, "type", "") == "EMPTY":
        return False
    tree = user if isinstance(user, bpy.types.NodeTree) else getattr(user, "node_tree", None)
    nodes = [node for node in tree.nodes if getattr(node, "image", None) == image] if tree else []
    return not nodes or any(not node.mute and any(out.is_linked for out in node.outputs) for node in nodes)


def reached_from(roots: Iterable[Any], left_out: tuple[type, ...] = ()) -> set[Any]:
    """These data-blocks and what they use. A scene does not lead to its objects."""

    def leads_to(user: Any, block: Any) -> bool:
        is_member = isinstance(user, bpy.types.Scene) and block.id_type in ("OBJECT", "COLLECTION", "BRUSH")
        return not (is_member or isinstance(block, left_out)) and (block.id_type != "IMAGE" or _shows(user, block))

    users = {block: {user for user in own if leads_to(user, block)} for block, own in bpy.data.user_map().items()}
    found = set(roots)
    found |= blocks.used_by(found, users)
    return found | {block.library for block in found if block.library}


def shown_by(scene: Any) -> list[Any]:
    """The data-blocks from which a render starts."""
    scenes = played_by(scene)
    renders = set().union(*map(rendered, scenes))
    objects = [obj for obj in bpy.data.objects if obj.session_uid in renders]
    return [*scenes, *objects, *(strip.sound for each in scenes for strip in strips_of(each) if strip.type == "SOUND")]


def demand_met(
    scene: Any, last_frame: int, waivers: Sequence[Any], roots: list[Any] | None = None, left_out: tuple[type, ...] = ()
) -> None:
    """Refuses what would come out wrong. `roots` are the data-blocks that count; by default all that renders."""
    found: dict[Found, Any] = {}
    for each in played_by(scene):
        depsgraph(each)
        found |= {fault: block for block, fault in faults(each, last_frame, True) if fault.severity == "error"}
    if not found:
        return
    needed = reached_from(filter(None, shown_by(scene) if roots is None else roots), left_out)
    if any(getattr(block, "rigid_body", None) for block in needed):
        needed.add(scene)

    def is_waived(fault: Found) -> bool:
        return any(each["code"] == fault.code and _core.matching(each["object"], [fault.object]) for each in waivers)

    if unmet := [fault for fault, block in found.items() if block in needed and not is_waived(fault)]:
        details: dict[str, Any] = {"problems": [fault._asdict() for fault in unmet]}
        if any(fault.code == "blocked-driver" for fault in unmet):
            details["scripts"] = drivers.scripts()["hash"]
        lines = [f"{fault.code}: {fault.message}" for fault in unmet[:20]]
        lines += [f"and {len(unmet) - 20} more, listed in the details"] * (len(unmet) > 20)
        raise Refusal("check-failed", "\n".join(["the result would be wrong", *lines]), _NEXT[unmet[0].code], details)
