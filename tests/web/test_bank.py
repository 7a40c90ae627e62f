import os
import re
import shutil
import subprocess

from tests.web.untidy import BANK, write_bank


def documents(person):
    pages = (person.open(each) for each in person.open("/bank").links if each.startswith("/bank/"))
    return {re.search('class="id">([^<]*)', page.html)[1]: page for page in pages}


def headings(page):
    return [
        (int(level), re.sub("<.*?>", "", text))
        for level, text in re.findall(r"<h(\d)[^>]*>(.*?)</h", page.html)
    ]


def test_untidy_documents_render_with_their_levels_and_links(person, book, tmp_path, clock):
    book.bank.add(write_bank(tmp_path / "bank"))
    pages = documents(person)
    assert pages.keys() == BANK.keys()
    guide, at = pages["docs/guide.md"], {name: page.url.path for name, page in pages.items()}
    assert headings(guide) == [(1, "Guide"), (2, "Empty"), (4, "Deep"), (2, "End")]
    assert headings(pages["docs/index.md"]) == [(1, "index"), (2, "One"), (2, "Two"), (3, "Under")]
    linked = re.findall(r'<a href="([^"]*)" rel="noopener[^>]*>([^<]*)', guide.html)
    assert {label: address for address, label in linked} == {
        "The bare one": at["bare.md"],
        "keys": at["only keys.md"],
        "index#Under": f"{at['docs/index.md']}?at=under#at-under",
        "far": at["docs/index.md"],
        "here": "#at-end",
        "[image: badge]": "https://example.org",
        "empty": at["empty.md"],
    }
    assert all(each in guide.text for each in ("nowhere", "[image: shot]", "[[code]]", "[^1]: Footnote"))
    assert 'id="at-under"' in pages["docs/index.md"].html and "Above." in pages["docs/index.md"].text
    assert (
        at["only keys.md"] in pages["docs/index.md"].links
        and at["docs/guide.md"] in pages["only keys.md"].links
    )
    assert "rm -rf build/*/out/* on src/__init__.py, 2*3*4 times, <em>gently</em>" in pages["bare.md"].html
    shutil.rmtree(tmp_path / "bank")
    assert "last indexed of it. No heading." in person.open(at["bare.md"]).text


def test_a_document_is_dated_by_its_commit_and_not_by_the_checkout(person, book, tmp_path):
    (tmp_path / "old.md").write_text("# Old\n\n## Part\n\nWritten long ago.")
    git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "a"]):
        subprocess.run(
            [*git, *command], check=True, env={**os.environ, "GIT_AUTHOR_DATE": "2020-02-03T12:00Z"}
        )
    book.bank.add(tmp_path)
    document = documents(person)["old.md"]
    section = person.open(next(each for each in document.links if each.startswith("/memory/")))
    assert all("Feb 2020" in each.text for each in (person.open("/bank"), document, section))
    assert "stale" in document.text


def test_a_document_is_not_marked_stale_for_its_namesake_in_another_bank(person, book, tmp_path):
    for name, date in (("old", "2001-01-01"), ("new", "2025-03-01")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "README.md").write_text(f"---\nlast_updated: {date}\n---\nText.")
        book.bank.add(tmp_path / name)
    assert person.open("/bank").text.split().count("stale") == 1
