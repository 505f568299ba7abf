"""Times Blendgate against what a user would run without it, in the same run. Arguments choose the groups."""

import compileall
import os
import sys
import tempfile
from pathlib import Path

import exports
import floor
import production
import scenes
import services
import verbs
import window

import blendgate

GROUPS = {
    "apply": scenes.apply,
    "floor": floor.floor,
    "python": scenes.python,
    "merge": scenes.merge,
    "production": production.production,
    "exports": exports.exports,
    "facts": scenes.facts,
    "checks": scenes.checks,
    "history": scenes.history,
    "journal": services.journal,
    "mcp": services.mcp,
    "files": services.files,
    "plans": services.plans,
    "jobs": services.jobs,
    "extension": window.extension,
}
ON_REQUEST = {"large": scenes.large, "verbs": verbs.usual, "large-verbs": verbs.large}

# As pip does on installing, and has done for `bpy`.
compileall.compile_dir(Path(blendgate.__file__).parent, quiet=1)
print("| What | Blendgate | Baseline | Ratio | Target |\n|---|---|---|---|---|")
for name in sys.argv[1:] or GROUPS:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BLENDGATE_HOME"] = f"{folder}/home"
        (GROUPS | ON_REQUEST)[name](Path(folder))
# The bpy module can hang while Python shuts down.
os._exit(0)
