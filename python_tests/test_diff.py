"""Diffs read as an artist would say them."""

import gzip

import bpy
import guard_edits
import pytest
from harness import compare, load, save, texts


@pytest.fixture
def before(tmp_path):
    guard_edits.build_scene()
    return save(tmp_path / "before.blend")


@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        ("move", ["Bystander moved: x 3 -> 4"]),
        ("tiny_move", ["Bystander moved: y 0 -> 0.000001"]),
        ("rotate", ["Bystander rotated: z 0 -> 28.648°"]),
        ("rename_object", ["Bystander renamed to Renamed"]),
        ("delete_object", ["Bystander deleted", "material BystanderMat deleted", "image Packed deleted"]),
        ("add_primitive", ["Cube added (mesh)"]),
        ("set_parent", ["Bystander: parent none -> Target"]),
        ("hide_render", ["Bystander: hide_render off -> on"]),
        ("hide_set", ["Bystander: visibility none -> hidden in Scene/ViewLayer"]),
        ("custom_property_set", ["Bystander: property tag 1 -> 2"]),
        ("custom_property_add", ["Bystander: property extra added"]),
        ("modifier_add", ["Bystander: modifier Subdivision added"]),
        ("modifier_value", ["Bystander: Bevel width 0.1 -> 0.3"]),
        ("vertex_move", ["Bystander's mesh: vertices moved"]),
        ("bmesh_edit", ["Bystander's mesh: faces 6 -> 12"]),
        ("material_socket", ["BystanderMat: Metallic 0 -> 1"]),
        ("material_node_add", ["BystanderMat: node Noise Texture added"]),
        (
            "material_slot_assign",
            [
                "Bystander's mesh: material slot 1 BystanderMat -> SharedMat",
                "material BystanderMat deleted",
                "image Packed deleted",
            ],
        ),
        ("light_energy", ["Lamp's light: energy 10 -> 500"]),
        ("camera_lens", ["Camera's camera: lens 50 -> 85"]),
        ("keyframe_value", ["Animated's action: keyframes changed"]),
        ("collection_relink", ["Bystander: collections Main -> Props"]),
        ("render_resolution", ["Scene: render.resolution_x 16 -> 32"]),
        ("cycles_samples", ["Scene: cycles.samples 1 -> 64"]),
        ("text_body", ["Label's curve: body Hi -> Changed"]),
    ],
)
def test_wording(before, tmp_path, edit, lines):
    guard_edits.VIOLATIONS[edit]()
    assert texts(compare(before, save(tmp_path / "after.blend"))) == lines


def test_a_scenes_camera_goes_by_its_own_name(tmp_path):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    before, bpy.context.scene.camera = save(tmp_path / "before.blend"), None
    assert texts(compare(before, save(tmp_path / "after.blend"))) == ["Scene: camera Camera -> none"]


def test_a_rename_is_followed_across_sessions_and_marks_nothing_that_refers_to_it(before, tmp_path):
    load(before)
    target = bpy.data.objects["Target"]
    target.name, target.data.name, target.location.z = "Goal", "GoalMesh", 1
    bpy.data.materials["SharedMat"].name = "Oak"
    lines = texts(compare(before, save(tmp_path / "after.blend")))
    assert lines == [
        "Target renamed to Goal; moved: z 0 -> 1",
        "TargetMesh renamed to GoalMesh",
        "SharedMat renamed to Oak",
    ]


def test_files_of_one_version_need_no_blender_however_they_are_compressed(folder, before, tmp_path):
    project = folder()
    project.env["BLENDGATE_BLENDER"] = "/nonexistent"
    (tmp_path / "gzip.blend").write_bytes(gzip.compress(before.read_bytes()))
    guard_edits.VIOLATIONS["move"]()
    (change,) = project.ok("diff", tmp_path / "gzip.blend", save(tmp_path / "zstd.blend", compress=True))["changes"]
    assert (change["kind"], change["name"], change["change"]) == ("object", "Bystander", "modified")
    assert change["fields"] == [{"field": "location", "before": [3, 0, 0], "after": [4, 0, 0]}]


def test_a_real_commit(folder, corpus):
    changes = folder().ok("diff", corpus / "blend/french_houses_a.blend", corpus / "blend/french_houses_b.blend")[
        "changes"
    ]
    objects = [change["change"] for change in changes if change["kind"] == "object"]
    assert objects.count("added") - objects.count("removed") == 115 - 14
