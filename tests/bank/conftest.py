import subprocess

import pytest


@pytest.fixture
def bank(home):
    return home.resolve() / "memory_bank"


@pytest.fixture
def save(bank, clock):
    """Writes a file of the bank, and moves the clock past the time between checks."""

    def saved(path, content, folder=bank):
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        clock.advance(seconds=5)
        return file

    return saved


@pytest.fixture
def git(home):
    def run(*arguments, folder=home):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(
            ["git", "-C", folder, *identity, *map(str, arguments)], check=True, capture_output=True
        )

    return run


@pytest.fixture
def link():
    def linked(path, target):
        try:
            path.symlink_to(target)
        except OSError:
            pytest.skip("This account cannot make symbolic links.")

    return linked
