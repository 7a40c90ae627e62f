import pytest

from mossbook.access import tokens
from mossbook.access.confinement import PASSED_THROUGH
from mossbook.book import workspace_of
from mossbook.store.protocol import Writer


def test_every_method_of_the_protocol_is_classed_and_any_other_is_refused(book):
    _, secret = tokens.create(workspace_of(book), "ann", spaces="default")
    with tokens.authenticate(workspace_of(book), secret).store.writing() as writer:
        wrapped, promised = (
            {each for each in dir(kind) if each[0] != "_"} for kind in (type(writer), Writer)
        )
        assert (promised - wrapped, wrapped - promised) == (PASSED_THROUGH, set())
        with pytest.raises(AttributeError, match="may not use _rows"):
            writer._rows("SELECT content FROM texts")
