"""Facts, checks and operations go by what Blender renders, and what a check finds can be mended."""

import bpy
import bmesh
from harness import box, cube, op
from pytest import approx


def codes(project, name):
    return {problem["code"] for problem in project.ok("check")["problems"] if problem["object"] == name}


def test_a_marker_decides_the_camera(staged):
    staged.apply(op("create_camera", name="Away", location=[0, -9, 1], target=[0, -20, 1]))
    staged.edit_by_hand(
        lambda: setattr(bpy.context.scene.timeline_markers.new("Shot"), "camera", bpy.data.objects["Away"])
    )
    assert staged.ok("facts")["scenes"][0]["camera"] == "Away"
    staged.refused("expectation-failed", "check", "--expect", payload={"check": "in_frame", "object": "Box"})
    assert "marker" in staged.refused("operation-failed", "apply", payload=op("set_camera", name="Camera"))["message"]


def test_lengths_are_metres_in_a_scene_of_centimetres(adopt):
    project = adopt(lambda: setattr(bpy.context.scene.unit_settings, "scale_length", 0.01))
    project.apply(
        box("Crate", [3, 0, 0.5], [1, 1, 1]),
        cube("Plain", scale=[1, 2, 3]),
        op("place", name="Plain", on="Crate", gap=0.25),
    )
    found = project.objects("--deep")
    assert (found["Cube"]["dimensions"], found["Crate"]["location"]) == (approx([0.02] * 3), approx([3, 0, 0.5]))
    assert found["Plain"]["location"] == approx([3, 0, 4.25])
    assert [found["Plain"]["mesh"][key] for key in ("volume", "surface_area")] == approx([48, 88])


def test_render_only_settings_further_layers_and_deltas_count(adopt):
    def prepare():
        scene, obj = bpy.context.scene, bpy.data.objects["Cube"]
        obj.modifiers.new("Smooth", "SUBSURF").render_levels = 4
        obj.modifiers.new("Row", "ARRAY").show_viewport = False
        obj.delta_location, obj.delta_scale = (1, 0, 0), (2, 2, 2)
        scene.render.use_simplify, scene.render.simplify_subdivision_render = True, 2
        scene.view_layers.new("Second")
        scene.view_layers[0].layer_collection.children[0].exclude = True

    project = adopt(prepare)
    project.apply(op("transform", name="Cube", location=[0, 0, 0], scale=[1, 1, 1]))
    found = project.objects()["Cube"]
    assert (found["mesh"]["faces"], found["renders"], found["location"], found["scale"]) == (
        192,
        True,
        [0] * 3,
        [1] * 3,
    )
    reply = project.refused("expectation-failed", "check", "--expect", payload={"check": "face_budget", "max": 100})
    assert "192 faces" in reply["message"]


def test_an_expectation_holds_over_frames(staged):
    keys = [{"frame": frame, "value": [x, 0, 0.5]} for frame, x in ((1, 0), (4, 0), (5, 40))]
    in_frame = {"check": "in_frame", "object": "Box"}
    move = op("keyframes", name="Box", path="location", keys=keys)
    assert (
        "at frame 5" in staged.rejects("expectation-failed", move, expect=[{**in_frame, "during": [1, 9]}])["message"]
    )
    staged.apply(move, expect=[{**in_frame, "during": [1, 4]}])
    assert (bpy.context.scene.frame_current, staged.objects()["Box"]["location"][0]) == (
        1,
        0,
    )


def test_each_fault_is_found_and_its_remedy_mends_it(adopt):
    def spoil():
        bm = bmesh.new()
        for x in (0, 3):
            made = bmesh.ops.create_cube(bm, size=2 if x == 0 else 1)["verts"]
            bmesh.ops.translate(bm, verts=made, vec=(x, 0, 0))
        bmesh.ops.reverse_faces(bm, faces=list({face for vertex in made for face in vertex.link_faces}))
        bmesh.ops.translate(bm, verts=bmesh.ops.create_cube(bm, size=2)["verts"], vec=(2, 2, 2))
        bmesh.ops.remove_doubles(bm, verts=bm.verts, dist=1e-4)
        bm.verts.new((9, 9, 9))
        bm.to_mesh((obj := bpy.data.objects["Cube"]).data)
        obj.scale.x, bpy.data.objects["Light"].parent = -2, obj

    project = adopt(spoil)
    faults, light = {"inside-out", "pinched-vertex", "loose-geometry", "negative-scale"}, project.objects()["Light"]
    assert faults <= codes(project, "Cube")
    assert project.ok("check")["remedies"]["negative-scale"] == "apply_transform"
    mends = op("repair_mesh", name="Cube", pinches=True), op("apply_transform", name="Cube")
    project.apply(*mends, op("set_origin", name="Cube", to="bottom"), op("unwrap", name="Cube", uv_map="Light"))
    found = project.objects("--deep")
    assert (codes(project, "Cube") & faults, found["Cube"]["mesh"]["volume"]) == (set(), approx(34))
    assert (found["Cube"]["location"], found["Light"]["location"]) == (
        approx([-2.5, 1, -1]),
        approx(light["location"], abs=1e-4),
    )
    assert "Light" in found["Cube"]["uv_maps"]


def test_a_projects_rules_are_held_and_problems_come_in_pages(staged):
    rules = '\n[[rules]]\ncheck = "named"\ntype = "MESH"\npatterns = ["Floor", "SM_*"]\n'
    rules += '[[rules]]\ncheck = "has_uv"\nobject = "*"\nuv_map = "UVMap"\n'
    (config := staged.root / "blendgate.toml").write_text(config.read_text() + rules)
    staged.ok("register", "--yes")
    assert "found Box" in staged.refused("expectation-failed", "check")["message"]
    staged.apply(op("rename", name="Box", new_name="SM_Box"))
    whole, first, rest = (staged.ok("check", *page) for page in ((), ("--limit", "1"), ("--offset", "1")))
    assert (first["problems"] + rest["problems"], first["next_offset"]) == (whole["problems"], 1)


def test_a_gap_is_weighed_by_size_and_sight(staged):
    gaps = {"Seen": ([1.5, 0, 0.5], 0.4), "Slight": ([-4, -4.5, 0.52], 1), "Behind": ([4.5, 4.5, 1], 0.4)}
    staged.apply(*(box(name, location, [size] * 3) for name, (location, size) in gaps.items()))
    found = {each["object"]: each["severity"] for each in staged.ok("check")["problems"] if each["code"] == "floating"}
    assert found == {"Seen": "error", "Slight": "note", "Behind": "warning"}


def test_a_room_a_tracking_camera_and_a_join(staged):
    room = box("Room", [20, 0, 1.5], [4, 4, 3]), op("modifier", name="Room", modifier="SOLIDIFY", thickness=0.1)
    staged.apply(*room, box("Mug", [0, 3, 9], [0.1] * 3), op("place", name="Mug", on="Room"))
    assert staged.objects()["Mug"]["location"][2] < 0.2
    track = op("constraint", name="Camera", constraint="TRACK_TO", target="Box")
    framing = op("frame_objects", name="Camera", objects=["Room"])
    staged.apply(track, framing, expect=[{"check": "in_frame", "object": "Room"}])
    row = op("modifier", name="Box", modifier="ARRAY", count=2, relative_offset=[2, 0, 0])
    staged.apply(row, box("Part", [0, 2, 0.5], [1, 1, 1]), op("transform", name="Part", scale=[-1, 1, 1]))
    staged.apply(op("join", name="Box", objects=["Part"]))
    assert staged.objects("--deep")["Box"]["mesh"]["volume"] == approx(3)
