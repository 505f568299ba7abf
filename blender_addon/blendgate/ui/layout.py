"""What the panels and their buttons share."""

import textwrap
from collections.abc import Sequence
from typing import Any

import bpy

from ..errors import Refusal
from ..window.following import State

SHOWN = 8
SEVERITY_ICONS = {"error": "CANCEL", "major": "CANCEL", "warning": "ERROR", "minor": "ERROR", "note": "INFO"}
DIALOG_WIDTH = 420


def paragraph(layout: Any, context: Any, text: str, icon: str = "NONE", room: int = 0) -> None:
    """Labels do not wrap by themselves. `context` is None in a dialog."""
    pixels = context.region.width / context.preferences.system.ui_scale if context else DIALOG_WIDTH + 30
    width = int(pixels / 6.1) - 9 - room - 4 * (icon != "NONE")
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(width, 12))):
        column.label(text=line, icon=icon if number == 0 or icon == "NONE" else "BLANK1", translate=False)


def listing(layout: Any, context: Any, lines: Sequence[str], shown: int = SHOWN) -> None:
    for line in lines[:shown]:
        paragraph(layout, context, line, "DOT")
    if len(lines) > shown:
        layout.label(text=f"and {len(lines) - shown} more", icon="BLANK1")


def lines_of(changes: Sequence[dict[str, Any]]) -> list[str]:
    return [change["text"] for change in changes if change.get("text")]


class Sidebar(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Blendgate"


class Button(bpy.types.Operator):
    """A click is the user's own answer, so a button may say yes for them."""

    bl_options = {"INTERNAL"}  # noqa: RUF012

    def press(self, context: Any) -> None:
        if State.courier is None:
            raise Refusal("wrong-state", "This window takes no part in a project.", "")
        State.courier.ask(*self.arguments())

    def arguments(self) -> list[str]:
        # An instance gives the name in Blender's own spelling.
        return [type(self).bl_idname.removeprefix("blendgate.")]

    def execute(self, context: Any) -> set[str]:
        try:
            self.press(context)
        except BaseException as error:
            self.report({"ERROR"}, Refusal.of(error).message)
            return {"CANCELLED"}
        State.news += 1
        return {"FINISHED"}


class Dialog(Button):
    """Says what it is about to do first."""

    def invoke(self, context: Any, _event: Any) -> set[str]:
        return context.window_manager.invoke_props_dialog(self, width=DIALOG_WIDTH, confirm_text=self.bl_label)

    def draw(self, _context: Any) -> None:
        paragraph(self.layout, None, f"{self.__doc__}.")
