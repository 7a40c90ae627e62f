import hashlib
import json
import socket
from threading import Event
from types import SimpleNamespace

import pytest

from mossbook.core.errors import ModelError
from mossbook.inference.loader import load_embedder
from tests.inference.tiny import Tiny, write_json

NAME, COMMIT = "example/tiny", "a" * 40
DOWNLOAD = f"print(load_embedder({NAME!r}, download=True).name)"


@pytest.fixture
def hub(tmp_path, serve, empty_cache, monkeypatch):
    """A loopback hub with one model. Downloads run in new processes, as the client keeps global state."""
    folder = Tiny(tmp_path / "published").folder
    write_json(folder / "1_Pooling/config.json", {"pooling_mode": "cls"})
    files = {each.relative_to(folder).as_posix(): each.read_bytes() for each in folder.rglob("*.*")}
    files["pytorch_model.bin"] = b"not needed"
    state = SimpleNamespace(requests=[], before_answer=lambda request: None)

    def answer(request):
        state.requests.append(request.path)
        state.before_answer(request)
        if request.path.startswith(f"/api/models/{NAME}"):
            listing = {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": each} for each in files]}
            return 200, {}, json.dumps(listing).encode()
        if (data := files.get(request.path.removeprefix(f"/{NAME}/resolve/{COMMIT}/"))) is None:
            return 404, {}, b""
        return 200, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(data).hexdigest()}, data

    monkeypatch.setenv("HF_ENDPOINT", serve(answer))
    state.snapshot = empty_cache / "hub/models--example--tiny/snapshots" / COMMIT
    return state


def test_a_download_takes_what_is_needed_once_and_keeps_off_standard_output(hub, python):
    result = python(DOWNLOAD)
    assert f"Downloading the model {NAME}" in result.stderr
    fetched = {path.partition(COMMIT + "/")[2] for path in hub.requests if "/resolve/" in path}
    assert fetched == {"config.json", "tokenizer.json", "1_Pooling/config.json", "model.safetensors"}
    hub.requests.clear()
    assert result.stdout == load_embedder(NAME, download=True).name + "\n"
    assert not hub.requests

    (hub.snapshot / "1_Pooling/config.json").unlink()
    with pytest.raises(ModelError, match="not downloaded"):
        load_embedder(NAME, download=False)
    assert python(DOWNLOAD).stdout == result.stdout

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


def test_an_unknown_model_is_named(hub, python):
    result = python("load_embedder('example/absent', download=True)")
    assert "ModelError: The hub has no model example/absent" in result.stderr


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_a_dead_hub_fails_without_retries(empty_cache, monkeypatch, python, listens):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listens:
            dead.listen()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{dead.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
        result = python(DOWNLOAD)
    assert f"ModelError: The model {NAME} could not be downloaded" in result.stderr
    assert "Retrying" not in result.stderr


def test_a_stalled_download_in_a_daemon_thread_lets_the_process_end(hub, python, tmp_path, monkeypatch):
    stalled, release = tmp_path / "stalled", Event()

    def stall(request):
        if request.command == "GET" and request.path.endswith("safetensors"):
            stalled.touch()
            release.wait()

    hub.before_answer = stall
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "600")
    try:
        result = python(
            "import os, threading, time\n"
            f"threading.Thread(target=lambda: load_embedder({NAME!r}, download=True), daemon=True).start()\n"
            f"while not os.path.exists({str(stalled)!r}): time.sleep(0.01)"
        )
    finally:
        release.set()
    assert (result.returncode, result.stdout) == (0, "")
    with pytest.raises(ModelError, match="not downloaded"):
        load_embedder(NAME, download=False)
