"""Preset surfaces and light for a building."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import bpy

from .. import compat
from ..errors import Unknown
from ..scene.principled import paint

PRESETS = ("clay", "realistic", "section-style")

# The words of a material that choose a surface, else the classes that do; its colour, roughness and metalness.
_SURFACES: dict[str, tuple[str, str, Sequence[float], float, float]] = {
    "glass": (
        r"(?<!dou)(?<!fiber)(?<!fibre)glas(?!s? ?(wo|fib|faser))|glaz|verre|vidrio",
        "Plate|CurtainWall",
        (0.45, 0.65, 0.75, 0.3),
        0.05,
        0,
    ),
    "brick": ("brick|ziegel|brique|ladrillo", "Chimney", (0.42, 0.16, 0.1), 0.9, 0),
    "concrete": (
        "concrete|beton|béton|hormig|masonry|stone",
        "Slab|Footing|Pile|Column|Stair|Ramp",
        (0.45, 0.44, 0.42),
        0.85,
        0,
    ),
    "plaster": ("plaster|gyps|gips|putz|render", "Wall|Covering", (0.8, 0.77, 0.7), 0.8, 0),
    "wood": ("wood|timber|holz|bois|oak|lumber|douglas", "Door|Furni", (0.42, 0.25, 0.11), 0.55, 0),
    "metal": (
        "steel|metal|stahl|alumin|acier",
        "Beam|Member|Railing|Flow|Pipe|Duct|Window",
        (0.3, 0.32, 0.35),
        0.4,
        0.8,
    ),
    "roofing": ("roof|(?<!tex)tile|slate|dach", "Roof", (0.13, 0.12, 0.12), 0.8, 0),
    "ground": ("grass|soil|earth", "Site|Geographic", (0.2, 0.28, 0.12), 1, 0),
    "other": ("(?!)", "", (0.6, 0.6, 0.6), 0.6, 0),
}
_STRUCTURE = "Slab|Footing|Pile|Column|Beam|Member|Roof|Stair"


def _surface_of(obj: Any) -> str:
    # The first of several layers is the outer one.
    layers, kind = obj.get("ifc_material", "").lower().split(", "), obj.get("ifc_class", "")
    by_material = (name for layer in layers for name, (words, *_) in _SURFACES.items() if re.search(words, layer))
    return next(by_material, None) or next(
        name for name, (_, classes, *_) in _SURFACES.items() if re.search(classes, kind)
    )


def surface(name: str, color: Sequence[float], roughness: float = 0.8, metallic: float = 0) -> Any:
    if (material := bpy.data.materials.get(name)) is None:
        material = bpy.data.materials.new(name)
        paint(material, {"color": color, "roughness": roughness, "metallic": metallic})
    return material


def _material(preset: str, obj: Any, is_clear: bool) -> Any:
    name = "glass" if is_clear else _surface_of(obj)
    if preset == "clay":
        return surface("IFC clay", (0.72, 0.69, 0.64))
    if preset == "realistic" or name == "glass":
        return surface(f"IFC {name}", *_SURFACES[name][2:])
    if re.search(_STRUCTURE, obj.get("ifc_class", "")):
        return surface("IFC structure", (0.06, 0.06, 0.07))
    return (
        surface("IFC envelope", (0.9, 0.9, 0.9, 0.3))
        if "Wall" in obj.get("ifc_class", "")
        else surface("IFC fittings", (0.85, 0.35, 0.1))
    )


def dress(objects: Iterable[Any], preset: str) -> None:
    if preset not in PRESETS:
        raise Unknown("look", preset, PRESETS)
    for obj in objects:
        if not obj.material_slots:
            obj.data.materials.append(None)
        for index, slot in enumerate(obj.material_slots):
            slot.link = "OBJECT"
            slot.material = _material(preset, obj, is_clear=index == 1 and "ifc_guid" in obj)


def light(scene: Any) -> None:
    """A sun and a sky, unless the scene has light of its own."""
    if not any(obj.type == "LIGHT" for obj in scene.objects):
        sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
        sun.data.energy, sun.data.angle, sun.rotation_euler = 3.5, 0.03, (0.85, 0, 0.35)
        scene.collection.objects.link(sun)
    if scene.world is None:
        scene.world = bpy.data.worlds.new("Sky")
        background = next(node for node in compat.node_tree(scene.world).nodes if node.type == "BACKGROUND")
        background.inputs["Color"].default_value = (0.62, 0.72, 0.88, 1)
