"""The ways in which a verb is called: the command, MCP, the Python API, and beside the artist's window."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from measuring import COMMAND, EXECUTABLE, run

import blendgate


class Call(NamedTuple):
    """One verb as a command and as a tool. What needs the user's word has no tool."""

    words: list[str]
    tool: str | None
    arguments: dict[str, Any]
    payload: Any = None


Caller = Callable[[Call], Any]
Interface = Callable[[Path], AbstractContextManager[Caller]]

# With no graphics card, drawing a large scene would be most of what is timed.
_NO_VIEWPORT = """import bpy
for area in bpy.context.window_manager.windows[0].screen.areas:
    area.type = 'INFO'"""


class Mcp:
    def __init__(self, server: "subprocess.Popen[str]") -> None:
        self._server, self._numbers = server, count()

    def ask(self, method: str, **parameters: Any) -> Any:
        message = {"jsonrpc": "2.0", "id": next(self._numbers), "method": method, "params": parameters}
        print(json.dumps(message), file=self._server.stdin, flush=True)
        result = json.loads(self._server.stdout.readline() if self._server.stdout else "")["result"]
        if result.get("isError"):
            raise RuntimeError(result["content"][0]["text"])
        return result.get("structuredContent")

    def call(self, call: Call) -> Any:
        answer = self.ask("tools/call", name=call.tool, arguments={**call.arguments, **(call.payload or {})})
        while job := answer["data"].get("job"):
            answer = self.ask("tools/call", name="job", arguments={"job": job})
        return answer["data"]


@contextmanager
def mcp_server(root: Path) -> Iterator[Mcp]:
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([COMMAND, "-C", root, "mcp"], **pipes) as process:
        server = Mcp(process)
        client = {"name": "bench", "version": "1"}
        server.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        yield server


@contextmanager
def command(root: Path) -> Iterator[Caller]:
    yield lambda call: run(root, *call.words, payload=call.payload)


@contextmanager
def mcp(root: Path) -> Iterator[Caller]:
    with mcp_server(root) as server, command(root) as by_command:
        yield lambda call: server.call(call) if call.tool else by_command(call)


@contextmanager
def python(root: Path) -> Iterator[Caller]:
    yield lambda call: blendgate.run(*call.words, payload=call.payload, project=root)


@contextmanager
def open_window(scene: Path, code: str = "") -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True) as screen:
        environment = {**os.environ, "DISPLAY": f":{screen.stdout.readline().strip() if screen.stdout else ''}"}
        words = [EXECUTABLE, str(scene), "--python-expr", f"{_NO_VIEWPORT}\n{code}\nprint('open', flush=True)"]
        with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE) as blender:
            try:
                if b"open\n" not in (blender.stdout or ()):
                    raise RuntimeError("the window did not open")
                time.sleep(3)
                yield blender
            finally:
                blender.kill()
                screen.kill()


@contextmanager
def window(root: Path) -> Iterator[Caller]:
    with open_window(root / "scene.blend"), command(root) as by_command:
        while (run(root, "status")["writer"] or {}).get("station") != "window":
            time.sleep(0.2)
        yield by_command
