"""Saves the tutorial's room.blend in the current folder."""

import os

import bpy

bpy.ops.wm.read_homefile(use_factory_startup=True)
table = bpy.data.objects["Cube"]
table.name, table.active_material.name = "Table", "Oak"
chair = bpy.data.objects.new("Chair", table.data.copy())
chair.location.x = 3
bpy.context.collection.objects.link(chair)
bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("room.blend"))
