"""Reaching a model's server: what the remote embedder and the language model share."""

import ssl
from collections.abc import Mapping

import httpx2

from mossbook.core.errors import ModelError

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def address(given: str, setting: str) -> httpx2.URL:
    try:
        url = httpx2.URL(given.strip())
    except (httpx2.InvalidURL, ValueError):
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 65536:
        raise ModelError(
            f"`{setting}` is not an http or https address. Write it like http://localhost:11434/v1."
        )
    return url


def without_secrets(url: httpx2.URL) -> str:
    return str(url.copy_with(userinfo=b"", query=None, fragment=None))


def client_for(url: httpx2.URL, headers: Mapping[str, str]) -> httpx2.Client:
    is_local = url.host in _LOOPBACK
    needs_certificates = url.scheme == "https" or not is_local  # a proxy may, and they are slow to load
    return httpx2.Client(
        headers=headers,
        follow_redirects=False,
        trust_env=not is_local,  # local text must not go to a proxy
        verify=needs_certificates or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
