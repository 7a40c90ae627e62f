"""Child processes that speak in lines of JSON."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from benchmarks.errors import BenchmarkError

PATIENCE = 600  # seconds for one reply


class Child:
    def __init__(self, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        assert process.stdin and process.stdout
        self._process, self._errors = process, errors
        self._input, self._output = process.stdin, process.stdout

    def send(self, message: Any) -> None:
        with suppress(BrokenPipeError):  # `receive` says why it died
            self._input.write(json.dumps(message).encode() + b"\n")
            self._input.flush()

    def receive(self) -> Any:
        watchdog = threading.Timer(PATIENCE, self._process.kill)
        watchdog.start()
        try:
            line = self._output.readline()
        finally:
            watchdog.cancel()
        if not line:
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace")[-2000:]
            raise BenchmarkError(f"A child process ended without an answer. It said:\n{said}")
        return json.loads(line)

    def resident_megabytes(self) -> float | None:
        """Mapped files included. None where the system has no /proc."""
        status = Path(f"/proc/{self._process.pid}/status")
        if not status.exists():
            return None
        return int(status.read_text().partition("VmRSS:")[2].split()[0]) * 1024 / 1e6

    def stop(self) -> None:
        with suppress(BrokenPipeError):
            self._input.close()
        try:
            self._process.wait(30)
        except subprocess.TimeoutExpired:
            self._process.kill()


@contextmanager
def spawn(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> Iterator[Child]:
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=environment) as process,
    ):
        child = Child(process, errors)
        try:
            yield child
        finally:
            child.stop()
