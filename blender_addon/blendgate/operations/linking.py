"""Operations on what one scene file takes from another."""

from pathlib import Path
from typing import Any

import bpy

from ..errors import Fault, Unknown, quoted
from ..scene import uses
from ..scene.blocks import find, label, used_by
from .assets import bringing
from .support.batch import Batch, editable, operation


def _link(file: Path, kind: str, name: str) -> Any:
    if file.suffix.lower() != ".blend" or file.resolve() == Path(bpy.data.filepath).resolve():
        raise Fault("only another .blend can be linked")
    with bpy.data.libraries.load(str(file), link=True, relative=True) as (there, here):
        offered = list(getattr(there, f"{kind}s"))
        setattr(here, f"{kind}s", [name] if name in offered else [])
    if name not in offered:
        raise Unknown(f"{kind} in {file.name} named", name, offered)
    return getattr(here, f"{kind}s")[0]


@operation
def link_collection(batch: Batch, path: str, source: str, **fields: Any) -> None:
    empty = batch.add(lambda _: None, **fields)
    with bringing(batch):
        empty.instance_type, empty.instance_collection = "COLLECTION", _link(batch.root / path, "collection", source)


@operation
def link_object(batch: Batch, name: str, path: str, collection: str | None = None) -> None:
    home = batch.scene.collection if collection is None else editable("collection", collection)
    with bringing(batch):
        obj = _link(batch.root / path, "object", name)
    if obj in home.objects[:]:
        raise Fault(f"{quoted(name)} is linked there already")
    home.objects.link(obj)
    batch.reach("object", obj)


@operation
def make_override(batch: Batch, name: str) -> None:
    obj, layer = find("object", name), batch.scene.view_layers[0]
    shown = obj.instance_collection if not obj.library and obj.instance_type == "COLLECTION" else None
    if not (linked := shown or obj).library:
        raise Fault(f"{quoted(name)} is not linked, and shows no linked collection")
    batch.reached.add(label(linked))
    layer.update()
    placed, homes = obj.matrix_world.copy(), obj.users_collection
    with bringing(batch):
        made = linked.override_hierarchy_create(batch.scene, layer, reference=obj, do_fully_editable=True)
    if made is None:
        raise Fault(f"Blender cannot override {quoted(linked.name)}")
    if shown:
        for member in (member for member in made.all_objects if member.parent is None and not member.library):
            member.matrix_basis = placed @ member.matrix_basis
        bpy.data.objects.remove(obj)
    else:
        for home in (home for home in homes if not home.library and obj in home.objects[:]):
            home.objects.unlink(obj)


@operation
def relink(batch: Batch, name: str, path: str) -> None:
    candidates = [block for block in (*bpy.data.libraries, *bpy.data.images) if not block.library]
    block = next((each for each in candidates if name in (each.name, each.filepath.removeprefix("//"))), None)
    if block is None:
        raise Unknown("library or image", name, [each.name for each in candidates])
    is_library, file = block.id_type == "LIBRARY", batch.root / path
    if is_library != (file.suffix.lower() == ".blend") or file == Path(bpy.data.filepath):
        raise Fault(f"{quoted(name)} needs {'another .blend' if is_library else 'a picture'}")
    batch.reached.add(label(block))
    batch.reached.update(label(each) for each in (block.users_id if is_library else ()))
    with bringing(batch):
        uses.set_path(block, str(file))
        block.reload()
    if is_library and (lacking := [each.name for each in block.users_id if each.is_missing and each.users]):
        raise Fault(f"{path} has no {', '.join(map(quoted, lacking[:8]))}")
    batch.reached.update(label(each) for each in (block, *(block.users_id if is_library else ())))


@operation
def extract_library(batch: Batch, name: str, path: str) -> None:
    collection = editable("collection", name)
    members = {
        each for each in (collection, *collection.children_recursive, *collection.all_objects) if not each.library
    }
    users = bpy.data.user_map()
    needed = [block for block in used_by(members, users) if not block.library]
    if outside := sorted(each.name for each in needed if each.id_type in ("OBJECT", "COLLECTION", "SCENE")):
        raise Fault(f"{quoted(name)} depends on {', '.join(map(quoted, outside[:8]))}, which would have to go with it")
    file = batch.libraries_to / path
    file.parent.mkdir(parents=True, exist_ok=True)
    # A library with a scene can be opened and worked on like any other file.
    showroom = bpy.data.scenes.new(Path(path).stem)
    showroom.collection.children.link(collection)
    showroom.unit_settings.scale_length = batch.scene.unit_settings.scale_length
    bpy.data.libraries.write(str(file), {showroom}, path_remap="RELATIVE")
    bpy.data.scenes.remove(showroom)

    batch.reached.update(label(user) for member in members for user in users[member])
    with bringing(batch):
        linked = _link(file, "collection", name)
    twins = {
        (each.id_type, each.name): each
        for each in (linked, *linked.children_recursive, *linked.all_objects)
        if each.library == linked.library
    }
    for member in members:
        twin = twins[member.id_type, member.name]
        if member == collection or any(
            user not in members and (user.id_type != "SCENE" or _names(user, member)) for user in users[member]
        ):
            member.user_remap(twin)
    bpy.data.batch_remove(members)
    uses.set_path(linked.library, str(batch.root / path))


def _names(scene: Any, member: Any) -> bool:
    """A scene counts as a user of all its objects, though it names only some."""
    return member in (
        scene.camera,
        *scene.collection.objects,
        *scene.collection.children,
        *(each.camera for each in scene.timeline_markers),
    )
