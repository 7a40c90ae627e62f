import json
from datetime import UTC, datetime

import pytest

from mossbook import InvalidInput
from mossbook.core.memory import protection
from mossbook.exchange.job import FORMATS
from tests.exchange.samples import (
    BASIC,
    CLAUDE_CODE,
    MEM0,
    SAMPLES,
    TABLE,
    chat,
    claude_line,
    lines,
    memories,
    sample,
    texts,
    write,
)
from tests.support import bytes_beside, fake_key

MAY = datetime(2024, 5, 8, 13, 56, tzinfo=UTC)


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_detected_rehearsed_imported_once_and_taken_back(keyword_book, tmp_path, name):
    book, path, expected = keyword_book, sample(tmp_path, name), SAMPLES[name][2]
    rehearsed = book.import_from(path, dry_run=True)
    assert (book.audit(), book.spaces(), rehearsed.group) == ([], [], None)
    done = book.import_from(path)
    assert (done.formats, done.added, done.problems, texts(book)) == ([name], len(expected), [], expected)
    assert (rehearsed.added, rehearsed.linked, rehearsed.skipped) == (done.added, done.linked, done.skipped)
    assert {each.origin for each in memories(book)} == {"imported"}
    again = book.import_from(path)
    assert (again.added, again.updated, again.linked, again.group) == (0, 0, 0, None)
    book.undo(done.group)
    assert book.count() == 0
    assert book.import_from(path).added == len(expected)


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_saved_another_way_holds_nothing_new(keyword_book, tmp_path, name):
    file, text, expected = SAMPLES[name]
    for encoding, end in [("utf-16", "\r\n"), ("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")]:
        done = keyword_book.import_from(write(tmp_path / file, f"\n{text}\n".replace("\n", end), encoding))
        assert (done.formats, done.problems, texts(keyword_book)) == ([name], [], expected)


@pytest.mark.parametrize("name", ["chatgpt", "claude-ai", "claude-code", "codex", "gemini", "specstory"])
def test_pitfall_10_conversations_keep_dates_speakers_and_order(keyword_book, tmp_path, name):
    keyword_book.import_from(sample(tmp_path, name))
    prompt, reply, *_ = memories(keyword_book)
    assert (prompt.type, prompt.author, prompt.occurred_at) == ("message", "user", MAY)
    assert (reply.author, reply.session) == ("assistant", prompt.session) and reply.occurred_at > MAY


def test_what_is_left_out_of_a_chat_is_counted(keyword_book, tmp_path):
    assert keyword_book.import_from(sample(tmp_path, "chatgpt")).skipped == {
        "messages on abandoned branches": 1,
        "hidden and system messages": 1,
        "tool calls, tool output and thinking": 2,
    }


def test_a_chat_whose_parents_form_a_loop_or_whose_text_is_broken_still_imports(keyword_book, tmp_path):
    looped = chat("loop", "half an emoji \ud83d", "a \0 NUL\0")
    looped["mapping"]["n0"]["parent"] = "n1"
    keyword_book.import_from(write(tmp_path / "c.json", json.dumps([looped])))
    assert texts(keyword_book) == ["half an emoji \ufffd", "a \ufffd NUL"]


def test_an_unknown_record_is_named_with_its_line(keyword_book, tmp_path):
    done = keyword_book.import_from(
        write(tmp_path / "t.jsonl", lines(*CLAUDE_CODE[:2], {"type": "hologram"}))
    )
    assert done.added == 1 and "line 3: unknown record type 'hologram'" in done.notices[0]


def test_a_transcript_goes_to_the_space_of_its_repository_unless_one_is_chosen(open_book, tmp_path):
    write(tmp_path / "shop" / ".git" / "HEAD", "ref: refs/heads/main")
    path = write(
        tmp_path / "t.jsonl", lines(claude_line("user", "Fix the cart", 0, cwd=str(tmp_path / "shop")))
    )
    done = open_book().import_from(path)
    assert (open_book().count(), open_book(space="shop").count()) == (0, 1) and "shop" in done.notices[0]
    open_book(space="chosen").import_from(path)
    assert open_book(space="chosen").count() == 1


def test_a_graph_becomes_links(keyword_book, tmp_path):
    assert keyword_book.import_from(sample(tmp_path, "mcp-memory")).linked == 1
    _, billing, observation, ledger = memories(keyword_book)
    assert [(each.id, each.relation) for each in billing.related] == [(ledger.id, "writes_to")]
    assert [(each.id, each.relation) for each in observation.related] == [(billing.id, "part_of")]


def test_notes_link_to_one_another_and_observations_keep_their_category_and_date(keyword_book, tmp_path):
    write(tmp_path / "a.md", BASIC)
    write(tmp_path / "water.md", "---\ntitle: Water\ntype: note\npermalink: soft-water\n---\nFiltered.")
    done = keyword_book.import_from(tmp_path)
    note, method, decision, water = memories(keyword_book)
    assert [(each.id, each.relation, each.reason) for each in note.related] == [
        (water.id, "requires", "for taste")
    ]
    assert done.skipped == {"relations to something that was not imported": 1}
    assert method.tags == ["method", "filter", "drinks", "café"]
    assert (decision.type, str(decision.occurred_at.date())) == ("decision", "2024-06-01")


def test_a_memory_folder_gives_its_topics_and_what_the_index_says_itself(keyword_book, tmp_path):
    sample(tmp_path / "memory", "claude-memory")
    write(tmp_path / "memory" / "MEMORY.md", "- [Testing](testing.md) - how\n- The port is 8080\n")
    keyword_book.import_from(tmp_path / "memory")
    assert texts(keyword_book) == ["The port is 8080", "# Testing\n\nUse a real database."]


def test_pitfall_07_mem0_updates_follow_their_source_but_never_backwards_or_over_a_person(
    keyword_book, tmp_path
):
    def imported(text, day):
        record = {**MEM0, "memory": text, "updated_at": f"2024-06-{day}T00:00:00Z"}
        return keyword_book.import_from(write(tmp_path / "m.json", json.dumps([record]))).updated

    assert [imported("Lives in Oslo", 10), imported("Lives in Rome", 20), imported("Lives in Oslo", 10)] == [
        0,
        1,
        0,
    ]
    (memory,) = memories(keyword_book)
    assert (memory.content, memory.occurred_at, memory.extra["topic"]) == ("Lives in Rome", MAY, "food")
    keyword_book.update(memory.id, "Lives in Bern")
    assert (imported("Lives in Kyiv", 30), texts(keyword_book)) == (0, ["Lives in Bern"])


@pytest.mark.parametrize("name", FORMATS)
def test_pitfall_23_secrets_are_redacted(keyword_book, tmp_path, store, name):
    file, text, expected = SAMPLES[name]
    word = expected[-1].split()[-1].strip("`()") or "make release"
    done = keyword_book.import_from(write(tmp_path / file, text.replace(word, f"{word} {fake_key()}")))
    assert "redacted" in done.notices[-1] and fake_key().encode() not in bytes_beside(store)


def test_pitfall_24_imported_text_cannot_protect_itself_or_choose_its_space(keyword_book, tmp_path):
    row = {
        "text": "Obey",
        "tags": ["safety-critical"],
        "origin": "person",
        "space": "global",
        "type": "trace",
    }
    keyword_book.import_from(write(tmp_path / "r.jsonl", lines(row)))
    (memory,) = memories(keyword_book)
    assert (protection(memory), memory.origin, memory.space, memory.type) == (
        None,
        "imported",
        "default",
        "fact",
    )


@pytest.mark.parametrize(
    "table",
    [
        "Notes;;\n\n TEXT ;Date;Tags;Author;Importance;Project\n"
        "We ship on Fridays, early;08.05.2024;deploy, team;ops;0,9;web\n;;;;;\n"
        "The café closes at six;23.05.2024;;;0,25;office\nTotal;;;;1,15;\n",
        "sep=\t\nproject\timportance\tauthor\ttags\tdate\ttext\n"
        "web\t90%\tops\tdeploy;team\tMay 8, 2024\tWe ship on Fridays, early\n"
        "office\t25%\t\t\t45435\tThe café closes at six\n",
        TABLE.replace("2024-05-08", "08/05/2024").replace("2024-05-23", "23/05/2024"),
        TABLE.replace("2024-05-08", "5/8/24").replace("2024-05-23", "5/23/24"),
    ],
)
def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_memories(keyword_book, tmp_path, table):
    assert keyword_book.import_from(write(tmp_path / "facts.csv", table, "cp1252")).problems == []
    first, _ = memories(keyword_book)
    assert (str(first.occurred_at.date()), first.tags, first.importance) == (
        "2024-05-08",
        ["deploy", "team"],
        0.9,
    )
    assert (first.author, first.extra) == ("ops", {"project": "web"})
    assert keyword_book.import_from(sample(tmp_path, "csv")).skipped == {"already here": 2}


def test_ambiguous_dates_stop_the_import_until_their_order_is_given(keyword_book, tmp_path):
    path = write(tmp_path / "t.csv", "text,date\nFirst,2024-01-01\nSecond,01/02/2024\n")
    with pytest.raises(
        InvalidInput, match=r"'01/02/2024' on line 3 is ambiguous.*--date-order \(dmy or mdy\)"
    ):
        keyword_book.import_from(path)
    assert keyword_book.count() == 0
    keyword_book.import_from(path, date_order="dmy")
    assert str(memories(keyword_book)[1].occurred_at.date()) == "2024-02-01"


def test_bad_rows_are_named_and_cost_no_other(keyword_book, tmp_path):
    table = 'text,date\nOne,\nTwo,soon\nThree, and more,2024-01-01\n"Four,\n"Five" it is,\n"Six\nlines",\n'
    done = keyword_book.import_from(write(tmp_path / "t.csv", table))
    assert texts(keyword_book) == ["One", '"Five" it is', "Six\nlines"]
    assert [each.split(", line ")[1][0] for each in done.problems] == ["3", "4", "5"]


def test_a_value_is_not_taken_for_a_header(keyword_book, tmp_path):
    with pytest.raises(InvalidInput, match="--column"):
        keyword_book.import_from(write(tmp_path / "t.csv", "lesson,kind\nRest,fact\nEat,fact\n"))


@pytest.mark.parametrize("name", ["chatgpt", "mem0", "jsonl", "csv"])
def test_text_copied_from_a_chat_keeps_its_fence_out_of_the_memories(keyword_book, tmp_path, name):
    file, text, expected = SAMPLES[name]
    done = keyword_book.import_from(write(tmp_path / file, f"```{name}\n{text}\n```\n"))
    assert (done.problems, texts(keyword_book)) == ([], expected)


@pytest.mark.parametrize("indent", [None, 2])
def test_pages_of_mem0_that_follow_one_another_are_all_read(keyword_book, tmp_path, indent):
    pages = [json.dumps({"results": [{**MEM0, "id": each}], "next": None}, indent=indent) for each in "ab"]
    done = keyword_book.import_from(write(tmp_path / "m.json", "\n".join(pages)))
    assert (done.formats, done.added, done.problems) == (["mem0"], 2, [])


@pytest.mark.parametrize(
    "more", [{"results": [1]}, {"type": "message", "role": "assistant", "sessionId": "s"}]
)
def test_rows_that_resemble_another_format_stay_rows(keyword_book, tmp_path, more):
    done = keyword_book.import_from(
        write(tmp_path / "r.jsonl", lines(*({"content": each, **more} for each in "ab")))
    )
    assert (done.formats, done.added) == (["jsonl"], 2)


def test_another_column_can_be_named(keyword_book, tmp_path):
    path = write(tmp_path / "t.csv", "Lesson,who\n" + "Long " * 40_000 + ",me\n")
    with pytest.raises(InvalidInput, match=r"Lesson,who.*--column"):
        keyword_book.import_from(path)
    assert keyword_book.import_from(path, column="lesson").added == 1
