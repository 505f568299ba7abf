"""A folder of numbered frames. It needs no Blender, so the farm's client uses it too."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import Refusal


def file_of(folder: Path, frame: int) -> Path:
    return folder / f"{frame:04}.png"


def missing_from(folder: Path, wanted: Sequence[int]) -> list[int]:
    return [frame for frame in wanted if not file_of(folder, frame).exists()]


def demand_all(wanted: Sequence[int], folder: Path) -> None:
    if absent := missing_from(folder, wanted):
        raise Refusal(
            "operation-failed",
            f"{len(absent)} of {len(wanted)} frames are missing, the first being {absent[0]}",
            "render those, then try again",
        )
