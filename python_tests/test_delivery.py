"""Edits reach a running Blender data-block by data-block, in both directions, and the diff finds nothing left."""

import json
import os
import shutil

import bpy
import guard_edits
import pytest
import random_edits
from harness import compare, load, save, texts

from blendgate import _core
from blendgate.scene import files
from blendgate.window import delivery

SEEDS = int(os.environ.get("BLENDGATE_MERGE_SEEDS", "3"))


def left_after_delivering(before, after):
    load(before)
    delivery.deliver(str(after), json.loads(_core.parcel(before, after)))
    return texts(compare(save(before.with_name("shown.blend")), after))


def assert_delivered(folder, edit):
    before = folder / "before.blend"
    for _ in range(2):
        load(before)
        save(before)
    load(before)
    edit()
    files.leave_edit_mode()
    files.pack_painted(except_for=set())
    load(save(after := folder / "after.blend"))
    save(after)
    assert (left_after_delivering(before, after), left_after_delivering(after, before)) == ([], [])


# Blender flattens a 2D curve whenever an object is given it, so that edit needs a reload.
@pytest.mark.parametrize("name", [name for name in guard_edits.VIOLATIONS if name != "curve_point"])
def test_each_kind_of_edit_arrives_and_can_be_taken_back(tmp_path, name):
    guard_edits.build_scene()
    save(tmp_path / "before.blend")
    assert_delivered(tmp_path, guard_edits.VIOLATIONS[name])


def test_random_edits_of_a_real_file_arrive(tmp_path, corpus_blend):
    try:
        load(shutil.copy(corpus_blend, tmp_path / "before.blend"))
    except RuntimeError:
        pytest.skip("this Blender does not open it without an error")
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    save(tmp_path / "before.blend")
    for seed in range(SEEDS):
        assert_delivered(tmp_path, lambda seed=seed: random_edits.make(random_edits.choose(seed)[0]))
