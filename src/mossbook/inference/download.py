"""Fetching the files that we need of a hub model into the standard cache."""

import os
import sys
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Thread

from mossbook.core.errors import ModelError
from mossbook.inference import model_files
from mossbook.inference.model_files import OPTIONAL, REQUIRED, WEIGHTS, ModelFiles

# Plain HTTP stays in the calling thread, so a process can end in the middle of a download.
os.environ.setdefault("HF_HUB_DISABLE_XET", "1")

import httpx2
from huggingface_hub import HfApi, ModelInfo, constants
from huggingface_hub.errors import HfHubHTTPError

_SECONDS_TO_ANSWER = 5


def download(name: str) -> ModelFiles:
    hub = HfApi(endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None)
    try:
        return _fetch(hub, name, _describe(hub, name))
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, KeyError, TypeError) as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise ModelError(
                f"The hub has no model {name} that you may read (HTTP {error.response.status_code}). "
                "Check the name. A private or gated model needs HF_TOKEN, and a folder needs its full path."
            ) from error
        raise ModelError(
            f"The model {name} could not be downloaded: {str(error)[:300] or 'no answer in time'}. Check "
            f"the network and the room in {model_files.hub_folder()}, then try again."
        ) from error


def _describe(hub: HfApi, name: str) -> ModelInfo:
    """One request with one deadline. Socket time-outs miss the name look-up, and apply to each address."""
    seconds = constants.HF_HUB_ETAG_TIMEOUT if "HF_HUB_ETAG_TIMEOUT" in os.environ else _SECONDS_TO_ANSWER
    seconds = min(seconds, 600)
    answer: Future[ModelInfo] = Future()

    def ask() -> None:
        try:
            answer.set_result(hub.model_info(name, timeout=seconds))
        except Exception as error:  # noqa: BLE001 - raised again in the caller's thread
            answer.set_exception(error)

    Thread(target=ask, daemon=True).start()
    return answer.result(seconds)


def _fetch(hub: HfApi, name: str, info: ModelInfo) -> ModelFiles:
    listed = {each.rfilename for each in info.siblings or ()}
    if missing := [file for file in REQUIRED if file not in listed]:
        raise ModelError(f"The model {name} has no {' or '.join(missing)}. Choose another model.")

    def fetch(file: str) -> Path:
        return Path(hub.hf_hub_download(name, file, revision=info.sha, cache_dir=model_files.hub_folder()))

    if sys.stderr:  # print would fall back to standard output
        print(f"Downloading the model {name} (needed once)...", file=sys.stderr, flush=True)
    files = ModelFiles(fetch("config.json").parent, name)
    weights = files.choose_weights(listed.__contains__)
    for file in {*OPTIONAL, *WEIGHTS} - listed:
        model_files.save(model_files.absence_marker(files.folder, file), b"")
    for file in (*REQUIRED, *OPTIONAL, f"{weights}_data", f"{weights}.data", weights):
        if file in listed:
            fetch(file)
    with suppress(OSError):  # without the reference, the snapshot is still found
        model_files.save(model_files.repository_folder(name) / "refs" / "main", files.folder.name.encode())
    return files
