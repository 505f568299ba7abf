"""Which way up a camera's JPEG is meant to be seen. Blender takes no notice of that."""

import struct
from pathlib import Path

# Where the stored picture is read for each shown (u, v): u' = a u + b v, v' = c u + d v, about the centre.
_TURNS = {
    2: (-1, 0, 0, 1),
    3: (-1, 0, 0, -1),
    4: (1, 0, 0, -1),
    5: (0, -1, -1, 0),
    6: (0, -1, 1, 0),
    7: (0, 1, 1, 0),
    8: (0, 1, -1, 0),
}
_ORIENTATION = 0x0112


def turn(path: Path) -> tuple[int, int, int, int] | None:
    """None for a picture that is stored upright."""
    with path.open("rb") as file:
        head = file.read(1 << 17)
    tiff = head.partition(b"Exif\0\0")[2] if head.startswith(b"\xff\xd8") else b""
    order = "<" if tiff.startswith(b"II") else ">"
    try:
        (start,) = struct.unpack_from(f"{order}I", tiff, 4)
        (count,) = struct.unpack_from(f"{order}H", tiff, start)
        entries = (struct.unpack_from(f"{order}H6xH", tiff, start + 2 + 12 * index) for index in range(count))
        return next((_TURNS.get(value) for tag, value in entries if tag == _ORIENTATION), None)
    except struct.error:
        return None
