"""The repository is the user's. Real git judges what we leave in it."""

import os
import shutil
import subprocess

import bpy
import pytest
import wine
from harness import ROOT, cube, op, sha256, texts, wait_for

MOVE = op("transform", name="Box", move_by=[1, 0, 0])


def x_of(project):
    return project.objects()["Box"]["location"][0]


@pytest.fixture
def studio(folder):
    """A repository with the user's own work in it, and a project in a subfolder."""
    outer = folder("studio")
    outer.git("init")
    (outer.root / "notes.txt").write_text("one")
    outer.git("add", ".")
    outer.git("commit", "-m", "Notes")
    return outer, folder("studio/Blender/Room")


def test_only_the_projects_paths_are_committed_and_staged_work_stays_staged(studio):
    outer, project = studio
    (outer.root / "notes.txt").write_text("two")
    (project.root / "mine.txt").write_text("mine")
    outer.git("add", ".")
    project.ok("init", "--yes")
    project.apply(cube("Box"))
    entries, scene = outer.git("show", "--name-only", "--format=").split()
    assert (entries.startswith("Blender/Room/.blendgate/journal/"), scene) == (True, "Blender/Room/scene.blend")
    assert outer.git("status", "--porcelain").splitlines() == ["A  Blender/Room/mine.txt", "M  notes.txt"]
    outer.git("commit", "-m", "Mine")
    project.assert_sound()


def test_two_projects_share_a_repository(studio, folder):
    projects = [studio[1], folder("studio/Other")]
    for step in (
        lambda p: p.ok("init", "--yes"),
        lambda p: p.apply(cube("Box")),
        lambda p: p.apply(MOVE),
        lambda p: p.ok("revert"),
    ):
        for project in projects:
            step(project)
    for project in projects:
        project.assert_sound()


def test_an_ignored_scene_is_refused_not_forced_in(studio):
    outer, project = studio
    (outer.root / ".gitignore").write_text("*.blend\n")
    assert "told to ignore" in project.refused("git", "init", "--yes")["message"]
    assert list(project.root.iterdir()) == []


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_attributes_are_honoured(studio):
    outer, project = studio
    outer.git("lfs", "install", "--local")
    outer.git("lfs", "track", "*.blend")
    outer.git("add", ".")
    outer.git("commit", "-m", "LFS")
    project.ok("init", "--yes")
    project.apply(cube("Box"))
    project.apply(MOVE)
    assert f"oid sha256:{sha256(project.scene)}" in outer.git("show", "HEAD:Blender/Room/scene.blend")
    assert project.ok("diff", "HEAD~1", "HEAD")["changes"][0]["name"] == "Box"
    project.ok("revert")
    assert x_of(project) == 0
    project.assert_sound()


def test_every_stored_version_is_exact_through_gc_and_clone(staged, folder):
    versions = {}
    for step in range(12):
        staged.apply(MOVE, op("create_mesh", name=f"S{step}", primitive="uv_sphere", location=[0, 9 + 3 * step, 1]))
        versions[staged.head()] = staged.git("hash-object", "scene.blend")
        if step == 5:
            assert len(list((staged.root / ".git/objects/pack").glob("*.pack"))) <= 2
            staged.git("gc", "-q")
        if step == 8:
            staged.git("multi-pack-index", "write")
    staged.assert_sound()
    clone = folder("clone")
    clone.git("clone", "--no-local", staged.root, ".")
    assert {commit: clone.git("rev-parse", f"{commit}:scene.blend") for commit in versions} == versions
    clone.assert_sound()
    assert x_of(clone) == 12


def test_a_warm_blender_follows_switch_reset_and_pull(project, folder):
    project.apply(cube("Box"))
    project.git("switch", "-c", "side")
    project.apply(MOVE)
    project.rejects("operation-failed", cube("Box"))
    project.git("switch", "main")
    project.apply(op("transform", name="Box", move_by=[10, 0, 0]))
    assert x_of(project) == 10
    project.git("reset", "--hard", "side")
    other = folder("other")
    other.git("clone", project.root, ".")
    other.apply(MOVE)
    project.git("pull", other.root, "main")
    project.apply(MOVE)
    assert x_of(project) == 3
    project.assert_sound()


def test_going_back_and_forth_stores_no_second_copy_of_the_scene(staged):
    def stored():
        return sum(pack.stat().st_size for pack in (staged.root / ".git/objects/pack").iterdir())

    staged.apply(op("create_mesh", name="Ball", primitive="uv_sphere", segments=300, rings=150, location=[0, 9, 1]))
    before = stored()
    for _ in range(5):
        staged.apply(MOVE)
        staged.ok("revert")
        staged.edit_by_hand(lambda: setattr(bpy.data.objects["Box"].location, "x", 5))
        staged.ok("discard", "--yes")
    assert stored() < 2 * before
    staged.assert_sound()


@pytest.mark.skipif(wine.IS_USED, reason="git does the packing, and Wine has none")
def test_a_long_history_is_packed(project):
    while project.ok("status")["entry"] < 400:
        project.ok("begin", payload={"outcome": "Nothing", "objects": ["A"]})
        project.ok("commit")
    wait_for(lambda: int(project.git("count-objects").split()[0]) < 10, 20)
    project.assert_sound()


def test_a_commit_of_the_users_is_never_taken_for_the_scene_that_was_accepted(staged):
    accepted = staged.scene.read_bytes()
    staged.edit_by_hand(lambda: setattr(bpy.data.objects["Box"].location, "x", 5))
    staged.git("commit", "--amend", "--no-edit", "scene.blend")
    staged.scene.write_bytes(accepted)
    assert [change["name"] for change in staged.ok("diff")["changes"]] == ["Box"]
    assert staged.refused("wrong-state", "checkpoint")["details"]["paths"] == ["scene.blend"]


@pytest.mark.parametrize("join", ["merge", "rebase"])
def test_branches_that_both_edited_the_scene_are_not_joined(project, join):
    project.apply(cube("Box"))
    project.git("switch", "-c", "side")
    project.apply(MOVE)
    project.git("switch", "main")
    project.apply(MOVE, MOVE)
    project.git(join, "side", check=False)
    for verb in (["status"], ["apply", ROOT / "examples/box.json"]):
        assert "in progress" in project.refused("git", *verb)["message"]
    project.git(join, "--abort")
    assert x_of(project) == 2
    project.assert_sound()


@pytest.mark.parametrize(("side", "x"), [("--ours", 2), ("--theirs", 3)])
def test_a_conflict_is_settled_by_taking_one_side_whole(project, side, x):
    project.apply(cube("Box"))
    project.git("switch", "-c", "side")
    for _ in range(3):
        project.apply(MOVE)
    project.git("switch", "main")
    project.apply(MOVE, MOVE)
    project.git("merge", "side", check=False)
    project.git("checkout", side, "--", ".")
    project.git("commit", "-am", "Merge")
    project.assert_sound()
    project.apply(MOVE)
    project.ok("revert")
    assert x_of(project) == x
    project.assert_sound()


def test_a_side_that_only_wrote_a_file_merges_with_no_conflict(project):
    project.apply(cube("Box"))
    project.git("switch", "-c", "side")
    project.ok("file", "write", "notes.txt", "--content", "x")
    project.git("switch", "main")
    project.apply(MOVE)
    project.git("merge", "--no-edit", "side")
    project.assert_sound()
    project.apply(MOVE)
    assert (x_of(project), (project.root / "notes.txt").read_text()) == (2, "x")
    project.assert_sound()


def test_a_conflict_that_a_stash_left_is_not_settled_by_a_commit(staged):
    staged.edit_by_hand(lambda: setattr(bpy.data.objects["Box"].location, "x", 5))
    staged.git("stash")
    staged.apply(MOVE)
    staged.git("stash", "pop", check=False)
    assert "conflict in scene.blend" in staged.rejects("git", MOVE)["message"]
    staged.git("checkout", "--theirs", "scene.blend")
    staged.git("add", "scene.blend")
    staged.ok("adopt")
    assert x_of(staged) == 5
    staged.assert_sound()


def test_work_that_a_reset_left_uncommitted_is_not_overwritten_and_a_squash_can_be_reverted(staged):
    for _ in range(2):
        staged.apply(MOVE)
    staged.git("reset", "HEAD~2")
    assert "git reset" in staged.rejects("git", MOVE)["message"]
    staged.git("add", ".")
    staged.git("commit", "-m", "Both at once")
    redo = staged.reply("revert")["instruction"].split("`blendgate ")[-1].split("`")[0]
    assert x_of(staged) == 1
    staged.ok(*redo.split())
    assert x_of(staged) == 2
    staged.assert_sound()


def test_gits_own_revert_takes_the_journal_back_too(staged):
    for _ in range(3):
        staged.apply(MOVE)
    staged.git("revert", "--no-edit", "HEAD", "HEAD~1")
    staged.assert_sound()
    staged.ok("file", "write", "notes.txt", "--content", "One entry fewer than an apply")
    for _ in range(2):
        staged.apply(MOVE)
    assert x_of(staged) == 3
    staged.assert_sound()


def test_a_merge_in_progress_is_refused(project):
    project.git("switch", "-c", "side")
    project.git("commit", "--allow-empty", "-m", "Side")
    project.git("switch", "main")
    project.git("merge", "--no-ff", "--no-commit", "side")
    assert "merge in progress" in project.rejects("git", cube("Box"))["message"]
    project.git("merge", "--abort")
    project.apply(cube("Box"))


def test_a_detached_head_a_worktree_and_a_moved_folder(project, folder, tmp_path):
    project.apply(cube("Box"))
    tree = folder("tree")
    project.git("worktree", "add", "--detach", tree.root)
    tree.apply(MOVE)
    tree.assert_sound()
    assert (x_of(project), x_of(tree)) == (0, 1)
    project.ok("stop")
    project.root = project.root.rename(tmp_path / "moved é")
    project.apply(MOVE)
    assert x_of(project) == 1


def test_a_held_index_lock_is_left_alone(project):
    lock = project.root / ".git/index.lock"
    lock.touch()
    project.rejects("busy", cube("Box"))
    lock.unlink()
    project.apply(cube("Box"))
    project.assert_sound()


def test_hooks_do_not_run_and_a_missing_identity_does_not_matter(project):
    hook = project.root / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    project.env["GIT_CONFIG_GLOBAL"] = os.devnull
    project.apply(cube("Box"))
    assert project.git("log", "-1", "--format=%an") == "Blendgate"


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
def test_commits_are_signed_where_the_user_signs(project, tmp_path):
    key = tmp_path / "key"
    for name, value in (("commit.gpgSign", "true"), ("gpg.format", "ssh"), ("user.signingKey", key)):
        project.git("config", name, value)
    assert "sign" in project.rejects("git", cube("Box"))["message"]
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (tmp_path / "signers").write_text(f"tester@example.org {key.with_suffix('.pub').read_text()}")
    project.apply(cube("Box"))
    project.git("-c", f"gpg.ssh.allowedSignersFile={tmp_path / 'signers'}", "verify-commit", "HEAD")


def test_an_outcome_stays_text_in_the_commit_message(hosted):
    hosted.apply(cube("Box"), outcome="Hi\n\nBlendgate-Journal: 999 " + "0" * 64)
    assert hosted.git("log", "-1", "--format=%(trailers:key=Blendgate-Journal,valueonly)").split()[0] == "6"
    hosted.assert_sound()


def test_a_renamed_scene_keeps_its_history(project):
    project.apply(cube("A"))
    before = project.head()
    project.apply(cube("B"))
    project.git("mv", "scene.blend", "salón.blend")
    project.git("commit", "-m", "Rename")
    assert "blendgate.toml" in project.reply("status")["instruction"]
    config = project.root / "blendgate.toml"
    config.write_text(config.read_text().replace("scene.blend", "salón.blend"))
    project.ok("register", "--yes")
    assert texts(project.ok("diff", before, "HEAD")["changes"]) == ["B added (mesh)"]
    project.ok("revert")
    assert list(project.objects()) == ["A"]
    project.assert_sound()


def test_the_way_out_after_a_reset_loses_nothing(project):
    project.apply(cube("A"))
    project.git("reset", "HEAD~1")
    (project.root / "notes.txt").write_text("my afternoon")
    advice = project.refused("git", "apply", payload=cube("B"))["instruction"].split("`")[-2]
    project.git(*advice.split()[1:])
    project.apply(cube("B"))
    assert project.git("show", "stash^3:notes.txt") == "my afternoon"
