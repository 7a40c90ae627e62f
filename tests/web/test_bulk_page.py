"""Finding memories by id, and acting on many."""

from urllib.parse import urlencode

from mossbook.core.ids import short_id
from mossbook.core.memory import citation
from tests.support import ids_in


def test_an_id_or_a_citation_finds_its_memory_in_any_space_or_status(site, person, book, open_book, cli):
    book.remember("Something about a ref, a memory and localhost.")
    other = open_book(space="other")
    wanted, gone = (other.remember(text).memory.id for text in ("Prices are in cents.", "Gone."))
    other.archive(wanted, "old")
    other.purge(gone)
    short = short_id(wanted)
    for pasted in (
        *(
            wanted,
            f" `{wanted.upper()}`. ",
            short,
            wanted[:11],
            f"[ref:{short}]",
            f"{site.url}/memory/{short}",
        ),
        *(f"As {citation(wanted, site.url)} says", f"[{short} 2025-03-12, log] Something"),
    ):
        assert ids_in(person.open("/search", q=pasted).html.partition('class="hits')[2])[0] == wanted, pasted
    assert wanted in cli("recall", short).stdout
    assert "was purged" in person.open("/search", q=gone).text
    assert "There is no memory" not in person.open("/search", q="something").text


def test_ticked_or_matching_memories_are_counted_and_changed_as_one(person, book, open_book):
    ferries = [each.id for each in book.remember_many({"content": f"Ferry note {n}"} for n in range(25))]
    book.remember("Prices are in cents.", tags=["a, b"])
    far = open_book(space="other").remember("Ferry elsewhere").memory.id

    def choose(**query):
        return person.open(f"/search?{urlencode(query)}").press("All that match…")

    assert "25 memories chosen" in choose(q="ferry").text and "26 memories chosen" in choose().text
    assert person.client.get("/memories?self=1").status_code == 200
    tagged = choose(q="ferry", everywhere="on").press("Add tags", tags="boats, old")
    assert (book.count(tags=["boats", "old"], space="*"), len(book.audit()[0].memory_ids)) == (26, 25)
    assert (tagged.url.params["q"], "Tagged 26 memories" in tagged.text) == ("ferry", True)
    assert "25 memories" in choose(tags="boats, old").text and "1 memory" in choose(tags="a, b").text
    tagged.press("Undo")
    assert book.count(tags="boats", space="*") == 0

    ticked = person.open("/search", q="ferry", page=2).press("Those ticked…", id=[ferries[0], far])
    assert ticked.press("Move", to=" ").status == 400
    assert ticked.press("Move", to="harbour").url.params["page"] == "2"
    assert book.count(space="harbour") == 2

    counted = choose(q="ferry")
    book.remember("Ferry note, the latest")
    assert (counted.press("Archive 24").status, book.count()) == (409, 26)
    choose(q="ferry").press("Archive 25")
    doomed = choose(status="archived")
    assert (doomed.press("Purge for good", count="2").status, book.count(status="all")) == (400, 26)
    assert "Purged 25 memories" in doomed.press("Purge for good", count="25").text
    assert book.count(status="all") == 1


def test_every_page_of_decisions_is_full(person, book, clock):
    made = book.remember_many(
        {"content": f"Choice {n}.", "type": "decision", "occurred_at": f"{n + 1}d"} for n in range(56)
    )
    for each in made[:30]:
        book.archive(each.id, "a mistake")
    book.remember("Chosen anew.", supersedes=[made[30].id])
    first, second = (person.open("/decisions", page=number).text for number in (1, 2))
    assert (first.count("Choice"), second.count("Choice"), "Earlier" in second) == (25, 1, False)
    assert "Choice 30." in first and "Chosen anew." in first
