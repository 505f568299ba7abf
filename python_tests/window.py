"""A real Blender window under Xvfb, which a test can type in and look into."""

import json
import os
import subprocess
import time
from pathlib import Path

from harness import COMMAND, wait_for

EXECUTABLE = os.environ.get("BLENDGATE_TEST_EXECUTABLE")
PACKAGE = "sys.modules[__import__('blendgate').__name__ + '.{}']"
STATE = PACKAGE.format("window.following") + ".State"
BOARD = PACKAGE.format("ui.board") + ".Board"
TROUBLE = f"[{PACKAGE.format('window.artist')}.activity(), {STATE}.notice, vars({STATE}.courier), vars({STATE}.peer)]"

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
        # Recovering an automatic save looks here.
        self.env["TMPDIR"] = str(folder)

    def open(self, until=f"{STATE}.peer is not None"):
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

    def xdotool(self, *words, pause=0.3):
        subprocess.run(["xdotool", *words], env=self.env, check=True)
        time.sleep(pause)
        self.ask("None")

    def keys(self, *keys):
        for key in keys:
            self.xdotool("key", key)

    def select(self, name):
        self.ask(
            f"[bpy.data.objects[{name!r}].select_set(True), setattr(bpy.context.view_layer.objects, "
            f"'active', bpy.data.objects[{name!r}]), bpy.ops.ed.undo_push()]"
        )

    def becomes(self, code, value, seconds=20):
        """Edits arrive in their own time."""
        deadline = time.monotonic() + seconds
        while (found := self.ask(code)) != value:
            assert time.monotonic() < deadline, (found, self.ask(TROUBLE))
            time.sleep(0.05)

    def shows(self, *names):
        self.becomes(f"[name in bpy.data.objects for name in {names!r}]", [True] * len(names))
        self.settle()

    def settle(self):
        """Until nothing is on its way in either direction."""
        self.becomes(f"bool({STATE}.courier.is_busy or {STATE}.courier._due())", False)

    def x(self, name="Box"):
        return self.ask(f"round(bpy.data.objects[{name!r}].location.x, 3)")

    def click(self, x, y):
        self.xdotool("mousemove", str(x - 2), str(y), "sleep", "0.1", "mousemove", str(x), str(y))
        self.xdotool("click", "1")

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
