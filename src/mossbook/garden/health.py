"""The health report: what is wrong with a space's memories, and what would mend it. It asks no judge."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain

from mossbook.bank import checks
from mossbook.core import limits
from mossbook.core.errors import ModelError
from mossbook.core.memory import Memory, is_live
from mossbook.core.plain import Plain
from mossbook.garden.code import outgrown
from mossbook.garden.compare import rules
from mossbook.garden.compare.pairs import DUPLICATE, candidates
from mossbook.garden.conflicts import open_conflicts
from mossbook.garden.planners.consolidation import exact_merges
from mossbook.garden.planners.priority import age_in_days, band_counts, deletions
from mossbook.garden.planners.repair import repairable
from mossbook.garden.plans.model import MOST_ACTIONS, Plan
from mossbook.garden.survey import Planning, Scope, Survey, Symptom
from mossbook.store.protocol import QUERIES_KEPT
from mossbook.text.display import counted, one_line
from mossbook.text.language import is_small_talk
from mossbook.workspace.workspace import Workspace

KINDS = {
    "conflict": "Open conflicts",
    "noisy": "Often retrieved, rarely relevant",
    "duplicate": "Candidates for merging",
    "outdated_summary": "Summaries of facts that changed",
    "stale_code": "About code that is gone or has moved",
    "broken_link": "Links to archived memories",
    "similar_tags": "Tags that mean the same",
    "expired": "Expired",
    "goal_due": "Goals due for review",
    "stale_document": "Stale documents",
    "unanswered": "Unanswered queries",
    "often_revised": "Constantly revised",
    "unused": "Candidates for archiving",
    "long_irrelevant": "Not relevant for 24 months",
    "never_retrieved": "Never retrieved",
}
LISTED = 50  # of each kind

_COMPARED = 5_000  # the latest; a consolidation plan compares them all
_SETTLING_DAYS, _GOAL_DAYS, _IRRELEVANT_DAYS = 30, 90, 730
_REWORDINGS, _REWORDING_DAYS = 5, 30
_ASKED, _ASKING_DAYS = 2, 90


@dataclass(frozen=True, slots=True)
class Concern(Plain):
    kind: str  # one of `KINDS`
    detail: str
    ids: list[str]
    remedy: Plan | None = None  # where there is one that nobody has rejected


@dataclass(frozen=True, slots=True, kw_only=True)
class Health(Plain):
    space: str
    memories: int  # live ones
    archived: int
    bands: dict[str, int]  # live memories by priority: hot, warm, cool, cold
    counts: dict[str, int]  # concerns of each kind, listed or not
    concerns: list[Concern]
    notices: list[str] = field(default_factory=list)


def health(workspace: Workspace, scope: Scope) -> Health:
    survey = Survey(workspace, scope)
    found: dict[str, list[Symptom]] = {kind: [] for kind in KINDS}
    for symptom in chain.from_iterable(check(survey) for check in _CHECKS):
        found[symptom.kind].append(symptom)
    live = [each for each in survey.counted if is_live(each, survey.now)]
    return Health(
        space=survey.space,
        memories=len(live),
        archived=sum(each.status == "archived" for each in survey.counted),
        bands=band_counts(live, survey.now),
        counts={kind: len(listed) for kind, listed in found.items() if listed},
        concerns=[_concern(survey, each) for listed in found.values() for each in listed[:LISTED]],
        notices=survey.notices,
    )


def tags_in_use(workspace: Workspace) -> dict[str, int]:
    with workspace.reading() as (reader, spaces):
        counts = reader.tag_counts(spaces.in_scope)
    return dict(sorted(counts.items(), key=lambda each: (-each[1], each[0])))


def _concern(survey: Survey, symptom: Symptom) -> Concern:
    planning = Planning(survey, min(max(limits.PLAN_BUDGET, len(symptom.actions)), MOST_ACTIONS))
    for action in symptom.actions:
        planning.offer(action)
    remedy = planning.plan(KINDS[symptom.kind]) if planning.actions else None
    return Concern(symptom.kind, symptom.detail, symptom.ids, remedy)


def _conflicts(survey: Survey) -> Iterator[Symptom]:
    for each in open_conflicts(survey.workspace):
        ids = [each.earlier.id, each.later.id]
        if any(memory_id in survey.revisions for memory_id in ids):
            yield Symptom("conflict", each.reason or "They contradict each other.", ids)


def _duplicates(survey: Survey) -> Iterator[Symptom]:
    copies: set[str] = set()
    for action in exact_merges(survey):
        copies.update(action.ids[1:])
        yield Symptom("duplicate", action.reason, action.ids, [action])
    try:
        pairs, _ = candidates(
            survey, [each for each in survey.live[-_COMPARED:] if each.id not in copies], DUPLICATE
        )
    except ModelError as error:
        survey.notices.append(f"Only exact duplicates were looked for. {error}")
        return
    if len(survey.live) > _COMPARED:
        survey.notices.append(f"Only the latest {_COMPARED:,} memories were compared by meaning.")
    for pair in pairs:
        one, other = pair.one.memory, pair.other.memory
        is_linked = any(link.id in (one.id, other.id) for link in one.related + other.related)
        is_settled = is_linked or survey.kept_apart(one, other)
        if not is_settled and rules.could_merge(one, other, survey.now.tzinfo):
            detail = (
                f"Similarity {pair.closeness:.2f}. A consolidation plan asks the judge whether they are one."
            )
            yield Symptom("duplicate", detail, [one.id, other.id])


def _unused(survey: Survey) -> Iterator[Symptom]:
    live = {each.id for each in survey.live}
    for action in deletions(survey):
        if action.ids[0] in live:
            yield Symptom("unused", action.reason, action.ids, [action])


def _neglected(survey: Survey) -> Iterator[Symptom]:
    def days(*moments: datetime | None) -> int:
        return int(age_in_days(max(filter(None, moments)), survey.now))

    for each in survey.live:
        if each.type == "goal" and (idle := days(each.updated_at, each.last_relevant_date)) >= _GOAL_DAYS:
            yield Symptom("goal_due", f"Untouched for {idle} days. Is it still an aim?", [each.id])
        if (idle := days(each.created_at, each.last_relevant_date)) >= _IRRELEVANT_DAYS:
            yield Symptom("long_irrelevant", f"Not marked relevant for {idle:,} days.", [each.id])
        if not each.retrieved_count and (idle := days(each.created_at)) >= _SETTLING_DAYS:
            yield Symptom("never_retrieved", f"No query has found it in {idle:,} days.", [each.id])


def _often_revised(survey: Survey) -> Iterable[Symptom]:
    def wordings(versions: Iterable[Memory]) -> int:
        return len(
            {each.content for each in versions if age_in_days(each.updated_at, survey.now) <= _REWORDING_DAYS}
        )

    with survey.workspace.store.reading() as reader:
        counts = {
            memory.id: wordings(each.memory for each in reader.history(memory.id))
            for memory in survey.live
            if memory.version >= _REWORDINGS
        }
    advice = "Split what keeps changing from what does not."
    return [
        Symptom("often_revised", f"{count} wordings in {_REWORDING_DAYS} days. {advice}", [memory_id])
        for memory_id, count in counts.items()
        if count >= _REWORDINGS
    ]


def _stale_documents(survey: Survey) -> Iterator[Symptom]:
    documents = checks.stale(survey.workspace)
    survey.notices += documents.notices
    for each in documents:
        owner = f" Its owner is {each.owner}." if each.owner else ""
        yield Symptom("stale_document", f"{each.path} was last updated {each.days:,} days ago.{owner}", [])


def _unanswered(survey: Survey) -> Iterator[Symptom]:
    """Those whose latest asking still found nothing."""
    with survey.workspace.store.reading() as reader:
        queries = reader.queries(survey.space_ids, limit=QUERIES_KEPT)
    misses: Counter[str] = Counter()
    for query in reversed(queries):
        question = one_line(query.text, 160).casefold().rstrip("?.! ")
        if query.strong or query.relevant:
            del misses[question]
        elif question and age_in_days(query.at, survey.now) <= _ASKING_DAYS:
            misses[question] += 1
    for question, count in misses.most_common():
        if count >= _ASKED and not is_small_talk(question):
            yield Symptom(
                "unanswered", f"Asked {counted(count, 'time')} without a strong match: {question}", []
            )


_CHECKS = (
    _conflicts,
    repairable,
    outgrown,
    _duplicates,
    _unused,
    _neglected,
    _often_revised,
    _stale_documents,
    _unanswered,
)
