"""What the operations of one batch share: the scene that they work in, and finding and making things by name."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import bpy
from mathutils import Euler, Vector

from ...errors import Fault, Unknown, quoted
from ...scene.blocks import blocks, find
from .family import Family

Triple = Sequence[float]
Progress = Callable[[str, int, int, str], None]
Function = TypeVar("Function", bound=Callable[..., None])

OPERATIONS: dict[str, Callable[..., None]] = {}


def operation(function: Function) -> Function:
    OPERATIONS[function.__name__] = function
    return function


def editable(kind: str, name: str) -> Any:
    block = find(kind, name)
    if block.library:
        raise Fault(f"{quoted(name)} is linked from {block.library.name}, and can only be edited there")
    return block


def demand_free(kind: str, name: str) -> None:
    taken = blocks(kind).get((name, None))
    if taken is not None and kind != "scene" and not taken.users:
        # Data that nothing uses is not saved, so its name is free.
        blocks(kind).remove(taken)
    elif taken is not None:
        raise Fault(f"the name {quoted(name)} is taken by another {kind.replace('_', ' ')}")


def given(owner: Any, **values: Any) -> None:
    """Sets the values that the payload gave."""
    for name, value in values.items():
        if value is not None:
            setattr(owner, name, value)


def set_pose(
    obj: Any, location: Triple | None = None, rotation: Triple | None = None, scale: Triple | None = None
) -> None:
    """The values are those of the result, so the object's delta transform is taken out of them."""
    if location is not None:
        obj.location = Vector(location) - obj.delta_location
    if scale is not None:
        obj.scale = [value / (delta or 1) for value, delta in zip(scale, obj.delta_scale, strict=True)]
    if rotation is not None:
        set_rotation(obj, Euler(rotation))


def set_rotation(obj: Any, rotation: Euler) -> None:
    is_euler = obj.rotation_mode not in ("QUATERNION", "AXIS_ANGLE")
    delta = (
        Euler(obj.delta_rotation_euler, obj.rotation_mode).to_quaternion()
        if is_euler
        else obj.delta_rotation_quaternion
    )
    if delta.angle and obj.rotation_mode != "AXIS_ANGLE":
        rotation = (delta.normalized().inverted() @ rotation.to_quaternion()).to_euler()
    if obj.rotation_mode == "QUATERNION":
        obj.rotation_quaternion = rotation.to_quaternion()
    elif obj.rotation_mode == "AXIS_ANGLE":
        axis, angle = rotation.to_quaternion().to_axis_angle()
        obj.rotation_axis_angle = (angle, *axis)
    else:
        obj.rotation_euler = (
            rotation if obj.rotation_mode == "XYZ" else rotation.to_matrix().to_euler(obj.rotation_mode)
        )


def shares_data(obj: Any) -> bool:
    return bool(obj.data.users - obj.data.use_fake_user > 1 or obj.data.library)


def own_data(obj: Any) -> None:
    """Linked copies keep their shape when one of them is reshaped."""
    if shares_data(obj):
        obj.data = obj.data.copy()


class Batch:
    def __init__(self, root: Path, agents_actions: list[str], libraries_to: Path, progress: Progress) -> None:
        self.root, self.libraries_to, self.progress = root, libraries_to, progress
        # Those that a person made or edited, as they were when the batch began.
        self.artists_actions = {action.session_uid for action in bpy.data.actions if action.name not in agents_actions}
        self.scene: Any = bpy.context.scene
        self.is_scene_named = False
        self.reached: set[str] = set()
        self.brought: set[str] = set()
        self.family = Family()
        # Each removal costs Blender a pass over all data, so a run of deletions is done as one.
        self.doomed: set[Any] = set()

    def remove_doomed(self) -> None:
        """With the data that only they used."""
        if self.doomed:
            data = {obj.data for obj in self.doomed} - {None}
            bpy.data.batch_remove(self.doomed)
            bpy.data.batch_remove([each for each in data if not each.users])
            self.doomed = set()

    def enter(self, scene: str | None) -> None:
        self.scene = bpy.context.scene if scene is None else find("scene", scene)
        self.is_scene_named = scene is not None

    def reach(self, kind: str, block: Any) -> Any:
        """Records a data-block that the operation changes by its nature, though its payload does not name it."""
        self.reached.add(f"{kind}:{block.name_full}")
        return block

    def object(self, name: str, *types: str) -> Any:
        """An object to edit, of one of these types."""
        obj = editable("object", name)
        if obj in self.doomed:
            raise Unknown("object", name, ())
        if types and obj.type not in types:
            wanted = " or ".join(kind.lower() for kind in types)
            below = [quoted(each.name) for each in self.family.descendants(obj) if each.type in types]
            hint = f", such as {', '.join(below[:3])} below it" if below else ""
            raise Fault(f"{quoted(name)} is of type {obj.type.lower()}, and this needs a {wanted}{hint}")
        return obj

    def home_of(self, obj: Any) -> Any:
        """The scene to evaluate an object in."""
        in_scene = len(bpy.data.scenes) == 1 or self.scene.objects.get(obj.name) == obj
        return self.scene if in_scene else next(iter(obj.users_scene), self.scene)

    def add(self, make_data: Callable[[str], Any], name: str, **fields: Any) -> Any:
        """Makes an object from the fields that all creating operations take."""
        return self.add_made(lambda: bpy.data.objects.new(name, make_data(name)), name, **fields)

    def add_made(
        self, make: Callable[[], Any], name: str, parent: str | None = None, collection: str | None = None, **pose: Any
    ) -> Any:
        """`make` gives an object of that name that is in no collection."""
        demand_free("object", name)
        home = self.scene.collection if collection is None else editable("collection", collection)
        above, obj = parent and find("object", parent), make()
        given(obj, parent=above)
        self.family.note(obj)
        set_pose(obj, **pose)
        home.objects.link(obj)
        return obj

    def run_operator(self, operator: Any, obj: Any, selected: Sequence[Any] = (), /, **arguments: Any) -> None:
        """For the few things that Blender offers only as operators. The artist's selection stays as it is."""
        scene, chosen = self.home_of(obj), [obj, *selected]
        members = {"scene": scene, "view_layer": scene.view_layers[0], "object": obj, "active_object": obj}
        with bpy.context.temp_override(**members, selected_objects=chosen, selected_editable_objects=chosen):
            if "FINISHED" not in operator(**arguments):
                raise Fault(f"Blender declined to do that to {quoted(obj.name)}")
