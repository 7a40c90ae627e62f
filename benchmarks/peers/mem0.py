"""mem0, in an environment and a home of its own. `python -m benchmarks.peers.mem0 WORK` installs it."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.kept import kept
from benchmarks.processes import Child, spawn
from benchmarks.suites import Record

VERSION = "2.2.1"
REQUIREMENTS = (f"mem0ai[nlp]=={VERSION}", "fastembed==0.10.0", "qdrant-client==1.21.0", "spacy==3.8.*")
ABSENT = "mem0 is not installed, so it was not measured. Run `python -m benchmarks.peers.mem0 WORK`."
_QUIET = {
    "MEM0_TELEMETRY": "False",
    "ANONYMIZED_TELEMETRY": "False",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}


class Mem0:
    """One store is open at a time. Times are taken inside the worker, so the pipe is not counted."""

    def __init__(self, child: Child, stores: Path) -> None:
        self._child, self._stores = child, stores
        self.seconds = 0.0  # of the latest call

    def filled(self, memories: Sequence[Record]) -> Path:
        def fill(folder: Path) -> None:
            self.open(folder)
            for memory in memories:
                self.add(memory)
            self.close()

        recipe = [REQUIREMENTS, [(each["source"], each["content"]) for each in memories]]
        return kept(self._stores, str(len(memories)), recipe, fill)

    def open(self, folder: Path) -> None:
        self._call("open", folder=str(folder))

    def close(self) -> None:
        self._call("close")

    def add(self, memory: Record) -> None:
        self._call("add", content=memory["content"], source=memory["source"])

    def search(self, query: str, limit: int) -> list[str]:
        return list(self._call("search", query=query, limit=limit))

    def _call(self, name: str, **arguments: object) -> Any:
        self._child.send({"call": name, **arguments})
        reply = self._child.receive()
        self.seconds = reply["seconds"]
        return reply["result"]


def is_installed(work: Path) -> bool:
    stamp = work / "mem0" / "installed"
    return stamp.exists() and stamp.read_text().split() == list(REQUIREMENTS)


@contextmanager
def running(work: Path, *, download: bool = False) -> Iterator[Mem0]:
    home = work / "mem0" / "home"
    home.mkdir(exist_ok=True)
    personal = ("MEM0_", "OPENAI_", "OPENROUTER_", "XDG_", "PYTHON", "HF_HOME", "HF_HUB_CACHE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(personal)}
    environment |= _QUIET | dict.fromkeys(("HOME", "USERPROFILE", "FASTEMBED_CACHE_PATH"), str(home))
    environment["HF_HUB_OFFLINE"] = "0" if download else "1"
    # -P keeps this file from shadowing the real mem0.
    with spawn([_python(work), "-P", Path(__file__).with_name("mem0_worker.py")], environment) as child:
        yield Mem0(child, work / "mem0" / "stores")


def install(work: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", work / "mem0" / "venv"], check=True)
    subprocess.run([_python(work), "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
    _install_spacy_model(_python(work))
    with tempfile.TemporaryDirectory() as scratch, running(work, download=True) as peer:
        peer.open(Path(scratch))  # fetches the embedder, so that runs need no network
    (work / "mem0" / "installed").write_text("\n".join(REQUIREMENTS))


def _python(work: Path) -> Path:
    return work / "mem0" / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _install_spacy_model(python: Path) -> None:
    """pip's index lacks it. conda-forge has it, and so has spaCy's own downloader."""
    if not shutil.which("micromamba"):
        subprocess.run([python, "-m", "spacy", "download", "en_core_web_sm"], check=True)
        return
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = Path(subprocess.check_output([python, "-c", where], text=True).strip())
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "model")
        create = ["micromamba", "create", "--yes", "--quiet", "--no-deps", "--prefix", str(prefix)]
        subprocess.run([*create, "-c", "conda-forge", "spacy-model-en_core_web_sm=3.8"], check=True)
        site = next(prefix.rglob("en_core_web_sm-*-info")).parent
        for folder in site.glob("en_core_web_sm*"):
            shutil.copytree(folder, packages / folder.name, dirs_exist_ok=True)


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit("Usage: python -m benchmarks.peers.mem0 WORK")
    install(Path(sys.argv[1]).resolve())
