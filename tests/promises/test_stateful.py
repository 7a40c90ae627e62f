"""Random histories, checked against a model that is a dictionary."""

import io
from dataclasses import dataclass, replace

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from mossbook import Conflict, Mossbook, NotFound
from tests.support import Clock, WordEmbedder

WORDS = ("amber", "birch", "cedar", "delta", "ember")
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map(" ".join)
tag_lists = st.lists(st.sampled_from(("a", "b")), unique=True).map(tuple)
picks = st.integers(0, 1_000)


@dataclass(frozen=True)
class State:
    content: str
    tags: tuple = ()
    status: str = "active"
    superseded_by: str | None = None
    links: tuple = ()


def state_of(memory):
    links = tuple(sorted((link.id, link.relation) for link in memory.related))
    return State(memory.content, tuple(memory.tags), memory.status, memory.superseded_by, links)


class Histories(RuleBasedStateMachine):
    def __init__(self, empty_store):
        super().__init__()
        self.empty_store, self.clock = empty_store, Clock()
        self.location = empty_store()
        self.book = self.opened()
        self.states = {}
        self.changes = []  # id, and for each memory its states before and after
        self.moments = []  # a time, and the states then

    def opened(self):
        return Mossbook(self.location, "project", self.clock, embedder=WordEmbedder())

    def teardown(self):
        assert [finding for finding in self.book.doctor() if not finding.ok] == []
        self.book.close()

    def pick(self, number, *, live=False):
        ids = [each for each, state in self.states.items() if not live or state.status == "active"]
        return ids[number % len(ids)] if ids else None

    def expect(self, new):
        effects = {
            each: (self.states.get(each), state)
            for each, state in new.items()
            if self.states.get(each) != state
        }
        if effects:
            self.changes.append((self.book.audit(limit=1)[0].id, effects))
        self.states |= new
        self.moments.append((self.clock.now, dict(self.states)))
        self.clock.advance(minutes=1)

    @rule(content=texts, tags=tag_lists)
    def remember(self, content, tags):
        stored = self.book.remember(content, tags=tags)
        twins = [
            each
            for each, state in self.states.items()
            if replace(state, links=tuple(link for link in state.links if link[1] != "supersedes"))
            == State(content, tags)
        ]
        assert stored.memory.id in twins if twins else stored.created
        self.expect({} if twins else {stored.memory.id: State(content, tags)})

    @rule(content=texts, number=picks)
    def supersede(self, content, number):
        if old := self.pick(number, live=True):
            content = f"{content} {len(self.moments)}"
            new = self.book.remember(content, supersedes=[old]).memory.id
            retired = replace(self.states[old], status="archived", superseded_by=new)
            self.expect({new: State(content, links=((old, "supersedes"),)), old: retired})

    @rule(content=texts, tags=tag_lists, number=picks)
    def update(self, content, tags, number):
        if target := self.pick(number):
            self.book.update(target, content, tags=tags)
            self.expect({target: replace(self.states[target], content=content, tags=tags)})

    @rule(number=picks)
    def archive_or_unarchive(self, number):
        if target := self.pick(number):
            if self.states[target].status == "active":
                self.book.archive(target, "not needed")
                self.expect({target: replace(self.states[target], status="archived")})
            else:
                self.book.unarchive(target)
                self.expect({target: replace(self.states[target], status="active", superseded_by=None)})

    @rule(numbers=st.tuples(picks, picks), content=texts)
    def apply_a_plan(self, numbers, content):
        retagged, deleted = (self.pick(number, live=True) for number in numbers)
        if retagged == deleted:
            return
        tag, content = f"plan-{len(self.moments)}", f"{content} made {len(self.moments)}"
        actions = [
            {"type": "UPDATE", "id": retagged, "metadataUpdates": {"tags": [tag]}, "reason": "why not"},
            {"type": "DELETE", "deleteIds": [deleted], "reason": "why not"},
            {"type": "CREATE", "newMemory": {"text": content}, "reason": "why not"},
        ]
        change = self.book.garden.apply({"actions": actions}, deletions="archive")
        (made,) = set(change.memory_ids) - self.states.keys()
        self.expect(
            {
                retagged: replace(self.states[retagged], tags=(tag,)),
                deleted: replace(self.states[deleted], status="archived"),
                made: State(content),
            }
        )

    @precondition(lambda self: self.changes)
    @rule(number=picks)
    def undo(self, number):
        change_id, effects = self.changes[-1 - number % min(len(self.changes), 4)]
        left = {each: effect for each, effect in effects.items() if each in self.states}
        untouched = all(self.states[each] == after for each, (_, after) in left.items())
        is_whole = len(left) == len(effects) or all(before is None for before, _ in left.values())
        if left and untouched and is_whole:
            self.book.undo(change_id)
            self.expect(
                {each: before or replace(after, status="archived") for each, (before, after) in left.items()}
            )
            return
        try:
            self.book.undo(change_id)
        except Conflict:
            return
        # Only an undo that was since partly reversed may be finished.
        assert [change.undoes for change in self.book.audit()].count(change_id) > 1
        due = {each: effect for each, effect in left.items() if self.states[each] == effect[1]}
        self.expect(
            {each: before or replace(after, status="archived") for each, (before, after) in due.items()}
        )

    @rule(number=picks)
    def purge(self, number):
        if target := self.pick(number):
            self.book.purge(target)
            for states in (self.states, *(states for _, states in self.moments)):
                states.pop(target, None)
            with pytest.raises(NotFound):
                self.book.history(target)

    @rule()
    def reopen(self):
        self.book.close()
        self.book = self.opened()

    @rule(to_a_new_store=st.booleans())
    def export_and_import(self, to_a_new_store):
        file, audit = io.StringIO(), self.book.audit()
        self.book.export_to(file)
        if to_a_new_store:
            self.book.close()
            self.location = self.empty_store()
            self.book = self.opened()
        report = self.book.import_from(io.BytesIO(file.getvalue().encode()))
        assert (report.added, report.problems) == (len(self.states) * to_a_new_store, [])
        assert self.book.audit() == audit

    @precondition(lambda self: self.moments)
    @rule(number=picks)
    def look_back(self, number):
        moment, states = self.moments[number % len(self.moments)]
        hits = self.book.recall("", limit=1_000, status="all", as_of=moment)
        assert {hit.memory.id: state_of(hit.memory) for hit in hits} == states

    @invariant()
    def the_store_is_the_model(self):
        hits = self.book.recall("", limit=1_000, status="all")
        assert {hit.memory.id: state_of(hit.memory) for hit in hits} == self.states
        word = WORDS[len(self.moments) % len(WORDS)]
        found = {hit.memory.id for hit in self.book.recall(word, limit=1_000)}
        live = {each: state for each, state in self.states.items() if state.status == "active"}
        assert {each for each, state in live.items() if word in state.content} <= found <= live.keys()


def test_any_history_leaves_the_store_as_the_model_says(store, tmp_path_factory, request):
    def empty_store():
        if "://" not in str(store):
            return tmp_path_factory.mktemp("history") / "store.db"
        request.getfixturevalue("postgres_store").reset()
        return store

    examples = 5 if "://" in str(store) else 15  # a step costs four times as much there
    run_state_machine_as_test(
        lambda: Histories(empty_store), settings=settings(max_examples=examples, stateful_step_count=30)
    )
