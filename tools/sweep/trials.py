"""Changes each writable property of each subject, and notes what the diff makes of it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import subjects

from blendgate import _core

_REFUSED = (TypeError, ValueError, AttributeError, RuntimeError, IndexError, KeyError)
_MAX_DEPTH = 7
_MAX_CHOICES = 80
# These lead back up, sideways, or to what Blender computes.
_NOT_ENTERED = re.compile(
    r"^(rna_type|original|id_data|parent|children|child|active.*|depsgraph|preview|objects|all_objects|node|from_.*"
    r"|to_.*|bone|bbone_custom_.*|internal_links|loop_triangle.*|.*_normals|group|paired_output|relative_key|input_[12]"
    r"|reference_key|sequences|meta_stack|keying_sets_all|layer_group)$"
)
# Changing these runs code, makes another kind of data-block, or allocates without bound.
_NOT_SET = re.compile(r"^(rna_type|tag|is_runtime_data|use_extra_user|bl_\w+|data|script|points_[uvw])$")


class Target(NamedTuple):
    """A property, by the steps that lead to its owner, since an earlier trial may have replaced that."""

    root: int
    steps: tuple[str | int, ...]
    name: str
    # The struct that first defines it.
    defined_by: str

    @property
    def shape(self) -> str:
        parts = ("[]" if isinstance(step, int) else f".{step}" for step in (*self.steps, self.name))
        return "".join(parts).lstrip(".")


def _defining(rna: Any, name: str) -> str:
    while rna.base and name in rna.base.properties:
        rna = rna.base
    return str(rna.identifier)


def _members(collection: Any) -> Iterator[tuple[int, Any]]:
    """The last item of each type, which is seldom a special one."""
    return iter({type(item): (index, item) for index, item in enumerate(collection) if item is not None}.values())


def _targets(root: int, owner: Any, steps: tuple[str | int, ...], met: set[Any]) -> Iterator[Target]:
    identity = (owner.as_pointer(), owner.bl_rna.identifier)
    if identity in met or len(steps) > 2 * _MAX_DEPTH:
        return
    met.add(identity)
    for prop in owner.bl_rna.properties:
        name = prop.identifier
        if not prop.is_readonly and prop.type != "COLLECTION" and not _NOT_SET.match(name):
            yield Target(root, steps, name, _defining(owner.bl_rna, name))
        # No tool's settings are content, and reading some of them crashes Blender 4.2.
        if prop.type not in ("POINTER", "COLLECTION") or _NOT_ENTERED.match(name) or "tool_settings" in steps:
            continue
        value = getattr(owner, name, None)
        parts = _members(value) if prop.type == "COLLECTION" else [(None, value)]
        for index, part in parts:
            if part is not None and not isinstance(part, bpy.types.ID):
                yield from _targets(root, part, (*steps, name) if index is None else (*steps, name, index), met)


def _choices(owner: Any, prop: Any) -> list[str]:
    """Only the error for a wrong choice lists those that depend on the owner."""
    try:
        setattr(owner, prop.identifier, {"?"} if prop.is_enum_flag else "?")
    except _REFUSED as error:
        offered = re.findall(r"'([^']+)'", str(error).rpartition(" not found in ")[2])
        return offered or [item.identifier for item in prop.enum_items]
    return []


def _stepped(prop: Any, number: Any) -> Any:
    if prop.type == "BOOLEAN":
        return not number
    size = 1 if prop.type == "INT" else max(0.0625, abs(number) / 16)
    return number + size if number + size <= prop.hard_max else max(number - size, prop.hard_min)


def _plain(value: Any) -> Any:
    if isinstance(value, set | str | bytes | bpy.types.bpy_struct) or not hasattr(value, "__len__"):
        return value
    return [_plain(each) for each in value]


def _others(owner: Any, prop: Any, value: Any) -> Iterator[tuple[int | None, Any]]:
    """Other values, each with the index of the one element that differs."""
    if prop.type == "ENUM":
        choices = _choices(owner, prop)[:_MAX_CHOICES]
        yield from ((None, value ^ {each} if prop.is_enum_flag else each) for each in choices if each != value)
    elif prop.type == "STRING":
        yield None, value + (b"x" if isinstance(value, bytes) else "x")
    elif prop.type == "POINTER":
        pools = (getattr(bpy.data, each.identifier) for each in bpy.data.bl_rna.properties if each.type == "COLLECTION")
        spares = [block for pool in pools for block in pool if block.name.startswith("Spare")]
        yield from ((None, other) for other in ([None] if value else spares))
    elif not isinstance(value, list):
        yield None, _stepped(prop, value)
    elif value and isinstance(value[0], list):
        yield None, [[*value[0][:-1], _stepped(prop, value[0][-1])], *value[1:]]
    else:
        for index in range(min(len(value), 4)):
            yield index, [*value[:index], _stepped(prop, value[index]), *value[index + 1 :]]


def _save(path: Path) -> Path:
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=False)
    return path


def _as_json(value: Any) -> Any:
    return sorted(value) if isinstance(value, set) else value if isinstance(value, int | float | str | list) else None


def _type_at(root: Any, path: str) -> str | None:
    """The RNA type of what Python knows under this path."""
    for whole in (path, re.sub(r"\[\d+\]$", "", path)):
        with suppress(ValueError):
            root.path_resolve(whole)
            above, _, name = whole.rpartition(".")
            owner = root.path_resolve(above) if above else root
            return str(owner.bl_rna.properties[name].type) if name in owner.bl_rna.properties else "PART"
    return None


def _try(folder: Path, root: Any, target: Target) -> dict[str, Any]:
    owner = root
    for step in target.steps:
        owner = owner[step] if isinstance(step, int) else getattr(owner, step)
    prop, changes = owner.bl_rna.properties[target.name], []
    original = _plain(getattr(owner, target.name))
    for index, value in list(_others(owner, prop, original)):
        before = _save(folder / "before.blend")
        with suppress(*_REFUSED):
            setattr(owner, target.name, value)
        if (now := _plain(getattr(owner, target.name))) == original:
            continue
        diffs = json.loads(_core.structural_diff(before, _save(folder / "after.blend")))
        own = [(diff, words) for diff, words in diffs if words["name"] == root.name][:1]
        changes.append(
            {
                "index": index,
                "value": _as_json(now),
                "is_reported": any(words["fields"] or words["change"] != "modified" for _, words in diffs),
                "is_renamed": any(words["change"] == "renamed" for _, words in diffs),
                "stored": [value for diff, _ in own for value in diff["values"]],
                "fields": [{**field, "type": _type_at(root, field["field"])} for _, w in own for field in w["fields"]],
            }
        )
        with suppress(*_REFUSED):
            setattr(owner, target.name, original)
        if prop.type == "POINTER":
            break
    return {
        "type": "OPTIONS" if getattr(prop, "is_enum_flag", False) else prop.type,
        "is_animatable": prop.is_animatable,
        "is_inherited": target.defined_by != owner.bl_rna.identifier,
        "original": _as_json(original),
        "changes": changes,
    }


def _build(make: subjects.Subject) -> list[Any]:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.preferences.filepaths.save_version = 0
    subjects.add_spares()
    roots = make()
    # Evaluating arbitrary settings is slow, and now and then crashes Blender.
    for obj in bpy.data.objects:
        obj.hide_viewport = True
    return roots


def run(folder: Path, first: int, only: str) -> Iterator[dict[str, Any]]:
    """Each trial is announced before it is made, so that a crash can be told from a miss."""
    seen, number = set(), 0
    for subject, make in subjects.subjects(folder):
        try:
            roots = _build(make) if re.search(only, subject) else []
        except (RuntimeError, TypeError):
            # This Blender lists a type that it cannot make.
            continue
        targets = [each for index, root in enumerate(roots) for each in _targets(index, root, (), set())]
        # A choice or a pointer may replace the parts below it, so those go last.
        for target in sorted(targets, key=lambda target: -len(target.steps)):
            kind = "" if target.defined_by == "ID" else roots[target.root].id_type
            if (key := (kind, target.defined_by, target.shape)) in seen:
                continue
            seen.add(key)
            if (number := number + 1) < first:
                continue
            names = {"property": f"{target.defined_by}.{target.name}", "path": target.shape, "subject": subject}
            yield {"number": number, **names}
            try:
                found = _try(folder, roots[target.root], target)
            except (*_REFUSED, ReferenceError):
                roots = _build(make)
                found = _try(folder, roots[target.root], target)
            yield {"number": number, **names, **found}
