"""Tells `blendgate doctor` what this Blender has."""

import ctypes.util
import json
import sys

import bpy

from .. import _core
from ..inspection import buffers


def main() -> None:
    buffers.check_layout()
    has_egl = sys.platform != "linux" or ctypes.util.find_library("EGL") is not None
    found = {"build": _core.BUILD, "egl": has_egl, "ffmpeg": bpy.app.build_options.codec_ffmpeg}
    print("\nBLENDGATE", json.dumps(found), flush=True)
