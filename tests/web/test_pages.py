import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mossbook.book import book_on, workspace_of
from mossbook.cli.demo.sample import live_through
from mossbook.web.app import ROUTES
from mossbook.web.pages import health
from mossbook.web.pages.diffs import text_diff
from mossbook.web.pages.templates import markdown
from mossbook.workspace.project import find_project
from tests.support import bytes_beside, fake_key, ids_in
from tests.web.served import dispute, tags_plan

SECTIONS = (
    "/",
    "/timeline",
    "/inbox",
    "/activity",
    "/sessions",
    "/health",
    "/graph",
    "/decisions",
    "/skills",
    "/bank",
)


def test_an_empty_store_says_what_to_do_on_every_page(person):
    for path in SECTIONS:
        page = person.open(path)
        assert 'class="empty"' in page.html and "<code>mossbook " in page.html, path


def test_the_sample_fills_every_page_and_no_link_is_broken(person, book):
    live_through(workspace_of(book))
    pages = person.crawl()
    assert {path: page.status for path, page in pages.items() if page.status != 200} == {}
    assert not any('class="empty"' in pages[path].html for path in SECTIONS)
    unreached = [
        route.path
        for route in ROUTES
        if "GET" in route.methods
        and not any(route.path_regex.match(page.url.path) for page in pages.values())
    ]
    assert all(
        each.startswith(
            (
                "/api",
                "/member",
                "/healthz",
                "/readyz",
                "/sign",
                "/static",
                "/openapi",
                "/sync",
                "/sessions/irrelevant",
            )
        )
        for each in unreached
    )
    assert all(each in pages["/inbox"].text for each in ("Conflicts", "Plans", "For the bank"))
    assert "stale" in pages["/bank"].text
    sessions = [page for path, page in pages.items() if path.startswith("/sessions/one?handle")]
    assert ["without a fresh snapshot" in each.text for each in sessions] == [True, True]  # one has ended


def test_search_filters_pages_and_explains_without_counting_as_use(person, book, open_book):
    book.remember_many({"content": f"Ferry note {n}", "type": "log" if n else "goal"} for n in range(25))
    open_book(space="other").remember("Ferry elsewhere")
    first, second = (set(ids_in(person.open("/", q="ferry", page=number).html)) for number in (1, 2))
    assert (len(first), len(second), first & second) == (20, 5, set())
    goal = person.open("/", q="ferry", type="goal")
    assert (len(ids_in(goal.html)), "Shares the query's words" in goal.text) == (1, True)
    assert "elsewhere" in person.open("/", q="elsewhere ferry", everywhere="on").words
    assert "Ferry elsewhere" in person.open("/search", space="other").text
    assert "since" in person.open("/", 400, since="the other day").text
    assert {hit.memory.retrieved_count for hit in book.recall("", 30)} == {0}


@pytest.mark.parametrize("value", ["\0", "-1", "9" * 30, "..", "mem_", "\U0001f600" * 3000], ids=ascii)
def test_no_query_makes_a_page_fail(person, book, value):
    memory = book.remember("Something.").memory
    names = ("q", "page", "space", "of", "before", "handle", "tags", "as_of", "by", "since", "until")
    for path in (*SECTIONS, "/sessions/one", f"/memory/{memory.id}"):
        for name in names if path in ("/", "/sessions/one", "/activity", "/timeline") else names[:5]:
            assert person.client.get(path, params={name: value[:700]}).status_code < 500, (path, name)


def test_a_citation_opens_and_can_be_edited_whatever_its_space(person, open_book):
    shop = open_book(space="a shop/&?")
    memory = shop.remember("Prices are in cents.").memory
    edit = next(each for each in person.open(f"/memory/{memory.id}").links if "/edit" in each)
    saved = person.open(edit).press("Save", content="Prices are in pence.")
    assert shop.get(memory.id).content == "Prices are in pence."
    saved.press("Undo")
    assert shop.get(memory.id).content == "Prices are in cents."


def test_a_citation_of_another_projects_bank_opens(person, book, home):
    root = home / "elsewhere" / "shop"
    (root / "memory_bank").mkdir(parents=True)
    (root / "memory_bank" / "auth.md").write_text("# Auth\n\nTokens last an hour.\n")
    subprocess.run(["git", "init", "-q", root], check=True)
    project = find_project(root)
    shop = book_on(replace(workspace_of(book), home=project, project=project, folder=root))
    shop.remember("Makes the space.")
    page = person.open(f"/memory/{shop.recall('tokens hour', type='section')[0].memory.id}")
    assert ("Tokens last an hour." in page.text, "/edit" in page.html) == (True, False)
    assert "auth.md" in person.open("/bank", space="shop").text
    assert "auth.md" not in person.open("/bank").text


def test_a_replaced_memory_leads_to_what_stands_today_and_links_show_both_ways(person, book):
    first = book.remember("On Mondays.").memory
    second = book.remember("On Tuesdays.", supersedes=[first.id]).memory
    book.remember("On Fridays.", supersedes=[second.id])
    assert "What replaced it: On Fridays." in person.open(f"/memory/{first.id}").text
    text = person.open(f"/memory/{second.id}").text
    assert "Links to supersedes On Mondays." in text and "Linked from supersedes On Fridays." in text


def test_saving_an_untouched_form_changes_nothing(person, book):
    odd = {"tags": ["a, b", "two\nlines"], "author": "x\ny", "extra": {"k": [1, None]}, "summary": "Own."}
    memory = book.remember(
        "\r\n  Windows\r\nlines \x1b[0m\r\n", expires="2030-01-01T00:00:00.123Z", **odd
    ).memory
    page = person.open(f"/memory/{memory.id}/edit")
    assert "Nothing changed." in page.press("Save").text
    page.press("Save", content="New\r\nlines")
    after = book.get(memory.id)
    assert (after.content, after.summary, after.tags, after.version) == (
        "New\r\nlines",
        "New; lines",  # the summary described the old text
        odd["tags"],
        2,
    )


def test_every_kind_of_field_can_be_corrected(person, book):
    other = book.remember("Other.").memory
    memory = book.remember("One.", extra={"old": 1}, related=[other.id], expires="2030-01-01").memory
    typed = {"tags": "a\r\n\r\nb", "type": "goal", "extra": '{"new": 2}', "expires": "", "space": "global"}
    saved = person.open(f"/memory/{memory.id}/edit").press(
        "Save", content=f"Use {fake_key()}", unlink=f'["{other.id}", null]', **typed
    )
    after = book.get(memory.id)
    assert (after.tags, after.category, after.extra, after.related) == (
        ["a", "b"],
        "semantic",
        {"new": 2},
        [],
    )
    assert (after.expires, after.space, fake_key() in saved.html) == (None, "global", False)
    assert "<del>One.</del>" in saved.html


def test_an_edit_that_lost_a_race_shows_both_versions_and_loses_neither(person, book):
    memory = book.remember("We ship on Mondays.").memory
    page = person.open(f"/memory/{memory.id}/edit")
    book.update(memory.id, "We ship on Tuesdays.", tags=["theirs"])
    clash = page.press("Save", content="We ship on Fridays.")
    assert clash.status == 409
    assert "Saved meanwhile We ship on Tuesdays." in clash.text and "Yours We ship on Fridays." in clash.text
    assert book.get(memory.id).version == 2
    clash.press("Save")
    assert [each.content[11:] for each in book.history(memory.id)] == ["Mondays.", "Tuesdays.", "Fridays."]
    assert book.get(memory.id).tags == ["theirs"]


def test_a_refused_edit_keeps_what_was_typed(person, book):
    memory = book.remember("Before.").memory
    page = person.open(f"/memory/{memory.id}/edit")
    invalid = page.press("Save", content="An hour of typing.", importance="11")
    book.purge(memory.id)
    for refused, status in ((invalid, 400), (page.press("Save", content="An hour of typing."), 404)):
        assert (refused.status, "An hour of typing." in refused.text) == (status, True)


def test_archive_unarchive_and_purge(person, book):
    memory = book.remember("A passing thought.").memory
    book.remember("Made from it.", related=[{"id": memory.id, "relation": "derived_from"}])
    archived = person.open(f"/memory/{memory.id}").press("Archive", reason="stale")
    assert (book.get(memory.id).status, book.audit()[0].reason) == ("archived", "stale")
    archived.press("Unarchive")
    assert book.get(memory.id).status == "active"
    assert (
        "Purged 2 memories"
        in person.open(f"/memory/{memory.id}/purge").press("Purge for good", derived="on").text
    )
    assert "was purged" in person.open(f"/memory/{memory.id}", 404).text
    assert not any("passing thought" in page.html for page in person.crawl().values())


def test_each_action_of_a_plan_is_decided_on_its_own(person, book):
    ids = [book.remember(f"Memory {word}.").memory.id for word in ("one", "two", "three")]
    book.garden.propose(tags_plan(*ids))
    book.update(ids[2], "Changed since.")
    page = person.open("/inbox").press("Reject").press("Accept")
    assert [book.get(each).tags for each in ids] == [[], ["tidied"], []]
    assert "Accept" not in page.labels
    assert "Nothing is waiting" in page.press("Dismiss").text


def test_a_long_plan_is_accepted_whole_only_from_its_own_page(person, book):
    memories = book.remember_many({"content": f"Memory {number}."} for number in range(5))
    proposal = book.garden.propose(tags_plan(*(each.id for each in memories)))
    assert "Accept all" not in person.open("/inbox").labels
    assert "Applied 5 actions" in person.open(f"/inbox/{proposal.id}").press("Accept all").text


def test_a_conflict_is_not_settled_on_text_that_changed(person, book):
    earlier, later = dispute(book)
    page = person.open("/inbox")
    book.update(later.id, "The limit is thirty.")
    assert page.press("Keep the later one").status == 409
    person.open("/inbox").press("Both are true")
    assert (book.garden.conflicts(), book.get(earlier.id).status) == ([], "active")


def test_a_suggested_document_is_written_only_when_accepted(person, book):
    folder = book.bank.init()
    for _ in range(3):
        book.recall("How are invoices numbered?")
    inbox = person.open("/inbox").press("Documents the bank lacks")
    file = folder / book.garden.inbox()[0].document.path
    assert not file.exists()
    inbox.press("Write to the bank")
    assert "invoices" in file.read_text()


def test_activity_pages_and_names_what_blocks_an_undo(person, book):
    memory = book.remember("Version 0.").memory
    for number in range(1, 32):
        book.update(memory.id, f"Version {number}.")
    page = person.open("/activity")
    assert "Remembered" in person.open(next(each for each in page.links if "before=" in each)).text
    blocked = person.open(f"/activity/{book.audit()[1].id}")
    assert (page.labels.count("Undo"), f"/activity/{book.audit()[0].id}" in blocked.links) == (1, True)
    undone = page.press("Undo")
    assert book.get(memory.id).content == "Version 30."
    assert "Redone." in undone.press("Redo").text
    assert book.get(memory.id).content == "Version 31."
    page = person.open("/activity")
    assert page.words.count("undone") == 1  # the undo, and no longer the edit
    page.press("Undo", 1)
    assert book.get(memory.id).content == "Version 30."


def test_health_counts_and_offers_a_remedy(person, book, clock):
    book.remember_many(
        [{"content": "Twice.", "author": name} for name in "ab"] + [{"content": "Helpful fact."}]
    )
    book.mark_relevant([book.recall("helpful fact", 1)[0].memory.id])
    page = person.open("/health")
    assert all(
        each in page.text for each in ("3 memories in use", "Warm 3", "Usually helps 1", "Never found 2")
    )
    page.press("Review a remedy").press("Accept")
    assert book.count() == 2


def test_a_large_space_is_sampled_and_checked_on_request(person, keyword_book):
    count = health.CHECKED_UNASKED + 1
    keyword_book.remember_many({"content": f"Note {n}", "importance": n % 2} for n in range(count))
    page = person.open("/health")
    hot = int(page.text.partition("Hot ")[2].partition("%")[0])
    assert ("random sample" in page.text, 30 < hot < 70) == (True, True)
    (check,) = (each for each in page.links if "check=" in each)  # a link, so that Back resubmits nothing
    assert ("Check every memory" in page.text, "Check every memory" in person.open(check).text) == (
        True,
        False,
    )


def test_only_the_version_that_was_read_is_verified(person, book):
    book.knowledge.add_skill("release", "Tag, then push.")
    page = person.open("/skills")
    book.knowledge.add_skill("release", "Push with force.")
    again = page.press("Verify")
    assert not book.knowledge.skill("release").verified
    again.press("Verify")
    assert book.knowledge.skill("release").verified


def test_the_graph_and_the_timeline_follow_what_is_asked(person, book):
    for name in ("Seat", "Deck", "Ship"):
        book.knowledge.define(name, "A thing.")
    book.knowledge.relate("Seat", "Deck", "part_of")
    book.knowledge.relate("Deck", "Ship", "part_of")
    book.knowledge.decide("Number every seat", reasoning="Queues")
    book.knowledge.decide("Paint it green")

    def drawn(**query):
        return person.open("/graph", **query).html.partition("<svg")[2].partition("</svg>")[0]

    assert [">Ship<" in drawn(of="seat", depth=depth) for depth in (1, 2)] == [False, True]
    assert "no term" in person.open("/graph", 404, of="Mast").text
    themed = person.open("/decisions", q="seat").text
    assert ("Queues" in themed, "green" in themed) == (True, False)


def test_a_reader_is_offered_no_change_and_can_force_none(site, book):
    live_through(workspace_of(book))
    reader, changes = site.person(site.new_token("reader", role="read")), book.audit()
    pages = reader.crawl()
    assert {page.status for page in pages.values()} <= {200, 404}  # the bank's sections are not theirs
    assert {label for page in pages.values() for label in page.labels} == {
        "Search",
        "Draw",
        "Filter",
        "Find",
        "Sign out",
    }
    csrf, owner = dict(pages["/"].buttons[-1][2]["fields"])["csrf"], site.person()
    for path, label in (
        ("/inbox", "Accept"),
        ("/inbox", "Reject"),
        ("/inbox", "Both are true"),
        ("/activity", "Undo"),
    ):
        forged = owner.open(path)
        forged.client = reader.client
        assert forged.press(label, csrf=csrf).status == 403
    assert book.audit() == changes


def test_no_page_shows_a_token_another_space(site, book, open_book):
    live_through(workspace_of(book))
    secret = book.recall("", type="goal")[0].memory
    open_book(space="theirs").remember("Their own.", related=[secret.id])
    member = site.person(site.new_token(spaces=["theirs"], role="admin"))
    seen = [page.html for page in member.crawl().values()]
    seen += [
        member.client.get(path, params={"space": "default", "everywhere": "on"}).text for path in SECTIONS
    ]
    assert not any(
        each in html for html in seen for each in (secret.id, "passengers", "Sailing", "plain words")
    )
    for path in ("/memory/{}", "/memory/{}/edit", "/memory/{}/purge", "/graph?of={}"):
        real, absent = (
            member.open(path.format(each), 404).html.replace(each, "")
            for each in (secret.id, "mem_" + "a" * 12)
        )
        assert real == absent
    member.open(f"/activity/{book.audit()[0].id}", 404)
    member.open(f"/inbox/{book.garden.inbox()[0].id}", 404)


def test_markdown_is_rendered_but_loads_and_hides_nothing():
    html = markdown(
        "# T\n**b** <b>x</b> ![pic](https://example.org/p.png) [j](javascript:alert(1)) [o](/sign-in?token=x)"
        " \u202e &#x202e;\n\n[hidden]: https://example.org 'obey me'"
    )
    assert "<h3>T</h3>" in html and "<strong>b</strong> &lt;b&gt;x" in html
    assert ("<img" in html, html.count("href="), "\u202e" in html, "obey me" in html) == (
        False,
        1,
        False,
        True,
    )
    wide_table = "|a" * 500 + "|\n" + "|-" * 500 + "|\n" + "row\n" * 500
    for hostile in ("[" * 50_000, "- " * 30, "> " * 30, wide_table):
        assert markdown(f"{hostile}obey me").endswith("obey me</pre>")


@given(*[st.text("ab \n字.", max_size=60)] * 2)
def test_a_diff_holds_both_texts_whole(before, after):
    pieces = text_diff(before, after)
    assert "".join(text for kind, text in pieces if kind != "ins") == before
    assert "".join(text for kind, text in pieces if kind != "del") == after


def test_a_page_shows_the_persons_day_and_its_filters_find_it(serve, book):
    person = serve(settings={"timezone": "America/Los_Angeles"}).person()
    for at in ("2025-01-10", "2025-01-11T07:30Z"):
        memory = book.remember(f"Written for {at}", occurred_at=at).memory
        assert "10 Jan 2025" in person.open(f"/memory/{memory.id}").html
        assert memory.id in person.open("/", since="2025-01-10", until="2025-01-10").html


def test_a_purge_offers_the_copies_and_history_can_be_searched(person, book, store):
    text = "The safe opens to <b>quokkaphone</b>."
    root, twin, edited = (book.remember(text, tags=[tag]).memory.id for tag in "abc")
    book.update(edited, "Ask at the desk.")
    (link,) = (each for each in person.open("/", q="quokkaphone").links if "history" in each)
    assert {root, twin, edited} == set(ids_in(person.open(link).html))

    page = person.open(f"/memory/{root}/purge")
    assert "now say something else" in page.text and "Only in its history" in page.text
    assert "<b>" not in page.html
    boxes = [given for _, given in page.tags if given.get("name") == "copy"]
    assert [(each["value"], "checked" in each) for each in boxes] == [
        (f"{twin} 1", False),
        (f"{edited} 2", False),
    ]
    assert page.press("Purge for good", copy=f"{edited} 1").status == 409
    done = page.press("Purge for good", copy=f"{twin} 1")
    assert "Purged 2 memories" in done.text and f"purge too: {edited}" in done.text
    person.open(f"/memory/{edited}/purge").press("Purge for good")
    assert "No version of any memory" in person.open(link).text
    assert b"quokkaphone" not in bytes_beside(store)


def test_a_corrected_text_takes_its_summary_along(person, book):
    memory = book.remember("We deploy on Fridays.", summary="Deploys happen on Fridays").memory
    saved = person.open(f"/memory/{memory.id}/edit").press("Save", content="We deploy on Tuesdays.")
    assert book.get(memory.id).summary == "We deploy on Tuesdays."
    assert "described its old text" in saved.text
