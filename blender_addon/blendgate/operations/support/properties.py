"""Sets Blender's own properties from plain values, checked against RNA."""

import re
from pathlib import PurePosixPath
from typing import Any

import bpy

from ...errors import Fault, Unknown, quoted
from ...scene.blocks import find

# What leads to code, or out of the scene.
_CLOSED_STEPS = re.compile(r"(^|\.)(drivers?|bl_rna|rna_type|id_data|original|library|override_library|script)\b")
_CLOSED_TYPES = ("Driver", "ShaderNodeScript", "FreestyleModule", "Text", "WindowManager", "Screen", "WorkSpace")
_LAST_STEP = re.compile(r"(?:(.*)\.)?([A-Za-z_]\w*)(?:\[(\d+)\])?", re.DOTALL)
_CUSTOM_STEP = re.compile(r'(.*)\["((?:[^"\\]|\\.)*)"\]', re.DOTALL)
_PATH_NAMES = re.compile(r"filepath|directory|_dir$|base_path|^filename$|^file_name$")
_KINDS = {"NodeTree": "node_group", "VectorFont": "font"}
_SHORT_NAMES = {"rotation": "rotation_euler"}


def choice(given: str, choices: list[str], what: str) -> str:
    spelled = given.strip().upper().replace(" ", "_")
    found = next((each for each in choices if each.upper().replace(" ", "_") == spelled), None)
    if found is None:
        raise Unknown(what, given, choices)
    return found


def types_of(rna: Any) -> list[str]:
    return [item.identifier for item in rna.bl_rna.properties["type"].enum_items]


def _number(prop: Any, value: Any) -> Any:
    if prop.type == "BOOLEAN" and isinstance(value, bool):
        return value
    whole = prop.type == "INT"
    if prop.type == "BOOLEAN" or isinstance(value, bool) or not isinstance(value, int | float) or (whole and value % 1):
        wanted = {"BOOLEAN": "true or false", "INT": "a whole number"}.get(prop.type, "a number")
        raise Fault(f"{prop.identifier} takes {wanted}, not {value!r}")
    # Blender would clamp it without a word.
    if not prop.hard_min - 1e-6 <= value <= prop.hard_max + 1e-6:
        raise Fault(f"{prop.identifier} must be from {prop.hard_min:g} to {prop.hard_max:g}, not {value:g}")
    return int(value) if whole else value


def _numbers(prop: Any, value: Any) -> Any:
    length = prop.array_length
    if not length:
        return _number(prop, value)
    if not isinstance(value, list):
        value = [value] * min(length, 3)
    if length == 4 and len(value) == 3 and prop.subtype.startswith("COLOR"):
        value = [*value, 1.0]
    if length == 3 and len(value) == 4 and prop.subtype.startswith("COLOR"):
        value = value[:3]
    if len(value) != length:
        raise Fault(f"{prop.identifier} takes {length} values, not {len(value)}")
    return [_number(prop, each) for each in value]


def _text(prop: Any, value: Any) -> str:
    if not isinstance(value, str):
        raise Fault(f"{prop.identifier} takes text, not {value!r}")
    if prop.length_max and len(value.encode()) >= prop.length_max:
        raise Fault(f"{prop.identifier} holds at most {prop.length_max - 1} bytes")
    if prop.subtype in ("FILE_PATH", "DIR_PATH", "FILE_NAME") or _PATH_NAMES.search(prop.identifier):
        parts = PurePosixPath(value[2:].replace("\\", "/")).parts
        if not value.startswith("//") or any(
            part.lower() in ("/", "..", ".git", ".blendgate") or ":" in part for part in parts
        ):
            raise Fault(f"{prop.identifier} must be a path inside the project, starting with //")
    return value


def _reference(prop: Any, value: Any) -> Any:
    name = prop.fixed_type.identifier
    if not issubclass(getattr(bpy.types, name, object), bpy.types.ID) or name in ("ID", "Text"):
        raise Fault(f"{prop.identifier} is not a plain value")
    return None if value is None else find(_KINDS.get(name, name.lower()), str(value))


def assign(owner: Any, name: str, value: Any, index: int | None = None, references: bool = True) -> None:
    """`references` lets a data-block be given by its name."""
    properties = owner.bl_rna.properties
    prop = properties.get(name)
    if prop is None:
        raise Unknown(
            f"{owner.bl_rna.name} property", name, (each.identifier for each in properties if not each.is_readonly)
        )
    if owner.bl_rna.identifier.startswith(_CLOSED_TYPES) and not isinstance(
        owner, bpy.types.TextCurve | bpy.types.Texture
    ):
        raise Fault("drivers, scripts and the interface are out of reach")
    if prop.is_readonly or owner.is_property_readonly(name):
        raise Fault(f"{name} is read-only")
    if name == "name" and isinstance(owner, bpy.types.ID):
        raise Fault("use the rename operation to change a name")
    if index is not None:
        if index >= getattr(prop, "array_length", 0):
            raise Fault(f"{name} has no element {index}")
        getattr(owner, name)[index] = _number(prop, value)
    elif prop.type in ("BOOLEAN", "INT", "FLOAT"):
        setattr(owner, name, _numbers(prop, value))
    elif prop.type == "STRING":
        setattr(owner, name, _text(prop, value))
    elif prop.type == "ENUM":
        _assign_choice(owner, prop, value)
    elif prop.type == "POINTER" and references:
        setattr(owner, name, _reference(prop, value))
    else:
        raise Fault(f"{name} is not a plain value")


def _assign_choice(owner: Any, prop: Any, value: Any) -> None:
    if prop.is_enum_flag:
        setattr(owner, prop.identifier, set(value if isinstance(value, list) else [value]))
        return
    try:
        setattr(owner, prop.identifier, str(value))
    except TypeError as error:
        # Only this message lists the choices that depend on the scene, such as view transforms.
        offered = re.findall(r"'([^']*)'", str(error).rpartition(" not found in ")[2])
        setattr(owner, prop.identifier, choice(str(value), offered, prop.identifier))


def assign_all(owner: Any, settings: dict[str, Any]) -> None:
    for path, value in settings.items():
        set_path(owner, path, value, references=True)


def set_path(root: Any, path: str, value: Any, references: bool = False) -> tuple[Any, str, int]:
    """Sets the value. Gives its owner, its path from there, and its index or -1, as `keyframe_insert` takes them."""
    path = _SHORT_NAMES.get(path, path) if isinstance(root, bpy.types.Object) else path
    if _CLOSED_STEPS.search(re.sub(r'"(?:[^"\\]|\\.)*"', "", path)):
        raise Fault("drivers, scripts and libraries are out of reach")
    custom, last = _CUSTOM_STEP.fullmatch(path), _LAST_STEP.fullmatch(path)
    step = last or custom
    if step is None:
        raise Fault(f"{quoted(path)} is not a property path")
    try:
        owner = root.path_resolve(step[1]) if step[1] else root
    except ValueError:
        owner = None
    if not isinstance(owner, bpy.types.bpy_struct):
        raise Fault(f"the path {quoted(path)} leads nowhere")
    if owner.id_data is None or owner.id_data.library:
        raise Fault(f"the path {quoted(path)} leads out of this file")
    if last:
        index = None if last[3] is None else int(last[3])
        assign(owner, last[2], value, index, references)
        return owner, last[2], -1 if index is None else index
    key = bpy.utils.unescape_identifier(step[2])
    if key not in owner.keys():  # noqa: SIM118
        raise Unknown("custom property", key, owner.keys())
    owner[key] = type(owner[key])(value) if isinstance(owner[key], float) else value
    return owner, f'["{step[2]}"]', -1


def full_path(owner: Any, name: str) -> str:
    """From its data-block, as a curve names it."""
    return name if name.startswith("[") and owner == owner.id_data else str(owner.path_from_id(name))


def member(members: Any, name: str, what: str) -> Any:
    """A modifier or constraint, by its name or by its type if only one has that."""
    of_type = [each for each in members if each.type == name.upper()]
    found = members.get(name) or (of_type[0] if len(of_type) == 1 else None)
    if found is None:
        raise Unknown(what, name, members.keys())
    return found
