"""Writes what a scene renders in another program's format, reads that back, and compares the two."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import bpy

from .. import _core
from ..errors import Refusal, blender_text, quoted
from ..inspection import needs
from ..inspection.facts import mesh_facts
from ..scene import files, uses
from ..scene.animation import playing_curves
from ..scene.scenes import metres_per_unit
from ..scene.temporary import view_layer
from . import preparing
from .contents import Contents, is_skinned, placements, plain, shape_keys_of
from .programs import EXPORTERS, IMPORTERS, PRESETS, operator_named

_RIGGED = ("glb", "gltf", "fbx", "usd")
_ANIMATED = (*_RIGGED, "abc")
_SHADED = (*_RIGGED, "obj")
_OTHERS = {"CURVES": "hair", "POINTCLOUD": "points", "VOLUME": "volumes"}
# Normals are not compared, and take most of the time of an import.
_FOR_READING: dict[str, dict[str, Any]] = {
    ".fbx": {"anim_offset": 0, "use_image_search": False, "use_custom_normals": False},
    **{suffix: {"import_shading": "SMOOTH"} for suffix in (".glb", ".gltf")},
}


def _names(names: Iterable[str]) -> str:
    listed = sorted(names)
    return ", ".join(listed[:12]) + (f" and {len(listed) - 12} more" if len(listed) > 12 else "")


def _lacking(wanted: Iterable[str], found: Iterable[str]) -> list[str]:
    kept = [plain(name) for name in found]
    exact = set(kept)
    return [name for name in wanted if plain(name) not in exact and not any(plain(name) in each for each in kept)]


def _notes(kind: str, wanted: Contents, found: Contents) -> list[str]:
    lost = {
        "materials": _lacking(wanted.materials, found.materials),
        "the textures of": _lacking(wanted.textures, found.textures) if kind in _SHADED else wanted.textures,
        "the procedural shading of": wanted.procedural if kind in _SHADED else (),
        "shape keys": _lacking(wanted.shape_keys, found.shape_keys),
        "animations": () if found.animations or bpy.data.actions else wanted.animations,
    }
    for other, names in wanted.others.items():
        lost[_OTHERS.get(other, "Grease Pencil")] = () if other in found.others else names
    notes = [f"left out: {what} {_names(names)}" for what, names in lost.items() if names]
    return notes + [f"left out: {wanted.skins - found.skins} of {wanted.skins} skins"] * (wanted.skins > found.skins)


def _demand_closed(scene: Any, chosen: set[Any]) -> None:
    shown = ((owner, each.object) for owner, each in placements(scene, {obj.session_uid for obj in chosen}))
    if names := {
        owner.name for owner, obj in shown if obj.type == "MESH" and mesh_facts(obj.data)["non_manifold_edges"]
    }:
        message = f"a printer needs closed surfaces, and these are not: {_names(names)}"
        raise Refusal("check-failed", message, "apply repair_mesh with holes, or export other objects")


class _Export:
    def __init__(self, kind: str, choice: dict[str, Any], waivers: Sequence[Any], path: Path, textures: Path) -> None:
        self._kind, self._choice, self._waivers, self._path, self._textures = kind, choice, waivers, path, textures
        self._options = {**EXPORTERS[kind][1], **PRESETS.get(choice["preset"], {})}

    def _carry_shape_keys(self, scene: Any, chosen: set[Any]) -> None:
        for obj in [obj for obj in chosen if shape_keys_of(obj)] if self._kind in _RIGGED else ():
            if (
                not preparing.carry_shape_keys(scene, obj)
                and playing_curves(obj.data.shape_keys)
                and self._kind != "usd"
            ):
                message = f"{quoted(obj.name)} has animated shape keys, and a modifier that cannot be applied to each"
                raise Refusal("operation-failed", message, "remove the modifier, or export as usd or abc")

    def write(self, scene: Any, is_flat: bool) -> Contents:
        """Gives what the file is to hold. With `is_flat`, it gives up the family tree and shared meshes for that."""
        kind, metres = self._kind, metres_per_unit(scene)
        chosen = preparing.choose(scene, self._choice["objects"], self._choice["collection"])
        preparing.show_as_rendered(scene, chosen)
        unseen = () if kind in _SHADED else (bpy.types.Material,)
        needs.demand_met(scene, scene.frame_current, self._waivers, list(chosen), unseen)
        if self._choice["preset"] == "print":
            _demand_closed(scene, chosen)
        self._carry_shape_keys(scene, chosen)
        for obj in chosen if kind == "usd" else ():
            if obj.type == "MESH" and is_skinned(obj) and not shape_keys_of(obj):
                preparing.leave_only_skin(scene, obj)
        wanted = Contents.of_scene(scene, {obj.session_uid for obj in chosen}, metres)
        if wanted.surface.triangles > _core.MAX_FACES * 2:
            message = f"it would have {wanted.surface.triangles} triangles, and the limit is {_core.MAX_FACES * 2}"
            raise Refusal("invalid-input", message, "export fewer objects, or lower their subdivision")
        if not wanted.surface.triangles and kind not in _ANIMATED:
            raise Refusal("operation-failed", f"{kind} holds only faces, and none render", "export as glb or usd")
        owners = {obj for obj in chosen if kind not in _RIGGED or preparing.is_rigid(obj)}
        owners = owners if is_flat else preparing.misread(scene, owners, kind)
        chosen = preparing.make_real(scene, chosen, owners, is_flat or kind not in _ANIMATED) if owners else chosen
        if metres != 1 and kind != "fbx":
            chosen = preparing.scale_to_metres(scene, chosen, metres)
        if kind in _SHADED:
            preparing.give_textures_files(self._textures)
        self._run_exporter(scene, chosen, is_animated=bool(wanted.animations))
        return wanted

    def _run_exporter(self, scene: Any, chosen: set[Any], is_animated: bool) -> None:
        layer, options = view_layer(scene), dict(self._options)
        layer.update()
        for obj in layer.objects:
            obj.select_set(obj in chosen, view_layer=layer)
        if self._kind.startswith("gl"):
            preparing.fit_lights_to_gltf()
        if self._kind == "usd":
            options["export_animation"] = is_animated
        elif self._kind == "fbx":
            # A take for each action suits a rig, and leaves out those of shape keys.
            has_keyed_shapes = any(playing_curves(getattr(obj.data, "shape_keys", None)) for obj in chosen)
            has_takes = any(obj.type == "ARMATURE" for obj in chosen) and not has_keyed_shapes
            options |= {"bake_anim": is_animated or has_takes}
            options |= {"bake_anim_use_all_actions": has_takes, "bake_anim_use_nla_strips": has_takes}
        elif self._kind == "ply":
            # Blender 5.2 crashes on meshes whose attributes differ.
            options["export_attributes"] = sum(obj.type == "MESH" for obj in chosen) == 1
        elif self._kind == "abc":
            is_played = is_animated or any(obj.modifiers for obj in chosen)
            span = (scene.frame_start, scene.frame_end) if is_played else (scene.frame_current,) * 2
            options["start"], options["end"] = span
        for earlier in self._path.parent.iterdir():
            shutil.rmtree(earlier) if earlier.is_dir() else earlier.unlink()
        with bpy.context.temp_override(scene=scene, view_layer=layer):
            operator_named(EXPORTERS[self._kind][0])(filepath=str(self._path), **options)

    def read_back(self, frame: int, rate: tuple[int, float]) -> Contents:
        files.load_empty()
        if self._kind == "stl":
            return Contents.of_stl(self._path, 1 / self._options.get("global_scale", 1))
        scene, suffix = bpy.context.scene, self._path.suffix.lower()
        (scene.render.fps, scene.render.fps_base), (name, options) = rate, IMPORTERS[suffix]
        operator_named(name)(filepath=str(self._path), **options, **_FOR_READING.get(suffix, {}))
        scene.frame_set(frame)
        helpers = {obj for each in bpy.data.collections if each.name.startswith("glTF_not") for obj in each.objects}
        return Contents.of_scene(scene, {obj.session_uid for obj in scene.objects if obj not in helpers})

    def absent_files(self) -> list[str]:
        """That the file which was read back refers to, and that are not beside it."""
        paths = (path for use in uses.uses() if use.block.id_type == "IMAGE" for path in use.paths)
        return [path.name for path in paths if not (path.is_file() and path.is_relative_to(self._path.parent))]


def _export(load: Callable[[], Any], job: _Export, kind: str) -> dict[str, Any]:
    for is_flat in (False, True):
        scene = load()
        when = scene.frame_current, (scene.render.fps, scene.render.fps_base)
        wanted, found = job.write(scene, is_flat), job.read_back(*when)
        notes, (want, got) = _notes(kind, wanted, found), (wanted.surface, found.surface)
        notes += (
            [f"it refers to files that are not with it: {_names(absent)}"] if (absent := job.absent_files()) else []
        )
        doubled, area = want.doubled() if (lost := want.triangles - got.triangles) > 0 else (0, 0.0)
        notes += [f"{lost} doubled triangles do not read back"] * bool(lost)
        notes += ["what stands still is baked into place, as the format misread it otherwise"] * is_flat
        if not 0 <= lost <= doubled:
            fault: str | None = f"it has {got.triangles} triangles, and the scene renders {want.triangles}"
        else:
            fault = want.misplaced(got, area) if want.triangles else None
            # A reader is free to show another of a file's animations, or a rig at rest.
            if fault and kind in _ANIMATED and (wanted.animations or wanted.skins):
                fault, notes = None, [*notes, f"not confirmed, since it moves: as read back, {fault}"]
        if not fault:
            return {**found.listed(), "notes": notes}
    raise Refusal("operation-failed", f"the {kind} file was read back, and {fault}", "export in another format")


def export(load: Callable[[], Any], kind: str, choice: dict[str, Any], waivers: Sequence[Any], path: str) -> Any:
    """`load` gives the scene afresh. Afterwards another file is open. Gives `asset::Contents`."""
    with tempfile.TemporaryDirectory() as textures:
        try:
            return _export(load, _Export(kind, choice, waivers, Path(path), Path(textures)), kind)
        except RuntimeError as error:
            message = f"the export failed: {blender_text(error).splitlines()[-1]}"
            raise Refusal("operation-failed", message, "fix the cause, or export in another format") from error
