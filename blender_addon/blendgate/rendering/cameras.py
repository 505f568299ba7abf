"""Cameras that frame the whole model."""

import math
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ..errors import Fault, Unknown
from ..progress import frames_of
from ..scene import framing
from ..scene.scenes import use_camera
from ..scene.temporary import Temporary
from . import studio


def extent(scene: Any) -> Any:
    """The corners of the model's boxes. A wide site or ground is left out."""
    if not (boxes := studio.boxes_of(scene)):
        raise Fault("there is nothing to frame")
    products = [
        box for obj, box in boxes.items() if obj.get("ifc_class", "IfcSite") not in ("IfcSite", "IfcGeographicElement")
    ]
    return np.concatenate(products or list(studio.subject_of(boxes).values()))


def frame(scene: Any, direction: str, points: Any) -> Any:
    if direction not in framing.DIRECTIONS:
        raise Unknown("direction", direction, framing.DIRECTIONS)
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    camera.data.type, camera.data.lens = "PERSP" if direction == "hero" else "ORTHO", 40
    scene.collection.objects.link(camera)
    camera.matrix_world = framing.fit(camera.data, scene, points, Vector(framing.DIRECTIONS[direction]), margin=0.06)
    use_camera(Temporary(), scene, camera)
    return camera


def turntable(scene: Any) -> None:
    """Frames the drum that the model sweeps, so that it stays in view all the way round."""
    points = extent(scene)
    low, high = points.min(axis=0), points.max(axis=0)
    middle = (low + high) / 2
    radius, turns = np.linalg.norm((points - middle)[:, :2], axis=1).max(), np.linspace(0, math.tau, 24)
    drum = np.array(
        [
            (middle[0] + radius * math.cos(turn), middle[1] + radius * math.sin(turn), z)
            for turn in turns
            for z in (low[2], high[2])
        ]
    )
    camera, frames = frame(scene, "hero", drum), frames_of(scene)
    start, centre = camera.matrix_world.copy(), Matrix.Translation(middle)
    for index, number in enumerate(frames):
        turned = centre @ Matrix.Rotation(math.tau * index / len(frames), 4, "Z") @ centre.inverted() @ start
        camera.location, camera.rotation_euler = turned.translation, turned.to_euler("XYZ", camera.rotation_euler)
        camera.keyframe_insert("location", frame=number)
        camera.keyframe_insert("rotation_euler", frame=number)
    scene.timeline_markers.clear()
    scene.render.use_sequencer = False
