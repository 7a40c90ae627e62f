"""How much of what should last the detector notices in real prompts, and how much else it takes for that.

It reads `learning/prompts.jsonl`: one `{"repo", "text", "label", "quote", "sample"}` a line, of which those
labelled `unsure` are left out. Fitting also uses the model-labelled `detector_sentences.txt`.
"""

import subprocess
import sys
from collections.abc import Sequence
from statistics import median

from benchmarks import work
from benchmarks.bench import Bench
from benchmarks.detector import PROMPTS, Fitter, Prompt, overlaps, read_prompts
from benchmarks.results import MISSING, Result, Table, Target, verdict
from benchmarks.suites import spread
from mossbook.learning.statements import Statement, chosen, scored

# Their prompts were read while the cues were written. Add any other that you read.
READ = ("Aider-AI/aider", "specstoryai/getspecstory", "twardoch/twat-search")

Outcome = tuple[Prompt, list[Statement]]

# A new process that has what a prompt hook has by then: the library, and an embedder that has run.
_FIRST_CALL = """
import sys, time
import mossbook.book
from mossbook.inference.loader import load_embedder
message = sys.stdin.buffer.read().decode()
embedder = load_embedder("default", download=False) if sys.argv[1] == "vectors" else None
embedder and embedder.embed_query(message)
started = time.perf_counter()
from mossbook.learning.statements import statements
statements(message, embedder)
print(1000 * (time.perf_counter() - started))
"""


def run(bench: Bench) -> Result:
    if not (bench.data / PROMPTS).exists():
        return Result([], [f"The data folder has no `{PROMPTS.as_posix()}`, so nothing was measured."])
    prompts = read_prompts(bench.data / PROMPTS)
    fitter = Fitter(prompts, bench.embedder())
    outcomes: dict[str, list[Outcome]] = {"cues and vectors": [], "cues only": []}
    for repo in sorted({each.repo for each in prompts}):
        bench.say(f"learning: without {repo}")
        weights = fitter.weights(without=frozenset([repo]))
        models = ((bench.embedder(), weights.with_vectors), (None, weights.cues_only))
        for results, (embedder, model) in zip(outcomes.values(), models, strict=True):
            results += [
                (each, chosen(each.found, scored(each.clauses, weights, embedder), model.threshold))
                for each in prompts
                if each.repo == repo
            ]
    rows = [[name, *row] for name, results in outcomes.items() for row in _rows(results)]
    columns = ["model", "measure", "all", "read", "unread", "target"]
    detection = Table("Each repository left out in turn", columns, rows)
    return Result([detection, _times(bench, prompts), work.table(bench.data)])


def _rows(outcomes: Sequence[Outcome]) -> list[list[str]]:
    skip = [(prompt, found) for prompt, found in outcomes if prompt.is_random and not prompt.keep]
    keep = [(prompt, found) for prompt, found in outcomes if prompt.keep]
    cued = [(prompt, found) for prompt, found in outcomes if not prompt.is_random and not prompt.keep]

    def stored(some: Sequence[Outcome]) -> list[tuple[Prompt, bool]]:
        return [(prompt, any(each.explicit for each in found)) for prompt, found in some]

    def noticed(some: Sequence[Outcome]) -> list[tuple[Prompt, bool]]:
        return [(prompt, bool(found)) for prompt, found in some]

    quoted = [
        (prompt, any(overlaps(each.quote, prompt.quote) for each in found)) for prompt, found in keep if found
    ]
    return [
        _row("random `skip` stored", stored(skip), Target("≤", 0.5, "%")),
        _row("enriched `skip` stored", stored(cued)),
        _row("`keep` stored", stored(keep)),
        _row("random `skip` stored or suggested", noticed(skip), Target("≤", 15, "%")),
        _row("`keep` stored or suggested", noticed(keep), Target("≥", 55, "%")),
        _row("of those, a quote overlaps the labelled one", quoted),
    ]


def _row(measure: str, marks: Sequence[tuple[Prompt, bool]], target: Target | None = None) -> list[str]:
    groups = [
        [mark for prompt, mark in marks if (prompt.repo in READ) in wanted]
        for wanted in ((True, False), (True,), (False,))
    ]
    cells = [f"{sum(each)}/{len(each)} ({sum(each) / len(each):.1%})" if each else MISSING for each in groups]
    return [measure, *cells, verdict(target, 100 * sum(groups[0]) / len(marks) if marks else None)]


def _times(bench: Bench, prompts: Sequence[Prompt]) -> Table:
    sample = spread([each.text for each in prompts if each.is_random], bench.count(20))
    rows = []
    for name, argument in (("cues and vectors", "vectors"), ("cues only", "none")):
        command = [sys.executable, "-c", _FIRST_CALL, argument]
        times = [float(subprocess.check_output(command, input=each.encode())) for each in sample]
        rows.append([name, str(len(times)), f"{median(times):.0f}", f"{max(times):.0f}"])
    return Table(
        "Milliseconds added to a new process, import included", ["model", "prompts", "median", "most"], rows
    )
