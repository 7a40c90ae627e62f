import json

import pytest

from benchmarks.detector import Fitter, read_prompts
from benchmarks.errors import BenchmarkError
from tests.support import WordEmbedder

TEXTS = {"keep": "Our team keeps {} in one folder.", "skip": "Fix the {} that broke."}


def prompts(tmp_path, topics):
    rows = [
        {
            "repo": repo,
            "text": text.format(topic),
            "quote": text.format(topic),
            "label": label,
            "sample": "random",
        }
        for repo, topic in topics.items()
        for label, text in TEXTS.items()
    ]
    path = tmp_path / "prompts.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return read_prompts(path)


def test_a_repository_that_is_left_out_shapes_neither_weights_nor_thresholds(tmp_path):
    one, other = (
        Fitter(prompts(tmp_path, {"a": "tests", "b": "icons", "c": topic}), WordEmbedder())
        for topic in ("fonts", "commits we always use")
    )
    assert one.weights(without=frozenset("c")) == other.weights(without=frozenset("c"))
    assert one.weights() != other.weights()


def test_too_few_repositories_are_refused(tmp_path):
    with pytest.raises(BenchmarkError, match="three repositories"):
        prompts(tmp_path, {"a": "tests"})
