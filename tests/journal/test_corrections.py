"""However a text is corrected, its summary does not go on saying the old thing."""

import pytest

OLD, NEW, SUMMARY = "We deploy on Fridays.", "We deploy on Tuesdays.", "Production deploys happen on Fridays"


@pytest.mark.parametrize("way", ["update", "retry", "terminal", "plan", "skill", "skill again"])
def test_a_summary_that_is_sent_back_follows_the_text(book, cli, caplog, way):
    if "skill" in way:
        memory_id = book.knowledge.add_skill("deploy", OLD, description=SUMMARY).memory.id
        book.knowledge.add_skill("deploy", NEW, **({"description": SUMMARY} if "again" in way else {}))
    else:
        memory_id = book.remember(OLD, summary=SUMMARY).memory.id
    said = ""
    for _ in range({"update": 1, "retry": 2}.get(way, 0)):
        book.update(memory_id, NEW, summary=SUMMARY)
    if way == "terminal":
        said = cli("edit", memory_id, "--content", NEW, "--summary", f"{SUMMARY} ").stderr
    if way == "plan":
        action = {"type": "UPDATE", "id": memory_id, "reason": "moved"}
        book.garden.apply({"actions": [action | {"metadataUpdates": {"text": NEW, "summary": SUMMARY}}]})
    assert (book.get(memory_id).summary, book.get(memory_id).version) == (NEW, 2)
    assert "described its old text" in said + caplog.text
    assert book.update(memory_id, summary=SUMMARY).summary == SUMMARY


def test_a_new_summary_is_kept_and_other_fields_with_the_old_words_are_named(book, caplog):
    memory = book.remember(
        OLD, context_notes="Fridays are quiet", tags=["deploy"], extra={"a": "friday"}
    ).memory
    assert book.update(memory.id, NEW, summary="Tuesday it is").summary == "Tuesday it is"
    assert "still in its context_notes, extra." in caplog.text
