"""The part of a long memory that answers a question."""

import re
from collections import Counter
from collections.abc import Sequence

from mossbook.recall.packer import is_section
from mossbook.recall.query import Query
from mossbook.recall.results import Match
from mossbook.text.analyser import keywords
from mossbook.text.passages import passages
from mossbook.text.token_budget import GAP, blocks, estimate_tokens

_CLOSEST_IN_MEANING = 0.5  # worth half of the question's words
_SECTION_TOKENS = 250  # a longer section gives its best blocks, and passes this only for whole code
_OPENING_LEAST, _OPENING_MOST, _WORTH_SAVING = 15, 30, 10  # tokens
_OPENING_CHARACTERS = 1_000
_SENTENCE_END = r"(?<![A-Z])[.!?][*_)]{0,3}(?=\s[^a-z])|。|[^:\s](?=\n)"

_Span = tuple[int, int]


def best_passage(query: Query, match: Match) -> str:
    """With an ellipsis on each side where there is more."""
    content = match.hit.memory.content
    if is_section(match.hit.memory):
        return _best_blocks(query, match)
    spans = passages(content)
    if len(spans) < 2:
        return content
    fits = _fits(query, match, spans)
    start, end = spans[fits.index(max(fits))]
    before, after = ("… " * bool(content[:start].strip())), (" …" * bool(content[end:].strip()))
    return before + content[start:end].strip() + after


def opening(text: str) -> str:
    """A long text's first sentences, or all of it if it has no such break. Half a sentence could mislead."""
    if (tokens := estimate_tokens(text)) <= _OPENING_MOST + _WORTH_SAVING:
        return text
    least, most, spare = (
        each * len(text) // tokens for each in (_OPENING_LEAST, _OPENING_MOST, _WORTH_SAVING)
    )
    ends = [
        end
        for each in re.finditer(_SENTENCE_END, text[:_OPENING_CHARACTERS])
        if least <= (end := each.end()) <= len(text) - spare and not text.count("`", 0, end) % 2
    ]
    return f"{text[: max((end for end in ends if end <= most), default=ends[0])]} {GAP}" if ends else text


def _best_blocks(query: Query, match: Match) -> str:
    content = match.hit.memory.content
    spans = [] if estimate_tokens(content) <= _SECTION_TOKENS else _units(content)
    if len(spans) < 2:
        return content.partition("\n\n")[2]
    fits = _fits(query, match, spans)
    chosen: list[int] = []
    room = _SECTION_TOKENS
    for index in sorted(range(len(spans)), key=lambda index: -fits[index]):
        cost = estimate_tokens(content[slice(*spans[index])])
        if not chosen or (cost <= room and (fits[index] or index - 1 in chosen)):
            chosen.append(index)
            room -= cost
    return _with_gaps(content, spans, sorted(chosen))


def _units(content: str) -> list[_Span]:
    """Paragraphs below the headings, the long ones in pieces, each with the code that it introduces."""
    spans: list[_Span] = []
    is_introduced = False
    for start, end, is_code in blocks(content)[1:]:
        if is_code:
            spans.append((spans.pop()[0] if is_introduced else start, end))
        else:
            spans += [(start + first, start + last) for first, last in passages(content[start:end])]
        is_introduced = not is_code
    return spans


def _with_gaps(content: str, spans: Sequence[_Span], chosen: Sequence[int]) -> str:
    runs: list[_Span] = []
    for index in chosen:
        runs.append((runs.pop()[0] if index - 1 in chosen else spans[index][0], spans[index][1]))
    parts = [content[start:end].rstrip() for start, end in runs]
    before, after = f"{GAP}\n" * (chosen[0] > 0), f"\n{GAP}" * (chosen[-1] < len(spans) - 1)
    return before + f"\n{GAP}\n".join(parts) + after


def _fits(query: Query, match: Match, spans: Sequence[_Span]) -> list[float]:
    """For each span: its share of the question's words, the rare ones first, and of the closest passage."""
    content, asked = match.hit.memory.content, set(query.keywords)
    held = [asked.intersection(keywords(content[start:end])) for start, end in spans]
    spread = Counter(keyword for each in held for keyword in each)
    total = sum(1 / count for count in spread.values()) or 1
    first, last = dict(enumerate(passages(content))).get(
        -1 if match.passage is None else match.passage, (0, 0)
    )
    return [
        sum(1 / spread[keyword] for keyword in words) / total
        + _CLOSEST_IN_MEANING * (start < last and first < end)
        for words, (start, end) in zip(held, spans, strict=True)
    ]
