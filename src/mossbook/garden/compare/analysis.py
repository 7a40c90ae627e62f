"""Duplicates, contradictions and clusters among the statements of a text, and between them and the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mossbook.core.errors import InvalidInput, ModelError
from mossbook.garden.compare.pairs import CANDIDATE, DUPLICATE, close_rows, ready, verdicts_on
from mossbook.recall.search import Options, search
from mossbook.text import values
from mossbook.text.changes import names_other_code
from mossbook.text.claims import is_judgeable, may_be_same, may_conflict, wording
from mossbook.text.passages import sentences
from mossbook.text.secrets import redact
from mossbook.workspace.workspace import Workspace

TEXT_CHARACTERS = 20_000
MOST_STATEMENTS = 100

_MATCHES = 3
_JUDGED = 150  # pairs


@dataclass(slots=True)
class Analysis:
    """Each group lists statements. One from the store starts with its id."""

    statements: int
    duplicates: list[list[str]] = field(default_factory=list)
    contradictions: list[list[str]] = field(default_factory=list)
    clusters: list[list[str]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def analyse_text(workspace: Workspace, given: object) -> Analysis:
    own = _statements(redact(values.filled(given, "text", TEXT_CHARACTERS))[0])
    stored = _matches(workspace, own)
    texts = [*stored.values(), *own]
    labels = [*(f"{memory_id}: {text}" for memory_id, text in stored.items()), *own]
    same = [
        (one, other)
        for other in range(len(stored), len(texts))
        for one in range(other)
        if wording(texts[one]) == wording(texts[other])
    ]
    analysis = Analysis(len(own))
    contrary: list[tuple[int, int]] = []
    close: dict[tuple[int, int], float] = {}
    try:
        embedder = workspace.models.embedder()
        found = close_rows(embedder, embedder.embed_documents(texts), CANDIDATE)
        close = {pair: closeness for pair, closeness in found.items() if pair[1] >= len(stored)}
        paraphrases, contrary = _judge(
            workspace, texts, {k: v for k, v in close.items() if k not in same}, analysis
        )
        same += paraphrases
    except ModelError as error:
        analysis.notices.append(
            f"Only exact duplicates were found, and no contradictions were looked for. {error}"
        )
    analysis.duplicates = [[labels[row] for row in group] for group in _joined(same)]
    analysis.contradictions = [[labels[row] for row in pair] for pair in contrary]
    analysis.clusters = [[labels[row] for row in group] for group in _joined([*close, *same])]
    return analysis


def _statements(text: str) -> list[str]:
    lines = (line.strip().removeprefix("- ").removeprefix("* ") for line in text.splitlines())
    found = [line[start:end] for line in lines for start, end in sentences(line)]
    if len(found) > MOST_STATEMENTS:
        raise InvalidInput(
            f"The text has {len(found):,} sentences; the limit is {MOST_STATEMENTS}. Split it."
        )
    return found


def _matches(workspace: Workspace, own: Sequence[str]) -> dict[str, str]:
    hits = (hit for text in own for hit in search(workspace, text, {}, Options(limit=_MATCHES)).hits())
    return {hit.memory.id: hit.memory.content for hit in hits if is_judgeable(hit.memory.content)}


def _judge(
    workspace: Workspace, texts: Sequence[str], close: dict[tuple[int, int], float], analysis: Analysis
) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """The pairs that say the same, and those that disagree."""
    said = {(one, other): (texts[one], texts[other]) for one, other in close}
    readable = [pair for pair in close if all(map(is_judgeable, said[pair]))]
    alike = {pair for pair in readable if close[pair] >= DUPLICATE and may_be_same(*said[pair])}
    opposed = {
        pair
        for pair in readable
        if may_conflict(*said[pair], close[pair]) and not names_other_code(*said[pair])
    }
    asked = [pair for pair in readable if pair in alike or pair in opposed]
    if len(asked) > _JUDGED:
        analysis.notices.append(
            f"Only the closest {_JUDGED} of {len(asked)} pairs were judged. Send less text."
        )
        del asked[_JUDGED:]
    found = (
        verdicts_on(ready(workspace, workspace.models.judge), [said[each] for each in asked]) if asked else []
    )
    verdicts = dict(zip(asked, found, strict=True))
    return (
        [pair for pair, verdict in verdicts.items() if pair in alike and verdict.is_same],
        [pair for pair, verdict in verdicts.items() if pair in opposed and verdict.is_contrary],
    )


def _joined(pairs: Sequence[tuple[int, int]]) -> list[list[int]]:
    groups: list[set[int]] = []
    for pair in pairs:
        touched = [each for each in groups if not each.isdisjoint(pair)]
        groups = [each for each in groups if each not in touched] + [set(pair).union(*touched)]
    return sorted(map(sorted, groups))
