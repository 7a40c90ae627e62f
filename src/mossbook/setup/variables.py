"""The variables that the server needs, and how each host is made to pass them on.

A secret's value is never written down: a host is given its name, or the person is told that it cannot be.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

from mossbook.hosts import Host, Server
from mossbook.text.secrets import redact
from mossbook.workspace.environment import passed_on
from mossbook.workspace.settings import Settings, settings_path

COPIED = "MOSSBOOK_COPIED"  # in an entry: the variables there that are set-up's, and not the user's

_HUB = ("HF_ENDPOINT", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "MOSSBOOK_OFFLINE")
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
# Those that libpq reads. Any other, such as a script's PGPASS, may be a secret that we cannot tell.
_POSTGRES = re.compile(
    "PG(?:HOST|HOSTADDR|PORT|DATABASE|USER|PASSWORD|PASSFILE|SERVICE|SERVICEFILE|SYSCONFDIR|OPTIONS|APPNAME"
    "|CONNECT_TIMEOUT|CLIENTENCODING|TARGETSESSIONATTRS|LOADBALANCEHOSTS|M(?:IN|AX)PROTOCOLVERSION"
    "|CHANNELBINDING|REQUIRE(?:AUTH|PEER|SSL)|KRBSRVNAME|GSS(?:ENCMODE|LIB|DELEGATION)"
    "|SSL(?:MODE|NEGOTIATION|COMPRESSION|CERT|CERTMODE|KEY|ROOTCERT|CRL|CRLDIR|SNI|M(?:IN|AX)PROTOCOLVERSION))"
)
_IN_THE_COMMAND = ("store", "state_folder", "server", "token", "allow_http")


class Variable(NamedTuple):
    name: str
    value: str | None  # None for a secret
    is_essential: bool = False  # or else only downloads need it


def needed(settings: Settings) -> list[Variable]:
    """Those that are set here, and the keys that the settings name."""
    present = [name for name, value in sorted(os.environ.items()) if value]
    is_remote = bool(settings.server or settings.model_url or settings.llm_url)
    found = [_plain(name, False) for name in present if name in _HUB]
    found += [_plain(name, is_remote) for name in present if name.upper() in _PROXIES]
    if "://" in settings.store:
        found += [_plain(name, True) for name in present if _POSTGRES.fullmatch(name)]
    if "HF_TOKEN" in present and ("HF_ENDPOINT" in present or "/" in settings.model + settings.reranker):
        found.append(Variable("HF_TOKEN", None))
    keys = dict.fromkeys(filter(_is_name, (settings.model_key_env, settings.llm_key_env)))
    return [each for each in found if each.name not in keys] + [Variable(name, None, True) for name in keys]


def written(shape: Server, variables: list[Variable]) -> dict[str, str | None]:
    """What an entry sets each to, or None where it lists the name. A proxy changes with the network."""
    found: dict[str, str | None] = {}
    for name, value, _ in variables:
        if (value is None or name.upper() in _PROXIES) and (shape.reference or shape.forwarded):
            found[name] = shape.reference and shape.reference.replace("NAME", name)
        elif value is not None and not shape.inherits:
            found[name] = value
    return found


def merged(earlier: Mapping[str, Any], wanted: Mapping[str, str | None]) -> tuple[dict[str, Any], list[str]]:
    """An entry's variables, and the names to list. What set-up copied before may go; the user's own stay."""
    ours = [*str(earlier.get(COPIED, "")).split(), COPIED]
    kept = {name: value for name, value in earlier.items() if name not in ours}
    copied = {name: value for name, value in wanted.items() if value and name not in kept}
    marked = {**copied, COPIED: " ".join(copied)} if copied else {}
    return kept | marked, [name for name in wanted if name not in kept and name not in copied]


def received(shape: Server, entry: Mapping[str, str | None], variables: list[Variable]) -> dict[str, str]:
    """What the server would be given by a host that was started from here."""
    inherited = {each.name: None for each in variables if shape.inherits}
    before, _, after = (shape.reference or "").partition("NAME")
    found = {}
    for name, value in {**inherited, **entry}.items():
        if value is None:
            value = os.environ.get(name)
        elif before and value.startswith(before) and value.endswith(after):
            value = os.environ.get(value[len(before) : -len(after)])
        found[name] = value or ""
    return {name: value for name, value in found.items() if value}


def losses(
    host: Host, entry: Mapping[str, str | None], variables: list[Variable]
) -> Iterator[tuple[bool, str, str]]:
    """For each that may not reach the server: whether that can be borne, what happens, and the remedy."""
    shape = host.server
    given, possible = received(shape, entry, variables), written(shape, variables)
    folders = {name: value for name, value in passed_on().items() if name in entry or not shape.inherits}
    checked = [*str(entry.get(COPIED) or "").split(), *folders]
    if outdated := [name for name in checked if entry.get(name) != (possible | folders).get(name)]:
        detail = f"The server in {host.title} does not get this shell's value of {', '.join(outdated)}"
        yield True, detail, f"If it should, run `mossbook setup {host.name}`."
    for name, value, is_essential in variables:
        if name in given:
            continue
        is_fault = is_essential and shape.inherits is not None
        if name in entry or shape.inherits:
            remedy = f"Set it wherever you start {host.title}."
            yield (
                not is_essential,
                f"{name} is not set here, so {host.title} may have none to pass on",
                remedy,
            )
            continue
        detail = f"{name} {'may' if shape.inherits is None else 'will'} not reach the server in {host.title}"
        if name in possible:
            yield not is_essential, detail, f"Run `mossbook setup {host.name}`."
        elif name == "PGPASSWORD":
            yield not is_fault, detail, "Put the password in ~/.pgpass."
        elif value is None:
            yield (
                not is_fault,
                detail,
                "Set-up writes no secret to a host's file. You may add it to the entry.",
            )


def local_settings(settings: Settings) -> str | None:
    """A warning about settings that hold only in this shell."""
    names = [f"MOSSBOOK_{each.name.upper()}" for each in fields(settings) if each.name not in _IN_THE_COMMAND]
    if local := [name for name in names if os.environ.get(name)]:
        return f"Hosts may not see {', '.join(local)}. Put what should hold for them in {settings_path()}."
    return None


def _plain(name: str, is_essential: bool) -> Variable:
    """A user or a query in an address may be a key."""
    value = os.environ[name]
    is_secret = "PASSWORD" in name or bool({"@", "?"} & set(value)) or redact(value)[0] != value
    return Variable(name, None if is_secret else value, is_essential)


def _is_name(text: str) -> bool:
    """People put the key itself where its variable's name belongs."""
    return bool(text) and (text in os.environ or bool(re.fullmatch("[A-Z]+(?:_[A-Z0-9]{1,15})+", text)))
