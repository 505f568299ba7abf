"""Check Scene: the open scene's problems. It needs no project."""

from contextlib import nullcontext, suppress
from typing import Any, ClassVar

import bpy
from bpy.props import StringProperty

from ..errors import Refusal
from ..scene import selection
from ..window.following import State
from .board import Board
from .layout import SEVERITY_ICONS, SHOWN, Button, Dialog, Sidebar, paragraph


class Found:
    # A scene's `session_uid`, which no scene of a file that is opened later has.
    scene = 0
    facts: ClassVar[dict[str, Any]] = {}
    problems: ClassVar[list[dict[str, Any]]] = []
    # Pairs of a code and an object. A project keeps them among its waivers.
    ignored: ClassVar[set[tuple[str, str]]] = set()


_FAULTY: dict[str, tuple[str, Any]] = {
    "non-manifold": ("EDGE", lambda bm: [edge for edge in bm.edges if not edge.is_manifold and not edge.is_wire]),
    "flipped-faces": ("EDGE", lambda bm: [edge for edge in bm.edges if edge.is_manifold and not edge.is_contiguous]),
    "degenerate-faces": ("FACE", lambda bm: [face for face in bm.faces if face.calc_area() < 1e-9]),
    "loose-geometry": ("VERT", lambda bm: [vertex for vertex in bm.verts if not vertex.link_faces]),
}


def _made_by_modifier(problem: dict[str, Any]) -> str | None:
    import bmesh

    obj = bpy.context.scene.objects.get(problem["object"])
    if problem["code"] not in _FAULTY or not obj or obj.type != "MESH" or not obj.modifiers:
        return None
    mesh = bmesh.new()
    mesh.from_mesh(obj.data)
    is_sound = not _FAULTY[problem["code"]][1](mesh)
    mesh.free()
    names = ", ".join(modifier.name for modifier in obj.modifiers)
    return f"The mesh itself is sound: this comes from its modifiers ({names})." if is_sound else None


class Check(Button):
    """Count the scene's meshes and look for problems"""

    bl_idname, bl_label = "blendgate.check", "Check Scene"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(context.mode == "OBJECT")

    def press(self, context: Any) -> None:
        from ..inspection.facts import scene_facts
        from ..inspection.survey import check

        if Found.scene != context.scene.session_uid:
            Found.scene, Found.ignored = context.scene.session_uid, set()
        with State.peer.working() if State.peer else nullcontext():
            problems = check(context.scene, waivers=Board.status.get("waivers", ()))["problems"]
            Found.facts = scene_facts(context.scene)
            context.view_layer.update()
        Found.problems = [{**each, "cause": _made_by_modifier(each)} for each in problems if not each.get("waived")]


def _select_faulty(obj: Any, code: str) -> None:
    import bmesh

    kind, faulty = _FAULTY[code]
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_mode(type=kind)
    bpy.ops.mesh.select_all(action="DESELECT")
    # Its elements are valid only for as long as this is held.
    mesh = bmesh.from_edit_mesh(obj.data)
    for element in faulty(mesh):
        element.select_set(True)
    bmesh.update_edit_mesh(obj.data)


class Show(Button):
    """Select and frame what this is about"""

    bl_idname, bl_label = "blendgate.show", "Show"
    object: StringProperty()  # type: ignore[valid-type]
    code: StringProperty()  # type: ignore[valid-type]

    def press(self, context: Any) -> None:
        from ..window import artist

        obj = next((obj for obj in context.view_layer.objects if obj.name_full == self.object), None)
        if obj is None or not obj.visible_get():
            raise Refusal("invalid-input", f"{self.object} is not an object that is shown here", "")
        if context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        problem = next(
            (each for each in Found.problems if (each["object"], each["code"]) == (self.object, self.code)), {}
        )
        selection.select([self.object, problem.get("other", "")], self.object)
        if self.code in _FAULTY and obj.type == "MESH" and not obj.data.library and not problem.get("cause"):
            _select_faulty(obj, self.code)
        with suppress(Refusal), artist.in_viewport():
            bpy.ops.view3d.view_selected()


class Ignore(Dialog):
    """This is meant to be so. In a project, agents and reviews accept it from now on too"""

    bl_idname, bl_label = "blendgate.ignore", "Ignore"
    object: StringProperty(options={"HIDDEN"})  # type: ignore[valid-type]
    code: StringProperty(options={"HIDDEN"})  # type: ignore[valid-type]

    def arguments(self) -> list[str]:
        return ["waive", self.code, self.object, "--reason", "The artist means it to be so"]

    def press(self, context: Any) -> None:
        Found.ignored.add((self.code, self.object))
        # Waiving confirms the project's settings as they are, which must not pass off other edits to them.
        if State.courier and not Board.status.get("unregistered") and Board.status.get("stage") != "unregistered":
            super().press(context)


def shown_problems() -> list[dict[str, Any]] | None:
    """None unless the scene has been checked."""
    if Found.scene != bpy.context.scene.session_uid:
        return None
    return [each for each in Found.problems if (each["code"], each["object"]) not in Found.ignored]


class BLENDGATE_PT_scene(Sidebar):
    bl_label = "Scene Check"

    def draw(self, context: Any) -> None:
        layout, facts = self.layout, Found.facts
        layout.operator("blendgate.check", icon="VIEWZOOM")
        if (problems := shown_problems()) is None:
            return
        layout.label(text=f"{facts['object_count']:,} objects, {facts['face_count']:,} faces", icon="SCENE_DATA")
        name = context.object and context.object.name_full
        if mesh := next((obj["mesh"] for obj in facts["objects"] if obj["name"] == name), None):
            counts = (
                f"{mesh['faces']:,} faces, {mesh['ngons']:,} n-gons, {mesh['non_manifold_edges']:,} non-manifold edges"
            )
            paragraph(layout, context, f"{name}: {counts}", "MESH_DATA")
        for problem in problems[: 2 * SHOWN]:
            row = layout.row(align=True)
            text = f"{problem['message']}. {problem['cause']}" if problem["cause"] else problem["message"]
            paragraph(row, context, text, SEVERITY_ICONS[problem["severity"]], room=8)
            buttons = {"blendgate.show": "RESTRICT_SELECT_OFF"} if problem["object"] != facts["name"] else {}
            for operator, icon in {**buttons, "blendgate.ignore": "HIDE_ON"}.items():
                button = row.operator(operator, text="", icon=icon)
                button.object, button.code = problem["object"], problem["code"]
        if not 0 < len(problems) <= 2 * SHOWN:
            layout.label(text=f"and {len(problems) - 2 * SHOWN} more" if problems else "No problems")


CLASSES = (Check, Show, Ignore, BLENDGATE_PT_scene)
