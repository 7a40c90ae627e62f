"""Keeping what was learned. Each thing is stored once, and what a person threw out stays out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from mossbook.core.errors import ModelError
from mossbook.core.event import Note
from mossbook.core.ids import digest
from mossbook.core.memory import LEARNED_TAG, RECURRING, Memory, is_live
from mossbook.core.plain import Plain
from mossbook.core.records import Record, RecordKind
from mossbook.core.space import GLOBAL
from mossbook.learning import candidates
from mossbook.learning.statements import Statement, lasting, statements
from mossbook.text.secrets import redact, without_private
from mossbook.text.sketch import Sketch, is_said, share_of, sketch, sketches
from mossbook.transcripts import own_words
from mossbook.workspace.workspace import Workspace

if TYPE_CHECKING:  # every prompt comes this way, and few need the write path
    from mossbook.journal.edit import Edit

_EVERYWHERE = (
    r"(?i)\b(?:in|for|across|on) (?:all|every|any)(?: of)?(?: my| our)? (?:projects?|repos?|repositor\w+)\b"
)
_COVERED = 0.7  # of a candidate's keywords in one memory, which has then most likely been stored for it
_OCCURRENCES = 20
# A prompt asks for the job, and a fix names only the command.
_PURPOSES = {
    "run the tests": "test pytest unittest vitest jest mocha rspec phpunit tox nox",
    "run the type checker": "mypy pyright tsc typecheck",
    "lint the code": "lint eslint pylint golangci-lint ruff flake8 clippy rubocop",
    "format the code": "format fmt gofmt black prettier",
    "build the project": "build compile",
    "install the dependencies": "install",
    "start the services": "compose",
}


@dataclass(frozen=True, slots=True)
class Learned(Plain):
    stored: list[Memory] = field(default_factory=list)
    suggested: list[str] = field(default_factory=list)  # quotes that await judgement
    notices: list[str] = field(default_factory=list)


class _DryRun(Exception):
    """Rolls a transaction back."""


def source_key(kind: str, key: str) -> str:
    """Of the memory and the record that a rule, fix or log leaves."""
    return f"learned:{kind}:{digest(key)}"


def _rule_key(text: str) -> str:
    return source_key("rule", str(sketch(text) or text))


def _purposes(fix: str) -> list[str]:
    worked = set(fix.rpartition("; `")[2].partition("`")[0].split())
    return [job for job, names in _PURPOSES.items() if not worked.isdisjoint(names.split())]


class Learner:
    """Learns from one conversation. `learned` gathers the results."""

    def __init__(
        self,
        workspace: Workspace,
        session: str,
        host: str,
        *,
        group: str | None = None,
        dry_run: bool = False,
    ) -> None:
        self._workspace, self._session, self._host = workspace, session, host
        self._group, self._dry_run = group, dry_run
        self.learned = Learned()
        self.dropped: list[Memory] = []  # said again, after a person archived or replaced them

    def hear(self, message: str, at: datetime | None = None, *, suggest: bool = True) -> None:
        """Take in what the person typed. Suggesting needs the model, and works less well without."""
        text = without_private(own_words(message))
        at = at or self._workspace.now()  # one moment for all of them, so that none is taken for the newer
        for each in self._statements(text, suggest):
            words, secrets = redact(each.text)
            said = sketch(words)
            if is_said(said, self._workspace.instructions) or not (each.explicit or suggest):
                continue
            if each.explicit:
                self._keep_rule(each, said, at, self._occurrence(text))
            elif not secrets and not self._is_stored(words, said, loosely=True):
                self._suggest(words, redact(each.quote)[0], said, at)

    def keep_change(self, old: Memory, text: str, message: str, at: datetime) -> None:
        """Store a sentence of the message as a rule that may replace the old one."""
        from mossbook.recall.changes import Pair, note

        count = len(self.learned.stored)
        self._keep_rule(Statement(text, text, True, 1.0), sketch(text), at, self._occurrence(message))
        note(self._workspace, [Pair(old, each) for each in self.learned.stored[count:]])

    def take_back(self, message: str) -> None:
        """Archive the rules that only a rewound message taught. They can be learned again."""
        text = without_private(own_words(message))
        taught = [*(each.text for each in statements(text) if each.explicit), *lasting(text)]
        keys = list(dict.fromkeys(_rule_key(redact(each)[0]) for each in taught))
        if not keys:
            return
        seen = self._occurrence(text)
        with self._editing("person") as edit:
            for key in keys:
                record, memory, _ = self._earlier(edit, key)
                if not (record and memory and seen in record.value["occurrences"]):
                    continue
                if others := [each for each in record.value["occurrences"] if each != seen]:
                    edit.writer.put_record(replace(record, value={**record.value, "occurrences": others}))
                elif memory.version == record.value["version"] and is_live(memory, edit.now):
                    gone = replace(memory, status="archived", source_key=None)
                    edit.revise(gone, "The conversation was rewound.")
                    edit.writer.delete_record([record.space_id], record.kind, key)

    def note(self, notes: Sequence[Note]) -> None:
        """Take in what was done, and what worked."""
        if notes:
            with self._editing("agent") as edit:
                for each in notes:
                    self._keep_note(edit, each)

    def _statements(self, text: str, suggest: bool) -> list[Statement]:
        if suggest and not self._workspace.models.keywords_only:
            with suppress(ModelError):
                return statements(text, self._workspace.models.embedder())
        return statements(text)

    def _occurrence(self, message: str) -> str:
        """A rewound message comes with its slash command, and a heard one without."""
        words = message.split()
        return digest(" ".join([self._session, *words[message.startswith("/") :]]))[:16]

    def _keep_rule(self, statement: Statement, said: Sketch, at: datetime, seen: str) -> None:
        text, secrets = redact(statement.text)
        key = _rule_key(text)
        space = GLOBAL if re.search(_EVERYWHERE, statement.quote) else None
        with self._workspace.reading() as (reader, spaces):
            is_new = not reader.record(spaces.in_scope, RecordKind.LEARNED, key)
        if is_new and self._is_stored(text, said):
            return
        with self._editing("person") as edit:
            record, memory, was_kept = self._earlier(edit, key)
            if memory and not is_live(memory, edit.now):
                self.dropped.append(memory)
            elif record and (earlier := record.value["occurrences"]) and seen not in earlier:
                occurrences = [*earlier, seen][:_OCCURRENCES]
                edit.writer.put_record(replace(record, value={**record.value, "occurrences": occurrences}))
            elif not was_kept:
                given = {"category": "procedural", "author": "user", "space": space, "occurred_at": at}
                notes = candidates.source_note(statement.quote)
                self._create(edit, key, "rule", {**given, "content": text, "context_notes": notes}, [seen])
                if secrets:
                    self.learned.notices.append(f"Secrets were redacted: {', '.join(secrets)}.")

    def _keep_note(self, edit: "Edit", note: Note) -> None:
        from mossbook.journal import fields

        key, is_fix = source_key(note["kind"], note["key"]), note["kind"] == "fix"
        given = {
            "content": note["text"],
            "summary": note["summary"],
            "context_notes": note["quote"],
            "extra": note["details"],
        }
        seen = digest(f"{self._session} {note['occurrence']}")[:16]
        record, memory, was_kept = self._earlier(edit, key)
        if not was_kept:
            fix = {"category": "procedural", "surface_tags": _purposes(note["text"])}
            own = fix if is_fix else {"type": "log", "importance": "low"}
            self._create(edit, key, note["kind"], {**given, **own, "occurred_at": note["at"]}, [seen])
            return
        if not (record and memory and is_live(memory, edit.now)):
            return
        occurrences = list(dict.fromkeys([*record.value["occurrences"], seen]))[:_OCCURRENCES]
        value = {**record.value, "occurrences": occurrences}
        if memory.version == value["version"]:  # or else someone has edited it, and their words stand
            recurring = {"importance": RECURRING} if len(occurrences) > 1 else {}
            checked = fields.check(recurring if is_fix else given, edit.now)[0]
            after = fields.revised(memory, checked)
            after = replace(after, summary=checked.get("summary") or after.summary)  # still the request
            if after != memory:
                edit.revise(after, "It happened again." if is_fix else "The work went on.")
                value["version"] += 1
        edit.writer.put_record(replace(record, value=value))

    def _earlier(self, edit: "Edit", key: str) -> tuple[Record | None, Memory | None, bool]:
        """Its record, its memory unless that was purged, and whether it counts as learned before."""
        record = edit.writer.record(edit.spaces.in_scope, RecordKind.LEARNED, key)
        current = record and edit.writer.current([record.value["id"]]).get(record.value["id"])
        if not record or not current:
            return record, None, record is not None
        if record.value["in_bulk"] and not current.memory.source_key:  # undoing a whole run rejects nothing
            return None, None, False
        is_here = current.space_id in edit.spaces.in_scope
        return record, edit.adopt(current) if is_here else None, True

    def _create(
        self, edit: "Edit", key: str, kind: str, given: dict[str, Any], occurrences: Sequence[str] = ()
    ) -> None:
        from mossbook.journal.write import draft

        source = {"session": self._session, "source": self._host, "source_key": key}
        new = draft({**given, **source, "tags": [LEARNED_TAG, kind]}, edit.workspace.origin, edit.now)
        memory = edit.create(new.memory, entry=new.entry)
        value = {
            "id": memory.id,
            "version": 1,
            "in_bulk": bool(self._group),
            "occurrences": list(occurrences),
        }
        space_id = edit.spaces.ensure(edit.writer, memory.space).id
        edit.writer.put_record(
            Record(space_id=space_id, kind=RecordKind.LEARNED, key=key, value=value, updated_at=edit.now)
        )
        self.learned.stored.append(memory)

    def _suggest(self, text: str, quote: str, said: Sketch, at: datetime) -> None:
        self.learned.suggested.append(quote)
        if not self._dry_run:
            notice = candidates.note(self._workspace, said, self._session, at, text, quote, self._group)
            self.learned.notices.extend(filter(None, [notice]))

    def _is_stored(self, text: str, said: Sketch, *, loosely: bool = False) -> bool:
        from mossbook.recall.filters import INJECTABLE
        from mossbook.recall.search import Options, search

        filters = {
            **INJECTABLE,
            "type": [each for each in INJECTABLE["type"] if each not in ("log", "message")],
        }
        found = search(self._workspace.by_keywords(), text, filters, Options(limit=5, catch_up_seconds=None))
        lines = [line for hit in found.hits() for line in sketches(hit.memory.content[:5_000])]
        return is_said(said, lines) or (loosely and any(share_of(said, each) >= _COVERED for each in lines))

    @contextmanager
    def _editing(self, origin: str) -> Iterator["Edit"]:
        from mossbook.journal.edit import editing
        from mossbook.journal.write import embed_written

        workspace, count = replace(self._workspace, origin=origin), len(self.learned.stored)
        try:
            with (
                suppress(_DryRun),
                editing(
                    workspace, "learn", group=self._group, within=[GLOBAL] * (origin == "person")
                ) as edit,
            ):
                yield edit
                if self._dry_run:
                    raise _DryRun
        except BaseException:
            del self.learned.stored[count:]
            raise
        stored = self.learned.stored
        stored[:] = [edit.written[each.id].memory if each.id in edit.written else each for each in stored]
        if not workspace.models.is_cold:  # a hook must not load the model for this
            embed_written(workspace, edit)
