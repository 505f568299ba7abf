"""Where the supported Blender versions differ."""

from typing import Any

import bpy

VERSION = bpy.app.version
EEVEE = "BLENDER_EEVEE" if VERSION >= (5, 0) else "BLENDER_EEVEE_NEXT"
SKY = "MULTIPLE_SCATTERING" if VERSION >= (5, 0) else "NISHITA"
NAME_BYTES = 255 if VERSION >= (5, 0) else 63
# The arguments with which `make_local` leaves an asset marked.
KEEP_ASSET = (
    {"clear_asset_data": False} if "clear_asset_data" in bpy.types.ID.bl_rna.functions["make_local"].parameters else {}
)


def fitting(name: str) -> str:
    """A name of our own making, cut at a whole character."""
    return name.encode()[: NAME_BYTES - 4].decode(errors="ignore")


def uses_nodes(owner: Any) -> bool:
    return owner.node_tree is not None and (VERSION >= (5, 0) or owner.use_nodes)


def node_tree(owner: Any) -> Any:
    """The node tree of a material or world, switched on if it was not."""
    if not uses_nodes(owner):
        owner.use_nodes = True
    return owner.node_tree


def compositor(scene: Any) -> Any:
    return scene.compositing_node_group if VERSION >= (5, 0) else scene.node_tree


def strips(editor: Any, nested: bool = False) -> Any:
    name = "strips" if VERSION >= (4, 4) else "sequences"
    return getattr(editor, f"{name}_all" if nested else name)


def strip_span(strip: Any) -> tuple[int, int]:
    """The first and the last frame that show a strip."""
    if VERSION >= (5, 1):
        return strip.left_handle, strip.right_handle - 1
    return strip.frame_final_start, strip.frame_final_end - 1


def end_strip(strip: Any, last_frame: int) -> None:
    setattr(strip, "right_handle" if VERSION >= (5, 1) else "frame_final_end", last_frame + 1)


def action_curves(user: Any) -> Any:
    """The curves that animation data or an NLA strip takes from its action: a collection with `remove`, or ()."""
    if user is None or user.action is None:
        return ()
    if VERSION < (4, 4):
        return user.action.fcurves
    layers = user.action.layers if user.action_slot else ()
    bags = (strip.channelbag(user.action_slot) for layer in layers for strip in layer.strips)
    return next((bag.fcurves for bag in bags if bag), ())


def fcurves(owner: Any) -> Any:
    """The curves of a data-block's active action."""
    return action_curves(owner.animation_data)


def all_curves(action: Any) -> list[Any]:
    if VERSION < (4, 4):
        return list(action.fcurves)
    bags = (bag for layer in action.layers for strip in layer.strips for bag in strip.channelbags)
    return [curve for bag in bags for curve in bag.fcurves]


def node_input(modifier: Any, identifier: str) -> Any:
    """What a node graph is given at one socket, if it takes a value there."""
    if hasattr(modifier, "properties"):
        return getattr(getattr(modifier.properties.inputs, identifier, None), "value", None)
    return modifier.get(identifier)


def replace_node_inputs(modifier: Any, objects: dict[Any, Any]) -> None:
    """Where a node graph is given one of these objects, gives it the one that it maps to."""
    if hasattr(modifier, "properties"):
        inputs = modifier.properties.inputs if modifier.node_group else None
        for socket in (getattr(inputs, each.identifier) for each in inputs.bl_rna.properties) if inputs else ():
            if isinstance(value := getattr(socket, "value", None), bpy.types.Object):
                socket.value = objects.get(value, value)
    else:
        for key, value in list(modifier.items()):
            if isinstance(value, bpy.types.Object):
                modifier[key] = objects.get(value, value)


def selectable(pose_bone: Any) -> Any:
    return pose_bone if VERSION >= (5, 0) else pose_bone.bone


def output_format(media: str, name: str) -> dict[str, str]:
    """The image settings, in order, that make a scene write this format."""
    return {**({"media_type": media} if VERSION >= (5, 0) else {}), "file_format": name}


def has_denoiser() -> bool:
    import _cycles

    return bool(_cycles.with_openimagedenoise)
