import json
import subprocess

import pytest
from harness import PYTHON, frame_count, op, script, wait_for
from PIL import Image

# Two storeys in millimetres, far from the origin, with one wall on each.
HUT = """
import sys, numpy, ifcopenshell.api
model = ifcopenshell.api.run("project.create_file", version="IFC4")
def do(action, **arguments):
    return ifcopenshell.api.run(action, model, **arguments)
project = do("root.create_entity", ifc_class="IfcProject", name="Hut")
do("unit.assign_unit")
parent = do("context.add_context", context_type="Model")
body = do(
    "context.add_context", context_type="Model", context_identifier="Body", target_view="MODEL_VIEW", parent=parent
)
for level in range(2):
    storey = do("root.create_entity", ifc_class="IfcBuildingStorey", name=f"Level {level}")
    do("aggregate.assign_object", relating_object=project, products=[storey])
    wall = do("root.create_entity", ifc_class="IfcWall", name=f"Wall {level}")
    shape = do("geometry.add_wall_representation", context=body, length=4, height=3, thickness=0.2)
    do("geometry.assign_representation", product=wall, representation=shape)
    do("spatial.assign_container", relating_structure=storey, products=[wall])
    place = numpy.eye(4)
    place[:3, 3] = 500_000, 0, 3 * level
    do("geometry.edit_object_placement", product=wall, matrix=place)
model.write(sys.argv[1])
"""


@pytest.fixture(scope="module")
def hut(tmp_path_factory):
    path = tmp_path_factory.mktemp("ifc") / "hut.ifc"
    subprocess.run([PYTHON, "-c", HUT, path], check=True)
    return path


def test_a_building_far_away_comes_in_metres_and_takes_each_look(folder, hut):
    body = """
        found = {}
        for look in ("clay", "realistic", "section-style"):
            ctx.apply_look(look)
            found[look] = ctx.elements()[0].material_slots[0].material.name
        low, high = ctx.bounds()
        return [found, [b - a for a, b in zip(low, high)]]
    """
    done = folder().ok("exec", "-", "--ifc", hut, stdin=script(body))
    assert done["result"] == [
        {"clay": "IFC clay", "realistic": "IFC plaster", "section-style": "IFC envelope"},
        pytest.approx([4, 0.2, 6], abs=1e-4),
    ]
    assert (done["ifc"]["shift"][0], done["ifc"]["by_storey"]) == (500_000, {"Level 0": 1, "Level 1": 1})


def test_a_building_is_imported_by_an_operation(project, hut):
    project.apply(op("import_ifc", name="Hut", path=project.ok("intake", hut, "--own")["assets"][0]["path"]))
    assert {name for name, obj in project.objects().items() if obj["parent"] == "Hut"} == {"Wall 0", "Wall 1"}
    project.assert_sound()


def test_a_broken_ifc_is_named(folder):
    here = folder()
    for content in (b"", b"ISO-10303-21;\nHEADER;\nFILE_SCHEMA(('IFC4'));\nENDSEC;\nDATA;\n#1=IFC"):
        (here.root / "bad.ifc").write_bytes(content)
        assert (
            "bad.ifc" in here.refused("invalid-file", "exec", "-", "--ifc", "bad.ifc", stdin=script("pass"))["message"]
        )


def test_a_real_ifc_imports_at_its_true_size(folder, corpus_ifc):
    geom = pytest.importorskip("ifcopenshell.geom")
    import ifcopenshell
    import numpy as np

    body = """
        points = [obj.matrix_world @ vertex.co for obj in ctx.elements() for vertex in obj.data.vertices]
        return [[pick(point[axis] for point in points) for axis in range(3)] for pick in (min, max)]
    """
    done = folder().ok("exec", "-", "--ifc", corpus_ifc, stdin=script(body))
    settings = geom.settings()
    settings.set("use-world-coords", True)
    shapes = geom.iterate(settings, ifcopenshell.open(corpus_ifc), 2, exclude=["IfcOpeningElement", "IfcSpace"])
    points = np.concatenate([np.array(shape.geometry.verts).reshape(-1, 3) for shape in shapes])
    assert np.array(done["result"]) + done["ifc"]["shift"] == pytest.approx(
        np.array([points.min(axis=0), points.max(axis=0)]), abs=1e-3
    )
    assert sum(done["ifc"]["by_class"].values()) == done["ifc"]["imported"]


def test_the_construction_recipe_shows_its_progress_while_it_runs(folder, corpus):
    here, seen = folder(), []
    here.env["AWARE_PROGRESS_FILE"] = str(progress := here.root / "progress")
    progress.touch()
    args = '{"frames": 8, "size": [160, 90], "samples": 2}'
    process = here.start("exec", "construction", "--ifc", corpus / "ifc/duplex.ifc", "--args", args)

    def watch():
        records = [json.loads(line)["$aware-progress"] for line in progress.read_text().split("\n")[:-1]]
        seen.extend([record["done"] for record in records if record["phase"] == "render"][-1:])
        return process.poll() is not None

    wait_for(watch, 200)
    assert (process.returncode, seen == sorted(seen), seen[-1], len(set(seen)) > 3) == (0, True, 8, True)
    assert frame_count(here.root / "output/construction.mp4") == 8


@pytest.mark.parametrize("recipe", ["construction", "fly-through", "sun-study", "exploded"])
def test_each_recipe_makes_its_video(folder, hut, recipe):
    args = '{"frames": 2, "size": [64, 36], "samples": 1}'
    assert frame_count(folder().ok("exec", recipe, "--ifc", hut, "--args", args)["result"]["video"]) == 2


def test_construction_follows_the_files_own_schedule(folder, corpus):
    words = "--ifc", corpus / "ifc/simple_house_schedule.ifc", "--args", '{"frames": 2, "size": [64, 36], "samples": 1}'
    assert folder().ok("exec", "construction", *words)["result"]["order"] == "schedule"


def test_the_changes_recipe_finds_a_new_guid(folder, hut):
    here, old = folder(), hut
    guid = old.read_text().split("=IFCWALL('")[1][:22]
    (here.root / "new.ifc").write_text(old.read_text().replace(guid, "0" * 22))
    result = here.ok(
        "exec", "changes", "--ifc", "new.ifc", "--input", old, "--args", '{"size": [64, 36], "samples": 1}'
    )["result"]
    assert (result["added"], result["removed"], result["changed"], Image.open(result["picture"]).size) == (
        ["0" * 22],
        [guid],
        [],
        (64, 36),
    )


def test_a_materials_name_is_not_taken_for_a_word_inside_it():
    from blendgate.ifc.looks import _surface_of

    names = ("Douglas Fir", "Fiberglass Batt", "Glaswolle", "Textile", "Isolierglas")
    assert [_surface_of({"ifc_material": name}) for name in names] == ["wood", "other", "other", "other", "glass"]
