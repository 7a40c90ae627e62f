"""On a team member's machine."""

import pytest

from tests.hooks.conftest import Host
from tests.llm.conftest import FOUND, SAID, faults, waiting, worked
from tests.team.conftest import checkout, no_real_hosts, repository, team, token  # noqa: F401 - fixtures
from tests.team.test_hooks import clock  # noqa: F401 - a fixture

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def host(checkout, cli):  # noqa: F811
    return lambda name: Host(name, checkout, lambda given, event: cli("hook", *given, input=event).stdout)


@pytest.fixture
def book(open_book):
    return open_book(space="app")


def test_a_members_model_proposes_to_the_server_once_they_turn_learning_on(talk, model, cli, book, team):  # noqa: F811
    old = book.remember("Releases ship on Mondays.").memory
    worked(None)
    talk("Rename the quokka module.")
    worked(None)
    assert not model.requests

    cli("setup", "claude-code", "--yes", "--learn")
    worked(None)
    session = talk(SAID)
    cli("hook", "pause")
    session.ask("Rename the dingo module.")
    cli("hook", "resume")
    with team.stopped():
        worked(None, hours=1)
    assert "cannot be reached" in faults() and not model.requests

    model.answer = [{**FOUND, "replaces": 1}]
    worked(None, hours=2)
    assert "Mondays" in model.sent() and "quokka" not in model.sent() and "dingo" not in model.sent()
    assert (waiting(book), faults()) == ([FOUND["text"]], "")
    book.garden.accept(*book.garden.inbox())
    assert book.get(old.id).status == "archived"
