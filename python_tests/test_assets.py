import http.server
import json
import shutil
import ssl
import subprocess
import threading
import zipfile

import bpy
import pytest
from harness import STAGE, cube, op, picture, program, sha256, tone
from PIL import Image

FREE = ("--source", "https://example.org", "--licence", "CC0-1.0")


def take(project, path, *terms):
    return project.ok("intake", path, *(terms or FREE))["assets"][0]["path"]


def test_a_real_mesh_goes_in_and_is_used(project, corpus_mesh):
    project.apply(op("import_asset", name="Model", path=take(project, corpus_mesh)))
    assert any(obj.get("parent") == "Model" for obj in project.objects().values())
    project.ok("assets")
    project.assert_sound()


def test_a_real_image_goes_in_and_is_used(hosted, corpus_image):
    path = take(hosted, corpus_image)
    hosted.apply(
        cube("A"),
        op("image_texture", name="Paint", objects=["A"], path=path),
        op("world_hdri", path=path),
        op("image_reference", name="Sketch", path=path),
        op("check_assets", strict=True),
    )
    assert [image.filepath for image in bpy.data.images] == [f"//{path}"]
    hosted.assert_sound()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_jpeg_is_the_right_way_up(hosted, tmp_path, orientation):
    from PIL import ImageOps

    stored, tags = Image.new("RGB", (32, 32)), Image.Exif()
    stored.paste("red", (0, 0, 16, 16))
    stored.paste("blue", (16, 0, 32, 16))
    tags[0x0112] = orientation
    stored.save(tmp_path / "photo.jpg", exif=tags)
    hosted.apply(
        op("create_mesh", name="Card", primitive="plane"),
        op("image_texture", name="Photo", objects=["Card"], path=take(hosted, tmp_path / "photo.jpg"), emission=1),
        op("create_camera", name="Camera", location=[0, 0, 2], lens=36),
        op("set_camera", name="Camera"),
        op("render_settings", width=32, height=32),
    )
    hosted.ok("look", "--size", "64", "-o", tmp_path / "seen.png")

    def quarters(image):
        return [
            (red > blue + 50, blue > red + 50)
            for red, _, blue in (image.convert("RGB").resize((4, 4)).getpixel((x, y)) for x in (0, 3) for y in (0, 3))
        ]

    assert quarters(Image.open(tmp_path / "seen.png")) == quarters(
        ImageOps.exif_transpose(Image.open(tmp_path / "photo.jpg"))
    )


def test_a_blend_is_appended_or_linked(project, tmp_path):
    project.apply(cube("Stool"))
    path = take(project, shutil.copy(project.scene, tmp_path / "props.blend"))
    project.apply(
        op("import_asset", name="Copy", path=path), op("link_library", name="Linked", path=path, location=[5, 0, 0])
    )
    assert [obj.get("parent") for obj in project.objects().values()].count("Copy") == 1
    project.ok("assets")
    project.assert_sound()


def test_a_clone_renders_the_same_picture(project, folder, tmp_path):
    project.apply(
        *STAGE, op("image_texture", name="Paint", objects=["Box"], path=take(project, picture(tmp_path / "red.png")))
    )
    clone = folder("clone")
    project.git("clone", "-q", ".", clone.root)
    for each in (project, clone):
        each.ok("look", "-o", each.root.with_suffix(".png"))
    assert (
        Image.open(project.root.with_suffix(".png")).tobytes() == Image.open(clone.root.with_suffix(".png")).tobytes()
    )
    clone.ok("assets")


def test_an_asset_needs_terms_and_the_user_accepts_them(project, tmp_path):
    file = picture(tmp_path / "a.png")
    assert not project.reply("intake", file)["ok"]
    project.refused(
        "needs-user", "--role", "agent", "intake", file, "--source", "https://example.org", "--licence", "CC-BY-4.0"
    )
    path = take(
        project,
        file,
        "--source",
        "https://example.org",
        "--licence",
        "CC-BY-4.0",
        "--credit",
        "The example project",
        "--yes",
    )
    assert project.ok("intake", shutil.copy(file, tmp_path / "b.png"), *FREE)["duplicates"] == [path]
    assert "The example project" in next(project.root.rglob("CREDITS.md")).read_text()


def test_what_may_not_be_redistributed_is_never_committed(project, tmp_path):
    path = take(
        project, picture(tmp_path / "bought.png"), "--source", "a shop", "--licence", "LicenseRef-Shop", "--yes"
    )
    project.apply(cube("A"), op("image_texture", name="Paint", objects=["A"], path=path))
    project.rejects("forbidden", op("pack_assets"))
    tracked = project.git("ls-files").splitlines()
    assert (path in tracked, any(name.startswith(path) for name in tracked)) == (False, True)
    project.assert_sound()


def test_a_changed_texture_fails_the_strict_check(project, tmp_path):
    path = take(project, picture(tmp_path / "a.png"))
    project.apply(cube("A"), op("image_texture", name="Paint", objects=["A"], path=path))
    picture(project.root / path, "blue")
    assert path in project.reply("assets")["message"]


def test_bad_files_are_refused_with_nothing_copied(project, tmp_path):
    png = picture(tmp_path / "a.png").read_bytes()
    bad = {
        "wrong.jpg": png,
        "cut.png": png[:-20],
        "page.glb": b"<!doctype html><title>404</title>",
        "huge.png": png[:16] + b"\x00\x10\x00\x00" * 2 + png[24:],
    }
    for name, content in bad.items():
        (tmp_path / name).write_bytes(content)
    for name, member, content in (("escapes.zip", "../a.png", png), ("explodes.zip", "a.txt", bytes(300 << 20))):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(member, content)
    head = project.head()
    for name in [*bad, "escapes.zip", "explodes.zip"]:
        assert project.reply("intake", tmp_path / name, *FREE).get("code") == "invalid-file", name
    assert (project.head(), project.git("status", "--porcelain")) == (head, "")


def test_a_model_keeps_the_files_that_it_refers_to(hosted, tmp_path):
    picture(tmp_path / "skin.png")
    (tmp_path / "tri.mtl").write_text("newmtl Skin\nmap_Kd skin.png\n")
    (tmp_path / "tri.obj").write_text("mtllib tri.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl Skin\nf 1/1 2/1 3/1\n")
    paths = [asset["path"] for asset in hosted.ok("intake", tmp_path / "tri.obj", *FREE)["assets"]]
    hosted.apply(
        op("import_asset", name="Tri", path=next(path for path in paths if path.endswith(".obj"))),
        op("check_assets", strict=True),
    )
    assert (len(paths), bpy.data.images[0].filepath.startswith("//assets/")) == (3, True)


@pytest.mark.parametrize("kind", ["glb", "gltf", "fbx", "obj", "stl", "ply", "usd"])
def test_an_export_has_a_true_receipt_and_leaves_the_scene_alone(project, kind):
    if kind == "usd" and not bpy.app.build_options.usd:
        pytest.skip("this Blender has no USD")
    project.apply(*STAGE)
    receipt = project.ok("export", f"exports/stage.{kind}")
    assert (receipt["sha256"], receipt["scene_sha256"]) == (
        sha256(project.root / receipt["path"]),
        sha256(project.scene),
    )
    project.ok("complete")


def test_khronos_accepts_an_exported_glb(staged):
    def node(code):
        words = [program("node"), "-e", f"const validator = require('gltf-validator'); {code}"]
        return subprocess.run(words, cwd=staged.root, capture_output=True, text=True)

    if node("").returncode:
        pytest.skip("npm's gltf-validator is not in NODE_PATH")
    staged.ok("export", "exports/stage.glb")
    read = "new Uint8Array(require('fs').readFileSync('exports/stage.glb'))"
    assert node(f"validator.validateBytes({read}).then(report => console.log(report.issues.numErrors))").stdout == "0\n"


def test_complete_refuses_a_stale_export(project):
    project.apply(*STAGE, op("export_scene", format="glb", path="exports/stage.glb"))
    project.apply(op("transform", name="Box", location=[1, 0, 0.5]))
    assert "exports/stage.glb" in project.reply("complete")["message"]


@pytest.fixture
def website(tmp_path):
    def openssl(words):
        subprocess.run([program("openssl"), *words.split()], cwd=tmp_path, check=True, capture_output=True)

    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    openssl(f"{new} -subj /CN=Root -keyout root.key -out root.pem")
    openssl(
        f"{new} -subj /CN=localhost -CA root.pem -CAkey root.key -keyout key.pem -out "
        f"site.pem -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
    )
    png = picture(tmp_path / "a.png").read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            port = self.server.server_port
            onward = {
                "/moved.png": "/a.png",
                "/loop.png": "/loop.png",
                "/plain.png": f"http://localhost:{port}/a.png",
                "/private.png": f"https://127.0.0.1:{port}/a.png",
            }.get(self.path)
            self.send_response(302 if onward else 200)
            self.send_header("Location", onward or "")
            self.send_header("Content-Length", str(len(png) + 9 * (self.path == "/cut.png")))
            self.end_headers()
            self.wfile.write(png)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.pem", tmp_path / "key.pem")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://localhost:{server.server_port}"
        server.shutdown()


def test_a_download_obeys_the_policy_at_every_hop(project, website, tmp_path):
    project.env["SSL_CERT_FILE"] = str(tmp_path / "root.pem")
    project.refused("forbidden", "download", f"{website}/a.png")
    project.ok("register", "--allow-downloads", "--yes")
    assert "not a public address" in project.refused("download-failed", "download", f"{website}/a.png")["message"]
    config = project.root / "blendgate.toml"
    config.write_text(config.read_text().replace("[policy]", f"[policy]\nprivate_hosts = {json.dumps(['localhost'])}"))
    project.ok("register", "--yes")
    assert project.ok("download", f"{website}/moved.png")["sha256"] == sha256(tmp_path / "a.png")
    for name in ("loop", "plain", "private", "cut"):
        assert not project.reply("download", f"{website}/{name}.png")["ok"], name
    project.assert_sound()


@pytest.mark.parametrize("kind", ["glb", "gltf", "fbx", "obj", "stl", "ply"])
def test_each_kind_of_model_comes_in_under_its_parent(staged, tmp_path, kind):
    staged.ok("export", f"exports/set.{kind}")
    shutil.copytree(staged.root / "exports", tmp_path / "shop")
    taken = staged.ok("intake", tmp_path / f"shop/set.{kind}", *FREE)["assets"]
    path = next(asset["path"] for asset in taken if asset["path"].endswith(kind))
    staged.apply(op("import_asset", name="Set", path=path))
    meshes = [obj["mesh"] for obj in staged.objects().values() if obj["parent"] and obj["mesh"]]
    assert sum(2 * mesh["faces"] - mesh["triangles"] for mesh in meshes) == 14


def test_a_zip_is_unpacked_and_a_name_that_is_taken_is_refused(project, tmp_path):
    with zipfile.ZipFile(tmp_path / "pack.zip", "w") as archive:
        archive.write(picture(tmp_path / "wood.png"), "maps/wood.png")
        archive.write(picture(tmp_path / "moss.png", "green"), "moss.png")
        archive.writestr("__MACOSX/._wood.png", "litter")
    taken = project.ok("intake", tmp_path / "pack.zip", *FREE)["assets"]
    assert [asset["path"] for asset in taken] == ["assets/images/pack/maps/wood.png", "assets/images/pack/moss.png"]
    kept = sha256(project.root / take(project, picture(tmp_path / "sky.png", "blue")))
    assert (
        "taken" in project.refused("invalid-input", "intake", picture(tmp_path / "sky.png", "white"), *FREE)["message"]
    )
    assert sha256(project.root / "assets/images/sky.png") == kept
    project.assert_sound()


def test_a_seal_needs_the_asset_receipt_of_the_final_scene(staged, tmp_path):
    staged.apply(op("import_audio", name="Rain", path=take(staged, tone(tmp_path / "rain.wav")), volume=0.5))
    assert (bpy.data.speakers["Rain"].volume, bpy.data.sounds[0].filepath) == (0.5, "//assets/audio/rain.wav")
    staged.ok("assets")
    staged.apply(op("transform", name="Box", move_by=[0.1, 0, 0]))
    staged.ok("look", "--size", "32")
    staged.ok("finalize")
    assert "assets" in staged.refused("wrong-state", "seal")["instruction"]
    staged.ok("assets")
    staged.ok("seal")


def test_the_user_corrects_a_licence_by_taking_the_file_in_again(project, tmp_path):
    path = take(project, file := picture(tmp_path / "a.png"))
    terms = ("--source", "https://example.org", "--licence", "Unlicense")
    assert project.ok("--role", "agent", "intake", file, *terms)["duplicates"] == [path]
    assert take(project, file, *terms) == path
    picture((project.root / path).with_name("mine.png"), "blue")
    assert project.ok("intake", "assets/images", "--own")["duplicates"] == [path]
    assert json.loads((project.root / f"{path}.asset.json").read_text())["licence"] == "Unlicense"
    project.assert_sound()


def test_a_refusal_leaves_no_path_of_this_machine_in_the_journal(project, tmp_path):
    (client := tmp_path / "A secret client").mkdir()
    (client / "cut.png").write_bytes(picture(tmp_path / "a.png").read_bytes()[:-20])
    assert str(client) in project.refused("invalid-file", "intake", client / "cut.png", *FREE)["message"]
    assert project.ok("log", "--all")["entries"][0]["message"].startswith("cut.png is ")


def test_an_asset_that_git_ignores_is_named_and_committed_once_it_may_be(project, tmp_path):
    (rules := project.root / ".git/info/exclude").write_text("*.png\n")
    path = project.ok("intake", picture(tmp_path / "a.png"), *FREE)["ignored"][0]
    rules.write_text("")
    assert project.ok("intake", path.replace("a.png", ""), "--own")["assets"][0]["licence"] == "CC0-1.0"
    project.assert_sound()
