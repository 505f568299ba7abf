"""The Blendgate tab of the 3D view's sidebar."""

import textwrap
from collections.abc import Sequence
from typing import Any

import bpy

from ..window import writer
from .board import Board

SHOWN = 8
_SEVERITY = {"error": "CANCEL", "major": "CANCEL", "warning": "ERROR", "minor": "ERROR", "note": "INFO"}
_VERDICT = {"PASS": "CHECKMARK", "CHANGES_REQUIRED": "CANCEL", "BLOCKED": "ERROR", None: "TIME"}


def paragraph(layout: Any, context: Any, text: str, icon: str = "NONE", room: int = 0) -> None:
    """Labels do not wrap by themselves."""
    width = int(context.region.width / context.preferences.system.ui_scale / 6.1) - 9 - room - 4 * (icon != "NONE")
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text.replace("`", ""), max(width, 12))):
        column.label(text=line, icon=icon if number == 0 or icon == "NONE" else "BLANK1", translate=False)


def listing(layout: Any, context: Any, lines: Sequence[str], shown: int = SHOWN) -> None:
    for line in lines[:shown]:
        paragraph(layout, context, line, "DOT")
    if len(lines) > shown:
        layout.label(text=f"and {len(lines) - shown} more", icon="BLANK1")


def outside_lines() -> list[str]:
    session, saved = writer.State.session, Board.status.get("outside") or {}
    lines = [change["text"] for change in saved.get("changes", ()) if change.get("text")]
    unsaved = dict.fromkeys(name.split(":", 1)[1] for name in session.server.flagged()) if session else {}
    return [*lines, *(f"{name} (unsaved)" for name in unsaved)] or (
        [saved["message"]] if saved and not saved["flagged"] else []
    )


class Sidebar(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Blendgate"


class BLENDGATE_PT_project(Sidebar):
    bl_label = "Blendgate"

    def draw(self, context: Any) -> None:
        layout, state, status = self.layout, writer.State, Board.status
        if state.notice:
            paragraph(layout.box(), context, state.notice, "LOCKED" if state.root else "INFO")
        if Board.refusal:
            box = layout.box()
            box.alert = True
            paragraph(box, context, Board.refusal.message, "ERROR")
            paragraph(box, context, Board.refusal.instruction, "BLANK1")
        if state.root is None:
            paragraph(
                layout,
                context,
                "This file is in no project." if bpy.data.filepath else "Save the file to set up a project.",
            )
            row = layout.row()
            row.enabled = bool(bpy.data.filepath)
            row.operator("blendgate.init", icon="ADD")
        elif status:
            self.draw_status(context, status)
        if running := Board.progress:
            row = layout.row(align=True)
            text = f"{running['phase'].title()} {running['done']} / {running['total']}"
            row.progress(factor=running["done"] / max(running["total"], 1), text=text)
            if running["cancellable"]:
                row.operator("blendgate.cancel", text="", icon="X")

    def draw_status(self, context: Any, status: dict[str, Any]) -> None:
        layout, session, edited = self.layout, writer.State.session, bool(outside_lines())
        stage = "outside-change" if edited else status["stage"]
        layout.label(
            text=stage.replace("-", " ").title(),
            icon="ERROR" if edited else "PAUSE" if stage == "paused" else "RADIOBUT_ON",
        )
        paragraph(layout, context, "Next: adopt or discard your edits." if edited else f"Next: {Board.instruction}")
        if session:
            text, icon = ("Resume Agent", "PLAY") if session.paused else ("Pause Agent", "PAUSE")
            layout.operator("blendgate.pause", text=text, icon=icon, depress=session.paused)
            if stage == "unregistered" or Board.status.get("unregistered"):
                layout.operator("blendgate.register", icon="CHECKMARK")
            if not Board.progress:
                layout.operator("blendgate.render", icon="RENDER_ANIMATION")


class BLENDGATE_PT_outside(Sidebar):
    bl_label = "Outside Edits"

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return bool(writer.State.session and outside_lines())

    def draw(self, context: Any) -> None:
        listing(self.layout, context, outside_lines())
        row = self.layout.row(align=True)
        row.operator("blendgate.adopt", icon="CHECKMARK")
        row.operator("blendgate.discard", icon="TRASH")


class BLENDGATE_PT_change(Sidebar):
    bl_label = "Open Change"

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
            layout.template_icon(Board.pictures[path].icon_id, scale=7)
        for finding in found["findings"][:SHOWN]:
            paragraph(
                layout,
                context,
                f"{finding['text']} ({finding['grader']}, {finding['status']})",
                _SEVERITY[finding["severity"]],
            )
        if len(found["findings"]) > SHOWN:
            layout.label(text=f"and {len(found['findings']) - SHOWN} more")
        if Board.status["stage"] == "awaiting-approval" and writer.State.session:
            layout.operator("blendgate.approve", icon="CHECKMARK")


class BLENDGATE_PT_history(Sidebar):
    bl_label = "History"

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return bool(Board.history)

    def draw(self, context: Any) -> None:
        edits = [
            entry
            for entry in Board.history
            if entry["event"] in ("applied", "adopted", "reverted", "refused", "discarded")
        ]
        for entry in edits[:4]:
            box = self.layout.box()
            row = box.row()
            paragraph(row, context, entry["summary"], "CANCEL" if entry["event"] == "refused" else "NONE", room=5)
            if "scene" in entry and writer.State.session:
                row.operator("blendgate.revert", text="", icon="LOOP_BACK").entry = str(entry["seq"])
            listing(box, context, [change["text"] for change in entry.get("changes", ()) if change.get("text")], 3)
        if not edits:
            self.layout.label(text="No edits yet")


class BLENDGATE_PT_scene(Sidebar):
    bl_label = "Scene Check"

    def draw(self, context: Any) -> None:
        layout, facts = self.layout, Board.facts
        layout.operator("blendgate.check", icon="VIEWZOOM")
        if facts.get("name") != context.scene.name:
            return
        layout.label(text=f"{facts['object_count']:,} objects, {facts['face_count']:,} faces", icon="SCENE_DATA")
        active = context.object and next(
            (obj for obj in facts["objects"] if obj["name"] == context.object.name_full), None
        )
        if active and (mesh := active["mesh"]):
            counts = (
                f"{mesh['faces']:,} faces, {mesh['ngons']:,} n-gons, {mesh['non_manifold_edges']:,} non-manifold edges"
            )
            paragraph(layout, context, f"{active['name']}: {counts}", "MESH_DATA")
        for problem in Board.problems[: 2 * SHOWN]:
            row = layout.row()
            paragraph(row, context, problem["message"], _SEVERITY[problem["severity"]], room=5)
            if problem["object"] != facts["name"]:
                show = row.operator("blendgate.show", text="", icon="RESTRICT_SELECT_OFF")
                show.object, show.code = problem["object"], problem["code"]
        if not 0 < len(Board.problems) <= 2 * SHOWN:
            layout.label(text=f"and {len(Board.problems) - 2 * SHOWN} more" if Board.problems else "No problems")


class Preferences(bpy.types.AddonPreferences):
    bl_idname = __package__.rpartition(".")[0]
    command: bpy.props.StringProperty(name="blendgate Command", description="Empty looks for it on the PATH")  # type: ignore[valid-type]

    def draw(self, _context: Any) -> None:
        self.layout.prop(self, "command")


CLASSES = (
    Preferences,
    BLENDGATE_PT_project,
    BLENDGATE_PT_outside,
    BLENDGATE_PT_review,
    BLENDGATE_PT_change,
    BLENDGATE_PT_scene,
    BLENDGATE_PT_history,
)
