"""What a scene holds, in terms that do not depend on a format, so that an export can be compared with its source."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..scene.animation import playing_curves
from ..scene.principled import leading_to
from ..scene.temporary import depsgraph

_POINTS_AT_ONCE = 1 << 21
# As many as fit the processor's cache.
_TRIANGLES_AT_ONCE = 1 << 12


def placements(scene: Any, owners: set[int]) -> Iterator[tuple[Any, Any]]:
    """Each thing that these objects show, with its owner. It is valid only until the next is asked for."""
    for instance in depsgraph(scene).object_instances:
        owner = (instance.parent if instance.is_instance else instance.object).original
        if owner.session_uid in owners and (instance.is_instance or instance.show_self):
            yield owner, instance


def _read(items: Any, field: str, width: int, kind: type) -> Any:
    values: Any = np.empty(len(items) * width, kind)
    items.foreach_get(field, values)
    return values.reshape(-1, width)


def _moments(columns: Any, triangles: Any) -> tuple[Any, float, Any]:
    """The sum of the normals, each as long as its area; three times the volume; and the areas."""
    normal, volume, areas = np.zeros(3), 0.0, []
    for first in range(0, len(triangles), _TRIANGLES_AT_ONCE):
        corners = columns.take(triangles[first : first + _TRIANGLES_AT_ONCE].T, axis=1).astype(np.float64)
        start = corners[:, 0]
        (ax, ay, az), (bx, by, bz) = corners[:, 1] - start, corners[:, 2] - start
        normals = np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx]) / 2
        normal += normals.sum(axis=1)
        volume += (normals * start).sum()
        areas.append(np.sqrt((normals * normals).sum(axis=0)))
    return normal, volume, np.concatenate(areas)


class Surface:
    """All triangles together, in metres."""

    def __init__(self) -> None:
        self.triangles = 0
        self.low, self.high = np.full(3, np.inf), np.full(3, -np.inf)
        # Turning a face over changes the sum of the normals, or the volume between the faces and the origin.
        self._normals, self._volume, self._area = np.zeros(3), 0.0, 0.0
        self._parts: list[tuple[Any, Any, Any]] = []

    def add(self, points: Any, triangles: Any, matrices: Any) -> None:
        columns, turns, places = np.ascontiguousarray(points.T), matrices[:, :3, :3], matrices[:, :3, 3]
        normal, volume, areas = _moments(columns, triangles)
        # A mirrored object's faces still point outwards.
        cofactors = np.cross(np.roll(turns, -1, axis=1), np.roll(turns, -2, axis=1))
        determinants = np.einsum("ij,ij->i", turns[:, 0], cofactors[:, 0])
        turned = cofactors @ normal * np.where(determinants < 0, -1, 1)[:, None]
        stretches = np.sqrt((cofactors**2).sum(axis=(1, 2)))
        self._parts.append((triangles, areas, stretches))
        self.triangles += len(triangles) * len(matrices)
        self._normals += turned.sum(axis=0)
        self._volume += (np.abs(determinants).sum() * volume + (turned * places).sum()) / 3
        self._area += areas.sum() * stretches.sum()
        is_used = np.zeros(len(points), bool)
        is_used[triangles] = True
        used, step = columns if is_used.all() else columns[:, is_used], max(1, _POINTS_AT_ONCE // len(points))
        for first in range(0, len(matrices), step):
            moved, at = turns[first : first + step].astype(np.float32) @ used, places[first : first + step]
            self.low = np.minimum(self.low, (moved.min(axis=2) + at).min(axis=0))
            self.high = np.maximum(self.high, (moved.max(axis=2) + at).max(axis=0))

    def doubled(self) -> tuple[int, float]:
        """The number and the area of the triangles that have the corners of another. Readers drop those."""
        count, area = 0, 0.0
        for triangles, areas, stretches in self._parts:
            kept = np.unique(np.sort(triangles, axis=1), axis=0, return_index=True)[1]
            count += (len(triangles) - len(kept)) * len(stretches)
            area += (areas.sum() - areas[kept].sum()) * stretches.sum()
        return count, area

    def misplaced(self, other: "Surface", doubled_area: float) -> str | None:
        """How the other one differs in place or in the way that it faces."""
        size, middle = float(np.linalg.norm(self.high - self.low)), (self.low + self.high) / 2
        rounding = 2e-6 * (1 + np.abs([self.low, self.high]).max())
        off = max(np.abs(self.low - other.low).max(), np.abs(self.high - other.high).max())
        if not off <= 2e-4 * size + rounding:
            return f"its bounds are {off:.3g} m from the scene's"
        turned = other._normals - self._normals
        volume = other._volume - self._volume - turned @ middle / 3
        slack = self._area * (2e-5 * size + rounding) + doubled_area * size
        is_same = abs(volume) <= slack and np.abs(turned).max() * size <= 5 * slack
        return None if is_same else "some of its faces point the other way, or lie elsewhere"


def nodes_of(material: Any) -> list[Any]:
    """Those that lead to its output, also within groups."""
    tree = material.node_tree
    found = leading_to(output) if tree and (output := tree.get_output_node("ALL")) else []
    for node in found:
        found += (
            [inner for inner in node.node_tree.nodes if inner not in found] if getattr(node, "node_tree", 0) else []
        )
    return found


def is_skinned(obj: Any) -> bool:
    return any(each.type == "ARMATURE" and each.object and each.show_viewport for each in obj.modifiers)


def shape_keys_of(obj: Any) -> list[Any]:
    keys = obj.data.shape_keys if obj.type == "MESH" else None
    return list(keys.key_blocks)[1:] if keys else []


def animations_of(obj: Any) -> set[str]:
    """Of its place, its bones and its shape keys."""
    moving = ("location", "rotation", "scale", "delta_", "pose.", "key_blocks", "constraints")
    holders = obj, getattr(obj.data, "shape_keys", None)
    curves = [curve for holder in holders for curve in playing_curves(holder) if curve.data_path.startswith(moving)]
    found = {curve.id_data.name for curve in curves if not curve.driver}
    streams = [*obj.modifiers, *obj.constraints]
    is_streamed = any(each.type in ("MESH_SEQUENCE_CACHE", "TRANSFORM_CACHE") for each in streams)
    return found | {obj.name} if is_streamed or (obj.rigid_body and obj.rigid_body.type == "ACTIVE") else found


def plain(name: str) -> str:
    """What is left of a name in every format."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


class Contents:
    def __init__(self) -> None:
        self.surface = Surface()
        self.materials: set[str] = set()
        # The names of pictures, by material.
        self.textures: dict[str, set[str]] = {}
        self.shape_keys: set[str] = set()
        self.animations: set[str] = set()
        self.skins = 0
        # The materials that use noise and the like, which no format holds.
        self.procedural: set[str] = set()
        # What has no faces and yet renders, by its type.
        self.others: dict[str, set[str]] = defaultdict(set)

    @classmethod
    def of_scene(cls, scene: Any, owners: set[int], metres: float = 1.0) -> "Contents":
        found, materials, sources = cls(), set(), set()
        meshes: dict[int, tuple[Any, Any, list[int], list[Any]]] = {}
        for owner, instance in placements(scene, owners):
            obj = instance.object
            sources |= {owner, obj.original}
            if obj.type in ("GPENCIL", "GREASEPENCIL", "CURVES", "POINTCLOUD", "VOLUME"):
                found.others[obj.type].add(owner.name)
            if obj.type != "MESH" or not obj.data.polygons:
                continue
            if (address := (mesh := obj.data).as_pointer()) not in meshes:
                slots = mesh.attributes.get("material_index")
                used = np.unique(_read(slots.data, "value", 1, np.int32)).tolist() if slots else [0]
                points = _read(mesh.attributes["position"].data, "vector", 3, np.float32)
                meshes[address] = points, _read(mesh.loop_triangles, "vertices", 3, np.int32), used, []
            meshes[address][3].append(instance.matrix_world.copy())
            own = obj.material_slots
            materials |= {own[min(index, len(own) - 1)].material for index in meshes[address][2]} if own else set()
        for points, triangles, _, matrices in meshes.values():
            found.surface.add(points, triangles, np.array(matrices) * metres)
        for material in filter(None, materials):
            found._add_material(material.original)
        found.skins = sum(obj.type == "MESH" and is_skinned(obj) for obj in sources)
        found.shape_keys = {key.name for obj in sources for key in shape_keys_of(obj)}
        found.animations = set().union(*map(animations_of, sources))
        return found

    @classmethod
    def of_stl(cls, path: Path, metres: float) -> "Contents":
        """Blender's importer would merge triangles that coincide."""
        record = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
        found, points = cls(), np.fromfile(path, record, offset=84)["corners"].reshape(-1, 3)
        if len(points):
            found.surface.add(points, np.arange(len(points)).reshape(-1, 3), np.eye(4)[None] * metres)
        return found

    def _add_material(self, material: Any) -> None:
        nodes = nodes_of(material)
        self.materials.add(material.name)
        if images := {node.image.name for node in nodes if node.type == "TEX_IMAGE" and node.image}:
            self.textures[material.name] = images
        if any(node.type.startswith("TEX_") and node.type not in ("TEX_IMAGE", "TEX_COORD") for node in nodes):
            self.procedural.add(material.name)

    def listed(self) -> dict[str, Any]:
        """As `asset::Contents`."""
        bounds = np.array([self.surface.low, self.surface.high]) if self.surface.triangles else np.zeros((2, 3))
        return {
            "triangles": self.surface.triangles,
            "bounds": (bounds.round(6) + 0.0).tolist(),
            "materials": sorted(self.materials),
            "shape_keys": sorted(self.shape_keys),
            "skins": self.skins,
            "animations": sorted(self.animations | set(bpy.data.actions.keys())),
            "textures": sorted(set().union(*self.textures.values())),
        }
