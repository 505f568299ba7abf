"""Seeded edits of any scene. Each is chosen on the base, so that it can be made on one side or after the other's."""

import random

import bpy

from blendgate import compat


def _new_object(obj, name, value):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata([(0, 0, 0), (value, 0, 0), (0, 1, 0)], [], [(0, 1, 2)])
    mesh.materials.append(bpy.data.materials.new(name))
    compat.node_tree(mesh.materials[0])
    new = bpy.data.objects.new(name, mesh)
    new.parent = obj
    new.keyframe_insert("location", frame=3)
    next(home for home in obj.users_collection if not home.name.startswith(("Ours", "Theirs"))).objects.link(new)


def _new_collection(obj, name, value):
    collection = bpy.data.collections.new(name)
    bpy.context.scene.collection.children.link(collection)
    collection.objects.link(obj)


def _key(obj, name, value):
    path = "delta_scale" if name.startswith("Ours") else "delta_location"
    obj.keyframe_insert(path, frame=int(value * 20) + 1)


def _sculpt(obj, name, value):
    obj.data.vertices[0].co.z += value


def _add_vertex(obj, name, value):
    obj.data.vertices.add(1)


def _attribute(obj, name, value):
    obj.data.attributes.new(name, "FLOAT", "POINT").data[0].value = value


def _node(obj, name, value):
    tree = obj.active_material.node_tree
    first, second = tree.nodes.new("ShaderNodeValue"), tree.nodes.new("ShaderNodeMath")
    first.name, second.name, first.outputs[0].default_value = f"{name} value", f"{name} math", value
    tree.links.new(first.outputs[0], second.inputs[0])


def _bone(obj, name, value):
    bpy.context.view_layer.objects.active = obj
    bpy.ops.object.mode_set(mode="EDIT")
    obj.data.edit_bones.new(name).tail = 0, 0, 1
    bpy.ops.object.mode_set(mode="OBJECT")


def _strip(obj, name, value):
    strips, span = (
        compat.strips(bpy.context.scene.sequence_editor_create()),
        {"length" if compat.VERSION >= (5, 0) else "frame_end": 9},
    )
    strips.new_effect(name, "COLOR", channel=100 + int(name[-1]) + 10 * name.startswith("Ours"), frame_start=1, **span)


def _is_mesh(obj):
    return obj.type == "MESH" and not obj.data.library and not obj.data.override_library and len(obj.data.vertices) > 0


def _is_bare_mesh(obj):
    return _is_mesh(obj) and not obj.data.shape_keys and not obj.modifiers and not obj.particle_systems


def _has_nodes(obj):
    material = obj.active_material
    return material is not None and not material.library and compat.uses_nodes(material)


def _anything(obj):
    return True


# Each edit with the objects that it suits, and what of them it sets. Two that set the same thing clash.
EDITS = {
    "move": (
        lambda obj, name, value: setattr(obj, "location", (value, 2, 3)),
        lambda obj: not obj.animation_data,
        "own",
    ),
    "colour": (
        lambda obj, name, value: setattr(obj, "color", (value, 0, 0, 1)),
        lambda obj: not obj.animation_data,
        "own",
    ),
    "flag": (lambda obj, name, value: setattr(obj, "show_name", not obj.show_name), _anything, "own"),
    "other flag": (lambda obj, name, value: setattr(obj, "show_axis", not obj.show_axis), _anything, "own"),
    "hide": (lambda obj, name, value: obj.hide_set(True), lambda obj: obj.visible_get(), None),
    "property": (lambda obj, name, value: obj.__setitem__(name, value), _anything, None),
    "modifier": (lambda obj, name, value: obj.modifiers.new(name, "TRIANGULATE"), _is_mesh, None),
    "constraint": (lambda obj, name, value: setattr(obj.constraints.new("LIMIT_SCALE"), "name", name), _anything, None),
    "rename": (lambda obj, name, value: setattr(obj, "name", name), _anything, "own"),
    "delete": (lambda obj, name, value: bpy.data.objects.remove(obj), lambda obj: not obj.children, "all"),
    "new object": (_new_object, _anything, None),
    "new collection": (_new_collection, _anything, None),
    "key": (
        _key,
        lambda obj: not obj.animation_data or (obj.animation_data.action and obj.animation_data.action.users == 1),
        None,
    ),
    "slot": (lambda obj, name, value: obj.data.materials.append(bpy.data.materials.new(name)), _is_mesh, None),
    "group": (lambda obj, name, value: obj.vertex_groups.new(name=name), _is_mesh, None),
    "sculpt": (_sculpt, _is_mesh, "data"),
    "attribute": (_attribute, _is_mesh, "part of data"),
    "unwrap": (
        lambda obj, name, value: obj.data.uv_layers.new(name=name),
        lambda obj: _is_mesh(obj) and 0 < len(obj.data.uv_layers) < 4,
        "part of data",
    ),
    "topology": (_add_vertex, _is_bare_mesh, "all data"),
    "node": (_node, _has_nodes, None),
    "bone": (_bone, lambda obj: obj.type == "ARMATURE" and not obj.data.library and obj.visible_get(), None),
    "strip": (_strip, _anything, None),
    "resolution": (
        lambda obj, name, value: setattr(bpy.context.scene.render, "resolution_x", int(value * 999) + 9),
        _anything,
        "scene",
    ),
    "frames": (
        lambda obj, name, value: setattr(bpy.context.scene, "frame_step", int(value * 9) + 2),
        _anything,
        "scene",
    ),
}


def _clash(a, b):
    (kind, obj), (other_kind, other) = a, b
    reaches = {EDITS[kind][2], EDITS[other_kind][2]}
    share = obj == other or (obj.data is not None and obj.data == other.data)
    # No file says that an object was renamed. One that moved too, and has no data of its own, is taken for a new one.
    if {kind, other_kind} & {"rename"} and obj == other and (obj.data is None or obj.data.users > 1):
        return (
            "move" in (kind, other_kind)
            or "all" in reaches
            or kind == other_kind
            or not (obj.data or obj.instance_collection)
        )
    # A new strip takes its size from the resolution.
    if {kind, other_kind} == {"strip", "resolution"}:
        return True
    if "all" in reaches:
        return share or obj.active_material == other.active_material is not None
    if "all data" in reaches:
        return share and reaches <= {"all data", "data", "part of data"}
    return kind == other_kind and (
        reaches == {"scene"} or (reaches == {"own"} and obj == other) or (reaches == {"data"} and share)
    )


def choose(seed, count=4):
    """Two lists of edits of the open scene that do not clash. They go to few objects, so that they meet there."""
    chance = random.Random(seed)
    objects = [obj for obj in bpy.context.view_layer.objects if not obj.library and not obj.override_library]
    objects = sorted((obj for obj in objects if not obj.users_collection[0].library), key=lambda obj: obj.name)
    few, chosen = chance.sample(objects, min(3, len(objects))), []
    for _ in range(200 if few else 0):
        kind, obj = chance.choice(list(EDITS)), chance.choice(few)
        if len(chosen) < 2 * count and EDITS[kind][1](obj) and not any(_clash((kind, obj), other) for other in chosen):
            chosen.append((kind, obj))
    edits = [
        (kind, obj.name, f"{('Ours', 'Theirs')[n % 2]}{n}", chance.uniform(0.1, 0.9))
        for n, (kind, obj) in enumerate(chosen)
    ]
    return edits[::2], edits[1::2]


def make(edits):
    objects = {name: bpy.data.objects[name, None] for _, name, _, _ in edits}
    # Blender names a new action after its object, so the order would otherwise show.
    for kind, name, new_name, value in sorted(edits, key=lambda edit: edit[0] == "rename"):
        EDITS[kind][0](objects[name], new_name, value)
        bpy.context.view_layer.update()
