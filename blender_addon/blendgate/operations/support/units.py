"""Operations speak in metres, and Blender in the scene's units."""

from typing import Any

# These are lengths in every operation that has them.
_LENGTHS = {
    *("location", "dimensions", "move_by", "vertices", "outline", "height", "profile", "points", "point", "bevel"),
    *("extrude", "gap", "below", "spacing", "center", "ortho_scale", "clip_start", "clip_end", "focus_distance"),
    *("thickness", "merge_distance", "target", "dof"),
}
_LENGTHS_OF = {
    "place": {"offset"},
    "modifier": {"width"},
    "edit_modifier": {"width"},
    "text": {"size"},
    "create_empty": {"size"},
    "image_reference": {"size"},
}


def _divided(value: Any, metres: float) -> Any:
    if isinstance(value, dict):
        return {name: _divided(inner, metres) if name in _LENGTHS else inner for name, inner in value.items()}
    if isinstance(value, list):
        return [_divided(inner, metres) for inner in value]
    return value / metres if isinstance(value, int | float) and not isinstance(value, bool) else value


def in_scene_units(operation: str, fields: dict[str, Any], metres: float) -> dict[str, Any]:
    if metres == 1:
        return fields
    lengths = _LENGTHS - {"height"} if operation == "render_settings" else _LENGTHS | _LENGTHS_OF.get(operation, set())
    fields = {name: _divided(value, metres) if name in lengths else value for name, value in fields.items()}
    if operation == "keyframes" and fields["path"].partition("[")[0] in ("location", "delta_location"):
        fields["keys"] = [{**key, "value": _divided(key["value"], metres)} for key in fields["keys"]]
    return fields
