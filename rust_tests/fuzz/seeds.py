"""Writes each fuzz target's first inputs into `corpus/`: small files that Blender saved, a journal, and messages."""

import json
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import bpy

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


def _blocks(file: bytes) -> Iterator[tuple[bytes, int, int, bytes]]:
    """Code, address, struct and body, in the layout of Blender 4."""
    at = 12
    while file[at : at + 4] != b"ENDB":
        code, length, address, structure, _ = struct.unpack_from("<4sIQII", file, at)
        yield code, address, structure, file[at + 24 : at + 24 + length]
        at += 24 + length


def _padded(part: bytes) -> bytes:
    return part + bytes(-len(part) % 4)


def slimmed(file: bytes) -> bytes:
    """With only the structs that it uses. Most of a small file is their table, and most mutations would land there."""
    blocks = list(_blocks(file))
    table, at, texts = next(body for code, *_, body in blocks if code == b"DNA1"), 4, []
    for _ in "names", "types":
        (count,) = struct.unpack_from("<I", table, at + 4)
        texts.append(table[at + 8 :].split(b"\0")[:count])
        at += 8 + len(_padded(b"\0".join(texts[-1]) + b"\0"))
    names, types = texts
    sizes = struct.unpack_from(f"<{len(types)}H", table, at + 4)
    at += 4 + len(_padded(bytes(2 * len(types))))
    (count,), at, structs = struct.unpack_from("<I", table, at + 4), at + 8, []
    for _ in range(count):
        own, fields = struct.unpack_from("<HH", table, at)
        structs.append((own, list(struct.iter_unpack("<HH", table[at + 4 : at + 4 + 4 * fields]))))
        at += 4 + 4 * fields
    of_type = {own: index for index, (own, _) in enumerate(structs)}
    kept = list(dict.fromkeys([0, *(structure for _, _, structure, _ in blocks)]))
    for index in kept:
        inner = (of_type.get(kind) for kind, name in structs[index][1] if b"*" not in names[name])
        kept += [each for each in dict.fromkeys(inner) if each is not None and each not in kept]
    fields = [field for index in kept for field in structs[index][1]]
    used_names = sorted({name for _, name in fields})
    used_types = sorted({*(kind for kind, _ in fields), *(structs[index][0] for index in kept)})
    table = b"SDNA"
    for tag, listed, used in (b"NAME", names, used_names), (b"TYPE", types, used_types):
        table += tag + struct.pack("<I", len(used)) + _padded(b"".join(listed[each] + b"\0" for each in used))
    table += b"TLEN" + _padded(struct.pack(f"<{len(used_types)}H", *(sizes[each] for each in used_types)))
    table += b"STRC" + struct.pack("<I", len(kept))
    for own, members in (structs[index] for index in kept):
        table += struct.pack("<HH", used_types.index(own), len(members))
        table += b"".join(struct.pack("<HH", used_types.index(kind), used_names.index(name)) for kind, name in members)
    slim = file[:12]
    for code, address, structure, body in blocks:
        body = table if code == b"DNA1" else body
        slim += struct.pack("<4sIQII", code, len(body), address, kept.index(structure), 1) + body
    return slim + b"ENDB" + bytes(20)


def blends() -> Iterator[bytes]:
    """Each kind of data-block in the tests' noisy scene, with what it refers to."""
    sys.path.insert(0, str(ROOT / "python_tests"))
    import noisy_scene

    noisy_scene.build()
    with tempfile.TemporaryDirectory() as folder:
        bpy.data.scenes.new("Bare").view_layers[0].update()
        for block in bpy.data.user_map():
            if block.id_type in ("SCREEN", "WORKSPACE", "WINDOWMANAGER") or block in bpy.data.scenes[1:]:
                continue
            bpy.data.libraries.write(f"{folder}/a.blend", {block}, fake_user=True)
            if len(slim := slimmed(Path(folder, "a.blend").read_bytes())) < 64 << 10:
                yield slim


def journals() -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["git", "-c", "init.defaultBranch=main", "clone", "-q", ROOT / "python_tests/format-1.bundle", folder],
            check=True,
        )
        for segment in Path(folder, ".blendgate/journal").iterdir():
            yield segment.read_bytes()
            yield from segment.read_bytes().splitlines()


def messages() -> Iterator[bytes]:
    source = {"path": "scene.blend", "version": "1"}
    terms = [[{"check": "rests_on", "object": "A", "on": "B"}], []]
    sent = [
        {"request": "edit", "root": ".", "operations": [{}], "agents_actions": [], "libraries_to": ".", "to": "a"},
        {"request": "check", "source": source, "scenes": ["Scene"], "terms": terms},
        {"request": "facts", "source": source, "query": {"where": ["faces>1"], "limit": 5}},
        {"progress": {"phase": "render", "done": 1, "total": 2, "message": ""}},
        {"failed": {"code": "busy", "message": "", "instruction": "", "details": {}}},
        {"done": [1]},
        {"build": "1", "pid": 1, "flagged": ["object:A"]},
    ]
    command = Path(sys.executable).with_name("blendgate")
    operations = json.loads(subprocess.check_output([command, "--json", "capabilities"]))["data"]["operations"]
    return (json.dumps(each).encode() for each in [*sent, *(operation["example"] for operation in operations)])


if __name__ == "__main__":
    files = list(blends())
    for target, seeds in (
        ("blend", files),
        ("merge", [bytes(8) + file for file in files]),
        ("journal", journals()),
        ("messages", messages()),
    ):
        (folder := HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(seed)
    os._exit(0)
