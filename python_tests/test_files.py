import json
import subprocess

import pytest


@pytest.fixture
def filed(project):
    project.ok("file", "write", "notes.txt", stdin=b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    return project


@pytest.mark.parametrize(
    ("words", "after"),
    [
        (["edit", "notes.txt", "--old", "two", "--new", "zwei\nzwo"], "one zwei zwo three"),
        (["insert-lines", "notes.txt", "0", "--content", "zero"], "zero one two three"),
        (["delete-lines", "notes.txt", "1", "2"], "three"),
        (["replace-lines", "notes.txt", "2", "3", "--content", "end"], "one end"),
    ],
)
def test_an_edit_keeps_the_line_ends_and_the_encoding(filed, words, after):
    assert filed.ok("file", *words)["commit"] == filed.head()
    assert (filed.root / "notes.txt").read_bytes() == b"\xef\xbb\xbf" + "".join(
        f"{line}\r\n" for line in after.split()
    ).encode()
    filed.assert_sound()


def test_files_and_folders_survive_git(filed, tmp_path):
    for words in (
        ["copy", "notes.txt", "a/b.txt"],
        ["move", "a/b.txt", "a/c.sh"],
        ["set-executable", "a/c.sh"],
        ["make-directory", "empty"],
        ["delete", "notes.txt"],
    ):
        filed.ok("file", *words)
    filed.git("clone", "-q", ".", tmp_path / "clone")
    assert (
        (tmp_path / "clone/empty").is_dir(),
        bool((tmp_path / "clone/a/c.sh").stat().st_mode & 0o100),
        (tmp_path / "clone/notes.txt").exists(),
    ) == (True, True, False)
    assert not filed.reply("file", "remove-directory", "a")["ok"]
    filed.ok("file", "remove-directory", "a", "--recursive")
    filed.assert_sound()


@pytest.mark.parametrize(
    "path",
    ["", "{outside}/x.txt", "../x.txt", "out/x.txt", ".GIT/config", ".BlendGate/x", "scene.blend", "blendgate.toml"],
)
def test_a_protected_path_is_refused(filed, tmp_path, path):
    (filed.root / "out").symlink_to(tmp_path)
    head = filed.head()
    assert not filed.reply("file", "write", path.format(outside=tmp_path), "--content", "x")["ok"]
    assert (filed.head(), (tmp_path / "x.txt").exists()) == (head, False)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.py", "def ("),
        ("a.json", "{"),
        ("a.toml", "= 1"),
        ("a.md", "no heading"),
        ("a.png", "text"),
        ("a.gltf", "{}"),
        ("a.ifc", "x"),
        ("a.step", "x"),
        ("a.inp", ""),
        ("a.ipynb", '{"cells": [{"cell_type": "code", "source": ["def ("]}]}'),
        ("tests/test_a.py", "raise ValueError"),
    ],
)
def test_an_invalid_file_is_rolled_back(filed, path, content):
    filed.refused("validation-failed", "file", "write", path, "--content", content)
    assert not (filed.root / path).exists()
    filed.assert_sound()


def test_ambiguous_edits_clashes_and_paths_outside_the_change_are_refused(filed):
    filed.ok("file", "copy", "notes.txt", "other.txt")
    assert not filed.reply("file", "edit", "notes.txt", "--old", "e", "--new", "x")["ok"]
    assert not filed.reply("file", "copy", "notes.txt", "other.txt")["ok"]
    filed.ok("begin", payload={"outcome": "Notes", "paths": ["notes.txt"]})
    filed.refused("out-of-scope", "file", "delete", "other.txt")


def test_verify_lists_an_edit_that_went_round_the_actions(filed):
    (filed.root / "notes.txt").write_text("by hand")
    assert "notes.txt" in str(filed.reply("verify"))


def test_a_projects_own_validator_runs_once_the_user_has_confirmed_it(project, tmp_path):
    with (project.root / "blendgate.toml").open("a") as config:
        config.write('\n[[validators]]\nname = "shell"\nglob = "**/*.sh"\ncommand = ["sh", "-n", "{}"]\n')
    project.ok("register", "--yes")
    project.refused("validation-failed", "file", "write", "tools/a.sh", "--content", "if then")
    assert project.ok("file", "write", "tools/a.sh", "--content", "true")["validations"][0]["validator"] == "shell"
    project.env["BLENDGATE_HOME"] = str(tmp_path / "another user")
    project.refused("needs-user", "file", "write", "tools/b.sh", "--content", "true")


def test_following_the_log_shows_each_new_event_of_a_path(filed):
    with filed.start("--json", "log", "--follow", "--path", "*.txt", stdout=subprocess.PIPE) as follower:
        try:
            seen = [json.loads(follower.stdout.readline())]
            filed.ok("file", "write", "other.json", "--content", "{}")
            filed.ok("file", "write", "more.txt", "--content", "x")
            seen.append(json.loads(follower.stdout.readline()))
        finally:
            follower.kill()
    assert [entry["paths"] for entry in seen] == [["notes.txt"], ["more.txt"]]


def test_a_link_is_not_taken_for_the_file_that_it_leads_to(filed):
    (filed.root / "latest.txt").symlink_to("notes.txt")
    for words in (["delete", "latest.txt"], ["move", "latest.txt", "old.txt"]):
        assert "is a link" in filed.refused("invalid-input", "file", *words)["message"]
    assert (filed.root / "notes.txt").exists()


def test_reading_keeps_tabs_and_too_much_input_is_not_cut_short(filed):
    filed.ok("file", "write", "Makefile", "--content", "all:\n\ttrue\n")
    assert filed.raw("file", "read", "Makefile").stdout.startswith("all:\n\ttrue\n")
    filed.refused("invalid-input", "file", "insert-lines", "notes.txt", "0", stdin=b"a" * ((64 << 20) + 2))


def test_a_validators_glob_reaches_any_depth(project):
    with (project.root / "blendgate.toml").open("a") as config:
        config.write('\n[[validators]]\nname = "never"\nglob = "**/Makefile"\ncommand = ["false"]\n')
    assert project.ok("status")["unregistered"] == ["blendgate.toml"]
    project.ok("register", "--yes")
    assert "unregistered" not in project.ok("status")
    for path in ("Makefile", "a/b/Makefile"):
        project.refused("validation-failed", "file", "write", path, "--content", "x")
    project.ok("file", "write", "NoMakefile", "--content", "x")
