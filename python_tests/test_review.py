import json
import os
import subprocess

import pytest
from harness import PYTHON, STAGE, op, program

REQUIREMENTS = (
    '# Requirements\n\n## REQ-01 The box stands on the floor\n\n```expect\n{"check": '
    '"rests_on", "object": "Box", "on": "Floor"}\n```\n'
)
GRADER = """import json, os
print(json.dumps({"verdict": "PASS", "scene_hash": os.environ["BLENDGATE_SCENE_HASH"],
    "evidence_key": os.environ["BLENDGATE_EVIDENCE_KEY"],
    "summary": "<script>document.title = 'ran'</script>",
    "requirements": [{"id": "REQ-01", "result": "pass"}]}))"""


def under_review(project, *flags, grader=None):
    (project.root / "Documents").mkdir()
    (project.root / "Documents/REQUIREMENTS.md").write_text(REQUIREMENTS)
    if grader is not None:
        with (project.root / "blendgate.toml").open("a") as config:
            config.write(f'\n[[graders]]\nname = "visual"\nfocus = "The picture"\ncommand = {json.dumps(grader)}\n')
    project.ok("register", "--review", "all", "--yes", *flags)
    project.ok("begin", payload={"outcome": "A <b>stage</b>", "objects": ["*"], "scenes": ["Scene"]})
    project.apply(*STAGE)
    return project


def sealed(project):
    project.ok("look", "--size", "64")
    project.ok("finalize")
    return project.ok("seal")


def verdict(project):
    project.ok("grade")
    return project.ok("review")["verdict"]


def test_a_failed_round_is_fixed_and_the_project_completes(project, tmp_path):
    under_review(project, grader=[PYTHON, "-c", GRADER])
    project.apply(op("transform", name="Box", location=[0, 0, 0.7]))
    sealed(project)
    assert verdict(project) == "CHANGES_REQUIRED"
    project.refused("wrong-state", "commit")
    project.apply(op("transform", name="Box", location=[0, 0, 0.5]))
    sealed(project)
    assert verdict(project) == "PASS"
    for verb in ("commit", "checkpoint", "complete"):
        project.ok(verb)
    project.assert_sound()
    project.ok("report", "--output", tmp_path / "report.html")
    words = [
        program("chromium"),
        "--headless",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        f"--user-data-dir={tmp_path / 'browser'}",
        "--disable-background-networking",
        "--dump-dom",
        (tmp_path / "report.html").as_uri(),
    ]
    page = subprocess.run(words, capture_output=True, text=True, timeout=60).stdout
    assert ("&lt;b&gt;stage" in page, "<title>ran" in page, "data:image/png" in page) == (True, False, True)


def test_an_edit_after_the_pass_makes_it_stale(project):
    sealed(under_review(project))
    assert verdict(project) == "PASS"
    project.apply(op("transform", name="Box", location=[1, 0, 0.5]))
    assert "stale" in project.refused("wrong-state", "commit")["message"]


def test_altered_evidence_is_found(project):
    picture = project.root / sealed(under_review(project))["pictures"][0]
    assert verdict(project) == "PASS"
    picture.chmod(0o644)
    picture.write_bytes(picture.read_bytes() + b"x")
    project.refused("altered", "commit")
    assert picture.name in project.refused("altered", "verify")["message"]


@pytest.mark.parametrize(
    "code", ["raise SystemExit(1)", "print('PASS')", GRADER.replace('os.environ["BLENDGATE_SCENE_HASH"]', '"0" * 64')]
)
def test_a_grader_that_fails_is_no_pass(project, code):
    sealed(under_review(project, grader=[PYTHON, "-c", code]))
    project.reply("grade")
    assert project.reply("review").get("data", {}).get("verdict") != "PASS"
    project.refused("wrong-state", "commit")


def test_only_the_user_approves(project):
    sealed(under_review(project, "--autonomy", "partial"))
    assert verdict(project) == "PASS"
    project.refused("wrong-state", "commit")
    project.refused("needs-user", "--role", "orchestrator", "approve", "--yes")
    project.ok("approve", "--yes")
    project.ok("commit")


def test_an_edited_journal_is_found(project):
    project.apply(*STAGE, outcome="First words")
    journal = next(file for file in (project.root / ".blendgate").rglob("*.jsonl") if "First words" in file.read_text())
    journal.write_text(journal.read_text().replace("First words", "Other words", 1))
    project.refused("altered", "verify")


def test_the_pages_follow_the_journal_through_resumed_tasks_and_other_branches(hosted):
    def task(outcome, *ending, **fields):
        hosted.ok("begin", payload={"outcome": outcome, "objects": ["*"], **fields})
        hosted.apply(op("create_empty", name=outcome))
        hosted.ok(*ending)

    task("Before", "commit")
    hosted.ok("new", "--yes")
    task("Half", "abandon", "--keep")
    hosted.git("branch", "earlier")
    task("Between", "commit")
    hosted.git("switch", "earlier")
    task("Elsewhere", "commit")
    task("Rest", "abandon", resume=2)
    tracker = (hosted.root / "Documents/TASKSTRACKER.md").read_text()
    assert [word in tracker for word in ("Before", "Elsewhere", "taken up again", "Between")] == [True] * 3 + [False]
    hosted.assert_sound()


def test_what_a_failing_grader_printed_reaches_the_caller_and_not_the_journal(project):
    sealed(under_review(project, grader=[PYTHON, "-c", "import os; raise SystemExit(os.environ['KEY'])"]))
    project.env["KEY"] = "a secret"
    assert "a secret" in json.dumps(project.ok("grade"))
    log = json.dumps(project.ok("log", "--all"))
    assert ("its command failed" in log, "a secret" in log) == (True, False)


def test_a_hosts_settings_need_not_be_committed_for_a_checkpoint(staged):
    staged.ok("setup", "claude-code")
    staged.ok("checkpoint")
    (staged.root / "notes.txt").touch()
    assert staged.refused("wrong-state", "checkpoint")["details"]["paths"] == ["notes.txt"]


def test_giving_a_project_its_documents_does_not_drop_a_policy(project):
    assert "register --review all" in project.refused("invalid-input", "new", "--review", "all")["instruction"]


def test_undoing_a_resumed_change_leaves_its_earlier_work_unfinished(project):
    under_review(project).ok("abandon", "--keep")
    project.ok("begin", payload={"outcome": "Go on", "objects": ["*"], "resume": 1})
    project.apply(op("create_empty", name="Later"))
    project.ok("abandon", "--revert")
    assert ("Later" in project.objects(), list(project.ok("status")["work_in_progress"])) == (False, ["2"])


def test_a_grader_finds_its_script_in_the_project(project):
    (project.root / "judge.py").write_text(GRADER)
    sealed(under_review(project, grader=[PYTHON, "judge.py"]))
    assert verdict(project) == "PASS"
