"""Operations that bring the project's files into the scene."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from .. import _core
from ..compat import fitting
from ..errors import Fault
from ..formats import exif
from ..formats.programs import IMPORTERS, operator_named
from ..ifc import building, looks
from ..scene import uses
from ..scene.blocks import blocks, collections, label, newest_uid
from ..scene.principled import paint, shader_of
from ..scene.scenes import metres_per_unit
from ..scene.temporary import rendered, selection_kept
from . import materials, staging
from .objects.organising import take_out
from .support.batch import Batch, given, operation


def _file(batch: Batch, path: str) -> Path:
    """The engine has seen to it that the file exists."""
    return batch.root / path


@contextmanager
def bringing(batch: Batch) -> Iterator[None]:
    """What comes into being here is in scope, and finds its files from wherever the project is cloned."""
    newest = newest_uid()
    yield
    batch.family.forget()
    for _, members in collections():
        for block in (block for block in members if block.session_uid > newest):
            kind = label(block).partition(":")[0]
            batch.brought.add(label(block))
            stored = (
                getattr(block, "filepath", "")
                if kind in ("image", "library", "sound", "font") and not block.library
                else ""
            )
            if Path(stored).is_absolute():
                uses.set_path(block, stored)


def _image(batch: Batch, path: str) -> Any:
    with bringing(batch):
        image = bpy.data.images.load(str(_file(batch, path)), check_existing=True)
    if not image.size[0]:
        raise Fault(f"Blender cannot read {path} as a picture")
    return image


def _append(file: Path, link: bool) -> list[Any]:
    """The objects of the scene that the file opens on. What that does not render stays unseen here too."""
    known = set(bpy.data.collections)
    with bpy.data.libraries.load(str(file), link=link, relative=True) as (there, here):
        if there.scenes:
            here.scenes = [current if (current := _core.current_scene(file)) in there.scenes else there.scenes[0]]
        else:
            here.objects = there.objects
    objects = [obj for scene in here.scenes for obj in scene.objects] + list(here.objects)
    renders = rendered(here.scenes[0]) if here.scenes else {obj.session_uid for obj in objects}
    unseen = {obj for obj in objects if obj.session_uid not in renders}
    bpy.data.batch_remove(here.scenes)
    if link:
        return [obj for obj in objects if obj not in unseen]
    while unused := [each for each in bpy.data.collections if each not in known and not each.users]:
        bpy.data.batch_remove(unused)
    # The collections that remain are shown by instances or read by modifiers, and keep their objects.
    held = unseen & {obj for each in bpy.data.collections if each not in known for obj in each.objects}
    # A cutter must move with what it cuts, while an instance is placed by whatever shows it.
    cutters = (each.collection for obj in objects for each in obj.modifiers if each.type == "BOOLEAN")
    held.difference_update(*(collection.all_objects for collection in cutters if collection))
    for obj in unseen - held:
        if not obj.hide_render:
            obj.hide_render = obj.hide_viewport = True
    return [obj for obj in objects if obj not in held]


def _import(batch: Batch, file: Path) -> list[Any]:
    if file.suffix.lower() == ".blend":
        return _append(file, link=False)
    if file.suffix.lower() not in IMPORTERS:
        raise Fault(f"{file.name} is no model that can be imported; the kinds are .blend, {', '.join(IMPORTERS)}")
    name, options = IMPORTERS[file.suffix.lower()]
    before, groups, layer = set(bpy.data.objects), set(bpy.data.collections), batch.scene.view_layers[0]
    render, rate = batch.scene.render, (batch.scene.render.fps, batch.scene.render.fps_base)
    with selection_kept(layer), bpy.context.temp_override(scene=batch.scene, view_layer=layer):
        operator_named(name)(filepath=str(file), **options)
    # The FBX importer sets the scene to the file's rate.
    render.fps, render.fps_base = rate
    made = [group for group in bpy.data.collections if group not in groups]
    hidden = (group for group in bpy.data.collections if group.name.startswith("glTF_not_exported"))
    left_out = before.union(*(group.objects for group in hidden))
    shown = [obj for obj in bpy.data.objects if obj not in left_out]
    bpy.data.batch_remove(made)
    return shown


def _place_under(batch: Batch, root: Any, objects: Sequence[Any], path: str) -> None:
    if not any(obj.type != "MESH" or obj.data.vertices for obj in objects):
        raise Fault(f"{path} holds nothing to import")
    home = root.users_collection[0]
    take_out(objects, [batch.scene.collection, *batch.scene.collection.children_recursive])
    for obj in objects:
        home.objects.link(obj)
        if obj.parent is None:
            obj.parent = root


@operation
def import_asset(batch: Batch, path: str, link: bool = False, **fields: Any) -> None:
    if link:
        link_library(batch, path, **fields)
        return
    file, root = _file(batch, path), batch.add(lambda _: None, **fields)
    with bringing(batch):
        _place_under(batch, root, _import(batch, file), path)
    if file.suffix.lower() not in (".blend", ".fbx"):
        # Those importers take a unit for a metre.
        root.scale /= metres_per_unit(batch.scene)


@operation
def link_library(batch: Batch, path: str, **fields: Any) -> None:
    if (file := _file(batch, path)).suffix.lower() != ".blend":
        raise Fault("only a .blend can be linked")
    root = batch.add(lambda _: None, **fields)
    with bringing(batch):
        if not (objects := _append(file, link=True)):
            raise Fault(f"{path} holds nothing to link")
        root.instance_type, root.instance_collection = "COLLECTION", bpy.data.collections.new(fitting(root.name))
        for obj in objects:
            root.instance_collection.objects.link(obj)


@operation
def import_ifc(batch: Batch, path: str, look: str = "realistic", **fields: Any) -> None:
    file, root = _file(batch, path), batch.add(lambda _: None, **fields)
    with bringing(batch):
        objects, report = building.build(file, root.users_collection[0])
        looks.dress(objects, look)
    for obj in objects:
        obj.parent = root
    root["ifc_shift"] = report["shift"]
    root["ifc_left_out"] = "\n".join(f"{each['guid']} {each['class']}: {each['reason']}" for each in report["left_out"])


def _speaker(scene: Any, name: str) -> Any:
    """A speaker is silent without a sound clip, and only the operator can give it one."""
    layer = scene.view_layers[0]
    with selection_kept(layer), bpy.context.temp_override(scene=scene, view_layer=layer):
        bpy.ops.object.speaker_add(location=(0, 0, 0), rotation=(0, 0, 0))
        obj = layer.objects.active
    for home in obj.users_collection:
        home.objects.unlink(obj)
    obj.name = obj.data.name = name
    obj.animation_data.nla_tracks[0].strips[0].frame_start_ui = scene.frame_start
    return obj


@operation
def import_audio(batch: Batch, path: str, name: str, volume: float | None = None, **fields: Any) -> None:
    with bringing(batch):
        sound = bpy.data.sounds.load(str(_file(batch, path)), check_existing=True)
        given(batch.add_made(lambda: _speaker(batch.scene, name), name, **fields).data, sound=sound, volume=volume)


@operation
def image_reference(batch: Batch, path: str, **fields: Any) -> None:
    image, obj = _image(batch, path), batch.add(lambda _: None, **fields)
    obj.empty_display_type, obj.data = "IMAGE", image
    if turn := exif.turn(_file(batch, path)):
        obj.matrix_basis @= Matrix((turn[:2], turn[2:])).transposed().to_3x3().to_4x4()


def _upright(tree: Any, texture: Any, turn: tuple[int, int, int, int]) -> None:
    a, b, c, d = turn
    mirror = a * d - b * c
    mapping, coordinates = tree.nodes.new("ShaderNodeMapping"), tree.nodes.new("ShaderNodeTexCoord")
    mapping.location, coordinates.location = (
        (texture.location.x - 220, texture.location.y),
        (texture.location.x - 440, texture.location.y),
    )
    mapping.inputs["Scale"].default_value = (1, mirror, 1)
    mapping.inputs["Rotation"].default_value = (0, 0, math.atan2(c, a))
    mapping.inputs["Location"].default_value = ((1 - a - b) / 2, (1 - c - d) / 2, 0)
    tree.links.new(coordinates.outputs["UV"], mapping.inputs["Vector"])
    tree.links.new(mapping.outputs[0], texture.inputs["Vector"])


@operation
def image_texture(
    batch: Batch,
    name: str,
    path: str,
    objects: Sequence[str] = (),
    color_space: str | None = None,
    emission: Any = None,
    **surface: Any,
) -> None:
    image, material = _image(batch, path), materials.named(batch, name, objects)
    given(image.colorspace_settings, name=color_space)
    shader, tree = shader_of(material), material.node_tree
    paint(material, surface)
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image, texture.location = image, (shader.location.x - 320, shader.location.y)
    for link in shader.inputs["Base Color"].links:
        if link.from_node.type == "TEX_IMAGE":
            tree.nodes.remove(link.from_node)
    tree.links.new(texture.outputs["Color"], shader.inputs["Base Color"])
    if image.depth in (32, 128) and not image.is_float:
        tree.links.new(texture.outputs["Alpha"], shader.inputs["Alpha"])
    if emission is not None:
        tree.links.new(texture.outputs["Color"], shader.inputs["Emission Color"])
        shader.inputs["Emission Strength"].default_value = (
            emission.get("strength", 1) if isinstance(emission, dict) else emission
        )
    if turn := exif.turn(_file(batch, path)):
        _upright(tree, texture, turn)


@operation
def world_hdri(batch: Batch, path: str, strength: float = 1.0, rotation: float = 0.0) -> None:
    image = _image(batch, path)
    with bringing(batch):
        background = staging.background_of(batch)
    batch.reach("world", batch.scene.world)
    panorama = staging.feed(background, "ShaderNodeTexEnvironment")
    panorama.image, panorama.texture_mapping.rotation.z = image, rotation
    background.inputs["Strength"].default_value = strength


@operation
def pack_assets(batch: Batch) -> None:
    for kind in ("image", "sound", "font"):
        for block in blocks(kind):
            is_one_file = getattr(block, "source", "FILE") in ("FILE", "TILED") and block.filepath not in (
                "",
                "<builtin>",
            )
            if block.users and is_one_file and not block.packed_file and not block.library:
                batch.reach(kind, block).pack()


@operation
def check_assets(batch: Batch, **_: Any) -> None:
    """The engine does this, on the scene as the whole batch leaves it."""


@operation
def export_scene(batch: Batch, **_: Any) -> None:
    """The engine does this, once the batch has passed the gate."""
