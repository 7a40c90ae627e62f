import io
import os
import random
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mossbook.core.errors import InvalidInput
from mossbook.core.files import decode, private_folder, read_lines, read_text, write_atomically

TEXT = "Café “open”\r\n\r\n  \nsecond\rthird €\n"
WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
SAVED = [TEXT.encode(name) for name in ["utf-8", "cp1252", *WIDE]]
SAVED += [("\ufeff" + TEXT).encode(name) for name in ["utf-8", *WIDE]]

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and links")


class Trickle(io.BytesIO):
    """Gives a few bytes at a time, as a pipe may."""

    def read(self, size=-1):
        return super().read(3)


def lines(data, limit=10_000, stream=Trickle):
    return list(read_lines(stream(data), "notes", limit=limit))


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("data", SAVED)
def test_every_encoding_gives_the_same_text(data):
    assert decode(data, "notes") == TEXT
    assert lines(data) == [(1, "Café “open”"), (4, "second"), (5, "third €")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_characters_and_line_ends_may_straddle_reads(encoding):
    data = ("a" * 5000 + "\r\n" + "é€\r\n" * 9).encode(encoding)
    assert lines(data)[1:] == [(number, "é€") for number in range(2, 11)]


@pytest.mark.parametrize("encoding", WIDE)
@pytest.mark.parametrize("text", ["Привет, как дела?\n", '{"content": "我们每周二发布"}'])
def test_other_scripts_are_recognised_without_a_mark(text, encoding):
    assert decode(text.encode(encoding), "notes") == text


def test_only_cr_and_lf_end_a_line():
    assert lines("a\u2028b\x85c\x0cd".encode()) == [(1, "a\u2028b\x85c\x0cd")]


@pytest.mark.parametrize(
    "data",
    [
        *(b"%PDF-1.7", b"\0" * 64, random.Random(1).randbytes(4000), b"text" * 2000 + b"\0"),
        b"hello\0world\0",
        *("été".encode() + b" caf\xe9 ", "abc".encode("utf-16")[:-1], "日本語".encode()[:-1]),
    ],
    ids=range(8),
)
def test_binary_and_damaged_data_is_refused(data):
    with pytest.raises(InvalidInput, match=r"^notes .*UTF-8"):
        decode(data, "notes")


def test_a_long_line_is_refused_before_its_end():
    assert lines(b"12345\r\n", limit=5) == [(1, "12345")]
    stream = io.BytesIO(b"ok\n" + b"x" * 1_000_000)
    with pytest.raises(InvalidInput, match="Line 2 of notes is over the limit of 100 "):
        list(read_lines(stream, "notes", limit=100))
    assert stream.tell() < 200_000


def test_read_text_and_its_refusals(tmp_path):
    (tmp_path / "a").write_bytes(b"12345")
    assert read_text(tmp_path / "a", limit=5) == "12345"
    for name, cause in [("a", "limit of 4 bytes"), ("b", "no file"), (".", "folder"), ("a\0", "Cannot read")]:
        with pytest.raises(InvalidInput, match=cause):
            read_text(tmp_path / name, limit=4)


@posix
def test_only_new_folders_are_made_private(tmp_path):
    tmp_path.chmod(0o755)
    folder = private_folder(tmp_path / "a" / "b")
    assert [mode(each) for each in (tmp_path, folder.parent, folder)] == [0o755, 0o700, 0o700]


@posix
def test_writing_keeps_links_and_modes(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    link.symlink_to(target)
    write_atomically(link, b"one")
    assert mode(target) == 0o600
    target.chmod(0o640)
    write_atomically(link, b"two")
    assert (target.read_bytes(), mode(target), link.is_symlink()) == (b"two", 0o640, True)


def test_a_file_that_is_not_private_gets_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    write_atomically(tmp_path / "ours", b"", private=False)
    assert mode(tmp_path / "ours") == mode(tmp_path / "usual")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_atomically(tmp_path / "a", b"old")
    with pytest.raises(TypeError):
        write_atomically(tmp_path / "a", "not bytes")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from([b"", b"\xff\xfe", b"\xef\xbb\xbf", *SAVED]), st.binary(max_size=40))
def test_streaming_agrees_with_decoding_and_only_our_error_comes_out(start, rest):
    try:
        text = decode(start + rest, "notes")
    except InvalidInput:
        with pytest.raises(InvalidInput):
            lines(start + rest)
    else:
        assert lines(start + rest) == lines(b"\xef\xbb\xbf" + text.encode())
