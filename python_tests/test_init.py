"""Adopting files as they come."""

import gzip
import json
import shutil

import bpy
import pytest
from harness import SERIES, cube, empty, load, op, save, sha256

from blendgate import _core


@pytest.fixture
def plain(tmp_path):
    empty()
    return save(tmp_path / "plain.blend").read_bytes()


def test_init_asks_and_commits_the_original(folder, plain):
    project = folder()
    (project.root / "room.blend").write_bytes(plain)
    assert "review: off" in project.refused("needs-user", "init", "room.blend")["message"]
    assert [path.name for path in project.root.iterdir()] == ["room.blend"]
    project.ok("init", "room.blend", "--yes")
    assert (project.root / "room.blend").read_bytes() == plain
    project.assert_sound()
    project.refused("wrong-state", "init", "room.blend", "--yes")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[: len(data) // 2], "is truncated"),
        (lambda data: gzip.compress(data)[:3000], "is truncated"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        (lambda data: b"<html>404</html>", "not a .blend"),
        (lambda data: gzip.compress(b"some other archive"), "not a .blend"),
        (lambda data: b"", "is empty"),
    ],
)
def test_a_bad_file_is_named_for_what_it_is(folder, plain, spoil, cause):
    project = folder()
    project.scene.write_bytes(spoil(plain))
    for verb in (["init", "--yes"], ["facts"], ["diff", "scene.blend"]):
        assert cause in project.refused("invalid-file", *verb, "scene.blend")["message"]
    assert len(list(project.root.iterdir())) == 1


def with_version(data, version):
    start = data.index(b"v", 7) + 1
    digits = 4 if data[7:9] == b"17" else 3
    return data[:start] + f"{version:0{digits}}".encode() + data[start + digits :]


def test_a_newer_file_is_never_saved(folder, plain):
    project = folder()
    project.scene.write_bytes(with_version(plain, 909))
    assert "saved by Blender 9.9" in project.refused("blender-mismatch", "init", "scene.blend", "--yes")["message"]


def test_an_older_file_moves_on_only_with_consent(project, plain):
    project.scene.write_bytes(with_version(plain, 401))
    project.ok("adopt")
    assert "upgrade" in project.rejects("blender-mismatch", cube("A"))["instruction"]
    assert f"4.1 to {SERIES}" in project.refused("needs-user", "upgrade")["message"]
    project.ok("upgrade", "--yes")
    project.apply(cube("A"))
    project.assert_sound()


def test_an_older_file_that_is_read_only_makes_no_half_project(folder, plain):
    here = folder()
    here.scene.write_bytes(with_version(plain, 401))
    here.scene.chmod(0o444)
    assert "read-only" in here.refused("io", "init", "scene.blend", "--yes")["message"]
    assert list(here.root.iterdir()) == [here.scene]


def test_relative_paths_survive_and_embedded_scripts_do_not_run(folder, tmp_path):
    project = folder()
    empty()
    bpy.data.materials.new("Linked").use_fake_user = True
    save(project.root / "library.blend")
    empty()
    (project.root / "scenes").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(project.root / "scenes/room.blend"))
    with bpy.data.libraries.load(str(project.root / "library.blend"), link=True, relative=True) as (_, wanted):
        wanted.materials = ["Linked"]
    holder = bpy.data.objects.new("Holder", bpy.data.meshes.new("Holder"))
    bpy.context.scene.collection.objects.link(holder)
    holder.data.materials.append(wanted.materials[0])
    image = bpy.data.images.new("Wood", 1, 1)
    image.source, image.filepath, image.use_fake_user = "FILE", "//../textures/wood.png", True
    trap = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    bpy.data.texts.new("trap.py").write(trap)
    bpy.data.texts["trap.py"].use_module = True
    holder.driver_add("location", 0).driver.expression = f"__import__('builtins').{trap} or 1"
    save(project.root / "scenes/room.blend")
    (tmp_path / "ran").unlink(missing_ok=True)

    project.ok("init", "scenes/room.blend", "--yes")
    project.apply(cube("A"))
    project.ok("look", "--size", "16")
    assert not (tmp_path / "ran").exists()
    load(project.root / "scenes/room.blend")
    assert (bpy.data.images["Wood"].filepath, bpy.data.libraries[0].filepath) == (
        "//../textures/wood.png",
        "//../library.blend",
    )


def test_init_apply_and_revert_on_a_real_file(folder, corpus_blend):
    project = folder()
    for name in (corpus_blend.name, "collection_to_link.blend"):
        shutil.copyfile(corpus_blend.with_name(name), project.root / name)
    scene = project.root / corpus_blend.name
    started = project.reply("init", scene.name, "--yes")
    if not started["ok"]:
        assert (started["code"], sha256(scene)) == ("blender-mismatch", sha256(corpus_blend))
        return
    first = project.git("rev-list", "--max-parents=0", "HEAD")
    assert project.git("rev-parse", f"{first}:{scene.name}") == project.git("hash-object", corpus_blend)
    assert project.ok("diff", first, "HEAD")["changes"] == []
    fingerprint = _core.fingerprint(scene)
    changes = project.apply(cube("Probe", [99, 99, 1]), op("material", name="Probe", roughness=0.2))["changes"]
    assert {(change["name"], change["change"]) for change in changes} == {
        ("Probe", "added"),
        ("Probe_Material", "added"),
    }
    assert json.dumps(project.ok("diff", "HEAD~1", "HEAD")["changes"]) == json.dumps(changes)
    project.ok("revert")
    assert _core.fingerprint(scene) == fingerprint
    project.ok("verify")


def test_a_file_that_lies_in_the_folder_is_named(folder, template):
    here = folder()
    shutil.copy(template / "scene.blend", here.root / "maison.blend")
    assert "maison.blend" in here.refused("no-project", "status")["message"]
    assert "not maison.blend" in here.reply("init", "--yes")["instruction"]
