"""The real agent hosts take what `setup` writes. They have a scratch home, no login, and only loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import scripted_model
from harness import program, sha256

HOSTS = os.environ.get("BLENDGATE_TEST_HOSTS")
ADDRESS = f"http://127.0.0.1:{scripted_model.PORT}"
MONKEY = {"code": "bpy.ops.mesh.primitive_monkey_add()", "look": True}

pytestmark = pytest.mark.skipif(not HOSTS, reason="BLENDGATE_TEST_HOSTS is not set")


@pytest.fixture
def host(scripted, tmp_path):
    """Gives what the host printed, and all that the model was sent."""
    (home := tmp_path / "home").mkdir()
    (home / ".codex").mkdir()
    (home / ".gemini").mkdir()
    trusted = {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["blendgate"]}
    (home / ".claude.json").write_text(json.dumps({"projects": {str(scripted.root): trusted}}))
    (home / ".gemini/trustedFolders.json").write_text(json.dumps({str(scripted.root): "TRUST_FOLDER"}))
    (home / ".codex/config.toml").write_text(
        f'model = "scripted"\nmodel_provider = "scripted"\n[model_providers.scripted]\nname = "scripted"\n'
        f'base_url = "{ADDRESS}/v1"\n[projects."{scripted.root}"]\ntrust_level = "trusted"\n'
    )
    passed = {name: value for name, value in os.environ.items() if name == "PATH" or name.startswith("BLENDGATE_")}
    environment = {**passed, "HOME": str(home), "ANTHROPIC_BASE_URL": ADDRESS, "ANTHROPIC_API_KEY": "none"}

    def run(name, *words, calls=()):
        (heard := tmp_path / "heard").write_text("")
        model = [program("unshare"), "-rn", sys.executable, scripted_model.__file__, heard, json.dumps(calls)]
        command = [*model, Path(HOSTS, name), *words]
        done = subprocess.run(command, cwd=scripted.root, env=environment, capture_output=True, text=True, timeout=150)
        assert done.returncode == 0, done
        return done.stdout + done.stderr, heard.read_text()

    return run


@pytest.mark.parametrize("name", ["gemini", "opencode"])
def test_a_host_connects(scripted, host, name):
    scripted.ok("setup", name)
    said = host(name, "mcp", "list")[0].lower()
    assert ("blendgate" in said, "connected" in said, "disconnected" in said) == (True, True, False), said


def test_claude_code_edits_sees_the_picture_and_cannot_write_the_scene(scripted, host):
    scripted.ok("setup", "claude-code")
    allowed = "-p", "Add a monkey", "--allowedTools", "mcp__blendgate,Bash"
    heard = host("claude", *allowed, calls=[{"name": "mcp__blendgate__python", "input": MONKEY}])[1]
    assert ("Suzanne" in scripted.objects(), '"type":"image"' in heard) == (True, True)
    before = sha256(scripted.scene)
    heard = host("claude", *allowed, calls=[{"name": "Bash", "input": {"command": "echo x > scene.blend"}}])[1]
    assert (sha256(scripted.scene), '"is_error":true' in heard) == (before, True)


def test_codex_edits_and_sees_the_picture(scripted, host):
    scripted.ok("setup", "codex")
    call = {"namespace": "mcp__blendgate", "name": "python", "input": MONKEY}
    said, heard = host("codex", "exec", "--dangerously-bypass-approvals-and-sandbox", "Add a monkey", calls=[call])
    assert ("Suzanne" in scripted.objects(), "data:image/png" in heard) == (True, True), said
