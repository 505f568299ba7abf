"""Writes a scene in another program's format."""

from typing import Any

import bpy

from ..errors import Fault, Refusal, blender_text, quoted
from ..scene.temporary import Temporary, depsgraph, layer_collections, rendered, revealed, selection_kept, view_layer

_GLTF = {
    "use_active_scene": True,
    "use_renderable": True,
    "use_selection": True,
    "export_apply": True,
    "export_gn_mesh": True,
    "export_cameras": True,
    "export_lights": True,
}
_SELECTED = {"export_selected_objects": True}
_EXPORTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "glb": ("export_scene.gltf", {**_GLTF, "export_format": "GLB"}),
    "gltf": ("export_scene.gltf", {**_GLTF, "export_format": "GLTF_SEPARATE"}),
    "fbx": ("export_scene.fbx", {"use_selection": True, "path_mode": "COPY", "embed_textures": True}),
    "usd": ("wm.usd_export", {}),
    "obj": ("wm.obj_export", {**_SELECTED, "path_mode": "COPY"}),
    "stl": ("wm.stl_export", _SELECTED),
    "ply": ("wm.ply_export", _SELECTED),
}


def operator_named(name: str) -> Any:
    group, _, member = name.partition(".")
    if member not in dir(getattr(bpy.ops, group)):
        raise Fault(f"this Blender has no {name}: it was built without that format, or the add-on is switched off")
    return getattr(getattr(bpy.ops, group), member)


def _demand_whole(scene: Any, kind: str, objects: list[Any]) -> None:
    """Refuses what an exporter would drop or garble without a word."""
    for obj in objects if kind.startswith("gl") else ():
        keys = getattr(obj.data, "shape_keys", None)
        if (
            keys
            and keys.animation_data
            and any(each.type != "ARMATURE" and each.show_viewport for each in obj.modifiers)
        ):
            message = f"{quoted(obj.name)} has animated shape keys and a modifier, and glTF cannot keep both"
            raise Refusal("operation-failed", message, "remove the modifier, or export as usd")
    generated = {obj for obj in objects if kind == "fbx" and any(each.type == "NODES" for each in obj.modifiers)}
    for instance in depsgraph(scene).object_instances if generated else ():
        if instance.is_instance and instance.parent.original in generated and instance.parent.type == "MESH":
            message = f"the node graph of {quoted(instance.parent.name)} makes instances, which FBX would leave out"
            raise Refusal("operation-failed", message, "end the graph with Realize Instances, or export as glb")


def _select_only(temporary: Temporary, layer: Any, objects: list[Any]) -> None:
    for entry in list(layer_collections(layer))[1:]:
        temporary.set(entry.collection, hide_select=False)
    for obj in list(layer.objects.selected):
        obj.select_set(False, view_layer=layer)
    for obj in objects:
        temporary.set(obj, hide_select=False)
        obj.select_set(True, view_layer=layer)


def export(scene: Any, kind: str, path: str) -> None:
    """Each exporter has its own idea of what is shown, so what the scene renders is given as the selection."""
    (name, options), layer, renders = _EXPORTERS[kind], view_layer(scene), rendered(scene)
    override = bpy.context.temp_override(scene=scene, view_layer=layer)
    with selection_kept(layer), revealed(scene), Temporary() as temporary, override:
        objects = [obj for obj in layer.objects if obj.session_uid in renders or obj.type == "ARMATURE"]
        _demand_whole(scene, kind, objects)
        _select_only(temporary, layer, objects)
        try:
            operator_named(name)(filepath=path, **options)
        except RuntimeError as error:
            raise Refusal(
                "operation-failed", f"the export failed: {blender_text(error)}", "fix the cause, then try again"
            ) from error
