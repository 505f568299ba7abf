"""Hands a scene's evaluated geometry to Rust, which finds its problems and decides expectations."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import bpy
from mathutils import Vector

from .. import _core
from ..errors import Refusal
from ..scene.animation import playing_curves
from ..scene.as_rendered import as_rendered
from ..scene.scenes import camera_of, metres_per_unit, plays_strips, scene_named
from ..scene.temporary import Temporary, depsgraph, rendered, view_layers
from . import buffers, faults, links, needs, shading
from .facts import facts_about

Criteria = tuple[Sequence[Any], Sequence[Any]]

MAX_FRAMES = 10_000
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

    def scan(self, scenes: Iterable[Any], in_detail: bool = False) -> None:
        buffers.check_layout()
        self._materials.clear()
        for scene in scenes:
            with as_rendered(scene, in_detail):
                self._scan(scene)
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
        found = self._inspect(scenes, criteria, current)
        apart = {number: each for number, each in enumerate(criteria[0]) if is_judged_apart(each)}
        if not apart:
            return found
        inspection = json.loads(found)
        for number, expectation in apart.items():
            if (name := expectation.get("scene") or current) in bpy.data.scenes:
                inspection["outcomes"][number] = _outcome_apart(scene_named(name), expectation, criteria[1])
        return json.dumps(inspection)

    def _inspect(self, scenes: list[str] | None, criteria: Criteria, current: str) -> str:
        patterns: dict[str, set[str]] = {}
        for expectation in criteria[0]:
            patterns.setdefault(expectation.get("scene") or current, set()).add(str(expectation.get("object") or ""))
        facts = [facts_about(scene, patterns[scene.name]) for scene in bpy.data.scenes if scene.name in patterns]
        return self._core.inspect(scenes, json.dumps(criteria), json.dumps(facts), current)

    def _scan(self, scene: Any) -> None:
        graph, renders = depsgraph(scene), rendered(scene)
        known, shapes = self._shapes.get(scene.name, {}), {}
        originals = _objects_of(scene)
        numbers = {obj.session_uid: number for number, obj in enumerate(originals)}
        traits = [0] * len(originals)
        # Meshes not seen before, by address; and each placement's place among them.
        new: dict[int, int] = {}
        new_buffers: list[buffers.Buffers] = []
        rows: list[Any] = []
        pending, lights = [], []
        surfaces: dict[int, int] = {}
        for instance in _instances(scene, graph):
            obj, is_instance = instance.object, instance.is_instance
            uid = (instance.parent if is_instance else obj).original.session_uid
            is_member = is_instance and obj.hide_render and instance.parent.instance_type == "COLLECTION"
            if uid not in renders or is_member or not (is_instance or instance.show_self):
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
        self._core.lay_out(json.dumps(_setting(scene, graph, lights)), bodies, rows)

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


def is_judged_apart(expectation: dict[str, Any]) -> bool:
    """It needs the scene at other frames, or in full detail."""
    return bool(expectation.get("during")) or expectation.get("check") == "face_budget"


def _outcome_apart(scene: Any, expectation: dict[str, Any], waivers: Sequence[Any]) -> dict[str, Any]:
    first, last = during = expectation.get("during") or [scene.frame_current] * 2
    if not 0 <= last - first < MAX_FRAMES:
        message = f"during is {during}, and must run forwards over at most {MAX_FRAMES} frames"
        raise Refusal("invalid-input", message, "give the first frame and the last")
    survey, is_played = Survey(), bool(expectation.get("during"))
    with Temporary() as temporary:
        if is_played:
            temporary.callback(scene.frame_set, scene.frame_current)
        for frame in range(first, last + 1):
            if is_played:
                scene.frame_set(frame)
            survey.forget()
            survey.scan([scene], in_detail=expectation["check"] == "face_budget")
            outcome = json.loads(survey._inspect([], ([expectation], waivers), scene.name))["outcomes"][0]
            if not outcome["passed"]:
                break
    if is_played:
        outcome["wanted"] += f" from frame {first} to {last}"
        outcome["found"] += "" if outcome["passed"] else f" at frame {frame}"
    return dict(outcome)


def _objects_of(scene: Any) -> list[Any]:
    behind = _objects_of(scene.background_set) if scene.background_set else []
    return list(dict.fromkeys([*scene.objects, *behind])) if behind else list(scene.objects)


def _instances(scene: Any, graph: Any) -> Iterator[Any]:
    """Also of the objects that only a further view layer has."""
    yield from graph.object_instances
    first, *others = view_layers(scene)
    seen = {obj.session_uid for obj in (*first.objects, *_objects_of(scene)[len(scene.objects) :])} if others else set()
    for layer in others:
        if new := {obj.session_uid for obj in layer.objects} - seen:
            layer.update()
            seen |= new
            for each in layer.depsgraph.object_instances:
                if (each.parent if each.is_instance else each.object).original.session_uid in new:
                    yield each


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
    if (own := camera_of(scene)) is None or own.type != "CAMERA":
        return None
    obj = own.evaluated_get(graph)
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


def _setting(scene: Any, graph: Any, lights: list[Any]) -> dict[str, Any]:
    unmet = (fault for _, fault in needs.faults(scene, scene.frame_current))
    return {
        "name": scene.name,
        "metres_per_unit": metres_per_unit(scene),
        "camera": _camera(scene, graph),
        "plays_strips": plays_strips(scene),
        "lights": lights,
        "ambient": 1.0 if scene.render.engine == "BLENDER_WORKBENCH" else shading.ambient(scene.world),
        "faults": [each._asdict() for each in (*unmet, *links.faults(), *faults.of_scales(scene.objects))],
    }


def check(scene: Any = None, expect: Sequence[Any] = (), waivers: Sequence[Any] = ()) -> dict[str, Any]:
    """A scene's `problems`, and the outcome of each expectation as `outcomes`. It needs no project."""
    scene, survey = scene or bpy.context.scene, Survey()
    named = {scene.name, *(expectation.get("scene") for expectation in expect)}
    survey.scan(other for other in bpy.data.scenes if other.name in named)
    found = json.loads(survey.inspect([scene.name], (expect, waivers), scene.name))
    return {"problems": found["problems"], "outcomes": found["outcomes"]}
