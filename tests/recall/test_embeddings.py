from tests.support import WordEmbedder, contents


def test_a_search_does_not_embed_what_was_undone(keyword_book, open_book):
    keyword_book.remember_many([f"Mistaken import {n}" for n in range(5)])
    keyword_book.undo(keyword_book.audit()[0].id)
    keyword_book.remember("We deploy on Fridays")
    embedder = WordEmbedder()
    book = open_book(embedder=embedder)

    assert book.recall("deploy").notices == []

    assert [text for text in embedder.embedded if "Mistaken" in text] == []
    assert [each for each in book.doctor() if not each.ok] == []


def test_the_past_is_embedded_when_it_is_searched(keyword_book, book, clock):
    memory = keyword_book.remember("We deploy on Fridays").memory
    then = clock.now
    clock.advance(days=1)
    keyword_book.update(memory.id, "We deploy on Tuesdays")
    book.recall("deploy")

    [hit] = book.recall("deploy on Fridays", as_of=then)

    assert (hit.memory.content, "meaning" in hit.why) == ("We deploy on Fridays", True)


def test_the_notice_counts_only_the_memories_searched(keyword_book, open_book):
    memory = keyword_book.remember("We deploy on Fridays").memory
    keyword_book.update(memory.id, "We deploy on Tuesdays")
    keyword_book.remember_many([{"content": f"Other {n}", "space": "other"} for n in range(3)])
    embedder = WordEmbedder()
    book = open_book(embedder=embedder)
    book.remember("Lunch is at noon")
    book.recall("lunch", type="goal")  # measures the model
    keyword_book.remember("A long deploy log. " * 6_000)  # more than a search will stop to embed

    hits = book.recall("deploy on Tuesdays")

    assert "only: 1 memory." in hits.notices[0]
    assert contents(hits)[0] == "We deploy on Tuesdays"
    assert book.recall("other", space="other").notices == []


def test_a_repair_embeds_history_too(keyword_book, open_book):
    keyword_book.archive(keyword_book.remember("We deploy on Fridays").memory.id, "no longer")
    embedder = WordEmbedder()

    open_book(embedder=embedder).doctor(repair=True)

    assert "We deploy on Fridays" in embedder.embedded


def test_a_decision_is_embedded_again_when_its_reasoning_changes(open_book):
    embedder = WordEmbedder()
    book = open_book(embedder=embedder)
    memory = book.remember("Use SQLite", type="decision", extra={"reasoning": "small"}).memory

    book.update(memory.id, extra={"reasoning": "needs no daemon"})

    assert embedder.embedded[-1] == "Use SQLite\nneeds no daemon"
