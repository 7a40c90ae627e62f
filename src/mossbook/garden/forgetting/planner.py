"""The `forgetting` planner."""

from itertools import chain

from mossbook.garden.forgetting import traces
from mossbook.garden.forgetting.archiving import idle
from mossbook.garden.forgetting.cycle import cycle
from mossbook.garden.forgetting.definitions import definitions
from mossbook.garden.forgetting.gists import gists
from mossbook.garden.plan import Coverage
from mossbook.garden.planning import Planning
from mossbook.knowledge.terms import lexicon_of
from mossbook.text.display import counted


def plan_forgetting(planning: Planning) -> None:
    """What keeps knowledge comes before what archives its source, so that a budget can lose nothing."""
    survey = planning.survey
    with survey.workspace.reading() as (reader, spaces):
        lexicon = lexicon_of(survey.workspace, reader, spaces)
        spent = traces.finished(survey.workspace, reader, spaces, asked=True)
        for action in chain(
            traces.skills_from(reader, spaces, spent),
            gists(survey, lexicon),
            definitions(survey, lexicon),
            cycle(survey, lexicon),
            idle(survey),
        ):
            planning.offer(action)
    if spent:
        planning.notices.append(
            f"No plan erases traces. `mossbook garden run` would erase {counted(len(spent), 'trace')}."
        )
    planning.coverage = Coverage(len(survey.memories), len(survey.memories), "memories")
