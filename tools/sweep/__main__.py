"""Sets every writable property of Blender in turn, and sees what the diff says of it.

sweep trials [SUBJECTS]   prints one JSON line for each property of the running Blender; SUBJECTS is a regex
sweep names FILE...       writes `rust/blend/src/names.tsv` from such lines, newest Blender first
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import table

NAMES = Path(__file__).resolve().parents[2] / "rust/blend/src/names.tsv"
MARK = "TRIAL "


def work(first: int, only: str) -> None:
    import trials

    with tempfile.TemporaryDirectory() as folder:
        for trial in trials.run(Path(folder), first, only):
            print(f"\n{MARK}{json.dumps(trial)}", flush=True)
    # The bpy module can hang while Python shuts down.
    os._exit(0)


def all_trials(only: str) -> Iterator[dict[str, Any]]:
    """A Blender that crashes is followed by one that starts at the next property."""
    first = 0
    while True:
        done = subprocess.run([sys.executable, Path(__file__).parent, "work", str(first), only], capture_output=True)
        lines = done.stdout.decode(errors="replace").splitlines()
        printed = [json.loads(line.removeprefix(MARK)) for line in lines if line.startswith(MARK)]
        yield from (trial for trial in printed if "changes" in trial)
        if done.returncode == 0:
            return
        if done.returncode > 0 or not printed:
            sys.exit(f"the sweep failed after {printed[-1:]}:\n{done.stderr.decode(errors='replace')[-2000:]}")
        if "changes" not in printed[-1]:
            yield {**printed[-1], "crashed": True, "changes": []}
        first = printed[-1]["number"] + 1


match sys.argv[1:]:
    case ["work", start, pattern]:
        work(int(start), pattern)
    case ["trials", *patterns]:
        for found in all_trials("|".join(patterns)):
            print(json.dumps(found))
    case ["names", *files] if files:
        recorded = (json.loads(line) for file in files for line in Path(file).read_text().splitlines())
        NAMES.write_text("".join(table.lines(trial for trial in recorded if trial["changes"])))
    case _:
        sys.exit(__doc__)
