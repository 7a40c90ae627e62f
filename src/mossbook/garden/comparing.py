"""Sorting close pairs into duplicates, contradictions and the merely related."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import tzinfo

from mossbook.core.errors import ModelError
from mossbook.core.memory import Memory
from mossbook.garden import likeness
from mossbook.garden.judging import Pair, Verdict, Verdicts, ready
from mossbook.garden.neighbours import ClosePair, close_pairs
from mossbook.garden.plan import Coverage
from mossbook.garden.planning import Survey
from mossbook.text.display import counted

JUDGED_IN_A_RUN = 250  # pairs
CANDIDATE = 0.5  # the least closeness of a pair that is looked at
DUPLICATE = 0.7  # and of one that may be merged

_BATCH = 10


@dataclass(frozen=True, slots=True)
class Compared:
    one: Memory
    other: Memory
    closeness: float
    could_merge: bool
    could_conflict: bool

    @property
    def pair(self) -> Pair:
        return self.one, self.other


@dataclass(slots=True)
class Comparison:
    """Each list has the closest pair first."""

    same: list[tuple[Compared, Verdict]] = field(default_factory=list)
    contrary: list[tuple[Compared, Verdict]] = field(default_factory=list)
    related: list[Compared] = field(default_factory=list)
    coverage: Coverage | None = None
    notices: list[str] = field(default_factory=list)


def candidates(
    survey: Survey, memories: Sequence[Memory], least: float = CANDIDATE
) -> tuple[list[ClosePair], int]:
    claims = [survey.revisions[each.id] for each in memories if likeness.is_claim(each)]
    return close_pairs(survey.workspace, claims, least) if len(claims) > 1 else ([], 0)


def compare(survey: Survey, memories: Sequence[Memory]) -> Comparison:
    comparison, workspace = Comparison(), survey.workspace
    try:
        pairs, unembedded = candidates(survey, memories)
        if unembedded:
            comparison.notices.append(
                f"Not embedded yet, and so not compared: {counted(unembedded, 'memory')}. "
                "`mossbook doctor --repair` embeds them."
            )
        comparison.coverage = Coverage(0, len(pairs), "close pairs")
        if pairs:
            judge = ready(workspace, workspace.models.judge)
            verdicts = Verdicts(judge, workspace.settings.state_folder, survey.space_ids)
            _sort(comparison, _judged(survey, pairs, verdicts), verdicts, len(pairs))
    except ModelError as error:
        comparison.notices.append(
            f"Only exact duplicates were merged, and contradictions were not looked for: "
            f"that needs the embedder and the judge model. {error}"
        )
    return comparison


def _judged(survey: Survey, pairs: Sequence[ClosePair], verdicts: Verdicts) -> list[Compared]:
    """As many as one run may ask about. What was judged before costs nothing, so each run gets further."""
    covered, asking = [], list[Pair]()
    for close in pairs:
        each = _guarded(close, survey.now.tzinfo)
        if (each.could_merge or each.could_conflict) and not verdicts.known(each.pair):
            if len(asking) == JUDGED_IN_A_RUN:
                break
            asking.append(each.pair)
        covered.append(each)
    try:
        for start in range(0, len(asking), _BATCH):
            verdicts.ask(asking[start : start + _BATCH])
            if survey.progress:
                survey.progress(min(start + _BATCH, len(asking)), len(asking))
    finally:
        if asking:
            verdicts.save()
    return covered


def _guarded(close: ClosePair, zone: tzinfo | None) -> Compared:
    one, other = close.one.memory, close.other.memory
    is_open = other.id not in one.disputed_by
    return Compared(
        one,
        other,
        close.closeness,
        could_merge=close.closeness >= DUPLICATE and likeness.could_merge(one, other, zone),
        could_conflict=is_open and likeness.could_conflict(one, other, close.closeness),
    )


def _sort(comparison: Comparison, covered: Sequence[Compared], verdicts: Verdicts, total: int) -> None:
    for each in covered:
        verdict = verdicts.known(each.pair)
        if verdict and each.could_merge and verdict.is_same:
            comparison.same.append((each, verdict))
        elif verdict and each.could_conflict and verdict.is_contrary:
            comparison.contrary.append((each, verdict))
        elif each.other.id not in each.one.disputed_by:
            comparison.related.append(each)
    comparison.coverage = Coverage(len(covered), total, "close pairs")
    if len(covered) < total:
        comparison.notices.append(
            f"Covered the closest {len(covered):,} of {total:,} pairs. The next plan goes on from there."
        )
