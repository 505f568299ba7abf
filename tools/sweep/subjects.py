"""Small files that between them hold every kind of data, modifier, constraint, node and strip of this Blender."""

import wave
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from blendgate import compat

# Makes its data in an empty file, and gives the data-blocks to go through.
Subject = Callable[[], list[Any]]


def kinds(rna: Any, name: str = "type") -> list[str]:
    return [item.identifier for item in rna.bl_rna.properties[name].enum_items]


def kept(block: Any) -> Any:
    block.use_fake_user = True
    return block


def new_object(data: Any = None, name: str = "Probe") -> Any:
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    bpy.context.view_layer.objects.active = obj
    obj.select_set(True)
    return obj


def mesh_object(name: str = "Probe") -> Any:
    obj = new_object(bpy.data.meshes.new(name), name)
    obj.data.from_pydata([(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)], [], [(0, 1, 2), (0, 1, 3)])
    return obj


def add_spares() -> None:
    """Something of each kind for a pointer to be set to."""
    data = bpy.data
    mesh_object("Spare")
    for blocks in (data.armatures, data.lattices, data.cameras):
        new_object(blocks.new("Spare"), "Spare")
    new_object(data.curves.new("Spare", "CURVE"), "Spare")
    for blocks in (data.collections, data.materials, data.worlds, data.actions, data.masks, data.texts):
        kept(blocks.new("Spare"))
    kept(data.textures.new("Spare", "CLOUDS"))
    kept(data.images.new("Spare", 2, 2))


def picture(folder: Path) -> str:
    image = bpy.data.images.new("Written", 2, 2)
    image.save(filepath=str(folder / "picture.png"))
    bpy.data.images.remove(image)
    return str(folder / "picture.png")


def sound(folder: Path) -> str:
    with wave.open(str(folder / "sound.wav"), "w") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16000))
    return str(folder / "sound.wav")


def mesh() -> list[Any]:
    obj = mesh_object()
    obj.data.uv_layers.new()
    obj.data.uv_layers.new()
    obj.data.color_attributes.new("Colour", "BYTE_COLOR", "CORNER")
    obj.data.materials.append(None)
    obj.vertex_groups.new().add([0], 0.5, "ADD")
    obj.shape_key_add()
    obj.shape_key_add()
    return [obj, obj.data, obj.data.shape_keys]


def physics() -> list[Any]:
    obj = mesh_object()
    bpy.ops.rigidbody.object_add()
    bpy.ops.rigidbody.constraint_add()
    bpy.ops.object.forcefield_toggle()
    return [obj, bpy.context.scene]


def scene() -> list[Any]:
    made, layer = bpy.context.scene, bpy.context.view_layer
    made.timeline_markers.new("Probe")
    made.keying_sets.new().paths.add(made, "gravity")
    made.collection.children.link(bpy.data.collections.new("Probe"))
    layer.aovs.add()
    layer.lightgroups.add()
    lines = layer.freestyle_settings.linesets.new("Probe")
    layer.freestyle_settings.modules.new()
    return [made, bpy.data.collections["Probe"], lines.linestyle]


def rig() -> list[Any]:
    obj = new_object(bpy.data.armatures.new("Probe"))
    bpy.ops.object.mode_set(mode="EDIT")
    root, tip = (obj.data.edit_bones.new(name) for name in ("Root", "Tip"))
    root.tail, tip.head, tip.tail, tip.parent = (0, 0, 1), (0, 0, 1), (0, 0, 2), root
    bpy.ops.object.mode_set(mode="OBJECT")
    obj.data.collections.new("Probe")
    return [obj, obj.data]


def animation() -> list[Any]:
    obj = new_object()
    for frame in (1, 9):
        obj.keyframe_insert("delta_scale", index=0, frame=frame)
    action = obj.animation_data.action
    action.pose_markers.new("Probe")
    obj.animation_data.nla_tracks.new().strips.new("Probe", 1, action)
    obj.driver_add("delta_location", 0).driver.variables.new()
    return [obj, action]


def curve_modifier(kind: str) -> list[Any]:
    obj, action = animation()
    compat.fcurves(obj)[0].modifiers.new(kind)
    return [action]


def spline(kind: str) -> list[Any]:
    curve = new_object(bpy.data.curves.new("Probe", "CURVE")).data
    made = curve.splines.new(kind)
    (made.bezier_points if kind == "BEZIER" else made.points).add(3)
    return [curve]


def plain_data(folder: Path) -> list[Any]:
    data = bpy.data
    made = [blocks.new("Probe") for blocks in (data.cameras, data.speakers, data.metaballs, data.lattices)]
    made += [blocks.new("Probe") for blocks in (data.materials, data.worlds, data.particles, data.volumes, data.texts)]
    made += [blocks.new("Probe") for blocks in (data.palettes, data.brushes, data.masks, data.hair_curves)]
    made += [data.curves.new("Probe", "FONT"), data.images.load(picture(folder)), data.sounds.load(sound(folder))]
    made += [data.movieclips.load(picture(folder)), data.materials.new("Strokes")]
    data.cameras["Probe"].background_images.new()
    data.metaballs["Probe"].elements.new()
    data.palettes["Probe"].colors.new()
    data.masks["Probe"].layers.new().splines.new()
    data.hair_curves["Probe"].add_curves([2])
    data.materials.create_gpencil_data(data.materials["Strokes"])
    data.movieclips[0].tracking.tracks.new()
    data.worlds["Probe"].asset_mark()
    return [kept(block) for block in made]


def grease_pencil() -> Any:
    (bpy.ops.object.grease_pencil_add if bpy.app.version >= (4, 3) else bpy.ops.object.gpencil_add)(type="STROKE")
    return bpy.context.object


def modifier(kind: str) -> list[Any]:
    obj = grease_pencil() if kind.startswith("GREASE") or kind == "LINEART" else mesh_object()
    if "VOLUME_DISPLACE" in kind or kind == "MESH_TO_VOLUME":
        obj = new_object(bpy.data.volumes.new("Probe"))
    return [obj] if obj.modifiers.new("Probe", kind) else []


def fluid(kind: str) -> list[Any]:
    obj = mesh_object()
    obj.hide_viewport = True
    obj.modifiers.new("Probe", "FLUID").fluid_type = kind
    return [obj]


def dynamic_paint() -> list[Any]:
    obj = mesh_object()
    obj.modifiers.new("Probe", "DYNAMIC_PAINT")
    for kind in ("CANVAS", "BRUSH"):
        bpy.ops.dpaint.type_toggle(type=kind)
    return [obj]


def constraint(kind: str, on_bone: bool) -> list[Any]:
    obj = rig()[0] if on_bone else new_object()
    (obj.pose.bones[-1] if on_bone else obj).constraints.new(kind)
    return [obj]


def effect(kind: str) -> list[Any]:
    obj = grease_pencil()
    obj.shader_effects.new("Probe", kind)
    return [obj]


def nodes(tree_type: str, names: list[str]) -> list[Any]:
    tree = kept(bpy.data.node_groups.new("Probe", tree_type))
    for name in names:
        with suppress(RuntimeError):
            tree.nodes.new(name)
    return [tree]


def node_group() -> list[Any]:
    tree = kept(bpy.data.node_groups.new("Probe", "GeometryNodeTree"))
    tree.interface.new_panel("Panel")
    for kind in ("Float", "Int", "Bool", "Vector", "Color", "String", "Object", "Material"):
        tree.interface.new_socket(kind, socket_type=f"NodeSocket{kind}")
    first, second = (tree.nodes.new("ShaderNodeMath") for _ in range(2))
    tree.links.new(first.outputs[0], second.inputs[0])
    return [tree]


def strips(folder: Path) -> list[Any]:
    made = compat.strips(bpy.context.scene.sequence_editor_create())
    first = made.new_scene("Scene", bpy.data.scenes.new("Other"), 1, 1)
    made.new_image("Image", picture(folder), 2, 1)
    made.new_sound("Sound", sound(folder), 3, 1)
    length = {"length": 9} if bpy.app.version >= (5, 0) else {"frame_end": 9}
    for channel, kind in enumerate(("TEXT", "COLOR"), 4):
        made.new_effect(kind, kind, channel, 1, **length)
    for kind in ("BRIGHT_CONTRAST", "COLOR_BALANCE", "CURVES", "TONEMAP", "WHITE_BALANCE"):
        first.modifiers.new(kind, kind)
    return [bpy.context.scene]


def _subclasses(prefixes: tuple[str, ...]) -> list[str]:
    named = (name for name in dir(bpy.types) if name.startswith(prefixes) and "Custom" not in name)
    return [name for name in named if issubclass(getattr(bpy.types, name), bpy.types.Node)]


def subjects(folder: Path) -> Iterator[tuple[str, Subject]]:
    for make in (mesh, scene, physics, rig, animation, dynamic_paint, node_group):
        yield make.__name__, make
    yield "data", partial(plain_data, folder)
    yield "strips", partial(strips, folder)
    yield "grease pencil", lambda: [grease_pencil().data]
    families: dict[str, tuple[Callable[[str], list[Any]], list[str]]] = {
        "light": (lambda kind: [kept(bpy.data.lights.new("Probe", kind))], kinds(bpy.types.Light)),
        "probe": (lambda kind: [kept(bpy.data.lightprobes.new("Probe", kind))], kinds(bpy.types.LightProbe)),
        "texture": (lambda kind: [kept(bpy.data.textures.new("Probe", kind))], kinds(bpy.types.Texture)),
        "spline": (spline, ["BEZIER", "NURBS"]),
        "curve modifier": (curve_modifier, kinds(bpy.types.FModifier)[1:]),
        "modifier": (modifier, kinds(bpy.types.Modifier)),
        "fluid": (fluid, ["DOMAIN", "FLOW", "EFFECTOR"]),
        "constraint": (partial(constraint, on_bone=False), kinds(bpy.types.Constraint)),
        "bone constraint": (partial(constraint, on_bone=True), kinds(bpy.types.Constraint)),
        "effect": (effect, kinds(bpy.types.ShaderFx)),
    }
    for family, (make_one, members) in families.items():
        for kind in members:
            yield f"{family} {kind}", partial(make_one, kind)
    for tree_type, prefixes in (
        ("ShaderNodeTree", ("ShaderNode", "NodeFrame", "NodeReroute")),
        ("GeometryNodeTree", ("GeometryNode", "FunctionNode")),
        ("CompositorNodeTree", ("CompositorNode",)),
    ):
        names = _subclasses(prefixes)
        for start in range(0, len(names), 8):
            yield f"nodes from {names[start]}", partial(nodes, tree_type, names[start : start + 8])
