"""The gist of each critical decision, which stands in the graph beside the terms that it concerns."""

from collections.abc import Iterator

from mossbook.core.ids import digest
from mossbook.core.memory import Memory, is_live
from mossbook.core.plain import exactly
from mossbook.garden.plan import Action, Routine
from mossbook.garden.planning import Survey
from mossbook.knowledge.decisions import as_decision
from mossbook.knowledge.episodes import is_critical
from mossbook.recall.lexicon import Lexicon
from mossbook.recall.naming import detail
from mossbook.text.sentences import summarise

_OF = "gist_of"  # keys of a gist's `extra`
_WORDING = "gist_digest"
_MOST_TERMS = 20


def gists(survey: Survey, lexicon: Lexicon) -> Iterator[Action]:
    """A gist follows its decision. One that someone archived is not made again."""
    made = {source: each for each in survey.memories if (source := detail(each, _OF))}
    for entry in survey.live:
        if entry.type in ("decision", "log", "message") and entry.id not in made and is_critical(entry):
            yield _created(entry, lexicon)
    live = {source: gist for source, gist in made.items() if gist.status != "archived"}
    for source, revision in lexicon.reader.current(list(live)).items():
        gist, entry = live[source], revision.memory
        if not is_live(entry, survey.now):
            reason, metadata = f"{entry.id}, whose gist it is, no longer holds.", {"status": "archived"}
        elif gist.extra.get(_WORDING) != digest(text := _text(entry)):
            reason, metadata = f"{entry.id} was reworded.", {"text": text, _WORDING: digest(text)}
        else:
            continue
        yield Routine(type="UPDATE", reason=reason, ids=[gist.id], metadata=metadata)


def _created(entry: Memory, lexicon: Lexicon) -> Action:
    terms = lexicon.standing(f"{entry.content}\n{as_decision(entry).reasoning or ''}")
    text = _text(entry)
    # A gist can be injected into prompts, which captured or imported text may not bring about by itself.
    return (Routine if entry.origin in ("person", "agent") else Action)(
        type="CREATE",
        reason=f"The gist of the critical decision {entry.id}.",
        text=text,
        metadata={
            "type": "summary",
            "stability": "canonical",
            "occurredAt": exactly(entry.occurred_at),
            "sourceKey": f"gist:{entry.id}",
            "derivedFromIds": [entry.id],
            "relatedIds": [each.id for each in terms[:_MOST_TERMS]],
            _OF: entry.id,
            _WORDING: digest(text),
        },
    )


def _text(entry: Memory) -> str:
    return f"Standing decision: {summarise(as_decision(entry).decision)}"
