"""The one table of the fields that a caller may give a memory, and of the filters on a read.

Each entry is a typed keyword argument of the library. It also drives validation, the command line's options,
the MCP and OpenAPI schemas, and the edit form.
"""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

from mossbook.core.memory import (
    CATEGORIES,
    EPISTEMICS,
    GIVEN_TYPES,
    ORIGINS,
    STABILITIES,
    STATUSES,
    TYPES,
    Link,
)

Form = Literal[
    "content", "note", "label", "labels", "tags", "links", "choice", "level", "date", "object", "space"
]
LISTS: tuple[Form, ...] = ("labels", "tags", "links")

# Asked for as types, and stored as a fact with that tag. The values are their categories.
TAGGED_TYPES = {"preference": "factual", "rule": "procedural"}

Text = str | None
Label = str | int | None
Labels = Iterable[str] | None  # one bare string will do too
Level = float | str | None
When = date | str | float | None
Data = Mapping[str, Any] | str | None


class Field(NamedTuple):
    form: Form  # how a value is checked, spelled in a schema and typed in
    help: str = ""  # for a choice, what comes before the list of them
    choices: tuple[str, ...] = ()
    flag: str | None = ""  # on the command line: by default its name, and None for no option
    label: str | None = ""  # on the edit form, likewise
    hint: str = ""  # in its empty box there
    for_agents: str | None = None  # None leaves it out of the tool's schema, which must stay short
    often_revised: bool = False  # so `update_chunk` lists it
    selects: str = ""  # for a filter that passes any of several values: the attribute of `Selection`


class Fields(TypedDict, total=False):
    """Beside `content`. `docs/library.md` describes each."""

    summary: Annotated[
        Text,
        Field(
            "note",
            "One or two sentences. Default: the opening.",
            hint="Taken from the content",
            for_agents="One sentence",
            often_revised=True,
        ),
    ]
    type: Annotated[
        Text,
        Field("choice", "", (*GIVEN_TYPES, *TAGGED_TYPES), for_agents="Default fact", often_revised=True),
    ]
    category: Annotated[Text, Field("choice", "", CATEGORIES)]
    epistemic: Annotated[
        Text, Field("choice", "", EPISTEMICS, for_agents="Default working", often_revised=True)
    ]
    status: Annotated[Text, Field("choice", "", STATUSES, often_revised=True)]
    importance: Annotated[
        Level,
        Field(
            "level",
            "low, medium, high, or 0 to 1.",
            hint="0 to 1",
            for_agents="low, medium, high or 0-1",
            often_revised=True,
        ),
    ]
    confidence: Annotated[Level, Field("level", "0 to 1.", hint="0 to 1")]
    stability: Annotated[Text, Field("choice", "", STABILITIES)]
    tags: Annotated[Labels, Field("tags", "A label.", flag="--tag", for_agents="", often_revised=True)]
    surface_tags: Annotated[
        Labels,
        Field(
            "labels",
            "When it should come up.",
            flag="--surface-tag",
            label="Surface tags: when it should come up",
            hint="planning a release",
            for_agents="Situations in which this should come up",
            often_revised=True,
        ),
    ]
    paths: Annotated[
        Labels,
        Field(
            "labels",
            "A file, folder or glob that it is about.",
            flag="--path",
            label="Paths: the files that it is about",
            hint="src/billing/**",
            for_agents="Files or globs that it is about",
        ),
    ]
    context_notes: Annotated[
        Text,
        Field(
            "note",
            "How it came up, and why it matters.",
            label="Notes",
            hint="Why and when it arose",
            for_agents="Why and when it arose",
            often_revised=True,
        ),
    ]
    related: Annotated[
        Iterable[Link | Mapping[str, Any] | str] | Link | None,
        Field("links", "A memory to link to.", label=None, for_agents="", often_revised=True),
    ]
    author: Annotated[Label, Field("label", "Who said it.")]
    session: Annotated[Label, Field("label", "The conversation that it came from.", label=None)]
    source: Annotated[Label, Field("label", "Where it came from.")]
    source_key: Annotated[
        Label, Field("label", "Its id at the source; a key is stored only once.", label=None)
    ]
    occurred_at: Annotated[
        When, Field("date", "When it happened. Default: now.", label="Happened", for_agents="ISO date")
    ]
    expires: Annotated[
        When,
        Field(
            "date",
            'When it stops being true, such as "in 30 days".',
            hint="in 30 days",
            for_agents="ISO date",
        ),
    ]
    created_at: Annotated[When, Field("date", flag=None, label=None)]
    space: Annotated[Text, Field("space", flag=None, for_agents="global for the person's own preferences")]
    extra: Annotated[
        Data,
        Field(
            "object",
            "An object of further values.",
            hint="{}",
            for_agents="Any JSON. A term: rendering, aliases. A decision: chapter, reasoning, result. "
            "A skill: name",
        ),
    ]


class Filters(TypedDict, total=False):
    """A memory must pass all that are given."""

    type: Annotated[
        Labels, Field("choice", "Only this type:", (*TYPES, *TAGGED_TYPES), for_agents="", selects="types")
    ]
    category: Annotated[
        Labels, Field("choice", "Only this category:", CATEGORIES, for_agents="", selects="categories")
    ]
    status: Annotated[Labels, Field("choice", "", (*STATUSES, "all"), for_agents="", selects="statuses")]
    epistemic: Annotated[Labels, Field("choice", "", EPISTEMICS, for_agents="", selects="epistemics")]
    origin: Annotated[Labels, Field("choice", "", ORIGINS, selects="origins")]
    tags: Annotated[
        Labels, Field("tags", "Only with this tag; with several, all of them.", flag="--tag", for_agents="")
    ]
    author: Annotated[Labels | int, Field("label", "Only by this author.", for_agents="", selects="authors")]
    session: Annotated[
        Labels | int, Field("label", "Only from this session.", for_agents="", selects="sessions")
    ]
    path: Annotated[Labels, Field("label", "Only about this file, folder or glob.", for_agents="")]
    space: Annotated[Labels, Field("space", flag=None, for_agents="")]
    since: Annotated[When, Field("date", "Happened on or after, such as 2025-03-01 or 7d.", for_agents="")]
    until: Annotated[When, Field("date", "Happened on or before.", for_agents="")]
    as_of: Annotated[
        When,
        Field("date", "Answer from what the store held then.", for_agents="What was stored at that time"),
    ]
    valid_at: Annotated[
        When, Field("date", "What was true then, replaced since or not.", for_agents="What was true then")
    ]
    min_importance: Annotated[Level, Field("level", flag=None)]
    extra: Annotated[Data, Field("object", flag=None)]


def _table(arguments: type) -> dict[str, Field]:
    return {name: each.__metadata__[0] for name, each in arguments.__annotations__.items()}


FIELDS = {"content": Field("content", flag=None), **_table(Fields)}
FILTERS = _table(Filters)
DATES = tuple(name for name, field in FIELDS.items() if field.form == "date")
