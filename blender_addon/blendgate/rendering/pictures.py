"""Renders stills: quick looks, and a scene with its own settings. Every setting that it touches is put back."""

from collections.abc import Callable
from typing import Any

import bpy

from .. import compat
from ..errors import Refusal, blender_text
from ..progress import samples_in
from ..scene.scenes import camera_of, demand_within_pixel_limit, played_by, plays_strips
from ..scene.temporary import Temporary
from . import output

Progress = Callable[[str, int, int, str], None]

_LOOK_SAMPLES = 4
_STUDIO_SAMPLES = 3


def fit_machine(temporary: Temporary, scene: Any) -> None:
    for each in played_by(scene) if not compat.has_denoiser() else ():
        temporary.set(each.cycles, use_denoising=False)
    # Blender writes these into the picture's metadata, and they name this machine.
    temporary.set(scene.render, use_stamp_filename=False, use_stamp_hostname=False)


def prepare(temporary: Temporary, scene: Any) -> None:
    """Makes a scene render on this machine, to 8-bit PNG, and write nothing of its own."""
    output.use_format(temporary, scene, ".png", depth=8)
    fit_machine(temporary, scene)
    for node in [node for each in played_by(scene) for node in output.file_nodes(compat.compositor(each))]:
        temporary.set(node, mute=True)


def _render(scene: Any, progress: Progress, path: str, what: str) -> None:
    def on_stats(text: str, *_: Any) -> None:
        if samples := samples_in(text):
            progress("render", *samples, what)

    progress("render", 0, 1, what)
    bpy.app.handlers.render_stats.append(on_stats)
    try:
        bpy.ops.render.render(scene=scene.name)
        next(image for image in bpy.data.images if image.type == "RENDER_RESULT").save_render(path, scene=scene)
    except RuntimeError as error:
        raise Refusal(
            "operation-failed", f"the render failed: {blender_text(error)}", "fix the cause, then try again"
        ) from error
    finally:
        bpy.app.handlers.render_stats.remove(on_stats)


def final(scene: Any, progress: Progress, path: str) -> None:
    demand_within_pixel_limit(scene)
    with Temporary() as temporary:
        prepare(temporary, scene)
        _render(scene, progress, path, scene.name)


def draft(temporary: Temporary, scene: Any, samples: int, denoise: bool) -> None:
    """Cycles needs no display, and is quicker than EEVEE without a graphics card."""
    temporary.set(scene.render, engine="CYCLES", use_motion_blur=False, use_border=False)
    cycles = scene.cycles
    temporary.set(
        cycles, samples=samples, use_adaptive_sampling=False, max_bounces=min(cycles.max_bounces, 4), time_limit=0
    )
    temporary.set(cycles, use_denoising=denoise and compat.has_denoiser())
    if cycles.use_denoising:
        temporary.set(cycles, denoiser="OPENIMAGEDENOISE", denoising_prefilter="NONE", denoising_quality="FAST")


def _label(temporary: Temporary, scene: Any, text: str, size: int) -> None:
    stamps = {name: False for name in scene.render.bl_rna.properties.keys() if name.startswith("use_stamp_")}  # noqa: SIM118
    temporary.set(scene.render, **{**stamps, "use_stamp_note": True}, use_stamp=True, stamp_note_text=text)
    temporary.set(
        scene.render,
        stamp_font_size=max(11, size // 30),
        stamp_foreground=(1, 1, 1, 1),
        stamp_background=(0, 0, 0, 0.6),
    )


def look(
    scene: Any,
    progress: Progress,
    views: list[str],
    objects: list[str],
    marks: dict[str, list[str]],
    size: int,
    frame: int | None,
    folder: str,
    label: str | None = None,
) -> list[dict[str, str]]:
    # It brings numpy, which a seal need not wait for.
    from . import studio

    has_camera = camera_of(scene) is not None or plays_strips(scene)
    if not has_camera:
        views = list(dict.fromkeys("iso" if view == "camera" else view for view in views))
    render, made = scene.render, []
    scale = size / max(render.resolution_x, render.resolution_y)
    width, height = (max(4, round(side * scale)) for side in (render.resolution_x, render.resolution_y))
    with Temporary() as whole:
        prepare(whole, scene)
        if frame is not None:
            whole.callback(scene.frame_set, scene.frame_current)
            scene.frame_set(frame)
        for view in views:
            with Temporary() as temporary:
                is_plain = view == "camera" and not any(marks.values())
                for each in played_by(scene):
                    draft(temporary, each, _LOOK_SAMPLES if is_plain else _STUDIO_SAMPLES, denoise=is_plain)
                    temporary.set(each.render, resolution_x=width, resolution_y=height, resolution_percentage=100)
                if not is_plain:
                    studio.dress(temporary, scene, marks)
                if view != "camera" or objects:
                    studio.aim(temporary, scene, view, objects)
                captions = [label, studio.caption(view, marks) if len(views) > 1 or not is_plain else None]
                if any(captions):
                    _label(temporary, scene, ": ".join(filter(None, captions)), size)
                made.append({"view": view, "path": f"{folder}/{view}.png"})
                _render(scene, progress, made[-1]["path"], f"{scene.name}: {view}")
    return made
