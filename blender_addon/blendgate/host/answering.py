"""Answers one request of the engine's, with the method that has its name."""

import json
import traceback
from typing import Any

from .. import _core
from ..errors import Refusal


def answer(caller: _core.Conversation, methods: object, request: dict[str, Any]) -> None:
    try:
        result = getattr(methods, request.pop("request"))(**request)
        caller.done(result if isinstance(result, str) else json.dumps(result))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        refusal = Refusal.of(error)
        if refusal.code == "internal":
            traceback.print_exc()
        caller.fail(json.dumps(refusal.fields()))
