"""Edits of shading, animation, collections and scenes that reach outside the ticket."""

import bpy

# --- Shading


def material_socket():
    nodes = bpy.data.materials["BystanderMat"].node_tree.nodes
    nodes["Principled BSDF"].inputs["Metallic"].default_value = 1.0


def material_link_remove():
    links = bpy.data.materials["BystanderMat"].node_tree.links
    links.remove(links[0])


def material_link_add():
    tree = bpy.data.materials["BystanderMat"].node_tree
    tree.links.new(tree.nodes["Loose"].outputs[0], tree.nodes["Principled BSDF"].inputs["Alpha"])


def material_node_add():
    nodes = bpy.data.materials["BystanderMat"].node_tree.nodes
    nodes.new("ShaderNodeTexNoise")


def material_loose_node_value():
    nodes = bpy.data.materials["BystanderMat"].node_tree.nodes
    nodes["Loose"].outputs[0].default_value = 3.0


def colour_ramp_value():
    nodes = bpy.data.materials["BystanderMat"].node_tree.nodes
    nodes["Ramp"].color_ramp.elements[0].color = (1, 0, 0, 1)


def colour_ramp_add_stop():
    nodes = bpy.data.materials["BystanderMat"].node_tree.nodes
    nodes["Ramp"].color_ramp.elements.new(0.5)


def material_slot_assign():
    bpy.data.objects["Bystander"].material_slots[0].material = bpy.data.materials["SharedMat"]


def material_delete():
    bpy.data.materials.remove(bpy.data.materials["BystanderMat"])


def image_pixels():
    bpy.data.images["Packed"].pixels[0] = 1.0


def image_pixels_foreach_set():
    bpy.data.images["Packed"].pixels.foreach_set([1.0] * 256)


def image_scale():
    bpy.data.images["Packed"].scale(4, 4)


def light_energy():
    bpy.data.lights["LampData"].energy = 500


def camera_lens():
    bpy.data.cameras["CameraData"].lens = 85


def world_colour():
    nodes = bpy.data.worlds["World"].node_tree.nodes
    nodes["Background"].inputs["Color"].default_value = (1, 0, 0, 1)


# --- Reached through target


def shared_material_via_target():
    nodes = bpy.data.objects["Target"].material_slots[1].material.node_tree.nodes
    nodes["Principled BSDF"].inputs["Base Color"].default_value = (1, 0, 0, 1)


def shared_shader_group_via_target():
    group = bpy.data.objects["Target"].material_slots[0].material.node_tree.nodes["Group"]
    group.node_tree.nodes["Math"].inputs[0].default_value = 0.1


def shared_mesh_via_target():
    target = bpy.data.objects["Target"]
    target.data = bpy.data.meshes["BystanderMesh"]
    target.data.vertices[0].co.x += 1


# --- Animation


def keyframe_insert():
    bpy.data.objects["Bystander"].keyframe_insert("location", frame=5)


def keyframe_delete():
    bpy.data.objects["Animated"].keyframe_delete("location", frame=20)


def keyframe_value():
    action = bpy.data.actions["Move"]
    layered = getattr(action, "layers", None)  # 4.4 and later
    fcurves = layered[0].strips[0].channelbags[0].fcurves if layered else action.fcurves
    fcurves[0].keyframe_points[1].co.y = 9


def keyframe_foreach_set():
    action = bpy.data.actions["Move"]
    layered = getattr(action, "layers", None)  # 4.4 and later
    fcurves = layered[0].strips[0].channelbags[0].fcurves if layered else action.fcurves
    fcurves[0].keyframe_points.foreach_set("co", [1, 0, 20, 9])


def animation_clear():
    bpy.data.objects["Animated"].animation_data_clear()


def nla_track_add():
    track = bpy.data.objects["Animated"].animation_data.nla_tracks.new()
    track.strips.new("Again", 30, bpy.data.actions["Move"])


def driver_add():
    bpy.data.objects["Bystander"].driver_add("scale", 0).driver.expression = "2"


# --- Collections and scene


def collection_relink():
    bpy.data.collections["Props"].objects.link(bpy.data.objects["Bystander"])
    bpy.data.collections["Main"].objects.unlink(bpy.data.objects["Bystander"])


def collection_add():
    bpy.context.scene.collection.children.link(bpy.data.collections.new("Extra"))


def collection_exclude():
    bpy.context.view_layer.layer_collection.children["Props"].exclude = True


def render_resolution():
    bpy.data.scenes["Scene"].render.resolution_x = 32


def render_filepath():
    bpy.data.scenes["Scene"].render.filepath = "//elsewhere/"


def cycles_samples():
    bpy.data.scenes["Scene"].cycles.samples = 64


def frame_range():
    bpy.data.scenes["Scene"].frame_end = 100


def scene_camera():
    bpy.data.scenes["Scene"].camera = None


def scene_custom_property():
    bpy.data.scenes["Scene"]["shot"] = "020"


def view_layer_add():
    bpy.data.scenes["Scene"].view_layers.new("Extra")


def strip_colour():
    editor = bpy.data.scenes["Scene"].sequence_editor
    strips = editor.strips if hasattr(editor, "strips") else editor.sequences
    strips["Colour"].color = (1, 0, 0)


# --- Data the active view layer does not evaluate


def hidden_object_move():
    bpy.data.objects["Hidden"].location.x += 1


def disabled_object_move():
    bpy.data.objects["Disabled"].location.x += 1


def disabled_object_vertex():
    bpy.data.meshes["DisabledMesh"].vertices[0].co.x += 1


def excluded_object_move():
    bpy.data.objects["InExcluded"].location.x += 1


def other_scene_object_move():
    bpy.data.objects["Elsewhere"].location.x += 1


def other_scene_setting():
    bpy.data.scenes["Other"].render.fps = 60


def other_scene_delete():
    bpy.data.scenes.remove(bpy.data.scenes["Other"])


def fake_user_material_socket():
    nodes = bpy.data.materials["FakeUserMat"].node_tree.nodes
    nodes["Principled BSDF"].inputs["Metallic"].default_value = 1.0


def fake_user_clear():
    bpy.data.materials["FakeUserMat"].use_fake_user = False
