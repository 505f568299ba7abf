"""An export holds what the scene renders, by the word of readers that are not Blender."""

import itertools
import json
import subprocess

import bpy
import numpy as np
import pytest
import trimesh
from harness import op, picture, program
from pxr import Usd, UsdGeom
from pytest import approx

FORMATS = ["glb", "fbx", "usd", "abc", "obj", "stl", "ply"]


def outside(path):
    """The triangles of a file, in metres with Z up. None for a format that only Blender reads here."""
    if path.suffix == ".usd":
        stage, found = Usd.Stage.Open(str(path)), [np.empty((0, 3, 3))]
        time = Usd.TimeCode(stage.GetStartTimeCode())
        for mesh in (UsdGeom.Mesh(prim) for prim in stage.Traverse(Usd.TraverseInstanceProxies())):
            if mesh and (counts := mesh.GetFaceVertexCountsAttr().Get(time)):
                matrix, corners = np.array(mesh.ComputeLocalToWorldTransform(time)), mesh.GetFaceVertexIndicesAttr()
                points = (np.array(mesh.GetPointsAttr().Get(time)) @ matrix[:3, :3] + matrix[3, :3])[corners.Get(time)]
                spans = itertools.pairwise([0, *np.cumsum(counts)])
                fans = [(first, at, at + 1) for first, end in spans for at in range(first + 1, end - 1)]
                found.append(points[fans][:, :: -1 if np.linalg.det(matrix) < 0 else 1])
        return np.concatenate(found) * UsdGeom.GetStageMetersPerUnit(stage)
    if path.suffix in (".fbx", ".abc"):
        return None
    scene = trimesh.load_scene(path, process=False, skip_materials=True)
    found = [each.triangles for each in scene.dump() if isinstance(each, trimesh.Trimesh)]
    triangles = np.concatenate([np.empty((0, 3, 3)), *found])
    return triangles[..., [0, 2, 1]] * [1, -1, 1] if path.suffix in (".glb", ".obj") else triangles


def exported(project, kind, *options):
    holds = project.ok("export", f"exports/out.{kind}", *options)["holds"]
    return holds, outside(project.root / f"exports/out.{kind}")


def add(name, location=(0, 0, 0)):
    bpy.ops.mesh.primitive_cube_add(size=1, location=location)
    bpy.context.object.name = name
    return bpy.context.object


def scatter(obj):
    """Shows a cube on each of the object's vertices, but only in a render."""
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = ("InstanceOnPoints", "MeshCube", "IsViewport", "Switch")
    given, out = tree.nodes.new("NodeGroupInput"), tree.nodes.new("NodeGroupOutput")
    on_points, cube, is_viewport, switch = (tree.nodes.new(f"GeometryNode{kind}") for kind in kinds)
    switch.input_type = "GEOMETRY"
    pairs = [(given, on_points, 0), (cube, on_points, 2), (is_viewport, switch, 0), (on_points, switch, 1)]
    for source, target, socket in [*pairs, (switch, out, 0)]:
        tree.links.new(source.outputs[0], target.inputs[socket])
    obj.modifiers.new("Scatter", "NODES").node_group = tree


def awkward():
    """Fourteen cubes of one unit and a square, from -8.5 to 13 along X."""
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    add("Mirrored", (-8, 0, 0)).scale.x = -1
    row = add("Row", (0, 5, 0)).modifiers.new("Row", "ARRAY")
    row.count, row.show_viewport = 3, False
    add("Hidden", (50, 0, 0)).hide_render = True
    add("Unseen", (0, -5, 0)).hide_viewport = True
    kit = bpy.data.collections.new("Kit")
    for obj in (add("Member"), add("Proxy", (90, 0, 0))):
        obj.users_collection[0].objects.unlink(obj)
        kit.objects.link(obj)
        obj.hide_render = obj.name == "Proxy"
    bpy.ops.object.collection_instance_add(collection="Kit", location=(0, 9, 0))
    scatter(add("Scatter", (12, 0, 0)))
    sheet = bpy.data.curves.new("Sheet", "CURVE")
    sheet.extrude, sheet.dimensions = 0.5, "3D"
    (line := sheet.splines.new("POLY")).points.add(1)
    line.points[1].co = (1, 0, 0, 1)
    bpy.context.scene.collection.objects.link(bpy.data.objects.new("Sheet", sheet))


@pytest.mark.parametrize("metres", [1, 0.01])
def test_every_format_holds_what_renders(adopt, metres):
    project = adopt(lambda: [awkward(), setattr(bpy.context.scene.unit_settings, "scale_length", metres)])
    for kind in FORMATS:
        holds, triangles = exported(project, kind)
        assert holds["triangles"] == 14 * 12 + 2, kind
        assert [corner[0] for corner in holds["bounds"]] == approx([-8.5 * metres, 13 * metres], abs=1e-4), kind
        if triangles is not None:
            assert len(triangles) == holds["triangles"], kind
            assert np.ptp(triangles[..., 0]) == approx(21.5 * metres, abs=1e-4), kind
            assert np.linalg.det(triangles).sum() / 6 == approx(14 * metres**3, rel=1e-3), kind
    project.assert_sound()


def posed_rig():
    body = add("Body")
    bpy.ops.object.armature_add()
    body.select_set(True)
    bpy.ops.object.parent_set(type="ARMATURE_AUTO")
    bpy.context.object.pose.bones[0].location.x = 2
    body.modifiers.new("Smooth", "SUBSURF")
    return 192, 2.42


def sheared_child():
    (parent := add("Parent")).scale.x = 3
    child = add("Child", (0, 3, 0))
    child.parent, child.rotation_euler.z = parent, 0.7
    return 24, 2.11


def shown_on_vertices():
    (parent := add("Parent")).instance_type = "VERTS"
    add("Child").parent = parent
    return 108, 1


@pytest.mark.parametrize("make", [posed_rig, sheared_child, shown_on_vertices])
def test_rigs_and_families_come_out_alike_in_every_format(adopt, make):
    wanted = []
    project = adopt(lambda: [bpy.data.objects.remove(bpy.data.objects["Cube"]), wanted.extend(make())])
    for kind in FORMATS:
        holds = project.ok("export", f"exports/out.{kind}")["holds"]
        assert [holds["triangles"], holds["bounds"][1][0]] == approx(wanted, abs=0.01), kind
        assert holds["skins"] == (make is posed_rig and kind in ("glb", "fbx", "usd")), kind


def test_shape_keys_outlast_a_modifier_and_what_a_format_lacks_is_named(adopt):
    def face():
        obj = bpy.data.objects["Cube"]
        obj.shape_key_add(name="Basis")
        (smile := obj.shape_key_add(name="Smile")).data[0].co.z -= 0.5
        for frame, smile.value in ((1, 0), (3, 1)):
            smile.keyframe_insert("value", frame=frame)
        obj.modifiers.new("Smooth", "SUBSURF")
        bpy.context.scene.frame_end = 3
        (bpy.ops.object.grease_pencil_add if bpy.app.version >= (4, 3) else bpy.ops.object.gpencil_add)(type="STROKE")

    project = adopt(face)
    for kind in ("glb", "fbx", "usd"):
        holds, _ = exported(project, kind)
        assert (holds["triangles"], holds["shape_keys"], bool(holds["animations"])) == (192, ["Smile"], True), kind
        assert "Grease Pencil Stroke" in str(holds["notes"])
    assert "left out: shape keys Smile" in exported(project, "obj")[0]["notes"]


def test_packed_textures_and_textures_of_one_name_all_arrive(adopt, tmp_path):
    def textured():
        for number, color in enumerate(("red", "green", "blue")):
            (folder := tmp_path / color).mkdir()
            material = bpy.data.materials["Material"].copy()
            node = material.node_tree.nodes.new("ShaderNodeTexImage")
            node.image = bpy.data.images.load(str(picture(folder / "wood.png", color)))
            material.node_tree.links.new(node.outputs[0], material.node_tree.nodes["Principled BSDF"].inputs[0])
            add(color, (3 + number * 2, 0, 0)).data.materials.append(material)
        node.image.pack()
        (folder / "wood.png").unlink()

    project = adopt(textured)
    for kind in ("obj", "gltf", "fbx", "usd"):
        holds = project.ok("export", f"exports/{kind}/out.{kind}")["holds"]
        assert (len(holds["textures"]), holds["notes"]) == (3, []), kind
    assert len({file.read_bytes() for file in project.root.glob("exports/obj/*.png")}) == 3


def test_chosen_objects_and_presets_leave_the_scene_as_it_is(adopt):
    project = adopt(lambda: [add("Crate", (5, 0, 0)), bpy.ops.mesh.primitive_plane_add()])
    before = project.scene.read_bytes()
    assert len(exported(project, "glb", "--objects", "Cr*")[1]) == 12
    assert len(exported(project, "obj", "--collection", "Collection")[1]) == 26
    assert "Plane" in project.refused("check-failed", "export", "--preset", "print")["message"]
    assert np.ptp(exported(project, "stl", "--preset", "print", "--objects", "Crate")[1][..., 0]) == approx(1000)
    for preset, kind in {"godot": "glb", "web": "glb", "unity": "fbx", "unreal": "fbx"}.items():
        assert project.ok("export", "--preset", preset)["path"] == f"exports/scene.{kind}"
    project.refused("invalid-input", "export", "exports/a.obj", "--preset", "unity")
    project.apply(op("export_scene", format="ply", path="exports/crate.ply", objects=["Crate"]))
    assert (len(outside(project.root / "exports/crate.ply")), project.scene.read_bytes()) == (12, before)


_VALIDATE = """require('gltf-validator').validateBytes(new Uint8Array(require('fs').readFileSync(process.argv[1])))
.then(report => console.log(JSON.stringify(report.issues.messages.filter(each => each.severity == 0))))"""


def test_a_real_file_is_exported_rightly_or_refused_with_its_cause(folder, corpus_blend):
    project = folder()
    project.scene.write_bytes(corpus_blend.read_bytes())
    if project.reply("init", "scene.blend", "--yes").get("code") == "blender-mismatch":
        pytest.skip("it is of a later Blender")
    project.reply("upgrade", "--yes")
    for code in ("missing-file", "unbaked-simulation", "blocked-driver"):
        project.ok("waive", code, "*", "--reason", "as it was published", "--yes")
    for kind in FORMATS:
        reply = project.reply("export", f"exports/out.{kind}")
        print(kind, reply["message"] if not reply["ok"] else reply["data"]["holds"]["notes"])
        if not reply["ok"]:
            assert "none render" in reply["message"] or "limit" in reply["message"], (kind, reply["message"])
            continue
        holds, triangles = reply["data"]["holds"], outside(path := project.root / f"exports/out.{kind}")
        if (
            triangles is not None
            and not (holds["animations"] and kind == "usd")
            and "doubled" not in str(holds["notes"])
        ):
            assert len(triangles) == holds["triangles"], kind
        if (
            triangles is not None
            and len(triangles)
            and not (holds["animations"] or holds["skins"] or holds["shape_keys"])
        ):
            bounds = np.array([triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))])
            assert bounds == approx(np.array(holds["bounds"]), rel=1e-3, abs=1e-3), kind
        if kind == "glb":
            assert json.loads(subprocess.check_output([program("node"), "-e", _VALIDATE, path])) == []
