"""Identifiers: a prefix and 12 random base32 characters."""

import base64
import hashlib
import os
import re

MEMORY_ID = re.compile(r"mem_[a-z2-7]{12}\b")

SHORT = 6  # characters; in a store of 100,000, one in 10,000 has a twin, and is then refused as ambiguous
CITED_ID = re.compile(rf"(?:\bref:|/memory/)(?:mem_)?([a-z2-7]{{{SHORT},12}})(?![\w/-]|\.\w)")

_BASE32 = b"abcdefghijklmnopqrstuvwxyz234567" * 8  # for each byte
_ID = re.compile(r"[a-z]{3,4}_[a-z2-7]{12}")


def new_id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(12).translate(_BASE32).decode()}"


def derived_id(prefix: str, text: str) -> str:
    """The same id for the same text, on any machine."""
    return f"{prefix}_{base64.b32encode(bytes.fromhex(digest(text))[:8]).decode()[:12].lower()}"


def is_id(value: object, prefix: str) -> bool:
    return isinstance(value, str) and value.startswith(f"{prefix}_") and bool(_ID.fullmatch(value))


def short_id(memory_id: str) -> str:
    """As it is shown in a prompt. Whatever takes an id takes this too."""
    return memory_id.removeprefix("mem_")[:SHORT]


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()
