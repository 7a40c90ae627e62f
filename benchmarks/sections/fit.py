"""What the ranking is worth on data that its weights were not fitted on."""

from benchmarks.bench import Bench
from benchmarks.ranker import fitted_on
from benchmarks.results import Result


def run(bench: Bench) -> Result:
    return Result([fitted_on(bench).validation()])
