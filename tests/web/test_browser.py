"""The pages in a real browser."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from mossbook.book import workspace_of
from mossbook.cli.demo.sample import live_through
from mossbook.core.memory import citation
from tests.web.served import dispute, tags_plan

MARKUP = (
    "</textarea></title></text>\"'><img src=x onerror=alert(1) id=planted><script>alert(1)</script>{{7*7}}"
)

expect.set_options(timeout=30_000)


@pytest.fixture
def visit(browser, site):
    """Opens signed-in tabs. A dialog, a breach of the policy or a request to another host fails the test."""
    contexts, trouble = [], []

    def opened(**options):
        contexts.append(browser.new_context(base_url=site.url, **options))
        tab = contexts[-1].new_page()
        tab.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        tab.on("pageerror", trouble.append)
        tab.on("console", lambda line: "Content Security" in line.text and trouble.append(line.text))
        tab.on("request", lambda sent: sent.url.startswith((site.url, "data:")) or trouble.append(sent.url))
        tab.goto(site.link)
        return tab

    yield opened
    for each in contexts:
        each.close()
    assert trouble == []


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def test_follow_a_citation_search_edit_settle_apply_and_undo(visit, site, book):
    deploys = book.remember("We deploy on **Fridays**.").memory
    prices = book.remember("Prices are whole cents.").memory
    earlier, later = dispute(book)
    tab = visit()

    address = re.search(r"\((.*)\)", citation(deploys.id, site.url))[1]
    tab.goto(f"data:text/html,<a href='{address}'>a chat on another site</a>")
    tab.get_by_role("link").click()
    expect(tab.locator("article strong")).to_have_text("Fridays")

    tab.get_by_role("link", name="Search").click()
    tab.get_by_role("searchbox").press_sequentially("prices cents")
    expect(tab).to_have_url(re.compile(r"q=prices\+cents$"))
    expect(tab.locator(".hits .excerpt").first).to_have_text(prices.content)
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")

    tab.get_by_role("link", name="Edit", exact=True).click()
    tab.get_by_label("Content").fill("Prices are whole pence.")
    press(tab, "Save")
    expect(tab.locator("del")).to_have_text("cents")
    assert book.get(prices.id).content == "Prices are whole pence."

    book.garden.propose(tags_plan(deploys.id, prices.id))
    tab.get_by_role("link", name="Inbox").click()
    press(tab, "Keep the later one")
    expect(tab.get_by_role("status")).to_contain_text("Settled")
    assert book.get(earlier.id).superseded_by == later.id

    press(tab, "Accept all")
    expect(tab.get_by_role("status")).to_contain_text("Applied 2 actions")
    assert book.count(tags="tidied") == 2
    press(tab, "Undo")
    expect(tab.get_by_role("status")).to_contain_text("Undone")
    assert book.count(tags="tidied") == 0


def test_it_works_without_javascript(visit, book):
    memory = book.remember("\nFirst line\r\nsecond & <third>", tags=["a, b"], context_notes=" spaced ").memory
    tab = visit(java_script_enabled=False)
    tab.get_by_role("searchbox").fill("second")
    press(tab, "Search")
    tab.locator(".hits .excerpt").click()
    tab.get_by_role("link", name="Edit", exact=True).click()
    press(tab, "Save")
    expect(tab.get_by_role("status")).to_contain_text("Nothing changed")
    assert book.get(memory.id).version == 1


def test_asking_to_archive_moves_no_button(visit, book):
    tab = visit()
    tab.goto(f"/memory/{book.remember('A passing thought.').memory.id}")
    purge = tab.get_by_role("link", name="Purge…")
    before = purge.bounding_box()
    tab.get_by_text("Archive…").click()
    assert purge.bounding_box() == before
    press(tab, "Archive")
    press(tab, "Unarchive")
    expect(tab.get_by_role("status")).to_contain_text("Unarchived")


def plant(book, folder):
    """Markup in every field that a page shows."""
    texts = dict.fromkeys(("summary", "author", "session", "source", "source_key", "context_notes"), MARKUP)
    lists = {"tags": [MARKUP], "surface_tags": [MARKUP], "extra": {MARKUP: MARKUP, "list": [MARKUP]}}
    one = book.remember(f"{MARKUP} ![]( https://example.org/p.png )", **texts, **lists).memory
    links = [{"id": one.id, "relation": each, "reason": MARKUP} for each in (MARKUP, "contradicts")]
    other = book.remember(f"No: {MARKUP}", related=links).memory
    book.update(other.id, f"{MARKUP} again", reason=MARKUP)
    term = book.knowledge.define(MARKUP[:60], MARKUP, aliases=[MARKUP[20:80]], rendering=MARKUP)
    book.knowledge.relate(term.memory.id, one.id, MARKUP, MARKUP)
    book.knowledge.decide(MARKUP, chapter=MARKUP, reasoning=MARKUP, result=MARKUP)
    book.knowledge.add_skill(MARKUP[:60], MARKUP, description=f"{MARKUP}!")
    folder.mkdir()
    (folder / "a&b'.md").write_text(
        f"---\nowner: |-\n  {MARKUP}\ntitle: |-\n  {MARKUP}\n---\n# `{MARKUP}`\n\n{MARKUP}\n"
    )
    book.bank.add(folder)
    action = {
        "type": "CREATE",
        "newMemory": {"text": MARKUP, "metadata": {"tags": [MARKUP]}},
        "reason": MARKUP,
    }
    book.garden.propose({"summary": MARKUP, "actions": [action]})
    book.garden.propose(document={"path": "new.md", "title": MARKUP, "content": MARKUP, "reason": MARKUP})
    book.sessions.start(MARKUP, session=MARKUP)
    book.sessions.checkpoint(MARKUP, done=[MARKUP], quick_resume=MARKUP, session=MARKUP)
    book.recall(MARKUP)
    book.rename_space("default", MARKUP[:90])


def test_markup_in_every_field_shows_as_text(visit, site, book, home):
    plant(book, home / "notes")
    pages, tab = site.person().crawl(10), visit()
    assert {page.status for page in pages.values()} == {200}
    assert not any(given.get("id") == "planted" for page in pages.values() for _, given in page.tags)
    kinds = {re.sub(r"\w{3}_\w{12}|\?.*", "", path): path for path in reversed(pages)}
    assert len(kinds) >= 15
    for path in kinds.values():
        tab.goto(path)
        assert tab.locator("#planted, main img, body script").count() == 0, path
        assert MARKUP[:45] in tab.locator("main").text_content(), path
    tab.goto("/search")
    tab.get_by_role("searchbox").fill(MARKUP)
    expect(tab.locator("#announced")).to_contain_text("match")
    assert tab.locator("#planted").count() == 0


def test_no_page_is_wider_than_a_phone_and_every_control_has_a_name(visit, site, book):
    live_through(workspace_of(book))
    book.remember("x" * 500, tags=["y" * 200], source="z" * 300)
    unnamed = "[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]"
    unnamed += ".filter(each => !each.labels.length && !each.ariaLabel).length"
    with closing(visit(viewport={"width": 360, "height": 700}, color_scheme="dark")) as tab:
        for path in site.person().crawl(1):
            tab.goto(path)
            assert tab.evaluate("document.documentElement.scrollWidth") <= 360, path
            assert (tab.evaluate(unnamed), tab.locator("h1").count()) == (0, 1), path
