"""What scripts, renders and exports make, and what they read to make it."""

import subprocess

import bpy
from harness import load, picture, save, script, sha256, wait_for

from blendgate import compat

WRITE = script("(ctx.output_dir / 'a.txt').write_text('new')")
SHOP = ("--source", "a shop", "--licence", "LicenseRef-Shop", "--yes")


def kept(project):
    return [file.read_text() for file in (project.root / ".blendgate/local/discarded").rglob("*.*")]


def test_another_files_render_replaces_nothing_in_the_project_unseen(scripted, tmp_path):
    other = tmp_path / "other.blend"
    other.write_bytes(scripted.scene.read_bytes())
    asset = scripted.ok("intake", picture(tmp_path / "wood.png"), "--own")["assets"][0]["path"]
    scripted.refused("forbidden", "render", other, "-o", asset)
    scripted.refused("forbidden", "render", "-o", asset)
    (scripted.root / "mine.png").write_text("mine")
    assert scripted.ok("render", other, "-o", "mine.png")["commit"] == scripted.head()
    assert kept(scripted) == ["mine"]
    scripted.assert_sound()


def test_a_look_keeps_the_picture_that_it_replaces(staged):
    (staged.root / "reference.png").write_text("mine")
    staged.ok("look", "--size", "32", "-o", "reference.png")
    assert kept(staged) == ["mine"]


def test_several_pictures_are_reported_by_their_folder(scripted):
    path = scripted.ok("render", "-o", "renders/a.png", "--frames", "1-2")["path"]
    assert sorted(file.name for file in (scripted.root / path).iterdir()) == ["a0001.png", "a0002.png"]


def test_two_passes_in_one_folder_are_not_assembled(scripted, tmp_path):
    for name in ("beauty_0001.png", "depth_0001.png"):
        picture(tmp_path / name)
    words = ("render", "-o", "renders/a.png", "--frames", "1", "--assemble", tmp_path)
    assert "both frame 1" in scripted.refused("invalid-input", *words)["message"]


def test_a_script_does_not_begin_if_git_could_not_take_its_outputs(scripted, tmp_path):
    scripted.git("reset", "-q", "HEAD~1")
    scripted.env["BLENDGATE_PROGRESS_FILE"] = str(progress := tmp_path / "progress")
    progress.touch()
    scripted.refused("git", "exec", "-", "-o", tmp_path / "out", stdin=script("ctx.progress('began', 0, 1)"))
    assert "began" not in progress.read_text()


def test_outputs_outlast_a_reset_during_the_run(scripted, tmp_path):
    (gate := tmp_path / "gate").touch()
    scripted.env["BLENDGATE_PROGRESS_FILE"] = str(progress := tmp_path / "progress")
    progress.touch()
    body = "import time\nctx.progress('began', 0, 1)\nwhile not ctx.inputs[0].read_text():\n    time.sleep(0.01)\n"
    (source := tmp_path / "slow.py").write_bytes(script(body + "(ctx.output_dir / 'a.txt').write_text('new')"))
    process = scripted.start("exec", source, "--input", gate, "-o", tmp_path / "out", stderr=subprocess.PIPE, text=True)
    wait_for(lambda: "began" in progress.read_text())
    scripted.git("reset", "-q", "HEAD~1")
    gate.write_text("go")
    folder = process.communicate(timeout=60)[1].split("for a week in ")[1].splitlines()[0]
    assert ((tmp_path / folder / "a.txt").read_text(), (tmp_path / "out").exists()) == ("new", False)


def test_a_script_that_edits_delivers_its_files_and_the_scene_finds_them(scripted):
    scripted.ok("begin", payload={"outcome": "Bake", "data": ["image:Baked"], "paths": ["textures"]})
    body = """
        import bpy
        image = bpy.data.images.new("Baked", 4, 4)
        image.filepath_raw, image.use_fake_user = str(ctx.output_dir / "baked.png"), True
        image.save()
    """
    done = scripted.ok("exec", "-", "--apply", "-o", "textures", stdin=script(body))
    assert done["receipt"]["outputs"] == {"baked.png": sha256(scripted.root / "textures/baked.png")}
    load(scripted.scene)
    assert (bpy.data.images["Baked"].filepath, done["applied"]["problems"]["caused"]) == ("//textures/baked.png", [])
    scripted.assert_sound()


def test_a_refused_edit_delivers_nothing(scripted, tmp_path):
    scripted.ok("begin", payload={"outcome": "Box", "objects": ["Box"]})
    source = WRITE + b"\n    import bpy\n    bpy.data.objects['Sun'].location.x = 5"
    for folder in (scripted.root / "out", tmp_path / "out"):
        scripted.refused("out-of-scope", "exec", "-", "--apply", "-o", folder, stdin=source)
        assert not folder.exists()


def test_what_a_script_makes_of_a_bought_asset_stays_out_of_git(scripted, tmp_path):
    path = scripted.ok("intake", picture(tmp_path / "bought.png"), *SHOP)["assets"][0]["path"]
    copy = script("for name in 'ab':\n    (ctx.output_dir / name).write_bytes(ctx.inputs[0].read_bytes())")
    for _ in range(2):
        scripted.ok("exec", "-", "--input", path, stdin=copy)
    assert scripted.git("ls-files", "renders") == "renders/.gitignore"
    assert (scripted.root / "renders/.gitignore").read_text() == "/a\n/b\n"
    scripted.assert_sound()


def test_a_script_reads_the_files_of_its_scene_and_not_their_neighbours(scripted, tmp_path):
    for folder, stem in (("wood", "IMG_"), ("metal", "IMG_"), ("fire", "f"), ("cut", "c")):
        (tmp_path / folder).mkdir()
        for number in (1, 2):
            picture(tmp_path / folder / f"{stem}{number}.png")
    load(scripted.scene)
    for name, source in (("wood/IMG_1.png", "FILE"), ("metal/IMG_1.png", "FILE"), ("fire/f1.png", "SEQUENCE")):
        image = bpy.data.images.load(str(tmp_path / name))
        image.source, image.use_fake_user = source, True
    compat.strips(bpy.context.scene.sequence_editor_create()).new_image("Cut", str(tmp_path / "cut/c1.png"), 1, 1)
    inputs = scripted.ok("exec", "-", "--blend", save(tmp_path / "a.blend"), stdin=WRITE)["receipt"]["inputs"]
    assert sorted(inputs) == ["IMG_1.png", "IMG_1.png (2)", "a.blend", "c1.png", "f1.png", "f2.png"]


def test_outputs_that_cannot_be_placed_are_kept_whole(scripted, tmp_path):
    asset = scripted.ok("intake", picture(tmp_path / "z.png"), "--own")["assets"][0]["path"]
    source = WRITE + b"\n    (ctx.output_dir / 'z.png').write_text('new')"
    message = scripted.refused("forbidden", "exec", "-", "-o", asset.removesuffix("z.png"), stdin=source)["message"]
    assert sorted(file.name for file in (tmp_path / message.split("for a week in ")[1]).iterdir()) == ["a.txt", "z.png"]
