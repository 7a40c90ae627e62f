"""The table of fields is the only list that a new field must join."""

import inspect
import os
import shutil
import subprocess
import sys
import typing
from dataclasses import fields
from pathlib import Path

import pytest

import mossbook
from mossbook import Memory, Mossbook
from mossbook.core.fields import FIELDS, FILTERS, Fields, Filters
from mossbook.core.memory import USAGE_FIELDS

SET_BY_US = {"id", "version", "origin", "updated_at", "superseded_by", "disputed_by", *USAGE_FIELDS}
SET_BY_US |= {"superseded_at"}

WITH_A_NEW_FIELD = """
import sys
from contextlib import ExitStack
from click.testing import CliRunner
from mossbook import Mossbook
from mossbook.book import workspace_of
from mossbook.cli.memories import show_command
from mossbook.mcp.memory_tools import get_chunks
from tests.web.served import Served

with Mossbook(sys.argv[1]) as book, ExitStack() as stack:
    id = book.remember("We ship on Tuesdays", witness="Zed of the harbour").memory.id
    book.update(id, witness="Ida <b>of the mill")
    shown = CliRunner().invoke(show_command, [id, "--store", sys.argv[1]]).output
    assert "seen by Ida <b>of the mill" in " ".join(shown.split()), shown
    assert 'witness: "Ida \\\\u003cb>of the mill"' in get_chunks(workspace_of(book), [id])
    page = Served(stack, sys.argv[1], None).person().open(f"/memory/{id}")
    assert "<dt>Seen by</dt><dd>Ida &lt;b&gt;of the mill" in page.html and "seen by" in page.text
    original = book.remember("Zed of the harbour").memory.id
    (copy,) = book.purge(original, dry_run=True).copies
    assert (copy.memory.id, copy.fields, copy.versions) == (id, ["witness"], [1])
"""


def test_each_field_of_a_memory_is_in_the_table_or_set_by_us():
    assert sorted(each.name for each in fields(Memory)) == sorted([*FIELDS, *SET_BY_US])


@pytest.mark.parametrize(
    ("methods", "arguments", "table"),
    [(("remember", "update"), Fields, FIELDS), (("recall", "context", "count"), Filters, FILTERS)],
)
def test_editors_and_type_checkers_see_each_name(methods, arguments, table):
    for method in (getattr(Mossbook, each) for each in methods):
        assert table.keys() <= inspect.signature(method).parameters.keys()
        assert typing.Unpack[arguments] in typing.get_type_hints(method).values()


def test_a_new_field_is_shown_and_searched_with_no_other_edit(tmp_path):
    copy = shutil.copytree(Path(mossbook.__file__).parent, tmp_path / "src" / "mossbook")
    for name, before, line in [
        ("memory.py", "    source_key: ", "witness: str | None = None"),
        ("fields.py", "    source_key: ", 'witness: Annotated[Label, Field("label", label="Seen by")]'),
    ]:
        file = copy / "core" / name
        file.write_text(file.read_text("utf-8").replace(before, f"    {line}\n{before}", 1), "utf-8")
    path = os.pathsep.join([str(copy.parent), str(Path(__file__).parents[2])])
    command = [sys.executable, "-c", WITH_A_NEW_FIELD, str(tmp_path / "new.db")]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path, "MOSSBOOK_MODEL": "none"}, check=True)


def test_importing_the_book_loads_neither_numpy_nor_a_store():
    check = "import sys, mossbook.book; assert not {'numpy', 'mossbook.store'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)
