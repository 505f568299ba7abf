"""Builds a node tree from nodes and links."""

from collections.abc import Sequence
from typing import Any

import bpy

from ...errors import Fault, Unknown, quoted
from . import properties

Fields = dict[str, Any]

# Nodes that run code or read files by themselves.
_CLOSED = ("ShaderNodeScript", "GeometryNodeImport", "ShaderNodeTexIES")
_PREFIXES = ("ShaderNode", "GeometryNode", "FunctionNode")


def _socket(sockets: Any, name: str, node: str) -> Any:
    usable = [socket for socket in sockets if socket.enabled and socket.name]
    # Blender 5 renamed Fac to Factor.
    spellings = {"fac", "factor"} if name.lower() in ("fac", "factor") else {name.lower()}
    found = next((s for s in usable if s.name.lower() in spellings or s.identifier == name), None)
    if found is None and name.isdigit() and int(name) < len(usable):
        return usable[int(name)]
    if found is None:
        raise Unknown(f"socket of {quoted(node)} named", name, (socket.name for socket in usable))
    return found


def _set_stops(ramp: Any, stops: Sequence[Any]) -> None:
    if len(stops) < 2:
        raise Fault("a colour ramp needs at least two stops")
    stops = sorted(stops)
    for element, stop in zip(list(ramp.elements), (stops[0], stops[-1]), strict=True):
        properties.assign_all(element, {"position": stop[0], "color": stop[1]})
    for position, color in stops[1:-1]:
        properties.assign(ramp.elements.new(position), "color", color)


def _add(tree: Any, fields: Fields) -> Any:
    kind = fields["type"]
    if kind.startswith(_CLOSED):
        raise Fault(f"{kind} runs code or reads files, which is out of reach")
    try:
        node = tree.nodes.new(kind)
    except RuntimeError:
        if hasattr(bpy.types, kind):
            raise Fault(f"{kind} cannot be used in this kind of graph") from None
        raise Unknown("node type", kind, (name for name in dir(bpy.types) if name.startswith(_PREFIXES))) from None
    settings = dict(fields.get("settings", {}))
    if "stops" in settings and hasattr(node, "color_ramp"):
        _set_stops(node.color_ramp, settings.pop("stops"))
    properties.assign_all(node, settings)
    for name, value in fields.get("inputs", {}).items():
        properties.assign(_socket(node.inputs, name, fields["name"]), "default_value", value)
    return node


def _end(nodes: dict[str, Any], text: str, side: str) -> Any:
    name = max((name for name in nodes if text == name or text.startswith(f"{name}.")), key=len, default=None)
    if name is None:
        raise Unknown("node", text.rpartition(".")[0] or text, nodes)
    return _socket(getattr(nodes[name], side), text[len(name) + 1 :] or "0", name)


def _arrange(tree: Any, output: Any) -> None:
    """In columns, so that an artist can read the graph."""
    sources: dict[Any, list[Any]] = {}
    for link in tree.links:
        sources.setdefault(link.to_node, []).append(link.from_node)
    depths, column = dict.fromkeys(tree.nodes, 0), {output}
    for depth in range(1, len(depths) + 2):
        column = {source for node in column for source in sources.get(node, ())}
        depths.update(dict.fromkeys(column, depth))
    if column:
        raise Fault("the links run in a circle")
    rows: dict[int, int] = {}
    for node, depth in depths.items():
        rows[depth] = rows.get(depth, -1) + 1
        node.location = (-300 * depth, -350 * rows[depth])


def build(tree: Any, given: dict[str, str], nodes: Sequence[Fields], links: Sequence[Fields]) -> None:
    """Replaces all in the tree. `given` are the nodes that exist without being listed, by name and type."""
    tree.nodes.clear()
    listed = {fields["name"]: fields for fields in nodes}
    implied = {
        name: {"name": name, "type": kind} for name, kind in given.items() if all(n["type"] != kind for n in nodes)
    }
    made = {name: _add(tree, fields) for name, fields in {**implied, **listed}.items()}
    for name, node in made.items():
        node.name = name
    for link in links:
        tree.links.new(_end(made, link["from"], "outputs"), _end(made, link["to"], "inputs"))
    output = next((node for node in made.values() if node.bl_idname == given["Output"]), None)
    if output is None or not any(socket.is_linked for socket in output.inputs):
        raise Fault("nothing is linked to Output, so the graph would show nothing")
    _arrange(tree, output)
