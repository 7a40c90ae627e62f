import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mossbook.core.errors import ModelError
from mossbook.inference.loader import load_embedder, load_judge, load_reranker
from tests.inference.tiny import Tiny, agree, softmax, write_json, write_safetensors

pytestmark = pytest.mark.usefixtures("empty_cache")
TEXT = "a b c d e f"


@pytest.fixture
def tiny(tmp_path):
    return Tiny(tmp_path / "tiny")


def load(model):
    return load_embedder(model.path, download=False)


@pytest.mark.parametrize(("kind", "dtype"), [("bert", "F32"), ("roberta", "F16"), ("xlm-roberta", "BF16")])
def test_a_converted_graph_computes_what_the_weights_say(tmp_path, kind, dtype):
    tiny = Tiny(tmp_path / "tiny", kind, dtype=dtype)
    texts = [TEXT, "p", "o n " * 100]
    for vector, text in zip(load(tiny).embed_documents(texts), texts, strict=True):
        assert agree(vector, tiny.states(text).mean(axis=0))


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_cross_encoders_compute_what_the_weights_say(tmp_path, kind):
    ranker = Tiny(tmp_path / "ranker", kind, labels=["LABEL_0"])
    scores = load_reranker(ranker.path, download=False).score("a b", ["c", TEXT])
    assert scores == pytest.approx([ranker.logits("a b", each)[0] for each in ("c", TEXT)], abs=0.05)
    tiny = Tiny(tmp_path / "judge", kind, labels=["CONTRADICTION", "ENTAILMENT", "NEUTRAL"])
    judge = load_judge(tiny.path, download=False)
    verdicts = judge.compare([("a b", TEXT), ("a " * 9000, "b " * 9000)])
    assert verdicts[0] == pytest.approx(softmax(tiny.logits("a b", TEXT))[[1, 2, 0]], abs=0.02)
    assert judge.compare([]).shape == (0, 3)


def test_a_model_in_the_wrong_role_is_refused(tmp_path, tiny):
    ranker = Tiny(tmp_path / "ranker", labels=["LABEL_0"])
    for loader, model in [(load_reranker, tiny), (load_judge, ranker), (load_embedder, ranker)]:
        with pytest.raises(ModelError, match="is not a"):
            loader(model.path, download=False)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode": "max"}, lambda states: states.max(axis=0)),
    ],
)
def test_pooling_is_honoured_and_part_of_the_name(tiny, config, pool):
    before = load(tiny).name
    write_json(tiny.folder / "1_Pooling/config.json", config)
    assert agree(load(tiny).embed_query(TEXT), pool(tiny.states(TEXT)))
    assert load(tiny).name != before


def test_length_and_case_settings_are_honoured(tiny):
    write_json(tiny.folder / "sentence_bert_config.json", {"max_seq_length": 5, "do_lower_case": True})
    assert agree(load(tiny).embed_query(TEXT.upper()), tiny.states("a b c").mean(axis=0))


def test_prefixes_come_from_the_prompts_or_else_the_family(tmp_path):
    tiny = Tiny(tmp_path / "e5-tiny")
    assert agree(load(tiny).embed_query("a"), tiny.states("query: a").mean(axis=0))
    assert agree(load(tiny).embed_documents(["a"])[0], tiny.states("passage: a").mean(axis=0))
    write_json(tiny.folder / "config_sentence_transformers.json", {"prompts": {"query": "p p "}})
    assert agree(load(tiny).embed_query("a"), tiny.states("p p a").mean(axis=0))
    assert agree(load(tiny).embed_documents(["a"])[0], tiny.states("a").mean(axis=0))
    bge = Tiny(tmp_path / "bge-tiny-en")
    assert agree(load(bge).embed_documents(["a"])[0], bge.states("a")[0])


def test_the_name_follows_the_weights_and_not_the_path(tmp_path, tiny):
    name = load(tiny).name
    assert load(Tiny(tmp_path / "elsewhere")).name == name
    other = Tiny(tiny.folder, seed=1)
    assert load(other).name != name
    assert agree(load(other).embed_query(TEXT), other.states(TEXT).mean(axis=0))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_saved_on_windows_give_the_same_model(tiny, encoding):
    name = load(tiny).name
    for path in tiny.folder.glob("*.json"):
        path.write_text(path.read_text("utf-8") + "\n", encoding, newline="\r\n")
    assert load(tiny).name == name


def test_conversion_happens_once_and_heals(tiny, empty_cache):
    vector = load(tiny).embed_query(TEXT)
    (graph,) = empty_cache.rglob("*.onnx")
    written = graph.stat().st_mtime_ns
    load(tiny)
    assert graph.stat().st_mtime_ns == written
    graph.write_bytes(graph.read_bytes()[:1000])
    assert np.array_equal(load(tiny).embed_query(TEXT), vector)


def test_several_processes_convert_at_once(tiny, empty_cache, python):
    script = f"print(load_embedder({tiny.path!r}, download=False).embed_query('a'))"
    with ThreadPoolExecutor(3) as pool:
        results = {(each.returncode, each.stdout) for each in pool.map(python, [script] * 3)}
    assert results == {(0, f"{load(tiny).embed_query('a')}\n")}
    assert [each.suffix for each in empty_cache.rglob("*") if each.is_file()] == [".onnx"]


def test_any_architecture_loads_from_onnx(tiny, empty_cache):
    vector = load(tiny).embed_query(TEXT)
    write_json(tiny.folder / "config.json", {"model_type": "mpnet"})
    with pytest.raises(ModelError, match=r"'mpnet'.*ONNX export"):
        load(tiny)
    shutil.copy(next(empty_cache.rglob("*.onnx")), tiny.folder / "model.onnx")
    assert np.array_equal(load(tiny).embed_query(TEXT), vector)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", b"{", "config.json is not JSON"),
        ("config.json", b"[]", "wrong kind"),
        ("config.json", b'{"model_type": "bert"}', "num_hidden_layers"),
        ("config.json", b'{"model_type": "bert", "hidden_act": "silu"}', "activation"),
        ("tokenizer.json", b"{}", "not a tokeniser"),
        ("tokenizer.json", b"\x80\x81\x82\x83", "unreadable"),
        ("model.safetensors", b"", "cannot be used"),
        ("model.safetensors", b"version https://git-lfs", "not a safetensors file"),
        ("model_quantized.onnx", b"junk", "does not load"),
        ("modules.json", b'[{"type": "sentence_transformers.models.Dense"}]', "Dense"),
        ("1_Pooling/config.json", b'{"pooling_mode_lasttoken": true}', "lasttoken"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_printed(tiny, capfd, file, content, cause):
    (tiny.folder / file).parent.mkdir(exist_ok=True)
    (tiny.folder / file).write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        load(tiny)
    assert capfd.readouterr() == ("", "")


def test_short_or_senseless_weights_are_refused(tiny):
    path = tiny.folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ModelError, match="cut short"):
        load(tiny)
    write_safetensors(path, {name: each * np.nan for name, each in tiny.tensors.items()})
    with pytest.raises(ModelError, match="not numbers"):
        load(tiny)


def test_a_failure_in_the_middle_of_a_batch_is_raised(tiny):
    words = "embeddings.word_embeddings.weight"
    write_safetensors(tiny.folder / "model.safetensors", tiny.tensors | {words: tiny.tensors[words][:-1]})
    model = load(tiny)
    with pytest.raises(ModelError, match="failed to run"):
        model.embed_documents(["a"] * 20 + ["p"] + ["a"] * 20)


def test_a_cache_that_cannot_be_written_is_named(tiny, empty_cache):
    empty_cache.write_text("a file")
    with pytest.raises(ModelError, match="HF_ASSETS_CACHE"):
        load(tiny)


@pytest.mark.parametrize("model", ["", "multilingal", "./not/here", "a\0b", "x" * 9000], ids=range(5))
def test_a_name_that_means_nothing_is_refused(model):
    with pytest.raises(ModelError, match=r"not a preset|cannot be read"):
        load_embedder(model, download=True)
