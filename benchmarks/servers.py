"""`mossbook web` as a process, and clients that keep it busy."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from itertools import count
from typing import IO, Any

from benchmarks.errors import BenchmarkError

_PORT = re.compile(rb":(\d+)/sign-in")
_MEMORY_ID = re.compile(r"mem_[a-z2-7]{12}")

Step = tuple[str, dict[str, Any]]  # a tool and its arguments


@dataclass(frozen=True, slots=True)
class WebServer:
    process: subprocess.Popen[bytes]
    port: int
    errors: IO[bytes]

    def log(self) -> str:
        self.errors.seek(0)
        return self.errors.read().decode(errors="replace")


@contextmanager
def web_server(
    store: object, port: int = 0, variables: Mapping[str, str] | None = None
) -> Iterator[WebServer]:
    """On loopback. It is listening when the block begins."""
    command = [sys.executable, "-m", "mossbook", "web", "--store", str(store), "--port", str(port), "--log"]
    environment = {**os.environ, **(variables or {})}
    with (
        tempfile.TemporaryFile("a+b") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, env=environment) as process,
    ):
        try:
            assert process.stdout
            if not (link := _PORT.search(process.stdout.readline())):
                raise BenchmarkError(f"The server did not start:\n{WebServer(process, 0, errors).log()}")
            yield WebServer(process, int(link[1]), errors)
        finally:
            process.terminate()


@dataclass(frozen=True, slots=True)
class Outcome:
    tool: str
    arguments: dict[str, Any]
    failed: bool
    text: str
    seconds: float

    @property
    def memory_id(self) -> str | None:
        """Of a write that was acknowledged."""
        found = _MEMORY_ID.search(self.text) if self.tool == "store_chunk" and not self.failed else None
        return found[0] if found else None


def call_tool(connection: HTTPConnection, token: str, tool: str, arguments: dict[str, Any]) -> Outcome:
    """With the least client that will do, since it shares the machine with the servers."""
    message = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }
    kind = "application/json"
    headers = {"Authorization": f"Bearer {token}", "Accept": kind, "Content-Type": kind}
    started = time.perf_counter()
    try:
        connection.request("POST", "/mcp", json.dumps(message).encode(), headers)
        answer = json.loads(connection.getresponse().read())
    except (OSError, HTTPException, ValueError) as error:
        connection.close()
        answer = {"error": repr(error)}
    result = answer.get("result") or {"isError": True, "content": [{"text": str(answer.get("error"))}]}
    text, seconds = result["content"][0]["text"], time.perf_counter() - started
    return Outcome(tool, arguments, bool(result.get("isError")), text, seconds)


@contextmanager
def load(
    ports: Sequence[int], tokens: Sequence[str], step: Callable[[int, int], Step]
) -> Iterator[list[Outcome]]:
    """A client for each token, spread over the ports. `step` is given the numbers of the client and call."""
    outcomes: list[Outcome] = []
    stopping = threading.Event()

    def client(number: int) -> None:
        with closing(HTTPConnection("127.0.0.1", ports[number % len(ports)], timeout=60)) as connection:
            for turn in count():
                outcomes.append(outcome := call_tool(connection, tokens[number], *step(number, turn)))
                if stopping.wait(0.05 * outcome.failed):
                    return

    clients = [threading.Thread(target=client, args=(each,)) for each in range(len(tokens))]
    for each in clients:
        each.start()
    try:
        yield outcomes
    finally:
        stopping.set()
        for each in clients:
            each.join()
