"""A small studio's files, as artists would have saved them: `props.blend`, and two shots that link from it."""

import bpy
from harness import empty, picture


def _save(path):
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=False)
    bpy.ops.file.make_paths_relative()
    bpy.ops.wm.save_mainfile()


def _prop(name, image=None):
    bpy.context.scene.collection.children.link(collection := bpy.data.collections.new(name))
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0, 0.5))
    obj = bpy.context.object
    obj.name = obj.data.name = f"{name}_Body"
    bpy.context.scene.collection.objects.unlink(obj)
    collection.objects.link(obj)
    obj.data.materials.append(material := bpy.data.materials.new(f"{name}_Paint"))
    if image:
        material.use_nodes = True
        material.node_tree.nodes.new("ShaderNodeTexImage").image = bpy.data.images.load(str(image))


def shot(path, library, prop):
    empty()
    with bpy.data.libraries.load(str(library), link=True) as (_, here):
        here.collections = [prop]
    bpy.ops.object.collection_instance_add(collection=prop)
    bpy.ops.object.camera_add(location=(0, -5, 0.5), rotation=(1.5708, 0, 0))
    scene = bpy.context.scene
    scene.camera = bpy.context.object
    bpy.ops.object.light_add(type="SUN", rotation=(1, 0.3, 0))
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 2, False
    scene.render.resolution_x, scene.render.resolution_y = 64, 48
    _save(path)


def build(root):
    for name in ("textures", "shots"):
        (root / name).mkdir()
    empty()
    _prop("Chair", picture(root / "textures/wood.png"))
    _prop("Table")
    _save(root / "props.blend")
    shot(root / "shots/one.blend", root / "props.blend", "Chair")
    shot(root / "shots/two.blend", root / "props.blend", "Table")
    empty()
