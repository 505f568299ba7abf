import json
import os
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest
from harness import PYTHON, ROOT, cube, is_running, program, wait_for

SPEC = (
    "Do this step's work in full, as its title says, with nothing left over for "
    "a later step, and then give the evidence."
)
PASS, FAIL = {"type": "exit_code", "value": 0}, {"type": "exit_code", "value": 1}


def step(seq, **fields):
    return {"seq": seq, "title": f"Step {seq}", "spec": SPEC, "acceptance": "It is done", **fields}


def planned(project, *steps, **start):
    project.ok("plan", "start", payload={"objective": "Build", "advance": "pause_at_end", **start})
    project.ok("plan", "add", payload={"steps": steps})
    return project


def submit(project, seq, evidence, **fields):
    return project.ok("plan", "submit", payload={"seq": seq, "evidence": evidence, **fields})


def test_all_faults_of_a_plan_come_back_at_once(folder):
    here = folder()
    here.ok("plan", "start", '{"objective": "Build"}')
    steps = [
        step(1, spec="short"),
        step(2, acceptance=""),
        step(3, depends_on=[9]),
        step(4, depends_on=[5]),
        step(5, depends_on=[4]),
    ]
    message = here.refused("invalid-input", "plan", "add", payload={"steps": steps})["message"]
    assert all(word in message for word in ("100", "acceptance", "9", "cycle")), message
    here.refused("wrong-state", "plan", "start", '{"objective": "Another"}')


def test_a_step_gets_only_its_inputs_and_a_resend_counts_once(folder):
    here = planned(folder(), step(1, produces=["size"]), step(2, depends_on=[1]))
    here.ok("plan", "step")
    assert not here.reply("plan", "submit", payload={"seq": 1})["ok"]
    first, again = (submit(here, 1, PASS, output={"size": 3}, idempotency_key="a") for _ in range(2))
    assert (first == again, first["step"]["seq"], "3" in json.dumps(first["step"]["inputs"])) == (True, 2, True)
    submit(here, 2, PASS)
    here.refused("needs-user", "plan", "confirm")
    here.ok("plan", "confirm", "--yes")
    assert here.ok("plan", "finalize")["stage"] == "finished"


def test_failures_lead_to_replans_and_then_to_a_person(folder):
    here = planned(folder(), step(1), step(2, depends_on=[1]))
    here.ok("plan", "step")
    assert submit(here, 1, {"type": "assertion"})["result"] == "failed"
    for attempt in range(2, 10):
        result = submit(here, 1, FAIL)["result"]
        if attempt in (3, 6):
            assert not here.reply(
                "plan", "replan", payload={"seq": 1, "spec": SPEC + " Again.", "acceptance": "Anything"}
            )["ok"]
            here.ok("plan", "replan", payload={"seq": 1, "spec": f"{SPEC} Try {attempt}."})
    assert (result, here.ok("plan", "status")["blocked_steps"]) == ("blocked", [1, 2])


def test_a_diff_needs_a_verdict_on_the_very_same_evidence(folder):
    here, diff = planned(folder(), step(1)), {"type": "diff", "diff": "+a"}
    here.ok("plan", "step")
    here.ok("plan", "verify", payload={"seq": 1, "evidence": diff})
    here.refused(
        "wrong-state", "plan", "submit", payload={"seq": 1, "evidence": {**diff, "diff": "+b"}, "verdict": "pass"}
    )
    assert submit(here, 1, diff, verdict="pass")["result"] == "passed"


def test_a_check_command_runs_only_once_confirmed_and_outranks_the_claim(folder):
    here = planned(folder(), step(1, check=["sh", "-c", "test -f made"]))
    here.ok("plan", "step")
    here.refused("needs-user", "plan", "submit", payload={"seq": 1, "evidence": PASS})
    here.ok("plan", "confirm", "--yes")
    assert submit(here, 1, PASS)["result"] == "failed"
    (here.root / "made").touch()
    assert submit(here, 1, FAIL)["machine_checked"]


def test_a_unit_is_handed_out_together_and_each_step_gives_its_evidence(folder):
    here = planned(folder(), step(1), step(2, depends_on=[1]), step(3))
    here.ok("plan", "unit", payload={"seqs": [1, 2]})
    handed = here.ok("plan", "step")
    assert (handed["step"]["seq"], [each["seq"] for each in handed["unit"]]) == (1, [2])
    assert [submit(here, seq, PASS)["step"]["seq"] for seq in (1, 2)] == [2, 3]


def test_a_step_is_amended_until_it_has_a_submission_and_never_into_a_cycle(folder):
    here = planned(folder(), step(1), step(2, depends_on=[1]))
    assert "cycle" in here.refused("invalid-input", "plan", "amend", payload={"seq": 1, "depends_on": [2]})["message"]
    here.ok("plan", "amend", payload={"seq": 1, "acceptance": "It shines"})
    assert here.ok("plan", "step")["step"]["acceptance"] == "It shines"
    submit(here, 1, FAIL)
    here.refused("wrong-state", "plan", "amend", payload={"seq": 1, "acceptance": "Anything"})


@pytest.mark.parametrize(
    ("advance", "after_pass", "after_failure"),
    [("pause_each", None, 2), ("pause_on_failure", 2, 2), ("pause_at_end", 2, 3)],
)
def test_the_advance_policy_says_what_follows_a_pass_and_a_failure(folder, advance, after_pass, after_failure):
    here = planned(folder(), step(1), step(2), step(3), advance=advance)
    here.ok("plan", "step")
    assert (submit(here, 1, PASS)["step"] or {}).get("seq") == after_pass
    here.ok("plan", "confirm", "--yes")
    here.ok("plan", "step")
    assert submit(here, 2, FAIL)["step"]["seq"] == after_failure


def test_the_final_check_brings_back_a_step_that_no_longer_holds(project):
    wanted = {"scope": {"objects": ["A"]}, "expect": [{"check": "exists", "object": "A"}]}
    planned(project, step(1, **wanted)).ok("plan", "step")
    assert "plan submit" in project.reply("apply", payload=cube("A"))["instruction"]
    submit(project, 1, PASS)
    project.ok("revert")
    project.ok("plan", "confirm", "--yes")
    assert project.ok("plan", "finalize")["stage"] == "running"
    assert "no longer holds" in project.ok("plan", "step")["step"]["last_failure"]
    project.ok("plan", "abandon")
    assert project.ok("status")["change"] is None


def test_the_example_room_runs_as_a_plan(project):
    planned(project, *json.loads((ROOT / "examples/room/plan.json").read_text())["steps"])
    for seq, batch in enumerate(["1-shell", "2-furniture", "3-shots"], 1):
        assert project.ok("plan", "step")["step"]["seq"] == seq
        assert submit(project, seq, PASS)["result"] == "failed"
        killed = project.start("apply", ROOT / f"examples/room/{batch}.json", "--key", batch)
        killed.kill()
        killed.wait()
        project.ok("plan", "resume")
        project.ok("apply", ROOT / f"examples/room/{batch}.json", "--key", batch)
        assert submit(project, seq, PASS)["result"] == "passed"
    assert project.ok("plan", "status")["machine_checked"] == 3
    project.assert_sound()


def hook(project, name, **event):
    return project.raw("hook", name, stdin=json.dumps({"cwd": str(project.root), **event}).encode())


def test_the_hooks_hold_an_agent_to_its_step(project):
    def tool(name, path):
        return hook(
            project, "pre-tool-use", tool_name=name, tool_input={"file_path": str(project.root / path)}
        ).returncode

    planned(project, step(1, references=["one.md"]), step(2, references=["two.md"]))
    assert tool("Write", "a.txt") == 2
    project.ok("plan", "step")
    assert [
        tool("Read", "one.md"),
        tool("Read", "two.md"),
        tool("Write", "scene.blend"),
        hook(project, "stop").returncode,
    ] == [0, 2, 2, 0]
    assert [tool("Write", "a.txt"), hook(project, "stop").returncode] == [0, 2]
    assert hook(project, "stop", stop_hook_active=True).returncode == 0
    project.ok("plan", "replan", payload={"seq": 1, "escalate": True})
    assert [hook(project, "stop").returncode, project.raw("hook", "pre-tool-use", stdin=b"{").returncode] == [0, 2]


@pytest.mark.skipif(os.name == "nt", reason="its check is a Unix program")
def test_a_running_check_holds_up_no_hook(project):
    planned(project, step(1, check=["sh", "-c", "touch began; until test -f go; do sleep 0.02; done"]))
    project.ok("plan", "confirm", "--yes")
    project.ok("plan", "step")
    submitting = project.start("plan", "submit", '{"seq": 1}')
    try:
        wait_for((project.root / "began").exists)
        stop = project.start("hook", "stop", stdin=subprocess.PIPE)
        stop.communicate(b"{}", timeout=20)
    finally:
        (project.root / "go").touch()
    assert (stop.returncode, submitting.wait(20)) == (0, 0)


def test_closing_the_terminal_ends_a_check(folder):
    here = planned(folder(), step(1, check=["sh", "-c", "echo $$ > part; mv part pid; sleep 100"]))
    here.ok("plan", "confirm", "--yes")
    here.ok("plan", "step")
    with ExitStack() as ends:
        terminal = [ends.enter_context(open(end, "wb")) for end in os.openpty()][1]
        submitting = here.start("plan", "submit", '{"seq": 1}', stderr=terminal)
        wait_for((here.root / "pid").exists)
        submitting.send_signal(signal.SIGHUP)
        submitting.wait(20)
    wait_for(lambda: not is_running((here.root / "pid").read_text().strip()), 5)


def test_the_open_change_is_that_of_the_step_in_hand(hosted):
    planned(hosted, step(1, scope={"objects": ["A"]}), step(2)).ok("plan", "step")
    hosted.ok("plan", "amend", payload={"seq": 1, "scope": {"objects": ["A", "B"]}})
    hosted.ok("plan", "step")
    hosted.apply(cube("B"))
    assert hosted.ok("plan", "replan", payload={"seq": 1, "escalate": True})["step"]["seq"] == 2
    assert hosted.ok("status")["change"] is None
    hosted.apply(cube("C"))


def test_the_shell_policy(project):
    project.apply(cube("A"))
    wrong, table = (
        [],
        [line.split(" ", 1) for line in Path(__file__).with_name("shell_commands.txt").read_text().splitlines()],
    )
    for wanted, command in table:
        done = hook(project, "pre-tool-use", tool_name="Bash", tool_input={"command": command})
        ruling = (
            "deny"
            if done.returncode == 2
            else json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"]
            if done.stdout
            else "pass"
        )
        wrong += [f"{command}: {ruling}"] * (ruling != wanted)
    assert (len(table) >= 100, wrong) == (True, [])


@pytest.fixture
def served(folder):
    here = folder()
    here.key = here.ok("key")["key"]
    server = here.start("--json", "serve", "--address", "127.0.0.1:0", stdout=subprocess.PIPE)
    here.url = json.loads(server.stdout.readline())["data"]["url"]
    yield here
    server.kill()


def curl(*words):
    return subprocess.run(
        [program("curl"), "-s", "--noproxy", "*", *words], capture_output=True, text=True, check=True
    ).stdout


def test_a_plan_runs_on_urls_alone(served):
    token = json.loads(curl("-H", f"Authorization: Bearer {served.key}", "-d", "{}", f"{served.url}/v1/session"))[
        "data"
    ]["token"]

    def get(action, **query):
        return curl(f"{served.url}/t/{token}/{action}?{urlencode(query)}")

    assert get("start", objective="Build", environment="chat") == get("start", objective="Build", environment="chat")
    steps = {f"s{seq}_{name}": value for seq in (1, 2) for name, value in step(seq).items() if name != "seq"}
    assert "error[forbidden]" in get("plan", **steps, s1_check="touch made")
    assert "error" not in get("plan", **steps, s2_deps="1")
    assert "title: Step 1" in get("step")
    first, again = (
        json.loads(get("submit", seq=1, evidence_type="assertion", format="json"))["data"] for _ in range(2)
    )
    assert (first == again, first["flagged"], first["step"]["seq"]) == (True, True, 2)
    assert "whoami" in get("nonsense")
    assert "error[forbidden]" in get("session")
    get("revoke")
    assert "revoked" in get("status")


def test_the_server_keeps_to_its_openapi_document(served):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    words = [
        "run",
        f"{served.url}/openapi.json",
        "-H",
        f"Authorization: Bearer {served.key}",
        "--checks",
        checks,
        "--seed",
        "1",
        "-n",
        "8",
        "--phases",
        "fuzzing",
    ]
    if not (program := Path(PYTHON).with_name("schemathesis")).exists():
        pytest.skip("schemathesis is not installed")
    done = subprocess.run([program, *words], cwd=served.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]
