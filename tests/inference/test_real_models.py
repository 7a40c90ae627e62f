from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from types import SimpleNamespace

import numpy as np
import pytest

from mossbook.inference.loader import load_embedder, load_judge, load_reranker
from mossbook.inference.protocols import measure

TEXTS = ["We deploy on Fridays.", "Her cat is called Miso. " * 20, "The invoice is overdue.", ""]


@pytest.fixture(scope="module")
def model():
    return load_embedder("default", download=True)


def test_finds_by_meaning_with_unit_vectors(model):
    vectors = model.embed_documents(TEXTS)
    assert (vectors.shape, vectors.dtype) == ((4, 384), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    questions = ["which day do releases go out?", "name of the pet", "unpaid bill"]
    assert [(vectors @ model.embed_query(each)).argmax() for each in questions] == [0, 1, 2]
    assert model.embed_documents([]).shape == (0, 384)


def test_a_vector_depends_on_neither_companions_nor_threads(model):
    alone = np.concatenate([model.embed_documents([text]) for text in TEXTS])
    with ThreadPoolExecutor(4) as pool:
        for together in pool.map(model.embed_documents, [TEXTS] * 4):
            assert np.array_equal(together, alone)


def test_reads_256_tokens_of_a_text_of_any_size(model):
    whole = model.embed_query("word " * 254)
    assert np.array_equal(model.embed_query("word " * 5_000_000), whole)
    assert not np.array_equal(model.embed_query("word " * 253 + "zebra"), whole)
    assert np.array_equal(model.embed_query(" " * 20_000 + "zebra"), model.embed_query("zebra"))


def test_odd_text_stays_text(model):
    assert model.embed_query("broken \ud800 text\0") @ model.embed_query("broken text") > 0.8
    assert np.array_equal(model.embed_query("a [SEP] b"), model.embed_query("a [ sep ] b"))


def test_the_known_profile_is_the_measured_one_and_costs_nothing(model):
    renamed = SimpleNamespace(
        name="other", embed_query=model.embed_query, embed_documents=model.embed_documents
    )
    known = measure(SimpleNamespace(name=model.name))
    assert astuple(measure(renamed)) == (pytest.approx(known.unrelated, abs=0.01), known.multilingual)


def test_a_cached_model_imports_no_more_than_it_needs(model, python):
    result = python(
        "heavy = lambda: sorted({'numpy', 'huggingface_hub', 'httpx2'} & set(sys.modules))\n"
        "print(heavy(), load_embedder('default', download=True).name, heavy())"
    )
    assert (result.stdout, result.stderr) == (f"[] {model.name} ['numpy']\n", "")


def test_a_process_ends_cleanly_while_a_daemon_thread_embeds(model, python):
    result = python(
        "import threading, time\n"
        "model = load_embedder('default', download=False)\n"
        "threading.Thread(target=model.embed_documents, args=[['a b c'] * 500_000], daemon=True).start()\n"
        "time.sleep(0.5)"
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_the_default_reranker_prefers_the_answer():
    scores = load_reranker("default", download=True).score("When do we deploy?", TEXTS[:3])
    assert scores[0] > 0 > scores[1:].max()


def test_the_default_judge_tells_the_three_verdicts_apart():
    others = ["A man is making music.", "The man is a famous musician.", "Nobody is playing anything."]
    verdicts = load_judge("default", download=True).compare(
        [("A man plays a guitar.", each) for each in others]
    )
    assert verdicts.argmax(axis=1).tolist() == [0, 1, 2]
