"""Rebuilds a scene as what an exporter can write faithfully. It is altered for good, and must be loaded again."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import bmesh
import numpy as np
from mathutils import Matrix

from ..errors import Refusal, quoted
from ..scene import blocks, uses
from ..scene.as_rendered import use_render_settings
from ..scene.scenes import all_matching
from ..scene.temporary import Temporary, depsgraph, layer_collections, rendered, view_layer
from .contents import animations_of, is_skinned, placements, shape_keys_of

MAX_INSTANCES = 200_000
_MADE_INTO_MESHES = ("CURVE", "SURFACE", "FONT", "META")
_POSE = ("location", "rotation_mode", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale")
_DELTAS = ("delta_location", "delta_rotation_euler", "delta_rotation_quaternion", "delta_scale")


def choose(scene: Any, patterns: Sequence[str] | None, collection: str | None) -> set[Any]:
    """What renders of the named objects and all below them, with the armatures that they need."""
    renders = rendered(scene)
    # What a parent's vertices or faces show is not seen in its own place.
    shown = {obj for obj in bpy.data.objects if obj.session_uid in renders}
    shown -= {obj for obj in shown if obj.parent and obj.parent.instance_type in ("VERTS", "FACES")}
    if patterns or collection:
        names = all_matching(patterns or (), [obj.name_full for obj in scene.objects])
        names |= {obj.name_full for obj in blocks.find("collection", collection).all_objects} if collection else set()
        shown = {obj for obj in shown if any(each.name_full in names for each in _lineage(obj))}
        if not shown:
            raise Refusal("invalid-input", "none of the chosen objects renders", "choose others, or let them render")
    rigs = {each.object for obj in shown for each in obj.modifiers if each.type == "ARMATURE" and each.object}
    return shown | rigs | {obj.parent for obj in shown if obj.parent and obj.parent.type == "ARMATURE"}


def _lineage(obj: Any) -> list[Any]:
    return [obj, *_lineage(obj.parent)] if obj else []


def show_as_rendered(scene: Any, chosen: set[Any]) -> None:
    layer, for_good = view_layer(scene), Temporary()
    for obj in chosen - set(layer.objects):
        scene.collection.objects.link(obj)
    scene.background_set = None
    use_render_settings(for_good, scene, in_detail=True)
    for collection in bpy.data.collections:
        for_good.set(collection, hide_viewport=collection.hide_render, hide_select=False)
    for entry in list(layer_collections(layer))[1:]:
        for_good.set(entry, hide_viewport=False)
    for obj in bpy.data.objects:
        for_good.set(obj, hide_viewport=obj.hide_render and obj not in chosen, hide_select=False)
    layer.update()
    for obj in (obj for obj in chosen if not obj.visible_get(view_layer=layer)):
        obj.hide_set(False, view_layer=layer)
        if obj.type == "ARMATURE" and scene.collection not in obj.users_collection:
            scene.collection.objects.link(obj)
    # Some exporters walk an instanced collection by themselves, and see none of these switches.
    for top in {obj.instance_collection for obj in bpy.data.objects} - {None}:
        for collection in (each for each in (top, *top.children_recursive) if not each.library):
            for obj in [obj for obj in collection.objects if obj.hide_render and obj.type != "ARMATURE"]:
                collection.objects.unlink(obj)


def _with_key(scene: Any, obj: Any, index: int) -> Any:
    obj.active_shape_key_index = index
    obj.data.update()
    return obj.evaluated_get(depsgraph(scene)).data


def _positions(mesh: Any) -> Any:
    values = np.empty(len(mesh.vertices) * 3, np.float32)
    mesh.vertices.foreach_get("co", values)
    return values


def carry_shape_keys(scene: Any, obj: Any) -> bool:
    """Exporters drop the keys of a mesh that has modifiers, so those are applied to each key, if they can be."""
    shaping = [each for each in obj.modifiers if each.type != "ARMATURE"]
    if not shaping:
        return True
    if obj.library or obj.override_library or obj.data.library or not obj.data.shape_keys.use_relative:
        return False
    obj.data = obj.data.copy() if obj.data.users > 1 else obj.data
    keys, bm = obj.data.shape_keys.key_blocks, bmesh.new()
    with Temporary() as temporary:
        temporary.set(obj, show_only_shape_key=True)
        for rig in (each for each in obj.modifiers if each.type == "ARMATURE"):
            temporary.set(rig, show_viewport=False)
        for key in keys:
            temporary.set(key, mute=False)
        shapes = [_positions(_with_key(scene, obj, index)) for index in range(len(keys))]
        bm.from_mesh(basis := _with_key(scene, obj, 0))
        materials = [material and material.original for material in basis.materials]
    if any(len(shape) != len(shapes[0]) for shape in shapes):
        return False
    for modifier in shaping:
        obj.modifiers.remove(modifier)
    for layer in list(bm.verts.layers.shape.values()):
        bm.verts.layers.shape.remove(layer)
    bm.to_mesh(obj.data)
    for material in materials[len(obj.data.materials) :]:
        obj.data.materials.append(material)
    for key, shape in zip(obj.data.shape_keys.key_blocks, shapes, strict=True):
        key.vertex_group = ""
        key.data.foreach_set("co", shape)
    return True


def leave_only_skin(scene: Any, obj: Any) -> None:
    """For USD's exporter, which passes over the other modifiers of a skinned mesh."""
    shaping = [each for each in obj.modifiers if each.type != "ARMATURE"]
    if not shaping or obj.library or obj.override_library:
        return
    with Temporary() as temporary:
        for rig in (each for each in obj.modifiers if each.type == "ARMATURE"):
            temporary.set(rig, show_viewport=False)
        obj.data = _copy_of(obj.evaluated_get(depsgraph(scene)))
    for modifier in shaping:
        obj.modifiers.remove(modifier)


def _set_parent(obj: Any, parent: Any) -> None:
    kept = obj.parent_type, obj.parent_bone, obj.matrix_parent_inverse.copy()
    obj.parent = parent
    obj.parent_type, obj.parent_bone, obj.matrix_parent_inverse = kept


def _is_moving(obj: Any) -> bool:
    return any(animations_of(each) or each.constraints for each in _lineage(obj))


def _stand_in(scene: Any, obj: Any, mesh: Any, is_loose: bool) -> Any:
    """Takes an object's name and, unless `is_loose`, its place in the family and its motion."""
    name = obj.name
    if not obj.library:
        obj.name = f".{obj.session_uid}"
    new = bpy.data.objects.new(name, mesh)
    scene.collection.objects.link(new)
    for key, value in obj.items():
        new[key] = value
    if is_loose:
        return new
    new.parent = obj.parent
    for field in ("parent_type", "parent_bone", "parent_vertices", "matrix_parent_inverse", *_POSE, *_DELTAS):
        setattr(new, field, getattr(obj, field))
    for constraint in obj.constraints:
        new.constraints.copy(constraint)
    if own := obj.animation_data:
        new.animation_data_create().action = own.action
        if getattr(own, "action_slot", None):
            new.animation_data.action_slot = own.action_slot
        for driver in own.drivers:
            new.animation_data.drivers.from_existing(src_driver=driver)
    return new


def _copy_of(obj: Any) -> Any:
    """An evaluated object's mesh, with the materials that it is shown in."""
    mesh = obj.data.copy()
    for index, slot in enumerate(obj.material_slots[: len(mesh.materials)]):
        mesh.materials[index] = slot.material and slot.material.original
    return mesh


def _baked(mesh: Any, matrix: Matrix) -> Any:
    mesh = mesh.copy()
    bm = bmesh.new()
    bm.from_mesh(mesh)
    bmesh.ops.triangulate(bm, faces=bm.faces, quad_method="FIXED", ngon_method="EAR_CLIP")
    bm.to_mesh(mesh)
    mesh.transform(matrix)
    if matrix.is_negative:
        mesh.flip_normals()
    return mesh


def _is_sheared(matrix: Matrix) -> bool:
    return bool(np.abs(np.array(Matrix.LocRotScale(*matrix.decompose()) - matrix)).max() > 1e-5 * matrix.median_scale)


def misread(scene: Any, chosen: set[Any], kind: str) -> set[Any]:
    """The objects that this format's exporter is known to drop, double or turn inside out."""
    is_flat, found = kind in ("obj", "stl", "ply"), set()
    for owner, instance in placements(scene, {obj.session_uid for obj in chosen}):
        obj = instance.object
        if obj.type != "MESH" or not obj.data.polygons:
            continue
        is_generated = owner.type != "MESH" and owner.type != "EMPTY"
        is_walked = kind in ("glb", "gltf", "fbx") and owner.instance_type == "COLLECTION"
        is_walked = is_walked and obj.original.type == "MESH"
        is_lost = instance.is_instance and not is_flat and not is_walked
        if (
            is_generated
            or obj.original.type in _MADE_INTO_MESHES
            or is_lost
            or (is_flat and instance.matrix_world.is_negative)
        ):
            found.add(owner)
    return found


def make_real(scene: Any, chosen: set[Any], owners: set[Any], is_flat: bool) -> set[Any]:
    """Puts plain meshes in the place of these objects. With `is_flat`, what stands still is baked into the world."""
    meshes: dict[Any, Any] = {}
    parts = defaultdict(list)
    for count, (owner, instance) in enumerate(placements(scene, {obj.session_uid for obj in owners})):
        obj = instance.object
        if count > MAX_INSTANCES:
            message = f"{quoted(owner.name)} and others make more than {MAX_INSTANCES} instances"
            raise Refusal("invalid-input", message, "export fewer objects, or end the graph with Realize Instances")
        if obj.type == "MESH" and obj.data.polygons:
            key = obj.data.as_pointer(), *(slot.material for slot in obj.material_slots)
            meshes[key] = meshes.get(key) or _copy_of(obj)
            parts[owner].append((obj.name, meshes[key], instance.matrix_world.copy()))
        elif obj.type == "LIGHT" and instance.is_instance:
            parts[owner].append((obj.name, obj.data.original, instance.matrix_world.copy()))
    places = {owner: owner.matrix_world.copy() for owner in parts}
    made, stand_ins = set(), {}
    for owner, own in parts.items():
        is_loose = is_flat and not _is_moving(owner)
        from_world = Matrix() if is_loose else places[owner].inverted_safe()

        def fitted(data: Any, matrix: Matrix, is_baked: bool = is_flat) -> tuple[Any, Matrix]:
            is_baked = data.id_type == "MESH" and (is_baked or _is_sheared(matrix))
            return (_baked(data, matrix), Matrix()) if is_baked else (data, matrix)

        is_single = len(own) == 1 and own[0][1].id_type == "MESH" and (is_flat or own[0][2] == places[owner])
        single = fitted(own[0][1], from_world @ own[0][2])[0] if is_single else None
        stand_ins[owner] = parent = _stand_in(scene, owner, single, is_loose)
        for number, (name, data, matrix) in enumerate([] if is_single else own):
            data, matrix = fitted(data, from_world @ matrix)
            made.add(part := bpy.data.objects.new(f"{name[:40]}_{len(stand_ins)}_{number}", data))
            part.parent, part.matrix_basis = parent, matrix
            scene.collection.objects.link(part)
    chosen = (chosen - set(stand_ins)) | made | set(stand_ins.values())
    for obj in chosen:
        is_kept = obj.parent in stand_ins and obj.parent_type == "OBJECT" and obj.parent.type not in _MADE_INTO_MESHES
        if is_kept and (not is_flat or _is_moving(obj.parent)):
            _set_parent(obj, stand_ins[obj.parent])
    return chosen


def is_rigid(obj: Any) -> bool:
    return not is_skinned(obj) and not shape_keys_of(obj)


def scale_to_metres(scene: Any, chosen: set[Any], metres: float) -> set[Any]:
    """For exporters that take every unit for a metre."""
    root = bpy.data.objects.new("Metres", None)
    scene.collection.objects.link(root)
    for obj in bpy.data.objects:
        if obj.parent is None and obj != root and obj.users_scene:
            obj.parent = root
    root.scale, scene.unit_settings.scale_length = (metres,) * 3, 1
    return chosen | {root}


def give_textures_files(folder: Path) -> None:
    """Exporters copy a texture's file under its own name. So each needs a file, and a name that no other has."""
    taken: dict[str, Path] = {}
    on_disk = {use.block: use.paths[0] for use in uses.uses() if isinstance(use.block, bpy.types.Image)}
    for image in [image for image in bpy.data.images if image.users and image.source in ("FILE", "GENERATED")]:
        path = on_disk.get(image)
        if path and (not path.is_file() or taken.setdefault(path.name.lower(), path) == path):
            continue
        suffix = Path(image.filepath).suffix or (".exr" if image.is_float else ".png")
        stem = bpy.path.clean_name(Path(image.name).stem)
        name = next(
            name for number in range(len(taken) + 1) if (name := f"{stem}{number or ''}{suffix}").lower() not in taken
        )
        file = taken[name.lower()] = folder / name
        if path or image.packed_file:
            file.write_bytes(path.read_bytes() if path else image.packed_file.data)
        else:
            image.file_format = "OPEN_EXR" if image.is_float else "PNG"
            image.save(filepath=str(file))
        new = bpy.data.images.load(str(file))
        new.colorspace_settings.name, new.alpha_mode = image.colorspace_settings.name, image.alpha_mode
        image.user_remap(new)


def fit_lights_to_gltf() -> None:
    """It allows no colour above 1, and wants a spot's inner cone to be narrower than its outer."""
    for light in bpy.data.lights:
        if getattr(light, "use_temperature", False):
            light.color = [own * glow for own, glow in zip(light.color, light.temperature_color, strict=True)]
            light.use_temperature = False
        if (most := max(light.color)) > 1:
            light.color, light.energy = light.color / most, light.energy * most
        if light.type == "SPOT":
            light.spot_blend = max(light.spot_blend, 0.001)
