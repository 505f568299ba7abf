"""Sets a material's surface through its Principled node."""

from collections.abc import Sequence
from typing import Any

from .. import compat
from ..errors import Fault, quoted

_SOCKETS = {
    "color": "Base Color",
    "roughness": "Roughness",
    "metallic": "Metallic",
    "transmission": "Transmission Weight",
    "ior": "IOR",
    "alpha": "Alpha",
    "coat": "Coat Weight",
    "sheen": "Sheen Weight",
}


def rgba(color: Sequence[float]) -> tuple[float, ...]:
    return (*color, 1.0)[:4]


def leading_to(output: Any) -> list[Any]:
    """The nodes that feed an output's surface, nearest first."""
    found = [link.from_node for link in output.inputs["Surface"].links]
    for node in found:
        found += {link.from_node for socket in node.inputs for link in socket.links} - set(found)
    return found


def _output(material: Any) -> Any:
    tree = compat.node_tree(material)
    return tree.get_output_node("ALL") or tree.nodes.new("ShaderNodeOutputMaterial")


def shader_of(material: Any) -> Any:
    """The Principled node that the material shows. One is put in front of any other shader."""
    output = _output(material)
    shader = next((node for node in leading_to(output) if node.type == "BSDF_PRINCIPLED"), None)
    if shader is None:
        shader = material.node_tree.nodes.new("ShaderNodeBsdfPrincipled")
        material.node_tree.links.new(shader.outputs[0], output.inputs["Surface"])
    return shader


def _name_on(node: Any, name: str) -> str:
    return name.removeprefix("Base ").removeprefix("Emission " if node.type == "EMISSION" else "")


def _sockets(material: Any, names: list[str]) -> list[Any]:
    """A shader of the artist's own, such as glass, stays if it has them all. Only a new colour replaces it."""
    nodes = leading_to(_output(material))
    if nodes and not any(node.type == "BSDF_PRINCIPLED" for node in nodes):
        shaders = (node for node in nodes if any(socket.type == "SHADER" for socket in node.outputs))
        found = ([node.inputs.get(_name_on(node, name)) for name in names] for node in shaders)
        fitting = [sockets for sockets in found if all(sockets) and len(set(sockets)) == len(names)]
        if len(fitting) == 1:
            return fitting[0]
        if "Base Color" not in names:
            raise Fault(
                f"{quoted(material.name)} has no one shader with {', '.join(names)}; "
                "give a color too to replace its shader, or use set_property on one of its nodes"
            )
    inputs = shader_of(material).inputs
    return [inputs[name] for name in names]


def paint(material: Any, surface: dict[str, Any]) -> None:
    values = {_SOCKETS[name]: value for name, value in surface.items() if name in _SOCKETS}
    if "color" in surface:
        values["Base Color"] = material.diffuse_color = rgba(surface["color"])
        if material.diffuse_color[3] < 1:
            values.setdefault("Alpha", material.diffuse_color[3])
    if emission := surface.get("emission"):
        values.update({"Emission Color": rgba(emission["color"]), "Emission Strength": emission["strength"]})
    for socket, value in zip(_sockets(material, list(values)) if values else (), values.values(), strict=True):
        # A texture on the socket would hide the value that was asked for.
        for link in socket.links:
            material.node_tree.links.remove(link)
        socket.default_value = value
