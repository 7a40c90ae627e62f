"""The baseline: Okapi BM25 over stemmed words. It shares no code with Mossbook."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import Stemmer

from benchmarks.suites import Record

K1, B = 1.2, 0.75

_STOP_WORDS = """a about after again all also am an and any are as at be because been before being both but
by can could d did do does doing don during each for from had has have having he her here hers him his how
i if in into is it its just ll m me more most my no nor not of off on once only or other our out over own
re s same she should so some such t than that the their them then there these they this those through to
too under until up ve very was we were what when where which while who whom why will with would you your"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_STEMMER = Stemmer.Stemmer("english")


def terms(text: str) -> list[str]:
    """Stems, and character bigrams for scripts that have no spaces."""
    found: list[str] = []
    for run, word in _TOKEN.findall(text.lower()):
        if run:
            found += [run[index : index + 2] for index in range(max(1, len(run) - 1))]
        elif word not in STOP_WORDS:
            found.append(_STEMMER.stemWord(word))
    return found


class BM25:
    def __init__(self, memories: Sequence[Record]) -> None:
        self._sources: list[str] = [memory["source"] for memory in memories]
        documents = [terms(memory["content"]) for memory in memories]
        average = sum(map(len, documents)) / len(documents) or 1
        self._postings: dict[str, dict[int, float]] = defaultdict(dict)
        for index, document in enumerate(documents):
            damping = K1 * (1 - B + B * len(document) / average)
            for term, count in Counter(document).items():
                self._postings[term][index] = count * (K1 + 1) / (count + damping)

    def search(self, query: str, limit: int) -> list[str]:
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(terms(query)):
            postings = self._postings.get(term, {})
            rarity = math.log(1 + (len(self._sources) - len(postings) + 0.5) / (len(postings) + 0.5))
            for index, weight in postings.items():
                scores[index] += rarity * weight
        best = sorted(scores, key=lambda index: (-scores[index], index))[:limit]
        return [self._sources[index] for index in best]
