"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from mossbook.core.memory import Memory
from mossbook.core.plain import Plain
from mossbook.store.index import Floats


@dataclass(frozen=True, slots=True)
class Hit(Plain):
    memory: Memory
    score: float  # orders the hits of one search, and means nothing beyond it
    strong: bool  # whether it would count as a match however the other memories scored
    why: dict[str, float] = field(default_factory=dict)  # each signal's share of the score
    newer: list[str] = field(default_factory=list)  # ids of later memories that may replace this one
    stale: list[str] = field(default_factory=list)  # what it names in the code that is gone or has moved


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Match:
    """A hit, with what the pipeline knows of it."""

    hit: Hit
    query: str = ""  # that found it, which may be one part of a prompt
    row: int = 0  # among the candidates
    passage: int | None = None  # the closest in meaning
    vector: Floats | None = None  # of that passage
    cosine: float | None = None  # between that and the query
    counts: Floats | None = None  # of each probe keyword in it


class Hits(list[Hit]):
    """The hits, best first. `notices` says how the search was degraded, if it was."""

    def __init__(self, hits: Iterable[Hit] = (), notices: Iterable[str] = ()) -> None:
        super().__init__(hits)
        self.notices = list(notices)


@dataclass(frozen=True, slots=True)
class Context(Plain):
    """Text to put before a prompt."""

    text: str
    tokens: int  # of the budget, by an estimate that errs high
    ids: list[str]
    omitted: list[str]  # strong matches that did not fit, or repeated another
    notices: list[str] = field(default_factory=list)
