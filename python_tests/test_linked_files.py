"""A project of several scene files that link from each other."""

import asyncio
import json
import shutil
import subprocess
import zipfile

import bpy
import pytest
import studio_files
from harness import cube, is_running, load, op, picture, save, sha256, wait_for
from test_mcp import connect, ok
from test_plans import planned, step, submit

import blendgate

ONE, TWO = "shots/one.blend", "shots/two.blend"
RENAME = "bpy.data.collections['Chair'].name = 'Seat'"


def apply(project, file, *operations):
    return project.ok("--file", file, "apply", payload={"operations": operations})


def opens_whole(path):
    """By Blender's own account. Gives the names of the meshes that it finds."""
    load(path)
    assert not [block.name for block in bpy.data.user_map() if block.is_missing]
    assert all(image.size[0] for image in bpy.data.images if image.source == "FILE")
    return sorted(mesh.name for mesh in bpy.data.meshes)


def test_init_takes_a_folder_and_offers_what_git_lacks(folder, tmp_path):
    project = folder()
    studio_files.build(project.root)
    load(project.root / TWO)
    bpy.data.images.load(str(picture(tmp_path / "sky.png", "blue"))).use_fake_user = True
    save(project.root / TWO)
    reply = project.reply("init", ".", "--yes")
    assert reply["data"]["files"] == ["props.blend", ONE, TWO]
    assert reply["data"]["not_in_git"] == ["../sky.png", "textures/wood.png"]
    assert "file gather --own" in reply["instruction"]
    project.ok("file", "gather", "--own")
    project.assert_sound()
    (tmp_path / "sky.png").unlink()
    project.git("clone", ".", tmp_path / "clone")
    assert (opens_whole(tmp_path / "clone" / ONE), opens_whole(tmp_path / "clone" / TWO)) == (
        ["Chair_Body"],
        ["Table_Body"],
    )


def test_links_says_who_uses_what_and_what_is_broken_or_circular(studio):
    links = studio.ok("links")
    assert links["files"][ONE]["libraries"] == {"props.blend": ["collection:Chair"]}
    assert (links["files"]["props.blend"]["files"], links["broken"], links["circular"]) == (
        ["textures/wood.png"],
        [],
        [],
    )
    assert 'from props.blend: collection "Table"' in studio.raw("status").stdout
    studio.apply(op("link_object", name="Sun", path=TWO))
    assert studio.ok("links")["circular"] == ["props.blend", TWO]
    studio.edit_by_hand(lambda: exec(RENAME))
    (studio.root / "textures/wood.png").unlink()
    assert studio.ok("status")["links"]["broken"] == [
        "props.blend needs textures/wood.png, which is missing",
        f'{ONE} links from props.blend, but that has no collection "Chair"',
    ]
    assert "missing-link" in [problem["code"] for problem in studio.ok("--file", ONE, "check")["problems"]]


def test_every_interface_chooses_a_file_and_each_file_has_its_own_history(studio):
    async def through_mcp():
        async with connect(studio) as client:
            return await ok(client, "python", code="bpy.ops.mesh.primitive_monkey_add()", file=TWO)

    studio.ok("--file", "one", "begin", payload={"outcome": "Dress", "objects": ["Crate"]})
    apply(studio, "SHOTS/One.blend", cube("Crate"))
    asyncio.run(through_mcp())
    entry = blendgate.apply(cube("Barrel"), project=studio.root, file=TWO)["entry"]
    assert [studio.ok("--file", file, "status")["change"] is None for file in (ONE, TWO)] == [False, True]
    studio.ok("--file", ONE, "revert")
    studio.ok("undo", entry)
    assert [sorted({"Crate", "Suzanne", "Barrel"} & set(studio.objects("--file", file))) for file in (ONE, TWO)] == [
        [],
        ["Suzanne"],
    ]
    assert "shots/one.blend" in studio.refused("invalid-input", "--file", "shots/on.blend", "status")["message"]
    studio.assert_sound()


def test_a_librarys_receipt_names_just_the_shots_that_it_affects_and_they_show_it(studio):
    before = sha256(studio.ok("--file", ONE, "look", "--size", "32")["path"])
    assert studio.apply(op("transform", name="Chair_Body", scale=[2, 2, 2]))["affects"] == [ONE]
    assert "affects" not in studio.apply(cube("Unlinked"))
    assert sha256(studio.ok("--file", ONE, "look", "--size", "32")["path"]) != before
    refusal = studio.python_fails("out-of-scope", "bpy.data.materials['Table_Paint'].metallic = 1")
    assert f"also used in: {TWO}" in refusal["message"]


def test_a_rename_is_refused_until_the_scope_lets_the_links_follow(studio):
    scope = {"collections": ["Chair"]}
    refusal = studio.python_fails("out-of-scope", RENAME, "--scope", json.dumps(scope))
    assert refusal["details"]["files"] == [ONE]
    commits = studio.commits()
    studio.ok("python", "--held", refusal["details"]["held"], "--scope", json.dumps({**scope, "paths": [ONE]}))
    assert (studio.commits(), opens_whole(studio.root / ONE)) == (commits + 1, ["Chair_Body"])
    assert ONE in studio.refused("out-of-scope", "revert")["message"]
    studio.assert_sound()


def test_a_removal_is_refused_unless_the_same_commit_takes_the_link_out(studio):
    removal = {"operations": [op("delete_collection", name="Table")]}
    assert TWO in studio.rejects("out-of-scope", *removal["operations"])["message"]
    head = studio.head()
    wrong = {"files": {"props.blend": removal, TWO: op("delete_object", name="Nothing")}}
    assert studio.refused("operation-failed", "apply", payload=wrong)["details"]["file"] == TWO
    assert (studio.head(), studio.git("status", "--porcelain")) == (head, "")
    receipt = studio.ok("apply", payload={"files": {"props.blend": removal, TWO: op("delete_object", name="Table")}})
    assert ([other["file"] for other in receipt["others"]], studio.git("rev-parse", "HEAD~")) == ([TWO], head)
    assert opens_whole(studio.root / TWO) == []
    studio.assert_sound()


def test_files_are_made_copied_moved_and_removed_and_paths_follow(studio):
    entry = studio.apply(cube("Stool"))["entry"]
    studio.ok("file", "move", "props.blend", "library/deep/props.blend")
    studio.ok("file", "move", "textures/wood.png", "library/wood é.png")
    studio.ok("file", "move", ONE, "one.blend")
    studio.ok("file", "copy", TWO, "shots/alt/three.blend")
    studio.ok("file", "new", "four.blend")
    apply(studio, "four", op("link_collection", name="Seat", path="library/deep/props.blend", source="Chair"))
    assert "first file" in studio.refused("wrong-state", "file", "delete", "library/deep/props.blend")["message"]
    studio.ok("file", "delete", TWO)
    assert (studio.ok("status")["scene"], studio.ok("links")["broken"]) == ("library/deep/props.blend", [])
    found = [opens_whole(studio.root / file) for file in ("one.blend", "shots/alt/three.blend", "four.blend")]
    assert found == [["Chair_Body"], ["Table_Body"], ["Chair_Body"]]
    studio.refused("wrong-state", "revert")
    studio.ok("undo", entry)
    assert ("Stool" in studio.objects(), studio.ok("links")["broken"]) == (False, [])
    studio.ok("--file", "one", "assets")
    studio.assert_sound()


def test_a_collection_moves_out_into_a_library_that_cannot_then_be_deleted(scripted):
    scripted.apply(
        op("collection", name="Props", objects=["Box"]),
        op("constraint", name="Sun", constraint="TRACK_TO", target="Box"),
    )
    scripted.apply(op("extract_library", name="Props", path="library/props.blend"))
    assert opens_whole(scripted.scene) == ["Box", "Floor"]
    assert bpy.data.objects["Sun"].constraints[0].target.library.filepath == "//library/props.blend"
    assert apply(scripted, "props", op("transform", name="Box", scale=[2, 2, 2]))["affects"] == ["scene.blend"]
    assert scripted.objects()["Box [props.blend]"]["dimensions"] == [2, 2, 2]
    assert "scene.blend" in scripted.refused("out-of-scope", "file", "delete", "library/props.blend")["message"]
    scripted.assert_sound()


def test_an_override_lasts_guards_its_reference_and_is_checked(studio):
    apply(studio, ONE, op("transform", name="Chair", location=[2, 0, 0]), op("make_override", name="Chair"))
    apply(studio, ONE, op("transform", name="Chair_Body", move_by=[0, 1, 0]))
    load(studio.root / ONE)
    assert bpy.data.objects["Chair_Body", None].location[:] == (2, 1, 0.5)
    assert ONE in studio.rejects("out-of-scope", op("delete_object", name="Chair_Body"))["message"]
    studio.edit_by_hand(lambda: bpy.data.objects.remove(bpy.data.objects["Chair_Body"]))
    assert "stale-override" in [problem["code"] for problem in studio.ok("--file", ONE, "check")["problems"]]


def test_relinking_a_library_and_a_texture(studio):
    studio.ok("file", "copy", "props.blend", "props_v2.blend")
    picture(studio.root / "textures/oak.png", "green")
    apply(studio, "props_v2", op("relink", name="wood.png", path="textures/oak.png"))
    apply(studio, ONE, op("relink", name="props.blend", path="props_v2.blend"))
    opens_whole(studio.root / ONE)
    assert bpy.data.images[0].pixels[0] == 0
    refusal = studio.refused(
        "operation-failed", "--file", ONE, "apply", payload=op("relink", name="props.blend", path=TWO)
    )
    assert '"Chair"' in refusal["message"]


def test_a_library_outside_is_never_written_and_links_to_a_missing_one_survive(studio, tmp_path):
    outside = shutil.copy(studio.scene, tmp_path / "outside.blend")
    studio_files.shot(studio.root / "three.blend", outside, "Table")
    before = sha256(outside)
    studio.ok("file", "add", ".")
    studio.refused("invalid-input", "file", "add", outside)
    apply(studio, "three", cube("Crate"))
    outside.rename(tmp_path / "away")
    assert studio.ok("links")["broken"] == ["three.blend links from ../outside.blend, but it is missing"]
    apply(studio, "three", cube("Barrel"))
    (tmp_path / "away").rename(outside)
    assert (opens_whole(studio.root / "three.blend"), sha256(outside)) == (["Barrel", "Crate", "Table_Body"], before)
    outside.write_bytes(outside.read_bytes().replace(b"%d%02d" % bpy.app.version[:2], b"909", 1))
    assert "of Blender 9.9, which is newer" in studio.ok("links")["broken"][0]


def test_editing_a_library_makes_stale_only_the_rounds_and_exports_that_use_what_changed(studio):
    (studio.root / "Documents").mkdir(exist_ok=True)
    (studio.root / "Documents/REQUIREMENTS.md").write_text(
        '# Requirements\n\n## REQ-01 Lit\nFiles: shots/*.blend\n```expect\n{"check": "exists", "object": "Sun"}\n```\n'
    )
    studio.ok("register", "--yes")
    for file in (ONE, TWO):
        assert file in studio.refused("wrong-state", "complete")["message"]
        for verb in ("export", "assets", "finalize", "seal", "grade"):
            studio.ok("--file", file, verb)
        assert studio.ok("--file", file, "review")["verdict"] == "PASS"
    studio.apply(cube("Unlinked"))
    studio.ok("complete")
    studio.apply(op("transform", name="Table_Body", scale=[2, 2, 2]))
    assert [studio.ok("--file", file, "status")["round"]["stale"] for file in (ONE, TWO)] == [False, True]
    for verb in ("assets", "finalize", "seal", "grade", "review"):
        studio.ok("--file", TWO, verb)
    message = studio.refused("wrong-state", "complete")["message"]
    assert ("two.glb is stale" in message, "one.glb" in message) == (True, False)
    with open(studio.ok("report")["path"]) as report:
        assert f"R03 of {TWO}" in report.read().replace("&#x2f;", "/")
    studio.assert_sound()


def test_a_library_with_no_camera_passes_review(studio):
    studio.ok("file", "copy", "props.blend", "more.blend")
    studio.ok("register", "--autonomy", "partial", "--yes")
    apply(studio, "more", op("transform", name="Table_Body", location=[3, 0, 0.5]))
    for verb in ("assets", "finalize", "seal", "grade", "review", "approve", "commit"):
        studio.ok("--file", "more", verb, "--yes")
    studio.assert_sound()


def test_a_plans_steps_name_their_files(studio):
    steps = [
        step(seq, file=file, scope={"objects": ["Crate"]}, expect=[{"check": "exists", "object": "Crate"}])
        for seq, file in enumerate((ONE, TWO), 1)
    ]
    planned(studio, *steps).ok("plan", "step")
    done = {"type": "assertion", "text": "It is there"}
    apply(studio, ONE, cube("Crate"))
    assert [submit(studio, seq, done)["result"] for seq in (1, 2)] == ["passed", "failed"]
    assert [studio.ok("--file", file, "status")["change"] is None for file in (ONE, TWO)] == [True, False]


def test_agents_on_different_files_do_not_wait_for_each_other(studio):
    code = "import os, time\nwhile not os.path.exists(bpy.path.abspath('//go')): time.sleep(0.02)\n"
    code += "bpy.ops.mesh.primitive_cone_add()"
    slow = studio.start("--file", ONE, "python", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    slow.stdin.write(code.encode())
    slow.stdin.close()
    wait_for(lambda: studio.ok("--file", ONE, "status")["busy"] == "python")
    apply(studio, TWO, cube("Crate"))
    studio.rejects("operation-failed", op("delete_object", name="Nothing"))
    assert slow.poll() is None
    (studio.root / "shots/go").touch()
    assert slow.wait(60) == 0
    (studio.root / "shots/go").unlink()
    loops = [
        studio.start("--file", file, "apply", json.dumps(cube(f"Cube {number}")), stdout=subprocess.DEVNULL)
        for number in range(5)
        for file in ("props.blend", ONE, TWO)
    ]
    assert [loop.wait(90) for loop in loops] == [0] * 15
    assert {"Cone", "Cube 0", "Cube 4"} <= set(studio.objects("--file", ONE))
    studio.assert_sound()


def test_the_least_used_worker_ends_when_memory_is_short(studio):
    def worker(file):
        studio.ok("--file", file, "facts")
        return studio.ok("--file", file, "status")["writer"]["pid"]

    first, second, _ = worker(ONE), worker(TWO), worker(ONE)
    size = int(subprocess.run(["ps", "-o", "rss=", "-p", str(first)], capture_output=True).stdout) >> 10
    studio.env["BLENDGATE_WORKERS_MB"] = str(size * 5 // 2)
    third = worker("props.blend")
    wait_for(lambda: [is_running(pid) for pid in (first, second, third)] == [True, False, True], 5)


def test_git_merges_work_on_different_files_and_a_new_one(studio):
    studio.ok("setup", "git")
    studio.git("switch", "-c", "side")
    apply(studio, ONE, cube("Theirs"))
    studio.ok("file", "copy", TWO, "three.blend")
    studio.git("switch", "main")
    apply(studio, ONE, cube("Ours", [3, 0, 1]))
    apply(studio, TWO, cube("Ours"))
    studio.git("merge", "--no-edit", "side")
    studio.assert_sound()
    apply(studio, "three", cube("Later"))
    assert {"Ours", "Theirs"} <= set(studio.objects("--file", ONE))
    assert [studio.ok("--file", file, "status")["outside"] for file in (ONE, TWO, "three")] == [None] * 3
    studio.assert_sound()


@pytest.mark.parametrize("name", ["for the farm", "for the client.zip"])
def test_a_pack_opens_elsewhere_and_leaves_out_what_is_withheld(studio, tmp_path, name):
    picture(tmp_path / "stock.png", "blue")
    stock = studio.ok("intake", tmp_path / "stock.png", "--source", "A shop", "--licence", "LicenseRef-Stock")[
        "assets"
    ][0]["path"]
    apply(studio, ONE, cube("Poster"), op("image_texture", name="Print", objects=["Poster"], path=stock))
    load(studio.root / ONE)
    bpy.data.images.load(str(picture(tmp_path / "sky.png", "white"))).use_fake_user = True
    save(studio.root / ONE)
    packed = studio.ok("--file", ONE, "pack", "-o", tmp_path / name)
    assert (sorted(packed["files"]), packed["withheld"]) == (
        ["external/1/sky.png", "props.blend", ONE, "textures/wood.png"],
        [stock],
    )
    studio.refused("invalid-input", "pack", "-o", tmp_path / name)
    if name.endswith(".zip"):
        zipfile.ZipFile(tmp_path / name).extractall(tmp_path / "far")
    else:
        (tmp_path / name).rename(tmp_path / "far")
    assert not (tmp_path / "far" / stock).exists()
    shutil.copy(studio.root / stock, tmp_path / "far" / stock)
    for gone in (tmp_path / "sky.png", studio.root / "textures/wood.png"):
        gone.unlink()
    assert opens_whole(tmp_path / "far" / ONE) == ["Chair_Body", "Poster"]
    assert "wood.png" in studio.refused("check-failed", "pack")["message"]
