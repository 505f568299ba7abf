"""Sets a material's surface through its Principled node."""

from collections.abc import Sequence
from typing import Any

from . import compat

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


def shader_of(material: Any) -> Any:
    """The Principled node that the material shows. One is put in front of any other shader."""
    tree = compat.node_tree(material)
    output = tree.get_output_node("ALL") or tree.nodes.new("ShaderNodeOutputMaterial")
    waiting = [output]
    for node in waiting:
        if node.type == "BSDF_PRINCIPLED":
            return node
        waiting += {link.from_node for socket in node.inputs for link in socket.links} - set(waiting)
    shader = tree.nodes.new("ShaderNodeBsdfPrincipled")
    tree.links.new(shader.outputs[0], output.inputs["Surface"])
    return shader


def paint(material: Any, surface: dict[str, Any]) -> None:
    values = {_SOCKETS[name]: value for name, value in surface.items() if name in _SOCKETS}
    if "color" in surface:
        values["Base Color"] = material.diffuse_color = rgba(surface["color"])
        if material.diffuse_color[3] < 1:
            values.setdefault("Alpha", material.diffuse_color[3])
    if emission := surface.get("emission"):
        values.update({"Emission Color": rgba(emission["color"]), "Emission Strength": emission["strength"]})
    inputs = shader_of(material).inputs if values else {}
    for name, value in values.items():
        # A texture on the socket would hide the value that was asked for.
        for link in inputs[name].links:
            material.node_tree.links.remove(link)
        inputs[name].default_value = value
