"""Where a camera must stand for given points to fill its frame."""

from typing import Any

import numpy as np
from mathutils import Matrix, Quaternion, Vector

# From the subject towards the camera.
DIRECTIONS = {
    "hero": (1.0, -1.4, 0.55),
    "iso": (1.0, -1.0, 0.82),
    "front": (0.0, -1.0, 0.0),
    "back": (0.0, 1.0, 0.0),
    "left": (-1.0, 0.0, 0.0),
    "right": (1.0, 0.0, 0.0),
    "top": (0.0, 0.0, 1.0),
}


def moved(points: Any, matrix: Matrix) -> Any:
    rows = np.array(matrix)
    return points @ rows[:3, :3].T + rows[:3, 3]


def facing(direction: Vector) -> Quaternion:
    """Of a camera that stands in this direction. Seen from straight above, +Y is up, as on a plan."""
    is_above = direction.z > 1e3 * direction.xy.length
    return Vector((0, 0, 1)).rotation_difference(direction) if is_above else direction.to_track_quat("Z", "Y")


def fit(camera: Any, scene: Any, points: Any, direction: Vector, margin: float) -> Matrix:
    """The world matrix that frames the points. Sets the camera's clipping and, if orthographic, its scale."""
    turn = facing(direction).to_matrix()
    local = points @ np.array(turn)
    low, high = local.min(axis=0), local.max(axis=0)
    size = max(float((high - low).max()), 1e-3)
    frame = np.array(camera.view_frame(scene=scene))
    half, shift = np.ptp(frame[:, :2], axis=0) / 2 * (1 - 2 * margin), frame[:, :2].mean(axis=0)
    if camera.type == "ORTHO":
        zoom = max(float(((high - low)[:2] / 2 / half).max()), 1e-4)
        camera.ortho_scale *= zoom
        position = np.array([*((low + high)[:2] / 2 - shift * zoom), high[2] + size])
    else:
        # Each side of the frame is a plane that must just touch the outermost point.
        upper, lower = (shift + half) / -frame[0, 2], (shift - half) / -frame[0, 2]
        most = (local[:, :2] + local[:, 2:] * upper).max(axis=0)
        least = (local[:, :2] + local[:, 2:] * lower).min(axis=0)
        height = max(float(((most - least) / (upper - lower)).max()), high[2] + size / 100)
        position = np.array([*((most + least - height * (upper + lower)) / 2), height])
    camera.clip_start = min(camera.clip_start, max((position[2] - high[2]) / 2, 1e-4))
    camera.clip_end = max(camera.clip_end, (position[2] - low[2]) * 3)
    return Matrix.Translation(turn @ Vector(position)) @ turn.to_4x4()
