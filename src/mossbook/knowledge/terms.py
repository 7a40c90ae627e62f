"""Terms: defining them, looking them up, and the glossary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput, NotFound, shown
from mossbook.core.ids import SHORT
from mossbook.core.memory import Memory, Selection
from mossbook.core.plain import Plain
from mossbook.journal import write
from mossbook.kinds import (
    NAME_CHARACTERS,
    Wording,
    differ,
    folded,
    is_same_name,
    name_key,
    spelling,
    split_heading,
    wording,
)
from mossbook.recall.glossary import Lexicon, by_name, in_force
from mossbook.store.protocol import Reader, walk
from mossbook.text import values
from mossbook.text.display import one_line
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, find, full_id


@dataclass(frozen=True, slots=True)
class Term(Plain):
    name: str
    definition: str
    aliases: list[str]
    rendering: str | None
    memory: Memory  # its `disputed_by` names any rival definitions


def as_term(memory: Memory) -> Term:
    said = wording(memory)
    return Term(
        said.name or one_line(memory.summary, 60), said.definition, said.aliases, said.rendering, memory
    )


def lexicon_of(workspace: Workspace, reader: Reader, spaces: Spaces) -> Lexicon:
    return Lexicon(workspace.store, reader, spaces.in_scope, workspace.now())


def checked_name(value: object, what: str) -> str:
    name = " ".join(values.filled(value, what, NAME_CHARACTERS).split())
    if not folded(name):
        raise InvalidInput(f"{what} needs a letter or a digit, and {shown(name)} has none.")
    return name


def named(lexicon: Lexicon, spaces: Spaces, given: Sequence[object]) -> list[Memory]:
    """For each name or alias, the term that stands; for each id, its memory."""
    names = [values.filled(each, "The term", limits.LABEL_CHARACTERS).strip() for each in given]
    bearers = by_name(lexicon.listed(map(name_key, names)))
    found = []
    for name in names:
        if terms := in_force(bearers.get(name_key(name), []), name):
            found.append(_agreed(name, terms))
        elif "mem_" in name or (len(name) >= SHORT and full_id(lexicon.reader, spaces, name)):
            found.append(find(lexicon.reader, spaces, name).memory)
        else:
            raise NotFound(f"There is no term {shown(name)}. `mossbook knowledge glossary` lists them.")
    return found


def _agreed(name: str, terms: list[Memory]) -> Memory:
    first = terms[0]
    own = wording(first).name
    others = [
        each
        for each in terms[1:]
        if each.id not in first.disputed_by and not is_same_name(own, wording(each).name)
    ]
    owners = [each for each in terms if spelling(wording(each).name) == spelling(name)]
    if others and not owners:
        listed = ", ".join(f"{shown(as_term(each).name)} ({each.id})" for each in (first, *others[:9]))
        raise InvalidInput(f"{shown(name)} stands for several terms: {listed}. Give the name or id of one.")
    return owners[0] if others else first


def look_up(workspace: Workspace, name: object) -> Term:
    with workspace.reading() as (reader, spaces):
        (memory,) = named(lexicon_of(workspace, reader, spaces), spaces, [name])
    if memory.type != "term":
        raise InvalidInput(f"{memory.id} is a {memory.type}, not a term. Use `mossbook show`.")
    return as_term(memory)


def all_terms(workspace: Workspace) -> list[Term]:
    """In alphabetical order, and rival definitions from the oldest."""
    with workspace.reading() as (reader, spaces):
        selection = Selection(spaces=spaces.in_scope, now=workspace.now(), types=("term",))
        found = [as_term(each.memory) for each in walk(reader, selection)] if spaces.in_scope else []
    usable = [each for each in found if each.memory.epistemic != "deprecated"]
    return sorted(usable, key=lambda each: (folded(each.name), each.memory.created_at))


def define(
    workspace: Workspace,
    name: object,
    definition: object,
    aliases: object,
    rendering: object,
    fields: Mapping[str, Any],
    *,
    replacing: bool = False,
) -> write.Stored:
    """A definition that agrees with the one there, or is `replacing` it, makes a new version of that."""
    said = Wording(
        checked_name(name, "The term's name"),
        values.filled(definition, "The definition", limits.NOTE_CHARACTERS).strip(),
        [checked_name(each, "An alias") for each in values.labels(aliases, "aliases")],
        None if rendering is None else values.label(rendering, "rendering") or None,
    )
    earlier = _defined_already(workspace, said, fields.get("space"), replacing=replacing)
    if earlier is None or fields.get("supersedes"):
        return write.remember(workspace, _as_fields(said, fields))
    before = wording(earlier)
    said = replace(
        said,
        name=before.name,
        definition=said.definition if replacing or not before.definition else before.definition,
        aliases=list(dict.fromkeys(before.aliases + said.aliases)),
        rendering=said.rendering or before.rendering,
    )
    changes = fields if said == before else _as_fields(said, fields)
    corrected = write.correct(workspace, earlier.id, changes, version=earlier.version)
    return write.Stored(corrected.after, created=False, notices=corrected.notices)


def _defined_already(workspace: Workspace, said: Wording, space: object, *, replacing: bool) -> Memory | None:
    with workspace.reading() as (reader, spaces):
        key, home = name_key(said.name), spaces.named(str(space or spaces.current_name))
        bearers = by_name(lexicon_of(workspace, reader, spaces).listed([key])).get(key, [])
    same = [
        each
        for each in in_force([each for each in bearers if home and each.space == home.name], said.name)
        if any(is_same_name(name, said.name) for name in wording(each).names)
    ]
    if replacing:
        return _agreed(said.name, same) if same else None
    return next((each for each in same if not differ(wording(each), said)), None)


def _as_fields(said: Wording, fields: Mapping[str, Any]) -> dict[str, Any]:
    content = f"{said.name}: {said.definition}"
    # The name is kept apart only when the content would not give it, so that editing the text can rename.
    is_plain = split_heading(content)[0] == said.name
    own = {"term": None if is_plain else said.name, "aliases": said.aliases, "rendering": said.rendering}
    extra = values.mapping(fields.get("extra"), "extra") | {key: each for key, each in own.items() if each}
    return {**fields, "content": content, "type": "term", "extra": extra or None}


def glossary(workspace: Workspace) -> str:
    """Markdown, with a heading for each term."""
    entries = [_entry(term) for term in all_terms(workspace)]
    return "\n\n".join(["# Glossary", *entries]) + "\n"


def particulars(term: Term) -> dict[str, str]:
    """What is shown under its definition, by label."""
    facts = {
        "Standard rendering": term.rendering,
        "Also called": ", ".join(term.aliases),
        "Rationale": term.memory.context_notes,
        "Disputed by": ", ".join(term.memory.disputed_by),
    }
    return {label: value for label, value in facts.items() if value}


def _entry(term: Term) -> str:
    listed = "\n".join(f"- {label}: {_inline(value)}" for label, value in particulars(term).items())
    return "\n\n".join(filter(None, (f"## {_inline(term.name)}", _inline(term.definition), listed)))


def _inline(text: str) -> str:
    """On one line, so that no text can start a heading or a tag of its own."""
    line = " ".join(text.split()).replace("<", "&lt;")
    return f"\\{line}" if line.startswith(("#", "```", "~~~")) else line
