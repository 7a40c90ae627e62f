import pytest

from mossbook import InvalidInput, NotFound
from mossbook.text import front_matter

TEMPLATE = "Review {{chapter}} for {{ reader }}. Keep {braces} and ${{ secrets }}."


def test_a_template_is_filled_once_and_only_where_marked(book):
    skill = book.knowledge.add_skill("Review a Chapter", TEMPLATE)
    assert (skill.name, skill.placeholders) == ("review-a-chapter", ["chapter", "reader"])
    filled = book.knowledge.fill_skill("REVIEW a chapter", {"chapter": 3, "reader": r"{{chapter}} \1"})
    assert filled == r"Review 3 for {{chapter}} \1. Keep {braces} and ${{ secrets }}."


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"chapter": 1}, "needs a value for reader"),
        ({"chapter": 1, "reader": None}, "needs a value for reader"),
        ({"chapter": 1, "reader": "x", "raeder": "x"}, "no placeholder 'raeder'"),
        ({"chapter": 1, "reader": []}, "reader must be text"),
    ],
)
def test_a_missing_or_stray_value_is_named(book, values, cause):
    book.knowledge.add_skill("review", TEMPLATE)
    with pytest.raises(InvalidInput, match=cause):
        book.knowledge.fill_skill("review", values)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("Release: tag, build, publish", "release"),
        ("# Cut a release\n\n1. Tag", "cut-a-release"),
        ("---\nname: ship-it\ndescription: Ships\n---\nTag it.", "ship-it"),
        ("First tag the commit and then build the wheel", "first-tag-the-commit-and-then"),
    ],
)
def test_a_plain_memory_of_the_type_is_a_skill(book, content, name):
    memory = book.remember(content, type="skill").memory
    assert book.knowledge.skill(name).memory.id == memory.id


def test_the_mark_vouches_for_one_text(book):
    first = book.knowledge.add_skill("release", "Tag it", description="Ships a version", verified=True)
    book.update(first.memory.id, tags=["ops"])
    assert book.knowledge.skill("release").verified

    second = book.knowledge.add_skill("release", "Tag it, then build")
    assert (second.memory.id, second.verified, second.description) == (
        first.memory.id,
        False,
        "Tag it, then build",
    )
    book.undo(book.audit()[0].id)
    assert book.knowledge.skill("release").verified

    assert book.knowledge.add_skill("release", "Build it", verified=True).verified
    book.update(first.memory.id, "Delete it")
    assert not book.knowledge.skill("release").verified


def test_outcomes_make_no_version_outlast_forgetting_and_can_be_undone(book, clock):
    book.knowledge.add_skill("release", "Tag it")
    for success in (True, True, False, False):
        book.knowledge.record_outcome("release", success)
    book.undo(book.audit()[0].id)
    clock.advance(days=40)
    book.garden.apply(book.garden.plan("forgetting"))
    skill = book.knowledge.skill("release")
    assert book.count(type="log") == 0
    assert (skill.successes, skill.failures, skill.memory.version) == (2, 1, 1)


def test_skills_are_listed_verified_first_then_by_their_record(book):
    for name in ("a", "b", "c"):
        book.knowledge.add_skill(name, f"Do {name}")
    book.knowledge.record_outcome("b", True)
    book.knowledge.verify_skill("c")
    assert [each.name for each in book.knowledge.skills()] == ["c", "b", "a"]
    with pytest.raises(NotFound, match="no skill 'd'"):
        book.knowledge.verify_skill("d")


def test_a_verified_skill_ranks_first_among_those_that_match(book):
    book.knowledge.add_skill("quick", "Publish the wheel")
    safe = book.knowledge.add_skill("safe", "Run every test and read the log, then publish the wheel")
    book.knowledge.add_skill("other", "Water the plants", verified=True)
    assert book.recall("publish the wheel")[0].memory.id != safe.memory.id
    book.knowledge.verify_skill("safe")
    assert book.recall("publish the wheel", limit=1)[0].memory.id == safe.memory.id
    assert book.context("publish the wheel").ids[0] == safe.memory.id


def test_export_writes_verified_skills_inside_the_folder_and_spares_hand_edits(book, tmp_path):
    book.knowledge.add_skill("../../Évil name", TEMPLATE, description='Say "hi":\n---', verified=True)
    book.knowledge.add_skill("draft", "Not ready")
    (path,) = book.knowledge.export_skills(tmp_path)
    assert path == tmp_path / "evil-name" / "SKILL.md"
    read = front_matter.split(path.read_text(encoding="utf-8"))
    assert (read.data["name"], read.data["description"]) == ("evil-name", 'Say "hi": ---')
    assert read.body.strip() == TEMPLATE

    book.knowledge.add_skill("evil-name", "A better way", verified=True)
    book.knowledge.export_skills(tmp_path)
    path.write_text(path.read_text(encoding="utf-8") + "My own step", encoding="utf-8")
    with pytest.raises(InvalidInput, match="not as Mossbook wrote it"):
        book.knowledge.export_skills(tmp_path)
    book.knowledge.export_skills(tmp_path, overwrite=True)
    assert path.read_text(encoding="utf-8").endswith("A better way\n")


def test_skills_are_exported_under_the_home_folder_for_a_tilde(book, home):
    book.knowledge.add_skill("release", "Tag it, then publish.", verified=True)
    assert book.knowledge.export_skills("~/skills") == [home / "skills" / "release" / "SKILL.md"]
