"""The buttons. A click is the user's own answer, so these may say yes for them."""

import textwrap
from pathlib import Path
from typing import Any

import bpy
from bpy.props import EnumProperty, StringProperty

from .. import api
from ..errors import Refusal
from ..window import writer
from . import board
from .board import Board

_REVIEWS = [("off", "Off", ""), ("single", "One Grader", ""), ("all", "All Graders", "")]
_AUTONOMIES = [("full", "Not Needed", ""), ("partial", "By Me", "")]


class Button(bpy.types.Operator):
    bl_options = {"INTERNAL"}  # noqa: RUF012

    def press(self, context: Any) -> None:
        board.call(self.arguments())

    def arguments(self) -> list[str]:
        # An instance gives the name in Blender's own spelling.
        return [type(self).bl_idname.removeprefix("blendgate."), "--yes"]

    def execute(self, context: Any) -> set[str]:
        try:
            self.press(context)
        except BaseException as error:
            self.report({"ERROR"}, Refusal.of(error).message)
            return {"CANCELLED"}
        return {"FINISHED"}


class Confirmed(Button):
    def invoke(self, context: Any, event: Any) -> set[str]:
        return context.window_manager.invoke_confirm(self, event, message=self.__doc__, confirm_text=self.bl_label)


class SetUp(Button):
    """Save this file and put it under Blendgate, where it is"""

    bl_idname, bl_label = "blendgate.init", "Set Up Project"
    review: EnumProperty(name="Review", items=_REVIEWS)  # type: ignore[valid-type]
    autonomy: EnumProperty(name="Approval", items=_AUTONOMIES)  # type: ignore[valid-type]

    def invoke(self, context: Any, _event: Any) -> set[str]:
        return context.window_manager.invoke_props_dialog(self, confirm_text="Set Up")

    def press(self, context: Any) -> None:
        bpy.ops.wm.save_mainfile()
        flags = ["--review", self.review, "--autonomy", self.autonomy]
        board.call(["init", bpy.data.filepath, "--yes", *flags], lambda _: writer.follow_file())


def _to_register() -> str:
    """All that a yes would agree to, with the commands that the project could then run."""
    try:
        api.run("register")
    except Refusal as refusal:
        return str(refusal.details.get("question", refusal.message))
    return ""


class Register(Button):
    """Freeze the requirements and the policy as their files have them now"""

    bl_idname, bl_label = "blendgate.register", "Register"
    shown: StringProperty(options={"SKIP_SAVE"})  # type: ignore[valid-type]

    def invoke(self, context: Any, _event: Any) -> set[str]:
        self.shown = _to_register()
        return context.window_manager.invoke_props_dialog(self, width=600, confirm_text=self.bl_label)

    def draw(self, _context: Any) -> None:
        column = self.layout.column(align=True)
        for line in self.shown.splitlines():
            for part in textwrap.wrap(line, 100, subsequent_indent="    "):
                column.label(text=part, translate=False)

    def press(self, context: Any) -> None:
        if self.shown != _to_register():
            raise Refusal("wrong-state", "the files have changed since they were shown", "press Register again")
        super().press(context)


class Pause(Button):
    """Keep agents from editing the scene, or let them again"""

    bl_idname, bl_label = "blendgate.pause", "Pause Agent"

    def press(self, context: Any) -> None:
        writer.set_paused(not (writer.State.session and writer.State.session.paused))


class Adopt(Button):
    """Save and commit your own edits, marked as outside work"""

    bl_idname, bl_label = "blendgate.adopt", "Adopt"


class Discard(Confirmed):
    """Go back to the accepted scene. A copy of your edits is kept"""

    bl_idname, bl_label = "blendgate.discard", "Discard"


class Revert(Confirmed):
    """Bring back the scene as it was before this entry, in a new commit"""

    bl_idname, bl_label = "blendgate.revert", "Revert"
    entry: StringProperty()  # type: ignore[valid-type]

    def arguments(self) -> list[str]:
        return ["revert", "--to", str(int(self.entry) - 1), "--yes"]


class Approve(Button):
    """Approve the round whose picture is shown"""

    bl_idname, bl_label = "blendgate.approve", "Approve"

    def arguments(self) -> list[str]:
        return ["approve", "--evidence-key", Board.status["round"]["evidence_key"], "--yes"]


class Render(Button):
    """Render the saved scene's animation into the project's renders folder, beside your work"""

    bl_idname, bl_label = "blendgate.render", "Render Animation"

    def press(self, context: Any) -> None:
        name = bpy.path.clean_name(context.scene.name)
        board.call(["render", f"--scene={context.scene.name}", "--output", f"renders/{name}.mp4"])


class Cancel(Button):
    """Stop the render. Its finished frames are kept"""

    bl_idname, bl_label = "blendgate.cancel", "Cancel"

    def press(self, context: Any) -> None:
        Path(writer.State.root or "", ".blendgate/local/cancel").touch()


class Check(Button):
    """Count the scene's meshes and look for problems"""

    bl_idname, bl_label = "blendgate.check", "Check Scene"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(context.mode == "OBJECT")

    def press(self, context: Any) -> None:
        from ..inspection.facts import scene_facts
        from ..inspection.survey import check

        Board.facts, Board.problems = scene_facts(context.scene), check(context.scene)["problems"]
        # Evaluating hidden objects stirs the depsgraph.
        writer.State.to_confirm = True


_FAULTY: dict[str, tuple[str, Any]] = {
    "non-manifold": ("EDGE", lambda bm: [edge for edge in bm.edges if not edge.is_manifold and not edge.is_wire]),
    "flipped-faces": ("EDGE", lambda bm: [edge for edge in bm.edges if edge.is_manifold and not edge.is_contiguous]),
    "degenerate-faces": ("FACE", lambda bm: [face for face in bm.faces if face.calc_area() < 1e-9]),
    "loose-geometry": ("VERT", lambda bm: [vertex for vertex in bm.verts if not vertex.link_faces]),
}


class Show(Button):
    """Select the object, or its faulty faces and edges"""

    bl_idname, bl_label = "blendgate.show", "Select"
    object: StringProperty()  # type: ignore[valid-type]
    code: StringProperty()  # type: ignore[valid-type]

    def press(self, context: Any) -> None:
        import bmesh

        obj = next((obj for obj in context.view_layer.objects if obj.name_full == self.object), None)
        if obj is None or not obj.visible_get():
            raise Refusal("invalid-input", f"{self.object} is not an object that is shown here", "")
        if context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        bpy.ops.object.select_all(action="DESELECT")
        obj.select_set(True)
        context.view_layer.objects.active = obj
        if self.code in _FAULTY and obj.type == "MESH" and not obj.data.library:
            kind, faulty = _FAULTY[self.code]
            bpy.ops.object.mode_set(mode="EDIT")
            bpy.ops.mesh.select_mode(type=kind)
            bpy.ops.mesh.select_all(action="DESELECT")
            # Its elements are valid only for as long as this is held.
            bm = bmesh.from_edit_mesh(obj.data)
            for element in faulty(bm):
                element.select_set(True)
            bmesh.update_edit_mesh(obj.data)


CLASSES = (SetUp, Register, Pause, Adopt, Discard, Revert, Approve, Render, Cancel, Check, Show)
