"""Fetching the files that we need of a hub model into the standard cache.

The hub's own client starts a file afresh in each process, so a short session would never finish a large one.
We keep its layout and take its locks, and so can run beside it.
"""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from math import ceil
from pathlib import Path

import httpx2
from filelock import FileLock, Timeout
from huggingface_hub.utils import build_hf_headers, tqdm  # type: ignore[attr-defined]

from mossbook.core import endpoints
from mossbook.core.errors import ModelError
from mossbook.core.workers import within
from mossbook.inference import model_files
from mossbook.inference.model_files import OPTIONAL, PART, PINS, REQUIRED, WEIGHTS, ModelFiles, Pin
from mossbook.inference.protocols import Busy

_HUB = "https://huggingface.co"
_SECONDS_TO_ANSWER = 5
_SECONDS_OF_SILENCE = 10
_SECONDS_STALLED = 300  # of another process, which may be suspended
_PAUSES = (1, 2, 4)  # before each further attempt, unless the hub names a time
_LONGEST_PAUSE = 60
_DIGEST = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def download(name: str) -> ModelFiles:
    url = endpoints.address(os.environ.get("HF_ENDPOINT") or _HUB, "HF_ENDPOINT", _HUB)
    route = endpoints.Route(url, is_direct=False)
    failed = f"The model {name} could not be downloaded from {endpoints.without_secrets(url)}"
    try:
        with route.client({**build_hf_headers(), "Accept-Encoding": "identity"}) as client:
            repository = _Repository(name, str(url).rstrip("/"), client)
            return repository.pinned(PINS[name]) if name in PINS else repository.latest()
    except httpx2.HTTPStatusError as error:
        raise _refusal(name, failed, route, error.response) from None
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        cause, remedy = route.obstacle(error) or (
            str(error)[:300].rstrip(".") or "no answer in time",
            "Check the network and try again: what has arrived is kept.",
        )
        raise ModelError(f"{failed}: {cause}. {remedy}") from None
    except OSError as error:
        raise ModelError(
            f"{failed}: {str(error)[:300]}. Check the room in {model_files.hub_folder()} and its permissions."
        ) from error
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ModelError(
            f"{failed}: it does not answer as a model hub does. Check HF_ENDPOINT and HF_TOKEN, and whether "
            "the network wants you to sign in."
        ) from None


def _refusal(name: str, failed: str, route: endpoints.Route, response: httpx2.Response) -> ModelError:
    status = response.status_code
    if obstacle := route.obstacle(status):
        return ModelError(f"{failed}: {obstacle[0]}. {obstacle[1]}")
    if _is_busy(response):
        seconds = endpoints.asked_wait(response.headers) or 0
        when = f"in {ceil(seconds)} seconds" if seconds else "later"
        state = "limits the rate of requests" if status == 429 else "is not available"
        token = " HF_TOKEN raises the limit." * (status == 429)
        return Busy(f"{failed}: it {state} (HTTP {status}). Try again {when}.{token}", seconds)
    # The hub gives a reason for each refusal of its own.
    if status == 403 and not {"x-error-code", "x-error-message"} & set(response.headers):
        who = f"the proxy {route.proxy}" if route.proxy else "a proxy, firewall or mirror"
        return ModelError(
            f"{failed}: {who} refused the request to {response.url.host} (HTTP 403). "
            "Have it allowed there, or set HF_ENDPOINT to a mirror that has the model."
        )
    if status in (401, 403, 404) and name not in PINS:
        return ModelError(
            f"The hub has no model {name} that you may read (HTTP {status}). "
            "Check the name. A private or gated model needs HF_TOKEN, and a folder needs its full path."
        )
    return ModelError(f"{failed}: it answered HTTP {status}. Check HF_ENDPOINT, and HF_TOKEN if that is set.")


def _is_busy(response: httpx2.Response) -> bool:
    return response.status_code in (408, 429) or response.is_server_error


def _seconds(variable: str, usual: int) -> int:
    given = os.environ.get(variable, "").strip()
    return min(int(given[:12]) or usual, 600) if given.isdecimal() else usual


class _Repository:
    def __init__(self, name: str, hub: str, client: httpx2.Client) -> None:
        self._name, self._hub, self._client = name, hub, client
        self._folder = model_files.repository_folder(name)
        self._blobs = self._folder / "blobs"

    def pinned(self, pin: Pin) -> ModelFiles:
        """A mirror may have only the main branch, which will do while its files are the same."""
        revision = pin.commit
        try:
            self._ask("HEAD", self._url(revision, "config.json"))
        except httpx2.HTTPStatusError as error:
            if _is_busy(error.response):
                raise
            self._ask("HEAD", self._url(revision := "main", "config.json"))
        files = self._begin(pin.commit)
        for file, digest in pin.files.items():
            self._fetch(self._url(revision, file), files.folder / file, digest, is_checked=True)
        return self._finish(files, "mossbook")

    def latest(self) -> ModelFiles:
        info = self._ask("GET", f"{self._hub}/api/models/{self._name}").json()
        commit, listed = info["sha"], {each["rfilename"] for each in info["siblings"]}
        if not _DIGEST.fullmatch(commit):  # it becomes a folder's name
            raise ValueError
        if missing := [file for file in REQUIRED if file not in listed]:
            raise ModelError(f"The model {self._name} has no {' or '.join(missing)}. Choose another model.")
        files = self._begin(commit)

        def fetch(file: str) -> None:
            if file in listed and not files.has(file):
                url = self._url(commit, file)
                headers = self._ask("HEAD", url).headers
                tag = (headers.get("X-Linked-Etag") or headers.get("ETag", "")).removeprefix("W/").strip('"')
                blob = tag if _DIGEST.fullmatch(tag) else model_files.fingerprint(commit, file)
                # Mirrors make the shorter tags in ways of their own.
                self._fetch(url, files.folder / file, blob, is_checked=len(blob) == 64)

        fetch("config.json")
        weights = files.choose_weights(listed.__contains__)
        for file in {*OPTIONAL, *WEIGHTS} - listed:
            model_files.save(model_files.absence_marker(files.folder, file), b"")
        for file in (*REQUIRED, *OPTIONAL, f"{weights}_data", f"{weights}.data", weights):
            fetch(file)
        return self._finish(files, "main")

    def _begin(self, commit: str) -> ModelFiles:
        endpoints.tell(f"Downloading the model {self._name} (needed once)...")
        self._blobs.mkdir(parents=True, exist_ok=True)
        return ModelFiles(self._folder / "snapshots" / commit, self._name)

    def _finish(self, files: ModelFiles, reference: str) -> ModelFiles:
        with suppress(OSError):  # it is found without one, but `hf cache prune` would delete it
            model_files.save(self._folder / "refs" / reference, files.folder.name.encode())
        for part in self._blobs.glob(f"*{PART}"):  # of a revision that has since been replaced
            with suppress(OSError), self._lock(part.name.removesuffix(PART)).acquire(timeout=0):
                part.unlink()
        return files

    def _url(self, revision: str, file: str) -> str:
        return f"{self._hub}/{self._name}/resolve/{revision}/{file}"

    def _ask(self, method: str, url: str) -> httpx2.Response:
        """The hub describes a large file as it redirects to it, so that redirect is not followed."""
        seconds = _seconds("HF_HUB_ETAG_TIMEOUT", _SECONDS_TO_ANSWER)

        def ask() -> httpx2.Response:
            response = self._client.request(method, url, timeout=seconds)
            for _ in range(self._client.max_redirects):
                if response.next_request and "X-Linked-Etag" not in response.headers:
                    response = self._client.send(response.next_request)
            return response

        # One deadline, since socket time-outs miss the name look-up and apply to each address.
        return self._patiently(lambda: within(seconds, ask))

    def _patiently(self, ask: Callable[[], httpx2.Response]) -> httpx2.Response:
        response = ask()
        for usual in _PAUSES:
            asked = endpoints.asked_wait(response.headers)
            if not _is_busy(response) or (pause := usual if asked is None else asked) > _LONGEST_PAUSE:
                break
            response.close()
            endpoints.tell(f"The hub is busy (HTTP {response.status_code}). Waiting {ceil(pause)} s...")
            time.sleep(pause)
            response = ask()
        if response.is_error and response.status_code != 416:
            response.close()
            response.raise_for_status()
        return response

    def _lock(self, blob: str) -> FileLock:
        folder = self._folder.parent / ".locks" / self._folder.name
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / f"{blob}.lock", mode=0o664)

    def _parts(self, blob: str) -> dict[Path, int]:
        """Ours and those of the hub's client, with their sizes."""
        sizes = {}
        for each in self._blobs.glob(f"{blob}.*incomplete"):
            with suppress(FileNotFoundError):
                sizes[each] = each.stat().st_size
        return sizes

    @contextmanager
    def _alone(self, blob: str) -> Iterator[None]:
        """Waits for as long as another process gets on with the file. A process that dies frees the lock."""
        lock = self._lock(blob)
        while not lock.is_locked:
            before = self._parts(blob)
            try:
                lock.acquire(timeout=_SECONDS_STALLED)
            except Timeout:
                if self._parts(blob) == before:
                    raise ModelError(
                        f"Another process is downloading the model {self._name}, and has stalled. "
                        "End it and try again."
                    ) from None
        try:
            yield
        finally:
            lock.release()

    def _fetch(self, url: str, path: Path, blob: str, *, is_checked: bool) -> None:
        whole, part = self._blobs / blob, self._blobs / f"{blob}{PART}"
        with self._alone(blob):
            parts = self._parts(blob)
            if parts:
                max(parts, key=parts.__getitem__).replace(part)
            if not path.is_file() and not whole.is_file():
                for is_afresh in (not parts, True):  # what a crash left may be damaged
                    self._complete(url, part)
                    if not is_checked or model_files.has_digest(part, blob):
                        break
                    part.unlink()
                    if is_afresh:
                        raise ModelError(
                            f"The {path.name} that arrived for the model {self._name} does not match its "
                            "checksum, and was deleted. Try again. If that lasts, a mirror or proxy sends "
                            "another file: check HF_ENDPOINT, or give the full path of a folder as the model."
                        )
                part.replace(whole)
            for each in self._parts(blob):
                each.unlink()
            if not path.is_file():
                _link(path, whole)

    def _complete(self, url: str, part: Path) -> None:
        """A broken connection is made again for as long as each one gets further."""
        part.touch()
        while True:
            before = part.stat().st_size
            try:
                if self._append(url, part, before):
                    return
                if part.stat().st_size <= before:
                    raise ValueError
            except httpx2.TransportError:
                if part.stat().st_size <= before:
                    raise

    def _append(self, url: str, part: Path, start: int) -> bool:
        """Returns whether the file is whole. A server may send less than the range that was asked."""
        seconds = _seconds("HF_HUB_DOWNLOAD_TIMEOUT", _SECONDS_OF_SILENCE)
        headers: Mapping[str, str] = {"Range": f"bytes={start}-"} if start else {}
        request = self._client.build_request("GET", url, headers=headers, timeout=seconds)
        response = self._patiently(lambda: self._client.send(request, stream=True, follow_redirects=True))
        with closing(response):
            sent = response.headers.get("Content-Range", "")
            if response.status_code == 416 and sent == f"bytes */{start}":
                return True  # it was whole already
            if response.status_code != 200 and not sent.startswith(f"bytes {start}-"):
                if not start:
                    raise ValueError
                return self._append(url, part, 0)
            start = 0 if response.status_code == 200 else start  # a server may ignore the range
            total = start + int(response.headers.get("Content-Length", 0))
            bar = tqdm(  # type: ignore[no-untyped-call]
                desc=url.rpartition("/")[2],
                initial=start,
                total=total,
                unit="B",
                unit_scale=True,
                disable=None if sys.stderr else True,  # None: shown only on a terminal
            )
            with bar, part.open("ab" if start else "wb") as file:
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    file.flush()
                    bar.update(len(chunk))
                os.fsync(file.fileno())
        size = sent.rpartition("/")[2]
        return not size.isdecimal() or part.stat().st_size >= int(size)


def _link(path: Path, blob: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # a link whose blob was deleted
    try:
        path.symlink_to(os.path.relpath(blob, path.parent))
    except OSError:  # Windows allows links only in developer mode
        blob.replace(path)
