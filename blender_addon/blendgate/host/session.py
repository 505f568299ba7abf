"""Answers the engine's requests. Each public method is one variant of `link::Request`."""

import json
import os
import traceback
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy

from .. import _core
from ..errors import Refusal
from ..inspection import links, needs
from ..inspection.facts import scene_facts
from ..inspection.survey import Criteria, Survey
from ..rendering import pictures
from ..scene import blocks, drivers, files, selection, uses
from ..scene.scenes import camera_of, demand_camera, demand_within_pixel_limit, plays_strips, scene_named
from .answering import answer

# A Blender that runs no code starts sooner without it.
if TYPE_CHECKING:
    from ..scripting.interpreter import Interpreter

Source = dict[str, str]


class Session:
    """A Blender that nobody else works in, so that its memory is known to equal a saved file."""

    # How long a caller may stay silent. It hashes and commits between two requests.
    PATIENCE = 3600.0

    def __init__(self, server: _core.Server) -> None:
        self.server = server
        self.survey = Survey()
        self.stopping = False
        self._caller: _core.Conversation | None = None
        self._held: Source | None = None
        # The file that is held, once this Blender has saved it, is the baseline for the next diff.
        self._saved_here = False
        self._surveyed = False
        # The file to go back to while an edit awaits `accept`.
        self._before_edit: Source | None = None
        # A file to load as soon as the caller has gone.
        self._coming: Source | None = None
        # The version of each texture, library and so on, as Blender last read it.
        self._used: dict[Path, str | None] = {}
        # Made when code first runs here. It keeps that code's variables.
        self._interpreter: Interpreter | None = None
        self._is_untidy = self._has_played = False
        self._listings: dict[tuple[str | None, bool], _core.Listing] = {}

    def converse(self, caller: _core.Conversation) -> None:
        self._caller = caller
        try:
            while not self.stopping and (text := caller.next(self.PATIENCE)):
                request = json.loads(text)
                self.server.set_busy(request["request"])
                answer(caller, self, request)
        finally:
            self._caller = None
            caller.close()
            if self._before_edit:
                self.server.set_busy("rolling back")
                source, self._before_edit = self._before_edit, None
                self.roll_back(source)
            elif self._coming:
                source, self._coming = self._coming, None
                self._warm_up(source)
            elif self._is_untidy:
                self.tidy()
            self.server.set_busy(None)

    def note_updates(self, graph: Any) -> None:
        """Call from `depsgraph_update_post`."""
        self.survey.note_updates(graph)
        if self._interpreter and self._interpreter.touches:
            self._interpreter.touches.note_updates(graph)

    def progress(self, phase: str, done: int, total: int, message: str) -> None:
        if self._caller and phase == "render" and self._caller.is_abandoned():
            # Nothing else stops a render, and nobody is waiting for this one.
            os._exit(1)
        if self._caller:
            self._caller.progress(json.dumps({"phase": phase, "done": done, "total": total, "message": message}))

    def note_used_files(self) -> None:
        self._used = {path: _core.version_of(path) for use in uses.uses() for path in use.paths}

    def used_files_changed(self) -> bool:
        return any(_core.version_of(path) != version for path, version in self._used.items())

    def hold(self, source: Source) -> None:
        if source != self._held or self.used_files_changed():
            self.release()
            self.progress("load", 0, 1, "opening the scene")
            with self._references_kept():
                files.load(source["path"])
                links.note_dropped()
                blocks.remove_unused()
            files.demand_unchanged(source)
            self._held = source
            self.note_used_files()

    def _references_kept(self) -> AbstractContextManager[None]:
        return self._interpreter.references.kept() if self._interpreter else nullcontext()

    def tidy(self) -> None:
        """Drops what the saved file lacks, so that a warm Blender finds no more than a cold one would."""
        self._is_untidy = False
        if blocks.unused():
            with self._references_kept():
                blocks.remove_unused()

    def release(self) -> None:
        self._held, self._saved_here, self._surveyed = None, False, False
        self._listings.clear()
        self.survey.forget()

    def roll_back(self, source: Source) -> None:
        self.release()
        if self._interpreter and self._interpreter.undo(source["path"]):
            self._held = source
        self._warm_up(source)

    def reload(self, source: Source) -> None:
        self._coming = source

    def _warm_up(self, source: Source) -> None:
        """So that the next request need not wait for the file."""
        try:
            self.hold(source)
            self._scan()
        except Refusal:
            traceback.print_exc()

    def _scan(self) -> None:
        if not self._surveyed:
            self.survey.scan(bpy.data.scenes)
            self._surveyed = True

    def snapshot(self, source: Source, to: str) -> dict[str, bool]:
        self.hold(source)
        self._scan()
        if not self._saved_here:
            files.save_copy(to)
        return {"saved": not self._saved_here}

    def _begin_edit(self) -> None:
        self.survey.mark()
        self._has_played = False
        self._before_edit, self._held, self._surveyed = self._held, None, False
        self._listings.clear()
        if self._interpreter:
            self._interpreter.references.note_blocks()

    def edit(self, to: str, **batch: Any) -> dict[str, list[str]]:
        # A Blender that only reads starts sooner without them.
        from ..operations import run

        self._begin_edit()
        painted = files.painted_images()
        result = run(**batch, progress=self.progress)
        files.pack_painted(except_for=painted)
        files.save_copy(to)
        return result

    def python(self, **request: Any) -> dict[str, Any]:
        from ..scripting.interpreter import Interpreter

        self._interpreter = self._interpreter or Interpreter(self.survey.forget)
        if chosen := request.pop("selection"):
            if selection.show_frame(chosen):
                self.survey.forget()
                self.survey.scan(bpy.data.scenes)
            selection.adopt(chosen)
        self._begin_edit()
        ran = self._interpreter.run(self._caller, **request)
        if os.listdir(request["output_dir"]):
            # Its files are checked where they lie, as they reach their place only with the commit.
            self._scan()
            uses.follow(request["output_dir"], request["delivered_to"])
        return ran

    def save(self, to: str) -> dict[str, Any]:
        files.pack_painted(except_for=set())
        files.save_copy(to)
        return {"lines": self._interpreter.lines if self._interpreter else {}}

    def save_elsewhere(self, to: str) -> None:
        files.save_copy(to, relative_remap=True)

    def describe(self, source: Source, block: str) -> dict[str, Any]:
        from ..inspection.describing import describe

        self.hold(source)
        return describe(blocks.find(*block.split(":", 1)))

    def _note_playing(self, criteria: Criteria) -> None:
        """Playing fills caches, which a saved file would hold."""
        if any(expectation.get("during") for expectation in criteria[0]):
            self._saved_here, self._has_played = False, True

    def inspect(self, criteria: Criteria) -> str:
        self._scan()
        self._note_playing(criteria)
        return self.survey.inspect(None, criteria, bpy.context.scene.name)

    def accept(self, version: str, is_as_saved: bool) -> None:
        if self._before_edit:
            self._held, self._before_edit = {**self._before_edit, "version": version}, None
            self._saved_here, self._is_untidy = is_as_saved and not self._has_played, True
            if self._interpreter:
                self._interpreter.forget_edit()
            self.note_used_files()

    def selection(self, source: Source) -> dict[str, Any]:
        self.hold(source)
        return selection.read()

    def resave(self, source: Source | None, to: str) -> None:
        if source:
            self.hold(source)
        else:
            self.release()
            files.load_empty()
        files.save_copy(to)

    def facts(self, source: Source, query: dict[str, Any]) -> str:
        self.hold(source)
        scene, deep = asked = query["scene"], query["deep"]
        if asked not in self._listings:
            scenes = [scene_named(scene)] if scene else list(bpy.data.scenes)
            self._listings[asked] = _core.Listing(json.dumps([scene_facts(each, deep) for each in scenes]))
        return self._listings[asked].select(json.dumps(query))

    def check(self, source: Source, scenes: list[str], criteria: Criteria) -> str:
        self.hold(source)
        names = [scene_named(name).name for name in scenes]
        self._scan()
        self._note_playing(criteria)
        return self.survey.inspect(
            names or bpy.data.scenes.keys(), criteria, names[0] if names else bpy.context.scene.name
        )

    def look(self, source: Source | None, scene: str | None, **view: Any) -> list[dict[str, str]]:
        if source:
            self.hold(source)
        return pictures.look(scene_named(scene), self.progress, **view)

    def evidence(
        self, source: Source, scenes: list[str], criteria: Criteria, folder: str, may_lack_camera: bool
    ) -> dict[str, Any]:
        # Evidence owes nothing to what this Blender did before.
        self.release()
        self.hold(source)
        chosen = [scene_named(name) for name in scenes]
        unstaged = [scene.name for scene in chosen if may_lack_camera and not (camera_of(scene) or plays_strips(scene))]
        for scene in (scene for scene in chosen if scene.name not in unstaged):
            demand_camera(scene)
            demand_within_pixel_limit(scene)
        for scene in chosen:
            needs.demand_met(scene, scene.frame_current, criteria[1])
        inspection = json.loads(self.check(source, scenes, criteria))
        inspection["problems"] = [
            problem
            for problem in inspection["problems"]
            if problem["scene"] not in unstaged or problem["code"] not in ("no-camera", "no-light")
        ]
        paths = [f"{folder}/{number}.png" for number in range(len(chosen))]
        unmarked: dict[str, list[str]] = {"changed": [], "faulty": []}
        rendered = [(scene_facts(scene), path) for scene, path in zip(chosen, paths, strict=True)]
        for scene, path in zip(chosen, paths, strict=True):
            if scene.name in unstaged:
                os.replace(
                    pictures.look(scene, self.progress, ["iso"], [], unmarked, 768, None, folder)[0]["path"], path
                )
            else:
                pictures.final(scene, self.progress, path)
        return {"version": bpy.app.version_string, "inspection": inspection, "scenes": rendered}

    def uses(self, source: Source | None) -> list[str]:
        if source:
            self.hold(source)
        return [str(path) for use in uses.uses() for path in use.paths]

    def export(self, source: Source, scene: str | None, format: str, to: str, **terms: Any) -> tuple[str, Any]:
        # It brings numpy, which other requests need not wait for.
        from ..formats import exporting

        def load() -> Any:
            self.hold(source)
            self.release()
            return scene_named(scene)

        self.hold(source)
        return scene_named(scene).name, exporting.export(load, format, path=to, **terms)

    def scripts(self, source: Source) -> dict[str, Any]:
        self.hold(source)
        return drivers.scripts()

    def stop(self) -> None:
        self.stopping = True
