import pytest
from harness import box, op, sha256
from PIL import Image
from test_review import sealed, under_review


def colours(path):
    pixels = Image.open(path).convert("RGB").getcolors(1 << 20)
    red = sum(count for count, (r, g, b) in pixels if r > 2 * max(g, b) and r > 80)
    blue = sum(count for count, (r, g, b) in pixels if b > 2 * r and b > 120)
    return red, blue


def test_a_look_leaves_the_scene_and_the_next_look_alone(staged):
    before = sha256(staged.scene)
    first = staged.ok("look", "--size", "96")
    picture = Image.open(first["path"]).convert("RGB")
    assert (picture.size, first["views"][0]["flags"]) == ((96, 72), [])
    sheet = staged.ok("look", "--sheet", "--size", "96", "--objects", "Box", "--mark")
    assert [view["view"] for view in sheet["views"]] == ["camera", "iso", "front", "top"]
    assert Image.open(sheet["path"]).size == (196, 148)
    assert Image.open(staged.ok("look", "--size", "96")["path"]).convert("RGB").tobytes() == picture.tobytes()
    assert sha256(staged.scene) == before
    staged.assert_sound()


def test_marks_show_what_changed_and_what_is_faulty(staged):
    staged.apply(box("Drone", [1.5, 0, 1.2], [0.6, 0.6, 0.6]))
    staged.apply(op("transform", name="Box", move_by=[-0.1, 0, 0]))
    marked = staged.ok("look", "--mark", "--size", "128")
    assert marked["marked"] == {"changed": ["Box"], "faulty": ["Drone"]}
    assert min(colours(marked["path"])) > 50


@pytest.mark.parametrize(
    ("edit", "flag"),
    [
        ([op("delete_object", name="Sun")], "black"),
        ([op("world", color=[1, 1, 1], strength=500)], "washed-out"),
        ([op("world", color=[0.2, 0.3, 0.4]), op("look_at", name="Camera", target=[4, -3, 90])], "empty"),
        (
            [
                op("edit_light", name="Sun", energy=0.05),
                op("world", color=[0.3, 0.3, 0.3]),
                op(
                    "shared_material",
                    name="M",
                    objects=["Box", "Floor"],
                    color=[0, 0, 0],
                    emission={"color": [0.36, 0.36, 0.36], "strength": 1},
                    ior=1,
                ),
            ],
            "flat",
        ),
    ],
)
def test_a_useless_frame_is_flagged(staged, edit, flag):
    staged.apply(*edit)
    assert flag in staged.ok("look", "--size", "64")["views"][0]["flags"]


def test_a_scene_with_no_camera_is_seen_from_above(hosted):
    hosted.apply(box("Box", [0, 0, 0.5], [1, 1, 1]))
    (view,) = hosted.ok("look", "--size", "64")["views"]
    assert (view["view"], view["flags"]) == ("iso", [])
    assert 'did you mean "Box"' in hosted.refused("invalid-input", "look", "--objects", "Bax")["message"]


def test_a_look_never_replaces_sealed_evidence(project):
    picture = sealed(under_review(project))["pictures"][0]
    project.refused("forbidden", "look", "--size", "16", "--output", picture)
    project.assert_sound()


def test_a_small_part_does_not_push_its_figure_out_of_the_picture():
    import numpy as np

    from blendgate.rendering.studio import subject_of

    corners = {
        "Robot": [[-1, -0.2, 0], [1, 0.2, 2]],
        "Hat": [[-0.1, -0.1, 2], [0.1, 0.1, 2.2]],
        "Floor": [[-9, -9, 0], [9, 9, 0]],
    }
    assert subject_of({name: np.array(box) for name, box in corners.items()}).keys() == {"Robot", "Hat"}
