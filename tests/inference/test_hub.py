import hashlib
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from filelock import FileLock

from mossbook.book import workspace_of
from mossbook.core.errors import ModelError
from mossbook.inference.loader import load_embedder
from mossbook.inference.model_files import PINS, Pin
from mossbook.operations.admin import keep_up
from mossbook.workspace.models import Models
from mossbook.workspace.settings import load_settings
from tests.inference.tiny import Tiny, write_json

NAME, COMMIT, LATER, WEIGHTS = "example/tiny", "a" * 40, "b" * 40, "model.safetensors"


def tag(data, file):
    if file == WEIGHTS:
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


@pytest.fixture
def hub(tmp_path, serve, empty_cache, monkeypatch):
    """A loopback hub with one model. As on the real one, another host serves the weights, and by ranges."""
    folder = Tiny(tmp_path / "published").folder
    write_json(folder / "1_Pooling/config.json", {"pooling_mode": "cls"})
    files = {each.relative_to(folder).as_posix(): each.read_bytes() for each in folder.rglob("*.*")}
    files["pytorch_model.bin"] = b"not needed"
    state = SimpleNamespace(requests=[], ranges=[], files=files, revisions={COMMIT: files, "main": files})
    state.commit, state.instead, state.send = COMMIT, lambda request: None, lambda data: data

    def content(request):
        assert request.command == "GET" and "Authorization" not in request.headers
        data = state.revisions[request.path[1:]][WEIGHTS]
        state.ranges.append(start := int(request.headers.get("Range", "bytes=0-")[6:-1]))
        if answer := state.instead(request):
            return answer
        if start >= len(data):
            return 416, {"Content-Range": f"bytes */{len(data)}"}, b""
        span = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        return 206 if start else 200, {"Content-Length": len(data) - start, **span}, state.send(data[start:])

    def answer(request):
        state.requests.append(request.path)
        if answer := state.instead(request):
            return answer
        if request.path.startswith(f"/api/models/{NAME}"):
            siblings = [{"rfilename": each} for each in state.revisions["main"]]
            return 200, {}, json.dumps({"id": NAME, "sha": state.commit, "siblings": siblings}).encode()
        revision, _, file = request.path.removeprefix(f"/{NAME}/resolve/").partition("/")
        if (data := state.revisions.get(revision, {}).get(file)) is None:
            return 404, {"X-Error-Code": "EntryNotFound"}, b""
        if file == WEIGHTS:
            return 302, {"X-Linked-Etag": f'"{tag(data, file)}"', "Location": f"{storage}/{revision}"}, b""
        return 200, {"ETag": f'W/"{tag(data, file)}"'}, data

    storage = serve(content)
    monkeypatch.setenv("HF_ENDPOINT", serve(answer))
    monkeypatch.setenv("HF_TOKEN", "made-up-token")
    state.folder = empty_cache / "hub/models--example--tiny"
    state.snapshot, state.half = state.folder / "snapshots" / COMMIT, len(files[WEIGHTS]) // 2
    state.parts = lambda: [each.stat().st_size for each in state.folder.glob("blobs/*incomplete")]
    return state


@pytest.fixture
def pinned(hub, monkeypatch):
    """It is a preset, and its main branch has since been given another pooling."""
    used = ("config.json", "tokenizer.json", "1_Pooling/config.json", WEIGHTS)
    monkeypatch.setitem(PINS, NAME, Pin(COMMIT, {each: tag(hub.files[each], each) for each in used}))
    later = hub.files | {"1_Pooling/config.json": b'{"pooling_mode": "max"}'}
    hub.commit, hub.revisions = LATER, {COMMIT: hub.files, LATER: later, "main": later}
    return hub


def downloaded():
    return load_embedder(NAME, download=True).name


def failure():
    with pytest.raises(ModelError) as caught:
        downloaded()
    return str(caught.value)


def test_a_download_takes_what_is_needed_once_and_keeps_off_standard_output(hub, capsys):
    name = downloaded()
    assert capsys.readouterr() == ("", f"Downloading the model {NAME} (needed once)...\n")
    fetched = {path.partition(COMMIT + "/")[2] for path in hub.requests if "/resolve/" in path}
    assert fetched == {"config.json", "tokenizer.json", "1_Pooling/config.json", "model.safetensors"}
    hub.requests.clear()
    assert downloaded() == name
    assert not hub.requests

    (hub.snapshot / "1_Pooling/config.json").unlink()
    with pytest.raises(ModelError, match="not downloaded"):
        load_embedder(NAME, download=False)
    assert downloaded() == name

    weights = hub.snapshot / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    if weights.is_symlink():  # only then does the cache record the checksum
        with pytest.raises(ModelError, match=r"checksum\. Delete .*models--example--tiny"):
            load_embedder(NAME, download=False)


def test_nothing_is_asked_when_downloads_are_off(hub, monkeypatch):
    with pytest.raises(ModelError, match="not downloaded"):
        load_embedder(NAME, download=False)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        load_embedder(NAME, download=True)
    assert not hub.requests


def test_a_whole_repository_in_another_cache_folder_is_found(tmp_path, empty_cache, monkeypatch):
    snapshot = Tiny(tmp_path / "other/models--example--tiny/snapshots" / COMMIT).folder
    (snapshot / ".gitattributes").touch()
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "other"))
    assert load_embedder(NAME, download=False).name.startswith(f"{NAME}@")


def test_the_working_directory_cannot_stand_in_for_a_hub_model(tmp_path, empty_cache, monkeypatch):
    Tiny(tmp_path / NAME)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="not downloaded"):
        load_embedder(NAME, download=False)
    assert load_embedder(f"./{NAME}", download=False).name.startswith("folder@")


def test_the_hubs_own_client_finds_what_was_downloaded(hub):
    from huggingface_hub import scan_cache_dir, try_to_load_from_cache

    downloaded()
    assert try_to_load_from_cache(NAME, WEIGHTS, hub.folder.parent) == str(hub.snapshot / WEIGHTS)
    assert scan_cache_dir(hub.folder.parent).warnings == []


def test_a_preset_keeps_its_identity_when_its_branch_moves(pinned, monkeypatch):
    with monkeypatch.context() as released:
        released.delitem(PINS, NAME)
        released.setattr(pinned, "commit", COMMIT)
        before = downloaded()
    pinned.requests.clear()
    assert (downloaded(), pinned.requests) == (before, [])

    shutil.rmtree(pinned.folder)
    assert downloaded() == before

    with monkeypatch.context() as another_program:
        another_program.delitem(PINS, NAME)
        shutil.move(pinned.snapshot, pinned.folder / "aside")
        assert downloaded() != before
        shutil.move(pinned.folder / "aside", pinned.snapshot)
    assert downloaded() == before


def test_a_mirror_with_only_the_main_branch_will_do_while_its_files_are_the_same(pinned):
    del pinned.revisions[COMMIT]
    assert "does not match its checksum" in failure()
    assert pinned.parts() == []

    pinned.revisions["main"] = pinned.files | {"modules.json": b'[{"type": "Dense"}]'}
    assert downloaded().startswith(f"{NAME}@")


@pytest.mark.sqlite_only
def test_another_revision_that_is_in_use_stays_and_doctor_says_so(pinned, monkeypatch, open_book):
    with monkeypatch.context() as released:
        released.delitem(PINS, NAME)
        before = downloaded()
    pinned.requests.clear()

    [model] = [each for each in open_book(settings={"model": NAME}).doctor() if each.subject == "model"]

    assert (model.ok, pinned.requests) == (True, [])
    assert model.detail.startswith(before) and f"delete {pinned.folder}" in model.detail


def test_a_download_goes_on_from_where_its_process_ended(hub):
    """One is killed. The next ends while a daemon thread downloads, as a short session does."""
    release = threading.Event()

    def stall(data):
        yield data[:1_000]
        release.wait(120)

    hub.send = stall
    script = (
        "import sys, threading\nfrom mossbook.inference.download import download\n"
        f"threading.Thread(target=download, args=[{NAME!r}], daemon=True).start()\nsys.stdin.read()"
    )
    try:
        for size in (1_000, 2_000):
            with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as process:
                deadline = time.monotonic() + 100
                while len(hub.ranges) < size / 1_000 or hub.parts() != [size]:
                    assert process.poll() is None and time.monotonic() < deadline
                    time.sleep(0.05)
                if size == 1_000:
                    process.kill()
    finally:
        release.set()
    assert process.returncode == 0
    with pytest.raises(ModelError, match="not downloaded"):
        load_embedder(NAME, download=False)

    hub.send = lambda data: data
    downloaded()
    assert (hub.ranges, hub.parts()) == ([0, 1_000, 2_000], [])


@pytest.mark.parametrize("left", ["half", "whole", "damaged", "too long", "no ranges"])
def test_what_an_earlier_download_left_is_used_or_deleted(hub, left):
    data = hub.files[WEIGHTS]
    part = {"whole": data, "damaged": bytes(hub.half), "too long": data + b"!"}.get(left, data[: hub.half])
    (hub.folder / "blobs").mkdir(parents=True)
    (hub.folder / f"blobs/{tag(data, WEIGHTS)}.0123abcd.incomplete").write_bytes(part)  # by the hub's client
    (hub.folder / f"blobs/{tag(data, WEIGHTS)}.4567abcd.incomplete").write_bytes(data[:9])
    (hub.folder / f"blobs/{'c' * 64}.mossbook.incomplete").write_bytes(b"of an earlier revision")
    if left == "no ranges":
        hub.instead = lambda request: request.path == f"/{COMMIT}" and (200, {}, data)

    downloaded()

    assert hub.ranges == [len(part), *[0] * (left in ("damaged", "too long"))]
    assert ((hub.snapshot / WEIGHTS).read_bytes(), hub.parts()) == (data, [])


def test_a_broken_connection_is_made_again_while_that_gets_further(hub):
    hub.send = lambda data: [data[: hub.half // 2] if len(hub.ranges) < 3 else b""]
    assert "what has arrived is kept" in failure()
    hub.send = lambda data: data
    downloaded()
    assert hub.ranges == [each * (hub.half // 2) for each in (0, 1, 2, 2)]


def test_a_mirror_may_send_less_than_the_range_that_was_asked(hub):
    data = hub.files["tokenizer.json"]  # which has no checksum to fall back on

    def in_thirds(request):
        if request.command != "GET" or not request.path.endswith("tokenizer.json"):
            return None
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        piece = data[start : start + len(data) // 3]
        span = f"bytes {start}-{start + len(piece) - 1}/{len(data)}"
        return (206, {"Content-Range": span}, piece) if start else (200, {"Content-Length": len(data)}, piece)

    hub.instead = in_thirds
    downloaded()
    assert (hub.snapshot / "tokenizer.json").read_bytes() == data


def test_weights_that_arrive_damaged_are_not_kept(hub):
    hub.send = lambda data: bytes(len(data))
    assert "does not match its checksum" in failure()
    assert (hub.ranges, hub.parts(), (hub.snapshot / WEIGHTS).exists()) == ([0], [], False)


def test_those_who_download_at_once_fetch_the_weights_once(hub):
    """Each has a descriptor of its own on the lock, as a process does."""
    release = threading.Event()

    def slowly(data):
        yield data[:1_000]
        release.wait(120)
        yield data[1_000:]

    hub.send = slowly
    with ThreadPoolExecutor(3) as pool:
        try:
            names = [pool.submit(downloaded) for _ in range(3)]
            while hub.requests.count(f"/{NAME}/resolve/{COMMIT}/{WEIGHTS}") < 4:  # three HEADs and a GET
                assert not any(each.done() for each in names)
                time.sleep(0.01)
        finally:
            release.set()
        names = {each.result() for each in names}
    assert (names, hub.ranges, hub.parts()) == ({downloaded()}, [0], [])


def test_a_process_that_holds_a_file_and_does_nothing_is_named(hub, monkeypatch):
    monkeypatch.setattr("mossbook.inference.download._SECONDS_STALLED", 0.1)
    lock = hub.folder.parent / ".locks" / hub.folder.name / f"{tag(hub.files[WEIGHTS], WEIGHTS)}.lock"
    with FileLock(lock):
        assert "Another process is downloading" in failure()


def test_where_links_are_not_allowed_the_files_themselves_are_kept(hub, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("pathlib.Path.symlink_to", refuse)
    downloaded()
    assert list(hub.folder.glob("blobs/*")) == []


@pytest.mark.sqlite_only
def test_a_server_finishes_a_judge_that_an_earlier_one_began(hub, open_book):
    workspace = workspace_of(open_book(settings={"model": "none", "judge": NAME}))
    keep_up(workspace, tends=True)
    assert hub.requests == []

    hub.send = lambda data: [data[: hub.half * (len(hub.ranges) == 1)]]
    failure()
    hub.send, workspace.models.may_download = lambda data: data, False
    keep_up(workspace, tends=True)
    for thread in threading.enumerate():
        if thread.name == "mossbook-download":
            thread.join(100)
    assert (hub.ranges[-1], hub.parts(), (hub.snapshot / WEIGHTS).exists()) == (hub.half, [], True)


def test_a_busy_hub_is_waited_for_at_each_step(hub, slept):
    waits = {
        f"/api/models/{NAME}": [(429, {"RateLimit": '"api";r=0;t=55'}), (503, {})],
        f"/{NAME}/resolve/{COMMIT}/tokenizer.json": [(429, {})],
        f"/{COMMIT}": [(429, {"Retry-After": "30"})],
    }
    hub.instead = lambda request: waits.get(request.path) and (*waits[request.path].pop(0), b"")
    downloaded()
    assert slept == [55, 2, 1, 30]


def test_a_long_wait_is_left_to_a_later_round_and_failures_are_tried_ever_more_seldom(hub, slept):
    models, counts = Models(load_settings({"model": NAME})), []
    for answer, cause, pauses in (
        ((429, {"Retry-After": "280"}, b""), "in 280 seconds", (0, 270)),
        ((404, {}, b""), "no model", (20, 110, 20, 230, 20)),
    ):
        hub.instead = lambda _, answer=answer: answer
        for pause in pauses:
            time.sleep(pause)
            with pytest.raises(ModelError, match=cause):
                models.embedder()
            counts.append(len(hub.requests))
    assert counts == [1, 1, 2, 2, 3, 3, 4]


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (404, {}, f"The hub has no model {NAME}"),
        (401, {"X-Error-Message": "Invalid username or password."}, f"The hub has no model {NAME}"),
        (403, {"X-Error-Code": "GatedRepo"}, "needs HF_TOKEN"),
        (403, {}, "a proxy, firewall or mirror refused the request to 127.0.0.1"),
        (429, {}, "limits the rate of requests"),
        (200, {}, "does not answer as a model hub does"),
    ],
)
def test_a_refusal_is_named(hub, slept, status, headers, cause):
    hub.instead = lambda _: (status, headers, b"<html>")
    assert cause in failure()


@pytest.mark.sqlite_only
def test_a_repair_says_why_a_download_failed(hub, cli, monkeypatch):
    hub.instead = lambda _: (403, {}, b"")
    cli("remember", "We deploy on Fridays")
    for setting in ("MOSSBOOK_RERANKER", "MOSSBOOK_MODEL"):
        monkeypatch.setenv(setting, NAME)
        report = cli("doctor", "--repair", "--json", status=1).stdout
        assert "refused the request" in report and "--repair" not in report


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_a_dead_hub_fails_without_retries(hub, monkeypatch, slept, listens):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listens:
            dead.listen()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{dead.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
        assert f"The model {NAME} could not be downloaded" in failure()
    assert slept == []
