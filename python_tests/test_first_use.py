"""From the zip to a guarded edit, with nothing else installed."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, wait_for
from window import BOARD, EXECUTABLE, STATE, Window

from blendgate.setup import archive

pytestmark = pytest.mark.skipif(not EXECUTABLE, reason="BLENDGATE_TEST_EXECUTABLE is not set")


def call(server, tool, **arguments):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    for number, (method, params) in enumerate(
        [("initialize", hello), ("tools/call", {"name": tool, "arguments": arguments})]
    ):
        print(
            json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}),
            file=server.stdin,
            flush=True,
        )
        reply = json.loads(server.stdout.readline())
    return reply["result"]


def test_the_zip_is_enough(folder, tmp_path, monkeypatch):
    project, extension = folder(), tmp_path / "user/extensions/user_default/blendgate"
    for name in ("BLENDGATE_BLENDER", "BLENDGATE_PACKAGE", "VIRTUAL_ENV"):
        monkeypatch.delenv(name, raising=False)
    project.env.update(BLENDER_USER_RESOURCES=str(tmp_path / "user"), PATH="/usr/bin:/bin")
    project.env.update(XDG_CONFIG_HOME=str(tmp_path / "config"), BLENDGATE_HOME=str(tmp_path / "home"))
    # As Blender's installer does it, which some builds cannot start: no file stays executable.
    shutil.unpack_archive(archive.write(tmp_path, command=Path(COMMAND)), extension)
    first = "import bpy; bpy.ops.preferences.addon_enable(module='bl_ext.user_default.blendgate')"
    first += "; bpy.ops.wm.save_userpref()"
    first += f"; bpy.ops.wm.save_as_mainfile(filepath={str(project.scene)!r})"
    subprocess.run([EXECUTABLE, "-b", "--python-expr", first], env={**os.environ, **project.env}, check=True)
    window = Window(project, tmp_path)
    del window.env["BLENDGATE_COMMAND"]
    try:
        window.open(until="True").ask("bpy.ops.blendgate.init('INVOKE_DEFAULT')")
        window.keys("Return")
        window.becomes(f"[bool({STATE}.peer), bool({BOARD}.status), {BOARD}.refusal]", [True, True, None], 60)
        window.ask("bpy.ops.blendgate.connect(app='claude-desktop')")
        wait_for((config := tmp_path / "config/Claude/claude_desktop_config.json").exists)
        window.screenshot("connected")
        entry = json.loads(config.read_text())["mcpServers"]["blendgate"]
        # An update replaces that folder.
        assert not Path(entry["command"]).is_relative_to(extension)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        bare = {"BLENDGATE_HOME": project.env["BLENDGATE_HOME"], "PATH": "/usr/bin:/bin"}
        with subprocess.Popen([entry["command"], *entry["args"]], cwd="/", env=bare, **pipes) as server:
            result = call(server, "python", code="bpy.ops.mesh.primitive_monkey_add()")
            assert not result["isError"], result
            window.shows("Suzanne")
    finally:
        window.close()
