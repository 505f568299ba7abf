"""Refusals, in the form that the engine and its callers know."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from . import _core


class NextStep(NamedTuple):
    """A verb within an instruction. Each interface words it in its own way."""

    verb: str

    def __str__(self) -> str:
        return f"`blendgate {self.verb}`"


class Refusal(Exception):
    """Why a call did nothing, and what to do next."""

    def __init__(
        self, code: str, message: str, instruction: "str | list[str | NextStep]", details: dict[str, Any] | None = None
    ) -> None:
        self._advice = [instruction] if isinstance(instruction, str) else instruction
        self.instruction = "".join(map(str, self._advice))
        self.code, self.message, self.details = code, message, details or {}
        super().__init__(f"error[{code}]: {message}\nnext: {self.instruction}")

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
        if isinstance(error, MemoryError):
            message = "Blender ran out of memory: this asks for more than the machine has free"
            return cls("operation-failed", message, "ask for fewer points, faces, instances or pixels")
        if "No space left" in str(error) or "Disk quota" in str(error):
            return cls(
                "disk-full", f"Blender could not write: {blender_text(error)}", "free some disk space, then try again"
            )
        return cls("internal", f"Blendgate hit a fault of its own: {error!r}", "try again, and report it")

    def fields(self) -> dict[str, Any]:
        advice = [part if isinstance(part, str) else part._asdict() for part in self._advice]
        return {"code": self.code, "message": self.message, "instruction": advice, "details": self.details}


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
