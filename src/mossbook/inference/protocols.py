"""What the rest of Mossbook needs from a model, and how to read an embedder's cosines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from mossbook.core.errors import ModelError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


_WINDOWS_SEARCHED = 16


class Busy(ModelError):
    """The server asked to be left alone for a while."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Unfinished(ModelError):
    """Some of the texts got no vector. `made` has those of the others, which may have been paid for."""

    def __init__(
        self, cause: ModelError, made: Mapping[str, NDArray[np.float32]], *, is_refusal: bool = False
    ) -> None:
        super().__init__(str(cause))
        self.made = made
        self.seconds = cause.seconds if isinstance(cause, Busy) else None  # to wait before going on
        self.is_refusal = is_refusal  # the fault is in the rest, and other texts will do


class Embedder(Protocol):
    """Turns text into unit vectors. It may be called from several threads at once."""

    @property
    def name(self) -> str:
        """Stored with the vectors: it changes when they would, and is the same on every machine."""

    def embed_documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row for each text, in order."""

    def embed_query(self, text: str) -> NDArray[np.float32]:
        """One vector, to be compared with those of documents."""


class Reranker(Protocol):
    """Reads a query together with each candidate."""

    @property
    def name(self) -> str: ...

    def score(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """One logit for each text; higher is more relevant."""


class Judge(Protocol):
    """Says whether one statement follows from another."""

    @property
    def name(self) -> str: ...

    def compare(self, pairs: Sequence[tuple[str, str]]) -> NDArray[np.float32]:
        """For each (premise, hypothesis): the probabilities of entailment, neutral and contradiction."""


def clip(text: str, limit: int) -> str:
    """The start of a text, as valid Unicode. Padding with blanks does not use up the limit."""
    if len(text) > limit:
        text = " ".join(text[: limit * _WINDOWS_SEARCHED].split())[:limit]
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


@dataclass(frozen=True, slots=True)
class Profile:
    unrelated: float  # the typical cosine between a query and a document on another subject
    multilingual: bool  # whether translations into other scripts land near each other


# Measured ahead, so that a cold process need not.
_KNOWN = {
    "Xenova/all-MiniLM-L6-v2": Profile(0.007, multilingual=False),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": Profile(-0.013, multilingual=True),
}

# No two rows share a subject.
_QUESTIONS_AND_STATEMENTS = (
    ("Which database does the billing service use?", "Invoices are kept in PostgreSQL."),
    ("What should I cook tonight?", "She loves mushroom risotto and cannot eat peanuts."),
    ("When is the flight to Lisbon?", "The plane leaves on Tuesday morning from gate twelve."),
    ("How do I prune an apple tree?", "Dead branches are best cut back in late winter."),
    ("Who won the football match?", "The home team scored twice in the second half."),
    ("Why does my knee hurt?", "The doctor said that the ligament needs six weeks of rest."),
    ("What music does he play?", "My brother has been learning jazz piano for years."),
    ("How much is the rent?", "The landlord wants nine hundred a month for the flat."),
)

# English, then Chinese, Russian and Arabic. No digits or Latin names, which any model would match.
_TRANSLATIONS = (
    (
        "The cat is sleeping on the sofa.",
        "猫正在沙发上睡觉。",
        "Кошка спит на диване.",
        "القطة نائمة على الأريكة.",
    ),
    ("It will rain tomorrow.", "明天会下雨。", "Завтра будет дождь.", "سوف تمطر غدا."),
    ("I forgot my password.", "我忘记了我的密码。", "Я забыл свой пароль.", "لقد نسيت كلمة المرور."),
    ("The train arrived late.", "火车晚点了。", "Поезд прибыл с опозданием.", "وصل القطار متأخرا."),
    ("My mother is a doctor.", "我妈妈是医生。", "Моя мама работает врачом.", "أمي طبيبة."),
    (
        "This coffee is too expensive.",
        "这咖啡太贵了。",
        "Этот кофе слишком дорогой.",
        "هذه القهوة غالية جدا.",
    ),
)
_SHARE_MATCHED = 0.8  # chance is one in six


def measure(embedder: Embedder) -> Profile:
    """The profile of any embedder, from a few fixed sentences."""
    known = _KNOWN.get(embedder.name.partition("@")[0])
    return known or Profile(_unrelated_cosine(embedder), _matches_translations(embedder))


def _unrelated_cosine(embedder: Embedder) -> float:
    import numpy as np

    questions, statements = zip(*_QUESTIONS_AND_STATEMENTS, strict=True)
    together = getattr(embedder, "embed_queries", None)  # a server counts our requests
    asked = together(questions) if together else np.stack([embedder.embed_query(each) for each in questions])
    cosines = asked @ embedder.embed_documents(statements).T
    return round(float(np.median(cosines[~np.eye(len(questions), dtype=bool)])), 3)


def _matches_translations(embedder: Embedder) -> bool:
    import numpy as np

    rows = len(_TRANSLATIONS)
    vectors = embedder.embed_documents([text for row in _TRANSLATIONS for text in row])
    vectors = vectors.reshape(rows, len(_TRANSLATIONS[0]), -1)
    nearest_english = (vectors[:, 1:] @ vectors[:, 0].T).argmax(axis=-1)
    return bool((nearest_english == np.arange(rows)[:, None]).mean() >= _SHARE_MATCHED)
