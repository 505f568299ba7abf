"""A folder of numbered frames. It needs no Blender, so the farm's client uses it too."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import Refusal


class Frames(NamedTuple):
    folder: Path
    suffix: str

    def file(self, frame: int) -> Path:
        return self.folder / f"{frame:04}{self.suffix}"

    def extras(self, frame: int) -> Path:
        """The folder of what File Output nodes wrote. It is in place before the frame's own file."""
        return self.folder / f"{frame:04}.d"

    def files(self, frame: int) -> list[Path]:
        """In the order in which they are put in place."""
        return [*(file for file in self.extras(frame).rglob("*") if file.is_file()), self.file(frame)]

    def missing(self, wanted: Sequence[int]) -> list[int]:
        return [frame for frame in wanted if not self.file(frame).exists()]

    def demand_all(self, wanted: Sequence[int]) -> None:
        if absent := self.missing(wanted):
            raise Refusal(
                "operation-failed",
                f"{len(absent)} of {len(wanted)} frames are missing, the first being {absent[0]}",
                "render those, then try again",
            )
