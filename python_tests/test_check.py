"""What `check` sees, and what it leaves in peace."""

import json

import bpy
import pytest
from harness import STAGE, box, cube, op, picture
from pytest import approx

FLIPPED_CUBE = {
    "vertices": [[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)],
    "faces": [[2, 3, 1, 0], [5, 7, 6, 4], [1, 5, 4, 0], [6, 7, 3, 2], [4, 6, 2, 0], [3, 7, 5, 1]],
}


def serious(problems):
    return {(problem["code"], problem["object"]): problem for problem in problems if problem["severity"] != "note"}


def found(project):
    return serious(project.ok("check")["problems"])


def test_a_sound_room_has_no_problem(staged):
    staged.apply(
        box("Wall", [0, 3, 1.5], [8, 0.2, 3]),
        box("Side", [-4, 0, 1.5], [0.2, 6, 3]),
        box("Ceiling", [0, 0, 3.05], [8.2, 6.2, 0.1]),
        box("Picture", [0, 2.89, 1.5], [1, 0.02, 0.7]),
        box("Cord", [2, 0, 2.7], [0.01, 0.01, 0.6]),
        op("create_mesh", name="Shade", primitive="cone", location=[2, 0, 2.32], dimensions=[0.4, 0.4, 0.2]),
        box("Seat", [-2, 0, 0.45], [0.4, 0.4, 0.04]),
        box("Leg", [-2, 0, 0.22], [0.04, 0.04, 0.44]),
        op("create_mesh", name="Ball", primitive="uv_sphere", location=[0, 0, 1.2005], dimensions=[0.4, 0.4, 0.4]),
    )
    assert found(staged) == {}


def test_floating_gives_the_gap_and_the_nearest_support(staged):
    staged.apply(box("Tray", [0, 0, 1.3], [0.5, 0.5, 0.1]), box("Cup", [0, 0, 1.4], [0.1, 0.1, 0.1]))
    floating = {
        problem["object"]: problem for problem in staged.ok("check")["problems"] if problem["code"] == "floating"
    }
    assert [(p["gap"], p["other"], p["severity"]) for p in (floating["Tray"], floating["Cup"])] == [
        (0.25, "Box", "error"),
        (0.25, "Box", "note"),
    ]


def test_instances_and_modifiers_count_as_they_render(staged):
    staged.apply(
        box("Post", [3, 0, 0.25], [0.2, 0.2, 0.5]),
        op("modifier", name="Post", modifier="ARRAY", count=4, relative_offset=[0, 0, 1]),
        box("Cap", [3, 0, 2.05], [0.3, 0.3, 0.1]),
        op("collection", name="Kit", objects=["Post", "Cap"]),
        op("create_empty", name="Grounded", instance="Kit", location=[0, 2, 0]),
        op("create_empty", name="Lifted", instance="Kit", location=[0, -2, 0.3], scale=[-1, 2, 1]),
        box("Ghost", [0, 3, 4], [1, 1, 1]),
        op("visibility", name="Ghost", render=False),
        op("visibility", name="Post", viewport=False),
    )
    assert {key: problem["gap"] for key, problem in found(staged).items()} == {("floating", "Lifted"): 0.3}


def test_a_hole_in_a_face_is_no_support(staged):
    staged.apply(
        op(
            "extrude_outline",
            name="U",
            outline=[[2, -1], [5, -1], [5, 1], [4, 1], [4, 0], [3, 0], [3, 1], [2, 1]],
            height=1,
        ),
        box("Lid", [3.5, 0.7, 1.05], [0.2, 0.2, 0.1]),
    )
    assert found(staged)["floating", "Lid"]["gap"] == approx(1)


@pytest.mark.parametrize(
    ("batch", "code", "name", "number"),
    [
        ([box("B", [0.5, 0.1, 0.4], [0.6, 0.6, 0.6])], "intersection", "B", {"depth": 0.3}),
        ([box("B", [0, 0, 0.5], [0.2, 0.2, 0.2])], "intersection", "B", {"depth": 0.6}),
        ([op("transform", name="Box", move_by=[0, 0, -0.4])], "intersection", "Box", {"depth": 0.4}),
        (
            [op("create_mesh", name="Rug", primitive="plane", location=[3, 0, 0])],
            "coincident-faces",
            "Rug",
            {"area": 4},
        ),
        ([op("transform", name="Camera", location=[0, 0, 0.5])], "camera-inside", "Camera", {"other": "Box"}),
        ([op("look_at", name="Camera", target=[9, -9, 9])], "out-of-frame", "Camera", {"severity": "error"}),
        ([op("delete_object", name="Camera")], "no-camera", "Scene", {}),
        ([op("edit_light", name="Sun", energy=0)], "no-light", "Scene", {}),
        ([op("mesh_from_data", name="M", location=[2, 2, 0], **FLIPPED_CUBE)], "inside-out", "M", {"volume": -1}),
        (
            [
                op(
                    "mesh_from_data",
                    name="M",
                    location=[2, 2, 0],
                    vertices=FLIPPED_CUBE["vertices"],
                    faces=[*FLIPPED_CUBE["faces"][1:], [0, 1, 3, 2]],
                )
            ],
            "flipped-faces",
            "M",
            {"count": 4},
        ),
        (
            [
                op(
                    "mesh_from_data",
                    name="M",
                    location=[2, 2, 0],
                    vertices=FLIPPED_CUBE["vertices"],
                    faces=[[0, 1, 2], [0, 1, 4], [0, 1, 7]],
                )
            ],
            "non-manifold",
            "M",
            {"count": 1},
        ),
        (
            [op("shared_material", name="M", objects=["Box", "Floor"]), cube("Bare", [3, 3, 1])],
            "missing-material",
            "Bare",
            {"count": 6},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_caused_found_and_cured(staged, batch, code, name, number):
    caused = serious(staged.apply(*batch)["problems"]["caused"])
    assert {key: caused[code, name][key] for key in number} == number
    assert found(staged) == caused
    staged.ok("revert")
    assert found(staged) == {}


def test_missing_uvs_and_files(staged):
    staged.apply(op("shared_material", name="M", objects=["Box", "Floor"]))

    def texture():
        tree = bpy.data.materials["M"].node_tree
        node = tree.nodes.new("ShaderNodeTexImage")
        node.image = bpy.data.images.new("Wood", 1, 1)
        node.image.source, node.image.filepath = "FILE", "//wood.png"
        tree.links.new(node.outputs[0], tree.nodes["Principled BSDF"].inputs[0])
        bpy.data.meshes["Box"].uv_layers.remove(bpy.data.meshes["Box"].uv_layers[0])

    staged.edit_by_hand(texture)
    assert set(found(staged)) == {("missing-uv", "Box"), ("missing-file", "Wood")}


def test_a_receipt_lists_only_what_its_batch_caused_or_cured(staged):
    staged.apply(box("A", [3, 0, 1], [1, 1, 1]))
    problems = staged.apply(box("B", [-3, 0, 1], [1, 1, 1]), op("rename", name="A", new_name="C"))["problems"]
    assert (set(serious(problems["caused"])), serious(problems["cured"])) == ({("floating", "B")}, {})
    problems = staged.apply(op("place", name="C", on="Floor"))["problems"]
    assert (serious(problems["caused"]), set(serious(problems["cured"]))) == ({}, {("floating", "C")})


def test_only_the_user_waives_and_the_reason_is_on_record(staged):
    staged.apply(box("Drone", [3, 0, 2], [1, 1, 1]))
    staged.refused("check-failed", "check", "--fail-on", "error")
    staged.refused("needs-user", "waive", "floating", "Dr*", "--reason", "it flies")
    staged.ok("waive", "floating", "Dr*", "--reason", "it flies", "--yes")
    assert serious(staged.ok("check", "--fail-on", "warning")["problems"])["floating", "Drone"]["waived"] == "it flies"
    staged.assert_sound()


@pytest.mark.parametrize(
    ("holds", "fails", "said"),
    [
        ({"check": "exists", "object": "Cup"}, {"object": "Cupp"}, 'did you mean "Cup"'),
        ({"check": "absent", "object": "Mug"}, {"object": "Cu?"}, "Cup"),
        ({"check": "count", "type": "mesh", "min": 3, "max": 3}, {"min": 1, "max": 2}, "3"),
        ({"check": "dimensions", "object": "Cup", "min": [0.2, 0.2, 0.2]}, {"max": [1, 1, 0.1]}, "(0.2, 0.2, 0.2)"),
        ({"check": "location", "object": "Cup", "min": [0, 0, 1]}, {"max": [1, 1, 1]}, "(0, 0, 1.1)"),
        ({"check": "rests_on", "object": "Cup", "on": "Box"}, {"on": "Floor"}, "a gap of 1 m"),
        ({"check": "rests_on", "object": "Box", "on": "Floor"}, {"on": "Cup"}, "not one on the other"),
        ({"check": "touches", "object": "Box", "other": "Cup"}, {"object": "Floor"}, "a gap of 1 m"),
        ({"check": "does_not_touch", "object": "Cup", "other": "Floor"}, {"clearance": 2}, "1 m from Floor"),
        ({"check": "in_frame", "object": "Cup"}, {"object": "Floor"}, "partly in frame"),
        ({"check": "has_material", "object": "Cup", "material": "Clay"}, {"object": "Box"}, "no material"),
        ({"check": "manifold", "object": "Cup"}, {"object": "Floor"}, "4 non-manifold edges"),
        ({"check": "face_budget", "max": 13}, {"max": 12}, "13 faces"),
        ({"check": "no_problems"}, {"code": "missing-material"}, "has no material"),
        ({"check": "settings", "resolution": [64, 48]}, {"fps": 30}, "fps 24"),
        ({"check": "exists", "object": "Cup", "scene": "Scene"}, {"scene": "Shot"}, 'no scene "Shot"'),
    ],
    ids=lambda value: value.get("check", "") if isinstance(value, dict) else "",
)
def test_an_expectation_decides_the_batch(staged, holds, fails, said):
    batch = [box("Cup", [0, 0, 1.1], [0.2, 0.2, 0.2]), op("shared_material", name="Clay", objects=["Cup"])]
    (failed,) = staged.rejects("expectation-failed", *batch, expect=[holds, {**holds, **fails}])["details"]["failed"]
    assert failed["wanted"] and said in failed["found"]
    staged.apply(*batch, expect=[holds])
    staged.ok("check", "--expect", "-", stdin=json.dumps(holds).encode())
    staged.refused("expectation-failed", "check", "--expect", "-", stdin=json.dumps([{**holds, **fails}]).encode())


def test_expectations_on_patterns_and_on_groups(staged):
    stools = [op("create_empty", name="Stools"), box("S", [2, 0, 0.1], [0.2, 0.2, 0.2], parent="Stools")]
    row = op("repeat", name="S", pattern="row", count=6, spacing=[0.5, 0, 0])
    apart = {"check": "does_not_touch", "object": "S_*", "other": "S_*", "clearance": 0.25}
    on_floor = [{"check": "rests_on", "object": name, "on": "*"} for name in ("S_*", "Stools")]
    staged.apply(*stools, row, expect=[apart, *on_floor, {"check": "touches", "object": "Floor", "other": "Stools"}])
    pea = box("Pea", [0, 0, 0.5], [0.1, 0.1, 0.1])
    wrong = [{**apart, "clearance": 0.4}, {"check": "does_not_touch", "object": "Pea", "other": "B*"}]
    first, second = staged.rejects("expectation-failed", pea, expect=wrong)["details"]["failed"]
    assert ("S_2: it 0.3 m from S_3" in first["found"], second["found"]) == (True, "it 0 m from Box")


def test_fog_round_a_lone_object_is_nothing_to_stand_on(hosted):
    volume = {
        "nodes": [{"name": "V", "type": "ShaderNodeVolumeScatter"}],
        "links": [{"from": "V.0", "to": "Output.Volume"}],
    }
    hosted.apply(box("Fog", [0, 0, 2], [4, 4, 4]), op("shader_nodes", name="Mist", objects=["Fog"], **volume))
    caused = hosted.apply(box("Kite", [0, 0, 2], [1, 1, 1]))["problems"]["caused"]
    assert [problem["object"] for problem in caused if problem["code"] == "floating"] == ["Kite"]


def test_a_check_sees_a_texture_go_and_come_back(project, tmp_path):
    def missing():
        return [found["object"] for found in project.ok("check")["problems"] if found["code"] == "missing-file"]

    path = project.ok("intake", picture(tmp_path / "red.png"), "--own")["assets"][0]["path"]
    project.apply(*STAGE, op("image_texture", name="Paint", objects=["Box"], path=path))
    (project.root / path).unlink()
    assert missing() == ["red.png"]
    project.git("restore", path)
    assert missing() == []
