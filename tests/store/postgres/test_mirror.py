"""A process's mirror of a space, against what the tables give."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pytest

from mossbook.book import workspace_of
from mossbook.core.memory import Selection
from mossbook.store.index import Candidates, Probe
from mossbook.store.postgres import mirror
from mossbook.store.trips import one_snapshot
from tests.support import WordEmbedder, contents

pytestmark = pytest.mark.postgres_only

WORDS = tuple(f"w{number}" for number in range(12))


def described(book, clock, **filters):
    """The statistics, and every candidate."""
    workspace, embedder = workspace_of(book), WordEmbedder()
    selection = Selection(spaces=workspace.spaces().in_scope, now=clock.now, **filters)
    with one_snapshot(), workspace.store.reading() as reader:
        counts = reader.statistics(selection.spaces, WORDS)
        probe = Probe(
            selection=selection,
            keywords=WORDS,
            weights=np.ones(len(WORDS), np.float32),
            frequencies=counts.frequencies,
            model=embedder.name,
            vector=embedder.embed_query("w1 w2 w3"),
        )
        found = workspace.store.candidates(probe)
    columns = {each.name: getattr(found, each.name) for each in fields(Candidates)}
    return {**columns, "totals": [counts.memories, counts.total_length], "holders": counts.frequencies}


def test_a_mirror_follows_whatever_another_process_does(open_book, clock, monkeypatch):
    monkeypatch.setattr(mirror, "_RECENT", 3)
    chance, start = random.Random(0), clock.now
    mirrored, plain, writer = (open_book(space="app") for _ in range(3))
    without_model, elsewhere = open_book(space="app", settings={"model": "none"}), open_book(space="other")

    def text(length=4):
        return " ".join(chance.choices(WORDS, k=length))

    def check():
        for filters in ({}, {"types": ("fact",), "until": clock.now}, {"held": (start, clock.now)}):
            found = described(mirrored, clock, **filters)
            with monkeypatch.context() as patch:
                patch.setattr(mirror.Mirrors, "of", lambda *_, **__: None)
                for name, expected in described(plain, clock, **filters).items():
                    if isinstance(expected, list):
                        assert found[name] == expected, name
                    else:
                        np.testing.assert_allclose(found[name], expected, atol=1e-4, err_msg=name)
        assert workspace_of(mirrored).store._mirrors.latest

    first = writer.remember_many([{"content": text(), "session": "s", "author": "ada"} for _ in range(8)])
    trace = writer.remember(text(), type="trace").memory
    steps = [
        lambda: writer.remember(". ".join(text(12) for _ in range(60)), surface_tags=["w1 w2", "w9"]),
        lambda: writer.remember(text(), space="global", expires="2025-03-13"),
        lambda: writer.update(first[0].id, text()),
        lambda: writer.archive(first[1].id, "outdated"),
        lambda: writer.unarchive(first[1].id),
        lambda: writer.update(trace.id, text()),
        lambda: without_model.remember(text()),
        lambda: writer.mark_relevant([writer.recall("w1")[0].memory.id]),  # and embeds the last
        lambda: (writer.update(first[2].id, space="other"), writer.remember(text())),
        lambda: elsewhere.update(first[2].id, space="app"),
        lambda: writer.purge(first[3].id),
        lambda: writer.undo(writer.audit()[1].id),
        lambda: writer.remember(text(), supersedes=[first[4].id]),
        lambda: writer.merge_spaces("other", "app"),
        lambda: writer.doctor(repair=True),
    ]
    check()
    for step in steps:
        step()
        clock.advance(hours=5)
        check()


def test_a_search_is_not_given_a_mirror_from_after_its_snapshot(book):
    memory = book.remember("We deploy on Fridays").memory
    with one_snapshot(), ThreadPoolExecutor(1) as pool:
        with workspace_of(book).reading():
            pass
        pool.submit(lambda: (book.update(memory.id, "We deploy on Tuesdays"), book.recall("deploy"))).result()
        assert contents(book.recall("deploy")) == ["We deploy on Fridays"]
    assert contents(book.recall("deploy")) == ["We deploy on Tuesdays"]
