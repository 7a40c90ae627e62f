import gc
import gzip
import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mossbook import Conflict, InvalidInput
from mossbook.exchange.files import zstd
from mossbook.exchange.json_stream import Bad, from_text
from tests.exchange.samples import CODEX, SAMPLES, TABLE, chat, lines, memories, sample, texts, write
from tests.support import WordEmbedder, contents

CHATS = [chat(name, f"About {name}", f"Réponse {name}") for name in ("ash", "elm", "oak")]


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def many(folder, count):
    return write(folder / "many.jsonl", lines(*({"text": f"Fact {number}"} for number in range(count))))


def interrupt(*_):
    raise KeyboardInterrupt


def test_an_archive_gives_its_shards_and_not_the_files_beside_them(keyword_book):
    inner = {
        "conversations-000.json": json.dumps(CHATS[:2]),
        "conversations-001.json": json.dumps(CHATS[2:]),
        "message_feedback.json": '[{"content": "thumbs up"}]',
        "uploads/table.csv": TABLE,
        "picture.png": "x",
    }
    done = keyword_book.import_from(io.BytesIO(zipped({"part.zip": zipped(inner)})))
    assert (done.formats, done.added, done.problems) == (["chatgpt"], 6, [])
    assert done.skipped == {"files in no known format": 2, "files of other kinds": 1}


def test_a_folder_of_many_formats_is_one_import(keyword_book, tmp_path):
    for name in SAMPLES:
        sample(tmp_path / name, name)
    write(tmp_path / "README.md", "# Not memories\n\nProse.")
    write(tmp_path / "node_modules" / "AGENTS.md", "Not ours")
    (tmp_path / "broken.zip").write_bytes(b"PK\x03\x04 and no more")
    assert keyword_book.import_from(tmp_path, format="codex", dry_run=True).added == 2
    done = keyword_book.import_from(tmp_path)
    assert sorted(texts(keyword_book)) == sorted(text for each in SAMPLES.values() for text in each[2])
    assert len(done.problems) == 1 and "broken.zip is damaged" in done.problems[0]
    keyword_book.undo(done.group)
    assert keyword_book.count() == 0


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_compressed_files_are_read_and_their_growth_is_bounded(keyword_book, compress):
    assert keyword_book.import_from(io.BytesIO(compress(lines(*CODEX).encode()))).added == 2
    bomb = compress(lines(*CODEX).encode() + b" " * 60_000_000)
    assert "expands to over" in keyword_book.import_from(io.BytesIO(bomb)).problems[0]


def test_a_compressed_file_that_is_cut_short_gives_what_it_has(keyword_book):
    done = keyword_book.import_from(io.BytesIO(gzip.compress(lines(*CODEX).encode())[:-12]))
    assert done.added == 2 and "Cannot read it" in done.problems[-1]


@pytest.mark.parametrize("name", ["../up.csv", "/root.csv", "a/../../b.csv", "..\\up.csv", "C:/drive.csv"])
def test_an_archive_with_a_path_outside_itself_is_refused_whole(keyword_book, name):
    with pytest.raises(InvalidInput, match="outside itself"):
        keyword_book.import_from(io.BytesIO(zipped({"!good.csv": TABLE, name: TABLE})))
    assert keyword_book.count() == 0


def test_archives_that_expand_without_bound_are_refused(keyword_book):
    with pytest.raises(InvalidInput, match="expands to over"):
        keyword_book.import_from(io.BytesIO(zipped({"conversations.json": " " * 60_000_000})))
    with pytest.raises(InvalidInput, match="2 deep at most"):
        keyword_book.import_from(io.BytesIO(zipped({"a.zip": zipped({"b.zip": zipped({"t.csv": TABLE})})})))


@pytest.mark.parametrize(
    "text", ["", "Some text, in prose.\nMore", '{"a": 1}', "[]", "[" * 100_000, "\0\1\2\3"], ids=len
)
def test_an_unknown_format_lists_the_known_ones(keyword_book, tmp_path, text):
    with pytest.raises(InvalidInput, match=r"(?s)Known formats.*chatgpt.*csv"):
        keyword_book.import_from(write(tmp_path / "file.dat", text))


@pytest.mark.parametrize("cut", [b"About oak", b"\xa9ponse oak"])
def test_a_truncated_export_gives_what_came_before_and_its_place(keyword_book, cut):
    whole = ("[" + ",\n".join(json.dumps(each, ensure_ascii=False) for each in CHATS) + "]").encode()
    done = keyword_book.import_from(io.BytesIO(whole[: whole.index(cut)]))
    assert done.added == 4 and "line 3: The file is cut short" in done.problems[0]
    assert keyword_book.import_from(io.BytesIO(whole)).added == 2


def test_a_damaged_conversation_costs_no_other(keyword_book, tmp_path):
    text = "[" + ",\n".join(map(json.dumps, [*CHATS, 7, {"title": "bare"}])) + "]"
    done = keyword_book.import_from(write(tmp_path / "c.json", text.replace('"About elm"', "oops")))
    assert texts(keyword_book) == ["About ash", "Réponse ash", "About oak", "Réponse oak"]
    assert [each.split(", line ")[1][0] for each in done.problems] == ["2", "4", "5"]


def test_a_list_that_is_damage_throughout_is_given_up():
    with pytest.raises(InvalidInput, match="Too much is damaged"):
        list(from_text(["[" + '{"a" oops' * 2_000]))


def test_bad_lines_are_named_and_cost_no_other(keyword_book):
    data = b'{"text": "cut\n{"text": "One"}\n\0\x81\0\n{"other": 1}\n' + b"[" * 99_999 + b'\n{"text": "Two"}'
    done = keyword_book.import_from(io.BytesIO(data))
    assert texts(keyword_book) == ["One", "Two"]
    assert [each.split(", line ")[1][0] for each in done.problems] == ["1", "3", "4", "5"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@settings(max_examples=30)
@given(st.lists(st.dictionaries(st.text(), JSON, max_size=3), min_size=1, max_size=3), st.integers(1, 300))
def test_streamed_json_is_the_same_wherever_the_window_ends(records, shift):
    text = "[" + " " * (2**18 - shift) + json.dumps(records)[1:]
    chunks = [text[start : start + 2**16] for start in range(0, len(text), 2**16)]
    assert [value for _, value in from_text(chunks)] == records
    assert isinstance(list(from_text([text[:-1]]))[-1][1], Bad)


def test_an_interrupted_import_resumes_and_one_undo_takes_back_both_parts(keyword_book, tmp_path):
    book, path = keyword_book, many(tmp_path, 2_600)
    with pytest.raises(KeyboardInterrupt):
        book.import_from(path, progress=interrupt)
    assert gc.isenabled()
    stopped_at = book.count()
    done = book.import_from(path)
    assert 0 < stopped_at < 2_600 and (done.added, book.count()) == (2_600 - stopped_at, 2_600)

    last = book.recall("Fact 2599", 1)[0].memory.id
    book.update(last, "Corrected")
    with pytest.raises(Conflict, match="stands on it"):
        book.undo(done.group)
    assert book.count() == 2_600
    book.purge(last)

    undone = book.undo(done.group)
    assert book.count() == 0 and sum(each.operation == "undo" for each in book.audit()) > 1
    with pytest.raises(Conflict, match=f"undone already, by {undone.group}"):
        book.undo(done.group)
    book.undo(undone.group)
    assert book.count() == 2_599


def test_an_undo_that_stopped_midway_is_finished_by_the_next(keyword_book, tmp_path, monkeypatch, clock):
    group = keyword_book.import_from(many(tmp_path, 2_100)).group
    ticks = iter([clock.now])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(clock), "__call__", lambda _: next(ticks, None) or interrupt())
        keyword_book.undo(group)
    assert keyword_book.count() == 100
    undone = keyword_book.undo(group)
    assert keyword_book.count() == 0
    assert {each.group for each in keyword_book.audit() if each.operation == "undo"} == {undone.group}


def test_a_later_import_of_a_grown_file_is_undone_alone(keyword_book, tmp_path):
    keyword_book.import_from(many(tmp_path, 2))
    keyword_book.undo(keyword_book.import_from(many(tmp_path, 3)).group)
    assert texts(keyword_book) == ["Fact 0", "Fact 1"]


def test_pitfall_11_what_was_purged_or_archived_does_not_come_back(keyword_book, tmp_path):
    keyword_book.import_from(many(tmp_path, 2))
    first, second = memories(keyword_book)
    keyword_book.purge(first.id)
    keyword_book.archive(second.id, "wrong")
    assert keyword_book.import_from(many(tmp_path, 2)).skipped == {"purged": 1, "already here": 1}
    assert keyword_book.count() == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "text,date\nLunch,1- 2- 24\n"),
        ("b.csv", "text,date\nLunch,０１／０２／２０２４\n"),
        ("c.jsonl", '{"text": "Lunch", "date": "01\\/02\\/2024"}'),
    ],
)
def test_an_ambiguous_date_is_noticed_however_it_is_spelled(keyword_book, tmp_path, name, text):
    with pytest.raises(InvalidInput, match="--date-order"):
        keyword_book.import_from(write(tmp_path / name, text))


def test_keywords_find_an_import_before_it_is_embedded(open_book, keyword_book, tmp_path):
    embedder = WordEmbedder()
    book, path = open_book(embedder=embedder), sample(tmp_path, "csv")
    book.import_from(path, embed=False)
    assert embedder.embedded == [] and contents(keyword_book.recall("café")) == ["The café closes at six"]
    book.import_from(path)
    assert len(embedder.embedded) == 2


def test_the_command_says_the_time_left_and_leaves_the_rest_to_the_background(cli, tmp_path, monkeypatch):
    embedder, clock = WordEmbedder(), [0.0]
    embed_documents = embedder.embed_documents

    def a_minute_each(texts):
        if clock[0] >= 180:
            raise KeyboardInterrupt
        clock[0] += 60
        return embed_documents(texts)

    monkeypatch.delenv("MOSSBOOK_MODEL")
    monkeypatch.setattr("mossbook.inference.loader.load_embedder", lambda *_, **__: embedder)
    monkeypatch.setattr("mossbook.cli.output.monotonic", lambda: clock[0])
    monkeypatch.setattr("mossbook.recall.embeddings._FIRST_BATCH_CHARACTERS", 1)
    monkeypatch.setattr("mossbook.recall.embeddings._BATCH_CHARACTERS", 1)
    monkeypatch.setattr(embedder, "embed_documents", a_minute_each)
    path = many(tmp_path, 65)

    stopped = cli("import", path, status=130)

    assert "Added 65 memories" in stopped.stdout and "mossbook undo grp_" in stopped.stdout
    assert "2 of 65, about 1 h 3 min left." in stopped.stderr and "embed the rest" in stopped.stderr
    assert "embed the rest" in json.loads(cli("import", path, "--no-embed", "--json").stdout)["notices"][0]
    monkeypatch.setattr(embedder, "embed_documents", embed_documents)
    assert cli("import", path).stderr == ""
    assert len(embedder.embedded) == 65


def test_a_dry_run_of_our_own_format_counts_against_the_store_and_writes_nothing(open_book, tmp_path):
    source, target = open_book(tmp_path / "a.db"), open_book(tmp_path / "b.db")

    def exported(book):
        book.export_to(text := io.StringIO())
        return io.BytesIO(text.getvalue().encode())

    source.remember("Shared")
    target.import_from(exported(source))
    source.remember("New")
    before = exported(target).read()
    done = target.import_from(exported(source), dry_run=True)
    assert (done.added, done.skipped, done.group) == (1, {"already here": 1}, None)
    assert exported(target).read() == before


def test_the_command_says_what_it_did_and_fails_when_something_was_unreadable(cli, tmp_path):
    path = write(tmp_path / "t.jsonl", '{"text": "One"}\n{oops\n')
    assert "Would add 1 memory (jsonl)." in cli("import", path, "--dry-run", status=1).stdout
    result = cli("import", path, status=1)
    assert "Added 1 memory" in result.stdout and "line 2: This is not valid JSON" in result.stderr
    assert "Undid" in cli("undo", result.stdout.split("mossbook undo ")[1].split("`")[0]).stdout
    assert json.loads(cli("import", "-", "--json", input=TABLE).stdout)["added"] == 2
    assert "Valid: mossbook, chatgpt" in cli("import", path, "--format", "evernote", status=1).stderr


def test_a_folder_of_plain_markdown_is_pointed_to_the_bank(keyword_book, tmp_path):
    for number in range(8):
        write(tmp_path / "vault" / f"{number}.md", f"Note {number}")
    with pytest.raises(InvalidInput, match=r"4\.md and 3 more.*bank add.*--format markdown"):
        keyword_book.import_from(tmp_path / "vault")
    assert keyword_book.import_from(tmp_path / "vault", format="markdown").added == 8


def test_a_backup_is_pointed_to_restore(book, open_book, tmp_path):
    with open_book(tmp_path / "backup.db") as other:
        other.remember("Otters hold hands.")
    with pytest.raises(InvalidInput, match="mossbook restore"):
        book.import_from(tmp_path / "backup.db")
