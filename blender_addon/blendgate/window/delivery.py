"""Makes the open file what another one is, by exchanging just the data-blocks that differ."""

from typing import Any, TypedDict

import bpy

from .. import compat
from ..scene import blocks
from . import artist

_LAYER_STATES = {
    "excluded": "exclude",
    "holdout": "holdout",
    "indirect only": "indirect_only",
    "hidden": "hide_viewport",
}


class Place(TypedDict):
    holder: str
    shown: tuple[str, str] | None


class Item(TypedDict):
    """As `blend::parcel` gives it."""

    kind: str
    name: str | None
    was: str | None
    is_whole: bool
    is_linked: bool
    has_fake_user: bool
    values: list[tuple[str, list[float]]]
    places: list[Place] | None


def _present(kind: str, name: str) -> Any:
    return blocks.blocks(kind).get((name, None)) or blocks.find(kind, name)


def _namesake(linked: Any) -> Any:
    return blocks.blocks(blocks.label(linked).partition(":")[0])[linked.name, None]


def _rename(old: dict[int, Any], items: list[Item]) -> None:
    """Frees every name that the new data-blocks need. An orphan of the artist's gives its name up."""
    for place, block in old.items():
        if not block.library and (items[place]["is_whole"] or items[place]["name"] != block.name):
            block.name = f"~{block.session_uid}"
    for place, item in enumerate(items):
        name, block = item["name"], old.get(place)
        if name and not item["is_linked"] and (holder := blocks.blocks(item["kind"]).get((name, None))) != block:
            if holder:
                holder.name += ".unused"
            if block and not item["is_whole"]:
                block.name = name


def _link(file: str, items: list[Item]) -> tuple[Any, set[Any]]:
    """Gives the library, and the data-blocks. Shape keys come with their mesh."""
    kinds = {item["kind"] for item in items} - {"shape_keys"}
    with bpy.data.libraries.load(file, link=True) as (_, here):
        for kind in kinds:
            setattr(here, blocks.collection_name(kind), [item["name"] for item in items if item["kind"] == kind])
    linked = {block for kind in kinds for block in getattr(here, blocks.collection_name(kind))}
    return next(iter(linked)).library, linked


def _make_local(linked: Any, holder: Any) -> Any:
    # Blender leaves alone what has no local user.
    holder["block"] = linked
    name, keys = linked.name, getattr(linked, "shape_keys", None)
    keys_name = keys and keys.name
    local = linked.make_local(**compat.KEEP_ASSET)
    local.name = name
    if keys_name:
        local.shape_keys.name = keys_name
    del holder["block"]
    return local


def _refill(collection: Any, spare: set[Any]) -> None:
    """Remapping each member would cost a pass over all data."""
    for linked in [obj for obj in collection.objects if obj in spare]:
        collection.objects.link(_namesake(linked))
        collection.objects.unlink(linked)


def _let_go(spare: set[Any], waiting: set[Any]) -> set[Any]:
    """Points local data to the local namesakes of these, and removes those that nothing in `waiting` needs."""
    for layer in (layer for scene in bpy.data.scenes if not scene.library for layer in scene.view_layers):
        # Reading this has Blender drop the view layer's links to what has left.
        len(layer.objects)
    # A remapped collection takes its members out of the scene, so those come later.
    for chosen in (
        [block for block in spare if (block.id_type == "COLLECTION") == is_first] for is_first in (True, False)
    ):
        for linked, users in bpy.data.user_map(subset=chosen).items() if chosen else ():
            if any(user.library is None for user in users):
                linked.user_remap(_namesake(linked))
    needed = blocks.used_by(waiting, bpy.data.user_map(subset=spare)) if waiting and spare else set()
    if spare - needed:
        bpy.data.batch_remove(spare - needed)
    return needed


def _read_in(file: str, items: list[Item]) -> None:
    """Afterwards each is local under its name, and refers only to local data-blocks."""
    (library, waiting), holder = _link(file, items), bpy.data.lattices.new("~holder")
    own = (block for _, members in blocks.collections() for block in members if block.library == library)
    spare = {block for block in own if block.id_type != "KEY"} - waiting
    while waiting:
        # What linked data still uses would be copied, and a copy lacks some settings. Only a circle needs that.
        users = bpy.data.user_map(subset=waiting)
        ready = {
            block
            for block in waiting
            if all(not user.library or user == block or user.id_type == "KEY" for user in users[block])
        }
        copied = set() if ready else set(waiting)
        waiting -= ready | copied
        made = [_make_local(linked, holder) for linked in ready | copied]
        spare |= copied - set(made)
        for block in (block for block in made if block.id_type in ("SCENE", "COLLECTION")):
            _refill(getattr(block, "collection", block), spare)
        spare = _let_go(spare, waiting)
    bpy.data.batch_remove([holder, library])


def _copy_settings(old: Any, new: Any) -> None:
    for setting in old.bl_rna.properties:
        if not setting.is_readonly and setting.type in ("BOOLEAN", "INT", "FLOAT", "ENUM"):
            value = getattr(old, setting.identifier)
            if getattr(new, setting.identifier) != value:
                setattr(new, setting.identifier, value)


def _replace_scene(old: Any, new: Any) -> None:
    """The artist's tools stay theirs."""
    _copy_settings(old.tool_settings, new.tool_settings)
    new.frame_current = old.frame_current
    for window in (window for window in artist.windows() if window.scene == old):
        layer_name, window.scene = window.view_layer.name, new
        window.view_layer = new.view_layers.get(layer_name, window.view_layer)


def _holder(name: str) -> Any:
    holder = _present(*name.split(":", 1))
    return holder.collection if holder.id_type == "SCENE" else holder


def _put(block: Any, places: list[Place]) -> None:
    wanted = {_holder(place["holder"]) for place in places if not place["shown"]}
    if block.id_type == "OBJECT":
        members, homes = "objects", set(block.users_collection)
    else:
        everywhere = (*bpy.data.collections, *(scene.collection for scene in bpy.data.scenes))
        members, homes = "children", {each for each in everywhere if block in each.children[:]}
    for home in wanted - homes:
        getattr(home, members).link(block)
    for home in (home for home in homes - wanted if not home.library):
        getattr(home, members).unlink(block)


def _show(block: Any, places: list[Place]) -> None:
    shown = {(place["holder"], *place["shown"]) for place in places if place["shown"]}
    for scene, layer in ((each, own) for each in bpy.data.scenes if not each.library for own in each.view_layers):
        is_set = {state: (f"scene:{scene.name}", state, layer.name) in shown for state in _LAYER_STATES}
        if block.id_type == "OBJECT":
            if block.hide_get(view_layer=layer) != is_set["hidden"] and block.name in layer.objects:
                block.hide_set(is_set["hidden"], view_layer=layer)
            continue
        entries = [layer.layer_collection]
        for entry in entries:
            entries += entry.children
            for state, name in _LAYER_STATES.items() if entry.collection == block else ():
                if getattr(entry, name) != is_set[state]:
                    setattr(entry, name, is_set[state])


def deliver(file: str, items: list[Item]) -> None:
    """Leaves the file half changed if it fails. The caller undoes that."""
    items = [item for item in items if item["kind"] != "library"]
    old = {place: _present(item["kind"], item["was"]) for place, item in enumerate(items) if item["was"]}
    whole = [item for item in items if item["is_whole"] and item["name"] and not item["is_linked"]]
    place = artist.Place() if whole else None
    paint = artist.Paint() if any(item["kind"] == "image" for item in whole) else None
    _rename(old, items)
    if whole:
        _read_in(file, whole)
    gone = []
    for number, block in old.items():
        item = items[number]
        if item["name"] and not item["is_whole"]:
            for name, value in item["values"]:
                setattr(block, name, value)
            continue
        if item["name"]:
            new = _present(item["kind"], item["name"])
            if item["kind"] == "scene":
                _replace_scene(block, new)
            if item["kind"] != "shape_keys":
                block.user_remap(new)
        gone.append(block)
    for window in (each for each in artist.windows() if each.scene in gone):
        window.scene = next(scene for scene in bpy.data.scenes if scene not in gone)
    if gone:
        bpy.data.batch_remove(gone)
    for item in whole:
        _present(item["kind"], item["name"] or "").use_fake_user = item["has_fake_user"]
    placed = [
        (item["kind"], item["name"], item["places"]) for item in items if item["kind"] in ("object", "collection")
    ]
    # Excluding a collection excludes those in it, which may have come earlier.
    for step in (_put, _show, _show):
        for kind, named, places in placed:
            if named and places is not None:
                step(_present(kind, named), places)
    if place:
        for item in (item for item in items if item["kind"] == "object"):
            place.follow(item["was"] or "", item["name"] or "")
        place.restore()
    if paint:
        paint.restore()
    bpy.context.view_layer.update()
