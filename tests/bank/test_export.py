import pytest
from ruamel.yaml import YAML

from mossbook import Conflict, InvalidInput


def test_an_export_is_a_sound_bank_with_front_matter_and_wikilinks(book, open_book, home):
    first = book.remember('Ports: "80" / ../443\n---\nand more', tags=["a: b", "no"], author="ops").memory
    second = book.remember(
        "We use 日本語", type="decision", related=[{"id": first.id, "reason": "why"}]
    ).memory

    files = book.bank.export("vault")

    top = YAML(typ="safe").load(files[0].read_text("utf-8").split("---\n")[1])
    assert (top["id"], top["tags"], top["author"], top["importance"]) == (
        first.id,
        ["a: b", "no"],
        "ops",
        0.5,
    )
    assert files[0].read_text("utf-8").endswith(f"\n{first.content}\n")
    assert f"- related_to [[{files[0].stem}]] (why)" in files[1].read_text("utf-8")
    assert sorted(files) == sorted((home.resolve() / "vault").iterdir())
    other = open_book(space="other")
    other.bank.add("vault")
    assert other.bank.check() == []
    assert second.content in other.recall("日本語")[0].memory.content


def test_memories_are_chosen_by_id_or_by_filter(book):
    fact = book.remember("A fact").memory
    decision = book.remember("A decision", type="decision", related=[{"id": fact.id, "reason": "r"}]).memory
    (file,) = book.bank.export("out", type="decision")
    assert book.bank.export("out", [decision.id]) == [file]
    assert f"related_to {fact.id}" in file.read_text()
    with pytest.raises(InvalidInput, match="not both"):
        book.bank.export("out", [fact.id], type="fact")


def test_an_edited_file_is_never_overwritten(book):
    book.remember("A fact")
    (file,) = book.bank.export("out")
    file.write_text("Edited")
    book.remember("Another")
    with pytest.raises(Conflict, match="differs"):
        book.bank.export("out")
    assert [each.read_text() for each in file.parent.iterdir()] == ["Edited"]
