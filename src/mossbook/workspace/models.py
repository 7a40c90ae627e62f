"""The models that the settings name, loaded on first use. Callers carry on without one that fails."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from mossbook.core.errors import InvalidInput, ModelError, shown
from mossbook.workspace.settings import Settings

# Every hook makes a `Models`, and few load one: NumPy and the loader are imported where they are used.
if TYPE_CHECKING:
    from mossbook.inference.protocols import Embedder, Judge, Profile, Reranker
    from mossbook.store.index import Floats

Model = TypeVar("Model")

NO_MODEL = "none"
_FIRST_REST, _LONGEST_REST = 60, 900  # seconds after a download has failed


class CheckedEmbedder:
    """Whatever comes through the seam, only finite unit vectors or a `ModelError` come out."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self.name = embedder.name
        self.failures, self.failed_at = 0, 0.0  # of background work, since it last got on

    @cached_property
    def profile(self) -> Profile:
        from mossbook.inference.protocols import measure

        return measure(self)

    def embed_documents(self, texts: Sequence[str]) -> Floats:
        return self._checked(lambda: self._embedder.embed_documents(texts), len(texts))

    def embed_query(self, text: str) -> Floats:
        vector: Floats = self._checked(lambda: [self._embedder.embed_query(text)], 1)[0]
        return vector

    def embed_queries(self, texts: Sequence[str]) -> Floats:
        """In one request, if the embedder has a way to do that."""
        together = getattr(self._embedder, "embed_queries", None)
        return self._checked(
            lambda: together(texts) if together else list(map(self._embedder.embed_query, texts)), len(texts)
        )

    def _checked(self, embed: Callable[[], object], count: int) -> Floats:
        import numpy as np

        try:
            vectors = np.asarray(embed(), np.float32)
        except ModelError:
            raise
        except Exception as error:  # the caller's own code, which may raise anything
            raise ModelError(f"The embedder {self.name} failed: {error!r}.") from error
        if vectors.ndim != 2 or len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
            raise ModelError(f"The embedder {self.name} must give one finite vector for each text.")
        units: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
        return units


class Lazy(Generic[Model]):
    """A model that is loaded once. A download holds no lock that others wait for."""

    def __init__(self, load: Callable[[bool], Model], offline: bool) -> None:
        self._load, self._offline = load, offline
        self._model: Model | None = None
        self._lock, self._download_lock = threading.Lock(), threading.Lock()
        self._failure: tuple[float, str] | None = None
        self._rest = _FIRST_REST

    @property
    def is_loaded(self) -> bool:
        return self._model is not None

    def get(self, *, download: bool) -> Model:
        try:
            return self._from_disk()
        except ModelError:
            if self._failure and time.monotonic() < self._failure[0]:
                raise ModelError(self._failure[1]) from None
            if self._download_lock.locked() and not download:
                raise ModelError("The model is still being downloaded.") from None
            if self._offline or not download:
                raise
        with self._download_lock:
            try:
                self._model = self._model or self._load(True)
            except ModelError as error:
                rest = max(self._rest, getattr(error, "seconds", 0))  # a busy hub may name a time
                self._failure = (time.monotonic() + min(rest, _LONGEST_REST), str(error))
                self._rest = min(2 * self._rest, _LONGEST_REST)
                raise
            return self._model

    def _from_disk(self) -> Model:
        with self._lock:
            self._model = self._model or self._load(False)
            return self._model


class Models:
    """`may_download` says whether a call may wait for a download; a server or a hook must not."""

    def __init__(
        self, settings: Settings, embedder: Embedder | None = None, *, may_download: bool = True
    ) -> None:
        if embedder is not None and not isinstance(getattr(embedder, "name", None), str):
            raise InvalidInput(
                f"embedder must have a name, embed_documents and embed_query, unlike {shown(embedder)}. "
                "To choose a model by its name, use the setting `model`."
            )
        self._settings, self._given, self.may_download = settings, embedder, may_download
        self._embedder = Lazy(self._load_embedder, settings.offline)
        self._reranker = Lazy(self._load_reranker, settings.offline)
        self._judge = Lazy(self._load_judge, settings.offline)

    def lent(self) -> Models:
        """The same models, but cold until they are asked for, so that a hook decides alike in any process."""
        lent = Models(self._settings, self._given, may_download=False)
        lent._embedder = Lazy(lambda _: self._embedder.get(download=False), offline=True)
        lent._reranker, lent._judge = self._reranker, self._judge
        return lent

    def loading(self) -> Models:
        """As `lent`, while the embedder loads on another core."""

        def load() -> None:
            with suppress(ModelError):  # whoever asks for it is told
                self._embedder.get(download=False)

        if self.is_cold and self._given is None and not self._settings.model_url:
            from mossbook.inference import loader

            with suppress(ModelError):
                loader.import_runtime(self._settings.model)
                threading.Thread(target=load, daemon=True).start()
        return self.lent()

    @property
    def keywords_only(self) -> bool:
        return self._given is None and self._settings.model == NO_MODEL

    @property
    def is_cold(self) -> bool:
        """Whether the next search must first load the embedder."""
        return not self.keywords_only and not self._embedder.is_loaded

    @property
    def is_at_hand(self) -> bool:
        """Whether the embedder is our own, in this process and loaded, so that any thread may use it."""
        return self._embedder.is_loaded and self._given is None and not self._settings.model_url

    def embedder(self, *, download: bool = False) -> CheckedEmbedder:
        if self.keywords_only:
            raise ModelError('The setting `model` is "none".')
        return self._embedder.get(download=download or self.may_download)

    def reranker(self, *, download: bool = False) -> Reranker | None:
        if self._settings.reranker in ("", NO_MODEL):
            return None
        return self._reranker.get(download=download or self.may_download)

    def judge(self, *, download: bool = False) -> Judge:
        if self._settings.judge in ("", NO_MODEL):
            raise ModelError('The setting `judge` is "none".')
        return self._judge.get(download=download or self.may_download)

    def _load_reranker(self, download: bool) -> Reranker:
        from mossbook.inference import loader

        return loader.load_reranker(self._settings.reranker, download=download)

    def _load_judge(self, download: bool) -> Judge:
        from mossbook.inference import loader

        return loader.load_judge(self._settings.judge, download=download)

    def _load_embedder(self, download: bool) -> CheckedEmbedder:
        from mossbook.inference import loader

        if self._given is not None:
            return CheckedEmbedder(self._given)
        settings = self._settings
        key = os.environ.get(settings.model_key_env) if settings.model_key_env else None
        if settings.model_key_env and not key:
            raise ModelError(
                "The variable that the setting `model_key_env` names is not set. Set it to the key."
            )
        url = settings.model_url or None
        return CheckedEmbedder(
            loader.load_embedder(
                settings.model, download=download, url=url, api_key=key, state_folder=settings.state_folder
            )
        )
