import io
import json
from dataclasses import fields

import pytest

from mossbook.book import workspace_of
from mossbook.core.records import Record, RecordKind
from mossbook.sessions.records import Checkpoint, Session


@pytest.mark.parametrize(
    ("kind", "owner"), [(RecordKind.SESSION, Session), (RecordKind.CHECKPOINT, Checkpoint)]
)
def test_an_import_checks_every_field_that_the_owner_reads(kind, owner):
    assert {name.removesuffix("?") for name in kind.rules.shape} == {each.name for each in fields(owner)}


def test_an_export_keeps_unknown_kinds_and_leaves_out_tokens(book):
    workspace = workspace_of(book)
    with workspace.writing() as (writer, spaces):
        space = spaces.ensure(writer)
        for kind in (RecordKind.TOKEN, RecordKind.DECLINED, "from-a-later-version"):
            writer.put_record(
                Record(space_id=space.id, kind=kind, key="k", value=True, updated_at=workspace.now())
            )
    file = io.StringIO()

    book.export_to(file)

    lines = map(json.loads, file.getvalue().splitlines())
    kinds = {line["record"]["kind"] for line in lines if line["kind"] == "record"}
    assert kinds == {"declined", "from-a-later-version"}
