import os
import shutil
import sys
from pathlib import Path

import bpy
import harness
import pytest
import studio_files
from harness import Project
from window import EXECUTABLE, Window

import blendgate


@pytest.fixture(scope="session", autouse=True)
def sealed_environment(tmp_path_factory):
    """No test sees this user's git configuration or confirmed commands."""
    home = tmp_path_factory.mktemp("home")
    (home / "gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.org\n[init]\ndefaultBranch = main\n")
    os.environ.update(
        GIT_CONFIG_GLOBAL=str(home / "gitconfig"),
        GIT_CONFIG_NOSYSTEM="1",
        BLENDGATE_HOME=str(home / "blendgate"),
        BLENDGATE_BLENDER=harness.BLENDER,
        BLENDGATE_PACKAGE=str(Path(blendgate.__file__).parent),
        BLENDGATE_IDLE_SECONDS="120",
    )
    yield
    Project(home).close()


@pytest.fixture
def folder(tmp_path):
    """Makes folders to run commands in, and ends their Blenders afterwards."""
    made = []

    def make(name="Zoë's scene"):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        made.append(Project(tmp_path / name))
        return made[-1]

    yield make
    for project in made:
        project.close()


@pytest.fixture(scope="session")
def template(tmp_path_factory, sealed_environment):
    project = Project(tmp_path_factory.mktemp("template"))
    project.ok("init", "--yes", *([] if sys.platform == "linux" else ["--allow-scripts"]))
    project.close()
    return project.root


@pytest.fixture
def project(folder, template):
    """An empty project whose Blender the command starts."""
    made = folder()
    shutil.copytree(template, made.root, dirs_exist_ok=True)
    if sys.platform != "linux":
        made.ok("trust", "--agents", "--yes")
    return made


@pytest.fixture
def hosted(project):
    return project.host()


@pytest.fixture
def staged(hosted):
    hosted.apply(*harness.STAGE)
    return hosted


@pytest.fixture
def scripted(project):
    project.apply(*harness.STAGE)
    return project


@pytest.fixture
def adopt(folder):
    """Makes a project of Blender's default scene, as an artist would have saved it after `prepare`."""

    def make(prepare=lambda: None, **options):
        project = folder()
        bpy.ops.wm.read_homefile(use_factory_startup=True)
        bpy.ops.wm.save_as_mainfile(filepath=str(project.scene))
        prepare()
        harness.save(project.scene, **options)
        project.ok("init", "scene.blend", "--yes", *([] if sys.platform == "linux" else ["--allow-scripts"]))
        if sys.platform != "linux":
            project.ok("trust", "--agents", "--yes")
        return project

    return make


@pytest.fixture(scope="session")
def studio_template(tmp_path_factory, sealed_environment):
    project = Project(tmp_path_factory.mktemp("studio"))
    studio_files.build(project.root)
    project.ok("init", ".", "--yes")
    project.ok("file", "gather", "--own")
    project.close()
    return project.root


@pytest.fixture
def studio(folder, studio_template):
    """A library of props, and two shots that link from it."""
    made = folder()
    shutil.copytree(studio_template, made.root, dirs_exist_ok=True)
    made.scene = made.root / "props.blend"
    return made


@pytest.fixture
def window(folder, tmp_path):
    if not EXECUTABLE:
        pytest.skip("BLENDGATE_TEST_EXECUTABLE is not set")
    project = folder()
    project.env.update(BLENDGATE_BLENDER=EXECUTABLE, BLENDER_USER_RESOURCES=str(tmp_path / "user"))
    project.ok("init", "--yes")
    project.ok("setup", "blender")
    made = Window(project, tmp_path)
    yield made
    made.close()


@pytest.fixture
def corpus():
    if not harness.CORPUS:
        pytest.skip("BLENDGATE_CORPUS is not set")
    return Path(harness.CORPUS)


def pytest_generate_tests(metafunc):
    """A test that takes `corpus_blend`, `corpus_ifc` and so on runs on each file of that folder."""
    for name in (name for name in metafunc.fixturenames if name.startswith("corpus_")):
        files = sorted(Path(harness.CORPUS, name.removeprefix("corpus_")).iterdir()) if harness.CORPUS else []
        skipped = [pytest.param(None, marks=pytest.mark.skip(reason="BLENDGATE_CORPUS is not set"))]
        metafunc.parametrize(name, files or skipped, ids=lambda path: path and path.name)


def pytest_sessionfinish(session, exitstatus):
    session.config.exit_status = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """The bpy module can hang while Python frees what the tests still refer to."""
    sys.stdout.flush()
    os._exit(getattr(config, "exit_status", 0))
