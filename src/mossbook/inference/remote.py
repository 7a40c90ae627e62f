"""An embedder behind an OpenAI-compatible /embeddings endpoint."""

import json
import re
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import httpx2
import numpy as np
from numpy.typing import NDArray

from mossbook.core import endpoints
from mossbook.core.errors import ModelError, shown
from mossbook.core.files import private_folder, write_atomically
from mossbook.inference import model_files
from mossbook.inference.local import conventional
from mossbook.inference.protocols import Busy, Unfinished, clip

Floats = NDArray[np.float32]

_BATCH = 32  # the most that some servers take by default
_TRY_MORE_AFTER = 50  # requests; a limit on tokens may have been met by unusually long texts
_MAX_CHARACTERS = 4096
_FEWEST_CHARACTERS = 100  # no model's limit is lower, so a refusal of these is not about size
_MAX_ANSWER_BYTES = 32_000_000
_CONNECT_SECONDS = 3
_QUERY_SECONDS = 15
_BATCH_SECONDS = 120
_PAUSES = (0.25, 1.0)  # before the second and third attempts
_LONGEST_PAUSE = 2  # a hook may be waiting
_USUAL_REST, _LONGEST_REST = 20, 3_600
# llama.cpp says this with HTTP 500, and OpenAI with 429 when one request is over a minute's tokens.
_TOO_LARGE = re.compile(r"(?i)too (?:large|long)|context (?:length|size)|batch size")
_CHECK_UP = "a check-up"


class _Refused(ModelError):
    """Fewer or shorter texts may be taken."""


class _Failed(ModelError):
    """The server may be out of order, or only this request be too much for it."""


class _Limited(_Failed):
    """HTTP 429 with no time named. If only tokens are counted, fewer texts may be taken."""


class RemoteEmbedder:
    def __init__(self, model: str, url: str, api_key: str | None, state_folder: str | None = None) -> None:
        self._model = model
        self._recipe = conventional(model)
        given = endpoints.address(url, "model_url")
        self._url = given.copy_with(path=given.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
        self._address = endpoints.without_secrets(self._url)
        self._key = _checked_key(api_key)
        self._width = 0
        # One name can mean different models on different servers.
        self.name = f"endpoint:{model}@{model_files.fingerprint(self._address)}"
        self._rest = _Rest(state_folder, model_files.fingerprint(self.name, self._key))
        self._format = {"encoding_format": "float"}
        self._size, self._taken = _BATCH, 0  # the texts in a request, and the full requests since it was set
        self._is_narrowing = False  # it was just seen to work, so a failure is not worth a pause
        self._put_off = 0  # the hash of the last request that was told to wait
        self._spare: dict[str, Floats] = {}  # of the last call that was not finished
        self._refusals: dict[str, str] = {}  # by the text's digest
        self._route = endpoints.Route(self._url)
        self._client = self._route.client({"Authorization": f"Bearer {self._key}"} if self._key else {})
        weakref.finalize(self, self._client.close)

    def embed_documents(self, texts: Sequence[str]) -> Floats:
        spare = self._spare
        made = {text: spare[text] for text in texts if text in spare}
        try:
            self._fill(made, self._recipe.document_prefix, texts, _BATCH_SECONDS)
        except ModelError as error:
            self._spare = made or spare
            raise Unfinished(error, made) from None
        if refusal := self._refusal_among(made, texts):
            self._spare = made or spare
            raise Unfinished(refusal, made, is_refusal=True)
        return self._rows(made, texts)

    def embed_query(self, text: str) -> Floats:
        return self.embed_queries([text]).ravel()

    def embed_queries(self, texts: Sequence[str]) -> Floats:
        made: dict[str, Floats] = {}
        self._fill(made, self._recipe.query_prefix, texts, _QUERY_SECONDS)
        if refusal := self._refusal_among(made, texts):
            raise refusal
        return self._rows(made, texts)

    def _rows(self, made: dict[str, Floats], texts: Sequence[str]) -> Floats:
        return np.array([made[text] for text in texts], np.float32).reshape(len(texts), self._width)

    def _refusal_among(self, made: dict[str, Floats], texts: Sequence[str]) -> ModelError | None:
        refusals = (self._refusals[model_files.fingerprint(text)] for text in texts if text not in made)
        return next(map(ModelError, refusals), None)

    def _fill(self, made: dict[str, Floats], prefix: str, texts: Sequence[str], seconds: float) -> None:
        """Providers limit a request's texts or its tokens, and each words that differently. So we halve."""
        waiting = [
            text
            for text in dict.fromkeys(texts)
            if text not in made and model_files.fingerprint(text) not in self._refusals
        ]
        size = usual = self._size
        self._is_narrowing = False
        while batch := waiting[:size]:
            try:
                made.update(zip(batch, self._embed(prefix, batch, seconds), strict=True))
                size = self._learn(size, is_full=len(batch) == size)
            except _Refused as refusal:
                if len(batch) > 1:
                    size = (len(batch) + 1) // 2
                    continue
                made.update(self._shortened(prefix, batch[0], seconds, refusal))
                self._size = size = usual  # the fault was this text's
            del waiting[: len(batch)]

    def _learn(self, size: int, *, is_full: bool) -> int:
        """From a request that was taken. Returns the size of the next."""
        if size != self._size:
            self._size, self._taken = size, 0
        self._taken += is_full
        if self._taken >= _TRY_MORE_AFTER:
            self._size, self._taken = min(2 * size, _BATCH), 0
        return self._size

    def _shortened(self, prefix: str, text: str, seconds: float, refusal: _Refused) -> dict[str, Floats]:
        """The vector of as much of its start as the server takes, as a local model would give."""
        self._embed(prefix, [_CHECK_UP], seconds)  # raises if it refuses everything
        starts = [clip(text, _MAX_CHARACTERS)]  # the whole again, in case the refusal was passing
        while len(starts[-1]) > _FEWEST_CHARACTERS:
            starts.append(starts[-1][: max(len(starts[-1]) // 2, _FEWEST_CHARACTERS)])
        for start in starts:
            with suppress(_Refused):
                return {text: self._embed(prefix, [start], seconds)[0]}
        self._refusals[model_files.fingerprint(text)] = (
            f"{str(refusal).rpartition('. ')[0]}. It takes other texts, so reword this one."
        )
        return {}

    def _embed(self, prefix: str, texts: Sequence[str], seconds: float) -> Floats:
        inputs = [prefix + clip(text, _MAX_CHARACTERS) or " " for text in texts]  # "" is refused
        try:
            body = self._ask(inputs, seconds, [0] if self._is_narrowing else _PAUSES)
        except _Failed as failure:
            raise self._diagnosed(failure, inputs, seconds) from None
        try:
            vectors = _vectors(body, len(texts))
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
            # Some servers drop the texts past their limit, and some report errors with HTTP 200.
            said = f": {self._quote(body.decode(errors='replace'))}" if b'"error"' in body[:200] else ""
            cause = f"did not answer with one vector for each of {len(texts)} text(s){said}"
            raise _Refused(self._said(cause, "Check that `model_url` is an OpenAI-compatible API.")) from None
        self._width = self._width or vectors.shape[1]
        if vectors.shape[1] != self._width:
            cause = f"changed from {self._width} to {vectors.shape[1]} dimensions"
            raise ModelError(self._said(cause, "Set `model` to the model that it now serves."))
        return vectors

    def _diagnosed(self, failure: _Failed, inputs: list[str], seconds: float) -> ModelError:
        """A server that takes a small text objects to the request, whatever its status and its words."""
        is_limited = isinstance(failure, _Limited)
        # A search must not wait for this, and a limit on the rate is no reason to cut a text.
        if len(inputs) > 1 or not (is_limited or seconds == _QUERY_SECONDS or inputs[0].endswith(_CHECK_UP)):
            with suppress(_Failed, _Refused):
                self._ask([_CHECK_UP], _QUERY_SECONDS, ())
                self._is_narrowing = True
                return _Refused(str(failure))
        return self._busy(self._rest.begin(_USUAL_REST), f"{failure}, and ") if is_limited else failure

    def _ask(self, inputs: list[str], seconds: float, usual_pauses: Sequence[float]) -> bytes:
        if (until := self._rest.until()) > time.time():
            raise self._busy(until)
        pauses = list(usual_pauses)
        while True:
            response, body = self._post(inputs, seconds)
            status = response.status_code
            if response.is_success:
                return body
            if status in (400, 422) and self._format and b"encoding_format" in body and b"base64" in body:
                self._format = {}  # Voyage takes no other value, and sends numbers without one
                continue
            asked = endpoints.asked_wait(response.headers, body)
            said = body[:1_000].decode(errors="replace")
            is_too_large = status in (429, 500) and asked is None and _TOO_LARGE.search(said)
            if is_too_large or (status != 429 and status < 500):
                raise self._refusal(status, body)
            if not pauses or (asked or 0) > _LONGEST_PAUSE:
                break
            pause = pauses.pop(0)
            time.sleep(pause if asked is None else asked)
        raise self._delay(status, self._answered(status, body), asked, inputs)

    def _delay(self, status: int, answer: str, asked: float | None, inputs: list[str]) -> ModelError:
        if not asked:
            is_limited = status == 429 and asked is None
            kind = ModelError if status == 429 else _Failed
            return _Limited(answer) if is_limited else kind(self._said(answer, "Try again later."))
        if status == 429 and len(inputs) > 1:
            if self._put_off == (request := hash(tuple(inputs))):  # no wait makes room for so many tokens
                self._size, self._taken = max(len(inputs) // 8, 1), 0
                request = hash(tuple(inputs[: self._size]))
            self._put_off = request
        return self._busy(self._rest.begin(asked), f"{answer}, and ")

    def _post(self, inputs: list[str], seconds: float) -> tuple[httpx2.Response, bytes]:
        request = {"model": self._model, "input": inputs, **self._format}
        timeout = httpx2.Timeout(seconds, connect=_CONNECT_SECONDS)
        deadline, body = time.monotonic() + seconds, bytearray()
        try:
            with self._client.stream("POST", self._url, json=request, timeout=timeout) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _MAX_ANSWER_BYTES or time.monotonic() > deadline:
                        cause = "sent an answer that was too long or too slow"
                        raise ModelError(self._said(cause, "Check the server."))
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            cause, remedy = self._route.obstacle(error) or (
                f"{type(error).__name__}: {self._quote(str(error))}",
                "Check `model_url` and that the server is running.",
            )
            is_dropped = isinstance(error, httpx2.RemoteProtocolError | httpx2.ReadError | httpx2.WriteError)
            is_slow = isinstance(error, httpx2.ReadTimeout) and seconds == _BATCH_SECONDS
            kind = _Failed if is_dropped or is_slow else ModelError
            raise kind(self._said(f"did not answer ({cause})", remedy)) from None
        return response, bytes(body)

    def _refusal(self, status: int, body: bytes) -> ModelError:
        if obstacle := self._route.obstacle(status):
            return ModelError(self._said(f"did not answer ({obstacle[0]})", obstacle[1]))
        # A firewall answers 403 to a text that looks like an attack.
        kind = ModelError if status in (401, 402, 404) else _Failed
        if status in (401, 403):  # these answers often quote part of the key
            remedy = f"Check the key that `model_key_env` names{self._route.doubt}."
            return kind(self._said(f"refused access (HTTP {status})", remedy))
        if status < 400:
            remedy = "Set `model_url` to the final address."
            return ModelError(self._said(f"redirects (HTTP {status})", remedy))
        said = self._said(self._answered(status, body), "Check `model` and `model_url`.")
        return _Refused(said) if status in (400, 413, 422, 429, 500) else kind(said)

    def _busy(self, until: float, answer: str = "") -> Busy:
        cause = f"{answer}is not asked again before {time.strftime('%H:%M:%S', time.localtime(until))}"
        remedy = "It is busy or limits its rate; if that lasts, check your quota with its provider."
        return Busy(self._said(cause, remedy), max(until - time.time(), 0))

    def _answered(self, status: int, body: bytes) -> str:
        return f"answered HTTP {status}: {self._quote(body.decode(errors='replace'))}"

    def _quote(self, text: str) -> str:
        escaped = json.dumps(self._key)[1:-1]
        for secret in filter(
            None, (self._key, escaped, escaped.replace("/", "\\/"), self._url.query.decode())
        ):
            text = text.replace(secret, "[hidden]")
        return repr(" ".join(text[:2_000].split())[:200])

    def _said(self, cause: str, remedy: str) -> str:
        return f"The embeddings server at {self._address} (model {shown(self._model)}) {cause}. {remedy}"


class _Rest:
    """The time before which a server is not to be asked. It is in a file, as each hook is a new process."""

    def __init__(self, state_folder: str | None, name: str) -> None:
        self._path = Path(state_folder).expanduser() / "rests" / name if state_folder else None
        self._until = 0.0

    def until(self) -> float:
        times = [self._until]
        with suppress(OSError, ValueError):
            times += [float(self._path.read_bytes())] if self._path else []
        # Anything later means that the clock has been put back.
        return max((each for each in times if each <= time.time() + _LONGEST_REST), default=0.0)

    def begin(self, seconds: float) -> float:
        self._until = time.time() + min(seconds, _LONGEST_REST)
        if self._path:
            with suppress(OSError):  # other processes will be told by the server
                private_folder(self._path.parent)
                write_atomically(self._path, repr(self._until).encode())
        return self._until


def _checked_key(api_key: str | None) -> str:
    key = (api_key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ModelError(
            "The API key has characters that no key has. Check the variable that `model_key_env` names."
        )
    return key


def _vectors(body: bytes, count: int) -> Floats:
    """Google leaves out an index of 0, and some servers all of them. Those items fill the gaps in order."""
    items = json.loads(body)["data"]
    by_index = {item["index"]: item["embedding"] for item in items if item.get("index") is not None}
    unnumbered = [item["embedding"] for item in items if item.get("index") is None]
    by_index.update(zip([each for each in range(count) if each not in by_index], unnumbered, strict=True))
    vectors = np.array([by_index[index] for index in range(count)], np.float64)
    with np.errstate(all="ignore"):
        vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
    if (
        len(items) != count
        or vectors.ndim != 2
        or not (np.isfinite(vectors).all() and vectors.any(axis=1).all())
    ):
        raise ValueError
    return vectors.astype(np.float32)
