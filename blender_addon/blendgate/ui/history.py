"""The history as a list: what each edit was for, who made it and when, and the ways back."""

import math
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

import bpy
from bpy.props import CollectionProperty, IntProperty

from .. import command
from ..errors import Refusal
from ..scene import selection
from ..window.following import State
from . import board, marks
from .board import Board
from .layout import SEVERITY_ICONS, Button, Dialog, Sidebar, lines_of, listing, paragraph

Entry = dict[str, Any]

_THUMBNAIL_SIDE = 192
_PEOPLE = ("user", "panel")


class Shown:
    # Each is an edit, or a run of refusals. Newest first.
    rows: ClassVar[list[list[Entry]]] = []
    made_from: Any = None
    # The entries whose picture a panel has lacked, the most wanted first.
    lacking: ClassVar[list[Entry]] = []
    picturing: command.Running | None = None
    tried: ClassVar[set[str]] = set()
    is_filling = False


def _rows(entries: list[Entry]) -> list[list[Entry]]:
    rows: list[list[Entry]] = []
    for entry in entries:
        is_edit = "scene" in entry and (entry.get("changes") or entry["event"] == "created")
        if entry["event"] == "refused" and rows and rows[-1][0]["event"] == "refused":
            rows[-1].append(entry)
        elif is_edit or entry["event"] == "refused":
            rows.append([entry])
    return rows


def _title(row: list[Entry]) -> str:
    if row[0]["event"] != "refused":
        return str(row[0]["purpose"])
    return f"{len(row)} attempts were refused" if len(row) > 1 else "An attempt was refused"


def _who(entry: Entry) -> str:
    return "You" if entry["author"] in _PEOPLE or entry["event"] in ("adopted", "created") else "Agent"


def _when(entry: Entry) -> str:
    moment = datetime.fromisoformat(entry["time"]).astimezone()
    return moment.strftime("%H:%M" if time.time() - moment.timestamp() < 20 * 3600 else "%d %b")


def _picture_file(entry: Entry) -> Path | None:
    return State.home and State.home.own("thumbnails") / f"{entry['scene']['sha256'][:24]}.png"


def _thumbnail(entry: Entry, is_urgent: bool = False) -> int:
    """0 until it has been made."""
    if (file := _picture_file(entry)) and file.exists():
        return board.icon_of(str(file))
    if entry not in Shown.lacking and entry["scene"]["sha256"] not in Shown.tried:
        Shown.lacking.insert(0 if is_urgent else len(Shown.lacking), entry)
    return 0


def _edits() -> list[Entry]:
    return [row[0] for row in Shown.rows if "scene" in row[0]]


def _entry(number: int) -> Entry:
    return next(entry for entry in _edits() if entry["seq"] == number)


def _on_click(manager: Any, context: Any) -> None:
    if not Shown.is_filling and manager.blendgate_row < len(Shown.rows) and context.mode == "OBJECT":
        changes = Shown.rows[manager.blendgate_row][0].get("changes", ())
        names = [obj.name_full for obj in marks.objects_of({f"{each['kind']}:{each['name']}" for each in changes})]
        if names:
            selection.select(names, names[0])


class Row(bpy.types.PropertyGroup):
    """Its name is the row's title, which the list's search looks at."""


class BLENDGATE_UL_history(bpy.types.UIList):
    def draw_item(
        self, _context: Any, layout: Any, _owner: Any, item: Any, _icon: int, _data: Any, _name: str, index: int
    ) -> None:
        entry = Shown.rows[index][0] if index < len(Shown.rows) else {}
        if "scene" not in entry:
            layout.active = False
            layout.label(text=item.name, icon="CANCEL", translate=False)
            return
        split, picture = layout.split(factor=0.62), _thumbnail(entry)
        split.label(text=item.name, translate=False, **({"icon_value": picture} if picture else {"icon": "BLANK1"}))
        has_problems = any(problem["severity"] != "note" for problem in entry.get("problems", {}).get("caused", ()))
        (end := split.row()).alignment = "RIGHT"
        end.label(text=f"{_who(entry)} {_when(entry)}", icon="ERROR" if has_problems else "NONE")


class UndoOne(Dialog):
    """Take back this edit alone, and keep all that came later"""

    bl_idname, bl_label = "blendgate.undo", "Undo Only This"
    entry: IntProperty()  # type: ignore[valid-type]

    def draw(self, _context: Any) -> None:
        paragraph(self.layout, None, "This is taken back, and all that came later stays:")
        listing(self.layout, None, lines_of(_entry(self.entry)["changes"]))

    def arguments(self) -> list[str]:
        return ["undo", str(self.entry)]


class GoBack(Dialog):
    """Bring back the scene as this edit left it"""

    bl_idname, bl_label = "blendgate.revert", "Go Back to Here"
    entry: IntProperty()  # type: ignore[valid-type]

    def draw(self, _context: Any) -> None:
        later = [f"{_who(entry)}: {entry['purpose']}" for entry in _edits() if entry["seq"] > self.entry]
        unsaved = [f"You: {line}" for line in lines_of(State.peer.unsaved if State.peer else ())]
        paragraph(self.layout, None, "All of this goes too. It stays in the history, so you can bring it back:")
        listing(self.layout, None, unsaved + later, 12)

    def arguments(self) -> list[str]:
        return ["revert", "--to", str(self.entry)]


class Older(Button):
    """Show more of the history"""

    bl_idname, bl_label = "blendgate.older", "Show Older"

    def press(self, context: Any) -> None:
        board.Wanted.entries *= 4


def _draw_edit(layout: Any, context: Any, entry: Entry) -> None:
    paragraph(layout, context, entry["purpose"])
    before = next((each for each in _edits() if each["seq"] < entry["seq"]), None)
    pair = layout.row()
    for word, shown in (("Before", before), ("After", entry)):
        if shown:
            (column := pair.column(align=True)).template_icon(_thumbnail(shown, is_urgent=True), scale=5)
            (caption := column.row()).alignment = "CENTER"
            caption.label(text=word)
    listing(layout, context, [line for line in lines_of(entry.get("changes", ())) if line != entry["purpose"]], 5)
    for problem in entry.get("problems", {}).get("caused", ())[:4]:
        paragraph(layout, context, problem["message"], SEVERITY_ICONS[problem["severity"]])
    buttons = layout.column(align=True)
    if entry.get("changes"):
        buttons.operator("blendgate.undo", icon="LOOP_BACK").entry = entry["seq"]
    if entry is not _edits()[0]:
        buttons.operator("blendgate.revert", icon="BACK").entry = entry["seq"]


class BLENDGATE_PT_history(Sidebar):
    bl_label = "History"

    @classmethod
    def poll(cls, _context: Any) -> bool:
        return bool(Shown.rows and State.peer)

    def draw(self, context: Any) -> None:
        layout, manager = self.layout, context.window_manager
        layout.template_list("BLENDGATE_UL_history", "", manager, "blendgate_rows", manager, "blendgate_row", rows=5)
        if len(Board.entries) >= board.Wanted.entries:
            layout.operator("blendgate.older")
        row = Shown.rows[min(manager.blendgate_row, len(Shown.rows) - 1)]
        if "scene" in row[0]:
            _draw_edit(layout, context, row[0])
        else:
            paragraph(layout, context, "The guard stopped the agent, and the scene stayed as it was.")
            listing(layout, context, [line for entry in row for line in entry["message"].splitlines()[1:2]], 4)


def _fill(manager: Any) -> None:
    """The row that the artist chose stays chosen. The newest stays the newest."""
    chosen = Shown.rows[manager.blendgate_row][-1]["seq"] if 0 < manager.blendgate_row < len(Shown.rows) else None
    Shown.rows, Shown.made_from, Shown.is_filling = _rows(Board.entries), Board.entries, True
    manager.blendgate_rows.clear()
    for row in Shown.rows:
        manager.blendgate_rows.add().name = _title(row)
    manager.blendgate_row = next((at for at, row in enumerate(Shown.rows) if row[-1]["seq"] == chosen), 0)
    Shown.is_filling = False


def tick() -> float:
    if Shown.made_from is not Board.entries:
        _fill(bpy.context.window_manager)
        Shown.lacking.clear()
    if Shown.picturing and Shown.picturing.is_done():
        with suppress(Refusal):
            Shown.picturing.reply()
        Shown.picturing = None
        board.redraw()
    if Shown.lacking and State.home and not Shown.picturing and (file := _picture_file(entry := Shown.lacking.pop(0))):
        Shown.tried.add(entry["scene"]["sha256"])
        words = ["look", "--entry", str(entry["seq"]), "--size", str(_THUMBNAIL_SIDE), "--output", str(file)]
        with suppress(Refusal, OSError):
            Shown.picturing = command.Running(State.home, words, "panel")
    return 0.1 if Shown.picturing else math.inf


def start() -> None:
    bpy.types.WindowManager.blendgate_rows = CollectionProperty(type=Row)
    bpy.types.WindowManager.blendgate_row = IntProperty(name="Select what this changed", update=_on_click)


def stop() -> None:
    if Shown.picturing:
        Shown.picturing.cancel()
    del bpy.types.WindowManager.blendgate_rows, bpy.types.WindowManager.blendgate_row
    Shown.rows, Shown.made_from, Shown.picturing = [], None, None


CLASSES = (Row, BLENDGATE_UL_history, UndoOne, GoBack, Older, BLENDGATE_PT_history)
