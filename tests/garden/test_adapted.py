"""What an adapter keeps is another program's data."""

import pytest

from mossbook import InvalidInput
from mossbook.adapters.anthropic import MemoryTool
from mossbook.adapters.langgraph import MossbookStore
from tests.garden.actions import delete, merge, plan, stored, update

TEXT = "The user likes green tea."


def write_files(book):
    for name in "ab":
        MemoryTool(book).call({"command": "create", "path": f"/memories/{name}.md", "file_text": TEXT})


def put_items(book):
    for user in ("ana", "ben"):
        MossbookStore(book).put(("users", user), "drink", {"text": TEXT})


@pytest.fixture(params=[write_files, put_items])
def adapted(request, keyword_book):
    request.param(keyword_book)
    return [hit.memory.id for hit in keyword_book.recall()]


def test_planners_leave_it_alone(keyword_book, adapted, clock):
    changes = keyword_book.audit()
    clock.advance(days=400)
    report = keyword_book.garden.run()
    assert (len(adapted), report.filed, keyword_book.audit()) == (2, [], changes)
    assert keyword_book.garden.health().concerns == []


def test_no_plan_may_change_it_though_one_may_link_to_it(keyword_book, adapted):
    (own,) = stored(keyword_book, "Tea is served at four")
    for action in (update(adapted[0], text="Coffee"), merge(own, adapted[0]), delete(adapted[0])):
        with pytest.raises(InvalidInput, match="which plans do not change"):
            keyword_book.garden.apply(plan(action))
    assert keyword_book.garden.apply(plan(update(own, relatedIds=adapted))).memory_ids == [own]
