"""What in a person's message should outlast the task: rules to store, and candidates for the agent."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mossbook.learning.prose import CODE_NAME, Sentence, typed_sentences
from mossbook.learning.rules import after_filler, is_lasting, is_passing, is_question, rules, words_of

if TYPE_CHECKING:
    from mossbook.inference.protocols import Embedder

WEIGHTS = Path(__file__).with_name("weights.json")
MAX_EXPLICIT = 12  # more than this in one message is a document
MAX_CANDIDATES = 2
EMBEDDED = 3  # sentences of one message
WORD = "="  # marks a cue that is one word of the sentence. Only common ones have a weight

_SENTENCES = 60  # read from each end of a message
_EMBEDDED_CHARACTERS = 240
_ASKED_FOR = 0.9  # the score of a request that cannot be stored as it stands

# A cue is any of its words or pairs of words (joined by `_`). After `^` it must begin the sentence.
_CUES = {
    "habit": """always never whenever every_time each_time anytime usually generally normally typically
        periodically regularly by_default after_each after_every before_each before_every ever immer niemals
        nie toujours jamais siempre nunca sempre altijd nooit zawsze nigdy każdym всегда никогда""",
    "lasting": """remember in_mind now_on going_forward moving_forward future next_time forget for_reference
        fyi fwiw note_that recuerda merk_dir souviens lembre ricorda onthoud pamiętaj zapamiętaj запомни""",
    "everywhere": """everywhere anywhere all_places across throughout consistent consistently all_our all_new
        all_code every any_new elsewhere the_other everything""",
    "norm": """convention conventions standard standards standardize standardized idiomatic policy rule rules
        pattern practice practices principle guideline guidelines style workflow process approach goal
        strategy""",
    "preference": """prefer prefers preferred preference i_like i_hate i_dislike don't_like we_like favor
        favour rather care_about priority""",
    "wish": "i_want we_want don't_want not_want don't_need i'd_like we_need",
    "decision": """decided decision decisions agreed chose settled going_with stick_with we'll we_will
        we_won't are_going we're_going no_longer anymore used_to deprecated switched moved we've""",
    "we": "we we're we've we'll us",
    "our": "our ours my",
    "custom": """we_use we_do we_don't we_have we_call we_keep we_are we_only we_already we_run i_use
        we_follow""",
    "project": """repo repository codebase project monorepo team company product production prod staging ci
        customers users machine environment""",
    "workflow": """commit commits committing push branch branches pr prs merge release releases deploy lint
        git review ask approval permission""",
    "duty": "must should shouldn't supposed_to have_to has_to are_to required mandatory ensure make_sure",
    "ban": "don't do_not avoid stop dont no_more not_allowed",
    "contrast": "not instead instead_of rather_than only",
    "use": "use using uses used",
    "correction": "^no ^nope ^actually ^wait wrong i_said told_you i_told you_keep again",
    "state": "is are isn't aren't lives means requires runs supports belongs has",
    "reason": "because since so_that otherwise reason that's_why",
    "condition": "when before after unless",
    "agent": "you your you're yourself",
    "pointing": "this that these those it them here there above below",
    "opens pointing": "^it ^it's ^this ^that ^that's ^they ^these ^those ^same",
    "task": """^fix ^add ^implement ^create ^make ^update ^change ^refactor ^rename ^remove ^delete ^move
        ^write ^read ^check ^look ^show ^try ^continue ^go ^run ^explain ^analyze ^review ^address ^find ^give
        ^tell""",
    "purpose": "^to to_avoid you_need you_have",
    "proposal": "let's lets can_you could_you can_we shall",
    "present": "now still just yet today currently first next then already",
    "fault": """error errors fails failed failing broken broke bug crash doesn't_work not_working issue
        getting""",
    "past": "was were did didn't got ran tried saw seems looks happened",
    "hedge": "maybe perhaps might think guess probably not_sure wonder",
    "interface": """button page screen click clicks color icon display show shows column field modal header
        print return returns output flag line""",
    "thanks": "thanks thank great good perfect nice works done",
}
_NOT_A_STATEMENT = (
    r"(?:do|does|did|can|could|would|will|should|is|are|what|why|how|where|when|which|who"
    r"|remember)\b.{0,500}\?\W{0,5}$"
    r"|(?:(?:do|does|did|can|could|would|will|should|is|are) (?:we|you|i|it|there)|why|how (?:do|can|come))\b"
    r"|(?:what|where|who)(?:'?s| (?:do|does|did|is|are) (?:we|you|i|the|our))\b"
    r"|i (?:\w++ |don't |can't ){0,2}?(?:remember|recall)\b"
    r"|.{0,100}\b(?:should|must|doesn't|won't|make it|make the \w++) (?:also |always )?remember\b"
)

_compiled = cache(re.compile)


class Statement(NamedTuple):
    quote: str  # the words of the message that show it, lead-in and all
    text: str  # the part of the quote to store
    explicit: bool  # whether to store it at once; otherwise it is only a candidate
    score: float  # 1 if explicit. It ranks candidates, and is no probability


class Model(NamedTuple):
    """A logistic regression. A sentence is a candidate from `threshold` up."""

    bias: float
    cues: Mapping[str, float]
    vector: Sequence[float]
    threshold: float

    def score(self, cues: Sequence[str], vector: Sequence[float] = ()) -> float:
        total = self.bias + sum(self.cues.get(cue, 0.0) for cue in cues)
        total += sum(weight * value for weight, value in zip(self.vector, vector, strict=True))
        return 1 / (1 + math.exp(-total))


class Weights(NamedTuple):
    embedder: str  # the name of the only one whose vectors `with_vectors` can read
    cues_only: Model
    with_vectors: Model


class Clause(NamedTuple):
    """A sentence that a model may score."""

    start: int
    text: str
    cues: list[str]


def statements(message: str, embedder: Embedder | None = None) -> list[Statement]:
    """The explicit statements in the order typed, then at most two candidates, best first.

    Any embedder but the default one is not called. Its errors pass to the caller, who can ask again without.
    """
    found, clauses = parse(message)
    weights = _weights()
    if embedder is not None and embedder.name != weights.embedder:
        embedder = None
    model = weights.with_vectors if embedder else weights.cues_only
    return chosen(found, scored(clauses, weights, embedder), model.threshold)


def lasting(message: str) -> list[str]:
    """Its sentences that could be stored as they stand. Nothing may have introduced them."""
    typed = takewhile(lambda each: not each.words.endswith(":"), typed_sentences(message)[:_SENTENCES])
    return [message[each.start + after_filler(each.words) : each.end] for each in typed if is_lasting(each)]


def parse(message: str) -> tuple[list[Statement], list[Clause]]:
    """What the rules find, and the other sentences."""
    typed = typed_sentences(message)
    if len(typed) > 2 * _SENTENCES:
        typed = typed[:_SENTENCES] + typed[-_SENTENCES:]
    ruled = list({rule.text[0]: rule for rule in rules(typed)}.values())
    is_document = sum(rule.explicit for rule in ruled) > MAX_EXPLICIT
    found = []
    for rule in ruled:
        explicit = rule.explicit and not is_document
        quote, text = message[slice(*rule.quote)], message[slice(*rule.text)]
        found.append(Statement(quote, text, explicit, 1.0 if explicit else _ASKED_FOR))
    rest = [each for each in typed if not any(a < each.end and each.start < b for (a, b), *_ in ruled)]
    return found, [clause for each in rest if (clause := _clause(message, each, len(typed)))]


def scored(clauses: Sequence[Clause], weights: Weights, embedder: Embedder | None) -> list[Statement]:
    """The cues choose the few sentences that are worth embedding."""
    best = sorted(clauses, key=lambda each: -weights.cues_only.score(each.cues))[:EMBEDDED]
    if embedder and best:
        vectors = embedder.embed_documents([embedded_text(each) for each in best]).tolist()
        scores = [weights.with_vectors.score(each.cues, row) for each, row in zip(best, vectors, strict=True)]
    else:
        scores = [weights.cues_only.score(each.cues) for each in best]
    return [Statement(each.text, each.text, False, score) for each, score in zip(best, scores, strict=True)]


def chosen(found: Sequence[Statement], others: Sequence[Statement], threshold: float) -> list[Statement]:
    ranked = sorted(
        [*found, *(each for each in others if each.score >= threshold)], key=lambda each: -each.score
    )
    distinct: dict[str, Statement] = {}
    for each in ranked:
        distinct.setdefault(each.text.casefold(), each)
    candidates = [each for each in distinct.values() if not each.explicit]
    return [each for each in distinct.values() if each.explicit] + candidates[:MAX_CANDIDATES]


def embedded_text(clause: Clause) -> str:
    return clause.text[:_EMBEDDED_CHARACTERS]


def _clause(message: str, sentence: Sentence, among: int) -> Clause | None:
    start = after_filler(sentence.words)
    body, text = sentence.words[start:], message[sentence.start + start : sentence.end]
    words = words_of(body.lower())
    is_short = len(text.split()) < 3 and (text.isascii() or len(text) < 8)
    if is_short or all(CODE_NAME in word for word in words):
        return None
    if is_passing(body) or is_question(body) or _compiled(_NOT_A_STATEMENT).match(body):
        return None
    present = {*words, *map("_".join, pairwise(words)), f"^{words[0]}", f"^{words_of(sentence.words)[0]}"}
    shapes = {
        "question": "?" in body,
        "exclamation": "!" in body,
        "capitals": sum(word.isupper() and word.isalpha() and len(word) > 1 for word in text.split()) >= 2,
        "term": CODE_NAME in body,
        "identifier": any(mark in text for mark in ("_", "()", "/", "@")),
        "number": any(word.isdigit() for word in words),
        "short": len(words) < 6,
        "long": len(words) > 25,
        "item": sentence.is_item,
        "unfinished": body.endswith(":"),
        "perhaps pasted": not sentence.certain,
        "one of many": among > 6,
    }
    cues = [name for name, members in _cue_words().items() if not members.isdisjoint(present)]
    cues += [name for name, holds in shapes.items() if holds]
    plain = [word.replace("'", "") for word in words]
    cues += [f"{WORD}{each}" for each in dict.fromkeys([f"^{plain[0]}", *plain])]
    return Clause(sentence.start + start, text, cues)


@cache
def _cue_words() -> dict[str, frozenset[str]]:
    return {name: frozenset(members.split()) for name, members in _CUES.items()}


@cache
def _weights() -> Weights:
    saved = json.loads(WEIGHTS.read_text(encoding="utf-8"))
    return Weights(saved["embedder"], Model(**saved["cues_only"]), Model(**saved["with_vectors"]))
