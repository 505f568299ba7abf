import json
import os
import random
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import STAGE, cube, op, program, sha256
from PIL import Image

KILLS = int(os.environ.get("BLENDGATE_KILLS", "20"))


def blenders_of(project):
    def serves(process):
        try:
            return (
                json.dumps(str(project.root), ensure_ascii=False).encode()
                in (process / "environ").read_bytes().partition(b"BLENDGATE_JOB")[2].partition(b"\0")[0]
            )
        except OSError:
            return False

    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if serves(process)]


def children_of(process):
    return map(int, subprocess.run([program("pgrep"), "-P", str(process.pid)], capture_output=True).stdout.split())


def test_a_kill_at_any_moment_loses_nothing_acknowledged(project, tmp_path):
    chance, acknowledged, usual = random.Random(7), [], {}
    interrupted = 0
    project.ok("register", "--allow-scripts", "--yes")
    project.apply(*STAGE)
    for turn in range(-5, KILLS):
        verb, name = ["apply", "exec", "seal", "intake", "commit"][turn % 5], f"K{turn + 5}"
        project.ok("begin", payload={"outcome": name, "objects": ["K*", "Box"], "paths": ["assets"]})
        project.apply(op("transform", name="Box", location=[turn / 1000, 0, 0.5]))
        (tmp_path / "batch.json").write_text(
            json.dumps(
                {
                    "operations": [
                        cube(f"{name}{part}", [turn * 3 + 30, 3 * index, 1]) for index, part in enumerate("ab")
                    ]
                }
            )
        )
        (tmp_path / "script.py").write_text(
            f"import bpy\ndef run(ctx):\n for part in 'ab': "
            f"bpy.context.scene.collection.objects.link(bpy.data.objects.new('{name}' "
            f"+ part, None))"
        )
        Image.new("RGB", (turn + 6, 1)).save(tmp_path / f"{name}.png")
        words = {
            "apply": [tmp_path / "batch.json"],
            "exec": [tmp_path / "script.py", "--apply"],
            "intake": [tmp_path / f"{name}.png", "--own"],
        }.get(verb, [])
        if verb == "seal":
            project.ok("look", "--size", "64")
            project.ok("finalize")
        began, process = time.monotonic(), project.start(verb, *words, stdout=subprocess.DEVNULL)
        if turn >= 0:
            at_blender = chance.random() < 0.3
            time.sleep(chance.uniform(0, 1.1 * usual[verb]))
            for pid in {*blenders_of(project), *children_of(process)} if at_blender else [process.pid]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        succeeded = process.wait(60) == 0
        assert succeeded or turn >= 0
        interrupted += not succeeded
        usual.setdefault(verb, time.monotonic() - began)
        acknowledged += [f"{name}a"] * (succeeded and verb in ("apply", "exec"))
        project.reply("abandon", "--keep")
        objects = project.objects()
        assert (f"{name}a" in objects, set(acknowledged) - set(objects)) == (f"{name}b" in objects, set())
        assert verb != "intake" or not succeeded or (project.root / f"assets/images/{name}.png").exists()
        project.assert_sound()
    print(f"{interrupted} of {KILLS} calls were cut short")
    assert interrupted > KILLS / 10


def test_eight_clients_at_once(project, tmp_path):
    for number in range(8):
        (tmp_path / f"{number}.json").write_text(json.dumps({"operations": [cube(f"C{number}", [3 * number, 0, 1])]}))
    before, clients = project.commits(), [project.start("apply", tmp_path / f"{number}.json") for number in range(8)]
    assert ([client.wait(90) for client in clients], len(project.objects()), project.commits() - before) == (
        [0] * 8,
        8,
        8,
    )
    project.assert_sound()


@pytest.fixture
def small_disk(folder):
    here = folder("disk")
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", here.root], capture_output=True).returncode:
        pytest.skip("this user may not mount a disk")
    here.ok("init", "--yes")
    yield here
    here.close()
    subprocess.run(["umount", "--lazy", here.root], check=True)


def test_a_full_disk_leaves_nothing_half_done(small_disk):
    small_disk.apply(cube("First"))
    refused = 0
    for number, room in enumerate([0, 8, 64, 256, 400, 512, 600, 700, 900, 2048]):
        free = os.statvfs(small_disk.root)
        (filler := small_disk.root / ".git/filler").write_bytes(bytes(free.f_bavail * free.f_frsize - room * 1024))
        reply = small_disk.reply("apply", payload={"operations": [cube(f"C{number}", [3 * number + 3, 0, 1])]})
        filler.unlink()
        refused += not reply["ok"]
        assert (reply.get("code", "disk-full"), f"C{number}" in small_disk.objects()) == ("disk-full", reply["ok"]), (
            reply
        )
        small_disk.assert_sound()
    assert 0 < refused < 10


def test_a_read_only_disk_is_named(small_disk):
    before = sha256(small_disk.scene)
    subprocess.run(["mount", "-o", "remount,ro", small_disk.root], check=True)
    assert "ead-only" in small_disk.reply("apply", payload={"operations": [cube("A")]})["message"]
    assert sha256(small_disk.scene) == before
    small_disk.ok("status")


def test_many_applies_in_one_blender_keep_its_memory_flat(project):
    def megabytes(applies):
        for turn in range(applies):
            project.apply(op("transform", name="Box", location=[turn / 1000, 0, 0.5]))
        (pid,) = blenders_of(project)
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    project.apply(*STAGE)
    warm, later = megabytes(20), megabytes(int(os.environ.get("BLENDGATE_APPLIES", "100")))
    print(f"{warm:.1f} MB, then {later:.1f} MB")
    assert later - warm < 10
    project.assert_sound()
