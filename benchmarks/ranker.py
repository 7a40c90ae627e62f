"""`python -m benchmarks.ranker DATA` fits the weights of `mossbook.recall.rank`, and validates them."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import click
import numpy as np

from benchmarks.bench import Bench, sources, without_personal_settings
from benchmarks.results import Table
from benchmarks.suites import Suite, without_fields
from mossbook.core.errors import MossbookError
from mossbook.recall.rank.score import WEIGHTS, rank
from mossbook.recall.rank.signals import Signals

FOLDS = 5
PENALTY = 5e-5  # on the square of each weight
PATIENCE = 2.0  # past this loss, evidence is out of reach or wrongly labelled, and pulls less and less
STEPS = 50


class Case(NamedTuple):
    """One question, with a value for each of its candidates."""

    columns: Mapping[str, np.ndarray]
    fixed: np.ndarray  # the points that are not fitted
    is_evidence: np.ndarray
    evidence: int  # also counts what is no candidate
    fold: int


def cases(bench: Bench, suite: Suite) -> Iterator[Case]:
    """What real searches give the ranker. A fold is whole stores, unless the suite has only one."""
    for place, store in enumerate(suite.stores):
        with bench.book([]) as book:
            keys = {memory.id: memory.source for memory in book.remember_many(store.memories)}
            for number, question in enumerate(store.questions):
                with patch("mossbook.recall.search.rank", wraps=rank) as ranking:
                    sources(book, question.query, 1)
                (query, candidates, statistics), given = ranking.call_args_list[0]
                unweighted = given | {"limit": len(candidates.ids), "weights": defaultdict(float)}
                fixed = np.zeros(len(candidates.ids), np.float32)
                for each in rank(query, candidates, statistics, **unweighted):
                    fixed[each.row] = each.score - each.why.get("later", 0)
                yield Case(
                    Signals(query, candidates, statistics, given["profile"]).columns,
                    fixed,
                    np.array([keys[each] in question.evidence for each in candidates.ids]),
                    len(question.evidence),
                    (place if len(suite.stores) > 1 else number) % FOLDS,
                )


class Sample:
    """A suite's cases as arrays of questions x candidates x signals."""

    def __init__(self, suite: Suite, k: int, asked: Sequence[Case], names: Sequence[str]) -> None:
        self.name, self.family, self.k = suite.name, suite.family, k
        shape = (len(asked), max(len(each.fixed) for each in asked))
        self._signals = np.zeros((*shape, len(names)), np.float32)
        self._fixed = np.full(shape, -np.inf, np.float32)
        self._is_evidence = np.zeros(shape, bool)
        for row, case in enumerate(asked):
            for name, column in case.columns.items():
                self._signals[row, : len(column), names.index(name)] = column
            self._fixed[row, : len(case.fixed)] = case.fixed
            self._is_evidence[row, : len(case.fixed)] = case.is_evidence
        self._evidence = np.array([each.evidence for each in asked])
        self.folds = np.array([each.fold for each in asked])
        # A larger suite has more say, but not in proportion.
        self.say = len(asked) ** -0.5

    def _scores(self, weights: np.ndarray) -> np.ndarray:
        """`weights` has one row for all questions, or one for each."""
        scores: np.ndarray = (self._signals @ weights.astype(np.float32)[..., None])[..., 0] + self._fixed
        return scores

    def recall(self, weights: np.ndarray) -> float:
        best = np.argsort(-self._scores(weights), axis=1, kind="stable")[:, : self.k]
        return float(
            (np.take_along_axis(self._is_evidence, best, axis=1).sum(axis=1) / self._evidence).mean()
        )

    def losses(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each piece of evidence, log(1 + the others' odds against it / k), and their shares of it."""
        scores, (asked, found) = self._scores(weights).astype(np.float64), self._is_evidence.nonzero()
        odds = np.exp(scores[asked] - scores[asked, found][:, None]) * ~self._is_evidence[asked] / self.k
        total = 1 + odds.sum(axis=1)
        return np.log(total), (odds / total[:, None]).astype(np.float32)

    def loss(self, weights: np.ndarray) -> float:
        each = PATIENCE * np.log1p(self.losses(weights)[0] / PATIENCE)
        return float(self.say * (each / self._evidence[self._is_evidence.nonzero()[0]]).sum())

    def slopes(self, weights: np.ndarray, without_fold: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of `loss`, and a curvature that is never negative."""
        (losses, shares), (asked, found) = self.losses(weights), self._is_evidence.nonzero()
        pull = (
            self.say * (self.folds[asked] != without_fold) / self._evidence[asked] / (1 + losses / PATIENCE)
        )
        pieces, others = (shares * pull[:, None] > 1e-7).nonzero()
        leads = self._signals[asked[pieces], others] - self._signals[asked[pieces], found[pieces]]
        weighted = leads * shares[pieces, others][:, None]
        means = np.array([np.bincount(pieces, column, len(asked)) for column in weighted.T])
        return means @ pull, (weighted.T * pull[pieces]) @ leads - (means * pull) @ means.T


class Fitter:
    def __init__(self, measured: Sequence[tuple[Suite, int, Sequence[Case]]]) -> None:
        self.names = sorted({name for *_, asked in measured for case in asked for name in case.columns})
        self.samples = [Sample(*each, self.names) for each in measured]
        self.weights = np.zeros(len(self.names))
        self.weights = self.fit()

    def fit(self, *, fold: int | None = None, family: str = "", dropped: Collection[str] = ()) -> np.ndarray:
        """Newton's method, without the fold, the family of suites or the signals that are named."""
        kept = np.array([name not in dropped for name in self.names])
        samples = [each for each in self.samples if each.family != family]
        penalty = PENALTY * sum(1 / each.say for each in samples)
        weights = self.weights * kept
        for _ in range(STEPS):
            slopes, curves = zip(*(each.slopes(weights, fold) for each in samples), strict=True)
            gradient = (sum(slopes) + penalty * weights)[kept]
            curvature = (sum(curves) + penalty * np.eye(len(kept)))[kept][:, kept]
            step = np.linalg.solve(curvature, gradient)
            weights[kept] -= step / max(1, (step @ gradient / 10) ** 0.5)
            if np.abs(step).max() < 0.01:
                break
        return weights

    def on_unseen_stores(self, dropped: Collection[str] = ()) -> tuple[float, list[float]]:
        """The loss and each suite's recall, with every question scored by weights that never saw its fold."""
        by_fold = np.array([self.fit(fold=fold, dropped=dropped) for fold in range(FOLDS)])
        loss = sum(each.loss(by_fold[each.folds]) for each in self.samples)
        return loss, [each.recall(by_fold[each.folds]) for each in self.samples]

    def validation(self) -> Table:
        rows = []
        for each, unseen in zip(self.samples, self.on_unseen_stores()[1], strict=True):
            figures = (each.recall(self.weights), unseen, each.recall(self.fit(family=each.family)))
            rows.append([f"{each.name} @{each.k}", *(f"{figure:.3f}" for figure in figures)])
        return Table(
            "Recall@k by weights that are fitted anew",
            ["suite", "fitted on all", "its store left out", "its suite left out"],
            rows,
        )

    def ablation(self) -> Table:
        loss, recalls = self.on_unseen_stores()
        rows = []
        for name, weight in zip(self.names, self.weights, strict=True):
            worse, without = self.on_unseen_stores([name])
            changes = np.array(without) - recalls
            most = f"{self.samples[changes.argmin()].name} {changes.min():+.3f}"
            rows.append([f"`{name}`", f"{weight:.2f}", f"{worse / loss - 1:+.2%}", most])
        columns = ["signal", "weight", "loss", "the suite that loses most"]
        return Table("Without each signal, on stores that were left out", columns, rows)


def fitted_on(bench: Bench) -> Fitter:
    """Dialogues also go in without sessions and authors, as many programs store them."""
    talks = [each for each in bench.suites if any("session" in memory for memory in each.memories)]
    bare = [Suite(f"{each.name}-bare", without_fields(each, "session", "author").stores) for each in talks]
    measured = []
    for suite in (*bench.work_suites, *bench.suites, *bare):
        bench.say(f"fit: {suite.name}")
        measured.append((suite, bench.k_for(suite), list(cases(bench, suite))))
    return Fitter(measured)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--ablate", is_flag=True, help="Also fit without each signal in turn.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default=WEIGHTS, help="The file to write."
)
def main(data: Path, ablate: bool, out: Path) -> None:
    """Fit the ranking on the suites in DATA and in benchmarks/dialogues."""
    with tempfile.TemporaryDirectory() as folder, without_personal_settings(Path(folder)):
        bench = Bench(data=data, work=Path(folder), scratch=Path(folder), sizes=[])
        try:
            fitter = fitted_on(bench)
        except MossbookError as error:
            raise click.ClickException(str(error)) from error
    click.echo(fitter.validation().markdown())
    if ablate:
        click.echo(f"\n{fitter.ablation().markdown()}")
    if missing := sorted(json.loads(WEIGHTS.read_bytes()).keys() - fitter.names):
        raise click.ClickException(
            f"No question in {data} calls on {', '.join(missing)}, so nothing was written. "
            f"Add suites that do, or take a signal that is gone out of {WEIGHTS.name}."
        )
    fitted = dict(zip(fitter.names, fitter.weights.round(2).tolist(), strict=True))
    out.write_text(json.dumps(fitted, indent=2) + "\n", encoding="utf-8", newline="\n")
    click.echo(f"\nWrote {len(fitted)} weights to {out}.")


if __name__ == "__main__":
    main()
