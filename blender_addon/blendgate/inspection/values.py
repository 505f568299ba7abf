"""Blender's values as plain ones, which JSON can hold."""

import math
import os
import struct
from collections.abc import Mapping, Sized
from contextlib import suppress
from typing import Any

import bpy

_MAX_DEPTH = 64


def _number(value: float) -> float | str:
    """Blender's floats have 32 bits, so its 0.1 is given as 0.1 and not as 0.10000000149."""
    if not math.isfinite(value):
        return str(value)
    with suppress(OverflowError):
        if struct.unpack("f", packed := struct.pack("f", value))[0] == value:
            shorter = (float(f"{value:.{digits}g}") for digits in (6, 7, 8))
            return next((each for each in shorter if struct.pack("f", each) == packed), value)
    return value


def plain(value: Any, depth: int = 0) -> Any:
    """Vectors and matrices become lists, and what has a name becomes that."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return _number(float(value))
    if depth > _MAX_DEPTH:
        raise ValueError(f"the result is nested more than {_MAX_DEPTH} deep, or holds itself")
    if isinstance(value, bpy.types.bpy_struct):
        return getattr(value, "name_full", None) or getattr(value, "name", None) or repr(value)
    if isinstance(value, os.PathLike):
        return str(value)
    if not isinstance(value, type):
        for convert in ("to_dict", "to_list", "tolist"):
            if hasattr(type(value), convert):
                return plain(getattr(value, convert)(), depth + 1)
    if isinstance(value, Mapping):
        return {str(plain(key, depth + 1)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted((plain(item, depth + 1) for item in value), key=str)
    is_list = isinstance(value, Sized) and not isinstance(value, bytes)
    return [plain(item, depth + 1) for item in value] if is_list else repr(value)
