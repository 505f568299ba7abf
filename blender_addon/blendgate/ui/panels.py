"""The Blendgate tab of the 3D view's sidebar: the agent, the artist's own edits, protection and review."""

from typing import Any

import bpy

from .. import command
from ..errors import Refusal
from ..window.following import State
from . import board, connecting, rendering
from .board import Board
from .layout import SEVERITY_ICONS, SHOWN, Sidebar, lines_of, listing, paragraph

_VERDICT = {"PASS": "CHECKMARK", "CHANGES_REQUIRED": "CANCEL", "BLOCKED": "ERROR", None: "TIME"}
# The engine's own words for these are meant for agents.
_PLAINLY = {
    "conflict": "A later edit changed the same thing. Undo that one first.",
    "outside-change": "Save your edits to the history first, or discard them.",
    "busy": "Finish what you are doing, then try again.",
}


def _draw_refusal(layout: Any, context: Any, refusal: Refusal) -> None:
    box = layout.box()
    box.alert = True
    cause = _PLAINLY.get(refusal.code) or refusal.message.partition("\n")[0]
    paragraph(box, context, cause[:1].upper() + cause[1:], "ERROR")
    if refusal.code not in _PLAINLY and "`" not in refusal.instruction and "--" not in refusal.instruction:
        paragraph(box, context, refusal.instruction, "BLANK1")


def _draw_outside_project(layout: Any, context: Any) -> None:
    root = command.root_of(bpy.data.filepath)
    if left := State.left:
        paused = " Agents stay paused." if State.peer else " Agents go on in that one."
        paragraph(layout, context, f"This is no longer the project's file.{paused}", "QUESTION")
        if root == left.root:
            layout.operator("blendgate.add_file", text="Continue in This File", icon="FORWARD").first = not left.file
        layout.operator("blendgate.leave", icon="X")
    elif root:
        paragraph(layout, context, f"This file is not part of the project {root.name} yet.")
        layout.operator("blendgate.add_file", icon="ADD")
    else:
        advice = (
            "Let an agent work on this file, with every edit kept." if bpy.data.filepath else "Save the file first."
        )
        paragraph(layout, context, advice)
        row = layout.row()
        row.enabled = bool(bpy.data.filepath)
        row.operator("blendgate.init", icon="ADD")


def agent_state() -> tuple[str, str]:
    """In words, and as an icon."""
    peer, courier = State.peer, State.courier
    if peer and peer.paused:
        return "The agent is paused", "PAUSE"
    if courier and courier.working:
        purpose = courier.working["outcome"]
        return f"Working: {purpose}" if purpose else "The agent is working", "PLAY"
    if Board.status.get("stage") == "awaiting-approval":
        return "Waiting for your approval", "QUESTION"
    if Board.is_agent_connected:
        return "An agent is connected, and waiting", "LINKED"
    return "No agent is connected", "UNLINKED"


def _draw_deliveries(layout: Any, context: Any) -> None:
    from ..window import artist, notes

    if not (peer := State.peer) or not (courier := State.courier):
        return
    if touched := peer.server.touched():
        paragraph(layout.box(), context, f"The agent is working on {', '.join(touched[:SHOWN])} too.", "ERROR")
    if peer.fault:
        paragraph(box := layout.box(), context, "The agent's edits could not be brought into this window.", "ERROR")
        box.operator("blendgate.reload", text="Reload, Keeping My Edits", icon="FILE_REFRESH")
    elif count := courier.count():
        doing = artist.activity()
        edits = f"{count} edits are" if count > 1 else "1 edit is"
        paragraph(layout, context, f"{edits} waiting{f' while you are {doing}' if doing else ''}.", "TIME")
    if peer.home.own(notes.RECOVERED[0]).exists():
        paragraph(box := layout.box(), context, "Blender closed with edits that you had not saved.", "RECOVER_LAST")
        (row := box.row(align=True)).operator("blendgate.recover")
        row.operator("blendgate.recover", text="Let Them Go").keep = False
    if clash := notes.read(peer.home.own(notes.CLASH_NOTE)):
        paragraph(box := layout.box(), context, "You and the agent changed the same thing. Yours is shown.", "ERROR")
        listing(box, context, [_clash_line(conflict) for conflict in clash["conflicts"]], 4)
        (row := box.row(align=True)).operator("blendgate.settle", text="Mine")
        row.operator("blendgate.settle", text="Theirs").theirs = True


def _clash_line(conflict: dict[str, Any]) -> str:
    fields = ", ".join(field["field"].replace("_", " ") for field in conflict["fields"])
    return f"{conflict['name']}: {fields}" if fields else str(conflict["name"])


class BLENDGATE_PT_project(Sidebar):
    bl_label = "Blendgate"

    def draw(self, context: Any) -> None:
        layout = self.layout
        if State.notice:
            paragraph(layout.box(), context, State.notice, "LOCKED" if State.home else "INFO")
        if refusal := Board.refusal or (State.courier and State.courier.refusal):
            _draw_refusal(layout, context, refusal)
        if State.home is None or State.left:
            _draw_outside_project(layout, context)
        elif State.peer:
            paragraph(layout, context, *agent_state())
            connecting.draw(layout, context)
            _draw_deliveries(layout, context)
            text, icon = ("Resume Agent", "PLAY") if State.peer.paused else ("Pause Agent", "PAUSE")
            layout.operator("blendgate.pause", text=text, icon=icon, depress=State.peer.paused)
            if Board.status.get("stage") == "unregistered" or Board.status.get("unregistered"):
                layout.operator("blendgate.register", text="Confirm the Requirements", icon="CHECKMARK")
        rendering.draw(layout, context)


def own_edits() -> list[str]:
    saved = Board.status.get("outside") or {}
    return lines_of([*saved.get("changes", ()), *(State.peer.unsaved if State.peer else ())])


class BLENDGATE_PT_edits(Sidebar):
    bl_label = "Your Edits"

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return bool(State.peer and not State.left and own_edits())

    def draw(self, context: Any) -> None:
        listing(self.layout, context, own_edits())
        stops = Board.status.get("policy", {}).get("hand_edits") != "commit"
        fate = (
            "The agent waits until you decide." if stops else "They go into the history before the agent's next edit."
        )
        paragraph(self.layout, context, fate)
        row = self.layout.row(align=True)
        row.operator("blendgate.adopt", icon="CHECKMARK")
        row.operator("blendgate.discard", icon="TRASH")


class BLENDGATE_PT_protected(Sidebar):
    bl_label = "Protect"

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return bool(State.peer and not State.left)

    def draw(self, _context: Any) -> None:
        row = self.layout.row(align=True)
        row.operator("blendgate.protect", text="Selected", icon="OBJECT_DATA").what = "OBJECTS"
        row.operator("blendgate.protect", text="Collection", icon="OUTLINER_COLLECTION").what = "COLLECTION"
        for block in Board.status.get("protected", ()):
            (row := self.layout.row()).label(text=block.partition(":")[2], icon="LOCKED", translate=False)
            row.operator("blendgate.unprotect", text="", icon="X").block = block


def _in_object_menu(menu: Any, _context: Any) -> None:
    if State.peer:
        menu.layout.operator("blendgate.protect", icon="LOCKED").what = "OBJECTS"


def _in_collection_menu(menu: Any, _context: Any) -> None:
    if State.peer:
        menu.layout.operator("blendgate.protect", icon="LOCKED").what = "COLLECTION"


_MENUS = {
    "VIEW3D_MT_object_context_menu": _in_object_menu,
    "OUTLINER_MT_object": _in_object_menu,
    "OUTLINER_MT_collection": _in_collection_menu,
}


def add_menus() -> None:
    for name, entry in _MENUS.items():
        getattr(bpy.types, name).append(entry)


def remove_menus() -> None:
    for name, entry in _MENUS.items():
        getattr(bpy.types, name).remove(entry)


class BLENDGATE_PT_change(Sidebar):
    bl_label = "The Agent's Task"

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return bool(Board.status.get("change"))

    def draw(self, context: Any) -> None:
        change = Board.status["change"]
        paragraph(self.layout, context, change["outcome"])
        icons = {
            "objects": "OBJECT_DATA",
            "collections": "OUTLINER_COLLECTION",
            "data": "MATERIAL",
            "scenes": "SCENE_DATA",
            "paths": "FILE",
        }
        for kind, icon in icons.items():
            if names := change.get(kind):
                more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
                paragraph(self.layout, context, ", ".join(names[:SHOWN]) + more, icon)


class BLENDGATE_PT_review(Sidebar):
    bl_label = "Review"

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return bool(Board.status.get("round"))

    def draw(self, context: Any) -> None:
        layout, found = self.layout, Board.status["round"]
        verdict = (found["verdict"] or "no verdict yet").replace("_", " ").title()
        state = ", stale" if found["stale"] else ", approved" if found["approved"] else ""
        layout.label(text=f"{found['name']}: {verdict}{state}", icon=_VERDICT[found["verdict"]])
        for path in found["pictures"][:3]:
            layout.template_icon(board.icon_of(path), scale=7)
        for finding in found["findings"][:SHOWN]:
            paragraph(
                layout,
                context,
                f"{finding['text']} ({finding['grader']}, {finding['status']})",
                SEVERITY_ICONS[finding["severity"]],
            )
        if len(found["findings"]) > SHOWN:
            layout.label(text=f"and {len(found['findings']) - SHOWN} more")
        if Board.status["stage"] == "awaiting-approval" and State.peer:
            layout.operator("blendgate.approve", icon="CHECKMARK")


class Preferences(bpy.types.AddonPreferences):
    bl_idname = __package__.rpartition(".")[0]
    command: bpy.props.StringProperty(name="blendgate Command", description="For an extension that has none of its own")  # type: ignore[valid-type]

    def draw(self, _context: Any) -> None:
        self.layout.prop(self, "command")


CLASSES = (
    Preferences,
    BLENDGATE_PT_project,
    BLENDGATE_PT_edits,
    BLENDGATE_PT_review,
    BLENDGATE_PT_change,
    BLENDGATE_PT_protected,
)
