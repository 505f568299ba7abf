"""The scene that every edit starts from."""

import bpy
import bmesh


def _cube(name):
    mesh = bpy.data.meshes.new(name)
    bm = bmesh.new()
    bm.loops.layers.uv.new("UVMap")
    bmesh.ops.create_cube(bm, size=1.0, calc_uvs=True)
    bm.to_mesh(mesh)
    bm.free()
    return mesh


def _object(name, data, collection, location=(0, 0, 0)):
    obj = bpy.data.objects.new(name, data)
    obj.location = location
    collection.objects.link(obj)
    return obj


def _collection(name, parent):
    collection = bpy.data.collections.new(name)
    parent.children.link(collection)
    return collection


def _with_nodes(owner):
    if owner.node_tree is None:  # 5.x always has a tree.
        owner.use_nodes = True
    return owner


def _build_materials():
    image = bpy.data.images.new("Packed", 8, 8)
    image.pixels = [0.25, 0.5, 0.75, 1.0] * 64
    image.pack()

    group = bpy.data.node_groups.new("ShaderGroup", "ShaderNodeTree")
    group.interface.new_socket("Value", in_out="OUTPUT", socket_type="NodeSocketFloat")
    math = group.nodes.new("ShaderNodeMath")
    group.links.new(math.outputs[0], group.nodes.new("NodeGroupOutput").inputs[0])

    for name in ("TargetMat", "SharedMat", "BystanderMat", "FakeUserMat"):
        _with_nodes(bpy.data.materials.new(name))
    bpy.data.materials["FakeUserMat"].use_fake_user = True

    for name in ("TargetMat", "BystanderMat"):
        tree = bpy.data.materials[name].node_tree
        node = tree.nodes.new("ShaderNodeGroup")
        node.name, node.node_tree = "Group", group
        tree.links.new(node.outputs[0], tree.nodes["Principled BSDF"].inputs["Roughness"])

    tree = bpy.data.materials["BystanderMat"].node_tree
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.name, texture.image = "Texture", image
    ramp = tree.nodes.new("ShaderNodeValToRGB")
    ramp.name = "Ramp"
    curves = tree.nodes.new("ShaderNodeRGBCurve")
    curves.name = "Curves"
    tree.nodes.new("ShaderNodeValue").name = "Loose"
    tree.links.new(texture.outputs["Color"], ramp.inputs[0])
    tree.links.new(ramp.outputs["Color"], curves.inputs["Color"])
    tree.links.new(curves.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])


def _build_geometry_nodes():
    group = bpy.data.node_groups.new("SharedGeo", "GeometryNodeTree")
    group.interface.new_socket("Geometry", in_out="INPUT", socket_type="NodeSocketGeometry")
    group.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    group.interface.new_socket("Lift", in_out="INPUT", socket_type="NodeSocketFloat")
    source = group.nodes.new("NodeGroupInput")
    transform = group.nodes.new("GeometryNodeTransform")
    transform.name = "Transform"
    group.links.new(source.outputs["Geometry"], transform.inputs["Geometry"])
    group.links.new(source.outputs["Lift"], transform.inputs["Translation"])
    group.links.new(transform.outputs[0], group.nodes.new("NodeGroupOutput").inputs[0])
    return group


def _build_rig(collection):
    rig = _object("Rig", bpy.data.armatures.new("RigData"), collection, (0, 4, 0))
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    bone = rig.data.edit_bones.new("Bone")
    bone.tail = (0, 0, 1)
    bpy.ops.object.mode_set(mode="OBJECT")

    skin = _object("Skin", _cube("SkinMesh"), collection, (0, 4, 0))
    skin.vertex_groups.new(name="Bone").add(range(8), 1.0, "REPLACE")
    skin.modifiers.new("Armature", "ARMATURE").object = rig
    skin.shape_key_add(name="Basis")
    smile = skin.shape_key_add(name="Smile")
    smile.data[0].co.z += 0.5
    smile.value = 0.25
    skin.data.shape_keys.name = "SkinKeys"


def build_scene():
    """Replace the open file with the test scene."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    data, scene = bpy.data, bpy.context.scene
    _build_materials()
    geometry_nodes = _build_geometry_nodes()
    main = _collection("Main", scene.collection)
    props = _collection("Props", scene.collection)
    excluded = _collection("Excluded", scene.collection)

    target = _object("Target", _cube("TargetMesh"), main)
    target.data.materials.append(data.materials["TargetMat"])
    target.data.materials.append(data.materials["SharedMat"])
    target.modifiers.new("Nodes", "NODES").node_group = geometry_nodes

    bystander = _object("Bystander", _cube("BystanderMesh"), main, (3, 0, 0))
    bystander.data.materials.append(data.materials["BystanderMat"])
    bystander.data.materials.append(data.materials["SharedMat"])
    bystander.data.attributes.new("heat", "FLOAT", "POINT")
    bystander.data.color_attributes.new("Col", "FLOAT_COLOR", "POINT")
    bystander.vertex_groups.new(name="Group").add(range(8), 0.5, "REPLACE")
    bystander.modifiers.new("Bevel", "BEVEL")
    bystander.modifiers.new("Nodes", "NODES").node_group = geometry_nodes
    bystander.constraints.new("LIMIT_LOCATION").name = "Limit"
    bystander["tag"] = 1
    bystander["nested"] = {"values": [1.0, 2.0]}

    shared = _cube("SharedMesh")
    _object("TwinA", shared, props, (-3, 0, 0))
    _object("TwinB", shared, props, (-3, 2, 0))

    # These four are re-evaluated whenever Target moves.
    _object("Child", _cube("ChildMesh"), main, (0, 0, 2)).parent = target
    _object("Watcher", None, main, (2, 2, 2)).constraints.new("TRACK_TO").target = target
    cut = _object("Cut", _cube("CutMesh"), main, (0.4, 0.4, 0.4))
    cut.modifiers.new("Boolean", "BOOLEAN").object = target
    driver = _object("Driven", None, main).driver_add("location", 2).driver
    driver.type = "SUM"
    variable = driver.variables.new()
    variable.targets[0].id, variable.targets[0].data_path = target, "location.x"

    animated = _object("Animated", _cube("AnimatedMesh"), main, (0, -3, 0))
    animated.keyframe_insert("location", frame=1)
    animated.location.x = 5
    animated.keyframe_insert("location", frame=20)
    animated.animation_data.action.name = "Move"

    _build_rig(main)
    _object("Lamp", data.lights.new("LampData", "POINT"), main, (2, -2, 4))
    scene.camera = _object("Camera", data.cameras.new("CameraData"), main, (0, 0, 15))
    curve = data.curves.new("CurveData", "CURVE")
    spline = curve.splines.new("BEZIER")
    spline.bezier_points.add(1)
    spline.bezier_points[1].co = (1, 1, 0)
    _object("Curve", curve, props, (5, 5, 0))
    _object("Label", data.curves.new("LabelData", "FONT"), props, (-5, 5, 0)).data.body = "Hi"
    _object("Lattice", data.lattices.new("LatticeData"), props, (-5, -5, 0))
    _object("Hidden", _cube("HiddenMesh"), props, (6, 0, 0)).hide_set(True)
    _object("Disabled", _cube("DisabledMesh"), props, (7, 0, 0)).hide_viewport = True
    _object("InExcluded", _cube("InExcludedMesh"), excluded, (8, 0, 0))
    bpy.context.view_layer.layer_collection.children["Excluded"].exclude = True

    other = data.scenes.new("Other")
    _object("Elsewhere", _cube("ElsewhereMesh"), other.collection)
    data.texts.new("Notes").write("hello\n")

    scene.world = _with_nodes(data.worlds.new("World"))
    scene["shot"] = "010"
    scene.timeline_markers.new("Start", frame=1)
    editor = scene.sequence_editor_create()
    strips = editor.strips if hasattr(editor, "strips") else editor.sequences
    span = {"length": 10} if bpy.app.version >= (5, 0) else {"frame_end": 11}
    strips.new_effect("Colour", "COLOR", 1, 1, **span)

    scene.frame_end = 20
    scene.render.engine = "CYCLES"
    scene.render.use_sequencer = False
    scene.render.resolution_x = scene.render.resolution_y = 16
    scene.cycles.samples = 1
    scene.cycles.use_denoising = False
    bpy.context.view_layer.objects.active = target
    scene.frame_set(1)
    bpy.context.view_layer.update()
