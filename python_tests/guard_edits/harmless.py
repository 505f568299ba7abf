"""Edits that stay within the ticket, or change no content."""

import bpy

# --- Nothing is edited


def nothing():
    pass


def select_bystander():
    bpy.data.objects["Bystander"].select_set(True)


def select_all():
    bpy.ops.object.select_all(action="SELECT")


def set_active_object():
    bpy.context.view_layer.objects.active = bpy.data.objects["Bystander"]


def set_active_collection():
    layer = bpy.context.view_layer
    layer.active_layer_collection = layer.layer_collection.children["Props"]


def move_cursor():
    bpy.context.scene.cursor.location = (1, 2, 3)


def frame_change():
    bpy.context.scene.frame_set(10)


def frame_change_and_back():
    bpy.context.scene.frame_set(10)
    bpy.context.scene.frame_set(1)


def view_layer_update():
    bpy.context.view_layer.update()


def evaluate_bystander():
    evaluated = bpy.data.objects["Bystander"].evaluated_get(bpy.context.evaluated_depsgraph_get())
    evaluated.to_mesh()
    evaluated.to_mesh_clear()


def read_mesh():
    mesh = bpy.data.meshes["BystanderMesh"]
    mesh.calc_loop_triangles()
    [polygon.normal.copy() for polygon in mesh.polygons]
    [loop.uv.copy() for loop in mesh.uv_layers["UVMap"].data]


def read_pixels():
    bpy.data.images["Packed"].pixels[:]


def read_addon_properties():
    _ = bpy.data.objects["Bystander"].cycles.use_motion_blur


def ray_cast():
    bpy.context.scene.ray_cast(bpy.context.evaluated_depsgraph_get(), (3, 0, 5), (0, 0, -1))


def update_tag():
    bpy.data.objects["Bystander"].update_tag()


def mesh_update():
    bpy.data.meshes["BystanderMesh"].update()


def set_to_same_value():
    obj = bpy.data.objects["Bystander"]
    obj.location = obj.location.copy()


def change_then_restore():
    obj = bpy.data.objects["Bystander"]
    obj.location.x = 9
    bpy.context.view_layer.update()
    obj.location.x = 3


def add_then_remove():
    obj = bpy.data.objects.new("Scratch", None)
    bpy.context.scene.collection.objects.link(obj)
    bpy.context.view_layer.update()
    bpy.data.objects.remove(obj)


def render_still():
    bpy.ops.render.render()


def save_copy():
    import os
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        bpy.ops.wm.save_as_mainfile(filepath=os.path.join(folder, "copy.blend"), copy=True)


# --- Only target is edited


def target_move():
    # Target is a parent, and a constraint, boolean and driver target.
    bpy.data.objects["Target"].location.x += 0.2


def target_vertex():
    bpy.data.objects["Target"].data.vertices[0].co.x += 0.1


def target_edit_mode():
    bpy.context.view_layer.objects.active = bpy.data.objects["Target"]
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.mesh.subdivide()
    bpy.ops.object.mode_set(mode="OBJECT")


def target_own_material():
    nodes = bpy.data.materials["TargetMat"].node_tree.nodes
    nodes["Principled BSDF"].inputs["Metallic"].default_value = 1.0


def target_modifier_add():
    bpy.data.objects["Target"].modifiers.new("Bevel", "BEVEL")


def target_custom_property():
    bpy.data.objects["Target"]["note"] = "done"


def target_hide_render():
    bpy.data.objects["Target"].hide_render = True


def target_keyframe():
    bpy.data.objects["Target"].keyframe_insert("location", frame=1)


def target_use_existing_material():
    bpy.data.objects["Target"].data.materials.append(bpy.data.materials["BystanderMat"])
