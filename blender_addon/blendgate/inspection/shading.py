"""What a material or world does, as far as the checks care."""

from collections.abc import Iterator
from typing import Any

from .. import compat
from .._core import Traits


def _feeding(tree: Any, seen: set[Any]) -> Iterator[Any]:
    """The nodes that lead to a tree's output, in its groups too."""
    sources: dict[Any, list[Any]] = {}
    for link in tree.links:
        sources.setdefault(link.to_node, []).append(link.from_node)
    waiting = [node for node in tree.nodes if "OUTPUT" in node.type]
    while waiting:
        node = waiting.pop()
        if node not in seen:
            seen.add(node)
            yield node
            waiting += sources.get(node, ())
            if node.type == "GROUP" and node.node_tree:
                yield from _feeding(node.node_tree, seen)


def _radiance(color: Any, strength: Any) -> float:
    return float(
        (1 if color.is_linked else max(color.default_value[:3])) * (strength.is_linked or strength.default_value)
    )


def _emission(node: Any) -> float:
    if node.type == "BSDF_PRINCIPLED":
        return _radiance(node.inputs["Emission Color"], node.inputs["Emission Strength"])
    return _radiance(node.inputs[0], node.inputs[1]) if node.type in ("EMISSION", "BACKGROUND") else 0.0


def material_traits(material: Any) -> int:
    """`LACKS_UV` here means that it reads UVs."""
    if not compat.uses_nodes(material):
        return Traits.HAS_MATERIAL
    nodes = list(_feeding(material.node_tree, set()))
    images = [node for node in nodes if node.type == "TEX_IMAGE" and node.image]
    by_default = any(not node.inputs[0].is_linked for node in images)
    by_node = any(node.type == "UVMAP" or (node.type == "TEX_COORD" and node.outputs["UV"].is_linked) for node in nodes)
    outputs = [node for node in nodes if node.type == "OUTPUT_MATERIAL"]
    fog = any(node.inputs["Volume"].is_linked and not node.inputs["Surface"].is_linked for node in outputs)
    traits = (
        Traits.HAS_MATERIAL
        | (Traits.INTANGIBLE if fog else 0)
        | (Traits.GLOWS if any(_emission(node) > 0 for node in nodes) else 0)
    )
    return traits | (Traits.LACKS_UV if by_default or (images and by_node) else 0)


def ambient(world: Any) -> float:
    if world is None:
        return 0.0
    if not compat.uses_nodes(world):
        return float(max(world.color))
    return max(map(_emission, _feeding(world.node_tree, set())), default=0.0)
