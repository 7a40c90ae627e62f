"""As many synthetic memories as wanted, grown from the suites' real sentences.

A memory takes half of its words from one real sentence and the rest from a Zipf distribution, so real
queries meet posting lists of realistic length. Its vector mixes that sentence's with another's and
with noise, so the vectors cluster as real ones do and agree with the words.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray

from benchmarks.suites import Record, Suite, spread

Floats = NDArray[np.float32]

BATCH = 10_000
SENTENCES = 4_000
INVENTED_WORDS = 300_000  # the long tail of names and identifiers
ZIPF_EXPONENT = 1.1
MIXTURE = (0.75, 0.45, 0.45)  # its own sentence, another, noise
SESSION_LENGTH = 20
START = datetime(2022, 1, 1, tzinfo=UTC)
SPAN = timedelta(days=3 * 365)
TYPES = {"fact": 0.6, "insight": 0.15, "log": 0.15, "decision": 0.1}  # outside conversations
AUTHORS = 200
TAGS = 100


@dataclass(frozen=True, slots=True)
class Batch:
    start: int
    records: list[Record]
    sentences: NDArray[np.int64]  # which real sentence each record grew from

    @property
    def texts(self) -> list[str]:
        return [record["content"] for record in self.records]

    def vectors(self, sentence_vectors: Floats) -> Floats:
        random = np.random.default_rng([self.start, 1])
        own = sentence_vectors[self.sentences]
        other = sentence_vectors[random.integers(len(sentence_vectors), size=len(own))]
        noise = random.standard_normal(own.shape, dtype=np.float32) / own.shape[1] ** 0.5
        mixed = MIXTURE[0] * own + MIXTURE[1] * other + MIXTURE[2] * noise
        unit: Floats = mixed / np.linalg.norm(mixed, axis=1, keepdims=True)
        return unit


class Corpus:
    def __init__(self, suites: Sequence[Suite]) -> None:
        latin = [suite for suite in suites if suite.is_latin] or suites
        self._texts = [memory["content"] for suite in latin for memory in suite.memories]
        self._queries = list(dict.fromkeys(each.query for suite in latin for each in suite.questions))

    def queries(self, count: int) -> list[str]:
        """Distinct real questions, with the suites mixed so that any stretch of them is varied."""
        chosen = spread(self._queries, count)
        return [chosen[index] for index in np.random.default_rng(0).permutation(len(chosen))]

    @cached_property
    def sentences(self) -> list[str]:
        lines = [line.split() for text in self._texts for line in text.splitlines()]
        usable = [words for words in lines if len(words) >= 8] or [words for words in lines if words]
        return spread(list(dict.fromkeys(" ".join(words[:40]) for words in usable)), SENTENCES)

    def batches(self, size: int) -> Iterator[Batch]:
        """The same memories every time, dated evenly over `SPAN`."""
        for start in range(0, size, BATCH):
            yield self._batch(start, min(BATCH, size - start), size)

    @cached_property
    def _vocabulary(self) -> list[str]:
        """Real words by falling frequency, then invented ones."""
        counts = Counter(word for text in self._texts for word in _words(text))
        syllables = [first + second for first in "bdfgklmnprtvz" for second in "aiou"]
        invented = islice(map("".join, product(syllables, repeat=4)), INVENTED_WORDS)
        return [word for word, _ in counts.most_common()] + list(invented)

    @cached_property
    def _sentence_words(self) -> list[list[str]]:
        return [_words(sentence) for sentence in self.sentences]

    def _batch(self, start: int, count: int, size: int) -> Batch:
        random = np.random.default_rng([start, 0])
        vocabulary = self._vocabulary
        sentences = random.integers(len(self.sentences), size=count)
        ranks = _zipf(random, len(vocabulary), (count, 20)).tolist()
        offsets = random.random(count).tolist()
        records = []
        for row, fields in enumerate(_fields(random, start, count, size)):
            real = self._sentence_words[sentences[row]]
            half = min(20, max(4, len(real) // 2))
            first = int(offsets[row] * max(1, len(real) - half + 1))
            words = real[first : first + half] + [vocabulary[rank] for rank in ranks[row][:half]]
            records.append({"content": " ".join(words).capitalize() + "."} | fields)
        return Batch(start, records, sentences)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]{1,20}", text.lower())


def _zipf(random: np.random.Generator, ranks: int, shape: tuple[int, ...]) -> NDArray[np.intp]:
    cumulative = np.cumsum(np.arange(1, ranks + 1) ** -ZIPF_EXPONENT)
    return np.asarray(np.searchsorted(cumulative, random.random(shape) * cumulative[-1]))


def _fields(random: np.random.Generator, start: int, count: int, size: int) -> Iterator[Record]:
    """Conversations alternate with runs of tagged notes."""
    types = random.choice(list(TYPES), size=count, p=list(TYPES.values())).tolist()
    authors = _zipf(random, AUTHORS, (count,)).tolist()
    tags = _zipf(random, TAGS, (count,)).tolist()
    for row, index in enumerate(range(start, start + count)):
        run = index // SESSION_LENGTH
        yield {
            "source": str(index),
            "author": f"agent{authors[row]}",
            "occurred_at": (START + SPAN * (index / size)).isoformat(timespec="seconds"),
        } | (
            {"type": types[row], "tags": [f"topic{tags[row]}"]}
            if run % 2
            else {"type": "message", "session": f"session{run}"}
        )
