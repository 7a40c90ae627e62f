"""Nothing that a person typed is lost, and neither is where they were."""

from tests.web.served import Page, Person, tags_plan


def test_a_save_goes_through_after_signing_in_again(site, person, book):
    memory = book.remember("Before.").memory
    editor = person.open(f"/memory/{memory.id}/edit")
    person.client.cookies.clear()
    lapsed = editor.press("Save", content='An hour\r\nof "typing".', tags="kept")
    mistyped = lapsed.press("Sign in", token="wrong")
    assert [(each.status, 'of "typing".' in each.text) for each in (lapsed, mistyped)] == [(401, True)] * 2
    assert book.get(memory.id).version == 1
    assert "Saved." in mistyped.press("Sign in", token=site.token).text
    assert (book.get(memory.id).content, book.get(memory.id).tags) == ('An hour\nof "typing".', ["kept"])


def test_under_another_token_the_person_is_asked_and_only_about_text(site, person, book):
    memory, token = book.remember("Before.").memory, site.new_token(role="admin")
    editor, purge = (person.open(f"/memory/{memory.id}/{each}") for each in ("edit", "purge"))
    person.client.cookies.clear()
    asked = editor.press("Save", content="After.").press("Sign in", token=token)
    assert (asked.status, token in asked.html, book.get(memory.id).content) == (403, False, "Before.")
    asked.press("Save it now")
    assert purge.press("Purge for good").labels == ["Sign out"]
    assert book.get(memory.id).content == "After."


def test_a_wrong_token_does_not_forget_the_citation(site, book):
    stranger = Person(site.client(follow_redirects=True))
    asked = stranger.open(f"/memory/{book.remember('Cited.').memory.id}", 401)
    assert "Cited." in asked.press("Sign in", token="wrong").press("Sign in", token=site.link).text


def test_a_form_sent_twice_gets_one_answer(person, book, clock):
    doomed, kept = (book.remember(text).memory.id for text in ("Doomed.", "Kept."))
    book.garden.propose(tags_plan(kept))
    for path, label, said in (
        ("/inbox", "Accept", "Applied 1 action"),
        (f"/memory/{doomed}/purge", "Purge for good", "Purged 1 memory"),
    ):
        page = person.open(path)
        assert [said in page.press(label).text for _ in range(2)] == [True, True]
    clock.advance(minutes=1)
    assert page.press(label).status == 404


def test_switching_space_keeps_the_question(person, book, open_book):
    book.remember("A ferry here.")
    open_book(space="other").remember("A ferry there.")
    link = next(each for each in person.open("/", q="ferry", type="fact", page=2).links if "=other" in each)
    there = Page(person.client, person.client.get(link))
    assert dict(there.url.params) == {"q": "ferry", "type": "fact", "space": "other"}
    assert "A ferry there." in there.text


def test_the_graph_names_its_centre_and_keeps_it(person, book):
    term, memory = book.knowledge.define("Berth", "A place.").memory, book.remember("A plain fact.").memory
    for centre, name in ((term, "Berth"), (memory, "")):
        page = person.open("/graph", of=centre.id)
        assert [given["value"] for _, given in page.tags if given.get("name") == "of"] == [name]
        assert f"/memory/{centre.id}" in page.press("Draw", depth=2).links
