"""JSON Lines, or a JSON list, of objects that have a text field."""

from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import Format, Reading
from mossbook.exchange.formats.rows import read_rows, text_column


def has_text(document: SourceFile, column: str | None = None) -> bool:
    return any(text_column(each, column) for each in document.sample)


FORMAT = Format(
    "jsonl",
    "JSON Lines or a JSON list with a text field",
    lambda document: not document.is_app_data and has_text(document),
    lambda reading: read_rows(reading, Reading.objects),
)
