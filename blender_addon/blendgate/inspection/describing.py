"""One data-block in full, by the names that Python uses. Settings at their defaults are left out."""

from collections.abc import Callable, Iterable
from typing import Any

import bpy

from .. import compat
from ..scene import blocks
from .values import plain

Fields = dict[str, Any]

_MAX_NAMES = 100
_MAX_KEYS = 400
_MAX_DEPTH = 3
_INTERFACE = (
    "show_expanded",
    "is_active",
    "select",
    "open_",
    "active",
    "matrix",
    "bl_",
    "rna_type",
    "is_override_data",
    "empty_image_",
    "show_empty_",
    "lineart",
    "animation_visualization",
    "use_grease_pencil_lights",
)
_OF_ANY_BLOCK = set(bpy.types.ID.bl_rna.properties.keys()) | {"animation_data", "node_tree", "tool_settings", "cursor"}
_OF_ANY_NODE = set(bpy.types.Node.bl_rna.properties.keys()) - {"mute", "label"}


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return (int(value) if value == int(value) else round(value, 5)) if isinstance(value, float) else value


def _value(value: Any) -> Any:
    return _rounded(plain(value))


def _names(members: Iterable[Any], name: Callable[[Any], str] = lambda each: each.name) -> list[str]:
    names = [name(each) for each in members]
    more = len(names) - _MAX_NAMES
    return names[:_MAX_NAMES] + ([f"and {more} more, which facts or Python lists"] if more > 0 else [])


def _without_empty(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _default(prop: Any) -> Any:
    # Blender declares these off, and makes them on.
    if prop.identifier.startswith("visible_"):
        return True
    if getattr(prop, "is_array", False):
        return prop.default_array
    return prop.default_flag if getattr(prop, "is_enum_flag", False) else getattr(prop, "default", None)


def _settings(owner: Any, skipped: Iterable[str] = (), with_defaults: bool = False, depth: int = 0) -> Fields:
    found: Fields = {}
    for prop in owner.bl_rna.properties:
        name = prop.identifier
        if name in skipped or name.startswith(_INTERFACE) or prop.type == "COLLECTION" or name == "pixels":
            continue
        value = getattr(owner, name)
        if prop.type == "POINTER" and value is not None and not isinstance(value, bpy.types.ID):
            is_own_part = (
                prop.is_readonly and depth < _MAX_DEPTH and not isinstance(value, bpy.types.Bone | bpy.types.PoseBone)
            )
            found[name] = _settings(value, depth=depth + 1) if is_own_part else None
        elif not prop.is_readonly and (with_defaults or _value(value) != _value(_default(prop))):
            found[name] = _value(value)
    if isinstance(owner, bpy.types.ColorRamp):
        found["elements"] = [_value([stop.position, stop.color]) for stop in owner.elements]
    return _without_empty(found)


def _custom(owner: Any) -> Fields:
    return {key: _value(value) for key, value in owner.items() if key not in owner.bl_rna.properties}


def _stack(members: Any) -> list[Fields]:
    """Modifiers or constraints, with every setting."""
    noise = ("is_valid", "use_pin_to_last", "show_in_editmode", "show_on_cage", "use_apply_on_spline", "properties")
    return [
        {"name": each.name, "type": each.type} | _settings(each, noise, with_defaults=True) | _graph_inputs(each)
        for each in members
    ]


def _graph_inputs(modifier: Any) -> Fields:
    group = getattr(modifier, "node_group", None)
    sockets = [item for item in group.interface.items_tree if getattr(item, "in_out", "") == "INPUT"] if group else []
    values = {
        f"{each.name} ({each.identifier})": _value(compat.node_input(modifier, each.identifier)) for each in sockets
    }
    return _without_empty({"inputs": _without_empty(values)})


def _node(node: Any) -> Fields:
    open_inputs = [socket for socket in node.inputs if socket.enabled and not socket.is_linked] or node.outputs[:1]
    values = {}
    for socket in (socket for socket in open_inputs if hasattr(socket, "default_value")):
        if not socket.is_output or not node.inputs:
            values[socket.identifier if socket.name in values else socket.name] = _value(socket.default_value)
    settings = _settings(node, _OF_ANY_NODE | {"texture_mapping", "color_mapping", "image_user"})
    return _without_empty({"name": node.name, "type": node.bl_idname, **settings, "values": values})


def _graph(tree: Any) -> Fields:
    sockets = (item for item in tree.interface.items_tree if item.item_type == "SOCKET")
    return {
        "interface": [f"{each.in_out} {each.name} ({each.identifier}): {each.socket_type}" for each in sockets],
        "nodes": [_node(node) for node in tree.nodes],
        "links": [
            f"{link.from_node.name}.{link.from_socket.name} -> {link.to_node.name}.{link.to_socket.name}"
            for link in tree.links
        ],
    }


def _curves(curves: list[Any]) -> Fields:
    """Each key as frame and value or, of a long action, how many each property has."""
    if sum(len(curve.keyframe_points) for curve in curves) <= _MAX_KEYS:
        return {f"{c.data_path}[{c.array_index}]": [_value(key.co) for key in c.keyframe_points] for c in curves}
    spans = {curve.data_path: (len(curve.keyframe_points), *_value(curve.range())) for curve in curves}
    return {path: "{} keys, frames {} to {}".format(*span) for path, span in spans.items()}


def _driver(curve: Any) -> str:
    targets = (
        f"{variable.name}={plain(target.id)}.{target.data_path or target.bone_target or target.transform_type}"
        for variable in curve.driver.variables
        for target in variable.targets
    )
    formula = curve.driver.expression if curve.driver.type == "SCRIPTED" else curve.driver.type
    return f"{curve.data_path}[{curve.array_index}] = {formula} with {', '.join(targets) or 'no variables'}"


def _animation(block: Any) -> Fields:
    animation = getattr(block, "animation_data", None)
    if animation is None:
        return {}
    tracks = [
        {"name": track.name, "mute": track.mute}
        | {
            "strips": [
                f"{s.name}: {plain(s.action)}, frames {s.frame_start:g} to {s.frame_end:g}, {s.blend_type}"
                for s in track.strips
            ]
        }
        for track in animation.nla_tracks
    ]
    frames = animation.action and _value(animation.action.frame_range)
    drivers = [_driver(curve) for curve in animation.drivers]
    return _without_empty(
        {"action": plain(animation.action), "frames": frames, "nla_tracks": tracks, "drivers": drivers}
    )


def _mesh(mesh: Any) -> Fields:
    attributes = (each for each in mesh.attributes if not each.is_internal and each.name != "position")
    return {
        **{name: len(getattr(mesh, name)) for name in ("vertices", "edges", "polygons")},
        "uv_layers": _names(mesh.uv_layers),
        "attributes": [f"{each.name}: {each.data_type} on {each.domain}" for each in attributes],
        "shape_keys": mesh.shape_keys and _shape_keys(mesh.shape_keys),
        "materials": plain(mesh.materials),
    }


def _shape_keys(keys: Any) -> Fields:
    return {"key_blocks": {key.name: _value(key.value) for key in keys.key_blocks}} | _animation(keys)


def _armature(armature: Any) -> Fields:
    bones = [
        {
            "name": bone.name,
            "parent": plain(bone.parent),
            "head": _value(bone.head_local),
            "tail": _value(bone.tail_local),
        }
        | ({"use_connect": True} if bone.use_connect else {})
        | ({} if bone.use_deform else {"use_deform": False})
        for bone in armature.bones
    ]
    return {"bones": list(map(_without_empty, bones)), "collections": _names(armature.collections_all)}


def _pose_bone(bone: Any) -> Fields:
    shown = {
        "location": [0, 0, 0],
        "rotation_quaternion": [1, 0, 0, 0],
        "rotation_euler": [0, 0, 0],
        "scale": [1, 1, 1],
    }
    posed = {name: value for name, rest in shown.items() if (value := _value(getattr(bone, name))) != rest}
    constraints = [{"type": each.type} | _settings(each) for each in bone.constraints]
    mode = None if bone.rotation_mode == "QUATERNION" else bone.rotation_mode
    return _without_empty(posed | {"rotation_mode": mode, "constraints": constraints, "custom": _custom(bone)})


def _object(obj: Any) -> Fields:
    transform = {name: _value(getattr(obj, name)) for name in ("location", "rotation_euler", "scale", "dimensions")}
    return {
        "type": obj.type,
        **transform,
        "world_location": _value(obj.matrix_world.translation),
        "children": _names(obj.children),
        "material_slots": [plain(slot.material) for slot in obj.material_slots],
        "modifiers": _stack(obj.modifiers),
        "constraints": _stack(obj.constraints),
        "vertex_groups": _names(obj.vertex_groups),
        "particle_systems": {each.name: each.settings.name for each in obj.particle_systems},
        "pose": obj.pose and _without_empty({bone.name: _pose_bone(bone) for bone in obj.pose.bones}),
        "data": obj.data and _content(obj.data),
    }


def _tree(collection: Any) -> Fields:
    children = {child.name: _tree(child) for child in collection.children}
    return _without_empty({"objects": _names(collection.objects), "children": children})


def _scene(scene: Any) -> Fields:
    render = scene.render
    return {
        "frames": [scene.frame_start, scene.frame_end],
        "engine": render.engine,
        "resolution": [render.resolution_x, render.resolution_y],
        "collection": _tree(scene.collection),
        "view_layers": _names(scene.view_layers),
        "timeline_markers": {marker.name: marker.frame for marker in scene.timeline_markers},
    }


_PARTICULARS: dict[str, Callable[[Any], Fields]] = {
    "OBJECT": _object,
    "MESH": _mesh,
    "KEY": _shape_keys,
    "ARMATURE": _armature,
    "COLLECTION": _tree,
    "SCENE": _scene,
    "NODETREE": _graph,
    "ACTION": lambda action: {"frames": _value(action.frame_range), "curves": _curves(compat.all_curves(action))},
    "CURVE": lambda curve: {
        "splines": [f"{s.type}: {len(s.bezier_points) or len(s.points)} points" for s in curve.splines]
    },
    "IMAGE": lambda image: {"size": _value(image.size), "packed": bool(image.packed_file)},
    "TEXT": lambda text: {"lines": [line.body for line in text.lines]},
}


def _content(block: Any) -> Fields:
    particulars = _PARTICULARS.get(block.id_type, lambda _: {})(block)
    tree = getattr(block, "node_tree", None)
    graph = _graph(tree) | {"node_animation": _animation(tree)} if tree else {}
    settings = {} if block.id_type in ("MESH", "ACTION") else _settings(block, _OF_ANY_BLOCK | particulars.keys())
    override = block.override_library and block.override_library.reference
    origin = {"name": block.name, "library": plain(block.library), "overrides": plain(override)}
    rest = {"animation": _animation(block), "custom": _custom(block), "settings": settings}
    return _without_empty(origin | particulars | graph | rest)


def describe(block: Any) -> Fields:
    users = sorted(bpy.data.user_map(subset=[block])[block] - {block}, key=blocks.label)
    return {"kind": blocks.label(block).partition(":")[0]} | _content(block) | {"used_by": _names(users, blocks.label)}
