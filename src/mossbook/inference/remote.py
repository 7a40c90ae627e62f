"""An embedder behind an OpenAI-compatible /embeddings endpoint."""

import json
import time
import weakref
from collections.abc import Sequence

import httpx2
import numpy as np
from numpy.typing import NDArray

from mossbook.core.errors import ModelError, shown
from mossbook.inference import endpoints, model_files
from mossbook.inference.local import conventional
from mossbook.inference.protocols import clip

_BATCH = 32  # the most that some servers take by default
_MAX_CHARACTERS = 4096
_MAX_ANSWER_BYTES = 32_000_000
_CONNECT_SECONDS = 3
_QUERY_SECONDS = 15
_BATCH_SECONDS = 120
_PAUSES = (0.25, 1.0)  # before the second and third attempts
_LONGEST_PAUSE = 5


class RemoteEmbedder:
    def __init__(self, model: str, url: str, api_key: str | None) -> None:
        self._model = model
        self._recipe = conventional(model)
        given = endpoints.address(url, "model_url")
        self._url = given.copy_with(path=given.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
        self._address = endpoints.without_secrets(self._url)
        self._key = _checked_key(api_key)
        self._width = 0
        # One name can mean different models on different servers.
        self.name = f"endpoint:{model}@{model_files.fingerprint(self._address)}"
        try:
            self._client = endpoints.client_for(
                self._url, {"Authorization": f"Bearer {self._key}"} if self._key else {}
            )
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            cause = f"cannot be set up ({type(error).__name__})"
            raise self._failure(cause, "Check the proxy and certificate variables.") from None
        weakref.finalize(self, self._client.close)

    def embed_documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        batches = [
            self._embed(self._recipe.document_prefix, texts[start : start + _BATCH], _BATCH_SECONDS)
            for start in range(0, len(texts), _BATCH)
        ]
        return np.concatenate(batches) if batches else np.empty((0, self._width), np.float32)

    def embed_query(self, text: str) -> NDArray[np.float32]:
        return self._embed(self._recipe.query_prefix, [text], _QUERY_SECONDS).ravel()

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embed(self._recipe.query_prefix, texts, _QUERY_SECONDS)

    def _embed(self, prefix: str, texts: Sequence[str], seconds: float) -> NDArray[np.float32]:
        inputs = [prefix + clip(text, _MAX_CHARACTERS) or " " for text in texts]  # "" is refused
        body = self._ask(inputs, seconds)
        try:
            vectors = _vectors(body, len(texts))
        except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
            cause = f"did not answer with one vector for each of {len(texts)} text(s)"
            raise self._failure(cause, "Check that `model_url` is an OpenAI-compatible API.") from None
        self._width = self._width or vectors.shape[1]
        if vectors.shape[1] != self._width:
            cause = f"changed from {self._width} to {vectors.shape[1]} dimensions"
            raise self._failure(cause, "Set `model` to the model that it now serves.")
        return vectors

    def _ask(self, inputs: list[str], seconds: float) -> bytes:
        response, body = self._post(inputs, seconds)
        for pause in _PAUSES:
            if response.status_code != 429 and not response.is_server_error:
                break
            asked = response.headers.get("Retry-After", "")
            time.sleep(min(float(asked) if asked.isdecimal() else pause, _LONGEST_PAUSE))
            response, body = self._post(inputs, seconds)
        if not response.is_success:
            raise self._refusal(response.status_code, body)
        return body

    def _post(self, inputs: list[str], seconds: float) -> tuple[httpx2.Response, bytes]:
        request = {"model": self._model, "input": inputs, "encoding_format": "float"}
        timeout = httpx2.Timeout(seconds, connect=_CONNECT_SECONDS)
        deadline, body = time.monotonic() + seconds, bytearray()
        try:
            with self._client.stream("POST", self._url, json=request, timeout=timeout) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _MAX_ANSWER_BYTES or time.monotonic() > deadline:
                        raise self._failure(
                            "sent an answer that was too long or too slow", "Check the server."
                        )
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            cause = f"did not answer ({type(error).__name__}: {self._quote(str(error))})"
            raise self._failure(cause, "Check `model_url` and that the server is running.") from None
        return response, bytes(body)

    def _refusal(self, status: int, body: bytes) -> ModelError:
        if status in (401, 403):  # these answers often quote part of the key
            return self._failure(
                f"refused access (HTTP {status})", "Check the key that `model_key_env` names."
            )
        if status < 400:
            return self._failure(f"redirects (HTTP {status})", "Set `model_url` to the final address.")
        remedy = "Try again later." if status == 429 or status >= 500 else "Check `model` and `model_url`."
        return self._failure(f"answered HTTP {status}: {self._quote(body.decode(errors='replace'))}", remedy)

    def _quote(self, text: str) -> str:
        escaped = json.dumps(self._key)[1:-1]
        for secret in filter(
            None, (self._key, escaped, escaped.replace("/", "\\/"), self._url.query.decode())
        ):
            text = text.replace(secret, "[hidden]")
        return repr(text[:200])

    def _failure(self, cause: str, remedy: str) -> ModelError:
        return ModelError(
            f"The embeddings server at {self._address} (model {shown(self._model)}) {cause}. {remedy}"
        )


def _checked_key(api_key: str | None) -> str:
    key = (api_key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ModelError(
            "The API key has characters that no key has. Check the variable that `model_key_env` names."
        )
    return key


def _vectors(body: bytes, count: int) -> NDArray[np.float32]:
    items = json.loads(body)["data"]
    by_index = {item["index"]: item["embedding"] for item in items}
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
