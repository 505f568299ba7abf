import gzip
import os
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, ROOT, cube

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_commands_of_a_page_run(folder, page):
    here = folder()
    script = blocks(page, "sh").replace(" examples/", f" {shlex.quote(str(ROOT))}/examples/")
    environment = {**os.environ, "PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=here.root,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-300:] + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_and_the_other_commands_of_a_page_exist(folder, page):
    assert [
        link for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()) if not (page.parent / link).exists()
    ] == []
    for verb, rest in re.findall(r"^blendgate (file \w+|\w+)(.*)", blocks(page, "console"), re.MULTILINE):
        usage = folder().raw(*verb.split(), "--help")
        assert (usage.returncode, [flag for flag in re.findall(r"--[\w-]+", rest) if flag not in usage.stdout]) == (
            0,
            [],
        )


def test_the_tutorial_shows_real_output(folder, monkeypatch):
    monkeypatch.chdir((here := folder()).root)
    runpy.run_path(str(ROOT / "examples/tutorial-room.py"))
    environment = {**os.environ, "PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"}
    for step in ("\n" + blocks(ROOT / "docs/tutorial.md", "session")).split("\n$ ")[1:]:
        command, end, shown = step.partition("\nEND\n" if "<<" in step else "\n")
        done = subprocess.run(["bash", "-c", command + end], env=environment, capture_output=True, text=True)
        pattern = re.escape(shown.strip("\n")).replace("…", ".*")
        assert re.match(pattern, done.stdout + done.stderr, re.DOTALL), done
        assert (done.returncode != 0) == shown.startswith("error"), done
    here.assert_sound()


@pytest.mark.parametrize("name", ["format-1", "format-1-scripts", "format-2"])
def test_a_project_of_a_released_format_opens_verifies_and_goes_on(folder, name):
    project = folder()
    project.git("clone", "-q", Path(__file__).with_name(f"{name}.bundle"), ".")
    project.assert_sound()
    released, status = project.head(), project.ok("status")
    assert (status["stage"], status["outside"], status["round"]["verdict"]) == ("complete", None, "PASS")
    for script in (project.root / ".blendgate/scripts").glob("*.py"):
        assert project.ok("exec", script.stem[:12], "--yes")["result"] == 7
    project.reply("upgrade", "--yes")
    project.ok("begin", payload={"outcome": "More", "objects": ["More"]})
    project.apply(cube("More", [4, 0, 1]))
    project.git("merge-base", "--is-ancestor", released, "HEAD")
    project.assert_sound()


def test_a_plan_of_format_1_goes_on(folder):
    here = folder()
    (here.root / ".blendgate/local").mkdir(parents=True)
    database = gzip.decompress(Path(__file__).with_name("format-1-plans.redb.gz").read_bytes())
    (here.root / ".blendgate/local/plans.redb").write_bytes(database)
    assert here.ok("plan", "step")["step"]["seq"] == 2
    here.ok("plan", "submit", '{"seq": 2, "evidence": {"type": "exit_code", "value": 0}}')
