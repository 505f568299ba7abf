"""Decides when the window fetches what waits for it, and when it looks at the artist's edits."""

import time
from typing import Any

import bpy

from .. import _core, command
from ..errors import Refusal
from . import artist, notes
from .peer import QUIET_SECONDS, Peer

_RETRY_SECONDS = 0.5
# A look at the edits holds the window for a save and a diff, and may take this share of its time.
_LOOKING_SHARE = 1 / 30


class Courier:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._running: command.Running | None = None
        self._queue: list[list[str]] = []
        self._next_try = self._next_look = 0.0
        self._versions: tuple[str | None, ...] = ()
        # What was due when fetching failed. It is not tried again until that changes.
        self._failed_on: Any = None
        self._last_operator = 0
        self.waiting: list[dict[str, Any]] = []
        # What an agent is at: its `outcome` and `scope`.
        self.working: dict[str, Any] | None = None
        self.refusal: Refusal | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._running or self._queue or self.working)

    def count(self) -> int:
        return len(self.waiting) + len(self._peer.steps.absent())

    def ask(self, *arguments: str) -> None:
        """Runs a verb for the artist, and then fetches at once."""
        self._queue += [[*arguments, "--yes"], ["sync"]][: 1 if arguments[0] == "sync" else 2]
        self._peer.is_asked, self.refusal = True, None

    def stop(self) -> None:
        if self._running:
            self._running.cancel()

    def _read_notes(self) -> bool:
        home = self._peer.home
        versions = tuple(map(_core.version_of, (self._peer.path, home.own(notes.WAITING), home.own(notes.WORKING))))
        if versions == self._versions:
            return False
        self._versions, self.waiting, self.working = versions, notes.waiting(home), notes.read(home.own(notes.WORKING))
        return True

    def _due(self) -> Any:
        peer = self._peer
        reasons = (
            self._versions[0] != peer.known_version,
            len(self.waiting),
            len(peer.steps.absent()),
            peer.absent_since,
        )
        return (self._versions[0], *reasons) if any(reasons) and self._versions[0] else None

    def _start(self, arguments: list[str]) -> None:
        try:
            self._running = command.Running(self._peer.home, arguments, "panel")
        except (Refusal, OSError) as error:
            self._queue, self.refusal, self._failed_on = [], Refusal.of(error), self._due()

    def _finish(self, running: command.Running) -> None:
        self._running, self._next_try = None, time.monotonic()
        self._peer.is_asked &= bool(self._queue)
        self._read_notes()
        try:
            outcome = running.reply()["data"].get("window")
        except Refusal as refusal:
            self.refusal, outcome = refusal, "failed" if "sync" in running.arguments else None
        if outcome == "not_now":
            self._next_try += _RETRY_SECONDS
        self._failed_on = self._due() if outcome in ("failed", "unconfirmed") else None
        if outcome in ("current", "delivered", "reloaded") and self.refusal and self.refusal.code != "conflict":
            self.refusal = None

    def _note_operators(self) -> None:
        """The depsgraph does not report a deletion as an edit."""
        done = bpy.context.window_manager.operators
        if (last := done[-1].as_pointer() if done else 0) != self._last_operator:
            self._last_operator = last
            self._peer.stir(is_edit=bool(done) and "select" not in done[-1].bl_idname)

    def tick(self) -> bool:
        """Says whether there is news for the panel."""
        peer, now = self._peer, time.monotonic()
        is_news = self._read_notes()
        self._note_operators()
        if self._running and self._running.is_done():
            self._finish(self._running)
            is_news = True
        if self._running or peer.is_away:
            return is_news
        is_quiet = now > peer.edited_at + QUIET_SECONDS
        is_due = is_quiet and now >= self._next_try and self._due() not in (None, self._failed_on)
        if is_due and not self._queue and not artist.activity():
            self._queue += [["undo", str(entry), "--yes"] for entry in peer.steps.take_meant()] + [["sync"]]
        if self._queue:
            self._start(self._queue.pop(0))
        elif (
            is_quiet
            and peer.may_have_edits
            and now >= self._next_look
            and not peer.steps.absent()
            and not artist.half_done()
        ):
            peer.look_at_edits()
            self._next_look, is_news = now + (time.monotonic() - now) / _LOOKING_SHARE, True
        return is_news
