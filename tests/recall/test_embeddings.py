import threading

from mossbook.book import workspace_of
from mossbook.inference.local import LocalEmbedder
from mossbook.operations.admin import keep_up
from mossbook.recall.embeddings import embed_backlog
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


def dated(book, years):
    """Each fills a batch by itself, or nearly."""
    book.remember_many({"content": f"{year} " * 2_500, "occurred_at": f"{year}-01-01"} for year in years)


def years_in(embedder):
    return list(dict.fromkeys(int(text[:4]) for text in embedder.embedded if text[:4].isdigit()))


def test_the_backlog_goes_from_the_newest_backwards_and_a_server_goes_on_with_it(keyword_book, open_book):
    dated(keyword_book, [2021, 2024, 2019, 2023, 2020])
    first, second = WordEmbedder(), WordEmbedder()

    assert embed_backlog(workspace_of(open_book(embedder=first)), seconds=0) == 1
    keep_up(workspace_of(open_book(embedder=second)), tends=False)

    assert (years_in(first), years_in(second)) == ([2024], [2023, 2021, 2020, 2019])


def test_background_work_gives_way_to_another_process_that_is_embedding(keyword_book, open_book):
    dated(keyword_book, range(2019, 2025))
    server, command = WordEmbedder(), WordEmbedder()
    embed_documents = server.embed_documents

    def overtaken(texts):
        embed_backlog(workspace_of(open_book(embedder=command)), seconds=0)
        return embed_documents(texts)

    server.embed_documents = overtaken
    keep_up(workspace_of(open_book(embedder=server)), tends=False)

    assert years_in(server) == years_in(command) == [2024]


def test_a_long_message_is_embedded_in_part_and_a_repeated_text_once(open_book):
    embedder = WordEmbedder()
    book, text = open_book(embedder=embedder), " ".join(f"Line {n} of the log." for n in range(2_000))

    book.remember_many([{"content": f"{text} Quokka.", "type": "message"}] * 2)
    assert len(embedder.embedded) == 32
    assert [hit.memory.type for hit in book.recall("quokka")] == ["message"] * 2

    book.remember(f"{text} Wombat.")
    assert any("Wombat" in each for each in embedder.embedded)


def test_a_callers_embedder_is_used_on_their_thread_after_the_write(open_book, keyword_book):
    embedder, seen = WordEmbedder(), []
    book = open_book(embedder=embedder)
    book.remember("Lunch is at noon")
    embed_documents = embedder.embed_documents

    def watched(texts):
        seen.append((threading.current_thread(), keyword_book.count()))
        return embed_documents(texts)

    embedder.embed_documents = watched
    book.remember("We deploy on Fridays")

    assert seen == [(threading.current_thread(), 2)]


def test_our_model_works_beside_the_write_and_its_failure_loses_nothing(real_book, clock, monkeypatch):
    old = real_book.remember("CI runs on CircleCI.").memory
    clock.advance(days=1)
    stored = real_book.remember("CI moved to GitHub Actions.")
    assert (stored.may_replace, stored.notices) == ([old.id], [])
    assert embed_backlog(workspace_of(real_book)) == 0

    with monkeypatch.context() as patch:
        patch.setattr(LocalEmbedder, "embed_documents", lambda *_: 1 / 0)
        [notice] = real_book.remember("Lunch is at noon").notices

    assert notice.startswith("Saved, and found by keywords") and "ZeroDivisionError" in notice
    assert embed_backlog(workspace_of(real_book)) == 1
