"""The guard scene with all that Blender rewrites by itself: caches, simulations, poses, animated values, previews."""

import bpy
import guard_edits
from guard_edits.scene import _cube, _object


def keyed(owner, path, first, last):
    for frame, value in ((1, first), (20, last)):
        if path.startswith("["):
            owner[path[2:-2]] = value
        else:
            setattr(owner, path, value)
        owner.keyframe_insert(path, frame=frame)


def activate(name):
    bpy.ops.object.select_all(action="DESELECT")
    obj = bpy.context.view_layer.objects.active = bpy.data.objects[name]
    obj.select_set(True)
    return obj


def build():
    guard_edits.build_scene()
    data, scene = bpy.data, bpy.context.scene
    main = data.collections["Main"]
    for index, kind in enumerate(("CLOTH", "SOFT_BODY", "PARTICLE_SYSTEM", "COLLISION", "WAVE", "DECIMATE", "SUBSURF")):
        _object(kind, _cube(kind), main, (index * 2, 9, 3)).modifiers.new(kind, kind)
    _object("Furry", _cube("Furry"), main, (0, 12, 0)).modifiers.new("Hair", "PARTICLE_SYSTEM")
    data.objects["Furry"].particle_systems[0].settings.type = "HAIR"
    _object("Falling", _cube("Falling"), main, (0, 14, 5))
    activate("Falling")
    bpy.ops.rigidbody.object_add()
    _object("Blob", data.metaballs.new("Blob"), main, (4, 14, 0)).data.elements.new()
    _object("Strands", data.hair_curves.new("Strands"), main).data.add_curves([3, 3])
    activate("Rig")
    bpy.ops.object.mode_set(mode="EDIT")
    child = data.armatures["RigData"].edit_bones.new("Tip")
    child.head, child.tail, child.parent = (0, 0, 1), (0, 0.3, 2), data.armatures["RigData"].edit_bones["Bone"]
    bpy.ops.object.mode_set(mode="OBJECT")
    bones = data.objects["Rig"].pose.bones
    bones["Tip"].constraints.new("IK").target = data.objects["Animated"]

    bystander, tree = data.objects["Bystander"], data.materials["BystanderMat"].node_tree
    for owner, path, first, last in (
        (bones["Bone"], "rotation_quaternion", (1, 0, 0, 0), (0.7, 0.7, 0, 0)),
        (bones["Tip"], "scale", (1, 1, 1), (2, 2, 2)),
        (bones["Tip"].constraints[0], "influence", 0, 1),
        (data.shape_keys["SkinKeys"].key_blocks["Smile"], "value", 0, 1),
        (data.lights["LampData"], "energy", 10, 500),
        (data.lights["LampData"], "color", (1, 1, 1), (1, 0.5, 0.2)),
        (data.lights["LampData"], "shadow_soft_size", 0.1, 1),
        (data.cameras["CameraData"], "lens", 30, 90),
        (data.cameras["CameraData"].dof, "focus_distance", 1, 9),
        (tree.nodes["Principled BSDF"].inputs["IOR"], "default_value", 1, 2),
        (tree.nodes["Principled BSDF"].inputs["Emission Color"], "default_value", (0, 0, 0, 1), (1, 0, 0, 1)),
        (tree.nodes["Loose"].outputs[0], "default_value", 0, 5),
        (tree.nodes["Ramp"].color_ramp.elements[0], "position", 0, 0.4),
        (data.node_groups["SharedGeo"].nodes["Transform"].inputs["Scale"], "default_value", (1, 1, 1), (2, 2, 2)),
        (data.worlds["World"].node_tree.nodes["Background"].inputs[1], "default_value", 1, 3),
        (data.materials["SharedMat"], "diffuse_color", (1, 1, 1, 1), (0, 0, 1, 1)),
        (bystander.modifiers["Bevel"], "width", 0.01, 0.2),
        (bystander.modifiers["Bevel"], "show_render", True, False),
        (bystander, "color", (1, 1, 1, 1), (1, 0, 0, 1)),
        (bystander, "delta_rotation_euler", (0, 0, 0), (0, 0, 1)),
        (bystander, '["tag"]', 1, 9),
        (data.objects["WAVE"].modifiers[0], "height", 0.1, 1),
        (data.objects["TwinA"], "hide_render", False, True),
        (data.objects["TwinB"], "hide_viewport", False, True),
        (data.curves["CurveData"], "bevel_factor_end", 0, 1),
        (data.curves["CurveData"], "eval_time", 0, 50),
        (data.curves["CurveData"].splines[0].bezier_points[0], "co", (0, 0, 0), (0, 0, 1)),
        (data.curves["LabelData"], "extrude", 0, 0.2),
        (scene.view_settings, "exposure", 0, 2),
        (scene.cycles, "film_exposure", 1, 2),
        (scene, "gravity", (0, 0, -9.8), (0, 0, -2)),
    ):
        keyed(owner, path, first, last)
    keyed(data.objects["Lattice"], "scale", (1, 1, 1), (3, 3, 3))
    animation = data.objects["Lattice"].animation_data
    animation.nla_tracks.new().strips.new("Grow", 1, animation.action)
    animation.action = None
    data.lights["LampData"].driver_add("specular_factor").driver.expression = "frame / 20"
    activate("Target")
    scene.frame_set(1)
