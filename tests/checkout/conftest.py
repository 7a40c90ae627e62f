import pytest

from tests.repository import UTILS, Repository


@pytest.fixture(autouse=True)
def repo(home, monkeypatch):
    made = Repository(home / "app")
    made.commit({"app/_utils.py": UTILS, "README.md": "# App\n"}, at="2025-01-01T00:00:00Z")
    monkeypatch.chdir(made.folder)
    return made


@pytest.fixture
def stale(book):
    """What is said of a memory that a search gives."""
    return lambda memory, of=book: next(hit.stale for hit in of.recall("", 100) if hit.memory.id == memory.id)
