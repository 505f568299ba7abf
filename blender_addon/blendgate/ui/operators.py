"""The buttons of the project's own panel."""

import sys
import textwrap
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty

from .. import api, command
from ..errors import Refusal
from ..scene import blocks
from ..window import following
from ..window.following import State
from . import board
from .board import Board
from .layout import Button, Dialog, paragraph

_REVIEWS = [("off", "Off", ""), ("single", "One Grader", ""), ("all", "All Graders", "")]
_AUTONOMIES = [("full", "Not Needed", ""), ("partial", "By Me", "")]


class SetUp(Dialog):
    """This saves the file, and keeps its history in a git repository in its folder, which is made if there is none"""

    bl_idname, bl_label = "blendgate.init", "Set Up"
    review: EnumProperty(name="Review", items=_REVIEWS)  # type: ignore[valid-type]
    autonomy: EnumProperty(name="Approval", items=_AUTONOMIES)  # type: ignore[valid-type]

    def draw(self, context: Any) -> None:
        super().draw(context)
        if sys.platform != "linux":
            paragraph(self.layout, None, "On this system an agent's Python runs with all your rights.", "ERROR")
        self.layout.prop(self, "review")
        self.layout.prop(self, "autonomy")

    def press(self, context: Any) -> None:
        bpy.ops.wm.save_mainfile()
        flags = ["--review", self.review, "--autonomy", self.autonomy, "--allow-scripts"]
        board.call(["init", bpy.data.filepath, "--yes", *flags], _allow_python)


def _allow_python(reply: command.Reply) -> None:
    if sys.platform != "linux":
        board.call(["trust", "--agents", "--yes"])
    _join(reply)


def _join(_: command.Reply) -> None:
    if State.peer is None or State.peer.is_away:
        State.version = None
        following.follow_file(stays_paused=True)


class AddFile(Button):
    """Save this file, and have the project guard it too"""

    bl_idname, bl_label = "blendgate.add_file", "Add to Project"
    first: BoolProperty(options={"SKIP_SAVE"})  # type: ignore[valid-type]

    def press(self, context: Any) -> None:
        bpy.ops.wm.save_mainfile()
        board.call(["file", "add", bpy.data.filepath, *(["--first"] if self.first else [])], _join)


class Leave(Button):
    """Let agents go on in the file that you came from"""

    bl_idname, bl_label = "blendgate.leave", "Leave the Project"

    def press(self, context: Any) -> None:
        following.follow_file()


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
        if State.peer:
            State.peer.set_paused(not State.peer.paused)


class Adopt(Button):
    """Save your edits to the history now"""

    bl_idname, bl_label = "blendgate.adopt", "Save to History"


class Discard(Dialog):
    """This drops your edits since the last step of the history. A copy of them is kept"""

    bl_idname, bl_label = "blendgate.discard", "Discard"


class Reload(Dialog):
    """Save your edits to the history, and open the scene anew with them and the agent's. Undo starts afresh"""

    bl_idname, bl_label = "blendgate.reload", "Reload"

    def arguments(self) -> list[str]:
        return ["sync", "--reload"]


class Recover(Button):
    """Bring back the edits that you had not saved, or let them go"""

    bl_idname, bl_label = "blendgate.recover", "Recover"
    keep: BoolProperty(default=True, options={"SKIP_SAVE"})  # type: ignore[valid-type]

    def arguments(self) -> list[str]:
        return ["sync", "--recover"]

    def press(self, context: Any) -> None:
        from ..window import notes

        if self.keep:
            super().press(context)
        elif State.home:
            notes.remove(State.home, *notes.RECOVERED)


class Settle(Button):
    """Choose whose value stays, where you and the agent changed the same thing"""

    bl_idname, bl_label = "blendgate.settle", "Settle"
    theirs: BoolProperty(options={"SKIP_SAVE"})  # type: ignore[valid-type]

    def arguments(self) -> list[str]:
        return ["sync", "--theirs"]

    def press(self, context: Any) -> None:
        from ..window import notes

        if self.theirs:
            super().press(context)
        elif State.home:
            notes.remove(State.home, notes.CLASH_NOTE)


class Protect(Button):
    """Put this beyond any agent, with all that it uses and holds"""

    bl_idname, bl_label = "blendgate.protect", "Protect from Agents"
    what: EnumProperty(items=[("OBJECTS", "Selected Objects", ""), ("COLLECTION", "Collection", "")])  # type: ignore[valid-type]

    def arguments(self) -> list[str]:
        context = bpy.context
        chosen = context.selected_objects if self.what == "OBJECTS" else [context.collection]
        if not chosen or chosen[0].is_embedded_data:
            raise Refusal("invalid-input", "Select an object or a collection first.", "")
        return ["protect", *map(blocks.label, chosen)]


class Unprotect(Button):
    """Let agents change this again"""

    bl_idname, bl_label = "blendgate.unprotect", "Unprotect"
    block: StringProperty()  # type: ignore[valid-type]

    def arguments(self) -> list[str]:
        return ["unprotect", self.block]


class Approve(Button):
    """Approve the round whose picture is shown"""

    bl_idname, bl_label = "blendgate.approve", "Approve"

    def arguments(self) -> list[str]:
        return ["approve", "--evidence-key", Board.status["round"]["evidence_key"]]


CLASSES = (SetUp, AddFile, Leave, Register, Pause, Adopt, Discard, Reload, Recover, Settle, Protect, Unprotect, Approve)
