"""Drives the real command against real git and real Blender."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import time
import wave
from pathlib import Path

import bpy
import pytest
import wine
from PIL import Image

from blendgate import _core
from blendgate.host import background
from blendgate.host.session import Session

ROOT = Path(__file__).resolve().parent.parent
COMMAND = os.environ.get("BLENDGATE_COMMAND") or shutil.which("blendgate", path=sysconfig.get_path("scripts"))
BLENDER = os.environ.get("BLENDGATE_BLENDER") or bpy.app.binary_path or sys.executable
PYTHON = os.environ.get("BLENDGATE_TEST_PYTHON", sys.executable)
SERIES = "{}.{}".format(*bpy.app.version)
CORPUS = os.environ.get("BLENDGATE_CORPUS")


def op(operation, **fields):
    return {"operation": operation, **fields}


def cube(name, location=(0, 0, 1), **fields):
    return op("create_mesh", name=name, primitive="cube", location=location, **fields)


def box(name, location, dimensions, **fields):
    return cube(name, location, dimensions=dimensions, **fields)


# A lit cube on a floor, which renders in a moment.
STAGE = [
    op("create_mesh", name="Floor", primitive="plane", scale=[5, 5, 1]),
    box("Box", [0, 0, 0.5], [1, 1, 1]),
    op("create_light", name="Sun", light_type="SUN", energy=3, rotation=[0.6, 0.3, 0]),
    op("create_camera", name="Camera", location=[4, -4, 3], target="Box", lens=40),
    op("set_camera", name="Camera"),
    op("render_settings", width=64, height=48, samples=2, denoise=False, engine="CYCLES"),
]


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def save(path, **options):
    bpy.ops.wm.save_as_mainfile(
        filepath=str(path), copy=True, **{"compress": False, "relative_remap": False, **options}
    )
    for backup in Path(path).parent.glob("*.blend1"):
        backup.unlink()
    return path


def load(path):
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)


def empty():
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def compare(before, after):
    return json.loads(_core.compare(before, after))


def texts(changes):
    return [change["text"] for change in changes if change.get("text")]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return found


def script(body):
    return ("def run(ctx):\n" + textwrap.indent(textwrap.dedent(body), "    ")).encode()


def frame_count(video):
    words = [
        program("ffprobe"),
        "-v",
        "error",
        "-count_frames",
        "-select_streams",
        "v",
        "-show_entries",
        "stream=nb_read_frames",
        "-of",
        "csv=p=0",
        video,
    ]
    return int(subprocess.run(words, capture_output=True, text=True, check=True).stdout.strip(",\n"))


def picture(path, color="red"):
    Image.new("RGB", (8, 8), color).save(path)
    return path


def tone(path):
    with wave.open(str(path), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(200)) * 80)
    return path


def program(name):
    """A judge from outside. `.ci/run` installs them all; elsewhere a test that lacks its judge is skipped."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def is_running(pid):
    state = subprocess.run(
        [program("ps"), "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")


class Project:
    """A folder to run commands in. After `host()`, this very Blender is its writer, and tests can see its memory."""

    def __init__(self, root):
        self.root = Path(root)
        self.scene = self.root / "scene.blend"
        self.session = None
        self.env = {}

    def host(self):
        self.session = Session(_core.Server.start(self.root, "background", bpy.app.version_string, BLENDER))
        self.unwatch = background.watch(self.session)
        return self

    def close(self):
        if self.session:
            self.unwatch()
            self.session.server.close()
            self.session = None
        if self.root.exists():
            self.raw("stop")

    def start(self, *arguments, **options):
        command = [COMMAND, "-C", self.root, *map(str, arguments)]
        return subprocess.Popen(command, env={**os.environ, **self.env}, **options)

    def raw(self, *arguments, stdin=b""):
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            given.write(stdin)
            given.seek(0)
            process = self.start(*arguments, stdin=given, stdout=out, stderr=err)
            while self.session and process.poll() is None:
                if caller := self.session.server.next(0.005):
                    self.session.converse(caller)
            process.wait(150)
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(arguments, process.returncode, out.read().decode(), err.read().decode())

    def reply(self, *arguments, payload=None, stdin=b""):
        if payload is not None:
            arguments, stdin = (*arguments, "-"), json.dumps(payload).encode()
        done = self.raw("--json", *arguments, stdin=stdin)
        assert done.stdout.count("\n") == 1, done
        reply = json.loads(done.stdout)
        assert done.returncode == (0 if reply["ok"] else 1), done
        return reply

    def ok(self, *arguments, **options):
        reply = self.reply(*arguments, **options)
        assert reply["ok"], f"{reply['code']}: {reply['message']}"
        return reply["data"]

    def refused(self, code, *arguments, **options):
        reply = self.reply(*arguments, **options)
        assert not reply["ok"], reply
        assert reply["code"] == code, reply["message"]
        assert reply["instruction"]
        return reply

    def apply(self, *operations, **terms):
        return self.ok("apply", payload={"operations": operations, **terms})

    def python(self, code, *options):
        return self.ok("python", "-", *options, stdin=textwrap.dedent(code).encode())

    def python_fails(self, error, code, *options):
        """The code is refused, and the scene file and the branch are as they were."""
        before = sha256(self.scene), self.head()
        reply = self.refused(error, "python", "-", *options, stdin=textwrap.dedent(code).lstrip().encode())
        assert (sha256(self.scene), self.head()) == before
        return reply

    def rejects(self, code, *operations, **terms):
        """The batch is refused, and the scene file and the branch are as they were."""
        before = sha256(self.scene), self.head()
        reply = self.refused(code, "apply", payload={"operations": operations, **terms})
        assert (sha256(self.scene), self.head()) == before
        return reply

    def objects(self, *arguments):
        return {obj["name"]: obj for obj in self.ok("facts", *arguments)["scenes"][0]["objects"]}

    def edit_by_hand(self, edit=lambda: None):
        """As an artist would, in a Blender of their own."""
        if self.session:
            self.session.release()
        load(self.scene)
        edit()
        save(self.scene)

    def git(self, *arguments, check=True):
        words = ["git", "-C", self.root, *arguments]
        if wine.IS_USED:
            return wine.git(words, check).stdout.strip()
        return subprocess.run(words, check=check, capture_output=True, text=True).stdout.strip()

    def head(self):
        return self.git("rev-parse", "HEAD")

    def commits(self):
        return int(self.git("rev-list", "--count", "HEAD"))

    def assert_sound(self):
        self.ok("verify")
        assert self.git("status", "--porcelain") == ""
        self.git("fsck", "--strict", "--no-dangling")
