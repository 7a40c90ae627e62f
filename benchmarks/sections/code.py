"""Memories about code: whether the check is right on this repository's history, and what it costs a hook."""

import ast
import json
import random
import re
import subprocess
import sys
from collections import Counter
from contextlib import chdir
from pathlib import Path
from uuid import uuid4

from benchmarks.bench import STORE, Bench
from benchmarks.errors import BenchmarkError
from benchmarks.results import Result, Table, Target, verdict
from benchmarks.sections.hooks import Hooks
from benchmarks.timing import medians, timed
from mossbook import Mossbook

REPOSITORY = Path(__file__).resolve().parents[2]
THEN = "8430371"  # the first release, before its tree was reorganised
FILES = 50_000
NOTES = 1_500  # about functions
FORMS = (
    "{name}() in {path} handles this: {about}",
    "{name} in {path}: {about}",
    "See `{path}::{name}`. {about}",
    "{about} That is `{name}`, in `{path}`.",
)


def git(folder: Path, *arguments: str | Path) -> str:
    who = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org", "-c", "gc.auto=0"]
    done = subprocess.run(["git", *who, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"Git failed. {done.stderr}")
    return done.stdout.strip()


def definitions(folder: Path) -> dict[str, dict[str, str]]:
    """Each file's functions, classes and methods, by git and Python's parser, with a line about each."""

    def within(node: ast.Module | ast.ClassDef, prefix: str) -> dict[str, str]:
        found = {}
        for each in node.body:
            if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                found[prefix + each.name] = (ast.get_docstring(each) or "Take care here.").split("\n")[0]
            if isinstance(each, ast.ClassDef):
                found |= within(each, f"{prefix}{each.name}.")
        return found

    paths = git(folder, "ls-files").splitlines()
    return {
        path: within(ast.parse((folder / path).read_bytes()), "") if path.endswith(".py") else {}
        for path in paths
    }


def accuracy(bench: Bench) -> tuple[Table, str]:
    folder = bench.folder()
    clone, now = folder / "clone", git(REPOSITORY, "rev-parse", "--short", "HEAD")
    git(folder, "clone", "-q", "--no-checkout", REPOSITORY, clone)
    git(clone, "checkout", "-q", "-B", "main", THEN)
    before = definitions(clone)
    named = [(path, name) for path, names in before.items() for name in names]
    chosen = random.Random(0).sample(named, 20 if bench.quick else NOTES)
    notes = {
        f"Read {path} before you change that part.": (path, "")
        for path in list(before)[:: 100 if bench.quick else 1]
    }
    for index, (path, name) in enumerate(chosen):
        notes[FORMS[index % len(FORMS)].format(name=name, path=path, about=before[path][name])] = path, name
    settings = {"model": "none", "state_folder": str(folder / "state")}
    with chdir(clone), Mossbook(folder / STORE, "code", settings=settings) as book:
        for note in notes:
            book.remember(note)
        git(clone, "reset", "-q", "--hard", now)
        hits = [hit for offset in range(0, len(notes), 10) for hit in book.recall("", 10, offset=offset)]
    after = definitions(clone)
    counts: Counter[tuple[str, bool, bool]] = Counter()
    followed = right = 0
    for hit in hits:
        path, name = notes[hit.memory.content]
        is_there = path in after and (not name or name in after[path])
        counts["functions" if name else "files", is_there, bool(hit.stale)] += 1
        moves = [each for each in hit.stale if each.startswith(f"{name.rpartition('.')[2]} has moved from")]
        if name and moves:
            followed += 1
            right += name in after.get(moves[0].rpartition(" to ")[2][:-1], {})
    rows = []
    for is_there, target in ((False, Target("≥", 0.95)), (True, Target("≤", 0.02))):
        for kind in ("files", "functions"):
            marked, total = (
                counts[kind, is_there, True],
                sum(counts[kind, is_there, x] for x in (True, False)),
            )
            share = marked / max(total, 1)
            state = "still there" if is_there else "gone"
            rows.append([kind, state, f"{total:,}", f"{marked:,}", f"{share:.3f}", verdict(target, share)])
    columns = ["notes about", "which are", "notes", "marked", "share", "target"]
    return Table(f"Notes written at {THEN} and given at {now}", columns, rows), (
        f"Of the {followed} functions that were said to have moved to another file than their own file's new "
        f"place, the parser finds {right} there."
    )


def large_checkout(folder: Path, count: int) -> None:
    folder.mkdir()
    git(folder, "init", "-q", "-b", "main")
    for number in range(count):
        path = folder / f"part{number // 100}" / f"module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(f"def step_{number}_{n}(x):\n    return x + {n}\n\n" for n in range(20)))
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "-m", "start")


def speed(bench: Bench) -> list[Table]:
    count, state = 101 if bench.quick else FILES, bench.folder()
    hooks = Hooks(state / STORE, state)
    checkout, plain = state / "checkout", state / "plain"
    plain.mkdir()
    large_checkout(checkout, count)
    topics = ("Refunds are rounded down", "Refunds are taxed by region", "Refunds are posted to the ledger")
    prompt, rounds = "How are refunds rounded, taxed and posted?", [""] * bench.count(21)
    hooks.environment["MOSSBOOK_SPACE"] = "code"
    with chdir(checkout), Mossbook(hooks.store, "code", embedder=bench.model) as book:
        book.remember_many(f"{each} by step_{n}_3() in part0/module{n}.py" for n, each in enumerate(topics))

    def ask(folder: Path, stale: int, *, cached: bool = True) -> None:
        for each in [] if cached else (state / "checkouts").glob("*"):
            each.unlink()
        with chdir(folder):
            given = hooks.call("UserPromptSubmit", session_id=str(uuid4()), prompt=prompt)
        if (len(re.findall(r"\[[a-z2-7]{6}[ \]]", given)), given.count("! Stale: ")) != (len(topics), stale):
            raise BenchmarkError(f"The prompt hook gave something else: {given}")

    def row(case: str, stale: int, *, cached: bool = True) -> list[str]:
        ask(checkout, stale)
        pair = {"with": lambda _: ask(checkout, stale, cached=cached), "without": lambda _: ask(plain, 0)}
        times = medians({name: timed(each) for name, each in pair.items()}, rounds)
        added = 100 * (times["with"] / times["without"] - 1)
        cells = [f"{times['without']:.1f} ms", f"{times['with']:.1f} ms", f"{added:+.1f}%"]
        return [case, *cells, verdict(Target("≤", 10, "%"), added)]

    rows = [row("all is there", 0)]
    git(checkout, "mv", "part0/module0.py", "part0/rounding.py")
    (checkout / "part0" / "module1.py").write_text("")
    git(checkout, "commit", "-qam", "Move a file and delete a function")
    rows += [row("a file moved, a function gone", 2), row("the same, the first time", 2, cached=False)]
    columns = ["the three memories given", "unchecked", "checked", "added", "target"]
    return [
        Table(f"A prompt hook in a checkout of {count:,} files", columns, rows),
        edits(hooks, checkout, rounds),
    ]


def edits(hooks: Hooks, checkout: Path, rounds: list[str]) -> Table:
    def edit(path: str, session: str, *, speaks: bool = False) -> None:
        given = hooks.call("PreToolUse", session_id=session, tool_input={"file_path": str(checkout / path)})
        if bool(given) != speaks:
            raise BenchmarkError(f"The hook before an edit gave something else: {json.dumps(given)}")

    floor = [sys.executable, "-c", "import json, socket"]
    cases = {
        '`python -c "import json, socket"`': lambda _: subprocess.run(
            floor, env=hooks.environment, check=True
        ),
        "nothing to say": lambda _: edit("part1/module100.py", "one"),
        "nothing to say, and its list is out of date": lambda _: edit("part1/module100.py", str(uuid4())),
        "a memory to give": lambda _: edit("part0/module2.py", str(uuid4()), speaks=True),
    }
    with chdir(checkout):
        edit("part1/module100.py", "one")
        times = medians({name: timed(each) for name, each in cases.items()}, rounds)
    return Table(
        "The hook before an edit", ["case", "median"], [[name, f"{ms:.1f} ms"] for name, ms in times.items()]
    )


def run(bench: Bench) -> Result:
    bench.say("code: hooks in a large checkout")
    tables = speed(bench)
    if subprocess.run(["git", "cat-file", "-e", THEN], cwd=REPOSITORY, capture_output=True).returncode:
        return Result(tables, [f"This copy lacks the commit {THEN}, so the marks were not measured."])
    bench.say("code: this repository's history")
    table, note = accuracy(bench)
    return Result([table, *tables], [note])
