"""One file in the folder: compressed, checked, and encrypted if there is a passphrase.

    mossbook-sync VERSION SALT LENGTH \\n SHA-256 BODY

The checksum covers the file's place in the folder, its first line and its body. With a salt, the body is a
nonce and AES-256-GCM, under a key that scrypt derives from the passphrase.
"""

import hashlib
import os
import re
import unicodedata
import zlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mossbook.core.errors import InvalidInput
from mossbook.text import values

MAGIC = b"mossbook-sync "
PLAIN = "-"  # in place of a salt
MOST_BYTES = 512 * 2**20  # of a file, and of what it holds

_VERSION = 1
_HEAD = re.compile(r"mossbook-sync ([0-9]{1,6}) (-|[0-9a-f]{32}) ([0-9]{1,12})\n")
_NONCE, _CHECKSUM = 12, 32

Keys = Mapping[str, bytes]  # by salt


class Incomplete(InvalidInput):
    """The carrier may still be bringing it."""


class Unreadable(InvalidInput):
    """It is all there, and is not what a machine of ours wrote."""


class Sealed(NamedTuple):
    place: str  # the machine's folder and the file's name
    salt: str
    body: bytes

    def opened(self, keys: Keys) -> bytes:
        """Whoever has a key takes nothing that was written without one."""
        body = self.body
        if keys and self.salt == PLAIN:
            raise Unreadable(
                "It is not encrypted. If it is yours, run `mossbook sync --encrypt` on its machine."
            )
        if self.salt != PLAIN:
            if self.salt not in keys:
                raise Unreadable(
                    "It needs a passphrase that this machine lacks. Run `mossbook sync --encrypt`."
                )
            body = _decrypted(keys[self.salt], body, self.place)
        inflater = zlib.decompressobj()
        try:
            data = inflater.decompress(body, MOST_BYTES)
        except zlib.error:
            raise Unreadable(_DAMAGED) from None
        if not inflater.eof:
            raise Unreadable(f"It is damaged, or holds over {MOST_BYTES // 2**20} MB.")
        if values.has_too_many(data.decode("latin-1")):
            raise Unreadable(f"It is damaged, or holds over {values.VALUES:,} JSON values.")
        return data


_DAMAGED = "It is damaged or was altered. Run `mossbook sync` on the machine that wrote it, which mends it."


def place_of(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"


def sealed(path: Path, data: bytes, salt: str, keys: Keys) -> bytes:
    body, place = zlib.compress(data, 3), place_of(path).encode()
    if salt != PLAIN:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        nonce = os.urandom(_NONCE)
        body = nonce + AESGCM(keys[salt]).encrypt(nonce, body, place)
    head = MAGIC + f"{_VERSION} {salt} {len(body)}\n".encode()
    return head + hashlib.sha256(place + head + body).digest() + body


def read(path: Path) -> Sealed:
    try:
        if not path.is_file():
            raise Incomplete("It has not arrived, or is only a placeholder.")
        if path.stat().st_size > MOST_BYTES:
            raise Unreadable(f"It is over the limit of {MOST_BYTES // 2**20} MB.")
        data = path.read_bytes()
    except OSError as error:
        raise Incomplete(f"It cannot be read now: {error.strerror}.") from None
    if not (head := _HEAD.match(data[:100].decode("latin-1"))):
        if not data.strip(b"\0") or (MAGIC.startswith(data[: len(MAGIC)]) and b"\n" not in data):
            raise Incomplete("It has arrived only in part, or is a placeholder.")
        raise Unreadable("It is not a file that Mossbook wrote, or is damaged.")
    if int(head[1]) > _VERSION:
        raise Unreadable("It is from a much newer Mossbook. Upgrade this one.")
    checksum, body = data[head.end() : head.end() + _CHECKSUM], data[head.end() + _CHECKSUM :]
    if len(body) < int(head[3]):
        raise Incomplete("It has arrived only in part, or was cut short.")
    if hashlib.sha256(place_of(path).encode() + data[: head.end()] + body).digest() != checksum:
        raise Unreadable(_DAMAGED)
    return Sealed(place_of(path), head[2], body)


def new_salt() -> str:
    return os.urandom(16).hex()


@lru_cache(maxsize=16)
def derived_key(passphrase: str, salt: str) -> bytes:
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogatepass")
    return Scrypt(bytes.fromhex(salt), length=32, n=2**17, r=8, p=1).derive(typed)


def _decrypted(key: bytes, body: bytes, place: str) -> bytes:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        return AESGCM(key).decrypt(body[:_NONCE], body[_NONCE:], place.encode())
    except (InvalidTag, ValueError):
        raise Unreadable("It was altered, or written with another passphrase.") from None
