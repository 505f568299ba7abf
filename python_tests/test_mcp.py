import asyncio
import json
import os
import re
import subprocess
import sys
import time

import pytest
from harness import COMMAND, STAGE, cube
from test_review import REQUIREMENTS

mcp = pytest.importorskip("mcp")


def connect(project, role=None, mode="auto", answer=None, **environment):
    async def elicit(*_):
        return mcp.types.ElicitResult(action=answer, content={"agree": True} if answer == "accept" else None)

    server = mcp.StdioServerParameters(
        command=COMMAND,
        args=["-C", str(project.root), "mcp", *(["--role", role] if role else [])],
        env={**os.environ, **environment},
    )
    return mcp.Client(server, mode=mode, elicitation_callback=elicit if answer else None)


async def ok(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content["data"]


async def code(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.structured_content["code"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_three_roles_take_an_empty_folder_to_complete(folder, mode):
    here = folder()

    async def run():
        async with (
            connect(here, "orchestrator", mode, "accept") as lead,
            connect(here, "worker", mode) as worker,
            connect(here, "grader", mode) as grader,
        ):
            await ok(lead, "project", action="init")
            settings = {
                "review": "all",
                "separate_roles": True,
                "graders": [{"name": "visual", "focus": "The picture"}],
            }
            await ok(lead, "project", action="register", requirements=REQUIREMENTS, settings=settings)
            await ok(lead, "change", action="begin", outcome="A stage", objects=["*"], scenes=["Scene"])
            assert await code(worker, "change", action="ticket", operations=STAGE) == "forbidden"
            assert await code(grader, "apply", operations=STAGE) == "forbidden"
            assert await code(lead, "apply", operations=STAGE) == "forbidden"
            ticket = await ok(lead, "change", action="ticket", operations=STAGE)
            await ok(worker, "apply", operations=STAGE, ticket=ticket["token"])
            assert (await lead.call_tool("look", {"size": 64})).content[-1].type == "image"
            for action in ("finalize", "seal"):
                await ok(lead, "review", action=action)
            token = next(
                each["token"] for each in (await ok(lead, "review", action="grade"))["graders"] if each.get("token")
            )
            briefing = await grader.call_tool("grade", {"token": token})
            pinned = dict(re.findall(r'"(scene_hash|evidence_key)": ?"(\w{64})"', briefing.content[0].text))
            await ok(
                grader,
                "grade",
                token=token,
                report={"verdict": "PASS", **pinned, "requirements": [{"id": "REQ-01", "result": "pass"}]},
            )
            await ok(lead, "review", action="review")
            await ok(lead, "change", action="commit")
            for action in ("checkpoint", "complete"):
                await ok(lead, "project", action=action)

    asyncio.run(run())
    here.assert_sound()


@pytest.mark.parametrize("role", [None, "orchestrator", "worker", "grader"])
def test_the_tool_list_is_small_and_every_argument_has_its_type(folder, role):
    async def run():
        async with connect(folder(), role) as client:
            return await client.list_tools()

    listed = asyncio.run(run())
    assert len(listed.model_dump_json(by_alias=True, exclude_none=True)) <= 14_000
    for tool in listed.tools:
        arguments = tool.input_schema["properties"]
        assert [name for name, schema in arguments.items() if "type" not in schema] == [], tool.name
        assert "enum" in arguments.get("action", {"enum": []}), tool.name


def test_python_gives_its_picture_where_no_host_drops_it(staged):
    staged.close()

    async def run():
        async with connect(staged) as client:
            return await client.call_tool("python", {"code": "bpy.data.objects['Box'].scale.x = 2; 7", "look": True})

    reply = asyncio.run(run())
    assert ([part.type for part in reply.content], reply.structured_content) == (["text", "image"], None)
    assert "result: 7" in reply.content[0].text


@pytest.mark.parametrize("answer", [None, "decline"])
def test_no_agent_registers_for_the_user(project, answer):
    async def run():
        async with connect(project, answer=answer) as client:
            return await code(client, "project", action="register", settings={"allow_downloads": True})

    head = project.head()
    assert (asyncio.run(run()), project.head()) == ("needs-user", head)


def test_a_resend_applies_once_and_a_bad_payload_gets_its_schema(project):
    async def run():
        async with connect(project) as client:
            first = await client.call_tool("apply", {"operations": [cube("A")], "key": "k"})
            assert len(first.model_dump_json(exclude_none=True)) < 1000
            assert (
                "schema"
                in (await client.call_tool("apply", {"operations": [{"operation": "create_mesh", "nmae": "B"}]}))
                .content[0]
                .text
            )
            await ok(client, "file", action="write", path="notes.txt", content="one")
            assert (await ok(client, "file", action="read", path="notes.txt"))["content"] == "one"
        async with connect(project) as client:
            assert (await ok(client, "job", key="k"))["commit"] == first.structured_content["data"]["commit"]
            assert (await ok(client, "apply", operations=[cube("A")], key="k"))["replayed"]

    asyncio.run(run())
    assert list(project.objects()) == ["A"]


def test_long_work_reports_is_polled_and_can_be_cancelled(project):
    project.apply(*STAGE)
    reports = []

    async def note(*report):
        reports.append(report)

    async def run():
        async with connect(project, BLENDGATE_MCP_WAIT_SECONDS="4") as client:
            started = await client.call_tool(
                "run", {"action": "render", "output": "renders/a.mp4", "frames": "1-9000"}, progress_callback=note
            )
            began = time.monotonic()
            assert "render" in (await ok(client, "status"))["busy"]
            assert time.monotonic() - began < 1
            assert await code(client, "job", job=started.structured_content["data"]["job"], cancel=True) == "cancelled"
            assert not (await ok(client, "status")).get("busy")

    asyncio.run(run())
    assert (len(reports) > 1, (project.root / "renders/a.mp4").exists()) == (True, False)


def test_work_that_is_still_queued_when_its_client_goes_does_not_run(project):
    fcntl = pytest.importorskip("fcntl")

    async def run():
        async with connect(project, BLENDGATE_MCP_WAIT_SECONDS="0.3") as client:
            return await ok(client, "apply", operations=[cube("Late")])

    with (project.root / ".blendgate/local/lock").open("w") as another_call:
        fcntl.flock(another_call, fcntl.LOCK_EX)
        assert asyncio.run(run())["running"]
    project.apply(cube("Next"))
    assert list(project.objects()) == ["Next"]


def test_the_server_outlives_bad_messages(project):
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    calls = [
        ("initialize", hello),
        "{not json",
        "x" * (70 << 20),
        ("tools/call", {"name": "nothing"}),
        ("tools/call", {"name": "status"}),
    ]
    server, answers = project.start("mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True), []
    for number, call in enumerate(calls):
        print(
            call
            if isinstance(call, str)
            else json.dumps({"jsonrpc": "2.0", "id": number, "method": call[0], "params": call[1]}),
            file=server.stdin,
            flush=True,
        )
        answers.append("error" in json.loads(server.stdout.readline()))
        if number == 0:
            print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin, flush=True)
    server.stdin.close()
    assert (answers, server.wait(10)) == ([False, True, True, True, False], 0)


@pytest.mark.parametrize(
    ("host", "file", "theirs"),
    [
        ("claude-code", ".mcp.json", '{"mcpServers": {"other": {"command": "theirs"}}}'),
        ("cursor", ".cursor/mcp.json", '\ufeff{"mcpServers": {"other": {"command": "theirs"}}}\r\n'),
        ("codex", ".codex/config.toml", '# mine\n[mcp_servers.other]\ncommand = "theirs"\n'),
        ("gemini", ".gemini/settings.json", '{"mcpServers": {"other": {"command": "theirs"}}}'),
        ("opencode", "opencode.json", '{"mcp": {"other": {"command": ["theirs"]}}}'),
        ("vs-code", ".vscode/mcp.json", '{"servers": {"other": {"command": "theirs"}}}'),
        ("kilo", "kilo.jsonc", '{\n  // mine\n  "mcp": {"other": {"command": ["theirs"]}}\n}'),
    ],
)
def test_setup_keeps_the_users_entries(folder, host, file, theirs):
    here = folder()
    (config := here.root / file).parent.mkdir(exist_ok=True)
    config.write_text(theirs)
    here.ok("setup", host)
    once = config.read_text()
    here.ok("setup", host)
    assert ("theirs" in once, "blendgate" in once, ("mine" in once) == ("mine" in theirs), config.read_text()) == (
        True,
        True,
        True,
        once,
    )
    assert (bool(list(here.root.rglob("SKILL.md"))), "BLENDGATE_BLENDER" in once) == (True, True)
    here.ok("setup", host, "--undo")
    left = "".join(file.read_text() for file in here.root.rglob("*") if file.is_file())
    assert ("theirs" in left, "blendgate" in left.lower()) == (True, False)


@pytest.mark.skipif(sys.platform != "linux", reason="it would write the real configuration")
def test_setup_offers_the_hosts_that_are_installed_and_makes_the_project(folder, tmp_path):
    here = folder()
    (tmp_path / "config/Claude").mkdir(parents=True)
    here.env.update(XDG_CONFIG_HOME=str(tmp_path / "config"))
    assert "claude-desktop" in here.refused("needs-user", "setup")["message"]
    here.ok("setup", "--yes")
    assert "--follow" in (tmp_path / "config/Claude/claude_desktop_config.json").read_text()

    async def run():
        async with connect(folder("elsewhere")) as client:
            await ok(client, "project", action="open", name=str(here.root))
            return await ok(client, "status")

    assert asyncio.run(run())["stage"] == "ready"


@pytest.mark.parametrize(
    ("line", "is_denied"),
    [
        (r"Remove-Item -Force .\scene.blend", True),
        ("Copy-Item -Destination scene.blend -Path other.blend", True),
        ("'x' | Set-Content -Encoding utf8 blendgate.toml", True),
        (r"dir; del -Recurse .git", True),
        ("Copy-Item scene.blend -Destination $env:TEMP", False),
        ("blendgate.exe status", False),
    ],
)
def test_the_hook_knows_powershell(project, line, is_denied):
    event = {"tool_name": "PowerShell", "tool_input": {"command": line}, "cwd": str(project.root)}
    done = project.raw("hook", "pre-tool-use", stdin=json.dumps(event).encode())
    assert (done.returncode == 2 or '"deny"' in done.stdout) == is_denied, done


def test_doctor_names_a_blender_that_is_missing(folder):
    assert "nowhere" in json.dumps(folder().reply("--blender", "/nowhere/blender", "doctor"))


def test_a_later_server_finds_the_project_that_new_made(folder):
    here = folder()

    async def run():
        async with connect(here, answer="accept") as client:
            assert (await ok(client, "status"))["stage"] == "no-project"
            made = await ok(client, "project", action="new", name="Chess")
            await ok(client, "project", action="register")
        async with connect(here) as client:
            assert (await ok(client, "status"))["stage"] == "ready"
        return made

    assert "already" in here.reply("init", f"Chess/{asyncio.run(run())['scene']}", "--yes")["message"]
    folder(f"{here.root.name}/Chess")


def test_setup_points_the_hooks_at_a_command_that_has_moved(folder):
    here = folder()
    here.ok("setup", "claude-code")
    good = (settings := here.root / ".claude/settings.json").read_text()
    settings.write_text(re.sub(r'"[^"]*blendgate(\.exe)?\'? hook', '"/gone/blendgate hook', good))
    assert settings.read_text().count("/gone/") == 2
    here.ok("setup", "claude-code")
    assert settings.read_text() == good
    settings.write_text(own := good.replace(" hook stop", " hook stop && notify-send done"))
    here.ok("setup", "claude-code")
    assert settings.read_text() == own


def test_a_script_runs_outside_a_project_and_registering_keeps_the_users_own_page(folder):
    here = folder()

    async def run():
        async with connect(here, answer="accept") as client:
            assert (await ok(client, "run", action="exec", source="def run(ctx): return 7"))["result"] == 7
            await ok(client, "project", action="init")
            (here.root / "Documents").mkdir()
            (here.root / "Documents/REQUIREMENTS.md").write_text("# Requirements, in my own words")
            return await ok(client, "project", action="register", requirements=REQUIREMENTS)

    copy = asyncio.run(run())["summary"].split("kept at ")[1]
    assert (here.root / copy).read_text() == "# Requirements, in my own words"
