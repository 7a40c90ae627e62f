import numpy as np

from mossbook.inference.protocols import Profile, measure


class Neighbourly:
    """Each query, and each four documents in a row, has its own direction plus one that all share."""

    name = "neighbourly"

    def embed_documents(self, texts):
        return (np.eye(32)[np.arange(len(texts)) // 4] + np.eye(32)[31]) / np.sqrt(2)

    def embed_query(self, text):
        return (np.eye(32)[30] + np.eye(32)[31]) / np.sqrt(2)


def test_a_shared_direction_and_matching_translations_are_seen():
    assert measure(Neighbourly()) == Profile(unrelated=0.5, multilingual=True)
