"""What a language model is shown of a conversation: what the person typed, and the agent's final replies.

Tool calls, their output, pasted blocks and injected memories are left out, so none can be quoted.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from mossbook.learning.prose import MESSAGE_CHARACTERS, typed_sentences
from mossbook.text.language import is_small_talk
from mossbook.text.secrets import redact, without_private
from mossbook.transcripts import Turn, own_words

CHARACTERS = 8_000  # with the instructions, the memories and the answer, it suits a context of 4,096 tokens

_TYPED_CHARACTERS, _REPLY_CHARACTERS = 6_000, 1_000
_GAP = " […] "


class Said(NamedTuple):
    is_person: bool
    text: str
    sure: str  # the part of it that cannot have been pasted
    turn: Turn


def excerpts(turns: Iterable[Turn], characters: int = CHARACTERS) -> Iterator[list[Said]]:
    """Each is one request's worth of whole exchanges."""
    part: list[Said] = []
    for _, exchange in groupby(turns, lambda each: each.exchange):
        said = list(filter(None, map(_said, exchange)))
        if not any(each.is_person and not is_small_talk(each.text) for each in said) and not part:
            continue
        if part and sum(len(each.text) for each in part + said) > characters:
            yield part
            part = []
        part += said
    if part:
        yield part


def _said(turn: Turn) -> Said | None:
    if turn.role != "user" and not turn.is_final:
        return None
    text = redact(without_private(own_words(turn.text))[: MESSAGE_CHARACTERS + 1])[0]
    if turn.role != "user":
        return Said(False, text[:_REPLY_CHARACTERS], "", turn) if text else None
    sentences = typed_sentences(text)
    typed = _joined(text, [(each.start, each.end) for each in sentences])[:_TYPED_CHARACTERS]
    sure = _joined(text, [(each.start, each.end) for each in sentences if each.certain])
    return Said(True, typed, sure, turn) if typed else None


def _joined(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        between = text[position:start]
        pieces += [between if re.fullmatch(r"[\s*+•\d.)-]{0,20}", between) else _GAP, text[start:end]]
        position = end
    return "".join(pieces).strip()
