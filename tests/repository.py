"""A real git repository."""

import os
import shutil
import subprocess
from pathlib import Path

GIT = shutil.which("git")
UTILS = '''"""Helpers for requests."""


def peek_length(stream):
    return len(stream.getvalue())


def to_bytes(value):
    return value.encode()


def to_text(value):
    return value.decode()
'''
NOTE = "The length of an upload is computed by peek_length() in app/_utils.py"


class Repository:
    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments, at=None):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        dates = {"GIT_AUTHOR_DATE": at, "GIT_COMMITTER_DATE": at} if at else {}
        done = subprocess.run(
            [GIT, *who, *arguments], cwd=self.folder, env=os.environ | dates, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """None deletes a file."""
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files=None, at=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "work", at=at)

    def move(self, old, new):
        (self.folder / new).parent.mkdir(parents=True, exist_ok=True)
        self.git("mv", old, new)
        self.commit()
