"""MCP, files, plans, hooks, scripts and renders."""

import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path
from typing import Any

import baselines
from baselines import milliseconds
from interfaces import mcp_server
from measuring import COMMAND, cubes, project, row, run


def _call(*words: str | Path, given: bytes = b"") -> None:
    subprocess.run(words, input=given, stdout=subprocess.DEVNULL, check=True)


def mcp(folder: Path) -> None:
    baselines.small_scene()
    with project(folder / "small") as root, mcp_server(root) as server:
        ask = server.ask
        row(
            "MCP `status`; twice a ping, plus 2 ms",
            milliseconds(lambda: ask("tools/call", name="status"), 51),
            2 * milliseconds(lambda: ask("ping"), 51) + 2,
            1,
        )
        pairs = [
            (
                milliseconds(lambda: ask("tools/call", name="apply", arguments=cubes()), 1),
                milliseconds(lambda: run(root, "apply", payload=cubes()), 1),
            )
            for _ in range(9)
        ]
        row(
            "MCP `apply`, small; the CLI",
            sorted(ours for ours, _ in pairs)[4],
            sorted(theirs for _, theirs in pairs)[4],
            1,
        )


def files(folder: Path) -> None:
    baselines.small_scene()
    with project(folder / "small") as root:
        numbers, git = count(), ["git", "-C", str(root), "-c", "user.name=a", "-c", "user.email=a@example.org"]

        def by_git() -> None:
            (root / "b.txt").write_text(str(next(numbers)))
            _call(*git, "add", "b.txt")
            _call(*git, "commit", "-qm", "b")

        row(
            "`file write`; `git add` and `git commit`",
            milliseconds(lambda: run(root, "file", "write", "a.txt", "--content", str(next(numbers))), 15),
            milliseconds(by_git, 15),
            1,
        )
        faces = 10_000_000
        (model := folder / "big.stl").write_bytes(bytes(80) + faces.to_bytes(4, "little") + os.urandom(50 * faces))
        os.sync()
        theirs = milliseconds(lambda: _call("sh", "-c", 'cp "$0" "$0.copy" && sha256sum "$0.copy"', model), 1)
        os.sync()
        row(
            "`intake` of 500 MB kept out of git; `cp`, `sha256sum`",
            milliseconds(lambda: run(root, "intake", model, "--source", "a shop", "--licence", "LicenseRef-Shop"), 1),
            theirs,
            0.75,
        )
        model.write_bytes(content := bytes(80) + faces.to_bytes(4, "little") + os.urandom(50 * faces))
        os.sync()
        ours = milliseconds(lambda: run(root, "intake", model, "--own", "--name", "own"), 1)
        model.write_bytes(content[::-1])
        os.sync()
        script = 'cp "$0" "$1" && sha256sum "$1" && shift && "$@" add by-git.stl && "$@" commit -qm by-git'
        theirs = milliseconds(lambda: _call("sh", "-c", script, model, root / "by-git.stl", *git), 1)
        row("`intake` of 500 MB into git; the same, `git add` and `git commit`", ours, theirs, None)


def journal(folder: Path) -> None:
    """A project that keeps its documents, when it is new and after a thousand tasks."""
    baselines.small_scene()
    with project(folder / "small") as root, mcp_server(root) as server:
        run(root, "new", "--yes")
        heights = count()

        def call(tool: str, **arguments: Any) -> None:
            server.ask("tools/call", name=tool, arguments=arguments)

        def apply() -> None:
            call("apply", operations=[{"operation": "transform", "name": "Item1", "location": [3, 0, next(heights)]}])

        def task(applies: int = 0) -> None:
            call("change", action="begin", outcome="Lift it", objects=["Item1"])
            for _ in range(applies):
                apply()
            call("change", action="commit")

        verbs = {
            "`status`": lambda: run(root, "status"),
            "`log`": lambda: run(root, "log", "--limit", "10"),
            "MCP `apply`": apply,
            "MCP `begin` and `commit`": task,
        }
        new = {name: milliseconds(verb, 15) for name, verb in verbs.items()}
        first, events = milliseconds(lambda: run(root, "verify"), 3), run(root, "status")["entry"]
        while run(root, "status")["entry"] < 10_000:
            task(4)
        os.sync()
        for name, verb in verbs.items():
            row(f"{name} after 10,000 events; in a new project", milliseconds(verb, 15), new[name], None)
        checked = milliseconds(lambda: run(root, "verify"), 3)
        row("`verify`, for each of 10,000 events; in a new project", checked / 10_000, first / events, None)


def _step_and_submit(root: Path, size: int) -> float:
    root.mkdir()
    run(root, "plan", "start", payload={"objective": "Build", "advance": "pause_at_end"})
    steps = [
        {"seq": seq, "title": "Step", "spec": "Work. " * 20, "acceptance": "Done", "depends_on": [seq - 1][: seq - 1]}
        for seq in range(1, size + 1)
    ]
    for first in range(0, size, 1000):
        run(root, "plan", "add", payload={"steps": steps[first : first + 1000], "append": first > 0})
    return milliseconds(
        lambda: run(
            root,
            "plan",
            "submit",
            payload={"seq": run(root, "plan", "step")["step"]["seq"], "evidence": {"type": "exit_code", "value": 0}},
        ),
        9,
    )


def plans(folder: Path) -> None:
    row(
        "`step` and `submit`, 10,000 steps; 10 steps",
        _step_and_submit(folder / "long", 10_000),
        _step_and_submit(folder / "short", 10),
        2,
    )
    event = json.dumps(
        {"cwd": str(folder / "long"), "tool_name": "Bash", "tool_input": {"command": "git status | grep scene"}}
    ).encode()
    row(
        "A hook; `python3 -c pass`",
        milliseconds(lambda: _call(COMMAND, "hook", "pre-tool-use", given=event), 31),
        milliseconds(lambda: _call(sys.executable, "-c", "pass"), 31),
        0.5,
    )


def jobs(folder: Path) -> None:
    baselines.small_scene()
    (script := folder / "empty.py").write_text("def run(ctx): pass")
    start = "import bpy, os; {}; os._exit(0)"
    row(
        "An empty `exec`; starting Blender",
        milliseconds(lambda: run(folder, "exec", script)),
        milliseconds(lambda: _call(sys.executable, "-c", start.format("pass"))),
        1.3,
    )
    with project(folder / "small") as root:
        stage = [
            {"operation": "create_camera", "name": "Camera", "location": [0, -9, 4], "target": "Item3"},
            {"operation": "set_camera", "name": "Camera"},
            {"operation": "create_light", "name": "Sun", "light_type": "SUN"},
            {
                "operation": "render_settings",
                "engine": "CYCLES",
                "width": 480,
                "height": 270,
                "samples": 16,
                "denoise": False,
            },
        ]
        run(root, "apply", payload={"operations": stage})
        plain = (
            f"bpy.ops.wm.open_mainfile(filepath={str(root / 'scene.blend')!r}); s = bpy.context.scene; "
            f"s.frame_end = 12; s.render.filepath = {str(folder)!r} + '/'; bpy.ops.render.render(animation=True)"
        )
        shutil.rmtree(os.environ["BLENDGATE_HOME"], ignore_errors=True)
        ours = milliseconds(lambda: run(root, "render", "-o", "renders/frames", "--frames", "1-12"), 1)
        row(
            "`render` of 12 frames; plain Blender",
            ours,
            milliseconds(lambda: _call(sys.executable, "-c", start.format(plain)), 1),
            1.05,
        )
        still = start.format(plain.replace("animation=True", "write_still=True"))
        cold = milliseconds(lambda: _call(sys.executable, "-c", still), 3)
        run(root, "finalize")
        row("`seal`; Blender's start and the render", milliseconds(lambda: run(root, "seal"), 1), cold, 1.2)
        quick = still.replace("s.frame_end = 12", "s.cycles.samples = 4; s.cycles.use_denoising = True")
        row(
            "A warm `look`; starting Blender for it",
            milliseconds(lambda: run(root, "look", "--size", "480"), 3),
            milliseconds(lambda: _call(sys.executable, "-c", quick), 3),
            0.5,
        )
    if corpus := os.environ.get("BLENDGATE_CORPUS"):
        import bpy
        import ifcopenshell.geom

        from blendgate.ifc import building

        model: Any = ifcopenshell.open
        path = Path(corpus, "ifc/duplex.ifc")
        theirs = milliseconds(
            lambda: list(ifcopenshell.geom.iterate(ifcopenshell.geom.settings(), model(path), os.cpu_count() or 1)),
            3,
        )
        row(
            "IFC import; IfcOpenShell's geometry pass",
            milliseconds(lambda: building.build(path, bpy.context.scene.collection), 3),
            theirs,
            1.25,
        )
