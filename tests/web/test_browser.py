"""The pages in a real browser."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from mossbook.book import workspace_of
from mossbook.cli.demo.sample import live_through
from mossbook.core.memory import citation
from mossbook.web.app import ROUTES
from tests.web import untidy
from tests.web.served import dispute, tags_plan
from tests.web.test_overview import send

MARKUP = (
    "</textarea></title></text>\"'><img src=x onerror=alert(1) id=planted><script>alert(1)</script>{{7*7}}"
)

ZONE = "America/Los_Angeles"

expect.set_options(timeout=30_000)


@pytest.fixture
def site(serve):
    return serve(settings={"timezone": ZONE})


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


def test_it_works_without_javascript_and_asking_to_archive_moves_no_button(visit, book):
    memory = book.remember("\nFirst line\r\nsecond & <third>", tags=["a, b"], context_notes=" spaced ").memory
    tab = visit(java_script_enabled=False)
    tab.get_by_role("searchbox").fill("second")
    press(tab, "Search")
    tab.locator(".hits .excerpt").click()
    tab.get_by_role("link", name="Edit", exact=True).click()
    press(tab, "Save")
    expect(tab.get_by_role("status")).to_contain_text("Nothing changed")
    assert book.get(memory.id).version == 1

    purge = tab.get_by_role("link", name="Purge…")
    before = purge.bounding_box()
    tab.get_by_text("Archive…").click()
    assert purge.bounding_box() == before
    press(tab, "Archive")
    press(tab, "Unarchive")
    expect(tab.get_by_role("status")).to_contain_text("Unarchived")


def test_back_and_a_double_click_keep_the_persons_place(visit, book):
    book.remember_many({"content": f"Ferry note {n}"} for n in range(20))
    for number in range(8):
        book.knowledge.add_skill(f"moor-{number}", f"Moor at {number}.")
    tab = visit(viewport={"width": 360, "height": 600})
    tab.goto("/search?q=ferry&type=fact&since=2001-01-01")
    expect(tab.locator(".hits .excerpt").first).to_be_in_viewport()
    tab.locator(".hits .excerpt").last.click()
    tab.wait_for_url("**/memory/*")
    tab.go_back()
    expect(tab.locator(".hits .excerpt").last).to_be_in_viewport()
    tab.goto("/skills")
    tab.get_by_role("button", name="Verify").last.dblclick()
    expect(tab.get_by_role("status")).to_be_in_viewport()
    expect(tab.get_by_role("heading", level=1)).not_to_be_in_viewport()
    assert sum(each.verified for each in book.knowledge.skills()) == 1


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


# Pages are fetched into one tab, so that axe is loaded once. Its style sheets are those of every page.
SHOW = """async (path) => {
  const page = new DOMParser().parseFromString(await (await fetch(path)).text(), "text/html");
  document.body.replaceWith(page.body);
  document.querySelectorAll("main details").forEach((each) => (each.open = true));
  const count = (selector) => document.querySelectorAll(selector).length;
  return [document.documentElement.scrollWidth, count("h1"), count("#planted, main img, body script")];
}"""
AUDIT = """async (options) => {
  document.querySelectorAll("main li:nth-child(n+4)").forEach((each) => each.remove()); // more of the same
  const found = await axe.run({ ...options, resultTypes: ["violations"] });
  return found.violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .map((each) => `${each.id}: ${each.nodes[0].html.slice(0, 150)}`);
}"""
# All of axe's usual rules, and again those that a theme can break.
RULES = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}
LAST = ("/memory/{id}/purge", "/memories", "/sign-out")  # forms that leave little for the others


def route_of(path, method="GET"):
    bare = path.partition("?")[0]
    return next(each.path for each in ROUTES if method in each.methods and each.path_regex.match(bare))


@pytest.mark.sqlite_only  # the pages are also crawled without a browser, on both databases
def test_every_link_and_form_over_an_untidy_store_on_a_phone(visit, site, book, home):
    live_through(workspace_of(book))
    untidy.fill(book, home)
    wide = book.archive(book.remember("x" * 500, tags=["y" * 200], source="z" * 300).memory.id, "Too wide.")
    book.remember("The zoo python eats packaging foam")
    assert "zoo python" in send(book, "prompt", "Why does python packaging foam fail?")
    plant(book, home / "notes")
    pages = site.person().crawl(
        12 if untidy.DATA else 3, everything=("/bank/", "/sessions/"), also=[f"/memory/{wide.id}"]
    )
    assert {path: page.status for path, page in pages.items() if page.status != 200} == {}
    assert [path for path, page in pages.items() if 'aria-label="Pages"' not in page.html] == []
    assert not any(given.get("id") == "planted" for page in pages.values() for _, given in page.tags)
    marked = {route_of(path): path for path, page in pages.items() if MARKUP[:45] in page.main}
    assert len(marked) >= 15

    tab = visit(viewport={"width": 360, "height": 700}, timezone_id=ZONE)
    guide = max(
        (each for each in pages if each.startswith("/bank/")),
        key=lambda each: pages[each].html.count("<table"),
    )
    each_route = {route_of(path): path for path in reversed(pages)} | marked
    faults = faults_in(tab, [*each_route.values(), guide, f"/memory/{wide.id}", "/search?q=ferry&type=fact"])
    assert not faults, "\n".join(faults)
    tab.goto("/search")
    tab.get_by_role("searchbox").fill(MARKUP)
    expect(tab.locator("#announced")).to_contain_text("match")
    assert tab.locator("#planted").count() == 0

    forms = {
        each.path for each in ROUTES if "POST" in each.methods and not re.match("/(api|member)", each.path)
    }
    assert forms - send_forms(tab, pages, book) == {"/sign-in"}


def faults_in(tab, paths):
    tab.evaluate(Axe().axe_script)
    faults = []
    for path in paths:
        tab.emulate_media(color_scheme="light")
        width, headings, planted = tab.evaluate(SHOW, path)
        found = [] if width <= 360 and (headings, planted) == (1, 0) else [(width, headings, planted)]
        for scheme, rules in RULES.items():
            tab.emulate_media(color_scheme=scheme)
            found += tab.evaluate(AUDIT, rules)
        faults += [f"{path[:60]}: {each}" for each in found]
    return faults


def send_forms(tab, pages, book):
    """Presses each kind of button where it is still offered. Returns the routes that were reached."""
    offered, reached = {}, set()
    for path, page in pages.items():
        for _, label, form in page.buttons:
            if form["method"] == "post":
                kind = (route_of(form["action"], "POST"), re.sub(r"[\d,]+", "", label).strip())
                offered.setdefault(kind, {}).setdefault(path)
    for route, label in sorted(
        offered, key=lambda each: (LAST.index(each[0]) if each[0] in LAST else -1, "Purge" in each[1])
    ):
        action = re.sub(r"\{\w+\}", "", route).rpartition("//")[2]
        button = tab.locator(f"form[method=post][action*='{action}'] button")
        button = button.filter(has_text=re.compile(rf"^\s*{re.escape(label)}[\s\d,]*$")).first
        for path in list(offered[route, label])[:4]:
            tab.evaluate(SHOW, path)
            if button.count():
                with tab.expect_event("load"):
                    button.evaluate(SEND)
                status = tab.evaluate("performance.getEntriesByType('navigation')[0].responseStatus")
                assert status == (401 if route == "/sign-out" else 200), (path, label, tab.inner_text("main"))
                reached.add(route)
                if route != "/activity/{id}/undo":  # so that the next button has something to act on
                    for undo in re.findall(
                        r'class="said".*?/activity/(chg_\w+)/undo', tab.content(), re.DOTALL
                    ):
                        book.undo(undo)
                break
    return reached


SEND = """(button) => {
  for (const box of button.form.querySelectorAll("[required]")) {
    box.value ||= box.name === "count" ? box.placeholder.match(/\\d+/)[0] : "typed";
  }
  button.click();
}"""
