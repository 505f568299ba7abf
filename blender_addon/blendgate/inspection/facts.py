"""Reads what is in a scene. The mesh counts are Rust's."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import bpy
from mathutils import Matrix

from .. import _core, compat
from ..scene.as_rendered import as_rendered
from ..scene.scenes import camera_of, metres_per_unit, strips_of
from ..scene.temporary import Temporary, depsgraph, rendered
from . import buffers

Facts = dict[str, Any]

_MADE_INTO_MESHES = {"CURVE", "SURFACE", "FONT", "META"}


def all_mesh_facts(meshes: Iterable[Any], deep: bool = False) -> list[Facts]:
    """The counts of many meshes, in one parallel pass."""
    buffers.check_layout()
    counts = _core.mesh_counts([buffers.of(mesh) for mesh in list(meshes)], deep)
    buffers.forget_copies()
    return counts


def mesh_facts(mesh: Any, deep: bool = False) -> Facts:
    """A mesh's counts. In Edit Mode, call `object.update_from_editmode()` first."""
    return all_mesh_facts([mesh], deep)[0]


def scene_facts(scene: Any = None, deep: bool = False) -> Facts:
    """One scene's settings and objects; by default the current scene's."""
    scene = scene or bpy.context.scene
    objects = _measured(scene, list(scene.objects), deep)
    faces = sum(obj["mesh"]["faces"] for obj in objects if obj["mesh"])
    return {**_settings(scene), "object_count": len(objects), "face_count": faces, "objects": objects}


def facts_about(scene: Any, patterns: Iterable[str]) -> Facts:
    """Like `scene_facts`, with only the name and type of each object that no pattern matches."""
    by_name = {obj.name_full: obj for obj in scene.objects}
    names = sorted(by_name)
    wanted = {name for pattern in patterns for name in _core.matching(pattern, names)}
    measured = {facts["name"]: facts for facts in _measured(scene, [by_name[name] for name in wanted], False, False)}
    objects = [measured.get(name) or {"name": name, "type": by_name[name].type} for name in names]
    return {**_settings(scene), "object_count": len(objects), "face_count": 0, "objects": objects}


def _measured(scene: Any, originals: list[Any], deep: bool, in_detail: bool = True) -> list[Facts]:
    with as_rendered(scene, in_detail) as hidden, Temporary() as temporary:
        graph = depsgraph(scene)
        evaluated = [obj.evaluated_get(graph) for obj in originals]
        left_out = [index for index, obj in enumerate(evaluated) if not obj.is_evaluated]
        if left_out:
            # What a view layer excludes is evaluated in a scene of its own.
            aside = temporary.new(bpy.data.scenes, "Blendgate")
            aside.frame_current = scene.frame_current
            aside.render.use_simplify = scene.render.use_simplify
            aside.render.simplify_subdivision = scene.render.simplify_subdivision
            for index in left_out:
                aside.collection.objects.link(originals[index])
                temporary.set(originals[index], hide_viewport=False)
            aside_graph = depsgraph(aside)
            for index in left_out:
                evaluated[index] = originals[index].evaluated_get(aside_graph)
                hidden.add(originals[index].name_full)
        return _objects(scene, graph, list(zip(originals, evaluated, strict=True)), hidden, deep)


def _numbers(values: Iterable[float]) -> list[float]:
    # JSON has no NaN, and a damaged object must not keep the others from being listed.
    return [round(value, 6) + 0.0 if abs(value) < 1e30 else 0.0 for value in values]


def _objects(scene: Any, graph: Any, pairs: list[tuple[Any, Any]], hidden: set[str], deep: bool) -> list[Facts]:
    renders, metres = rendered(scene), metres_per_unit(scene)
    instances = Counter(
        instance.parent.name_full
        for instance in graph.object_instances
        if instance.is_instance and instance.parent.type not in _MADE_INTO_MESHES
    )
    homes = defaultdict(list)
    for collection in scene.collection.children_recursive:
        for obj in collection.objects:
            homes[obj.name_full].append(collection.name_full)

    objects, meshes, slots = [], [], []
    for obj, result in sorted(pairs, key=lambda pair: pair[0].name_full):
        name, kind = obj.name_full, obj.type
        location, rotation, scale = result.matrix_world.decompose()
        facts = {
            "name": name,
            "type": kind,
            "location": _numbers(location * metres),
            "rotation": _numbers(rotation.to_euler()),
            "scale": _numbers(scale),
            "dimensions": _numbers(result.dimensions * metres),
            "parent": obj.parent and obj.parent.name_full,
            "collections": homes.get(name, []),
            "materials": [slot.material and slot.material.name_full for slot in obj.material_slots],
            "uv_maps": result.data.uv_layers.keys() if kind == "MESH" else [],
            "modifiers": [{"name": m.name, "type": m.type, "renders": m.show_render} for m in obj.modifiers],
            "instances": instances[name],
            "renders": obj.session_uid in renders,
            "hidden_in_viewport": name in hidden,
            "mesh": None,
            "base_mesh": None,
        }
        objects.append(facts)
        to_metres = result.matrix_world.to_3x3() * metres if deep else None
        if kind == "MESH":
            meshes += [result.data, obj.data]
            slots += [(facts, "mesh", to_metres), (facts, "base_mesh", to_metres)]
        elif kind in _MADE_INTO_MESHES:
            mesh = result.to_mesh()
            facts["mesh"] = mesh and _scaled(mesh_facts(mesh, deep), mesh, to_metres)
            if mesh and mesh.vertices:
                facts["dimensions"] = _numbers(_extent(mesh, axis) * abs(scale[axis]) * metres for axis in range(3))
            result.to_mesh_clear()
        elif kind == "LIGHT":
            facts["light"] = _light(result.data)
        elif kind == "CAMERA":
            facts["camera"] = _camera(result.data)
    for (facts, key, to_metres), mesh, counts in zip(slots, meshes, all_mesh_facts(meshes, deep), strict=True):
        facts[key] = _scaled(counts, mesh, to_metres)
    return objects


def _scaled(counts: Facts, mesh: Any, matrix: Matrix | None) -> Facts:
    """With the area and the volume that the mesh has under this matrix."""
    if matrix is None:
        return counts
    sizes = [column.length for column in matrix.col]
    if max(sizes) - min(sizes) <= 1e-6 * max(sizes):
        area = counts["surface_area"] * sizes[0] ** 2
    else:
        stretched = mesh.copy()
        stretched.transform(matrix.to_4x4())
        area = mesh_facts(stretched, deep=True)["surface_area"]
        bpy.data.meshes.remove(stretched)
    area, volume = (
        value if abs(value) < 1e30 else 0.0 for value in (area, counts["volume"] * abs(matrix.determinant()))
    )
    return {**counts, "surface_area": area, "volume": volume}


def _extent(mesh: Any, axis: int) -> float:
    """Blender's own size of a curve includes its control points' radius, which is not drawn."""
    values = [0.0] * (3 * len(mesh.vertices))
    mesh.attributes["position"].data.foreach_get("vector", values)
    return max(values[axis::3]) - min(values[axis::3])


def _light(light: Any) -> Facts:
    measure = {"AREA": "size", "SUN": "angle"}.get(light.type, "shadow_soft_size")
    energy, size = _numbers([light.energy, getattr(light, measure)])
    return {"type": light.type, "energy": energy, "color": _numbers(light.color), "size": size}


def _camera(camera: Any) -> Facts:
    names = ("lens", "sensor_width", "ortho_scale", "clip_start", "clip_end")
    dof = camera.dof
    aperture, distance = _numbers([dof.aperture_fstop, dof.focus_distance])
    focus = {
        "aperture": aperture,
        "focus_distance": distance,
        "focus_object": dof.focus_object and dof.focus_object.name,
    }
    values = dict(zip(names, _numbers(getattr(camera, name) for name in names), strict=True))
    return {"type": camera.type, **values, "dof": focus if dof.use_dof else None}


def _strip(strip: Any) -> Facts:
    first, last = compat.strip_span(strip)
    facts = {"name": strip.name, "type": strip.type, "channel": strip.channel, "frame_start": first, "frame_end": last}
    return {**facts, "source": strip.scene and strip.scene.name} if strip.type == "SCENE" else facts


def _settings(scene: Any) -> Facts:
    render, view = scene.render, scene.view_settings
    return {
        "name": scene.name,
        "camera": (camera := camera_of(scene)) and camera.name_full,
        "world": scene.world and scene.world.name_full,
        "engine": render.engine,
        "resolution": [render.resolution_x, render.resolution_y],
        "resolution_percentage": render.resolution_percentage,
        "samples": scene.cycles.samples if render.engine == "CYCLES" else scene.eevee.taa_render_samples,
        "frame_start": scene.frame_start,
        "frame_end": scene.frame_end,
        "fps": round(render.fps / render.fps_base, 3),
        "color_management": {
            "display_device": scene.display_settings.display_device,
            "view_transform": view.view_transform,
            "look": view.look,
            "exposure": round(view.exposure, 6),
            "gamma": round(view.gamma, 6),
        },
        "strips": [_strip(strip) for strip in strips_of(scene)],
    }
