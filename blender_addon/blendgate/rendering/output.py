"""What a render writes: the format of its frames, its passes, and the files of its File Output nodes."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from .. import compat
from ..errors import Fault, Unknown
from ..scene.temporary import Temporary

PICTURES = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".exr": "OPEN_EXR",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
    ".tga": "TARGA",
    ".bmp": "BMP",
    ".hdr": "HDR",
    ".dpx": "DPX",
    ".cin": "CINEON",
    ".jp2": "JPEG2000",
}
_LAYERED = "OPEN_EXR_MULTILAYER"
_TWINS = {_LAYERED: "OPEN_EXR", "TARGA_RAW": "TARGA"}
_CRYPTOMATTE = ("cryptomatte_object", "cryptomatte_material", "cryptomatte_asset")
_PASSES = {"depth": ("z",), "cryptomatte": _CRYPTOMATTE, "emission": ("emit",), "ao": ("ambient_occlusion",)}


def describe(scene: Any) -> str:
    settings = scene.render.image_settings
    name = settings.bl_rna.properties["file_format"].enum_items[settings.file_format].name
    return name if scene.render.is_movie_format else f"{name}, {settings.color_depth}-bit {settings.color_mode}"


def _add_passes(temporary: Temporary, scene: Any, passes: Sequence[str]) -> None:
    for layer in scene.view_layers:
        known = [name.removeprefix("use_pass_") for name in dir(layer) if name.startswith("use_pass_")]
        for name in (each for asked in passes for each in _PASSES.get(asked.lower(), (asked.lower(),))):
            if name not in known:
                raise Unknown("pass", name, [*_PASSES, *known])
            temporary.set(layer, **{f"use_pass_{name}": True})


def _accepts(settings: Any, name: str, value: str) -> bool:
    """Only trying tells which depths and modes a format has."""
    try:
        setattr(settings, name, value)
    except TypeError:
        return False
    return True


def use_format(
    temporary: Temporary, scene: Any, suffix: str | None, depth: int | None = None, passes: Sequence[str] = ()
) -> None:
    """With no suffix, the scene's own. Another format keeps its depth and its transparency, as far as it can."""
    settings, is_movie = scene.render.image_settings, scene.render.is_movie_format
    if suffix and suffix not in PICTURES:
        raise Unknown("format", suffix[1:], [each[1:] for each in PICTURES])
    own, own_depth, mode = settings.file_format, settings.color_depth, settings.color_mode
    wanted = PICTURES[suffix] if suffix else "OPEN_EXR" if passes else "PNG" if is_movie else own
    if passes and wanted != "OPEN_EXR":
        raise Fault("passes need an .exr")
    wanted = _LAYERED if passes else own if _TWINS.get(own) == wanted else wanted
    # A change of format resets these, so they are put back last.
    for name in ("color_depth", "color_mode", "file_format"):
        temporary.callback(setattr, settings, name, getattr(settings, name))
    temporary.set(settings, **compat.output_format("MULTI_LAYER_IMAGE" if wanted == _LAYERED else "IMAGE", wanted))
    _add_passes(temporary, scene, passes)
    if wanted != own:
        is_deep = own_depth not in ("", "8") and not is_movie
        depths = ("32",) if passes else (own_depth, "16", "8") if is_deep else ("8", "16")
        any(_accepts(settings, "color_depth", each) for each in depths)
        _accepts(settings, "color_mode", "RGBA" if scene.render.film_transparent else mode)
    if depth and not _accepts(settings, "color_depth", str(depth)):
        raise Fault(f"{describe(scene).partition(',')[0]} cannot be {depth}-bit")


def file_nodes(tree: Any) -> Iterator[Any]:
    for node in tree.nodes if tree else ():
        if node.type == "OUTPUT_FILE" and not node.mute:
            yield node
        elif node.type == "GROUP":
            yield from file_nodes(node.node_tree)


def _inside(stored: str) -> str:
    """What is left of a path that may lead nowhere else. Of an absolute one, that is its last name."""
    path = stored.replace("\\", "/")
    parts = [part for part in PurePosixPath(path.lstrip("/")).parts if part != ".." and ":" not in part]
    is_absolute = path[1:2] == ":" or (path.startswith("/") and not path.startswith("//"))
    return "/".join(parts[-1:] if is_absolute else parts) + "/" * (path.endswith("/") and bool(parts))


def redirect_file_nodes(temporary: Temporary, scene: Any, folder: Path) -> None:
    for node in file_nodes(compat.compositor(scene)):
        field = "directory" if hasattr(node, "directory") else "base_path"
        temporary.set(node, **{field: f"{folder}/{_inside(getattr(node, field))}"})
        names = [(node, "file_name")] if field == "directory" else [(slot, "path") for slot in node.file_slots]
        for owner, name in names + [(item, "name") for item in getattr(node, "file_output_items", ())]:
            temporary.set(owner, **{name: _inside(getattr(owner, name))})
