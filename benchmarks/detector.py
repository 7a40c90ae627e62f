"""`python -m benchmarks.detector DATA` fits and writes the weights of `mossbook.learning.statements`."""

import json
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from benchmarks.embedders import Memoised
from benchmarks.errors import BenchmarkError
from mossbook import Embedder
from mossbook.core.errors import MossbookError
from mossbook.core.files import read_text
from mossbook.inference.loader import load_embedder
from mossbook.learning.statements import (
    WEIGHTS,
    WORD,
    Clause,
    Model,
    Statement,
    Weights,
    embedded_text,
    parse,
    scored,
)

PROMPTS = Path("learning", "prompts.jsonl")
FILE_BYTES = 50_000_000
FALSE_ALARMS = 0.13  # under the target of 15%, since another repository's rate will differ
CUE_PENALTY, VECTOR_PENALTY = 3.0, 1.0
WRITTEN_WEIGHT = 0.5  # of one of our own sentences, which are tidier than real ones
COMMON = 10  # of our own sentences must hold a word, so that none is learned from one repository
SHARED_CHARACTERS = 20


class Prompt(NamedTuple):
    repo: str
    text: str
    keep: bool
    is_random: bool
    quote: str
    found: list[Statement]
    clauses: list[Clause]


def read_prompts(path: Path) -> list[Prompt]:
    """Without those labelled `unsure`."""
    try:
        rows = [json.loads(each) for each in read_text(path, limit=FILE_BYTES).split("\n") if each.strip()]
        prompts = [
            Prompt(
                row["repo"],
                row["text"],
                row["label"] == "keep",
                row["sample"] == "random",
                row.get("quote") or "",
                *parse(row["text"]),
            )
            for row in rows
            if row["label"] != "unsure"
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise BenchmarkError(
            f"{path} needs a repo, text, label and sample on each line: {error!r}."
        ) from error
    if len({each.repo for each in prompts if each.is_random and not each.keep}) < 3:
        raise BenchmarkError(f"{path} needs random `skip` rows from three repositories, to leave some out.")
    return prompts


def overlaps(text: str, quote: str) -> bool:
    """Labelled quotes may skip words, so a shared run counts."""
    shared = SequenceMatcher(None, text, quote, autojunk=False).find_longest_match().size
    return shared >= max(1, min(SHARED_CHARACTERS, 0.8 * len(text), 0.8 * len(quote)))


class Fitter:
    def __init__(self, prompts: Sequence[Prompt], embedder: Embedder) -> None:
        self._prompts, self._embedder = prompts, embedder
        lines = Path(__file__).with_name("detector_sentences.txt").read_text(encoding="utf-8").splitlines()
        examples = [
            ("", clause, line[0] == "+") for line in lines if line[0] != "#" for clause in _clauses(line[2:])
        ]
        counts = Counter(cue for _, clause, _ in examples for cue in clause.cues)
        # The rest of a `keep` message is left out: its label says nothing of them.
        examples += [
            (each.repo, clause, each.keep)
            for each in prompts
            for clause in each.clauses
            if not each.keep or overlaps(clause.text, each.quote)
        ]
        repos, clauses, labels = zip(*examples, strict=True)
        self._repos, self._labels = np.array(repos), np.array(labels, float)
        self._names = sorted(
            {
                cue
                for each in clauses
                for cue in each.cues
                if not cue.startswith(WORD) or counts[cue] >= COMMON
            }
        )
        cues = np.array([[1, *(name in each.cues for name in self._names)] for each in clauses], float)
        self._inputs = np.hstack([cues, embedder.embed_documents([embedded_text(each) for each in clauses])])
        self._fitted: dict[frozenset[str], Weights] = {}

    def weights(self, without: frozenset[str] = frozenset()) -> Weights:
        """Thresholds come from each remaining repository in turn, scored by a model that has not seen it."""
        quiet = [
            each for each in self._prompts if each.is_random and not each.keep and each.repo not in without
        ]
        thresholds = []
        for embedder in (None, self._embedder):
            scores = [_best(each, self._fit(without | {each.repo}), embedder) for each in quiet]
            highest_quiet = sorted(scores, reverse=True)[int(FALSE_ALARMS * len(scores))]
            thresholds.append(round(highest_quiet + 1e-4, 4))
        name, *models = self._fit(without)
        return Weights(
            name, *(each._replace(threshold=at) for each, at in zip(models, thresholds, strict=True))
        )

    def _fit(self, without: frozenset[str]) -> Weights:
        if without not in self._fitted:
            rows = ~np.isin(self._repos, list(without))
            worth = np.where(self._repos[rows] == "", WRITTEN_WEIGHT, 1)
            models = [
                self._model(self._inputs[rows, :width], self._labels[rows], worth)
                for width in (len(self._names) + 1, None)
            ]
            self._fitted[without] = Weights(self._embedder.name, *models)
        return self._fitted[without]

    def _model(self, inputs: np.ndarray, labels: np.ndarray, worth: np.ndarray) -> Model:
        """Newton's method, with both labels given equal weight."""
        cues = len(self._names) + 1
        penalty = np.array([1e-3, *[CUE_PENALTY] * (cues - 1), *[VECTOR_PENALTY] * (inputs.shape[1] - cues)])
        lasting = np.average(labels, weights=worth)
        share = worth * np.where(labels, 0.5 / lasting, 0.5 / (1 - lasting))
        weights = np.zeros(inputs.shape[1])
        for _ in range(25):
            chance = 1 / (1 + np.exp(-inputs @ weights))
            curvature = (inputs.T * (share * chance * (1 - chance))) @ inputs + np.diag(penalty)
            step = np.linalg.solve(curvature, inputs.T @ (share * (chance - labels)) + penalty * weights)
            weights -= step
            if np.abs(step).max() < 1e-3:
                break
        bias, *rest = weights.round(3).tolist()
        return Model(bias, dict(zip(self._names, rest, strict=False)), rest[cues - 1 :], 0.5)


def _clauses(sentence: str) -> list[Clause]:
    return parse(sentence)[1]


def _best(prompt: Prompt, weights: Weights, embedder: Embedder | None) -> float:
    """What the rules find is a false alarm at any threshold."""
    scores = (each.score for each in scored(prompt.clauses, weights, embedder))
    return 1.0 if prompt.found else max(scores, default=0.0)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    """Fit the detector on DATA/learning/prompts.jsonl."""
    try:
        prompts = read_prompts(data / PROMPTS)
        name, cues_only, with_vectors = Fitter(
            prompts, Memoised(load_embedder("default", download=True))
        ).weights()
    except MossbookError as error:
        raise click.ClickException(str(error)) from error
    saved = {"embedder": name, "cues_only": cues_only._asdict(), "with_vectors": with_vectors._asdict()}
    WEIGHTS.write_text(json.dumps(saved) + "\n", encoding="utf-8", newline="\n")
    click.echo(f"Wrote {WEIGHTS}, from {len(prompts)} prompts.")


if __name__ == "__main__":
    main()
