import pytest

from mossbook.hosts import HOSTS


@pytest.fixture(autouse=True)
def no_real_hosts(home, monkeypatch):
    """A host's program on this machine's PATH would count as installed."""
    monkeypatch.setenv("PATH", str(home / "bin"))


@pytest.fixture
def hosts(home):
    return HOSTS


@pytest.fixture
def write():
    def written(path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return written
