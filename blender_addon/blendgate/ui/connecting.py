"""Connect: adds Blendgate to the configuration of the artist's agent."""

import math
from contextlib import suppress
from typing import Any

from bpy.props import EnumProperty

from .. import command
from ..window.following import State
from . import board
from .layout import Button, paragraph

_APPS = {
    "claude-desktop": "Claude Desktop",
    "claude-code": "Claude Code",
    "codex": "Codex",
    "cursor": "Cursor",
    "gemini": "Gemini CLI",
    "kilo": "Kilo",
    "opencode": "OpenCode",
    "vs-code": "VS Code",
}


class Connection:
    # What the artist is to do next, after Connect.
    advice = ""
    is_renewed = False


class Connect(Button):
    """Let an agent's app work on this project"""

    bl_idname, bl_label = "blendgate.connect", "Connect"
    app: EnumProperty(items=[(key, name, "") for key, name in _APPS.items()])  # type: ignore[valid-type]

    def press(self, context: Any) -> None:
        name, folder = _APPS[self.app], State.home.root.name if State.home else ""
        how = f"Restart {name}" if self.app == "claude-desktop" else f"Open the folder {folder} in {name}"

        def advise(_: command.Reply) -> None:
            Connection.advice = f"{how}, and ask it for something."

        board.call(["setup", self.app], advise)


def draw(layout: Any, context: Any) -> None:
    if not board.Board.is_agent_connected:
        if Connection.advice:
            paragraph(layout, context, Connection.advice, "CHECKMARK")
        layout.operator_menu_enum("blendgate.connect", "app", text="Connect", icon="PLUGIN")


def tick() -> float:
    """Once after each update, renews the copy of the command that agents' apps call."""
    if not Connection.is_renewed:
        Connection.is_renewed = True
        with suppress(OSError):
            if (own := command.bundled()) and not (mark := own.with_name("copied")).exists():
                board.call(["setup", "command"], lambda _: mark.touch())
                return 0.1
    return math.inf


CLASSES = (Connect,)
