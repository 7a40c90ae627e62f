import pytest

from benchmarks.errors import BenchmarkError
from benchmarks.peers.bm25 import BM25
from benchmarks.suites import Question, in_one_store, load_suites, spread


def test_recall_is_the_share_of_the_evidence_found():
    assert Question("?", frozenset("abcd")).recall(["a", "a", "x"]) == 0.25


def test_merging_keeps_keys_and_sessions_apart(data):
    merged = in_one_store(load_suites(data)[0])
    keys = {each["source"] for each in merged.memories}
    assert len(keys) == 11
    assert len({each["session"] for each in merged.memories}) == 4
    assert {key for each in merged.questions for key in each.evidence} == keys


def test_a_sample_is_in_no_step_with_a_pattern():
    assert 35 <= sum(each % 5 > 2 for each in spread(range(500), 100)) <= 45


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_reads_the_same_however_it_was_saved(data, encoding):
    clean = load_suites(data)
    path = data / "recall" / "home.jsonl"
    path.write_bytes(path.read_text(encoding="utf-8").replace("\n", "\r\n\r\n").encode(encoding))
    assert load_suites(data) == clean


@pytest.mark.parametrize(
    "text", ["", "{", "[]", '{"memories": [], "questions": [{"query": "q", "evidence": ["absent"]}]}']
)
def test_a_broken_suite_is_named(data, text):
    (data / "recall" / "broken.jsonl").write_text(text)
    with pytest.raises(BenchmarkError, match=r"broken\.jsonl is not a suite"):
        load_suites(data)


def test_the_baseline_stems_and_reads_chinese():
    texts = ["the cat and the dog", "we deployed it", "今天下雨了"]
    baseline = BM25([{"source": text, "content": text} for text in texts])
    assert baseline.search("the deploying", 3) == ["we deployed it"]
    assert baseline.search("下雨", 3) == ["今天下雨了"]
