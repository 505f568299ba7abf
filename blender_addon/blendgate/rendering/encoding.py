"""Turns finished frames into what was asked for: a picture, a folder of them, or a video with the scene's sound."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

from .. import compat, progress
from ..errors import Refusal, blender_text
from ..scene.scenes import strips_of
from ..scene.temporary import Temporary
from .output import PICTURES
from .store import Frames

_TOP_CHANNEL = 128
# The container, and the codecs for picture and sound.
VIDEOS = {
    ".mp4": ("MPEG4", "H264", "AAC"),
    ".mov": ("QUICKTIME", "H264", "AAC"),
    ".mkv": ("MKV", "H264", "AAC"),
    ".webm": ("WEBM", "WEBM", "OPUS"),
    ".avi": ("AVI", "H264", "MP3"),
}


def _video(scene: Any, wanted: Sequence[int], store: Frames, output: Path, is_own_codec: bool) -> None:
    render, settings = scene.render, scene.render.image_settings
    with Temporary() as temporary:
        first = bpy.data.images.load(str(store.file(wanted[0])))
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
            strip.elements.append(store.file(frame).name)
        temporary.play(scene, wanted[0], wanted[0] + len(shown) - 1)
        # The frames have been through the scene's colour management already.
        temporary.set(
            scene.view_settings, look="None", view_transform="Standard", exposure=0, gamma=1, use_curve_mapping=False
        )
        temporary.set(
            render,
            use_sequencer=True,
            use_compositing=False,
            use_stamp=False,
            use_border=False,
            dither_intensity=0,
            filepath=str(output),
            use_file_extension=False,
        )
        temporary.set(render, use_stamp_filename=False, use_stamp_hostname=False, use_overwrite=True)
        temporary.set(settings, **compat.output_format("VIDEO", "FFMPEG"))
        container, codec, sound = VIDEOS[output.suffix.lower()]
        if not is_own_codec:
            temporary.set(render.ffmpeg, format=container, codec=codec, constant_rate_factor="HIGH")
        if not is_own_codec or render.ffmpeg.audio_codec == "NONE":
            temporary.set(render.ffmpeg, audio_codec=sound if has_sound else "NONE")
        if is_own_codec and render.film_transparent:
            with suppress(TypeError):
                temporary.set(settings, color_mode="RGBA")

        def count(written: Any, *_: Any) -> None:
            progress.report_progress("encode", written.frame_current - wanted[0] + 1, len(shown), output.name)

        progress.stop_watching()
        temporary.callback(progress.watch_renders)
        bpy.app.handlers.render_write.append(count)
        temporary.callback(bpy.app.handlers.render_write.remove, count)
        bpy.ops.render.render(animation=True, scene=scene.name)


def has_codec_for(scene: Any, output: Path) -> bool:
    """The scene is set to write such a video itself."""
    container = VIDEOS.get(output.suffix.lower(), (None,))[0]
    return bool(scene.render.is_movie_format and scene.render.ffmpeg.format == container)


def deliver(scene: Any, wanted: Sequence[int], store: Frames, output: Path, is_own_codec: bool = False) -> None:
    kind = output.suffix.lower()
    folder = output.parent if kind in (*VIDEOS, *PICTURES) else output
    folder.mkdir(parents=True, exist_ok=True)
    for extras in filter(Path.exists, map(store.extras, wanted)):
        for file in (file for file in extras.rglob("*") if file.is_file()):
            (target := folder / file.relative_to(extras)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    if kind in VIDEOS:
        try:
            _video(scene, wanted, store, output, is_own_codec)
        except RuntimeError as error:
            output.unlink(missing_ok=True)
            raise Refusal(
                "operation-failed",
                f"the video could not be written: {blender_text(error)}",
                "fix the cause; the frames are kept",
            ) from error
        return
    for frame in wanted:
        named = output if len(wanted) == 1 else output.with_stem(f"{output.stem}{frame:04}")
        shutil.copyfile(store.file(frame), named if kind in PICTURES else folder / store.file(frame).name)
