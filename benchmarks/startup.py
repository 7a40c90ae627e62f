"""New processes: how soon they answer, and how much memory they hold."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.errors import BenchmarkError
from benchmarks.processes import Child, spawn
from mossbook.inference.loader import DEFAULT_EMBEDDER

Command = list[str | Path]

_RECALL = """
import json, sys
from mossbook import Mossbook
with Mossbook(sys.argv[1]) as book:
    for line in sys.stdin:
        hits = book.recall(json.loads(line))
        if hits.notices or not hits:
            sys.exit(f"The search was empty or degraded: {hits.notices}")
        print(len(hits), flush=True)
"""

# No part of Mossbook, so that its imports cannot raise the floor.
_EMBED = """
import json, os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])
tokenizer.no_padding()
session = onnxruntime.InferenceSession(sys.argv[2], providers=["CPUExecutionProvider"])
ids = numpy.array([tokenizer.encode(json.loads(input())).ids], numpy.int64)
feed = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
print(len(session.run(None, feed)[0][0].mean(axis=0)), flush=True)
"""

EMPTY_SERVER: Command = [sys.executable, "-c", "from mcp.server import MCPServer; MCPServer('empty').run()"]


def recaller(store: Path) -> Command:
    return [sys.executable, "-c", _RECALL, store]


def bare_embedder() -> Command:
    from huggingface_hub import hf_hub_download

    files = [
        hf_hub_download(DEFAULT_EMBEDDER, name) for name in ("tokenizer.json", "onnx/model_quantized.onnx")
    ]
    return [sys.executable, "-c", _EMBED, *files]


def server(store: Path) -> Command:
    return [sys.executable, "-m", "mossbook", "--store", store, "mcp"]


def seconds_to_answer(command: Command, query: str) -> float:
    started = time.perf_counter()
    with spawn(command) as child:
        child.send(query)
        child.receive()
        return time.perf_counter() - started


def seconds_to_tools(command: Command) -> float:
    started = time.perf_counter()
    with connected(command) as child:
        _request(child, "tools/list")
        return time.perf_counter() - started


def recaller_megabytes(store: Path, queries: Sequence[str]) -> float | None:
    with spawn(recaller(store)) as child:
        for query in queries:
            child.send(query)
            child.receive()
        return child.resident_megabytes()


def server_megabytes(store: Path, queries: Sequence[str]) -> float | None:
    with connected(server(store)) as child:
        for each in queries:
            query(child, each)
        return child.resident_megabytes()


def query(server: Child, text: str) -> None:
    _request(server, "tools/call", name="query", arguments={"search_text": text})


@contextmanager
def connected(command: Command, environment: Mapping[str, str] | None = None) -> Iterator[Child]:
    """The handshake by hand, so that no client's own time is counted."""
    with spawn(command, environment) as child:
        client = {"name": "benchmarks", "version": "1"}
        _request(child, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        child.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        yield child


def _request(child: Child, method: str, **params: Any) -> None:
    number = time.monotonic_ns() % 2**31
    child.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
    while (reply := child.receive()).get("id") != number:
        pass
    if "error" in reply or reply["result"].get("isError"):
        raise BenchmarkError(f"The server refused {method}: {reply}")
