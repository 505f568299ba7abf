"""Turns finished frames into what was asked for: a picture, a folder of them, or a video with the scene's sound."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

from .. import compat, progress
from ..errors import Refusal, blender_text
from ..scene.scenes import strips_of
from ..scene.temporary import Temporary
from .store import file_of

_TOP_CHANNEL = 128


def _video(scene: Any, wanted: Sequence[int], folder: Path, output: Path) -> None:
    render, settings = scene.render, scene.render.image_settings
    with Temporary() as temporary:
        first = bpy.data.images.load(str(file_of(folder, wanted[0])))
        temporary.callback(bpy.data.images.remove, first)
        if scene.sequence_editor is None:
            scene.sequence_editor_create()
            temporary.callback(scene.sequence_editor_clear)
        strips = compat.strips(scene.sequence_editor)
        has_sound = any(strip.type in ("SOUND", "SCENE") for strip in strips_of(scene)) or any(
            obj.type == "SPEAKER" and obj.data.sound for obj in scene.objects
        )
        # To stay in step with its sound, each frame is held until the next.
        step = wanted[1] - wanted[0] if has_sound and len(wanted) > 1 else 1
        shown = [frame for frame in wanted for _ in range(step)]
        # H.264 takes only even sizes.
        temporary.set(
            render, resolution_x=first.size[0] // 2 * 2, resolution_y=first.size[1] // 2 * 2, resolution_percentage=100
        )
        strip = strips.new_image("Frames", first.filepath, _TOP_CHANNEL, wanted[0], fit_method="STRETCH")
        temporary.callback(strips.remove, strip)
        strip.blend_type = "REPLACE"
        for frame in shown[1:]:
            strip.elements.append(file_of(folder, frame).name)
        temporary.play(scene, wanted[0], wanted[0] + len(shown) - 1)
        # The frames have been through the scene's colour management already.
        temporary.set(
            scene.view_settings, look="None", view_transform="Standard", exposure=0, gamma=1, use_curve_mapping=False
        )
        temporary.set(
            render,
            use_sequencer=True,
            use_stamp=False,
            use_border=False,
            dither_intensity=0,
            filepath=str(output),
            use_file_extension=False,
        )
        temporary.set(render, use_stamp_filename=False, use_stamp_hostname=False, use_overwrite=True)
        temporary.set(settings, **compat.output_format("VIDEO", "FFMPEG"))
        temporary.set(
            render.ffmpeg,
            format="MPEG4",
            codec="H264",
            constant_rate_factor="HIGH",
            audio_codec="AAC" if has_sound else "NONE",
        )

        def count(written: Any, *_: Any) -> None:
            progress.report_progress("encode", written.frame_current - wanted[0] + 1, len(shown), output.name)

        progress.stop_watching()
        temporary.callback(progress.watch_renders)
        bpy.app.handlers.render_write.append(count)
        temporary.callback(bpy.app.handlers.render_write.remove, count)
        bpy.ops.render.render(animation=True, scene=scene.name)


def _jpeg(frame: Path, output: Path) -> None:
    image = bpy.data.images.load(str(frame))
    image.pixels[0]  # Loads it, which would otherwise reset the format.
    image.file_format = "JPEG"
    image.save(filepath=str(output), quality=92)
    bpy.data.images.remove(image)


def deliver(scene: Any, wanted: Sequence[int], folder: Path, output: Path) -> None:
    kind = output.suffix.lower()
    output.parent.mkdir(parents=True, exist_ok=True)
    if kind == ".mp4":
        try:
            _video(scene, wanted, folder, output)
        except RuntimeError as error:
            output.unlink(missing_ok=True)
            raise Refusal(
                "operation-failed",
                f"the video could not be written: {blender_text(error)}",
                "fix the cause; the frames are kept",
            ) from error
    elif kind in (".png", ".jpg", ".jpeg"):
        for frame in wanted:
            target = output if len(wanted) == 1 else output.with_stem(f"{output.stem}{frame:04}")
            (shutil.copyfile if kind == ".png" else _jpeg)(file_of(folder, frame), target)
    else:
        output.mkdir(exist_ok=True)
        for frame in wanted:
            shutil.copyfile(file_of(folder, frame), file_of(output, frame))
