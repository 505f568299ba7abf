"""The Python that a file brings along: its texts, and its drivers' expressions."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import bpy

from . import blocks


def _scripted() -> Iterator[tuple[Any, Any]]:
    """Each with its data-block. Blender works out a simple expression without Python."""
    for block in (block for _, members in blocks.collections() for block in members):
        for holder in (block, getattr(block, "node_tree", None)):
            animation = getattr(holder, "animation_data", None)
            for curve in animation.drivers if animation else ():
                if curve.driver.type == "SCRIPTED" and not curve.mute and not curve.driver.is_simple_expression:
                    yield block, curve


def blocked() -> list[tuple[Any, Any]]:
    """Those that Blender has refused to run. Call once the scene has been evaluated."""
    return (
        [(block, curve) for block, curve in _scripted() if not curve.driver.is_valid] if bpy.app.autoexec_fail else []
    )


def scripts() -> dict[str, Any]:
    """As `link::Scripts`. A text that runs on opening can import any other."""
    expressions = sorted({curve.driver.expression for _, curve in _scripted()})
    runs = any(text.use_module for text in bpy.data.texts)
    texts = sorted((text.name_full, text.use_module, text.as_string()) for text in bpy.data.texts)
    listed = [
        f"text {name}, {len(body.splitlines())} lines" for name, _, body in (texts if runs or expressions else ())
    ]
    listed += [f"driver {expression}" for expression in expressions]
    return {"hash": hashlib.sha256(json.dumps([texts, expressions]).encode()).hexdigest(), "listed": listed}
