"""Keeps a Blender within the memory that the machine has free, so that it fails and does not swap. Linux only."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

# Left for the engine, git and the rest of the machine.
_SPARED = 0.15
# Thread stacks and allocator arenas count as data long before they are used.
_UNTOUCHED = 512 << 20


def _kilobytes(file: str, field: str) -> int:
    found = re.search(rf"^{field}:\s*(\d+)", Path(file).read_text(), re.MULTILINE)
    return int(found[1]) << 10 if found else 0


def _free() -> int:
    if chosen := os.environ.get("BLENDGATE_MEMORY_MB"):
        return int(chosen) << 20
    free = _kilobytes("/proc/meminfo", "MemAvailable")
    # A container has a limit of its own, which reads "max" if there is none.
    with suppress(OSError, ValueError):
        group = Path("/sys/fs/cgroup")
        used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())["anon"]
        free = min(free, int((group / "memory.max").read_text()) - int(used))
    return int(free * (1 - _SPARED)) + _UNTOUCHED


def limit_to_free() -> None:
    if sys.platform == "linux":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        wanted = _kilobytes("/proc/self/status", "VmData") + _free()
        resource.setrlimit(resource.RLIMIT_DATA, (wanted if hard < 0 else min(wanted, hard), hard))
