from tests.garden.actions import copies, merge, peek, plan, stored, update


def concerns(book, kind):
    return [each for each in book.garden.health().concerns if each.kind == kind]


def ask(book, clock, query, times):
    for _ in range(times):
        clock.advance(minutes=1)
        book.recall(query)


def test_a_sound_store_has_no_concerns(book):
    assert book.garden.health().to_dict()["concerns"] == []
    stored(book, "Backups last a month", "Our mascot is an otter")
    report = book.garden.health()
    assert (report.memories, report.bands["warm"], report.counts) == (2, 2, {})


def test_a_noisy_memory_is_narrowed_first_and_archived_only_if_that_fails(book, clock):
    (noisy,) = stored(book, "The python at the zoo is called Monty", surface_tags=["python", "zoo visits"])
    ask(book, clock, "python packaging", 10)
    (first,) = concerns(book, "noisy")
    book.garden.apply(first.remedy)
    assert peek(book, noisy).surface_tags == ["zoo visits"]

    ask(book, clock, "python packaging", 9)
    assert concerns(book, "noisy")[0].remedy is None
    ask(book, clock, "python packaging", 1)
    (action,) = concerns(book, "noisy")[0].remedy.actions
    assert (action.type, "Retrieved 20 times, relevant 0" in action.reason) == ("DELETE", True)


def test_a_memory_that_helps_is_not_noise(book, clock):
    (useful,) = stored(book, "Packages are built with hatch")
    for number in range(2):
        ask(book, clock, "packages", 5)
        book.mark_relevant([useful], session=f"talk {number}")
    assert concerns(book, "noisy") == []


def test_tags_are_listed_and_unified(book):
    stored(book, "One", "Two", tags=["Deployment"])
    (odd,) = stored(book, "Three", tags=["deployments", "ops"])
    assert book.garden.tags() == {"deployment": 2, "deployments": 1, "ops": 1}
    book.garden.apply(concerns(book, "similar_tags")[0].remedy)
    assert peek(book, odd).tags == ["Deployment", "ops"]


def test_links_follow_a_merge_and_drop_what_is_gone(book):
    target, source, archived, purged, sound = stored(book, "One", "Two", "Three", "Four", "Five")
    links = [{"id": source, "relation": "explains", "reason": "see"}, archived, purged, sound]
    (holder,) = stored(book, "Holder", related=links)
    book.garden.apply(plan(merge(target, source)))
    book.archive(archived, "old")
    book.purge(purged)
    book.garden.apply(book.garden.plan("repair"))
    assert [(each.id, each.relation) for each in peek(book, holder).related] == [
        (sound, None),
        (target, "explains"),
    ]
    assert concerns(book, "broken_link") == []


def test_age_brings_concerns_of_its_own(book, clock):
    (goal,) = stored(book, "Learn the oboe", type="goal")
    (passing,) = stored(book, "The lift is broken", expires="in 10 days")
    clock.advance(days=29)
    assert book.garden.health().counts == {"expired": 1}
    clock.advance(days=61)
    assert book.garden.health().counts == {"expired": 1, "goal_due": 1, "unused": 1, "never_retrieved": 1}
    clock.advance(days=640)
    assert concerns(book, "long_irrelevant")[0].ids == [goal]
    book.garden.apply(concerns(book, "expired")[0].remedy, deletions="archive")
    assert peek(book, passing).status == "archived"


def test_conflicts_duplicates_revisions_and_unanswered_queries(book, clock):
    one, other, restless = stored(book, "Port 80", "Port 443", "Draft")
    book.garden.apply(plan(update(one, contradictsIds=[other])))
    copies(book, "Indent with tabs")
    stored(book, "Sessions live in the big cache", "In the big cache, sessions live")
    for number in range(4):
        book.update(restless, f"Draft {number}")
    ask(book, clock, "Which plumber repaired our leaking radiator?", 2)
    assert book.garden.health().counts == {"conflict": 1, "duplicate": 2, "unanswered": 1, "often_revised": 1}


def test_stale_documents_are_reported_with_their_owner(open_book, home):
    (home / "memory_bank").mkdir()
    (home / "memory_bank" / "old.md").write_text(
        "---\nlast_updated: 2024-01-01\nowner: ops\n---\n# Old\nText\n"
    )
    book = open_book()
    assert (
        concerns(book, "stale_document")[0].detail
        == "old.md was last updated 436 days ago. Its owner is ops."
    )
    assert book.garden.plan("decay").actions == []
