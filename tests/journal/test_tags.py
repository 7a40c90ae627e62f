import pytest

from mossbook.book import workspace_of
from mossbook.core.memory import tag_key
from mossbook.journal.tags import near_copies, tag_notices


def notices(book, old, new):
    for text, tag in (("One", old), ("Two", old), ("Three", new)):
        book.remember(text, tags=[tag])
    with workspace_of(book).reading() as (reader, spaces):
        return tag_notices(reader, spaces, [new])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("deploy", "Deployments"),
        ("frontend", "front-end"),
        ("kubernetes", "kuberentes"),
        ("database", "databse"),
        ("chapter-1", "chapter1"),
        ("api", "APIs"),
    ],
)
def test_a_near_copy_names_the_tag_in_use(book, old, new):
    (notice,) = notices(book, old, new)
    assert f"close to {old!r}, which is on 2 memories" in notice
    assert near_copies({old: 2, tag_key(new): 1}) == {tag_key(new): old}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("chapter-1", "chapter-11"),
        ("v1-12", "v11-2"),
        ("import", "export"),
        ("c", "c++"),
        ("cat", "cart"),
        ("deploy", "#Deploy"),
    ],
)
def test_another_tag_or_the_same_one_passes_in_silence(book, old, new):
    assert notices(book, old, new) == []
    assert near_copies({old: 2, tag_key(new): 1}) == {}
