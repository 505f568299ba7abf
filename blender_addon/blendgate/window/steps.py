"""Follows the deliveries through Blender's own line of undo steps."""

from typing import Any

import bpy

Arrival = dict[str, Any]

# Undo restores a data-block that has no users, and a saved file leaves it out. This one counts the deliveries.
_COUNTER = ".Blendgate"
_NAME_BYTES = 63


def _count() -> int:
    counter = bpy.data.lattices.get(_COUNTER)
    return int(counter["deliveries"]) if counter else 0


class Steps:
    def __init__(self) -> None:
        self._delivered: list[list[Arrival]] = []
        self._present = 0
        # How many of the absent deliveries, from the oldest on, the artist undid on purpose.
        self._meant = 0

    def absent(self) -> list[Arrival]:
        return [arrival for step in self._delivered[self._present :] for arrival in step]

    def keep_count(self) -> None:
        """Purging unused data takes the counter too."""
        if _count() != self._present:
            (bpy.data.lattices.get(_COUNTER) or bpy.data.lattices.new(_COUNTER))["deliveries"] = self._present

    def push(self, arrivals: list[Arrival]) -> None:
        self.forget_absent()
        self._delivered.append(arrivals)
        self._present += 1
        self.keep_count()
        more = f" (+{len(arrivals) - 1})" if len(arrivals) > 1 else ""
        name = f"Agent: {arrivals[-1]['outcome'] if arrivals else 'edits'}".encode()[: _NAME_BYTES - len(more)]
        bpy.ops.ed.undo_push(message=name.decode(errors="ignore") + more)

    def take_back(self) -> None:
        """Undoes the last delivery, and leaves nothing of it to redo."""
        bpy.ops.ed.undo()
        self._present -= 1
        bpy.ops.ed.undo_push(message="Agent: nothing changed")

    def forget_absent(self) -> None:
        del self._delivered[self._present :]
        self._meant = 0

    def after_undo(self) -> None:
        """A run of Ctrl+Z is after the step that it ends on, and after the agent's steps just before that."""
        before, self._present = self._present, min(_count(), len(self._delivered))
        self._meant = self._meant + 1 if before - self._present == 1 else 0

    def after_redo(self) -> None:
        before, self._present = self._present, min(_count(), len(self._delivered))
        self._meant = max(0, self._meant - (self._present - before))

    def after_event(self) -> None:
        """Adjust Last Operation undoes too, but then adds a step, which leaves nothing to redo."""
        if not bpy.ops.ed.redo.poll():
            self._meant = 0

    def take_meant(self) -> list[int]:
        """The entries that the artist has undone, newest first."""
        meant, self._meant = self._delivered[self._present : self._present + self._meant], 0
        return [arrival["entry"] for step in reversed(meant) for arrival in reversed(step)]
