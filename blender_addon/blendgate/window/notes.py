"""The files through which window and engine keep each other informed. `blender/window.rs` says what each is for."""

import json
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..command import Home

BASE, SAVING = "window-base.blend", "window-saving"
SAVED_FROM, SAVED_NOTE = "window-saved-from.blend", "window-saved.json"
WAITING, WORKING, CLASH_NOTE = "window-waiting.jsonl", "window-working.json", "window-clash.json"
RECOVERED = "window-recovered.blend", "window-recovered-base.blend"
# The edits that were last seen unsaved, and their base. Only a crash leaves them behind.
UNSAVED = "window-unsaved.blend", "window-unsaved-base.blend"
# The times at which a window lacked nothing.
_CURRENT = "window-current.json"
_TIMES_KEPT = 2000


def read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None


def write(file: Path, value: Any) -> None:
    (part := file.with_suffix(".part")).write_text(json.dumps(value), encoding="utf-8")
    part.replace(file)


def remove(home: Home, *names: str) -> None:
    for name in names:
        home.own(name).unlink(missing_ok=True)


def keep_base(home: Home, name: str) -> None:
    """A base is replaced and never written to, so a second name keeps it as it is now."""
    remove(home, name)
    try:
        os.link(home.own(BASE), home.own(name))
    except OSError:
        shutil.copyfile(home.own(BASE), home.own(name))


def waiting(home: Home) -> list[dict[str, Any]]:
    with suppress(OSError, ValueError):
        return [json.loads(line) for line in home.own(WAITING).read_bytes().splitlines()]
    return []


def note_current(home: Home) -> None:
    write(home.own(_CURRENT), [*(read(home.own(_CURRENT)) or ())[-_TIMES_KEPT:], time.time()])


def last_current(home: Home, before: float) -> float:
    return float(max((each for each in read(home.own(_CURRENT)) or () if each <= before), default=before))
