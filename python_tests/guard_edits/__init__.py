"""A scene and a corpus of edits for testing a change guard (Blender 4.2, 4.5, 5.2).

The ticket declares the object "Target", which also covers the data that only Target
uses (mesh "TargetMesh", material "TargetMat"). Call `build_scene()` before each edit.

`VIOLATIONS` change something outside the ticket; `HARMLESS` do not. Each function needs
only `bpy` and its own imports, so its body can be pasted into a script.
"""

import inspect

from . import data, harmless, objects
from .scene import build_scene

__all__ = ["HARMLESS", "VIOLATIONS", "build_scene"]

VIOLATIONS = dict([*inspect.getmembers(objects, inspect.isfunction), *inspect.getmembers(data, inspect.isfunction)])
HARMLESS = dict(inspect.getmembers(harmless, inspect.isfunction))
