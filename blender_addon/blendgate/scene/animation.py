"""Which of a data-block's curves play. The rules are the core's, so the diff agrees."""

from collections.abc import Iterator
from typing import Any

from .. import _core, compat


def _strips(strips: Any) -> Iterator[Any]:
    for strip in strips:
        yield strip
        yield from _strips(strip.strips)


def _plays(curve: Any, is_driver: bool) -> bool:
    has_values = is_driver or bool(curve.keyframe_points or curve.sampled_points or curve.modifiers)
    return _core.curve_plays(curve.mute, bool(curve.group and curve.group.mute), has_values)


def playing_curves(block: Any) -> list[Any]:
    """Those of its action, its NLA strips and its drivers that overwrite a property whenever the file is opened."""
    animation = getattr(block, "animation_data", None)
    if animation is None:
        return []
    tracks = list(animation.nla_tracks)
    playing = _core.playing_tracks(animation.use_nla, [(track.mute, track.is_solo) for track in tracks])
    strips = [strip for track, plays in zip(tracks, playing, strict=True) if plays for strip in _strips(track.strips)]
    keyed = [curve for user in [animation, *strips] for curve in compat.action_curves(user) if _plays(curve, False)]
    return keyed + [curve for curve in animation.drivers if _plays(curve, True)]
