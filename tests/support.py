"""Stand-ins that enter through Mossbook's own seams."""

import os
import re
import subprocess
import sys
import zlib
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import numpy as np

from benchmarks import postgres


class Clock:
    """Stands still until it is moved."""

    def __init__(self):
        self.now = datetime(2025, 3, 12, 9, 0, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)
        return self.now


class WordEmbedder:
    """A fast embedder for which texts are close when they share words."""

    def __init__(self, name="words", dimensions=128):
        self.name, self.dimensions = name, dimensions
        self.broken = False
        self.embedded = []

    def embed_documents(self, texts):
        vectors = np.array([self.embed_query(text) for text in texts])
        self.embedded += texts
        return vectors

    def embed_query(self, text):
        if self.broken:
            raise RuntimeError("out of order")
        vector = np.full(self.dimensions, 1e-4, np.float32)
        for word in re.findall(r"\w+", text.lower()):
            code = zlib.crc32(f"{self.name} {word}".encode())
            vector[code % self.dimensions] += 1 if code >> 31 else -1
        return vector / np.linalg.norm(vector)


class Agent:
    """Calls tools through the SDK's client, and returns the text that a model would read."""

    def __init__(self, client):
        self.client = client

    async def call(self, tool, /, *, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        (content,) = result.content
        assert result.is_error == fails, content.text
        return content.text

    async def store(self, content, **metadata):
        return ids_in(await self.call("store_chunk", content=content, metadata=metadata))[0]


def ids_in(text, kind="mem"):
    return list(dict.fromkeys(re.findall(rf"{kind}_[a-z2-7]{{12}}", text)))


def given_in(text):
    """The short ids of a block's entries and sections."""
    return re.findall(r"(?m)(?:^\[|^## .* \[ref:)([a-z2-7]{6})[ \]]", text)


def short(*ids):
    return [each[4:10] for each in ids]


def contents(hits):
    return [hit.memory.content for hit in hits]


def run_mossbook(*arguments, input=b"", **variables):
    """The real command, as a process."""
    command = [sys.executable, "-m", "mossbook", *map(str, arguments)]
    return subprocess.run(command, input=input, capture_output=True, env=os.environ | variables, timeout=300)


@asynccontextmanager
async def server_process(*arguments, mode="auto", **variables):
    """The SDK's client on `mossbook mcp` as a process."""
    from mcp import Client, StdioServerParameters

    command = StdioServerParameters(
        command=sys.executable, args=["-m", "mossbook", "mcp", *arguments], env=os.environ | variables
    )
    async with Client(command, mode=mode) as client:
        yield Agent(client)


def fake_key():
    """Put together here, so that no scanner takes it for a real one."""
    return "ghp" + "_" + "R8x2LmQ9vT4kZ7bN1cW5yH3jD6fS0aP2eU9g"


def bytes_beside(store):
    """Everything in the store's files: the database, its log, caches and backups."""
    if isinstance(store, str):
        return postgres.stored_bytes(store)
    return b"".join(path.read_bytes() for path in store.parent.iterdir() if path.is_file())
