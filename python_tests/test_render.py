import json
import os
import signal
import subprocess
from pathlib import Path

import bpy
import pytest
from harness import BLENDER, PYTHON, STAGE, frame_count, load, op, program, save, sha256, tone, wait_for
from PIL import Image


@pytest.fixture
def shot(project):
    project.apply(*STAGE)
    project.env["BLENDGATE_PROGRESS_FILE"] = str(project.root.parent / "progress")
    project.env["BLENDGATE_HOME"] = str(project.root.parent / "home")
    (project.root.parent / "progress").touch()
    return project


def rendered(project):
    records = map(json.loads, (project.root.parent / "progress").read_text().split("\n")[:-1])
    return [(record["done"], record["total"]) for record in records if record["phase"] == "render"]


def test_frames_are_reused_until_the_scene_changes(shot):
    before = sha256(shot.scene)
    assert shot.ok("render", "-o", "renders/a.jpg")["reused"] == 0
    assert Image.open(shot.root / "renders/a.jpg").format == "JPEG"
    shot.ok("render", "-o", "renders/a.png")
    assert (shot.ok("render", "-o", "renders/a.mp4", "--frames", "1-3")["reused"], sha256(shot.scene)) == (1, before)
    assert frame_count(shot.root / "renders/a.mp4") == 3
    shot.apply(op("transform", name="Box", location=[1, 0, 0.5]))
    assert shot.ok("render", "-o", "renders/b.png")["reused"] == 0
    shot.assert_sound()


def test_the_count_is_exact_with_a_step_layers_and_motion_blur(shot):
    load(shot.scene)
    bpy.context.scene.view_layers.new("Second")
    bpy.context.scene.render.use_motion_blur = True
    shot.ok(
        "render", save(shot.root.parent / "layers.blend"), "-o", shot.root.parent / "frames", "--frames", "101-110:3"
    )
    assert sorted(set(rendered(shot))) == [(done, 4) for done in range(5)]
    assert sorted(file.name for file in (shot.root.parent / "frames").glob("*.png")) == [
        "0101.png",
        "0104.png",
        "0107.png",
        "0110.png",
    ]


def test_a_master_scene_keeps_its_sound(shot):
    from blendgate import compat

    load(shot.scene)
    master, played = bpy.data.scenes.new("Master"), bpy.context.scene
    master.render.resolution_x, master.render.resolution_y, master.frame_end = 64, 48, 4
    strips = compat.strips(master.sequence_editor_create())
    strips.new_scene("Shot", played, 1, 1)
    if not bpy.app.build_options.audaspace:
        pytest.skip("this Blender has no sound")
    strips.new_sound("Tone", str(tone(shot.root.parent / "tone.wav")), 2, 1)
    video = shot.ok(
        "render", save(shot.root.parent / "master.blend"), "--scene", "Master", "-o", shot.root.parent / "cut.mp4"
    )["path"]
    assert (frame_count(video), sorted(set(rendered(shot)))) == (4, [(done, 4) for done in range(5)])
    assert "Audio: aac" in subprocess.run([program("ffprobe"), video], capture_output=True, text=True).stderr


@pytest.mark.skipif(not bpy.app.build_options.audaspace, reason="this Blender has no sound")
def test_a_speaker_is_heard_and_stepped_frames_keep_time_with_it(shot):
    path = shot.ok("intake", tone(shot.root.parent / "tone.wav"), "--own")["assets"][0]["path"]
    shot.apply(op("import_audio", name="Radio", path=path))
    video = shot.ok("render", "-o", "renders/a.mp4", "--frames", "1-12:4")["path"]
    words = [program("ffmpeg"), "-i", video, "-af", "volumedetect", "-f", "null", "-"]
    loudest = subprocess.run(words, capture_output=True, text=True).stderr.split("max_volume:")[1].split()[0]
    assert (frame_count(video), float(loudest) > -60) == (12, True)


def test_plain_blender_reports_an_animation_once_the_extension_is_on(shot):
    shot.apply(op("render_settings", frame_end=3))
    shot.env["BLENDER_USER_RESOURCES"] = str(shot.root.parent / "user")
    shot.ok("setup", "blender")
    as_module = (
        "import bpy, addon_utils, os, sys; addon_utils.enable('bl_ext.user_default.blendgate'); "
        "bpy.ops.wm.open_mainfile(filepath=sys.argv[1]); "
        "bpy.context.scene.render.filepath = sys.argv[2]; bpy.ops.render.render(animation=True); os._exit(0)"
    )
    frames = f"{shot.root.parent}/plain/"
    words = ["-c", as_module, shot.scene, frames] if BLENDER == PYTHON else ["-b", shot.scene, "-o", frames, "-a"]
    subprocess.run([BLENDER, *words], env={**os.environ, **shot.env}, check=True, timeout=60)
    assert sorted(set(rendered(shot))) == [(done, 3) for done in range(4)]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_render_leaves_no_video_and_resumes(shot, how):
    words = ("render", "-o", "renders/turn.mp4", "--turntable", "--frames", "1-30")
    process = shot.start(*words)
    wait_for(lambda: any(done >= 2 for done, _ in rendered(shot)))
    process.send_signal(how)
    assert (process.wait(20) != 0, (shot.root / "renders/turn.mp4").exists()) == (True, False)
    assert shot.ok(*words)["reused"] >= 2
    assert frame_count(shot.root / "renders/turn.mp4") == 30
    shot.assert_sound()


def test_another_farms_frames_are_assembled_only_if_all_are_there(shot):
    shot.ok("render", "-o", "renders/first", "--frames", "1-2")
    words = ("render", "-o", "renders/all.mp4", "--frames", "1-3", "--assemble", "renders/first")
    assert "the first being 3" in shot.refused("operation-failed", *words)["message"]
    shot.ok("render", "-o", "renders/second", "--frames", "3")
    assert frame_count(shot.ok(*words, "renders/second")["path"]) == 3


def test_every_frame_arrives_once_though_a_worker_is_killed(shot):
    dask, address = str(Path(PYTHON).with_name("dask")), shot.root.parent / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", str(address)]
    options = {"stderr": subprocess.DEVNULL, "start_new_session": True, "cwd": shot.root.parent}
    cluster = [
        subprocess.Popen([dask, "scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", *common], **options)
    ]
    try:
        cluster += [
            subprocess.Popen([dask, "worker", "--nthreads", "1", "--no-nanny", *common], **options) for _ in range(2)
        ]
        wait_for(lambda: address.exists() and address.read_text().endswith("}"))
        process = shot.start(
            "render",
            "-o",
            "renders/farm.mp4",
            "--frames",
            "1-8",
            "--scheduler",
            json.loads(address.read_text())["address"],
        )
        wait_for(lambda: any(done for done, _ in rendered(shot)) or process.poll() is not None)
        os.killpg(cluster[1].pid, signal.SIGKILL)
        assert process.wait(120) == 0
        assert (rendered(shot), frame_count(shot.root / "renders/farm.mp4")) == ([(done, 8) for done in range(9)], 8)
        farm = "--scheduler", json.loads(address.read_text())["address"]
        shot.ok("render", "-o", "renders/layers.exr", "--passes", "depth", *farm)
        assert b".Depth.Z" in (shot.root / "renders/layers.exr").read_bytes()
    finally:
        for member in cluster:
            member.kill()
