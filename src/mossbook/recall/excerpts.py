"""The part of a long memory that answers a question."""

from collections import Counter

from mossbook.recall.question import Question
from mossbook.recall.results import Match
from mossbook.text.passages import passages
from mossbook.text.terms import terms

_CLOSEST_IN_MEANING = 0.5  # worth half of the question's words


def best_passage(question: Question, match: Match) -> str:
    """With an ellipsis on each side where there is more."""
    content = match.hit.memory.content
    spans = passages(content)
    if len(spans) < 2:
        return content
    asked = set(question.terms)
    held = [asked.intersection(terms(content[start:end])) for start, end in spans]
    spread = Counter(term for each in held for term in each)
    total = sum(1 / count for count in spread.values()) or 1

    def fit(index: int) -> float:
        return sum(1 / spread[term] for term in held[index]) / total + _CLOSEST_IN_MEANING * (
            index == match.passage
        )

    start, end = spans[max(range(len(spans)), key=fit)]
    before, after = ("… " * bool(content[:start].strip())), (" …" * bool(content[end:].strip()))
    return before + content[start:end].strip() + after
