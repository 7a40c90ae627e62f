import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mossbook import Conflict, InvalidInput, Mossbook, NotFound
from mossbook.core.memory import differences
from tests.garden.actions import copies, create, delete, merge, peek, plan, stored, update
from tests.support import bytes_beside, contents, fake_key


def test_a_merge_keeps_all_that_its_memories_knew(book, clock):
    friend, admirer = stored(book, "Backups go to the cold store", "Restores are tested in June")
    old = book.remember("Backups last 30 days", tags=["ops"], importance="high", related=[friend]).memory
    clock.advance(days=3)
    new = book.remember("We keep backups 30 days", tags=["OPS", "data"], surface_tags=["retention"]).memory
    book.update(admirer, related=[old.id])
    for each in (old, old, new):
        book.get(each.id)

    book.garden.apply(plan(merge(new.id, old.id, mergedText="Backups are kept for 30 days")))

    merged, source = peek(book, new.id), peek(book, old.id)
    assert (merged.content, merged.summary) == ("Backups are kept for 30 days",) * 2
    assert (merged.tags, merged.surface_tags, merged.importance) == (["OPS", "data"], ["retention"], 0.9)
    assert (merged.created_at, merged.access_count) == (old.created_at, 3)
    assert {link.id for link in merged.related} == {friend, admirer, old.id}
    assert (source.status, source.superseded_by) == ("archived", new.id)


def test_merging_again_after_an_undo_counts_no_use_twice(book):
    target, source = stored(book, "Tabs, not spaces", "Indent with tabs")
    book.get(source)
    book.undo(book.garden.apply(plan(merge(target, source))).id)
    book.get(source)
    book.garden.apply(plan(merge(target, source)))
    assert peek(book, target).access_count == 2


def test_the_target_of_a_merge_inherits_what_feedback_taught(book):
    target, source = stored(book, "Ship on Fridays", "Releases leave on Fridays")
    book.recall("releases cadence")
    book.mark_relevant([source])
    book.garden.apply(plan(merge(target, source)))
    assert book.recall("releases cadence")[0].why["feedback"] > 0


def test_a_plans_spellings_become_fields_links_and_usage(book):
    one, other = stored(book, "Logs are JSON", "Logs go to stdout")
    dynamics = {"currentPriority": 0.7, "initialPriority": 0.9, "accessCount": 4, "stability": "canonical"}
    dynamics |= {"sleepCycles": 2, "createdAt": "2024-01-02", "lastAccessedAt": "2024-02-03"}
    metadata = {"kind": "summary", "topic": "logs", "importance": "high", "surface_tags": ["logging"]}
    change = book.garden.apply(
        plan(create("About logs", derivedFromIds=[one], relatedIds=other, dynamics=dynamics, **metadata))
    )
    new = peek(book, change.memory_ids[0])
    assert (new.type, new.importance, new.stability, new.surface_tags) == (
        "summary",
        0.9,
        "canonical",
        ["logging"],
    )
    assert new.extra == {"topic": "logs", "initialPriority": 0.9}
    assert {(link.id, link.relation) for link in new.related} == {(one, "derived_from"), (other, None)}
    assert (new.priority, new.access_count, new.sleep_cycles, new.reason) == (0.7, 4, 2, "why")
    assert (new.created_at.month, new.last_accessed_at.month) == (1, 2)


def test_superseded_by_archives(book):
    old, new = stored(book, "Port 80", "Port 443")
    book.garden.apply(plan(update(old, supersededById=new)))
    assert contents(book.recall("port")) == ["Port 443"]


def test_applying_a_creation_twice_makes_one_memory(book):
    for _ in range(2):
        book.garden.apply(plan(create("A new thought")))
    assert book.count() == 1


def test_deletions_are_skipped_unless_approved(book):
    (doomed,) = stored(book, "An old note")
    assert book.garden.apply(plan(delete(doomed))).memory_ids == []
    assert book.count() == 1
    book.garden.apply(plan(delete(doomed)), deletions="archive")
    assert peek(book, doomed).status == "archived"


def test_the_rest_of_a_plan_can_be_undone_after_its_purge(book, store):
    doomed, kept = stored(book, "The xylophone combination", "Another note")
    change = book.garden.apply(plan(delete(doomed), update(kept, tags=["x"])), deletions="purge")
    book.undo(change.id)
    assert peek(book, kept).tags == []
    assert b"xylophone" not in bytes_beside(store)
    with pytest.raises(NotFound, match="purged"):
        book.get(doomed)


def test_some_actions_can_be_chosen(book):
    book.garden.apply(plan(create("First"), create("Second")), actions=[2])
    assert contents(book.recall()) == ["Second"]
    with pytest.raises(InvalidInput, match="no action 3"):
        book.garden.apply(plan(create("First")), actions=[3])


def test_a_plan_can_be_applied_an_action_at_a_time(keyword_book):
    for text in ("Indent with tabs", "Otters hold hands"):
        copies(keyword_book, text)
    planned = keyword_book.garden.plan()
    for number in (1, 2):
        keyword_book.garden.apply(planned, actions=[number])
    assert keyword_book.count() == 2


def test_pitfall_05_a_plan_whose_targets_changed_is_refused(book):
    target, source = (book.remember("Use tabs", source=each).memory.id for each in "ab")
    planned = book.garden.plan("consolidation").to_dict()
    planned["actions"].insert(0, create("Something else"))
    book.update(source, "Use tabs, but spaces in YAML")
    with pytest.raises(Conflict, match=rf"Action 2 \(MERGE\): {source} changed since"):
        book.garden.apply(planned)
    assert sorted(contents(book.recall())) == ["Use tabs", "Use tabs, but spaces in YAML"]
    assert peek(book, target).version == 1


def test_usage_makes_no_plan_stale(book):
    _, source = (book.remember("Use tabs", source=each).memory.id for each in "ab")
    planned = book.garden.plan("consolidation")
    book.mark_relevant([book.get(source).id])
    book.garden.apply(planned)
    assert book.count() == 1


@pytest.mark.parametrize(
    ("faulty", "complaint"),
    [
        (lambda a, b, far: update("mem_aaaaaaaaaaaa", tags=["x"]), "no memory 'mem_aaaaaaaaaaaa'"),
        (lambda a, b, far: merge(a, b, b), "twice"),
        (lambda a, b, far: delete(a, a[4:10]), "twice"),
        (lambda a, b, far: merge(a, a), "into itself"),
        (lambda a, b, far: merge(a), "mergeSourceIds is empty"),
        (lambda a, b, far: merge(a, b, mergedText=" "), "mergedText is empty"),
        (lambda a, b, far: merge(a, b, reason=" "), "no reason"),
        (lambda a, b, far: merge(a, far), "in the space 'other'"),
        (lambda a, b, far: update(a, relatedIds=[far]), "in the space 'other'"),
        (lambda a, b, far: update(a, relatedIds=[a]), "link to itself"),
        (lambda a, b, far: update(a, supersededById=a), "another memory"),
        (lambda a, b, far: update(a, space="global"), "cannot set space"),
        (lambda a, b, far: update(a, importance="vital"), "Unknown importance"),
        (lambda a, b, far: update(a, dynamics={"sleepCycles": -1}), "sleepCycles must be"),
        (lambda a, b, far: update(a), "metadataUpdates is empty"),
        (lambda a, b, far: create("A thought", type="trace"), "cannot make a trace"),
        (lambda a, b, far: {**delete(a), "deleteId": a}, "Did you mean 'deleteIds'"),
        (lambda a, b, far: {"type": "SPLIT", "reason": "why"}, "Valid: UPDATE, MERGE"),
        (lambda a, b, far: 7, "must be an object"),
    ],
)
def test_a_faulty_action_is_named_and_the_whole_plan_refused(book, open_book, faulty, complaint):
    ids = stored(book, "One", "Two") + stored(open_book(space="other"), "Far")
    changes = book.audit()
    with pytest.raises(InvalidInput, match=f"Action 2.*{complaint}"):
        book.garden.apply(plan(create("Sound"), faulty(*ids)))
    assert book.audit() == changes


def test_actions_that_clash_are_refused(book):
    a, b = stored(book, "One", "Two")
    with pytest.raises(InvalidInput, match=f"Action 2.*{b} is also changed by action 1"):
        book.garden.apply(plan(merge(a, b), update(b, tags=["x"])))
    with pytest.raises(InvalidInput, match=r"(?s)Action 1.*archived by action 2.*Action 2"):
        book.garden.apply(plan(update(a, supersededById=b), update(b, supersededById=a)))


def test_what_must_stay_cannot_be_planned_away(book):
    (guarded,) = stored(book, "Never run it as root", tags=["safety-critical"])
    (plain,) = stored(book, "It runs as root")
    rival = book.remember("It runs as nobody", related=[{"id": plain, "relation": "contradicts"}]).memory.id
    (personal,) = stored(book, "I like tabs", space="global")
    for action in (delete(guarded), update(guarded, status="archived"), update(guarded, tags=["other"])):
        with pytest.raises(InvalidInput, match="is protected"):
            book.garden.apply(plan(action))
    with pytest.raises(InvalidInput, match="contradict each other"):
        book.garden.apply(plan(merge(plain, rival)))
    with pytest.raises(InvalidInput, match="within one space"):
        book.garden.apply(plan(merge(plain, personal)))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (json.dumps(plan(*[create(f"Note {n}") for n in range(101)])), "Action 101 is one too many"),
        (json.dumps(plan(index="elsewhere")), "index is 'elsewhere'"),
        (json.dumps(plan(status="error")), "status is 'error'"),
        ('{"summary": "no list"}', "has no actions"),
        ('{"actions": [], "actions": []}', "twice"),
        ('{"actions": [', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("```json\n[]\n```\n```json\n[]\n```", "Send one JSON object"),
        ("I could not find anything.", "not valid JSON"),
    ],
    ids=lambda each: each[:20],
)
def test_a_faulty_plan_is_refused(book, text, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        book.garden.apply(text)


@pytest.mark.parametrize(
    "wrapper",
    ["{}", "```json\n{}\n```", "\ufeff```\r\n{}\r\n```\r\n", "Here [it] is:\n```JSON\n{}\n```\nDone."],
)
def test_a_plan_in_a_code_fence_is_accepted(book, wrapper):
    book.garden.apply(wrapper.format(json.dumps(plan(create("Run ```make``` first")))))
    assert contents(book.recall()) == ["Run ```make``` first"]


def test_secrets_in_a_plan_are_never_stored(book, store):
    key = fake_key()
    action = create(f"The token is {key}", contextNotes=key) | {"reason": f"saw {key}"}
    book.garden.accept(book.garden.propose(plan(action, summary=key)))
    assert book.count() == 1
    assert key.encode() not in bytes_beside(store)


WORDS = st.sampled_from(["ash", "Elm", "oak", "yew", "fir"])
TEXTS = st.lists(WORDS, min_size=1, max_size=4).map(" ".join)
FIELDS = {
    "tags": st.lists(WORDS, max_size=3),
    "surface_tags": st.lists(TEXTS, max_size=2),
    "importance": st.sampled_from(["low", "high", 0.6]),
    "type": st.sampled_from(["fact", "log", "goal"]),
    "context_notes": TEXTS,
    "extra": st.dictionaries(WORDS, st.integers(0, 3), max_size=2),
}


@st.composite
def valid_actions(draw, ids):
    free, actions = list(draw(st.permutations(ids[1:]))), []
    while free:
        kind, taken = draw(st.sampled_from("UMCD")), free.pop()
        sources = [free.pop() for _ in range(min(len(free), draw(st.integers(1, 2))))] if kind == "M" else []
        links = st.lists(st.sampled_from([each for each in ids if each != taken]), max_size=2)
        optional = {
            "relatedIds": links,
            "derivedFromIds": links,
            "dynamics": st.just({"createdAt": "2020-01-01"}),
        }
        metadata = draw(st.fixed_dictionaries({"topic": WORDS}, optional=FIELDS | optional))
        if sources:
            actions.append(merge(taken, *sources, mergedText=draw(TEXTS), mergedMetadata=metadata))
        elif kind == "U":
            more = draw(st.sampled_from([{}, {"supersededById": ids[0]}, {"contradictsIds": ids[:1]}]))
            actions.append(update(taken, **metadata, **more))
        else:
            actions.append(create(draw(TEXTS), **metadata) if kind == "C" else delete(taken))
    return actions


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_undo_restores_every_memory_after_any_valid_plan(data):
    with (
        tempfile.TemporaryDirectory() as folder,
        Mossbook(Path(folder, "memory.db"), settings={"model": "none"}) as book,
    ):
        ids = []
        for number in range(data.draw(st.integers(2, 7))):
            fields = data.draw(st.fixed_dictionaries({}, optional=FIELDS))
            linked = [each for each in ids if data.draw(st.booleans())]
            ids.append(book.remember(f"Note {number}", related=linked, **fields).memory.id)
        before = [peek(book, each) for each in ids]

        change = book.garden.apply(plan(*data.draw(valid_actions(ids))), deletions="archive")
        assert change.memory_ids
        book.undo(change.id)

        assert [differences(each, peek(book, each.id)) for each in before] == [[]] * len(ids)
        assert {hit.memory.id for hit in book.recall(limit=100)} == set(ids)


def test_a_skipped_deletion_is_not_passed_over_in_silence(book, caplog):
    book.garden.apply(plan(delete(*stored(book, "One"))))
    assert (book.count(), "Skipped 1 deletion" in caplog.text) == (1, True)
