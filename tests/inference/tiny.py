"""Tiny random-weight models, and a plain NumPy encoder to check the converted graphs against."""

import json
import math

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "query", "passage", ":", *"abcdefghijklmnop"]
WIDTH, HEADS, LAYERS, POSITIONS = 32, 4, 2, 300


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=1), "utf-8")


def write_safetensors(path, tensors, dtype="F32"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        single = values.astype("<f4")
        raw = {"F32": single, "F16": single.astype("<f2"), "BF16": (single.view("<u4") >> 16).astype("<u2")}
        start, data = len(data), data + raw[dtype].tobytes()
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [start, len(data)]}
    encoded = json.dumps(header).encode()
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)


class Tiny:
    def __init__(self, folder, kind="bert", *, labels=(), seed=0, dtype="F32"):
        self.folder, self.path, self.bert = folder, str(folder), kind == "bert"
        self.head = (
            ("pooler.dense", "classifier") if self.bert else ("classifier.dense", "classifier.out_proj")
        )
        self.tensors = self._random_tensors(np.random.default_rng(seed), len(labels))
        config = {
            "model_type": kind,
            "num_hidden_layers": LAYERS,
            "num_attention_heads": HEADS,
            "max_position_embeddings": POSITIONS,
            "pad_token_id": 1,
            "id2label": dict(enumerate(labels)),
        }
        write_json(folder / "config.json", config)
        prefix = ("bert." if self.bert else "roberta.") if labels else ""
        named = {name if "classifier" in name else prefix + name: each for name, each in self.tensors.items()}
        write_safetensors(folder / "model.safetensors", named, dtype)
        self.tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]"))
        self.tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        self.tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
        self.tokenizer.save(str(folder / "tokenizer.json"))

    def _random_tensors(self, random, labels):
        rows = {"word": len(WORDS), "position": POSITIONS, "token_type": 2 if self.bert else 1}
        tensors = {
            f"embeddings.{name}_embeddings.weight": random.normal(size=(n, WIDTH)) for name, n in rows.items()
        }
        shapes = {"embeddings.LayerNorm": (WIDTH,)}
        for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
            for part in ("self.query", "self.key", "self.value", "output.dense"):
                shapes[f"{layer}.attention.{part}"] = (WIDTH, WIDTH)
            shapes[f"{layer}.intermediate.dense"] = (2 * WIDTH, WIDTH)
            shapes[f"{layer}.output.dense"] = (WIDTH, 2 * WIDTH)
            shapes[f"{layer}.attention.output.LayerNorm"] = shapes[f"{layer}.output.LayerNorm"] = (WIDTH,)
        if labels:
            shapes |= {self.head[0]: (WIDTH, WIDTH), self.head[1]: (labels, WIDTH)}
        for name, shape in shapes.items():
            tensors[f"{name}.weight"] = random.normal("LayerNorm" in name, 0.15, shape)
            tensors[f"{name}.bias"] = random.normal(0, 0.15, shape[0])
        return tensors

    def _linear(self, values, name):
        return values @ self.tensors[f"{name}.weight"].T + self.tensors[f"{name}.bias"]

    def _norm(self, values, name):
        standard = (values - values.mean(-1, keepdims=True)) / values.std(-1, keepdims=True)
        return standard * self.tensors[f"{name}.LayerNorm.weight"] + self.tensors[f"{name}.LayerNorm.bias"]

    def _attend(self, states, name):
        query, key, value = (
            self._linear(states, f"{name}.self.{part}").reshape(len(states), HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        mixed = softmax(query @ key.swapaxes(1, 2) / math.sqrt(WIDTH / HEADS)) @ value
        return self._linear(mixed.swapaxes(0, 1).reshape(states.shape), f"{name}.output.dense")

    def states(self, *texts):
        encoding = self.tokenizer.encode(*texts)
        rows = {
            "word": encoding.ids,
            "position": np.arange(len(encoding.ids)) + (0 if self.bert else 2),
            "token_type": encoding.type_ids if self.bert else 0,
        }
        states = sum(self.tensors[f"embeddings.{name}_embeddings.weight"][at] for name, at in rows.items())
        states = self._norm(states, "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
            states = self._norm(
                states + self._attend(states, f"{layer}.attention"), f"{layer}.attention.output"
            )
            inner = self._linear(states, f"{layer}.intermediate.dense")
            inner = inner * (1 + np.vectorize(math.erf)(inner / math.sqrt(2))) / 2
            states = self._norm(states + self._linear(inner, f"{layer}.output.dense"), f"{layer}.output")
        return states

    def logits(self, *texts):
        return self._linear(np.tanh(self._linear(self.states(*texts)[0], self.head[0])), self.head[1])


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def agree(vector, expected):
    return vector @ expected / np.linalg.norm(expected) > 0.999
