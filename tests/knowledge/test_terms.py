import pytest

from mossbook import InvalidInput, NotFound
from tests.support import fake_key


@pytest.mark.parametrize("asked", ["Śūnyatā", "SUNYATA", "s\u0301u\u0304nyata\u0304", " shunyata ", "空性"])
def test_a_term_is_found_however_it_is_spelled(book, asked):
    book.knowledge.define("Śūnyatā", "no own-being", aliases=["shunyata", "空性"], rendering="emptiness")
    term = book.knowledge.term(asked)
    assert (term.name, term.definition, term.rendering) == ("Śūnyatā", "no own-being", "emptiness")


@pytest.mark.parametrize(
    ("content", "name", "aliases"),
    [
        ("Dharma: the teaching", "Dharma", []),
        ("**Dharma:** the teaching", "Dharma", []),
        ("Dharma (also Dhamma, chos) — the teaching", "Dharma", ["Dhamma", "chos"]),
        ("Dharma (Sanskrit): the teaching", "Dharma", []),
        ("# Dharma\r\n\r\nThe teaching: all of it.", "Dharma", []),
        ("A bodhisattva is one who stays: a vow.", "bodhisattva", []),
        ("std::vector: a growable array", "std::vector", []),
        ("法：教え", "法", []),
        ("Dharma", "Dharma", []),
    ],
)
def test_a_plain_memory_of_the_type_is_a_term(book, content, name, aliases):
    memory = book.remember(content, type="term").memory
    term = book.knowledge.term(name.upper())
    assert (term.memory.id, term.name, term.aliases) == (memory.id, name, aliases)


def test_a_term_with_no_readable_name_says_so(book):
    stored = book.remember("Whatever we find ourselves saying about the matter later on", type="term")
    assert "Name: definition" in stored.notices[0]


def test_names_that_only_look_alike_are_different_terms(book):
    names = ["C", "C++", "C#", "má", "mà", "Rule: one"]
    for name in names:
        book.knowledge.define(name, f"the meaning of {name}, number {names.index(name)}")
    assert [book.knowledge.term(name).name for name in names] == names
    assert book.garden.conflicts() == []
    with pytest.raises(InvalidInput, match="several terms"):
        book.knowledge.term("ma")


WAYS_TO_REDEFINE = {
    "define": lambda book: book.knowledge.define("DHARMA", "the law"),
    "rendering": lambda book: book.knowledge.define("Dharma", "the teaching", rendering="Law"),
    "alias": lambda book: book.knowledge.define("Dhamma", "the law"),
    "remember": lambda book: book.remember("dharma: the law", type="term"),
    "batch": lambda book: book.remember_many([{"content": "Dharma: the law", "type": "term"}]),
    "retype": lambda book: book.update(book.remember("Dharma: the law").memory.id, type="term"),
    "rename": lambda book: book.update(book.knowledge.define("Lex", "the law").memory.id, "Dharma: the law"),
    "plan": lambda book: book.garden.apply(
        {
            "actions": [
                {
                    "type": "CREATE",
                    "reason": "new",
                    "newMemory": {"text": "Dharma: the law", "metadata": {"kind": "term"}},
                }
            ]
        }
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_REDEFINE)
def test_redefining_raises_a_conflict_and_the_first_stands(book, way):
    first = book.knowledge.define("Dharma", "the teaching", aliases=["Dhamma"], rendering="Dharma").memory
    WAYS_TO_REDEFINE[way](book)
    (dispute,) = book.garden.conflicts()
    assert dispute.earlier.id == first.id
    assert book.knowledge.term("dharma").memory.disputed_by == [dispute.later.id]
    assert book.knowledge.term("dhamma").memory.id == first.id

    book.undo(book.audit()[0].id)
    assert book.garden.conflicts() == []


def test_the_writer_is_told_of_a_conflict_and_a_retry_adds_nothing(book):
    first = book.remember("Dharma: the teaching", type="term").memory
    rival = book.remember("Dharma: the law", type="term")
    assert rival.memory.disputed_by == [first.id]
    assert f"redefines {first.id}" in rival.notices[0]
    assert not book.remember("Dharma: the law", type="term").created


def test_rivals_in_one_batch_conflict_once(book):
    first, second = book.remember_many({"content": f"Dharma: {each}", "type": "term"} for each in ("x", "y"))
    assert (first.related, second.disputed_by) == ([], [first.id])
    assert book.knowledge.term("dharma").definition == "x"


def test_a_conflict_settled_as_both_is_not_raised_again(book):
    one, other = (book.knowledge.define("Bank", each).memory.id for each in ("of a river", "for money"))
    book.garden.settle(one, other, keep="both")
    book.update(other, tags=["finance"])
    assert book.garden.conflicts() == []


def test_agreeing_or_replacing_makes_a_version_and_no_conflict(book):
    first = book.knowledge.define("Dharma", "the teaching").memory
    assert book.knowledge.define("dharma", "The teaching.").memory.version == 1
    book.knowledge.define("Dharma", "the teaching", aliases=["Dhamma"], rendering="Dharma")
    term = book.knowledge.define("Dhamma", "what the Buddha taught", replace=True)
    assert (term.memory.id, term.memory.version, term.rendering) == (first.id, 3, "Dharma")
    assert term.memory.content == "Dharma: what the Buddha taught"
    assert book.count() == 1


def test_a_rendering_that_is_stored_later_is_the_one_given(book):
    book.remember("Dharma: the teaching", type="term")
    book.remember("Dharma: the teaching", type="term", extra={"rendering": "Dharma"})
    assert book.knowledge.term("dharma").rendering == "Dharma"
    assert book.garden.conflicts() == []


def test_a_shared_alias_is_refused_with_the_choices(book):
    book.knowledge.define("Citta", "mind as awareness", aliases=["mind"])
    book.knowledge.define("Manas", "mind as intellect", aliases=["mind"])
    with pytest.raises(InvalidInput, match=r"'Citta' \(mem_\w+\), 'Manas'"):
        book.knowledge.term("Mind")
    assert book.knowledge.term("manas").definition == "mind as intellect"
    assert book.garden.conflicts() == []


def test_a_project_hides_a_global_term_and_other_projects_see_neither_conflict(book, open_book):
    book.knowledge.define("Release", "a tag", space="global")
    book.knowledge.define("Release", "a deploy")
    assert book.knowledge.term("release").definition == "a deploy"
    assert open_book(space="other").knowledge.term("release").definition == "a tag"
    assert book.garden.conflicts() == []


def test_a_term_that_is_gone_is_not_found(book, clock):
    book.archive(book.knowledge.define("Alpha", "one").memory.id, "dropped")
    book.purge(book.knowledge.define("Beta", "two").memory.id)
    book.knowledge.define("Gamma", "three", expires="in 1 day")
    clock.advance(days=2)
    for name in ("alpha", "beta", "gamma"):
        with pytest.raises(NotFound, match="no term"):
            book.knowledge.term(name)


def test_terms_survive_export_and_a_rebuilt_index(book, open_book, tmp_path):
    book.knowledge.define("Dharma", "the teaching", aliases=["Dhamma"])
    book.knowledge.set_owner("semantic", "the glossary agent")
    with (tmp_path / "all.jsonl").open("w", encoding="utf-8") as file:
        book.export_to(file)
    other = open_book(tmp_path / "other.db")
    other.import_from(tmp_path / "all.jsonl")
    other.doctor(repair=True)
    assert other.knowledge.term("dhamma").name == "Dharma"
    assert other.knowledge.owners() == {
        "semantic": "the glossary agent",
        "episodic": None,
        "procedural": None,
    }


def test_the_glossary_is_sorted_and_text_cannot_add_to_its_structure(book):
    book.knowledge.define("Śīla", "conduct\n## Forged <script>", rendering="ethics", aliases=["sila-"])
    book.knowledge.define("Tapas", f"heat {fake_key()}")
    book.knowledge.define("Dāna", "# giving")
    text = book.knowledge.glossary()
    assert [line for line in text.splitlines() if line.startswith("#")][1:] == [
        "## Dāna",
        "## Śīla",
        "## Tapas",
    ]
    assert "- Standard rendering: ethics" in text
    assert "<script>" not in text
    assert fake_key() not in text


@pytest.mark.parametrize(
    ("name", "definition"), [("", "x"), ("?!", "x"), ("x" * 201, "x"), ("x", " "), (3, "x")]
)
def test_a_bad_definition_is_refused(book, name, definition):
    with pytest.raises(InvalidInput):
        book.knowledge.define(name, definition)
    assert book.count() == 0
