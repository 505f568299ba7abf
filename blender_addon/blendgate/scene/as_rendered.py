"""Python can read only what Blender evaluates for the viewport. This makes that what a render would use."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from .temporary import Temporary, revealed

# Each viewport setting with its twin, by the type of modifier.
_DETAIL = {
    "SUBSURF": ("levels", "render_levels"),
    "MULTIRES": ("levels", "render_levels"),
    "SCREW": ("steps", "render_steps"),
    "OCEAN": ("viewport_resolution", "resolution"),
}


def _switch(temporary: Temporary) -> None:
    for obj in bpy.data.objects:
        for modifier in obj.modifiers:
            if modifier.show_viewport != modifier.show_render:
                temporary.set(modifier, show_viewport=modifier.show_render)
        if obj.is_instancer:
            temporary.set(obj, show_instancer_for_viewport=obj.show_instancer_for_render)
    for tree in (tree for tree in bpy.data.node_groups if tree.type == "GEOMETRY"):
        for link in (link for node in tree.nodes if node.type == "IS_VIEWPORT" for link in node.outputs[0].links):
            temporary.callback(tree.update_tag)
            temporary.set(link, is_muted=True)
            tree.update_tag()
            if link.to_socket.type in ("BOOLEAN", "INT", "VALUE") and hasattr(link.to_socket, "default_value"):
                temporary.set(link.to_socket, default_value=0)
    for settings in bpy.data.particles:
        if settings.display_method != "RENDER" and settings.render_type in ("OBJECT", "COLLECTION"):
            temporary.set(settings, display_method="RENDER")


def _refine(temporary: Temporary, scene: Any) -> None:
    for modifier in (modifier for obj in bpy.data.objects for modifier in obj.modifiers if modifier.type in _DETAIL):
        shown, rendered = _DETAIL[modifier.type]
        temporary.set(modifier, **{shown: getattr(modifier, rendered)})
    for curve in bpy.data.curves:
        temporary.set(curve, resolution_u=curve.render_resolution_u or curve.resolution_u)
        temporary.set(curve, resolution_v=curve.render_resolution_v or curve.resolution_v)
    for ball in bpy.data.metaballs:
        temporary.set(ball, resolution=ball.render_resolution)
    for settings in bpy.data.particles:
        temporary.set(settings, display_percentage=100, child_percent=settings.rendered_child_count)
    if (render := scene.render).use_simplify:
        temporary.set(render, simplify_subdivision=render.simplify_subdivision_render)
        temporary.set(render, simplify_child_particles=render.simplify_child_particles_render)


def use_render_settings(temporary: Temporary, scene: Any, in_detail: bool) -> None:
    """Without `in_detail`, subdivision and the like stay as they are. They cost much, and move a surface little."""
    _switch(temporary)
    if in_detail:
        _refine(temporary, scene)


@contextmanager
def as_rendered(scene: Any, in_detail: bool) -> Iterator[set[str]]:
    """Gives the names of the objects that are hidden in the viewport."""
    with Temporary() as temporary:
        use_render_settings(temporary, scene, in_detail)
        with revealed(scene) as hidden:
            yield hidden
