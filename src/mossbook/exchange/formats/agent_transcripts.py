"""Claude Code's and Codex's transcripts. What is kept, and its keys, are the same as a hook's."""

from functools import partial

from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import Format, Found, Item, Reading
from mossbook.transcripts import Turn, claude_code, codex, session_handle
from mossbook.transcripts.reader import Conversation
from mossbook.transcripts.turns import TOOL_OUTPUT


def _read(host: str, reading: Reading) -> Found:
    conversation = Conversation(reading.document.path.name, host)
    unknown: set[str] = set()
    for line, entry in reading.objects():
        if ignored := conversation.add(entry, line, line):
            reading.tally.skip("records of unknown types" if ignored.is_unknown else ignored.reason)
            if ignored.is_unknown and ignored.reason not in unknown:
                unknown.add(ignored.reason)
                reading.tally.notice(f"{reading.document.place(line)}: {ignored.reason}, passed over.")
        yield from _items(conversation.take(), reading)
    conversation.finish()
    yield from _items(conversation.take(), reading)


def _items(turns: list[Turn], reading: Reading) -> Found:
    for turn in turns:
        if turn.role != "user" and not turn.is_final:
            reading.tally.skip("remarks between tool calls" if turn.text else TOOL_OUTPUT.reason)
            continue
        fields = {
            "content": turn.text,
            "type": "message",
            "author": turn.role,
            "session": session_handle(turn.host, turn.session),
            "source": turn.host,
            "occurred_at": turn.at,
        }
        yield Item(reading.document.place(turn.end), turn.source_key, fields, folder=turn.cwd)


def _is_claude_code(document: SourceFile) -> bool:
    return any(map(claude_code.wrote, document.sample))


def _is_codex(document: SourceFile) -> bool:
    return any(map(codex.wrote, document.sample))


CLAUDE_CODE = Format(
    claude_code.HOST, "Claude Code's transcripts", _is_claude_code, partial(_read, claude_code.HOST)
)
CODEX = Format(codex.HOST, "Codex's transcripts", _is_codex, partial(_read, codex.HOST))
