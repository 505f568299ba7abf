"""Operations on lights, cameras, the world and render settings."""

import math
from collections.abc import Sequence
from typing import Any

import bpy

from .. import compat
from ..compat import fitting
from ..errors import Fault, quoted
from ..scene.blocks import find
from ..scene.principled import leading_to, rgba
from ..scene.scenes import demand_within_pixel_limit, marker_of, metres_per_unit
from .support import properties, space
from .support.batch import Batch, given, operation

_NEW_OBJECT = ("name", "location", "rotation", "scale", "parent", "collection")
_ENGINES = {"CYCLES": "CYCLES", "EEVEE": compat.EEVEE, "WORKBENCH": "BLENDER_WORKBENCH"}


def _glow(kelvin: float) -> list[float]:
    """A black body's colour: Planck's law at the primaries' wavelengths, with 6500 K as white."""

    def radiance(microns: float, temperature: float) -> float:
        return 1 / math.expm1(14388 / (microns * temperature))

    color = [radiance(microns, kelvin) / radiance(microns, 6500) for microns in (0.63, 0.54, 0.45)]
    return [channel / max(color) for channel in color]


def _add_aimed(batch: Batch, make_data: Any, target: Any, fields: dict[str, Any]) -> str:
    """Takes the new object's own fields out of `fields`."""
    obj = batch.add(make_data, **{name: fields.pop(name) for name in _NEW_OBJECT if name in fields})
    if target is not None:
        space.aim(batch, obj, target)
    return str(obj.name)


@operation
def create_light(batch: Batch, target: Any = None, **fields: Any) -> None:
    kind = fields.get("light_type") or fields.get("kind") or "POINT"
    name = _add_aimed(batch, lambda name: bpy.data.lights.new(name, kind), target, fields)
    edit_light(batch, name, **fields)


@operation
def edit_light(
    batch: Batch,
    name: str,
    light_type: str | None = None,
    kind: str | None = None,
    energy: float | None = None,
    color: Sequence[float] | None = None,
    temperature: float | None = None,
    size: float | None = None,
    spot_size: float | None = None,
    spot_blend: float | None = None,
) -> None:
    obj = batch.object(name, "LIGHT")
    given(obj.data, type=light_type or kind)
    light = obj.data
    if temperature:
        color = [glow * tint for glow, tint in zip(_glow(temperature), color or (1, 1, 1), strict=False)]
    if light.type != "SPOT" and (spot_size, spot_blend) != (None, None):
        raise Fault(f"{quoted(name)} is not a spot light")
    sized = {"AREA": "size", "SUN": "angle"}.get(light.type, "shadow_soft_size")
    values = {
        "energy": energy,
        "color": color and color[:3],
        "spot_size": spot_size,
        "spot_blend": spot_blend,
        sized: size if size is None or sized == "angle" else size / metres_per_unit(batch.scene),
    }
    space.demand_still(light, *(name for name, value in values.items() if value is not None))
    given(light, **values)


@operation
def create_camera(batch: Batch, target: Any = None, **fields: Any) -> None:
    name = _add_aimed(batch, bpy.data.cameras.new, target, fields)
    edit_camera(batch, name, **fields)


@operation
def edit_camera(
    batch: Batch,
    name: str,
    lens: float | None = None,
    ortho_scale: float | None = None,
    clip_start: float | None = None,
    clip_end: float | None = None,
    shift: Sequence[float] | None = None,
    dof: dict[str, Any] | None = None,
) -> None:
    camera = batch.object(name, "CAMERA").data
    values = {"lens": lens, "ortho_scale": ortho_scale, "clip_start": clip_start, "clip_end": clip_end}
    paths = [name for name, value in {**values, "shift": shift}.items() if value is not None]
    space.demand_still(camera, *paths, *(f"dof.{name}" for name in dof or ()))
    projection = "ORTHO" if ortho_scale else "PERSP" if lens and camera.type == "ORTHO" else None
    given(camera, type=projection, **values)
    if shift:
        camera.shift_x, camera.shift_y = shift
    if dof is not None:
        camera.dof.use_dof = dof.get("enabled", True)
        given(camera.dof, aperture_fstop=dof.get("aperture"), focus_distance=dof.get("focus_distance"))
        if "focus_object" in dof or "focus_distance" in dof:
            camera.dof.focus_object = find("object", dof["focus_object"]) if "focus_object" in dof else None


@operation
def set_camera(batch: Batch, name: str) -> None:
    camera = find("object", name)
    if camera.type != "CAMERA":
        raise Fault(f"{quoted(name)} is not a camera")
    if (marker := marker_of(batch.scene)) and marker.camera != camera:
        raise Fault(
            f"the marker {quoted(marker.name)} makes {quoted(marker.camera.name)} the camera at this frame; "
            "change the marker in Python, or give render a camera"
        )
    if camera.name not in batch.scene.objects:
        batch.scene.collection.objects.link(batch.reach("object", camera))
    batch.reach("scene", batch.scene).camera = camera


def background_of(batch: Batch, replace: bool = True) -> Any:
    """The Background node of a world that is this scene's alone. With `replace`, it is all that the world shows."""
    scene = batch.reach("scene", batch.scene)
    if scene.world is None:
        scene.world = bpy.data.worlds.new(fitting(f"{scene.name}_World"))
    elif scene.world.users - scene.world.use_fake_user > 1 or scene.world.library:
        scene.world = scene.world.copy()
        scene.world.name = fitting(f"{scene.name}_World")
    tree = compat.node_tree(scene.world)
    output = tree.get_output_node("ALL") or tree.nodes.new("ShaderNodeOutputWorld")
    nodes = leading_to(output)
    shown = [node for node in (nodes[:1] if replace else nodes) if node.type == "BACKGROUND"]
    if nodes and not replace and len(shown) != 1:
        raise Fault(
            f"the world {quoted(scene.world.name)} has {len(shown)} Background nodes; "
            "use set_property on the node that is meant, or give a color or a sky to replace them"
        )
    background = shown[0] if shown else tree.nodes.new("ShaderNodeBackground")
    if not shown:
        tree.links.new(background.outputs[0], output.inputs["Surface"])
    return background


def feed(background: Any, kind: str | None) -> Any:
    """Replaces what gives a background its colour, by a node of this kind or by nothing."""
    tree = background.id_data
    for link in background.inputs["Color"].links:
        tree.nodes.remove(link.from_node)
    node = kind and tree.nodes.new(kind)
    if node:
        node.location = (background.location.x - 300, background.location.y)
        tree.links.new(node.outputs[0], background.inputs["Color"])
    return node


@operation
def world(
    batch: Batch,
    color: Sequence[float] | None = None,
    sky: dict[str, float] | None = None,
    strength: float | None = None,
) -> None:
    background = background_of(batch, replace=bool(color) or sky is not None)
    if color:
        feed(background, None)
        background.inputs["Color"].default_value = rgba(color)
        batch.scene.world.color = color[:3]
    if sky is not None:
        given(feed(background, "ShaderNodeTexSky"), sky_type=compat.SKY, **sky)
    given(background.inputs["Strength"], default_value=strength)


@operation
def render_settings(
    batch: Batch,
    width: int | None = None,
    height: int | None = None,
    samples: int | None = None,
    frame_start: int | None = None,
    frame_end: int | None = None,
    fps: float | None = None,
    use_sequencer: bool | None = None,
    engine: str | None = None,
    denoise: bool | None = None,
    transparent: bool | None = None,
    **color: Any,
) -> None:
    scene = batch.reach("scene", batch.scene)
    render = scene.render
    given(render, resolution_x=width, resolution_y=height, resolution_percentage=100 if width or height else None)
    if width or height:
        demand_within_pixel_limit(scene)
    given(render, engine=engine and _ENGINES[engine], use_sequencer=use_sequencer, film_transparent=transparent)
    given(scene.cycles, samples=samples, use_denoising=denoise)
    given(scene.eevee, taa_render_samples=samples)
    frames = {"frame_end": frame_end, "frame_start": frame_start}
    properties.assign_all(scene, {name: frame for name, frame in frames.items() if frame is not None})
    if fps:
        render.fps, render.fps_base = round(fps), round(fps) / fps
    properties.assign_all(scene.view_settings, color)
