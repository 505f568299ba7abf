"""Blender's exporters and importers, and the settings that each is given."""

from typing import Any

import bpy

from ..errors import Fault

Program = tuple[str, dict[str, Any]]

_GLTF = {
    "use_active_scene": True,
    "use_selection": True,
    "export_apply": True,
    "export_cameras": True,
    "export_lights": True,
    "export_current_frame": True,
    "export_rest_position_armature": False,
}
_SELECTED = {"export_selected_objects": True}
EXPORTERS: dict[str, Program] = {
    "glb": ("export_scene.gltf", {**_GLTF, "export_format": "GLB"}),
    "gltf": ("export_scene.gltf", {**_GLTF, "export_format": "GLTF_SEPARATE"}),
    "fbx": ("export_scene.fbx", {"use_selection": True, "path_mode": "COPY", "embed_textures": True}),
    "usd": (
        "wm.usd_export",
        {"selected_objects_only": True, "evaluation_mode": "VIEWPORT", "export_subdivision": "TESSELLATE"},
    ),
    "abc": (
        "wm.alembic_export",
        {
            "selected": True,
            "evaluation_mode": "VIEWPORT",
            "apply_subdiv": True,
            "face_sets": True,
            "export_hair": False,
            "export_particles": False,
            "as_background_job": False,
            "init_scene_frame_range": False,
        },
    ),
    "obj": ("wm.obj_export", {**_SELECTED, "path_mode": "COPY"}),
    "stl": ("wm.stl_export", _SELECTED),
    "ply": ("wm.ply_export", {**_SELECTED, "export_triangulated_mesh": True}),
}
_FOR_GAMES = {"add_leaf_bones": False, "object_types": {"EMPTY", "ARMATURE", "MESH", "OTHER"}}
PRESETS: dict[str, dict[str, Any]] = {
    "godot": {"export_extras": True, "export_rest_position_armature": True},
    "unity": {**_FOR_GAMES, "apply_scale_options": "FBX_SCALE_UNITS"},
    "unreal": {**_FOR_GAMES, "mesh_smooth_type": "FACE"},
    "web": {"export_image_format": "WEBP", "export_cameras": False, "export_lights": False},
    # Slicers take an STL's numbers for millimetres.
    "print": {"global_scale": 1000.0},
}

_USD = ("wm.usd_import", {"set_frame_range": False})
IMPORTERS: dict[str, Program] = {
    ".glb": ("import_scene.gltf", {}),
    ".gltf": ("import_scene.gltf", {"import_pack_images": False}),
    ".fbx": ("import_scene.fbx", {}),
    ".obj": ("wm.obj_import", {}),
    ".stl": ("wm.stl_import", {}),
    ".ply": ("wm.ply_import", {}),
    ".abc": ("wm.alembic_import", {"set_frame_range": False, "as_background_job": False}),
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), _USD),
}


def operator_named(name: str) -> Any:
    group, _, member = name.partition(".")
    if member not in dir(getattr(bpy.ops, group)):
        raise Fault(f"this Blender has no {name}: it was built without that format, or the add-on is switched off")
    return getattr(getattr(bpy.ops, group), member)
