"""A real Blender window under Xvfb, which a test can type in and look into."""

import json
import os
import subprocess
import time
from pathlib import Path

from harness import COMMAND, wait_for

EXECUTABLE = os.environ.get("BLENDGATE_TEST_EXECUTABLE")
PACKAGE = "sys.modules[__import__('blendgate').__name__ + '.{}']"
STATE = PACKAGE.format("window.writer") + ".State"
BOARD = PACKAGE.format("ui.board") + ".Board"

# Evaluates what the test puts in a file, so that the test can see the window's memory.
PEEPHOLE = """
import bpy, json, os, pathlib, sys
folder = pathlib.Path(os.environ["PEEPHOLE"])
def answer():
    if (asked := folder / "asked").exists():
        code = asked.read_text(); asked.unlink()
        area = next(area for area in bpy.context.window_manager.windows[0].screen.areas if area.type == "VIEW_3D")
        try:
            with bpy.context.temp_override(window=bpy.context.window_manager.windows[0], area=area):
                value = eval(code, globals(), {"area": area})
        except Exception as error:
            value = repr(error)
        (folder / "part").write_text(json.dumps(value, default=str)); (folder / "part").rename(folder / "answer")
    return 0.03
bpy.context.preferences.view.show_splash = False
bpy.app.timers.register(answer, persistent=True)
"""


class Window:
    def __init__(self, project, folder):
        self.project, self.folder = project, folder
        self.screen = subprocess.Popen(
            ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x900x24", "-nolisten", "tcp"],
            stdout=subprocess.PIPE,
            text=True,
        )
        self.env = {
            **os.environ,
            **project.env,
            "DISPLAY": f":{self.screen.stdout.readline().strip()}",
            "PEEPHOLE": str(folder),
            "BLENDGATE_COMMAND": COMMAND,
        }
        self.process = None

    def open(self, until=f"{STATE}.session is not None"):
        self.process = subprocess.Popen(
            [EXECUTABLE, "-p", "0", "0", "1280", "900", self.project.scene, "--python-expr", PEEPHOLE], env=self.env
        )
        wait_for(lambda: self.ask(until) is True)
        self.xdotool("mousemove", "400", "450")
        return self

    def close(self):
        for process in filter(None, (self.process, self.screen)):
            process.kill()
            process.wait()

    def ask(self, code):
        (self.folder / "asking").write_text(code)
        (self.folder / "asking").rename(self.folder / "asked")
        wait_for((answer := self.folder / "answer").exists)
        value = json.loads(answer.read_text())
        answer.unlink()
        return value

    def xdotool(self, *words):
        subprocess.run(["xdotool", *words], env=self.env, check=True)
        time.sleep(0.5)
        self.ask("None")

    def keys(self, *keys):
        for key in keys:
            self.xdotool("key", key)

    def select(self, name):
        self.ask(
            f"[bpy.data.objects[{name!r}].select_set(True), setattr(bpy.context.view_layer.objects, "
            f"'active', bpy.data.objects[{name!r}]), bpy.ops.ed.undo_push()]"
        )

    def screenshot(self, name):
        """Kept in BLENDGATE_SCREENSHOTS, for a person to look at."""
        if folder := os.environ.get("BLENDGATE_SCREENSHOTS"):
            self.ask("setattr(area.spaces.active, 'show_region_ui', True)")
            time.sleep(1)
            self.ask(
                "[setattr(each, 'active_panel_category', 'Blendgate') for each in area.regions "
                "if each.type == 'UI'], area.tag_redraw()"
            )
            time.sleep(1.5)
            subprocess.run(
                [
                    "ffmpeg",
                    "-v",
                    "error",
                    "-y",
                    "-f",
                    "x11grab",
                    "-i",
                    self.env["DISPLAY"],
                    "-frames:v",
                    "1",
                    Path(folder, f"{name}.png"),
                ],
                check=True,
            )
