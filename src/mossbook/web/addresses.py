"""Where a server listens, and the names by which it may be called."""

import ipaddress
import os
import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from mossbook.core.errors import InvalidInput, shown

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8010

_LOCAL_NAMES = frozenset({"localhost", LOOPBACK, "[::1]"})
_AUTHORITY = re.compile(r"([a-z0-9._-]{1,253}|\[[0-9a-f:.]{2,45}\])(?::([0-9]{1,5}))?")
_USUAL_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, slots=True)
class ListenAddress:
    base_url: str  # what citations and the sign-in link begin with
    bind: str = LOOPBACK
    allowed_hosts: frozenset[str] = frozenset()

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.bind)

    @property
    def is_shared(self) -> bool:
        """Whether other machines reach it, directly or through a proxy."""
        return bool(self.allowed_hosts) or local_port(self.base_url) is None

    def admits_host(self, host: str) -> bool:
        """Any port will do, since tunnels and proxies change it. It is the name that an attacker controls."""
        name = _name(host)
        return name in _LOCAL_NAMES or name in self.allowed_hosts or name == _parts(self.base_url)[1]

    def is_https(self, host: str) -> bool:
        """Whether a request to this host came through the proxy that `base_url` names."""
        return _parts(self.base_url)[:2] == ("https", _name(host))

    def admits_origin(self, origin: str, host: str) -> bool:
        """Only our own pages: another port of localhost is another program."""
        scheme, _, authority = origin.lower().partition("://")
        if scheme not in _USUAL_PORTS or not _AUTHORITY.fullmatch(authority):
            return False
        return _parts(origin) in (_parts(f"{scheme}://{host}"), _parts(self.base_url))


def address_for(base_url: str, bind: str, port: int, allowed_hosts: Iterable[str] = ()) -> ListenAddress:
    """A local `base_url` follows the port that is really served, so that citations open."""
    if local_port(base_url) not in (None, port):
        base_url = f"http://{_parts(base_url)[1]}:{port}"
    return ListenAddress(base_url, bind, host_names(bind, allowed_hosts))


def host_names(bind: str, allowed_hosts: Iterable[str]) -> frozenset[str]:
    names = set()
    for host in allowed_hosts:
        if not (name := _name(host.strip())):
            raise InvalidInput(f"{shown(host)} is not a host name. Give one such as memory.example.com.")
        names.add(name)
    if not names and not is_loopback(bind):
        raise InvalidInput(
            f"Listening on {shown(bind)} opens the server to other machines. "
            "Name the host that they will call it by, with --allow-host."
        )
    return frozenset(names)


def is_loopback(bind: str) -> bool:
    try:
        return bind == "localhost" or ipaddress.ip_address(bind).is_loopback
    except ValueError:
        return False


def local_port(base_url: str) -> int | None:
    """The port on this machine that citations lead to, if they lead here."""
    scheme, name, port = _parts(base_url)
    return port if scheme == "http" and name in _LOCAL_NAMES else None


def local_bind(base_url: str) -> str:
    return "::1" if _parts(base_url)[1] == "[::1]" else LOOPBACK


def listen(bind: str, port: int) -> socket.socket:
    """Raises `OSError` when the port is taken."""
    listener = socket.socket(socket.AF_INET6 if ":" in bind else socket.AF_INET, proto=socket.IPPROTO_TCP)
    try:
        if os.name != "nt":  # there it would let two servers share the port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((bind, port))
        listener.listen(512)
    except OSError:
        listener.close()
        raise
    return listener


def _name(host: str) -> str:
    match = _AUTHORITY.fullmatch(host.lower())
    return match[1] if match else ""


def _parts(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url.lower())
    except ValueError:
        parts = urlsplit("")
    match = _AUTHORITY.fullmatch(parts.netloc)
    if not match or parts.scheme not in _USUAL_PORTS or int(match[2] or 0) > 65535:
        return "", url, 0
    return parts.scheme, match[1], int(match[2] or _USUAL_PORTS[parts.scheme])
