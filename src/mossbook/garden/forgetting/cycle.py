"""The chapter cycle. Each leaves a dormant summary, which is how the next knows where to begin."""

from collections.abc import Iterator, Sequence

from mossbook.core import limits
from mossbook.core.ids import digest
from mossbook.core.memory import STATUSES, Memory
from mossbook.core.selection import Selection
from mossbook.garden.forgetting.archiving import archived, is_forgettable
from mossbook.garden.forgetting.patterns import PATTERN, patterns
from mossbook.garden.plan import Action, Routine
from mossbook.garden.planning import Survey
from mossbook.knowledge.episodes import FORGOTTEN, chapter_key, chapter_of, is_on_record
from mossbook.recall.lexicon import Lexicon
from mossbook.recall.naming import detail
from mossbook.store.protocol import walk
from mossbook.text.display import counted, one_line

CHAPTERS_IN_A_CYCLE = 5

CLOSES = "closes_chapters"  # a key of the summary's `extra`


def cycle(survey: Survey, lexicon: Lexicon) -> Iterator[Action]:
    """A backlog of several cycles is taken as one."""
    chapters = _chapters(survey)
    if not chapters:
        return
    selection = Selection(spaces=survey.space_ids, statuses=STATUSES, types=("summary",))
    summaries = [each.memory for each in walk(lexicon.reader, selection)]
    closers = {key: each for each in summaries for key in _closed_by(each)}
    pending = [key for key in chapters if key not in closers]
    due = pending[: len(pending) - len(pending) % CHAPTERS_IN_A_CYCLE]
    entries = [entry for key in due for entry in chapters[key]]
    left, late = _still_active(chapters, closers)
    if due:
        known = {key: each for each in summaries if (key := detail(each, PATTERN))}
        yield from patterns(sorted(late + entries, key=lambda each: each.occurred_at), lexicon, known)
        yield _closing([chapter_of(chapters[key][0]) or key for key in due], entries)
    for entry in left + (late + entries if due else []):
        if is_forgettable(entry) and FORGOTTEN not in entry.extra:  # what was restored stays
            yield archived(
                entry, "cycle", f"Its chapter was closed by the {CHAPTERS_IN_A_CYCLE}-chapter cycle."
            )


def _chapters(survey: Survey) -> dict[str, list[Memory]]:
    """The entries of each, in the order in which the chapters began."""
    entries = (
        each
        for each in survey.memories
        if each.type in ("log", "decision")
        and each.origin in ("person", "agent")
        and is_on_record(each, survey.now)
    )
    found: dict[str, list[Memory]] = {}
    for entry in sorted(entries, key=lambda each: each.occurred_at):
        if key := chapter_key(chapter_of(entry)):
            found.setdefault(key, []).append(entry)
    return found


def _closed_by(summary: Memory) -> list[str]:
    names = summary.extra.get(CLOSES)
    return [chapter_key(str(each)) for each in names] if isinstance(names, list) else []


def _still_active(
    chapters: dict[str, list[Memory]], closers: dict[str, Memory]
) -> tuple[list[Memory], list[Memory]]:
    """Of closed chapters: what a budget left over, and what was added since, which waits for the next cycle.

    A cycle whose summary is archived was undone, and its chapters are left alone.
    """
    left, late = list[Memory](), list[Memory]()
    for key, entries in chapters.items():
        if (closer := closers.get(key)) and closer.status != "archived":
            linked = {link.id for link in closer.related}
            for entry in filter(is_forgettable, entries):
                (left if entry.id in linked or entry.updated_at < closer.created_at else late).append(entry)
    return left, late


def _closing(names: list[str], entries: Sequence[Memory]) -> Action:
    decided = sum(each.type == "decision" for each in entries)
    return Routine(
        type="CREATE",
        reason=f"{len(names)} chapters have gone by since the last cycle.",
        text=f"Chapters {one_line(', '.join(names))} are closed. "
        f"They had {counted(decided, 'decision')} and {counted(len(entries) - decided, 'log')}.",
        metadata={
            "type": "summary",
            "status": "dormant",
            "stability": "canonical",
            "sourceKey": f"cycle:{digest(' '.join(names))}",
            "derivedFromIds": [each.id for each in entries[: limits.LIST_ITEMS]],
            CLOSES: names,
        },
    )
