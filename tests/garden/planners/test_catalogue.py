import pytest

from mossbook import InvalidInput
from tests.garden.actions import copies, merge, peek, plan, stored


def deleted(book):
    return {
        each for action in book.garden.plan("cleanup").to_dict()["actions"] for each in action["deleteIds"]
    }


# Worked out from the formula with awk.
@pytest.mark.parametrize(
    ("days", "importance", "accesses", "expected", "band"),
    [
        (0, "high", 1, 0.830038, "hot"),
        (0, "high", 150, 1.0, "hot"),
        (0, "medium", 0, 0.666667, "warm"),
        (30, "medium", 0, 0.413818, "cool"),
        (15, 0.8, 10, 0.613194, "warm"),
        (90, "low", 3, 0.213324, "cold"),
    ],
)
def test_priority_follows_the_formula(book, clock, days, importance, accesses, expected, band):
    (memory,) = stored(book, "A note", importance=importance)
    for _ in range(accesses):
        book.get(memory)
    clock.advance(days=days)
    planned = book.garden.plan("decay")
    book.garden.apply(planned)
    after = peek(book, memory)
    assert after.priority == pytest.approx(expected, abs=2e-6)
    assert (after.sleep_cycles, after.version, f"({band})" in planned.actions[0].reason) == (1, 1, True)


def test_a_superseded_memory_goes_cold_once(book):
    (old,) = stored(book, "Port 80", importance="high")
    book.remember("Port 443", supersedes=[old])
    for _ in range(2):
        book.garden.apply(book.garden.plan("decay"))
    assert (peek(book, old).priority, peek(book, old).sleep_cycles) == (0, 1)


def test_successive_decays_reach_every_memory(book, clock):
    ids = stored(book, *(f"Note {number}" for number in range(6)))
    for _ in range(6):
        planned = book.garden.plan("decay", budget=2)
        book.garden.apply(planned)
        clock.advance(hours=1)
    assert [peek(book, each).sleep_cycles for each in ids] == [2] * 6
    assert (planned.coverage.examined, planned.coverage.total) == (2, 6)


def test_cleanup_recommends_the_faded_the_superseded_and_the_unused(book, clock):
    (faded,) = stored(book, "Faded", importance="low")
    unused, read, old = stored(book, "Unused", "Read lately", "Old")
    book.remember("New", supersedes=[old])
    assert deleted(book) == {old}
    clock.advance(days=60)
    book.get(read)
    assert deleted(book) == {old, faded}
    clock.advance(days=30)
    assert deleted(book) == {old, faded, unused}


def test_cleanup_spares_what_must_stay(book, open_book, clock, home):
    for fields in (
        {"tags": ["safety-critical"]},
        {"tags": ["preference"]},
        {"tags": ["#CRITICAL_DECISION"]},
        {"stability": "canonical"},
        {"type": "decision"},
    ):
        book.remember(f"Kept: {fields}", importance="low", **fields)
    (home / "history.jsonl").write_text('{"content": "Imported", "importance": "low"}\n')
    book.import_from(home / "history.jsonl")
    (cited,) = stored(book, "Cited from another space", importance="low")
    open_book(space="other").remember("Cites it", related=[cited])
    clock.advance(days=400)
    assert (book.count(), deleted(book)) == (7, set())


def test_a_merge_link_does_not_keep_its_source_and_an_accepted_deletion_is_not_repeated(book):
    target, source = stored(book, "One", "Two")
    book.garden.apply(plan(merge(target, source)))
    assert deleted(book) == {source}
    book.garden.apply(book.garden.plan("cleanup"), deletions="archive")
    assert deleted(book) == set()


def test_planning_writes_nothing_and_a_healthy_store_gives_nothing(book):
    assert book.garden.plan("decay").actions == []
    stored(book, "Backups last a month", "Our mascot is an otter")
    changes = book.audit()
    for operation in ("consolidation", "cleanup", "repair"):
        assert book.garden.plan(operation).to_dict()["actions"] == []
    assert book.audit() == changes


def test_scope_and_budget_limit_a_plan(keyword_book):
    tabs, otters = copies(keyword_book, "Indent with tabs"), copies(keyword_book, "Otters hold hands")

    def targets(**options):
        return [action.ids[0] for action in keyword_book.garden.plan(**options).actions]

    assert targets(scope={"query": "otters"}) == targets(scope="otters") == otters[:1]
    assert targets(scope={"seedIds": tabs[1:]}) == tabs[:1]
    assert targets(scope={"filters": {"type": "goal"}}) == []
    assert targets(budget=1) == tabs[:1]
    assert "1 more did not fit" in keyword_book.garden.plan(budget=1).notices[-1]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"operation": "consolidate"}, "Did you mean 'consolidation'"),
        ({"budget": -1}, "budget must be"),
        ({"scope": {"seeds": []}}, "Did you mean 'seedIds'"),
        ({"scope": {"filters": {"space": "*"}}}, "current space"),
    ],
)
def test_bad_arguments_are_explained(book, options, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        book.garden.plan(**options)
