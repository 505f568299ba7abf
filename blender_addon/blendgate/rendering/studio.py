"""Views for judging shape and placement: plain shading, marked objects, and a camera of their own."""

import colorsys
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from .. import _core, compat
from ..inspection import shading
from ..scene import framing
from ..scene.scenes import all_matching, camera_of, use_camera
from ..scene.temporary import Temporary, depsgraph, rendered, revealed

_MARKS = {"changed": ("blue", (0.02, 0.25, 1.0, 1)), "faulty": ("red", (0.9, 0.02, 0.02, 1))}


def caption(view: str, marks: dict[str, list[str]]) -> str:
    return "  ".join([view, *(f"{color}: {kind}" for kind, (color, _) in _MARKS.items() if marks[kind])])


def _clay(temporary: Temporary) -> Any:
    """The object's colour, darker where a face turns away or sits in a corner. It needs no light."""
    material = temporary.new(bpy.data.materials, "Blendgate")
    material.cycles.emission_sampling = "NONE"
    tree = compat.node_tree(material)
    tree.nodes.clear()
    kinds = (
        "ObjectInfo",
        "NewGeometry",
        "VectorMath",
        "Math",
        "AmbientOcclusion",
        "Math",
        "Math",
        "Emission",
        "OutputMaterial",
    )
    info, geometry, turn, light, corners, soft, both, glow, output = (
        tree.nodes.new(f"ShaderNode{kind}") for kind in kinds
    )
    turn.operation, turn.inputs[1].default_value = "DOT_PRODUCT", (0.25, -0.5, 0.83)
    corners.samples, corners.inputs["Distance"].default_value = 2, 0.3
    for node, source, slope in ((light, turn.outputs["Value"], 0.38), (soft, corners.outputs["AO"], 0.45)):
        node.operation, node.inputs[1].default_value, node.inputs[2].default_value = "MULTIPLY_ADD", slope, 0.55
        tree.links.new(source, node.inputs[0])
    both.operation = "MULTIPLY"
    for source, target in (
        (geometry.outputs["Normal"], turn.inputs[0]),
        (light.outputs[0], both.inputs[0]),
        (soft.outputs[0], both.inputs[1]),
        (both.outputs[0], glow.inputs["Strength"]),
        (info.outputs["Color"], glow.inputs["Color"]),
        (glow.outputs[0], output.inputs["Surface"]),
    ):
        tree.links.new(source, target)
    return material


def dress(temporary: Temporary, scene: Any, marks: dict[str, list[str]]) -> None:
    clay, world = _clay(temporary), temporary.new(bpy.data.worlds, "Blendgate")
    background = next(node for node in compat.node_tree(world).nodes if node.type == "BACKGROUND")
    background.inputs[0].default_value = (0.03, 0.035, 0.045, 1)
    temporary.set(scene, world=world)
    temporary.set(scene.render, use_sequencer=False, use_compositing=False, film_transparent=False)
    temporary.set(scene.view_settings, look="None", view_transform="Standard", exposure=0, gamma=1)
    temporary.set(scene.cycles, max_bounces=0)
    for layer in scene.view_layers:
        temporary.set(layer, material_override=clay)
    marked = {name: color for kind, (_, color) in _MARKS.items() for name in marks[kind]}
    fog = {material for material in bpy.data.materials if shading.material_traits(material) & _core.Traits.INTANGIBLE}
    for number, obj in enumerate(scene.objects):
        # Steps of the golden ratio keep any run of hues far apart.
        hue = (0.08 + number * 0.618034) % 1
        own = colorsys.hsv_to_rgb(hue, 0, 0.3 + hue / 2) if marked else colorsys.hsv_to_rgb(hue, 0.5, 0.8)
        inherited = obj.parent and obj.parent.type == "EMPTY" and marked.get(obj.parent.name_full)
        temporary.set(obj, color=marked.get(obj.name_full) or inherited or (*own, 1))
        if fog and any(slot.material in fog for slot in obj.material_slots):
            temporary.set(obj, hide_render=True)


def boxes_of(scene: Any) -> dict[Any, Any]:
    """The world corners of each rendered object's box, with its instances'."""
    found: dict[Any, list[Any]] = {}
    renders = rendered(scene)
    with revealed(scene):
        for instance in depsgraph(scene).object_instances:
            owner = (instance.parent if instance.is_instance else instance.object).original
            if instance.object.type == "MESH" and owner.session_uid in renders and instance.object.data.polygons:
                found.setdefault(owner, []).append(
                    framing.moved(np.array(instance.object.bound_box), instance.matrix_world)
                )
    return {owner: np.concatenate(corners) for owner, corners in found.items()}


def _chosen(scene: Any, boxes: dict[Any, Any], patterns: list[str]) -> list[Any]:
    chosen = all_matching(patterns, [obj.name_full for obj in scene.objects])
    objects = [obj for obj in scene.objects if obj.name_full in chosen]
    family = {*objects, *(child for obj in objects if obj not in boxes for child in obj.children_recursive)}
    points = [boxes[obj] for obj in family if obj in boxes]
    return points or [
        np.array([obj.matrix_world.translation + Vector((side,) * 3) for side in (-0.5, 0.5)]) for obj in objects
    ]


def subject_of(boxes: dict[Any, Any]) -> dict[Any, Any]:
    """Where most objects are. A wide ground or a far backdrop would leave those a speck."""
    lows, highs = (np.array([pick(box, axis=0) for box in boxes.values()]) for pick in (np.min, np.max))
    sizes = (highs - lows).max(axis=1)
    core = np.argsort(sizes)[: max(1, len(sizes) * 4 // 5)]
    low, high = lows[core].min(axis=0), highs[core].max(axis=0)
    reach = (high - low).max() * (1 if len(sizes) > 8 else 2)
    near = ((lows >= low - reach) & (highs <= high + reach)).all(axis=1)
    if len(sizes) <= 8:
        # Among few objects, a large one that is not flat is the subject itself, such as a figure beside its hat.
        near |= ((highs - lows).min(axis=1) > sizes / 20) & (sizes < 10 * reach)
    return {obj: box for (obj, box), is_near in zip(boxes.items(), near, strict=True) if is_near}


def _walls_in_the_way(boxes: dict[Any, Any], direction: Vector) -> list[Any]:
    """Broad, thin objects at the near side of a room."""
    whole = np.concatenate(list(boxes.values()))
    size, middle, found = np.ptp(whole, axis=0), (whole.min(axis=0) + whole.max(axis=0)) / 2, []
    for obj, box in boxes.items() if len(boxes) > 4 else ():
        own = np.ptp(box, axis=0)
        axis = int(own.argmin())
        near = (box[:, axis].mean() - middle[axis]) * np.sign(direction[axis]) > 0.25 * size[axis]
        broad = np.delete(own, axis).min() > 1.8 and own[axis] < 0.15 * size[axis]
        if near and broad and abs(direction[axis]) > 0.1:
            found.append(obj)
    return found


def aim(temporary: Temporary, scene: Any, view: str, patterns: list[str]) -> None:
    boxes = boxes_of(scene)
    own = camera_of(scene) if view == "camera" else None
    direction = (
        own.matrix_world.to_quaternion() @ Vector((0, 0, 1))
        if own
        else Vector(framing.DIRECTIONS.get(view, framing.DIRECTIONS["iso"]))
    )
    subject = subject_of(boxes) if boxes else {}
    if patterns:
        points = np.concatenate(_chosen(scene, boxes, patterns))
    else:
        points = np.concatenate(list(subject.values())) if subject else np.array([[-1, -1, -1], [1, 1, 1]])
    for wall in _walls_in_the_way(subject, direction) if subject and not own else ():
        if not any(_core.matching(pattern, [wall.name_full]) for pattern in patterns):
            temporary.set(wall, hide_render=True)

    camera = temporary.new(bpy.data.objects, "Blendgate", temporary.new(bpy.data.cameras, "Blendgate"))
    camera.data.type = "PERSP" if own else "ORTHO"
    scene.collection.objects.link(camera)
    camera.matrix_world = framing.fit(camera.data, scene, points, direction, margin=0.15 if patterns else 0.06)
    if patterns:
        # Whatever stands between the camera and the chosen objects is cut away.
        nearest = ((np.array(camera.matrix_world.translation) - points) @ np.array(direction.normalized())).min()
        camera.data.clip_start = max(nearest * 0.9, 1e-4)
    use_camera(temporary, scene, camera)
    temporary.set(scene.render, use_sequencer=False)
