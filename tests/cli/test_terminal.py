"""What the commands draw on a terminal, which a pipe never sees."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from unicodedata import east_asian_width

import click
import pytest

pytestmark = [pytest.mark.sqlite_only, pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")]


def on_a_terminal(*arguments, **variables):
    screen, terminal = os.openpty()
    variables = os.environ | {"COLUMNS": "70", "MOSSBOOK_MODEL": "none", "NO_COLOR": ""} | variables
    command, shown = [sys.executable, "-m", "mossbook", *map(str, arguments)], b""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=terminal, stderr=terminal, env=variables):
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end is closed
            while piece := os.read(screen, 4096):
                shown += piece
    os.close(screen)
    return shown.decode().replace("\r\n", "\n")


def test_a_table_wraps_within_the_width_and_loses_nothing(keyword_book):
    texts = ["We deploy on Tuesdays, because support is thin on Fridays", "部署在星期二" * 8, "x" * 60]
    keyword_book.remember_many(texts)
    shown = on_a_terminal("list")
    header, *lines = click.unstyle(shown).splitlines()
    assert max(len(line) + sum(east_asian_width(each) == "W" for each in line) for line in lines) == 70
    column = "".join(line[header.index("summary") :] for line in lines)
    assert all(each.replace(" ", "") in column.replace(" ", "") for each in texts)
    assert "\x1b[36mmem_" in shown and "\x1b" not in on_a_terminal("list", NO_COLOR="1")


def test_progress_is_drawn_and_then_cleared(store, home):
    (home / "notes.csv").write_text("text\n" + "".join(f"Note {each}\n" for each in range(20)))
    assert re.search(r"\r\w[^\r\n]*: \d[^\r\n]*\r\r +\r", on_a_terminal("import", home / "notes.csv"))
