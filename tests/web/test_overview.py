"""The first page, the navigation, activity, and what a session was given."""

from dataclasses import replace

import pytest

from mossbook import Mossbook, operations
from mossbook.book import book_on, workspace_of
from mossbook.journal import activity
from tests.garden.actions import stored
from tests.support import WordEmbedder, bytes_beside, short


@pytest.fixture
def agent(book):
    return book_on(replace(workspace_of(book), origin="agent"))


def send(book, moment, text=None, session="talk"):
    event = {"host": "codex", "session": session, "worktree": "/app", "branch": "main", "capture": False}
    messages = [{"role": "user", "text": text}] * bool(text)
    return operations.hooks.handle_posted(
        workspace_of(book), {**event, "moment": moment, "messages": messages}
    ).text


def profile(book):
    return operations.search.profile(workspace_of(book), 1500)


def between(page, start, end):
    return page.text.partition(start)[2].partition(end)[0]


def listed(person):
    return " ".join(person.open("/").html.partition("<nav")[2].partition("</nav>")[0].split())


def test_what_was_learned_is_kept_reworded_pinned_or_dropped(person, book, agent, clock):
    agent.remember("Long ago, the kettle leaked.")
    clock.advance(days=15)
    texts = ("Invoices go by post.", "The office has a cat.", "Builds take an hour.", "Ferries run at noon.")
    ids = [agent.remember(each, source="a chat <b>").memory.id for each in texts]
    book.remember("The person's own.")
    agent.remember("Fixed the build.", type="log")
    page = person.open("/")
    learned = between(page, "Learned lately", "Given at every start")
    assert all(each in learned for each in (*texts, "a chat <b>", "Stored by an agent"))
    assert not any(each in learned for each in ("kettle", "own", "Fixed"))

    page = page.press("Keep").press("Save", content="Builds take a minute.").press("Drop").press("Pin")
    assert [book.get(each).status for each in ids] == ["active", "archived", "active", "active"]
    assert (book.get(ids[2]).content, profile(book).ids) == ("Builds take a minute.", ids[:1])
    assert " ".join(profile(book).text.split()).partition("Cite as")[0] in page.text
    assert "Learned lately" not in page.press("Keep").press("Unpin").text
    assert profile(book).ids == []

    agent.update(ids[3], "Ferries run at one.")
    page = person.open("/")
    assert "Reworded by an agent" in page.text
    agent.update(ids[3], "Ferries run at two.")
    assert page.press("Drop").status == 409


def test_what_may_be_outdated_is_shown_and_the_address_still_searches(person, book, clock):
    book.remember("We deploy on Fridays")
    clock.advance(days=1)
    book.remember("We now deploy on Tuesdays instead of Fridays")
    assert "We deploy on Fridays possibly replaced by We now deploy" in person.open("/").text
    assert "Shares the query's words" in person.open("/", q="deploy").text


def test_only_pages_with_something_in_them_are_listed(person, book, open_book, home, store):
    open_book(space="other").knowledge.decide("Not ours")
    assert listed(person).count("<a ") == 2
    for section, fill in {
        "activity": lambda: book.remember("A fact."),
        "timeline": lambda: book.remember("Did a thing.", type="log", occurred_at="2020-01-05"),
        "decisions": lambda: book.knowledge.decide("Paint it green"),
        "skills": lambda: book.knowledge.add_skill("release", "Tag, then push."),
        "graph": lambda: book.knowledge.define("Seat", "A place to sit."),
        "sessions": book.sessions.start,
        "bank": book.bank.init,
        "sync": lambda: operations.sync.sync(
            workspace_of(book), (home / "shared").mkdir() or home / "shared"
        ),
    }.items():
        assert f'"/{section}"' not in listed(person)
        fill()
        assert f'"/{section}"' in listed(person)
    assert "5 Jan 2020 Did a thing." in person.open("/timeline").text
    assert "Did a thing." not in person.open("/timeline", since="2020-01-06").text
    assert "this machine" in person.open("/sync").text
    (home / "shared").rename(home / "gone")
    assert 'role="alert"' in person.open("/sync").html


def test_activity_shows_what_each_change_did_and_can_be_narrowed(person, book, agent, open_book, clock):
    memory = agent.remember("We ship on Mondays.").memory
    clock.advance(days=3)
    book.update(memory.id, "We ship on Fridays.")
    open_book(space="other").remember("Elsewhere.")
    book.purge(*stored(book, "A passing thought."))
    page = person.open("/activity")
    assert "by an agent changed since We ship on Mondays." in page.text
    assert "<del>Mondays</del><ins>Fridays</ins>" in page.html
    assert (page.labels.count("Undo"), "Elsewhere" in page.text) == (1, False)
    assert "Elsewhere." in person.open("/activity", everywhere="on").text
    for filters in ({"by": "agent"}, {"until": memory.created_at.date().isoformat()}):
        text = person.open("/activity", **filters).text
        assert ("Mondays" in text, "Fridays" in text) == (True, False)
    assert "by an agent" not in person.open("/activity", since="1d").text
    assert "since" in person.open("/activity", 400, since="whenever").text


def test_an_import_is_one_named_entry_and_is_undone_whole(serve, keyword_book, home, cli, monkeypatch):
    book, person = keyword_book, serve(settings={"model": "none"}).person()
    book.remember("Before.")
    (home / "notes.csv").write_text("content\n" + "".join(f"Note {n}\n" for n in range(1_100)))
    cli("import", home / "notes.csv")
    page = person.open("/activity")
    assert (page.text.count("Imported notes.csv 1,100 memories"), page.labels.count("Undo")) == (1, 2)
    assert "notes.csv" in cli("log").stdout.replace("\n", "")
    assert "1,100 memories" in person.open(f"/activity/{book.audit()[1].id}").text
    undone = page.press("Undo")
    assert (book.count(), "1,100 memories undone" in undone.text) == (1, True)
    undone.press("Redo")
    assert book.count() == 1_101
    monkeypatch.setattr(activity, "_COUNTED", 100)
    page, seen = person.open("/activity"), ""
    while earlier := [each for each in page.links if "before=" in each]:
        seen, page = seen + page.text, person.open(earlier[0])
    assert ((seen + page.text).count("Imported notes.csv over"), "Before." in page.text) == (1, True)


def test_a_session_that_picked_up_work_names_it_and_a_finished_one_says_so(person, book):
    first = book.sessions.start().session
    book.sessions.checkpoint("Move the invoices", next=["Test"], session=first)
    second = book.sessions.start().session
    assert [each.task for each in book.sessions.list()] == ["Move the invoices"] * 2
    book.sessions.checkpoint(finished=True, session=second)
    for handle in (first, second):
        html = person.open("/sessions/one", handle=handle).html
        assert (">finished<" in html, ">open<" in html) == (True, False)


def test_not_relevant_holds_for_like_prompts_until_it_is_taken_back(site, person, book, clock):
    noise, _ = stored(book, "The zoo python eats packaging foam", "Ferries run at noon")
    asked, alike = "Why does python packaging foam fail?", "why does the python packaging foam fail today"
    assert short(noise)[0] in send(book, "prompt", asked)
    clock.advance(minutes=1)
    book.update(noise, "The zoo python eats packaging foam daily")
    page = person.open("/sessions/one", handle="talk")
    given = between(page, "Put into its context", "Continuity")
    assert all(each in given for each in (asked, "foam A strong match", "Shares the query's words"))

    def is_given(prompt, to=book):
        clock.advance(minutes=1)
        return short(noise)[0] in send(to, "prompt", prompt, session=str(clock()))

    page = page.press("Not relevant")
    assert [is_given(each) for each in (asked, alike, "What does the zoo python eat?")] == [
        False,
        False,
        True,
    ]
    hit = next(each for each in book.recall(asked) if each.memory.id == noise)
    assert (hit.strong, hit.why["irrelevant"] < 0, book.context(asked).ids) == (False, True, [])
    member = site.person(site.new_token())
    assert asked not in member.open("/sessions/irrelevant").text
    person.open("/sessions/irrelevant").press("Take back")
    assert is_given(alike)


@pytest.mark.parametrize("erased", ["the memory", "what the prompt quotes"])
def test_a_purge_reaches_what_was_injected_and_called_irrelevant(person, book, store, erased):
    noise, secret = stored(book, "The zoo python eats packaging foam", "Quokkaphone")
    send(book, "prompt", "Why does python packaging foam fail at quokkaphone?")
    person.open("/sessions/one", handle="talk").press("Not relevant")
    book.purge(noise if erased == "the memory" else secret)
    assert "Take back" not in person.open("/sessions/irrelevant").labels
    assert "python packaging" not in between(
        person.open("/sessions/one", handle="talk"), "Put into", "Continuity"
    )


def test_a_prompt_does_not_leave_an_unsynced_space_by_being_judged(person, book, home):
    stored(book, "The zoo python eats packaging foam")
    send(book, "prompt", "Why does python packaging foam fail?")
    person.open("/sessions/one", handle="talk").press("Not relevant")
    (home / "shared").mkdir()
    operations.sync.sync(workspace_of(book), home / "shared", exclude=["default"])
    with Mossbook(home / "laptop.db", embedder=WordEmbedder()) as laptop:
        operations.sync.sync(workspace_of(laptop), home / "shared")
        assert [len(operations.memories.verdicts(workspace_of(each))) for each in (book, laptop)] == [1, 0]


def test_what_a_session_was_given_is_kept_for_a_month_or_until_it_is_discarded(person, book, clock, store):
    stored(book, "The zoo python eats packaging foam")
    for handle in ("talk", "other"):
        send(book, "prompt", f"Why does python packaging foam fail in {handle}ville?", handle)
    book.sessions.end("other", discard=True)
    assert b"otherville" not in bytes_beside(store)
    assert "Not relevant" in person.open("/sessions/one", handle="talk").labels
    clock.advance(days=31)
    send(book, "start", session="later")
    assert "Not relevant" not in person.open("/sessions/one", handle="talk").labels
