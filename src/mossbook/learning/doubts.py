"""A change that no wording of a rule gives away, but that puts a memory in doubt.

A typed statement about a learned rule is learned as that was. What was ordered or pasted waits in the inbox,
and until then agents are warned, and are not given its words.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice

from mossbook.core.errors import Conflict, StoreError
from mossbook.core.event import Event
from mossbook.core.memory import LEARNED_TAG, Memory, protection
from mossbook.learning import candidates
from mossbook.learning.learner import Learner
from mossbook.learning.prose import typed_sentences
from mossbook.learning.rules import after_filler, is_passing
from mossbook.learning.statements import lasting, statements
from mossbook.text.changes import LIKELY, evidence, said
from mossbook.text.display import one_line
from mossbook.text.language import wants_answer
from mossbook.text.secrets import redact, without_private
from mossbook.transcripts import own_words
from mossbook.workspace.workspace import Workspace

_MESSAGES, _READ, _SEARCHED = 3, 60, 6  # the latest, and sentences of each
_SENTENCE_CHARACTERS = 200
_COMPARED = 3
_ORDER = (
    r"(?i)^(?:let'?s )?(chang|switch|mov|bump|rais|lower|migrat|upgrad|replac)e?(?= .{0,80}\b(?:to|with) )"
)
# Its words of change are about the program, as in "write a test that the file gets closed".
_NEW_WORK = (
    r"(?i)(?:write|add|create|implement|build|make|fix|check|test|verify|ensure)"
    r" (?:an?|the|sure|that) [^,;]*+$"
)


def raised(workspace: Workspace, learner: Learner, event: Event) -> Iterator[str]:
    """Notices for the person. It is for after a reply, when the agent could have stored the change."""
    for message in [each for each in event.get("messages", []) if each["role"] == "user"][-_MESSAGES:]:
        at = datetime.fromisoformat(message["at"]) if message["at"] else workspace.now()
        typed = without_private(own_words(message["text"]))
        for text, quote in islice(_changes(typed), _SEARCHED):
            with suppress(StoreError, Conflict):  # a busy store, a full inbox, or it was rejected before
                old = _outdated_by(workspace, text, at)
                if old and {LEARNED_TAG, "rule"} <= {*old.tags} and text in lasting(typed):
                    learner.keep_change(old, text, typed, at)
                elif old:
                    person = replace(workspace, origin="person")
                    candidates.file_replacement(person, old, text, quote, event["session"], at)
                    yield (
                        f"“{one_line(old.content, 100)}” may no longer hold. "
                        "`mossbook garden review` offers to replace it."
                    )


def _changes(message: str) -> Iterator[tuple[str, str]]:
    """Each as a statement, and as it was worded. One stored whole is compared like any memory."""
    for sentence in typed_sentences(message, with_pasted=True)[:_READ]:
        quote, secrets = redact(message[sentence.start + after_filler(sentence.words) : sentence.end])
        if secrets or len(quote) > _SENTENCE_CHARACTERS or wants_answer(quote) or is_passing(sentence.words):
            continue
        text = re.sub(_ORDER, r"\1ed", quote)
        if said(text).change and not said(text).is_aside and not re.match(_NEW_WORK, text):
            stored = (each.quote for each in statements(message) if each.explicit)
            if not any(quote.rstrip(".!") in each for each in stored):
                yield text, quote


def _outdated_by(workspace: Workspace, text: str, at: datetime) -> Memory | None:
    from mossbook.recall.changes import CLAIMS, is_statement
    from mossbook.recall.filters import INJECTABLE
    from mossbook.recall.search import Options, search

    warm = workspace.by_keywords() if workspace.models.is_cold else workspace
    options = Options(limit=_COMPARED, catch_up_seconds=None, cautions=True)
    found = search(warm, text, {**INJECTABLE, "type": list(CLAIMS)}, options)
    clauses = {text, *re.split(r",? so |[,;] ", text)}
    unrelated = found.profile.unrelated if found.profile else 0.0
    best, most = None, LIKELY - 1
    for match in found.matches:
        hit, old = match.hit, match.hit.memory
        closeness = None if match.cosine is None else (match.cosine - unrelated) / max(1 - unrelated, 0.01)
        is_open = is_statement(old) and old.occurred_at < at and old.space == workspace.spaces().current_name
        points = max(evidence(old.content, each, closeness) for each in clauses)
        # Prompts say "now" and "a new" all the time, and share a word with some rule by chance.
        is_by_chance = closeness is None and said(text).subject.isdisjoint(said(old.content).subject)
        points -= said(text).change < 2 or is_by_chance
        if is_open and not protection(old) and points > most:
            best, most = hit, points
    return None if not best or best.newer or best.stale else best.memory
