import pytest

from mossbook import InvalidInput, StoreError
from tests.support import WordEmbedder, contents


def test_recall_finds_by_meaning(real_book):
    real_book.remember_many(
        {"content": text}
        for text in ("She is allergic to peanuts", "The invoice is due in March", "Use tabs in Makefiles")
    )
    hits = real_book.recall("what food must we avoid?")
    assert (hits[0].memory.content, hits.notices) == ("She is allergic to peanuts", [])
    assert hits[0].score == pytest.approx(sum(hits[0].why.values()))


def test_the_end_of_a_long_text_is_found_by_meaning(real_book):
    filler = "\n\n".join(
        f"Section {n} of the quarterly report lists revenue and costs by region." for n in range(60)
    )
    long = real_book.remember(
        f"{filler}\n\n" + "The office dog is a beagle, and she loves long walks. " * 3
    ).memory
    real_book.remember_many({"content": text} for text in ("The printer is upstairs", "Lunch is at noon"))
    assert real_book.recall("which breed of puppy?")[0].memory.id == long.id


@pytest.mark.parametrize(
    "filters",
    [
        {"type": "decision"},
        {"type": '["decision", "goal"]'},
        {"category": "episodic"},
        {"status": "dormant"},
        {"epistemic": "speculative"},
        {"tags": ["#Release_Notes", "ops"]},
        {"author": "ops"},
        {"session": "s1"},
        {"since": "2020-01-02", "until": "2020-01-02"},
        {"min_importance": 0.8},
        {"extra": {"chapter": 3, "aliases": "b"}},
        {"space": "global"},
    ],
)
def test_filters_apply_before_the_limit(book, filters):
    book.remember_many({"content": f"deploy deploy note {n}", "tags": ["ops"]} for n in range(300))
    wanted = book.remember(
        "A long and rambling remark that mentions a deploy only in passing",
        type="decision",
        status="dormant",
        epistemic="speculative",
        tags=["release-notes", "ops"],
        author="ops",
        session="s1",
        occurred_at="2020-01-02T18:00Z",
        importance="high",
        extra={"chapter": 3, "aliases": ["a", "b"]},
        space="global",
    ).memory
    assert contents(book.recall("deploy note", limit=1, **filters)) == [wanted.content]
    assert book.count(**filters) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "fact"}, "Valid: type, category"),
        ({"type": "note"}, "Valid: framework"),
        ({"as_of": "whenever"}, "as_of"),
        ({"since": "2025-01-02", "until": "2024-01-01"}, "later than until"),
        ({"limit": 0}, "limit must be"),
        ({"ranking": "best"}, "Valid: hybrid, classic"),
        ({"query": "a\0"}, "NUL"),
    ],
)
def test_a_bad_search_is_refused_even_on_an_empty_store(book, arguments, message):
    with pytest.raises(InvalidInput, match=message):
        book.recall(**{"query": "anything", **arguments})


def test_an_empty_query_lists_by_recency_in_pages(book):
    book.remember_many({"content": f"Day {day}", "occurred_at": f"2024-01-0{day}"} for day in (2, 3, 1))
    assert contents(book.recall("", limit=2)) + contents(book.recall(" ", offset=2)) == [
        "Day 3",
        "Day 2",
        "Day 1",
    ]


def test_what_has_expired_leaves_default_reads(book, clock):
    book.remember("The freeze is on", expires="in 2 days")
    assert len(book.recall("freeze")) == 1
    clock.advance(days=2)
    assert (book.recall("freeze"), book.count(), len(book.recall("freeze", status="all"))) == ([], 0, 1)
    clock.advance(days=-1)
    assert len(book.recall("freeze")) == 1


def test_pitfall_07_only_the_latest_fact_is_live_and_as_of_gives_the_earlier(book, clock, tmp_path):
    times, previous = [], []
    for city in ("Aarhus", "Bergen", "Cork"):
        previous = [book.remember(f"The office is in {city}", supersedes=previous).memory.id]
        times.append(clock.advance(days=1))
        clock.advance(days=1)
        if city == "Aarhus":
            with (tmp_path / "old.jsonl").open("w") as file:
                book.export_to(file)
    book.import_from(tmp_path / "old.jsonl")
    assert contents(book.recall("office")) == ["The office is in Cork"]
    assert contents(book.recall("office", as_of=times[0])) == ["The office is in Aarhus"]
    assert contents(book.recall("office", as_of=times[1])) == ["The office is in Bergen"]
    assert book.recall("office", as_of="2001-01-01") == []


@pytest.mark.parametrize("size", [5, 400, 2_500])
def test_each_open_book_sees_what_the_others_wrote(open_book, size):
    reader, writer = open_book(), open_book()
    writer.remember_many({"content": f"Filler item {n}"} for n in range(size))
    reader.recall("filler")
    memory = writer.remember("The mascot is an otter").memory
    assert reader.recall("mascot otter")[0].memory.id == memory.id
    writer.update(memory.id, "The mascot is a heron")
    assert [text for text in contents(reader.recall("mascot")) if "mascot" in text] == [
        "The mascot is a heron"
    ]
    writer.archive(memory.id, "retired")
    assert not any("mascot" in text for text in contents(reader.recall("mascot heron")))


def test_the_pool_of_candidates_agrees_with_ranking_everything(book):
    words = [
        "amber",
        "birch",
        "cedar",
        "delta",
        "ember",
        "fjord",
        "grove",
        "heath",
        "islet",
        "jetty",
        "knoll",
    ]
    book.remember_many(
        {"content": f"{words[n % 11]} {words[n % 7]} {words[n % 5]} item{n}"} for n in range(600)
    )
    for query in ("amber item33", "jetty cedar item9", "item599"):
        assert book.recall(query)[0].memory.id == book.recall(query, exact=True)[0].memory.id


def test_pitfall_02_a_write_survives_a_failing_embedder_and_is_embedded_later(open_book):
    embedder = WordEmbedder()
    book = open_book(embedder=embedder)
    embedder.broken = True
    stored = book.remember("The backup runs at midnight")
    assert "found by keywords until it can be embedded" in stored.notices[0]
    assert contents(book.recall("backup")) == [stored.memory.content]
    embedder.broken = False
    assert book.recall("backup").notices == []
    assert stored.memory.content in embedder.embedded


def test_pitfall_29_a_failed_search_never_looks_empty(open_book, caplog):
    embedder = WordEmbedder()
    book = open_book(embedder=embedder)
    book.remember("The backup runs at midnight")
    embedder.broken = True
    hits = book.recall("when is data saved?")
    assert (hits, "keywords only" in hits.notices[0], "out of order" in caplog.text) == ([], True, True)
    assert "keywords only" in book.context("when is data saved?").notices[0]
    book.close()
    with pytest.raises(StoreError, match="closed"):
        book.recall("backup")


def test_a_missing_model_degrades_and_says_so(open_book):
    book = open_book(settings={"model": "example/not-downloaded", "offline": True})
    assert book.remember("The backup runs at midnight").created
    hits = book.recall("backup")
    assert (len(hits), "example/not-downloaded" in hits.notices[0]) == (1, True)
    assert [finding.subject for finding in book.doctor() if not finding.ok] == ["model"]


def test_pitfall_20_a_new_model_re_embeds_resumably_and_is_never_mixed_with_the_old(open_book):
    total = 2_300
    open_book().remember_many({"content": f"Note item{n} " + "about nothing much " * 5} for n in range(total))
    first, second = WordEmbedder("new", 64), WordEmbedder("new", 64)
    book = open_book(embedder=first)
    hits = book.recall("item7")
    assert (hits[0].memory.content.split()[1], "Not embedded yet" in hits.notices[0]) == ("item7", True)

    def interrupt(done, _):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        book.doctor(repair=True, progress=interrupt)
    resumed = open_book(embedder=second)
    assert all(finding.ok for finding in resumed.doctor(repair=True))
    counts = [sum(text.startswith("Note item") for text in each.embedded) for each in (first, second)]
    assert (sum(counts), all(counts)) == (total, True)
    assert resumed.recall("item7").notices == []


def test_a_model_that_changes_shape_under_its_name_is_refused(open_book):
    open_book().remember("The backup runs at midnight")
    book = open_book(embedder=WordEmbedder(dimensions=32))
    assert "32 dimensions" in book.remember("The restore runs at noon").notices[0]
    assert (len(book.recall("runs")), "32 dimensions" in book.recall("runs").notices[0]) == (2, True)


def test_an_edit_that_leaves_the_text_needs_no_model(open_book):
    embedder = WordEmbedder()
    book = open_book(embedder=embedder)
    memory = book.remember("The backup runs at midnight").memory
    book.update(memory.id, importance="high", type="insight")
    book.recall("backup")
    assert embedder.embedded.count(memory.content) == 1


def test_a_change_of_type_is_embedded_as_the_new_type_would_be(open_book):
    embedder = WordEmbedder()
    book = open_book(embedder=embedder)
    text, pasted = "We keep SQLite", "\n\n".join(f"Step {n} failed. " * 40 for n in range(40))
    memory = book.remember(text, extra={"reasoning": "It needs no server"}).memory
    message = book.remember(pasted, type="message").memory
    for changed, kind, wanted in (
        (memory, "decision", f"{text}\nIt needs no server"),
        (memory, "fact", text),
        (message, "fact", "Step 39 failed."),
    ):
        embedder.embedded.clear()
        book.update(changed.id, type=kind)
        assert any(each.endswith(wanted) for each in map(str.strip, embedder.embedded)), kind


def test_the_classic_ranking_follows_its_formula(keyword_book, clock):
    keyword_book.remember("Redis cache", tags=["redis"])
    clock.advance(hours=24)
    (hit,) = keyword_book.recall("redis timeout", ranking="classic")
    assert hit.score == pytest.approx(0.7 * (0.4 * 0.5 + 0.4 * 0.5 + 0.1) + 0.3 * 0.5, abs=1e-3)
    assert keyword_book.recall("redis timeout", ranking="classic", min_score=0.6) == []
    assert keyword_book.recall("redis timeout", ranking="classic", recency_weight=0)[
        0
    ].score == pytest.approx(0.5)


def test_the_reranker_adds_its_share(open_book):
    book = open_book(settings={"reranker": "default"})
    book.remember_many(
        {"content": text} for text in ("Paris has many capital projects", "The capital of France is Paris")
    )
    hits = book.recall("What is the capital of France?")
    assert (hits[0].memory.content, hits[0].why["reranker"] > 0) == ("The capital of France is Paris", True)


def varied_notes(count):
    words = ["alpha", "beta", "gamma", "delta", "cache", "queue", "retry"]
    return [
        {
            "content": f"{'deploy ' * (1 + n % 3)}note {n} {' '.join(words[: n % 7])} {'x ' * (n % 11)}",
            "type": "skill" if n % 9 == 0 else "fact",
            "extra": {"name": f"note-{n}", "verified": n % 2 == 0},
        }
        for n in range(count)
    ]


@pytest.mark.parametrize("ranking", ["hybrid", "classic"])
def test_pages_of_one_search_are_disjoint_and_complete(book, ranking):
    ids = [each.id for each in book.remember_many(varied_notes(450))]

    def paged(size):
        pages = (
            book.recall("deploy cache", size, offset=offset, ranking=ranking, min_score=0)
            for offset in range(0, 500, size)
        )
        return [hit for page in pages for hit in page]

    whole = paged(500)
    assert sorted(hit.memory.id for hit in whole) == sorted(ids)
    assert [hit.score for hit in whole] == sorted((hit.score for hit in whole), reverse=True)
    assert contents(paged(37)) == contents(whole)


def test_being_counted_on_one_page_does_not_move_a_hit_to_the_next(book):
    ids = [each.id for each in book.remember_many({"content": f"deploy note {n}"} for n in range(10, 22))]
    book.mark_relevant(ids)
    for _ in range(2):
        pages = [book.recall("deploy", 4, offset=offset) for offset in (0, 4, 8)]
        assert sorted(hit.memory.id for page in pages for hit in page) == sorted(ids)


def test_a_message_that_is_typed_whole_comes_before_its_neighbours(keyword_book):
    texts = ["The petals of this orchid are mirrored along one line only", "Zygomorphic", "Good to know"]
    keyword_book.remember_many({"content": each, "type": "message", "session": "s"} for each in texts)
    assert contents(keyword_book.recall("zygomorphic", 1)) == ["Zygomorphic"]
