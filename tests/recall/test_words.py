"""Finding by words: any script, identifiers, titles and tags."""

import pytest

LANGUAGES = [
    "我们用Redis做缓存，数据库是主从结构",
    "東京のオフィスでKubernetesを使っています",
    "서울에서 회의가 있습니다",
    "ประชุมที่กรุงเทพวันศุกร์",
    "Frau Müller leitet das Team",
    "Резервные копии хранятся месяц",
    "他养了一只猫",
]


def contents(hits):
    return [hit.memory.content for hit in hits]


@pytest.fixture(params=["keyword_book", "real_book"])
def either_book(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        *(("缓存", 0), ("redis", 0), ("東京", 1), ("Kubernetes", 1), ("서울", 2), ("회의", 2)),
        *(("กรุงเทพ", 3), ("Muller", 4), ("КОПИИ", 5), ("猫", 6), ("我们的缓存是什么？", 0)),
    ],
)
def test_pitfall_14_any_script_is_found_with_embeddings_off(keyword_book, query, wanted):
    keyword_book.remember_many(LANGUAGES)
    best = keyword_book.recall(query)[0]
    assert (best.memory.content, best.strong) == (LANGUAGES[wanted], True)


@pytest.mark.parametrize(
    ("exact", "near"),
    [
        ("DEC-0054", "DEC-0045"),
        ("v1.2.3", "v1.2.4"),
        ("v1.2.3", "v1.2.30"),
        ("max_retry_count", "retry_count_max"),
        ("getUserName", "getNameUser"),
        ("src/api/users.py", "src/db/users.py"),
        ("3f9a2c1", "3f9a2c7"),
    ],
)
def test_pitfall_15_an_exact_identifier_ranks_first(either_book, exact, near):
    wanted = f"Priya looked at {exact} over lunch"
    either_book.remember_many([wanted, f"We decided to change the retry policy in {near}", *LANGUAGES])
    for query in (exact, f"What did we decide about the retry policy in {exact}?"):
        best = either_book.recall(query)[0]
        assert (best.memory.content, best.strong) == (wanted, True)
        assert best.why["identifier"] > 0


@pytest.mark.parametrize(
    "query", ['"cache', "cache*", "cache AND (", "NEAR(cache", "-cache:^", "{cache}'; --", "\\cache%"]
)
def test_pitfall_15_any_punctuation_is_accepted(keyword_book, query):
    keyword_book.remember_many(["The cache is warmed at night", "Lunch is at noon"])
    assert contents(keyword_book.recall(query)) == ["The cache is warmed at night"]


@pytest.mark.parametrize("query", ["?!", "what is it", "🙂"])
def test_a_query_without_terms_finds_nothing_strong(either_book, query):
    either_book.remember("What it is, is a cache")
    assert not any(hit.strong for hit in either_book.recall(query))


def test_an_absolute_path_finds_the_relative_one(keyword_book):
    keyword_book.remember_many(["src/api/users.py needs a rewrite", "The app keeps users in its home"])
    best = keyword_book.recall("/home/me/app/src/api/users.py")[0]
    assert best.memory.content.startswith("src/api") and best.why["identifier"] > 0


def test_a_word_in_the_title_counts_for_more(keyword_book):
    titled = "Backups\n\nThey run hourly beside the metrics job."
    keyword_book.remember_many([titled, "Metrics\n\nThey run hourly beside the backups job."])
    assert contents(keyword_book.recall("backups"))[0] == titled


def test_words_side_by_side_count_for_more(keyword_book):
    keyword_book.remember_many(
        ["The rate limit hides a speed problem", "The speed limit hides a rate problem"]
    )
    scores = {hit.memory.content: hit.why["words"] for hit in keyword_book.recall("rate limit")}
    assert scores["The rate limit hides a speed problem"] > scores["The speed limit hides a rate problem"]


@pytest.mark.parametrize(
    "fields",
    [
        {"tags": ["walrus"]},
        {"surface_tags": ["feeding a walrus"]},
        {"summary": "About the walrus"},
        {"context_notes": "Said while we watched the walrus"},
        {"author": "Walrus"},
        {"type": "term", "extra": {"aliases": ["walrus"]}},
    ],
)
def test_the_fields_around_the_content_are_searched(keyword_book, fields):
    keyword_book.remember("Assignment inside an expression", **fields)
    keyword_book.remember("Lunch is at noon")
    assert contents(keyword_book.recall("walrus")) == ["Assignment inside an expression"]


def test_the_request_after_a_long_paste_is_read(keyword_book):
    keyword_book.remember_many(["Invoices are numbered by year", "Lunch is at noon"])
    paste = " ".join(f"frame{number}" for number in range(3000))
    assert contents(keyword_book.recall(f"{paste}\nWhy do invoices fail?")) == [
        "Invoices are numbered by year"
    ]
