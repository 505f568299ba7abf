"""The artist's window as the project's writer. Its memory is the artist's, so nothing in it is ever assumed."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import bpy

from .. import _core
from ..errors import NextStep, Refusal
from ..host.session import Session, Source, updated_blocks
from ..scene import files
from . import artist


class LiveSession(Session):
    # The interface is frozen for as long as a conversation lasts, so that no hand edit falls inside a batch.
    PATIENCE = 120.0

    def __init__(self, server: _core.Server, root: Path) -> None:
        super().__init__(server)
        self.root, self.paused, self.working = root, False, False
        self.path = bpy.data.filepath
        # The file as the window last loaded or saved it. Git may replace the scene file at any time.
        self._origin = root / ".blendgate/local/window.blend"
        self._label, self._place = "", artist.Place()
        self.note_file()

    def note_file(self) -> None:
        """The scene file is now what the window holds."""
        self._held = {"path": self.path, "version": ""}
        self._origin.parent.mkdir(exist_ok=True)
        # A second name for the file would count as a change to it, so this is a copy.
        shutil.copyfile(self.path, self._origin)
        self._held["version"] = _core.version_of(self.path) or ""
        self.note_used_files()
        self.server.settle([])

    def converse(self, caller: _core.Conversation) -> None:
        self.working = True
        try:
            with artist.in_window():
                super().converse(caller)
        finally:
            self.working = False

    def note_updates(self, graph: Any) -> bool:
        if self.working:
            return super().note_updates(graph)
        self._surveyed = False
        self.survey.note_updates(graph)
        return self.server.note(updated_blocks(graph))

    def forget_geometry(self) -> None:
        self._surveyed = False
        self.survey.forget()

    def unsaved(self, copy: str | None = None) -> list[dict[str, Any]]:
        """What the window holds that it has not saved, by the diff. That replaces the guard's suspicions."""
        was_working, self.working = self.working, True
        try:
            with tempfile.TemporaryDirectory(dir=self._origin.parent) as folder:
                if copy is None:
                    files.save_copy(copy := os.path.join(folder, "window.blend"))
                changes: list[dict[str, Any]] = json.loads(_core.compare(self._origin, copy))
        finally:
            self.working = was_working
        self.server.settle([f"{change['kind']}:{change['name']}" for change in changes if change.get("text")])
        return changes

    def _demand_idle(self) -> None:
        if activity := artist.activity():
            raise Refusal("busy", f"the artist is {activity}", "wait a little, then send it again")

    def hold(self, source: Source) -> None:
        self._demand_idle()
        self._listings.clear()
        if self.used_files_changed():
            self._surveyed = False
            self.note_used_files()
        # A file that has gone has no version, and the window is then all that is left of it.
        if source["version"] and (self._held is None or source["version"] != self._held["version"]):
            if self.unsaved():
                message = "the scene file has changed on disk, and the open window has unsaved edits too"
                raise Refusal("outside-change", message, "ask the artist to save the window, or to use File > Revert")
            self.reload(source)

    def reload(self, source: Source) -> None:
        place, paint = artist.Place(), artist.Paint()
        self.forget_geometry()
        files.load(source["path"])
        with artist.in_window():
            place.restore()
            paint.restore()
        self.note_file()

    def snapshot(self, source: Source, to: str) -> dict[str, bool]:
        self.hold(source)
        files.save_copy(to)
        self._saved_here = False
        if self.server.flagged():
            self.unsaved(to)
        return {"saved": True}

    def edit(self, label: str, scope: Any, to: str, **batch: Any) -> dict[str, list[str]]:
        self._scan()
        self._label, self._place = f"Blendgate: {label}", artist.Place()
        return super().edit(label, scope, to, **batch)

    def tidy(self) -> None:
        """Data that nothing uses is the artist's to keep until they close the file."""

    def resave(self, source: Source | None, to: str) -> None:
        """The file is of another series, so no diff can tell the artist's edits from Blender's own."""
        if bpy.data.is_dirty or self.server.flagged():
            next_step = " keeps them and moves the file on; or ask the artist to use File > Revert"
            raise Refusal("outside-change", "the open window may have unsaved edits", [NextStep("adopt"), next_step])
        super().resave(source, to)

    def accept(self, version: str, is_as_saved: bool) -> None:
        if self._before_edit:
            bpy.ops.ed.undo_push(message=self._label)
        self._before_edit = None
        self.note_file()

    def roll_back(self, source: Source) -> None:
        """Undo keeps the artist's history, but is trusted only once the diff confirms it."""
        self._held = source
        self.forget_geometry()
        bpy.ops.ed.undo_push(message="Blendgate: refused batch")
        if bpy.ops.ed.undo.poll():
            bpy.ops.ed.undo()
        with artist.in_window():
            if self.unsaved():
                self.reload(source)
            self._place.restore()
            # This takes the refused batch's place in the history, so that Redo cannot bring it back.
            bpy.ops.ed.undo_push(message="Blendgate: nothing changed")

    def stop(self) -> None:
        """Only the artist closes their window."""
