"""Hands a scene's evaluated geometry to Rust, which finds its problems and decides expectations."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import bpy
from mathutils import Vector

from .. import _core
from ..scene import uses
from ..scene.animation import playing_curves
from ..scene.scenes import plays_strips
from ..scene.temporary import depsgraph, rendered, revealed
from . import buffers, links, shading
from .facts import facts_about

Criteria = tuple[Sequence[Any], Sequence[Any]]

_HOLDS_IN_PLACE = {"TRACK_TO", "DAMPED_TRACK", "LOCKED_TRACK", "COPY_ROTATION", "LIMIT_ROTATION", "COPY_SCALE"}


class Survey:
    """Keeps each object's shape until the depsgraph reports its geometry as changed."""

    def __init__(self) -> None:
        self._core = _core.Surveyor()
        self._shapes: dict[str, dict[int, int]] = {}
        self._in_use: dict[str, list[int]] = {}
        self._materials: dict[Any, int] = {}

    def note_updates(self, graph: Any) -> None:
        """Call from `depsgraph_update_post`."""
        known = self._shapes.get(graph.scene.name)
        for update in graph.updates if known else ():
            if known and update.is_updated_geometry:
                known.pop(update.id.original.session_uid, None)

    def forget(self) -> None:
        self._shapes.clear()

    def scan(self, scenes: Iterable[Any]) -> None:
        buffers.check_layout()
        self._materials.clear()
        missing = [(use.user, use.label) for use in uses.uses() if use.missing]
        for scene in scenes:
            with revealed(scene):
                self._scan(scene, missing)
        names = [scene.name for scene in bpy.data.scenes]
        self._shapes = {name: shapes for name, shapes in self._shapes.items() if name in names}
        self._in_use = {name: shapes for name, shapes in self._in_use.items() if name in names}
        kept = [key for keys in self._in_use.values() for key in keys]
        self._core.keep_only(names, kept)
        self._materials.clear()

    def mark(self) -> None:
        """Remembers the problems as they are, for `inspect` to compare with."""
        self._core.mark()

    def inspect(self, scenes: list[str] | None, criteria: Criteria, current: str) -> str:
        patterns: dict[str, set[str]] = {}
        for expectation in criteria[0]:
            patterns.setdefault(expectation.get("scene") or current, set()).add(str(expectation.get("object") or ""))
        facts = [facts_about(scene, patterns[scene.name]) for scene in bpy.data.scenes if scene.name in patterns]
        return self._core.inspect(scenes, json.dumps(criteria), json.dumps(facts), current)

    def _scan(self, scene: Any, missing: list[tuple[str, str]]) -> None:
        graph, renders = depsgraph(scene), rendered(scene)
        known, shapes = self._shapes.get(scene.name, {}), {}
        originals = list(scene.objects)
        numbers = {obj.session_uid: number for number, obj in enumerate(originals)}
        traits = [0] * len(originals)
        # Meshes not seen before, by address; and each placement's place among them.
        new: dict[int, int] = {}
        new_buffers: list[buffers.Buffers] = []
        rows: list[Any] = []
        pending, lights = [], []
        surfaces: dict[int, int] = {}
        for instance in graph.object_instances:
            obj, is_instance = instance.object, instance.is_instance
            uid = (instance.parent if is_instance else obj).original.session_uid
            if uid not in renders or (obj.hide_render if is_instance else not instance.show_self):
                continue
            kind, matrix = obj.type, instance.matrix_world
            if kind == "LIGHT" and obj.data.energy > 0:
                lights.append(matrix.translation[:])
            if kind != "MESH":
                continue
            number, key = numbers[uid], None if is_instance else known.get(uid)
            if key is None:
                mesh = obj.data
                place = new.setdefault(mesh.as_pointer(), len(new))
                if place == len(new_buffers):
                    new_buffers.append(buffers.of(mesh))
                pending.append((len(rows), place, None if is_instance else uid))
            else:
                shapes[uid] = key
            if not is_instance:
                traits[number] |= self._surface(obj)
            elif (address := obj.data.as_pointer()) in surfaces:
                traits[number] |= surfaces[address]
            else:
                traits[number] |= surfaces.setdefault(address, self._surface(obj))
            rows.append((number, key, matrix[0][:], matrix[1][:], matrix[2][:]))

        keys = self._core.learn(new_buffers)
        buffers.forget_copies()
        for row, place, uid in pending:
            rows[row] = (rows[row][0], keys[place], *rows[row][2:])
            if uid is not None:
                shapes[uid] = keys[place]
        self._shapes[scene.name], self._in_use[scene.name] = shapes, [*shapes.values(), *keys]
        bodies = [
            (obj.name_full, (parent := obj.parent) and parent.name_full, surface | _nature(obj))
            for obj, surface in zip(originals, traits, strict=True)
        ]
        self._core.lay_out(json.dumps(_setting(scene, graph, lights, missing)), bodies, rows)

    def _surface(self, obj: Any) -> int:
        traits = 0 if obj.visible_camera else _core.Traits.INTANGIBLE
        for slot in obj.material_slots:
            material = slot.material
            if material is not None and material not in self._materials:
                self._materials[material] = shading.material_traits(material)
            traits |= self._materials.get(material, _core.Traits.EMPTY_SLOT)
        if traits & _core.Traits.LACKS_UV and any(
            a.data_type in ("FLOAT2", "FLOAT_VECTOR") and a.domain == "CORNER" for a in obj.data.attributes
        ):
            traits &= ~_core.Traits.LACKS_UV
        return traits


def _nature(obj: Any) -> int:
    traits = _core.Traits.GENERATED if obj.type not in ("MESH", "EMPTY") else 0
    for modifier in obj.modifiers:
        if modifier.type == "NODES" and not modifier.name.startswith(("Auto Smooth", "Smooth by Angle")):
            traits |= _core.Traits.GENERATED
        elif modifier.type in ("CLOTH", "SOFT_BODY"):
            traits |= _core.Traits.MOVES
    falls = obj.rigid_body and obj.rigid_body.type == "ACTIVE"
    if (
        falls
        or (obj.animation_data and _is_keyed_to_move(obj))
        or any(c.type not in _HOLDS_IN_PLACE for c in obj.constraints)
    ):
        traits |= _core.Traits.MOVES
    return traits


def _is_keyed_to_move(obj: Any) -> bool:
    return any(curve.data_path.endswith("location") for curve in playing_curves(obj))


def _camera(scene: Any, graph: Any) -> dict[str, Any] | None:
    if scene.camera is None or scene.camera.type != "CAMERA":
        return None
    obj = scene.camera.evaluated_get(graph)
    matrix, camera = obj.matrix_world.normalized(), obj.data
    corners = [(matrix @ corner)[:] for corner in camera.view_frame(scene=scene)]
    return {
        "name": obj.name_full,
        "position": matrix.translation[:],
        "forward": (matrix.to_3x3() @ Vector((0, 0, -1)))[:],
        "corners": corners if camera.type in ("PERSP", "ORTHO") else None,
        "orthographic": camera.type == "ORTHO",
        "clip": [camera.clip_start, camera.clip_end],
    }


def _setting(scene: Any, graph: Any, lights: list[Any], missing: list[tuple[str, str]]) -> dict[str, Any]:
    return {
        "name": scene.name,
        "metres_per_unit": scene.unit_settings.scale_length or 1.0,
        "camera": _camera(scene, graph),
        "plays_strips": plays_strips(scene),
        "lights": lights,
        "ambient": 1.0 if scene.render.engine == "BLENDER_WORKBENCH" else shading.ambient(scene.world),
        "missing_files": missing,
        "faults": list(links.faults()),
    }


def check(scene: Any = None, expect: Sequence[Any] = (), waivers: Sequence[Any] = ()) -> dict[str, Any]:
    """A scene's `problems`, and the outcome of each expectation as `outcomes`. It needs no project."""
    scene, survey = scene or bpy.context.scene, Survey()
    named = {scene.name, *(expectation.get("scene") for expectation in expect)}
    survey.scan(other for other in bpy.data.scenes if other.name in named)
    found = json.loads(survey.inspect([scene.name], (expect, waivers), scene.name))
    return {"problems": found["problems"], "outcomes": found["outcomes"]}
