"""Changes that are put back: observing a scene never alters it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


class Temporary(ExitStack):
    def set(self, owner: Any, **values: Any) -> None:
        for name, value in values.items():
            before = getattr(owner, name)
            if before != value:
                is_array = hasattr(before, "__len__") and not isinstance(before, str)
                self.callback(setattr, owner, name, before[:] if is_array else before)
                setattr(owner, name, value)

    def play(self, scene: Any, first: int, last: int) -> None:
        """Setting the end can drag the start along, so the start is put back last."""
        self.callback(setattr, scene, "frame_start", scene.frame_start)
        self.set(scene, frame_end=last, frame_start=first, frame_step=1)

    def new(self, collection: Any, *arguments: Any) -> Any:
        made = collection.new(*arguments)
        self.callback(collection.remove, made)
        return made


def layer_collections(layer: Any) -> Iterator[Any]:
    """The collections that a view layer includes."""
    waiting = [layer.layer_collection]
    while waiting:
        entry = waiting.pop()
        yield entry
        waiting.extend(child for child in entry.children if not child.exclude)


def view_layers(scene: Any) -> list[Any]:
    """Those that render."""
    return [layer for layer in scene.view_layers if layer.use] or [scene.view_layers[0]]


def view_layer(scene: Any) -> Any:
    return view_layers(scene)[0]


def depsgraph(scene: Any) -> Any:
    layer = view_layer(scene)
    layer.update()
    return layer.depsgraph


@contextmanager
def revealed(scene: Any) -> Iterator[set[str]]:
    """Has Blender evaluate what is hidden in the viewport. Gives the names of those objects."""
    layer = view_layer(scene)
    layer.update()
    hidden = [obj for obj in layer.objects if not obj.visible_get(view_layer=layer)]
    with Temporary() as temporary:
        for entry in list(layer_collections(layer))[1:] if hidden else ():
            temporary.set(entry, hide_viewport=False)
            temporary.set(entry.collection, hide_viewport=False)
        for obj in hidden:
            temporary.set(obj, hide_viewport=False)
            if obj.hide_get(view_layer=layer):
                obj.hide_set(False, view_layer=layer)
                temporary.callback(obj.hide_set, True, view_layer=layer)
        yield {obj.name_full for obj in hidden}


@contextmanager
def selection_kept(layer: Any) -> Iterator[None]:
    selected, active = set(layer.objects.selected), layer.objects.active
    try:
        yield
    finally:
        for obj in selected.symmetric_difference(layer.objects.selected):
            obj.select_set(obj in selected, view_layer=layer)
        layer.objects.active = active


def rendered(scene: Any) -> set[int]:
    """The session ids of the objects that a scene renders."""
    found: set[int] = rendered(scene.background_set) if scene.background_set else set()
    waiting = [layer.layer_collection for layer in view_layers(scene)]
    while waiting:
        entry = waiting.pop()
        found.update(obj.session_uid for obj in entry.collection.objects if not obj.hide_render)
        waiting.extend(child for child in entry.children if not child.exclude and not child.collection.hide_render)
    return found
