"""Reaching a server: what the hub, the embedder, the language model and a team's member share."""

import ipaddress
import re
import ssl
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from urllib.request import getproxies, proxy_bypass

import httpx2

from mossbook.core.errors import ModelError

_NUMBER = re.compile(r"\d{1,12}(?:\.\d{1,9})?", re.ASCII)


def address(given: str, setting: str, example: str = "http://localhost:11434/v1") -> httpx2.URL:
    try:
        url = httpx2.URL(given.strip())
    except (httpx2.InvalidURL, ValueError):
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 65536:
        raise ModelError(f"`{setting}` is not an http or https address. Write it like {example}.")
    return url


def without_secrets(url: httpx2.URL) -> str:
    return str(url.copy_with(userinfo=b"", query=None, fragment=None))


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Route:
    """The way to one server, which may lead through a proxy."""

    def __init__(self, url: httpx2.URL, *, is_direct: bool | None = None) -> None:
        self._url = url
        # Local text must not go to a proxy.
        self._is_direct = is_loopback(url.host) if is_direct is None else is_direct

    def client(self, headers: Mapping[str, str]) -> httpx2.Client:
        if self._is_direct:
            verify = self._url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # slow to load
            return httpx2.Client(headers=headers, trust_env=False, verify=verify)
        try:
            # This fails on any proxy variable that it cannot use, even one that is not for this server.
            with suppress(ImportError, ValueError, httpx2.InvalidURL):
                return httpx2.Client(headers=headers)
            return httpx2.Client(headers=headers, transport=httpx2.HTTPTransport(proxy=self._proxy()))
        except ImportError:
            cause = "is a SOCKS proxy, which needs the package socksio. Install that beside Mossbook, or name"
        except (ValueError, httpx2.InvalidURL):
            cause = "is not an http, https, socks5 or socks5h address. Name"
        except OSError as error:
            raise ModelError(
                f"The certificates cannot be read ({error}). Check SSL_CERT_FILE and SSL_CERT_DIR."
            ) from None
        variable = f"{self._url.scheme.upper()}_PROXY, which comes before ALL_PROXY"
        raise ModelError(f"The proxy {self.proxy} {cause} an HTTP proxy in {variable}.")

    @property
    def proxy(self) -> str:
        """As a message names it, without its password. Empty if there is none."""
        scheme, _, rest = (self._proxy() or "").partition("://")
        return rest and f"{scheme}://{rest.rpartition('@')[2]}"[:100]

    def obstacle(self, failure: Exception | int) -> tuple[str, str] | None:
        """The cause and the remedy, if an error or a status comes from the way and not from the server."""
        proxy = f"the proxy {self.proxy}".strip()
        if failure == 407 or (isinstance(failure, httpx2.ProxyError) and str(failure).startswith("407")):
            return f"{proxy} asks for a password with HTTP 407", "Write it as http://USER:PASSWORD@HOST:PORT."
        if isinstance(failure, httpx2.ProxyError):
            remedy = f"Have {failure.request.url.host} allowed there, or add it to NO_PROXY."
            return f"{proxy} refused the connection: {str(failure)[:80].strip()}", remedy
        if "CERTIFICATE_VERIFY_FAILED" in str(failure):
            return (
                "its certificate is not trusted",
                "If a proxy or your company signs it, set SSL_CERT_FILE to a file with their certificate.",
            )
        if isinstance(failure, httpx2.ConnectError | httpx2.ConnectTimeout) and self.proxy:
            return f"there is no connection through {proxy}", "Check that it runs, and the proxy variables."
        return None

    @property
    def doubt(self) -> str:
        """For the remedy of a refusal that may be the server's or the proxy's."""
        return self.proxy and f", and that the proxy {self.proxy} allows {self._url.host}"

    def _proxy(self) -> str | None:
        proxies = {} if self._is_direct or proxy_bypass(self._url.netloc.decode()) else getproxies()
        proxy = proxies.get(self._url.scheme) or proxies.get("all")
        return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def asked_wait(headers: httpx2.Headers, body: bytes = b"") -> float | None:
    """The seconds for which a server asks to be left alone, in any of the ways that servers say it."""
    if _NUMBER.fullmatch(asked := headers.get("Retry-After", "").strip()):
        return float(asked)
    with suppress(ValueError, OverflowError):
        if until := parsedate_tz(asked):
            now = parsedate_tz(headers.get("Date", ""))  # its clock may differ from ours
            return max(mktime_tz(until) - (mktime_tz(now) if now else time.time()), 0)
    if _NUMBER.fullmatch(asked := headers.get("Retry-After-Ms", "")):  # Azure
        return float(asked) / 1000
    hubs = re.search(r"\br ?= ?0 ?; ?t ?= ?(\d{1,9})", headers.get("RateLimit", ""))
    googles = re.search(r'"retryDelay": ?"(\d{1,9}(?:\.\d{1,9})?)s"', body[:10_000].decode(errors="replace"))
    return float(found[1]) if (found := hubs or googles) else None


def tell(news: str) -> None:
    """Why a command is taking long."""
    if sys.stderr:  # print would fall back to standard output
        print(news, file=sys.stderr, flush=True)
