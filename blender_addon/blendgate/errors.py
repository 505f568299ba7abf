"""Refusals, in the form that the engine and its callers know."""

import json
from collections.abc import Iterable
from typing import Any

from . import _core


class Refusal(Exception):
    """Why a call did nothing, and what to do next."""

    def __init__(self, code: str, message: str, instruction: str, details: dict[str, Any] | None = None) -> None:
        super().__init__(f"error[{code}]: {message}\nnext: {instruction}")
        self.code, self.message, self.instruction, self.details = code, message, instruction, details or {}

    @classmethod
    def read(cls, fields: dict[str, Any]) -> "Refusal":
        return cls(fields["code"], fields["message"], fields["instruction"], fields.get("details"))

    @classmethod
    def of(cls, error: BaseException) -> "Refusal":
        """Any exception as a refusal. A Rust panic is one too, though it is no `Exception`."""
        if isinstance(error, Refusal):
            return error
        if isinstance(error, _core.CoreError):
            return cls.read(json.loads(error.args[0]))
        if isinstance(error, Fault):
            return cls("invalid-input", str(error), "correct that and try again")
        if "No space left" in str(error) or "Disk quota" in str(error):
            return cls(
                "disk-full", f"Blender could not write: {blender_text(error)}", "free some disk space, then try again"
            )
        return cls("internal", f"Blendgate hit a fault of its own: {error!r}", "try again, and report it")

    def fields(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "instruction": self.instruction, "details": self.details}


class Fault(Exception):
    """What was asked does not fit the scene."""


class Unknown(Fault):
    """A name that nothing has."""

    def __init__(self, what: str, name: str, known: Iterable[str]) -> None:
        known = list(known)
        hint = _core.suggestion(name, known)
        if not hint and 0 < len(known) <= 16:
            hint = f"; there are: {', '.join(known)}"
        super().__init__(f"there is no {what} {quoted(name)}{hint}")
        self.name = name


def quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def blender_text(error: BaseException) -> str:
    """Blender's own words for an error."""
    return str(error).removeprefix("Error: ").strip() or type(error).__name__
