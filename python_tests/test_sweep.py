"""Sets every writable property of this Blender, and holds the diff to reporting it under Python's name."""

import json
import re
import subprocess

import pytest
from harness import PYTHON, ROOT

# All that the diff does not report, as patterns of `Struct.property at path`, by the reason.
UNREPORTED = {
    "selection": [r"\.select(_\w+|ion_domain)? ", r"^BoolAttributeValue\.value ", r"^Attribute\.name at attributes"],
    "which item of a list is active": [
        r"active(_\w+)? |_active_index |paint_active_slot",
        r"\.index at .*point_cache|_(clone|stencil)(_index|_slot)? ",
    ],
    "panels that are open, and how editors draw": [
        r"\.(open_\w+_panel|show_expanded\w*|is_expanded|is_collapsed|use_pin|keyframe_type|use_viewer_border) ",
        r"^(ThemeBoneColorSet|UserSolidLight|AnimVizMotionPaths|SequenceEditor)\.",
        r"^Node\.(height|hide|show_\w+) |^NodeSocket\.(hide|pin_gizmo) |^FCurve\.(color|hide) ",
        r"^Material\.\w*preview|^Text\.indentation|^PoseBone\.use_transform_",
    ],
    "settings of tools, which only affect later edits": [
        r" at (tool_settings|cursor|transform_orientation_slots|mesh_automasking_settings|edit_format)\b",
        r"use_(mesh_)?mirror_|radial_symmetry|use_paint_mask|use_auto_ik|use_scale_stiffness",
        r"^KeyingSet\.use_insertkey|^CompositorNodeCryptomatte\w*\.(add|remove) ",
    ],
    "the current frame, and playback": [
        r"^Scene\.(frame_(current|float|subframe|preview_\w+)|use_preview_range|allow_preroll|lock_frame\w+) ",
        r"^Scene\.(playback_loop_mode|show_\w+|sync_mode|use_audio_scrub) ",
    ],
    "what Blender works out anew on loading or evaluating": [
        r"\.(is_valid|id_root|last_slot_identifier|trail_count) |User\.frame_current|^Image\.file_format",
        r"^NlaStrip\.(influence|strip_time) |^SoftBodySettings\.\w+_(estimate|mass_center) ",
        r"^NodeSocket\.(description|enabled|hide_value|link_limit) ",
    ],
}


@pytest.fixture(scope="module")
def trials():
    printed = subprocess.run(
        [PYTHON, ROOT / "tools/sweep", "trials"], capture_output=True, text=True, check=True
    ).stdout
    return [trial for trial in map(json.loads, printed.splitlines()) if trial["changes"]]


def unexplained(trials):
    missed = (trial for trial in trials if not all(change["is_reported"] for change in trial["changes"]))
    names = {f"{trial['property']} at {trial['path']}" for trial in missed}
    patterns = [pattern for patterns in UNREPORTED.values() for pattern in patterns]
    return sorted(name for name in names if not any(re.search(pattern, name) for pattern in patterns))


def misnamed(trials):
    """Those whose diff does not name the property itself, the attribute that holds it, or the item that it renames."""

    def is_named(trial, change):
        name = trial["property"].partition(".")[2]
        is_array = any("bulk" in (stored["after"] or ()) for stored in change["stored"])
        return change["is_renamed"] or any(
            re.search(rf"\b{name}(\[\d+\])?$", field["field"])
            or (is_array and "attributes[" in field["field"])
            or (name == "name" and str(change["value"]) in field["field"])
            for field in change["fields"]
        )

    reported = [(trial, [change for change in trial["changes"] if change["is_reported"]]) for trial in trials]
    return [trial["property"] for trial, changes in reported if changes and not is_named(trial, changes[0])]


def raw_numbers(trials):
    fields = (field for trial in trials for change in trial["changes"] for field in change["fields"])
    is_code = re.compile(r"(flags?|custom[12])$").search
    return sorted(
        {
            field["field"]
            for field in fields
            if type(field["after"]) is int and (field["type"] in ("ENUM", "BOOLEAN") or is_code(field["field"]))
        }
    )


def test_every_property_is_reported_by_its_name_or_has_a_reason(trials):
    assert len(trials) > 4000
    assert unexplained(trials) == []
    assert len(misnamed(trials)) <= 0.02 * len(trials), misnamed(trials)
    assert raw_numbers(trials) == []
