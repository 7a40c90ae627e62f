"""Finding and reading the conversations that `learn` goes through."""

from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from mossbook.core.errors import InvalidInput
from mossbook.exchange import sources
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats import agent_transcripts, unread
from mossbook.exchange.formats.importer import Reading
from mossbook.exchange.formats.markdown import is_markdown
from mossbook.exchange.tally import Tally
from mossbook.transcripts import Turn, aider, codex


def files_in(folder: Path) -> Iterator[Path]:
    """Those that may be chats."""
    for path in sources.walk(folder, Tally()):
        name = path.name.removesuffix(".zst").removesuffix(".gz")
        is_chat = name.endswith(".jsonl") or (name.startswith("session-") and name.endswith(".json"))
        if not path.is_file() or sources.is_tool_output(path.relative_to(folder.parent)):
            continue
        if is_chat or (is_markdown(document := sources.on_disk(path)) and _is_chat(document)):
            yield path


def conversations_in(file: Path, *, was_named: bool = False) -> list[list[Turn]]:
    """Without what was rewound. Lines that cannot be read are passed over, as a hook passes over them."""
    found, tally = list[list[Turn]](), Tally()
    with closing(sources.documents(file, tally)) as documents:
        for document in documents:
            name = _format_of(document)
            if not name and (kind := unread.kind_of(document)):
                raise InvalidInput(f"{document.name} is {kind}, which Mossbook does not read.")
            # Codex's reader takes any messages with a role. In a folder, those may be a project's test data.
            if name or (was_named and document.is_json):
                reading = Reading(document, tally, may_ask=False)
                turns = agent_transcripts.turns_in(name or codex.HOST, reading, with_rewound=False)
                apart = attrgetter("session" if name == aider.HOST else "host")
                found += [list(each) for _, each in groupby(turns, apart)]
    if tally.problems and not found:
        raise InvalidInput(tally.problems[0])
    return found


def _format_of(document: SourceFile) -> str | None:
    return next((each.name for each in agent_transcripts.FORMATS if each.recognises(document)), None)


def _is_chat(document: SourceFile) -> bool:
    try:
        return bool(_format_of(document))
    except InvalidInput:
        return True  # so that reading it says what is wrong
