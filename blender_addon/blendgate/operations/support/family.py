"""Whose child each object is. Blender answers that by going through every object, each time that it is asked."""

from collections import defaultdict
from typing import Any

import bpy


def _parent_of(obj: Any) -> Any:
    try:
        return obj.parent
    except ReferenceError:
        return None


class Family:
    def __init__(self) -> None:
        self._children: defaultdict[int, dict[int, Any]] | None = None

    def forget(self) -> None:
        """Call when Blender itself has made or adopted children."""
        self._children = None

    def note(self, obj: Any) -> None:
        """Call when an object has got a parent."""
        if self._children is not None and obj.parent:
            self._children[obj.parent.session_uid][obj.session_uid] = obj

    def children(self, obj: Any) -> list[Any]:
        if self._children is None:
            self._children = defaultdict(dict)
            for each in bpy.data.objects:
                self.note(each)
        return [child for child in self._children[obj.session_uid].values() if _parent_of(child) == obj]

    def descendants(self, obj: Any) -> list[Any]:
        found = self.children(obj)
        for each in found:
            found += self.children(each)
        return found

    def meant_by(self, obj: Any, with_children: bool | None) -> list[Any]:
        """An empty, such as the root of an imported model, stands for what is below it unless the caller says no."""
        whole = obj.type == "EMPTY" if with_children is None else with_children
        return [obj, *self.descendants(obj)] if whole else [obj]
