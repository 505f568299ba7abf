"""Writes a scene in another program's format."""

from typing import Any

import bpy

from .errors import Fault, Refusal, blender_text
from .temporary import Temporary, rendered, revealed, selection_kept, view_layer

_EXPORTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "glb": ("export_scene.gltf", {"export_format": "GLB"}),
    "gltf": ("export_scene.gltf", {"export_format": "GLTF_SEPARATE"}),
    "fbx": ("export_scene.fbx", {"path_mode": "COPY", "embed_textures": True, "use_visible": True}),
    "usd": ("wm.usd_export", {}),
    "obj": ("wm.obj_export", {"path_mode": "COPY"}),
    "stl": ("wm.stl_export", {}),
    "ply": ("wm.ply_export", {}),
}
_GLTF = {
    "use_active_scene": True,
    "use_renderable": True,
    "export_apply": True,
    "export_cameras": True,
    "export_lights": True,
}


def operator_named(name: str) -> Any:
    group, _, member = name.partition(".")
    if member not in dir(getattr(bpy.ops, group)):
        raise Fault(f"this Blender has no {name}: it was built without that format, or the add-on is switched off")
    return getattr(getattr(bpy.ops, group), member)


def export(scene: Any, kind: str, path: str) -> None:
    """Every format gets what the scene renders, though most exporters go by the viewport."""
    (name, options), layer, renders = _EXPORTERS[kind], view_layer(scene), rendered(scene)
    override = bpy.context.temp_override(scene=scene, view_layer=layer)
    with selection_kept(layer), revealed(scene), Temporary() as temporary, override:
        for obj in list(layer.objects):
            if obj.session_uid not in renders and obj.type not in ("ARMATURE", "EMPTY"):
                temporary.set(obj, hide_viewport=True)
        try:
            operator_named(name)(filepath=path, **options, **(_GLTF if kind.startswith("gl") else {}))
        except RuntimeError as error:
            raise Refusal(
                "operation-failed", f"the export failed: {blender_text(error)}", "fix the cause, then try again"
            ) from error
