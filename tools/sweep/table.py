"""Turns the trials into the rows of `rust/blend/src/names.tsv`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

_SUBSCRIPT = re.compile(r'\[(?:"(?:[^"\\]|\\.)*"|\d+)\]')
_NESTED = re.compile(r"(?<=^bonebase\[\])(\.childbase\[\])+")
_STRIPS = re.compile(r"^sequence_editor\.(strips|sequences)(_all)?\[\]")
_LOOKS_LIKE_A_CODE = re.compile(r"(flags?|flag2|mode|type|custom[12]|options)$")
# A stored path with empty subscripts, and the struct that holds it.
Place = tuple[str, str]


@dataclass
class Row:
    # `set`, `clear`, `enum`, `options`, `slice@START+LENGTH`, `code@START+LENGTH`, `number`, `converted` or `effect`.
    form: str
    bits: int = 0
    choices: dict[int, str] = field(default_factory=dict)


def _place(stored: dict[str, Any], trial: dict[str, Any]) -> Place:
    path, holder = stored["path"], stored["holder"]
    if holder == "IDProperty":
        return path[max(path.find('["cycles"]'), 0) :], holder
    shape = _NESTED.sub("", _SUBSCRIPT.sub("[]", path))
    is_shared = trial["is_inherited"] and re.match(r"id\.|nodes\[\]\.[^.]*$|.*\.(modifier|shaderfx)\.", shape)
    return shape, "*" if is_shared and not trial["property"].startswith("ShaderNodeTex") else holder


def _numbers(stored: Any) -> list[Any]:
    value = next(iter(stored.values())) if isinstance(stored, dict) else None
    is_numeric = isinstance(stored, dict) and not stored.keys().isdisjoint(("integers", "floats", "flags"))
    return [] if not is_numeric else value if isinstance(value, list) else [value]


def _holds(stored: dict[str, Any], change: dict[str, Any]) -> bool:
    """Whether the field now has the very value that was set."""
    numbers, value = _numbers(stored["after"]), change["value"]
    if not numbers or not isinstance(value, int | float | list):
        return bool(stored["after"] == {"text": value} or (value is None and not numbers))
    wanted = value if not isinstance(value, list) else value[change["index"] or 0]
    index = change["index"] if change["index"] is not None and len(numbers) > change["index"] else 0
    return not isinstance(wanted, list) and bool(abs(numbers[index] - wanted) <= 1e-5 * max(1, abs(wanted)))


def _depth(path: str) -> int:
    return len(_SUBSCRIPT.findall(path))


def _slice(old: list[Any], new: list[Any], change: dict[str, Any], is_coded: bool) -> Row | None:
    """For a property that is one stretch of a stored array."""
    length = len(change["value"]) if isinstance(change["value"], list) else 1
    changed = [index for index, (before, after) in enumerate(zip(old, new, strict=False)) if before != after]
    if not changed or len(new) <= length or (length > 1 and change["index"] is None):
        return None
    wanted = change["value"] if length == 1 else change["value"][change["index"]]
    holding = [
        index for index in changed if not is_coded and not isinstance(wanted, list) and abs(new[index] - wanted) < 1e-4
    ]
    start = (holding or changed)[0] - (change["index"] or 0)
    return Row(f"{'code' if is_coded else 'slice'}@{start}+{length}") if start >= 0 else None


def _main(trial: dict[str, Any], change: dict[str, Any]) -> dict[str, Any] | None:
    """Of the fields that a change touched, the one that is the property."""
    stored, name = change["stored"], trial["path"].rpartition(".")[2]
    if stored and all(each["holder"] == "IDProperty" for each in stored):
        return next((each for each in stored if each["path"].endswith(f'["{name}"].value')), None)
    whole = [each for each in stored if len(_numbers(each["after"])) == 1 and "floats" not in each["after"]]
    is_coded = trial["type"] in ("BOOLEAN", "ENUM", "OPTIONS")
    namesakes = [each for each in stored if each["path"].rpartition(".")[2] == name]
    fitting = whole if is_coded else [each for each in stored if _holds(each, change)]
    # What follows from a change, such as a node's sockets, lies deeper than the property or has another number.
    nearest = [each for each in fitting if _depth(each["path"]) == min(_depth(other["path"]) for other in fitting)]
    not_flags = [each for each in nearest if trial["type"] == "ENUM" and "flag" not in each["path"].rpartition(".")[2]]
    # Raising a value may raise its upper bound too.
    same_bound = [each for each in fitting if ("max" in each["path"].rpartition(".")[2]) == ("max" in name)]
    return next(
        (found[0] for found in (namesakes, fitting, stored, nearest, not_flags, same_bound) if len(found) == 1), None
    )


def _rows(trial: dict[str, Any]) -> Iterator[tuple[Place, str, Row]]:
    path, kind = trial["path"], trial["type"]
    mains = [(change, _main(trial, change)) for change in trial["changes"]]
    places = [_place(main, trial) for _, main in mains if main]
    for change, main in mains:
        for stored in change["stored"] if trial["is_animatable"] and len(change["stored"]) <= 4 else ():
            if stored is not main and stored["holder"] != "IDProperty":
                yield _place(stored, trial), path, Row("effect")
        if main is None or (kind == "ENUM" and _place(main, trial) != max(places, key=places.count)):
            continue
        place, (old, new) = _place(main, trial), (_numbers(main[side]) for side in ("before", "after"))
        own = path if change["index"] is None or len(new) != 1 else f"{path}[{change['index']}]"
        is_whole = len(new) == 1 and isinstance(new[0], int)
        flipped = ((old or [0])[0] ^ new[0]) & 0xFFFFFFFF if is_whole else 0
        if kind == "BOOLEAN" and is_whole:
            is_on = change["value"] if change["index"] is None else change["value"][change["index"]]
            yield place, own, Row("set" if bool(new[0] & (flipped or 1)) == is_on else "clear", flipped or 1)
        elif kind == "ENUM" and is_whole:
            # What a menu socket's number means depends on its node.
            known = {new[0]: change["value"], **({old[0]: trial["original"]} if old else {})}
            yield place, own, Row("enum", flipped, {} if "Menu" in place[1] else known)
        elif kind == "OPTIONS" and is_whole:
            toggled = {*change["value"]} ^ {*trial["original"]}
            yield place, own, Row("options", flipped, {flipped: toggled.pop()} if len(toggled) == 1 else {})
        elif place[1] != "IDProperty" and (stretch := _slice(old, new, change, kind in ("ENUM", "BOOLEAN", "OPTIONS"))):
            yield place, path, stretch
        elif place[1] != "IDProperty":
            yield place, own, Row("number" if _holds(main, change) or not new else "converted")


def _spelled(row: Row, shares_field: bool) -> str:
    if row.form in ("enum", "options"):
        bits = row.bits if shares_field else 0
        choices = {(value & bits if bits else value): name for value, name in row.choices.items()}
        return f"{row.form}:{bits}:" + ",".join(f"{value}={name}" for value, name in sorted(choices.items()))
    return f"{row.form}:{row.bits}" if row.bits else row.form


def _names_the_same_item(shape: str, path: str) -> bool:
    """Not so for a shortcut to one item of a list, such as `active_material`, nor for one element of an attribute."""
    is_whole_array = shape in ("attributes[]", "poly_offset_indices", "curve_offsets") or shape.endswith(
        ".attributes[]"
    )
    is_shortcut = shape.startswith("mat[") or (shape.count("[]") > path.count("[]") and "puts[]" in shape)
    is_side_effect = shape.isidentifier() and "[]" in path
    return not (is_whole_array or is_shortcut or is_side_effect)


def lines(trials: Iterable[dict[str, Any]]) -> list[str]:
    table: dict[Place, dict[str, Row]] = {}
    for trial in trials:
        for place, path, row in _rows(trial):
            path = _STRIPS.sub("sequence_editor.strips_all[]", path)
            if "[]" not in place[0]:
                path = path.replace(
                    "modifiers[].settings.", "collision." if place[0].startswith("pd.") else "soft_body."
                )
            if not _names_the_same_item(place[0], path):
                continue
            known = table.setdefault(place, {}).setdefault(path, row)
            if known.form == "effect":
                table[place][path] = row
            elif known.form == row.form in ("enum", "options"):
                known.bits, known.choices = known.bits | row.bits, row.choices | known.choices
    found = []
    for (shape, holder), rows in table.items():
        has_exact = any(row.form not in ("converted", "effect") for row in rows.values())
        shares_field = any(row.form in ("set", "clear") for row in rows.values())
        shares_field |= sum(row.form in ("enum", "options") for row in rows.values()) > 1
        own_name = shape.rpartition(".")[2]
        has_namesake = any(path.rpartition(".")[2] == own_name for path in rows)
        for path, row in rows.items():
            is_alias = has_namesake and row.form == "number" and path.rpartition(".")[2] != own_name
            if is_alias or row.form == "converted":
                row.form = "effect" if has_exact else "number"
            is_usual = row.form == "number" and path == shape and not _LOOKS_LIKE_A_CODE.search(shape)
            if not is_usual:
                found.append(f"{shape}\t{holder}\t{path}\t{_spelled(row, shares_field)}\n")
    # Of several names for one field, the first that Blender lists comes first.
    return sorted(found, key=lambda line: "".join(f"{column}\t" for column in line.split("\t")[:2]))
