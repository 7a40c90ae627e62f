import pytest

from mossbook.garden.compare import pairs
from tests.garden.actions import copies, peek, plan, stored, update

DUPLICATES = [
    ("Prices are stored in cents.", "We store prices in cents."),
    ("The release is on 14 June.", "The release date is June 14."),
    ("The user has two children.", "The user has 2 kids."),
    ("Don't force-push to main.", "Never force-push to main."),
    ("The project lead is Maria.", "Maria leads the project."),
]
CONFLICTS = [
    ("Our shipping address is 12 Harbour Street.", "Our shipping address is 21 Harbour Street."),
    ("The project lead is Maria.", "The project lead is Daniel."),
    ("The team meeting is on Tuesday.", "The team meeting is on Thursday."),
    ("The app supports offline mode.", "The app does not support offline mode."),
    ("Uploads are limited to 10 MB.", "Uploads are limited to 10 GB."),
    ("Always squash commits before merging.", "Never squash commits when merging."),
    ("The primary region is eu-west-1.", "The primary region is us-east-2."),
    ("Maria owns the billing service.", "Daniel owns the billing service."),
]
COMPATIBLE = [
    ("The read timeout is 30 seconds.", "The write timeout is 10 seconds."),
    ("The user has visited Japan.", "The user has visited Peru."),
    ("Debug logging is enabled in staging.", "Debug logging is disabled in production."),
    ("get_user returns None for a missing row.", "get_users returns None for a missing row."),
    ("The proxy caches images.", "The proxy caches fonts."),
    ("The user is responsible for hiring.", "The user is responsible for the budget."),
    ("The user's wife is an architect.", "The user's brother is an architect."),
    ("Admins can delete projects.", "Guests cannot delete projects."),
    ("never push straight to main, open a PR.", "we always squash when merging PRs"),
    ("The user likes tea.", "The user likes green tea with honey."),
]
NEARLY = [
    ("Jon approved the budget.", "John approved the budget."),
    ("Ana owes Ben a lunch.", "Ben owes Ana a lunch."),
    ("Raise the limit from 5 to 10.", "Raise the limit from 10 to 5."),
    ("Run the sync with --force.", "Run the sync with --force-all."),
    ("The freezer is set to -18 degrees.", "The freezer is set to 18 degrees."),
    ("Write to ana@example.com about invoices.", "Write to anna@example.com about invoices."),
    ("Keep at least 3 replicas.", "Keep at most 3 replicas."),
    ("The fee is $40.", "The fee is €40."),
    ("The Wi-Fi password is sunFlower.", "The Wi-Fi password is SunFlower."),
    ("会议在周二举行。", "会议在周四举行。"),
    (
        "Der Bericht ist nicht fertig und wird morgen gelesen.",
        "Der Bericht ist fertig und wird morgen gelesen.",
    ),
]


@pytest.fixture(scope="module")
def models():
    """Loaded once for all the pairs."""
    from mossbook.workspace.models import Models
    from mossbook.workspace.settings import Settings

    return Models(Settings(model="default"))


@pytest.fixture
def book(store, clock, models):
    from mossbook.book import book_on
    from mossbook.operations.workspaces import open_full_workspace
    from mossbook.workspace.settings import load_settings

    with book_on(open_full_workspace(load_settings(), models=models, clock=clock)) as opened:
        yield opened


def outcome(book):
    kinds = [
        "merge" if each.type == "MERGE" else next(iter(each.metadata)) for each in book.garden.plan().actions
    ]
    return [each for each in kinds if each != "relatedIds"]


@pytest.mark.parametrize(
    ("pair", "expected"),
    [(each, ["merge"]) for each in DUPLICATES]
    + [(each, ["contradictsIds"]) for each in CONFLICTS]
    + [(each, []) for each in COMPATIBLE],
)
def test_duplicates_contradictions_and_compatible_statements_are_told_apart(book, pair, expected):
    stored(book, *pair)
    assert outcome(book) == expected


@pytest.mark.parametrize("pair", CONFLICTS[:4] + NEARLY)
def test_pitfall_06_texts_that_differ_in_a_particular_are_stored_and_never_merged(book, pair):
    stored(book, *pair)
    assert (book.count(), "merge" in outcome(book)) == (2, False)


def test_pitfall_08_nothing_is_retired_on_a_models_guess(book):
    ids = stored(book, *DUPLICATES[0], *CONFLICTS[0])
    report = book.garden.run()
    assert [peek(book, each).version for each in ids] == [1] * 4
    flag, _ = report.filed
    book.garden.accept(flag)
    assert (book.count(), len(book.garden.conflicts())) == (4, 1)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"occurred_at": "2025-01-06"}, {"occurred_at": "2025-02-03"}),
        ({"type": "log"}, {"type": "log"}),
        ({"type": "message", "occurred_at": "2025-01-06"}, {"type": "message", "occurred_at": "2025-01-06"}),
        ({"author": "ana"}, {"author": "ben"}),
        ({"extra": {"chapter": 1}}, {"extra": {"chapter": 2}}),
        ({}, {"epistemic": "deprecated"}),
        ({}, {"space": "global"}),
    ],
)
def test_the_same_words_in_other_circumstances_are_not_duplicates(book, one, other):
    for fields in (one, other):
        book.remember("I restarted the build server.", **fields)
    assert (book.count(), outcome(book)) == (2, [])


@pytest.mark.parametrize(
    ("text", "expected"), [("The lift broke yesterday.", []), ("Backups last a month.", ["merge"])]
)
def test_a_relative_date_means_another_day_when_said_on_another_day(book, clock, text, expected):
    for source in "ab":
        book.remember(text, source=source)
        clock.advance(days=7)
    assert outcome(book) == expected


def test_copies_and_paraphrases_merge_into_the_oldest_and_then_all_is_well(book, clock):
    oldest, _ = copies(book, DUPLICATES[0][0])
    clock.advance(days=1)
    stored(book, DUPLICATES[0][1])
    book.garden.apply(book.garden.plan())
    assert ([hit.memory.id for hit in book.recall()], book.garden.plan().actions) == ([oldest], [])


@pytest.mark.parametrize("settings", [{"judge": "none"}, {"model": "none"}])
def test_without_a_model_only_exact_duplicates_merge_and_the_plan_says_so(open_book, settings):
    book = open_book(settings=settings)
    target, _ = stored(book, "Otters hold hands.", "  otters hold hands\r\n")
    stored(book, *DUPLICATES[0])
    planned = book.garden.plan()
    assert [each.ids[0] for each in planned.actions] == [target]
    assert "Only exact duplicates" in planned.notices[0]


def test_a_plan_that_could_not_look_does_not_say_that_all_is_tidy(open_book):
    book = open_book(settings={"judge": "none"})
    stored(book, *DUPLICATES[0])
    assert "0 of 1 close pairs examined" in book.garden.plan().summary


def test_a_suspected_contradiction_is_called_one_and_pointed_to(book, cli):
    stored(book, *CONFLICTS[1])
    (filed,) = book.garden.run().filed
    assert "CONTRADICTION" in cli("garden", "inbox", filed.id).stdout
    assert "1 contradiction" in cli("garden", "conflicts").stderr


def test_judging_is_capped_cached_and_taken_up_by_the_next_plan(book, monkeypatch, home):
    monkeypatch.setattr(pairs, "JUDGED_IN_A_RUN", 2)
    stored(book, *DUPLICATES[0], *DUPLICATES[3], *CONFLICTS[1])
    asked = []
    first, second, third = (book.garden.plan(progress=lambda _, total: asked.append(total)) for _ in range(3))
    assert (first.coverage.examined, first.coverage.total, asked) == (2, 3, [2, 1])
    assert ("goes on from there" in first.notices[0], [each.type for each in first.actions]) == (
        True,
        ["MERGE"] * 2,
    )
    assert (len(second.actions), second.notices, third) == (3, [], second)
    (cache,) = (home / "state" / "verdicts").iterdir()
    assert b"cents" not in cache.read_bytes()
    cache.write_text("{damaged")
    assert book.garden.plan() == first


def test_a_settled_conflict_is_not_flagged_again(book):
    pair = stored(book, *CONFLICTS[1])
    book.garden.apply(book.garden.plan())
    assert book.garden.plan().actions == []
    book.garden.settle(*pair, keep="both")
    assert book.garden.plan().actions == []


def test_related_facts_are_summarised_once_and_the_summary_goes_when_one_is_corrected(book, clock):
    ids = stored(
        book, *(f"The importer accepts {kind} files." for kind in ("XML", "YAML", "CSV")), tags=["io"]
    )
    (made,) = book.garden.apply(book.garden.plan()).memory_ids
    summary = peek(book, made)
    assert (summary.type, summary.tags, {link.id for link in summary.related}) == (
        "summary",
        ["io"],
        set(ids),
    )
    assert "accepts YAML" in summary.content
    assert book.garden.plan().actions == book.garden.plan("repair").actions == []
    clock.advance(days=1)
    book.remember("The importer no longer accepts XML files.", supersedes=ids[:1])
    assert [each.ids for each in book.garden.plan("repair").actions] == [[made]]


def test_related_memories_are_linked_once(book):
    one, other = stored(book, *COMPATIBLE[0])
    book.garden.apply(book.garden.plan())
    assert ([link.id for link in peek(book, other).related], book.garden.plan().actions) == ([one], [])


def test_memories_often_found_together_become_more_stable(keyword_book):
    book = keyword_book
    (tentative,) = stored(book, "The kiln fires on Mondays", stability="tentative")
    helpful, idle = stored(book, "The kiln needs a new shelf", "The kiln is blue")
    for number in range(5):
        assert book.garden.plan().actions == []
        book.recall("kiln")
        book.mark_relevant([helpful], session=f"talk {number}")
    book.garden.apply(book.garden.plan())
    assert [peek(book, each).stability for each in (tentative, helpful, idle)] == [
        "stable",
        "canonical",
        "stable",
    ]


def test_a_run_files_a_contradiction_with_the_merge_of_its_other_side(book, cli):
    *_, corrected = stored(
        book,
        "Backups are kept for 30 days.",
        "We retain backups for 30 days.",
        "Backups are kept for 90 days.",
    )
    (filed,) = book.garden.run().filed
    assert filed.summary == "Merge 2 memories and flag a contradiction: Backups are kept for 30 days."
    cli("garden", "review", input="y\n2\n")
    assert [hit.memory.id for hit in book.recall("backups")] == [corrected]
    assert book.garden.run().waiting == 0


def test_a_waiting_merge_gives_way_to_one_that_knows_more(book):
    stored(book, "Backups are kept for 30 days.")
    for text, expected in (
        ("We retain backups for 30 days.", "Merge 2 memories"),
        ("Backups are retained for 30 days.", "Merge 3 memories"),
        ("Backups are kept for 90 days.", "Merge 3 memories and flag a contradiction"),
    ):
        stored(book, text)
        assert [len(book.garden.run().filed) for _ in range(2)] == [1, 0]
        assert [each.summary.split(":")[0] for each in book.garden.inbox()] == [expected]


def test_a_run_never_replaces_a_proposal_of_someone_else(book):
    one, _ = stored(book, *CONFLICTS[1])
    theirs = book.garden.propose(plan(update(one, tags=["people"])))
    book.garden.run()
    assert [each.id for each in book.garden.inbox()] == [theirs.id]


def test_a_plan_says_when_it_leaves_a_contradiction_for_the_next(book):
    for text in CONFLICTS[1]:
        copies(book, text)
    planned = book.garden.plan()
    assert (planned.summary, "1 contradiction" in planned.notices[0]) == ("Consolidation: 2 merges.", True)
    book.garden.apply(planned)
    assert book.garden.plan().summary == "Consolidation: 1 contradiction."


def test_a_proposal_that_lost_an_action_is_filed_whole_again(book):
    stored(book, "Backups are kept for 30 days.", "We retain backups for 30 days.")
    (rival,) = stored(book, "Backups are kept for 90 days.")
    (first,) = book.garden.run().filed
    book.update(rival, tags=["ops"])
    book.garden.run()
    assert [each.actions for each in book.garden.inbox()] == [first.actions]
