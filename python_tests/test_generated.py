"""The schemas, the operations page and the Python functions all follow the Rust types."""

import inspect
import json

import jsonschema
from harness import ROOT, STAGE

from blendgate.operations.support.batch import OPERATIONS
from blendgate.scene import principled

POSE = {"location", "rotation", "scale"}
NEW = POSE | {"name", "parent", "collection"}
LIGHT = {"light_type", "kind", "energy", "color", "temperature", "size", "spot_size", "spot_blend"}
MODIFIER = "width segments limit_method angle_limit levels render_levels thickness offset use_rim axis use_clip count"
# What a function's `**name` hands on to a helper. A field that is added in Rust must be handled there, and listed here.
PASSED_ON = {
    "pose": POSE,
    "new": NEW,
    "fields": NEW | LIGHT | {"lens", "ortho_scale", "clip_start", "clip_end", "shift", "dof"},
    "values": {*MODIFIER.split(), "relative_offset", "settings", "apply"},
    "surface": {*principled._SOCKETS, "emission"},
    "color": {"view_transform", "look", "exposure"},
    "_": {"strict", "format", "path", "objects", "collection", "preset"},
}


def test_the_generated_files_are_up_to_date(folder):
    fresh = folder()
    assert fresh.raw("generate", ".").returncode == 0
    for path in (path for path in fresh.root.rglob("*") if path.is_file()):
        assert (ROOT / path.relative_to(fresh.root)).read_text() == path.read_text(), "run `make generate`"


def test_an_independent_validator_accepts_the_examples_and_rejects_a_fault(folder):
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "manifests/schemas/batch.json").read_text()))
    validator.check_schema(validator.schema)
    examples = [operation["example"] for operation in folder().ok("capabilities")["operations"]]
    validator.validate({"operations": examples + STAGE, "expect": [{"check": "exists", "object": "A"}]})
    assert not validator.is_valid({"operations": [{**examples[0], "colour": 1}]})


def test_each_python_function_takes_its_rust_types_fields(folder):
    capabilities = folder().ok("capabilities")
    assert {operation["name"] for operation in capabilities["operations"]} == set(OPERATIONS)
    for operation in capabilities["operations"]:
        fields = {
            field["name"].replace("useSequencer", "use_sequencer").replace("colorSpace", "color_space"): field[
                "required"
            ]
            for field in operation["fields"]
        }
        fields.pop("scene", None)
        _, *parameters = inspect.signature(OPERATIONS[operation["name"]]).parameters.values()
        named = {p.name: p.default is p.empty for p in parameters if p.kind != p.VAR_KEYWORD}
        assert named.items() <= fields.items(), operation["name"]
        passed_on = PASSED_ON.get(next((p.name for p in parameters if p.kind == p.VAR_KEYWORD), None), set())
        rest = fields.keys() - named.keys()
        assert rest - passed_on == set(), operation["name"]
