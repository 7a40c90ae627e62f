"""Asking a running Mossbook to do a hook's work. Every hook comes here first, so it imports only built-ins.

A server leaves its address and two secrets in a file that only its user can read. The hook sends one secret,
and sends its event only when it has been given the other. Then the server sends messages until one is the
answer. It asks before each commit, so a hook that has stopped waiting knows how much may be recorded.
"""

import _socket
import marshal
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROTOCOL = 1  # raise it with any change to the address or the messages
SOCKET = ".socket"  # beside the address, where the system has such files
WORKING, NOTICE, COMMIT, ANSWER, DECLINED = range(5)

_MOST_SERVERS = 16
_ADDRESS_BYTES = 4_096
_MESSAGE_BYTES = 16_000_000


class Attempt:
    """What a hook knows of the work that a server did for it."""

    def __init__(self) -> None:
        self.began = time.time()
        self.name = f"{os.getpid()} {self.began}"
        self.answer: str | None = None
        self.notices: list[str] = []
        self.committed: int | None = None  # the count of best-effort writes at the last commit it allowed


def folder_of(state_folder: str) -> str:
    return os.path.join(os.path.expanduser(state_folder), "hooks", "servers")


def ask(state_folder: str, options: dict[str, str], data: bytes) -> Attempt:
    attempt = Attempt()
    for file in addresses(state_folder)[:_MOST_SERVERS]:
        try:
            if not (channel := connect(file)):
                continue
            try:
                send(channel, (attempt.name, options, data, dict(os.environ), os.getcwd(), installation()))
                if _follow(channel, attempt):
                    break
            finally:
                channel.close()
        except TimeoutError:
            withdraw(file)  # so that the next hook does not wait too. A server that recovers puts it back.
            break
        except (OSError, EOFError, ValueError, TypeError):
            break
    return attempt


def installation() -> tuple[str, str, int]:
    """The code that runs, and the offset of its clock, which a running process may not see change."""
    return os.path.realpath(__file__), sys.prefix, time.localtime().tm_gmtoff


def addresses(state_folder: str) -> list[str]:
    """Always in one order, so that the same server's caches stay warm."""
    folder = folder_of(state_folder)
    try:
        return [os.path.join(folder, each) for each in sorted(os.listdir(folder)) if "." not in each]
    except (OSError, ValueError):
        return []


def connect(file: str) -> "_socket.socket | None":
    """None unless a server of this user's is there and has room. Raises `TimeoutError` if it is silent."""
    try:
        port, seconds, ours, theirs = _read_address(file)
        channel = _socket.socket(_socket.AF_INET if port else _socket.AF_UNIX)
    except (OSError, ValueError, AttributeError):
        return None
    try:
        channel.settimeout(seconds)
        channel.connect(("127.0.0.1", port) if port else file + SOCKET)
        hurry(channel)
        channel.sendall(ours)
        if exactly(channel, len(theirs)) == theirs:
            return channel
        withdraw(file)  # another program has the port now
    except (ConnectionRefusedError, FileNotFoundError):
        withdraw(file)
    except TimeoutError:
        channel.close()
        raise
    except (OSError, EOFError):
        pass
    channel.close()
    return None


def withdraw(file: str) -> None:
    for each in (file + SOCKET, file):
        try:  # noqa: SIM105 - contextlib takes time to import
            os.unlink(each)
        except OSError:
            pass


def hurry(channel: "_socket.socket") -> None:
    """TCP would hold a short message back for 40 ms."""
    if channel.family == _socket.AF_INET:
        channel.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)


def send(channel: "_socket.socket", message: "Any") -> None:
    body = marshal.dumps(message, 4)
    channel.sendall(len(body).to_bytes(4) + body)


def receive(channel: "_socket.socket") -> "Any":
    """Only from a peer that has shown its secret: `marshal` trusts what it reads. Nonsense ends the talk."""
    if (size := int.from_bytes(exactly(channel, 4))) > _MESSAGE_BYTES:
        raise EOFError
    try:
        return marshal.loads(exactly(channel, size))
    except (ValueError, TypeError):
        raise EOFError from None


def exactly(channel: "_socket.socket", size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (more := channel.recv(size - len(data))):
            raise EOFError
        data += more
    return data


def _read_address(file: str) -> tuple[int, float, bytes, bytes]:
    """On Windows it is the folder's access list that keeps others out."""
    with open(
        file, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))
    ) as f:
        status = os.fstat(f.fileno())
        if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o077):
            raise PermissionError
        protocol, port, milliseconds, ours, theirs = (f.read(_ADDRESS_BYTES) or b"").split()
    if int(protocol) != PROTOCOL or not (0 <= int(port) < 65_536 and 0 < int(milliseconds) < 60_000):
        raise ValueError
    return int(port), int(milliseconds) / 1000, ours, theirs


def _follow(channel: "_socket.socket", attempt: Attempt) -> bool:
    """Whether the server took the event."""
    while True:
        kind, value = receive(channel)
        if kind == COMMIT and isinstance(value, int):
            attempt.committed = value
            channel.sendall(b"y")
        elif kind == NOTICE and isinstance(value, str):
            attempt.notices.append(value)
        elif kind == ANSWER and isinstance(value, str):
            attempt.answer = value
            return True
        elif kind == DECLINED:
            return False
        elif kind != WORKING:
            raise ValueError
