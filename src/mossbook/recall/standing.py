"""What a project has agreed comes first: the terms that a prompt names, and verified skills."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from mossbook.core.memory import Memory
from mossbook.recall.details import is_verified
from mossbook.recall.filters import select
from mossbook.recall.lexicon import Lexicon
from mossbook.recall.naming import wording
from mossbook.recall.results import Match
from mossbook.text.display import one_line
from mossbook.text.tokens import estimate_tokens
from mossbook.text.wrapping import element, inert
from mossbook.workspace.workspace import Workspace

SKILL_REACH = 20  # skills change places within each run of this many hits, whatever the limit


def verified_first(matches: Sequence[Match]) -> list[Match]:
    """Skills change places among themselves only, and a weak match never passes a strong one."""
    places = [place for place, each in enumerate(matches) if each.hit.memory.type == "skill"]
    ordered = list(matches)
    groups: dict[tuple[int, bool], list[int]] = {}
    for place in places:
        groups.setdefault((place // SKILL_REACH, matches[place].hit.strong), []).append(place)
    for own in groups.values():
        skills = sorted((matches[place] for place in own), key=lambda each: not is_verified(each.hit.memory))
        for place, match in zip(own, skills, strict=True):
            hit, score = match.hit, matches[place].hit.score
            if match is not matches[place]:
                why = {**hit.why, "verified": score - hit.score}
                ordered[place] = replace(match, hit=replace(hit, score=score, why=why))
    return ordered


def named_terms(workspace: Workspace, prompt: str, filters: Mapping[str, Any]) -> list[Memory]:
    """Those that pass the filters."""
    with workspace.reading() as (reader, spaces):
        selection = select(filters, spaces, workspace.now())
        if "term" not in (selection.types or ("term",)):
            return []
        lexicon = Lexicon(workspace.store, reader, selection.spaces, workspace.now(), selection)
        return lexicon.mentioned(prompt)


def renderings(terms: Sequence[Memory], budget: int) -> str:
    """One short line for each of as many terms as fit, in one element. Empty if none does."""

    def wrapped(lines: list[str]) -> str:
        return element("memory", "\n".join(lines), {"type": "glossary"})

    lines, room = [], budget - estimate_tokens(wrapped([]))
    for line in map(_line, terms):
        room -= estimate_tokens(inert(line) + "\n")
        if room < 0:
            break
        lines.append(line)
    return wrapped(lines) if lines else ""


def _line(term: Memory) -> str:
    said = wording(term)
    meaning = f"render as {one_line(said.rendering)}" if said.rendering else one_line(said.definition, 80)
    return f"{one_line(said.name)}: {meaning}{' (disputed)' * bool(term.disputed_by)}"
