"""A person's word that a memory is not relevant to a query, which holds for queries like it.

Each is a record in their own `global`, so it can be taken back, and binds no teammate.
"""

import base64
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mossbook.core import limits
from mossbook.core.errors import ModelError
from mossbook.core.ids import digest
from mossbook.core.records import Record, RecordKind
from mossbook.core.space import GLOBAL
from mossbook.inference.protocols import Profile
from mossbook.recall.query import Query, analyse
from mossbook.store.index import Floats
from mossbook.store.protocol import Reader
from mossbook.text import values
from mossbook.text.analyser import keywords
from mossbook.text.secrets import redact
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, find_readable

MOST = 200  # every search reads them all, and PostgreSQL sends so many along with another answer

_LIKE_IN_MEANING = 0.65  # closeness, where 0 is the model's usual cosine of unrelated texts
_LIKE_IN_WORDS = 0.7  # of the keywords that either has
_STEPS = 127


class Verdict(NamedTuple):
    key: str
    memory_id: str
    query: str


def key_of(memory_id: str, query: str) -> str:
    return f"{memory_id} {digest(query)[:16]}"


def on_record(reader: Reader, spaces: Spaces) -> list[Record]:
    """Newest first."""
    own = spaces.members(spaces.named(GLOBAL))
    return list(reader.records(own, RecordKind.IRRELEVANT)) if own else []


def verdicts(workspace: Workspace) -> list[Verdict]:
    """Each quotes a prompt, so a token is shown only those from the spaces that it covers."""
    with workspace.reading() as (reader, spaces):
        return [
            Verdict(each.key, each.key.partition(" ")[0], each.value["query"])
            for each in on_record(reader, spaces)
            if not workspace.grant or each.value.get("asked_in") in spaces.reachable
        ]


def mark_irrelevant(workspace: Workspace, memory_id: object, asked: object) -> list[str]:
    """Returns notices."""
    workspace.require("write")
    query = redact(values.filled(asked, "The query", limits.LOGGED_CHARACTERS))[0]
    value, notices = {"query": query}, []
    try:
        embedder = workspace.models.embedder()
        vector = embedder.embed_query(analyse(query, workspace.now()).embedding_text)
        packed = np.round(vector / np.abs(vector).max(initial=1e-9) * _STEPS).astype(np.int8).tobytes()
        value |= {"model": embedder.name, "vector": base64.b64encode(packed).decode()}
    except ModelError as error:
        notices.append(f"It holds only for prompts in nearly the same words. {error}")
    with workspace.writing(within=[GLOBAL]) as (writer, spaces):
        memory = find_readable(workspace, writer, spaces, memory_id)
        record = Record(
            space_id=spaces.ensure(writer, GLOBAL).id,
            kind=RecordKind.IRRELEVANT,
            key=key_of(memory.id, query),
            value=value | {"asked_in": spaces.ensure(writer).id},
            updated_at=workspace.now(),
            quotes=[memory.id],
        )
        writer.put_record(record)
        if oldest := on_record(writer, spaces)[MOST:]:
            notices.append(f"Only the latest {MOST} are kept, so the oldest no longer holds.")
        for each in oldest:
            writer.delete_record([each.space_id], each.kind, each.key)
    return notices


def take_back(workspace: Workspace, key: str) -> None:
    with workspace.writing(within=[GLOBAL]) as (writer, spaces):
        for each in on_record(writer, spaces):
            if each.key == key:
                writer.delete_record([each.space_id], each.kind, key)


@lru_cache(maxsize=4 * MOST)
def _keywords(text: str) -> frozenset[str]:
    return frozenset(keywords(text))


def ruled_out(
    records: Iterable[Record], query: Query, model: str | None, vector: Floats | None, profile: Profile | None
) -> set[str]:
    """The memories that were called irrelevant to a query like this one."""
    asked, found = set[str](), set[str]()
    # To a model that cannot read a language, everything written in it looks alike.
    is_readable = profile is not None and (profile.multilingual or query.english > 0.9)
    for record in records:
        said = record.value["query"]
        asked = asked or set(keywords(query.text))
        words = _keywords(said)
        is_like = len(asked & words) >= _LIKE_IN_WORDS * len(asked | words) > 0
        is_like |= said.endswith("…") and " ".join(query.text.split()).startswith(said[:-1])
        if profile and vector is not None and is_readable and record.value.get("model") == model:
            with suppress(ValueError, KeyError):  # an import may have brought a vector of any sort
                own = np.frombuffer(base64.b64decode(record.value["vector"]), np.int8).astype(np.float32)
                cosine = float(own @ vector) / (float(np.linalg.norm(own)) or 1)
                is_like |= cosine - profile.unrelated >= _LIKE_IN_MEANING * (1 - profile.unrelated)
        if is_like:
            found.add(record.key.partition(" ")[0])
    return found
