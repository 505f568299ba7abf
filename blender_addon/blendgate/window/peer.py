"""A window that has a project's scene open. Its memory is the artist's, so nothing in it is ever assumed."""

import json
import shutil
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy

from .. import _core
from ..command import Home
from ..errors import Refusal, blender_text
from ..host.answering import answer
from ..scene import files, selection
from ..scene.scenes import all_matching
from . import artist, delivery, notes
from .steps import Arrival, Steps

# For this long after an edit or an undo, the artist is taken to be still at it.
QUIET_SECONDS = 2.0
_SAVE_PATIENCE = 3.0
_BEGUN = json.dumps({"phase": "window", "done": 0, "total": 1, "message": ""})


def _demand_free(doing: str | None) -> None:
    if doing:
        raise Refusal("busy", f"the artist is {doing}", "wait a little, then send it again")


class Peer:
    """Each public method from `capture` on is one variant of `link::Request`."""

    def __init__(self, server: _core.Server, home: Home) -> None:
        self.server, self.home, self.path = server, home, bpy.data.filepath
        self.paused = False
        # The artist has saved under another name, and this only holds their pause on the old file.
        self.is_away = False
        # Blendgate itself is at work in the window, so what happens there is not the artist's doing.
        self.is_working = False
        # The artist has asked for what is under way, so it need not wait for them to pause.
        self.is_asked = False
        self.edited_at = self.undone_at = self.heard_at = 0.0
        self._stamp, self._is_stirred = 0, False
        self._saving: _core.Lock | None = None
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.steps = Steps()
        # For an automatic save: the time after which it lacks every edit.
        self.absent_since: float | None = None
        # The artist's edits that are neither saved nor committed, and whether there may be more.
        self.unsaved: list[dict[str, Any]] = []
        self.may_have_edits = False
        # Why the last delivery was undone.
        self.fault: str | None = None
        # When the last delivery came, and its data-blocks as `kind:name`.
        self.arrived: tuple[float, set[str]] = 0.0, set()
        self._captured: int | None = None
        self.known_version = _core.version_of(self.path)

    def take_file_as_base(self) -> None:
        """Call when the window holds just what the scene file does."""
        part = self.home.own("window-base.part")
        part.parent.mkdir(parents=True, exist_ok=True)
        # A second name for the scene file would count as a change to it, so this is a copy.
        shutil.copyfile(self.path, part)
        part.replace(self.home.own(notes.BASE))
        notes.remove(self.home, notes.WAITING, notes.WORKING)

    def take_memory_as_base(self) -> None:
        """For a window that has only just loaded a scene file which has changed since."""
        self._save(part := self.home.own("window-base.part"))
        part.replace(self.home.own(notes.BASE))
        self.known_version = None

    @contextmanager
    def working(self) -> Iterator[None]:
        was_working, self.is_working = self.is_working, True
        try:
            with artist.in_window():
                yield
        finally:
            self.is_working = was_working

    def serve(self, seconds: float = 0.0) -> None:
        """Answers whoever is waiting. Each caller has one request."""
        while caller := self.server.next(seconds):
            self.heard_at = time.monotonic()
            if text := caller.next(0):
                caller.progress(_BEGUN)
                with self.working():
                    answer(caller, self, json.loads(text))
            caller.close()

    def set_paused(self, paused: bool) -> None:
        self.paused = paused
        self.server.set_paused(paused)

    def stir(self, is_edit: bool) -> None:
        self._stamp += 1
        if is_edit:
            self.edited_at, self.may_have_edits = time.monotonic(), True
        if not self._is_stirred:
            self._is_stirred = True
            self.server.set_stirred(True)

    def _settle(self, unsaved: list[dict[str, Any]]) -> None:
        self.unsaved, self.may_have_edits, self._is_stirred = unsaved, False, bool(unsaved)
        self.server.set_stirred(self._is_stirred)
        self.server.set_flagged([f"{change['kind']}:{change['name']}" for change in unsaved if change.get("text")])
        if not unsaved:
            notes.remove(self.home, *notes.UNSAVED)

    def _save(self, to: Path) -> None:
        with self.working():
            self.steps.keep_count()
            files.save_copy(str(to))
            bpy.context.view_layer.update()
        artist.learn_layout(to)

    def look_at_edits(self) -> None:
        """Finds the artist's edits by the diff, and keeps a copy of them against a crash."""
        notes.keep_base(self.home, base_part := "window-unsaved-base.part")
        self._save(part := self.home.own("window-unsaved.part"))
        unsaved = json.loads(_core.compare(self.home.own(base_part), part))
        part.replace(self.home.own(notes.UNSAVED[0]))
        self.home.own(base_part).replace(self.home.own(notes.UNSAVED[1]))
        notes.remove(self.home, base_part)
        self._settle(unsaved)

    def _absent(self) -> dict[str, Any]:
        return {"arrivals": self.steps.absent(), "since": self.absent_since}

    def before_save(self) -> None:
        """Leaves word of what the file is made from, so that the engine can put back what the window still lacked."""
        deadline = time.monotonic() + _SAVE_PATIENCE
        while not (lock := _core.Lock.take(self.home.own(notes.SAVING))) and time.monotonic() < deadline:
            if caller := self.server.next(0.005):
                caller.fail(json.dumps(Refusal("busy", "the artist is saving", "try again").fields()))
                caller.close()
        self._saving = lock
        if not self.home.own(notes.SAVED_NOTE).exists():
            notes.keep_base(self.home, notes.SAVED_FROM)
        notes.write(self.home.own(notes.SAVED_NOTE), {"absent": self._absent(), "is_written": False})

    def after_save(self, is_written: bool) -> None:
        notes.write(self.home.own(notes.SAVED_NOTE), {"absent": self._absent(), "is_written": True})
        if self._saving:
            self._saving.release()
        if is_written:
            self._settle([])

    def capture(self, to: str, is_urgent: bool) -> dict[str, Any]:
        is_undoing = not is_urgent and time.monotonic() < self.undone_at + QUIET_SECONDS
        _demand_free("in another file" if self.is_away else "undoing" if is_undoing else artist.half_done())
        self._save(Path(to))
        # Where the edits are not taken in, the panel has to show them.
        self.may_have_edits = True
        return {"stamp": self._stamp, "absent": self._absent()}

    def _is_now_current(self) -> None:
        self.steps.forget_absent()
        self.absent_since, self.fault, self.known_version = None, None, _core.version_of(self.path)
        notes.note_current(self.home)

    def taken(self, stamp: int, is_current: bool, is_whole: bool) -> None:
        if stamp == self._stamp and is_whole:
            self._settle([])
        if stamp == self._stamp and is_current:
            self._is_now_current()

    def deliver(self, stamp: int, file: str, arrivals: list[Arrival], blocks: list[delivery.Item], copy_to: str) -> str:
        is_undoing = not self.is_asked and time.monotonic() < self.undone_at + QUIET_SECONDS
        if stamp != self._stamp or is_undoing or artist.activity():
            return '"not_now"'
        try:
            try:
                delivery.deliver(file, blocks)
            finally:
                # Blender would crash at the next undo if data were added with no step after it.
                self.steps.push(arrivals)
            self._save(Path(copy_to))
        except Exception as error:
            traceback.print_exc()
            self.confirm(fault := blender_text(error), is_whole=False)
            raise Refusal("operation-failed", fault, "") from error
        self.arrived = time.monotonic(), {f"{item['kind']}:{item['name']}" for item in blocks}
        self._captured = self._stamp
        return '"done"'

    def confirm(self, fault: str | None, is_whole: bool) -> None:
        is_untouched, self._captured = self._captured in (None, self._stamp), None
        if fault is None:
            self.fault, self.absent_since, self.known_version = None, None, _core.version_of(self.path)
            notes.note_current(self.home)
            if is_untouched and is_whole:
                self._settle([])
            return
        self.fault, self.arrived = fault, (0.0, set())
        if is_untouched:
            place = artist.Place()
            self.steps.take_back()
            place.restore()
            bpy.context.view_layer.update()

    def reload(self, source: dict[str, str]) -> None:
        _demand_free(artist.half_done())
        place, paint = artist.Place(), artist.Paint()
        files.load(source["path"])
        with artist.in_window():
            place.restore()
            paint.restore()
            bpy.context.view_layer.update()
        self._start_afresh()
        self.take_file_as_base()
        self._settle([])

    def selection(self, source: None) -> dict[str, Any]:
        return selection.read()

    def viewport(self, to: str) -> tuple[int, int]:
        return artist.save_viewport(to)

    def point(self, objects: list[str], frame: bool) -> list[str]:
        _demand_free(artist.activity())
        names = sorted(all_matching(objects, [obj.name_full for obj in bpy.context.view_layer.objects]))
        selection.select(names, names[0])
        if frame:
            with artist.in_viewport():
                bpy.ops.view3d.view_selected()
        return names
