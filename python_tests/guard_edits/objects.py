"""Edits of objects and their geometry that reach outside the ticket."""

import bpy
import bmesh

# --- Objects


def move():
    bpy.data.objects["Bystander"].location.x += 1


def rotate():
    bpy.data.objects["Bystander"].rotation_euler.z = 0.5


def scale():
    bpy.data.objects["Bystander"].scale = (2, 2, 2)


def tiny_move():
    bpy.data.objects["Bystander"].location.y += 1e-6


def matrix_world():
    from mathutils import Matrix

    bpy.data.objects["Bystander"].matrix_world = Matrix.Translation((1, 2, 3))


def move_all_foreach_set():
    objects = bpy.data.objects
    objects.foreach_set("location", [1.0] * (3 * len(objects)))


def move_by_operator():
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj.name in ("Target", "Bystander"))
    bpy.ops.transform.translate(value=(1, 0, 0))


def move_child_with_target():
    bpy.data.objects["Target"].location.x += 1
    bpy.data.objects["Child"].location.y += 1


def edit_boolean_user_with_target():
    bpy.data.objects["Target"].location.x += 0.1
    bpy.data.objects["Cut"].modifiers["Boolean"].operation = "UNION"


def rename_object():
    bpy.data.objects["Bystander"].name = "Renamed"


def swap_names():
    a, b = bpy.data.objects["TwinA"], bpy.data.objects["TwinB"]
    a.name = "Swap"
    b.name = "TwinA"
    a.name = "TwinB"


def delete_object():
    bpy.data.objects.remove(bpy.data.objects["Bystander"])


def add_object():
    bpy.context.scene.collection.objects.link(bpy.data.objects.new("Extra", None))


def add_primitive():
    bpy.ops.mesh.primitive_cube_add()


def duplicate_object():
    bpy.data.collections["Main"].objects.link(bpy.data.objects["Bystander"].copy())


def set_parent():
    bpy.data.objects["Bystander"].parent = bpy.data.objects["Target"]


def clear_parent():
    bpy.data.objects["Child"].parent = None


def swap_mesh():
    bpy.data.objects["Bystander"].data = bpy.data.meshes["SharedMesh"]


def hide_viewport():
    bpy.data.objects["Bystander"].hide_viewport = True


def hide_render():
    bpy.data.objects["Bystander"].hide_render = True


def hide_set():
    bpy.data.objects["Bystander"].hide_set(True)


def lock_location():
    bpy.data.objects["Bystander"].lock_location[0] = True


def object_colour():
    bpy.data.objects["Bystander"].color = (1, 0, 0, 1)


def pass_index():
    bpy.data.objects["Bystander"].pass_index = 7


def custom_property_set():
    bpy.data.objects["Bystander"]["tag"] = 2


def custom_property_add():
    bpy.data.objects["Bystander"]["extra"] = "x"


def custom_property_delete():
    del bpy.data.objects["Bystander"]["tag"]


def custom_property_nested():
    bpy.data.objects["Bystander"]["nested"]["values"][0] = 9.0


def mark_asset():
    bpy.data.objects["Bystander"].asset_mark()


def modifier_add():
    bpy.data.objects["Bystander"].modifiers.new("Subdivision", "SUBSURF")


def modifier_value():
    bpy.data.objects["Bystander"].modifiers["Bevel"].width = 0.3


def modifier_remove():
    modifiers = bpy.data.objects["Bystander"].modifiers
    modifiers.remove(modifiers["Bevel"])


def modifier_nodes_input():
    modifier = bpy.data.objects["Bystander"].modifiers["Nodes"]
    key = modifier.node_group.interface.items_tree["Lift"].identifier
    if hasattr(modifier, "properties"):  # 5.2
        getattr(modifier.properties.inputs, key).value = 2.0
    else:
        modifier[key] = 2.0


def constraint_add():
    constraint = bpy.data.objects["Bystander"].constraints.new("COPY_LOCATION")
    constraint.target = bpy.data.objects["Target"]


# --- Geometry


def vertex_move():
    bpy.data.meshes["BystanderMesh"].vertices[0].co.x += 1


def vertex_foreach_set():
    bpy.data.meshes["BystanderMesh"].vertices.foreach_set("co", [0.1 * i for i in range(24)])


def position_attribute_foreach_set():
    position = bpy.data.meshes["BystanderMesh"].attributes["position"]
    position.data.foreach_set("vector", [0.1 * i for i in range(24)])


def mesh_transform():
    from mathutils import Matrix

    bpy.data.meshes["BystanderMesh"].transform(Matrix.Scale(2, 4))


def bmesh_edit():

    bm = bmesh.new()
    bm.from_mesh(bpy.data.meshes["BystanderMesh"])
    bmesh.ops.triangulate(bm, faces=bm.faces)
    bm.to_mesh(bpy.data.meshes["BystanderMesh"])
    bm.free()


def edit_mode_left_open():

    bpy.context.view_layer.objects.active = bpy.data.objects["Bystander"]
    bpy.ops.object.mode_set(mode="EDIT")
    for vertex in bmesh.from_edit_mesh(bpy.data.meshes["BystanderMesh"]).verts:
        vertex.co.z += 1


def clear_geometry():
    bpy.data.meshes["BystanderMesh"].clear_geometry()


def smooth_foreach_set():
    bpy.data.meshes["BystanderMesh"].polygons.foreach_set("use_smooth", [True] * 6)


def attribute_value():
    bpy.data.meshes["BystanderMesh"].attributes["heat"].data[0].value = 1.0


def attribute_foreach_set():
    bpy.data.meshes["BystanderMesh"].attributes["heat"].data.foreach_set("value", [1.0] * 8)


def attribute_add():
    bpy.data.meshes["BystanderMesh"].attributes.new("cold", "INT", "FACE")


def uv_value():
    bpy.data.meshes["BystanderMesh"].uv_layers["UVMap"].data[0].uv = (0.9, 0.9)


def uv_foreach_set():
    bpy.data.meshes["BystanderMesh"].uv_layers["UVMap"].data.foreach_set("uv", [0.5] * 48)


def weight_add():
    bpy.data.objects["Bystander"].vertex_groups["Group"].add([0], 1.0, "REPLACE")


def vertex_group_rename():
    bpy.data.objects["Bystander"].vertex_groups["Group"].name = "Renamed"


def shape_key_value():
    bpy.data.shape_keys["SkinKeys"].key_blocks["Smile"].value = 0.75


def shared_mesh_vertex():
    bpy.data.objects["TwinA"].data.vertices[0].co.z += 1


def rename_mesh():
    bpy.data.meshes["BystanderMesh"].name = "Renamed"


def curve_point():
    bpy.data.curves["CurveData"].splines[0].bezier_points[0].co.z = 1


def text_body():
    bpy.data.curves["LabelData"].body = "Changed"


def pose_bone():
    bpy.data.objects["Rig"].pose.bones["Bone"].location.x = 1
