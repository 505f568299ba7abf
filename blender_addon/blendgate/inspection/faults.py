"""Problems that only Blender can find."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple


class Found(NamedTuple):
    """As `geometry::Fault`."""

    code: str
    object: str
    message: str
    severity: str = "error"
    other: str | None = None
    number: float = 1.0


def of_scales(objects: Iterable[Any]) -> Iterator[Found]:
    for obj in objects:
        if (scale := obj.scale[:]) != (1, 1, 1) and obj.type == "MESH":
            name, farthest = obj.name_full, max(scale, key=lambda value: abs(value - 1))
            if min(scale) < 0:
                yield Found("negative-scale", name, f"{name} has a negative scale", "note", number=min(scale))
            elif 1e-4 < abs(farthest - 1) < 1e30:
                yield Found("unapplied-scale", name, f"{name} has a scale that is not applied", "note", number=farthest)
