"""What is selected, by names and numbers that another Blender can take over."""

from collections.abc import Iterable
from typing import Any

import bpy

from .. import compat
from .blocks import blocks, label

_ELEMENTS = {"vertices": "verts", "edges": "edges", "faces": "faces"}


def _elements(obj: Any) -> dict[str, list[int]]:
    import bmesh

    mesh = bmesh.from_edit_mesh(obj.data)
    return {name: [at for at, each in enumerate(getattr(mesh, own)) if each.select] for name, own in _ELEMENTS.items()}


def _bones(obj: Any) -> Iterable[tuple[str, Any]]:
    """Each bone's name, with what holds its selection."""
    if obj.mode == "EDIT":
        return obj.data.edit_bones.items()
    return ((bone.name, compat.selectable(bone)) for bone in obj.pose.bones)


def _shown_nodes() -> list[dict[str, Any]]:
    areas = (area for window in bpy.context.window_manager.windows for area in window.screen.areas)
    editors = [area.spaces.active for area in areas if area.type == "NODE_EDITOR" and area.spaces.active.edit_tree]
    owners = ((editor.id if editor.edit_tree.is_embedded_data else editor.edit_tree, editor) for editor in editors)
    return [
        {"of": label(owner), "nodes": [node.name for node in editor.edit_tree.nodes if node.select]}
        for owner, editor in owners
        if owner
    ]


def read() -> dict[str, Any]:
    scene, objects = bpy.context.scene, bpy.context.view_layer.objects
    selected = list(objects.selected)
    worked_on = [obj for obj in {*selected, objects.active} if obj and obj.mode in ("EDIT", "POSE")]
    return {
        "active": objects.active and objects.active.name_full,
        "objects": sorted(obj.name_full for obj in selected),
        "mode": objects.active.mode if objects.active else "OBJECT",
        "cursor": scene.cursor.location[:],
        "frame": scene.frame_current,
        "scene": scene.name,
        "elements": {obj.name_full: _elements(obj) for obj in worked_on if obj.type == "MESH"},
        "bones": {
            obj.name_full: [name for name, bone in _bones(obj) if bone.select]
            for obj in worked_on
            if obj.type == "ARMATURE"
        },
        "nodes": _shown_nodes(),
    }


def show_frame(chosen: dict[str, Any]) -> bool:
    """Turns to the scene and frame. Says whether either was another."""
    window, scene = bpy.context.window, bpy.data.scenes.get(chosen["scene"], bpy.context.scene)
    is_other = scene != bpy.context.scene or scene.frame_current != chosen["frame"]
    if window and window.scene != scene:
        window.scene = scene
    if scene.frame_current != chosen["frame"]:
        scene.frame_set(chosen["frame"])
    return bool(is_other)


def _object(name: str | None) -> Any:
    objects = bpy.context.view_layer.objects
    return name and (objects.get(name) or next((obj for obj in objects if obj.library and obj.name_full == name), None))


def select(names: Iterable[str], active: str | None) -> None:
    layer = bpy.context.view_layer
    wanted = set(filter(None, map(_object, names)))
    for obj in wanted.symmetric_difference(layer.objects.selected):
        obj.select_set(obj in wanted, view_layer=layer)
    if layer.objects.active != (leading := _object(active) or None):
        layer.objects.active = leading


def adopt(chosen: dict[str, Any]) -> None:
    """What this Blender lacks of it is passed over."""
    select(chosen["objects"], chosen["active"])
    bpy.context.scene.cursor.location = chosen["cursor"]
    for name, elements in chosen["elements"].items():
        mesh = (obj := _object(name)) and obj.type == "MESH" and not obj.data.library and obj.data
        for kind, members in zip(_ELEMENTS, (mesh.vertices, mesh.edges, mesh.polygons), strict=True) if mesh else ():
            picked = set(elements[kind])
            members.foreach_set("select", [at in picked for at in range(len(members))])
    for name, picked in chosen["bones"].items():
        obj = _object(name)
        for own, bone in _bones(obj) if obj and obj.type == "ARMATURE" else ():
            bone.select = own in picked
    for shown in chosen["nodes"]:
        kind, name = shown["of"].split(":", 1)
        owner = blocks(kind).get(name)
        for node in getattr(getattr(owner, "node_tree", owner), "nodes", ()):
            node.select = node.name in shown["nodes"]
