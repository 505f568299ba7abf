"""Under Wine the judge of a repository is the host's own git. Wine can start it, but cannot wait for it."""

import os
import shlex
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

IS_USED = "BLENDGATE_UNDER_WINE" in os.environ


def _on_host(word):
    return str(word)[2:].replace("\\", "/") if str(word)[:2].upper() == "Z:" else str(word)


def git(words, check):
    settings = Path(os.environ["GIT_CONFIG_GLOBAL"])
    folder = Path(tempfile.mkdtemp(dir=settings.parent))
    line = shlex.join(map(_on_host, ["env", f"GIT_CONFIG_GLOBAL={_on_host(settings)}", "LC_ALL=C.UTF-8", *words]))
    script = f"cd {shlex.quote(_on_host(folder))}; {line} >out 2>errors; echo $? >part; mv part status"
    (folder / "script").write_bytes(script.encode())
    with suppress(OSError):
        subprocess.Popen(["Z:\\bin\\sh", _on_host(folder / "script")])
    while not (folder / "status").exists():
        time.sleep(0.005)
    status, out, errors = ((folder / name).read_text(encoding="utf-8") for name in ("status", "out", "errors"))
    done = subprocess.CompletedProcess(words, int(status), out, errors)
    if check:
        done.check_returncode()
    return done
